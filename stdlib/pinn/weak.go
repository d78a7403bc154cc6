package pinn

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// cellsAcross is how many of the weak form's cells would fill an axis. Simpson's rule on them is good to about six digits.
const cellsAcross = 25

// maxWeakAxes bounds the dimension of the weak form, each of whose points costs three to that power.
const maxWeakAxes = 3

// split writes an equation as the divergence of some fluxes, one for each axis of space, plus a rest. Derivatives stay as written.
func (p *problem) split(equation dsl.Equation) (fluxes []sym.Expr, rest sym.Expr) {
	residual, space := p.Inline(equation.Residual()), p.Domain.Coordinates()[:len(p.Domain.Space)]
	varying := slices.Concat(space, p.Fields, p.functions, p.supplied)
	fluxes = slices.Repeat([]sym.Expr{sym.Zero}, len(space))
	return fluxes, sym.Rewrite(residual, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpDeriv {
			return e, false
		}
		axis, factor := slices.Index(space, e.Name()), sym.Partial(residual, e)
		if axis < 0 || !sym.Linear(residual, e) || len(sym.Jets(varying, factor)) > 0 || slices.ContainsFunc(sym.Leaves(factor), func(e sym.Expr) bool { return e.Op() == sym.OpDeriv }) {
			return e, true
		}
		fluxes[axis] = sym.Add(fluxes[axis], sym.Mul(factor, e.Arg(0)))
		return sym.Zero, true
	})
}

// conserved is split, with the derivatives worked out.
func (p *problem) conserved(equation dsl.Equation) (fluxes []sym.Expr, rest sym.Expr) {
	fluxes, rest = p.split(equation)
	for j, flux := range fluxes {
		fluxes[j] = p.Expand(flux)
	}
	return fluxes, p.Expand(rest)
}

// reach is the input that says how far the terms of a rule lie from its point along an axis.
func reach(axis dsl.Axis) sym.Expr { return sym.Var("%reach." + axis.Name) }

// weakTerms give an equation's mean over a small cell about each point: what flows through the cell's faces, and the rest inside it.
// That takes no derivative of a flux, so coefficients may jump.
func (p *problem) weakTerms(equation dsl.Equation, piece int) (terms []term) {
	fluxes, rest := p.conserved(equation)
	simpson := func(offset float64) float64 { return (4 - 3*math.Abs(offset)) / 6 }
	for node := range int(math.Pow(3, float64(len(fluxes)))) {
		offset, weight := make([]float64, len(p.Domain.Axes())), 1.0
		for j := range fluxes {
			offset[j], node = float64(node%3-1), node/3
			weight *= simpson(offset[j])
		}
		e := sym.Scale(weight, rest)
		for j, flux := range fluxes {
			e = sym.Add(e, sym.Scale(offset[j]*weight/simpson(offset[j])/2, sym.Div(flux, reach(p.Domain.Space[j]))))
		}
		terms = append(terms, term{piece, offset, e})
	}
	return terms
}

// reachOf is the value of reach along an axis for the points of a region: a hair at a seam, the step of a lattice, or as far as a cell fits.
func (s *setup) reachOf(r *region, axis int) sym.Expr {
	along, hair := s.tiling.box(r.piece)[axis], s.hair(s.Domain.Axes()[axis])
	if r.place != interior {
		return sym.Const(hair)
	} else if r.side > 1 {
		return sym.Const(along.Length() / float64(r.side))
	}
	x, half := sym.Var(along.Name), sym.Const(along.Length()/cellsAcross/2)
	if !along.Periodic || s.tiling.cuts[axis] != nil { // on a cut itself, a coefficient may be the neighbour's
		half = sym.Min(half, sym.Min(sym.Sub(x, sym.Const(along.Low+hair)), sym.Sub(sym.Const(along.High-hair), x)))
	}
	if domain := s.Domain; domain.Shape != nil {
		half = sym.Min(half, sym.Scale(-1/math.Sqrt(float64(len(domain.Space))), domain.Shape.Level(sym.Vars(domain.Coordinates()[:len(domain.Space)]...))))
	}
	return sym.Max(half, sym.Const(1e-7*along.Length()))
}
