package finitevolume

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// The schemes.
const (
	automatic     = "auto"
	euler         = "euler"
	rungeKutta    = "runge_kutta"
	backwardEuler = "backward_euler"
	implicit      = "sdirk"
)

// stepping is how the user asked for time to be stepped.
type stepping struct {
	scheme string
	// step is zero if the solver chooses it.
	step, tolerance float64
}

func (s stepping) isExplicit() bool { return s.scheme == euler || s.scheme == rungeKutta }

// stableSpan is the longest stable explicit step, times the bound on the rates.
func (s stepping) stableSpan() float64 {
	if s.scheme == euler {
		return 2
	}
	return 2.5
}

// stepper takes one step of a scheme.
type stepper interface {
	// try steps from start to end, and gives the estimated error as a share of the fields' ranges.
	try(start, end float64, estimate bool) (float64, error)
	// accept makes the step that was tried the current state.
	accept()
}

// march is a solve in time.
type march struct {
	*run
	stepping
	state []float64
	t     float64
	// next is the step that the error allows, and stable the longest that an explicit scheme could take.
	next, stable float64
	// interval is the distance to the stop ahead from the one before.
	interval float64
	current  stepper
	explicit *explicitStepper
	implicit *implicitStepper
	// steps counts by whether they were implicit.
	steps [2]int
	// route lists the steps, if the solver is a model.
	route []stride
	// report is told now and then what share of the time is done.
	report func(share float64)
}

func (r *run) newMarch(state []float64, options stepping, report func(share float64)) (*march, error) {
	m := &march{run: r, stepping: options, state: state, t: r.Time.Low, next: 1e-6 * r.Time.Length(), report: report}
	m.explicit, m.implicit = &explicitStepper{march: m}, &implicitStepper{march: m}
	if m.current = m.implicit; options.isExplicit() || options.scheme == automatic && r.stiffness != nil && options.step == 0 {
		m.current = m.explicit
	}
	r.guess(state, func(f int) bool { return !r.initial[f].Valid() })
	return m, m.implicit.settleAlgebraic()
}

// implicitCost is about how many explicit steps one implicit step costs.
func (m *march) implicitCost() float64 { return []float64{30, 60, 200, 200}[len(m.Space)] }

// through steps to each of some times in turn, and shows the state there.
func (m *march) through(outputs []float64, show func(state []float64, time int) error) error {
	time := 0
	for _, stop := range stops(outputs, m.source.Stamps(), m.Time.Length()) {
		if err := m.advance(stop); err != nil {
			return err
		}
		if stop == outputs[time] {
			if err := errors.Join(m.moveTo(stop, stop, stop), show(m.state, time)); err != nil {
				return err
			}
			time++
		}
	}
	return nil
}

// advance steps to a time.
func (m *march) advance(to float64) error {
	if m.step > 0 {
		return m.advanceEvenly(to)
	}
	span := m.Time.Length()
	m.interval = to - m.t
	// forced counts the steps in a row that were too short to reject, as at a jump in the forcing.
	for forced := 0; m.t < to; {
		if err := m.choose(); err != nil {
			return err
		}
		// Forcing that depends on time must not be stepped over.
		length := min(m.next, span/64)
		if m.current == m.explicit {
			length = min(length, 0.68*m.stable)
		}
		end := to
		if pieces := math.Ceil((to - m.t) / length * (1 - 1e-9)); pieces > 4 {
			end = m.t + length
		} else if pieces > 1 {
			end = m.t + (to-m.t)/pieces
		}
		length = end - m.t
		estimate, err := m.current.try(m.t, end, true)
		_, failed := errors.AsType[failure](err)
		tiny := length < 1e-10*span
		switch {
		case tiny && forced > 0 && (failed || forced > 200):
			return m.blowUp()
		case err != nil && (!failed || tiny):
			return err
		case failed:
			m.next = length / 4
			continue
		case estimate > m.tolerance && !tiny:
			m.next = length * max(0.1, 0.8*math.Cbrt(m.tolerance/estimate))
			continue
		case estimate > m.tolerance:
			forced++
		default:
			forced = 0
		}
		// An implicit step keeps its length, and so its matrix, unless it can gain much.
		if allowed := length * 0.85 * math.Cbrt(m.tolerance/estimate); m.current == m.explicit || allowed > 1.5*length || allowed < length {
			m.next = max(min(allowed, 5*m.next), 5e-11*span)
		}
		if err := m.take(end); err != nil {
			return err
		}
	}
	return nil
}

