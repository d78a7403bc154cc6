package pinn

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

const (
	// poor is the residual above which the defaults try something else.
	poor = 3e-4
	// The windows that are tried, if one was not enough and if those were not.
	someWindows, manyWindows = 4, 16
)

// improve tries what suits the problem, for as long as the defaults leave a large residual, and gives the attempt with the smallest.
// A spec that names its optimisers gets exactly those.
func (v *solver) improve(ctx context.Context, best *attempt) (*attempt, error) {
	retry := func(what string, t task) (better bool, err error) {
		v.course.Log(fmt.Sprintf("the residual is %.2g, so %s", best.worst, what))
		other, err := v.solve(ctx, t, best.worst)
		if err != nil && ctx.Err() != nil {
			return false, err
		} else if err != nil || !(other.worst < best.worst) {
			v.course.Log("that did no better")
			return false, nil
		}
		best = other
		return true, nil
	}
	if best.settings.Has("optimizer") {
		return best, nil
	}
	if t := best.task; best.worst > poor && t.settings.Text("constraints") == "auto" && best.clashesAtCorner() {
		t.builds = false
		if _, err := retry("the conditions, which contradict the equations at a corner, are left to the loss", t); err != nil {
			return nil, err
		}
	}
	for _, count := range []int{someWindows, manyWindows} {
		if !(best.worst > poor) || !best.mayMarch() {
			break
		}
		t := best.task
		t.tiling.cuts = append(slices.Clone(t.tiling.cuts[:len(best.Domain.Space)]), evenCuts(*best.Domain.Time, count))
		if better, err := retry(fmt.Sprintf("time is cut into %d windows", count), t); err != nil {
			return nil, err
		} else if !better && best.worst < 10*poor {
			break
		}
	}
	return best, nil
}

func (a *attempt) mayMarch() bool {
	return hasStart(a.Domain) && !a.settings.Has("windows") && a.measurements == nil && a.pieces[0].Constraints == nil
}

// clashesAtCorner reports whether the conditions that are built in leave an equation a residual, where two faces meet, that no network can change.
func (s *setup) clashesAtCorner() bool {
	axes, table, raws := s.Domain.Axes(), map[sym.Expr]sym.Expr{}, []string(nil)
	for i, head := range s.headsOf(0) {
		table[sym.Var(s.Fields[i])], raws = head, append(raws, raw(0, i).Name())
	}
	for _, r := range s.rules[:len(s.Equations)] {
		residual := sym.Expand(sym.Substitute(sym.Substitute(r.residual, s.guesses), table), slices.Concat(raws, s.supplied)...)
		with := func(start float64) sym.Expr { // arbitrary values for all that the network and the data give
			values := map[sym.Expr]sym.Expr{}
			for i, jet := range jetsOf(raws, residual) {
				values[jet] = sym.Const(math.Sin(start + float64(i)))
			}
			for _, jet := range jetsOf(s.supplied, residual) {
				values[jet] = sym.One
			}
			return sym.Substitute(residual, values)
		}
		for j := range axes {
			for k := range j {
				for corner := range 4 {
					fixed := map[int]float64{j: []float64{axes[j].Low, axes[j].High}[corner/2], k: []float64{axes[k].Low, axes[k].High}[corner%2]}
					at, limit := s.probe(patch{fixed: fixed, holds: s.Domain.Inside()}, 16), mismatch*s.size(r)
					if s.vanishes(sym.Sub(with(1), with(2)), at, limit) && !s.vanishes(with(1), at, limit) {
						return true
					}
				}
			}
		}
	}
	return false
}
