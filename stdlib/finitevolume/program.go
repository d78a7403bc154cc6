package finitevolume

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// The scalars that the steppers set.
var (
	stepVar  = sym.Var("%step")  // the length of an explicit step
	keepVar  = sym.Var("%keep")  // the share of the step's starting state in an explicit stage
	shiftVar = sym.Var("%shift") // what an implicit stage divides its change by to get a rate
)

// program is a problem discretised on a mesh. The members of a batch share it.
type program struct {
	*mesh
	*stencils
	*border
	unfold    func(sym.Expr) sym.Expr
	operators []*operator
	positions map[tap][]int32

	// fixed works out each coefficient that is a formula.
	fixed   []*operator
	start   *operator
	outputs []output
	// Residual, its Jacobian, and the stores serve Newton's method.
	balance, partials, stored *operator
	entries                   []entry
	entryPositions            [][]int32
	// affine says that the equations are linear in the fields, and steadyMatrix that their Jacobian changes only with the step.
	affine, steadyMatrix bool
	// euler, stage and stiffness are nil unless the system can be stepped explicitly.
	euler, stage, stiffness *operator
	// fitting is nil unless the solver is a model.
	fitting *fitting
}

// output is a derived quantity, or an integral that one needs.
type output struct {
	name string
	// form is set for an integral. One over a face has no operator.
	form dsl.Form
	*operator
}

// dataInfo is what discretising needs to know of the parameters that come from data.
type dataInfo struct {
	has    func(name string) bool
	varies func(name, coordinate string) bool
	// entries is a parameter's length along a summed dimension, or 0.
	entries func(name, dim string) int
}

// discretise writes the stencils. It does no work in proportion to the cells, so a plan can call it.
func discretise(problem *dsl.Problem, m *mesh, info dataInfo, guess *dsl.Settings) (*program, error) {
	p := &program{mesh: m, unfold: unfolder(problem, m, info.entries), positions: map[tap][]int32{}}
	exprs := expressionsOf(problem, p.unfold)
	for _, field := range guess.Names() {
		exprs = append(exprs, p.unfold(cmp.Or(guessOf(guess, field), sym.Zero)))
	}
	data := slices.DeleteFunc(sym.Names(exprs...), func(name string) bool { return !info.has(name) })
	s, err := newSystem(problem, data, p.unfold)
	if err != nil {
		return nil, err
	}
	if err := s.takeGuess(guess, p.unfold); err != nil {
		return nil, err
	}
	p.stencils = &stencils{system: s, mesh: m, varies: info.varies, taps: map[sym.Expr]tap{}, limited: map[sym.Expr]bool{},
		scalars: []sym.Expr{sym.Var(dsl.TimeAxis), stepVar, keepVar, shiftVar}}
	residuals := make([]sym.Expr, len(s.fields))
	start := make([]sym.Expr, len(s.fields))
	for f := range s.fields {
		if residuals[f], start[f] = p.residual(f), sym.Zero; s.initial[f].Valid() {
			start[f] = p.at(s.expand(s.initial[f]), offset{})
		}
	}
	p.start = p.newOperator(start...)
	p.prepareImplicit(residuals)
	if m.Time != nil && s.canStepExplicitly() {
		p.prepareExplicit(residuals)
	}
	if err := p.prepareOutputs(); err != nil {
		return nil, err
	}
	for _, c := range p.coefficients {
		if p.fixed = append(p.fixed, nil); c.formula.Valid() {
			p.fixed[len(p.fixed)-1] = p.newOperator(c.formula)
		}
	}
	return p, nil
}

// expressionsOf lists every expression in a problem, unfolded.
func expressionsOf(p *dsl.Problem, unfold func(sym.Expr) sym.Expr) []sym.Expr {
	var exprs []sym.Expr
	for _, equation := range p.Equations {
		exprs = append(exprs, equation.Residual())
	}
	conditions := slices.Clone(p.Initial)
	for _, b := range p.Boundaries {
		conditions = append(conditions, b.Conditions...)
	}
	for _, condition := range conditions {
		exprs = append(exprs, condition.Residual())
	}
	for _, name := range p.Derived.Names() {
		exprs = append(exprs, sym.Var(name))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Forms)) {
		exprs = append(exprs, p.Forms[name].Args...)
	}
	for i := range exprs {
		exprs[i] = unfold(exprs[i])
	}
	return exprs
}

func (p *program) fieldTaps(exprs ...sym.Expr) []sym.Expr {
	return slices.DeleteFunc(sym.Leaves(exprs...), func(e sym.Expr) bool { t, ok := p.taps[e]; return !ok || t.source != fromField })
}

