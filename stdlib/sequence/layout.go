// Package sequence runs models through time on datasets: every combination of the other dimensions is one lane.
package sequence

import (
	"math"
	"slices"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Inputs that a model may declare besides its ports.
const (
	// Time is in days since 1970 for dated data, and else the time coordinate's own number.
	Time = "%time"
	// StepLength is the time since the step before, in the same unit. The first step is taken to be as long as the second.
	StepLength = "%length"
	// DayOfYear is 1 on the first of January.
	DayOfYear = "%day"
	// Noise is drawn between 0 and 1 at each step of training, and is 0 otherwise.
	Noise = "%noise"
)

const secondsPerDay = 86400

// Layout is a dataset as sequences.
type Layout struct {
	// Time is the coordinate that they run along, of which the first Warmup steps are a warm-up.
	Time          *plugins.Variable
	Steps, Warmup int
	// Dims and Shape are those of the lanes.
	Dims  []string
	Shape []int

	data    *plugins.Dataset
	sources map[string]*plugins.Variable
}

// NewLayout lays out the given variables of a dataset, which must hold their coordinates.
func NewLayout(data *plugins.Dataset) (*Layout, error) {
	l := &Layout{Time: period.Time(data), Warmup: period.WarmupOf(data), data: data, sources: map[string]*plugins.Variable{}}
	if l.Time == nil || l.Time.Size() == 0 {
		return nil, dsl.Errorf("data", "the model runs through time, and the data has no time coordinate (time, t, or one of dates)")
	}
	l.Steps = l.Time.Size()
	dims, shape := plugins.Dims(data.Variables...)
	for i, dim := range dims {
		if dim != l.Time.Dims[0] {
			l.Dims, l.Shape = append(l.Dims, dim), append(l.Shape, shape[i])
		}
	}
	for _, v := range data.Variables {
		l.sources[v.Name] = v
	}
	return l, l.addClock()
}

func (l *Layout) addClock() error {
	along := func(name string) []float64 {
		l.sources[name] = plugins.NewVariable(name, l.Time.Dims, l.Time.Shape, nil)
		return l.sources[name].Values
	}
	times, lengths := along(Time), along(StepLength)
	along(Noise)
	copy(times, l.Time.Values)
	if l.Time.IsDate() {
		days := along(DayOfYear)
		for i, seconds := range l.Time.Values {
			times[i], days[i] = seconds/secondsPerDay, float64(time.Unix(int64(seconds), 0).UTC().YearDay())
		}
	}
	lengths[0] = 1
	for i := 1; i < l.Steps; i++ {
		if lengths[i] = times[i] - times[i-1]; !(lengths[i] > 0) {
			return dsl.Errorf("data", "%s must rise, but %s follows %s", l.Time.Name, l.Time.Label(i), l.Time.Label(i-1))
		}
		lengths[0] = lengths[1]
	}
	return nil
}

// Lanes is the number of sequences.
func (l *Layout) Lanes() int { return plugins.SizeOf(l.Shape) }

// Add makes a variable over the layout's dimensions available as an input.
func (l *Layout) Add(name string, v *plugins.Variable) { l.sources[name] = v }

// Source is the variable behind an input.
func (l *Layout) Source(name string) *plugins.Variable { return l.sources[name] }

// Input declares an input of a graph, as fixed unless it varies along time.
func (l *Layout) Input(g *graph.Graph, name string) sym.Expr {
	if slices.Contains(l.sources[name].Dims, l.Time.Dims[0]) {
		return g.Input(name)
	}
	return g.Fixed(name)
}

// Inputs declares a model's inputs.
func (l *Layout) Inputs(g *graph.Graph, ports []plugins.Port) map[string]sym.Expr {
	inputs := map[string]sym.Expr{}
	for _, port := range ports {
		inputs[port.Name] = l.Input(g, port.Name)
	}
	return inputs
}

// Frozen gives a tensor for each parameter. One that was fitted for each entry of a
// dimension, as its coordinate among the parameters shows, becomes an input matched to the lanes.
func (l *Layout) Frozen(g *graph.Graph, parameters *plugins.Dataset) (map[string]sym.Expr, error) {
	tensors := map[string]sym.Expr{}
	for _, v := range parameters.Variables {
		if v.IsCoordinate() {
			continue
		}
		if len(v.Dims) == 0 || parameters.Variable(v.Dims[0]) == nil {
			tensors[v.Name] = g.Constant(plugins.TensorShape(v), v.Values)
			continue
		}
		for _, dim := range v.Dims {
			var err error
			if v, err = l.match(v, parameters.Variable(dim)); err != nil {
				return nil, err
			}
		}
		l.Add("%"+v.Name, v)
		tensors[v.Name] = l.Input(g, "%"+v.Name)
	}
	return tensors, nil
}

// match moves a variable from the entries that a model was fitted for to those of the data.
func (l *Layout) match(v, fitted *plugins.Variable) (*plugins.Variable, error) {
	wanted := l.data.Variable(fitted.Name)
	if wanted == nil || len(wanted.Dims) > 1 || !plugins.Subset(wanted.Dims, l.Dims) {
		return nil, dsl.Errorf("data", "the model was fitted for each %s, so the data must say which it is", fitted.Name)
	}
	positions, err := fitted.Locate(wanted)
	if err != nil {
		return nil, err
	}
	if at := slices.Index(positions, plugins.Gap); at >= 0 {
		return nil, dsl.Errorf("data", "the model was fitted for each %s, and has not seen %s", fitted.Name, wanted.Label(at))
	}
	v = v.Take(fitted.Name, positions)
	axis := slices.Index(v.Dims, fitted.Name)
	v.Dims, v.Shape = slices.Concat(v.Dims[:axis], wanted.Dims, v.Dims[axis+1:]), slices.Concat(v.Shape[:axis], wanted.Shape, v.Shape[axis+1:])
	return v, nil
}

// Locate gives where a lane's values start in a variable, and the distance between its steps, which is 0 if it does not vary along time.
func (l *Layout) Locate(v *plugins.Variable, lane int) (start, stride int) {
	size := 1
	for i, dim := range slices.Backward(v.Dims) {
		if j := slices.Index(l.Dims, dim); j < 0 {
			stride = size
		} else {
			start += lane / plugins.SizeOf(l.Shape[j+1:]) % l.Shape[j] * size
		}
		size *= v.Shape[i]
	}
	return start, stride
}

// Read gives one lane's values of a variable from a step on, in the buffer unless they lie together already.
func (l *Layout) Read(v *plugins.Variable, lane, first int, buffer []float64) []float64 {
	start, stride := l.Locate(v, lane)
	if stride == 1 {
		return v.Values[start+first:][:len(buffer)]
	}
	for i := range buffer {
		buffer[i] = v.Values[start+(first+i)*stride]
	}
	return buffer
}

// Check refuses data that a scan cannot run on: without an input that it uses or, unless it reads the length of each step, with a stretch of time missing.
func (l *Layout) Check(scan compute.Scan) error {
	if scan.Uses(DayOfYear) && l.sources[DayOfYear] == nil {
		return dsl.Errorf("data", "the model needs the day of the year, so %s must hold dates", l.Time.Name)
	}
	lengths := l.sources[StepLength].Values
	usual := slices.Min(lengths)
	if step := scan.StepLength(); step > 0 && l.Steps > 1 && math.Abs(usual-step) > 1e-6*step {
		return dsl.Errorf("data", "the model holds only for steps of %g, in days where there are dates, but %s moves by %.6g. Resample the data",
			step, l.Time.Name, usual)
	}
	// Months differ in length, and calendars without leap days skip one.
	at := slices.IndexFunc(lengths, func(length float64) bool { return length > 1.15*usual })
	for ; at > 0 && at < l.Steps && !scan.Uses(StepLength); at++ {
		leapDay := l.Time.IsDate() && math.Abs(lengths[at]-usual-1) < 1e-6 && l.sources[DayOfYear].Values[at] == 61
		if lengths[at] > 1.15*usual && !leapDay {
			break
		}
	}
	if at < 0 || at == l.Steps || scan.Uses(StepLength) {
		return nil
	}
	return dsl.Errorf("data", "the model takes even steps, but %s jumps from %s to %s. Fill the gap, or choose a period without it",
		l.Time.Name, l.Time.Label(max(at, 1)-1), l.Time.Label(max(at, 1)))
}

// Load gives a lane of a scan every input that it uses, from one of the sequences and a step on. The buffer is as long as the scan's steps.
func (l *Layout) Load(scan compute.Scan, into, lane, first int, buffer []float64) {
	for name, v := range l.sources {
		if !scan.Uses(name) {
			continue
		}
		if slices.Contains(v.Dims, l.Time.Dims[0]) {
			scan.Set(name, into, l.Read(v, lane, first, buffer))
		} else {
			scan.Set(name, into, l.Read(v, lane, 0, buffer[:1]))
		}
	}
}

// Name names a lane for a message, such as "basin = 01022500".
func (l *Layout) Name(lane int) string {
	if len(l.Dims) == 0 {
		return "the data"
	}
	return l.data.Place(l.Dims, l.Shape, lane)
}
