package operator

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func TestNeighboursMatchAFullSearch(t *testing.T) {
	c := cloud{100, noise([]string{"p"}, []string{"x"}, 60).Variables[0].Values}
	for _, radius := range []float64{0, 2} {
		edges, count := must(c.near(5, radius, maxEdges)), 0
		for to := range c.count {
			var distances []float64
			for from := range c.count {
				distances = append(distances, floats.Distance(c.at(from), c.at(to), 2))
			}
			reach := max(radius, map[float64]float64{0: slices.Sorted(slices.Values(distances))[5]}[radius])
			for from, distance := range distances {
				if from != to && distance <= reach {
					if count++; !slices.Contains(edges, edge{from, to}) {
						t.Fatalf("within %g, %d does not hear from %d", radius, to, from)
					}
				}
			}
		}
		if count != len(edges) {
			t.Errorf("within %g there are %d edges, not %d", radius, len(edges), count)
		}
	}
}

// TestMessagesFollowTheLinks changes the input at one node, and sees where the output of one layer changes.
func TestMessagesFollowTheLinks(t *testing.T) {
	network := func(cells, below []float64) *plugins.Dataset {
		data := noise([]string{"f", "u"}, []string{"node"}, 5)
		data.Set(plugins.NewCoordinate("node", []float64{10, 20, 30, 40, 50}))
		data.Set(plugins.NewVariable("x", []string{"node"}, []int{5}, []float64{0, 1, 2, 4, 7}))
		data.Set(plugins.NewVariable("cells", []string{"cell", "corner"}, []int{2, 3}, cells))
		data.Set(plugins.NewVariable("below", []string{"node"}, []int{5}, below))
		return data
	}
	cells, below := []float64{10, 30, 50, 20, 40, math.NaN()}, []float64{30, 30, 40, 50, -1}
	graph := func(l links) config { return with(small(Graph), func(c *config) { c.Depth, c.Links = 1, l }) }
	byCells, byRiver := graph(links{Positions: plugins.Ports("x"), Cells: "cells"}), graph(links{Downstream: "below"})
	for reached, c := range map[string]config{"x.x.x": byCells, "..xx.": byRiver, "xxxx.": graph(links{Positions: plugins.Ports("x"), Radius: 2})} {
		host, data := &stagetest.Host{}, network(cells, below)
		fitted := must(Graph.Load(t.Context(), must(train(t.Context(), c, host, data, adam(2)...)).Model, host)).(*model)
		fitted.Connect(data)
		before := must(fitted.Predict(t.Context(), data.Only("f"))).Variable("u").Values
		data.Variable("f").Values[2]++
		for node, after := range must(fitted.Predict(t.Context(), data.Only("f"))).Variable("u").Values[:5] {
			if (after != before[node]) != (reached[node] == 'x') {
				t.Errorf("node %d breaks the pattern %s", node, reached)
			}
		}
	}
	broken := network([]float64{10, 30, 50, 20, 40, 60}, []float64{30, 30, 40, 50, 30})
	for message, c := range map[string]config{"names the node 60": byCells, "flows in a circle": byRiver, "no two points": graph(links{Positions: plugins.Ports("x"), Radius: 0.1})} {
		if _, err := train(t.Context(), c, &stagetest.Host{}, broken); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("wanted %q, got %v", message, err)
		}
	}
}
