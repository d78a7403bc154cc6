package navierstokes

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// nodes sorts the slots of a mesh into unknowns, and those that follow from them and the boundary conditions.
type nodes struct {
	*member
	*geometry
	mesh
	// slots has that of each unknown: the velocities, which number speeds, and then the pressures.
	slots  []int32
	speeds int
	// unknown is the inverse of slots, and -1 elsewhere. It goes on past the blocks, where values on the shape's faces are kept.
	unknown []int32
	// links are in the order in which they must be worked out, and linkOf finds them by slot.
	links  []*link
	linkOf map[int]*link
	cuts   []cut

	supplies   []*supply
	supplyOf   map[sym.Expr]*supply
	predicates map[sym.Expr]*sym.Tape
	// gauges are the places on closed sides where the pressure is given, which can set no more than its level.
	gauges []pin
	// levelIsSet says that an open face has been given a pressure.
	levelIsSet bool
}

// link sets a slot to weight times another, plus offset.
type link struct {
	slot, source, rank int
	weight, offset     float64
}

// The ranks of links. Each may depend on those before it.
const (
	givenValue = iota
	alongSide
	pastOpening
	repeated
)

// cut is where a face of the shape comes between an unknown velocity and its neighbour.
type cut struct {
	unknown, neighbour, wall int
	// conductance is that of the uncut distance, per unit of viscosity and volume, and share the part that is fluid.
	conductance, share float64
}

// supply adds a formula's values to the offsets of some links.
type supply struct {
	*formula
	to []*link
}

// leastShare keeps a node that all but touches a wall from making its row too stiff.
const leastShare = 1e-3

func newNodes(m *member, grid mesh) (*nodes, error) {
	n := &nodes{member: m, geometry: newGeometry(m.Domain), mesh: grid, unknown: slices.Repeat([]int32{-1}, len(m.fields)*grid.block),
		linkOf: map[int]*link{}, supplyOf: map[sym.Expr]*supply{}, predicates: map[sym.Expr]*sym.Tape{}}
	var err error
	for c := range n.axes {
		n.each(c, 1, func(at node) { err = cmp.Or(err, n.sortVelocity(at)) })
	}
	if n.speeds = len(n.slots); n.speeds == 0 {
		return nil, dsl.Errorf("grid", "the grid is too coarse to have any node in the fluid")
	}
	n.each(len(n.axes), 1, n.sortPressure)
	if err == nil && m.Domain.Shape != nil {
		err = n.findCuts()
	}
	slices.SortStableFunc(n.links, func(a, b *link) int { return a.rank - b.rank })
	if err == nil && n.levelIsSet && m.pin != nil {
		err = misfit("the pressure is set both at a point and on an open face. Leave out the point")
	}
	return n, err
}

func (n *nodes) addUnknown(at node) {
	n.unknown[n.slot(at)] = int32(len(n.slots))
	n.slots = append(n.slots, int32(n.slot(at)))
}

func (n *nodes) unknownAt(at node) int { return int(n.unknown[n.slot(n.wrapped(at))]) }

func (n *nodes) addLink(slot, source, rank int, weight float64) *link {
	l := &link{slot: slot, source: source, rank: rank, weight: weight}
	n.links, n.linkOf[slot] = append(n.links, l), l
	return l
}

func (n *nodes) supply(l *link, field int, value sym.Expr, p point) {
	if value == sym.Zero {
		return
	}
	s := n.supplyOf[value]
	if s == nil {
		s = &supply{formula: n.formula("the boundary value of "+n.fields[field].Name(), value)}
		n.supplyOf[value], n.supplies = s, append(n.supplies, s)
	}
	s.add(p)
	s.to = append(s.to, l)
}

