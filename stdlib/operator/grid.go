package operator

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

const (
	// padding is the share of its length by which an axis that does not wrap is extended with zeros.
	padding = 0.25
	// unevenness is how many cells a point may lie from its place, as rounded coordinates do.
	unevenness = 0.05
)

// mostModes bounds the default number of wavenumbers in one, two and three dimensions.
var mostModes = [...]int{16, 12, 6}

// axis is a dimension of the grid that a model was first fitted on.
type axis struct {
	Name          string
	Points, Modes int
	Periodic      bool
	// Length is Points cells of the coordinate, from its least value Origin. It is zero if there was no coordinate.
	Origin, Length float64
	Units          string
}

// period is that of the longest wave, as a multiple of the axis's length.
func (a axis) period() float64 {
	if a.Periodic {
		return 1
	}
	return 1 + padding
}

// cell is the width that a point stands for in an integral, in steps. The cells of any line tile those of the first fit,
// which would otherwise reach further past the ends than those of a finer grid.
func (a axis) cell(l line, i int) float64 {
	if a.Periodic {
		return 1
	}
	step, start := math.Abs(l.step), -0.5/float64(a.Points)
	low, high := max(l.at(i)-step/2, start), min(l.at(i)+step/2, start+1)
	if i == 0 || i == l.count-1 {
		if (i == 0) == (l.step > 0) {
			low = start
		} else {
			high = start + 1
		}
	}
	return max(high-low, 0) / step
}

// line is evenly spaced points, as shares of an axis's length.
type line struct {
	count       int
	first, step float64
}

func (l line) at(i int) float64 { return l.first + float64(i)*l.step }

// lineOf reads an evenly spaced coordinate.
func lineOf(coordinate *plugins.Variable) (line, error) {
	values := coordinate.Values
	l := line{len(values), values[0], (values[len(values)-1] - values[0]) / float64(len(values)-1)}
	for i, value := range values {
		if !(math.Abs(value-l.at(i)) < unevenness*math.Abs(l.step)) {
			return l, dsl.Errorf("data", "an operator needs evenly spaced points, and %s = %s is not. Regrid the data first", coordinate.Name, coordinate.Label(i))
		}
	}
	return l, nil
}

func coordinateOf(data *plugins.Dataset, dim string) *plugins.Variable {
	if v := data.Variable(dim); v != nil && v.IsDimension() && !v.IsText {
		return v
	}
	return nil
}

// setAxes fixes the model's grid to some dimensions of the data.
func (c *config) setAxes(data *plugins.Dataset, grid []string) error {
	for _, name := range c.Periodic {
		if !slices.Contains(grid, name) {
			return dsl.Errorf("model", "the model is periodic in %s, but the grid's dimensions are %s", name, dsl.Listing(grid))
		}
	}
	if len(c.Modes) > 1 && len(c.Modes) != len(grid) {
		return dsl.Errorf("model", "the model has %d counts of modes, but the grid's dimensions are %s", len(c.Modes), dsl.Listing(grid))
	}
	dims, shape := plugins.Dims(data.Variables...)
	for i, name := range grid {
		a := axis{Name: name, Points: shape[slices.Index(dims, name)], Periodic: slices.Contains(c.Periodic, name)}
		if a.Modes = min(max(a.Points/3, 2), mostModes[len(grid)-1]); len(c.Modes) > 0 {
			a.Modes = c.Modes[i%len(c.Modes)]
		}
		a.Modes = min(a.Modes, int(math.Ceil(float64(a.Points)*a.period()/2)))
		if coordinate := coordinateOf(data, name); coordinate != nil && a.Points > 1 {
			l, err := lineOf(coordinate)
			if err != nil {
				return err
			}
			a.Origin, a.Length, a.Units = min(l.first, l.at(l.count-1)), math.Abs(l.step)*float64(l.count), coordinate.Units
		}
		c.Axes = append(c.Axes, a)
	}
	return nil
}

// place finds where the data's points lie along the axis, which they must span.
func (a axis) place(data *plugins.Dataset, count int) (line, error) {
	coordinate := coordinateOf(data, a.Name)
	switch {
	case count < 2:
		return line{}, dsl.Errorf("data", "the grid needs at least two points along %s, and has %d", a.Name, count)
	case a.Length == 0:
		return line{count, 0, 1 / float64(count)}, nil
	case coordinate == nil:
		return line{}, dsl.Errorf("data", "the model was fitted with the coordinate %s, which this data lacks", a.Name)
	}
	coordinate, err := coordinate.In(a.Units)
	if err != nil {
		return line{}, dsl.Errorf("data", "%v", err)
	}
	l, err := lineOf(coordinate)
	if err != nil {
		return l, err
	}
	l.first, l.step = (l.first-a.Origin)/a.Length, l.step/a.Length
	cell, last := 1/float64(a.Points), l.at(count-1)
	if slack := (1 + unevenness) * max(cell, math.Abs(l.step)); math.Abs(min(l.first, last)) > slack || math.Abs(max(l.first, last)-(1-cell)) > slack {
		fitted := plugins.Variable{Units: a.Units, Values: []float64{a.Origin, a.Origin + a.Length*(1-cell)}}
		return l, dsl.Errorf("data", "the model was fitted on %s from %s to %s, and this data runs from %s to %s. The resolution may differ, but not the extent",
			a.Name, fitted.Label(0), fitted.Label(1), coordinate.Label(0), coordinate.Label(count-1))
	}
	if a.Periodic && math.Abs(float64(count)*math.Abs(l.step)-1) > math.Abs(l.step)/2 {
		return l, dsl.Errorf("data", "the %d cells along %s do not make up the period of %g that the model was fitted with. Leave out a last point that repeats the first", count, a.Name, a.Length)
	}
	return l, nil
}

