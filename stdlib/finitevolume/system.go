package finitevolume

import (
	"cmp"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// system is a problem as first-order equations in time, each paired with the field that it governs.
type system struct {
	*dsl.Problem
	// fields are the problem's, then the rate of each that is of second order in time.
	fields []string
	// data are the parameters that come from datasets.
	data []string
	// residuals are by field. Rate(k) in them is the time derivative of stores[k].
	residuals []sym.Expr
	stores    []sym.Expr
	// initial is by field, and not valid for one without an initial condition.
	initial []sym.Expr
	// orders are by field and axis of space.
	orders [][maxAxes]int
}

func rateVar(k int) sym.Expr { return sym.Var(dsl.Component("%rate", k)) }

func refuse(format string, args ...any) error { return dsl.Errorf("problem", format, args...) }

// newSystem analyses a problem. unfold must inline an expression, and replace the forms that are not integrals.
func newSystem(p *dsl.Problem, data []string, unfold func(sym.Expr) sym.Expr) (*system, error) {
	s := &system{Problem: p, fields: slices.Clone(p.Fields), data: data}
	var equations []sym.Expr
	for _, equation := range p.Equations {
		equations = append(equations, unfold(equation.Residual()))
	}
	orders, rates := p.Orders(), map[sym.Expr]sym.Expr{}
	for _, field := range p.Fields {
		switch orders[field][dsl.TimeAxis] {
		case 0, 1:
		case 2:
			s.fields = append(s.fields, "d("+field+", t)")
			rates[sym.D(sym.Var(field), dsl.TimeAxis)] = sym.Var(s.fields[len(s.fields)-1])
		default:
			return nil, refuse("%s is of order %d in time, and this solver goes to the second", field, orders[field][dsl.TimeAxis])
		}
	}
	for i := range equations {
		equations[i] = sym.Substitute(equations[i], rates)
	}
	for _, field := range p.Fields {
		if derivative := sym.D(sym.Var(field), dsl.TimeAxis); rates[derivative].Valid() {
			equations = append(equations, sym.Sub(derivative, rates[derivative]))
		}
	}
	for i := range equations {
		equations[i] = s.separateRates(equations[i])
	}
	s.pair(equations)
	return s, errors.Join(s.findOrders(), s.solveInitial(func(e sym.Expr) sym.Expr { return sym.Substitute(unfold(e), rates) }))
}

// expand works out derivatives down to those of the fields, the data and the rates.
func (s *system) expand(e sym.Expr) sym.Expr {
	varying := slices.Concat(s.fields, s.data)
	for k := range s.stores {
		varying = append(varying, rateVar(k).Name())
	}
	return sym.Expand(e, varying...)
}

// jets lists the fields and their derivatives in an expression that has been expanded.
func (s *system) jets(e sym.Expr) []sym.Expr { return sym.Jets(s.fields, e) }

func (s *system) mentions(e sym.Expr, names []string) bool {
	return slices.ContainsFunc(sym.Names(e), func(name string) bool { return slices.Contains(names, name) })
}

// separateRates puts a rate in place of each time derivative. What is stored
// stays as written if it is nonlinear, as water content is in head, so that it is conserved.
func (s *system) separateRates(e sym.Expr) sym.Expr {
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpDeriv || e.Name() != dsl.TimeAxis {
			return e, false
		}
		stored := e.Arg(0)
		if !s.mentions(stored, slices.Concat(s.fields, s.data)) {
			return sym.Expand(e), true
		}
		if plain := s.expand(e); plain != e && sym.Linear(s.expand(stored), s.jets(s.expand(stored))...) && s.mentions(stored, s.fields) && !s.mentions(sym.Var(dsl.TimeAxis), sym.Names(stored)) {
			return s.separateRates(plain), true
		}
		if !slices.Contains(s.stores, stored) {
			s.stores = append(s.stores, stored)
		}
		return rateVar(slices.Index(s.stores, stored)), true
	})
}

