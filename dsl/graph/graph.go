// Package graph describes computations on matrices, as pure data.
//
// A tensor is a sym.Expr: elementwise operations are the scalar ones, broadcast
// over rows and columns, and the results of the few other operations appear in
// it as variables that the Graph defines. So one set of rules differentiates
// scalars and tensors, and whatever is elementwise can be fused.
package graph

import (
	"cmp"
	"fmt"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Points is the number of columns of a tensor that has one for each point of a batch.
const Points = -1

// Shape is a tensor's size. A single row or column is repeated to meet a larger operand.
type Shape struct{ Rows, Cols int }

// Scalar is the shape of one number.
var Scalar = Shape{1, 1}

// PerPoint reports whether the tensor has a column for each point.
func (s Shape) PerPoint() bool { return s.Cols == Points }

// Size is the number of values, or of values for each point.
func (s Shape) Size() int { return s.Rows * max(s.Cols, 1) }

func (s Shape) transposed() Shape { return Shape{s.Cols, s.Rows} }

func (s Shape) broadcast(other Shape) Shape {
	join := func(a, b int) int {
		if a != b && a != 1 && b != 1 {
			panic(fmt.Sprintf("graph: the shapes %v and %v do not broadcast", s, other))
		}
		if a == 1 {
			return b
		}
		return a
	}
	return Shape{join(s.Rows, other.Rows), join(s.Cols, other.Cols)}
}

// Op is an operation that is not elementwise.
type Op uint8

// The operations.
const (
	// Input is one row of values given for each point.
	Input Op = iota
	// Parameter is a stretch of the parameter vector, from Index on, in row-major order.
	Parameter
	// Constant holds Values, in row-major order.
	Constant
	// Product multiplies two matrices.
	Product
	// Transpose swaps the rows and columns of a tensor that is not per point.
	Transpose
	// Slice is the block of its operand that starts at Places[0].
	Slice
	// Assemble puts each operand at its entry of Places. Together they fill the result.
	Assemble
	// Sum adds up each row over the points.
	Sum
	// Outer takes its operands in pairs a, b, and adds up a times the transpose of b over the points and the pairs.
	Outer
	// State is carried from step to step by its Recurrence.
	State
	// Latch is the value of Next at the end of the warm-up.
	Latch
	// Given is a per-point tensor that the caller supplies.
	Given
)

// Operand is a tensor as an operation takes it: broadcast to a shape.
type Operand struct {
	Value sym.Expr
	Shape Shape
}

// Place is a position in a matrix.
type Place struct{ Row, Col int }

// Node defines a variable as the result of an operation.
type Node struct {
	Op       Op
	Shape    Shape
	Operands []Operand
	Places   []Place
	Index    int
	Values   []float64
	// Fixed marks an input that keeps its value throughout a sequence.
	Fixed bool
	Recurrence
}

// Graph holds the definitions that a set of tensors share. It is not safe for concurrent use.
type Graph struct {
	// Inputs names the inputs, in the order declared.
	Inputs []string
	// Parameters is the length of the parameter vector.
	Parameters int
	// Loops are repeated before each step of a recurrence.
	Loops []*Loop
	// Step, unless it is zero, is the only length of step for which a recurrence holds.
	Step float64

	nodes    map[sym.Expr]*Node
	defined  map[string]sym.Expr
	shapes   map[sym.Expr]Shape
	combined map[string]sym.Expr
	ids      map[sym.Expr]int
	// cut overrides some definitions, in a view.
	cut map[sym.Expr]*Node
}

// New makes an empty graph.
func New() *Graph {
	return &Graph{nodes: map[sym.Expr]*Node{}, defined: map[string]sym.Expr{}, shapes: map[sym.Expr]Shape{},
		combined: map[string]sym.Expr{}, ids: map[sym.Expr]int{}}
}

// Node is the definition of a variable, or nil for any other expression.
func (g *Graph) Node(e sym.Expr) *Node { return cmp.Or(g.cut[e], g.nodes[e]) }

// Shape is the smallest shape that e has.
func (g *Graph) Shape(e sym.Expr) Shape {
	shape, ok := g.shapes[e]
	if ok {
		return shape
	}
	if e.Op() == sym.OpVar {
		panic("graph: " + e.Name() + " is not defined")
	}
	shape = Scalar
	for _, arg := range e.Args() {
		shape = shape.broadcast(g.Shape(arg))
	}
	g.shapes[e] = shape
	return shape
}

// Order lists everything that the roots are computed from, operands first.
func (g *Graph) Order(roots ...sym.Expr) []sym.Expr {
	var order []sym.Expr
	seen := map[sym.Expr]bool{}
	var visit func(sym.Expr)
	visit = func(e sym.Expr) {
		if !seen[e] {
			seen[e] = true
			for _, source := range g.Sources(e) {
				visit(source)
			}
			order = append(order, e)
		}
	}
	for _, root := range roots {
		visit(root)
	}
	return order
}

// Sources are the operands of e, whether it is elementwise or not.
func (g *Graph) Sources(e sym.Expr) []sym.Expr {
	node := g.Node(e)
	if node == nil {
		return e.Args()
	}
	sources := make([]sym.Expr, len(node.Operands))
	for i, operand := range node.Operands {
		sources[i] = operand.Value
	}
	return sources
}

func (g *Graph) id(e sym.Expr) int {
	if _, ok := g.ids[e]; !ok {
		g.ids[e] = len(g.ids)
	}
	return g.ids[e]
}

func (g *Graph) declare(name string, node *Node) sym.Expr {
	if name == "" {
		name = fmt.Sprint("%", len(g.nodes))
	}
	e := sym.Var(name)
	g.nodes[e], g.shapes[e] = node, node.Shape
	return e
}

// define gives the variable for an operation, which is the same for the same operands.
func (g *Graph) define(node Node) sym.Expr {
	key := fmt.Sprint(node.Op, node.Shape, node.Places)
	for _, operand := range node.Operands {
		if operand.Shape.broadcast(g.Shape(operand.Value)) != operand.Shape {
			panic(fmt.Sprintf("graph: an operand of the shape %v does not fit %v", g.Shape(operand.Value), operand.Shape))
		}
		key += fmt.Sprint(g.id(operand.Value), operand.Shape)
	}
	if _, ok := g.defined[key]; !ok {
		g.defined[key] = g.declare("", &node)
	}
	return g.defined[key]
}

// Input declares a per-point value. It is the variable of that name, so expressions of coordinates are tensors as they stand.
func (g *Graph) Input(name string) sym.Expr {
	if g.nodes[sym.Var(name)] == nil {
		g.declare(name, &Node{Op: Input, Shape: Shape{1, Points}, Index: len(g.Inputs)})
		g.Inputs = append(g.Inputs, name)
	}
	return sym.Var(name)
}

// Live is the input that is 1 at real points, and 0 at the copies that pad a batch.
const Live = "%live"

// Parameter takes the next stretch of the parameter vector.
func (g *Graph) Parameter(shape Shape) sym.Expr {
	e := g.declare("", &Node{Op: Parameter, Shape: shape, Index: g.Parameters})
	g.Parameters += shape.Size()
	return e
}

// Constant is a fixed matrix.
func (g *Graph) Constant(shape Shape, values []float64) sym.Expr {
	return g.declare("", &Node{Op: Constant, Shape: shape, Values: values})
}
