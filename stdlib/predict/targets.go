package predict

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Observed gives those of a physical model's outputs that the data holds, which are what it is fitted to by default.
func Observed(model *plugins.Signature, data *plugins.Dataset) ([]plugins.Port, error) {
	observed := slices.DeleteFunc(slices.Clone(model.Outputs), func(port plugins.Port) bool {
		v, _, err := data.Entry(port.Name)
		return v == nil && err == nil
	})
	if len(observed) == 0 && len(model.Outputs) > 0 {
		return nil, dsl.Errorf("data", "the data holds nothing to fit. It has %s, and the model gives %s. Rename what was observed to match",
			dsl.Listing(data.Names()), dsl.Listing(plugins.PortNames(model.Outputs)))
	}
	return observed, nil
}
