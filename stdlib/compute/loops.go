package compute

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// A pass with loops runs the same program for each turn of a loop as for the
// step, and graph.Phase decides which states move. Each turn has a frame of its own.

// turn is one call of the forward program.
type turn struct{ step, phase int }

// loopsOf lists the loops that some states are part of, each after those whose results it reads.
func (p *plan) loopsOf(states []sym.Expr) (ordered []*graph.Loop) {
	seen := map[*graph.Loop]bool{}
	var visit func(read []sym.Expr)
	visit = func(read []sym.Expr) {
		for _, loop := range p.Loops {
			if !seen[loop] && loop.Among(read) {
				seen[loop] = true
				visit(p.Order(p.Node(loop.Again).Next))
				ordered = append(ordered, loop)
			}
		}
	}
	visit(states)
	return ordered
}

// holdStill keeps the states that are in no loop as they are while loops turn.
func (p *plan) holdStill(states []sym.Expr, loops []*graph.Loop) {
	for _, state := range states {
		if loops != nil && !slices.ContainsFunc(loops, func(loop *graph.Loop) bool { return slices.Contains(loop.States, state) }) {
			p.SetNext(state, sym.Where(sym.Var(graph.Phase), state, p.Node(state).Next))
		}
	}
}

// repeat runs a pass that has loops. Afterwards the cursor counts turns instead of steps.
func (s *scan[T]) repeat(c *cursor[T], pass int) {
	size, steps, first := c.frameRows*c.width, c.steps, c.first
	begun := c.frame(0)[:size]
	c.first, c.phaseAt = 0, s.varying[graph.Phase]*c.width
	reserve := func(turns int) {
		if need := (turns + 2) * size; len(c.frames) < need {
			grown := kernel.Aligned[T](2 * need)
			copy(grown, c.frames)
			c.frames, c.scanSpace.frames[pass] = grown, grown
		}
	}
	reserve(1)
	copy(c.frame(0), begun)
	take := func(step, phase int) (after []T) {
		c.turns = append(c.turns, turn{step, phase})
		c.steps = len(c.turns)
		reserve(c.steps)
		c.call(c.forward, c.forward.tileKernel, c.steps-1, 0)
		if step < first { // the backward pass will not come here
			copy(c.frame(0)[:size], c.frame(1))
			c.turns, c.steps = c.turns[:0], 0
		}
		return c.frame(c.steps)
	}
	for step := range steps {
		for _, loop := range c.loops {
			at := c.passPlan.forward.given[loop.Again].Offset
			for again := true; again; {
				again = slices.ContainsFunc(take(step, loop.Number)[at:][:c.width], func(flag T) bool { return flag != 0 })
			}
		}
		take(step, 0)
	}
}

// enterTurn tells a call whose turn it is, and gives the step whose inputs it reads.
func (c *cursor[T]) enterTurn(index int) (step int) {
	if len(c.turns) == 0 {
		return index
	}
	now := c.turns[index]
	fill(c.series[now.step*c.stepSize+c.phaseAt:][:c.width], T(now.phase))
	return now.step
}
