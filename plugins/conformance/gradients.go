package conformance

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/plugins"
)

// gradientTolerance allows for a model that computes in float32.
const gradientTolerance = 1e-3

// checkGradients compares the pullback of a random sensitivity with central
// differences, along a random direction of each parameter and each input.
func checkGradients(ctx context.Context, model plugins.Pullback, inputs, outputs *plugins.Dataset) error {
	random := rand.New(rand.NewPCG(1, 2))
	sensitivity := plugins.NewDataset()
	for _, v := range outputs.Variables {
		sensitivity.Set(randomLike(v, random))
	}
	parameters, err := model.Parameters(ctx)
	if err != nil {
		return err
	}
	toParameters, toInputs, err := model.Pullback(ctx, inputs, sensitivity)
	if err != nil {
		return err
	}
	loss := func(parameters, inputs *plugins.Dataset) (sum float64) {
		err = model.SetParameters(ctx, parameters)
		if err == nil {
			outputs, err = model.Predict(ctx, inputs)
		}
		if err != nil {
			return math.NaN() // a step may leave the model's domain; another may not
		}
		for _, v := range sensitivity.Variables {
			sum += floats.Dot(v.Values, outputs.Variable(v.Name).Values)
		}
		return sum
	}
	for _, v := range parameters.Variables {
		moved := func(to *plugins.Variable) float64 { return loss(with(parameters, to), inputs) }
		if err := checkSlope("the parameter", v, toParameters.Variable(v.Name), moved, random); err != nil {
			return err
		}
	}
	for _, port := range model.Signature().Inputs {
		moved := func(to *plugins.Variable) float64 { return loss(parameters, with(inputs, to)) }
		if err := checkSlope("the input", inputs.Variable(port.Name), toInputs.Variable(port.Name), moved, random); err != nil {
			return err
		}
	}
	return nil
}

func checkSlope(what string, v, gradient *plugins.Variable, loss func(*plugins.Variable) float64, random *rand.Rand) error {
	if gradient == nil || !slices.Equal(gradient.Shape, v.Shape) {
		return fmt.Errorf("%s %s has no gradient of the shape %v", what, v.Name, v.Shape)
	}
	direction, scale := randomLike(v, random).Values, floats.Norm(v.Values, math.Inf(1))
	claimed, nearest := floats.Dot(gradient.Values, direction), math.NaN()
	// No one step suits both rounding and curvature, in every model.
	for _, step := range []float64{1e-6 * scale, 1e-4 * scale, 1e-2 * scale, 1e-6, 1e-3} {
		at := func(step float64) float64 {
			moved := *v
			moved.Values = floats.AddScaledTo(make([]float64, len(direction)), v.Values, step, direction)
			return loss(&moved)
		}
		measured := (at(step) - at(-step)) / (2 * step)
		// A difference of nothing shows a gradient of nothing only if the step was too long to be lost in rounding.
		if math.Abs(measured-claimed) <= gradientTolerance*math.Abs(measured) && (measured != 0 || step == 1e-3) {
			return nil
		}
		if math.IsNaN(nearest) || math.Abs(measured-claimed) < math.Abs(nearest-claimed) {
			nearest = measured
		}
	}
	return fmt.Errorf("along %s %s, the pullback gives the slope %.6g, but differences give %.6g", what, v.Name, claimed, nearest)
}

func randomLike(v *plugins.Variable, random *rand.Rand) *plugins.Variable {
	like := plugins.NewVariable(v.Name, v.Dims, v.Shape, nil)
	for i := range like.Values {
		like.Values[i] = random.NormFloat64()
	}
	return like
}

func with(dataset *plugins.Dataset, v *plugins.Variable) *plugins.Dataset {
	changed := plugins.NewDataset(slices.Clone(dataset.Variables)...)
	changed.Set(v)
	return changed
}
