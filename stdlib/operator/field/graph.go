// Package field runs networks on whole fields. A network is described once, as pointwise expressions and sums of
// linear terms. One reverse mode gives its gradient, and its memory is planned before it runs.
//
// A tensor is a sym.Expr, as in dsl/graph. It has a row for each point and a column for each channel, and the number
// of channels is one or a multiple of kernel.Pad. In an expression a single row or column is repeated to meet the rest.
// A tensor that depends on an input has a value for each sample; any other is shared, and is computed once for a batch.
package field

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// storage is the memory behind some tensors.
type storage struct {
	size int
	// each says that there is a copy for each sample, and learns that it depends on the weights.
	each, learns bool
	values       []float64
	// weight is set for a stretch of the weights.
	weight *Weight
}

// view is a matrix that lies together in a storage.
type view struct {
	*storage
	offset, rows, cols int
}

func (v view) whole() bool { return v.rows*v.cols == v.size }

// Weight is a stretch of the weights, and the deviation that it is first drawn with.
type Weight struct {
	First, Count int
	Deviation    float64
}

// node computes a tensor from its expression or, if it has none, adds a term to it.
type node struct {
	result, expression sym.Expr
	Term
}

func (n node) sources() []sym.Expr {
	if n.expression.Valid() {
		return sym.Leaves(n.expression)
	}
	return []sym.Expr{n.x, n.by}
}

// Graph is a network in the making.
type Graph struct {
	views  map[sym.Expr]view
	names  map[view]sym.Expr
	kept   map[sym.Expr]sym.Expr
	sums   map[sym.Expr][]Term
	nodes  []node
	inputs []view
	// weights are the tensors that Weights has made, of which it gives the next again if there is one.
	weights []sym.Expr
	next    int
}

// New makes an empty graph.
func New() *Graph {
	return &Graph{views: map[sym.Expr]view{}, names: map[view]sym.Expr{}, kept: map[sym.Expr]sym.Expr{}, sums: map[sym.Expr][]Term{}}
}

func (g *Graph) name(v view) sym.Expr {
	if !g.names[v].Valid() {
		e := sym.Var(fmt.Sprint("%", len(g.names)))
		g.names[v], g.views[e] = e, v
	}
	return g.names[v]
}

func (g *Graph) tensor(rows, cols int, s storage) sym.Expr {
	s.size = rows * cols
	return g.name(view{&s, 0, rows, cols})
}

// from makes the tensor that some others give.
func (g *Graph) from(rows, cols int, sources ...sym.Expr) sym.Expr {
	var s storage
	for _, source := range sources {
		if v, ok := g.views[source]; ok {
			s.each, s.learns = s.each || v.each, s.learns || v.learns
		}
	}
	return g.tensor(rows, cols, s)
}

// Input is a tensor that the caller fills for each sample. Inputs are numbered in the order in which they are made.
func (g *Graph) Input(rows, cols int) sym.Expr {
	e := g.tensor(rows, cols, storage{each: true})
	g.inputs = append(g.inputs, g.views[e])
	return e
}

// Constant is a fixed matrix. Its columns may be any number if it is only a factor.
func (g *Graph) Constant(cols int, values []float64) sym.Expr {
	return g.tensor(len(values)/cols, cols, storage{values: values})
}

// Weights takes the next stretch of the weights.
func (g *Graph) Weights(rows, cols int, deviation float64) sym.Expr {
	if g.next == len(g.weights) {
		g.weights = append(g.weights, g.tensor(rows, cols, storage{learns: true, weight: &Weight{g.WeightCount(), rows * cols, deviation}}))
	}
	g.next++
	return g.weights[g.next-1]
}

// Rewind makes Weights give the same tensors again, so that a network can be applied once more.
func (g *Graph) Rewind() { g.next = 0 }

// Stretches lists the weights.
func (g *Graph) Stretches() (all []Weight) {
	for _, e := range g.weights {
		all = append(all, *g.views[e].weight)
	}
	return all
}

// WeightCount is the length of the vector of weights.
func (g *Graph) WeightCount() int {
	if len(g.weights) == 0 {
		return 0
	}
	last := g.views[g.weights[len(g.weights)-1]].weight
	return last.First + last.Count
}

// Shape is a tensor's size.
func (g *Graph) Shape(e sym.Expr) (rows, cols int) {
	rows, cols = 1, 1
	for _, leaf := range sym.Leaves(e) {
		rows, cols = max(rows, g.views[leaf].rows), max(cols, g.views[leaf].cols)
	}
	return rows, cols
}

// Reshape reads a tensor's values with another number of columns.
func (g *Graph) Reshape(e sym.Expr, cols int) sym.Expr {
	v := g.views[g.Keep(e)]
	return g.name(view{v.storage, v.offset, v.rows * v.cols / cols, cols})
}

