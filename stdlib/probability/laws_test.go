package probability

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func one(value float64) []float64 { return []float64{value} }

func middles(count int) (levels []float64) {
	for i := range count {
		levels = append(levels, (float64(i)+0.5)/float64(count))
	}
	return levels
}

func TestQuantilesProbabilitiesAndMomentsAgree(t *testing.T) {
	laplace, knots := Laplace{one(1), one(0.2), one(3)}, NewKnots([]float64{0.1, 0.5, 0.7, 0.95}, [][]float64{{-1}, {0}, {0.1}, {8}})
	for name, law := range map[string]Law{
		"laplace": laplace, "knots": knots,
		"far apart": Mixture{Parts: []Law{Normal{one(-50), one(1e-4)}, Normal{one(1e3), one(4)}}, Weights: [][]float64{{0.31234}, {0.68766}}},
		"nested":    Mixture{Parts: []Law{knots, Mixture{Parts: []Law{laplace, Normal{one(2), one(1)}}}}},
	} {
		levels := middles(50000)
		values := make([]float64, len(levels))
		law.Quantiles(0, levels, values)
		for i, level := range levels {
			if probability, _ := law.Below(0, values[i]); math.Abs(probability-level) > 1e-5 {
				t.Fatalf("%s: the quantile at %v has the probability %v", name, level, probability)
			}
		}
		wantMean, wantVariance := stat.PopMeanVariance(values, nil)
		if mean, variance := law.Moments(0); math.Abs(mean-wantMean) > 1e-3*math.Sqrt(variance) || math.Abs(variance/wantVariance-1) > 2e-3 {
			t.Errorf("%s: the moments are %v and %v, but its quantiles have %v and %v", name, mean, variance, wantMean, wantVariance)
		}
	}
}

func TestLawsMatchTheTextbookOnes(t *testing.T) {
	normal, levels, values := distuv.Normal{Mu: 3, Sigma: 2}, []float64{0.001, 0.3, 0.99}, make([]float64, 3)
	for _, c := range []struct {
		law  Law
		want distuv.Quantiler
	}{
		{Normal{one(3), one(4)}, normal},
		{NewKnots([]float64{0.2, 0.5, 0.6}, [][]float64{{normal.Quantile(0.2)}, {3}, {normal.Quantile(0.6)}}), normal},
		{Mixture{Parts: []Law{Normal{one(3), one(4)}, Normal{one(3), one(4)}}}, normal},
		{Laplace{one(1), one(2), one(2)}, distuv.Laplace{Mu: 1, Scale: 2}},
		{Mixture{Parts: []Law{Normal{one(3), one(0)}, Normal{one(3), one(0)}}}, distuv.Uniform{Min: 3, Max: 3}},
	} {
		c.law.Quantiles(0, levels, values)
		for i, level := range levels {
			if want := c.want.Quantile(level); !(math.Abs(values[i]-want) < 1e-7) {
				t.Errorf("%T at %v: %v, want %v", c.law, level, values[i], want)
			}
		}
	}
}
