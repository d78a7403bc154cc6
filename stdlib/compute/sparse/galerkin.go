package sparse

import (
	"math"
)

// accumulator sums a sparse row.
type accumulator struct {
	// slot is one more than where each column is in the row, or zero.
	slot   []int32
	cols   []int32
	values []float64
}

func (a *accumulator) include(col int32) {
	if a.slot[col] == 0 {
		a.cols, a.values = append(a.cols, col), append(a.values, 0)
		a.slot[col] = int32(len(a.cols))
	}
}

// addRows adds the given rows of m, each times its weight.
func (a *accumulator) addRows(m *Matrix, rows []int32, weights []float64) {
	slot, cols, values := a.slot, a.cols, a.values
	for r, i := range rows {
		weight := weights[r]
		for k, end := int(m.RowStart[i]), int(m.RowStart[i+1]); k < end; k++ {
			j, v := m.Cols[k], weight*m.Values[k]
			if place := slot[j]; place != 0 {
				values[place-1] += v
			} else {
				cols, values = append(cols, j), append(values, v)
				slot[j] = int32(len(cols))
			}
		}
	}
	a.cols, a.values = cols, values
}

// take empties the accumulator. What it returns is good until the next addition.
func (a *accumulator) take() ([]int32, []float64) {
	cols, values := a.cols, a.values
	for _, j := range cols {
		a.slot[j] = 0
	}
	a.cols, a.values = cols[:0], values[:0]
	return cols, values
}

// piece holds some rows of a matrix that is being made.
type piece struct {
	cols   []int32
	values []float64
}

// assemble makes a matrix from its rows, in parallel.
func (c *coarsener) assemble(rows, width int, row func(s *scratch, i int) ([]int32, []float64)) *Matrix {
	m := &Matrix{N: rows, RowStart: make([]int32, rows+1)}
	count := min(64, rows/512+1)
	// Each piece starts in its own part of one array, and moves out if it outgrows that.
	room, pieces := len(c.Cols)/count+1, make([]piece, count)
	c.spare = piece{sized(c.spare.cols, count*room), sized(c.spare.values, count*room)}
	c.pool.Do(count, func(thread, index int) {
		s, start := c.scratchOf(thread), index*room
		p := piece{c.spare.cols[start : start : start+room], c.spare.values[start : start : start+room]}
		s.first.slot, s.second.slot = sized(s.first.slot, c.N), sized(s.second.slot, width)
		for i, end := index*rows/count, (index+1)*rows/count; i < end; i++ {
			cols, values := row(s, i)
			for k, j := range cols {
				p.cols, p.values = append(p.cols, j), append(p.values, values[k])
			}
			m.RowStart[i+1] = int32(len(cols))
		}
		pieces[index] = p
	})
	m.allocate()
	c.pool.Do(count, func(_, index int) {
		start := m.RowStart[index*rows/count]
		copy(m.Cols[start:], pieces[index].cols)
		copy(m.Values[start:], pieces[index].values)
	})
	return m
}

// project makes a row of the next level's matrix: restriction, times this level's matrix, times prolongation.
func (c *coarsener) project(s *scratch, i int) ([]int32, []float64) {
	cols, values := c.restrict.row(i)
	s.first.addRows(c.Matrix, cols, values)
	cols, values = s.first.take()
	if s.second.include(int32(i)); len(cols) == 0 {
		s.second.values[0] = 1 // an isolated field of a coarse cell
	}
	return s.second.product(cols, values, c.prolong)
}

// product adds a sparse row times a matrix, and takes the result.
func (a *accumulator) product(cols []int32, values []float64, m *Matrix) ([]int32, []float64) {
	a.addRows(m, cols, values)
	return a.sorted()
}

// sorted is take, in the order of the columns.
func (a *accumulator) sorted() ([]int32, []float64) {
	cols, values := a.take()
	for k := 1; k < len(cols); k++ {
		j, v, place := cols[k], values[k], k
		for ; place > 0 && cols[place-1] > j; place-- {
			cols[place], values[place] = cols[place-1], values[place-1]
		}
		cols[place], values[place] = j, v
	}
	return cols, values
}

// interpolate makes a row of the prolongation. A fine unknown takes from its strong coarse
// neighbours, and from those of any strong fine neighbour that shares none of them: the
// "extended+i" formula of De Sterck, Falgout, Nolting and Yang (2008).
func (c *coarsener) interpolate(s *scratch, i int) ([]int32, []float64) {
	l, fate, strong, set := c.level, c.fate, c.strong, &s.first
	if fate[i] >= 0 {
		return fate[i : i+1], one[:]
	}
	from, to := l.RowStart[i], l.RowStart[i+1]
	includeCoarse := func(from, to int32) {
		for k := from; k < to; k++ {
			if j := l.Cols[k]; strong[k] && fate[j] >= 0 {
				set.include(j)
			}
		}
	}
	includeCoarse(from, to)
	for k := from; k < to; k++ {
		if j := l.Cols[k]; strong[k] && fate[j] == fine {
			shares := false
			for m := l.RowStart[j]; m < l.RowStart[j+1] && !shares; m++ {
				shares = strong[m] && set.slot[l.Cols[m]] != 0
			}
			if !shares {
				includeCoarse(l.RowStart[j], l.RowStart[j+1])
			}
		}
	}
	diagonal := 0.0
	for k := from; k < to; k++ {
		switch j, v := l.Cols[k], l.Values[k]; {
		case set.slot[j] != 0:
			set.values[set.slot[j]-1] += v
		case strong[k]:
			diagonal += c.distribute(set, int32(i), int(j), v)
		case !l.sameField(i, j):
			// An exchange between fields adds to the diagonal, yet vanishes where both are smooth.
			diagonal -= math.Abs(v)
		case fate[j] != isolated:
			diagonal += v
		}
	}
	cols, weights := set.take()
	for k, j := range cols {
		cols[k] = fate[j]
	}
	return truncate(cols, weights, diagonal)
}

var one = [1]float64{1}

// distribute shares row i's entry for the fine unknown j among those that j itself depends on. It returns the share of i.
func (c *coarsener) distribute(set *accumulator, i int32, j int, entry float64) float64 {
	cols, values := c.row(j)
	sum, own := 0.0, 0.0
	for k, col := range cols {
		if v := values[k]; v < 0 && set.slot[col] != 0 {
			sum += v
		} else if v < 0 && col == i {
			own = v
		}
	}
	if sum == 0 {
		return entry
	}
	share := entry / (sum + own)
	for k, col := range cols {
		if place := set.slot[col]; place != 0 && values[k] < 0 {
			set.values[place-1] += share * values[k]
		}
	}
	return share * own
}

// truncate turns a row's entries into weights, and keeps only the few largest so that coarse matrices stay sparse.
func truncate(cols []int32, entries []float64, diagonal float64) ([]int32, []float64) {
	const most, leastShare = 4, 0.15
	sum, kept, count := 0.0, 0.0, 0
	for _, v := range entries {
		sum -= v
	}
	for ; count < min(most, len(cols)); count++ {
		best := count
		for k := count + 1; k < len(cols); k++ {
			if entries[k] < entries[best] {
				best = k
			}
		}
		cols[count], cols[best], entries[count], entries[best] = cols[best], cols[count], entries[best], entries[count]
		if entries[count] >= leastShare*entries[0] {
			break
		}
		kept -= entries[count]
	}
	if sum <= 0 {
		return nil, nil
	}
	factor := -sum / (kept * max(diagonal, sum))
	for k := range count {
		entries[k] *= factor
	}
	return cols[:count], entries[:count]
}
