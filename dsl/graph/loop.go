package graph

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Phase is the input that says whose turn it is within a step: a loop's number, or 0 for the step itself.
const Phase = "%phase"

// Loop is work that is repeated before each step, as often as any point needs, such as an
// integrator's own steps. The step then sees the loop's states as they ended. A point
// that is done must be left as it is by further turns, and every point must be done in the end.
type Loop struct {
	// Number is the loop's Phase.
	Number int
	States []sym.Expr
	// Again is the state that is not zero after a turn where another is needed.
	Again sym.Expr
	g     *Graph
}

// NewLoop adds a loop to the graph's recurrence.
func (g *Graph) NewLoop() *Loop {
	loop := &Loop{Number: len(g.Loops) + 1, g: g}
	loop.Again = loop.State(1, sym.Zero)
	g.Loops = append(g.Loops, loop)
	return loop
}

// State declares a state that may change at every turn.
func (l *Loop) State(rows int, initial sym.Expr) sym.Expr {
	l.States = append(l.States, l.g.State(rows, initial))
	return l.States[len(l.States)-1]
}

// SetNext gives a loop's state its value after a turn, and after the step that follows the last turn.
func (l *Loop) SetNext(state, afterTurn, afterStep sym.Expr) {
	phase := l.g.Input(Phase)
	// Again is zero by the time of the step. Reading it makes it part of whatever uses the loop.
	waiting := sym.Where(sym.Add(phase, l.Again), state, afterStep)
	l.g.SetNext(state, sym.Where(sym.Equal(phase, sym.Const(float64(l.Number))), afterTurn, waiting))
}

// While says where another turn is needed.
func (l *Loop) While(condition sym.Expr) { l.SetNext(l.Again, l.g.SumOfRows(condition), sym.Zero) }

// Among reports whether any of the loop's states is in a list.
func (l *Loop) Among(exprs []sym.Expr) bool {
	return slices.ContainsFunc(l.States, func(state sym.Expr) bool { return slices.Contains(exprs, state) })
}
