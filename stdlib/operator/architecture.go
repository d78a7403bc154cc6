package operator

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Architecture is a type of model that maps fields to fields.
type Architecture string

// The architectures.
const (
	FNO      Architecture = "fno"
	Wavelet  Architecture = "wavelet"
	DeepONet Architecture = "deeponet"
	UNet     Architecture = "unet"
	ConvLSTM Architecture = "convlstm"
	Graph    Architecture = "graph"
)

// design is what sets an architecture apart.
type design struct {
	doc, layers  string
	width, depth float64
	own          []dsl.Attribute
	// body maps the scaled inputs to the scaled outputs, each a column.
	body func(n *network, inputs []sym.Expr) []sym.Expr
}

func (a Architecture) design() design {
	const layers, anyGrid = "The number of layers.", " An `operator` stage fits it on an evenly spaced grid of one to three dimensions, and it then predicts at any resolution."
	const ownGrid = " An `operator` stage fits it on an evenly spaced grid of one to three dimensions. Other resolutions are interpolated to and from that one."
	grid := func(own ...dsl.Attribute) []dsl.Attribute {
		return append(own, dsl.Attribute{Name: "periodic", Type: dsl.ListOf(dsl.String), Doc: "The dimensions that wrap around, so that the first point follows the last. Those of the stage's `problem` need not be listed."})
	}
	modes := func(doc string) dsl.Attribute {
		return dsl.Attribute{Name: "modes", Type: dsl.ListOf(dsl.Integer), Min: new(1.0), Max: new(1024.0), Doc: doc}
	}
	switch a {
	case Wavelet:
		return design{"A wavelet neural operator, which mixes the channels of each Daubechies wavelet." + anyGrid, layers, 32, 4,
			grid(modes("How many wavelets are kept, rounded down to a power of two: one count, or one for each dimension of the grid. By default two thirds of the points, up to 32, 16 or 8 in one, two or three dimensions.")), (*network).waveletOperator}
	case DeepONet:
		return design{"A deep operator network: a branch network of the inputs weighs basis functions of position." + anyGrid, "The number of layers of each network.", 64, 4, grid(
			dsl.Attribute{Name: "basis", Type: dsl.String, Default: "trunk", Choices: []string{"trunk", "pod"}, Doc: "The `width` basis functions: those that a trunk network learns, or the leading modes of the training targets."},
			dsl.Attribute{Name: "branches", Type: dsl.String, Default: "joint", Choices: []string{"joint", "separate"}, Doc: "One branch for all the inputs, or one for each, whose results are multiplied."}), (*network).deepONet}
	case UNet:
		return design{"A U-Net of convolutions three points wide." + ownGrid, "The number of levels. Each has half the points along an axis, and twice the channels, of the one before.", 16, 3, grid(), (*network).uNet}
	case ConvLSTM:
		return design{"A convolutional LSTM, which runs through time." + ownGrid, layers, 16, 1, grid(), (*network).convLSTM}
	case Graph:
		return design{"A graph neural operator, which passes messages between scattered points, the nodes of a mesh, or the gauges of a river. An `operator` stage fits it, and it then predicts on other points.",
			"The number of layers, which is how many links a message can cross.", 32, 4, linkSettings, (*network).graphOperator}
	}
	return design{"A Fourier neural operator." + anyGrid, layers, 32, 4,
		grid(modes("How many wavenumbers are kept, counting zero: one count, or one for each dimension of the grid. By default a third of the points, up to 16, 12 or 6 in one, two or three dimensions.")), (*network).fourierOperator}
}

// Schema implements plugins.Type.
func (a Architecture) Schema() *dsl.Schema {
	d := a.design()
	return &dsl.Schema{Kind: "model", Type: string(a), Doc: d.doc, Attributes: append([]dsl.Attribute{
		{Name: "inputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that it reads: fields, or numbers for each sample."},
		{Name: "outputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The fields that it gives. If they are inputs too, it steps them through time from their first values."},
		{Name: "width", Type: dsl.Integer, Default: d.width, Min: new(1.0), Max: new(512.0), Doc: "The channels of each layer, rounded up to a multiple of 16."},
		{Name: "depth", Type: dsl.Integer, Default: d.depth, Min: new(1.0), Max: new(32.0), Doc: d.layers},
	}, d.own...)}
}

func (a Architecture) configOf(settings *dsl.Settings) config {
	c := config{Architecture: a, Inputs: plugins.Ports(settings.Texts("inputs")...), Outputs: plugins.Ports(settings.Texts("outputs")...),
		Modes: settings.Ints("modes"), Width: kernel.Padded(settings.Int("width")), Depth: settings.Int("depth"), Periodic: settings.Texts("periodic"),
		POD: settings.Text("basis") == "pod", Separate: settings.Text("branches") == "separate", Links: linksOf(settings)}
	for i, port := range c.Inputs {
		c.Inputs[i].Initial = slices.Contains(settings.Texts("outputs"), port.Name)
	}
	return c
}

// Describe implements plugins.Type.
func (a Architecture) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	var errs []error
	c := a.configOf(request.Settings)
	for _, setting := range []string{"inputs", "outputs"} {
		names := request.Settings.Texts(setting)
		if len(names) == 0 {
			errs = append(errs, dsl.Errorf(setting, "name at least one variable"))
		}
		for i, name := range names {
			if slices.Contains(names[:i], name) {
				errs = append(errs, dsl.Errorf(setting, "%s is named twice", name))
			} else if setting == "outputs" && hasStates(c.Inputs) && !slices.Contains(request.Settings.Texts("inputs"), name) {
				errs = append(errs, dsl.Errorf(setting, "other outputs are inputs too, and so are stepped through time. List %s among the inputs as well", name))
			}
		}
	}
	if a == Graph {
		errs = append(errs, checkLinkSettings(request.Settings))
	}
	return &plugins.Description{Model: (&model{config: c}).Signature()}, errors.Join(errs...)
}

// New implements plugins.ModelType.
func (a Architecture) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &model{config: a.configOf(settings), threads: host.Threads}, nil
}

// Load implements plugins.ModelType.
func (Architecture) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	m := &model{weights: saved.State.Variable("weights").Values, threads: host.Threads}
	if basis := saved.State.Variable("basis"); basis != nil {
		m.basis = basis.Values
	}
	return m, json.Unmarshal(saved.Config, &m.config)
}
