package navierstokes

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The measures of an axis. Cells count from 1, and face i is the low face of cell i. Beyond
// each end of an axis that is not periodic lies a cell of no width, whose centre is on the boundary.
const (
	centre = iota
	face
	// perWidth is the inverse width of a cell, and perGap that of the distance between the centres on either side of a face.
	perWidth
	perGap
	// lowShare is the part of that distance that lies below the face.
	lowShare
	measures
)

type axis struct {
	dsl.Axis
	cells, stride int
	// table holds the measures one after another, each pitch long.
	table []float64
	pitch int
}

func (a *axis) at(measure, i int) float64 { return a.table[measure*a.pitch+i] }

// newAxis puts faces midway between the centres.
func newAxis(along dsl.Axis, centres []float64) *axis {
	n := len(centres)
	a := &axis{Axis: along, cells: n, pitch: kernel.Padded(n+1) + 2}
	a.table = make([]float64, measures*a.pitch)
	of := func(measure int) []float64 { return a.table[measure*a.pitch:] }
	x, faces := of(centre), of(face)
	copy(x[1:], centres)
	if x[0], x[n+1] = a.Low, a.High; a.Periodic {
		x[0], x[n+1] = x[n]-a.Length(), x[1]+a.Length()
	}
	for i := 1; i <= n+1; i++ {
		faces[i] = (x[i-1] + x[i]) / 2
	}
	if faces[0], faces[n+2] = faces[n]-a.Length(), faces[2]+a.Length(); !a.Periodic {
		faces[0], faces[1], faces[n+1], faces[n+2] = a.Low, a.Low, a.High, a.High
	}
	for i := 0; i <= n+1; i++ {
		if width := faces[i+1] - faces[i]; width > 0 {
			of(perWidth)[i] = 1 / width
		}
		if i > 0 {
			of(perGap)[i], of(lowShare)[i] = 1/(x[i]-x[i-1]), (faces[i]-x[i-1])/(x[i]-x[i-1])
		}
	}
	return a
}

// mesh is a staggered grid. Each field has a block of slots, which holds its nodes and a rim round them:
// a component of velocity lies on the faces across its axis, and the pressure at the centres.
type mesh struct {
	axes  []*axis
	block int
}

// node is a place in a block.
type node struct {
	field int
	index [3]int
}

func newMesh(domain *dsl.Domain, centres [][]float64) mesh {
	m := mesh{axes: make([]*axis, len(centres)), block: 1}
	for i := range slices.Backward(centres) {
		a := newAxis(domain.Space[i], centres[i])
		length := a.cells + 3
		if i == len(centres)-1 {
			length = a.pitch
		}
		a.stride, m.axes[i], m.block = m.block, a, m.block*length
	}
	return m
}

func (n node) moved(axis, steps int) node {
	n.index[axis] += steps
	return n
}

func (n node) of(field int) node { return node{field, n.index} }

func (m mesh) slot(n node) int {
	slot := n.field * m.block
	for i, a := range m.axes {
		slot += n.index[i] * a.stride
	}
	return slot
}

func (m mesh) node(slot int32) node {
	n, rest := node{field: int(slot) / m.block}, int(slot)%m.block
	for i, a := range m.axes {
		n.index[i], rest = rest/a.stride, rest%a.stride
	}
	return n
}

// each visits a field's nodes in order, with as much of the rim as the given depth.
func (m mesh) each(field, rim int, visit func(node)) {
	var walk func(n node, axis int)
	walk = func(n node, axis int) {
		if axis == len(m.axes) {
			visit(n)
			return
		}
		last := m.axes[axis].cells + rim
		if axis == field && !m.axes[axis].Periodic {
			last++
		}
		for n.index[axis] = 1 - rim; n.index[axis] <= last; n.index[axis]++ {
			walk(n, axis+1)
		}
	}
	walk(node{field: field}, 0)
}

// wrapped is the node that a place in the rim of a periodic axis repeats.
func (m mesh) wrapped(n node) node {
	for i, a := range m.axes {
		if a.Periodic {
			n.index[i] = (n.index[i]+a.cells-1)%a.cells + 1
		}
	}
	return n
}

// point is a place in space.
type point [3]float64

func (m mesh) position(n node) (p point) {
	for i, a := range m.axes {
		if p[i] = a.at(centre, n.index[i]); i == n.field {
			p[i] = a.at(face, n.index[i])
		}
	}
	return p
}

// perExtent is the inverse size of a node's control volume along an axis.
func (m mesh) perExtent(n node, axis int) float64 {
	if axis == n.field {
		return m.axes[axis].at(perGap, n.index[axis])
	}
	return m.axes[axis].at(perWidth, n.index[axis])
}

// perDistance is the inverse distance to the next node on one side, -1 or 1.
func (m mesh) perDistance(n node, axis, side int) float64 {
	if axis == n.field {
		return m.axes[axis].at(perWidth, n.index[axis]+min(side, 0))
	}
	return m.axes[axis].at(perGap, n.index[axis]+max(side, 0))
}

func (m mesh) volume(n node) float64 {
	inverse := 1.0
	for axis := range m.axes {
		inverse *= m.perExtent(n, axis)
	}
	return 1 / inverse
}

// sides are the two ways along an axis.
var sides = [2]int{-1, 1}
