// Package nn holds the built-in neural networks.
package nn

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// maxWeights is the most weights that one network may have.
const maxWeights = 50_000_000

// SinTanh is the activation that has sines in the first layer and tanh in the others.
const SinTanh = "sin_tanh"

var activations = map[string]func(sym.Expr) sym.Expr{
	"tanh": sym.Tanh, SinTanh: sym.Tanh, "sin": sym.Sin, "sigmoid": sym.Sigmoid, "softplus": sym.Softplus,
	"silu": func(z sym.Expr) sym.Expr { return sym.Mul(z, sym.Sigmoid(z)) },
	"gelu": func(z sym.Expr) sym.Expr { return sym.Mul(sym.Scale(0.5, z), sym.Erfc(sym.Scale(-1/math.Sqrt2, z))) },
	"relu": func(z sym.Expr) sym.Expr { return sym.Max(sym.Zero, z) },
}

// DefaultHidden are the widths of the hidden layers where a spec gives none.
var DefaultHidden = []int{20, 20, 20, 20}

// MLP is model "mlp".
type MLP struct{}

// Schema implements plugins.Type.
func (MLP) Schema() *dsl.Schema {
	var hidden []any
	for _, width := range DefaultHidden {
		hidden = append(hidden, float64(width))
	}
	return &dsl.Schema{Kind: "model", Type: "mlp", Doc: "A fully connected network. Its scalers are fitted with it, and belong to it.", Attributes: append(PortSettings(), []dsl.Attribute{
		{Name: "hidden", Type: dsl.ListOf(dsl.Integer), Default: hidden, Min: new(1.0), Max: new(8192.0), Doc: "The width of each hidden layer."},
		{Name: "activation", Type: dsl.String, Choices: slices.Sorted(maps.Keys(activations)),
			Doc: "The function after each hidden layer. By default `tanh`, or in a PINN `sin_tanh`: sines in the first layer, which learn waves far sooner, and `tanh` after it."},
	}...)}
}

// PortSettings are the `inputs` and `outputs` of a model that works point by point.
func PortSettings() []dsl.Attribute {
	return []dsl.Attribute{
		{Name: "inputs", Type: dsl.ListOf(dsl.String), Doc: "The variables that it reads. By default, the coordinates of what it is fitted to."},
		{Name: "outputs", Type: dsl.ListOf(dsl.String), Doc: "The variables that it gives. By default, the fields or targets that it is fitted to."},
	}
}

func configOf(settings *dsl.Settings) Config {
	return Config{Inputs: plugins.Ports(settings.Texts("inputs")...), Outputs: plugins.Ports(settings.Texts("outputs")...),
		Hidden: settings.Ints("hidden"), Activation: settings.Text("activation")}
}

// CheckNames refuses a name that those settings hold twice.
func CheckNames(settings *dsl.Settings) error {
	var errs []error
	var seen []string
	for _, setting := range []string{"inputs", "outputs"} {
		for _, name := range settings.Texts(setting) {
			if slices.Contains(seen, name) {
				errs = append(errs, &dsl.Error{Setting: setting, Name: name, Message: name + " is named twice among the inputs and outputs"})
			}
			seen = append(seen, name)
		}
	}
	return errors.Join(errs...)
}

// Describe implements plugins.Type.
func (MLP) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	errs := []error{CheckNames(request.Settings)}
	network := &Network{Config: configOf(request.Settings)}
	if count := CountWeights(len(network.Inputs), network.Hidden, len(network.Outputs)); count > maxWeights {
		errs = append(errs, dsl.Errorf("hidden", "these layers have %d weights, above the limit of %d", count, maxWeights))
	}
	return &plugins.Description{Model: network.Signature()}, errors.Join(errs...)
}

// New implements plugins.ModelType.
func (MLP) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &Network{Config: configOf(settings), threads: host.Threads}, nil
}

// Default is the network that a stage uses when the spec names no model.
func Default(host plugins.Host) *Network {
	return &Network{Config: Config{Hidden: DefaultHidden}, threads: host.Threads}
}

// Load implements plugins.ModelType.
func (MLP) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	network := &Network{weights: saved.State, threads: host.Threads}
	return network, json.Unmarshal(saved.Config, &network.Config)
}

// CountWeights is the number of weights and biases in a network.
func CountWeights(inputs int, hidden []int, outputs int) (count int) {
	for _, width := range append(slices.Clip(hidden), outputs) {
		count, inputs = count+(inputs+1)*width, width
	}
	return count
}
