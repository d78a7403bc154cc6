package bind

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// derivative differentiates along one axis. In space it takes the slope of the parabola through each node and its
// neighbours. In time it takes the slope of each interval, whose integral is exactly the change in the series.
func (t *table) derivative(domain *dsl.Domain, along int) (_ *table, err error) {
	axis, nodes := domain.Axes()[along], t.coordinates[along].Values
	isTime := axis.Name == dsl.TimeAxis
	switch {
	case t.method == interpolate.Nearest, t.method == interpolate.Preceding && isTime:
		return nil, fmt.Errorf("it is interpolated as %q, so it jumps and has no derivative along %s", t.method, axis.Name)
	case len(nodes) < 2:
		return nil, fmt.Errorf("it has a single value along %s, so it has no derivative along that", axis.Name)
	case isTime && t.sloped:
		return nil, fmt.Errorf("it is linear between its times, so it has no second derivative along %s", axis.Name)
	}
	out := *t
	out.values, out.axes, out.sloped = make([]float64, len(t.values)), slices.Clone(t.axes), t.sloped || isTime
	if isTime {
		if out.axes[along], err = lookup(axis, t.coordinates[along], interpolate.Preceding); err != nil {
			return nil, err
		}
	}
	order := plugins.Positions(len(nodes))
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(nodes[i], nodes[j]) })
	places := slices.Sorted(slices.Values(nodes))
	// Data that goes all the way round gets a neighbour across the seam.
	first, count, width := 0, len(nodes), min(3, len(nodes))
	if gap := places[0] + axis.Length() - places[count-1]; axis.Periodic && count > 2 && gap < 1.5*(places[1]-places[0]) {
		before, after := count-1, 0
		if gap < 1e-6*axis.Length() {
			before, after = count-2, 1
		}
		order = slices.Concat([]int{order[before]}, order, []int{order[after]})
		places, first = slices.Concat([]float64{places[before] - axis.Length()}, places, []float64{places[after] + axis.Length()}), 1
	}
	if isTime {
		width = 2
	}
	stride := t.strides[along]
	for i := first; i < first+count; i++ {
		start := min(max(i-1, 0), len(places)-width)
		for k, weight := range slopeWeights(places[start:start+width], places[i]) {
			for block := 0; block < len(t.values); block += count * stride {
				to := out.values[block+order[i]*stride:][:stride]
				for j, value := range t.values[block+order[start+k]*stride:][:stride] {
					to[j] += weight * value
				}
			}
		}
	}
	return &out, nil
}

// slopeWeights give the slope, at a place, of the line or parabola through some nodes.
func slopeWeights(x []float64, at float64) []float64 {
	if len(x) == 2 {
		return []float64{1 / (x[0] - x[1]), 1 / (x[1] - x[0])}
	}
	weights := make([]float64, 3)
	for i := range weights {
		a, b := x[(i+1)%3], x[(i+2)%3]
		weights[i] = ((at - a) + (at - b)) / ((x[i] - a) * (x[i] - b))
	}
	return weights
}
