package finitevolume

import (
	"cmp"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// Central differences oscillate where advection outruns diffusion across a cell.
// There, each face gets just enough extra flux to prevent that, less a limited
// estimate of the smooth part of the jump: Jameson's symmetric limited positive
// scheme. It is conservative and of second order, and vanishes where diffusion suffices.

// transport is how an equation moves a field along an axis: it has the terms speed * u_x - diffusivity * u_xx.
type transport struct{ speed, diffusivity sym.Expr }

// transportOf reads the coefficients from the equation as written, so that the gradient of a diffusivity is not taken for a speed.
func (st *stencils) transportOf(equation sym.Expr, field string, axis int) transport {
	u, x := sym.Var(field), st.Space[axis].Name
	t := transport{sym.Zero, sym.Zero}
	for _, leaf := range sym.Leaves(equation) {
		if leaf.Op() != sym.OpDeriv || leaf.Name() != x {
			continue
		}
		factor, flux := sym.Partial(equation, leaf), st.expand(leaf.Arg(0))
		t.speed = sym.Add(t.speed, sym.Mul(factor, sym.Partial(flux, u)))
		t.diffusivity = sym.Sub(t.diffusivity, sym.Mul(factor, sym.Partial(flux, sym.D(u, x))))
	}
	return t
}

// capacity is the factor of a field's rate of change in its own equation, or 1 if it has none.
func (st *stencils) capacity(f int) sym.Expr {
	total := sym.Zero
	for k, stored := range st.stores {
		total = sym.Add(total, sym.Mul(sym.Partial(st.residuals[f], rateVar(k)), sym.Partial(st.expand(stored), sym.Var(st.fields[f]))))
	}
	if total == sym.Zero {
		return sym.One
	}
	return total
}

func (st *stencils) evolves(f int) bool {
	return slices.ContainsFunc(sym.Names(st.residuals[f]), func(name string) bool { return strings.HasPrefix(name, "%rate") })
}

// signalSpeed bounds the speed, times the capacity, of the waves that carry field f along an axis.
// Fields that drive each other's transport share a bound that does not depend on their units.
func (st *stencils) signalSpeed(f, axis int) sym.Expr {
	speed := func(i, j int) sym.Expr { return st.transportOf(st.residuals[i], st.fields[j], axis).speed }
	coupled := func(i, j int) bool {
		return i != j && st.evolves(i) && st.evolves(j) && speed(i, j) != sym.Zero && speed(j, i) != sym.Zero
	}
	row := func(i int) sym.Expr {
		bound := sym.Abs(sym.Div(speed(i, i), st.capacity(i)))
		for j := range st.fields {
			if coupled(i, j) {
				bound = sym.Add(bound, sym.Sqrt(sym.Abs(sym.Div(sym.Mul(speed(i, j), speed(j, i)), sym.Mul(st.capacity(i), st.capacity(j))))))
			}
		}
		return bound
	}
	var bound sym.Expr
	for j := range st.fields {
		if coupled(f, j) {
			bound = sym.Max(cmp.Or(bound, row(f)), row(j))
		}
	}
	if bound.Valid() {
		return sym.Mul(sym.Abs(st.capacity(f)), bound)
	}
	return sym.Abs(speed(f, f))
}

// vanLeer is the harmonic mean of two jumps, or zero if they differ in sign.
func vanLeer(a, b sym.Expr) sym.Expr {
	product := sym.Mul(a, b)
	return sym.Where(sym.Less(sym.Zero, product), sym.Div(sym.Scale(2, product), sym.Add(a, b)), sym.Zero)
}

// upwinding is what the equation of field f gains from the extra fluxes.
func (st *stencils) upwinding(f int) sym.Expr {
	total := sym.Zero
	for axis := range st.Space {
		speed, own := st.signalSpeed(f, axis), st.transportOf(st.residuals[f], st.fields[f], axis)
		// Dispersion and higher derivatives set their own small scales, which the grid must resolve anyway.
		if speed == sym.Zero || st.orders[f][axis] > 2 || !st.evolves(f) && own.diffusivity == sym.Zero && len(st.fields) > 1 {
			continue
		}
		// The equation may have been written with either sign.
		sign := sym.Sign(st.capacity(f))
		if !st.evolves(f) {
			sign = sym.Where(sym.Less(own.diffusivity, sym.Zero), sym.Const(-1), sym.One)
		}
		if slices.ContainsFunc(sym.Names(sym.Add(speed, own.diffusivity)), func(name string) bool { return strings.HasPrefix(name, "%") }) {
			continue
		}
		through := func(side int) sym.Expr { return st.extraFlux(f, axis, side, speed, own.diffusivity) }
		total = sym.Sub(total, sym.Mul(st.at(sym.Where(sym.Equal(sign, sym.Zero), sym.One, sign), offset{}), sym.Scale(1/st.widths[axis], sym.Sub(through(1), through(-1)))))
	}
	return total
}

// extraFlux is the added flux through the face on one side of a cell.
func (st *stencils) extraFlux(f, axis, side int, speed, diffusivity sym.Expr) sym.Expr {
	face, lower := offset{}.moved(axis, side), (side-1)/2
	jump := func(field, from int) sym.Expr {
		return sym.Sub(st.tap(tap{fromField, field, offset{}.moved(axis, from+1)}), st.tap(tap{fromField, field, offset{}.moved(axis, from)}))
	}
	// The speed is taken with the fields of each of the two cells; on the boundary, with those at the face.
	inner := st.tap(tap{fromInner, 0, face})
	speedWith := func(share float64) sym.Expr {
		return st.at(sym.Rewrite(speed, func(e sym.Expr) (sym.Expr, bool) {
			if g := slices.Index(st.fields, e.Name()); g >= 0 && e.Op() == sym.OpVar {
				return sym.Add(st.at(e, face), sym.Scale(share, sym.Mul(inner, jump(g, lower)))), true
			}
			return e, e.Op() == sym.OpDeriv
		}), face)
	}
	fastest := speedWith(0.5)
	if other := speedWith(-0.5); other != fastest {
		fastest = sym.Max(fastest, other)
	}
	excess := sym.Max(sym.Zero, sym.Sub(sym.Scale(0.5, fastest), sym.Scale(1/st.widths[axis], sym.Abs(st.at(diffusivity, face)))))
	if excess == sym.Zero {
		return sym.Zero
	}
	smooth := vanLeer(jump(f, lower-1), jump(f, lower+1))
	st.limited[smooth], st.limited[excess] = true, true
	return sym.Mul(sym.Mul(st.tap(tap{fromOpen, f, face}), excess), sym.Sub(jump(f, lower), smooth))
}

// residual is the discrete equation of field f, with its rates still to be filled in.
func (st *stencils) residual(f int) sym.Expr {
	return sym.Add(st.at(st.residuals[f], offset{}), st.upwinding(f))
}

// entry is one derivative in the Jacobian of some stencils.
type entry struct {
	row int
	tap tap
}

// jacobian differentiates stencils by each field that they read, holding the limited slopes and the strength of the upwinding fixed.
func (st *stencils) jacobian(exprs []sym.Expr) (entries []entry, partials []sym.Expr) {
	hidden, shown := map[sym.Expr]sym.Expr{}, map[sym.Expr]sym.Expr{}
	for _, e := range sym.Order(nil, exprs...) {
		if st.limited[e] {
			hidden[e] = sym.Var(dsl.Component("%limited", len(hidden)))
			shown[hidden[e]] = e
		}
	}
	for row, e := range exprs {
		e = sym.Substitute(e, hidden)
		for _, leaf := range sym.Leaves(e) {
			if t, ok := st.taps[leaf]; ok && t.source == fromField {
				if partial := sym.Partial(e, leaf); partial != sym.Zero {
					entries, partials = append(entries, entry{row, t}), append(partials, sym.Substitute(partial, shown))
				}
			}
		}
	}
	return entries, partials
}
