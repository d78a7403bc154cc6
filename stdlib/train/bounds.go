package train

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// A parameter that starts on a bound is moved this share of its range inside, where its gradient does not vanish.
const boundMargin = 1e-3

// unbounded shows the optimisers each bounded parameter as the logit of its place in its range (on a log scale if that spans decades), so that no step can leave it.
type unbounded struct {
	plugins.Trainable
	// logits are the parameters as last set.
	logits *plugins.Dataset
}

// convert applies a function to the values of the bounded parameters.
func (m *unbounded) convert(parameters *plugins.Dataset, f func(value float64, bound plugins.Bound) float64) *plugins.Dataset {
	converted := plugins.NewDataset(slices.Clone(parameters.Variables)...)
	for _, bound := range m.Signature().Bounds {
		if v := parameters.Variable(bound.Name); v != nil && len(v.Values) == 1 && v.Attrs[plugins.FrozenAttr] == "" {
			converted.Set(plugins.NewVariable(v.Name, v.Dims, v.Shape, []float64{f(v.Values[0], bound)}))
		}
	}
	return converted
}

// atLogit is a parameter's value, and its derivative with respect to the logit.
func atLogit(logit float64, bound plugins.Bound) (value, slope float64) {
	free := sym.Var("logit")
	e := bound.At(free)
	both := sym.NewTape([]sym.Expr{free}, e, sym.Partial(e, free)).Eval(logit)
	return min(max(both[0], bound.Low), bound.High), both[1]
}

func (m *unbounded) Parameters(ctx context.Context) (*plugins.Dataset, error) {
	parameters, err := m.Trainable.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	return m.convert(parameters, func(value float64, bound plugins.Bound) float64 {
		share := min(max(dsl.Unknown{Low: bound.Low, High: bound.High}.Share(value), boundMargin), 1-boundMargin)
		return math.Log(share / (1 - share))
	}), nil
}

func (m *unbounded) SetParameters(ctx context.Context, logits *plugins.Dataset) error {
	m.logits = logits
	return m.Trainable.SetParameters(ctx, m.convert(logits, func(logit float64, bound plugins.Bound) float64 {
		value, _ := atLogit(logit, bound)
		return value
	}))
}

// withoutBounds wraps a model that has bounded parameters.
func withoutBounds(model plugins.Trainable) plugins.Trainable {
	if len(model.Signature().Bounds) == 0 {
		return model
	}
	if _, inGraph := model.(plugins.Differentiable); inGraph {
		return unboundedGraph{&unbounded{Trainable: model}}
	}
	return unboundedPullback{&unbounded{Trainable: model}}
}

type unboundedGraph struct{ *unbounded }

func (m unboundedGraph) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	bounded := maps.Clone(parameters)
	for _, bound := range m.Signature().Bounds {
		if node := g.Node(parameters[bound.Name]); node != nil && node.Op == graph.Parameter && node.Shape == graph.Scalar {
			bounded[bound.Name] = bound.At(parameters[bound.Name])
		}
	}
	return m.Trainable.(plugins.Differentiable).Build(g, inputs, bounded)
}

type unboundedPullback struct{ *unbounded }

func (m unboundedPullback) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	if parameters, toInputs, err = m.Trainable.(plugins.Pullback).Pullback(ctx, inputs, sensitivity); err != nil {
		return nil, nil, err
	}
	return m.convert(parameters, func(gradient float64, bound plugins.Bound) float64 {
		_, slope := atLogit(m.logits.Variable(bound.Name).Values[0], bound)
		return gradient * slope
	}), toInputs, nil
}

// estimates are the values of a model's bounded parameters.
func estimates(ctx context.Context, model plugins.Model) (map[string]any, error) {
	values := map[string]any{}
	parametric, ok := model.(plugins.Parametric)
	if !ok {
		return values, nil
	}
	parameters, err := parametric.Parameters(ctx)
	for _, bound := range model.Signature().Bounds {
		if v := parameters.Variable(bound.Name); v != nil && len(v.Values) == 1 {
			values[bound.Name] = v.Values[0]
		}
	}
	return values, err
}
