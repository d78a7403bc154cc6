package gmsh

import (
	"slices"

	"gonum.org/v1/gonum/spatial/r3"
)

// Kind is the shape of an element, whatever its order.
type Kind struct {
	Name                string
	Dimensions, Corners int
	// sides lists the corners around each side.
	sides [][]int
}

var (
	point       = &Kind{"point", 0, 1, nil}
	line        = &Kind{"line", 1, 2, nil}
	triangle    = &Kind{"triangle", 2, 3, [][]int{{0, 1}, {1, 2}, {2, 0}}}
	quadrangle  = &Kind{"quadrangle", 2, 4, [][]int{{0, 1}, {1, 2}, {2, 3}, {3, 0}}}
	tetrahedron = &Kind{"tetrahedron", 3, 4, [][]int{{0, 2, 1}, {0, 1, 3}, {0, 3, 2}, {1, 2, 3}}}
	hexahedron  = &Kind{"hexahedron", 3, 8, [][]int{{0, 3, 2, 1}, {0, 1, 5, 4}, {0, 4, 7, 3}, {1, 2, 6, 5}, {2, 3, 7, 6}, {4, 5, 6, 7}}}
	prism       = &Kind{"prism", 3, 6, [][]int{{0, 2, 1}, {3, 4, 5}, {0, 1, 4, 3}, {0, 3, 5, 2}, {1, 2, 5, 4}}}
	pyramid     = &Kind{"pyramid", 3, 5, [][]int{{0, 1, 4}, {3, 0, 4}, {1, 2, 4}, {2, 3, 4}, {0, 3, 2, 1}}}
)

// layouts are the types of element of the first and second order, by Gmsh's numbers.
var layouts = map[int]struct {
	*Kind
	nodes int
}{
	15: {point, 1}, 1: {line, 2}, 8: {line, 3}, 2: {triangle, 3}, 9: {triangle, 6},
	3: {quadrangle, 4}, 16: {quadrangle, 8}, 10: {quadrangle, 9}, 4: {tetrahedron, 4}, 11: {tetrahedron, 10},
	5: {hexahedron, 8}, 17: {hexahedron, 20}, 12: {hexahedron, 27}, 6: {prism, 6}, 18: {prism, 15}, 13: {prism, 18},
	7: {pyramid, 5}, 19: {pyramid, 13}, 14: {pyramid, 14},
}

// Facet is a straight or flat piece of a boundary.
type Facet struct {
	// Nodes are the ends of an edge that has the region on its left, or a triangle's corners, anticlockwise from outside.
	Nodes  []int
	Groups []string
}

func sideKey(nodes []int) [4]int {
	key := [4]int{-1, -1, -1, -1}
	copy(key[:], nodes)
	slices.Sort(key[:])
	return key
}

// Boundary gives the sides that belong to just one of the cells, turned outwards whichever way the file lists their nodes.
func (m *Mesh) Boundary(cells []Element) (facets []Facet) {
	eachSide := func(visit func(cell Element, nodes []int)) {
		var nodes []int
		for _, cell := range cells {
			for _, side := range cell.sides {
				nodes = nodes[:0]
				for _, corner := range side {
					nodes = append(nodes, cell.Nodes[corner])
				}
				visit(cell, nodes)
			}
		}
	}
	unpaired, groups := map[[4]int]bool{}, map[[4]int][]string{}
	eachSide(func(_ Element, nodes []int) {
		if key := sideKey(nodes); unpaired[key] {
			delete(unpaired, key)
		} else {
			unpaired[key] = true
		}
	})
	for _, e := range m.Elements {
		if e.Dimensions == cells[0].Dimensions-1 {
			groups[sideKey(e.Nodes[:e.Corners])] = e.Groups
		}
	}
	eachSide(func(cell Element, nodes []int) {
		key := sideKey(nodes)
		if !unpaired[key] {
			return
		}
		if nodes = slices.Clone(nodes); m.volume(cell) < 0 {
			slices.Reverse(nodes)
		}
		facets = append(facets, Facet{nodes[:min(3, len(nodes))], groups[key]})
		if len(nodes) == 4 {
			facets = append(facets, Facet{[]int{nodes[0], nodes[2], nodes[3]}, groups[key]})
		}
	})
	return facets
}

// volume is a multiple of a cell's area or volume, and negative if its nodes are listed in the mirrored order.
func (m *Mesh) volume(cell Element) (total float64) {
	from := func(corner int) r3.Vec {
		p, first := m.Nodes[cell.Nodes[corner]], m.Nodes[cell.Nodes[0]]
		return r3.Vec{X: p[0] - first[0], Y: p[1] - first[1], Z: p[2] - first[2]}
	}
	for _, side := range cell.sides {
		if len(side) == 2 {
			total += r3.Cross(from(side[0]), from(side[1])).Z
		}
		for i := 2; i < len(side); i++ {
			total += r3.Dot(from(side[0]), r3.Cross(from(side[i-1]), from(side[i])))
		}
	}
	return total
}
