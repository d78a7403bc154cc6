package finitevolume

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// formula is some expressions to be evaluated at walls or pins, with their derivatives by the fields' jets.
type formula struct {
	exprs []sym.Expr
	// The inputs are the coordinates, the normal, the data and then the jets.
	data, jets []sym.Expr
	inputs     []sym.Expr
	// reverse is made when an adjoint first needs it.
	tape, reverse *sym.Tape
	// linear says that it is linear in the jets, and changes that it depends on the time.
	linear, changes bool
	// steadySlopes says that its derivatives by the jets do not.
	steadySlopes bool
}

func (r *run) newFormula(exprs ...sym.Expr) *formula {
	f := &formula{exprs: exprs, linear: true}
	inputs := sym.Vars(r.Coordinates()...)
	for _, axis := range r.Space {
		inputs = append(inputs, dsl.Normal(axis.Name))
	}
	for _, leaf := range sym.Leaves(exprs...) {
		if base, _ := sym.Jet(leaf); slices.Contains(r.fields, base.Name()) {
			f.jets = append(f.jets, leaf)
		} else if !slices.Contains(inputs, leaf) {
			f.data, f.changes = append(f.data, leaf), f.changes || r.varies(base.Name(), dsl.TimeAxis)
		}
		f.changes = f.changes || leaf == sym.Var(dsl.TimeAxis)
	}
	outputs := slices.Clone(exprs)
	for _, e := range exprs {
		f.linear = f.linear && sym.Linear(e, f.jets...)
		for _, jet := range f.jets {
			outputs = append(outputs, sym.Partial(e, jet))
		}
	}
	f.steadySlopes = !slices.ContainsFunc(sym.Names(outputs[len(exprs):]...), func(name string) bool { return name == dsl.TimeAxis || r.varies(name, dsl.TimeAxis) })
	f.inputs = slices.Concat(inputs, f.data, f.jets)
	f.tape = sym.NewTape(f.inputs, outputs...)
	return f
}

// site is a place where a formula is evaluated.
type site struct {
	cell int
	// inputs are the formula's, with the jets to be filled in.
	inputs []float64
	jets   []combination
}

func (f *formula) newSite(cell int, point, normal []float64) site {
	return site{cell: cell, inputs: slices.Concat(point, normal, make([]float64, len(f.data)+len(f.jets)))}
}

// evaluate gives the expressions' values, and then for each its derivatives by the jets.
func (f *formula) evaluate(s *site, state, free []float64) []float64 {
	for i, jet := range s.jets {
		s.inputs[len(s.inputs)-len(s.jets)+i] = jet.value(state, free)
	}
	return f.tape.Eval(s.inputs...)
}

// supply gives sites the time and the data. A parameter that the equations
// also use is taken from the cell, so that a flux means the same in both.
func (r *run) supply(f *formula, sites []site) error {
	axes := len(r.Axes())
	at := make([][]float64, len(r.Space))
	for i := range sites {
		if r.Time != nil {
			sites[i].inputs[axes-1] = r.now
		}
		for j := range r.Space {
			at[j] = append(at[j], sites[i].inputs[j])
		}
	}
	for k, leaf := range f.data {
		base, along := sym.Jet(leaf)
		var values []float64
		if value, fitted := r.fitting.valueOf(base.Name()); fitted {
			values = []float64{value}
		} else if array := slices.Index(r.coefficients, coefficient{data: base.Name()}); array >= 0 && along == nil && r.mentions(sym.Sum(r.residuals...), []string{base.Name()}) {
			for _, s := range sites {
				values = append(values, r.cellsOf(r.memory[fromCoefficient], array)[s.cell])
			}
		} else if sampled, err := r.source.Sample(base.Name(), r.member, r.timed(base.Name(), at), along...); err != nil {
			return err
		} else {
			values = sampled
		}
		for i := range sites {
			sites[i].inputs[axes+len(r.Space)+k] = values[min(i, len(values)-1)]
		}
	}
	return nil
}

// grazing is the least component of the normal along a wall's axis, so that nothing divides by zero.
const grazing = 1e-6

// onWall is a boundary expression as a wall sees it. A shape's boundary is a
// staircase of walls, each of which takes the gradient to lie along the true normal:
// the walls of a stretch then carry, between them, just the flux that it should.
func (r *run) onWall(e sym.Expr, face dsl.Face, axis int) sym.Expr {
	if face.Axis != dsl.Shaped {
		return r.expand(r.OnSide(face, r.unfold(e)))
	}
	normal, own := dsl.Normal, r.Space[axis].Name
	divisor := sym.Where(sym.Less(sym.Abs(normal(own)), sym.Const(grazing)), sym.Const(grazing), normal(own))
	return sym.Rewrite(r.expand(r.unfold(e)), func(jet sym.Expr) (sym.Expr, bool) {
		base, along := sym.Jet(jet)
		if along == nil || !slices.Contains(r.fields, base.Name()) {
			return jet, along != nil
		}
		factor := sym.One
		for i, name := range along {
			if name != own {
				factor, along[i] = sym.Mul(factor, sym.Div(normal(name), divisor)), own
			}
		}
		return sym.Mul(factor, sym.D(base, along...)), true
	})
}

// jetAt writes a field or one of its derivatives at a wall as a combination.
func (r *run) jetAt(w *wall, profiles []profile, jet sym.Expr) combination {
	base, along := sym.Jet(jet)
	f := slices.Index(r.fields, base.Name())
	across := slices.DeleteFunc(slices.Clone(along), func(name string) bool { return name == r.Space[w.axis].Name })
	p, order := profiles[f], len(along)-len(across)
	if len(across) > 0 || order >= p.cells+p.conditions {
		p = profile{cells: min(order+2, len(w.inward))}
	}
	c := p.derivative(w, r.origin(f), order, w.share, r.widths[w.axis])
	for _, name := range across {
		c.terms = r.differenced(c.terms, r.origin(f), r.axisOf(name))
	}
	return c
}

// pin replaces one cell's equation for a field by a condition at a point.
type pin struct {
	*formula
	field int
	site  []site
}

func (r *run) findPins() error {
	r.pins = nil
	for _, b := range r.Boundaries {
		for _, condition := range b.Conditions {
			if b.At == nil {
				continue
			}
			point, cell := append(slices.Clone(b.At), 0)[:len(r.Axes())], r.nearestLive(b.At)
			p := pin{formula: r.newFormula(r.expand(r.unfold(condition.Residual()))), field: slices.Index(r.fields, condition.Field)}
			s := p.newSite(cell, point, make([]float64, len(r.Space)))
			for _, jet := range p.jets {
				if jet.Op() == sym.OpDeriv {
					return refuse("this solver can pin a value at a point, but not a derivative as in %s", condition)
				}
				origin := r.origin(slices.Index(r.fields, jet.Name()))
				centre := []term{{int32(origin + cell), 1}}
				terms := slices.Clone(centre)
				for j := range r.Space {
					terms = addTerms(terms, point[j]-r.centre(cell)[j], r.differenced(centre, origin, j))
				}
				s.jets = append(s.jets, combination{terms: terms})
			}
			p.site = []site{s}
			r.pins = append(r.pins, p)
		}
	}
	return nil
}
