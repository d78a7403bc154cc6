package navierstokes

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// flow is a problem recognised as
//
//	inertia du/dt + convection (u . grad) u + grad p = viscosity laplacian u + force,  div u = 0.
type flow struct {
	*dsl.Problem
	sources []*bind.Source
	// fields are the velocity along each axis, and then the pressure.
	fields                         []sym.Expr
	inertia, convection, viscosity sym.Expr
	force, initial                 []sym.Expr
	// rules has, for each face and field, what the boundary blocks say.
	rules [][][]rule
	pin   *pin
}

func misfit(format string, args ...any) error {
	return dsl.Errorf("problem", "navier_stokes cannot solve this: "+format, args...)
}

func recognise(p *dsl.Problem, sources []*bind.Source) (*flow, error) {
	f, dimensions := &flow{Problem: p, sources: sources}, len(p.Domain.Space)
	switch {
	case dimensions != 2 && dimensions != 3:
		return nil, misfit("it needs two or three axes of space, and %s has %d", p.Domain.Address, dimensions)
	case p.Domain.Time != nil && p.Domain.Time.Periodic:
		return nil, misfit("time is periodic")
	case len(p.Fields) != dimensions+1:
		return nil, misfit("the fields must be %d components of velocity and a pressure, but they are %s", dimensions, dsl.Listing(p.Fields))
	}
	for _, name := range p.Parameters.Names() {
		if ref, ok := p.Parameters.Value(name).(dsl.Ref); ok && ref.Variable == "" {
			return nil, misfit("the parameter %s is a model. Predict with it, and give the values as data", name)
		}
	}
	var residuals []sym.Expr
	for _, equation := range p.Equations {
		if forms := p.FormsIn(equation.Residual()); len(forms) > 0 {
			return nil, misfit("the equations use %s", forms[0])
		}
		residuals = append(residuals, f.expand(equation.Residual()))
	}
	continuity := slices.IndexFunc(residuals, f.readContinuity)
	if continuity < 0 {
		return nil, misfit("no equation says that the divergence of the velocity is zero, as d(u, x) + d(v, y) == 0 does")
	}
	for axis := range dimensions {
		gradient := f.along(f.pressure(), axis)
		at := slices.IndexFunc(residuals, func(e sym.Expr) bool { return slices.Contains(sym.Leaves(e), gradient) })
		if at < 0 {
			return nil, misfit("no equation has %s, so none is that of the momentum along %s", gradient, p.Domain.Space[axis].Name)
		}
		if err := f.readMomentum(axis, residuals[at], at+1); err != nil {
			return nil, err
		}
	}
	if err := f.readInitial(); err != nil {
		return nil, err
	}
	return f, f.readBoundaries()
}

func (f *flow) velocity() []sym.Expr { return f.fields[:len(f.fields)-1] }
func (f *flow) pressure() sym.Expr   { return f.fields[len(f.fields)-1] }

func (f *flow) along(e sym.Expr, axes ...int) sym.Expr {
	for _, axis := range axes {
		e = sym.D(e, f.Domain.Space[axis].Name)
	}
	return e
}

// varies says whether an expression changes along a coordinate, itself or through data.
func (f *flow) varies(e sym.Expr, coordinate string) bool {
	names, axis := sym.Names(e), slices.Index(f.Domain.Coordinates(), coordinate)
	return axis >= 0 && (slices.Contains(names, coordinate) ||
		slices.ContainsFunc(f.sources, func(s *bind.Source) bool { return s.Along[axis] && slices.Contains(names, s.Name) }))
}

// expand is Problem.Expand, less the derivatives of data along coordinates that it does not have.
func (f *flow) expand(e sym.Expr) sym.Expr {
	return sym.Rewrite(f.Expand(e), func(e sym.Expr) (sym.Expr, bool) {
		base, coordinates := sym.Jet(e)
		flat := len(coordinates) > 0 && !slices.Contains(f.Fields, base.Name()) &&
			slices.ContainsFunc(coordinates, func(coordinate string) bool { return !f.varies(base, coordinate) })
		return sym.Zero, flat
	})
}

// unknowns lists the fields, and their derivatives, in some expressions.
func (f *flow) unknowns(exprs ...sym.Expr) []sym.Expr { return sym.Jets(f.Fields, exprs...) }

func without(e sym.Expr, leaves ...sym.Expr) sym.Expr {
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		if slices.Contains(leaves, e) {
			return sym.Zero, true
		}
		return e, e.Op() == sym.OpDeriv
	})
}

// same tries two expressions at random values. Differences far below the given size are rounding.
func same(a, b, size sym.Expr) bool {
	leaves := sym.Leaves(a, b, size)
	tape, values, random := sym.NewTape(leaves, a, b, size), make([]float64, len(leaves)), rand.New(rand.NewPCG(0, 0))
	for range 16 {
		for i := range values {
			values[i] = math.Copysign(0.5+random.Float64(), random.NormFloat64())
		}
		if v := tape.Eval(values...); math.Abs(v[0]-v[1]) > 1e-10*(math.Abs(v[0])+math.Abs(v[1])+math.Abs(v[2])) {
			return false
		}
	}
	return true
}

