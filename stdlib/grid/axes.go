package grid

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// Setting is the `grid` attribute, which other stages share.
var Setting = dsl.Attribute{Name: "grid", Type: dsl.MapOf(dsl.Any), Required: true, Ordered: true,
	Doc: "For each coordinate, a count of points, a list of values or dates, or a variable that holds them."}

// Axes reads the `grid` and `domain` settings.
type Axes struct {
	Settings *dsl.Settings
	// Cells makes a count along space mean the centres of that many cells, instead of points that include both ends.
	Cells bool
	// Dataset gives a variable that holds an axis's values, or its header.
	Dataset func(...dsl.Ref) (*plugins.Dataset, error)
}

// Coordinates gives a coordinate for each axis of the domain, or for each entry of
// `grid` if there is no domain. One taken from a header has no values.
func (a Axes) Coordinates() (*plugins.Dataset, error) {
	given, domain := a.Settings.Map("grid"), dsl.Get[*dsl.Domain](a.Settings, "domain")
	var errs []error
	names := given.Names()
	if domain != nil {
		for _, name := range names {
			if !slices.Contains(domain.Coordinates(), name) {
				errs = append(errs, dsl.NoSuch("grid", domain.Address, "coordinate", name, domain.Coordinates()))
			}
		}
		names = domain.Coordinates()
	}
	if len(names) == 0 {
		errs = append(errs, dsl.Errorf("grid", "grid needs at least one coordinate"))
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	dataset := plugins.NewDataset()
	for i, name := range names {
		var axis *dsl.Axis
		if domain != nil {
			axis = &domain.Axes()[i]
		}
		coordinate, err := a.coordinate(name, given.Value(name), axis)
		if err == nil && domain != nil && coordinate.IsDate() {
			coordinate, err = bind.Elapsed(domain, coordinate)
		}
		if err == nil && domain != nil {
			coordinate, err = within(coordinate, *axis, domain.Units[name])
		}
		if err != nil {
			errs = append(errs, &dsl.Error{Setting: "grid", Name: name, Message: err.Error()})
			continue
		}
		dataset.Set(coordinate)
	}
	if _, shape := plugins.Dims(dataset.Variables...); plugins.SizeOf(shape) > plugins.MaxElements {
		errs = append(errs, dsl.Errorf("grid", "a grid of the shape %v is above the limit of %d points", shape, plugins.MaxElements))
	}
	return dataset, errors.Join(errs...)
}

// maxCount is the most points along one axis.
const maxCount = 100_000_000

func (a Axes) coordinate(name string, value any, axis *dsl.Axis) (*plugins.Variable, error) {
	switch value := value.(type) {
	case float64:
		cells, least := a.Cells && name != dsl.TimeAxis, 2.0
		if cells {
			least = 1
		}
		if axis == nil {
			return nil, fmt.Errorf("a count for %s needs a domain to give its range", name)
		}
		if value != math.Floor(value) || value < least || value > maxCount {
			return nil, fmt.Errorf("the count for %s must be a whole number from %v to %d. For the single value %v, write [%[4]v]", name, least, maxCount, value)
		}
		return plugins.NewCoordinate(name, spaced(*axis, int(value), cells)), nil
	case []any:
		if len(value) > 0 && !slices.ContainsFunc(value, func(item any) bool { _, isText := item.(string); return !isText }) {
			return dates(name, value)
		}
		values := make([]float64, len(value))
		for i, item := range value {
			number, ok := item.(float64)
			if values[i] = number; !ok {
				return nil, fmt.Errorf("the values of %s must be numbers", name)
			}
		}
		if len(values) > 0 {
			return plugins.NewCoordinate(name, values), nil
		}
	case dsl.Ref:
		if value.Variable == "" {
			break
		}
		source, err := a.Dataset(value)
		if err != nil {
			return nil, err
		}
		coordinate := *source.Variable(value.Variable)
		if len(coordinate.Dims) != 1 || coordinate.IsText {
			return nil, fmt.Errorf("%s must be numbers along one dimension to serve as %s", value, name)
		}
		coordinate.Name, coordinate.Dims = name, []string{name}
		return &coordinate, nil
	}
	return nil, fmt.Errorf("grid needs %s = a count, a list of values or a variable", name)
}

func dates(name string, texts []any) (_ *plugins.Variable, err error) {
	coordinate := plugins.NewCoordinate(name, make([]float64, len(texts)))
	coordinate.Units = plugins.DateUnits
	for i, text := range texts {
		if coordinate.Values[i], err = units.ParseDate(text.(string)); err != nil {
			return nil, err
		}
	}
	return coordinate, nil
}

func spaced(axis dsl.Axis, count int, cells bool) []float64 {
	values := make([]float64, count)
	for i := range values {
		share := float64(i) / float64(count-1)
		if cells {
			share = (float64(i) + 0.5) / float64(count)
		}
		values[i] = axis.Low*(1-share) + axis.High*share // exact at both ends
	}
	return values
}

func within(coordinate *plugins.Variable, axis dsl.Axis, unit string) (*plugins.Variable, error) {
	converted, err := coordinate.In(unit)
	if err != nil {
		return nil, err
	}
	converted.Units = cmp.Or(unit, converted.Units)
	return converted, axis.Covers(converted.Header().Range...)
}
