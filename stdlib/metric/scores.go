package metric

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/plugins"
)

// Types lists the metrics.
func Types() []plugins.Type {
	var types []plugins.Type
	for _, score := range append(Scores(), probabilistic()...) {
		types = append(types, score)
	}
	return types
}

// Scores are the built-in metrics of single values.
func Scores() []Score {
	return append([]Score{
		{Name: "relative_l2", Doc: "The norm of the error over the norm of the observations.", Of: func(p, o []float64) float64 {
			return floats.Distance(p, o, 2) / floats.Norm(o, 2)
		}},
		{Name: "mse", Doc: "The mean squared error.", Of: meanSquare},
		{Name: "rmse", Doc: "The root of the mean squared error.", Of: func(p, o []float64) float64 { return math.Sqrt(meanSquare(p, o)) }},
		{Name: "mae", Doc: "The mean absolute error.", Of: func(p, o []float64) float64 { return floats.Distance(p, o, 1) / float64(len(o)) }},
		{Name: "max_error", Doc: "The largest absolute error.", Of: func(p, o []float64) float64 { return floats.Distance(p, o, math.Inf(1)) }},
		{Name: "bias", Doc: "The mean of predicted minus observed.", Of: func(p, o []float64) float64 { return stat.Mean(p, nil) - stat.Mean(o, nil) }},
		{Name: "r2", Doc: "One minus the mean squared error over the variance of the observations.", Of: efficiency},
	}, hydrological()...)
}

func meanSquare(predicted, observed []float64) float64 {
	sum := 0.0
	for i, p := range predicted {
		sum += (p - observed[i]) * (p - observed[i])
	}
	return sum / float64(len(observed))
}
