package period

import (
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Origins are the observations that a variable of a block stands for: its own, and those that it was derived from.
// There are none if the block lacks the variable.
func Origins(request plugins.DescribeRequest, ref dsl.Ref, variable string) []plugins.Fit {
	if request.Dataset(ref).Variable(variable) == nil {
		return nil
	}
	return append([]plugins.Fit{{Data: ref.Key, Variable: variable, First: -math.MaxFloat64, Last: math.MaxFloat64}}, request.Inputs[ref.Key].Origins[variable]...)
}

// Narrowed is what the `period` of some settings leaves of observations in a dataset.
func Narrowed(observations []plugins.Fit, settings *dsl.Settings, header *plugins.Dataset) []plugins.Fit {
	return during(observations, reach(settings, header))
}

func during(observations []plugins.Fit, span [2]float64) (kept []plugins.Fit) {
	for _, o := range observations {
		if o.First, o.Last = max(o.First, span[0]), min(o.Last, span[1]); o.First <= o.Last {
			kept = append(kept, o)
		}
	}
	return kept
}

// Shared is the observations that two lists have in common.
func Shared(these, those []plugins.Fit) (shared []plugins.Fit) {
	for _, a := range these {
		for _, b := range those {
			apart := slices.ContainsFunc(slices.Collect(maps.Keys(a.Picks)), func(name string) bool {
				return b.Picks[name] != nil && !slices.ContainsFunc(a.Picks[name], func(entry string) bool { return slices.Contains(b.Picks[name], entry) })
			})
			if a.Data == b.Data && a.Variable == b.Variable && !apart {
				shared = append(shared, during([]plugins.Fit{a}, [2]float64{b.First, b.Last})...)
			}
		}
	}
	return shared
}
