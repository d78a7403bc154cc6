package sparse

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// With several fields, multigrid relaxes and coarsens whole cells, so that stiff reactions between the fields do not slow it.

// invertCells inverts the block of each cell by Gauss-Jordan elimination.
func (l *level) invertCells(from, to int) {
	n := l.fields
	rows := make([][]float64, n)
	for i := range rows {
		rows[i] = make([]float64, 2*n)
	}
	for first := from * n; first < to*n; first += n {
		for i, row := range rows {
			clear(row)
			cols, values := l.row(first + i)
			row[n+i] = reciprocal(largest(values))
			for k, j := range cols {
				if j := int(j) - first; j >= 0 && j < n {
					row[j] = values[k] * row[n+i]
				}
			}
		}
		for k := range rows {
			for i := k + 1; i < n; i++ {
				if math.Abs(rows[i][k]) > math.Abs(rows[k][k]) {
					rows[i], rows[k] = rows[k], rows[i]
				}
			}
			if math.Abs(rows[k][k]) < tinyPivot {
				rows[k][k] = 1
			}
			floats.Scale(1/rows[k][k], rows[k])
			for i, row := range rows {
				if i != k {
					floats.AddScaled(row, -row[k], rows[k])
				}
			}
		}
		for i, row := range rows {
			copy(l.inverses[(first+i)*n:], row[n:])
		}
	}
}

// sweepCells relaxes a slab into x: forwards from zero if old is nil, and else backwards from old.
func (l *level) sweepCells(x, old, b []float64, from, to int) {
	n := l.fields
	first, step, sums := from, n, make([]float64, n)
	if old != nil {
		first, step = to-n, -n
	}
	for ; first >= from && first < to; first += step {
		doneFrom, doneTo := from, first
		if old != nil {
			doneFrom, doneTo = first+n, to
		}
		for i := range sums {
			cols, values := l.row(first + i)
			sum := b[first+i]
			for k, j := range cols {
				if j := int(j); j >= doneFrom && j < doneTo {
					sum -= values[k] * x[j]
				} else if old != nil && (j < first || j >= first+n) {
					sum -= values[k] * old[j]
				}
			}
			sums[i] = sum
		}
		for i := first; i < first+n; i++ {
			value := 0.0
			for k, sum := range sums {
				value += l.inverses[i*n+k] * sum
			}
			x[i] = value
		}
	}
}

// prolongCells chooses coarse cells from one matrix that sums up how the cells are joined. Each
// field then interpolates by its own equation, or by that matrix where it does not spread itself
// or is locked to another field.
func (c *coarsener) prolongCells(l *level) (prolong *Matrix, count int) {
	n := l.fields
	c.classify(l)
	strong, fate := c.strong, c.fate
	locked := make([]bool, l.N/n)
	cells := newLevel(c.pool, c.assemble(l.N/n, l.N/n, func(s *scratch, cell int) ([]int32, []float64) {
		locked[cell] = c.condense(&s.second, cell)
		return s.second.sorted()
	}), nil, 1)
	c.strong, c.fate = nil, nil
	shared, count := c.prolongUnknowns(cells)
	if shared == nil {
		return nil, 0
	}
	for i := range fate {
		if coarse := c.fate[i/n]; fate[i] != isolated {
			if fate[i] = fine; coarse >= 0 {
				fate[i] = coarse*int32(n) + int32(i%n)
			}
		}
	}
	c.level, c.strong, c.fate = l, strong, fate
	return c.assemble(l.N, count*n, func(s *scratch, i int) ([]int32, []float64) {
		if !locked[i/n] || fate[i] == isolated {
			if cols, weights := c.interpolate(s, i); len(cols) > 0 || fate[i] == isolated {
				return cols, weights
			}
		}
		cols, weights := shared.row(i / n)
		for _, j := range cols {
			s.second.include(j*int32(n) + int32(i%n))
		}
		cols, _ = s.second.take()
		return cols, weights
	}), count * n
}

// condense makes a cell's row of that matrix, in which each field has an equal say. It reports whether the cell's fields are tightly coupled.
func (c *coarsener) condense(row *accumulator, cell int) (locked bool) {
	n := int32(c.fields)
	row.include(int32(cell))
	for i := cell * c.fields; i < (cell+1)*c.fields; i++ {
		cols, values := c.row(i)
		size, reaction := 0.0, 0.0
		for k, j := range cols {
			if int(j/n) != cell {
				size += math.Abs(values[k])
			} else if int(j) != i {
				reaction += math.Abs(values[k])
			}
		}
		if locked = locked || reaction > 0.02*size; size > 0 && c.fate[i] != isolated {
			row.values[0] += max(0, c.Values[c.diagonal[i]]-reaction-size) / size // as at a Dirichlet boundary
		}
		for k, j := range cols {
			if v := values[k] / size; int(j/n) != cell && size > 0 && c.fate[i] != isolated {
				if !c.sameField(i, j) {
					v = -math.Abs(v)
				}
				row.include(j / n)
				row.values[row.slot[j/n]-1] += v
				row.values[0] -= v
			}
		}
	}
	return locked
}
