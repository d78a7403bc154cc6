package system

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

var catchmentModels = []string{"gr4j", "cemaneige", "cemaneige_gr4j", "hbv", "exp_hydro", "xinanjiang"}

// trial is a model on data with its parameters free, some rows of each, and the sum of squares of one output as its loss.
type trial struct {
	*testing.T
	layout *sequence.Layout
	scan   compute.Scan
}

func newTrial(t *testing.T, model *Model, data *plugins.Dataset, rows int, spec compute.ScanSpec, options compute.Options) trial {
	t.Helper()
	layout, err := sequence.NewLayout(data)
	if err != nil {
		t.Fatal(err)
	}
	g, parameters := graph.New(), map[string]sym.Expr{}
	for _, bound := range model.bounds {
		parameters[bound.Name] = g.Parameter(graph.Shape{Rows: rows, Cols: 1})
		spec.Trained = append(spec.Trained, parameters[bound.Name])
	}
	outputs, err := model.Build(g, layout.Inputs(g, model.Signature().Inputs), parameters)
	if err != nil {
		t.Fatal(err)
	}
	spec.Lanes, spec.Outputs, spec.Sums = layout.Lanes(), outputs, []sym.Expr{sym.Square(outputs[0])}
	scan, err := compute.CompileScan(g, spec, options)
	if err != nil {
		t.Fatal(err)
	}
	return trial{t, layout, scan}
}

func (t trial) loss(parameters []float64) (total float64) {
	pool := compute.NewPool(func() int { return 1 })
	defer pool.Close()
	err := t.layout.Sweep(t.Context(), t.scan, t.layout.Lanes(), func() { t.scan.Run(pool, parameters) }, func(slot, _ int) { total += t.scan.Sum(0, slot) })
	if err != nil {
		t.Fatal(err)
	}
	return total
}

func (t trial) output(index int) []float64 {
	values := make([]float64, t.layout.Steps)
	t.scan.Output(index, 0, values)
	return values
}

// slope is the derivative of the loss by a number that it reads, by central differences.
func (t trial) slope(parameters []float64, of *float64) float64 {
	centre := *of
	step := 1e-6 * max(math.Abs(centre), 0.01)
	*of = centre + step
	above := t.loss(parameters)
	*of = centre - step
	below := t.loss(parameters)
	*of = centre
	return (above - below) / (2 * step)
}

func (t trial) checkGradient(what string, parameters []float64, tolerance float64) {
	t.Helper()
	t.loss(parameters)
	got, want := slices.Clone(t.scan.Gradient()), make([]float64, len(parameters))
	for i := range want {
		want[i] = t.slope(parameters, &parameters[i])
	}
	near(t, what, got, want, tolerance)
}

func draw(bounds []plugins.Bound, rows int, share func() float64) (values []float64) {
	for _, bound := range bounds {
		for range rows {
			values = append(values, bound.Low+share()*(bound.High-bound.Low))
		}
	}
	return values
}

func TestModelsHaveTrueGradientsAndKeepTheirWater(t *testing.T) {
	const components = 3
	data, rng := daily(weather(400)), rand.New(rand.NewPCG(3, 4))
	for _, kind := range catchmentModels {
		model := modelOf(t, kind, "")
		model.outputs = []string{map[bool]string{true: "liquid", false: "q"}[kind == "cemaneige"], balanceName}
		double := newTrial(t, model, data, components, compute.ScanSpec{}, compute.Options{})
		single := newTrial(t, model, data, components, compute.ScanSpec{}, compute.Options{Single: true})
		double.checkGradient(kind, draw(model.bounds, components, func() float64 { return 0.1 + 0.8*rng.Float64() }), 1e-3)
		for range 20 { // at the corners of the bounds, where stores run dry or brim over
			corner := draw(model.bounds, components, func() float64 { return float64(rng.IntN(2)) })
			for _, trial := range []trial{double, single} {
				if total := trial.loss(corner) + floats.Sum(trial.scan.Gradient()); total-total != 0 {
					t.Fatalf("%s at %v has the gradient %v", kind, corner, trial.scan.Gradient())
				}
			}
			near(t, kind+" balance", double.output(1), make([]float64, 400), 1e-5)
		}
	}
}

func TestComponentsAreAveraged(t *testing.T) {
	model, data := modelOf(t, "gr4j", `outputs = ["q"]`), daily(weather(100))
	both, one := newTrial(t, model, data, 2, compute.ScanSpec{}, compute.Options{}), newTrial(t, model, data, 1, compute.ScanSpec{}, compute.Options{})
	both.loss([]float64{200, 700, 1, -2, 50, 120, 1.2, 4.5})
	want := make([]float64, 100)
	for _, set := range [][]float64{{200, 1, 50, 1.2}, {700, -2, 120, 4.5}} {
		one.loss(set)
		floats.AddScaled(want, 0.5, one.output(0))
	}
	near(t, "q", both.output(0), want, 1e-12)
}

