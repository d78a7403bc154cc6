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

// improve cuts time into windows for as long as the defaults leave a large residual, and gives the attempt with the smallest.
func (v *solver) improve(ctx context.Context, best *attempt) (*attempt, error) {
	for _, count := range []int{someWindows, manyWindows} {
		if !(best.worst > poor) || !best.mayMarch() {
			break
		}
		t := best.task
		t.tiling.cuts = append(slices.Clone(t.tiling.cuts[:len(best.Domain.Space)]), evenCuts(*best.Domain.Time, count))
		v.course.Log(fmt.Sprintf("the residual is %.2g, so time is cut into %d windows", best.worst, count))
		other, err := v.solve(ctx, t, best.worst)
		if err != nil && ctx.Err() != nil {
			return nil, err
		} else if err == nil && other.worst < best.worst {
			best = other
			continue
		}
		if v.course.Log("that did no better"); best.worst < 10*poor {
			break
		}
	}
	return best, nil
}

// mayMarch is false for a spec that names its optimisers or windows, which gets exactly those.
func (a *attempt) mayMarch() bool {
	return hasStart(a.Domain) && !a.settings.Has("optimizer") && !a.settings.Has("windows") && a.measurements == nil && a.pieces[0].Constraints == nil
}
