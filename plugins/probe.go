package plugins

import (
	"context"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
)

// Probe sets a vector-Jacobian product up in a graph: it is the gradient of the outputs, each weighed by its sensitivity.
type Probe struct {
	// Tensors are the parameters by name. The caller adds those for Frozen.
	Tensors map[string]sym.Expr
	Trained []sym.Expr
	// Vector holds the values of Trained.
	Vector []float64
	// Seeds are the sensitivities, as further inputs.
	Frozen, Seeds *Dataset

	g       *graph.Graph
	model   Differentiable
	trained []*Variable
}

func seedName(output string) string { return "%seed " + output }

// NewProbe declares the model's parameters, and lays the sensitivities out like the model's outputs.
func NewProbe(ctx context.Context, g *graph.Graph, model Differentiable, sensitivity *Dataset, like *Variable) (*Probe, error) {
	parameters, err := model.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	p := &Probe{Tensors: map[string]sym.Expr{}, Frozen: NewDataset(), Seeds: NewDataset(), g: g, model: model}
	for _, v := range parameters.Variables {
		if v.IsCoordinate() || v.Attrs[FrozenAttr] != "" {
			p.Frozen.Set(v)
			continue
		}
		p.Tensors[v.Name] = g.Parameter(TensorShape(v))
		p.trained, p.Trained, p.Vector = append(p.trained, v), append(p.Trained, p.Tensors[v.Name]), append(p.Vector, v.Values...)
	}
	for _, port := range model.Signature().Outputs {
		if v := sensitivity.Variable(port.Name); v != nil {
			p.Seeds.Set(NewVariable(seedName(port.Name), like.Dims, like.Shape, v.SumTo(like).Values))
		}
	}
	return p, nil
}

// Term is what to add up over all points and differentiate.
func (p *Probe) Term(inputs map[string]sym.Expr) (sym.Expr, error) {
	outputs, err := p.model.Build(p.g, inputs, p.Tensors)
	term := sym.Zero
	for i, output := range outputs {
		if name := seedName(p.model.Signature().Outputs[i].Name); p.Seeds.Variable(name) != nil {
			term = sym.Add(term, sym.Mul(p.g.Input(name), output))
		}
	}
	return term, err
}

// Split cuts a gradient by Trained into variables like the parameters.
func (p *Probe) Split(gradient []float64) *Dataset {
	split := NewDataset()
	for _, v := range p.trained {
		split.Set(NewVariable(v.Name, v.Dims, v.Shape, slices.Clone(gradient[:len(v.Values)])))
		gradient = gradient[len(v.Values):]
	}
	return split
}
