package derive

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// origins follows each variable back to the observations that it is made from, for settings that have been checked.
func origins(request plugins.DescribeRequest) map[string][]plugins.Fit {
	settings, found := request.Settings, map[string][]plugins.Fit{}
	d := &derivation{settings: settings, data: request.Dataset(settings.Refs("from")...)}
	before := d.data.Names()
	_ = d.rename() // it has succeeded once
	for i, v := range d.data.Variables {
		for _, ref := range settings.Refs("from") {
			if !v.IsCoordinate() {
				found[v.Name] = append(found[v.Name], d.selected(earliest(period.Origins(request, ref, before[i]), request.Inputs[ref.Key].Origins[before[i]]))...)
			}
		}
	}
	computed, given := settings.Map("variables"), maps.Clone(found)
	var behind func(name string) []string
	behind = func(name string) (names []string) {
		for _, used := range sym.Names(computed.Expr(name)) {
			if used, _, _ = strings.Cut(used, "["); used != name && computed.Has(used) {
				names = append(names, behind(used)...)
			} else {
				names = append(names, used)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	for _, name := range computed.Names() {
		found[name] = nil
		for _, used := range behind(name) {
			found[name] = append(found[name], given[used]...)
		}
	}
	for _, name := range settings.Map("lag").Names() {
		for _, steps := range settings.Map("lag").Ints(name) {
			found[lagName(name, steps)] = found[name]
		}
	}
	return found
}

// earliest keeps a long chain of derivations from listing each link, and each way to one source, at every link.
// A link that is left out still shares the earlier ones with whatever is made from it.
func earliest(all, inherited []plugins.Fit) []plugins.Fit {
	const mostLinks = 8
	if all == nil || len(inherited) < mostLinks {
		return all
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(inherited), func(o plugins.Fit) bool {
		id := fmt.Sprint(o)
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// selected is what `select` and `period` leave of some observations.
func (d *derivation) selected(observations []plugins.Fit) []plugins.Fit {
	given, time := d.settings.Map("select"), period.Time(d.data)
	observations = period.Narrowed(observations, d.settings, d.data)
	for _, name := range given.Names() {
		entries, isList := given.Value(name).([]any)
		if !isList {
			entries = []any{given.Value(name)}
		}
		if span, ok := entries[0].(*dsl.Settings); time != nil && name == time.Name && !span.Has("every") && (ok || len(entries) == 1) {
			ends := []any{entries[0], entries[0]}
			if ok {
				ends = []any{orElse(span.Value("from"), time, "0001-01-01", -1e300), orElse(span.Value("to"), time, "9999-12-31", 1e300)}
			}
			observations = period.Narrowed(observations, dsl.NewSettings("period", ends), d.data)
			continue
		}
		for i, o := range observations {
			observations[i].Picks = map[string][]string{}
			maps.Copy(observations[i].Picks, o.Picks)
			observations[i].Picks[name] = nil
			for _, entry := range entries {
				text, _ := dsl.Meaning(entry)
				observations[i].Picks[name] = append(observations[i].Picks[name], string(text))
			}
		}
	}
	return observations
}

// orElse is the end of a span of time, or one that is far out if it is not given.
func orElse(end any, time *plugins.Variable, date string, number float64) any {
	switch {
	case end != nil:
		return end
	case time.IsDate():
		return date
	}
	return number
}
