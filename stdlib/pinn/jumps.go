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
		const rewrite, allow = "Write that term as the derivative of a flux with nothing before it, or smooth the jump", "Leave form out, or cut subdomains there"
		refusal := func(where, mend string) error {
			return dsl.Errorf("problem", "%s takes the derivative of something that jumps %s, which sampled points cannot see. %s", equation, where, mend)
		}
		fluxes, rest := p.split(equation)
		if hidden := p.jumpsIn(append(fluxes, rest)...); hidden != nil {
			return refusal("at "+p.Domain.Place(hidden[0].point), rewrite+", with tanh say")
		} else if name := p.steppedIn(append(fluxes, rest)...); name != "" {
			return dsl.Errorf("problem", "%s is read as nearest, so it jumps, and sampled points cannot see its derivative in %s. %s", name, equation, rewrite)
		}
		for _, j := range p.jumpsIn(p.Inline(equation.Residual())) {
			hair, at := t.hair(p.Domain.Axes()[j.axis]), j.point[j.axis]
			if !slices.ContainsFunc(cut.cuts[j.axis], func(known float64) bool { return math.Abs(known-at) < hair/2 }) {
				cut.cuts[j.axis] = slices.Sorted(slices.Values(append(slices.Clip(cut.cuts[j.axis]), at)))
				open = refusal("at "+p.Domain.Place(j.point), allow)
			}
		}
		for j, axis := range p.Domain.Space {
			if cut.cuts[j] == nil && p.jumpsAtEnds(p.Expand(fluxes[j]), axis) { // any cut makes a seam of the ends too
				cut.cuts[j], open = evenCuts(axis, 2), refusal("where the ends of "+axis.Name+" meet", allow)
			}
		}
		if name := p.steppedIn(p.Inline(equation.Residual())); name != "" && t.settings.Text("form") != "strong" {
			t.weak = true
		} else if name != "" && !t.settings.Has("subdomains") {
			return refusal("between the values of "+name, allow)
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

// steppedIn names a parameter that is read as nearest, and whose derivative the expressions take.
func (p *problem) steppedIn(exprs ...sym.Expr) string {
	for _, e := range exprs {
		for _, jet := range sym.Jets(p.supplied, p.Expand(e)) {
			if base, along := sym.Jet(jet); along != nil && p.Interpolate[base.Name()] == "nearest" {
				return base.Name()
			}
		}
	}
	return ""
}

// arbitrary is a value for something that is not known while the problem is looked at.
func arbitrary(i int) float64 { return 0.3 + 0.137*float64(i) }

// jumpsAtEnds reports whether a flux's coefficients differ between the two ends of a periodic axis.
func (p *problem) jumpsAtEnds(flux sym.Expr, axis dsl.Axis) bool {
	return axis.Periodic && slices.ContainsFunc(sym.Jets(p.Fields, flux), func(jet sym.Expr) bool {
		coefficient, others := sym.Partial(flux, jet), map[sym.Expr]sym.Expr{}
		for i, leaf := range sym.Leaves(coefficient) {
			others[leaf] = sym.Const(arbitrary(i))
		}
		at := func(share float64) float64 {
			others[sym.Var(axis.Name)] = sym.Const(axis.Low + share*axis.Length())
			value, _ := sym.Substitute(coefficient, others).Value()
			return value
		}
		return math.Abs(at(0)-at(1)) > 1e-3*(math.Abs(at(0))+math.Abs(at(arbitrary(1))))
	})
}

func (p *problem) jumpsIn(exprs ...sym.Expr) (jumps []jump) {
	for _, e := range sym.Order(nil, exprs...) {
		if e.Op() == sym.OpDeriv {
			jumps = append(jumps, p.findJumps(p.Expand(e.Arg(0)), e.Name())...)
		}
	}
	return jumps
}

// valuesOf maps shares from 0 to 1 onto the values that a parameter may take. It is nil for a name that has no such values.
func (p *problem) valuesOf(name string) func(share float64) float64 {
	for _, b := range slices.Concat(p.unknowns, p.ranges) {
		if b.name == name {
			return b.at
		}
	}
	if slices.Contains(p.supplied, name) { // a plan does not know the data's size
		return func(share float64) float64 { return math.Sinh(50 * (share - 0.5)) }
	}
	return nil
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
		if !slices.Contains(inputs, leaf) {
			inputs, point = append(inputs, leaf), append(point, arbitrary(len(point)))
		}
	}
	// A parameter that chooses between branches may put the jump anywhere, so it runs through its values, differently on each line.
	sweeps, phase := map[int]func(share float64) float64{}, 0.0
	for _, name := range sym.Names(exprs[1:]...) {
		if sweep, i := p.valuesOf(name), slices.Index(inputs, sym.Var(name)); sweep != nil && i >= 0 {
			sweeps[i] = sweep
		}
	}
	tape := sym.NewTape(inputs, exprs...)
	at := func(x float64) []float64 {
		point[j] = x
		for i, sweep := range sweeps {
			point[i] = sweep(((x-axis.Low)/axis.Length() + phase) / 2)
		}
		return slices.Clone(tape.Eval(point...))
	}
	const steps = 256
	for line := range starts.count() {
		starts.at(line, point)
		phase = float64(line) / float64(starts.count())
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
