package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

const (
	// padding is the share of its length by which an axis that does not wrap is extended with zeros.
	padding = 0.25
	// unevenness is how many cells a point may lie from its place, as rounded coordinates do.
	unevenness = 0.05
)

// mostAxes is the most dimensions that a grid may have.
const mostAxes = 3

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
		a.Modes = c.modesAlong(a, i, len(grid))
		if coordinate := coordinateOf(data, name); coordinate != nil && a.Points > 1 && c.Architecture != Graph {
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

// firstLines are the points of the first fit.
func (c *config) firstLines() (lines []line) {
	for _, a := range c.Axes {
		lines = append(lines, line{a.Points, 0, 1 / float64(a.Points)})
	}
	return lines
}

func pointsOn(lines []line) int {
	points := 1
	for _, l := range lines {
		points *= l.count
	}
	return points
}

// alongAxes is a linear map of a grid that acts on each axis separately.
type alongAxes []axisMap

// axisMap takes the points of an axis to a number of rows.
type axisMap struct {
	rows, points int
	taps         []field.Tap
}

func (maps alongAxes) sparse() *field.Sparse {
	taps, rows, points := []field.Tap{{Weight: 1}}, 1, 1
	for _, m := range maps {
		next := make([]field.Tap, 0, len(taps)*len(m.taps))
		for _, outer := range taps {
			for _, t := range m.taps {
				next = append(next, field.Tap{To: outer.To*m.rows + t.To, From: outer.From*m.points + t.From, Weight: outer.Weight * t.Weight})
			}
		}
		taps, rows, points = next, rows*m.rows, points*m.points
	}
	return field.NewSparse(rows, points, taps)
}

func wrapped(index, count int) int { return (index%count + count) % count }

// interpolation is linear, from the points of one grid to those of another. Onto a grid of half as many, it averages pairs.
func (c *config) interpolation(from, to []line) *field.Sparse {
	var maps alongAxes
	for i, l := range from {
		m := axisMap{rows: to[i].count, points: l.count}
		for row := range m.rows {
			at := (to[i].at(row) - l.first) / l.step
			if nearest := math.Round(at); math.Abs(at-nearest) < 1e-9 {
				at = nearest
			}
			below := math.Floor(at)
			if !c.Axes[i].Periodic {
				below = min(max(below, 0), float64(l.count-2))
			}
			for side, share := range []float64{below + 1 - at, at - below} {
				if share != 0 {
					m.taps = append(m.taps, field.Tap{To: row, From: wrapped(int(below)+side, l.count), Weight: share})
				}
			}
		}
		maps = append(maps, m)
	}
	return maps.sparse()
}

// positions has a row for each point that says where it is: a ramp along each axis, or a wave along one that wraps, and then a one.
func (c *config) positions(lines []line) (cols int, table []float64) {
	points := pointsOn(lines)
	for p := range points {
		stride := points
		for i, l := range lines {
			stride /= l.count
			if x := l.at(p / stride % l.count); c.Axes[i].Periodic {
				table = append(table, math.Sin(2*math.Pi*x), math.Cos(2*math.Pi*x))
			} else {
				table = append(table, math.Sqrt(3)*(2*x-1))
			}
		}
		table = append(table, 1)
	}
	return len(table) / points, table
}
