package spectral

import (
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/inverse"
)

func (g *group) pull(o *operator, toIn, toOut, in []complex128) {
	o.pull(toIn, toOut, in, g.size/g.modes.shape[0], g.gradient)
}

// backward is the discrete adjoint of the last forward, with its steps held fixed. It leaves the gradient in the group.
func (g *group) backward(ctx context.Context, seed func(member, time int, outputs [][]float64)) error {
	g.gradient = make([]float64, len(g.Values))
	if err := g.nudge(); err != nil {
		return err
	}
	first, err := g.begin()
	if err != nil {
		return err
	}
	advance := func(i int, from []complex128) ([]complex128, error) {
		to := g.newState()
		return to, g.take(to, from, g.steps[i])
	}
	toState, work := g.newState(), make([]complex128, 8*len(first))
	err = inverse.Reverse(first, 16*len(first), len(g.steps)+1, advance, func(i int, state []complex128) error {
		if i < len(g.steps) {
			if err := g.pullStep(toState, state, g.steps[i], work); err != nil {
				return err
			}
		}
		for _, time := range g.shown[i] {
			if err := g.pullOutputs(toState, state, time, seed); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if g.Domain.Time == nil {
		return g.pullRate(nil, toState, nil, instant{})
	}
	toValues := make([]float64, len(g.initialAt.outputs))
	g.weigh(toState)
	g.initialAt.synthesise(toValues, toState)
	return g.initialAt.pull(nil, toValues, nil, nil, g.instant(-1))
}

// nudge prepares the derivatives of the linear part with respect to the unknowns that are in it.
func (g *group) nudge() (err error) {
	g.nudges = nil
	for i, name := range g.Unknowns {
		if !slices.ContainsFunc(g.terms, func(t term) bool { return slices.Contains(sym.Names(t.coefficient), name) }) {
			continue
		}
		bounds, up, down := dsl.Get[dsl.Unknown](g.Parameters, name), slices.Clone(g.Values), slices.Clone(g.Values)
		change := 1e-5 * math.Abs(g.Values[i])
		if bounds.Low <= 0 {
			change = max(change, 1e-8*(bounds.High-bounds.Low))
		}
		up[i], down[i] = up[i]+change, down[i]-change
		n := nudge{unknown: i, width: up[i] - down[i]}
		if n.up, err = g.linearise(up); err != nil {
			return err
		}
		if n.down, err = g.linearise(down); err != nil {
			return err
		}
		g.nudges = append(g.nudges, n)
	}
	differentiate(g.linear.operators(), g.nudges, (*linearPart).operators)
	return nil
}

func (g *group) pullOutputs(toState, state []complex128, time int, seed func(member, time int, outputs [][]float64)) error {
	toValues := make([]float64, len(g.outputsAt.outputs))
	g.eachLane(func(lane int, outputs [][]float64) {
		seed(g.first+lane, time, outputs)
		for i, output := range outputs {
			column := g.outputsAt.column(toValues, i)
			for j, cell := range g.cellOf {
				column[cell*g.lanes+lane] += output[j]
			}
			clear(output)
		}
	})
	return g.outputsAt.pull(toState, toValues, g.linear.toOutputs, state, g.instant(time))
}

// pullRate is rate in reverse.
func (g *group) pullRate(toState, toRate, state []complex128, at instant) error {
	if len(g.rests) == 0 {
		return nil
	}
	forcing := g.linear.forcing
	for _, tangent := range forcing.tangents {
		if slices.ContainsFunc(tangent.entries, func(entry []complex128) bool { return entry != nil }) {
			if err := g.rate(g.newState(), state, at); err != nil { // to analyse the rests again
				return err
			}
			break
		}
	}
	toAnalysed := make([]complex128, len(g.analysed))
	g.pull(forcing, toAnalysed, toRate, g.analysed)
	g.restsAt.synthesise(g.restsAt.outputs, toAnalysed)
	return g.restsAt.pull(toState, g.restsAt.outputs, g.linear.toRests, state, at)
}

// pullStep turns the sensitivity to the state after a step into that to the state before it. work has room for eight states.
func (g *group) pullStep(toNext, from []complex128, s step, work []complex128) error {
	clear(work)
	parts := slices.Collect(slices.Chunk(work, len(from)))
	toFrom, toA, toB, toC, toStart, toNa, toNb, toNc := parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]
	if err := g.take(toFrom, from, s); err != nil { // for its stages
		return err
	}
	clear(toFrom)
	tables := g.tablesFor(s.h)
	if tables[whole].tangents == nil {
		differentiate(tables, g.nudges, func(l *linearPart) []*operator { return l.tables(s.h) })
	}
	g.pull(tables[whole], toFrom, toNext, from)
	g.pull(tables[firstWeight], toStart, toNext, g.start)
	g.pull(tables[middleWeight], toNa, toNext, g.middle)
	g.pull(tables[lastWeight], toNc, toNext, g.nc)
	if err := g.pullRate(toC, toNc, g.c, s.after(1)); err != nil {
		return err
	}
	g.pull(tables[half], toA, toC, g.a)
	g.pull(tables[halfWeight], toNb, toC, g.mixed)
	for i, toMixed := range toNb {
		toStart[i], toNb[i] = toStart[i]-toMixed, toNa[i]+toMixed+toMixed
	}
	if err := g.pullRate(toB, toNb, g.b, s.after(0.5)); err != nil {
		return err
	}
	g.pull(tables[half], toFrom, toB, from)
	g.pull(tables[halfWeight], toNa, toB, g.na)
	if err := g.pullRate(toA, toNa, g.a, s.after(0.5)); err != nil {
		return err
	}
	g.pull(tables[half], toFrom, toA, from)
	g.pull(tables[halfWeight], toStart, toA, g.start)
	err := g.pullRate(toFrom, toStart, from, s.instant)
	copy(toNext, toFrom)
	g.modes.symmetrise(toNext, g.lanes)
	return err
}
