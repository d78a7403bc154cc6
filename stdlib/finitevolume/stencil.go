package finitevolume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// source says what a tap reads.
type source int

const (
	fromField       source = iota
	fromCoefficient        // data, a coordinate, or something worked out from them once
	fromEarlier            // the state at the start of a step, or what an implicit stage builds on
	fromScalar
	// fromInner is 1 if a face of the cell lies between two cells, and 0 on the boundary.
	fromInner
	// fromOpen is 0 if a face has a condition on a derivative of the field, which fixes its flux.
	fromOpen
)

// tap is one value that a stencil reads: an array at an offset from the cell.
type tap struct {
	source source
	array  int
	offset offset
}

// coefficient defines an array over the cells that does not depend on the fields.
type coefficient struct {
	// One of these is set: a data parameter, an axis or an adjoint's seed counted from 1, or a stencil of earlier coefficients.
	data       string
	axis, seed int
	formula    sym.Expr
}

// stencils writes a system's expressions as functions of the values in nearby cells.
type stencils struct {
	*system
	*mesh
	// varies tells whether a data parameter changes along a coordinate.
	varies       func(name, coordinate string) bool
	taps         map[sym.Expr]tap
	coefficients []coefficient
	// scalars are the same in every cell: variables that the solver sets, and formulas of those.
	scalars []sym.Expr
	// limited holds the parts of the upwinding that a Jacobian takes as fixed, to stay compact and diagonally dominant.
	limited map[sym.Expr]bool
}

func (st *stencils) tap(t tap) sym.Expr {
	e := sym.Var(fmt.Sprint("@", t))
	st.taps[e] = t
	return e
}

func (st *stencils) scalar(e sym.Expr) sym.Expr {
	if !slices.Contains(st.scalars, e) {
		st.scalars = append(st.scalars, e)
	}
	return st.tap(tap{source: fromScalar, array: slices.Index(st.scalars, e)})
}

func (st *stencils) coefficient(c coefficient, at offset) sym.Expr {
	if !slices.Contains(st.coefficients, c) {
		st.coefficients = append(st.coefficients, c)
	}
	return st.tap(tap{fromCoefficient, slices.Index(st.coefficients, c), at})
}

func (st *stencils) inSpace(name string) bool {
	return slices.Contains(st.data, name) && slices.ContainsFunc(st.Space, func(axis dsl.Axis) bool { return st.varies(name, axis.Name) })
}

func (st *stencils) axisOf(name string) int {
	return slices.IndexFunc(st.Space, func(axis dsl.Axis) bool { return axis.Name == name })
}

// between is a cell's value at a position in half cells: the mean of the cells that meet there.
func between(half offset, read func(cell offset) sym.Expr) sym.Expr {
	for j := range half {
		if half[j]%2 != 0 {
			return sym.Scale(0.5, sym.Add(between(half.moved(j, -1), read), between(half.moved(j, 1), read)))
		}
	}
	return read(offset{half[0] / 2, half[1] / 2, half[2] / 2})
}

// at is an expression at a position in half cells from a cell's centre. A derivative is
// the difference across that position, so whatever is written inside one is a flux through faces.
func (st *stencils) at(e sym.Expr, half offset) sym.Expr {
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		switch e.Op() {
		case sym.OpVar:
			return st.variable(e, half), true
		case sym.OpDeriv:
			j := st.axisOf(e.Name())
			return sym.Scale(1/st.widths[j], sym.Sub(st.flux(e.Arg(0), j, half.moved(j, 1)), st.flux(e.Arg(0), j, half.moved(j, -1)))), true
		}
		return e, false
	})
}

func (st *stencils) variable(e sym.Expr, half offset) sym.Expr {
	name := e.Name()
	if _, isTap := st.taps[e]; isTap || strings.HasPrefix(name, "%") {
		return e
	}
	if f := slices.Index(st.fields, name); f >= 0 {
		return between(half, func(cell offset) sym.Expr { return st.tap(tap{fromField, f, cell}) })
	}
	if j := st.axisOf(name); j >= 0 {
		return sym.Add(st.coefficient(coefficient{axis: j + 1}, offset{}), sym.Const(float64(half[j])*st.widths[j]/2))
	}
	if st.inSpace(name) {
		return between(half, func(cell offset) sym.Expr { return st.coefficient(coefficient{data: name}, cell) })
	}
	return st.scalar(e)
}