func TestGradientsStayFiniteWhereValuesAre(t *testing.T) {
	data := daily(map[string][]float64{"x": {0, 2, 0, 3}, "y": {-1, 0, 4, 1e4}})
	for _, formula := range []string{
		"sqrt(a * x)", "pow(a * x, 0.3)", "pow(a * x, a)", "pow(a * x, 1.5)", "pow(a * x, 0.25)", "x > 0 ? a / x : a", "y > 0 ? a * sqrt(y * a) : 0",
		"y <= 0 ? 1 : a * log(a * y)", "min(1, a / x)", "y < 10 ? exp(a * y) : a", "x > 0 ? (y > 0 ? a / (x * y) : 1 / (a * x)) : a", "hypot(a * x, x)",
	} {
		model := modelOf(t, "system", "inputs = [\"x\", \"y\"]\nparameters = { a = unknown(0, 1) }\nfluxes = { f = "+formula+" }")
		trial, tape := newTrial(t, model, data, 1, compute.ScanSpec{}, compute.Options{}), sym.NewTape(sym.Vars("a", "x", "y"), model.formulas["f"])
		trial.checkGradient(formula, []float64{0.6}, 1e-6)
		trial.loss([]float64{0.6})
		for i, got := range trial.output(0) {
			near(t, formula, []float64{got}, tape.Eval(0.6, data.Variable("x").Values[i], data.Variable("y").Values[i]), 1e-13)
		}
	}
}

func TestBranchesMayShareATermWithALagOrAFirstValue(t *testing.T) {
	model := modelOf(t, "system", `inputs = ["x"]
		states = { s = x > 0 ? log(x) : 0 }
		fluxes = { f = q > 0.1 ? 1 / x : 7 }
		next = { s = s > 5 ? log(x) : s }
		lag "q" {
			of = x > 0 ? 1 / x : 0
			steps = 1
			weights = 1
		}`)
	got := run(t, model, daily(map[string][]float64{"x": {2, 0}}))
	near(t, "f and s", append(got["f"], got["s"]...), []float64{0.5, 7, math.Ln2, math.Ln2}, 1e-14)
}

func TestAReplacedFluxDrivesTheStores(t *testing.T) {
	model := modelOf(t, "system", `inputs = ["x"]
		states = { s = 8 }
		fluxes = { out = s / 2, twice = 2 * out }
		next = { s = s + x - out }`)
	g := graph.New()
	outputs, stores, err := model.Wire(g, map[string]sym.Expr{"x": sym.One}, nil, map[string]sym.Expr{"out": sym.Const(3)})
	if err != nil {
		t.Fatal(err)
	}
	scan, err := compute.CompileScan(g, compute.ScanSpec{Lanes: 1, Outputs: []sym.Expr{sym.Add(outputs[1], outputs[2]), stores["s"]}, Sums: outputs[:1]}, compute.Options{})
	if err != nil {
		t.Fatal(err)
	}
	layout, _ := sequence.NewLayout(daily(map[string][]float64{"x": {0, 0, 0}}))
	trial := trial{t, layout, scan}
	near(t, "replaced", slices.Concat([]float64{trial.loss(nil)}, trial.output(0), trial.output(1)), []float64{9, 12, 10, 8, 8, 6, 4}, 0)
}

func TestASavedModelPredictsTheSame(t *testing.T) {
	data := daily(weather(60))
	for _, kind := range catchmentModels {
		model := modelOf(t, kind, "")
		if model.Signature().Ready {
			t.Errorf("%s is ready before it is fitted", kind)
		}
		if err := model.SetParameters(t.Context(), plugins.NewDataset(plugins.NewScalar(model.bounds[0].Name, model.bounds[0].High))); err != nil {
			t.Fatal(err)
		}
		saved, err := model.Save(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := Type{}.Load(t.Context(), saved, &stagetest.Host{})
		if err != nil {
			t.Fatal(err)
		}
		if fmt.Sprint(run(t, model, data)) != fmt.Sprint(run(t, loaded.(*Model), data)) || !loaded.Signature().Ready {
			t.Errorf("%s is not the same once loaded", kind)
		}
	}
}

func TestMistakes(t *testing.T) {
	const store = "states = { s = 1 }\n"
	const lag = store + "next = { s = s }\nlag \"q\" {\nof = s\n"
	for body, want := range map[string]string{
		store + "next = { s = s - outflo }\nfluxes = { outflow = s }": `no input, parameter, state or flux "outflo". Did you mean "outflow"?`,
		store + "next = { z = s }":                                    `no state "z"`,
		store:                                                         "the state s has no entry in next",
		store + "next = { s = s }\nrates = { s = s }":                 "not both",
		store + "rates = { s = d(s, t) }":                             "a system has no d()",
		store + "next = { s = s }\nstart = 0":                         "only with rates",
		store + "next = { s = s }\nfluxes = { s = 2 }":                "s is already declared in states",
		store + "next = { s = unknown(0, 1) }":                        "Only parameters and states may be unknown",
		store + "next = { s = s }\noutputs = [\"ss\"]":                `no state or flux "ss"`,
		store + "next = { s = s }\nunits = { s = \"furlongs\" }":      "furlongs",
		store + "next = { s = s }\nunits = { z = \"m\" }":             `flux "z"`,
		"states = { s = f }\nnext = { s = s }\nfluxes = { f = s }":    "may use only parameters and inputs, not s",
		"fluxes = { a = b + 1, b = c, c = 2 * a }":                    "a -> b -> c -> a",
		"":                                   "the system gives nothing",
		lag + "steps = 3\n}":                 "needs either cumulative or weights",
		lag + "steps = s\nweights = 1\n}":    "from 1 to 2000 steps",
		lag + "steps = 3\nweights = q\n}":    "q -> q",
		lag + "steps = 3\nweights = agee\n}": `"agee"`,
	} {
		if _, err := declare("system", body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %s", body, err, want)
		}
	}
}
