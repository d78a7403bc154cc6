package metric

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/plugins"
)

// Types lists the metrics.
func Types() []plugins.Type {
	return []plugins.Type{
		Score{"relative_l2", "The norm of the error over the norm of the observations.", func(p, o []float64) float64 {
			return floats.Distance(p, o, 2) / floats.Norm(o, 2)
		}},
		Score{"mse", "The mean squared error.", meanSquare},
		Score{"rmse", "The root of the mean squared error.", func(p, o []float64) float64 { return math.Sqrt(meanSquare(p, o)) }},
		Score{"mae", "The mean absolute error.", func(p, o []float64) float64 { return floats.Distance(p, o, 1) / float64(len(o)) }},
		Score{"max_error", "The largest absolute error.", func(p, o []float64) float64 { return floats.Distance(p, o, math.Inf(1)) }},
		Score{"bias", "The mean of predicted minus observed.", func(p, o []float64) float64 { return stat.Mean(p, nil) - stat.Mean(o, nil) }},
		Score{"r2", "One minus the mean squared error over the variance of the observations.", func(p, o []float64) float64 {
			return 1 - meanSquare(p, o)/stat.PopVariance(o, nil)
		}},
	}
}

func meanSquare(predicted, observed []float64) float64 {
	sum := 0.0
	for i, p := range predicted {
		sum += (p - observed[i]) * (p - observed[i])
	}
	return sum / float64(len(observed))
}
