package nn

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Recurrent is a type of network that runs through time. No output depends on a later input than its own step's.
type Recurrent struct {
	MLP
	name, doc string
	size      float64
}

// RecurrentTypes lists them.
func RecurrentTypes() []plugins.Type {
	return []plugins.Type{
		Recurrent{name: "lstm", size: 64, doc: "A long short-term memory network."},
		Recurrent{name: "gru", size: 64, doc: "A network of gated recurrent units."},
		Recurrent{name: "ea_lstm", size: 64, doc: "An entity-aware LSTM, whose input gate is set by the inputs that do not vary in time."},
		Recurrent{name: "mc_lstm", size: 16, doc: "A mass-conserving LSTM. Its one output, its losses and what it stores add up to its first input."},
		Recurrent{name: "transformer", size: 32, doc: "One block of causal attention over the last four steps and running means of up to 256."},
	}
}

// Schema implements plugins.Type.
func (r Recurrent) Schema() *dsl.Schema {
	attributes := []dsl.Attribute{
		{Name: "inputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that it reads. Those without a time dimension are static attributes."},
		{Name: "outputs", Type: dsl.ListOf(dsl.String), Doc: "The variables that it gives. By default, the targets that it is fitted to, or the parameters that it is asked to set."},
		{Name: "hidden", Type: dsl.Integer, Default: r.size, Min: new(4.0), Max: new(32 * r.size), Doc: "The number of units."},
	}
	if r.name != "mc_lstm" {
		attributes = append(attributes, dsl.Attribute{Name: "dropout", Type: dsl.Number, Default: 0.3, Min: new(0.0), Max: new(0.9), Doc: "The share of the units that the output does not see at a step of training."})
		attributes = append(attributes, headSettings...)
	}
	return &dsl.Schema{Kind: "model", Type: r.name, Doc: r.doc + " It runs through time, and its scalers belong to it.", Attributes: attributes}
}

func (r Recurrent) configOf(settings *dsl.Settings) Config {
	config := configOf(settings)
	config.Cell, config.Hidden = r.name, []int{settings.Int("hidden")}
	return config
}

// Describe implements plugins.Type.
func (r Recurrent) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	network := &Network{Config: r.configOf(request.Settings)}
	errs := []error{CheckNames(request.Settings), checkHead(request.Settings)}
	if len(network.Inputs) == 0 {
		errs = append(errs, dsl.Errorf("inputs", "the network needs at least one input"))
	}
	if r.name == "mc_lstm" && len(network.Outputs) > 1 {
		errs = append(errs, dsl.Errorf("outputs", "a mass-conserving network has one output"))
	}
	return &plugins.Description{Model: network.Signature()}, errors.Join(errs...)
}

// New implements plugins.ModelType.
func (r Recurrent) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &Network{Config: r.configOf(settings), threads: host.Threads}, nil
}

// prepareCell notes which inputs are static, and makes a mass-conserving network's output its flow of mass.
func (n *Network) prepareCell(request plugins.FitRequest) error {
	time := period.Time(request.Inputs)
	if time == nil {
		return dsl.Errorf("data", "the network runs through time, and its inputs have no time coordinate")
	}
	for _, port := range n.Inputs {
		if !slices.Contains(request.Inputs.Variable(port.Name).Dims, time.Dims[0]) {
			n.Static = append(n.Static, port.Name)
		}
	}
	if n.Cell == "ea_lstm" && n.Static == nil {
		return dsl.Errorf("model", "an entity-aware LSTM needs some inputs that do not vary in time")
	}
	if n.Cell != "mc_lstm" {
		return nil
	}
	if len(n.Outputs) != 1 {
		return dsl.Errorf("model", "a mass-conserving network has one output, and cannot set parameters")
	}
	if slices.Min(request.Inputs.Variable(n.Inputs[0].Name).Values) < 0 {
		return dsl.Errorf("model", "the first input of a mass-conserving network is its mass, but %s has negative values", n.Inputs[0].Name)
	}
	flow, err := (&plugins.Variable{Name: n.Inputs[0].Name, Units: n.Inputs[0].Units, Values: []float64{1}}).In(n.Outputs[0].Units)
	if err != nil {
		return dsl.Errorf("model", "the output of a mass-conserving network is the same quantity as its first input: %v", err)
	}
	n.Heads = []sym.Expr{sym.Scale(flow.Values[0], Raw(0))}
	return nil
}
