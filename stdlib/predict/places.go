package predict

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// withPlaces makes the columns that are named after a domain's coordinates act as
// coordinates, so that a prediction on a table keeps where its rows lie.
func withPlaces(domain *dsl.Domain, data *plugins.Dataset) *plugins.Dataset {
	if domain == nil {
		return data
	}
	placed := plugins.NewDataset(slices.Clone(data.Variables)...)
	for _, name := range domain.Coordinates() {
		if v := data.Variable(name); v != nil && len(v.Dims) == 1 && !v.IsCoordinate() {
			place := *v
			place.Coordinate = true
			placed.Set(&place)
		}
	}
	return placed
}
