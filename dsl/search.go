package dsl

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// tree is a hierarchy of boxes around numbered items. Searches through it are written as expressions whose
// choices skip whole boxes, so that a sym.Tape takes time in proportion to the logarithm of the number of items.
type tree struct {
	low, high []float64
	// items is set in a leaf, and halves elsewhere. The first half lies mostly below split along the axis.
	items  []int
	halves []*tree
	axis   int
	split  float64
}

func newTree(count int, corners func(item int) [][]float64) *tree {
	leaves := make([]*tree, count)
	for i := range leaves {
		leaves[i] = &tree{items: []int{i}}
		leaves[i].enclose(corners(i)...)
	}
	return join(leaves)
}

func (t *tree) enclose(points ...[]float64) {
	if t.low == nil {
		t.low, t.high = slices.Clone(points[0]), slices.Clone(points[0])
	}
	for _, point := range points {
		for j, value := range point {
			t.low[j], t.high[j] = min(t.low[j], value), max(t.high[j], value)
		}
	}
}

func join(leaves []*tree) *tree {
	const leafSize = 8
	t := &tree{}
	for _, leaf := range leaves {
		if t.enclose(leaf.low, leaf.high); len(leaves) <= leafSize {
			t.items = append(t.items, leaf.items...)
		}
	}
	if t.items != nil {
		return t
	}
	for j := range t.low {
		if t.high[j]-t.low[j] > t.high[t.axis]-t.low[t.axis] {
			t.axis = j
		}
	}
	middle := func(leaf *tree) float64 { return (leaf.low[t.axis] + leaf.high[t.axis]) / 2 }
	slices.SortStableFunc(leaves, func(a, b *tree) int { return cmp.Compare(middle(a), middle(b)) })
	half := len(leaves) / 2
	t.split = middle(leaves[half])
	t.halves = []*tree{join(leaves[:half]), join(leaves[half:])}
	return t
}

// squaredGap is the square of the distance to the box.
func (t *tree) squaredGap(x []sym.Expr) sym.Expr {
	gaps := make([]sym.Expr, len(x))
	for j := range x {
		gaps[j] = sym.Sub(x[j], sym.Min(sym.Max(x[j], sym.Const(t.low[j])), sym.Const(t.high[j])))
	}
	return squaredLength(gaps)
}

// sum adds a term for each item, which must be zero outside the item's box.
func (t *tree) sum(x []sym.Expr, term func(item int) sym.Expr) sym.Expr {
	total := sym.Zero
	for _, item := range t.items {
		total = sym.Add(total, term(item))
	}
	for _, half := range t.halves {
		total = sym.Add(total, half.sum(x, term))
	}
	return sym.Where(t.squaredGap(x), sym.Zero, total)
}

// search finds the item that is nearest to a position.
type search struct {
	root *tree
	// least is the square of the distance to it, squares has that to each item, and gaps that to each box.
	least   sym.Expr
	squares []sym.Expr
	gaps    map[*tree]sym.Expr
}

func newSearch(x []sym.Expr, count int, corners func(item int) [][]float64, square func(item int) sym.Expr) *search {
	s := &search{root: newTree(count, corners), squares: make([]sym.Expr, count), gaps: map[*tree]sym.Expr{}}
	inLeaf := map[*tree]sym.Expr{}
	// guess goes straight down to the leaf that holds the position. Few other boxes can then be nearer.
	var guess func(t *tree) sym.Expr
	guess = func(t *tree) sym.Expr {
		if s.gaps[t] = t.squaredGap(x); t.halves != nil {
			return sym.Where(sym.Less(x[t.axis], sym.Const(t.split)), guess(t.halves[0]), guess(t.halves[1]))
		}
		for _, item := range t.items {
			s.squares[item] = sym.Max(square(item), s.gaps[t]) // never nearer than its box, even by rounding
			inLeaf[t] = sym.Min(s.squares[item], cmp.Or(inLeaf[t], sym.Const(math.MaxFloat32)))
		}
		return inLeaf[t]
	}
	var improve func(t *tree, least sym.Expr) sym.Expr
	improve = func(t *tree, least sym.Expr) sym.Expr {
		if t.halves == nil {
			return sym.Where(sym.Less(s.gaps[t], least), sym.Min(least, inLeaf[t]), least)
		}
		return sym.Where(sym.Less(s.gaps[t], least), improve(t.halves[1], improve(t.halves[0], least)), least)
	}
	s.least = improve(s.root, guess(s.root))
	return s
}

// ofNearest is the value of the nearest item: of the first, where several are as near.
func (s *search) ofNearest(value func(item int) sym.Expr) sym.Expr {
	var choose func(t *tree, otherwise sym.Expr) sym.Expr
	choose = func(t *tree, otherwise sym.Expr) sym.Expr {
		chosen := otherwise
		for _, item := range slices.Backward(t.items) {
			chosen = sym.Where(sym.LessEq(s.squares[item], s.least), value(item), chosen)
		}
		for _, half := range slices.Backward(t.halves) {
			chosen = choose(half, chosen)
		}
		return sym.Where(sym.LessEq(s.gaps[t], s.least), chosen, otherwise)
	}
	return choose(s.root, value(0))
}
