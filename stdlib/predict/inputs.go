package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// Bind picks the ports' variables from a dataset or its header, in the ports'
// units and order, followed by their coordinates. Mistakes are laid at the given setting.
func Bind(setting string, ports []plugins.Port, data *plugins.Dataset) (*plugins.Dataset, error) {
	var errs []error
	bound := plugins.NewDataset()
	for _, port := range ports {
		v, missing, err := data.Entry(port.Name)
		if v == nil {
			if err == nil {
				err = dsl.NoSuch(setting, "the data", "variable", missing, data.Names())
			} else {
				err = dsl.Errorf(setting, "%v", err)
			}
			if !slices.ContainsFunc(errs, func(other error) bool { return other.Error() == err.Error() }) { // every entry of a variable has its fault
				errs = append(errs, err)
			}
			continue
		}
		if v.IsText {
			errs = append(errs, &dsl.Error{Setting: setting, Name: v.Name, Message: v.Name + " is text, and the model needs numbers"})
			continue
		}
		converted, err := v.In(port.Units)
		if err != nil {
			errs = append(errs, dsl.Errorf(setting, "the model needs other units: %v. Convert it in data \"derive\" or, if its values are in %s already, read it with file_units = { %s = %[2]q }", err, port.Units, v.Name))
			continue
		}
		bound.Set(converted)
	}
	dims, shape := plugins.Dims(bound.Variables...)
	if plugins.SizeOf(shape) > plugins.MaxElements {
		errs = append(errs, dsl.Errorf(setting, "the dimensions %v with the lengths %v make more than %d points", dims, shape, plugins.MaxElements))
	}
	for _, coordinate := range data.Coordinates(dims) {
		if bound.Variable(coordinate.Name) == nil {
			bound.Set(coordinate)
		}
	}
	return bound, errors.Join(errs...)
}

// Inputs is Bind for data that a model is about to be run on, which may have no gaps.
func Inputs(ports []plugins.Port, data *plugins.Dataset) (*plugins.Dataset, error) {
	inputs, err := Bind("data", ports, data)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		v := inputs.Variable(port.Name)
		if at := slices.IndexFunc(v.Values, is.NotFinite); at >= 0 && !port.Initial {
			return nil, dsl.Errorf("data", "the input %s has a gap at %s. Close it with fill in data \"derive\", or leave that part out", v.Name, data.Place(v.Dims, v.Shape, at))
		}
	}
	return inputs, nil
}

// inputsOf is Inputs, but lets the states of a Koopman model have gaps, as they do in the times to be forecast.
func inputsOf(model *plugins.Signature, data *plugins.Dataset) (*plugins.Dataset, error) {
	if model.Koopman == nil {
		return Inputs(model.Inputs, data)
	}
	if _, err := Inputs(model.Inputs[len(model.Outputs):], data); err != nil {
		return nil, err
	}
	return Bind("data", model.Inputs, data)
}

// CheckLinks looks in a dataset, or its header, for what says how a model's points are joined.
func CheckLinks(model *plugins.Signature, data *plugins.Dataset) error {
	for _, name := range model.Links {
		if data.Variable(name) == nil {
			return dsl.NoSuch("data", "the data", "variable", name, data.Names())
		}
	}
	return nil
}

// Situate gives data what a model of a domain reads from it: dates as values of t, and every member of a batch unless it picks some.
func Situate(model *plugins.Signature, data *plugins.Dataset) (*plugins.Dataset, error) {
	situated := plugins.NewDataset(slices.Clone(data.Variables)...)
	if model.Domain != nil && model.Domain.Time != nil {
		t, err := bind.Time(model.Domain, data)
		if err != nil {
			return nil, dsl.Errorf("data", "%v", err)
		} else if t != nil {
			situated.Set(t)
			for _, name := range model.Domain.Coordinates() {
				if place := data.Variable(name); place != nil && name != t.Name {
					situated.Set(standing(place, t))
				}
			}
		}
	}
	for _, member := range model.Batch {
		if situated.Variable(member.Name) == nil {
			situated.Set(member)
		}
	}
	return situated, nil
}

