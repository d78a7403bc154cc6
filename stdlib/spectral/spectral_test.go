package spectral_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/file"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/spectral"
)

var u, v, x, y = sym.Var("u"), sym.Var("v"), sym.Var("x"), sym.Var("y")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// evolution is u_t = rate on [-reach, reach].
func evolution(reach, end float64, rate, initial sym.Expr) *dsl.Problem {
	return &dsl.Problem{Fields: []string{"u"}, Parameters: dsl.NewSettings(),
		Domain:    &dsl.Domain{Space: []dsl.Axis{{Name: "x", Low: -reach, High: reach, Periodic: true}}, Time: &dsl.Axis{Name: "t", High: end}},
		Equations: []dsl.Equation{{Left: sym.D(u, "t"), Right: rate}},
		Initial:   []dsl.Condition{{Field: "u", Equation: dsl.Equation{Left: u, Right: initial}}}}
}

func kdv() *dsl.Problem {
	return evolution(1, 1, sym.Sub(sym.Scale(-0.0025, sym.D(u, "x", "x", "x")), sym.Mul(u, sym.D(u, "x"))), sym.Cos(sym.Scale(math.Pi, x)))
}

func solve(t testing.TB, host *stagetest.Host, p *dsl.Problem, grid *dsl.Settings, more ...any) []float64 {
	return must(host.Run(t.Context(), spectral.Stage{}, append(more, "problem", p, "grid", grid)...)).Dataset.Variable("u").Values
}

func TestPublishedSolutions(t *testing.T) {
	for _, c := range []struct {
		path, field, time string
		problem           *dsl.Problem
		limit             float64
	}{
		{"raissi/KdV.mat", "uu", "tt", kdv(), 1e-7},
		{"raissi/AC.mat", "uu", "tt", evolution(1, 1, sym.Add(sym.Scale(1e-4, sym.D(u, "x", "x")), sym.Scale(5, sym.Sub(u, sym.Mul(u, sym.Square(u))))),
			sym.Mul(sym.Square(x), sym.Cos(sym.Scale(math.Pi, x)))), 1e-6},
		{"deephpms/KS.mat", "usol", "t", evolution(10, 50, sym.Neg(sym.Sum(sym.Mul(u, sym.D(u, "x")), sym.D(u, "x", "x"), sym.D(u, "x", "x", "x", "x"))),
			sym.Neg(sym.Sin(sym.Scale(math.Pi/10, x)))), 1e-6},
	} {
		t.Run(c.path, func(t *testing.T) {
			host := &stagetest.Host{}
			reference := must(host.Run(t.Context(), file.Stage{}, "path", dsl.Path(stagetest.Data(t, "pinn/"+c.path)), "dims", dsl.NewSettings(c.field, []any{"x", c.time}))).Dataset
			times, places := reference.Variable(c.time).Values, reference.Variable("x").Values
			got := solve(t, host, c.problem, dsl.NewSettings("x", dsl.Items(places), "t", dsl.Items(times)))
			want := reference.Variable(c.field).Broadcast([]string{c.time, "x"}, []int{len(times), len(places)}).Values
			if e := floats.Distance(got, want, 2) / floats.Norm(want, 2); !(e < c.limit) {
				t.Errorf("relative error %g", e)
			} else {
				t.Logf("relative error %g", e)
			}
		})
	}
}

func TestFixedStepsAreFourthOrder(t *testing.T) {
	p := evolution(math.Pi, 1, sym.Sub(sym.Scale(0.5, sym.D(u, "x", "x")), sym.Mul(u, sym.D(u, "x"))), sym.Div(sym.Sin(x), sym.Add(sym.Const(2), sym.Cos(x))))
	miss := func(step float64) float64 {
		got := solve(t, &stagetest.Host{}, p, dsl.NewSettings("x", 48.0, "t", []any{1.0}), "step", step)
		for i := range got { // Cole and Hopf's solution
			sine, cosine := math.Sincos(math.Pi * (float64(2*i+1)/48 - 1))
			got[i] -= sine / (2*math.Exp(0.5) + cosine)
		}
		return floats.Norm(got, 2)
	}
	if order := math.Log2(miss(0.04) / miss(0.02)); order < 3.7 || order > 4.3 {
		t.Errorf("order %v", order)
	}
}

