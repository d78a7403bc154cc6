package finitevolume

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/sparse"
)

// reversal gives, at each cell, the sensitivity to each tap of an operator that can matter, from seeds for its values.
type reversal struct {
	*operator
	to []tap
}

// prepareReversals reverses every operator between the fitted values and the outputs.
func (p *program) prepareReversals() {
	operators := slices.Concat([]*operator{p.fitting.shown, p.start, p.balance, p.stored, p.euler, p.stage}, p.fixed)
	p.fitting.firstSeed = len(p.coefficients)
	seeds := make([]sym.Expr, max(len(p.fields), len(p.stores), len(p.fitting.shown.exprs)))
	for k := range seeds {
		seeds[k] = p.coefficient(coefficient{seed: k + 1}, offset{})
	}
	for _, o := range operators {
		if o == nil {
			continue
		}
		leaves := slices.DeleteFunc(sym.Leaves(o.exprs...), func(leaf sym.Expr) bool { return !p.matters(leaf) })
		if len(leaves) == 0 {
			continue
		}
		o.reverse = &reversal{operator: p.newOperator(sym.Gradient(o.exprs, seeds, leaves)...)}
		for _, leaf := range leaves {
			o.reverse.to = append(o.reverse.to, p.taps[leaf])
		}
	}
}

// matters reports whether a tap can change with the fitted values.
func (p *program) matters(leaf sym.Expr) bool {
	switch t := p.taps[leaf]; t.source {
	case fromScalar:
		return len(p.fitting.among(sym.Leaves(p.scalars[t.array]))) > 0
	case fromCoefficient:
		formula := p.coefficients[t.array].formula
		return formula.Valid() && slices.ContainsFunc(sym.Leaves(formula), p.matters)
	default:
		return t.source < fromInner
	}
}

// among keeps the leaves that are being fitted.
func (f *fitting) among(leaves []sym.Expr) []sym.Expr {
	return slices.DeleteFunc(slices.Clone(leaves), func(leaf sym.Expr) bool { _, ok := f.index[leaf.Name()]; return !ok })
}

// reverseTape takes some inputs and then a seed for each expression, and gives the sensitivity to every fitted value.
func (f *fitting) reverseTape(inputs, exprs []sym.Expr) *sym.Tape {
	seeds, values := make([]sym.Expr, len(exprs)), make([]sym.Expr, len(f.index))
	for i := range seeds {
		seeds[i] = sym.Var(dsl.Component("%seed", i))
	}
	for name, i := range f.index {
		values[i] = sym.Var(name)
	}
	return sym.NewTape(slices.Concat(inputs, seeds), sym.Gradient(exprs, seeds, values)...)
}

// adjoint carries a loss's sensitivities back through one member's solve.
type adjoint struct {
	*run
	// seedOutputs adds the sensitivity to the outputs at one of the times into arrays of zeros.
	seedOutputs func(time int, seeds []float64) error
	// to has the sensitivities to the run's memory, by source. Those to the scalars go on to the gradient at once.
	to       [fromScalar + 1][]float64
	gradient []float64
	// seeds are where a reversed operator reads, and pulled where it writes.
	seeds, pulled []float64
	ofScalars     *sym.Tape
	inputs        []float64

	// transposed solves with the transpose of the matrix, as it was at a shift.
	transposed *sparse.Solver
	of         *matrix
	atShift    float64
}

func newAdjoint(r *run, seedOutputs func(time int, seeds []float64) error) *adjoint {
	a := &adjoint{run: r, seedOutputs: seedOutputs, gradient: make([]float64, len(r.fitting.index)),
		seeds: r.memory[fromCoefficient][r.fitting.firstSeed*r.length():], ofScalars: r.fitting.reverseTape(sym.Vars(r.variables...), r.scalars)}
	a.to = [...][]float64{r.newArrays(len(r.fields)), r.newArrays(r.fitting.firstSeed), make([]float64, len(r.memory[fromEarlier])), make([]float64, len(r.scalars))}
	return a
}

