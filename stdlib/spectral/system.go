package spectral

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// orders has a whole number for each axis of space.
type orders [3]int

// jet is a derivative of a field.
type jet struct {
	field string
	time  int
	space orders
}

// term is a constant times a jet, in one equation.
type term struct {
	equation int
	jet
	coefficient sym.Expr
}

// rest is a derivative of an expression that is not linear with constant coefficients, in one equation.
type rest struct {
	equation int
	space    orders
	value    sym.Expr
}

// system is a problem's equations, each split into terms and rests that add up to zero.
type system struct {
	*dsl.Problem
	// order is that in time of each field that is solved for.
	order map[string]int
	// solved are what the equations give: each field's highest derivative in time. state is the lower ones, or the fields of a steady problem.
	solved, state []jet
	terms         []term
	rests         []rest
	// initial has an expression for each of the state.
	initial []sym.Expr
}

// newSystem splits the equations. constant tells the parameters from data that have one value in space and time.
func newSystem(problem *dsl.Problem, constant func(name string) bool) (*system, error) {
	s := &system{Problem: withoutDefinitions(problem), order: map[string]int{}}
	p := s.Problem
	for _, field := range p.Fields {
		s.order[field] = p.Orders()[field][dsl.TimeAxis]
		s.solved = append(s.solved, jet{field: field, time: s.order[field]})
		for time := range s.order[field] {
			s.state = append(s.state, jet{field: field, time: time})
		}
	}
	if p.Domain.Time == nil {
		s.state = s.solved
	} else if s.state == nil {
		return nil, dsl.Errorf("problem", "no equation has a derivative in t. Give %s no time, to solve a steady problem", p.Domain.Address)
	}
	isConstant := func(e sym.Expr) bool {
		return !slices.ContainsFunc(sym.Leaves(e), func(leaf sym.Expr) bool {
			_, unknown := p.Parameters.Value(leaf.Name()).(dsl.Unknown)
			return leaf.Op() == sym.OpDeriv || !unknown && !constant(leaf.Name())
		})
	}
	for i, equation := range p.Equations {
		s.split(i, s.normalised(p.Inline(equation.Residual()), isConstant), sym.One, nil, isConstant)
	}
	for _, r := range s.rests {
		evolves := slices.ContainsFunc(s.terms, func(t term) bool { return t.equation == r.equation && t.time > 0 && t.time == s.order[t.field] })
		switch {
		case p.Domain.Time == nil && slices.ContainsFunc(sym.Names(r.value), func(name string) bool { return slices.Contains(p.Fields, name) }):
			return nil, dsl.Errorf("problem", "a steady spectral solve needs equations that are linear with constant coefficients, and %s is not. Use finite_volume", r.value)
		case p.Domain.Time != nil && !evolves:
			return nil, dsl.Errorf("problem", "%s has no derivative in t, so it must either define a field outright, or have only terms that are a constant times a field or its derivative, which %s is not",
				p.Equations[r.equation], r.value)
		}
		if err := s.checkLocal(r.value); err != nil {
			return nil, err
		}
	}
	return s, s.findInitial()
}

// withoutDefinitions turns each field that an equation gives outright, such as a chemical potential, into a derived quantity.
func withoutDefinitions(p *dsl.Problem) *dsl.Problem {
	for i, equation := range p.Equations {
		residual := p.Inline(equation.Residual())
		for _, field := range p.Fields {
			slope, isNumber := sym.Partial(p.Expand(residual), sym.Var(field)).Value()
			leaves := sym.Leaves(p.Expand(residual))
			differentiated := slices.ContainsFunc(leaves, func(leaf sym.Expr) bool {
				base, along := sym.Jet(leaf)
				return base.Name() == field && len(along) > 0 || slices.Contains(along, dsl.TimeAxis)
			})
			if !isNumber || slope == 0 || differentiated || len(p.Fields) == 1 || p.Orders()[field][dsl.TimeAxis] > 0 {
				continue
			}
			less := *p
			less.Fields = slices.DeleteFunc(slices.Clone(p.Fields), func(name string) bool { return name == field })
			less.Equations, less.Derived = slices.Delete(slices.Clone(p.Equations), i, i+1), dsl.NewSettings(field, sym.Scale(-1/slope, zeroed(residual, sym.Var(field))))
			for _, name := range p.Derived.Names() {
				less.Derived.Set(name, p.Derived.Value(name))
			}
			return withoutDefinitions(&less)
		}
	}
	return p
}

func zeroed(e, leaf sym.Expr) sym.Expr {
	return sym.Substitute(e, map[sym.Expr]sym.Expr{leaf: sym.Zero})
}

func (s *system) jetOf(name string, along []string) jet {
	j := jet{field: name}
	for _, coordinate := range along {
		if coordinate == dsl.TimeAxis {
			j.time++
		} else {
			j.space[slices.Index(s.Domain.Coordinates(), coordinate)]++
		}
	}
	return j
}

func (s *system) leaf(e sym.Expr) jet {
	base, along := sym.Jet(e)
	return s.jetOf(base.Name(), along)
}

func (s *system) isRate(leaf sym.Expr) bool {
	j := s.leaf(leaf)
	return j.time > 0 && slices.Contains(s.Fields, j.field) && j.time >= s.order[j.field]
}

// normalised divides an equation by the coefficient of its derivative in time, if that varies.
func (s *system) normalised(residual sym.Expr, isConstant func(sym.Expr) bool) sym.Expr {
	expanded := s.Expand(residual)
	rates := slices.DeleteFunc(sym.Leaves(expanded), func(leaf sym.Expr) bool { return !s.isRate(leaf) })
	if len(rates) != 1 || !sym.Linear(expanded, rates[0]) || isConstant(sym.Partial(expanded, rates[0])) {
		return residual
	}
	return sym.Add(rates[0], sym.Div(zeroed(expanded, rates[0]), sym.Partial(expanded, rates[0])))
}