// samples is data laid out sample by sample, each over the model's axes in their order.
type samples struct {
	dims            []string
	shape           []int
	lines           []line
	count, points   int
	inputs, targets [][]float64
}

// field is one sample's part of a variable.
func (s *samples) field(values []float64, sample int) []float64 {
	return values[sample*s.points:][:s.points]
}

// samplesOf lays out a dataset that holds the inputs, their coordinates and perhaps the targets.
func (c *config) samplesOf(data *plugins.Dataset) (*samples, error) {
	s := &samples{count: 1, points: 1}
	dims, shape := plugins.Dims(data.Variables...)
	for i, dim := range dims {
		if !slices.ContainsFunc(c.Axes, func(a axis) bool { return a.Name == dim }) {
			s.dims, s.shape, s.count = append(s.dims, dim), append(s.shape, shape[i]), s.count*shape[i]
		}
	}
	for _, a := range c.Axes {
		at := slices.Index(dims, a.Name)
		if at < 0 {
			return nil, dsl.Errorf("data", "the model was fitted on a grid with the dimension %s, but its inputs lie over %v", a.Name, dims)
		}
		l, err := a.place(data, shape[at])
		if err != nil {
			return nil, err
		}
		s.dims, s.shape, s.lines, s.points = append(s.dims, a.Name), append(s.shape, l.count), append(s.lines, l), s.points*l.count
	}
	for _, port := range c.Inputs {
		s.inputs = append(s.inputs, data.Variable(port.Name).Broadcast(s.dims, s.shape).Values)
	}
	for _, port := range c.Outputs {
		if v := data.Variable(port.Name); v != nil {
			s.targets = append(s.targets, v.Broadcast(s.dims, s.shape).Values)
		}
	}
	return s, nil
}

// wavenumbers are those kept along an axis. A real field's spectrum is symmetric, so the first axis needs no negative ones.
func (c *config) wavenumbers(axis int) (kept []int) {
	for k := 1 - c.Axes[axis].Modes; k < c.Axes[axis].Modes; k++ {
		if axis > 0 || k >= 0 {
			kept = append(kept, k)
		}
	}
	return kept
}

// fourier is the truncated transform along an axis as a real matrix. Its rows are the real and imaginary part of each wavenumber.
// Its columns are the points, and after the first axis their imaginary parts too. Waves too short for the points get zeros.
func (c *config) fourier(axis int, l line) (matrix []float64, rows, cols int) {
	kept := c.wavenumbers(axis)
	rows, cols = 2*len(kept), l.count*min(axis+1, 2)
	matrix = make([]float64, rows*cols)
	for row, k := range kept {
		frequency := float64(k) / c.Axes[axis].period()
		if math.Abs(frequency*l.step) >= 0.5 {
			continue
		}
		re, im := matrix[2*row*cols:], matrix[(2*row+1)*cols:]
		for i := range l.count {
			im[i], re[i] = math.Sincos(-2 * math.Pi * frequency * l.at(i))
			if axis > 0 {
				re[l.count+i], im[l.count+i] = -im[i], re[i]
			}
		}
	}
	return matrix, rows, cols
}

// gains scale each mode's weights: by a cell's volume, which makes the transform an integral,
// and down with the square of the wavenumber, so that training finds smooth kernels first and overfits less.
// The fall starts at a quarter of the highest wavenumber, which leaves every kept mode able to learn.
func (c *config) gains(lines []line) []float64 {
	squares, volume := []float64{0}, 1.0
	for i, l := range lines {
		var next []float64
		knee := max(1, float64(c.Axes[i].Modes-1)/4)
		for _, square := range squares {
			for _, k := range c.wavenumbers(i) {
				next = append(next, square+float64(k*k)/(knee*knee))
			}
		}
		squares, volume = next, volume*math.Abs(l.step)
	}
	for i, square := range squares {
		squares[i] = 2 * volume / (1 + square)
	}
	return squares
}

// positions are the features that say where each point is: a ramp along each axis, or a wave along one that wraps.
func (c *config) positions(s *samples) (features [][]float64) {
	stride := s.points
	for i, l := range s.lines {
		stride /= l.count
		shapes := []func(float64) float64{func(x float64) float64 { return math.Sqrt(3) * (2*x - 1) }}
		if c.Axes[i].Periodic {
			shapes = []func(float64) float64{func(x float64) float64 { return math.Sin(2 * math.Pi * x) }, func(x float64) float64 { return math.Cos(2 * math.Pi * x) }}
		}
		for _, shape := range shapes {
			feature := make([]float64, s.points)
			for p := range feature {
				feature[p] = shape(l.at(p / stride % l.count))
			}
			features = append(features, feature)
		}
	}
	return features
}

// withUnits gives ports the units of the data where they have none.
func withUnits(ports []plugins.Port, data *plugins.Dataset) []plugins.Port {
	ports = slices.Clone(ports)
	for i, port := range ports {
		ports[i].Units = cmp.Or(port.Units, data.Variable(port.Name).Units)
	}
	return ports
}
