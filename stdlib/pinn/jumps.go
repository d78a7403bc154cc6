package pinn

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// mostCuts is how many subdomains are made without being asked for, to follow the jumps of a coefficient.
const mostCuts = 8

// jump is a point at which something under a derivative along an axis is not continuous.
type jump struct {
	axis  int
	point []float64
}

// allowForJumps sees to a derivative of something that jumps, such as d(k * d(u, x), x) with a piecewise k. The jump's
// part of that derivative lies between any sampled points, so a PINN would converge, and to the wrong answer.
// Subdomains that meet at the jumps take it into account, and so does the weak form.
func (t *task) allowForJumps(p *problem) error {
	cut := tiling{p.Domain, slices.Clone(t.tiling.cuts)}
	var open error
	for _, equation := range p.Equations {
		refusal := func(j jump, mend string) error {
			return dsl.Errorf("problem", "%s takes the derivative of something that jumps at %s, which sampled points cannot see. %s", equation, p.Domain.Place(j.point), mend)
		}
		fluxes, rest := p.split(equation)
		if hidden := p.jumpsIn(append(fluxes, rest)...); hidden != nil {
			return refusal(hidden[0], "Write that term as the derivative of a flux with nothing before it, or smooth the jump, with tanh say")
		}
		for _, j := range p.jumpsIn(p.Inline(equation.Residual())) {
			length, at := p.Domain.Axes()[j.axis].Length(), j.point[j.axis]
			if !slices.ContainsFunc(cut.cuts[j.axis], func(known float64) bool { return math.Abs(known-at) < 1e-11*length }) {
				cut.cuts[j.axis] = slices.Sorted(slices.Values(append(slices.Clip(cut.cuts[j.axis]), at)))
				open = refusal(j, `Leave form out, or cut subdomains there`)
			}
		}
		for _, jet := range jetsOf(p.supplied, p.Expand(equation.Residual())) {
			if base, along := sym.Jet(jet); along != nil && p.Interpolate[base.Name()] == "nearest" {
				t.weak = t.settings.Text("form") != "strong"
			}
		}
	}
	switch {
	case open == nil || t.weak:
	case !t.settings.Has("subdomains") && cut.subdomains() <= mostCuts:
		t.tiling = cut
	case t.settings.Text("form") == "strong":
		return open
	default:
		t.weak = true
	}
	return nil
}

func (p *problem) jumpsIn(exprs ...sym.Expr) (jumps []jump) {
	for _, e := range sym.Order(nil, exprs...) {
		if e.Op() == sym.OpDeriv {
			jumps = append(jumps, p.findJumps(p.Expand(e.Arg(0)), e.Name())...)
		}
	}
	return jumps
}

// findJumps follows lines along an axis, and looks closely wherever e changes branch.
func (p *problem) findJumps(e sym.Expr, along string) (jumps []jump) {
	domain := p.Domain
	exprs := []sym.Expr{e}
	for _, sub := range sym.Order(nil, e) {
		if op := sub.Op(); op == sym.OpFloor || op == sym.OpLess || op == sym.OpLessEq {
			exprs = append(exprs, sub)
		}
	}
	if len(exprs) == 1 {
		return nil
	}
	inputs := sym.Vars(domain.Coordinates()...)
	j := slices.Index(inputs, sym.Var(along))
	axis, starts, point := domain.Axes()[j], p.probe(patch{holds: domain.Inside()}, 64)[:len(inputs)], make([]float64, len(inputs))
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
				jumps = append(jumps, jump{j, slices.Clone(point[:len(starts)])})
			}
		}
	}
	return jumps
}
