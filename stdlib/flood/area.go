package flood

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

// area is a part of the terrain: where a condition holds, or within polygons.
type area struct {
	setting   string
	condition sym.Expr
	polygons  []polygon
}

// polygon is an outer ring and its holes. A ring is a list of points.
type polygon [][][]float64

// area reads the attribute of that name in a nested block. It is nil if that is absent.
func (s *study) area(block *dsl.Settings, setting string) *area {
	a := &area{setting: setting}
	var err error
	switch value := block.Value("area").(type) {
	case nil:
		return nil
	case sym.Expr:
		a.condition = value
		_, err = pointwise.Describe(setting, "area", value, s.symbols(nil).Header())
	case *dsl.Shape:
		if value.Dimensions() != len(s.axes) {
			err = dsl.Errorf(setting, "the shape has %d dimensions, and the terrain %d", value.Dimensions(), len(s.axes))
			break
		}
		a.condition = sym.LessEq(value.Level(sym.Vars(plugins.NewDataset(s.axes...).Names()...)), sym.Zero)
	case dsl.Ref:
		a.polygons, err = s.polygons(setting, value)
	case []any:
		if refs := block.Refs("area"); refs != nil && !slices.Contains(refs, dsl.Ref{}) {
			for _, ref := range refs {
				polygons, failure := s.polygons(setting, ref)
				a.polygons, err = append(a.polygons, polygons...), cmp.Or(err, failure)
			}
			break
		}
		ring, ok := numberRows(value, len(s.axes))
		if point, isPoint := numbers(value); isPoint && len(point) == len(s.axes) {
			ring, ok = [][]float64{point}, true
		}
		if a.polygons = []polygon{{ring}}; !ok {
			err = dsl.Errorf(setting, "area must be a point or a list of points, each with a number for each of the terrain's %d coordinates", len(s.axes))
		}
	default:
		err = dsl.Errorf(setting, "area must be a shape, a dataset of vertices or a list of them, a list of [x, y], or a condition on the coordinates")
	}
	for _, p := range a.polygons {
		if err == nil && len(p[0]) > 1 && (len(p[0]) == 2 || len(s.axes) == 1) {
			err = dsl.Errorf(setting, "a polygon needs a map and at least three vertices. For a stretch of a channel, write a condition such as x > 10 && x < 20")
		}
	}
	s.fail(err)
	return a
}

// columns finds the variables of a dataset that locate points on the terrain, in the terrain's units.
func (s *study) columns(setting string, ref dsl.Ref) (data *plugins.Dataset, columns []*plugins.Variable, err error) {
	if data, err = s.load(ref); err != nil {
		return nil, nil, err
	}
	for axis, coordinate := range s.axes {
		i := slices.IndexFunc(data.Variables, func(v *plugins.Variable) bool { return s.axisOf(v.Name) == axis && !v.IsText })
		if i < 0 {
			return nil, nil, dsl.Errorf(setting, "%s has no numbers named %s to place it on the terrain, only %s. Name them with columns or rename", ref, coordinate.Name, dsl.Listing(data.Names()))
		}
		column, err := data.Variables[i].In(coordinate.Units)
		if err != nil {
			return nil, nil, dsl.Errorf(setting, "%s must be in the terrain's coordinates, since nothing is reprojected. %v", ref, err)
		}
		if columns = append(columns, column); !slices.Equal(column.Dims, columns[0].Dims) || len(column.Dims) == 0 {
			return nil, nil, dsl.Errorf(setting, "%s must be a list of points, with all its coordinates along the same dimensions", ref)
		}
	}
	return data, columns, nil
}

func pointAt(columns []*plugins.Variable, i int) []float64 {
	point := make([]float64, len(columns))
	for axis, column := range columns {
		point[axis] = column.Values[i]
	}
	return point
}

