package plugins

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/thalweg/thalweg/plugins/pages"
)

// coordinateTolerance is the share of a coordinate's extent within which two values are the same place.
const coordinateTolerance = 1e-9

// Gap stands in a list of positions for an entry that is absent.
const Gap = -1

// Take picks entries along one dimension. A position of Gap gives a gap.
func (v *Variable) Take(dim string, positions []int) *Variable {
	axis := slices.Index(v.Dims, dim)
	if axis < 0 {
		return v
	}
	taken := *v
	taken.Shape, taken.Range = slices.Clone(v.Shape), nil
	taken.Shape[axis] = len(positions)
	if v.IsText {
		taken.Text = take(v.Text, v.Shape, axis, positions, "")
	} else {
		taken.Values = take(v.Values, v.Shape, axis, positions, math.NaN())
	}
	return &taken
}

func take[T any](values []T, shape []int, axis int, positions []int, gap T) []T {
	outer, inner := SizeOf(shape[:axis]), SizeOf(shape[axis+1:])
	out := make([]T, 0, outer*len(positions)*inner)
	gaps := slices.Repeat([]T{gap}, inner)
	for o := range outer {
		for _, at := range positions {
			if at == Gap {
				out = append(out, gaps...)
			} else {
				out = append(out, values[(o*shape[axis]+at)*inner:][:inner]...)
			}
		}
	}
	return out
}

// Take picks entries along one dimension of every variable.
func (d *Dataset) Take(dim string, positions []int) *Dataset {
	taken := NewDataset()
	for _, v := range d.Variables {
		taken.Variables = append(taken.Variables, v.Take(dim, positions))
	}
	return taken
}

// Broadcast lays v out over dimensions that include its own, repeating it along
// the others. The values are shared if nothing has to move.
func (v *Variable) Broadcast(dims []string, shape []int) *Variable {
	if slices.Equal(dims, v.Dims) {
		return v
	}
	strides := make([]int, len(dims))
	for i, dim := range v.Dims {
		strides[slices.Index(dims, dim)] = SizeOf(v.Shape[i+1:])
	}
	wide := *v
	wide.Dims, wide.Shape = dims, shape
	if v.IsText {
		wide.Text = gather(make([]string, 0, SizeOf(shape)), v.Text, shape, strides)
	} else {
		wide.Values = gather(pages.Zeros(SizeOf(shape))[:0], v.Values, shape, strides)
	}
	return &wide
}

func gather[T any](out, values []T, shape, strides []int) []T {
	if cap(out) == 0 {
		return out
	}
	for i := range shape[0] {
		if len(shape) == 1 {
			out = append(out, values[i*strides[0]])
		} else {
			out = gather(out, values[i*strides[0]:], shape[1:], strides[1:])
		}
	}
	return out
}

// Locate finds the position in the coordinate v of each of wanted's values, or
// Gap. Text matches exactly, and numbers to within 1e-9 of the coordinates' extent.
func (v *Variable) Locate(wanted *Variable) ([]int, error) {
	if v.IsText != wanted.IsText {
		return nil, fmt.Errorf("the coordinate %s is text in one dataset and numbers in the other", v.Name)
	}
	if v.IsText {
		return locate(v, v.Text, wanted.Text, func(a, b string) bool { return a == b })
	}
	tolerance := coordinateTolerance * max(v.extent(), wanted.extent())
	if v.IsDate() {
		tolerance = min(tolerance, 1e-4) // a long record must not blur its seconds
	}
	return locate(v, v.Values, wanted.Values, func(a, b float64) bool { return math.Abs(a-b) <= tolerance })
}

func (v *Variable) extent() float64 {
	if len(v.Values) == 0 {
		return 0
	}
	low, high := slices.Min(v.Values), slices.Max(v.Values)
	if low == high {
		return math.Abs(low)
	}
	return high - low
}

func locate[T cmp.Ordered](v *Variable, have, wanted []T, same func(a, b T) bool) ([]int, error) {
	order := Positions(len(have))
	if slices.EqualFunc(have, wanted, same) {
		return order, nil
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(have[a], have[b]) })
	for i := 1; i < len(order); i++ {
		if have[order[i]] == have[order[i-1]] {
			return nil, fmt.Errorf("the coordinate %s repeats the value %s, so its entries cannot be matched", v.Name, v.Label(order[i]))
		}
	}
	positions := make([]int, len(wanted))
	for i, value := range wanted {
		at := sort.Search(len(order), func(j int) bool { return have[order[j]] >= value })
		switch {
		case at < len(order) && same(have[order[at]], value):
			positions[i] = order[at]
		case at > 0 && same(have[order[at-1]], value):
			positions[i] = order[at-1]
		default:
			positions[i] = Gap
		}
	}
	return positions, nil
}

// Positions is 0, 1, ... n-1.
func Positions(n int) []int {
	positions := make([]int, n)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// Reindex puts the dataset on another coordinate of one of its dimensions,
// converted to that coordinate's units, with gaps where it has no entry.
func (d *Dataset) Reindex(coordinate *Variable) (*Dataset, error) {
	own, err := d.Variable(coordinate.Name).In(coordinate.Units)
	if err != nil {
		return nil, err
	}
	positions, err := own.Locate(coordinate)
	if err != nil {
		return nil, err
	}
	moved := NewDataset(slices.Clone(d.Variables)...)
	if !slices.Equal(positions, Positions(own.Size())) {
		moved = d.Take(coordinate.Name, positions)
	}
	moved.Set(coordinate)
	return moved, nil
}

// SumTo is the adjoint of Broadcast. It lays the variable over another's dimensions, adding up along those
// that the other lacks, and sharing each value out evenly along those that it lacks itself.
func (v *Variable) SumTo(like *Variable) *Variable {
	if slices.Equal(v.Dims, like.Dims) {
		return v
	}
	dims, shape := Dims(v, like)
	places, total := NewVariable("", like.Dims, like.Shape, nil), NewVariable(v.Name, like.Dims, like.Shape, nil)
	for i := range places.Values {
		places.Values[i] = float64(i)
	}
	values := v.Broadcast(dims, shape).Values
	share := float64(v.Size()) / float64(len(values))
	for i, place := range places.Broadcast(dims, shape).Values {
		total.Values[int(place)] += share * values[i]
	}
	return total
}
