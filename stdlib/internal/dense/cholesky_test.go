package dense

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
)

func TestCholeskySolvesFromTheLowerHalf(t *testing.T) {
	rng, pool := rand.New(rand.NewPCG(1, 2)), compute.NewPool(func() int { return 2 })
	defer pool.Close()
	for _, n := range []int{1, 50, 96, 301} {
		a, want := mat.NewDense(2*n, n, nil), make([]float64, n)
		a.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, a)
		for i := range want {
			want[i] = rng.NormFloat64()
		}
		var image, x mat.VecDense
		image.MulVec(a, mat.NewVecDense(n, want))
		x.MulVec(a.T(), &image)
		k := mat.NewDense(n, n, nil)
		if AddLower(pool, k, 1, a.T(), a); !Cholesky(pool, k) {
			t.Fatalf("a matrix of size %d was not taken for positive", n)
		}
		if Solve(k, x.RawVector().Data); !floats.EqualApprox(x.RawVector().Data, want, 1e-10) {
			t.Errorf("the solution of size %d is wrong", n)
		}
	}
	if Cholesky(pool, mat.NewDense(2, 2, []float64{1, 2, 2, 1})) {
		t.Error("an indefinite matrix was factored")
	}
}