// pair gives each field the equation that has its rate, or else its highest derivative.
func (s *system) pair(equations []sym.Expr) {
	n := len(s.fields)
	affinity := make([][]int, n)
	for i, equation := range equations {
		affinity[i] = make([]int, n)
		for _, jet := range s.jets(s.expand(equation)) {
			base, along := sym.Jet(jet)
			f := slices.Index(s.fields, base.Name())
			affinity[i][f] = max(affinity[i][f], 1+len(along))
		}
		for k, stored := range s.stores {
			for f, field := range s.fields {
				if slices.Contains(sym.Names(equation), rateVar(k).Name()) && slices.Contains(sym.Names(stored), field) {
					affinity[i][f] += 100 / len(s.jets(s.expand(stored)))
				}
			}
		}
	}
	// Swapping two equations while that helps finds the pairing of any system that people write.
	order := make([]int, n)
	for f := range order {
		order[f] = f
	}
	for improved := true; improved; {
		improved = false
		for f := range n {
			for g := range f {
				if affinity[order[f]][g]+affinity[order[g]][f] > affinity[order[f]][f]+affinity[order[g]][g] {
					order[f], order[g], improved = order[g], order[f], true
				}
			}
		}
	}
	for _, i := range order {
		s.residuals = append(s.residuals, equations[i])
	}
}

func (s *system) findOrders() error {
	s.orders = make([][maxAxes]int, len(s.fields))
	for _, e := range slices.Concat(s.residuals, s.stores) {
		for _, leaf := range sym.Leaves(s.expand(e)) {
			base, along := sym.Jet(leaf)
			f := slices.Index(s.fields, base.Name())
			if len(along) > 0 && !slices.Contains(s.data, base.Name()) && (f < 0 || f >= len(s.Fields) || slices.Contains(along, dsl.TimeAxis)) {
				return refuse("this solver cannot take a derivative in space of one in time. Make the time derivative a field of its own")
			}
			for j, axis := range s.Domain.Space {
				if order := len(along) - len(slices.DeleteFunc(slices.Clone(along), func(name string) bool { return name == axis.Name })); order > 2*reach {
					return refuse("this solver takes derivatives up to order %d along an axis, not %s", 2*reach, leaf)
				} else if f >= 0 {
					s.orders[f][j] = max(s.orders[f][j], order)
				}
			}
		}
	}
	return nil
}

func (s *system) solveInitial(unfold func(sym.Expr) sym.Expr) error {
	s.initial = make([]sym.Expr, len(s.fields))
	for _, condition := range s.Initial {
		residual := unfold(condition.Residual())
		f := slices.IndexFunc(s.fields, func(field string) bool {
			return (field == condition.Field || field == "d("+condition.Field+", t)") && !s.initial[slices.Index(s.fields, field)].Valid() && slices.Contains(sym.Leaves(residual), sym.Var(field))
		})
		if f < 0 || !sym.Linear(residual, sym.Var(s.fields[f])) {
			return refuse("the initial condition %s must give a value: write it as %s == ...", condition, condition.Field)
		}
		s.initial[f] = sym.Solve(residual, sym.Var(s.fields[f]))
	}
	// One field's initial value may be given in terms of another's.
	for range s.fields {
		for f, value := range s.initial {
			if value.Valid() {
				s.initial[f] = sym.Rewrite(value, func(e sym.Expr) (sym.Expr, bool) {
					if g := slices.Index(s.fields, e.Name()); g >= 0 && e.Op() == sym.OpVar {
						return cmp.Or(s.initial[g], e), true
					}
					return e, false
				})
			}
		}
	}
	for f, value := range s.initial {
		if value.Valid() && s.mentions(value, s.fields) {
			return refuse("the initial value of %s depends on a field that has none", s.fields[f])
		}
	}
	return nil
}

// guessOf is a field's guess as an expression, or none if it cannot be one.
func guessOf(guess *dsl.Settings, field string) sym.Expr {
	if number, ok := guess.Value(field).(float64); ok {
		return sym.Const(number)
	} else if guess.Ref(field).Variable != "" {
		return sym.Var(solution.Guess(field))
	}
	return guess.Expr(field)
}

// takeGuess uses the `guess` setting for the fields that have no initial condition.
func (s *system) takeGuess(guess *dsl.Settings, unfold func(sym.Expr) sym.Expr) error {
	for _, name := range guess.Names() {
		f, value := slices.Index(s.Fields, name), guessOf(guess, name)
		if f < 0 {
			return dsl.NoSuch("guess", s.Address, "field", name, s.Fields)
		} else if !value.Valid() {
			return dsl.Errorf("guess", "the guess for %s must be a number, an expression, or a variable such as predict.NAME.%[1]s", name)
		}
		value = unfold(value)
		known := slices.Concat(s.Domain.Coordinates(), s.data)
		if i := slices.IndexFunc(sym.Names(value), func(used string) bool { return !slices.Contains(known, used) }); i >= 0 {
			return dsl.NoSuch("guess", s.Address, "coordinate or parameter", sym.Names(value)[i], known)
		}
		s.initial[f] = cmp.Or(s.initial[f], value)
	}
	return nil
}

