package predict

import (
	"math"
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

// standing closes the gaps in a coordinate of sites that do not move. A long table that was pivoted
// by site and time has such a gap wherever a site has no reading.
func standing(place, time *plugins.Variable) *plugins.Variable {
	if len(time.Dims) != 1 || len(place.Dims) < 2 || !slices.Contains(place.Dims, time.Dims[0]) || !slices.ContainsFunc(place.Values, math.IsNaN) {
		return place
	}
	dims, shape := plugins.Dims(time, place)
	records := place.Broadcast(dims, shape).Values
	sites := slices.Clone(records[:len(records)/shape[0]])
	for i, value := range records {
		if site := &sites[i%len(sites)]; math.IsNaN(*site) {
			*site = value
		} else if value != *site && !math.IsNaN(value) {
			return place
		}
	}
	closed := *place
	closed.Values = plugins.NewVariable(place.Name, dims[1:], shape[1:], sites).Broadcast(place.Dims, place.Shape).Values
	return &closed
}
