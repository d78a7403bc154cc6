package solution

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Weights read one place along an axis as a weighted sum of consecutive cells, which may wrap around.
// If there is a value for every cell, they start at the first.
type Weights struct {
	Cells  int
	Values []float64
	first  int
}

// Cell is the cell that the i-th value multiplies.
func (w Weights) Cell(i int) int { return (w.first + i) % w.Cells }

// Linear gives, for each of some places, an interpolation that is linear in the values at the nodes and so has a transpose:
// a Fourier series as the options say, or else a cubic without a limiter, continued as a line beyond the outer nodes.
func Linear(along dsl.Axis, nodes []float64, options Options, places []float64) map[float64]Weights {
	a := &axis{method: byCubic, size: len(nodes), nodes: nodes, tolerance: 1e-12 * along.Length(), places: &plugins.Variable{Values: places}}
	if along.Periodic {
		a.wrap(along.Length(), options.Fourier)
	}
	found, n := map[float64]Weights{}, len(nodes)
	for i, x := range places {
		if _, ok := found[x]; ok {
			continue
		}
		var s stencil
		a.locate(&s, i)
		w := Weights{Cells: n, Values: slices.Clone(s.weights[:s.count]), first: s.positions[0]}
		switch {
		case s.count == 0:
			w.Values = s.series
		case s.count == 1 && !along.Periodic && n > 1 && math.Abs(x-nodes[w.first]) > a.tolerance:
			w.first = min(w.first, n-2)
			share := (x - nodes[w.first]) / (nodes[w.first+1] - nodes[w.first])
			w.Values = []float64{1 - share, share}
		case s.count == 1:
			w.Values[0] = 1
		}
		if len(w.Values) >= n && s.count > 0 {
			dense := make([]float64, n)
			for i, weight := range w.Values {
				dense[w.Cell(i)] += weight
			}
			w.Values, w.first = dense, 0
		}
		found[x] = w
	}
	return found
}
