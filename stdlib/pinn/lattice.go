package pinn

import (
	"math"

	"github.com/thalweg/thalweg/stdlib/nn"
)

// mostNodes bounds a lattice, all of whose residuals are held in the cache at once.
const mostNodes = 32

// latticeSide is the number of nodes along each axis that one interior point stands for. The branches of a separable
// network are then evaluated once for each coordinate, and serve all the nodes that share it.
func (s *setup) latticeSide() int {
	axes := len(s.Domain.Axes())
	if s.architecture != nn.Separable || axes == 1 || s.weak || s.Domain.Shape != nil || s.settings.Bool("causal") {
		return 1
	}
	return int(math.Pow(mostNodes+0.5, 1/float64(axes)))
}

// nodes are the offsets, in reaches, at which a region's rules are taken for each of its points.
func (r *region) nodes(axes int) [][]float64 {
	nodes := [][]float64{nil}
	if r.side < 2 {
		return nodes
	}
	for range axes {
		var longer [][]float64
		for _, node := range nodes {
			for step := range r.side {
				longer = append(longer, append(node[:len(node):len(node)], float64(step)))
			}
		}
		nodes = longer
	}
	return nodes
}

// anchor moves the points of a region with a lattice into its first cell.
func (s *setup) anchor(r *region, at points) {
	if r.side < 2 {
		return
	}
	for j, axis := range s.tiling.box(r.piece) {
		for i, x := range at[j] {
			at[j][i] = axis.Low + (x-axis.Low)/float64(r.side)
		}
	}
}