// Rows is a block of a tensor's rows, to be used in a term.
func (g *Graph) Rows(e sym.Expr, first, count int) sym.Expr {
	v := g.views[g.Keep(e)]
	return g.name(view{v.storage, v.offset + first*v.cols, count, v.cols})
}

// mostLeaves leaves a kernel room for a sensitivity and some results.
const mostLeaves = kernel.MaxBases - 4

// Keep computes an expression once, for all that use it from now on. Terms do so with their operands.
func (g *Graph) Keep(e sym.Expr) sym.Expr {
	if kept, ok := g.kept[e]; ok {
		return kept
	}
	short := sym.Substitute(e, g.kept)
	for len(sym.Leaves(short)) > mostLeaves {
		part := slices.MaxFunc(short.Args(), func(a, b sym.Expr) int { return len(sym.Leaves(a)) - len(sym.Leaves(b)) })
		short = sym.Substitute(short, map[sym.Expr]sym.Expr{part: g.Keep(part)})
	}
	if short.Op() == sym.OpVar {
		return short
	}
	rows, cols := g.Shape(short)
	for _, leaf := range sym.Leaves(short) {
		// A kernel cannot sum a sensitivity across its lanes, so a term does the repeating.
		if v := g.views[leaf]; v.learns && cols == 1 && v.rows < rows {
			short = sym.Substitute(short, map[sym.Expr]sym.Expr{leaf: g.Sum(Gather(Picks(make([]int, rows), 1), leaf))})
		} else if v.learns && v.cols < cols {
			short = sym.Substitute(short, map[sym.Expr]sym.Expr{leaf: g.Sum(Times(leaf, g.Constant(cols, slices.Repeat([]float64{1}, cols))))})
		}
	}
	result := g.from(rows, cols, sym.Leaves(short)...)
	g.nodes, g.kept[e] = append(g.nodes, node{result: result, expression: short}), result
	return result
}

type kind int

const (
	times kind = iota
	along
	mix
	project
	gather
)

// Term is a linear operation on a tensor.
type Term struct {
	kind  kind
	x, by sym.Expr
	count int
	taps  *Sparse
}

// Times multiplies each row of x by a matrix.
func Times(x, matrix sym.Expr) Term { return Term{kind: times, x: x, by: matrix} }

// Along cuts x into blocks, and multiplies each from the left by a constant matrix. On a grid, that acts along one
// axis, if there is a block for each point of the axes before it.
func Along(matrix, x sym.Expr, blocks int) Term {
	return Term{kind: along, x: x, by: matrix, count: blocks}
}

// Mix multiplies each row of x by a matrix of its own, from a shared stack that starts again if x has more rows.
// Each matrix is read once for a whole batch, so it also suits one large matrix and a single row.
func Mix(x, stack sym.Expr) Term { return Term{kind: mix, x: x, by: stack} }

// Project gives a column with the product of the single row x and each row of a shared basis.
func Project(x, basis sym.Expr) Term { return Term{kind: project, x: x, by: basis} }

// Gather gives weighted sums of the rows of x. That is also how to scatter and add, pad, pool and interpolate.
func Gather(taps *Sparse, x sym.Expr) Term { return Term{kind: gather, x: x, taps: taps} }

// Sum adds up terms of one shape.
func (g *Graph) Sum(terms ...Term) sym.Expr {
	terms = slices.Clone(terms)
	var sources []sym.Expr
	for i := range terms {
		t := &terms[i]
		if t.x = g.Keep(t.x); t.by.Valid() {
			t.by = g.Keep(t.by)
		}
		sources = append(sources, t.x, t.by)
	}
	if at := slices.IndexFunc(g.nodes, func(n node) bool { return n.Term == terms[0] && slices.Equal(g.sums[n.result], terms) }); at >= 0 {
		return g.nodes[at].result
	}
	x, by := g.views[terms[0].x], g.views[terms[0].by]
	rows, cols := x.rows, x.cols
	switch terms[0].kind {
	case times, mix:
		cols = by.cols
	case along:
		rows = rows / by.cols * by.rows
	case project:
		rows, cols = by.rows, 1
	case gather:
		rows = terms[0].taps.rows
	}
	result := g.from(rows, cols, sources...)
	g.sums[result] = terms
	for _, t := range terms {
		// A product follows the expression that gives its operand, which then need never leave the cache.
		at := slices.IndexFunc(g.nodes, func(n node) bool { return n.result == t.x && n.expression.Valid() })
		if at < 0 || t.kind != times || g.views[t.by].weight == nil {
			at = len(g.nodes) - 1
		}
		g.nodes = slices.Insert(g.nodes, at+1, node{result: result, Term: t})
	}
	return result
}
