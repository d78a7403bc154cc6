package routing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

const (
	hour, day = 3600.0, 86400.0
	// longestDelay bounds a channel's response, in seconds.
	longestDelay = 96 * day
	// negligible is the share of a response that is not worth a tap.
	negligible = 1e-12
)

// channel is one cell's river, in metres and seconds.
type channel struct{ length, celerity, diffusion float64 }

// logResponse is the logarithm, less a constant, of the linearised Saint-Venant equation's response to an impulse.
func (c channel) logResponse(t float64) float64 {
	return -1.5*math.Log(t) - math.Pow(c.celerity*t-c.length, 2)/(4*c.diffusion*t)
}

// response gives the share of an impulse that leaves after each whole number of ticks. What falls between two
// is shared so as to keep the mean delay, however small the cell.
func (c channel) response(tick float64, classic bool) []float64 {
	var delays, logs []float64
	if classic {
		for t := hour; t <= 48*hour; t += hour {
			delays, logs = append(delays, t-hour), append(logs, c.logResponse(t))
		}
	} else {
		// The response is negligible outside the two times at which its exponent is -30.
		mean, spread := c.length/c.celerity, 60*c.diffusion/(c.celerity*c.celerity)
		late := mean + spread + math.Sqrt(spread*(spread+2*mean))
		early, late := mean*mean/late, min(late, longestDelay)
		delays = floats.LogSpan(make([]float64, 256+int(8*math.Log(late/early)*late/tick)), early, late)
		for _, t := range delays {
			logs = append(logs, c.logResponse(t)+math.Log(t))
		}
	}
	shares, total := make([]float64, int(delays[len(delays)-1]/tick)+2), floats.LogSumExp(logs)
	for i, delay := range delays {
		whole, part := math.Modf(delay / tick)
		share := math.Exp(logs[i] - total)
		shares[int(whole)] += share * (1 - part)
		shares[int(whole)+1] += share * part
	}
	return shares
}

// convolver adds a delayed series to another, some taps and a block of ticks at a time.
type convolver struct{ *kernel.Kernel[float64] }

const taps, block = 8, 1024

var sharedConvolver = sync.OnceValues(newConvolver)

func newConvolver() (convolver, error) {
	sum := sym.Var("sum")
	step := kernel.Map{Rows: 1, Cols: block, Loads: map[sym.Expr]kernel.Ref{sum: {}}}
	for k := range taps {
		value, share := sym.Var(dsl.Component("value", k)), sym.Var(dsl.Component("share", k))
		step.Loads[value], step.Loads[share] = kernel.Ref{Base: 1, Offset: taps - 1 - k}, kernel.Ref{Base: 2, Offset: k, Broadcast: true}
		sum = sym.Add(sum, sym.Mul(share, value))
	}
	step.Stores = []kernel.Store{{Value: sum}}
	compiled, err := kernel.Compile[float64](kernel.Options{}, step)
	return convolver{compiled}, err
}

// margin is the zeros that a series needs before it, and the room that it needs after.
const margin = block + taps

// add works on series with margins.
func (c convolver) add(into, from, shares []float64) {
	for first := 0; first < len(shares); first++ {
		if shares[first] < negligible {
			continue
		}
		var some [taps]float64
		copy(some[:], shares[first:])
		for at := margin + first; at < len(into)-margin; at += block {
			c.Run(into[at:], from[at-first-taps+1:], some[:])
		}
		first += taps - 1
	}
}

// Predict carries flow from cell to cell in ticks of an hour or less. The channels start empty.
func (m *lohmann) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	l, seconds, err := evenSteps(inputs)
	if err != nil {
		return nil, err
	}
	d, err := m.newDrainage()
	if err != nil {
		return nil, err
	}
	basins, err := d.basins(l, inputs)
	if err != nil {
		return nil, err
	}
	f := &flowing{drainage: d, Layout: l, q: l.NewVariable(outflow), ticks: int(math.Ceil(seconds / hour)), responses: map[channel][]float64{},
		lengths: m.property(length), celerities: m.property(celerity), diffusions: m.property(diffusion), fractions: m.property(fraction)}
	f.tick = seconds / float64(f.ticks)
	if f.convolver, err = sharedConvolver(); err != nil {
		return nil, err
	}
	for _, lanes := range basins {
		if err := f.route(ctx, lanes); err != nil {
			return nil, err
		}
	}
	return plugins.NewDataset(f.q), nil
}

