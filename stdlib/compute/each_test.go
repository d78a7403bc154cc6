package compute

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl/sym"
)

func TestEachPointGivesTheJacobianOfFiniteDifferences(t *testing.T) {
	const all, first, count, step = 43, 5, 38, 1e-6 // from within one tile to the end of one that is not full
	eachCase(t, func(t *testing.T, rng *rand.Rand, n *network, exprs []sym.Expr) {
		at, size := points(rng, all), len(n.values)
		resolved, _ := n.resolve(exprs[:1])
		program, _ := prepare(t, n, n.withGradient(n.Total(resolved[0]))[1:], Options{Narrow: true}, 1, at)
		values, runner := prepare(t, n, Rows(resolved...), Options{}, 1, at)
		want := make([]float64, count*size)
		for i, value := range n.values {
			for _, sign := range []float64{1, -1} {
				n.values[i] = value + sign*step
				runner.Run(n.values)
				for point, residual := range values.Column(0, nil)[first:] {
					want[point*size+i] += sign * residual / (2 * step)
				}
			}
			n.values[i] = value
		}
		var got [2][]float64
		for i, threads := range []int{1, 3} {
			pool := NewPool(func() int { return threads })
			defer pool.Close()
			got[i] = make([]float64, count*size)
			program.EachPoint(pool, n.values, first, count, got[i])
		}
		if near(t, "Jacobian", got[0], want, 1e-6); !slices.Equal(got[0], got[1]) {
			t.Error("threads change the bits")
		}
	})
}