// flux is at for what stands inside a derivative along an axis. A conductivity
// that comes from data, or that jumps, is the harmonic mean of the two cells':
// that is exact for layers, where the value at the face would not be.
func (st *stencils) flux(e sym.Expr, axis int, half offset) sym.Expr {
	if half[axis]%2 == 0 || !slices.ContainsFunc(sym.Order(nil, e), func(sub sym.Expr) bool { return sub.Op() == sym.OpDeriv }) {
		return st.at(e, half)
	}
	total := sym.Zero
	for _, term := range sym.Terms(e) {
		conductivity, rest := st.conductivityOf(term)
		if conductivity == sym.One || !slices.ContainsFunc(sym.Order(nil, rest), func(sub sym.Expr) bool { return sub.Op() == sym.OpDeriv && sub.Name() == st.Space[axis].Name }) {
			total = sym.Add(total, st.at(term, half))
			continue
		}
		inCell := func(cell offset) sym.Expr { return st.at(conductivity, offset{2 * cell[0], 2 * cell[1], 2 * cell[2]}) }
		if own := inCell(offset{}); st.isFixed(own) { // an array of its own, which stops at the boundary
			inCell = func(cell offset) sym.Expr { return st.coefficient(coefficient{formula: own}, cell) }
		}
		a, b := between(half.moved(axis, -1), inCell), between(half.moved(axis, 1), inCell)
		mean := sym.Where(sym.Less(sym.Zero, sym.Mul(a, b)), sym.Div(sym.Scale(2, sym.Mul(a, b)), sym.Add(a, b)), sym.Zero)
		total = sym.Add(total, sym.Mul(mean, st.at(rest, half)))
	}
	return total
}

// conductivityOf splits off the factors of a term that are free of the fields, and that come from data or jump.
func (st *stencils) conductivityOf(term sym.Expr) (conductivity, rest sym.Expr) {
	switch {
	case !st.mentions(term, st.fields):
		names := sym.Names(term)
		if slices.ContainsFunc(names, st.inSpace) || !sym.Smooth(term) && slices.ContainsFunc(names, func(name string) bool { return st.axisOf(name) >= 0 }) {
			return term, sym.One
		}
	case term.Op() == sym.OpNeg:
		conductivity, rest = st.conductivityOf(term.Arg(0))
		return conductivity, sym.Neg(rest)
	case term.Op() == sym.OpMul || term.Op() == sym.OpDiv:
		c0, r0 := st.conductivityOf(term.Arg(0))
		c1, r1 := st.conductivityOf(term.Arg(1))
		return term.With(c0, c1), term.With(r0, r1)
	}
	return sym.One, term
}

// inTime reports whether a scalar or a coefficient may change during a solve.
func (st *stencils) inTime(t tap) bool {
	changes := func(name string) bool {
		return name == dsl.TimeAxis || strings.HasPrefix(name, "%") || st.Problem.Forms[name].Kind != "" || slices.Contains(st.data, name) && st.varies(name, dsl.TimeAxis)
	}
	if t.source == fromScalar {
		return slices.ContainsFunc(sym.Names(st.scalars[t.array]), changes)
	}
	return t.source != fromCoefficient || changes(st.coefficients[t.array].data)
}

// isFixed reports whether a stencil stays the same throughout a solve.
func (st *stencils) isFixed(e sym.Expr) bool {
	return !slices.ContainsFunc(sym.Leaves(e), func(leaf sym.Expr) bool {
		t, ok := st.taps[leaf]
		return !ok || st.inTime(t)
	})
}

// hoist takes out of stencils what need not be worked out at every cell and step:
// what is the same in every cell becomes a scalar, and what never changes, an array.
func (st *stencils) hoist(exprs ...sym.Expr) []sym.Expr {
	uniform, fixed := map[sym.Expr]bool{}, map[sym.Expr]bool{}
	for _, e := range sym.Order(nil, exprs...) {
		t, isTap := st.taps[e]
		uniform[e], fixed[e] = !isTap || t.source == fromScalar, !isTap || !st.inTime(t)
		for _, arg := range e.Args() {
			uniform[e], fixed[e] = uniform[e] && uniform[arg], fixed[e] && fixed[arg]
		}
	}
	hoisted := make([]sym.Expr, len(exprs))
	for i, e := range exprs {
		hoisted[i] = sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
			switch {
			case e.Op().Arity() == 0:
			case uniform[e]:
				return st.scalar(sym.Rewrite(e, func(leaf sym.Expr) (sym.Expr, bool) {
					if t, ok := st.taps[leaf]; ok {
						return st.scalars[t.array], true
					}
					return leaf, false
				})), true
			case fixed[e] && len(sym.Order(nil, e)) > 3: // a single operation costs less than an array
				return st.coefficient(coefficient{formula: e}, offset{}), true
			}
			return e, false
		})
	}
	return hoisted
}

// derived is a quantity at a cell's centre. A flux is the mean of those through the two faces, which respects layers.
func (st *stencils) derived(e sym.Expr) sym.Expr {
	total := sym.Zero
	for _, term := range sym.Terms(e) {
		var along []string
		for _, jet := range st.jets(st.expand(term)) {
			_, coordinates := sym.Jet(jet)
			along = append(along, coordinates...)
		}
		if conductivity, _ := st.conductivityOf(term); len(along) == 1 && conductivity != sym.One {
			j := st.axisOf(along[0])
			total = sym.Add(total, sym.Scale(0.5, sym.Add(st.flux(term, j, offset{}.moved(j, -1)), st.flux(term, j, offset{}.moved(j, 1)))))
		} else {
			total = sym.Add(total, st.at(term, offset{}))
		}
	}
	return total
}
