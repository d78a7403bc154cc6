// Package dense is the dense linear algebra of regression: products on the vector
// kernels, and the factorisations built from them. No result depends on the number of threads.
package dense

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// A product is taken in tiles of this size, which stay in the cache.
const (
	tileRows  = 192
	tileCols  = 32
	tileDepth = 256
)

// strided is a matrix or its transpose.
type strided struct {
	data             []float64
	rowStep, colStep int
}

func stridesOf(m mat.Matrix) strided {
	if t, ok := m.(mat.Transpose); ok {
		s := stridesOf(t.Matrix)
		return strided{s.data, s.colStep, s.rowStep}
	}
	raw := m.(*mat.Dense).RawMatrix()
	return strided{raw.Data, raw.Stride, 1}
}

// pack copies a block into rows of the given stride.
func (s strided) pack(into []float64, stride, row, col, rows, cols int) {
	for i := range rows {
		from, to := s.data[(row+i)*s.rowStep+col*s.colStep:], into[i*stride:][:cols]
		if s.colStep == 1 {
			copy(to, from)
			continue
		}
		for j := range to {
			to[j] = from[j*s.colStep]
		}
	}
}

// Mul is a times b. Each is a *mat.Dense or the transpose of one.
func Mul(pool *compute.Pool, a, b mat.Matrix) *mat.Dense {
	rows, _ := a.Dims()
	_, cols := b.Dims()
	c := mat.NewDense(rows, cols, nil)
	AddProduct(pool, c, 1, a, b)
	return c
}

// AddProduct adds scale times a times b to c, which overlaps neither.
func AddProduct(pool *compute.Pool, c *mat.Dense, scale float64, a, b mat.Matrix) {
	addProduct(pool, c, scale, a, b, false)
}

// AddLower is AddProduct for the lower half of a square c, in half the time. What it leaves above the diagonal means nothing.
func AddLower(pool *compute.Pool, c *mat.Dense, scale float64, a, b mat.Matrix) {
	addProduct(pool, c, scale, a, b, true)
}

func addProduct(pool *compute.Pool, c *mat.Dense, scale float64, a, b mat.Matrix, lower bool) {
	rows, depth := a.Dims()
	_, cols := b.Dims()
	left, right := stridesOf(a), stridesOf(b)
	multipliers := map[[2]int]multiplier{}
	for _, m := range []int{min(rows, tileRows), rows % tileRows} {
		for _, k := range []int{min(depth, tileDepth), depth % tileDepth} {
			if shape := [2]int{m, k}; m > 0 && k > 0 && multipliers[shape] == nil {
				multipliers[shape] = multiplierOf(m, k, rows*cols*depth)
			}
		}
	}
	var buffers [compute.MaxThreads][]float64
	height, width := min(rows, tileRows), min(depth, tileDepth)
	pool.Do((rows+tileRows-1)/tileRows, func(thread, block int) {
		if buffers[thread] == nil {
			buffers[thread] = kernel.Aligned[float64]((width+height)*tileCols + height*width)
		}
		panel, tile, slab := buffers[thread], buffers[thread][width*tileCols:], buffers[thread][(width+height)*tileCols:]
		row := block * tileRows
		m := min(tileRows, rows-row)
		for inner := 0; inner < depth; inner += tileDepth {
			k := min(tileDepth, depth-inner)
			left.pack(slab, k, row, inner, m, k)
			for col := 0; col < cols && (!lower || col < row+m); col += tileCols {
				n := min(tileCols, cols-col)
				right.pack(panel, tileCols, inner, col, k, n)
				multipliers[[2]int{m, k}](slab, panel, tile)
				for i := range m {
					floats.AddScaled(c.RawRowView(row + i)[col:col+n], scale, tile[i*tileCols:][:n])
				}
			}
		}
	})
}

// A multiplier sets the last of its three packed matrices to the product of the others.
type multiplier func(matrices ...[]float64)

// worthCompiling is the number of multiplications from which machine code repays its making.
const worthCompiling = 1 << 17

func multiplierOf(m, k, work int) multiplier {
	if work >= worthCompiling && kernel.Default() != kernel.Interpreter {
		compiled, err := kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, kernel.Product{M: m, N: tileCols, K: k, AColStride: 1,
			A: kernel.Ref{RowStride: k}, B: kernel.Ref{Base: 1, RowStride: tileCols}, C: kernel.Ref{Base: 2, RowStride: tileCols}})
		if err == nil {
			return compiled.Run
		}
	}
	return func(s ...[]float64) {
		blas64.Implementation().Dgemm('N', 'N', m, tileCols, k, 1, s[0], k, s[1], tileCols, 0, s[2], tileCols)
	}
}

// Rows is a view of m's rows from first up to end, or up to its last.
func Rows(m *mat.Dense, first, end int) *mat.Dense {
	rows, cols := m.Dims()
	return m.Slice(first, min(end, rows), 0, cols).(*mat.Dense)
}

// Take copies some of m's rows.
func Take(m *mat.Dense, rows []int) *mat.Dense {
	taken := mat.NewDense(len(rows), m.RawMatrix().Cols, nil)
	for i, row := range rows {
		taken.SetRow(i, m.RawRowView(row))
	}
	return taken
}