// For picks from data what a model reads of some ports. Gaps in whole fields are left to the model, which knows what cells are masked.
func For(model *plugins.Signature, ports []plugins.Port, data *plugins.Dataset) (*plugins.Dataset, error) {
	if model.Fields != nil {
		return Bind("data", ports, data)
	}
	inputs, err := Inputs(ports, data)
	if err != nil {
		return nil, err
	}
	return WithMembers(model, inputs, data), nil
}

// WithMembers adds to the inputs the variables that pick members of a batch, and the time that a model runs through.
func WithMembers(model *plugins.Signature, inputs, data *plugins.Dataset) *plugins.Dataset {
	if time := period.Time(data); model.Stateful && time != nil && inputs.Variable(time.Name) == nil {
		inputs.Set(time)
	}
	for _, member := range model.Batch {
		if v := data.Variable(member.Name); v != nil {
			inputs.Set(v)
		}
	}
	return inputs
}

// Within refuses inputs, or their header, that reach outside the domain of a model that has one.
func Within(domain *dsl.Domain, inputs *plugins.Dataset) error {
	if domain == nil {
		return nil
	}
	for _, axis := range domain.Axes() {
		v := inputs.Variable(axis.Name)
		if err := cmp.Or(axis.Covers(v.Range...), axis.Covers(v.Values...)); err != nil {
			return dsl.Errorf("data", "%v. The equations are solved only there", err)
		}
	}
	return nil
}

// firstFailure finds a value that is not finite at a point that is not outside, or gives -1.
func firstFailure(v, outside *plugins.Variable) int {
	if outside != nil {
		outside = outside.Broadcast(v.Dims, v.Shape)
	}
	for at, value := range v.Values {
		if is.NotFinite(value) && (outside == nil || outside.Values[at] == 0) {
			return at
		}
	}
	return -1
}

// Run predicts, and checks that each output is finite and lies over the dimensions
// of the inputs. Points outside the shape of the model's domain get gaps.
func Run(ctx context.Context, model plugins.Model, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if err := Within(model.Signature().Domain, inputs); err != nil {
		return nil, err
	}
	outputs, err := model.Predict(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return checkOutputs(model, inputs, outputs)
}

// Forecast is Run with the laws of the outputs, if the model has any.
func Forecast(ctx context.Context, model plugins.Model, inputs *plugins.Dataset) (*probability.Forecast, error) {
	if err := Within(model.Signature().Domain, inputs); err != nil {
		return nil, err
	}
	raw, err := probability.Of(ctx, model, inputs)
	if err != nil {
		return nil, err
	}
	outputs, err := checkOutputs(model, inputs, raw.Outputs)
	if err != nil {
		return nil, err
	}
	f := &probability.Forecast{Outputs: outputs, Laws: map[string]probability.Law{}}
	for name := range raw.Laws {
		f.Laws[name] = raw.Over(name, outputs.Variable(name))
	}
	return f, nil
}

func checkOutputs(model plugins.Model, inputs, outputs *plugins.Dataset) (*plugins.Dataset, error) {
	if model.Signature().Fields != nil { // they lie on the model's own grid
		return outputs, nil
	}
	outside, err := pointwise.Outside(model.Signature().Domain, inputs)
	if err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(inputs.Variables...)
	checked := plugins.NewDataset()
	for _, port := range model.Signature().Outputs {
		v := outputs.Variable(port.Name)
		if v == nil {
			return nil, fmt.Errorf("the model gave no %s", port.Name)
		}
		fits := len(v.Dims) == len(dims) && len(v.Shape) == len(dims) && len(v.Values) == v.Size()
		for i, dim := range v.Dims {
			at := slices.Index(dims, dim)
			fits = fits && at >= 0 && shape[at] == v.Shape[i] && slices.Index(v.Dims, dim) == i
		}
		if !fits {
			return nil, fmt.Errorf("the model gave %s over %v with the shape %v, but its inputs lie over %v with the shape %v", v.Name, v.Dims, v.Shape, dims, shape)
		}
		if at := firstFailure(v, outside); at >= 0 && !model.Signature().Gaps {
			return nil, fmt.Errorf("the model gave %s = %v at %s", v.Name, v.Values[at], inputs.Place(v.Dims, v.Shape, at))
		}
		output := *pointwise.Blank(v.Broadcast(dims, shape), outside)
		output.Units = cmp.Or(port.Units, output.Units)
		checked.Set(&output)
	}
	return checked, nil
}
