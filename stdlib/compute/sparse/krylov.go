package sparse

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// preconditioner approximates the inverse of a system.
type preconditioner interface {
	apply(z, r []float64)
}

// Dot is an inner product that always adds in the same order. Library routines choose theirs by the alignment of memory.
func Dot(x, y []float64) float64 {
	var a, b, c, d float64
	y = y[:len(x)]
	i := 0
	for ; i+4 <= len(x); i += 4 {
		p, q := x[i:i+4:i+4], y[i:i+4:i+4]
		a, b, c, d = a+p[0]*q[0], b+p[1]*q[1], c+p[2]*q[2], d+p[3]*q[3]
	}
	for ; i < len(x); i++ {
		a += x[i] * y[i]
	}
	return (a + b) + (c + d)
}

func sharedDot(pool *compute.Pool, x, y []float64) float64 {
	return total(pool, len(x), func(from, to int) float64 { return Dot(x[from:to], y[from:to]) })
}

// iteration is one run of a Krylov method, which adds to x the correction that the residual r asks for, and spoils r.
type iteration struct {
	*Matrix
	pool    *compute.Pool
	inverse preconditioner
	// vectors is working memory, which outlasts the run.
	vectors *workspace
	x, r    []float64
	// first and goal are norms of the residual.
	first, goal     float64
	count, patience int
}

// workspace holds vectors, which are made as they are first needed.
type workspace [][]float64

func (w *workspace) vector(index, length int) []float64 {
	for len(*w) <= index {
		*w = append(*w, nil)
	}
	if cap((*w)[index]) < length {
		(*w)[index] = make([]float64, length)
	}
	return (*w)[index][:length]
}

func (it *iteration) vector(index int) []float64 { return it.vectors.vector(index, it.N) }

// hopeless says whether, at its rate so far, the run would need more iterations than it is allowed.
func (it *iteration) hopeless(ctx context.Context, norm float64) bool {
	if math.IsNaN(norm) || it.count >= it.patience || ctx.Err() != nil {
		return true
	}
	share := float64(it.count) / float64(it.patience)
	return share >= 0.25 && math.Log(it.first/norm) < 0.7*share*math.Log(it.first/it.goal)
}

func (it *iteration) conjugateGradients(ctx context.Context) (converged bool) {
	x, r, z, p := it.x, it.r, it.vector(0), it.vector(1)
	previous, least := math.Inf(1), it.first
	clear(p)
	for {
		it.inverse.apply(z, r)
		energy := sharedDot(it.pool, r, z)
		each(it.pool, it.N, func(from, to int) { floats.AddScaledTo(p[from:to], z[from:to], energy/previous, p[from:to]) })
		curvature := total(it.pool, it.N, func(from, to int) float64 {
			it.multiply(z, p, from, to)
			return Dot(z[from:to], p[from:to])
		})
		if it.count++; !(energy > 0 && curvature > 0) {
			return false
		}
		step := energy / curvature
		norm := math.Sqrt(total(it.pool, it.N, func(from, to int) float64 {
			floats.AddScaled(x[from:to], step, p[from:to])
			floats.AddScaled(r[from:to], -step, z[from:to])
			return Dot(r[from:to], r[from:to])
		}))
		previous, least = energy, min(least, norm)
		if norm <= it.goal || it.hopeless(ctx, least) {
			return norm <= it.goal
		}
	}
}

// gmres is preconditioned on the right, and restarts after the given number of directions.
func (it *iteration) gmres(ctx context.Context, directions int) (converged bool) {
	z := it.vector(0)
	basis := func(k int) []float64 { return it.vector(k + 1) }
	for norm := it.first; ; {
		var triangle [][]float64
		var cosines, sines []float64
		right, done := []float64{norm}, false
		next, size := it.r, norm
		for k := 0; k < directions && !done; k++ {
			current := basis(k)
			each(it.pool, it.N, func(from, to int) { floats.ScaleTo(current[from:to], 1/size, next[from:to]) })
			it.inverse.apply(z, current)
			next = basis(k + 1)
			column := it.orthogonalise(next, z, basis, k+1)
			size = column[k+1]
			for j := range k {
				column[j], column[j+1] = cosines[j]*column[j]+sines[j]*column[j+1], cosines[j]*column[j+1]-sines[j]*column[j]
			}
			length := math.Hypot(column[k], size)
			cosines, sines = append(cosines, column[k]/length), append(sines, size/length)
			column[k] = length
			triangle, right = append(triangle, column), append(right, -sines[k]*right[k])
			right[k] *= cosines[k]
			it.count++
			norm = math.Abs(right[k+1])
			done = norm <= it.goal || it.hopeless(ctx, norm)
		}
		for k := len(triangle) - 1; k >= 0; k-- {
			right[k] /= triangle[k][k]
			floats.AddScaled(right[:k], -right[k], triangle[k][:k])
		}
		each(it.pool, it.N, func(from, to int) {
			clear(next[from:to])
			for k := range triangle {
				floats.AddScaled(next[from:to], right[k], basis(k)[from:to])
			}
		})
		it.inverse.apply(z, next)
		each(it.pool, it.N, func(from, to int) { floats.Add(it.x[from:to], z[from:to]) })
		if done {
			return norm <= it.goal
		}
		norm = math.Sqrt(total(it.pool, it.N, func(from, to int) float64 {
			it.multiply(next, z, from, to)
			floats.Sub(it.r[from:to], next[from:to])
			return Dot(it.r[from:to], it.r[from:to])
		}))
	}
}

// orthogonalise sets w to the matrix times z, less its parts along the first count directions. It returns those parts and then w's length.
func (it *iteration) orthogonalise(w, z []float64, basis func(int) []float64, count int) []float64 {
	parts := make([]float64, count+1)
	for j := range parts {
		along := basis(j) // the last is w itself
		parts[j] = total(it.pool, it.N, func(from, to int) float64 {
			if j == 0 {
				it.multiply(w, z, from, to)
			} else {
				floats.AddScaled(w[from:to], -parts[j-1], basis(j - 1)[from:to])
			}
			return Dot(w[from:to], along[from:to])
		})
	}
	parts[count] = math.Sqrt(parts[count])
	return parts
}
