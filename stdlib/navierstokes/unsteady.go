package navierstokes

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

const (
	// order is that of the backward differences. At the third, extrapolated convection is stable without viscosity.
	order = 3
	// courant is just within the scheme's limit of 0.63.
	courant = 0.6
	// fewestSteps keeps a step from passing over a short event in a flow that has been still.
	fewestSteps = 200
	// shortestStep, as a share of the span of time, is where a step that still fails is taken to straddle a jump.
	shortestStep = 1e-11
	maxSteps     = 100_000_000
)

// march advances a flow in time, with viscosity implicit, convection and forces extrapolated, and one projection to a step.
type march struct {
	*system
	tolerance float64
	// past holds the latest states, the newest first, and times their times.
	past  [][]float64
	times []float64
	// speed is what errors are measured against, and rate is that of the momentum matrix.
	speed, rate     float64
	next, r, change []float64
}

// balance makes a velocity free of divergence at a time, and finds the pressure that keeps it so.
func (s *system) balance(ctx context.Context, x []float64, t float64) error {
	const tolerance = 1e-10
	r, later, change := make([]float64, len(x)), make([]float64, len(x)), make([]float64, len(x))
	clear(x[s.speeds:])
	if err := s.setTime(t); err != nil {
		return err
	}
	s.residual(r, x)
	if err := s.project(ctx, change, r[s.speeds:], tolerance); err != nil {
		return err
	}
	floats.Add(x, change)
	s.residual(r, x)
	if size, at := peak(r); math.IsNaN(size * 0) {
		return fmt.Errorf("the forces on the fluid are not finite at %s", s.whereIs(at))
	}
	if s.moving {
		// The boundary's acceleration pushes on the fluid.
		moment := 1e-7 * s.Domain.Time.Length()
		if t+moment > s.Domain.Time.High {
			moment = -moment
		}
		if err := s.setTime(t + moment); err != nil {
			return err
		}
		s.residual(later, x)
		floats.Sub(later, r)
		floats.Scale(s.inertia/moment, later)
	}
	if err := s.project(ctx, floats.ScaleTo(change, -1, r), later[s.speeds:], tolerance); err != nil {
		return err
	}
	copy(x[s.speeds:], s.potential)
	return s.setTime(t)
}

// solveInTime calls deliver with the flow at each of the given times.
func (s *system) solveInTime(ctx context.Context, tolerance float64, times []float64, deliver func(index int, x []float64) error) (summary string, err error) {
	count, span := len(s.slots), *s.Domain.Time
	m := &march{system: s, tolerance: tolerance, next: make([]float64, count), r: make([]float64, count), change: make([]float64, count)}
	end := min(times[len(times)-1], span.High)
	if err := m.begin(ctx, end); err != nil {
		return "", err
	}
	longest, previous := span.Length()/fewestSteps, math.Inf(-1)
	for _, stamp := range s.data.Stamps() {
		longest, previous = min(longest, stamp-previous), stamp
	}
	shortest := max(shortestStep*span.Length(), 1e-14*max(math.Abs(span.Low), math.Abs(span.High)))
	step, steps, calm, jumps, reynolds := 1e-3*longest, 0, 0, 0, 0.0
	for done := 0; ; {
		now := m.times[0]
		for ; done < len(times) && min(times[done], end) <= now; done++ {
			t := min(max(times[done], span.Low), end)
			combine(m.next, m.past, lagrange(m.times, t))
			if err := s.setTime(t); err != nil {
				return "", err
			}
			if err := deliver(done, m.next); err != nil {
				return "", err
			}
			reynolds = max(reynolds, s.cellReynolds(m.next))
		}
		if done == len(times) {
			return fmt.Sprintf("%d steps; cell Reynolds number up to %.3g", steps, reynolds), nil
		}
		stable, fastest := m.stableStep()
		if step > stable {
			step, calm = 0.9*stable, 0
		}
		if stable < span.Length()/maxSteps || jumps > 20 {
			size, at := peak(m.past[0][:s.speeds])
			if jumps == 0 {
				at = fastest
			}
			return "", fmt.Errorf("the flow blows up at %s, where the speed has reached %.3g and the step has fallen to %.3g", s.whereIs(at), size, step)
		}
		t := now + step
		if t > end-1e-6*step {
			t = end
		} else if t > end-step {
			t = (now + end) / 2
		}
		excess, err := m.try(ctx, t)
		if err != nil {
			return "", err
		}
		ideal := 0.85 * (t - now) * math.Pow(excess, -1/float64(min(order, len(m.times))))
		switch {
		case excess <= 1:
			m.accept(t)
			if steps, calm = steps+1, calm+1; step > 1e3*shortest {
				jumps = 0
			}
			// The step changes seldom, since each change costs a matrix and unsettles the differences.
			if wanted := min(ideal, 0.9*stable, longest, 1.5*step); wanted > 1.15*step && calm >= 2 {
				step, calm = wanted, 0
			}
		case step > shortest:
			step, calm = max(ideal, step/5), 0
		default:
			jumps++
			m.past, m.times = m.past[:1], []float64{t}
			if err := s.balance(ctx, m.past[0], t); err != nil {
				return "", err
			}
		}
	}
}