// coupled has a batch, a wave, a closure, a derived quantity, and unknowns in every kind of place.
func coupled(t *testing.T, host *stagetest.Host, members int) plugins.Pullback {
	speeds := plugins.NewVariable("speed", []string{"sample"}, []int{members}, floats.Span(make([]float64, members), 1, 2))
	speed := host.AddDataset(plugins.NewDataset(speeds))
	speed.Variable = "speed"
	network := must(host.AddModel(func() (plugins.Model, error) {
		return nn.MLP{}.New(t.Context(), stagetest.WithDefaults(nn.MLP{}, "inputs", []any{"u", "x"}, "hidden", []any{3.0}), host)
	}))
	a, b, c, k := sym.Var("a"), sym.Var("b"), sym.Var("c"), sym.Var("k")
	p := evolution(math.Pi, 0.3, sym.Sum(sym.Mul(a, sym.D(u, "x", "x")), sym.Mul(k, sym.D(u, "y", "y", "t")), sym.D(sym.Var("flux"), "y"), sym.Mul(b, sym.Mul(v, sym.D(u, "x")))),
		sym.Mul(c, sym.Exp(sym.Sin(sym.Add(x, y)))))
	p.Domain.Space = append(p.Domain.Space, dsl.Axis{Name: "y", High: 2 * math.Pi, Periodic: true})
	p.Fields, p.Derived = append(p.Fields, "v"), dsl.NewSettings("energy", sym.Mul(b, sym.Square(sym.D(v, "t"))))
	p.Equations = append(p.Equations, dsl.Equation{Left: sym.D(v, "t", "t"), Right: sym.Add(sym.Mul(sym.Var("speed"), sym.D(v, "y", "y")), sym.Mul(a, u))})
	p.Initial = append(p.Initial, dsl.Condition{Field: "v", Equation: dsl.Equation{Left: v, Right: sym.Cos(y)}}, dsl.Condition{Field: "v", Equation: dsl.Equation{Left: sym.D(v, "t"), Right: sym.Sin(x)}})
	bounds := dsl.Unknown{Low: 0.1, High: 1}
	p.Parameters = dsl.NewSettings("a", bounds, "b", bounds, "c", bounds, "k", bounds, "speed", speed, "flux", network)
	kind := inverse.Type{Method: spectral.Stage{}}
	return must(kind.New(t.Context(), stagetest.WithDefaults(kind, "problem", p, "grid", dsl.NewSettings("x", 6.0, "y", 5.0), "step", 0.06), host)).(plugins.Pullback)
}

// probe readies a model at random parameters, and gives a random linear function of its outputs at random points, with its gradient.
func probe(t *testing.T, model plugins.Pullback) (loss func() float64, parameters, gradient *plugins.Dataset) {
	random, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	draw := func(name string, high float64) *plugins.Variable {
		v := plugins.NewVariable(name, []string{"row"}, []int{4}, nil)
		for i := range v.Values {
			v.Values[i] = high * random.Float64()
		}
		return v
	}
	inputs, seeds := plugins.NewDataset(draw("x", 3), draw("y", 6), draw("t", 0.3), model.Signature().Batch[0]), plugins.NewDataset(draw("u", 1), draw("v", 1), draw("energy", 1))
	must(0, model.Prepare(ctx, plugins.FitRequest{Inputs: inputs, Targets: seeds}))
	parameters = must(model.Parameters(ctx))
	for _, v := range parameters.Variables {
		for i := range v.Values {
			v.Values[i] = 0.2 + 0.5*random.Float64()
		}
	}
	loss = func() (sum float64) {
		must(0, model.SetParameters(ctx, parameters))
		for _, v := range must(model.Predict(ctx, inputs)).Variables {
			sum += floats.Dot(v.Values, seeds.Variable(v.Name).Broadcast(v.Dims, v.Shape).Values)
		}
		return sum
	}
	loss()
	gradient, _, err := model.Pullback(ctx, inputs, seeds)
	return loss, parameters, must(gradient, err)
}

func TestAdjointMatchesFiniteDifferences(t *testing.T) {
	loss, parameters, gradient := probe(t, coupled(t, &stagetest.Host{}, 2))
	stagetest.Differences(parameters, loss, func(name string, i int, want float64) {
		if got := gradient.Variable(name).Values[i]; !(math.Abs(got-want) < 1e-8+1e-7*math.Abs(want)) {
			t.Errorf("%s[%d]: %v, and by differences %v", name, i, got, want)
		}
	})
}

