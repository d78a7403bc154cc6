package operator

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/operator/field"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/routing"
)

const (
	defaultNeighbours = 8
	// maxEdges is the most edges that all the meshes of a dataset may have.
	maxEdges = 20_000_000
)

var linkSettings = []dsl.Attribute{
	{Name: "positions", Type: dsl.ListOf(dsl.String), Doc: "The variables that say where each point is. They may differ between samples. The model sees only the way from one point to another, unless they are inputs too."},
	{Name: "neighbours", Type: dsl.Integer, Min: new(1.0), Max: new(256.0), Doc: "Each point hears from this many of the nearest. That is the default, with 8."},
	{Name: "radius", Type: dsl.Number, Min: new(0.0), Doc: "Each point hears from all within this distance, which keeps the operator the same on denser points."},
	{Name: "cells", Type: dsl.String, Doc: "The variable, over cells and then corners, that lists the nodes of a mesh's cells: by their coordinate, or else counted from 0. A gap is no corner. The corners of a cell hear from each other."},
	{Name: "downstream", Type: dsl.String, Doc: "The variable that names, for each gauge, the next one down the river. An outlet has a gap, or 0 or -1 where no gauge is so named. A gauge hears only from upstream, and needs no `positions`."},
}

// links say how a graph's points are joined.
type links struct {
	Positions         []plugins.Port
	Neighbours        int
	Radius            float64
	Cells, Downstream string
	// Length is that of the mean edge at the first fit.
	Length float64
}

func linksOf(settings *dsl.Settings) links {
	return links{Positions: plugins.Ports(settings.Texts("positions")...), Neighbours: cmp.Or(settings.Int("neighbours"), defaultNeighbours),
		Radius: settings.Number("radius"), Cells: settings.Text("cells"), Downstream: settings.Text("downstream")}
}

func checkLinkSettings(settings *dsl.Settings) error {
	given := slices.DeleteFunc([]string{"neighbours", "radius", "cells", "downstream"}, func(name string) bool { return !settings.Has(name) })
	switch {
	case len(given) > 1:
		return dsl.Errorf(given[1], "%s each say how the points are joined, so give only one", dsl.Listing(given))
	case settings.Has("radius") && settings.Number("radius") == 0:
		return dsl.Errorf("radius", "radius must be above zero")
	case len(settings.Texts("positions")) == 0 && !settings.Has("downstream"):
		return dsl.Errorf("positions", `say where the points are, as in positions = ["x", "y"], or name a river's links with downstream`)
	}
	return nil
}

func (l *links) names() []string {
	return slices.DeleteFunc(append(plugins.PortNames(l.Positions), l.Cells, l.Downstream), func(name string) bool { return name == "" })
}

// edge carries messages from one node to another.
type edge struct{ from, to int }

// mesh is the edges of all samples, or of each, padded to one number.
type mesh struct {
	edges, features             int
	senders, receivers, collect *field.Sparse
	// ways has, for each edge, the step from receiver to sender, its length, and a one.
	ways [][]float64
}

