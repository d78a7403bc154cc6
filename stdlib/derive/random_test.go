package derive

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// Any settings, sensible or not, give a refusal or a result that is as planned, and leave the input alone.
func TestRandomSettingsKeepToThePlan(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	pick := func(choices ...any) any { return choices[random.IntN(len(choices))] }
	name := func() string { return pick("time", "x", "member", "v", "v", "w", "note", "s").(string) }
	value := func() any {
		return pick(0.0, 1.0, 2.0, -1.0, 1e300, 1e-300, "a", "1970-01-02", "linear", "nearest", "day", "2 days", "month", "", true,
			list(), list(0.0, 1.0), list("1970-01-02"), object(), object("from", 1.0), object("every", 2.0), object("to", "1970-01-03"))
	}
	statistic := func() any { return pick(nil, "sum", "std", "p50", "count", object(name(), value())) }
	settings := map[string]func() any{
		"rename": func() any { return object(name(), pick("t", "z", name())) },
		"units":  func() any { return object(name(), pick("m/s", "km", "d", "")) },
		"select": func() any { return object(name(), value(), name(), value()) },
		"period": func() any { return list(pick("1970-01-02", 0.0), pick("1970-01-02", "1970-01-04")) },
		"fill":   func() any { return object(name(), value()) },
		"variables": func() any {
			return object(pick("z", name()), sym.Mul(sym.Var(name()+pick("", "[0]").(string)), sym.Var(name())))
		},
		"keep":        func() any { return list(name(), name()) },
		"regrid":      func() any { return object(name(), value()) },
		"interpolate": func() any { return object(name(), pick("mean", "preceding", "nearest")) },
		"lag":         func() any { return object(name(), list(pick(0.0, 1.0, -2.0, 9.0))) },
		"resample": func() any {
			return list(object("every", value(), "statistic", statistic(), "origin", pick(nil, nil, value())))
		},
		"aggregate": func() any {
			return list(object("over", list(name(), name()), "statistic", statistic(), "weights", pick(nil, sym.Var(name()))))
		},
	}
	build := func(steps, members int) *plugins.Dataset {
		data := record("mm/d", days(0, 1, 2, 4, 5, 3)[:steps], []float64{1, gap, 3, 4, 5, 6}[:steps])
		data.Set(plugins.NewCoordinate("x", []float64{2, 1, 0}))
		data.Set(plugins.NewVariable("w", []string{"x", "time", "member"}, []int{3, steps, members}, nil))
		data.Set(&plugins.Variable{Name: "note", Dims: []string{"x"}, Shape: []int{3}, IsText: true, Text: []string{"a", "b", "a"}})
		data.Set(plugins.NewScalar("s", 2))
		return data
	}
	results := 0
	for range 30000 {
		steps, members := pick(0, 1, 5, 6, 6).(int), pick(0, 1, 2, 2).(int)
		data, host := build(steps, members), &stagetest.Host{}
		ref := host.AddDataset(data)
		pairs := list("from", list(ref))
		for _, attribute := range []string{"rename", "units", "select", "period", "fill", "variables", "keep", "regrid", "interpolate", "lag", "resample", "aggregate"} {
			if random.IntN(6) == 0 {
				pairs = append(pairs, attribute, settings[attribute]())
			}
		}
		given := stagetest.WithDefaults(Stage{}, pairs...)
		description, err := Stage{}.Describe(plugins.DescribeRequest{Settings: given, Inputs: map[string]*plugins.Description{ref.Key: {Dataset: data.Header()}}})
		if err != nil {
			continue
		}
		result, err := Stage{}.Run(t.Context(), plugins.RunRequest{Settings: given, Host: host})
		if err != nil {
			continue
		}
		results++
		unchanged := slices.EqualFunc(data.Variables, build(steps, members).Variables, func(a, b *plugins.Variable) bool {
			return a.Name == b.Name && a.Units == b.Units && slices.Equal(a.Shape, b.Shape) && slices.Compare(a.Values, b.Values) == 0
		})
		if err := description.Check(result); err != nil || !unchanged {
			text, _ := dsl.Meaning(given)
			t.Fatalf("%s: %v; input unchanged: %v", text, err, unchanged)
		}
	}
	if results < 5000 {
		t.Errorf("only %d settings gave a result", results)
	}
}
