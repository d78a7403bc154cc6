package train

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
)

// describeSpectrum adds what a Koopman model gives besides the usual.
func describeSpectrum(description *plugins.Description, data *plugins.Dataset) {
	model, time := description.Model, period.Time(data)
	if model.Koopman == nil || time == nil {
		return
	}
	if description.Values = append(description.Values, "eigenvalues"); !model.Koopman.Modes {
		return
	}
	all := &plugins.Variable{}
	for _, port := range model.Inputs {
		all.Dims, all.Shape = plugins.Dims(all, data.Variable(port.Name))
	}
	space := layout.Without(all, slices.Concat(model.Koopman.Samples, time.Dims)...)
	for _, port := range model.Outputs {
		for _, suffix := range plugins.ModeSuffixes {
			description.Dataset.Set(&plugins.Variable{Name: port.Name + suffix, Dims: append([]string{plugins.ModeDim}, space.Dims...), Shape: append([]int{plugins.UnknownLength}, space.Shape...)})
		}
	}
	description.Dataset.Variables = append(description.Dataset.Variables, data.Coordinates(space.Dims)...)
}

func addSpectrum(result *plugins.Result, model plugins.Spectral) error {
	spectrum, err := model.Spectrum()
	if err != nil {
		return err
	}
	var eigenvalues []any
	for _, value := range spectrum.Eigenvalues {
		eigenvalues = append(eigenvalues, map[string]any{"real": real(value), "imag": imag(value),
			"growth": math.Log(max(cmplx.Abs(value), math.SmallestNonzeroFloat32)) / spectrum.Step, "frequency": cmplx.Phase(value) / (2 * math.Pi * spectrum.Step)})
	}
	if result.Values["eigenvalues"] = eigenvalues; spectrum.Modes != nil {
		result.Dataset.Variables = append(result.Dataset.Variables, spectrum.Modes.Variables...)
	}
	return nil
}
