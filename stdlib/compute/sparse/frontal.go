package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// The largest factorisation that is tried: 2 GB, and about a minute.
const (
	mostEntries    = 2.5e8
	mostOperations = 6e11
)

// factors are a front's part of a multifrontal LU factorisation.
type factors struct {
	// own holds the LU factors of the front's own block. right is that block's inverse times its coupling to the rim, and below is the rim's coupling to it.
	own, right, below blas64.General
	pivots            []int
	// update is what the front adds to the rim's block, until its parent takes it.
	update blas64.General
}

// frontal is a sparse LU factorisation that pivots only within each front. GMRES makes up for the pivots that it has to alter.
type frontal struct {
	*dissection
	y, rim []float64
}

// newFrontal returns nil if the factors would be too large.
func newFrontal(a *Matrix, fields int) *frontal {
	if float64(a.N) > mostEntries/50 {
		return nil
	}
	d := dissect(a, fields)
	if d.entries > mostEntries || d.operations > mostOperations {
		return nil
	}
	return &frontal{dissection: d, y: make([]float64, a.N)}
}

func dense(rows, cols int) blas64.General {
	return blas64.General{Rows: rows, Cols: cols, Stride: max(cols, 1), Data: make([]float64, rows*max(cols, 1))}
}

func rowOf(m blas64.General, i int) []float64 { return m.Data[i*m.Stride:][:m.Cols] }

func (lu *frontal) factor(ctx context.Context, s *system) {
	mirror := s.Transpose()
	for _, fronts := range slices.Backward(lu.depths) {
		s.pool.Do(len(fronts), func(_, k int) {
			if ctx.Err() == nil {
				lu.assemble(fronts[k], &s.Matrix, mirror)
				fronts[k].eliminate()
			}
		})
	}
}

// local numbers a place among a front's own unknowns and then its rim.
func (f *front) local(place int32) int {
	if place < f.to {
		return int(place - f.from)
	}
	at, _ := slices.BinarySearch(f.rim, place)
	return int(f.to-f.from) + at
}

func (lu *frontal) assemble(f *front, a, mirror *Matrix) {
	own, rim := int(f.to-f.from), len(f.rim)
	f.factors = factors{dense(own, own), dense(own, rim), dense(rim, own), make([]int, own), dense(rim, rim)}
	// add puts values in one row, at columns that are numbered locally.
	add := func(i int, cols []int, values []float64) {
		var left, right []float64
		if i < own {
			left, right = rowOf(f.own, i), rowOf(f.right, i)
		} else {
			left, right = rowOf(f.below, i-own), rowOf(f.update, i-own)
		}
		for k, j := range cols {
			if j < own {
				left[j] += values[k]
			} else {
				right[j-own] += values[k]
			}
		}
	}
	for i, unknown := range lu.order[f.from:f.to] {
		cols, values := a.row(int(unknown))
		for k, j := range cols {
			if lu.place[j] >= f.from {
				add(i, []int{f.local(lu.place[j])}, values[k:])
			}
		}
		cols, values = mirror.row(int(unknown))
		for k, j := range cols {
			if lu.place[j] >= f.to {
				add(f.local(lu.place[j]), []int{i}, values[k:])
			}
		}
	}
	for _, part := range f.parts {
		locals := make([]int, len(part.rim))
		for k, place := range part.rim {
			locals[k] = f.local(place)
		}
		for k, i := range locals {
			add(i, locals, rowOf(part.update, k))
		}
		part.update = blas64.General{}
	}
}

func (f *front) eliminate() {
	least := 1e-11 / reciprocal(max(largest(f.own.Data), largest(f.right.Data)))
	lapack64.Getrf(f.own, f.pivots) // it goes on past a zero pivot
	for k := range f.own.Rows {
		if pivot := &rowOf(f.own, k)[k]; math.Abs(*pivot) < least {
			*pivot = 1e3 * least
		}
	}
	if len(f.rim) > 0 {
		lapack64.Getrs(blas.NoTrans, f.own, f.right, f.pivots)
		blas64.Gemm(blas.NoTrans, blas.NoTrans, -1, f.below, f.right, 1, f.update)
	}
}

func (lu *frontal) apply(z, r []float64) {
	y := lu.y
	for place, i := range lu.order {
		y[place] = r[i]
	}
	for _, fronts := range slices.Backward(lu.depths) {
		for _, f := range fronts {
			own := y[f.from:f.to]
			for k, pivot := range f.pivots {
				own[k], own[pivot] = own[pivot], own[k]
			}
			for k := range own {
				own[k] -= Dot(rowOf(f.own, k)[:k], own)
			}
			for k := range slices.Backward(own) {
				row := rowOf(f.own, k)
				own[k] = (own[k] - Dot(row[k+1:], own[k+1:])) / row[k]
			}
			for k, place := range f.rim {
				y[place] -= Dot(rowOf(f.below, k), own)
			}
		}
	}
	for _, fronts := range lu.depths {
		for _, f := range fronts {
			lu.rim = lu.rim[:0]
			for _, place := range f.rim {
				lu.rim = append(lu.rim, y[place])
			}
			for k := range f.own.Rows {
				y[int(f.from)+k] -= Dot(rowOf(f.right, k), lu.rim)
			}
		}
	}
	for place, i := range lu.order {
		z[i] = y[place]
	}
}