// meshOf reads the links of some samples, whose first dimensions count them. The first fit fixes their units and length.
func (l *links) meshOf(data *plugins.Dataset, s *samples, counted int) (*mesh, error) {
	if data == nil {
		return nil, dsl.Errorf("model", "a graph runs only in a predict stage, which gives it %s", dsl.Listing(l.names()))
	}
	located, err := predict.Inputs(l.Positions, data)
	if err != nil {
		return nil, err
	}
	l.Positions = withUnits(l.Positions, located)
	all, meshes := &plugins.Variable{}, 1
	for _, name := range l.names() {
		if slices.ContainsFunc(data.Variable(name).Dims, func(dim string) bool { return slices.Contains(s.dims[:counted], dim) }) {
			all, meshes = &plugins.Variable{Dims: s.dims[:counted], Shape: s.shape[:counted]}, s.count
		}
	}
	nodes := &plugins.Variable{Dims: s.dims[len(s.dims)-len(s.lines):], Shape: s.shape[len(s.dims)-len(s.lines):]}
	dims, shape := plugins.Dims(all, nodes)
	places := make([]float64, meshes*s.points*len(l.Positions))
	for i, port := range l.Positions {
		v, err := located.Variable(port.Name).In(l.Positions[0].Units)
		if err != nil {
			return nil, dsl.Errorf("data", "distances need positions in like units: %v", err)
		} else if !plugins.Subset(v.Dims, dims) {
			return nil, dsl.Errorf("data", "the position %s lies over %v, but the points and samples over %v", v.Name, v.Dims, dims)
		}
		for at, value := range v.Broadcast(dims, shape).Values {
			places[at*len(l.Positions)+i] = value
		}
	}
	clouds, edges := make([]cloud, meshes), make([][]edge, meshes)
	for i := range clouds {
		clouds[i] = cloud{s.points, places[i*len(places)/meshes:][:len(places)/meshes]}
	}
	switch {
	case l.Downstream != "":
		err = riverEdges(edges, data, l.Downstream, nodes)
	case l.Cells != "":
		err = cellEdges(edges, data, l.Cells, all, nodes)
	default:
		for i := 0; i < meshes && err == nil; i++ {
			edges[i], err = clouds[i].near(l.Neighbours, l.Radius, maxEdges/meshes)
		}
	}
	if err != nil {
		return nil, err
	}
	return l.weave(edges, clouds)
}

func riverEdges(edges [][]edge, data *plugins.Dataset, name string, nodes *plugins.Variable) error {
	next, gauges := data.Variable(name), data.Variable(nodes.Dims[0])
	if len(nodes.Dims) != 1 || !slices.Equal(next.Dims, nodes.Dims) || gauges == nil {
		return dsl.Errorf("data", "%s must lie along one dimension whose coordinate names the gauges, but it lies over %v and the points over %v", name, next.Dims, nodes.Dims)
	}
	below, err := routing.Below(gauges, next, gauges)
	for gauge, to := range below {
		for hops, at := 0, to; at != plugins.Gap && hops < len(below); hops, at = hops+1, below[at] {
			if at == gauge {
				return dsl.Errorf("data", "the river flows in a circle through %s %s", gauges.Name, gauges.Label(gauge))
			}
		}
		for i := range edges {
			if to != plugins.Gap {
				edges[i] = append(edges[i], edge{gauge, to})
			}
		}
	}
	return err
}

func cellEdges(edges [][]edge, data *plugins.Dataset, name string, all, nodes *plugins.Variable) error {
	cells := data.Variable(name)
	dims, shape := plugins.Dims(all, cells)
	if len(dims) != len(all.Dims)+2 || len(nodes.Dims) != 1 || cells.IsText || cells.Size() == 0 {
		return dsl.Errorf("data", "%s must be numbers over cells and then corners, of nodes along one dimension, but it lies over %v and the nodes over %v", name, cells.Dims, nodes.Dims)
	}
	index := map[float64]int{}
	for node := range nodes.Size() {
		if labels := coordinateOf(data, nodes.Dims[0]); labels != nil {
			index[labels.Values[node]] = node
		} else {
			index[float64(node)] = node
		}
	}
	values, corners := cells.Broadcast(dims, shape).Values, shape[len(shape)-1]
	if len(values) > maxEdges/corners*4 {
		return dsl.Errorf("data", "%s has %d corners in each cell and %d in all, which would pass the limit of %d edges. Its last dimension must be the corners", name, corners, len(values), maxEdges)
	}
	for at, label := range values {
		to, ok := index[label]
		if !ok && !math.IsNaN(label) {
			return dsl.Errorf("data", "%s names the node %v at %s, which the data does not have", name, label, data.Place(dims, shape, at))
		}
		for _, other := range values[at-at%corners:][:corners] {
			if from, known := index[other]; ok && known && from != to {
				i := at / (len(values) / len(edges))
				edges[i] = append(edges[i], edge{from, to})
			}
		}
	}
	for i := range edges {
		slices.SortFunc(edges[i], func(a, b edge) int { return cmp.Or(a.to-b.to, a.from-b.from) })
		edges[i] = slices.Compact(edges[i])
	}
	return nil
}

// cloud is the positions of some points, point by point.
type cloud struct {
	count  int
	places []float64
}

func (c cloud) at(point int) []float64 {
	axes := len(c.places) / c.count
	return c.places[point*axes:][:axes]
}

