package graph

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// thinProduct is the inner size up to which a product is cheaper as elementwise terms, fused with what follows.
const thinProduct = 4

// Product is the matrix a times b.
func (g *Graph) Product(a, b sym.Expr) sym.Expr { return g.product(Operand{a, g.Shape(a)}, b) }

func (g *Graph) product(a Operand, b sym.Expr) sym.Expr {
	inner, cols := a.Shape.Cols, g.Shape(b).Cols
	if a.Value == sym.Zero || b == sym.Zero {
		return sym.Zero
	}
	if inner == 1 {
		return sym.Mul(a.Value, b)
	}
	if stack := g.nodes[b]; stack != nil && stack.Op == Assemble && cols == Points && inner <= thinProduct && len(stack.Operands) == inner {
		total := sym.Zero
		for k, row := range stack.Operands {
			total = sym.Add(total, sym.Mul(g.slice(a, Place{0, stack.Places[k].Row}, Shape{a.Shape.Rows, 1}), row.Value))
		}
		return total
	}
	return g.define(Node{Op: Product, Shape: Shape{a.Shape.Rows, cols}, Operands: []Operand{a, {b, Shape{inner, cols}}}})
}

func (g *Graph) transpose(a Operand) Operand {
	result := Operand{a.Value, a.Shape.transposed()}
	switch node := g.nodes[a.Value]; {
	case g.Shape(a.Value) == Scalar:
	case node != nil && node.Op == Transpose && node.Shape == a.Shape:
		result = node.Operands[0]
	default:
		result.Value = g.define(Node{Op: Transpose, Shape: result.Shape, Operands: []Operand{a}})
	}
	return result
}

// Rows is a block of a tensor's rows.
func (g *Graph) Rows(e sym.Expr, first, count int) sym.Expr {
	shape := g.Shape(e)
	return g.slice(Operand{e, shape}, Place{first, 0}, Shape{count, shape.Cols})
}

// Row is one row of a tensor.
func (g *Graph) Row(e sym.Expr, row int) sym.Expr { return g.Rows(e, row, 1) }

func (g *Graph) slice(from Operand, at Place, shape Shape) sym.Expr {
	// Along an axis that the value merely repeats, any position is as good as another.
	own := g.Shape(from.Value)
	if own.Rows == 1 {
		at.Row, shape.Rows = 0, 1
	}
	if own.Cols == 1 {
		at.Col, shape.Cols = 0, 1
	}
	if shape == own {
		return from.Value
	}
	return g.define(Node{Op: Slice, Shape: shape, Operands: []Operand{{from.Value, own}}, Places: []Place{at}})
}

// Stack makes a tensor of rows, which are each a scalar or one value per point.
func (g *Graph) Stack(rows ...sym.Expr) sym.Expr {
	pieces, places := make([]Operand, len(rows)), make([]Place, len(rows))
	for i, row := range rows {
		pieces[i], places[i] = Operand{row, Shape{1, Points}}, Place{i, 0}
	}
	return g.assemble(Shape{len(rows), Points}, pieces, places)
}

func (g *Graph) assemble(shape Shape, pieces []Operand, places []Place) sym.Expr {
	if len(pieces) == 1 || !slices.ContainsFunc(pieces, func(p Operand) bool { return p.Value != sym.Zero }) {
		return pieces[0].Value
	}
	if shape.PerPoint() && !slices.ContainsFunc(pieces, func(p Operand) bool { return g.Shape(p.Value).PerPoint() }) {
		shape.Cols, pieces = 1, slices.Clone(pieces)
		for i := range pieces {
			pieces[i].Shape.Cols = 1
		}
	}
	return g.define(Node{Op: Assemble, Shape: shape, Operands: pieces, Places: places})
}

// Total adds up each row of e over the points.
func (g *Graph) Total(e sym.Expr) sym.Expr {
	e = sym.Mul(g.Input(Live), e)
	return g.reduce(Operand{e, g.Shape(e)}, Shape{g.Shape(e).Rows, 1})
}

// reduce adds a tensor up along the axes that a smaller shape was repeated along.
func (g *Graph) reduce(from Operand, to Shape) sym.Expr {
	e, shape := from.Value, from.Shape
	switch {
	case e == sym.Zero || shape.Cols == to.Cols:
	case shape.PerPoint():
		e = g.define(Node{Op: Sum, Shape: Shape{shape.Rows, 1}, Operands: []Operand{from}})
	default:
		e = g.product(from, sym.One)
	}
	if shape.Rows != to.Rows {
		e = g.product(Operand{sym.One, Shape{1, shape.Rows}}, e)
	}
	return e
}
