package regress

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

func ridgeType() Type {
	return Type{name: "ridge", doc: "Linear regression with a penalty on the squares of its coefficients.",
		attributes: []dsl.Attribute{{Name: "penalty", Type: dsl.Number, Min: new(0.0),
			Doc: "The weight of the squared coefficients beside the sum of squared errors. By default it is chosen by generalised cross-validation."}},
		rule: func(s *dsl.Settings) rule { return &ridge{optional(s.Value("penalty"))} }}
}

type ridge struct {
	Penalty *float64 `json:"penalty"`
}

func (r *ridge) fit(_ context.Context, pool *compute.Pool, e examples) (state, error) {
	x, y := weighted(e.x, e.weights), weighted(e.y, e.weights)
	spectrum, axes, err := dense.Eigen(dense.Mul(pool, x.T(), x))
	if err != nil {
		return nil, err
	}
	along := dense.Mul(pool, axes, dense.Mul(pool, x.T(), y))
	var explained []float64
	for i, value := range spectrum {
		if row := along.RawRowView(i); value > max(1e-13*spectrum[0], 1e-20) { // other axes are inputs that repeat each other
			explained = append(explained, floats.Dot(row, row)/value)
		}
	}
	penalty := r.Penalty
	if penalty == nil {
		penalty = new(crossValidated(spectrum, explained, math.Pow(mat.Norm(y, 2), 2), float64(len(e.weights))))
	}
	along.Apply(func(i, _ int, value float64) float64 {
		if i >= len(explained) {
			return 0
		}
		return value / (spectrum[i] + *penalty)
	}, along)
	return state{"coefficients": dense.Mul(pool, axes.T(), along)}, nil
}

// crossValidated is the penalty with the least generalised cross-validation score. Each axis of the inputs explains a part of the targets' total square.
func crossValidated(spectrum, explained []float64, total, count float64) float64 {
	best, least := count, math.Inf(1)
	for _, penalty := range floats.LogSpan(make([]float64, 65), 1e4*count, 1e-12*count) {
		residual, freedom := max(0, total-floats.Sum(explained)), count-1
		for i, part := range explained {
			lost := penalty / (spectrum[i] + penalty)
			residual, freedom = residual+lost*lost*part, freedom-(1-lost)
		}
		if score := residual / (freedom * freedom); freedom > 0.5 && score < least {
			best, least = penalty, score
		}
	}
	return best
}

func (*ridge) mean(pool *compute.Pool, s state) predictor {
	return func(x *mat.Dense) *mat.Dense { return dense.Mul(pool, x, s["coefficients"]) }
}