// near joins each point to those within a radius or, without one, to its nearest and any that tie with the last of them.
// It looks outwards along the axis on which the points spread most.
func (c cloud) near(neighbours int, radius float64, most int) (edges []edge, err error) {
	low, high := slices.Clone(c.at(0)), slices.Clone(c.at(0))
	for at, value := range c.places {
		low[at%len(low)], high[at%len(low)] = min(low[at%len(low)], value), max(high[at%len(low)], value)
	}
	along, order := floats.MaxIdx(floats.SubTo(high, high, low)), plugins.Positions(c.count)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(c.at(a)[along], c.at(b)[along]) })
	const tie = 1 + 1e-9
	var seen []int
	var nearest []float64
	for rank, to := range order {
		reach := cmp.Or(radius, math.Inf(1))
		seen, nearest = seen[:0], nearest[:0]
		for apart, open := 1, true; open; apart++ {
			open = false
			for _, other := range [2]int{rank - apart, rank + apart} {
				if other < 0 || other >= c.count || math.Abs(c.at(order[other])[along]-c.at(to)[along]) > reach*tie {
					continue
				}
				distance := floats.Distance(c.at(order[other]), c.at(to), 2)
				if open = true; distance > reach*tie {
					continue
				} else if seen = append(seen, order[other]); radius == 0 {
					at, _ := slices.BinarySearch(nearest, distance)
					if nearest = slices.Insert(nearest, at, distance); len(nearest) >= neighbours {
						nearest, reach = nearest[:neighbours], nearest[neighbours-1]
					}
				}
			}
		}
		for _, from := range seen {
			if floats.Distance(c.at(from), c.at(to), 2) <= reach*tie {
				edges = append(edges, edge{from, to})
			}
		}
		if len(edges) > most {
			return nil, dsl.Errorf("model", "the points have more than the limit of %d edges. Lower radius or neighbours", maxEdges)
		}
	}
	return edges, nil
}

// weave turns edges into the matrices that messages go through.
func (l *links) weave(edges [][]edge, clouds []cloud) (*mesh, error) {
	m, nodes := &mesh{}, clouds[0].count
	var count, length float64
	for i, list := range edges {
		m.edges = max(m.edges, len(list))
		for _, e := range list {
			count, length = count+1, length+floats.Distance(clouds[i].at(e.from), clouds[i].at(e.to), 2)
		}
	}
	if count == 0 {
		return nil, dsl.Errorf("data", "by %s, no two points are joined, so no message could pass", dsl.Listing(l.names()))
	}
	// A round number of edges can be cut into tiles.
	const round = 64
	if m.edges > round*round {
		m.edges = (m.edges + round - 1) / round * round
	}
	if l.Length = cmp.Or(l.Length, length/count, 1); len(l.Positions) > 0 {
		m.features = len(l.Positions) + 2
	}
	senders, receivers, collect := make([][]field.Tap, len(edges)), make([][]field.Tap, len(edges)), make([][]field.Tap, len(edges))
	for i, list := range edges {
		heard, ways := make([]float64, nodes), make([]float64, m.edges*m.features)
		for _, e := range list {
			if heard[e.to]++; l.Downstream != "" {
				heard[e.to] = 1
			}
		}
		for row, e := range list {
			senders[i], receivers[i] = append(senders[i], field.Tap{To: row, From: e.from, Weight: 1}), append(receivers[i], field.Tap{To: row, From: e.to, Weight: 1})
			if collect[i] = append(collect[i], field.Tap{To: e.to, From: row, Weight: 1 / heard[e.to]}); m.features > 0 {
				way := ways[row*m.features:][:m.features]
				step := floats.SubTo(way[:len(l.Positions)], clouds[i].at(e.from), clouds[i].at(e.to))
				floats.Scale(1/l.Length, step)
				way[len(step)], way[len(step)+1] = floats.Norm(step, 2), 1
			}
		}
		m.ways = append(m.ways, ways)
	}
	m.senders, m.receivers, m.collect = field.NewSparse(m.edges, nodes, senders...), field.NewSparse(m.edges, nodes, receivers...), field.NewSparse(nodes, m.edges, collect...)
	return m, nil
}