// ruleAt finds a field's condition at a point of a face.
func (n *nodes) ruleAt(face, field int, p point) (rule, error) {
	if axis := n.Domain.Faces()[face].Axis; axis != dsl.Shaped {
		p = n.within(p)
		p[axis] = n.Domain.Faces()[face].At
	}
	for _, r := range n.rules[face][field] {
		if n.predicates[r.holds] == nil {
			n.predicates[r.holds] = sym.NewTape(spaceOf(n.Domain), r.holds)
		}
		if n.predicates[r.holds].Eval(p[:len(n.axes)]...)[0] != 0 {
			return r, nil
		}
	}
	return rule{}, fmt.Errorf("%s has no condition on %s at %s", n.fields[field], n.Domain.Faces()[face].Name, n.Domain.Place(p[:len(n.axes)]))
}

// outside counts the axes along which a node is in the rim, and gives the last with the way back in.
func (n *nodes) outside(at node) (count, axis, inward int) {
	for i, a := range n.axes {
		last := a.cells
		if i == at.field {
			last++
		}
		if at.index[i] == 0 {
			count, axis, inward = count+1, i, 1
		} else if at.index[i] > last {
			count, axis, inward = count+1, i, -1
		}
	}
	return count, axis, inward
}

func (n *nodes) sortVelocity(at node) error {
	c, slot, p := at.field, n.slot(at), n.position(at)
	count, axis, inward := n.outside(at)
	switch {
	case n.wrapped(at) != at:
		n.addLink(slot, n.slot(n.wrapped(at)), repeated, 1)
	case count > 1 || !n.fluid(p):
	case count == 1 && axis == c:
		n.addLink(slot, n.slot(at.moved(c, inward)), pastOpening, 1)
	case count == 1:
		return n.linkAlongSide(at, axis, inward)
	case !n.axes[c].Periodic && (at.index[c] == 1 || at.index[c] > n.axes[c].cells):
		return n.sortAcrossSide(at, at.index[c] > 1)
	default:
		n.addUnknown(at)
	}
	return nil
}

// linkAlongSide finds the velocity on a side that it runs along, from its condition and the first node inside.
func (n *nodes) linkAlongSide(at node, axis, inward int) error {
	p, inner := n.position(at), at.moved(axis, inward)
	r, err := n.ruleAt(n.side(axis, inward < 0), at.field, p)
	if err != nil {
		return err
	}
	if !n.axes[at.field].Periodic {
		p[at.field] = n.within(p)[at.field]
	}
	onStep := sym.Scale(-float64(inward)*n.perDistance(inner, axis, -inward), r.onSlope)
	total, weight := sym.Add(r.onValue, onStep), 0.0
	if onStep != sym.Zero {
		if weight, err = n.at("the slip of "+n.fields[at.field].Name(), sym.Div(onStep, total), p, n.start()); err != nil {
			return err
		}
	}
	n.supply(n.addLink(n.slot(at), n.slot(inner), alongSide, weight), at.field, sym.Div(r.given, total), p)
	return nil
}

// sortAcrossSide handles the velocity through a side. Where that is free, it is an unknown with half a cell, and the pressure outside is given.
func (n *nodes) sortAcrossSide(at node, high bool) error {
	p, face, pressure := n.position(at), n.side(at.field, high), len(n.axes)
	r, err := n.ruleAt(face, at.field, p)
	if err != nil {
		return err
	}
	onPressure, none := n.ruleAt(face, pressure, p)
	hasPressure := none == nil && onPressure.onValue != sym.Zero
	if !r.open {
		n.supply(n.addLink(n.slot(at), 0, givenValue, 0), at.field, r.given, p)
		if hasPressure {
			n.gauges = append(n.gauges, pin{p[:], onPressure.given})
		}
		return nil
	}
	n.addUnknown(at)
	beyond := at.of(pressure)
	if !high {
		beyond = beyond.moved(at.field, -1)
	}
	outside := n.addLink(n.slot(beyond), 0, givenValue, 0)
	n.supply(outside, at.field, r.given, p)
	if hasPressure && r.onValue == sym.Zero {
		n.supply(outside, pressure, onPressure.given, p)
	}
	n.levelIsSet = n.levelIsSet || hasPressure || r.onValue != sym.Zero
	return nil
}

