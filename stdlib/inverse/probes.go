package inverse

import (
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// probes are the points of some inputs, sorted by the member and the time that they belong to.
type probes struct {
	inputs *plugins.Dataset
	dims   []string
	shape  []int
	// times are the distinct ones, which the solver lands on.
	times  []float64
	points map[[2]int][]int
	// For each axis of space, places has each point's coordinate, and weights how to read that.
	places  [][]float64
	weights []map[float64]solution.Weights
}

func newProbes(m *model, inputs *plugins.Dataset) (*probes, error) {
	p, domain := &probes{inputs: inputs, points: map[[2]int][]int{}}, m.Problem.Domain
	p.dims, p.shape = plugins.Dims(inputs.Variables...)
	column := func(v *plugins.Variable) []float64 { return v.Broadcast(p.dims, p.shape).Values }
	keys := make([][2]int, plugins.SizeOf(p.shape))
	for _, c := range m.signature.Batch {
		positions, err := solution.Members(c, inputs)
		if err != nil {
			return nil, err
		}
		for i, position := range column(positions) {
			keys[i][0] = keys[i][0]*c.Size() + int(position)
		}
	}
	if domain.Time != nil {
		t := inputs.Variable(dsl.TimeAxis)
		p.times = slices.Compact(slices.Sorted(slices.Values(t.Values)))
		for i, at := range column(t) {
			keys[i][1] = sort.SearchFloat64s(p.times, at)
		}
	}
	for i, key := range keys {
		p.points[key] = append(p.points[key], i)
	}
	for i, axis := range domain.Space {
		v := inputs.Variable(axis.Name)
		p.places, p.weights = append(p.places, column(v)), append(p.weights, solution.Linear(axis, m.Space[i], m.options, v.Values))
	}
	return p, nil
}

func (p *probes) each(member, time int, visit func(point int, stencil []solution.Weights)) {
	stencil := make([]solution.Weights, len(p.places))
	for _, point := range p.points[[2]int{member, time}] {
		for axis := range stencil {
			stencil[axis] = p.weights[axis][p.places[axis][point]]
		}
		visit(point, stencil)
	}
}

func dot(field []float64, stencil []solution.Weights) (sum float64) {
	if len(stencil) == 0 {
		return field[0]
	}
	w := stencil[0]
	if len(stencil) == 1 && len(w.Values) == w.Cells {
		return floats.Dot(w.Values, field)
	}
	row := len(field) / w.Cells
	for i, weight := range w.Values {
		sum += weight * dot(field[w.Cell(i)*row:][:row], stencil[1:])
	}
	return sum
}

// spread is the transpose of dot.
func spread(field []float64, stencil []solution.Weights, amount float64) {
	if len(stencil) == 0 {
		field[0] += amount
		return
	}
	w := stencil[0]
	if len(stencil) == 1 && len(w.Values) == w.Cells {
		floats.AddScaled(field, amount, w.Values)
		return
	}
	row := len(field) / w.Cells
	for i, weight := range w.Values {
		spread(field[w.Cell(i)*row:][:row], stencil[1:], amount*weight)
	}
}
