package derive

import (
	"encoding/json"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

var (
	gap    = math.NaN()
	object = dsl.NewSettings
)

func list(items ...any) []any { return items }

func derive(t *testing.T, data *plugins.Dataset, pairs ...any) (*plugins.Dataset, error) {
	host := &stagetest.Host{}
	result, err := host.Run(t.Context(), Stage{}, append(pairs, "from", list(host.AddDataset(data)))...)
	if err != nil {
		return nil, err
	}
	return result.Dataset, nil
}

// expect derives, and compares one variable.
func expect(t *testing.T, data *plugins.Dataset, name string, want []float64, pairs ...any) *plugins.Variable {
	t.Helper()
	derived, err := derive(t, data, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	got := derived.Variable(name)
	if !slices.EqualFunc(got.Values, want, func(a, b float64) bool {
		return math.Abs(a-b) <= 1e-12*(1+math.Abs(b)) || math.IsNaN(a) && math.IsNaN(b)
	}) {
		t.Errorf("%s = %v, want %v", name, got.Values, want)
	}
	return got
}

func refuse(t *testing.T, data *plugins.Dataset, message string, pairs ...any) {
	t.Helper()
	if _, err := derive(t, data, pairs...); err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want an error with %q", err, message)
	}
}

func record(unit string, stamps, values []float64) *plugins.Dataset {
	data := plugins.NewDataset(plugins.NewCoordinate("time", stamps), plugins.NewVariable("v", []string{"time"}, []int{len(values)}, values))
	data.Variables[0].Units, data.Variables[1].Units = plugins.DateUnits, unit
	return data
}

func days(numbers ...float64) []float64 {
	for i := range numbers {
		numbers[i] *= day
	}
	return numbers
}

// ones is a record of 1 at every step, from the start of one year to that of another.
func ones(unit string, from, to int, next func(time.Time) time.Time) *plugins.Dataset {
	var stamps []float64
	for at := time.Date(from, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < to; at = next(at) {
		stamps = append(stamps, seconds(at))
	}
	return record(unit, stamps, slices.Repeat([]float64{1}, len(stamps)))
}

func daily(at time.Time) time.Time   { return at.AddDate(0, 0, 1) }
func monthly(at time.Time) time.Time { return at.AddDate(0, 1, 0) }

func TestSumsOfRatesAreAmounts(t *testing.T) {
	years := list(object("every", "year", "statistic", "sum"))
	for _, next := range []func(time.Time) time.Time{daily, monthly} {
		if v := expect(t, ones("mm/d", 1967, 1970, next), "v", []float64{365, 366, 365}, "resample", years); v.Units != "mm" {
			t.Errorf("the units are %q", v.Units)
		}
	}
	expect(t, ones("cfs", 2001, 2002, daily), "v", []float64{365 * day * 0.028316846592}, "resample", years)
	expect(t, ones("kg m-2 s-1", 2001, 2002, daily), "v", []float64{365 * day}, "aggregate", list(object("over", list("time"), "statistic", "sum")))
	refuse(t, ones("mm", 2001, 2002, daily), "an amount in each step or a level", "resample", list(object("every", "year")))
}

func TestRatesPerMonthOrYearFollowTheCalendar(t *testing.T) {
	years := list(object("every", "year", "statistic", "sum"))
	for _, next := range []func(time.Time) time.Time{daily, monthly} {
		expect(t, ones("mm/month", 1999, 2001, next), "v", []float64{12, 12}, "resample", years)
	}
	expect(t, ones("mm/yr", 1999, 2002, func(at time.Time) time.Time { return at.AddDate(1, 0, 0) }), "v", []float64{1, 1, 1}, "resample", years)
}

func TestALoggerThatSpeedsUpIsWeightedByTime(t *testing.T) {
	// Every six hours, but twice as often during a storm. The last day lacks its second half.
	data := record("mm/h", days(0, 0.25, 0.5, 0.75, 1, 1.25, 1.375, 1.5, 1.75, 2, 2.125, 2.25, 2.375, 3, 3.25),
		[]float64{1, 1, 1, 1, 1, 5, 5, 1, 1, 1, 1, 1, 1, 1, 1})
	expect(t, data, "v", []float64{24, 48, gap, gap}, "resample", list(object("every", "day", "statistic", "sum")))
	expect(t, data, "v", []float64{1, 2, gap, gap}, "resample", list(object("every", "day")))
	total := list(object("over", list("time"), "statistic", "sum"))
	refuse(t, data, "needs even steps", "aggregate", total)
	expect(t, record("mm", days(0, 1, 2, 4), []float64{1, 1, 1, 1}), "v", []float64{gap}, "aggregate", total)
}

func TestIncompleteIntervalsAreGaps(t *testing.T) {
	data := ones("", 2019, 2021, daily)
	waterYears := func(more ...any) []any {
		return list(object(append(more, "every", "year", "origin", "2000-10-01", "statistic", "sum")...))
	}
	expect(t, data, "v", []float64{gap, 366, gap}, "resample", waterYears())
	expect(t, data, "v", []float64{273, 366, gap}, "resample", waterYears("coverage", 0.7))
	refuse(t, data.Take("time", slices.Delete(plugins.Positions(731), 400, 401)), "no interval is complete", "resample", waterYears())
	refuse(t, data, "shorter than the steps", "resample", list(object("every", "6 hours")))

	atEnd := list(object("every", "day", "stamp", "end", "statistic", "sum"))
	expect(t, record("", days(0.5, 1, 1.5, 2), []float64{1, 2, 4, 8}), "v", []float64{3, 12}, "resample", atEnd)
}

func TestACalendarWithoutLeapDaysIsComplete(t *testing.T) {
	data := ones("", 2020, 2021, daily).Take("time", slices.Delete(plugins.Positions(366), 59, 60))
	data.Variable("time").Attrs = map[string]string{"calendar": "noleap"}
	expect(t, data, "v", []float64{90, 91, 92, 92}, "resample", list(object("every", "quarter", "statistic", "sum")))
}

func TestResamplingAgreesWithPandas(t *testing.T) {
	const script = `
import json, numpy as np, pandas as pd
index = pd.date_range("1967-12-30 05:00", periods=9000, freq="3h")
series = pd.Series(np.random.default_rng(0).normal(size=9000), index)
cases = {}
for every, rule in {"day": "D", "week": "W-MON", "month": "MS", "year": "YS", "12 h": "12h"}.items():
    groups = series.resample(rule, closed="left", label="left")
    for name in "mean sum min max median count first last p90".split():
        cases[every + "," + name] = (groups.quantile(0.9) if name == "p90" else groups.agg(name)).tolist()
print(json.dumps({"Times": [at.timestamp() for at in index], "Values": series.tolist(), "Cases": cases}))`
	output, err := exec.Command(stagetest.Python(t), "-c", script).Output()
	var truth struct {
		Times, Values []float64
		Cases         map[string][]float64
	}
	if err != nil || json.Unmarshal(output, &truth) != nil || len(truth.Cases) == 0 {
		t.Fatal(err, string(output))
	}
	for name, want := range truth.Cases {
		every, statistic, _ := strings.Cut(name, ",")
		t.Run(name, func(t *testing.T) {
			expect(t, record("", truth.Times, truth.Values), "v", want, "resample", list(object("every", every, "statistic", statistic, "coverage", 0.0)))
		})
	}
}

func TestFill(t *testing.T) {
	data := record("", days(0, 1, 2, 4, 5, 6, 7, 8, 9, 10), []float64{gap, 1, gap, 4, gap, gap, gap, gap, 9, gap})
	expect(t, data, "v", []float64{gap, 1, 2, 3, 4, gap, gap, gap, gap, 9, gap}, "fill", object("v", "linear"))
	expect(t, data, "v", []float64{gap, 1, 1, 1, 4, 4, 4, 4, 4, 9, 9}, "fill", object("v", "previous"), "max_gap", 4.0)
	expect(t, data, "v", []float64{1, 1, 1, 4, 4, gap, gap, gap, gap, 9, 9}, "fill", object("v", "nearest"))
	expect(t, data, "v", []float64{0, 1, 0, 0, 4, 0, 0, 0, 0, 9, 0}, "fill", object("v", 0.0))
	if !math.IsNaN(data.Variable("v").Values[0]) || len(data.Variable("time").Values) != 10 {
		t.Error("the input was changed")
	}
	// The ends of January, February, April and May of 1970.
	expect(t, record("", days(30, 58, 119, 150), []float64{1, 2, 4, 5}), "time", days(30, 58, 89, 119, 150), "fill", object("v", "linear"))
}

func TestLagFollowsTimeAndNotRows(t *testing.T) {
	data := record("", days(5, 0, 1, 2, 4), []float64{15, 10, 11, 12, 14})
	lags := object("v", list(1.0, -1.0))
	expect(t, data, "v_lag1", []float64{10, 11, gap}, "lag", lags)
	expect(t, data, "v_lead1", []float64{12, gap, 15}, "lag", lags)
	refuse(t, record("", days(0, 1, 2, 2.5, 3.5), make([]float64, 5)), "needs even steps", "lag", lags)
}

func states() *plugins.Dataset {
	return plugins.NewDataset(plugins.NewCoordinate("t", []float64{float64(float32(0.1)), 0.5}),
		&plugins.Variable{Name: "site", Dims: []string{"site"}, Shape: []int{2}, IsText: true, Text: []string{"01", "02"}},
		plugins.NewVariable("state", []string{"t", "component", "site"}, []int{2, 2, 2}, []float64{0, 1, 2, 3, 4, 5, 6, 7}))
}

func TestSelectAndIndex(t *testing.T) {
	if v := expect(t, states(), "t", []float64{0.5}, "select", object("t", 0.5)); !v.Coordinate || len(v.Dims) > 0 {
		t.Errorf("t is %+v, not a scalar coordinate", v)
	}
	expect(t, states(), "state", []float64{3, 2}, "select", object("t", 0.1, "component", 1.0, "site", list("02", "01")))
	expect(t, states(), "state", []float64{0, 1, 2, 3}, "select", object("t", object("to", 0.1)))
	refuse(t, states(), "the nearest are", "select", object("t", 0.3))
	refuse(t, states(), `no site "2"`, "select", object("site", "2"))

	variables := object("a", sym.Add(sym.Var("state"), sym.Var(`z["02"]`)), "z", sym.Var("state[1]"))
	expect(t, states(), "a", []float64{3, 4, 5, 6, 11, 12, 13, 14}, "variables", variables)
	refuse(t, states(), "runs from 0 to 1", "variables", object("z", sym.Var("state[2]")))
	refuse(t, states(), "none is left", "variables", object("z", sym.Var("state[0][0]")))
	refuse(t, states(), "names a dimension", "variables", object("component", sym.Var("state")))
	refuse(t, states(), "would both be called", "rename", object("state", "t"))
}

func TestUnitsOfExpressions(t *testing.T) {
	data := record("degC", days(0), []float64{20})
	data.Set(&plugins.Variable{Name: "base", Units: "degC", Values: []float64{5}})
	v, base := sym.Var("v"), sym.Var("base")
	for want, e := range map[float64]sym.Expr{293.15: sym.Max(v, sym.Zero), 15: sym.Sub(v, base), 293: sym.Add(v, sym.Const(273))} {
		expect(t, data, "w", []float64{want}, "variables", object("w", e), "units", object("w", "K"))
	}
}

func TestAggregate(t *testing.T) {
	data := plugins.NewDataset(plugins.NewCoordinate("lat", []float64{0, 60}), plugins.NewCoordinate("member", []float64{1, 2}),
		plugins.NewVariable("v", []string{"lat", "member"}, []int{2, 2}, []float64{3, 4, 6, gap}))
	over := func(more ...any) []any { return list(object(append(more, "over", list("lat"))...)) }
	expect(t, data, "v", []float64{4.5, 4}, "aggregate", over())
	expect(t, data, "v", []float64{9, gap}, "aggregate", over("statistic", "sum"))
	expect(t, data, "v", []float64{6, 8}, "aggregate", over("statistic", "sum", "weights", sym.Scale(2, sym.Less(sym.Var("lat"), sym.One))))
	expect(t, data, "v", []float64{math.Sqrt(7.0 / 3)}, "aggregate", list(object("over", list("member", "lat"), "statistic", "std")))
	data.Variable("lat").Units = "degrees_north"
	expect(t, data, "v", []float64{4, 4}, "aggregate", over())
}

func TestRegrid(t *testing.T) {
	data := record("", days(0, 1, 2, 3), []float64{0, 10, 20, 70})
	expect(t, data, "v", []float64{0, 15, 70}, "regrid", object("time", 3.0))
	expect(t, data, "v", []float64{5, 45}, "regrid", object("time", list("1970-01-01 12:00", "1970-01-03 12:00")), "interpolate", object("v", "mean"))
	refuse(t, data, "beyond the data", "regrid", object("time", list("1970-01-05")))
}
