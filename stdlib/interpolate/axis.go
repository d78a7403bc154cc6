package interpolate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// Axis is a coordinate prepared for looking up places along it.
type Axis struct {
	coordinate *plugins.Variable
	method     Method
	period     float64
	// nodes ascend, and positions says where each lies in the coordinate.
	nodes     []float64
	positions []int
	// low and high bound the cells.
	low, high float64
	// tolerance is the distance within which a place is on a node.
	tolerance float64
}

// NewAxis prepares a coordinate, whose values may come in any order. A period above zero makes it wrap around.
func NewAxis(coordinate *plugins.Variable, method Method, period float64) (*Axis, error) {
	values := coordinate.Values
	if len(values) == 0 || slices.ContainsFunc(values, func(value float64) bool { return math.IsNaN(value - value) }) {
		return nil, fmt.Errorf("to interpolate along %s, it must hold numbers without gaps", coordinate.Name)
	}
	a := &Axis{coordinate: coordinate, method: method, period: period, positions: plugins.Positions(len(values))}
	slices.SortFunc(a.positions, func(i, j int) int { return cmp.Compare(values[i], values[j]) })
	a.nodes = make([]float64, len(values))
	for i, at := range a.positions {
		if a.nodes[i] = values[at]; i > 0 && a.nodes[i] == a.nodes[i-1] {
			return nil, fmt.Errorf("%s repeats the value %s, so nothing can be interpolated along it", coordinate.Name, coordinate.Label(at))
		}
	}
	last := len(a.nodes) - 1
	a.low, a.high = a.nodes[0], a.nodes[last]
	if a.tolerance = 1e-9 * cmp.Or(a.high-a.low, math.Abs(a.low)); coordinate.IsDate() {
		a.tolerance = 1e-4
	}
	switch {
	case period > 0 && a.high-a.low > period+a.tolerance:
		return nil, fmt.Errorf("%s runs from %v to %v, which is more than its period of %v", coordinate.Name, a.low, a.high, period)
	case last == 0:
	case method == Preceding:
		a.low -= a.nodes[1] - a.nodes[0]
	default:
		a.low -= (a.nodes[1] - a.nodes[0]) / 2
		a.high += (a.nodes[last] - a.nodes[last-1]) / 2
	}
	// Data that covers only part of the circle is not joined across the rest.
	if a.period > 0 && a.high-a.low < period*(1-1e-6) {
		a.period = 0
	}
	if a.period > 0 && a.nodes[last] < a.nodes[0]+period-a.tolerance {
		a.nodes, a.positions = append(a.nodes, a.nodes[0]+period), append(a.positions, a.positions[0])
	}
	return a, nil
}

// Stencil says how to read one place: (1-Weight) of the entry at Below and Weight of that at Above.
// Where Weight is 0, Above is not to be read.
type Stencil struct {
	Below, Above int
	Weight       float64
}

// Stencil looks up a place. It is an error if that lies beyond the cells.
func (a *Axis) Stencil(place float64) (Stencil, error) {
	if a.period > 0 {
		place -= a.period * math.Floor((place-a.nodes[0])/a.period)
	}
	// The slack allows for coordinates that were once rounded to single precision.
	slack := 1e3 * a.tolerance
	if math.IsNaN(place) || a.period == 0 && (place < a.low-slack || place > a.high+slack) {
		label := &plugins.Variable{Units: a.coordinate.Units, Values: []float64{place, a.low, a.high}}
		return Stencil{}, fmt.Errorf("%s = %s lies beyond the data, whose cells run from %s to %s", a.coordinate.Name, label.Label(0), label.Label(1), label.Label(2))
	}
	above := min(sort.SearchFloat64s(a.nodes, place-a.tolerance), len(a.nodes)-1)
	if above == 0 || a.nodes[above] <= place+a.tolerance || a.method == Preceding {
		return Stencil{Below: a.positions[above]}, nil
	}
	weight := (place - a.nodes[above-1]) / (a.nodes[above] - a.nodes[above-1])
	if a.method == Nearest {
		return Stencil{Below: a.positions[above-1+int(math.Round(weight))]}, nil
	}
	return Stencil{a.positions[above-1], a.positions[above], weight}, nil
}

// edge is the lower bound of the i-th cell in ascending order.
func (a *Axis) edge(i int) float64 {
	switch i {
	case 0:
		return a.low
	case len(a.nodes):
		return a.high
	}
	return (a.nodes[i-1] + a.nodes[i]) / 2
}

// Average moves v onto the cells of another coordinate of one of its dimensions. Each
// new cell takes the mean of the old ones by their overlap with it, so integrals are kept.
func Average(v, coordinate, target *plugins.Variable) (*plugins.Variable, error) {
	from, err := NewAxis(coordinate, Linear, 0)
	if err != nil {
		return nil, err
	}
	to, err := NewAxis(target, Linear, 0)
	if err != nil {
		return nil, err
	}
	if len(from.nodes) < 2 || len(to.nodes) < 2 {
		return nil, fmt.Errorf("a mean over cells needs at least two values of %s to tell their size", coordinate.Name)
	}
	axis := slices.Index(v.Dims, coordinate.Name)
	out := *v
	out.Shape, out.Range = slices.Clone(v.Shape), nil
	out.Shape[axis] = len(to.nodes)
	out.Values = make([]float64, out.Size())
	inner, old := layout.Strides(v, v.Dims)[axis], 0
	for cell, centre := range to.nodes {
		if _, err := from.Stencil(centre); err != nil {
			return nil, err
		}
		low, high := max(to.edge(cell), from.low), min(to.edge(cell+1), from.high)
		for ; old < len(from.nodes); old++ {
			if share := (min(high, from.edge(old+1)) - max(low, from.edge(old))) / (high - low); share > 1e-9 {
				for outer := 0; outer*len(to.nodes)*inner < len(out.Values); outer++ {
					sums := out.Values[(outer*len(to.nodes)+to.positions[cell])*inner:]
					for i, value := range v.Values[(outer*len(from.nodes)+from.positions[old])*inner:][:inner] {
						sums[i] += share * value
					}
				}
			}
			if from.edge(old+1) >= high {
				break
			}
		}
	}
	return &out, nil
}
