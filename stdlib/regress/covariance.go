package regress

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// covariance names a kernel, which is 1 at no distance.
type covariance string

const squaredExponential = "squared_exponential"

// profile gives the kernel, and its slope, as a function of the squared distance.
func (c covariance) profile() func(square float64) (value, slope float64) {
	switch c {
	case "exponential":
		return func(square float64) (float64, float64) {
			r := math.Sqrt(square)
			value := math.Exp(-r)
			if r < 1e-6 { // the slope is unbounded, but is only ever multiplied by the square
				return value, 0
			}
			return value, -value / (2 * r)
		}
	case "matern32":
		return func(square float64) (float64, float64) {
			r := math.Sqrt(3 * square)
			decay := math.Exp(-r)
			return (1 + r) * decay, -1.5 * decay
		}
	case "matern52":
		return func(square float64) (float64, float64) {
			r := math.Sqrt(5 * square)
			decay := math.Exp(-r)
			return (1 + r + r*r/3) * decay, -5.0 / 6 * (1 + r) * decay
		}
	}
	return func(square float64) (float64, float64) {
		value := math.Exp(-min(square, 400) / 2) // short of the subnormal numbers, which are slow
		return value, -value / 2
	}
}

func squaresOf(m *mat.Dense) []float64 {
	squares := make([]float64, m.RawMatrix().Rows)
	for i := range squares {
		squares[i] = floats.Dot(m.RawRowView(i), m.RawRowView(i))
	}
	return squares
}

// between is the kernel between each row of a and each of b. It also fills slopes, unless that is nil.
func (c covariance) between(pool *compute.Pool, a, b, slopes *mat.Dense) *mat.Dense {
	k, ofA, ofB, profile := dense.Mul(pool, a, b.T()), squaresOf(a), squaresOf(b), c.profile()
	pool.Do(len(ofA), func(_, i int) {
		row := k.RawRowView(i)
		if a == b {
			row = row[:i+1]
		}
		for j, product := range row {
			square := ofA[i] + ofB[j] - 2*product
			if square < 1e-14*ofA[i] { // all rounding
				square = 0
			}
			value, slope := profile(square)
			if row[j] = value; slopes != nil {
				slopes.Set(i, j, slope)
			}
			if a == b {
				k.Set(j, i, value)
				if slopes != nil {
					slopes.Set(j, i, slope)
				}
			}
		}
	})
	return k
}

// stretched is x in units of each input's length.
func stretched(x, lengths *mat.Dense) *mat.Dense {
	z := mat.DenseCopyOf(x)
	for i := range z.RawMatrix().Rows {
		floats.Div(z.RawRowView(i), lengths.RawRowView(0))
	}
	return z
}

func addDiagonal(k *mat.Dense, diagonal []float64) *mat.Dense {
	for i, value := range diagonal {
		k.Set(i, i, k.At(i, i)+value)
	}
	return k
}

// jitter is the least variance that is added to a kernel's diagonal, so that it can be factored.
const jitter = 1e-8

var errSingular = errors.New("the kernel matrix is singular: give the model more noise")

// whitener is dense.Whiten of the kernel among some points, with a diagonal added. It is nil if that is singular.
func (c covariance) whitener(pool *compute.Pool, z *mat.Dense, diagonal []float64) *mat.Dense {
	if k := addDiagonal(c.between(pool, z, z, nil), diagonal); dense.Whiten(pool, k) {
		return k
	}
	return nil
}

// landmarks picks up to count points, each the one that those before it explain least, and gives their whitener.
// The kernel to them, whitened, is a set of features whose products stand for the whole kernel.
func (c covariance) landmarks(ctx context.Context, pool *compute.Pool, z *mat.Dense, count, seed int) (points, whitener *mat.Dense, err error) {
	const candidatesPerLandmark = 4
	order := seeded.New(seed, "landmarks").Perm(z.RawMatrix().Rows)
	z = dense.Take(z, order[:min(len(order), candidatesPerLandmark*count)])
	n, profile := z.RawMatrix().Rows, c.profile()
	count = min(count, n)
	factor, left := mat.NewDense(n, count, nil), slices.Repeat([]float64{1}, n)
	var chosen []int
	for k := 0; k < count && floats.Max(left) > jitter; k++ {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		pivot := floats.MaxIdx(left)
		root := math.Sqrt(left[pivot])
		pool.Do((n+255)/256, func(_, block int) {
			for i := block * 256; i < min(n, (block+1)*256); i++ {
				distance := floats.Distance(z.RawRowView(i), z.RawRowView(pivot), 2)
				value, _ := profile(distance * distance)
				value = (value - floats.Dot(factor.RawRowView(i)[:k], factor.RawRowView(pivot)[:k])) / root
				factor.Set(i, k, value)
				left[i] -= value * value
			}
		})
		chosen = append(chosen, pivot)
	}
	points = dense.Take(z, chosen)
	if whitener = c.whitener(pool, points, slices.Repeat([]float64{jitter}, len(chosen))); whitener == nil {
		return nil, nil, errSingular
	}
	return points, whitener, nil
}

// expansion predicts by a weighted sum of kernels centred on the state's points.
func (c covariance) expansion(pool *compute.Pool, s state) predictor {
	return func(x *mat.Dense) *mat.Dense {
		return dense.Mul(pool, c.between(pool, stretched(x, s["lengths"]), s["points"], nil), s["coefficients"])
	}
}