func (p *program) prepareImplicit(residuals []sym.Expr) {
	rates, stored := map[sym.Expr]sym.Expr{}, make([]sym.Expr, len(p.stores))
	for k, e := range p.stores {
		stored[k] = p.at(e, offset{})
		rates[rateVar(k)] = sym.Mul(p.scalar(shiftVar), sym.Sub(stored[k], p.tap(tap{source: fromEarlier, array: k})))
	}
	balance := make([]sym.Expr, len(residuals))
	for f, residual := range residuals {
		balance[f] = sym.Substitute(residual, rates)
	}
	entries, partials := p.jacobian(balance)
	p.affine = !slices.ContainsFunc(balance, func(e sym.Expr) bool { return !sym.Linear(e, p.fieldTaps(e)...) })
	p.steadyMatrix = !slices.ContainsFunc(sym.Leaves(partials...), func(leaf sym.Expr) bool {
		return leaf != p.scalar(shiftVar) && p.taps[leaf].source < fromInner && p.inTime(p.taps[leaf])
	})
	p.entries = entries
	p.balance, p.partials, p.stored = p.newOperator(p.hoist(balance...)...), p.newOperator(p.hoist(partials...)...), p.newOperator(p.hoist(stored...)...)
}

func (p *program) prepareExplicit(residuals []sym.Expr) {
	n := len(p.fields)
	rates, euler, stage := make([]sym.Expr, n), make([]sym.Expr, n), make([]sym.Expr, n)
	for f, residual := range residuals {
		rate, _ := p.ownRate(f)
		rates[f] = sym.Solve(residual, rate)
		euler[f] = sym.Add(p.tap(tap{source: fromField, array: f}), sym.Mul(p.scalar(stepVar), rates[f]))
		stage[f] = sym.Add(euler[f], sym.Mul(p.scalar(keepVar), sym.Sub(p.tap(tap{source: fromEarlier, array: f}), euler[f])))
	}
	// Gershgorin's sums, for each pair of fields.
	sums := slices.Repeat([]sym.Expr{sym.Zero}, n*n)
	entries, partials := p.jacobian(rates)
	for i, e := range entries {
		sums[e.row*n+e.tap.array] = sym.Add(sums[e.row*n+e.tap.array], sym.Abs(partials[i]))
	}
	p.euler, p.stage, p.stiffness = p.newOperator(p.hoist(euler...)...), p.newOperator(p.hoist(stage...)...), p.newOperator(p.hoist(sums...)...)
}

// prepareOutputs lists the derived quantities, each after the integrals that it uses.
func (p *program) prepareOutputs() error {
	var add func(name string, form dsl.Form, e sym.Expr) error
	add = func(name string, form dsl.Form, e sym.Expr) error {
		if slices.ContainsFunc(p.outputs, func(o output) bool { return o.name == name }) {
			return nil
		}
		e = p.unfold(e)
		for _, inner := range p.FormsIn(e) {
			if err := add(inner, p.Forms[inner], p.Forms[inner].Args[0]); err != nil {
				return err
			}
		}
		if e = p.withRates(e); slices.ContainsFunc(sym.Order(nil, e), func(sub sym.Expr) bool { return sub.Op() == sym.OpDeriv && sub.Name() == dsl.TimeAxis }) {
			return refuse("this solver cannot give %s, which takes a derivative in time. Write it by the equation's other terms", name)
		}
		o := output{name: name, form: form}
		if form.Over == "" {
			if p.UsesNormal(e) {
				return refuse(`%s uses dn away from the boundary. Name a face: integral(..., "FACE")`, name)
			}
			o.operator = p.newOperator(p.derived(e))
		}
		p.outputs = append(p.outputs, o)
		return nil
	}
	for _, name := range solution.Outputs(p.Problem)[len(p.Fields):] {
		if err := add(name, dsl.Form{}, sym.Var(name)); err != nil {
			return err
		}
	}
	return nil
}

// withRates uses the fields that stand for rates, and works out the time derivatives of what is known.
func (p *program) withRates(e sym.Expr) sym.Expr {
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpDeriv || e.Name() != dsl.TimeAxis {
			return e, false
		}
		if slices.Contains(p.fields, e.String()) {
			return sym.Var(e.String()), true
		}
		return p.expand(e), true
	})
}

// layOut finds the live cells, the border, and where its cells' taps are.
func (p *program) layOut(ctx context.Context, pool *compute.Pool) error {
	if err := p.mask(ctx, pool); err != nil {
		return err
	}
	var offsets []offset
	for _, o := range p.operators {
		for _, t := range o.taps {
			if !slices.Contains(offsets, t.offset) {
				offsets = append(offsets, t.offset)
			}
		}
	}
	var pinned []int
	for _, b := range p.Boundaries {
		if b.At != nil {
			pinned = append(pinned, p.nearestLive(b.At))
		}
	}
	p.border = newBorder(p.mesh, offsets, pinned)
	for _, e := range p.entries {
		p.entryPositions = append(p.entryPositions, p.positionsOf(e.tap))
	}
	for _, o := range p.operators {
		for _, t := range o.taps {
			o.positions = append(o.positions, p.positionsOf(t))
		}
	}
	return nil
}
