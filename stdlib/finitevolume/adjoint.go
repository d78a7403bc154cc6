package finitevolume

import (
	"cmp"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute/sparse"
	"github.com/thalweg/thalweg/stdlib/inverse"
)

// stride is a step that was taken.
type stride struct {
	start, end float64
	explicit   bool
}

// moment is all that is needed to come back to where an operator was applied, or solved for.
type moment struct {
	*operator
	state, earlier, values []float64
	now, midStep           float64
}

// trace is the moments of a step.
type trace struct{ moments []moment }

func (r *run) remember(o *operator, state []float64) {
	if r.trace != nil {
		r.trace.moments = append(r.trace.moments, moment{o, slices.Clone(state), slices.Clone(r.memory[fromEarlier]), slices.Clone(r.values), r.now, r.midStep})
	}
}

func (a *adjoint) recall(m moment) error {
	if err := a.moveTo(m.now, m.midStep, m.midStep); err != nil {
		return err
	}
	copy(a.values, m.values)
	copy(a.memory[fromScalar], a.formulas.Eval(a.values...))
	copy(a.memory[fromEarlier], m.earlier)
	return a.close(m.state)
}

// pullFrom is pull at a moment, with seeds that it takes from some arrays and clears there.
func (a *adjoint) pullFrom(seeds []float64, o *operator, m moment) error {
	copy(a.seeds, seeds)
	clear(seeds)
	if err := a.recall(m); err != nil {
		return err
	}
	return a.pull(o, m.state)
}

func (a *adjoint) pullOutputs(state []float64, time int) error {
	clear(a.seeds)
	if err := errors.Join(a.seedOutputs(time, a.seeds), a.close(state)); err != nil {
		return err
	}
	return a.pull(a.fitting.shown, state)
}

func (a *adjoint) pullSteady(state []float64) error {
	if err := a.pullOutputs(state, 0); err != nil {
		return err
	}
	return a.pullSolve(state)
}

// pullSolve is solve in reverse: it uses up the sensitivity to a state that balances the equations. Pulling a solution of
// the transposed equations through the balance leaves their residual there, so what the matrix omits of the limiter is iterated away.
func (a *adjoint) pullSolve(state []float64) error {
	n := len(a.fields)
	right, change := make([]float64, n*a.cells), make([]float64, n*a.cells)
	var mixer anderson
	var firstRight, firstChange float64
	for iteration := range 300 {
		for f := range n {
			for cell, value := range a.cellsOf(a.to[fromField], f) {
				right[cell*n+f] = value
			}
		}
		if firstRight = cmp.Or(firstRight, largest(right)); largest(right) <= newtonTolerance*firstRight {
			clear(a.to[fromField])
			return nil
		}
		if iteration == 0 {
			if err := a.transpose(state); err != nil {
				return err
			}
		}
		clear(change)
		if _, err := a.transposed.Solve(a.ctx, change, right, 1e-10); err != nil {
			return errors.Join(errors.New("the adjoint equations could not be solved"), err)
		}
		firstChange = cmp.Or(firstChange, largest(change))
		done := len(a.limited) == 0 || largest(change) <= 10*newtonTolerance*firstChange
		if !done {
			mixer.mix(change, []float64{firstChange})
		}
		if err := a.pullBalance(state, change); err != nil || done {
			clear(a.to[fromField])
			return err
		}
	}
	return errors.New("the adjoint of the limited fluxes did not converge. Refine the grid, or add diffusion")
}

func (a *adjoint) transpose(state []float64) (err error) {
	if a.of != nil && a.of == a.matrix && a.keepsMatrix() && a.atShift == a.shift() {
		return nil
	}
	if err := a.assemble(state); err != nil {
		return err
	}
	if a.of == a.matrix {
		err = a.transposed.Update(a.matrix.Transpose())
	} else {
		a.transposed, err = sparse.NewSolver(a.pool, a.matrix.Transpose(), len(a.fields))
	}
	a.of, a.atShift = a.matrix, a.shift()
	return err
}

// pullBalance is imbalanceOf in reverse, with the negative of a vector as its seeds.
func (a *adjoint) pullBalance(state, vector []float64) error {
	n := len(a.fields)
	for f := range n {
		for cell, seeds := 0, a.cellsOf(a.seeds, f); cell < len(seeds); cell++ {
			seeds[cell] = -vector[cell*n+f]
		}
	}
	for _, p := range slices.Backward(a.pins) {
		s := &p.site[0]
		seed := a.cellsOf(a.seeds, p.field)[s.cell:][:1]
		values := p.evaluate(s, state, nil)
		for j, jet := range s.jets {
			scatter(jet.terms, seed[0]*values[1+j], a.to[fromField])
		}
		a.pullFormula(p.formula, s, seed)
		seed[0] = 0
	}
	return a.pull(a.balance, state)
}

