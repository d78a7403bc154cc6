package sparse

import (
	"math"
)

// reduce eliminates, exactly, a set of unknowns no two of which are neighbours: the red cells of a five- or
// seven-point stencil. Such a level needs no smoothing. It returns nil if too few unknowns can go.
func (c *coarsener) reduce(l *level) *level {
	if l.fields > 1 || len(l.Cols) > 7*l.N {
		return nil
	}
	c.level, c.fate = l, sized(c.fate, l.N)
	fate, kept := c.fate, make([]int32, 0, l.N/2+1)
	for i := range fate {
		fate[i] = undecided
	}
	for i := range fate {
		if fate[i] == undecided && c.canEliminate(i) {
			cols, _ := l.row(i)
			for _, j := range cols {
				fate[j] = max(fate[j], 0)
			}
			fate[i] = fine
		} else {
			fate[i], kept = int32(len(kept)), append(kept, int32(i))
		}
	}
	if len(kept) == 0 || len(kept) > l.N*55/100 {
		return nil
	}
	for _, i := range kept {
		l.inverses[i] = 0
	}
	l.exact = true
	l.prolong = c.subset(l.N, func(i int) (count int32) {
		if fate[i] >= 0 {
			return 1
		}
		return l.RowStart[i+1] - l.RowStart[i] - 1
	}, func(i int, toCols []int32, toValues []float64) {
		if fate[i] >= 0 {
			toCols[0], toValues[0] = fate[i], 1
			return
		}
		cols, values := l.row(i)
		place := 0
		for k, j := range cols {
			if int(j) != i {
				toCols[place], toValues[place] = fate[j], -values[k]*l.inverses[i]
				place++
			}
		}
	})
	l.restrict = c.subset(len(kept), func(i int) int32 { return l.RowStart[kept[i]+1] - l.RowStart[kept[i]] }, func(i int, toCols []int32, toValues []float64) {
		cols, values := l.row(int(kept[i]))
		for k, j := range cols {
			if toCols[k], toValues[k] = j, -values[k]*l.inverses[j]; j == kept[i] {
				toValues[k] = 1
			}
		}
	})
	return newLevel(c.pool, c.assemble(len(kept), len(kept), func(s *scratch, i int) ([]int32, []float64) {
		cols, values := l.row(int(kept[i]))
		return s.second.product(cols, values, l.prolong)
	}), nil, 1)
}

func (c *coarsener) canEliminate(i int) bool {
	cols, values := c.row(i)
	size := 0.0
	for k, j := range cols {
		if size += math.Abs(values[k]); c.fate[j] == fine {
			return false
		}
	}
	return size*math.Abs(c.inverses[i]) < 2.5
}

// subset makes a matrix whose rows have known lengths.
func (c *coarsener) subset(rows int, length func(i int) int32, fill func(i int, cols []int32, values []float64)) *Matrix {
	m := &Matrix{N: rows, RowStart: make([]int32, rows+1)}
	each(c.pool, rows, func(from, to int) {
		for i := from; i < to; i++ {
			m.RowStart[i+1] = length(i)
		}
	})
	m.allocate()
	each(c.pool, rows, func(from, to int) {
		for i := from; i < to; i++ {
			cols, values := m.row(i)
			fill(i, cols, values)
		}
	})
	return m
}
