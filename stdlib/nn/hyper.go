package nn

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Hypernetwork is model "hypernetwork".
type Hypernetwork struct{ MLP }

// Schema implements plugins.Type.
func (Hypernetwork) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: "hypernetwork", Doc: "A fully connected network whose weights are given by a second network, from numbers that describe the task. Its scalers belong to it.",
		Attributes: slices.Concat(requiredPorts(), []dsl.Attribute{
			{Name: "conditions", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that describe a task, from which the weights are made."},
			hiddenSetting(20, 20),
			{Name: "generator", Type: dsl.ListOf(dsl.Integer), Default: []any{16.0, 4.0}, Min: new(1.0), Max: new(256.0),
				Doc: "The hidden layers of the network that makes the weights. The last is the number of directions in which they can vary."},
			activationSetting("tanh"),
		}, headSettings)}
}

func (Hypernetwork) configOf(settings *dsl.Settings) Config {
	config := configOf(settings)
	config.Generator = append([]int{len(settings.Texts("conditions"))}, settings.Ints("generator")...)
	config.Inputs = append(config.Inputs, plugins.Ports(settings.Texts("conditions")...)...)
	return config
}

// Describe implements plugins.Type.
func (h Hypernetwork) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	return describe(request.Settings, h.configOf(request.Settings), checkFilled(request.Settings, "inputs", "conditions", "generator"))
}

// New implements plugins.ModelType.
func (h Hypernetwork) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &Network{Config: h.configOf(settings), threads: host.Threads}, nil
}

// generated gives the last layer of a hypernetwork. The generator's own last layer is linear, so each matrix is a weighted sum of a few
// fixed ones. Multiplying by those in turn is the same, and needs no matrix for each point. The generator counts as one layer, after the others.
func (p *perceptron) generated(features []sym.Expr) sym.Expr {
	first, depth := len(features)-p.Generator[0], len(p.Hidden)
	code, h := p.Stack(features[first:]...), p.Stack(features[:first]...)
	for i, width := range p.Generator[1:] {
		code = sym.Tanh(p.dense(depth+2, branchName(i), width, code))
	}
	rank := p.Generator[len(p.Generator)-1]
	for i, width := range append(slices.Clip(p.Hidden), p.Width) {
		z := p.dense(i+1, "", width, h)
		for k := range rank {
			z = sym.Add(z, sym.Mul(sym.Scale(1/math.Sqrt(float64(rank)), p.Row(code, k)), p.dense(i+1, "_direction"+strconv.Itoa(k+1), width, h)))
		}
		if h = z; i < depth {
			h = p.activate(i+1, z)
		}
	}
	return h
}