// checkpoint is a march after a step, with the moments of that step.
type checkpoint struct {
	state []float64
	// stores and drift are what an implicit step hands to the next, or nil.
	stores, drift []float64
	moments       []moment
}

// retrace gives the checkpoint at which a march stands.
func (m *march) retrace() checkpoint {
	c := checkpoint{state: slices.Clone(m.state), moments: m.trace.moments}
	if m.trace.moments = nil; m.implicit.known == m.steps {
		c.stores, c.drift = slices.Clone(m.implicit.before), slices.Clone(m.implicit.drift)
	}
	return c
}

// repeat takes a step again.
func (m *march) repeat(from checkpoint, step stride) (checkpoint, error) {
	copy(m.state, from.state)
	m.t, m.current, m.implicit.known, m.route = step.start, m.implicit, [2]int{-1, -1}, nil
	if step.explicit {
		m.current = m.explicit
	} else if from.stores != nil {
		m.implicit.known = m.steps
		copy(m.implicit.before, from.stores)
		copy(m.implicit.drift, from.drift)
	}
	_, err := m.current.try(step.start, step.end, false)
	if err == nil {
		err = m.take(step.end)
	}
	return m.retrace(), err
}

// pullMarch is the discrete adjoint of a march, with its steps held fixed.
func (a *adjoint) pullMarch(first []float64, options stepping, route []stride) error {
	a.trace = &trace{}
	defer func() { a.trace = nil }()
	a.remember(a.start, first)
	m, err := a.newMarch(first, options, func(float64) {})
	if err != nil {
		return err
	}
	m.implicit.known = [2]int{-1, -1}
	times, toStores := a.fitting.posed.Times, a.newArrays(len(a.stores))
	time := len(times) - 1
	advance := func(i int, from checkpoint) (checkpoint, error) { return m.repeat(from, route[i]) }
	return inverse.Reverse(m.retrace(), 8*11*len(a.memory[fromEarlier]), len(route)+1, advance, func(i int, c checkpoint) error {
		for ; time >= 0 && (i == 0 || times[time] > route[i-1].start); time-- {
			if err := errors.Join(a.moveTo(times[time], times[time], times[time]), a.pullOutputs(c.state, time)); err != nil {
				return err
			}
		}
		switch {
		case a.ctx.Err() != nil:
			return a.ctx.Err()
		case i == 0:
			return a.pullStart(c.moments)
		case route[i-1].explicit:
			return a.pullExplicit(c.moments)
		}
		return a.pullImplicit(c.moments, options.tableau(), toStores)
	})
}

func (a *adjoint) pullExplicit(stages []moment) error {
	clear(a.to[fromEarlier])
	for _, stage := range slices.Backward(stages) {
		if err := a.pullFrom(a.to[fromField], stage.operator, stage); err != nil {
			return err
		}
	}
	floats.Add(a.to[fromField], a.to[fromEarlier][:len(a.to[fromField])])
	return nil
}

// pullImplicit turns the sensitivities to the state and the stores after a step into those before it.
// The moments are its stages, preceded by the one at which it worked out the stores, unless it was handed them.
func (a *adjoint) pullImplicit(moments []moment, scheme tableau, toStores []float64) error {
	stages, toBase, toBefore := moments[len(moments)-len(scheme.times):], a.to[fromEarlier][:len(toStores)], make([]float64, len(toStores))
	toChanges := slices.Collect(slices.Chunk(make([]float64, len(stages)*len(toStores)), len(toStores)))
	for i, stage := range slices.Backward(stages) {
		floats.AddScaled(toStores, 1/scheme.diagonal, toChanges[i])
		floats.ScaleTo(toBase, -1/scheme.diagonal, toChanges[i])
		if err := a.pullFrom(toStores, a.stored, stage); err != nil {
			return err
		}
		if err := a.pullSolve(stage.state); err != nil {
			return err
		}
		floats.Add(toBefore, toBase)
		for j, weight := range scheme.below[i] {
			floats.AddScaled(toChanges[j], weight, toBase)
		}
	}
	if copy(toStores, toBefore); len(moments) > len(stages) {
		return a.pullFrom(toStores, a.stored, moments[0])
	}
	return nil
}

// pullStart takes the moment of the initial values, and then those of settleAlgebraic if it had work.
func (a *adjoint) pullStart(moments []moment) error {
	if toState := a.to[fromField]; len(moments) > 1 {
		direct := slices.Clone(toState)
		for f, field := range a.fields {
			if a.isAlgebraic(field) {
				clear(a.cellsOf(direct, f))
			} else {
				clear(a.cellsOf(toState, f))
			}
		}
		if err := a.pullImplicit(moments[1:], backward, a.newArrays(len(a.stores))); err != nil {
			return err
		}
		floats.Add(toState, direct)
	}
	return a.pullFrom(a.to[fromField], a.start, moments[0])
}
