package navierstokes

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The slices that the stencil's kernel runs on. The tables of the axes come last.
const (
	stateBase = iota
	resultBase
	timeBase
	tableBase
)

// stencil writes the discrete equations of one row of nodes, whose neighbours are given by offsets.
type stencil struct {
	*system
	loads map[sym.Expr]kernel.Ref
}

// here is the node that the equations are written for. The kernel's slices start one node before it along every axis.
var here = [3]int{1, 1, 1}

func (s stencil) load(ref kernel.Ref) sym.Expr {
	name := sym.Var(fmt.Sprint("slot ", ref.Base, ref.Offset))
	s.loads[name] = ref
	return name
}

func (s stencil) value(n node) sym.Expr {
	return s.load(kernel.Ref{Base: stateBase, Offset: s.slot(n)})
}

func (s stencil) measure(measure, axis int, n node) sym.Expr {
	return s.load(kernel.Ref{Base: tableBase + axis, Offset: measure*s.axes[axis].pitch + n.index[axis], Broadcast: axis < len(s.axes)-1})
}

func blend(a, b, shareOfB sym.Expr) sym.Expr { return sym.Add(a, sym.Mul(shareOfB, sym.Sub(b, a))) }

// carrier is the velocity along an axis through the low side of a node's control volume.
func (s stencil) carrier(n node, axis int) sym.Expr {
	if axis == n.field {
		return sym.Scale(0.5, sym.Add(s.value(n.moved(axis, -1)), s.value(n)))
	}
	return blend(s.value(n.of(axis)), s.value(n.of(axis).moved(n.field, -1)), s.measure(lowShare, n.field, n))
}

// flux is the momentum that convection and viscosity carry through that side. Convection takes
// the plain mean of the two nodes, and so neither makes nor destroys kinetic energy.
func (s stencil) flux(n node, axis int) sym.Expr {
	before := n.moved(axis, -1)
	low, high := s.value(before), s.value(n)
	carried, perDistance := s.carrier(n, axis), s.measure(perWidth, axis, before)
	if axis != n.field {
		carried, perDistance = blend(low, high, s.measure(lowShare, axis, n)), s.measure(perGap, axis, n)
	}
	return sym.Sub(sym.Scale(s.convection, sym.Mul(s.carrier(n, axis), carried)), sym.Scale(s.viscosity, sym.Mul(sym.Sub(high, low), perDistance)))
}

// momentum is what is left of a component's equation, without its rate of change.
func (s stencil) momentum(c int) sym.Expr {
	n := node{c, here}
	pressure := n.of(len(s.axes))
	sum := sym.Mul(sym.Sub(s.value(pressure), s.value(pressure.moved(c, -1))), s.measure(perGap, c, n))
	for axis := range s.axes {
		extent := perWidth
		if axis == c {
			extent = perGap
		}
		sum = sym.Add(sum, sym.Mul(sym.Sub(s.flux(n.moved(axis, 1), axis), s.flux(n, axis)), s.measure(extent, axis, n)))
	}
	return sym.Sub(sum, s.atNode(s.force[c], c))
}

func (s stencil) divergence() sym.Expr {
	sum := sym.Zero
	for c := range s.axes {
		n := node{c, here}
		sum = sym.Add(sum, sym.Mul(sym.Sub(s.value(n.moved(c, 1)), s.value(n)), s.measure(perWidth, c, n)))
	}
	return sum
}

// atNode reads an expression of the velocity, the coordinates and the data at a component's nodes.
func (s stencil) atNode(e sym.Expr, c int) sym.Expr {
	n := node{c, here}
	return sym.Rewrite(e, func(leaf sym.Expr) (sym.Expr, bool) {
		if leaf.Op() != sym.OpVar && leaf.Op() != sym.OpDeriv {
			return leaf, false
		}
		component, axis := slices.Index(s.velocity(), leaf), slices.Index(spaceOf(s.Domain), leaf)
		switch {
		case component == c:
			return s.value(n), true
		case component >= 0:
			return sym.Scale(0.5, sym.Add(s.carrier(n, component), s.carrier(n.moved(component, 1), component))), true
		case axis == c:
			return s.measure(face, axis, n), true
		case axis >= 0:
			return s.measure(centre, axis, n), true
		case leaf == sym.Var(dsl.TimeAxis):
			return s.load(kernel.Ref{Base: timeBase, Broadcast: true}), true
		}
		return s.load(kernel.Ref{Base: stateBase, Offset: s.sampled(leaf, c) + s.slot(n.of(0))}), true
	})
}

// compile makes a kernel that fills a block of the result with each expression.
func (s *system) compile(write func(stencil) []sym.Expr) (*kernel.Kernel[float64], error) {
	st := stencil{s, map[sym.Expr]kernel.Ref{}}
	step := kernel.Map{Rows: 1, Cols: kernel.Padded(s.axes[len(s.axes)-1].cells + 1), Loads: st.loads}
	for field, value := range write(st) {
		step.Stores = append(step.Stores, kernel.Store{Value: value, To: kernel.Ref{Base: resultBase, Offset: s.slot(node{field, here})}})
	}
	return kernel.Compile[float64](kernel.Options{}, step)
}

// sweep runs a kernel over every row of the state, into s.result.
func (s *system) sweep(k *kernel.Kernel[float64]) {
	first, second := s.axes[0], s.axes[1]
	rows := 1
	if len(s.axes) == 3 {
		rows = second.cells + 1
	}
	time := []float64{s.time}
	s.share((first.cells+1)*rows, s.axes[len(s.axes)-1].cells, func(from, to int) {
		for row := from; row < to; row++ {
			i, j := row/rows, row%rows
			start := i*first.stride + j*second.stride
			k.Run(s.state[start:], s.result[start:], time, first.table[i:], second.table[j:], s.axes[len(s.axes)-1].table)
		}
	})
}
