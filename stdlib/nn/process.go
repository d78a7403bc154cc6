package nn

import (
	"context"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// NeuralProcess is model "neural_process": the conditional neural process of Garnelo et al. (2018).
type NeuralProcess struct{ MLP }

// Schema implements plugins.Type.
func (NeuralProcess) Schema() *dsl.Schema {
	head := slices.Clone(headSettings)
	head[0].Default, head[1].Doc = normalHead, "The number of distributions in a mixture; by default 1."
	return &dsl.Schema{Kind: "model", Type: "neural_process", Doc: "A conditional neural process. `train` fits it to many `tasks`, and `predict` then gives a new task's distribution " +
		"from a `context` of a few observations, in any order and without further training. Its scalers belong to it.",
		Attributes: slices.Concat(requiredPorts(), []dsl.Attribute{
			{Name: "context", Type: dsl.Integer, Default: 16.0, Min: new(1.0), Max: new(1024.0), Doc: "It is trained on contexts of every size up to this."},
			hiddenSetting(64, 64, 64), activationSetting("silu"),
		}, head)}
}

func (NeuralProcess) configOf(settings *dsl.Settings) Config {
	config := configOf(settings)
	if config.Context = settings.Int("context"); !settings.Has("components") {
		config.Head.Components = min(config.Head.Components, 1)
	}
	return config
}

// Describe implements plugins.Type.
func (p NeuralProcess) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	return describe(request.Settings, p.configOf(request.Settings), checkFilled(request.Settings, "inputs", "hidden"))
}

// New implements plugins.ModelType.
func (p NeuralProcess) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &Network{Config: p.configOf(settings), threads: host.Threads}, nil
}

func (c *Config) codeSize() int { return c.Hidden[len(c.Hidden)-1] }

// encode gives the code of one observation, from its features and its standardised outputs.
func (p *perceptron) encode(features, observed []sym.Expr) sym.Expr {
	return p.hidden("_encoder", p.Stack(slices.Concat(features, observed)...), 1, len(p.Hidden))
}

// decode gives the last layer from the mean code of a context, whose size the mean does not show.
func (p *perceptron) decode(features []sym.Expr, code, count sym.Expr) sym.Expr {
	sparseness := sym.Div(sym.One, sym.Sqrt(sym.Add(count, sym.One)))
	h := sym.Add(p.dense(1, "", p.Hidden[0], p.Stack(append(slices.Clip(features), sparseness)...)), p.dense(1, "_code", p.Hidden[0], code))
	return p.dense(len(p.Hidden)+1, "", p.Width, p.hidden("", p.activate(1, h), 2, len(p.Hidden)))
}

func (n *Network) standardised(observed map[string]sym.Expr) (values []sym.Expr) {
	for i, port := range n.Outputs {
		values = append(values, n.standard(i, observed[port.Name]))
	}
	return values
}

// inTurn carries the sum of the codes from step to step, so one pass trains on every size of context.
func (n *Network) inTurn(g *graph.Graph, inputs, parameters, observed map[string]sym.Expr) sym.Expr {
	p, features := &perceptron{Graph: g, Config: &n.Config, tensors: parameters}, wire(inputs, n.Features)
	total, count := g.State(n.codeSize(), sym.Zero), g.State(1, sym.Zero)
	g.SetNext(total, sym.Add(total, p.encode(features, n.standardised(observed))))
	g.SetNext(count, sym.Add(count, sym.One))
	return p.decode(features, sym.Mul(total, sym.Div(sym.One, sym.Max(count, sym.One))), count)
}

// codePorts are the inputs through which a neural process is told of its context: the mean code, and then the count.
func (n *Network) codePorts() []plugins.Port {
	if n.Context == 0 {
		return nil
	}
	return numbered("%code", n.codeSize()+1)
}

func (n *Network) fromCode(g *graph.Graph, inputs, parameters map[string]sym.Expr) sym.Expr {
	var rows []sym.Expr
	for _, port := range n.codePorts() {
		rows = append(rows, inputs[port.Name])
	}
	p := &perceptron{Graph: g, Config: &n.Config, tensors: parameters}
	return p.decode(wire(inputs, n.Features), g.Stack(rows[:n.codeSize()]...), rows[n.codeSize()])
}

// Summarise gives the further inputs that a neural process needs, over the dimensions of a variable, each value of which
// numbers a list of observations. The context has the inputs and outputs of those, each along the same one dimension.
func (n *Network) Summarise(ctx context.Context, context *plugins.Dataset, lists [][]int, chosen *plugins.Variable) (*plugins.Dataset, error) {
	codes, err := n.evaluate(ctx, context, n.Outputs, n.codeSize(), func(g *graph.Graph, inputs, parameters map[string]sym.Expr) (rows []sym.Expr) {
		code := (&perceptron{Graph: g, Config: &n.Config, tensors: parameters}).encode(wire(inputs, n.Features), n.standardised(inputs))
		for i := range n.codeSize() {
			rows = append(rows, g.Row(code, i))
		}
		return rows
	})
	if err != nil {
		return nil, err
	}
	summary, each := plugins.NewDataset(), make([]float64, len(lists))
	for i, port := range n.codePorts() {
		for task, points := range lists {
			if each[task] = 0; i == n.codeSize() {
				each[task] = float64(min(len(points), n.Context))
				continue
			}
			for _, at := range points {
				each[task] += codes.Variables[i].Values[at] / float64(len(points))
			}
		}
		v := plugins.NewVariable(port.Name, chosen.Dims, chosen.Shape, nil)
		for at, task := range chosen.Values {
			v.Values[at] = each[int(task)]
		}
		summary.Set(v)
	}
	return summary, nil
}
