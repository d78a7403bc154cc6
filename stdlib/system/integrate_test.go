package system

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

func at(times ...float64) *plugins.Dataset {
	return plugins.NewDataset(plugins.NewCoordinate("t", times))
}

func withLanes(data *plugins.Dataset, name string, values ...float64) *plugins.Dataset {
	data.Set(plugins.NewVariable(name, []string{"lane"}, []int{len(values)}, values))
	return data
}

func each(times []float64, f func(t float64) float64) (values []float64) {
	for _, t := range times {
		values = append(values, f(t))
	}
	return values
}

func eachIntegrator(t *testing.T, test func(t *testing.T, setting string)) {
	for _, name := range []string{explicit, stiff} {
		t.Run(name, func(t *testing.T) { test(t, fmt.Sprintf("integrator = %q\n", name)) })
	}
}

func TestIntegratorsMatchClosedForms(t *testing.T) {
	times := []float64{0.3, 0.31, 2, 2.000001, 9}
	eachIntegrator(t, func(t *testing.T, integrator string) {
		for _, tolerance := range []float64{1e-5, 1e-10} {
			got := run(t, modelOf(t, "system", integrator+fmt.Sprint("tolerance = ", tolerance)+`
				start = 0
				states = { x = 1, v = 0, n = 0.1, forced = 0, late = 0 }
				rates = { x = v, v = -4 * x, n = n * (1 - n), forced = cos(t) - forced, late = t > 1 ? 2 : 0 }
				fluxes = { energy = v * v + 4 * x * x }`), at(times...))
			for name, f := range map[string]func(float64) float64{
				"x":      func(t float64) float64 { return math.Cos(2 * t) },
				"n":      func(t float64) float64 { return 1 / (1 + 9*math.Exp(-t)) },
				"forced": func(t float64) float64 { return (math.Cos(t) + math.Sin(t) - math.Exp(-t)) / 2 },
				"late":   func(t float64) float64 { return 2 * max(t-1, 0) },
				"energy": func(float64) float64 { return 4 },
			} {
				near(t, name, got[name], each(times, f), 30*tolerance)
			}
		}
	})
}

func TestAJumpFromRestIsCrossedInSinglePrecision(t *testing.T) {
	eachIntegrator(t, func(t *testing.T, integrator string) {
		model := modelOf(t, "system", integrator+"states = { y = 0 }\nrates = { y = t > 0.7 ? 2 : 0 }")
		trial := newTrial(t, model, at(0, 1, 2), 1, compute.ScanSpec{}, compute.Options{Single: true})
		trial.loss(nil)
		near(t, "y", trial.output(0), []float64{0, 0.6, 2.6}, 1e-4)
	})
}

func TestATankRunsDry(t *testing.T) {
	model := modelOf(t, "system", "states = { tank = 1 }\nrates = { tank = -sqrt(max(tank, 0)) }")
	near(t, "tank", run(t, model, at(0, 1, 2, 9))["tank"], []float64{1, 0.25, 0, 0}, 1e-6)
}

func TestOneStepHasTheMethodsOrder(t *testing.T) {
	eachIntegrator(t, func(t *testing.T, integrator string) {
		model := modelOf(t, "system", integrator+"tolerance = 0.1\nattempts = 1\nstates = { y = 0.5, z = 2 }\nrates = { y = -t * y * y, z = t * y * z }")
		miss := func(h float64) float64 { // y = 2 / (3 + t^2), and y z = 1
			got := run(t, model, at(1, 1+h))
			return math.Hypot(got["y"][1]-2/(3+(1+h)*(1+h)), got["z"][1]-(3+(1+h)*(1+h))/2)
		}
		if order, want := math.Log2(miss(0.04)/miss(0.02)), methods[model.settings.Text("integrator")].order+1; math.Abs(order-want) > 0.4 {
			t.Errorf("the error of a step has the order %.2f, want %v", order, want)
		}
	})
}

// The figures are those that Hairer and Wanner give for Robertson's reactions.
func TestTheStiffIntegratorSolvesWhatTheExplicitOneRefuses(t *testing.T) {
	const reactions = `start = 0
		states = { a = 1, b = 0, c = 0 }
		rates = { a = -0.04 * a + 1e4 * b * c, b = 0.04 * a - 1e4 * b * c - 3e7 * b * b, c = 3e7 * b * b }
		`
	got := run(t, modelOf(t, "system", reactions+"tolerance = 1e-9\nintegrator = \"stiff\""), at(40, 1e11))
	near(t, "a and b", []float64{got["a"][0], got["b"][0] * 1e5, got["a"][1] * 1e8}, []float64{0.7158270687, 0.9185534765, 2.083340150}, 1e-4)
	if _, err := modelOf(t, "system", reactions).Predict(t.Context(), at(40)); err == nil || !strings.Contains(err.Error(), `set integrator = "stiff"`) {
		t.Errorf("the explicit integrator gave %v", err)
	}
}

