package predict

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

var varianceSetting = dsl.Attribute{Name: "variance", Type: dsl.Bool, Doc: "Also give the variance of each output, as `NAME_variance`. The model must be a Gaussian process, or a surrogate that uses one."}

// varianceOf is the header of an output's variance.
func varianceOf(output *plugins.Variable) *plugins.Variable {
	v := &plugins.Variable{Name: output.Name + "_variance", Dims: output.Dims, Shape: output.Shape}
	if squared := "(" + output.Units + ")^2"; output.Units != "" && units.Check(squared) == nil {
		v.Units = squared
	}
	return v
}

func describeVariances(settings *dsl.Settings, model *plugins.Signature, outputs *plugins.Dataset) error {
	if !settings.Bool("variance") {
		return nil
	}
	if !model.Variances {
		return dsl.Errorf("variance", "%s gives no variances; a Gaussian process does", settings.Ref("model"))
	}
	for _, port := range model.Outputs {
		outputs.Set(varianceOf(outputs.Variable(port.Name)))
	}
	return nil
}

func addVariances(ctx context.Context, settings *dsl.Settings, model plugins.Model, inputs, outputs *plugins.Dataset) error {
	uncertain, ok := model.(plugins.Uncertain)
	if !ok || !settings.Bool("variance") {
		return nil
	}
	variances, err := uncertain.Variances(ctx, inputs)
	if err != nil {
		return err
	}
	for _, port := range model.Signature().Outputs {
		v := varianceOf(outputs.Variable(port.Name))
		v.Values = variances.Variable(port.Name).Broadcast(v.Dims, v.Shape).Values
		outputs.Set(v)
	}
	return nil
}
