package plugins

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
)

// Fields describes a model that reads and gives whole fields on grids of its own. All other dimensions
// of its inputs count samples, and come first in its outputs. Its Predict also gives the outputs' coordinates.
type Fields struct {
	// Reads has the header of one sample of each input, and Gives that of each result, with their coordinates.
	Reads *Dataset `json:"reads"`
	Gives *Dataset `json:"gives"`
}

// Samples checks the inputs, or their header, and gives the header of a variable with one value for each sample.
func (f *Fields) Samples(inputs *Dataset) (*Variable, error) {
	samples := &Variable{}
	for _, cells := range f.Reads.Variables {
		v := inputs.Variable(cells.Name)
		fits := Subset(cells.Dims, v.Dims)
		for i, dim := range v.Dims {
			if axis := slices.Index(cells.Dims, dim); axis >= 0 {
				fits = fits && (v.Shape[i] == cells.Shape[axis] || min(v.Shape[i], cells.Shape[axis]) == UnknownLength)
			} else {
				samples.Dims, samples.Shape = Dims(samples, &Variable{Dims: v.Dims[i : i+1], Shape: v.Shape[i : i+1]})
			}
		}
		if !fits {
			return nil, dsl.Errorf("data", "the model was fitted to %s over %v with the shape %v, but the data has it over %v with the shape %v", v.Name, cells.Dims, cells.Shape, v.Dims, v.Shape)
		}
	}
	own, _ := Dims(slices.Concat(f.Reads.Variables, f.Gives.Variables)...)
	if at := slices.IndexFunc(samples.Dims, func(dim string) bool { return slices.Contains(own, dim) }); at >= 0 {
		return nil, dsl.Errorf("data", "an input varies along %s here, and did not when the model was fitted", samples.Dims[at])
	}
	if dims, shape := Dims(append([]*Variable{samples}, f.Gives.Variables...)...); SizeOf(shape) > MaxElements {
		return nil, dsl.Errorf("data", "the dimensions %v with the lengths %v make more than %d points", dims, shape, MaxElements)
	}
	return samples, nil
}