func TestLanesTakeTheirOwnSteps(t *testing.T) {
	eachIntegrator(t, func(t *testing.T, integrator string) {
		model := modelOf(t, "system", integrator+"inputs = [\"k\"]\nstart = 0\nstates = { y = 1 }\nrates = { y = k * y * y }")
		solve := func(rates ...float64) []float64 {
			outputs, err := sequence.Predict(t.Context(), model, withLanes(at(0.5, 1, 7), "k", rates...), model.threads)
			if err != nil {
				t.Fatal(err)
			}
			return outputs.Variables[0].Values
		}
		alone, together := solve(-1), solve(-1, -1e3, 1e300, math.NaN())
		if !slices.Equal(alone, together[:3]) || slices.ContainsFunc(together[6:], func(y float64) bool { return y == y }) {
			t.Errorf("alone %v, and together %v", alone, together)
		}
		near(t, "fast decay", together[3:6], []float64{1. / 501, 1. / 1001, 1. / 7001}, 1e-8)
	})
}

// Long attempts drive the tank below zero, where its rate is NaN.
func TestGradientsThroughAdaptiveSteps(t *testing.T) {
	eachIntegrator(t, func(t *testing.T, integrator string) {
		model := modelOf(t, "system", integrator+`inputs = ["rain", "size"]
			tolerance = 1e-11
			parameters = { k = unknown(0, 5) }
			states = { tank = unknown(0, 5) }
			fluxes = { q = k * sqrt(tank) / size }
			rates = { tank = rain - q }
			inflows = [rain]
			outflows = [q]`)
		data := withLanes(at(3, 6, 6.5, 12), "size", 1, 3)
		rain := []float64{0.5, 2, 0, 0.7}
		data.Set(plugins.NewVariable("rain", []string{"t"}, []int{4}, rain))
		trial, parameters := newTrial(t, model, data, 2, compute.ScanSpec{Sensitive: []string{"rain"}}, compute.Options{}), []float64{1.5, 1.1, 2, 3}
		trial.checkGradient("by parameters", parameters, 1e-4)
		near(t, "balance", trial.output(2), make([]float64, 4), 1e-12)
		trial.loss(parameters)
		first, second := trial.output(3), make([]float64, 4)
		trial.scan.Output(3, 1, second)
		near(t, "by rain", []float64{first[1] + second[1]}, []float64{trial.slope(parameters, &rain[1])}, 1e-4)
	})
}

func TestIntegratorsInSeriesBesideAnOrdinaryState(t *testing.T) {
	g := graph.New()
	rate, later := g.Parameter(graph.Scalar), g.Given(1)
	count := g.State(1, sym.Zero)
	g.SetNext(count, sym.Add(count, sym.One))
	// The second is declared first, and wired to the first afterwards.
	second, _ := modelOf(t, "system", "inputs = [\"u\"]\nstates = { z = 0 }\nrates = { z = u }").Build(g, map[string]sym.Expr{"u": later}, nil)
	first, _ := modelOf(t, "system", "start = 0\ntolerance = 1e-10\nparameters = { k = unknown(0, 2) }\nstates = { y = 1 }\nrates = { y = -k * y }").Build(g, nil, map[string]sym.Expr{"k": rate})
	outputs, _ := g.Replace(map[sym.Expr]sym.Expr{later: first[0]}, second[0], count)
	scan, err := compute.CompileScan(g, compute.ScanSpec{Lanes: 1, Outputs: outputs, Sums: outputs[:1], Trained: []sym.Expr{rate}}, compute.Options{})
	if err != nil {
		t.Fatal(err)
	}
	layout, _ := sequence.NewLayout(at(1, 2))
	trial, e := trial{t, layout, scan}, math.Exp(-1)
	near(t, "total, slope and count", slices.Concat([]float64{trial.loss([]float64{1})}, scan.Gradient(), trial.output(1)), []float64{2*e + e*e, -2*e - 2*e*e, 0, 1}, 1e-8)
}