func (m *march) take(end float64) error {
	if m.current.accept(); m.fitting != nil {
		m.route = append(m.route, stride{start: m.t, end: end, explicit: m.current == m.explicit})
	}
	if m.t = end; m.current == m.explicit {
		m.steps[0]++
	} else {
		m.steps[1]++
	}
	if m.current == m.explicit && m.steps[0]%32 != 0 {
		return nil
	}
	m.report((m.t - m.Time.Low) / m.Time.Length())
	return m.ctx.Err()
}

// choose renews the bound on explicit steps now and then, and changes to whichever scheme is cheaper.
func (m *march) choose() (err error) {
	if m.stiffness == nil || m.scheme == implicit {
		return nil
	}
	if taken := m.steps[0]; m.current == m.implicit || taken < 8 || taken%64 == 0 {
		if m.stable, err = m.explicit.stableStep(); err != nil {
			return err
		}
	}
	useful := min(m.next, m.Time.Length()/64, m.interval)
	if m.scheme == automatic && m.current == m.explicit && useful > m.implicitCost()*m.stable {
		m.current = m.implicit
	} else if m.scheme == automatic && m.current == m.implicit && useful < m.implicitCost()*m.stable/4 {
		m.current = m.explicit
	}
	return nil
}

// advanceEvenly takes equal steps of at most the given length.
func (m *march) advanceEvenly(to float64) error {
	from, count := m.t, math.Ceil((to-m.t)/m.step*(1-1e-9))
	for i := 1.0; i <= count; i++ {
		if m.current == m.explicit && m.steps[0]%1024 == 0 {
			stable, err := m.explicit.stableStep()
			if err != nil {
				return err
			}
			if (to-from)/count > stable*(1+1e-9) {
				return diverged{unstable(m.stepping, stable, fmt.Sprintf(" at %s%s", bind.When(m.mesh.Domain, m.t), m.source.Member(m.member)))}
			}
		}
		end := to - (to-from)*(count-i)/count
		if _, err := m.current.try(m.t, end, false); err != nil {
			return err
		}
		if err := m.take(end); err != nil {
			return err
		}
	}
	return m.checkFinite(m.state, "%s has blown up")
}

func unstable(s stepping, stable float64, when string) error {
	return dsl.Errorf("step", "a step of %g is unstable for the scheme %s on this grid%s: it may be %.4g at most. Shorten it, leave it out, or choose an implicit scheme", s.step, s.scheme, when, stable)
}

// blowUp names the largest value, where the solution has begun to change faster than any step can follow.
func (m *march) blowUp() error {
	field, cell, most := 0, 0, -1.0
	for f := range m.fields {
		for i, value := range m.cellsOf(m.state, f) {
			if math.Abs(value) > most {
				field, cell, most = f, i, math.Abs(value)
			}
		}
	}
	return failure{fmt.Sprintf("the solution blows up: %s has reached %.3g", m.fields[field], m.cellsOf(m.state, field)[cell]), m.centre(cell)[:len(m.Space)]}
}

// stops are the times to land on: the outputs, and where the data has kinks.
func stops(outputs, stamps []float64, span float64) []float64 {
	all := slices.Clone(outputs)
	for _, stamp := range stamps {
		i, _ := slices.BinarySearch(outputs, stamp-1e-10*span)
		if i < len(outputs) && outputs[i] > stamp+1e-10*span {
			all = append(all, stamp)
		}
	}
	slices.Sort(all)
	return all
}