// begin sets the first state, and surveys what drives the flow up to the end.
func (m *march) begin(ctx context.Context, end float64) error {
	start, samples := m.start(), 1
	if m.moving || m.varies(sym.Sum(m.force...), dsl.TimeAxis) {
		samples = 37
	}
	var worst imbalance
	for k := range samples {
		if err := m.setTime(min(end, start+(end-start)*float64(k)/36)); err != nil {
			return err
		}
		boundary, forced, err := m.driving()
		if err != nil {
			return err
		}
		m.speed = max(m.speed, boundary, stillness*forced)
		m.measureImbalance(&worst)
	}
	if err := worst.check(); err != nil {
		return err
	}
	x := make([]float64, 0, len(m.slots))
	for c, initial := range m.initial {
		values, err := m.onComponent("the initial value of "+m.fields[c].Name(), initial, c).values(start, nil)
		if err != nil {
			return err
		}
		x = append(x, values...)
	}
	m.past, m.times = [][]float64{x[:len(m.slots)]}, []float64{start}
	return m.balance(ctx, m.past[0], start)
}

// stableStep is the longest that extrapolated convection allows, and an unknown in the place that sets it. Where viscosity dominates, cells do not limit it.
func (m *march) stableStep() (step float64, at int) {
	crossings, squares := m.source, m.potential
	clear(crossings)
	clear(squares)
	for i, p := range m.passages {
		u := math.Abs(m.past[0][i])
		for _, cell := range [2]int32{p.low, p.high} {
			crossings[cell], squares[cell] = crossings[cell]+u*p.perGap/2, squares[cell]+u*u/2
		}
	}
	worst, convection := 0.0, math.Abs(m.convection)
	viscous := convection / (0.3 * m.viscosity)
	for cell := range m.pocket {
		if pace := min(crossings[cell]*(1/courant), squares[cell]*viscous); pace > worst {
			worst, at = pace, m.speeds+cell
		}
	}
	return m.inertia / (convection * worst), at
}

// try takes a step into m.next, and returns its error as a multiple of the tolerance.
func (m *march) try(ctx context.Context, t float64) (excess float64, err error) {
	if err := m.setTime(t); err != nil {
		return 0, err
	}
	used := min(order, len(m.times))
	times, past := m.times[:used], m.past[:used]
	ahead := lagrange(times, t)
	combine(m.next[:m.speeds], past, ahead)
	copy(m.next[m.speeds:], past[0][m.speeds:])
	m.residual(m.r, m.next)
	// The backward difference at the extrapolated velocity, whose weights follow from those of the extrapolation.
	rate := 0.0
	for _, earlier := range times {
		rate += m.inertia / (t - earlier)
	}
	for k, earlier := range times {
		floats.AddScaled(m.r[:m.speeds], ahead[k]*(rate-m.inertia/(t-earlier)), past[k][:m.speeds])
	}
	if size, _ := peak(m.r); math.IsNaN(size * 0) {
		return math.Inf(1), nil
	}
	if math.Abs(rate-m.rate) > 1e-6*rate {
		if _, err := m.prepareMomentum(rate, nil); err != nil {
			return 0, err
		}
		m.rate = rate
	}
	if err := m.correct(ctx, m.change, m.r, rate, 1e-3); err != nil {
		return 0, fmt.Errorf("%w, at t = %.6g%s", err, t, m.data.Member(m.index))
	}
	floats.Add(m.next, m.change)
	squares, total := 0.0, 0.0
	for i, volume := range m.volumes[:m.speeds] {
		squares, total = squares+m.change[i]*m.change[i]*volume, total+volume
	}
	if squares == 0 {
		return 0, nil
	}
	speed, _ := peak(m.next[:m.speeds])
	return math.Sqrt(squares/total) / (m.tolerance * max(speed, m.speed)), nil
}

func (m *march) accept(t float64) {
	m.past, m.times = slices.Insert(m.past, 0, m.next), slices.Insert(m.times, 0, t)
	if len(m.past) <= order+1 {
		m.next = make([]float64, len(m.slots))
		return
	}
	m.next, m.past, m.times = m.past[order+1], m.past[:order+1], m.times[:order+1]
}

// lagrange gives the weights with which values at some places make their polynomial's value at another.
func lagrange(places []float64, at float64) []float64 {
	weights := slices.Repeat([]float64{1}, len(places))
	for i, own := range places {
		for j, other := range places {
			if j != i {
				weights[i] *= (at - other) / (own - other)
			}
		}
	}
	return weights
}

func combine(sum []float64, vectors [][]float64, weights []float64) {
	clear(sum)
	for k, weight := range weights {
		floats.AddScaled(sum, weight, vectors[k][:len(sum)])
	}
}