// polygons reads vertices. A ring ends at a gap, at the end of the last dimension, or where GeoJSON's ring_index changes.
func (s *study) polygons(setting string, ref dsl.Ref) ([]polygon, error) {
	data, columns, err := s.columns(setting, ref)
	if err != nil {
		return nil, err
	}
	rings, holes, length := data.Variable("ring_index"), data.Variable("hole"), columns[0].Shape[len(columns[0].Shape)-1]
	for _, v := range []*plugins.Variable{rings, holes} {
		if v != nil && (v.IsText || !slices.Equal(v.Dims, columns[0].Dims)) {
			return nil, dsl.Errorf(setting, "%s of %s must be a number for each vertex", v.Name, ref)
		}
	}
	var polygons []polygon
	ended := true
	for i := range columns[0].Values {
		point := pointAt(columns, i)
		if slices.ContainsFunc(point, math.IsNaN) {
			ended = true
			continue
		}
		if ended || i%length == 0 || rings != nil && rings.Values[i] != rings.Values[i-1] {
			if polygons == nil || holes == nil || holes.Values[i] != 1 {
				polygons = append(polygons, nil)
			}
			polygons[len(polygons)-1], ended = append(polygons[len(polygons)-1], nil), false
		}
		last := polygons[len(polygons)-1]
		last[len(last)-1] = append(last[len(last)-1], point)
	}
	for _, p := range polygons {
		if outer := p[0]; rings != nil && !slices.Equal(outer[0], outer[len(outer)-1]) {
			return nil, dsl.Errorf(setting, "%s has a line or a group of points, starting at %v, where polygons or single points are needed", ref, outer[0])
		}
	}
	return polygons, nil
}

// cells lists, in order, the cells of an area that are not gaps in a bed.
func (m *member) cells(a *area, bed []float64) ([]int, error) {
	var cells []int
	if a.condition != (sym.Expr{}) {
		holds, err := pointwise.Evaluate("area", a.condition, m.symbols(m.bed))
		if err != nil {
			return nil, dsl.Errorf(a.setting, "%v", err)
		}
		for cell, value := range holds.Broadcast(m.dims()).Values {
			if value != 0 {
				cells = append(cells, cell)
			}
		}
	}
	for _, p := range a.polygons {
		if len(p[0]) > 1 {
			cells = m.rasterise(cells, p)
		} else if cell, inside := m.cellAt(p[0][0]); inside {
			cells = append(cells, cell)
		}
	}
	slices.Sort(cells)
	cells = slices.DeleteFunc(slices.Compact(cells), func(cell int) bool { return math.IsNaN(bed[cell]) })
	if len(cells) == 0 {
		return nil, dsl.Errorf(a.setting, "the area of a %s block holds the centre of no cell with ground. The terrain's cells run %s", a.setting, m.bounds())
	}
	return cells, nil
}

// rasterise adds the cells whose centres lie in a polygon, from where its sides cross each row.
func (t *terrain) rasterise(cells []int, p polygon) []int {
	type crossing struct{ row, col int }
	var crossings []crossing
	next := func(position float64, count int) int { return int(math.Ceil(min(max(position, 0), float64(count)))) }
	for _, ring := range p {
		for i, from := range ring {
			to := ring[(i+1)%len(ring)]
			x0, y0, x1, y1 := t.position(0, from[0]), t.position(1, from[1]), t.position(0, to[0]), t.position(1, to[1])
			for row := next(min(y0, y1), t.Rows); row < next(max(y0, y1), t.Rows); row++ {
				crossings = append(crossings, crossing{row, next(x0+(x1-x0)*(float64(row)-y0)/(y1-y0), t.Cols)})
			}
		}
	}
	slices.SortFunc(crossings, func(a, b crossing) int { return cmp.Or(a.row-b.row, a.col-b.col) })
	for span := range slices.Chunk(crossings, 2) {
		for col := span[0].col; col < span[1].col; col++ {
			cells = append(cells, span[0].row*t.Cols+col)
		}
	}
	return cells
}
