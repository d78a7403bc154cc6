package koopman

import (
	"cmp"
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// negligible is the least singular value that counts, as a share of the largest. It comes from their squares, which halves the digits.
const negligible = 1e-6

var errDecomposition = errors.New("the snapshots cannot be decomposed: check that they are finite and not all zero")

// basisOf gives the leading right singular vectors as rows: rank of them, or if that is zero as many as hold signal.
func basisOf(pool *compute.Pool, p *pairs, rank int, delayed bool) (*mat.Dense, error) {
	snapshots := p.before
	rows, cols := snapshots.Dims()
	if min(rows, cols) > maxSide {
		if rank == 0 {
			return nil, dsl.Errorf("model", "with over %d snapshots of over %[1]d values, give the model a rank", maxSide)
		}
		values, vectors, err := dense.LeadingSVD(pool, snapshots, rank, seeded.New(0, "basis"))
		if len(values) == 0 {
			err = cmp.Or(err, errDecomposition)
		}
		return vectors, err
	}
	var short mat.Matrix = snapshots
	if cols <= rows {
		short = snapshots.T()
	}
	values, vectors, err := dense.Eigen(dense.Mul(pool, short, short.T()))
	if err != nil || !(values[0] > 0) {
		return nil, errDecomposition
	}
	count := 0
	for i := range values {
		if values[i] = math.Sqrt(max(values[i], 0)); values[i] > negligible*values[0] {
			count++
		}
	}
	if rank == 0 {
		rank = aboveNoise(values, float64(min(rows, cols))/float64(max(rows, cols)))
		if rank > 0 && rows >= 2*cols && !delayed { // a delayed copy is predictable, noise and all
			rank = max(rank, predictable(pool, p, dense.Rows(vectors, 0, count), values))
		}
	}
	vectors = dense.Rows(vectors, 0, min(count, cmp.Or(rank, count)))
	if cols > rows {
		vectors = dense.Mul(pool, vectors, snapshots)
		for i := range vectors.RawMatrix().Rows {
			floats.Scale(1/values[i], vectors.RawRowView(i))
		}
	}
	return vectors, nil
}

// aboveNoise counts the singular values above Gavish and Donoho's threshold, or gives 0 if they have no flat tail to show the level of the noise.
func aboveNoise(values []float64, aspect float64) int {
	const fewest = 20
	median := values[len(values)/2]
	if len(values) < fewest || median > 3*values[3*len(values)/4] {
		return 0
	}
	threshold := median * (((0.56*aspect-0.95)*aspect+1.82)*aspect + 1.43)
	return slices.IndexFunc(values, func(value float64) bool { return value <= threshold })
}

// predictable counts the singular vectors up to the last that the step before predicts far better than it would noise.
func predictable(pool *compute.Pool, p *pairs, vectors *mat.Dense, values []float64) (count int) {
	after := dense.Mul(pool, vectors, p.after.T())
	cross := dense.Mul(pool, after, dense.Mul(pool, p.before, vectors.T()))
	size, steps := after.Dims()
	for j := range size {
		explained := floats.DivTo(make([]float64, size), cross.RawRowView(j), values[:size])
		if floats.Dot(explained, explained) > (1+float64(size)/float64(steps))/2*floats.Dot(after.RawRowView(j), after.RawRowView(j)) {
			count = j + 1
		}
	}
	return count
}

// pseudoInverse ignores directions in which the matrix is zero to within rounding.
func pseudoInverse(m mat.Matrix) (*mat.Dense, error) {
	var svd mat.SVD
	if !svd.Factorize(m, mat.SVDThin) {
		return nil, errDecomposition
	}
	var u, v, inverse mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	values, rank := svd.Values(nil), svd.Rank(1e-10)
	v.Apply(func(_, j int, value float64) float64 {
		if j >= rank {
			return 0
		}
		return value / values[j]
	}, &v)
	inverse.Mul(&v, u.T())
	return &inverse, nil
}

// isLocal reports whether a constraint is about the points of a snapshot, and so has no meaning in a reduced basis.
func isLocal(constraint string) bool { return constraint == "circulant" || constraint == "tridiagonal" }

// constrained is the matrix of a kind that, from the right, best takes the rows of before to those of after.
func constrained(pool *compute.Pool, constraint string, before, after *mat.Dense) (*mat.Dense, error) {
	switch constraint {
	case "circulant":
		return circulant(before, after), nil
	case "tridiagonal":
		return tridiagonal(before, after)
	}
	cross := dense.Mul(pool, before.T(), after)
	if constraint == "orthogonal" {
		var svd mat.SVD
		if !svd.Factorize(cross, mat.SVDThin) {
			return nil, errDecomposition
		}
		var u, v mat.Dense
		svd.UTo(&u)
		svd.VTo(&v)
		return dense.Mul(pool, &u, v.T()), nil
	}
	// In the singular basis the columns of before are orthogonal, so each pair of entries is a fit of its own.
	sign, gram, fitted := 1.0, dense.Mul(pool, before.T(), before), mat.DenseCopyOf(cross)
	if constraint == "skew_symmetric" {
		sign = -1
	}
	fitted.Apply(func(i, j int, value float64) float64 {
		return (value + sign*cross.At(j, i)) / (gram.At(i, i) + gram.At(j, j))
	}, cross)
	return fitted, nil
}

// circulant fits one factor to each wave number. Waves that the data lacks are damped out.
func circulant(before, after *mat.Dense) *mat.Dense {
	rows, n := before.Dims()
	fft, factors, powers := fourier.NewFFT(n), make([]complex128, n/2+1), make([]float64, n/2+1)
	for row := range rows {
		from, to := fft.Coefficients(nil, before.RawRowView(row)), fft.Coefficients(nil, after.RawRowView(row))
		for k := range factors {
			factors[k] += to[k] * cmplx.Conj(from[k])
			powers[k] += real(from[k] * cmplx.Conj(from[k]))
		}
	}
	floor := 1e-20*floats.Max(powers) + math.SmallestNonzeroFloat64
	for k := range factors {
		factors[k] /= complex(float64(n)*(powers[k]+floor), 0)
	}
	stencil, fitted := fft.Sequence(nil, factors), mat.NewDense(n, n, nil)
	fitted.Apply(func(from, to int, _ float64) float64 { return stencil[(to-from+n)%n] }, fitted)
	return fitted
}

func tridiagonal(before, after *mat.Dense) (*mat.Dense, error) {
	rows, n := before.Dims()
	fitted := mat.NewDense(n, n, nil)
	for to := range n {
		first, end := max(to-1, 0), min(to+2, n)
		inverse, err := pseudoInverse(before.Slice(0, rows, first, end))
		if err != nil {
			return nil, err
		}
		fitted.Slice(first, end, to, to+1).(*mat.Dense).Mul(inverse, after.ColView(to))
	}
	return fitted, nil
}

// spectrumOf gives a matrix's eigenvalues, the largest first, with their eigenvectors as columns.
func spectrumOf(m mat.Matrix) (values []complex128, vectors [2]*mat.Dense, err error) {
	var eigen mat.Eigen
	if !eigen.Factorize(m, mat.EigenRight) {
		return nil, vectors, errDecomposition
	}
	var all mat.CDense
	eigen.VectorsTo(&all)
	found := eigen.Values(nil)
	order, sizes := make([]int, len(found)), make([]float64, len(found))
	for i, value := range found {
		sizes[i] = -cmplx.Abs(value)
	}
	floats.ArgsortStable(sizes, order)
	vectors = [2]*mat.Dense{mat.NewDense(len(found), len(found), nil), mat.NewDense(len(found), len(found), nil)}
	for j, from := range order {
		values = append(values, found[from])
		for i := range found {
			vectors[0].Set(i, j, real(all.At(i, from)))
			vectors[1].Set(i, j, imag(all.At(i, from)))
		}
	}
	return values, vectors, nil
}
