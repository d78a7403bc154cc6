package dsl

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
)

// ZeroLevel is a function of space that vanishes on some of a shape's walls, and has derivatives of all orders away from them.
type ZeroLevel struct {
	Level sym.Expr
	// Smooth says that it has them at the corners too. Such a function also vanishes where its walls would go on.
	Smooth bool
}

// The most vertices of a polygon that has a smooth ZeroLevel, and any.
const fewVertices, manyVertices = 8, 64

// Vanishing lists those of each wall and each part of the domain's shape, and last that of the whole.
func (d *Domain) Vanishing() (all []ZeroLevel) {
	if d.Shape != nil {
		d.Shape.zeroLevel(d, 1, &all)
	}
	return all
}

// zeroLevel joins walls by Rvachev's functions, which stand in for min and max. It is negative inside, and not valid for a shape that has no formula.
func (s *Shape) zeroLevel(d *Domain, sign float64, all *[]ZeroLevel) (whole sym.Expr) {
	var levels []sym.Expr
	for i, part := range s.Parts {
		side := pick(i > 0 && s.Kind == "difference", -1.0, 1)
		if levels = append(levels, part.zeroLevel(d, side*sign, all)); levels[i].Valid() {
			levels[i] = sym.Scale(side, levels[i])
		}
	}
	switch {
	case s.Kind == "polygon" && len(s.Points) <= manyVertices:
		lines, level := s.edgeLevels(d, sign)
		if levels = []sym.Expr{level}; len(s.Points) <= fewVertices {
			*all = append(*all, ZeroLevel{lines, true})
		}
	case s.Kind != "polygon" && shapeUsage[s.Kind] != "":
		for _, w := range s.walls(d.position()) {
			levels = append(levels, withoutRoot(w.level))
			*all = append(*all, ZeroLevel{levels[len(levels)-1], true})
		}
	}
	if levels == nil || slices.Contains(levels, sym.Expr{}) {
		return sym.Expr{}
	}
	whole = levels[0]
	for _, next := range levels[1:] {
		whole = sym.Sum(whole, next, sym.Scale(pick(s.Kind == "union", -1.0, 1), sym.Sqrt(squaredLength([]sym.Expr{whole, next}))))
	}
	*all = append(*all, ZeroLevel{Level: whole})
	return whole
}

// withoutRoot takes the point out of the cone that a round wall's level has at its centre, and keeps its slope at the wall.
func withoutRoot(level sym.Expr) sym.Expr {
	order := sym.Order(nil, level)
	at := slices.IndexFunc(order, func(e sym.Expr) bool { return e.Op() == sym.OpSqrt })
	if at < 0 {
		return level
	}
	root := sym.Var("%root")
	radius := sym.Solve(sym.Substitute(level, map[sym.Expr]sym.Expr{order[at]: root}), root)
	return sym.Substitute(level, map[sym.Expr]sym.Expr{order[at]: sym.Scale(0.5, sym.Add(radius, sym.Div(order[at].Arg(0), radius)))})
}

// edgeLevels gives the product of the lines through a polygon's edges, and the level that is joined from
// the trimmed edges (Sukumar and Srivastava 2022). Those lie a hair beyond the domain, so that the level has a slope on its boundary.
func (s *Shape) edgeLevels(d *Domain, sign float64) (lines, level sym.Expr) {
	x, lines, nearness := d.position(), sym.One, sym.Zero
	for i := range s.Points {
		from, to := s.edge(i)
		length := floats.Distance(from, to, 2)
		height := along(offsets(x, from), []float64{(to[1] - from[1]) / length, (from[0] - to[0]) / length})
		lines = sym.Mul(lines, sym.Scale(1/length, height))
		square := sym.Square(sym.Sub(height, sym.Const(sign*d.Tolerance()/100)))
		within := sym.Sub(sym.Const(length/4), sym.Scale(1/length, squaredLength(offsets(x, []float64{(from[0] + to[0]) / 2, (from[1] + to[1]) / 2}))))
		beyond := sym.Scale(0.5, sym.Sub(sym.Sqrt(squaredLength([]sym.Expr{within, sym.Scale(1/length, square)})), within))
		nearness = sym.Add(nearness, sym.Div(sym.One, sym.Sqrt(sym.Add(square, sym.Square(beyond)))))
	}
	return lines, sym.Div(sym.Where(sym.Less(s.Level(x), sym.Const(sign*d.Tolerance()/100)), sym.Const(-1), sym.One), nearness)
}
