// Package dense is the dense linear algebra of regression: products on the vector
// kernels, and the factorisations built from them. No result depends on the number of threads.
package dense

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/plugins/pages"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// A product is taken in tiles of this size, which stay in the cache.
const (
	tileRows  = 192
	tileCols  = 32
	tileDepth = 128
	// mostTiles lie side by side in the cache while a depth of up to mostDepth, which is packed whole, is added up.
	mostTiles, mostDepth = 8, 8192
)

// strided is a matrix or its transpose.
type strided struct {
	data             []float64
	rowStep, colStep int
}

func stridesOf(m mat.Matrix) strided {
	if t, ok := m.(mat.Transpose); ok {
		return stridesOf(t.Matrix).transposed()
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
	c := Zeros(rows, cols)
	AddProduct(pool, c, 1, a, b)
	return c
}

// Zeros makes a matrix that may be large.
func Zeros(rows, cols int) *mat.Dense { return mat.NewDense(rows, cols, pages.Zeros(rows*cols)) }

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
	left, right, into := stridesOf(a), stridesOf(b), stridesOf(c)
	if cols > 2*rows && rows >= kernel.Pad { // the larger matrix goes on the left, where it is read in place
		left, right, into, rows, cols = right.transposed(), left.transposed(), into.transposed(), cols, rows
	}
	for inner := 0; inner < depth; inner += mostDepth {
		into.addPart(pool, scale, left.from(0, inner), right.from(inner, 0), rows, min(mostDepth, depth-inner), cols, lower)
	}
}

func (s strided) addPart(pool *compute.Pool, scale float64, left, right strided, rows, depth, cols int, lower bool) {
	// A transposed block is copied, since its columns lie too far apart to be fetched ahead.
	read := left
	if left.colStep != 1 {
		read = strided{rowStep: 1, colStep: tileRows}
	}
	multipliers := map[[2]int]multiplier{}
	for _, m := range []int{min(rows, tileRows), rows % tileRows} {
		for _, k := range []int{min(depth, tileDepth), depth % tileDepth} {
			if shape := [2]int{m, k}; m > 0 && k > 0 && multipliers[shape] == nil {
				multipliers[shape] = multiplierOf(m, k, read, rows*cols*depth)
			}
		}
	}
	var buffers [compute.MaxThreads][]float64
	tileSize, across := min(rows, tileRows)*tileCols, min((cols+tileCols-1)/tileCols, mostTiles)
	panels := kernel.Aligned[float64](across * depth * tileCols)
	for first := 0; first < cols; first += across * tileCols {
		count := min(across, (cols-first+tileCols-1)/tileCols)
		pool.Do(count, func(_, j int) {
			right.pack(panels[j*depth*tileCols:], tileCols, 0, first+j*tileCols, depth, min(tileCols, cols-first-j*tileCols))
		})
		pool.Do((rows+tileRows-1)/tileRows, func(thread, block int) {
			if buffers[thread] == nil {
				buffers[thread] = kernel.Aligned[float64](across*tileSize + tileRows*min(depth, tileDepth))
			}
			tiles, row, count := buffers[thread][:count*tileSize], block*tileRows, count
			m := min(tileRows, rows-row)
			if clear(tiles); lower {
				count = min(count, (row+m-first+tileCols-1)/tileCols)
			}
			for inner := 0; inner < depth && count > 0; inner += tileDepth {
				k, slab := min(tileDepth, depth-inner), left.from(row, inner).data
				if left.colStep != 1 {
					slab = buffers[thread][across*tileSize:]
					left.transposed().pack(slab, tileRows, inner, row, k, m)
				}
				for j := range count {
					multipliers[[2]int{m, k}](slab, panels[(j*depth+inner)*tileCols:], tiles[j*tileSize:])
				}
			}
			for j := range count {
				s.add(scale, tiles[j*tileSize:], row, first+j*tileCols, m, min(tileCols, cols-first-j*tileCols))
			}
		})
	}
}

func (s strided) transposed() strided { return strided{s.data, s.colStep, s.rowStep} }

func (s strided) from(row, col int) strided {
	return strided{s.data[row*s.rowStep+col*s.colStep:], s.rowStep, s.colStep}
}

// add adds a multiple of a tile to a block.
func (s strided) add(scale float64, tile []float64, row, col, rows, cols int) {
	if s.colStep == 1 {
		for i := range rows {
			floats.AddScaled(s.data[(row+i)*s.rowStep+col:][:cols], scale, tile[i*tileCols:][:cols])
		}
		return
	}
	for j := range cols {
		to := s.data[row+(col+j)*s.colStep:][:rows]
		for i := range to {
			to[i] += scale * tile[i*tileCols+j]
		}
	}
}

// A multiplier adds the product of a block and a packed panel to a tile.
type multiplier func(matrices ...[]float64)

// worthCompiling is the number of multiplications from which machine code repays its making.
const worthCompiling = 1 << 17

func multiplierOf(m, k int, block strided, work int) multiplier {
	if work >= worthCompiling && kernel.Default() != kernel.Interpreter {
		compiled, err := kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, kernel.Product{M: m, N: tileCols, K: k, AColStride: block.colStep, Add: true,
			A: kernel.Ref{RowStride: block.rowStep}, B: kernel.Ref{Base: 1, RowStride: tileCols}, C: kernel.Ref{Base: 2, RowStride: tileCols}})
		if err == nil {
			return compiled.Run
		}
	}
	order, stride := blas.NoTrans, max(block.rowStep, k)
	if block.colStep != 1 {
		order, stride = blas.Trans, block.colStep
	}
	return func(s ...[]float64) {
		blas64.Implementation().Dgemm(order, blas.NoTrans, m, tileCols, k, 1, s[0], stride, s[1], tileCols, 1, s[2], tileCols)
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