// readContinuity finds the velocity's components, if the residual is a multiple of their divergence.
func (f *flow) readContinuity(residual sym.Expr) bool {
	terms := f.unknowns(residual)
	if len(terms) != len(f.Domain.Space) || !sym.Linear(residual, terms...) || without(residual, terms...) != sym.Zero {
		return false
	}
	f.fields = nil
	others := sym.Vars(f.Fields...)
	for axis := range f.Domain.Space {
		at := slices.IndexFunc(others, func(field sym.Expr) bool { return slices.Contains(terms, f.along(field, axis)) })
		if at < 0 || !same(sym.Partial(residual, terms[axis]), sym.Partial(residual, terms[0]), sym.Zero) {
			return false
		}
		f.fields = append(f.fields, others[at])
		others = slices.Delete(others, at, at+1)
	}
	f.fields = append(f.fields, others[0])
	return true
}

// readMomentum matches one component's equation, whose number is for messages.
func (f *flow) readMomentum(c int, residual sym.Expr, number int) error {
	velocity, across := f.velocity(), (c+1)%len(f.Domain.Space)
	u := velocity[c]
	// The conservative and stress forms differ from the plain one by multiples of the divergence, which this takes out.
	rest, restSlope := sym.Zero, sym.Zero
	for a, v := range velocity {
		if a != across {
			rest, restSlope = sym.Sub(rest, f.along(v, a)), sym.Sub(restSlope, f.along(v, a, c))
		}
	}
	residual = sym.Rewrite(residual, func(e sym.Expr) (sym.Expr, bool) {
		switch e {
		case f.along(velocity[across], across):
			return rest, true
		case f.along(velocity[across], across, c):
			return restSlope, true
		}
		return e, e.Op() == sym.OpDeriv
	})
	unit, rate := sym.Partial(residual, f.along(f.pressure(), c)), sym.D(u, dsl.TimeAxis)
	if c == 0 {
		f.inertia = sym.Div(sym.Partial(residual, rate), unit)
		f.convection = sym.Div(sym.Partial(sym.Partial(residual, f.along(u, across)), velocity[across]), unit)
		f.viscosity = sym.Div(sym.Neg(sym.Partial(residual, f.along(u, across, across))), unit)
	}
	for i, coefficient := range []sym.Expr{unit, f.inertia, f.viscosity, f.convection} {
		if len(f.unknowns(coefficient)) > 0 || slices.ContainsFunc(f.Domain.Coordinates(), func(name string) bool { return f.varies(coefficient, name) }) {
			return misfit("the %s must be one number throughout, but equation %d has %s", []string{"density", "density", "viscosity", "factor of convection"}[i], number, coefficient)
		}
	}
	if err := f.checkSigns(f.inertia, f.viscosity); err != nil {
		return err
	}
	template := sym.Add(sym.Mul(f.inertia, rate), f.along(f.pressure(), c))
	for a, v := range velocity {
		template = sym.Sum(template, sym.Mul(f.convection, sym.Mul(v, f.along(u, a))), sym.Neg(sym.Mul(f.viscosity, f.along(u, a, a))))
	}
	derivatives := slices.DeleteFunc(f.unknowns(residual, template), func(leaf sym.Expr) bool { return slices.Contains(velocity, leaf) })
	for _, term := range derivatives {
		size := f.convection
		if _, coordinates := sym.Jet(term); len(coordinates) > 1 {
			size = f.viscosity
		}
		if has, wanted := sym.Partial(residual, term), sym.Mul(unit, sym.Partial(template, term)); !same(has, wanted, sym.Mul(unit, size)) {
			return misfit("in equation %d, %s is multiplied by %s, where the momentum along %s would have %s", number, term, has, f.Domain.Space[c].Name, wanted)
		}
	}
	f.force = append(f.force, sym.Div(sym.Neg(without(residual, derivatives...)), unit))
	return nil
}

// checkSigns passes coefficients that are not yet numbers.
func (f *flow) checkSigns(inertia, viscosity sym.Expr) error {
	if value, known := viscosity.Value(); known && !(value > 0) {
		return misfit("the viscosity, relative to the pressure gradient, is %v and must be above zero. Check the signs", value)
	}
	if value, known := inertia.Value(); known && f.Domain.Time != nil && !(value > 0) {
		return misfit("the factor of %s, relative to the pressure gradient, is %v and must be above zero", sym.D(f.fields[0], dsl.TimeAxis), value)
	}
	return nil
}

// solveFor gives the value that an equation sets a field to, if it says no more than that.
func (f *flow) solveFor(field, residual sym.Expr) (sym.Expr, bool) {
	plain := slices.Equal(f.unknowns(residual), []sym.Expr{field}) && sym.Linear(residual, field)
	return sym.Solve(residual, field), plain
}

// readInitial passes over any initial pressure, which the velocity determines.
func (f *flow) readInitial() error {
	f.initial = slices.Repeat([]sym.Expr{sym.Zero}, len(f.velocity()))
	for _, condition := range f.Initial {
		if c := slices.Index(f.velocity(), sym.Var(condition.Field)); c >= 0 {
			var plain bool
			if f.initial[c], plain = f.solveFor(f.fields[c], f.expand(condition.Residual())); !plain || len(f.FormsIn(condition.Residual())) > 0 {
				return misfit("the initial condition %s must give the value of %s", condition, condition.Field)
			}
		}
	}
	return nil
}
