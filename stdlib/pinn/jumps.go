package pinn

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// checkJumps refuses a derivative of something that jumps within the domain, such
// as d(k * d(u, x), x) with a piecewise k. The jump's part of that derivative lies
// between any sampled points, so a PINN would converge, and to the wrong answer.
func checkJumps(p *dsl.Problem) error {
	for _, equation := range p.Equations {
		for _, e := range sym.Order(nil, p.Inline(equation.Residual())) {
			if e.Op() != sym.OpDeriv {
				continue
			}
			if place, found := findJump(p.Domain, p.Expand(e.Arg(0)), e.Name()); found {
				return dsl.Errorf("problem", "%s takes the derivative of something that jumps at %s, which sampled points cannot see. "+
					"Smooth the jump, with tanh say, or make the flux a field of its own: q == k * d(u, x) and d(q, x) == ...", equation, place)
			}
		}
	}
	return nil
}

// findJump follows lines along an axis, and looks closely wherever e changes branch.
func findJump(domain *dsl.Domain, e sym.Expr, along string) (place string, found bool) {
	exprs := []sym.Expr{e}
	for _, sub := range sym.Order(nil, e) {
		if op := sub.Op(); op == sym.OpFloor || op == sym.OpLess || op == sym.OpLessEq {
			exprs = append(exprs, sub)
		}
	}
	if len(exprs) == 1 {
		return "", false
	}
	inputs := sym.Vars(domain.Coordinates()...)
	j := slices.Index(inputs, sym.Var(along))
	axis, starts, point := domain.Axes()[j], patch{holds: domain.Inside()}.probe(domain, 64), make([]float64, len(inputs))
	for _, leaf := range sym.Leaves(e) {
		if !slices.Contains(inputs, leaf) { // a field or an unknown, held at an arbitrary value
			inputs, point = append(inputs, leaf), append(point, 0.3+0.137*float64(len(point)))
		}
	}
	tape := sym.NewTape(inputs, exprs...)
	at := func(x float64) []float64 {
		point[j] = x
		return slices.Clone(tape.Eval(point...))
	}
	const steps = 256
	for line := range starts.count() {
		starts.at(line, point)
		for step := range steps {
			// The ends stay just inside, since a change on the boundary itself is no jump.
			low := axis.Low + axis.Length()*max(float64(step)/steps, 1e-9)
			high := axis.Low + axis.Length()*min(float64(step+1)/steps, 1-1e-9)
			left, right := at(low), at(high)
			if slices.Equal(left[1:], right[1:]) {
				continue
			}
			size := math.Abs(left[0]) + math.Abs(right[0])
			for range 50 {
				if middle := at((low + high) / 2); slices.Equal(middle[1:], left[1:]) {
					low, left = point[j], middle
				} else {
					high, right = point[j], middle
				}
			}
			if math.Abs(left[0]-right[0]) > 1e-6*size {
				return domain.Place(point[:len(starts)]), true
			}
		}
	}
	return "", false
}
