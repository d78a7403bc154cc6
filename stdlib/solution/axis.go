package solution

import (
	"math"
	"slices"
	"sort"

	"github.com/thalweg/thalweg/plugins"
)

type method int

const (
	byPosition method = iota
	byCubic
	byFourier
)

// axis is one dimension of a field, and the places along it at which the field is wanted.
type axis struct {
	method method
	size   int
	// nodes rise. Those of a periodic cubic axis go on for ghosts nodes past each end.
	nodes  []float64
	ghosts int
	period float64
	// tolerance is the distance within which a place is on a node.
	tolerance float64
	// sines and cosines are those of half each node's angle on a Fourier axis.
	sines, cosines []float64
	places         *plugins.Variable
}

func (a *axis) wrap(period float64, fourier bool) {
	a.period = period
	nodes := a.nodes
	if a.size > 1 && nodes[a.size-1]-nodes[0] > period*(1-1e-3/float64(a.size)) {
		nodes = nodes[:a.size-1] // the last node is the first again
	}
	if a.method, a.nodes = byFourier, nodes; fourier {
		a.sines, a.cosines = make([]float64, len(nodes)), make([]float64, len(nodes))
		for i := range nodes {
			a.sines[i], a.cosines[i] = math.Sincos(math.Pi * float64(i) / float64(len(nodes)))
		}
		return
	}
	a.method, a.ghosts, a.nodes = byCubic, 2, nil
	for i, n := -a.ghosts, len(nodes); i < n+a.ghosts; i++ {
		turns := (i+2*n)/n - 2
		a.nodes = append(a.nodes, nodes[i-turns*n]+float64(turns)*period)
	}
}

// reaches reports whether a place lies so near one end, and off the nodes, that the value there matters.
func (a *axis) reaches(high bool) bool {
	return slices.ContainsFunc(a.places.Values, func(x float64) bool {
		if high {
			return x > a.nodes[max(a.size-2, 0)] && math.Abs(x-a.nodes[a.size-1]) > a.tolerance
		}
		return x < a.nodes[min(1, a.size-1)] && math.Abs(x-a.nodes[0]) > a.tolerance
	})
}

// stencil is how to read one place.
type stencil struct {
	// count is how many of the positions are used: 1 on a node, and 0 if series has a weight for every node instead.
	count     int
	positions [4]int
	x         [4]float64
	weights   [4]float64
	// The place lies share of the way from the node at below to the next.
	below  int
	share  float64
	series []float64
}

func (s *stencil) on(position int) { s.count, s.positions[0] = 1, position }

// locate sets a stencil to one of the places.
func (a *axis) locate(s *stencil, place int) {
	x := a.places.Values[place]
	if a.period > 0 {
		x -= a.period * math.Floor((x-a.nodes[a.ghosts])/a.period)
	}
	switch a.method {
	case byPosition:
		s.on(int(x))
	case byFourier:
		a.series(s, x)
	default:
		a.cubic(s, x)
	}
}

// series uses the barycentric form of trigonometric interpolation.
func (a *axis) series(s *stencil, x float64) {
	n := len(a.nodes)
	turn := (x - a.nodes[0]) / a.period
	if nearest := math.Round(turn * float64(n)); math.Abs(turn-nearest/float64(n))*a.period <= a.tolerance {
		s.on(int(nearest) % n)
		return
	}
	s.count, s.series = 0, slices.Grow(s.series[:0], n)[:n]
	sine, cosine := math.Sincos(math.Pi * turn)
	total, sign := 0.0, 1.0
	for i := range s.series {
		weight := sign / (sine*a.cosines[i] - cosine*a.sines[i])
		if n%2 == 0 {
			weight *= cosine*a.cosines[i] + sine*a.sines[i]
		}
		s.series[i], total, sign = weight, total+weight, -sign
	}
	total = 1 / total
	for i := range s.series {
		s.series[i] *= total
	}
}

func (a *axis) cubic(s *stencil, x float64) {
	n := len(a.nodes) - 2*a.ghosts
	position := func(node int) int { return (node - a.ghosts + 2*n) % n }
	above := min(sort.SearchFloat64s(a.nodes, x-a.tolerance), len(a.nodes)-1)
	if above == 0 || a.nodes[above] <= x+a.tolerance {
		s.on(position(above))
		return
	}
	s.count = min(4, len(a.nodes))
	first := min(max(above-2, 0), len(a.nodes)-s.count)
	s.below, s.share = above-1-first, (x-a.nodes[above-1])/(a.nodes[above]-a.nodes[above-1])
	copy(s.x[:], a.nodes[first:])
	for i := range s.count {
		over, under := 1.0, 1.0
		for j := range s.count {
			if j != i {
				over, under = over*(x-s.x[j]), under*(s.x[i]-s.x[j])
			}
		}
		s.positions[i], s.weights[i] = position(first+i), over/under
	}
}

// blend is the polynomial through the stencil's values. It stays between the two
// nearest, except at a peak that the nodes resolve, and it passes over masked cells.
func (s *stencil) blend(f *[4]float64) float64 {
	value := 0.0
	for i := range s.count {
		value += s.weights[i] * f[i]
	}
	below, above := f[s.below], f[s.below+1]
	switch {
	case value >= below && value <= above, value <= below && value >= above:
		return value
	case math.IsNaN(below):
		return above
	case math.IsNaN(above):
		return below
	case math.IsNaN(value):
		return below + s.share*(above-below)
	case s.count == 4 && s.smooth(f) && (value >= 0 || min(f[0], f[1], f[2], f[3]) < 0):
		return value
	}
	return min(max(value, min(below, above)), max(below, above))
}

// smooth reports whether the values turn, and the curvatures at the two inner nodes agree.
func (s *stencil) smooth(f *[4]float64) bool {
	slope := func(i int) float64 { return (f[i+1] - f[i]) / (s.x[i+1] - s.x[i]) }
	ratio := (slope(1) - slope(0)) / (s.x[2] - s.x[0]) / ((slope(2) - slope(1)) / (s.x[3] - s.x[1]))
	return slope(0)*slope(2) < 0 && ratio > 0.5 && ratio < 2
}
