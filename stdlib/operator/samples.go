package operator

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
)

// samples is data laid out in frames: sample by sample, then time by time, each over the model's axes in their order.
type samples struct {
	dims  []string
	shape []int
	lines []line
	// times is 1 unless the model runs through time.
	count, times, points int
	// A target that the data lacks is nil.
	inputs, targets [][]float64
	// bound has the coordinates.
	bound *plugins.Dataset
	mesh  *mesh
}

// field is one frame of a variable.
func (s *samples) field(values []float64, frame int) []float64 {
	return values[frame*s.points:][:s.points]
}

// clock is the dimension that a model runs through. Step is zero if it had no coordinate.
type clock struct {
	Name, Units string
	Step        float64
}

// timeAmong finds the dimension of time, or gives "".
func timeAmong(dims []string, data *plugins.Dataset) string {
	names := []string{"time", dsl.TimeAxis}
	if time := period.Time(data); time != nil {
		names = append(names, time.Dims[0])
	}
	if at := slices.IndexFunc(names, func(name string) bool { return slices.Contains(dims, name) }); at >= 0 {
		return names[at]
	}
	return ""
}

// read gives the clock of some data, and checks that it keeps the time that the model was fitted to.
func (c clock) read(data *plugins.Dataset) (clock, error) {
	coordinate := coordinateOf(data, c.Name)
	if coordinate == nil || coordinate.Size() < 2 {
		return c, nil
	}
	coordinate, err := coordinate.In(c.Units)
	if err != nil {
		return c, dsl.Errorf("data", "%v", err)
	}
	l, err := lineOf(coordinate)
	if err == nil && c.Step != 0 && math.Abs(l.step/c.Step-1) > 1e-3 {
		err = dsl.Errorf("data", "the model takes steps of %g along %s, and those of this data are %g", c.Step, c.Name, l.step)
	}
	return clock{c.Name, coordinate.Units, l.step}, err
}

// samplesOf lays out a dataset that holds the inputs, their coordinates and perhaps the targets.
func (m *model) samplesOf(data *plugins.Dataset) (s *samples, err error) {
	s = &samples{count: 1, times: 1, bound: data}
	dims, shape := plugins.Dims(data.Variables...)
	take := func(dim string) (length int) {
		at := slices.Index(dims, dim)
		if at < 0 {
			err = dsl.Errorf("data", "the model was fitted with the dimension %s, but its inputs lie over %v", dim, dims)
			return 0
		}
		s.dims, s.shape = append(s.dims, dim), append(s.shape, shape[at])
		return shape[at]
	}
	for _, dim := range dims {
		if dim != m.Clock.Name && !slices.ContainsFunc(m.Axes, func(a axis) bool { return a.Name == dim }) {
			s.count *= take(dim)
		}
	}
	counted := len(s.dims)
	if m.runsThroughTime() {
		if s.times = take(m.Clock.Name); err == nil {
			_, err = m.Clock.read(data)
		}
	}
	for _, a := range m.Axes {
		l := line{count: take(a.Name)}
		if err == nil && m.Architecture != Graph {
			l, err = a.place(data, l.count)
		}
		s.lines = append(s.lines, l)
	}
	if s.points = pointsOn(s.lines); err != nil {
		return nil, err
	} else if s.count*s.times*s.points == 0 {
		return nil, dsl.Errorf("data", "the data is empty: %v have the lengths %v", s.dims, s.shape)
	}
	laidOut := func(ports []plugins.Port) [][]float64 {
		all := make([][]float64, len(ports))
		for i, port := range ports {
			if v := data.Variable(port.Name); v != nil {
				all[i] = v.Broadcast(s.dims, s.shape).Values
			}
		}
		return all
	}
	if s.inputs, s.targets = laidOut(m.Inputs), laidOut(m.Outputs); m.Architecture == Graph {
		s.mesh, err = m.Links.meshOf(m.linked, s, counted)
	}
	return s, err
}

// gapInStates finds a state that lacks a value in a frame, or gives -1.
func (c *config) gapInStates(data *samples, frame int) (input, point int) {
	for i, port := range c.Inputs {
		if !port.Initial {
			continue
		} else if at := slices.IndexFunc(data.field(data.inputs[i], frame), is.NotFinite); at >= 0 {
			return i, at
		}
	}
	return -1, -1
}

func (c *config) checkStart(data *samples, sample int) error {
	frame := sample * data.times
	if input, point := c.gapInStates(data, frame); input >= 0 {
		return dsl.Errorf("data", "the state %s has a gap at %s, where the run starts. Fill it, or leave that part out", c.Inputs[input].Name, data.bound.Place(data.dims, data.shape, frame*data.points+point))
	}
	return nil
}

func gapsIn(variables ...[]float64) (gaps int) {
	for _, values := range variables {
		for _, value := range values {
			if math.IsNaN(value) {
				gaps++
			}
		}
	}
	return gaps
}

// scaler maps a variable to a mean of zero and a deviation of one.
type scaler struct{ Mean, Deviation float64 }

func (s scaler) undo(scaled sym.Expr) sym.Expr {
	return sym.Add(sym.Const(s.Mean), sym.Scale(s.Deviation, scaled))
}

// scalersOf measures each variable, skipping its gaps.
func scalersOf(variables [][]float64) (scalers []scaler) {
	for _, values := range variables {
		mean, deviation := nn.PlainMoments(values)
		if !(deviation > 0) {
			deviation = max(math.Abs(mean), 1)
		}
		scalers = append(scalers, scaler{mean, deviation})
	}
	return scalers
}

// changesOf is the root mean square of each scaled target's change in a step.
func changesOf(data *samples, scales []scaler) (changes []float64) {
	for o, target := range data.targets {
		var count, squares float64
		for i, value := range target {
			if i/data.points%data.times == 0 {
				continue
			} else if change := value - target[i-data.points]; !math.IsNaN(change) {
				count, squares = count+1, squares+change*change
			}
		}
		changes = append(changes, cmp.Or(math.Sqrt(squares/max(count, 1))/scales[o].Deviation, 1))
	}
	return changes
}

// withUnits gives ports the units of the data where they have none.
func withUnits(ports []plugins.Port, data *plugins.Dataset) []plugins.Port {
	ports = slices.Clone(ports)
	for i, port := range ports {
		if v := data.Variable(port.Name); v != nil {
			ports[i].Units = cmp.Or(port.Units, v.Units)
		}
	}
	return ports
}
