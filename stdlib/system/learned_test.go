package system

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// A pendulum's rates fall into two groups. Those of the others do not, so their symplectic steps are implicit.
var equalSteps = map[string]string{
	"rk4":       "integrator = \"rk4\"\nrates = { q = p, p = -sin(q) }",
	"splitting": "integrator = \"symplectic\"\nrates = { q = p, p = -sin(q) }",
	"driven":    "integrator = \"symplectic\"\nrates = { q = p, p = cos(t) - sin(q) }",
	"implicit":  "integrator = \"symplectic\"\nterms = { h = (1 + q * q) * (1 + p * p) / 2 }\nrates = { q = d(h, p), p = -d(h, q) }",
}

func TestEqualStepsAreOfOrderFour(t *testing.T) {
	for name, body := range equalSteps {
		solve := func(step float64) []float64 {
			got := run(t, modelOf(t, "system", fmt.Sprint(body, "\ntolerance = 1e-10\nstates = { q = 1, p = 0.3 }\nmax_step = ", step)), at(0, 0.8, 2.4))
			return append(got["q"], got["p"]...)
		}
		coarse, fine, finest := solve(0.1), solve(0.05), solve(0.025)
		if order := math.Log2(floats.Distance(coarse, fine, 2) / floats.Distance(fine, finest, 2)); !(math.Abs(order-4) < 0.25) {
			t.Errorf("%s has the order %.2f", name, order)
		}
	}
}

func TestEqualStepsMatchAClosedFormAndKeepTheBalance(t *testing.T) {
	times := []float64{0, 0.02, 0.05, 0.06}
	for _, body := range []string{`integrator = "rk4"`, `integrator = "symplectic"`, "integrator = \"rk4\"\nmax_step = 0.007"} {
		got := run(t, modelOf(t, "system", body+"\nstates = { s = 1 }\nrates = { s = t - s }\ninflows = [t]\noutflows = [s]"), at(times...))
		near(t, body, got["s"], each(times, func(t float64) float64 { return t - 1 + 2*math.Exp(-t) }), 1e-8)
		near(t, "balance", got["balance"], make([]float64, 4), 1e-14)
	}
}

func TestOnlySymplecticStepsKeepTheEnergy(t *testing.T) {
	for name, most := range map[string]float64{"rk4": math.Inf(1), "splitting": 1e-4, "implicit": 1e-3} {
		got := run(t, modelOf(t, "system", equalSteps[name]+"\nstates = { q = 1, p = 0 }\nmax_step = 0.3"), at(0, 5000))
		q, p := got["q"][1], got["p"][1]
		drift := math.Abs(p*p/2 - math.Cos(q) + math.Cos(1))
		if name == "implicit" {
			drift = math.Abs((1+q*q)*(1+p*p)/2 - 1)
		}
		if !(drift < most) || name == "rk4" && drift < 0.01 {
			t.Errorf("with %s the energy drifts by %.3g", name, drift)
		}
	}
}

// swings is synthetic data of four states and an input, at uneven times and far from unit scale.
func swings(steps int) *plugins.Dataset {
	times := make([]float64, steps)
	for i := range times {
		times[i] = 3*float64(i) + math.Sin(float64(i))
	}
	data := at(times...)
	for k, name := range []string{"a", "b", "c", "d", "u"} {
		data.Set(plugins.NewVariable(name, []string{"t"}, []int{steps}, each(times, func(t float64) float64 { return float64(1+k) * math.Sin(t/20+float64(k)) })))
	}
	return data
}

// drawn is a learned model with random weights in every layer.
func drawn(t *testing.T, kind, body string, data *plugins.Dataset) *Model {
	t.Helper()
	model, rng := modelOf(t, kind, body+"\nhidden = [3]"), rand.New(rand.NewPCG(5, 6))
	if err := model.Prepare(t.Context(), plugins.FitRequest{Inputs: data, Targets: data}); err != nil {
		t.Fatal(err)
	}
	weights, _ := model.Parameters(t.Context())
	for _, v := range weights.Variables {
		for i := range v.Values {
			v.Values[i] = 0.4 * rng.NormFloat64()
		}
	}
	return model
}

const (
	canonical = "positions = [\"a\", \"b\"]\nmomenta = [\"c\", \"d\"]\n"
	moving    = "positions = [\"a\", \"b\"]\nvelocities = [\"c\", \"d\"]\n"
	three     = "states = [\"a\", \"b\", \"c\"]\n"
)

func TestLearnedModelsHaveTrueGradientsAndSurviveSaving(t *testing.T) {
	for _, c := range [][2]string{
		{"neural_ode", three + "augment = 1\ninputs = [\"u\"]"},
		{"neural_ode", three + `integrator = "rk4"`},
		{"neural_ode", "states = [\"a\"]\nintegrator = \"stiff\""},
		{"hamiltonian", canonical},
		{"hamiltonian", canonical + "separable = true\nmax_step = 1"},
		{"lagrangian", moving},
		{"port_hamiltonian", three + `inputs = ["u"]`},
	} {
		data := swings(4)
		model := drawn(t, c[0], c[1]+"\ntolerance = 1e-10", data)
		last := plugins.NewDataset(plugins.NewVariable("a", []string{"t"}, []int{4}, []float64{0, 0, 1, 1}))
		gradient, _, err := sequence.Pullback(t.Context(), model, data, last, nil, model.threads)
		if err != nil {
			t.Fatal(c, err)
		}
		// One difference along the gradient's signs checks all the weights at once.
		weights, _ := model.Parameters(t.Context())
		move := func(by float64) (loss, slope float64) {
			for _, v := range weights.Variables {
				for i, change := range gradient.Variable(v.Name).Values {
					v.Values[i], slope = v.Values[i]+math.Copysign(by, change)*math.Copysign(1, by), slope+math.Abs(change)
				}
			}
			return floats.Sum(run(t, model, data)["a"][2:]), slope
		}
		above, slope := move(1e-5)
		below, _ := move(-2e-5)
		if want := (above - below) / 2e-5; !(math.Abs(slope/want-1) < 1e-5) {
			t.Errorf("%q has the slope %v, want %v", c, slope, want)
		}
		saved, err := model.Save(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := Type{}.Load(t.Context(), saved, &stagetest.Host{})
		if err != nil {
			t.Fatal(err)
		}
		near(t, "after loading", []float64{floats.Sum(run(t, loaded.(*Model), data)["a"][2:])}, []float64{below}, 1e-13)
	}
}

func TestEnergiesHoldForAnyWeights(t *testing.T) {
	for _, c := range [][2]string{{"hamiltonian", canonical + "max_step = 0.1"}, {"lagrangian", moving}, {"port_hamiltonian", three + `inputs = ["u"]`}} {
		data := swings(30)
		model := drawn(t, c[0], c[1]+"\ntolerance = 1e-11\noutputs = [\"a\", \"energy\"]", data)
		clear(data.Variable("u").Values)
		got := run(t, model, data)
		energy := got["energy"]
		if slices.Max(got["a"])-slices.Min(got["a"]) < 0.1 || got["a"][0] != data.Variable("a").Values[0] {
			t.Errorf("%s does not move from the data's start: %v", c[0], got["a"])
		}
		if c[0] != "port_hamiltonian" {
			near(t, c[0], energy, slices.Repeat(energy[:1], len(energy)), 1e-7)
		} else if slices.Reverse(energy); !slices.IsSorted(energy) || energy[0] == energy[len(energy)-1] {
			t.Errorf("without input the energy does not fall: backwards it is %v", energy)
		}
	}
}
