package formats

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/plugins"
)

// Whole is the window that covers a shape.
func Whole(shape []int) []Span {
	window := make([]Span, len(shape))
	for i, length := range shape {
		window[i].End = length
	}
	return window
}

// Lengths is the shape of a window.
func Lengths(window []Span) []int {
	shape := make([]int, len(window))
	for i, span := range window {
		shape[i] = span.End - span.Start
	}
	return shape
}

// Bytes is the size of an array of a shape, or -1 if that is negative or absurd.
// An empty array is absurd if it would be so without its empty dimensions.
func Bytes(shape []int, elementSize int) int64 {
	size := int64(max(elementSize, 1))
	for _, length := range shape {
		if length < 0 || int64(length) > (math.MaxInt64>>8)/size {
			return -1
		}
		size *= int64(max(length, 1))
	}
	if elementSize == 0 || slices.Contains(shape, 0) {
		return 0
	}
	return size
}

// Reversed is a copy of a list in the opposite order.
func Reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}

// Points visits every position within a window in row-major order. It reuses the slice.
func Points(window []Span) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		at := make([]int, len(window))
		for i, span := range window {
			if at[i] = span.Start; span.Start >= span.End {
				return
			}
		}
		for yield(at) {
			axis := len(at) - 1
			for ; axis >= 0; axis-- {
				if at[axis]++; at[axis] < window[axis].End {
					break
				}
				at[axis] = window[axis].Start
			}
			if axis < 0 {
				return
			}
		}
	}
}

// Runs gives the start and length of each unbroken stretch that a window covers in a row-major array.
func Runs(shape []int, window []Span) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(shape) == 0 {
			yield(0, 1)
			return
		}
		last, inner := len(shape)-1, 1
		for ; last > 0 && window[last] == (Span{0, shape[last]}); last-- {
			inner *= shape[last]
		}
		for at := range Points(window[:last]) {
			start := 0
			for axis, position := range at {
				start = (start + position) * shape[axis+1]
			}
			if !yield((start+window[last].Start)*inner, (window[last].End-window[last].Start)*inner) {
				return
			}
		}
	}
}

// Crop gives into the values that a window covers of a whole variable. They are shared if it covers all.
func Crop(into, whole *plugins.Variable, window []Span) {
	if slices.Equal(Lengths(window), whole.Shape) {
		into.Values, into.Text = whole.Values, whole.Text
		return
	}
	for start, length := range Runs(whole.Shape, window) {
		if whole.IsText {
			into.Text = append(into.Text, whole.Text[start:start+length]...)
		} else {
			into.Values = append(into.Values, whole.Values[start:start+length]...)
		}
	}
}

// FromColumnMajor puts values that were read with the first dimension varying fastest into row-major order.
func FromColumnMajor(v *plugins.Variable) {
	axes := make([]string, len(v.Shape))
	for i := range axes {
		axes[i] = strconv.Itoa(i)
	}
	stored := *v
	stored.Dims, stored.Shape = Reversed(axes), Reversed(v.Shape)
	turned := stored.Broadcast(axes, v.Shape)
	v.Values, v.Text = turned.Values, turned.Text
}
