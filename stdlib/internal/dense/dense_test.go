package dense

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

func random(rows, cols int) *mat.Dense {
	m, rng := mat.NewDense(rows, cols, nil), seeded.New(rows, cols)
	m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
	return m
}

func newPool(t testing.TB) *compute.Pool {
	pool := compute.NewPool(func() int { return 2 })
	t.Cleanup(pool.Close)
	return pool
}

func TestProductsAgreeWithGonum(t *testing.T) {
	for _, s := range [][3]int{{1, 1, 1}, {5, 3, 7}, {193, 257, 33}, {384, 512, 64}, {17, 130, 300}, {290, 1, 270}, {20, 1, 50}, {3, 8300, 2}} {
		for _, a := range []mat.Matrix{random(s[0], s[1]), random(s[1], s[0]).T()} {
			for _, b := range []mat.Matrix{random(s[1], s[2]), random(s[2], s[1]).T()} {
				var want mat.Dense
				if want.Mul(a, b); !mat.EqualApprox(Mul(newPool(t), a, b), &want, 1e-11) {
					t.Errorf("wrong product of the shape %v", s)
				}
			}
		}
	}
}

func TestWhitenGivesTheInverse(t *testing.T) {
	pool, a := newPool(t), random(131, 200)
	k := Mul(pool, a, a.T())
	var want mat.Dense
	if err := want.Inverse(k); err != nil {
		t.Fatal(err)
	}
	if !Whiten(pool, k) || !mat.EqualApprox(Mul(pool, k.T(), k), &want, 1e-11) {
		t.Error("WᵀW is not the inverse")
	}
	if Whiten(pool, mat.NewDense(2, 2, []float64{1, 2, 2, 1})) {
		t.Error("an indefinite matrix was factored")
	}
}

func TestLeadingSVDAgreesWithGonum(t *testing.T) {
	pool := newPool(t)
	for _, s := range [][4]int{{40, 90, 6, 10}, {90, 40, 6, 10}, {170, 180, 12, 3}, {3, 1, 1, 5}} {
		a := Mul(pool, random(s[0], s[2]), random(s[2], s[1]))
		values, vectors, err := LeadingSVD(pool, a, s[3], seeded.New(0))
		if err != nil || len(values) != min(s[2], s[3]) {
			t.Fatalf("%v: %d values, %v", s, len(values), err)
		}
		var svd mat.SVD
		var v mat.Dense
		svd.Factorize(a, mat.SVDThin)
		svd.VTo(&v)
		for i, value := range values {
			if along := mat.Dot(vectors.RowView(i), v.ColView(i)); math.Abs(value/svd.Values(nil)[i]-1) > 1e-9 || math.Abs(math.Abs(along)-1) > 1e-9 {
				t.Errorf("%v: mode %d has the value %g and the cosine %g", s, i, value, along)
			}
		}
	}
}

func BenchmarkLeadingSVD(b *testing.B) {
	pool, a := newPool(b), random(6000, 4000)
	for b.Loop() {
		if _, _, err := LeadingSVD(pool, a, 50, seeded.New(0)); err != nil {
			b.Fatal(err)
		}
	}
}
