package coupling

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/system"
)

// called hides a network's graph, as a plugin does.
type called struct{ plugins.Trainable }

func (c called) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (_, _ *plugins.Dataset, _ error) {
	return pointwise.Pullback(ctx, c.Trainable.(plugins.Differentiable), inputs, sensitivity, plugins.PortNames(c.Signature().Inputs), func() int { return 1 })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPullbackMatchesFiniteDifferences(t *testing.T) {
	ctx, host, rng := t.Context(), &stagetest.Host{}, rand.New(rand.NewPCG(1, 2))
	model := func(kind plugins.Type, hide bool, pairs ...any) dsl.Ref {
		return must(host.AddModel(func() (plugins.Model, error) {
			model, err := kind.(plugins.ModelType).New(ctx, stagetest.WithDefaults(kind, pairs...), host)
			if hide {
				model = called{model.(plugins.Trainable)}
			}
			return model, err
		}))
	}
	mlp := func(hide bool, output string, inputs ...any) dsl.Ref {
		return model(nn.MLP{}, hide, "inputs", inputs, "outputs", []any{output}, "hidden", []any{3.0})
	}
	v := sym.Var
	bucket := model(system.Type{}, false, "inputs", []any{"rain"}, "parameters", dsl.NewSettings("k", dsl.Unknown{Low: 0.1, High: 0.5}), "states", dsl.NewSettings("store", 1.0),
		"fluxes", dsl.NewSettings("q", sym.Mul(v("k"), v("store"))), "next", dsl.NewSettings("store", sym.Sub(sym.Add(v("store"), v("rain")), v("q"))))
	lstm := model(nn.RecurrentTypes()[0], false, "inputs", []any{"rain", "slope"}, "outputs", []any{"q"}, "hidden", 4.0)
	part := func(name string, model dsl.Ref, pairs ...any) any {
		return dsl.NewSettings(append(pairs, "name", name, "model", model)...)
	}
	wired := dsl.NewSettings
	cases := map[string][]any{
		"between networks": {part("a", mlp(false, "y", "rain")), part("b", mlp(true, "y", "x", "slope"), "inputs", wired("x", sym.Square(v("a.y")))),
			part("c", mlp(false, "q", "x", "z"), "inputs", wired("x", v("b.y"), "z", v("a.y")))},
		"around an LSTM":      {part("a", mlp(true, "y", "slope")), part("b", lstm, "inputs", wired("slope", v("a.y"))), part("c", mlp(true, "q", "x"), "inputs", wired("x", v("b.q")))},
		"a static parameter":  {part("a", mlp(true, "k", "slope")), part("b", bucket, "parameters", v("a"))},
		"read after warm-up":  {part("a", mlp(true, "k", "rain")), part("b", bucket, "parameters", v("a"))},
		"a dynamic parameter": {part("a", mlp(true, "k", "rain")), part("b", bucket, "parameters", v("a"), "dynamic", []any{"k"})},
	}
	random := func(name string, dims []string, shape ...int) *plugins.Variable {
		variable := plugins.NewVariable(name, dims, shape, nil)
		for i := range variable.Values {
			variable.Values[i] = rng.Float64()
		}
		return variable
	}
	both := []string{"site", "time"}
	data := must(period.Select(dsl.NewSettings("warmup", 2.0), plugins.NewDataset(random("rain", both, 3, 6), random("slope", both[:1], 3), plugins.NewCoordinate("time", []float64{0, 1, 2, 3, 4, 5}))))
	weights := plugins.NewDataset(random("q", both, 3, 6))
	for name, parts := range cases {
		t.Run(name, func(t *testing.T) {
			c := must(Type{form: general}.New(ctx, dsl.NewSettings("part", parts), host)).(plugins.Pullback)
			if err := c.Prepare(ctx, plugins.FitRequest{Inputs: data, Targets: weights, InputPorts: c.Signature().Inputs, TargetPorts: plugins.Ports("q")}); err != nil {
				t.Fatal(err)
			}
			gradients, _, err := c.Pullback(ctx, data, weights)
			if err != nil {
				t.Fatal(err)
			}
			for _, parameter := range must(c.Parameters(ctx)).Variables {
				at := func(change float64) float64 {
					moved := *parameter
					moved.Values = slices.Clone(parameter.Values)
					moved.Values[0] += change
					if err := c.SetParameters(ctx, plugins.NewDataset(&moved)); err != nil {
						t.Fatal(err)
					}
					return floats.Dot(must(c.Predict(ctx, data)).Variable("q").Values, weights.Variables[0].Values)
				}
				want := (at(1e-5) - at(-1e-5)) / 2e-5
				if at(0); want == 0 || math.Abs(gradients.Variable(parameter.Name).Values[0]-want) > 1e-7 {
					t.Errorf("%s: %v, want %v", parameter.Name, gradients.Variable(parameter.Name).Values[0], want)
				}
			}
		})
	}
}
