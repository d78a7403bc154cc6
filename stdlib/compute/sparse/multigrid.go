package sparse

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// hierarchy is classical algebraic multigrid: one V-cycle, with a Gauss-Seidel sweep
// forwards on the way down and backwards on the way up, which keeps it symmetric.
type hierarchy struct {
	pool   *compute.Pool
	levels []*level
	// bottom solves the last level, unless that is left to relaxation.
	bottom *band
}

type level struct {
	*Matrix
	pool     *compute.Pool
	diagonal []int32
	// inverses are those of the diagonal, or of the block of each cell if there are several fields.
	inverses []float64
	// slabs is how many runs of rows are swept and coarsened independently. It depends on the matrix alone.
	slabs int
	// exact marks a level whose fine unknowns are eliminated. Its inverses are zero at the others.
	exact             bool
	fields            int
	prolong, restrict *Matrix
	x, b, rough       []float64
}

// fewUnknowns is the size of level that is solved directly.
const fewUnknowns = 80

func newHierarchy(ctx context.Context, s *system, coarsen bool) *hierarchy {
	l := newLevel(s.pool, &s.Matrix, s.diagonal, s.fields)
	h := &hierarchy{pool: s.pool, levels: []*level{l}}
	if !coarsen {
		return h
	}
	c := &coarsener{pool: s.pool}
	if reduced := c.reduce(l); reduced != nil {
		l, h.levels = reduced, append(h.levels, reduced)
	}
	for l.N > fewUnknowns {
		if l = c.coarsen(l); l == nil || ctx.Err() != nil {
			return h
		}
		h.levels = append(h.levels, l)
	}
	h.bottom = newBand(l.Matrix, l.N)
	h.bottom.factor(l.Matrix)
	return h
}

// newLevel finds the diagonals if they are not given.
func newLevel(pool *compute.Pool, a *Matrix, diagonal []int32, fields int) *level {
	l := &level{Matrix: a, pool: pool, diagonal: diagonal, inverses: make([]float64, a.N*fields), slabs: 1, fields: fields}
	if diagonal == nil {
		l.diagonal, _ = a.diagonals(pool) // the coarsener's own matrices are well formed
		l.x, l.b = make([]float64, l.N), make([]float64, l.N)
	}
	l.invertDiagonal()
	// A slab must be many layers of cells thick, or too much of it is edge.
	var reaches []int
	for i := 0; i < a.N; i += a.N/61 + 1 {
		reaches = append(reaches, int(a.Cols[a.RowStart[i+1]-1]-a.Cols[a.RowStart[i]])/2)
	}
	slices.Sort(reaches)
	for l.slabs < 32 && a.N/(2*l.slabs) >= max(4096, 24*reaches[len(reaches)*3/4]) {
		l.slabs *= 2
	}
	return l
}

func (l *level) invertDiagonal() {
	if l.fields > 1 {
		each(l.pool, l.N/l.fields, l.invertCells)
		return
	}
	each(l.pool, l.N, func(from, to int) {
		for i := from; i < to; i++ {
			l.inverses[i] = reciprocal(l.Values[l.diagonal[i]])
		}
	})
}

func (l *level) eachSlab(work func(thread, from, to int)) {
	start := func(slab int) int { return slab * (l.N / l.fields) / l.slabs * l.fields }
	l.pool.Do(l.slabs, func(thread, slab int) { work(thread, start(slab), start(slab+1)) })
}

func (h *hierarchy) apply(z, r []float64) { h.cycle(0, z, r) }

func (h *hierarchy) cycle(depth int, x, b []float64) {
	l, last := h.levels[depth], depth == len(h.levels)-1
	if last && h.bottom != nil {
		h.bottom.apply(x, b)
		return
	}
	if l.exact {
		h.descend(depth, b)
		each(h.pool, l.N, func(from, to int) {
			l.prolong.multiply(x, h.levels[depth+1].x, from, to)
			for i := from; i < to; i++ {
				x[i] += l.inverses[i] * b[i]
			}
		})
		return
	}
	l.rough = sized(l.rough, l.N)
	l.eachSlab(func(_, from, to int) { l.sweepForwards(l.rough, b, from, to) })
	if !last {
		l.eachSlab(func(_, from, to int) { l.leftBySweep(x, l.rough, b, from, to) })
		h.descend(depth, x)
		each(h.pool, l.N, func(from, to int) {
			l.prolong.multiply(x, h.levels[depth+1].x, from, to)
			floats.Add(l.rough[from:to], x[from:to])
		})
	}
	l.eachSlab(func(_, from, to int) { l.sweepBackwards(x, l.rough, b, from, to) })
}

// descend solves for a residual on the next level.
func (h *hierarchy) descend(depth int, r []float64) {
	l, next := h.levels[depth], h.levels[depth+1]
	each(h.pool, next.N, func(from, to int) { l.restrict.multiply(next.b, r, from, to) })
	h.cycle(depth+1, next.x, next.b)
}

// sweepForwards relaxes a slab from a guess of zero, so that only the entries before the diagonal count.
func (l *level) sweepForwards(x, b []float64, from, to int) {
	if l.fields > 1 {
		l.sweepCells(x, nil, b, from, to)
		return
	}
	cols, values := l.Cols, l.Values[:len(l.Cols)]
	starts, diagonal, inverses, b := l.RowStart[:to], l.diagonal[:to], l.inverses[:to], b[:to]
	for i := from; i < to; i++ {
		sum := b[i]
		for k, end := int(starts[i]), int(diagonal[i]); k < end; k++ {
			if j := int(cols[k]); j >= from {
				sum -= values[k] * x[j]
			}
		}
		x[i] = sum * inverses[i]
	}
}

// leftBySweep finds the residual after sweepForwards, from the entries that it skipped.
func (l *level) leftBySweep(r, x, b []float64, from, to int) {
	if l.fields > 1 {
		l.multiply(r, x, from, to)
		floats.SubTo(r[from:to], b[from:to], r[from:to])
		return
	}
	cols, values := l.Cols, l.Values[:len(l.Cols)]
	starts, diagonal, r := l.RowStart[:to+1], l.diagonal[:to], r[:to]
	for i := from; i < to; i++ {
		sum := 0.0
		for k := int(starts[i]); int(cols[k]) < from; k++ {
			sum -= values[k] * x[cols[k]]
		}
		for k, end := int(diagonal[i])+1, int(starts[i+1]); k < end; k++ {
			sum -= values[k] * x[cols[k]]
		}
		r[i] = sum
	}
}

// sweepBackwards relaxes a slab from old into x. It reads the other slabs from old, so that their progress cannot matter.
func (l *level) sweepBackwards(x, old, b []float64, from, to int) {
	if l.fields > 1 {
		l.sweepCells(x, old, b, from, to)
		return
	}
	cols, values := l.Cols, l.Values[:len(l.Cols)]
	starts, diagonal, inverses, b := l.RowStart[:to+1], l.diagonal[:to], l.inverses[:to], b[:to]
	for i := to - 1; i >= from; i-- {
		sum, middle := b[i], int(diagonal[i])
		for k := int(starts[i]); k < middle; k++ {
			sum -= values[k] * old[cols[k]]
		}
		for k := int(starts[i+1]) - 1; k > middle; k-- {
			if j := int(cols[k]); j < to {
				sum -= values[k] * x[j]
			} else {
				sum -= values[k] * old[j]
			}
		}
		x[i] = sum * inverses[i]
	}
}
