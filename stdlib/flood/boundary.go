package flood

import (
	"cmp"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

// The faces that gaps make.
const (
	outline = "outline"
	holes   = "holes"
)

type boundary struct {
	kind      string
	faces     []string
	condition sym.Expr
	area      *area
	value     *quantity
	slope     float64
}

// faceNames has the lower and upper side of each axis, then the faces of gaps.
func (t *terrain) faceNames() []string {
	names := []string{"x_min", "x_max", "y_min", "y_max"}[:2*len(t.axes)]
	return append(names, outline, holes)
}

func (s *study) boundary(block *dsl.Settings) boundary {
	b := boundary{kind: block.Text("kind"), area: s.area(block, "boundary"), slope: block.Number("slope")}
	for _, own := range [][2]string{{"level", "level"}, {"discharge", "discharge"}, {"slope", string(shallow.Open)}} {
		if attribute, kind := own[0], own[1]; block.Has(attribute) && b.kind != kind {
			s.fail(dsl.Errorf("boundary", "%s belongs in boundary %q, not in boundary %q", attribute, kind, b.kind))
		} else if b.kind == attribute && !block.Has(attribute) {
			s.fail(dsl.Errorf("boundary", "boundary %q needs %s", kind, attribute))
		} else if b.kind == attribute {
			b.value = s.quantity(block, "boundary", attribute)
		}
	}
	names := s.faceNames()
	switch on := block.Value("on").(type) {
	case nil:
		b.faces = names[:len(names)-1]
	case sym.Expr:
		_, err := pointwise.Describe("boundary", "on", on, s.symbols(nil).Header())
		b.condition, b.faces = on, names
		s.fail(err)
	default:
		dsl.Walk(on, func(item any) {
			name, ok := item.(string)
			if b.faces = append(b.faces, name); !ok {
				s.fail(dsl.Errorf("boundary", "on must be a face's name, a list of them, or a condition on the coordinates"))
			} else if !slices.Contains(names, name) {
				s.fail(dsl.NoSuch("boundary", "the terrain", "face", name, names))
			}
		})
	}
	return b
}

// edges gives each face of the terrain's border to the first block that matches it. The walls of solid zones are not on offer.
func (m *member) edges(p *shallow.Problem) ([]shallow.Edge, error) {
	if m.boundaries == nil {
		return nil, nil
	}
	ground := &shallow.Problem{Grid: m.Grid, Bed: m.bed}
	left := slices.DeleteFunc(ground.Border(), func(f shallow.Face) bool { return p.IsGap(f.Cell) })
	outside, names := outsideGaps(ground), m.faceNames()
	nameOf := func(f shallow.Face) string {
		if m.IsOuter(f) {
			return names[2*f.Axis+f.Side]
		} else if outside[m.Beyond(f)] {
			return outline
		}
		return holes
	}
	var edges []shallow.Edge
	for i, b := range m.boundaries {
		matches, err := m.matching(b, left)
		if err != nil {
			return nil, err
		}
		edge, rest := shallow.Edge{Kind: shallow.Kind(b.kind), Slope: b.slope}, left[:0]
		for j, f := range left {
			if matches[j] && slices.Contains(b.faces, nameOf(f)) {
				edge.Faces = append(edge.Faces, f)
			} else {
				rest = append(rest, f)
			}
		}
		if left = rest; edge.Faces == nil {
			return nil, dsl.Errorf("boundary", "boundary block %d (%q) matches no face that an earlier one has left. Where gaps line the grid's sides, the ground's faces are %q. The cells run %s", i+1, b.kind, outline, m.bounds())
		}
		if edge.Value, _, err = m.series(b.value); err != nil {
			return nil, err
		}
		if b.kind != closed {
			edges = append(edges, edge)
		}
	}
	return edges, nil
}

// matching says which faces meet a block's condition and lie in its area.
func (m *member) matching(b boundary, faces []shallow.Face) ([]bool, error) {
	points := plugins.NewDataset()
	column := func(name string, value func(shallow.Face) float64) {
		v := plugins.NewVariable(name, []string{"face"}, []int{len(faces)}, nil)
		for i, f := range faces {
			v.Values[i] = value(f)
		}
		points.Set(v)
	}
	column("bed", func(f shallow.Face) float64 { return m.bed[f.Cell] })
	for axis, coordinate := range m.axes {
		column(coordinate.Name, func(f shallow.Face) float64 {
			if f.Axis != axis {
				return m.centre(f.Cell, axis)
			}
			return m.centre(f.Cell, axis) + (float64(f.Side)-0.5)*m.step(axis)
		})
	}
	holds, err := pointwise.Evaluate("on", cmp.Or(b.condition, sym.One), points)
	if err != nil {
		return nil, dsl.Errorf("boundary", "%v", err)
	}
	var cells []int
	if b.area != nil {
		if cells, err = m.cells(b.area, m.bed); err != nil {
			return nil, err
		}
	}
	matches := make([]bool, len(faces))
	for i, f := range faces {
		_, within := slices.BinarySearch(cells, f.Cell)
		matches[i] = shallow.Field(holds.Values).At(i) != 0 && (within || b.area == nil)
	}
	return matches, nil
}

// outsideGaps marks the gaps that are joined to a side of the grid.
func outsideGaps(p *shallow.Problem) []bool {
	outside := make([]bool, p.Cells())
	var pending []int
	reach := func(cell int) {
		if !outside[cell] && p.IsGap(cell) {
			outside[cell], pending = true, append(pending, cell)
		}
	}
	for row := range p.Rows {
		reach(row * p.Cols)
		reach((row+1)*p.Cols - 1)
	}
	for col := range p.Cols * (p.Axes() - 1) {
		reach(col)
		reach(p.Cells() - 1 - col)
	}
	for len(pending) > 0 {
		cell := pending[0]
		pending = pending[1:]
		for i := range 2 * p.Axes() {
			if f := (shallow.Face{Cell: cell, Axis: i / 2, Side: i % 2}); !p.IsOuter(f) {
				reach(p.Beyond(f))
			}
		}
	}
	return outside
}
