package navierstokes

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// rule is one field's condition on part of a face: onValue*field + onSlope*d(field, axis) = given.
type rule struct {
	holds, onValue, onSlope, given sym.Expr
	// open marks a rule that leaves the normal velocity free. given is then its part of the outside pressure.
	open bool
}

// pin sets the level of the pressure by its value at a point.
type pin struct {
	at    []float64
	value sym.Expr
}

func (f *flow) readBoundaries() error {
	for _, block := range f.Boundaries {
		for _, condition := range block.Conditions {
			if forms := f.FormsIn(condition.Residual()); len(forms) > 0 {
				return misfit("the condition %s uses %s", condition, forms[0])
			}
			if block.At == nil {
				continue
			}
			value, plain := f.solveFor(f.pressure(), f.expand(condition.Residual()))
			if !plain || f.pin != nil {
				return misfit("only the pressure can be set at a point, and only at one, so %s does not fit", condition)
			}
			f.pin = &pin{block.At, value}
		}
	}
	for _, face := range f.Domain.Faces() {
		rules := make([][]rule, len(f.fields))
		for c, field := range f.fields {
			for i, block := range f.Boundaries {
				holds := f.Holds(i, field.Name(), face)
				if !f.reaches(face, holds) {
					continue
				}
				if f.varies(holds, dsl.TimeAxis) {
					return misfit("boundary block %d holds at some times and not at others. Put the time in its values instead", i+1)
				}
				for _, condition := range block.Conditions {
					if condition.Field != field.Name() {
						continue
					}
					r, err := f.readRule(face, c, condition)
					if err != nil {
						return err
					}
					if len(rules[c]) > 0 && rules[c][len(rules[c])-1].holds == holds {
						return misfit("%s has more than one condition on %s", field, face.Name)
					}
					r.holds = holds
					rules[c] = append(rules[c], r)
				}
			}
		}
		f.rules = append(f.rules, rules)
	}
	return nil
}

// reaches says whether a predicate holds on some part of a face that bounds the fluid.
func (f *flow) reaches(face dsl.Face, holds sym.Expr) bool {
	if holds == sym.Zero {
		return false
	}
	point := make([]float64, len(f.Domain.Axes()))
	tape, next := sym.NewTape(sym.Vars(f.Domain.Coordinates()...), holds), f.Domain.SpreadOn(face, point[1:])
	for range 4096 {
		if next(point) && tape.Eval(point...)[0] != 0 {
			return true
		}
	}
	return false
}

func (f *flow) readRule(face dsl.Face, c int, condition dsl.Condition) (rule, error) {
	field, residual := f.fields[c], f.expand(f.OnSide(face, f.Inline(condition.Residual())))
	if value, plain := f.solveFor(field, residual); plain {
		return rule{onValue: sym.One, onSlope: sym.Zero, given: value}, nil
	}
	terms := f.unknowns(residual)
	only := func(allowed ...sym.Expr) bool {
		return sym.Linear(residual, terms...) && !slices.ContainsFunc(terms, func(term sym.Expr) bool { return !slices.Contains(allowed, term) })
	}
	r := rule{onValue: sym.Partial(residual, field), onSlope: sym.Zero, given: sym.Neg(without(residual, terms...))}
	if field == f.pressure() {
		var gradient []sym.Expr
		for axis := range f.Domain.Space {
			gradient = append(gradient, f.along(field, axis))
		}
		if !only(gradient...) || r.given != sym.Zero {
			return r, misfit("%s on %s must give the value of %s, or be left out", condition, face.Name, field)
		}
		return r, nil // dn(p) == 0 is a habit from other schemes, and a staggered grid has no use for it
	}
	if face.Axis == dsl.Shaped {
		return r, misfit("on %s, a face of the shape, the velocity must be given, and %s does not give it. Slip and outflow need a side of the box", face.Name, condition)
	}
	slope := f.along(field, face.Axis)
	r.onSlope = sym.Partial(residual, slope)
	if c != face.Axis {
		if !only(field, slope) || r.onSlope == sym.Zero || f.varies(r.onValue, dsl.TimeAxis) || f.varies(r.onSlope, dsl.TimeAxis) {
			return r, misfit("%s on %s must be linear in %s and dn(%[3]s) alone, with factors that do not change in time", condition, face.Name, field)
		}
		return r, nil
	}
	// An open face feels the pressure less the viscous stress, so that is what its conditions must fix.
	onPressure := sym.Partial(residual, f.pressure())
	if !only(slope, f.pressure()) || r.onSlope == sym.Zero || onPressure != sym.Zero && !same(r.onSlope, sym.Neg(sym.Mul(f.viscosity, onPressure)), sym.Zero) {
		return r, misfit("%s on %s must give the value of %s, of %s, or of %s", condition, face.Name, field, slope, sym.Sub(sym.Mul(f.viscosity, slope), f.pressure()))
	}
	r.open, r.given = true, sym.Neg(sym.Mul(f.viscosity, sym.Div(r.given, r.onSlope)))
	r.onValue = onPressure
	return r, nil
}
