package pinn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// shapeProbes is how many points the functions of a shape are tried at.
const shapeProbes = 2048

// stray is the share of a face on which a distance may seem to vanish, where it only touches that face.
const stray = 0.01

// wall is a part of a shape's boundary on which a field has one prescribed value.
type wall struct {
	// distance is positive in the domain and zero on the wall, and levels off away from it.
	distance, value sym.Expr
	rules           []int
	on              points
}

// prescribes gives the value that a rule sets a jet to, if that is a smooth formula of the inputs.
func (s *setup) prescribes(r rule, jet sym.Expr) (value sym.Expr, ok bool) {
	if !slices.Equal(sym.Jets(s.Fields, r.residual), []sym.Expr{jet}) || !sym.Linear(r.residual, jet) {
		return value, false
	}
	value = sym.Solve(r.residual, jet)
	for j, at := range r.fixed {
		value = fix(value, s.Domain.Axes()[j], at)
	}
	return value, sym.Smooth(value) && plugins.Subset(sym.Names(value), s.inputs())
}

// wallsOf finds the functions that vanish only where the field is prescribed, by one formula.
func (s *setup) wallsOf(field string) (walls []wall) {
	candidates := s.Domain.Vanishing()
	if candidates == nil {
		return nil
	}
	inside, probes := s.probe(patch{holds: s.Domain.Inside()}, shapeProbes), map[int]points{}
	for i, r := range s.rules {
		if r.face != nil && r.field == field {
			probes[i] = s.probe(r.patch, probePoints)
		}
	}
	unruled := s.unruled(field)
	for _, candidate := range candidates {
		periodic := slices.ContainsFunc(s.Domain.Space, func(axis dsl.Axis) bool {
			return axis.Periodic && slices.Contains(sym.Names(candidate.Level), axis.Name)
		})
		if periodic || !candidate.Smooth && s.settings.Text("constraints") != "exact" {
			continue
		}
		levels := s.evaluate(candidate.Level, inside)
		if slices.Sort(levels); !(levels[0]*levels[len(levels)-1] > 0) {
			continue
		}
		median := levels[len(levels)/2]
		w := wall{distance: sym.Scale(1/median, candidate.Level), on: make(points, len(inside))}
		if !slices.ContainsFunc(unruled, func(at points) bool { return s.touching(&w, at) > stray }) && s.gather(&w, field, probes) {
			w.distance = sym.Div(w.distance, sym.Add(w.distance, sym.Const(s.scaleOf(w))))
			for _, i := range w.rules {
				delete(probes, i)
			}
			walls = append(walls, w)
		}
	}
	return walls
}

// unruled gives, face by face, points at which no wall may vanish: where the field has no condition, as at an outflow, and where a face runs through the domain, as between the parts of a union.
func (s *setup) unruled(field string) (all []points) {
	inside, within := s.Domain.Inside(), sym.One
	for _, side := range []float64{-1, 1} {
		beside := map[sym.Expr]sym.Expr{}
		for j, axis := range s.Domain.Space {
			x := sym.Add(sym.Var(axis.Name), sym.Const(side*100*s.Domain.Tolerance()*arbitrary(j)))
			beside[sym.Var(axis.Name)], within = x, sym.And(sym.And(sym.Less(sym.Const(axis.Low), x), sym.Less(x, sym.Const(axis.High))), within)
		}
		within = sym.And(within, sym.Substitute(inside, beside))
	}
	for _, face := range s.Domain.Faces() {
		open := sym.One
		for block := range s.Boundaries {
			open = sym.And(sym.Not(s.Holds(block, field, face)), open)
		}
		at, point := make(points, len(s.inputs())), make([]float64, len(s.inputs()))
		next := s.Domain.SpreadOn(face, slices.Repeat([]float64{arbitrary(0)}, len(s.Domain.Axes())-1))
		for range probePoints {
			test := within
			if exposed := next(point); exposed {
				test = open
			}
			if s.tapeOf(test).Eval(point...)[0] != 0 {
				at.append(point)
			}
		}
		all = append(all, at)
	}
	return all
}

// touching is the share of some points at which a wall's distance vanishes.
func (s *setup) touching(w *wall, at points) float64 {
	return float64(floats.Count(func(d float64) bool { return math.Abs(d) < mismatch }, s.evaluate(w.distance, at))) / float64(max(at.count(), 1))
}

// scaleOf is what a wall's distance would be at the wall's own size from it, if it kept its slope.
func (s *setup) scaleOf(w wall) float64 {
	slope, size := sym.Zero, 0.0
	for j, axis := range s.Domain.Space {
		slope, size = sym.Add(slope, sym.Square(sym.Partial(w.distance, sym.Var(axis.Name)))), size+stat.Variance(w.on[j], nil)
	}
	return math.Sqrt(size * stat.Mean(s.evaluate(slope, w.on), nil))
}

// gather finds the rules on which a wall's distance vanishes, and reports whether it can meet them all.
func (s *setup) gather(w *wall, field string, probes map[int]points) bool {
	for i, r := range s.rules {
		at, open := probes[i]
		if !open {
			continue
		}
		if touching := s.touching(w, at); touching <= stray {
			continue
		} else if value, ok := s.prescribes(rule{residual: r.residual}, sym.Var(field)); !ok || touching < 1 || w.value.Valid() && w.value != value {
			return false
		} else {
			w.value, w.rules = value, append(w.rules, i)
		}
		for j := range at {
			w.on[j] = append(w.on[j], at[j]...)
		}
	}
	return w.rules != nil
}

// withWalls builds in each wall that the lift meets already, or that keeps clear of the boundary which is built in so far.
func (s *setup) withWalls(a ansatz, field string, walls []wall) ansatz {
	const clearance = 0.01
	for _, w := range walls {
		gap, clear := sym.Sub(w.value, a.lift), s.evaluate(a.envelope, w.on)
		switch {
		case !slices.ContainsFunc(w.rules, func(i int) bool { return !slices.Contains(a.exact, i) }):
			continue
		case s.vanishes(gap, w.on, mismatch*s.amplitude[field]):
		case a.envelope == sym.One:
			a.lift = w.value
		case slices.Min(clear) > clearance*slices.Max(clear):
			a.lift = sym.Add(a.lift, sym.Mul(gap, sym.Div(a.envelope, sym.Add(a.envelope, sym.Scale(stat.Mean(clear, nil), w.distance)))))
		default:
			continue
		}
		a.envelope, a.exact = sym.Mul(a.envelope, w.distance), slices.Concat(a.exact, w.rules)
	}
	return a
}

// staysTame reports whether the formulas of some walls are not much more curved inside the domain than on those walls.
// One with a pole inside, as cos(atan2(y, x)) has in a disc, would put it in the solution.
func (s *setup) staysTame(field string, walls []wall) bool {
	const wilder = 30
	inside := s.probe(patch{holds: s.Domain.Inside()}, shapeProbes)
	return !slices.ContainsFunc(walls, func(w wall) bool {
		bend := sym.Zero
		for _, axis := range s.Domain.Space {
			bend = sym.Add(bend, sym.Scale(axis.Length()*axis.Length(), sym.Abs(sym.Expand(derivative(w.value, axis, 2)))))
		}
		return !s.vanishes(bend, inside, wilder*(slices.Max(s.evaluate(bend, w.on))+s.amplitude[field]))
	})
}
