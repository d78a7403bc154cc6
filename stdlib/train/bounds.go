package train

import (
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
)

// A parameter that starts on a bound is moved this share of its range inside, where its gradient does not vanish.
const boundMargin = 1e-3

type pulled = plugins.Pullback

// unbounded shows the optimisers each bounded parameter as the logit of its place in its range, so that no step can leave it.
type unbounded struct {
	pulled
	// logits are the parameters as last set.
	logits *plugins.Dataset
}

// convert applies a function to the values of the bounded parameters.
func (m *unbounded) convert(parameters *plugins.Dataset, f func(value float64, bound plugins.Bound) float64) *plugins.Dataset {
	converted := plugins.NewDataset(slices.Clone(parameters.Variables)...)
	for _, bound := range m.Signature().Bounds {
		if v := parameters.Variable(bound.Name); v != nil && len(v.Values) == 1 {
			converted.Set(plugins.NewVariable(v.Name, v.Dims, v.Shape, []float64{f(v.Values[0], bound)}))
		}
	}
	return converted
}

func logistic(logit float64) float64 { return 1 / (1 + math.Exp(-logit)) }

func (m *unbounded) Parameters(ctx context.Context) (*plugins.Dataset, error) {
	parameters, err := m.pulled.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	return m.convert(parameters, func(value float64, bound plugins.Bound) float64 {
		share := min(max((value-bound.Low)/(bound.High-bound.Low), boundMargin), 1-boundMargin)
		return math.Log(share / (1 - share))
	}), nil
}

func (m *unbounded) SetParameters(ctx context.Context, logits *plugins.Dataset) error {
	m.logits = logits
	return m.pulled.SetParameters(ctx, m.convert(logits, func(logit float64, bound plugins.Bound) float64 {
		return min(bound.Low+(bound.High-bound.Low)*logistic(logit), bound.High)
	}))
}

func (m *unbounded) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	if parameters, toInputs, err = m.pulled.Pullback(ctx, inputs, sensitivity); err != nil {
		return nil, nil, err
	}
	return m.convert(parameters, func(gradient float64, bound plugins.Bound) float64 {
		share := logistic(m.logits.Variable(bound.Name).Values[0])
		return gradient * (bound.High - bound.Low) * share * (1 - share)
	}), toInputs, nil
}
