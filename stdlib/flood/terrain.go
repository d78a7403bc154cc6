package flood

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	metresPerDegree = 6371008.8 * math.Pi / 180
	// unevenness is how far, in cells, a coordinate may stray from an even grid.
	unevenness = 0.02
	// distortion is how much the width of a cell in degrees may differ from that in the middle of the map.
	distortion = 0.02
)

// terrain is the grid of a flood.
type terrain struct {
	shallow.Grid
	// axes are x and then, for a map, y. They rise, and keep the terrain's names and units.
	axes []*plugins.Variable
}

// newTerrain finds the axes of a variable, the first in its dataset, or of its header.
func newTerrain(data *plugins.Dataset) (*terrain, error) {
	v := data.Variables[0]
	var names []string
	for _, axis := range []string{"X", "Y"} {
		if i := slices.IndexFunc(v.Dims, func(dim string) bool { return formats.MapAxis(dim) == axis }); i >= 0 {
			names = append(names, v.Dims[i])
		}
	}
	if len(v.Dims) == 1 {
		names = v.Dims
	}
	if names == nil {
		return nil, dsl.Errorf("terrain", "the terrain lies over %v. Rename its dimensions to x and y, or to x for a channel", v.Dims)
	}
	t := &terrain{Grid: shallow.Grid{Rows: 1}}
	for _, name := range names {
		coordinate := data.Variable(name)
		if coordinate == nil || !coordinate.IsDimension() || coordinate.IsText {
			return nil, dsl.Errorf("terrain", "the terrain's dimension %s has no coordinate to place its cells. For a table, name the coordinates in index", name)
		}
		if length := coordinate.Size(); length != plugins.UnknownLength && length < 2 {
			return nil, dsl.Errorf("terrain", "the terrain needs at least two cells along %s, to show their size", name)
		}
		sorted := *coordinate
		sorted.Values = slices.Sorted(slices.Values(coordinate.Values))
		t.axes = append(t.axes, &sorted)
	}
	t.Cols, t.DX = t.axes[0].Size(), 1
	if len(t.axes) == 2 {
		t.Rows, t.DY = t.axes[1].Size(), 1
	}
	return t, t.measure()
}

// measure finds the cells' size in metres, if the axes' ranges are known.
func (t *terrain) measure() error {
	for i, axis := range t.axes {
		ends := axis.Header().Range
		if ends == nil || axis.Size() == plugins.UnknownLength {
			if axis.Values != nil {
				return dsl.Errorf("terrain", "the terrain's coordinate %s has gaps", axis.Name)
			}
			continue
		}
		step := (ends[1] - ends[0]) / float64(axis.Size()-1)
		for j, value := range axis.Values {
			if !(math.Abs(value-ends[0]-float64(j)*step) < unevenness*step) {
				return dsl.Errorf("terrain", `the terrain's cells are not evenly spaced at %s = %v. Move it to an even grid with regrid in data "derive"`, axis.Name, value)
			}
		}
		metres, err := t.metresPerUnit(i)
		if err != nil {
			return err
		}
		*[]*float64{&t.DX, &t.DY}[i] = step * metres
	}
	return nil
}

func isAngle(axis *plugins.Variable) bool { return strings.HasPrefix(axis.Units, "deg") }

// metresPerUnit takes a map in degrees to be flat, with the cells of its middle latitude.
func (t *terrain) metresPerUnit(i int) (float64, error) {
	if len(t.axes) == 2 && isAngle(t.axes[0]) && isAngle(t.axes[1]) {
		latitudes := t.axes[1].Header().Range
		if i == 1 || latitudes == nil {
			return metresPerDegree, nil
		}
		middle := (latitudes[0] + latitudes[1]) / 2 * math.Pi / 180
		if math.Abs(math.Tan(middle))*(latitudes[1]-latitudes[0])/2*math.Pi/180 > distortion {
			return 0, dsl.Errorf("terrain", "from latitude %.4g to %.4g the cells' width changes by more than %v%% of its mean. Project the terrain onto a grid in metres", latitudes[0], latitudes[1], 100*distortion)
		}
		return metresPerDegree * math.Cos(middle), nil
	}
	unit, err := (&plugins.Variable{Name: t.axes[i].Name, Units: t.axes[i].Units, Values: []float64{1}}).In("m")
	if err != nil {
		return 0, dsl.Errorf("terrain", "the terrain's coordinates must be lengths, or both degrees: %v", err)
	}
	return unit.Values[0], nil
}

// checkScale catches a map in degrees that does not say so, whose ground would be far higher than it is wide.
func (t *terrain) checkScale(bed shallow.Field) error {
	if len(t.axes) == 1 || t.axes[0].Units != "" || max(t.DX, t.DY) > 0.1 {
		return nil
	}
	low, high := math.Inf(1), math.Inf(-1)
	for _, z := range bed {
		if !math.IsNaN(z) {
			low, high = min(low, z), max(high, z)
		}
	}
	if side := max(t.DX*float64(t.Cols), t.DY*float64(t.Rows)); high-low > 2*side {
		return dsl.Errorf("terrain", `the terrain rises %.4g m across %.4g of coordinates that have no units, so they may be degrees. Where it is read, write units = { %s = "degrees_east", %s = "degrees_north" }, or "m" for both`,
			high-low, side, t.axes[0].Name, t.axes[1].Name)
	}
	return nil
}

// dims are those of a map, in the order of its cells.
func (t *terrain) dims() ([]string, []int) {
	axes := slices.Clone(t.axes)
	slices.Reverse(axes)
	return plugins.Dims(axes...)
}

// axisOf finds the axis that a dimension or a column of another dataset stands for, or gives -1.
func (t *terrain) axisOf(name string) int {
	return slices.IndexFunc(t.axes, func(axis *plugins.Variable) bool {
		return cmp.Or(formats.MapAxis(axis.Name), axis.Name) == cmp.Or(formats.MapAxis(name), name)
	})
}

func (t *terrain) step(axis int) float64 {
	values := t.axes[axis].Values
	return (values[len(values)-1] - values[0]) / float64(len(values)-1)
}

// position is a place along an axis in cells, with the centres at whole numbers.
func (t *terrain) position(axis int, place float64) float64 {
	return (place - t.axes[axis].Values[0]) / t.step(axis)
}

// cellAt finds the cell that holds a point.
func (t *terrain) cellAt(point []float64) (cell int, inside bool) {
	for axis := len(t.axes) - 1; axis >= 0; axis-- {
		at, count := t.position(axis, point[axis])+0.5, t.axes[axis].Size()
		if !(at > -1e-6 && at < float64(count)+1e-6) {
			return 0, false
		}
		cell = cell*count + min(int(at), count-1)
	}
	return cell, true
}

func (t *terrain) centre(cell, axis int) float64 {
	return t.axes[axis].Values[[2]int{cell % t.Cols, cell / t.Cols}[axis]]
}

// place names a cell for a message.
func (t *terrain) place(cell int) string {
	var parts []string
	for i, axis := range t.axes {
		parts = append(parts, axis.Name+" = "+plain(t.centre(cell, i)))
	}
	return strings.Join(parts, ", ")
}

// bounds says where the terrain lies, for a message.
func (t *terrain) bounds() string { return "from " + t.place(0) + " to " + t.place(t.Cells()-1) }

// plain writes a number without the exponent that would make a map coordinate hard to read.
func plain(value float64) string { return fmt.Sprintf("%.10g", value) }
