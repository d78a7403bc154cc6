package predict

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// describeFields is Describe for a model of whole fields.
func describeFields(settings *dsl.Settings, model *plugins.Signature, inputs, data *plugins.Dataset) (*plugins.Description, error) {
	samples, err := model.Fields.Samples(inputs)
	if err != nil {
		return nil, err
	}
	outputs := plugins.NewDataset()
	for _, v := range model.Fields.Gives.Variables {
		if v = new(*v); !v.IsCoordinate() {
			v.Dims, v.Shape = plugins.Dims(samples, v)
		}
		outputs.Set(v)
	}
	err = describeDoubt(settings, model, outputs)
	return &plugins.Description{Dataset: located(outputs, samples.Dims, data, data), Threads: plugins.AllThreads}, err
}

// runFields leaves gaps to the model, which knows what cells are masked.
func runFields(ctx context.Context, request plugins.RunRequest, model plugins.Model, data *plugins.Dataset) (*plugins.Result, error) {
	inputs, err := Bind("data", model.Signature().Inputs, data)
	if err != nil {
		return nil, err
	}
	samples, err := model.Signature().Fields.Samples(inputs)
	if err != nil {
		return nil, err
	}
	outputs, err := runWithDoubt(ctx, request, model, inputs)
	if err != nil {
		return nil, err
	}
	return &plugins.Result{Dataset: period.WithoutWarmup(located(outputs, samples.Dims, data, data))}, nil
}
