package finitevolume

import (
	"slices"

	"github.com/thalweg/thalweg/stdlib/compute/sparse"
)

// matrix is the Jacobian, with the fields of a cell side by side. Ghosts are no
// unknowns: their dependence on the cells is folded into the rows that read them.
type matrix struct {
	sparse.Matrix
	// slots gives each entry's position within a regular cell's row.
	slots []int32
}

// unknown is the column of a cell's entry in a state.
func (r *run) unknown(index int32) int32 {
	length := int32(r.length())
	return (index%length-int32(r.margin))*int32(len(r.fields)) + index/length
}

// spread visits the unknowns that the value at a position in a field's array is made of.
func (r *run) spread(field int, position int32, weight float64, visit func(col int32, value float64)) {
	switch beyond := int(position) - r.span(); {
	case beyond < 0:
		visit((position-int32(r.margin))*int32(len(r.fields))+int32(field), weight)
	case beyond < reach*len(r.walls):
		for _, t := range r.closures[beyond/reach].linear[field*reach+beyond%reach].terms {
			visit(r.unknown(t.index), weight*t.weight)
		}
	default:
		c := r.corners[beyond-reach*len(r.walls)]
		r.spread(field, c.a, weight, visit)
		r.spread(field, c.b, weight, visit)
		r.spread(field, c.cell, -weight, visit)
	}
}

// borderRow visits the row of one field at the i-th border cell.
func (r *run) borderRow(i, field int, visit func(col int32, value float64)) {
	for k, e := range r.entries {
		if e.row == field {
			r.spread(e.tap.array, r.entryPositions[k][i], r.derivatives[r.origin(k)+r.odd[i]], visit)
		}
	}
}

func (r *run) pinRow(p pin, state []float64, visit func(col int32, value float64)) {
	values := p.evaluate(&p.site[0], state, nil)
	for j, jet := range p.site[0].jets {
		for _, t := range jet.terms {
			visit(r.unknown(t.index), values[1+j]*t.weight)
		}
	}
}

// newMatrix finds which entries can be other than zero.
func (r *run) newMatrix(state []float64) *matrix {
	n := len(r.fields)
	m := &matrix{Matrix: sparse.Matrix{N: r.cells * n}, slots: make([]int32, len(r.entries))}
	// regular has the columns of each field's row, counted from the cell's first unknown.
	regular, width := make([][]int32, n), 0
	column := func(e entry) int32 { return int32(r.flat(e.tap.offset)*n + e.tap.array) }
	for f := range n {
		regular[f] = []int32{int32(f)}
		for _, e := range r.entries {
			if e.row == f {
				regular[f] = append(regular[f], column(e))
			}
		}
		slices.Sort(regular[f])
		regular[f] = slices.Compact(regular[f])
		width += len(regular[f])
	}
	for k, e := range r.entries {
		m.slots[k] = int32(slices.Index(regular[e.row], column(e)))
	}
	m.RowStart, m.Cols = make([]int32, 1, m.N+1), make([]int32, 0, width*r.cells+len(r.odd)*n)
	add := func(col int32, _ float64) { m.Cols = append(m.Cols, col) }
	next := 0
	for cell := range r.cells {
		onBorder := next < len(r.odd) && r.odd[next] == cell
		for f := range n {
			start := len(m.Cols)
			switch {
			case onBorder:
				add(int32(cell*n+f), 0)
				r.borderRow(next, f, add)
				for _, p := range r.pins {
					if p.field == f && p.site[0].cell == cell {
						r.pinRow(p, state, add)
					}
				}
				slices.Sort(m.Cols[start:])
				m.Cols = m.Cols[:start+len(slices.Compact(m.Cols[start:]))]
			case r.isLive(cell):
				for _, col := range regular[f] {
					m.Cols = append(m.Cols, int32(cell*n)+col)
				}
			default:
				add(int32(cell*n+f), 0)
			}
			m.RowStart = append(m.RowStart, int32(len(m.Cols)))
		}
		if onBorder {
			next++
		}
	}
	m.Values = make([]float64, len(m.Cols))
	return m
}

func (m *matrix) row(i int) (cols []int32, values []float64) {
	return m.Cols[m.RowStart[i]:m.RowStart[i+1]], m.Values[m.RowStart[i]:m.RowStart[i+1]]
}

func (m *matrix) adder(row int) func(col int32, value float64) {
	cols, values := m.row(row)
	return func(col int32, value float64) { values[slices.Index(cols, col)] += value }
}

// assemble works out the Jacobian at a state whose ghosts are filled.
func (r *run) assemble(state []float64) error {
	if r.derivatives == nil {
		r.derivatives = r.newArrays(len(r.entries))
	}
	if err := r.apply(r.partials, state, r.derivatives); err != nil {
		return err
	}
	if r.matrix == nil {
		r.matrix, r.solver = r.newMatrix(state), nil
	}
	m, n := r.matrix, len(r.fields)
	r.pool.Do(r.blocks, func(_, block int) {
		first, end := min(block*r.block, r.cells), min((block+1)*r.block, r.cells)
		clear(m.Values[m.RowStart[first*n]:m.RowStart[end*n]])
		for next := r.firstOf[block]; first < end; next++ {
			stop := end
			if next < r.firstOf[block+1] {
				stop = r.odd[next]
				for f := range n {
					r.borderRow(next, f, m.adder(stop*n+f))
				}
			}
			r.fillRegular(first, stop)
			first = stop + 1
		}
	})
	for _, p := range r.pins {
		row := p.site[0].cell*n + p.field
		_, values := m.row(row)
		clear(values)
		r.pinRow(p, state, m.adder(row))
	}
	return nil
}

// fillRegular fills the rows of a stretch without border cells.
func (r *run) fillRegular(first, end int) {
	m, n := r.matrix, len(r.fields)
	for k, e := range r.entries {
		for i, value := range r.derivatives[r.origin(k):][first:end] {
			if r.isLive(first + i) {
				m.Values[m.RowStart[(first+i)*n+e.row]+m.slots[k]] += value
			}
		}
	}
	for cell := first; cell < end && r.live != nil; cell++ {
		for f := 0; f < n && !r.live[cell]; f++ {
			m.Values[m.RowStart[cell*n+f]] = 1
		}
	}
}
