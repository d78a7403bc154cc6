package dense

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
)

const choleskyBlock = 96

// Cholesky factors a symmetric matrix, of which it reads the lower half, in a fraction of Whiten's time.
// It leaves the form that Solve takes, and reports whether the matrix was positive definite.
func Cholesky(pool *compute.Pool, k *mat.Dense) bool {
	n, _ := k.Dims()
	for first := 0; first < n; first += choleskyBlock {
		end := min(first+choleskyBlock, n)
		corner := k.Slice(first, end, first, end).(*mat.Dense)
		if !Whiten(pool, corner) { // the blocks on the diagonal are kept inverted
			return false
		}
		if end < n {
			below := k.Slice(end, n, first, end).(*mat.Dense)
			below.Copy(Mul(pool, below, corner.T()))
			AddLower(pool, k.Slice(end, n, end, n).(*mat.Dense), -1, below, below.T())
		}
	}
	return true
}

// Solve replaces x by the inverse of a matrix times x, given what Cholesky made of that matrix.
func Solve(factor *mat.Dense, x []float64) {
	var held [choleskyBlock]float64
	for first := 0; first < len(x); first += choleskyBlock {
		for i := first; i < min(first+choleskyBlock, len(x)); i++ {
			row := factor.RawRowView(i)
			held[i-first] = x[i] - floats.Dot(row[:first], x[:first])
			x[i] = floats.Dot(row[first:i+1], held[:i+1-first])
		}
	}
	for first := (len(x) - 1) / choleskyBlock * choleskyBlock; first >= 0; first -= choleskyBlock {
		part := x[first:min(first+choleskyBlock, len(x))]
		copy(held[:], part)
		clear(part)
		for i := range part {
			floats.AddScaled(part[:i+1], held[i], factor.RawRowView(first + i)[first:first+i+1])
		}
		for i, value := range part {
			floats.AddScaled(x[:first], -value, factor.RawRowView(first + i)[:first])
		}
	}
}
