package routing

import (
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

const earthRadius = 6371229

// mapAxes finds the coordinates that place a dataset on the map.
func mapAxes(data *plugins.Dataset) (x, y *plugins.Variable) {
	for _, v := range data.Variables {
		if axis := formats.MapAxis(v.Name); v.IsCoordinate() && !v.IsText && axis == "X" {
			x = v
		} else if v.IsCoordinate() && !v.IsText && axis == "Y" {
			y = v
		}
	}
	return x, y
}

// side is an axis of an even grid, in metres or degrees.
type side struct {
	*plugins.Variable
	step    float64
	stride  int
	degrees bool
}

func sideOf(axis, codes *plugins.Variable) (s side, err error) {
	s = side{Variable: axis, stride: layout.Strides(codes, axis.Dims)[0],
		degrees: strings.HasPrefix(strings.ToLower(axis.Units), "deg") || axis.Units == "" && strings.HasPrefix(strings.ToLower(axis.Name), "l")}
	if !s.degrees {
		if s.Variable, err = axis.In("m"); err != nil {
			return s, dsl.Errorf("model", "the directions need coordinates in degrees or a length: %v", err)
		}
	}
	if s.Size() > 1 {
		s.step = (s.Values[s.Size()-1] - s.Values[0]) / float64(s.Size()-1)
	}
	for i, value := range s.Values {
		if s.find(value) != i {
			return s, dsl.Errorf("model", "the directions need an even grid of two or more cells each way, and %s = %v is not on one", s.Name, axis.Values[i])
		}
	}
	return s, nil
}

// find gives the position of the cell with that centre, or Gap. VIC's files round coordinates, so a twentieth of a cell is allowed.
func (s side) find(value float64) int {
	offset := value - s.Values[0]
	if middle := s.step * float64(s.Size()-1) / 2; s.degrees {
		offset = middle + math.Remainder(offset-middle, 360)
	}
	if at := math.Round(offset / s.step); math.Abs(offset/s.step-at) < 0.05 && at >= 0 && at < float64(s.Size()) {
		return int(at)
	}
	return plugins.Gap
}

// drainage is a grid of directions. Cells are numbered as the directions' values are.
type drainage struct {
	*lohmann
	x, y side
	// below is the cell that each flows into, distances is how far that is in m, and areas are in m2.
	below            []int
	distances, areas []float64
}

// compass has the steps east and north, clockwise from north.
var compass = [8][2]int{{0, 1}, {1, 1}, {1, 0}, {1, -1}, {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}}

var codings = map[string][]float64{"vic": {1, 2, 3, 4, 5, 6, 7, 8}, "esri": {64, 128, 1, 2, 4, 8, 16, 32}}

func (m *lohmann) newDrainage() (d *drainage, err error) {
	codes := m.maps.Variables[0]
	d = &drainage{lohmann: m, below: slices.Repeat([]int{outlet}, codes.Size()), distances: make([]float64, codes.Size()), areas: make([]float64, codes.Size())}
	x, y := mapAxes(m.maps)
	if d.x, err = sideOf(x, codes); err != nil {
		return nil, err
	} else if d.y, err = sideOf(y, codes); err != nil {
		return nil, err
	}
	for cell, code := range codes.Values {
		column, row := cell/d.x.stride%d.x.Size(), cell/d.y.stride%d.y.Size()
		d.areas[cell] = d.area(d.y.Values[row])
		if !(code > 0) {
			continue
		}
		heading := slices.Index(codings[m.Coding], code)
		if heading < 0 {
			return nil, dsl.Errorf("model", "the direction at %s is %v, which the coding %q does not have. Set coding, or make it 0 for an outlet", d.name(cell), code, m.Coding)
		}
		east, north := float64(compass[heading][0])*math.Abs(d.x.step), float64(compass[heading][1])*math.Abs(d.y.step)
		if i, j := d.x.find(d.x.Values[column]+east), d.y.find(d.y.Values[row]+north); i != plugins.Gap && j != plugins.Gap {
			d.below[cell] = i*d.x.stride + j*d.y.stride
		}
		if d.distances[cell] = math.Hypot(east, north); d.y.degrees {
			d.distances[cell] = earthRadius * radians(math.Hypot(east*math.Cos(radians(d.y.Values[row]+north/2)), north))
		}
	}
	return d, nil
}

func radians(degrees float64) float64 { return degrees * math.Pi / 180 }

func (d *drainage) area(y float64) float64 {
	if !d.y.degrees {
		return math.Abs(d.x.step * d.y.step)
	}
	return earthRadius * earthRadius * math.Abs(radians(d.x.step)*(math.Sin(radians(y+d.y.step/2))-math.Sin(radians(y-d.y.step/2))))
}

func (d *drainage) name(cell int) string {
	return d.maps.Place(d.maps.Variables[0].Dims, d.maps.Variables[0].Shape, cell)
}

// basins finds each lane's cell. Lanes that differ along other dimensions, such as members of an ensemble, are basins apart. Each gives its lanes by cell.
func (d *drainage) basins(l *sequence.Layout, inputs *plugins.Dataset) (basins []map[int]int, err error) {
	x, y := mapAxes(inputs)
	if x == nil || y == nil || !plugins.Subset(slices.Concat(x.Dims, y.Dims), l.Dims) {
		return nil, dsl.Errorf("data", "the runoff needs the coordinates %s and %s, to place it on the grid of directions", d.x.Name, d.y.Name)
	}
	if !d.x.degrees {
		if x, err = x.In("m"); err == nil {
			y, err = y.In("m")
		}
		if err != nil {
			return nil, dsl.Errorf("data", "the runoff and the directions are on different maps: %v", err)
		}
	}
	others := layout.Without(&plugins.Variable{Dims: l.Dims, Shape: l.Shape}, slices.Concat(x.Dims, y.Dims)...)
	for range others.Size() {
		basins = append(basins, map[int]int{})
	}
	xs, ys := x.Broadcast(l.Dims, l.Shape).Values, y.Broadcast(l.Dims, l.Shape).Values
	for lane, member := range layout.Offsets(others, l.Dims, l.Shape) {
		column, row := d.x.find(xs[lane]), d.y.find(ys[lane])
		cell := column*d.x.stride + row*d.y.stride
		if _, taken := basins[member][cell]; taken || column == plugins.Gap || row == plugins.Gap {
			return nil, dsl.Errorf("data", "the runoff at %s = %v, %s = %v is not at the centre of a cell of its own in the grid of directions", x.Name, xs[lane], y.Name, ys[lane])
		}
		basins[member][cell] = lane
	}
	return basins, nil
}

// order lists a basin's cells, each soon after all that flow into it, so that few flows wait at a time. The data may stop short of the sea, but not of a source.
func (d *drainage) order(lanes map[int]int, fractions []float64) ([]int, error) {
	above, last := map[int][]int{}, []int{}
	for cell, next := range d.below {
		_, has := lanes[cell]
		_, hasNext := lanes[next]
		switch {
		case has && hasNext:
			above[next] = append(above[next], cell)
		case has:
			last = append(last, cell)
		case hasNext && fractions[cell] > 0:
			return nil, dsl.Errorf("data", "there is no runoff for %s, which drains into %s. If it is outside the basin, give it a fraction of 0", d.name(cell), d.name(next))
		}
	}
	var order []int
	reached := map[int]bool{}
	for len(last) > 0 {
		cell := last[len(last)-1]
		order, last, reached[cell] = append(order, cell), append(last[:len(last)-1], above[cell]...), true
	}
	for cell := range d.below {
		if _, has := lanes[cell]; has && !reached[cell] {
			for range len(lanes) { // which is far enough to be on the circle itself
				cell = d.below[cell]
			}
			return nil, dsl.Errorf("model", "the directions run in a circle through %s", d.name(cell))
		}
	}
	slices.Reverse(order)
	return order, nil
}