// facesOf lists the velocities round a cell.
func (n *nodes) facesOf(cell node) (faces [6]node, count int) {
	for c := range n.axes {
		faces[2*c], faces[2*c+1] = cell.of(c), cell.of(c).moved(c, 1)
	}
	return faces, 2 * len(n.axes)
}

func (n *nodes) isUnknown(at node) bool { return n.unknownAt(at) >= 0 }

// sortPressure makes an unknown of each cell that fluid can enter.
func (n *nodes) sortPressure(cell node) {
	if n.wrapped(cell) != cell {
		n.addLink(n.slot(cell), n.slot(n.wrapped(cell)), repeated, 1)
	} else if count, _, _ := n.outside(cell); count == 0 {
		if faces, count := n.facesOf(cell); slices.ContainsFunc(faces[:count], n.isUnknown) {
			n.addUnknown(cell)
		}
	}
}

// findCuts places the shape's faces between nodes, so that the viscous stress acts over the true distance to the wall.
func (n *nodes) findCuts() error {
	solid := func(at node) bool { return !n.isUnknown(at) && !n.fluid(n.position(at)) }
	for i, slot := range n.slots[:n.speeds] {
		at := n.node(slot)
		for axis := range n.axes {
			for _, side := range sides {
				next := at.moved(axis, side)
				if !solid(next) {
					continue
				}
				share, p, value, err := n.meetWall(at, next)
				if err != nil {
					return err
				}
				n.cuts = append(n.cuts, cut{i, n.slot(next), len(n.unknown), n.perExtent(at, axis) * n.perDistance(at, axis, side), max(share, leastShare)})
				n.supply(n.addLink(len(n.unknown), 0, givenValue, 0), at.field, value, p)
				n.unknown = append(n.unknown, -1)
			}
		}
	}
	for _, slot := range n.slots[n.speeds:] {
		faces, count := n.facesOf(n.node(slot))
		inFluid := faces[slices.IndexFunc(faces[:count], n.isUnknown)]
		for _, face := range faces[:count] {
			if solid(face) {
				if _, _, _, err := n.meetWall(inFluid, face); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// meetWall finds the wall between a node in the fluid and one outside it, and the wall's velocity. The outer node takes
// that formula at its own place, if it has a value there: a rigid body then moves as one, and displaces no fluid.
func (n *nodes) meetWall(from, to node) (share float64, p point, value sym.Expr, err error) {
	share, p, face := n.crossing(n.position(from), n.position(to))
	r, err := n.ruleAt(face, to.field, p)
	if to = n.wrapped(to); err == nil && n.linkOf[n.slot(to)] == nil {
		inWall := n.position(to)
		if _, undefined := n.at("", r.given, inWall, n.start()); undefined != nil {
			inWall = p
		}
		n.supply(n.addLink(n.slot(to), 0, givenValue, 0), to.field, r.given, inWall)
	}
	return share, p, r.given, err
}

// follow says which unknown a slot changes with, if any, and by how much.
func (n *nodes) follow(slot int) (unknown int, weight float64) {
	for weight = 1; n.unknown[slot] < 0; {
		l := n.linkOf[slot]
		if l == nil || l.weight == 0 {
			return -1, 0
		}
		slot, weight = l.source, weight*l.weight
	}
	return int(n.unknown[slot]), weight
}

// readBoundaries sets the links' offsets for a time.
func (n *nodes) readBoundaries(t float64) error {
	for _, l := range n.links {
		l.offset = 0
	}
	for _, s := range n.supplies {
		values, err := s.values(t, nil)
		if err != nil {
			return err
		}
		for i, l := range s.to {
			l.offset += values[i]
		}
	}
	return nil
}
