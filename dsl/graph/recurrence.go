package graph

import (
	"cmp"
	"maps"

	"github.com/thalweg/thalweg/dsl/sym"
)

// A graph with states describes one step of a recurrence. Its points are
// independent sequences, and its inputs are given anew at each step unless they are fixed.

// Recurrence says how a state begins and goes on.
type Recurrence struct{ Initial, Next sym.Expr }

// Fixed declares an input that keeps its value throughout a sequence.
func (g *Graph) Fixed(name string) sym.Expr {
	e := g.Input(name)
	g.nodes[e].Fixed = true
	return e
}

// State declares a per-point tensor that is carried from step to step. It starts
// from a value that may use parameters and fixed inputs, and keeps it until SetNext says otherwise.
func (g *Graph) State(rows int, initial sym.Expr) sym.Expr {
	node := &Node{Op: State, Shape: Shape{rows, Points}}
	e := g.declare("", node)
	node.Recurrence = Recurrence{initial, e}
	return e
}

// SetNext gives a state its value at the next step.
func (g *Graph) SetNext(state, next sym.Expr) { g.nodes[state].Next = next }

// AfterWarmup is the value that a tensor has at the last step of the warm-up. It
// is fixed from the first step on, so the warm-up is run once more beforehand to find it.
func (g *Graph) AfterWarmup(e sym.Expr) sym.Expr {
	shape := Shape{g.Shape(e).Rows, Points}
	return g.declare("", &Node{Op: Latch, Shape: shape, Recurrence: Recurrence{sym.Zero, e}})
}

// MeanOfRows is the mean of a tensor's rows.
func (g *Graph) MeanOfRows(e sym.Expr) sym.Expr {
	return sym.Scale(1/float64(g.Shape(e).Rows), g.SumOfRows(e))
}

// SumOfRows adds a tensor's rows up.
func (g *Graph) SumOfRows(e sym.Expr) sym.Expr {
	shape := g.Shape(e)
	return g.reduce(Operand{e, shape}, Shape{1, shape.Cols})
}

// Given declares a per-point tensor whose values the caller supplies by other means than a name.
func (g *Graph) Given(rows int) sym.Expr {
	return g.declare("", &Node{Op: Given, Shape: Shape{rows, Points}})
}

// Cut is a view of the graph in which some per-point tensors count as given, whatever they were computed from.
func (g *Graph) Cut(exprs ...sym.Expr) *Graph {
	view := *g
	view.cut = map[sym.Expr]*Node{}
	maps.Copy(view.cut, g.cut)
	for _, e := range exprs {
		view.cut[e] = &Node{Op: Given, Shape: g.Shape(e)}
	}
	return &view
}

// Replace rebuilds tensors, and the recurrences that they use, with others of the same shapes in
// place of some variables. The replacements may themselves use those variables, but not in a circle.
func (g *Graph) Replace(table map[sym.Expr]sym.Expr, roots ...sym.Expr) (replaced []sym.Expr, ok bool) {
	done, open, ok := map[sym.Expr]sym.Expr{}, map[sym.Expr]bool{}, true
	var carried []*Node
	var visit func(e sym.Expr) sym.Expr
	visit = func(e sym.Expr) sym.Expr {
		result, seen := done[e]
		if seen || open[e] {
			ok = ok && seen
			return cmp.Or(result, e)
		}
		open[e] = true
		switch node := g.nodes[e]; {
		case table[e].Valid():
			result = visit(table[e])
		case node == nil:
			args := e.Args()
			for i := range args {
				args[i] = visit(args[i])
			}
			result = e.With(args...)
		case node.Operands == nil:
			if result = e; node.Next.Valid() {
				carried = append(carried, node)
			}
		default:
			rebuilt := Node{Op: node.Op, Shape: node.Shape, Places: node.Places}
			for _, operand := range node.Operands {
				rebuilt.Operands = append(rebuilt.Operands, Operand{visit(operand.Value), operand.Shape})
			}
			result = g.define(rebuilt)
		}
		done[e] = result
		return result
	}
	for _, root := range roots {
		replaced = append(replaced, visit(root))
	}
	for i := 0; i < len(carried); i++ {
		carried[i].Recurrence = Recurrence{visit(carried[i].Initial), visit(carried[i].Next)}
	}
	return replaced, ok
}
