package surrogate

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/regress"
	"github.com/thalweg/thalweg/stdlib/train"
)

// tableOf names some columns, as a regressor takes them.
func tableOf(prefix string, columns [][]float64) *plugins.Dataset {
	table := plugins.NewDataset()
	for j, column := range columns {
		table.Set(plugins.NewVariable(fmt.Sprint(prefix, j+1), []string{"sample"}, []int{len(column)}, column))
	}
	return table
}

func columnsOf(m *mat.Dense) [][]float64 {
	columns := make([][]float64, m.RawMatrix().Cols)
	for j := range columns {
		columns[j] = mat.Col(nil, j, m)
	}
	return columns
}

// coefficientsFrom runs a regressor's Predict or Variances.
func coefficientsFrom(ctx context.Context, run func(context.Context, *plugins.Dataset) (*plugins.Dataset, error), features [][]float64, modes int) (*mat.Dense, error) {
	outputs, err := run(ctx, tableOf("input", features))
	if err != nil {
		return nil, err
	}
	coefficients := mat.NewDense(len(features[0]), modes, nil)
	for k := range modes {
		v := outputs.Variable(fmt.Sprint(modeDim, k+1))
		if v == nil || len(v.Values) != len(features[0]) || slices.ContainsFunc(v.Values, is.NotFinite) {
			return nil, fmt.Errorf("the regressor did not give a finite value of mode %d for every sample", k+1)
		}
		coefficients.SetCol(k, v.Values)
	}
	return coefficients, nil
}

// fitRegressor fits a fresh copy of the stage's model. One that is not a built-in regressor is trained as train would.
func fitRegressor(ctx context.Context, settings *dsl.Settings, host plugins.Host, features [][]float64, coefficients *mat.Dense) (model plugins.Model, err error) {
	if model = regress.GaussianProcess().Default(host); settings.Has("model") {
		if model, err = host.Model(ctx, settings.Ref("model")); err != nil {
			return nil, err
		}
	}
	inputs, targets := tableOf("input", features), tableOf(modeDim, columnsOf(coefficients))
	if regressor, ok := model.(*regress.Model); ok {
		return model, regressor.FitJointly(ctx, plugins.FitRequest{Inputs: inputs, Targets: targets,
			InputPorts: plugins.Ports(inputs.Names()...), TargetPorts: plugins.Ports(targets.Names()...), Seed: settings.Int("seed")})
	}
	table := plugins.NewDataset(slices.Concat(targets.Variables, inputs.Variables)...)
	for _, v := range inputs.Variables {
		v.Coordinate = true // which a model that names no inputs reads
	}
	result, err := train.Stage{}.Run(ctx, plugins.RunRequest{Host: tableHost{host, table, model},
		Settings: dsl.NewSettings("model", settings.Ref("model"), "targets", dsl.Items(targets.Names()), "seed", settings.Number("seed"))})
	if err != nil {
		return nil, fmt.Errorf("training %s: %v", settings.Ref("model"), err)
	}
	return nested.Restore(ctx, host, result.Model)
}

// tableHost lets train work on a table of coefficients. It keeps no checkpoint, since a surrogate trains several times.
type tableHost struct {
	plugins.Host
	table *plugins.Dataset
	model plugins.Model
}

func (h tableHost) Dataset(...dsl.Ref) (*plugins.Dataset, error)          { return h.table, nil }
func (h tableHost) Model(context.Context, dsl.Ref) (plugins.Model, error) { return h.model, nil }
func (tableHost) Checkpoint([]byte) error                                 { return nil }
func (tableHost) Resume() []byte                                          { return nil }