func TestThreadsDoNotChangeTheBits(t *testing.T) {
	for _, members := range []int{2, 35} {
		var results [2][]float64
		for i, cores := range []int{1, 3} {
			loss, _, gradient := probe(t, coupled(t, &stagetest.Host{Cores: cores}, members))
			results[i] = []float64{loss()}
			for _, v := range gradient.Variables {
				results[i] = append(results[i], v.Values...)
			}
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%d members: %v and %v", members, results[0], results[1])
		}
	}
}

func BenchmarkKdV(b *testing.B) {
	for b.Loop() {
		solve(b, &stagetest.Host{}, kdv(), dsl.NewSettings("x", 512.0, "t", 201.0))
	}
}

func TestGradientsOfFieldsThatFollowFromOthers(t *testing.T) {
	a := sym.Var("a")
	screened := dsl.Equation{Left: sym.Sub(v, sym.Mul(a, sym.D(v, "x", "x"))), Right: u}
	evolving := evolution(math.Pi, 0.5, sym.Neg(sym.Mul(v, sym.D(u, "x"))), sym.Sin(x))
	evolving.Fields, evolving.Equations = []string{"u", "v"}, append(evolving.Equations, screened)
	screened.Right = sym.Exp(sym.Mul(a, sym.Sin(x)))
	steady := &dsl.Problem{Domain: &dsl.Domain{Space: evolving.Domain.Space}, Fields: []string{"v"}, Equations: []dsl.Equation{screened}}
	for _, p := range []*dsl.Problem{evolving, steady} {
		p.Parameters = dsl.NewSettings("a", dsl.Unknown{Low: 0.1, High: 1})
		kind, ctx := inverse.Type{Method: spectral.Stage{}}, t.Context()
		model := must(kind.New(ctx, stagetest.WithDefaults(kind, "problem", p, "grid", dsl.NewSettings("x", 32.0)), &stagetest.Host{})).(plugins.Pullback)
		inputs := plugins.NewDataset(plugins.NewCoordinate("x", []float64{1}), plugins.NewScalar("t", 0.5))
		at := func(value float64) float64 {
			must(0, model.SetParameters(ctx, plugins.NewDataset(plugins.NewScalar("a", value))))
			return must(model.Predict(ctx, inputs)).Variable("v").Values[0]
		}
		want := (at(0.4+1e-5) - at(0.4-1e-5)) / 2e-5
		at(0.4)
		gradient, _, err := model.Pullback(ctx, inputs, plugins.NewDataset(plugins.NewVariable("v", []string{"x"}, []int{1}, []float64{1})))
		if got := must(gradient, err).Variable("a").Values[0]; !(math.Abs(got-want) < 1e-7*math.Abs(want)) {
			t.Errorf("%v: %v, and by differences %v", p.Fields, got, want)
		}
	}
}

func BenchmarkAllenCahnPlane(b *testing.B) {
	p := evolution(math.Pi, 0.5, sym.Sum(sym.Scale(0.01, sym.Add(sym.D(u, "x", "x"), sym.D(u, "y", "y"))), u, sym.Neg(sym.Mul(u, sym.Square(u)))), sym.Mul(sym.Sin(x), sym.Cos(y)))
	p.Domain.Space = append(p.Domain.Space, dsl.Axis{Name: "y", High: 2 * math.Pi, Periodic: true})
	for b.Loop() {
		solve(b, &stagetest.Host{}, p, dsl.NewSettings("x", 256.0, "y", 256.0, "t", 2.0), "step", 0.02)
	}
}

func TestThreadsDoNotChangeTheBitsOfALargeGrid(t *testing.T) {
	p := evolution(math.Pi, 0.1, sym.Neg(sym.Mul(u, sym.D(u, "y"))), sym.Sin(sym.Add(x, y)))
	p.Domain.Space = append(p.Domain.Space, dsl.Axis{Name: "y", High: 2 * math.Pi, Periodic: true})
	on := func(cores int) []float64 {
		return solve(t, &stagetest.Host{Cores: cores}, p, dsl.NewSettings("x", 96.0, "y", 96.0, "t", 2.0), "step", 0.02)
	}
	if !slices.Equal(on(1), on(3)) {
		t.Error("the results differ")
	}
}
