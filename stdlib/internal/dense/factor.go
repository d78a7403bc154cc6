package dense

import (
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// Whiten replaces a symmetric matrix K by the inverse W of its lower Cholesky factor, so that
// WᵀW is the inverse of K. It reports whether K was positive definite.
func Whiten(pool *compute.Pool, k *mat.Dense) bool {
	const smallest = 48
	n, _ := k.Dims()
	if n <= smallest {
		factor, ok := lapack64.Potrf(mat.NewSymDense(n, mat.DenseCopyOf(k.T()).RawMatrix().Data).RawSymmetric())
		if !ok || !lapack64.Trtri(factor) {
			return false
		}
		var upper mat.TriDense
		upper.SetRawTriangular(factor)
		k.Copy(upper.T())
		return true
	}
	half := n / 2
	part := func(top, bottom, left, right int) *mat.Dense { return k.Slice(top, bottom, left, right).(*mat.Dense) }
	first, below, second := part(0, half, 0, half), part(half, n, 0, half), part(half, n, half, n)
	if !Whiten(pool, first) {
		return false
	}
	factor := Mul(pool, below, first.T())
	if AddProduct(pool, second, -1, factor, factor.T()); !Whiten(pool, second) {
		return false
	}
	part(0, half, half, n).Zero()
	below.Zero()
	AddProduct(pool, below, -1, second, Mul(pool, factor, first))
	return true
}

// Eigen gives a symmetric matrix's eigenvalues in falling order, and its eigenvectors as rows.
func Eigen(m *mat.Dense) (values []float64, vectors *mat.Dense, err error) {
	n, _ := m.Dims()
	var negated mat.Dense
	negated.Scale(-1, m)
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, negated.RawMatrix().Data), true) {
		return nil, nil, errors.New("the eigenvalues did not converge: the data may hold numbers too large to square")
	}
	values = eigen.Values(nil)
	floats.Scale(-1, values)
	eigen.VectorsTo(&negated)
	return values, mat.DenseCopyOf(negated.T()), nil
}

// Subspace iteration carries some spare directions through a few rounds.
const (
	spareDirections = 10
	subspaceRounds  = 3
	// negligible is the singular value, as a share of the first, below which its square is lost in rounding.
	negligible = 3e-7
)

// LeadingSVD gives up to count of a's largest singular values, and their right singular vectors as rows,
// by randomised subspace iteration. It leaves out negligible ones, so that a matrix of zeros has none.
func LeadingSVD(pool *compute.Pool, a *mat.Dense, count int, rng *rand.Rand) (values []float64, vectors *mat.Dense, err error) {
	rows, cols := a.Dims()
	var wide mat.Matrix = a
	if rows > cols {
		wide = a.T()
	}
	short := min(rows, cols)
	size := min((count+spareDirections+tileCols-1)/tileCols*tileCols, short) // a part of a tile costs as much as the whole
	timesGram := func(q *mat.Dense) *mat.Dense { return Mul(pool, Mul(pool, q, wide), wide.T()) }
	if short < 2*(subspaceRounds+1)*size {
		gram := Mul(pool, wide, wide.T())
		timesGram = func(q *mat.Dense) *mat.Dense { return Mul(pool, q, gram) }
	}
	basis := mat.NewDense(size, short, nil)
	basis.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, basis)
	for range subspaceRounds {
		basis = timesGram(basis)
		orthonormalise(basis)
	}
	squares, rotation, err := Eigen(Mul(pool, timesGram(basis), basis.T()))
	if err != nil {
		return nil, nil, err
	}
	for _, square := range squares[:min(count, size)] {
		if square > max(0, negligible*negligible*squares[0]) {
			values = append(values, math.Sqrt(square))
		}
	}
	if values == nil {
		return nil, nil, nil
	}
	if vectors = Mul(pool, Rows(rotation, 0, len(values)), basis); rows <= cols {
		vectors = Mul(pool, vectors, a)
		for i := range values {
			normalise(vectors.RawRowView(i))
		}
	}
	return values, vectors, nil
}

func normalise(v []float64) { floats.Scale(1/floats.Norm(v, 2), v) }

// orthonormalise is Gram-Schmidt on the rows, twice over. A row that depends on those before it becomes zero.
func orthonormalise(m *mat.Dense) {
	for i := range m.RawMatrix().Rows {
		row := m.RawRowView(i)
		for pass := range 2 {
			before := floats.Norm(row, 2)
			for j := range i {
				floats.AddScaled(row, -floats.Dot(row, m.RawRowView(j)), m.RawRowView(j))
			}
			if after := floats.Norm(row, 2); after == 0 || pass == 1 && after < before/2 {
				clear(row)
				break
			}
			normalise(row)
		}
	}
}
