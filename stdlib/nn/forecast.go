package nn

import (
	"context"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/probability"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// scaler is the mean and the spread with which Prepare standardised an output.
func (n *Network) scaler(output int) (mean, spread float64) {
	mean, _ = sym.Substitute(n.Heads[output], map[sym.Expr]sym.Expr{Raw(output): sym.Zero}).Value()
	spread, _ = sym.Partial(n.Heads[output], Raw(output)).Value()
	return mean, spread
}

// Spread is that with which a fitted network standardised an output, or zero if it did not.
func (n *Network) Spread(output string) (spread float64) {
	if i := slices.Index(plugins.PortNames(n.Outputs), output); i >= 0 && i < len(n.Heads) {
		_, spread = n.scaler(i)
	}
	return spread
}

func (n *Network) standard(output int, value sym.Expr) sym.Expr {
	mean, spread := n.scaler(output)
	return sym.Scale(1/spread, sym.Sub(value, sym.Const(mean)))
}

// distributions gives each output, and the parameters of its head, from the last layer.
func (n *Network) distributions(g *graph.Graph, last sym.Expr) (outputs []sym.Expr, parameters [][]sym.Expr) {
	for i := range n.Outputs {
		raw := make([]sym.Expr, n.Head.width())
		for j := range raw {
			raw[j] = g.Row(last, i*len(raw)+j)
		}
		parameters = append(parameters, n.Head.parameters(raw))
		outputs = append(outputs, sym.Substitute(n.Heads[i], map[sym.Expr]sym.Expr{Raw(i): n.Head.centre(parameters[i])}))
	}
	return outputs, parameters
}

// BuildScored is Build for a network with a head. It also gives the loss of each output that is observed.
// A neural process takes the steps of a scan as one task's points, and predicts each from those before it.
func (n *Network) BuildScored(g *graph.Graph, inputs, parameters, observed map[string]sym.Expr) (outputs []sym.Expr, losses map[string]sym.Expr) {
	var last sym.Expr
	if n.Context > 0 {
		last = n.inTurn(g, inputs, parameters, observed)
	} else {
		last = n.BuildRaw(g, inputs, parameters)
	}
	outputs, distributions := n.distributions(g, last)
	losses = map[string]sym.Expr{}
	for i, port := range n.Outputs {
		if value, ok := observed[port.Name]; ok {
			losses[port.Name] = n.Head.loss(distributions[i], n.standard(i, value))
		}
	}
	return outputs, losses
}

// view is a network with other inputs and outputs.
type view struct {
	*Network
	signature *plugins.Signature
	build     func(g *graph.Graph, inputs, parameters map[string]sym.Expr) []sym.Expr
}

func (v view) Signature() *plugins.Signature { return v.signature }

func (v view) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	return v.build(g, inputs, parameters), nil
}

// evaluate gives the count rows that build writes, from the network's inputs and some more.
func (n *Network) evaluate(ctx context.Context, data *plugins.Dataset, more []plugins.Port, count int, build func(*graph.Graph, map[string]sym.Expr, map[string]sym.Expr) []sym.Expr) (*plugins.Dataset, error) {
	return n.run(ctx, view{n, &plugins.Signature{Inputs: slices.Concat(n.Inputs, more), Outputs: numbered("%column", count)}, build}, data)
}

func (n *Network) run(ctx context.Context, model plugins.Differentiable, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if n.Cell != "" {
		return sequence.Predict(ctx, model, inputs, n.threads)
	}
	return pointwise.Predict(ctx, model, inputs, n.threads)
}

func numbered(name string, count int) (ports []plugins.Port) {
	for i := range count {
		ports = append(ports, plugins.Port{Name: dsl.Component(name, i)})
	}
	return ports
}

// Forecast implements probability.Forecaster, for a network that has a head or is Sampled.
func (n *Network) Forecast(ctx context.Context, inputs *plugins.Dataset) (*probability.Forecast, error) {
	noises, each := n.noises, 1
	if noises == nil {
		noises = []sym.Expr{sym.Zero}
	}
	if n.Head.Kind != "" {
		each += n.Head.width()
	}
	results, err := n.evaluate(ctx, inputs, n.codePorts(), len(noises)*len(n.Outputs)*each, func(g *graph.Graph, inputs, parameters map[string]sym.Expr) (rows []sym.Expr) {
		for _, last := range n.lastLayers(g, inputs, parameters, noises) {
			outputs, distributions := n.distributions(g, last)
			for i, output := range outputs {
				if rows = append(rows, output); n.Head.Kind != "" {
					mean, spread := n.scaler(i)
					rows = append(rows, n.Head.unscaled(distributions[i], mean, spread)...)
				}
			}
		}
		return rows
	})
	if err != nil {
		return nil, err
	}
	f, like := &probability.Forecast{Outputs: plugins.NewDataset(), Laws: map[string]probability.Law{}}, results.Variables[0]
	for i, port := range n.Outputs {
		var centres [][]float64
		var draws probability.Mixture
		for draw := range noises {
			var columns [][]float64
			for _, v := range results.Variables[(draw*len(n.Outputs)+i)*each:][:each] {
				columns = append(columns, v.Values)
			}
			if centres = append(centres, columns[0]); n.Head.Kind != "" {
				draws.Parts = append(draws.Parts, n.Head.law(columns[1:]))
			}
		}
		if f.Laws[port.Name] = draws; draws.Parts == nil {
			f.Laws[port.Name] = probability.Spread(centres)
		}
		f.Outputs.Set(plugins.NewVariable(port.Name, like.Dims, like.Shape, probability.Mean(centres)))
	}
	return f, nil
}

// Variances implements plugins.Uncertain.
func (n *Network) Variances(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	return probability.Variances(ctx, n, inputs)
}
