package spectral

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// group is some members of a batch that are solved side by side, in lanes, with the same steps.
type group struct {
	*simulation
	first, lanes int
	// size is the length of one spectrum, and alone says that there is no other group.
	size  int
	alone bool

	restsAt, initialAt, outputsAt *pointwise
	linear                        *linearPart
	cache                         []cachedTables
	stages
	analysed []complex128

	// steps are those of the last solve, if they are recorded, and shown lists the output times that follow each count of them.
	steps []step
	shown map[int][]int
	taken int
	// tail is the largest share of an output state that lay in the highest modes.
	tail       float64
	firstTails []float64
	nudges     []nudge
	gradient   []float64
}

func (s *simulation) newGroup(first, lanes int) (g *group, err error) {
	g = &group{simulation: s, first: first, lanes: lanes, size: s.modes.count * lanes, alone: lanes == s.Data.Size()}
	var rests, outputs []sym.Expr
	for _, r := range s.rests {
		rests = append(rests, r.value)
	}
	for _, name := range s.Outputs {
		outputs = append(outputs, s.Expand(sym.Var(name)))
	}
	if g.restsAt, err = newPointwise(g, s.fine, rests); err != nil {
		return nil, err
	}
	if g.initialAt, err = newPointwise(g, s.cells, s.initial); err != nil {
		return nil, err
	}
	g.analysed = make([]complex128, len(s.rests)*g.size)
	for _, state := range []*[]complex128{&g.a, &g.b, &g.c, &g.na, &g.nb, &g.nc, &g.mixed, &g.middle, &g.start} {
		*state = g.newState()
	}
	g.outputsAt, err = newPointwise(g, s.cells, outputs)
	return g, err
}

// instant is that of an output time, or of the start if time is -1.
func (g *group) instant(time int) instant {
	if g.Domain.Time == nil {
		return instant{}
	}
	t := g.Domain.Time.Low
	if time >= 0 {
		t = g.Times[time]
	}
	return instant{t, t}
}

// weigh multiplies spectra by the shares that make sums over the cells amplitudes.
func (g *group) weigh(spectra []complex128) {
	for i := range spectra {
		spectra[i] *= g.cells.share(g.modes.numbers(i % g.size / g.lanes))
	}
}

// begin gives the first state, which for a steady problem is the answer.
func (g *group) begin() ([]complex128, error) {
	state := g.newState()
	if g.Domain.Time == nil {
		if len(g.restsAt.jets) > 0 {
			return nil, dsl.Errorf("problem", "a steady spectral solve must be linear, so no model in it may read a field")
		}
		if err := g.rate(state, nil, instant{}); err != nil {
			return nil, err
		}
		return state, g.checkMeans()
	}
	values, err := g.initialAt.evaluate(nil, nil, g.instant(-1))
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(values, is.NotFinite); at >= 0 {
		points := g.initialAt.points
		return nil, dsl.Errorf("problem", "the initial %s is %v at %s%s", g.state[at/points].field, values[at], g.place(at%points/g.lanes), g.Data.Member(g.first+at%g.lanes))
	}
	g.initialAt.analyse(state, values)
	g.weigh(state)
	return state, nil
}

// checkMeans refuses a steady source that nothing balances.
func (g *group) checkMeans() error {
	mean := g.modes.count / g.modes.shape[0] / 2
	for i, r := range g.rests {
		for lane := 0; lane < g.lanes && r.space == (orders{}) && slices.Contains(g.linear.meanless, r.equation); lane++ {
			spectrum, largest := g.analysed[i*g.size+lane:], 0.0
			for mode := range g.modes.count {
				largest = max(largest, size1(spectrum[mode*g.lanes]))
			}
			if size1(spectrum[mean*g.lanes]) > 1e-6*largest {
				return dsl.Errorf("problem", "%s has no periodic solution%s, since the mean of its source is not zero", g.Equations[r.equation], g.Data.Member(g.first+lane))
			}
		}
	}
	return nil
}

func (g *group) place(cell int) string {
	point := make([]float64, len(g.Space))
	for axis, size := range slices.Backward(g.cells.sizes) {
		point[axis], cell = g.Space[axis][cell%size], cell/size
	}
	return bind.Where(g.Domain, point...)
}

// eachLane lets visit fill or read one member's outputs, as the case lays them out.
func (g *group) eachLane(visit func(lane int, outputs [][]float64)) {
	outputs := make([][]float64, len(g.Outputs))
	for i := range outputs {
		outputs[i] = make([]float64, len(g.cellOf))
	}
	for lane := range g.lanes {
		visit(lane, outputs)
	}
}

func (g *group) show(state []complex128, time int, observe func(member, time int, outputs [][]float64)) error {
	values, err := g.outputsAt.evaluate(g.linear.toOutputs, state, g.instant(time))
	if err != nil {
		return err
	}
	if at, points := slices.IndexFunc(values, is.NotFinite), g.outputsAt.points; at >= 0 {
		return fmt.Errorf("%w: %s is %v at %s, %s%s", fit.ErrDiverged, g.Outputs[at/points], values[at], g.place(at%points/g.lanes),
			bind.When(g.Domain, g.instant(time).t), g.Data.Member(g.first+at%g.lanes))
	}
	g.eachLane(func(lane int, outputs [][]float64) {
		for i, output := range outputs {
			column := g.outputsAt.column(values, i)
			for j, cell := range g.cellOf {
				output[j] = column[cell*g.lanes+lane]
			}
		}
		observe(g.first+lane, time, outputs)
	})
	if g.record {
		g.shown[g.taken] = append(g.shown[g.taken], time)
		return nil // training passes through parameters that the grid was not meant for
	}
	return g.checkResolved(state, g.instant(time).t)
}

// tails gives, for each lane, the share of the first field's variation that lies in the highest tenth of the modes.
func (g *group) tails(state []complex128) []float64 {
	all, high := make([]float64, g.lanes), make([]float64, g.lanes)
	for mode := range g.modes.count {
		numbers, isHigh, weight := g.modes.numbers(mode), false, 1.0
		for axis, highest := range g.modes.highest {
			isHigh = isHigh || 10*max(numbers[axis], -numbers[axis]) > 9*highest
		}
		for lane := range g.lanes {
			if numbers == (orders{}) {
				weight = roundingShare
			}
			for i := mode*g.lanes + lane; i < len(state); i += g.size {
				energy := weight * (real(state[i])*real(state[i]) + imag(state[i])*imag(state[i]))
				if i >= g.size {
					energy *= roundingShare
				} else if isHigh {
					high[lane] += energy
				}
				all[lane] += energy
			}
		}
	}
	for lane, energy := range all {
		high[lane] = math.Sqrt(high[lane] / cmp.Or(energy, 1))
	}
	return high
}

// roundingShare is the weight of the energy in a field's mean and in other fields: enough to outweigh the rounding errors of a uniform one.
const roundingShare = 1e-18

// checkResolved refuses a state that has outgrown the grid. One that started rough may stay so.
func (g *group) checkResolved(state []complex128, t float64) error {
	for lane, tail := range g.tails(state) {
		if g.tail = max(g.tail, tail); g.Domain.Time != nil && tail > max(g.Settings.Number("unresolved"), 2*g.firstTails[lane]) {
			return dsl.Errorf("grid", "by %s%s the grid no longer resolves %s: %.2g of it lies in the highest tenth of the modes, and unresolved allows %v. "+
				"Use more cells, or finite_volume if it forms shocks", bind.When(g.Domain, t), g.Data.Member(g.first+lane), g.state[0].field, tail, g.Settings.Number("unresolved"))
		}
	}
	return nil
}
