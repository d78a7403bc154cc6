package regress

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// Wide normal priors on the logarithms keep what the data does not settle from running away.
const (
	lengthSpread = 3.0
	noiseSpread  = 10.0
	mostTrials   = 60
)

// likelihood is a function of the logarithms of each input's length, and then of the noise.
type likelihood struct {
	*gaussian
	examples
	pool *compute.Pool
}

func (l likelihood) hyperparameters(logs []float64) (lengths *mat.Dense, noise float64) {
	values := make([]float64, len(logs))
	for i, log := range logs {
		values[i] = math.Exp(log)
		if i < len(logs)-1 && l.Length != nil {
			values[i] = *l.Length
		}
	}
	if noise = values[len(logs)-1]; l.Noise != nil {
		noise = *l.Noise
	}
	return rowOf(values[:len(logs)-1]...), noise
}

// cost is the negative log posterior per point, at the best amplitude. It fills the gradient, unless that is nil.
func (l likelihood) cost(logs, gradient []float64) float64 {
	n, d := l.x.Dims()
	lengths, noise := l.hyperparameters(logs)
	z, slopes := stretched(l.x, lengths), mat.NewDense(n, n, nil)
	whitener := addDiagonal(l.Kernel.between(l.pool, z, z, slopes), noises(noise, l.weights))
	if clear(gradient); !dense.Whiten(l.pool, whitener) {
		return math.Inf(1)
	}
	white := dense.Mul(l.pool, whitener, l.y)
	misfit := floats.Sum(squaresOf(white)) + 1e-100 // constant targets have none
	cost := float64(n) / 2 * math.Log(misfit)
	for i := range n {
		cost -= math.Log(whitener.At(i, i))
	}
	pulls := make([]float64, d+1)
	for j, log := range logs {
		offset, spread := log-math.Log(float64(d))/2, lengthSpread
		if j == d {
			offset, spread = log, noiseSpread
		}
		pulls[j] = offset / (spread * spread)
		cost += offset * pulls[j] / 2
	}
	if gradient == nil {
		return cost / float64(n)
	}
	// The cost changes by half the sum of the sensitivity times the kernel's change.
	coefficients, sensitivity := dense.Mul(l.pool, whitener.T(), white), dense.Mul(l.pool, whitener.T(), whitener)
	dense.AddProduct(l.pool, sensitivity, -float64(n)/misfit, coefficients, coefficients.T())
	slopes.MulElem(slopes, sensitivity)
	mixed := dense.Mul(l.pool, slopes, z)
	for i := range n {
		total := floats.Sum(slopes.RawRowView(i))
		for j, place := range z.RawRowView(i) {
			if l.Length == nil {
				gradient[j] -= 2 * place * (place*total - mixed.At(i, j))
			}
		}
		if l.Noise == nil {
			gradient[d] += sensitivity.At(i, i) * noise / l.weights[i] / 2
		}
	}
	floats.Add(gradient, pulls)
	floats.Scale(1/float64(n), gradient)
	return cost / float64(n)
}

// tune starts from the best of a few lengths, since the likelihood has a false optimum where all is noise.
func (g *gaussian) tune(ctx context.Context, pool *compute.Pool, e examples) (lengths *mat.Dense, noise float64, err error) {
	n, d := e.x.Dims()
	l := likelihood{g, e.take(seeded.New(e.seed, "tuning").Perm(n)[:min(n, g.Tuning)]), pool}
	best, least := make([]float64, d+1), math.Inf(1)
	try := func(logs, gradient []float64) float64 {
		cost := l.cost(logs, gradient)
		if cost < least {
			best, least = slices.Clone(logs), cost
		}
		return cost
	}
	if g.Length == nil || g.Noise == nil {
		for _, length := range []float64{0.02, 0.07, 0.25, 1, 4} {
			for _, noise := range []float64{1e-3, 0.1} {
				try(append(slices.Repeat([]float64{math.Log(length * math.Sqrt(float64(d)))}, d), math.Log(noise)), nil)
			}
		}
		var last []float64
		gradient := make([]float64, d+1)
		problem := optimize.Problem{
			Func: func(logs []float64) float64 { last = slices.Clone(logs); return try(logs, gradient) },
			Grad: func(into, logs []float64) {
				if !slices.Equal(logs, last) {
					last = slices.Clone(logs)
					try(logs, gradient)
				}
				copy(into, gradient)
			},
			Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() },
		}
		// A line search that fails has met rounding, and the best point so far stands.
		_, _ = optimize.Minimize(problem, best, &optimize.Settings{FuncEvaluations: mostTrials, GradientThreshold: 1e-4,
			Converger: &optimize.FunctionConverge{Absolute: 1e-3, Iterations: 4}}, &optimize.LBFGS{})
	}
	lengths, noise = l.hyperparameters(best)
	return lengths, noise, ctx.Err()
}
