package surrogate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

const modelName = "surrogate"

// Type is model "surrogate", which loads what the stage stores.
type Type struct{}

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: modelName, Doc: "What a `surrogate` stage gives. It is never declared."}
}

func notDeclared() error {
	return dsl.Errorf("", `a surrogate is a stage, not a type of model: write surrogate "NAME" { ... }`)
}

// Describe implements plugins.Type.
func (Type) Describe(plugins.DescribeRequest) (*plugins.Description, error) {
	return nil, notDeclared()
}

// New implements plugins.ModelType.
func (Type) New(context.Context, *dsl.Settings, plugins.Host) (plugins.Model, error) {
	return nil, notDeclared()
}

// nest adds a part's variables to a state, with a prefix on their names and dimensions.
func nest(state *plugins.Dataset, prefix string, part *plugins.Dataset) {
	if part == nil {
		return
	}
	for _, v := range part.Variables {
		state.Set(renamed(v, func(name string) string { return prefix + name }))
	}
}

// unnest takes out what nest put in.
func unnest(state *plugins.Dataset, prefix string) *plugins.Dataset {
	part := plugins.NewDataset()
	for _, v := range state.Variables {
		if strings.HasPrefix(v.Name, prefix) {
			part.Set(renamed(v, func(name string) string { return name[len(prefix):] }))
		}
	}
	return part
}

func renamed(v *plugins.Variable, rename func(string) string) *plugins.Variable {
	moved := *v
	moved.Name, moved.Dims = rename(v.Name), slices.Clone(v.Dims)
	for i, dim := range v.Dims {
		moved.Dims[i] = rename(dim)
	}
	return &moved
}

func basisPrefix(i int) string { return fmt.Sprintf("basis%d_", i) }

// Save implements plugins.Model.
func (m *model) Save(ctx context.Context) (saved *plugins.SavedModel, err error) {
	if m.Regressor, err = m.regressor.Save(ctx); err != nil {
		return nil, err
	}
	saved = &plugins.SavedModel{Type: modelName, State: plugins.NewDataset(plugins.NewCoordinate("residual", m.residual))}
	for i, b := range append([]*basis{m.output}, m.inputs...) {
		part := plugins.NewDataset(plugins.NewCoordinate(meanName, b.mean))
		if b.patterns != nil {
			part.Set(plugins.NewVariable(patternName, []string{modeDim, meanName}, []int{b.size(), len(b.mean)}, b.values()))
		}
		nest(saved.State, basisPrefix(i), part)
	}
	nest(saved.State, "regressor_", m.Regressor.State)
	nest(saved.State, "from_", m.inputGrid)
	nest(saved.State, "to_", m.ownGrid)
	saved.Config, err = json.Marshal(m.config)
	return saved, err
}

func (b *basis) values() []float64 { return b.patterns.RawMatrix().Data[:b.size()*len(b.mean)] }

// Load implements plugins.ModelType.
func (Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (_ plugins.Model, err error) {
	m := &model{host: host, residual: saved.State.Variable("residual").Values, inputGrid: unnest(saved.State, "from_"), ownGrid: unnest(saved.State, "to_")}
	if err := json.Unmarshal(saved.Config, &m.config); err != nil {
		return nil, err
	}
	bases := make([]*basis, 1+len(m.Described.Inputs))
	for i := range bases {
		part := unnest(saved.State, basisPrefix(i))
		bases[i] = &basis{mean: part.Variable(meanName).Values}
		if v := part.Variable(patternName); v != nil {
			bases[i].patterns = mat.NewDense(v.Shape[0], v.Shape[1], v.Values)
		}
	}
	m.output, m.inputs, m.Regressor.State = bases[0], bases[1:], unnest(saved.State, "regressor_")
	m.regressor, err = restore(ctx, host, m.Regressor)
	return m, err
}
