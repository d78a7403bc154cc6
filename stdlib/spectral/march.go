package spectral

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

const (
	// deepest is how often the stretch between two stops may be halved.
	deepest = 44
	// mostForced is how many of the shortest steps in a row may miss the tolerance, as they do at a jump in a source.
	mostForced = 16
	// The first step, and the longest, are these shares of the domain's time, so that no source is stepped over unseen.
	firstShare, longestShare = 1.0 / 1024, 1.0 / 64
)

// march is a group's way through time.
type march struct {
	*group
	ctx                      context.Context
	now, once, midway, twice []complex128
	// h is the length that the next double step would like, and peaks has the largest norm so far of each of the state in each lane.
	h     float64
	peaks []float64
}

// forward solves, and shows each output.
func (g *group) forward(ctx context.Context, observe func(member, time int, outputs [][]float64)) (err error) {
	g.cache, g.steps, g.shown, g.taken = nil, g.steps[:0], map[int][]int{}, 0
	if g.linear, err = g.linearise(g.Values); err != nil {
		return err
	}
	m := &march{group: g, ctx: ctx, peaks: make([]float64, len(g.state)*g.lanes)}
	if m.now, err = g.begin(); err != nil {
		return err
	}
	g.firstTails = g.tails(m.now)
	time := g.Domain.Time
	if time == nil {
		return g.show(m.now, 0, observe)
	}
	m.once, m.midway, m.twice, m.h = g.newState(), g.newState(), g.newState(), firstShare*time.Length()
	t, stamps, tiny := time.Low, g.Data.Stamps(), 1e-12*time.Length()
	for i, next := range g.Times {
		for t < next-tiny {
			for len(stamps) > 0 && stamps[0] <= t+tiny {
				stamps = stamps[1:]
			}
			stop := next
			if len(stamps) > 0 && stamps[0] < next-tiny {
				stop = stamps[0]
			}
			if err := m.cross(t, stop); err != nil {
				return err
			}
			t = stop
		}
		if err := g.show(m.now, i, observe); err != nil {
			return err
		}
		if g.alone && !g.record {
			g.Host.Progress(plugins.Progress{Done: i + 1, Total: len(g.Times)})
		}
	}
	return nil
}

func (m *march) keep(s step) {
	if m.taken++; m.record {
		m.steps = append(m.steps, s)
	}
}

// cross goes from one stop to the next. Its steps are the stretch over a power of two, so that few lengths need operators.
func (m *march) cross(from, to float64) error {
	length, middle := to-from, (from+to)/2
	if m.Settings.Has("step") || len(m.rests) == 0 {
		return m.crossEvenly(from, to)
	}
	const end = int64(1) << deepest
	level, forced := min(max(int(math.Ceil(math.Log2(length/m.h)-1e-9)), 0), deepest), 0
	for done := int64(0); done < end; {
		if err := m.ctx.Err(); err != nil {
			return err
		}
		h := math.Ldexp(length, -level)
		at := instant{from + length*float64(done)/float64(end), middle}
		first, second := step{at, h / 2}, step{instant{at.t + h/2, middle}, h / 2}
		if err := m.take(m.once, m.now, step{at, h}); err != nil {
			return err
		}
		if err := m.advance(m.midway, m.now, first); err != nil {
			return err
		}
		if err := m.take(m.twice, m.midway, second); err != nil {
			return err
		}
		miss, lane := m.miss()
		if miss <= 1 {
			forced = 0
		} else if level < deepest {
			level++
			m.h = h / 2
			continue
		} else if forced++; forced > mostForced || math.IsInf(miss, 1) {
			return m.blownUp(at.t, lane, "no step is short enough to follow it")
		}
		m.now, m.twice = m.twice, m.now
		m.keep(first)
		m.keep(second)
		for i := range m.peaks {
			m.peaks[i] = max(m.peaks[i], m.norm(m.now, nil, i))
		}
		// The error goes as the fifth power of the step.
		if done += end >> level; miss < 1.0/48 && 2*h <= longestShare*m.Domain.Time.Length() && done%(2*end>>level) == 0 || miss < 1.0/48 && level == 0 {
			m.h, level = min(max(m.h, 2*h), longestShare*m.Domain.Time.Length()), max(level-1, 0)
		}
	}
	return nil
}

// crossEvenly takes the fewest equal steps that are no longer than the setting: one, for linear equations, which it solves exactly.
func (m *march) crossEvenly(from, to float64) error {
	count, cause := 1.0, "the equations let some waves grow without bound"
	if m.Settings.Has("step") {
		count, cause = max(1, math.Ceil((to-from)/m.Settings.Number("step")-1e-9)), "if the equations do not, the step is too long: leave step out to have it chosen"
	}
	for i := 0.0; i < count && m.ctx.Err() == nil; i++ {
		s := step{instant{from + (to-from)*i/count, (from + to) / 2}, (to - from) / count}
		if err := m.take(m.once, m.now, s); err != nil {
			return err
		}
		if at := slices.IndexFunc(m.once, func(z complex128) bool { return !(size1(z) < 1e150) }); at >= 0 {
			return m.blownUp(s.t+s.h, at%m.lanes, cause)
		}
		m.now, m.once = m.once, m.now
		m.keep(s)
	}
	return m.ctx.Err()
}

// norm is that of one of the state in one lane, numbered as the peaks are, less another state if there is one.
func (m *march) norm(state, less []complex128, i int) float64 {
	sum, first := 0.0, i/m.lanes*m.size
	for at := first + i%m.lanes; at < first+m.size; at += m.lanes {
		z := state[at]
		if less != nil {
			z -= less[at]
		}
		sum += real(z)*real(z) + imag(z)*imag(z)
	}
	return math.Sqrt(sum)
}

// miss is the largest difference between one step and its two halves, over the tolerance, and the lane that has it.
func (m *march) miss() (worst float64, lane int) {
	for i, peak := range m.peaks {
		// A part of the state that has died away, or holds only the others' rounding errors, is judged against more than itself.
		scale := max(m.norm(m.twice, nil, i), 1e-3*peak)
		for other := i % m.lanes; other < len(m.peaks); other += m.lanes {
			scale = max(scale, 1e-7*m.peaks[other])
		}
		difference := m.norm(m.twice, m.once, i)
		if is.NotFinite(difference + scale) {
			return math.Inf(1), i % m.lanes
		}
		if miss := min(difference/(scale*m.Settings.Number("tolerance")), math.MaxFloat64); miss > worst {
			worst, lane = miss, i%m.lanes
		}
	}
	return worst, lane
}

// blownUp reports when, and where the first field was largest before that.
func (m *march) blownUp(t float64, lane int, cause string) error {
	values, at := make([]float64, m.outputsAt.points), lane
	m.outputsAt.synthesise(values, m.now[:m.size])
	for i := lane; i < len(values); i += m.lanes {
		if math.Abs(values[i]) > math.Abs(values[at]) {
			at = i
		}
	}
	return fmt.Errorf("%w at %s%s, with %s last at %.3g near %s; %s", fit.ErrDiverged, bind.When(m.Domain, t), m.Data.Member(m.first+lane),
		m.state[0].field, values[at], m.place(at/m.lanes), cause)
}
