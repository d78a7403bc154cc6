// Package operator learns maps from fields to fields: the operator stage, and the architectures that it fits.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// config is all of a model but its weights and basis.
type config struct {
	Architecture    Architecture
	Inputs, Outputs []plugins.Port
	Modes           []int
	Width, Depth    int
	Periodic        []string
	POD, Separate   bool
	Links           links

	// These are set by the first fit. Changes has, for each state, how far its scaled values move in a step.
	Axes                      []axis
	Clock                     clock
	InputScales, OutputScales []scaler
	Changes                   []float64

	// Problem is set if the outputs are made to meet its conditions, and Ghosts if they were fitted to its equations too.
	Problem *dsl.Problem `json:",omitempty"`
	Ghosts  bool
	// Conserved gives outputs the expressions whose totals they share, in which each point counts by Measure.
	Conserved map[string]sym.Expr `json:",omitempty"`
	Measure   *sym.Expr           `json:",omitempty"`
}

type model struct {
	config
	weights, basis []float64
	// linked holds the variables that join the points.
	linked  *plugins.Dataset
	threads func() int
}

// hasStates reports whether the outputs are also inputs, so that each step starts from the one before.
func hasStates(inputs []plugins.Port) bool {
	return slices.ContainsFunc(inputs, func(p plugins.Port) bool { return p.Initial })
}

func (c *config) runsThroughTime() bool { return c.Architecture == ConvLSTM || hasStates(c.Inputs) }

// firstStep is the first time that the model works out: states are given at the very first.
func firstStep(inputs []plugins.Port) int {
	if hasStates(inputs) {
		return 1
	}
	return 0
}

func portAt(ports []plugins.Port, name string) int {
	return slices.IndexFunc(ports, func(p plugins.Port) bool { return p.Name == name })
}

// Signature implements plugins.Model.
func (m *model) Signature() *plugins.Signature {
	return &plugins.Signature{Inputs: m.Inputs, Outputs: m.Outputs, Ready: m.weights != nil, Layers: m.Depth,
		Stateful: m.runsThroughTime(), Operator: string(m.Architecture), Links: m.Links.names()}
}

// Connect implements plugins.Connected.
func (m *model) Connect(data *plugins.Dataset) { m.linked = data }

// Save implements plugins.Model.
func (m *model) Save(context.Context) (*plugins.SavedModel, error) {
	text, err := json.Marshal(m.config)
	state := plugins.NewDataset(plugins.NewVariable("weights", []string{"weight"}, []int{len(m.weights)}, m.weights))
	if m.basis != nil {
		state.Set(plugins.NewVariable("basis", []string{"entry"}, []int{len(m.basis)}, m.basis))
	}
	return &plugins.SavedModel{Type: string(m.Architecture), Config: text, State: state}, err
}

// Predict implements plugins.Model. Every dimension that is not the grid's, or the time that it runs through, counts samples.
func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if m.weights == nil {
		return nil, errors.New("the model must be fitted by an operator stage before it predicts")
	}
	data, err := m.samplesOf(inputs)
	if err != nil {
		return nil, err
	}
	all := plugins.Positions(data.count)
	for _, sample := range all {
		if err := m.checkStart(data, sample); err != nil {
			return nil, err
		}
	}
	pool := compute.NewPool(m.threads)
	defer pool.Close()
	r, err := newRunner[float64](m, task{data: data, batch: min(defaultBatch, max(data.count, 1))}, 0, pool)
	if err != nil {
		return nil, err
	}
	outputs := plugins.NewDataset()
	for _, port := range m.Outputs {
		v := plugins.NewVariable(port.Name, data.dims, data.shape, nil)
		if outputs.Set(v); hasStates(m.Inputs) {
			copy(v.Values, data.inputs[portAt(m.Inputs, port.Name)])
		}
	}
	return outputs, r.rollOut(ctx, m.weights, all, func(frame int, scaled, _ [][]float64) {
		for o, scale := range m.OutputScales {
			values := data.field(outputs.Variables[o].Values, frame)
			for i, value := range scaled[o] {
				values[i] = scale.Mean + scale.Deviation*value
			}
		}
	})
}