// split adds factor times a derivative of e to an equation. Derivatives in space stay outside, where they are exact and conserve.
func (s *system) split(equation int, e, factor sym.Expr, along []string, isConstant func(sym.Expr) bool) {
	again := func(e, factor sym.Expr, along ...string) { s.split(equation, e, factor, along, isConstant) }
	switch op := e.Op(); {
	case e == sym.Zero:
	case op == sym.OpVar && slices.Contains(s.Fields, e.Name()):
		s.terms = append(s.terms, term{equation, s.jetOf(e.Name(), along), factor})
	case op == sym.OpDeriv:
		again(e.Arg(0), factor, append(slices.Clip(along), e.Name())...)
	case op == sym.OpNeg:
		again(e.Arg(0), sym.Neg(factor), along...)
	case op == sym.OpAdd:
		again(e.Arg(0), factor, along...)
		again(e.Arg(1), factor, along...)
	case op == sym.OpSub:
		again(e.Arg(0), factor, along...)
		again(e.Arg(1), sym.Neg(factor), along...)
	case op == sym.OpMul && isConstant(e.Arg(0)):
		again(e.Arg(1), sym.Mul(factor, e.Arg(0)), along...)
	case op == sym.OpMul && isConstant(e.Arg(1)):
		again(e.Arg(0), sym.Mul(factor, e.Arg(1)), along...)
	case op == sym.OpDiv && isConstant(e.Arg(1)):
		again(e.Arg(0), sym.Div(factor, e.Arg(1)), along...)
	default:
		outer := s.jetOf("", along)
		value := sym.Mul(factor, s.Expand(sym.D(e, slices.Repeat([]string{dsl.TimeAxis}, outer.time)...)))
		if at := slices.IndexFunc(s.rests, func(r rest) bool { return r.equation == equation && r.space == outer.space }); at >= 0 {
			s.rests[at].value = sym.Add(s.rests[at].value, value)
		} else if value != sym.Zero {
			s.rests = append(s.rests, rest{equation, outer.space, value})
		}
	}
}

// checkLocal refuses an expression that cannot be evaluated from the state, point by point.
func (s *system) checkLocal(e sym.Expr) error {
	for _, leaf := range sym.Leaves(e) {
		if s.isRate(leaf) {
			return dsl.Errorf("problem", "the spectral solver needs the highest derivatives in time to appear linearly, and only in the equations, but %s is used in %s", leaf, e)
		}
		if form, ok := s.Forms[s.leaf(leaf).field]; ok {
			if form.Kind != "integral" || form.Over != "" || leaf.Op() == sym.OpDeriv {
				return dsl.Errorf("problem", "the spectral solver takes no delta(...), sum(...) or integral over a face. Use finite_volume")
			}
			if err := s.checkLocal(s.Expand(form.Args[0])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *system) findInitial() error {
	if s.Domain.Time == nil {
		return nil
	}
	s.initial = make([]sym.Expr, len(s.state))
	for _, condition := range s.Initial {
		if s.order[condition.Field] == 0 {
			continue // the equations settle this field
		}
		residual := s.Expand(condition.Residual())
		leaves := slices.DeleteFunc(sym.Leaves(residual), func(leaf sym.Expr) bool { return !slices.Contains(s.Fields, s.leaf(leaf).field) })
		if len(leaves) != 1 || !sym.Linear(residual, leaves[0]) || !slices.Contains(s.state, s.leaf(leaves[0])) {
			return dsl.Errorf("problem", "the spectral solver needs each initial condition to give one field, or one derivative in t, outright, which %s does not", condition.Equation)
		}
		value := sym.Neg(sym.Div(zeroed(residual, leaves[0]), sym.Partial(residual, leaves[0])))
		if err := s.checkLocal(value); err != nil {
			return err
		}
		s.initial[slices.Index(s.state, s.leaf(leaves[0]))] = value
	}
	if at := slices.IndexFunc(s.initial, func(e sym.Expr) bool { return !e.Valid() }); at >= 0 {
		return dsl.Errorf("problem", "no initial condition gives the derivative of order %d in t of %s", s.state[at].time, s.state[at].field)
	}
	return nil
}

// degree is that of the rests as polynomials in all that varies in space, or 3 if it is higher or they are no polynomials.
func (s *system) degree() (most int) {
	degrees := map[sym.Expr]int{}
	for _, r := range s.rests {
		for _, e := range sym.Order(func(e sym.Expr) bool { return e.Op() == sym.OpDeriv }, r.value) {
			degree := 0
			switch op := e.Op(); {
			case op == sym.OpVar, op == sym.OpDeriv:
				if _, unknown := s.Parameters.Value(e.Name()).(dsl.Unknown); !unknown && e != sym.Var(dsl.TimeAxis) {
					degree = 1
				}
			case op == sym.OpMul:
				degree = degrees[e.Arg(0)] + degrees[e.Arg(1)]
			default:
				for _, arg := range e.Args() {
					degree = max(degree, degrees[arg])
				}
				if op != sym.OpAdd && op != sym.OpSub && op != sym.OpNeg && (op != sym.OpDiv || degrees[e.Arg(1)] > 0) {
					degree *= 3
				}
			}
			degrees[e] = min(degree, 3)
		}
		most = max(most, degrees[r.value])
	}
	return most
}