// evenSteps lays data out, and gives the seconds in a step.
func evenSteps(inputs *plugins.Dataset) (*sequence.Layout, float64, error) {
	l, seconds, err := datedSteps(inputs)
	for i := 1; err == nil && i < l.Steps; i++ {
		step, leapDay := l.Time.Values[i]-l.Time.Values[i-1], l.Source(sequence.DayOfYear).Values[i] == 61
		if math.Abs(step-seconds) > 1e-3 && (!leapDay || step != seconds+day) {
			err = dsl.Errorf("data", "routing takes even steps, but %s jumps from %s to %s", l.Time.Name, l.Time.Label(i-1), l.Time.Label(i))
		}
	}
	return l, seconds, err
}

// flowing is one run.
type flowing struct {
	*drainage
	*sequence.Layout
	convolver
	q *plugins.Variable
	// A step has ticks of tick seconds.
	ticks                                      int
	tick                                       float64
	lengths, celerities, diffusions, fractions []float64
	responses                                  map[channel][]float64
}

func (f *flowing) route(ctx context.Context, lanes map[int]int) error {
	order, err := f.order(lanes, f.fractions)
	if err != nil {
		return err
	}
	var spare [][]float64
	waiting := map[int][]float64{}
	arriving := func(cell int) []float64 {
		if waiting[cell] == nil && len(spare) > 0 {
			waiting[cell], spare = spare[len(spare)-1], spare[:len(spare)-1]
			clear(waiting[cell])
		} else if waiting[cell] == nil {
			waiting[cell] = make([]float64, f.Steps*f.ticks+2*margin)
		}
		return waiting[cell]
	}
	buffer := make([]float64, f.Steps)
	for _, cell := range order {
		flow, share := arriving(cell), f.fractions[cell]
		if math.IsNaN(share) {
			share = 0
		} else if share < 0 || share > 1.01 {
			return dsl.Errorf("model", "the fraction at %s is %v, and must be from 0 to 1", f.name(cell), share)
		}
		q, depths := f.q.Values[lanes[cell]*f.Steps:][:f.Steps], f.Read(f.Source(runoff), lanes[cell], 0, buffer)
		for lag, part := range f.Hydrograph[:min(len(f.Hydrograph), f.Steps)] {
			floats.AddScaled(q[lag:], part/floats.Sum(f.Hydrograph)*share*f.areas[cell]/1000/day, depths[:f.Steps-lag])
		}
		for step, own := range q {
			within := flow[margin+step*f.ticks:][:f.ticks]
			q[step] += floats.Sum(within) / float64(f.ticks)
			floats.AddConst(own, within)
		}
		if _, goesOn := lanes[f.below[cell]]; goesOn {
			shares, err := f.responseOf(cell)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			f.add(arriving(f.below[cell]), flow, shares)
		}
		spare = append(spare, flow)
		delete(waiting, cell)
	}
	return nil
}

func (f *flowing) responseOf(cell int) ([]float64, error) {
	c := channel{f.lengths[cell], f.celerities[cell], f.diffusions[cell]}
	if math.IsNaN(c.length) {
		c.length = f.distances[cell]
	}
	if f.responses[c] == nil {
		if values := []float64{c.length, c.celerity, c.diffusion}; !(slices.Min(values) > 0 && slices.Max(values) < 1e9 && c.length/c.celerity < longestDelay/2) {
			return nil, dsl.Errorf("model", "at %s the length is %v, the celerity %v and the diffusion %v. They must be above zero, and a wave must cross the cell within %v days",
				f.name(cell), c.length, c.celerity, c.diffusion, longestDelay/2/day)
		}
		f.responses[c] = c.response(f.tick, f.Classic)
	}
	return f.responses[c], nil
}
