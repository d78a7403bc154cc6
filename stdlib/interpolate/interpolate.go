// Package interpolate reads a gridded variable at other places.
//
// Each value stands for a cell that reaches halfway to its neighbours, and as far
// beyond the first and last. In those outer half cells the value is held, so that
// no result leaves the range of the data. Reading beyond the cells is an error.
package interpolate

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Method is a way to interpolate. The zero Method is Linear.
type Method string

// The methods.
const (
	Linear  Method = "linear"
	Nearest Method = "nearest"
	// Preceding holds a value over the interval of time that ends at its stamp. It is linear in space.
	Preceding Method = "preceding"
)

// Methods lists the methods as specs name them.
func Methods() []string { return []string{string(Linear), string(Nearest), string(Preceding)} }

// Options adjust At.
type Options struct {
	Method Method
	// Periods gives the length of each dimension that wraps around.
	Periods map[string]float64
}

// Header describes what At gives: v with each dimension that a point variable is named after replaced by that variable's dimensions.
func Header(v *plugins.Variable, points *plugins.Dataset) (*plugins.Variable, error) {
	parts := make([]*plugins.Variable, len(v.Dims))
	for i, dim := range v.Dims {
		if parts[i] = points.Variable(dim); parts[i] == nil {
			parts[i] = &plugins.Variable{Dims: v.Dims[i : i+1], Shape: v.Shape[i : i+1]}
		}
	}
	header := v.Header()
	header.Dims, header.Shape = plugins.Dims(parts...)
	header.Range = nil
	for _, part := range parts {
		for i, dim := range part.Dims {
			if length := header.Shape[slices.Index(header.Dims, dim)]; length != part.Shape[i] && min(length, part.Shape[i]) != plugins.UnknownLength {
				return nil, fmt.Errorf("%s and the points differ in their length along %s", v.Name, dim)
			}
		}
	}
	if header.Size() > plugins.MaxElements {
		return nil, fmt.Errorf("%s would have the shape %v, above the limit of %d values", v.Name, header.Shape, plugins.MaxElements)
	}
	return header, nil
}

// At reads a numeric variable of the data at the points. Each variable of points that is named after
// one of its dimensions gives the places along that; they broadcast by dimension name, so
// they may be a grid or scattered. Other dimensions are kept whole. A place that needs a gap is a gap.
func At(data *plugins.Dataset, name string, points *plugins.Dataset, options Options) (*plugins.Variable, error) {
	v := data.Variable(name)
	out, err := Header(v, points)
	if err != nil {
		return nil, err
	}
	lookups := make([]lookup, len(v.Dims))
	for i, stride := range layout.Strides(v, v.Dims) {
		places := points.Variable(v.Dims[i])
		if places == nil {
			places = &plugins.Variable{Dims: v.Dims[i : i+1], Shape: v.Shape[i : i+1]}
			lookups[i].stencils = make([]Stencil, v.Shape[i])
			for at := range lookups[i].stencils {
				lookups[i].stencils[at].Below = at
			}
		} else if lookups[i].stencils, err = stencils(data, places, options); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		lookups[i].stride, lookups[i].steps = stride, layout.Strides(places, out.Dims)
	}
	out.Values = make([]float64, out.Size())
	counts := make([]int, len(out.Dims))
	for at := range out.Values {
		out.Values[at] = read(v.Values, lookups)
		for axis := len(counts) - 1; axis >= 0; axis-- {
			move := 1
			if counts[axis]++; counts[axis] == out.Shape[axis] {
				counts[axis], move = 0, 1-out.Shape[axis]
			}
			for i := range lookups {
				lookups[i].at += move * lookups[i].steps[axis]
			}
			if counts[axis] > 0 {
				break
			}
		}
	}
	return out, nil
}

// lookup follows one dimension of the data as At walks over the result.
type lookup struct {
	stencils []Stencil
	stride   int
	// steps is how far at moves with each dimension of the result.
	steps []int
	at    int
}

func read(values []float64, lookups []lookup) float64 {
	if len(lookups) == 0 {
		return values[0]
	}
	l := &lookups[0]
	s := &l.stencils[l.at]
	below := read(values[s.Below*l.stride:], lookups[1:])
	if s.Weight == 0 {
		return below
	}
	return below + s.Weight*(read(values[s.Above*l.stride:], lookups[1:])-below)
}

func stencils(data *plugins.Dataset, places *plugins.Variable, options Options) ([]Stencil, error) {
	coordinate := data.Variable(places.Name)
	if coordinate == nil || !coordinate.IsDimension() {
		return nil, fmt.Errorf("the dimension %s has no coordinate", places.Name)
	}
	coordinate, err := coordinate.In(places.Units)
	if err != nil {
		return nil, err
	}
	if time := period.Time(data); options.Method == Preceding && (time == nil || time.Name != places.Name) {
		options.Method = Linear
	}
	axis, err := NewAxis(coordinate, options.Method, options.Periods[places.Name])
	if err != nil {
		return nil, err
	}
	found := make([]Stencil, len(places.Values))
	for i, place := range places.Values {
		if found[i], err = axis.Stencil(place); err != nil {
			return nil, err
		}
	}
	return found, nil
}
