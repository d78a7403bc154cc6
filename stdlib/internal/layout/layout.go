// Package layout says where a variable's values lie in memory.
package layout

import (
	"slices"

	"github.com/thalweg/thalweg/plugins"
)

// Strides gives how far apart v's values lie along each of some dimensions: 0 for one that it lacks.
func Strides(v *plugins.Variable, dims []string) []int {
	strides, stride := make([]int, len(dims)), 1
	for i, dim := range slices.Backward(v.Dims) {
		if at := slices.Index(dims, dim); at >= 0 {
			strides[at] = stride
		}
		stride *= v.Shape[i]
	}
	return strides
}

// Offsets gives where each point of some dimensions lies among v's values, its other dimensions being at their start.
func Offsets(v *plugins.Variable, dims []string, shape []int) []int {
	offsets := []int{0}
	for axis, stride := range Strides(v, dims) {
		next := make([]int, 0, len(offsets)*shape[axis])
		for _, offset := range offsets {
			for i := range shape[axis] {
				next = append(next, offset+i*stride)
			}
		}
		offsets = next
	}
	return offsets
}

// Without is v with some dimensions struck from its header.
func Without(v *plugins.Variable, dims ...string) *plugins.Variable {
	less := *v
	less.Dims, less.Shape = nil, nil
	for i, dim := range v.Dims {
		if !slices.Contains(dims, dim) {
			less.Dims, less.Shape = append(less.Dims, dim), append(less.Shape, v.Shape[i])
		}
	}
	return &less
}

// Resized is the header of v with another length along a dimension. It is v itself if that lacks the dimension.
func Resized(v *plugins.Variable, dim string, length int) *plugins.Variable {
	axis := slices.Index(v.Dims, dim)
	if axis < 0 {
		return v
	}
	header := v.Header()
	header.Shape, header.Range = slices.Clone(v.Shape), nil
	header.Shape[axis] = length
	return header
}

// Along reports whether v lies along any of the dimensions.
func Along(v *plugins.Variable, dims ...string) bool {
	return slices.ContainsFunc(dims, func(dim string) bool { return slices.Contains(v.Dims, dim) })
}
