// Package predict runs models on data.
package predict

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Stage is the predict block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "predict", Doc: "A model's outputs on data. Its inputs are found by name and broadcast against each other.", Attributes: append([]dsl.Attribute{
		{Name: "model", Type: dsl.Model, Required: true, Doc: "A fitted stage, or a model that needs no fitting."},
		{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them, that holds the model's inputs."},
		parametersSetting,
		period.Setting, period.Warmup, restartSetting, contextSetting,
	}, doubtSettings...), Blocks: []dsl.Nested{adaptBlock}}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	description, err := describe(request)
	if description == nil {
		return nil, err
	}
	settings := request.Settings
	signature := request.Model(settings.Ref("model"))
	if signature.Stateful && signature.Warmup > 0 && settings.Has("period") && !settings.Has("warmup") && !settings.Has("restart") {
		description.Warmup = signature.Warmup
		description.Chosen = append(description.Chosen, fmt.Sprintf("warmup = %d as in the fit, or as much of that as precedes the period", signature.Warmup))
	}
	return description, errors.Join(err, describeSets(request, signature, description.Dataset))
}

func describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	signature := request.Model(settings.Ref("model"))
	if err := checkReady(settings, signature); err != nil {
		return nil, err
	}
	data, periodErr := period.Describe(settings, withPlaces(signature.Domain, request.Dataset(settings.Refs("data")...)))
	situated, err := Situate(signature, data)
	if err != nil {
		return nil, errors.Join(periodErr, err)
	}
	inputs, err := Bind("data", signature.Inputs, situated)
	if err = errors.Join(err, CheckLinks(signature, data)); err != nil {
		return nil, errors.Join(periodErr, err)
	}
	if err := describeContext(request, signature, inputs, situated); err != nil {
		return nil, errors.Join(periodErr, err)
	}
	if signature.Fields != nil {
		description, err := describeFields(settings, signature, inputs, data)
		return description, errors.Join(periodErr, err, describeRestart(request, signature), describeAdapting(request, signature, nil))
	}
	dims, shape := plugins.Dims(WithMembers(signature, inputs, situated).Variables...)
	outputs := plugins.NewDataset()
	for _, port := range signature.Outputs {
		outputs.Set(&plugins.Variable{Name: port.Name, Dims: dims, Shape: shape, Units: port.Units})
		period.MarkFitted(outputs.Variable(port.Name), signature.FittedTo, settings, request.Dataset(settings.Refs("data")...))
	}
	doubtErr := errors.Join(describeDoubt(settings, signature, outputs), describeAdapting(request, signature, located(outputs, dims, data, situated)))
	return &plugins.Description{Dataset: located(outputs, dims, data, situated), Threads: plugins.AllThreads}, errors.Join(periodErr, doubtErr, Within(signature.Domain, inputs), describeRestart(request, signature))
}

// located adds the data's own coordinates, in its own units, so that the outputs line up with it.
func located(outputs *plugins.Dataset, dims []string, data, situated *plugins.Dataset) *plugins.Dataset {
	for _, coordinate := range append(data.Coordinates(dims), slices.DeleteFunc(situated.Coordinates(dims), func(v *plugins.Variable) bool { return !v.IsDimension() })...) {
		if outputs.Variable(coordinate.Name) == nil {
			outputs.Set(coordinate)
		}
	}
	return outputs
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings := request.Settings
	model, err := request.Host.Model(ctx, settings.Ref("model"))
	if err != nil {
		return nil, err
	}
	data, err := request.Host.Dataset(settings.Refs("data")...)
	if err != nil {
		return nil, err
	}
	data = withPlaces(model.Signature().Domain, data)
	if data, err = period.SelectAfter(request.Description.Warmup, settings, data); err != nil {
		return nil, err
	}
	if connected, ok := model.(plugins.Connected); ok {
		connected.Connect(data)
	}
	if model.Signature().Fields != nil {
		return runFields(ctx, request, model, data)
	}
	situated, err := Situate(model.Signature(), data)
	if err != nil {
		return nil, err
	}
	inputs, err := inputsOf(model.Signature(), situated)
	if err != nil {
		return nil, err
	}
	if err := addRestart(request, model.Signature(), WithMembers(model.Signature(), inputs, situated)); err != nil {
		return nil, err
	}
	if err := addContext(ctx, request, model, inputs, situated); err != nil {
		return nil, err
	}
	outputs, err := runWithDoubt(ctx, request, model, inputs)
	if err != nil {
		return nil, err
	}
	for _, v := range outputs.Variables {
		if header := request.Description.Dataset.Variable(v.Name); header != nil {
			period.KeepFitted(v, header)
		}
	}
	dims, _ := plugins.Dims(inputs.Variables...)
	return &plugins.Result{Dataset: period.WithoutWarmup(located(outputs, dims, data, situated))}, nil
}
