package finitevolume

// fringeCell is a masked cell that interpolation inside the shape may read, as a combination of cells that come before it.
type fringeCell struct {
	cell  int
	terms []term
}

// findFringe continues the live cells outwards, layer by layer: along lines where two cells give one, and else level.
func (m *mesh) findFringe() (fringe []fringeCell) {
	if m.live == nil {
		return nil
	}
	known := *m
	known.live = append([]bool(nil), m.live...)
	// A cubic reads two cells each way along every axis, from a point that may be in a masked cell itself.
	for range 2*len(m.Space) + 1 {
		first := len(fringe)
		for cell, live := range known.live {
			if live {
				continue
			}
			if terms := known.continued(cell); terms != nil {
				fringe = append(fringe, fringeCell{cell, terms})
			}
		}
		for _, f := range fringe[first:] {
			known.live[f.cell] = true
		}
	}
	return fringe
}

func (m *mesh) continued(cell int) []term {
	var lines, levels []term
	for axis := range m.Space {
		for _, side := range []int{-1, 1} {
			near, ok := m.neighbour(cell, offset{}.moved(axis, side))
			if !ok {
				continue
			}
			levels = append(levels, term{int32(near), 1})
			if far, ok := m.neighbour(near, offset{}.moved(axis, side)); ok {
				lines = append(lines, term{int32(near), 2}, term{int32(far), -1})
			}
		}
	}
	if lines != nil {
		return addTerms(nil, 2/float64(len(lines)), lines)
	}
	return addTerms(nil, 1/float64(len(levels)), levels)
}

func extend(fringe []fringeCell, values []float64) {
	for _, f := range fringe {
		values[f.cell] = dot(f.terms, values)
	}
}

// retract is the transpose of extend.
func retract(fringe []fringeCell, values []float64) {
	for i := len(fringe) - 1; i >= 0; i-- {
		scatter(fringe[i].terms, values[fringe[i].cell], values)
		values[fringe[i].cell] = 0
	}
}
