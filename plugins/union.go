package plugins

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
)

// Gather loads the datasets or single variables referred to, and gives their union.
func Gather(refs []dsl.Ref, load func(dsl.Ref) (*Dataset, error)) (*Dataset, error) {
	datasets := make([]*Dataset, len(refs))
	for i, ref := range refs {
		dataset, err := load(ref)
		if err != nil {
			return nil, err
		}
		if ref.Variable != "" {
			dataset = dataset.Only(ref.Variable)
		}
		datasets[i] = dataset
	}
	return Union(datasets...)
}

// Union joins datasets by name and coordinate. Coordinates that differ are
// merged, leaving gaps; values that conflict are an error.
func Union(datasets ...*Dataset) (*Dataset, error) {
	union := datasets[0]
	for _, next := range datasets[1:] {
		left, right, err := alignOuter(union, next)
		if err != nil {
			return nil, err
		}
		union = NewDataset(slices.Clone(left.Variables)...)
		for _, v := range right.Variables {
			if first := union.Variable(v.Name); first != nil && first != v {
				if v, err = overlay(union, first, v); err != nil {
					return nil, err
				}
			}
			union.Set(v)
		}
		if err := union.Validate(); err != nil {
			return nil, fmt.Errorf("the datasets do not fit together: %w", err)
		}
	}
	return union, nil
}

// alignOuter puts two datasets on the merged coordinates of their common dimensions.
func alignOuter(left, right *Dataset) (*Dataset, *Dataset, error) {
	for _, own := range left.Variables {
		other := right.Variable(own.Name)
		if !own.IsDimension() || other == nil || !other.IsDimension() {
			continue
		}
		merged, err := mergeCoordinates(own, other)
		if err != nil {
			return nil, nil, err
		}
		if left, err = left.Reindex(merged); err != nil {
			return nil, nil, err
		}
		if right, err = right.Reindex(merged); err != nil {
			return nil, nil, err
		}
	}
	return left, right, nil
}

func mergeCoordinates(own, other *Variable) (*Variable, error) {
	other, err := other.In(own.Units)
	if err != nil {
		return nil, err
	}
	positions, err := own.Locate(other)
	if err != nil || !slices.Contains(positions, Gap) {
		return own, err
	}
	var extra []int
	for i, at := range positions {
		if at == Gap {
			extra = append(extra, i)
		}
	}
	merged, added := *own, other.Take(own.Name, extra)
	merged.Shape, merged.Range = []int{own.Size() + len(extra)}, nil
	merged.Values, merged.Text = slices.Concat(own.Values, added.Values), slices.Concat(own.Text, added.Text)
	slices.Sort(merged.Values)
	slices.Sort(merged.Text)
	return &merged, nil
}

// overlay fills the gaps of first from second, which must agree with it elsewhere.
func overlay(within *Dataset, first, second *Variable) (*Variable, error) {
	if first.IsText != second.IsText || !maps.Equal(first.lengths(), second.lengths()) {
		return nil, fmt.Errorf("two datasets hold different variables named %s; rename one", first.Name)
	}
	second, err := second.In(first.Units)
	if err != nil {
		return nil, err
	}
	second = second.Broadcast(first.Dims, first.Shape)
	joined := *first
	joined.Units = cmp.Or(first.Units, second.Units)
	var conflict int
	if first.IsText {
		joined.Text, conflict = fill(first.Text, second.Text, func(s string) bool { return s == "" }, func(a, b string) bool { return a == b })
	} else {
		joined.Values, conflict = fill(first.Values, second.Values, math.IsNaN, func(a, b float64) bool {
			return a == b || math.Abs(a-b) <= coordinateTolerance*math.Abs(a)
		})
	}
	if conflict != Gap {
		return nil, fmt.Errorf("two datasets conflict: %s is %s in one and %s in the other at %s", first.Name,
			first.Label(conflict), second.Label(conflict), within.Place(first.Dims, first.Shape, conflict))
	}
	return &joined, nil
}

func (v *Variable) lengths() map[string]int {
	lengths := map[string]int{}
	for i, dim := range v.Dims {
		lengths[dim] = v.Shape[i]
	}
	return lengths
}

func fill[T any](first, second []T, isGap func(T) bool, same func(a, b T) bool) (joined []T, conflict int) {
	joined = slices.Clone(first)
	for i, value := range second {
		if isGap(joined[i]) {
			joined[i] = value
		} else if !isGap(value) && !same(joined[i], value) {
			return nil, i
		}
	}
	return joined, Gap
}

// eitherOf describes the union of two variables of one name.
func eitherOf(first, second *Variable) *Variable {
	either := *first
	either.Shape, either.Range = slices.Repeat([]int{UnknownLength}, len(first.Dims)), nil
	if first.Range != nil && second.Range != nil && first.Units == second.Units {
		either.Range = []float64{min(first.Range[0], second.Range[0]), max(first.Range[1], second.Range[1])}
	}
	return &either
}

// In is v in other units. If either has none, v is taken as it is.
func (v *Variable) In(target string) (*Variable, error) {
	if v.Units == "" || target == "" || v.Units == target {
		return v, nil
	}
	scale, offset, err := units.Conversion(v.Units, target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", v.Name, err)
	}
	converted := *v
	converted.Units = target
	converted.Values, converted.Range = slices.Clone(v.Values), slices.Clone(v.Range)
	for _, values := range [][]float64{converted.Values, converted.Range} {
		for i, value := range values {
			values[i] = value*scale + offset
		}
	}
	return &converted, nil
}
