package derive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/grid"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// cellMean is the method that averages over the new cells.
const cellMean = "mean"

func (d *derivation) regrid() error {
	given, methods := d.settings.Map("regrid"), d.settings.Map("interpolate")
	var errs []error
	for _, name := range methods.Names() {
		_, err := d.numeric("interpolate", name)
		if errs = append(errs, err); len(given.Names()) == 0 {
			return dsl.Errorf("interpolate", "interpolate has no effect without regrid")
		}
	}
	// points holds the new places, and labels the coordinates of scattered ones.
	points, labels := plugins.NewDataset(), plugins.NewDataset()
	for _, dim := range given.Names() {
		if old := d.data.Variable(dim); old == nil || !old.IsDimension() || old.IsText {
			dims, _ := plugins.Dims(d.data.Variables...)
			dims = slices.DeleteFunc(dims, func(dim string) bool { return d.data.Variable(dim) == nil || d.data.Variable(dim).IsText })
			errs = append(errs, dsl.NoSuch("regrid", "the data", "dimension with a coordinate of numbers called", dim, dims))
		} else if places, err := d.places(old, given.Value(dim), labels); err != nil {
			errs = append(errs, mistake("regrid", dim, "%v", err))
		} else {
			points.Set(places)
		}
	}
	if err := errors.Join(errs...); err != nil || len(points.Variables) == 0 {
		return err
	}
	source := d.data
	err := d.replace(points.Names(), func(v *plugins.Variable) (*plugins.Variable, error) {
		if v.IsDimension() || v.IsText {
			return points.Variable(v.Name), nil
		}
		moved, err := d.move(source, v, points, methods.Text(v.Name))
		if err != nil {
			return nil, dsl.Errorf("regrid", "%v", err)
		}
		return moved, nil
	})
	for _, v := range labels.Variables {
		if d.data.Variable(v.Name) == nil {
			d.data.Set(v)
		}
	}
	return err
}

// places reads the new places along one coordinate.
func (d *derivation) places(old *plugins.Variable, given any, labels *plugins.Dataset) (places *plugins.Variable, err error) {
	if ref, ok := given.(dsl.Ref); ok && ref.Variable != "" {
		places, err = d.placesFrom(old, ref, labels)
	} else {
		places, err = d.placesListed(old, given)
	}
	if err != nil {
		return nil, err
	}
	if old.IsDate() != places.IsDate() {
		return nil, fmt.Errorf("only one of %s and its new places holds dates", old.Name)
	}
	if old, err = old.In(places.Units); err != nil {
		return nil, err
	}
	places.Units = cmp.Or(places.Units, old.Units)
	// A plan does not know the outer cells, but none is longer than the whole coordinate.
	if have, want := old.Range, places.Header().Range; d.planning && have != nil && want != nil {
		if reach := (have[1] - have[0]) * (1 + 1e-6); reach > 0 && (want[0] < have[0]-reach || want[1] > have[1]+reach) {
			return nil, fmt.Errorf("%s from %s to %s lies beyond the data, which runs from %s to %s", old.Name,
				label(old, want[0]), label(old, want[1]), label(old, have[0]), label(old, have[1]))
		}
	}
	return places, nil
}

func (d *derivation) placesFrom(old *plugins.Variable, ref dsl.Ref, labels *plugins.Dataset) (*plugins.Variable, error) {
	source, err := d.load(ref)
	if err != nil {
		return nil, err
	}
	places := *source.Variable(ref.Variable)
	if places.IsText {
		return nil, fmt.Errorf("%s is text, so it cannot give places along %s", ref, old.Name)
	}
	if places.IsDimension() {
		places.Name, places.Dims = old.Name, old.Dims
		return &places, nil
	}
	for _, dim := range places.Dims {
		if slices.Contains(d.names(), dim) {
			return nil, fmt.Errorf("%s lies along %s, a name that the data has too. Rename one", ref, dim)
		}
	}
	for _, coordinate := range source.Coordinates(places.Dims) {
		if coordinate.IsDimension() {
			labels.Set(coordinate)
		}
	}
	places.Name, places.Coordinate = old.Name, true
	return &places, nil
}

func (d *derivation) placesListed(old *plugins.Variable, given any) (*plugins.Variable, error) {
	settings, known := dsl.NewSettings(), old.Header().Range
	if list, ok := given.([]any); ok {
		values := make([]any, len(list))
		for i, item := range list {
			var err error
			if values[i], err = place(old, item); err != nil {
				return nil, err
			}
		}
		given = values
	} else {
		axis := dsl.Axis{Name: old.Name, High: 1}
		if known != nil {
			axis.Low, axis.High = known[0], known[1]
		}
		settings.Set("domain", &dsl.Domain{Space: []dsl.Axis{axis}})
	}
	settings.Set("grid", dsl.NewSettings(old.Name, given))
	laid, err := grid.Axes{Settings: settings}.Coordinates()
	if err != nil {
		return nil, err
	}
	places := laid.Variables[0]
	places.Units, places.Attrs = old.Units, old.Attrs
	if settings.Has("domain") && known == nil {
		return layout.Resized(places, old.Name, places.Size()), nil
	}
	return places, nil
}

func (d *derivation) move(source *plugins.Dataset, v *plugins.Variable, points *plugins.Dataset, method string) (*plugins.Variable, error) {
	header, err := interpolate.Header(v, points)
	if method == cellMean && slices.ContainsFunc(points.Variables, func(places *plugins.Variable) bool { return !places.IsDimension() }) {
		return nil, fmt.Errorf("scattered points have no cells to take the mean of %s over", v.Name)
	}
	if err != nil || d.planning {
		return header, err
	}
	if method != cellMean {
		return interpolate.At(source, v.Name, points, interpolate.Options{Method: interpolate.Method(method)})
	}
	for _, places := range points.Variables {
		if !layout.Along(v, places.Name) {
			continue
		}
		old, err := source.Variable(places.Name).In(places.Units)
		if err == nil {
			v, err = interpolate.Average(v, old, places)
		}
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}
