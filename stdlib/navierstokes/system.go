package navierstokes

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/compute/sparse"
)

// system is the discrete equations of one member. Its vectors hold the unknowns, in the order of nodes.slots.
type system struct {
	*nodes
	pool                           *compute.Pool
	inertia, convection, viscosity float64
	// state holds every slot, and then a block for each piece of data that the force reads.
	state, result []float64
	samples       []sample
	// time is that of the boundary values and the samples, which need reading again only if they are moving.
	time   float64
	moving bool

	equations, drag *kernel.Kernel[float64]
	volumes         []float64
	projection
	momentum *sparse.Solver
}

// sample is data at the unknowns of one component.
type sample struct {
	*formula
	component, start int
}

func newSystem(pool *compute.Pool, m *member, centres [][]float64) (*system, error) {
	n, err := newNodes(m, newMesh(m.Domain, centres))
	if err != nil {
		return nil, err
	}
	s := &system{nodes: n, pool: pool, time: math.NaN(), result: make([]float64, len(m.fields)*n.block), volumes: make([]float64, len(n.slots))}
	var errs [3]error
	s.inertia, errs[0] = m.at("the density", m.inertia, point{}, m.start())
	s.convection, errs[1] = m.at("the density", m.convection, point{}, m.start())
	s.viscosity, errs[2] = m.at("the viscosity", m.viscosity, point{}, m.start())
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if err := m.checkSigns(sym.Const(s.inertia), sym.Const(s.viscosity)); err != nil {
		return nil, fmt.Errorf("%w%s", err, m.data.Member(m.index))
	}
	for i, slot := range s.slots {
		s.volumes[i] = s.volume(s.node(slot))
	}
	s.equations, errs[0] = s.compile(func(st stencil) (values []sym.Expr) {
		for c := range s.axes {
			values = append(values, st.momentum(c))
		}
		return append(values, st.divergence())
	})
	s.drag, errs[1] = s.compile(func(st stencil) (values []sym.Expr) {
		for c, force := range s.force {
			values = append(values, st.atNode(sym.Neg(sym.Partial(force, s.fields[c])), c))
		}
		return values
	})
	s.state = make([]float64, len(s.unknown)+len(s.samples)*s.block)
	s.moving = slices.ContainsFunc(s.supplies, func(from *supply) bool { return s.varies(from.expr, dsl.TimeAxis) }) ||
		slices.ContainsFunc(s.samples, func(from sample) bool { return s.varies(from.expr, dsl.TimeAxis) })
	return s, errors.Join(errs[0], errs[1], s.prepareProjection())
}

// component gives the range of the unknowns that belong to a field.
func (s *system) component(field int) (from, to int) {
	from, _ = slices.BinarySearch(s.slots, int32(field*s.block))
	to, _ = slices.BinarySearch(s.slots, int32((field+1)*s.block))
	return from, to
}

// onComponent is a formula at the unknowns of a component.
func (s *system) onComponent(what string, e sym.Expr, c int) *formula {
	f := s.formula(what, e)
	from, to := s.component(c)
	for _, slot := range s.slots[from:to] {
		f.add(s.position(s.node(slot)))
	}
	return f
}

// sampled finds room in the state for data at a component's nodes.
func (s *system) sampled(leaf sym.Expr, c int) (start int) {
	at := slices.IndexFunc(s.samples, func(from sample) bool { return from.expr == leaf && from.component == c })
	if at < 0 {
		at = len(s.samples)
		s.samples = append(s.samples, sample{s.onComponent(leaf.String(), leaf, c), c, len(s.unknown) + at*s.block})
	}
	return s.samples[at].start
}

// share splits work on count items, each of about the given number of nodes, among the threads.
func (s *system) share(count, size int, work func(from, to int)) {
	piece := 8192/size + 1
	s.pool.Do((count+piece-1)/piece, func(_, task int) { work(task*piece, min(count, (task+1)*piece)) })
}

func (s *system) setTime(t float64) error {
	known := t == s.time || !s.moving && !math.IsNaN(s.time)
	if s.time = t; known {
		return nil
	}
	for _, sample := range s.samples {
		values, err := sample.values(t, nil)
		if err != nil {
			return err
		}
		from, _ := s.component(sample.component)
		for i, value := range values {
			s.state[sample.start+int(s.slots[from+i])%s.block] = value
		}
	}
	return s.readBoundaries(t)
}

// spread fills the state from the unknowns.
func (s *system) spread(x []float64) {
	s.share(len(x), 1, func(from, to int) {
		for i, slot := range s.slots[from:to] {
			s.state[slot] = x[from+i]
		}
	})
	for _, l := range s.links {
		s.state[l.slot] = l.weight*s.state[l.source] + l.offset
	}
}

// residual sets r to what is left of each steady equation, per unit of volume.
func (s *system) residual(r, x []float64) {
	s.spread(x)
	s.sweep(s.equations)
	s.share(len(r), 1, func(from, to int) {
		for i, slot := range s.slots[from:to] {
			r[from+i] = s.result[slot]
		}
	})
	for _, c := range s.cuts {
		u := x[c.unknown]
		r[c.unknown] += s.viscosity * c.conductance * ((u-s.state[c.wall])/c.share - (u - s.state[c.neighbour]))
	}
	s.removeImbalance(r[s.speeds:])
}

// peak finds the value that is largest in size, or the first that is not a number.
func peak(values []float64) (size float64, at int) {
	for i, v := range values {
		if v = math.Abs(v); !(v <= size) {
			if size, at = v, i; math.IsNaN(v) {
				break
			}
		}
	}
	return size, at
}

func (s *system) whereIs(unknown int) string {
	return s.where(s.position(s.node(s.slots[unknown])), s.time)
}

// span is the shortest side of the box that has more than one cell.
func (s *system) span() float64 {
	least := math.Inf(1)
	for _, a := range s.axes {
		if a.cells > 1 {
			least = min(least, a.Length())
		}
	}
	return min(least, s.longest())
}

func (s *system) longest() (length float64) {
	for _, a := range s.axes {
		length = max(length, a.Length())
	}
	return length
}

// driving gives the greatest speed on the boundary, and one that the forces and pressures could stir up from rest.
func (s *system) driving() (boundary, forced float64, err error) {
	rest := make([]float64, len(s.slots))
	s.spread(rest)
	boundary, _ = peak(s.state[:len(s.axes)*s.block])
	outside, _ := peak(s.state[len(s.axes)*s.block:][:s.block])
	// With the boundary at rest too, the forces are all that is left.
	clear(s.state[:len(s.unknown)])
	s.sweep(s.equations)
	for i, slot := range s.slots[:s.speeds] {
		rest[i] = s.result[slot]
	}
	force, at := peak(rest)
	if math.IsNaN(force * 0) {
		return 0, 0, fmt.Errorf("the force is %v at %s", rest[at], s.whereIs(at))
	}
	if force += outside / s.longest(); force > 0 {
		forced = min(force*s.span()*s.span()/(8*s.viscosity), math.Sqrt(force*s.span()/math.Abs(s.convection)))
	}
	return boundary, forced, nil
}
