package surrogate

import (
	"context"
	"encoding/json"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/internal/undeclared"
)

const modelName = "surrogate"

// Type is model "surrogate", which loads what the stage stores.
type Type struct{ undeclared.Model }

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return undeclared.Schema(modelName, "What a `surrogate` stage gives.")
}

func basisPrefix(i int) string { return fmt.Sprintf("basis%d_", i) }

// Save implements plugins.Model.
func (m *model) Save(ctx context.Context) (saved *plugins.SavedModel, err error) {
	saved = &plugins.SavedModel{Type: modelName, State: plugins.NewDataset(plugins.NewCoordinate("residual", m.residual))}
	for i, b := range append([]*basis{m.output}, m.inputs...) {
		part := plugins.NewDataset(plugins.NewCoordinate(meanName, b.mean))
		if b.patterns != nil {
			part.Set(plugins.NewVariable(patternName, []string{modeDim, meanName}, []int{b.size(), len(b.mean)}, b.values()))
		}
		nested.Pack(saved.State, part, basisPrefix(i))
	}
	if m.Regressor, err = nested.Save(ctx, m.regressor, saved.State, "regressor_"); err != nil {
		return nil, err
	}
	nested.Pack(saved.State, m.inputGrid, "from_")
	nested.Pack(saved.State, m.ownGrid, "to_")
	saved.Config, err = json.Marshal(m.config)
	return saved, err
}

func (b *basis) values() []float64 { return b.patterns.RawMatrix().Data[:b.size()*len(b.mean)] }

// Load implements plugins.ModelType.
func (Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (_ plugins.Model, err error) {
	m := &model{host: host, residual: saved.State.Variable("residual").Values, inputGrid: nested.Unpack(saved.State, "from_"), ownGrid: nested.Unpack(saved.State, "to_")}
	if err := json.Unmarshal(saved.Config, &m.config); err != nil {
		return nil, err
	}
	bases := make([]*basis, 1+len(m.Described.Inputs))
	for i := range bases {
		part := nested.Unpack(saved.State, basisPrefix(i))
		bases[i] = &basis{mean: part.Variable(meanName).Values}
		if v := part.Variable(patternName); v != nil {
			bases[i].patterns = mat.NewDense(v.Shape[0], v.Shape[1], v.Values)
		}
	}
	m.output, m.inputs, m.Regressor.State = bases[0], bases[1:], nested.Unpack(saved.State, "regressor_")
	m.regressor, err = nested.Restore(ctx, host, m.Regressor)
	return m, err
}
