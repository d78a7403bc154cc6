package predict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

var parametersSetting = dsl.Attribute{Name: "parameters", Type: dsl.Datasets,
	Doc: "A dataset that holds sets of the model's bounded parameters along one dimension, such as a design or a calibration's front. The model is run with each set."}

// checkReady refuses a model that cannot predict as the settings give it.
func checkReady(settings *dsl.Settings, model *plugins.Signature) error {
	ref, onlyBounds := settings.Ref("model"), len(model.Bounds) > 0 && !model.Fits && model.Layers == 0 && len(model.Closures) == 0
	switch {
	case model.Ready || onlyBounds && settings.Has("parameters"):
		return nil
	case onlyBounds:
		return dsl.Errorf("model", "%s has not been fitted. Predict with the calibrate or train stage that fits it, or give %s in its block or as parameters = DATASET here",
			ref, dsl.Listing(plugins.BoundNames(model.Bounds)))
	}
	return dsl.Errorf("model", "%s has not been fitted. Predict with the stage that fits it, such as train.NAME or pinn.NAME", ref)
}

// parameterSets picks a model's bounded parameters from a dataset or its header, followed by their coordinates.
func parameterSets(model *plugins.Signature, given *plugins.Dataset) (*plugins.Dataset, error) {
	names := plugins.BoundNames(model.Bounds)
	if len(names) == 0 || model.Fields != nil {
		return nil, dsl.Errorf("parameters", "the model has no parameter with bounds to set")
	}
	if held := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return given.Variable(name) == nil }); model.Ready && len(held) > 0 {
		names = held
	}
	sets, err := Bind("parameters", plugins.Ports(names...), given)
	if err != nil {
		return nil, err
	}
	if dims, _ := plugins.Dims(sets.Variables...); len(dims) != 1 {
		return nil, dsl.Errorf("parameters", "the sets of parameters must lie along one dimension, and %s lie over %v", dsl.Listing(names), dims)
	}
	for _, bound := range model.Bounds {
		if v := sets.Variable(bound.Name); v != nil {
			if at := slices.IndexFunc(v.Values, func(value float64) bool { return !(value >= bound.Low && value <= bound.High) }); at >= 0 {
				return nil, dsl.Errorf("parameters", "%s must lie between %v and %v, but is %v at %s", v.Name, bound.Low, bound.High, v.Values[at], sets.Place(v.Dims, v.Shape, at))
			}
		}
	}
	return sets, nil
}

// describeSets gives the described outputs the dimension of the setting `parameters`.
func describeSets(request plugins.DescribeRequest, model *plugins.Signature, outputs *plugins.Dataset) error {
	settings := request.Settings
	if !settings.Has("parameters") {
		return nil
	}
	if d, _ := doubtOf(settings); d.setting != "" {
		return dsl.Errorf("parameters", "each set of parameters gives one run, so %s does not apply", d.setting)
	}
	sets, err := parameterSets(model, request.Dataset(settings.Refs("parameters")...))
	if err != nil {
		return err
	}
	dims, shape := plugins.Dims(sets.Variables...)
	for _, port := range model.Outputs {
		v := outputs.Variable(port.Name)
		if slices.Contains(v.Dims, dims[0]) {
			return dsl.Errorf("parameters", "the data lies along %s too. Each set of parameters is run on all the data, so rename one of the two dimensions", dims[0])
		}
		v.Dims, v.Shape = slices.Concat(dims, v.Dims), slices.Concat(shape, v.Shape)
	}
	for _, coordinate := range sets.Coordinates(dims) {
		outputs.Set(coordinate)
	}
	return nil
}

// runSets runs a copy of the model on each thread, with one set of parameters after another.
func runSets(ctx context.Context, request plugins.RunRequest, model plugins.Model, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	host, signature := request.Host, model.Signature()
	given, err := host.Dataset(request.Settings.Refs("parameters")...)
	if err != nil {
		return nil, err
	}
	sets, err := parameterSets(signature, given)
	if err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(sets.Variables...)
	if shape[0] == 0 {
		return nil, dsl.Errorf("parameters", "there is no set of parameters: %s is empty", dims[0])
	}
	pool := compute.NewPool(host.Threads)
	defer pool.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var copies sync.Map
	var done atomic.Int64
	runs := make([]*plugins.Dataset, shape[0])
	pool.Do(len(runs), func(thread, i int) {
		err := ctx.Err()
		own, loaded := copies.Load(thread)
		if err == nil && !loaded {
			own, err = host.Model(ctx, request.Settings.Ref("model"))
			copies.Store(thread, own)
		}
		if err == nil {
			runs[i], err = runSet(ctx, own, sets, i, inputs)
		}
		if err != nil {
			fail(fmt.Errorf("for %s: %w", sets.Place(dims, shape, i), err))
			return
		}
		host.Progress(plugins.Progress{Done: int(done.Add(1)), Total: len(runs)})
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	outputs := plugins.NewDataset()
	for _, first := range runs[0].Variables {
		v := *first
		v.Dims, v.Shape, v.Values = slices.Concat(dims, v.Dims), slices.Concat(shape, v.Shape), make([]float64, 0, len(runs)*len(v.Values))
		for _, run := range runs {
			v.Values = append(v.Values, run.Variable(v.Name).Values...)
		}
		outputs.Set(&v)
	}
	outputs.Variables = append(outputs.Variables, sets.Coordinates(dims)...)
	return outputs, nil
}

func runSet(ctx context.Context, model any, sets *plugins.Dataset, index int, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	parametric, ok := model.(plugins.Parametric)
	if !ok {
		return nil, errors.New("the model's parameters cannot be set")
	}
	parameters := plugins.NewDataset()
	for _, name := range plugins.BoundNames(parametric.Signature().Bounds) {
		if v := sets.Variable(name); v != nil {
			parameters.Set(plugins.NewScalar(name, v.Values[min(index, len(v.Values)-1)]))
		}
	}
	return RunWith(ctx, parametric, parameters, inputs)
}

// RunWith is Run after setting some parameters.
func RunWith(ctx context.Context, model plugins.Parametric, parameters, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if err := model.SetParameters(ctx, parameters); err != nil {
		return nil, err
	}
	return Run(ctx, model, inputs)
}
