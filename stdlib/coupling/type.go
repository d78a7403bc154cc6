// Package coupling joins models into one: in series, side by side, or by any wiring.
package coupling

import (
	"context"
	"encoding/json"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Type is one form of coupling block.
type Type struct{ form, doc string }

const (
	serial   = "serial"
	parallel = "parallel"
	general  = "complex"
)

// Types lists the three forms.
func Types() []plugins.Type {
	return []plugins.Type{
		Type{serial, "Models that run in order. The last one's outputs are the coupling's."},
		Type{parallel, "Models that run side by side. The outputs that they all have are joined."},
		Type{general, "Models wired in any way, and trained end to end."},
	}
}

// Schema implements plugins.Type.
func (t Type) Schema() *dsl.Schema {
	part := dsl.Nested{Name: "part", Label: "name", Referable: true, Doc: "One model. Expressions name its outputs as NAME.OUTPUT.", Attributes: []dsl.Attribute{
		{Name: "model", Type: dsl.Model, Required: true, Doc: "A model, a coupling or a fitted stage."},
		{Name: "inputs", Type: dsl.MapOf(dsl.Expression), Doc: "Inputs that are expressions of the data and of other parts. The rest are read from the data by name."},
		{Name: "trainable", Type: dsl.Bool, Default: false, Doc: "Whether a model that is already fitted is trained further."},
	}}
	schema := &dsl.Schema{Kind: "coupling", Type: t.form, Doc: t.doc + " It is a model, to be fitted and used like any other."}
	switch t.form {
	case parallel:
		schema.Attributes = []dsl.Attribute{{Name: "combine", Type: dsl.String, Default: "sum", Choices: []string{"sum", "mean", "gate"},
			Doc: "How they are joined. A gate is a small network that weighs the parts at each point, from their inputs and outputs."}}
	case general:
		schema.Attributes = []dsl.Attribute{{Name: "outputs", Type: dsl.MapOf(dsl.Expression), Ordered: true,
			Doc: "The results, as expressions of the data and the parts' outputs and parameters. By default, the last part's outputs."}}
		part.Attributes = append(part.Attributes,
			dsl.Attribute{Name: "parameters", Type: dsl.Symbolic, Doc: "The part that sets this one's parameters: those that it lists as outputs, or else all. Or an expression for each of some. They are kept within their bounds."},
			dsl.Attribute{Name: "dynamic", Type: dsl.ListOf(dsl.String), Doc: "The parameters that are set anew at each step. The others are read at the end of the warm-up."},
			dsl.Attribute{Name: "replace", Type: dsl.MapOf(dsl.Expression), Doc: "Fluxes to swap inside the time loop. These expressions, and the parts that they use, see the stores at the start of the step."})
	}
	schema.Blocks = []dsl.Nested{part}
	return schema
}

// Describe implements plugins.Type.
func (t Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	w, err := t.lower(request.Settings, func(_ int, ref dsl.Ref) *plugins.Signature { return request.Model(ref) })
	if err != nil {
		return nil, err
	}
	return &plugins.Description{Model: w.signature()}, nil
}

// New implements plugins.ModelType.
func (t Type) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	var models []plugins.Model
	for _, block := range settings.Blocks("part") {
		model, err := host.Model(ctx, block.Ref("model"))
		if err != nil {
			return nil, err
		}
		models = append(models, model)
	}
	w, err := t.lower(settings, func(i int, _ dsl.Ref) *plugins.Signature { return models[i].Signature() })
	if err != nil {
		return nil, err
	}
	if p := w.part(gateName); p != nil {
		gate := nn.Default(host)
		gate.Inputs, gate.Outputs, gate.Hidden = p.declared.Inputs, p.declared.Outputs, p.declared.Hidden
		models = append(models, gate)
	}
	return assemble(w, models, host)
}

// record is a saved coupling. Its parts' states lie in one dataset, each under its name.
type record struct {
	Wiring *wiring               `json:"wiring"`
	Models []*plugins.SavedModel `json:"models"`
}

// Save implements plugins.Model.
func (c *Coupling) Save(ctx context.Context) (*plugins.SavedModel, error) {
	saved, state := record{Wiring: c.wiring}, plugins.NewDataset()
	for _, p := range c.Parts {
		model, err := nested.Save(ctx, p.model, state, p.qualify(""))
		if err != nil {
			return nil, p.blame(err)
		}
		saved.Models = append(saved.Models, model)
	}
	config, err := json.Marshal(saved)
	return &plugins.SavedModel{Type: general, Config: config, State: state}, err
}

// Load implements plugins.ModelType.
func (Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	var r record
	if err := json.Unmarshal(saved.Config, &r); err != nil {
		return nil, err
	}
	models := make([]plugins.Model, len(r.Models))
	for i, p := range r.Wiring.Parts {
		var err error
		if models[p.Position], err = nested.Load(ctx, host, r.Models[i], saved.State, p.qualify("")); err != nil {
			return nil, p.blame(err)
		}
	}
	return assemble(r.Wiring, models, host)
}
