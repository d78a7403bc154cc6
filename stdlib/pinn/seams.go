package pinn

import (
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// hair is a distance along an axis that is negligible, but not lost in the rounding of training.
func (t *task) hair(axis dsl.Axis) float64 {
	rounding := 0x1p-50
	if t.settings.Text("precision") == "float32" {
		rounding = 0x1p-21
	}
	return max(1e-9*axis.Length(), rounding*max(math.Abs(axis.Low), math.Abs(axis.High)))
}

// seams are the rules that join a piece to the one before it along each axis.
func (p *problem) seams(t tiling, piece int) (rules []rule) {
	for j, axis := range p.Domain.Axes() {
		other := piece - t.stride(j)
		if t.position(piece, j) == 0 {
			if other += t.stride(j + 1); !axis.Periodic || other == piece {
				continue
			}
		}
		at := t.box(piece)[j].Low
		on := patch{place: boundary, name: fmt.Sprintf(" at %s = %.6g", axis.Name, at), fixed: map[int]float64{j: at}, holds: sym.And(t.holds(piece, j), p.Domain.Inside()), piece: piece}
		if axis.Name == dsl.TimeAxis {
			on.place = initial
		} else if t.windows() > 1 {
			on.span = &t.box(piece)[len(p.Domain.Space)]
		}
		join := func(label string, same sym.Expr, side float64) {
			rules = append(rules, rule{patch: on, label: "the continuity of " + label, residual: same,
				terms: []term{{piece, p.step(j, side), same}, {other, p.step(j, -side), sym.Neg(same)}}})
		}
		jets, fluxes := p.continuous(j)
		for _, jet := range jets {
			join(jet.String(), jet, 0)
		}
		for i, flux := range fluxes {
			if flux.Valid() {
				join(fmt.Sprint("the flux in equation ", i+1), flux, 1)
			}
		}
	}
	return rules
}

// step is a term's offset along one axis.
func (p *problem) step(axis int, by float64) []float64 {
	offset := make([]float64, len(p.Domain.Axes()))
	offset[axis] = by
	return offset
}

// continuous lists what passes a cut across an axis: by equation, each flux whose coefficients may jump,
// and the fields' derivatives to one order below those that the equations hold once such fluxes are left whole.
func (p *problem) continuous(j int) (jets, whole []sym.Expr) {
	axis, terms := p.Domain.Axes()[j], []sym.Expr(nil)
	whole = make([]sym.Expr, len(p.Equations))
	for i, equation := range p.Equations {
		fluxes, rest := p.conserved(equation)
		if j < len(fluxes) {
			if flux := fluxes[j]; !sym.Smooth(flux) || len(sym.Jets(p.supplied, flux)) > 0 || p.jumpsAtEnds(flux, axis) {
				whole[i] = flux
			} else {
				fluxes[j] = p.Expand(sym.D(flux, axis.Name))
			}
		}
		terms = append(append(terms, rest), fluxes...)
	}
	for _, field := range p.Fields {
		highest := 0
		for _, jet := range sym.Jets([]string{field}, terms...) {
			_, along := sym.Jet(jet)
			highest = max(highest, len(slices.DeleteFunc(along, func(name string) bool { return name != axis.Name })))
		}
		for order := range highest {
			jets = append(jets, derivative(sym.Var(field), axis, order))
		}
	}
	return jets, whole
}
