// Package regress holds the models that have a fitting rule of their own: ridge regression,
// Gaussian processes, random forests and support-vector regression.
package regress

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Type is one kind of regressor.
type Type struct {
	name, doc  string
	attributes []dsl.Attribute
	// rule gives the kind's rule with the given settings, which may be empty.
	rule func(*dsl.Settings) rule
}

// Types are the regressors.
func Types() []plugins.Type {
	return []plugins.Type{ridgeType(), GaussianProcess(), forestType(), supportVectorType()}
}

// Schema implements plugins.Type.
func (t Type) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: t.name, Doc: t.doc + " Inputs and targets are standardised by scalers that belong to the model.", Attributes: slices.Concat(nn.PortSettings(), t.attributes)}
}

// Describe implements plugins.Type.
func (t Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	return &plugins.Description{Model: t.declared(request.Settings, nil).Signature()}, nn.CheckNames(request.Settings)
}

func (t Type) declared(settings *dsl.Settings, host plugins.Host) *Model {
	return &Model{name: t.name, host: host,
		config: config{Inputs: plugins.Ports(settings.Texts("inputs")...), Outputs: plugins.Ports(settings.Texts("outputs")...), Rule: t.rule(settings)}}
}

// New implements plugins.ModelType.
func (t Type) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return t.declared(settings, host), nil
}

// Default is the regressor with no setting changed.
func (t Type) Default(host plugins.Host) *Model {
	settings := dsl.NewSettings()
	for _, attribute := range t.attributes {
		if attribute.Default != nil {
			settings.Set(attribute.Name, attribute.Default)
		}
	}
	return t.declared(settings, host)
}

// Load implements plugins.ModelType.
func (t Type) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	m := t.Default(host)
	if err := json.Unmarshal(saved.Config, &m.config); err != nil {
		return nil, err
	}
	for i := range m.Groups {
		m.Groups[i].state = stateOf(saved.State, i)
	}
	return m, nil
}

// Save implements plugins.Model.
func (m *Model) Save(context.Context) (*plugins.SavedModel, error) {
	saved := &plugins.SavedModel{Type: m.name, State: plugins.NewDataset()}
	for i, g := range m.Groups {
		for _, name := range slices.Sorted(maps.Keys(g.state)) {
			raw, name := g.state[name].RawMatrix(), prefix(i)+name
			saved.State.Set(plugins.NewVariable(name, []string{name + "_row", name + "_column"}, []int{raw.Rows, raw.Cols}, raw.Data[:raw.Rows*raw.Cols]))
		}
	}
	var err error
	saved.Config, err = json.Marshal(m.config)
	return saved, err
}