// pull is close and then apply, in reverse: it adds what the seeds owe to everything that the operator reads.
func (a *adjoint) pull(o *operator, state []float64) error {
	if o.reverse == nil {
		return nil
	}
	if len(a.pulled) < len(o.reverse.to)*a.length() {
		a.pulled = a.newArrays(len(o.reverse.to))
	}
	if err := a.apply(o.reverse.operator, state, a.pulled); err != nil {
		return err
	}
	clear(a.to[fromScalar])
	for k, t := range o.reverse.to {
		values := a.cellsOf(a.pulled, k)
		if t.source == fromScalar {
			for _, value := range values {
				a.to[fromScalar][t.array] += value
			}
			continue
		}
		into := a.to[t.source][t.array*a.length():]
		for i, position := range o.positions[slices.Index(o.taps, t)] {
			into[position] += values[a.odd[i]]
			values[a.odd[i]] = 0
		}
		floats.Add(into[a.margin+a.flat(t.offset):][:a.cells], values)
	}
	a.addGradient(a.ofScalars, a.values, a.to[fromScalar])
	return a.pullGhosts(state)
}

func (a *adjoint) addGradient(reverse *sym.Tape, inputs, seeds []float64) {
	if largest(seeds) != 0 {
		a.inputs = append(append(a.inputs[:0], inputs...), seeds...)
		floats.Add(a.gradient, reverse.Eval(a.inputs...))
	}
}

// pullFormula adds to the gradient what seeds for a formula's values owe at a site where it has just been evaluated.
func (a *adjoint) pullFormula(f *formula, s *site, seeds []float64) {
	if f.reverse == nil {
		f.reverse = a.fitting.reverseTape(f.inputs, f.exprs)
	}
	a.addGradient(f.reverse, s.inputs, seeds)
}

// pullGhosts moves the sensitivities to the ghosts on to the cells, and to what is fitted in the conditions.
func (a *adjoint) pullGhosts(state []float64) error {
	to, length := a.to[fromField], a.length()
	for f := range a.fields {
		field := to[f*length:]
		for i, c := range slices.Backward(a.corners) {
			at := a.ghost(len(a.walls), i)
			scatter([]term{{c.a, 1}, {c.b, 1}, {c.cell, -1}}, field[at], field)
			field[at] = 0
		}
	}
	for _, g := range a.groups {
		fitted, toFree := len(a.fitting.among(g.data)) > 0, make([]float64, len(g.owners))
		for i, index := range g.walls {
			c := &a.closures[index]
			clear(toFree)
			for k, ghost := range c.ghosts {
				own := &to[k/reach*length+int(a.ghost(index, k%reach))]
				scatter(c.linear[k].terms, *own, to)
				floats.AddScaled(toFree[:len(ghost.free)], *own, ghost.free)
				*own = 0
			}
			if fitted && largest(toFree) != 0 {
				if err := a.pullConditions(g, &g.sites[i], c, state, toFree); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// pullConditions uses that a wall's free coefficients move so as to keep its conditions met.
func (a *adjoint) pullConditions(g *group, s *site, c *closure, state, toFree []float64) error {
	if err := a.settle(g, s, c, state); err != nil {
		return err
	}
	seeds := make([]float64, len(toFree))
	for i := range seeds {
		clear(a.local.next)
		a.local.next[i] = 1
		seeds[i] = -floats.Dot(toFree, a.local.solve(a.local.step, a.local.next))
	}
	g.evaluate(s, state, c.free)
	a.pullFormula(g.formula, s, seeds)
	return nil
}

// pullFixed ends the adjoint with the coefficients that were worked out once. They read no state.
func (a *adjoint) pullFixed(state []float64) error {
	for array, o := range slices.Backward(a.fixed) {
		if o != nil {
			copy(a.cellsOf(a.seeds, 0), a.cellsOf(a.to[fromCoefficient], array))
			if err := a.pull(o, state); err != nil {
				return err
			}
		}
	}
	return nil
}
