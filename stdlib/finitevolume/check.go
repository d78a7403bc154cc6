package finitevolume

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// outline discretises a problem, or refuses it. The counts of cells may be unknown.
func outline(settings *dsl.Settings, problem *dsl.Problem, counts []int, info dataInfo) (*program, error) {
	domain := problem.Domain
	switch {
	case len(domain.Space) > maxAxes:
		return nil, refuse("this solver takes up to %d dimensions of space, not %d", maxAxes, len(domain.Space))
	case domain.Time != nil && domain.Time.Periodic:
		return nil, refuse("this solver marches from an initial state, so time cannot be periodic")
	}
	counts = slices.Clone(counts)
	for j, count := range counts {
		if counts[j] = max(count, 1); count != plugins.UnknownLength && count < reach && domain.Space[j].Periodic {
			return nil, dsl.Errorf("grid", "the periodic axis %s needs at least %d cells", domain.Space[j].Name, reach)
		}
	}
	return discretise(problem, newMesh(domain, counts), info, settings.Map("guess"))
}

// check refuses at plan what the solver cannot do, and describes what it will.
func check(settings *dsl.Settings, problem *dsl.Problem, plan *solution.Plan, info dataInfo) (choices []string, err error) {
	p, err := outline(settings, problem, plan.Cells, info)
	if err != nil {
		return nil, err
	}
	s, cells := steppingOf(settings), p.size()
	bytes := cells * p.bytesPerCell(s)
	plan.Description.Cost.Bytes = bytes
	results := 8 * cells * float64(max(plan.Times, 1)*max(plan.Batch.Size(), 1)*len(solution.Outputs(problem)))
	room := solution.CheckMemory("grid", fmt.Sprintf("solving on %.3g cells", cells), bytes+results)
	errs := []error{cmp.Or(room, p.checkSize()), p.checkStepping(s, !slices.Contains(plan.Cells, plugins.UnknownLength))}
	return []string{p.method(s) + ", in about " + solution.Bytes(bytes+results)}, errors.Join(errs...)
}

// size is the number of cells, without overflow.
func (m *mesh) size() float64 {
	return float64(m.counts[0]) * float64(m.counts[1]) * float64(m.counts[2])
}

func (p *program) checkSize() error {
	if p.size()*float64(len(p.fields)) > maxUnknowns {
		return dsl.Errorf("grid", "%.3g cells times %d fields is above the limit of %d unknowns", p.size(), len(p.fields), maxUnknowns)
	}
	return nil
}

// bytesPerCell estimates the working memory. A multigrid solver holds about three times its matrix.
func (p *program) bytesPerCell(s stepping) float64 {
	n := len(p.fields)
	arrays := len(p.coefficients) + 5*n + n*n
	if !s.isExplicit() {
		arrays += 16*n + 6*len(p.stores) + 6*len(p.entries)
	}
	return 8 * float64(arrays)
}

func (p *program) method(s stepping) string {
	switch {
	case p.Time == nil && p.affine:
		return "steady and linear"
	case p.Time == nil:
		return "steady, by Newton's method"
	case s.step > 0 && s.scheme == automatic:
		return fmt.Sprintf("%s steps of %g", implicit, s.step)
	case s.step > 0:
		return fmt.Sprintf("%s steps of %g", s.scheme, s.step)
	case s.scheme != automatic:
		return s.scheme + " steps, chosen by their error"
	case p.stiffness == nil:
		return "implicit steps, chosen by their error"
	}
	return "explicit or implicit steps, chosen by their error and cost"
}

func (p *program) checkStepping(s stepping, gridKnown bool) error {
	switch {
	case p.Time == nil && (s.scheme != automatic || s.step > 0):
		return dsl.Errorf("step", "the problem is steady, so it has no scheme or step in time")
	case (s.scheme == euler || s.scheme == backwardEuler) && s.step == 0:
		return dsl.Errorf("scheme", "%s has no estimate of its error, so it needs a step", s.scheme)
	case s.isExplicit() && p.stiffness == nil:
		return dsl.Errorf("scheme", "an explicit scheme needs each equation to give the rate of its own field, and no pinned points. Leave the scheme out")
	case s.step > 0 && p.Time.Length()/s.step > 1e10:
		return dsl.Errorf("step", "this would take %.3g steps, above the limit of 1e10", p.Time.Length()/s.step)
	case s.isExplicit() && s.step > 0 && gridKnown:
		if stable := s.stableSpan() / p.initialStiffness(); s.step > stable*(1+1e-9) {
			return unstable(s, stable, "")
		}
	}
	return nil
}

// initialStiffness bounds the rates at a sample of interior cells at the start. Where that takes data it gives zero, and the run checks.
func (p *program) initialStiffness() float64 {
	m := p.mesh
	var pointwise func(e sym.Expr, by offset) sym.Expr
	pointwise = func(e sym.Expr, by offset) sym.Expr {
		return sym.Rewrite(e, func(leaf sym.Expr) (sym.Expr, bool) {
			t, ok := p.taps[leaf]
			for j := range by {
				t.offset[j] += by[j]
			}
			switch {
			case !ok:
				return leaf, false
			case t.source == fromField:
				return pointwise(p.start.exprs[t.array], t.offset), true
			case t.source == fromScalar:
				return p.scalars[t.array], true
			case t.source != fromCoefficient:
				return sym.One, true
			}
			if c := p.coefficients[t.array]; c.axis > 0 {
				return sym.Add(sym.Var(m.Space[c.axis-1].Name), sym.Const(float64(t.offset[c.axis-1])*m.widths[c.axis-1])), true
			} else if c.formula.Valid() {
				return pointwise(c.formula, t.offset), true
			}
			return leaf, true
		})
	}
	sums := make([]sym.Expr, len(p.stiffness.exprs))
	for k, e := range p.stiffness.exprs {
		sums[k] = sym.And(m.Inside(), pointwise(e, offset{}))
	}
	if !plugins.Subset(sym.Names(sums...), m.Coordinates()) {
		return 0
	}
	tape, bounds := sym.NewTape(sym.Vars(m.Coordinates()...), sums...), make([]float64, len(sums))
	shares := make([]float64, 1)
	next := dsl.Spread([]dsl.Axis{{High: float64(m.cells)}}, shares)
	for range min(2000, 4*m.cells) {
		next(shares)
		point := m.centre(int(shares[0]))
		point[len(m.Space)] = m.Time.Low
		for k, sum := range tape.Eval(point...) {
			if sum > bounds[k] && sum < math.Inf(1) {
				bounds[k] = sum
			}
		}
	}
	return spectralRadius(len(p.fields), bounds)
}
