package plot

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

var exponents = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\pL|\))(?:\^|\*\*)?(-?\d+)\b`) })

// typeset raises the exponents of units: m3/s, m^3/s and m3 s-1.
func typeset(units string) string {
	return exponents().ReplaceAllStringFunc(strings.Replace(units, "degC", "°C", 1), func(match string) string {
		parts := exponents().FindStringSubmatch(match)
		return parts[1] + figure.Raised(parts[2])
	})
}

func withUnits(name, units string) string {
	if units == "" || units == "1" {
		return name
	}
	return strings.TrimSpace(name + " (" + typeset(units) + ")")
}

// nameOf prefers a variable's long name, unless that is a sentence.
func nameOf(v *plugins.Variable) string {
	if long := v.Attrs["long_name"]; len(long) <= 32 {
		return cmp.Or(long, v.Name)
	}
	return v.Name
}

// name is what a layer's values are called. A raster's are only "value", and its block says more.
func (l layer) name() string {
	if name := nameOf(l.values()); name != "value" {
		return name
	}
	return blockName(l.ref)
}

// axisOf is the axis for a coordinate. Dates speak for themselves.
func axisOf(coordinate *plugins.Variable) *figure.Axis {
	if coordinate.IsDate() {
		return &figure.Axis{Date: true, Tight: true}
	}
	whole := !slices.ContainsFunc(coordinate.Values, func(value float64) bool { return value != float64(int64(value)) })
	return &figure.Axis{Label: withUnits(nameOf(coordinate), coordinate.Units), Tight: true, Whole: whole}
}

func spell(coordinate *plugins.Variable, value float64) string {
	if coordinate.IsDate() {
		return plugins.FormatDate(value)
	}
	if value == float64(int32(value)) {
		return strconv.Itoa(int(value))
	}
	return fmt.Sprintf("%.6g", value)
}

// entry names one entry of a coordinate: "t = 0.5 d".
func entry(coordinate *plugins.Variable, i int) string {
	switch {
	case coordinate.IsText:
		return coordinate.Name + " " + coordinate.Text[i]
	case coordinate.IsDate():
		return strings.Replace(coordinate.Label(i), "T", " ", 1)
	}
	return strings.TrimSpace(coordinate.Name + " = " + strings.Replace(spell(coordinate, coordinate.Values[i]), "-", "−", 1) + " " + typeset(coordinate.Units))
}

// place names the single values at which the layers were taken, leaving out any on which they differ.
func place(layers ...layer) string {
	var names []string
	entries := map[string]string{}
	for _, l := range layers {
		for _, v := range l.Variables[1:] {
			if len(v.Dims) > 0 {
				continue
			}
			if earlier, seen := entries[v.Name]; !seen {
				names, entries[v.Name] = append(names, v.Name), entry(v, 0)
			} else if earlier != entry(v, 0) {
				entries[v.Name] = ""
			}
		}
	}
	for i, name := range names {
		names[i] = entries[name]
	}
	return join(names...)
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// name gives each layer its label: from `labels`, or else the first way of naming that tells them apart.
func (in *inputs) name(layers []layer) error {
	labels := in.Texts("labels")
	if in.Has("labels") && len(labels) != len(layers) {
		return dsl.Errorf("labels", "there are %d labels for %d variables", len(labels), len(layers))
	}
	for _, naming := range []func(layer) string{
		func(l layer) string { return l.ref.Variable },
		func(l layer) string { return blockName(l.ref) },
		func(l layer) string { return blockName(l.ref) + " " + l.ref.Variable },
		func(l layer) string { return l.ref.String() },
	} {
		if in.Has("labels") || len(slices.Compact(slices.Sorted(slices.Values(labels)))) == len(layers) {
			break
		}
		labels = nil
		for _, l := range layers {
			labels = append(labels, naming(l))
		}
	}
	for i := range layers {
		layers[i].label = labels[i]
	}
	return nil
}

// blockName is an address without its kind: pinn.fit["a"] is fit[a].
func blockName(ref dsl.Ref) string {
	_, name, _ := strings.Cut(ref.Address, ".")
	return strings.ReplaceAll(name, `"`, "")
}

// sharedName is what some layers are all called, or else their names in a row if that is short.
func sharedName(layers []layer) string {
	var names []string
	for _, l := range layers {
		if name := l.name(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if name := join(names...); len(names) == 1 || len(name) <= 24 {
		return name
	}
	return "value"
}
