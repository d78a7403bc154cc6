package pinn

import (
	"context"
	"fmt"
	"slices"
)

const (
	// poor is the residual above which the defaults try something else, and unmet that above which the result warns.
	poor, unmet = 3e-4, 0.05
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