// ownRate is the rate of field f itself, if its equation has that and no other, and is linear in it.
func (s *system) ownRate(f int) (rate sym.Expr, ok bool) {
	for k, stored := range s.stores {
		if slices.Contains(sym.Names(s.residuals[f]), rateVar(k).Name()) {
			if stored != sym.Var(s.fields[f]) {
				return rate, false
			}
			rate = rateVar(k)
		}
	}
	return rate, rate.Valid() && sym.Linear(s.residuals[f], rate)
}

// isAlgebraic reports whether a field has no rate.
func (s *system) isAlgebraic(field string) bool {
	return !s.mentions(sym.Sum(s.stores...), []string{field})
}

// canStepExplicitly reports whether every equation can be solved for the rate of its own field.
func (s *system) canStepExplicitly() bool {
	for f := range s.fields {
		if _, ok := s.ownRate(f); !ok {
			return false
		}
	}
	return !slices.ContainsFunc(s.Boundaries, func(b dsl.Boundary) bool { return b.At != nil })
}

// unfolder gives the function that writes out definitions, sums over data, and deltas.
func unfolder(p *dsl.Problem, m *mesh, entries func(name, dim string) int) func(sym.Expr) sym.Expr {
	var unfold func(e sym.Expr) sym.Expr
	unfold = func(e sym.Expr) sym.Expr {
		return sym.Rewrite(p.Inline(e), func(e sym.Expr) (sym.Expr, bool) {
			form := p.Forms[e.Name()]
			if e.Op() != sym.OpVar || form.Kind == "" || form.Kind == "integral" {
				return e, false
			}
			if form.Kind == "sum" {
				return unroll(unfold(form.Args[0]), form.Over, entries), true
			}
			product := sym.One
			for _, arg := range form.Args {
				product = sym.Mul(product, m.delta(unfold(arg)))
			}
			return product, true
		})
	}
	return unfold
}

func unroll(term sym.Expr, dim string, entries func(name, dim string) int) sym.Expr {
	var tables []map[sym.Expr]sym.Expr
	for _, name := range sym.Names(term) {
		for i := range entries(name, dim) {
			if i == len(tables) {
				tables = append(tables, map[sym.Expr]sym.Expr{})
			}
			tables[i][sym.Var(name)] = sym.Var(dsl.Component(name, i))
		}
	}
	total := sym.Zero
	for _, table := range tables {
		total = sym.Add(total, sym.Substitute(term, table))
	}
	return total
}

// delta is a hat one cell wide on each side, which puts a source's total and its
// centre in the right place on any grid. What would spill over an end is folded back, or wrapped around.
func (m *mesh) delta(arg sym.Expr) sym.Expr {
	width, images := sym.Zero, []sym.Expr{arg}
	for j, axis := range m.Space {
		x := sym.Var(axis.Name)
		slope := sym.Partial(arg, x)
		width = sym.Add(width, sym.Scale(m.widths[j], sym.Abs(slope)))
		if slope.Op() != sym.OpConst || slope == sym.Zero {
			continue
		}
		beyond := []sym.Expr{sym.Sub(sym.Const(2*axis.Low), x), sym.Sub(sym.Const(2*axis.High), x)}
		if axis.Periodic {
			beyond = []sym.Expr{sym.Sub(x, sym.Const(axis.Length())), sym.Add(x, sym.Const(axis.Length()))}
		}
		for _, image := range beyond {
			images = append(images, sym.Substitute(arg, map[sym.Expr]sym.Expr{x: image}))
		}
	}
	if len(images) != 3 { // a slanted or curved line would be mirrored into lines that are not there
		images = images[:1]
	}
	total := sym.Zero
	for _, image := range images {
		total = sym.Add(total, sym.Max(sym.Zero, sym.Sub(sym.One, sym.Div(sym.Abs(image), width))))
	}
	return sym.Div(total, width)
}
