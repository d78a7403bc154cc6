package graph

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// share is everything that has flowed back to one tensor so far.
type share struct {
	// sums has one entry for each shape that the tensor was broadcast to.
	sums []Operand
	// pairs are the operands of an Outer, gathered so that they become one.
	pairs []Operand
	// pieces and places come from slices of the tensor.
	pieces []Operand
	places []Place
}

type backward struct {
	*Graph
	shares map[sym.Expr]*share
}

// Gradient is the derivative of a scalar with respect to each of some tensors, by
// reverse mode. Each result broadcasts to its tensor's shape, and can be differentiated again.
func (g *Graph) Gradient(scalar sym.Expr, of ...sym.Expr) []sym.Expr {
	return g.Pullback([]Seed{{scalar, sym.One}}, of...)
}

// Seed is the sensitivity of something to a tensor.
type Seed struct{ Of, With sym.Expr }

// Pullback is Gradient for the sum of some tensors, each times its seed.
func (g *Graph) Pullback(seeds []Seed, of ...sym.Expr) []sym.Expr {
	b := backward{g, map[sym.Expr]*share{}}
	var roots []sym.Expr
	for _, seed := range seeds {
		roots = append(roots, seed.Of)
	}
	order := g.Order(roots...)
	for _, e := range order {
		if slices.Contains(of, e) || slices.ContainsFunc(g.Sources(e), func(source sym.Expr) bool { return b.shares[source] != nil }) {
			b.shares[e] = &share{}
		}
	}
	gradients := slices.Repeat([]sym.Expr{sym.Zero}, len(of))
	for _, seed := range seeds {
		b.send(seed.Of, Operand{seed.With, g.Shape(seed.Of).broadcast(g.Shape(seed.With))})
	}
	for _, e := range slices.Backward(order) {
		if b.shares[e] == nil {
			continue
		}
		sensitivity := Operand{b.collect(e), g.Shape(e)}
		if i := slices.Index(of, e); i >= 0 {
			gradients[i] = sensitivity.Value
		}
		if node := g.Node(e); node != nil {
			if sensitivity.Value != sym.Zero {
				b.pull(node, sensitivity)
			}
			continue
		}
		for i, arg := range e.Args() {
			b.send(arg, Operand{sym.Pull(e, i, sensitivity.Value), sensitivity.Shape})
		}
	}
	return gradients
}

func (b backward) send(to sym.Expr, change Operand) {
	s := b.shares[to]
	if s == nil || change.Value == sym.Zero {
		return
	}
	if i := slices.IndexFunc(s.sums, func(sum Operand) bool { return sum.Shape == change.Shape }); i >= 0 {
		s.sums[i].Value = sym.Add(s.sums[i].Value, change.Value)
	} else {
		s.sums = append(s.sums, change)
	}
}

func (b backward) collect(e sym.Expr) sym.Expr {
	s, shape := b.shares[e], b.Shape(e)
	if s.pairs != nil {
		full := Shape{s.pairs[0].Shape.Rows, s.pairs[1].Shape.Rows}
		b.send(e, Operand{b.define(Node{Op: Outer, Shape: full, Operands: s.pairs}), full})
	}
	if s.pieces != nil {
		b.send(e, Operand{b.scatter(shape, s.pieces, s.places), shape})
	}
	total := sym.Zero
	for _, sum := range s.sums {
		total = sym.Add(total, b.reduce(sum, shape))
	}
	return total
}

// scatter puts the sensitivities of blocks of whole rows, or of whole columns, back in their places, with zeros between.
func (b backward) scatter(shape Shape, pieces []Operand, places []Place) sym.Expr {
	// layers are sums of blocks that do not overlap. A piece joins the first in which it fits.
	type layer struct {
		pieces []Operand
		places []Place
		taken  []bool
	}
	var layers [2][]*layer
	for i, piece := range pieces {
		byCols, first, size, length := 0, places[i].Row, piece.Shape.Rows, shape.Rows
		if piece.Shape.Cols != shape.Cols {
			byCols, first, size, length = 1, places[i].Col, piece.Shape.Cols, shape.Cols
		}
		k := slices.IndexFunc(layers[byCols], func(l *layer) bool { return !slices.Contains(l.taken[first:first+size], true) })
		if k < 0 {
			k, layers[byCols] = len(layers[byCols]), append(layers[byCols], &layer{taken: make([]bool, length)})
		}
		l := layers[byCols][k]
		l.pieces, l.places = append(l.pieces, piece), append(l.places, places[i])
		copy(l.taken[first:], slices.Repeat([]bool{true}, size))
	}
	total := sym.Zero
	for byCols, step := range []Place{{1, 0}, {0, 1}} {
		for _, l := range layers[byCols] {
			for at, taken := range l.taken {
				if !taken {
					l.pieces = append(l.pieces, Operand{sym.Zero, []Shape{{1, shape.Cols}, {shape.Rows, 1}}[byCols]})
					l.places = append(l.places, Place{at * step.Row, at * step.Col})
				}
			}
			total = sym.Add(total, b.assemble(shape, l.pieces, l.places))
		}
	}
	return total
}

// pull sends a node's sensitivity on to its operands.
func (b backward) pull(node *Node, sensitivity Operand) {
	for i, operand := range node.Operands {
		s := b.shares[operand.Value]
		if s == nil {
			continue
		}
		change := sensitivity.Value
		switch node.Op {
		case Product:
			left, right := node.Operands[0], node.Operands[1]
			switch {
			case i == 1:
				change = b.product(b.transpose(left), sensitivity.Value)
			case right.Shape.PerPoint():
				s.pairs = append(s.pairs, sensitivity, right)
				continue
			default:
				change = b.product(sensitivity, b.transpose(right).Value)
			}
		case Outer:
			matrix := sensitivity
			if i%2 == 1 {
				matrix = b.transpose(matrix)
			}
			change = b.product(matrix, node.Operands[i^1].Value)
		case Transpose:
			change = b.transpose(sensitivity).Value
		case Slice:
			s.pieces, s.places = append(s.pieces, sensitivity), append(s.places, node.Places[0])
			continue
		case Assemble:
			change = b.slice(sensitivity, node.Places[i], operand.Shape)
		}
		b.send(operand.Value, Operand{change, operand.Shape})
	}
}
