// Package sparse solves the sparse linear systems of discretised equations. It
// picks a method from the matrix, and gives the same bits on any number of threads.
package sparse

import (
	"errors"
	"fmt"
	"math"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// Matrix is a square matrix in compressed rows. The columns of each row ascend, and include the diagonal.
type Matrix struct {
	N        int
	RowStart []int32
	Cols     []int32
	Values   []float64
}

// Transpose returns a new matrix.
func (m *Matrix) Transpose() *Matrix { return m.transposed(m.N) }

// transposed also serves the oblong matrices that join the levels of multigrid.
func (m *Matrix) transposed(width int) *Matrix {
	starts := make([]int32, width+2)
	for _, j := range m.Cols {
		starts[j+2]++
	}
	for j := range width {
		starts[j+2] += starts[j+1]
	}
	t := &Matrix{N: width, RowStart: starts[:width+1], Cols: make([]int32, len(m.Cols)), Values: make([]float64, len(m.Cols))}
	for i := range m.N {
		cols, values := m.row(i)
		for k, j := range cols {
			place := starts[j+1]
			t.Cols[place], t.Values[place] = int32(i), values[k]
			starts[j+1]++
		}
	}
	return t
}

// allocate makes room for rows whose lengths have been put where their ends belong.
func (m *Matrix) allocate() {
	for i := range m.N {
		m.RowStart[i+1] += m.RowStart[i]
	}
	m.Cols, m.Values = make([]int32, m.RowStart[m.N]), make([]float64, m.RowStart[m.N])
}

func (m *Matrix) row(i int) ([]int32, []float64) {
	from, to := m.RowStart[i], m.RowStart[i+1]
	cols := m.Cols[from:to]
	return cols, m.Values[from:to][:len(cols)]
}

func (m *Matrix) at(i, j int) float64 {
	for k := m.RowStart[i]; k < m.RowStart[i+1]; k++ {
		if int(m.Cols[k]) == j {
			return m.Values[k]
		}
	}
	return 0
}

// diagonals checks the pattern, and finds where each row holds its diagonal.
func (m *Matrix) diagonals(pool *compute.Pool) ([]int32, error) {
	if m.N < 1 || len(m.RowStart) != m.N+1 || int(m.RowStart[m.N]) != len(m.Cols) || len(m.Values) != len(m.Cols) {
		return nil, errors.New("the sizes of the sparse matrix do not agree")
	}
	places := make([]int32, m.N)
	faults := total(pool, m.N, func(from, to int) (faults float64) {
		for i := from; i < to; i++ {
			place, previous := int32(-1), int32(-1)
			for k := m.RowStart[i]; k < m.RowStart[i+1]; k++ {
				j := m.Cols[k]
				if j <= previous || int(j) >= m.N {
					faults++
				}
				if previous = j; int(j) == i {
					place = k
				}
			}
			if places[i] = place; place < 0 {
				faults++
			}
		}
		return faults
	})
	if faults > 0 {
		return nil, fmt.Errorf("the sparse matrix has %g columns out of order or diagonals missing", faults)
	}
	return places, nil
}

// multiply sets some rows of y to those of the matrix times x. Inlined, its loop would run short of registers.
//
//go:noinline
func (m *Matrix) multiply(y, x []float64, from, to int) {
	cols, values := m.Cols, m.Values[:len(m.Cols)]
	k := int(m.RowStart[from])
	y = y[from:to]
	for i, end := range m.RowStart[from+1 : to+1] {
		sum := 0.0
		for ; k < int(end); k++ {
			sum += values[k] * x[cols[k]]
		}
		y[i] = sum
	}
}

// stretch is the length of the pieces that vectors are shared out in. It is fixed so that sums keep their order.
const stretch = 8192

func each(pool *compute.Pool, n int, work func(from, to int)) {
	pool.Do((n+stretch-1)/stretch, func(_, piece int) { work(piece*stretch, min(n, (piece+1)*stretch)) })
}

func total(pool *compute.Pool, n int, work func(from, to int) float64) (sum float64) {
	if n <= stretch {
		return work(0, n)
	}
	sums := make([]float64, (n+stretch-1)/stretch)
	each(pool, n, func(from, to int) { sums[from/stretch] = work(from, to) })
	for _, part := range sums {
		sum += part
	}
	return sum
}

// sized returns a slice of the given length, in the old one's memory if that is enough.
func sized[T any](old []T, length int) []T {
	if cap(old) >= length {
		return old[:length]
	}
	return make([]T, length)
}

func largest(values []float64) (size float64) {
	for _, v := range values {
		if v = math.Abs(v); v > size {
			size = v
		}
	}
	return size
}
