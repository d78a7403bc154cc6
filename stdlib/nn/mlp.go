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
	return &dsl.Schema{Kind: "model", Type: "mlp", Doc: "A fully connected network. Its scalers are fitted with it, and belong to it.", Attributes: slices.Concat(PortSettings(), []dsl.Attribute{
		hiddenSetting(DefaultHidden...),
		{Name: "activation", Type: dsl.String, Choices: slices.Sorted(maps.Keys(activations)),
			Doc: "The function after each hidden layer. By default `tanh`, or in a PINN `sin_tanh`: sines in the first layer, which learn waves far sooner, and `tanh` after it."},
		{Name: "architecture", Type: dsl.String, Default: "plain", Choices: []string{"plain", Residual, Separable},
			Doc: "`residual` is a PirateNet, which trains at any depth: after the first hidden layer come gated blocks of three. " +
				"`separable` gives each input hidden layers of its own and multiplies their last ones, which suits many dimensions."},
		{Name: "fourier", Type: dsl.Number, Min: new(1e-3), Max: new(1e4), Doc: "Make the first hidden layer Fourier features, with about this many waves across each input."},
		{Name: "dropout", Type: dsl.Number, Min: new(0.0), Max: new(0.9), Doc: "The share of each hidden layer's units that is silenced at a step of training. An `ensemble` with `draws` keeps it on."},
	}, headSettings, constraintSettings)}
}

func hiddenSetting(widths ...int) dsl.Attribute {
	var hidden []any
	for _, width := range widths {
		hidden = append(hidden, float64(width))
	}
	return dsl.Attribute{Name: "hidden", Type: dsl.ListOf(dsl.Integer), Default: hidden, Min: new(1.0), Max: new(8192.0), Doc: "The width of each hidden layer."}
}

func activationSetting(usual string) dsl.Attribute {
	return dsl.Attribute{Name: "activation", Type: dsl.String, Default: usual, Choices: slices.Sorted(maps.Keys(activations)), Doc: "The function after each hidden layer."}
}

// requiredPorts is PortSettings for a model that must name its inputs.
func requiredPorts() []dsl.Attribute {
	return []dsl.Attribute{{Name: "inputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that it reads."}, PortSettings()[1]}
}

// checkFilled refuses empty lists.
func checkFilled(settings *dsl.Settings, names ...string) (err error) {
	for _, name := range names {
		if len(dsl.Get[[]any](settings, name)) == 0 {
			err = errors.Join(err, dsl.Errorf(name, "%s needs at least one entry", name))
		}
	}
	return err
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
		Hidden: settings.Ints("hidden"), Activation: settings.Text("activation"), Architecture: settings.Text("architecture"), Fourier: settings.Number("fourier"),
		Dropout: settings.Number("dropout"), Head: headOf(settings), Constraints: constraintsOf(settings)}
}

// CheckNames refuses a name that those settings hold twice.
func CheckNames(settings *dsl.Settings) error {
	var errs []error
	var seen []string
	for _, setting := range []string{"inputs", "conditions", "outputs"} {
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
	config, err := configOf(request.Settings), checkConstraints(request.Settings)
	if config.Constraints != nil && (config.Dropout > 0 || config.Head.Kind != "") {
		err = errors.Join(err, dsl.Errorf("", "a network with constraints takes no head or dropout. Give it intervals with an ensemble or a conformal model"))
	}
	return describe(request.Settings, config, err)
}

// describe checks a network that works point by point, beside any mistake already found.
func describe(settings *dsl.Settings, config Config, found error) (*plugins.Description, error) {
	errs := []error{found, CheckNames(settings), checkHead(settings)}
	network := &Network{Config: config}
	if err := network.checkHidden(); err != nil {
		network.Architecture, errs = "", append(errs, err)
	}
	if count := WeightsIn(network.Signature(), len(network.Inputs), len(network.Inputs), len(network.Outputs)); count > maxWeights {
		errs = append(errs, dsl.Errorf("hidden", "these layers have %d weights, above the limit of %d", count, maxWeights))
	}
	return &plugins.Description{Model: network.Signature()}, errors.Join(errs...)
}

func (c *Config) checkHidden() error {
	switch depth := len(c.Hidden); {
	case c.Architecture == Residual && (depth < 2 || depth%blockLayers != 1 || slices.Min(c.Hidden) != slices.Max(c.Hidden)):
		return dsl.Errorf("hidden", "a residual network has one layer and then blocks of three, all of one width: 4, 7 or 10 layers, and so on")
	case c.Architecture == Separable && depth < 2:
		return dsl.Errorf("hidden", "a separable network needs two hidden layers or more, of which the last is the rank")
	case c.Fourier > 0 && depth == 0:
		return dsl.Errorf("hidden", "Fourier features need a hidden layer")
	}
	return nil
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
