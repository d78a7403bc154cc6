package bind_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

const epoch = 1577836800.0

// load binds the first variable of each dataset in a problem on x in [0, 2] m and three days.
func load(adjust func(*dsl.Problem), datasets ...*plugins.Dataset) (*bind.Data, error) {
	host := &stagetest.Host{}
	p := &dsl.Problem{Parameters: dsl.NewSettings(), Units: map[string]string{}, Domain: &dsl.Domain{Space: []dsl.Axis{{Name: "x", High: 2}},
		Time: &dsl.Axis{Name: "t", High: 3}, Epoch: new(epoch), Units: map[string]string{"x": "m", "t": "d"}}}
	for _, dataset := range datasets {
		ref := host.AddDataset(dataset)
		ref.Variable = dataset.Variables[0].Name
		p.Parameters.Set(ref.Variable, ref)
		p.Equations = append(p.Equations, dsl.Equation{Left: sym.Var("u"), Right: sym.Var(ref.Variable)})
	}
	if adjust != nil {
		adjust(p)
	}
	return bind.Load(host, p)
}

func series(name, units string, along *plugins.Variable, values ...float64) *plugins.Dataset {
	return plugins.NewDataset(&plugins.Variable{Name: name, Dims: along.Dims, Shape: along.Shape, Units: units, Values: values}, along)
}

func days(offsets ...float64) *plugins.Variable {
	floats.Scale(86400, offsets)
	floats.AddConst(epoch, offsets)
	time := plugins.NewCoordinate("time", offsets)
	time.Units = plugins.DateUnits
	return time
}

func expect(t *testing.T, want ...float64) func([]float64, error) {
	return func(got []float64, err error) {
		t.Helper()
		if err != nil || !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestDatedSeriesInOtherUnits(t *testing.T) {
	d, err := load(func(p *dsl.Problem) { p.Units["rain"], p.Interpolate = "m/d", map[string]string{"rain": "preceding"} },
		series("rain", "mm/d", days(1, 2, 3), 10, 20, 40), series("stage", "", days(0, 1.5, 3), 0, 3, 0))
	if err != nil {
		t.Fatal(err)
	}
	at := [][]float64{nil, {0.5, 1, 1.25, 3}}
	expect(t, 0.01, 0.01, 0.02, 0.04)(d.Sample("rain", 0, at))
	expect(t, 1, 2, 2.5, 0)(d.Sample("stage", 0, at))
	expect(t, 2, 2, 2, -2)(d.Sample("stage", 0, at, "t"))
	expect(t, 0, 0, 0, 0)(d.Sample("stage", 0, at, "x"))
	expect(t, 1, 1.5, 2)(d.Stamps(), nil)
}

func TestGridsAndDerivativesOfDescendingData(t *testing.T) {
	x, time := plugins.NewCoordinate("x", []float64{200, 150, 50, 0}), days(0, 3)
	x.Units = "cm"
	d, err := load(nil, plugins.NewDataset(plugins.NewVariable("k", []string{"time", "x"}, []int{2, 4}, []float64{4, 2.25, 0.25, 0, 7, 5.25, 3.25, 3}), x, time))
	if err != nil {
		t.Fatal(err)
	}
	axes := [][]float64{{0, 1, 2}, {0, 1}} // k = x^2 + t
	expect(t, 0, 1, 1.25, 2.25, 4, 5)(d.OnGrid("k", 0, axes))
	expect(t, 0, 0, 2, 2, 4, 4)(d.OnGrid("k", 0, axes, "x"))
	expect(t, 2, 2, 2, 2, 2, 2)(d.OnGrid("k", 0, axes, "x", "x"))
}

func TestBatchesAndSumsAreMatchedByCoordinate(t *testing.T) {
	along := plugins.NewCoordinate
	d, err := load(func(p *dsl.Problem) { p.Forms = map[string]dsl.Form{"s": {Kind: "sum", Over: "well"}} },
		series("a", "", along("case", []float64{1, 2}), 10, 20), series("b", "", along("case", []float64{2, 1}), 200, 100),
		series("rate", "", along("well", []float64{0, 1, 2}), 5, 6, 7))
	if err != nil || !slices.Equal(d.Dims, []string{"case"}) || d.Length("well") != 3 {
		t.Fatal(d, err)
	}
	expect(t, 200)(d.Sample("b", 1, make([][]float64, 2)))
	expect(t, 7)(d.Sample(dsl.Component("rate", 2), 1, make([][]float64, 2)))
}

func TestMistakes(t *testing.T) {
	x := func(values ...float64) *plugins.Variable { return plugins.NewCoordinate("x", values) }
	for want, dataset := range map[string]*plugins.Dataset{
		`units = { k = "m" }`:          series("k", "m", x(0, 2), 1, 2),
		"does not cover":               series("k", "", x(0, 0.1), 1, 2),
		"not reach t = 3 (2020-01-04)": series("k", "", days(0, 1, 2), 1, 2, 3),
		"gap at or beside x = 1.5":     series("k", "", x(0, 1, 2), 1, 2, math.NaN()),
	} {
		d, err := load(nil, dataset)
		if err == nil {
			_, err = d.OnGrid("k", 0, [][]float64{{0.5, 1, 1.5}, {0}})
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "k = ") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
