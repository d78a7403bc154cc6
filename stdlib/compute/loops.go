package compute

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// A pass with loops runs one program for every turn, and graph.Phase decides which states move.
// The step that closes them has a shorter program. Each turn has a frame of its own.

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

// atStep is a tensor with the phase at zero. Only the choice among a state's next values reads the phase, and all else stays as it is.
func atStep(e sym.Expr) sym.Expr {
	phase, reads := sym.Var(graph.Phase), map[sym.Expr]bool{}
	for _, part := range sym.Order(nil, e) {
		reads[part] = part == phase || slices.ContainsFunc(part.Args(), func(arg sym.Expr) bool { return reads[arg] })
	}
	return sym.Rewrite(e, func(part sym.Expr) (sym.Expr, bool) {
		if part == phase {
			return sym.Zero, true
		}
		return part, !reads[part]
	})
}

// closes reports whether a turn is the step itself.
func (c *cursor[T]) closes(index int) bool { return len(c.turns) > 0 && c.turns[index].phase == 0 }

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
		p := c.forward
		if phase == 0 {
			p = c.closing
		}
		c.call(p, p.tileKernel, c.steps-1, 0)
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
