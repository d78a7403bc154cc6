package inverse

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
)

// WrittenOut is the problem with each closure as a scalar formula, for a solver that works on expressions
// and not on tensors. The names are the variables that stand for the Values in it.
func (c *Case) WrittenOut() (p *dsl.Problem, names []string, err error) {
	w := &writer{graph: graph.New(), inputs: map[sym.Expr]sym.Expr{}, written: map[element]sym.Expr{}, names: slices.Clone(c.Unknowns)}
	closures := closureNames(c.Problem)
	tensors, _, err := c.Tensors(w.graph, sym.Vars(closures...), func(leaf sym.Expr) (sym.Expr, error) {
		input := w.graph.Input(dsl.Component("%input", len(w.inputs)))
		w.inputs[input] = leaf
		return input, nil
	})
	if err != nil {
		return nil, nil, err
	}
	for len(w.names) < w.graph.Parameters {
		w.names = append(w.names, fmt.Sprint("weight ", len(w.names)))
	}
	p, err = c.Problem.With(dsl.NewSettings())
	for i, name := range closures {
		p.Parameters.Set(name, w.write(tensors[i], 0, 0))
	}
	return p, w.names, errors.Join(err, w.err)
}

// element is one entry of a tensor.
type element struct {
	tensor   sym.Expr
	row, col int
}

// writer spells out the entries of a graph's tensors at one point.
type writer struct {
	graph   *graph.Graph
	inputs  map[sym.Expr]sym.Expr
	names   []string
	written map[element]sym.Expr
	err     error
}

func (w *writer) write(tensor sym.Expr, row, col int) sym.Expr {
	return sym.Rewrite(tensor, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpVar {
			return e, false
		}
		node := w.graph.Node(e)
		at := element{e, min(row, node.Shape.Rows-1), min(col, max(node.Shape.Cols, 1)-1)}
		if !w.written[at].Valid() {
			w.written[at] = w.define(node, at)
		}
		return w.written[at], true
	})
}

func (w *writer) define(node *graph.Node, at element) sym.Expr {
	operand := func(i, row, col int) sym.Expr { return w.write(node.Operands[i].Value, row, col) }
	switch node.Op {
	case graph.Input:
		return w.inputs[at.tensor]
	case graph.Parameter:
		return sym.Var(w.names[node.Index+at.row*node.Shape.Cols+at.col])
	case graph.Constant:
		return sym.Const(node.Values[at.row*node.Shape.Cols+at.col])
	case graph.Product:
		total := sym.Zero
		for k := range node.Operands[0].Shape.Cols {
			total = sym.Add(total, sym.Mul(operand(0, at.row, k), operand(1, k, at.col)))
		}
		return total
	case graph.Transpose:
		return operand(0, at.col, at.row)
	case graph.Slice:
		return operand(0, node.Places[0].Row+at.row, node.Places[0].Col+at.col)
	case graph.Assemble:
		for i, place := range node.Places {
			row, col, shape := at.row-place.Row, at.col-place.Col, node.Operands[i].Shape
			if row >= 0 && row < shape.Rows && col >= 0 && col < max(shape.Cols, 1) {
				return operand(i, row, col)
			}
		}
	}
	w.err = dsl.Errorf("problem", "a closure must be a function of its inputs at one point")
	return sym.Zero
}
