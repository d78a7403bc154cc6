package calibrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/internal/undeclared"
	"github.com/thalweg/thalweg/stdlib/predict"
)

const (
	tableType = "calibrated"
	// eachPrefix tells the table's own variables from those of its model's state.
	eachPrefix = "each."
)

// Table is model "calibrated", which loads a model together with its parameters for each entry of a dimension.
type Table struct{ undeclared.Model }

// Schema implements plugins.Type.
func (Table) Schema() *dsl.Schema {
	return undeclared.Schema(tableType, "What a model becomes when it is calibrated `per` a dimension.")
}

// Load implements plugins.ModelType.
func (Table) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	inner := &plugins.SavedModel{State: plugins.NewDataset(slices.DeleteFunc(slices.Clone(saved.State.Variables), func(v *plugins.Variable) bool {
		return strings.HasPrefix(v.Name, eachPrefix)
	})...)}
	if err := json.Unmarshal(saved.Config, inner); err != nil {
		return nil, err
	}
	model, err := nested.Restore(ctx, host, inner)
	if err != nil {
		return nil, err
	}
	return newTable(model.(plugins.Parametric), nested.Unpack(saved.State, eachPrefix)), nil
}

// table runs a model once for each entry of a dimension, with that entry's parameters.
type table struct {
	model plugins.Parametric
	// each has the parameters, and labels is their coordinate.
	each   *plugins.Dataset
	labels *plugins.Variable
}

func newTable(model plugins.Parametric, each *plugins.Dataset) *table {
	return &table{model, each, each.Variable(each.Variables[0].Dims[0])}
}

func tableSignature(model *plugins.Signature, labels *plugins.Variable) *plugins.Signature {
	others := slices.DeleteFunc(slices.Clone(model.Batch), func(v *plugins.Variable) bool { return v.Name == labels.Name })
	return &plugins.Signature{Inputs: model.Inputs, Outputs: model.Outputs, Ready: true, Stateful: model.Stateful,
		Domain: model.Domain, Gaps: model.Gaps, Batch: append(others, labels)}
}

func (t *table) Signature() *plugins.Signature { return tableSignature(t.model.Signature(), t.labels) }

func (t *table) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	wanted := inputs.Variable(t.labels.Name)
	if wanted == nil || len(wanted.Dims) > 1 {
		return nil, dsl.Errorf("data", "the model was fitted for each %s, so the data must say which it is", t.labels.Name)
	}
	positions, err := t.labels.Locate(wanted)
	if err != nil {
		return nil, err
	}
	if at := slices.Index(positions, plugins.Gap); at >= 0 {
		return nil, dsl.Errorf("data", "the model was fitted for each %s, and has not seen %s", t.labels.Name, wanted.Label(at))
	}
	outputs := plugins.NewDataset()
	dims, shape := plugins.Dims(append([]*plugins.Variable{wanted}, inputs.Variables...)...)
	for _, port := range t.model.Signature().Outputs {
		outputs.Set(&plugins.Variable{Name: port.Name, Dims: dims, Shape: shape})
	}
	for i, at := range positions {
		parameters, part, partShape := plugins.NewDataset(), inputs, slices.Clone(shape)
		for _, v := range t.each.Variables {
			if v != t.labels {
				parameters.Set(plugins.NewScalar(v.Name, v.Values[at]))
			}
		}
		if len(wanted.Dims) == 1 {
			part, partShape[0] = inputs.Take(wanted.Dims[0], []int{i}), 1
		}
		given, err := predict.RunWith(ctx, t.model, parameters, part)
		if err != nil {
			return nil, fmt.Errorf("for %s = %s: %w", wanted.Name, wanted.Label(i), err)
		}
		for _, v := range outputs.Variables {
			piece := given.Variable(v.Name)
			v.Values, v.Units, v.Attrs = append(v.Values, piece.Broadcast(dims, partShape).Values...), piece.Units, piece.Attrs
		}
	}
	return outputs, nil
}

func (t *table) Save(ctx context.Context) (*plugins.SavedModel, error) {
	inner, err := t.model.Save(ctx)
	if err != nil {
		return nil, err
	}
	each := plugins.NewDataset()
	nested.Pack(each, t.each, eachPrefix)
	config, err := json.Marshal(inner)
	return &plugins.SavedModel{Type: tableType, Config: config, State: inner.Joined(each).State}, err
}
