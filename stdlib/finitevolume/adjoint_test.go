package finitevolume_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/finitevolume"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/nn"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var kind = inverse.Type{Method: finitevolume.Stage{}}

// reader keeps the settings of a spec's model.
type reader struct{ settings *dsl.Settings }

func (*reader) Schemas(string) []*dsl.Schema { return []*dsl.Schema{kind.Schema()} }

func (r *reader) Resolve(instance *dsl.Instance) (*dsl.Handle, error) {
	r.settings = instance.Settings
	return &dsl.Handle{Address: instance.Address, Key: instance.Address}, nil
}

// modelOf poses a problem with the unknowns a, b and c. With closure, law is a network of u and x.
// With series, rain is a series that jumps, with two members.
func modelOf(t *testing.T, domain, pde, settings string, closure, series bool) plugins.Pullback {
	path, host := filepath.Join(t.TempDir(), "main.hcl"), &stagetest.Host{}
	must(0, os.WriteFile(path, []byte("domain \"d\" {\n"+domain+"\n}\npde \"p\" {\ndomain = domain.d\n"+
		"parameters = { a = unknown(0.1, 1), b = unknown(0.1, 1), c = unknown(0.1, 1), law = 0, rain = 0 }\n"+pde+
		"\n}\nmodel \"finite_volume\" \"m\" {\nproblem = pde.p\n"+settings+"\n}\n"), 0o666))
	spec, diags := dsl.Load(path)
	found := &reader{}
	if _, more := spec.Evaluate(dsl.Options{}, found); append(diags, more...).HasErrors() {
		t.Fatal(diags, more)
	}
	p := dsl.Get[*dsl.Problem](found.settings, "problem")
	if closure {
		p.Parameters.Set("law", must(host.AddModel(func() (plugins.Model, error) {
			return nn.MLP{}.New(t.Context(), stagetest.WithDefaults(nn.MLP{}, "inputs", []any{"u", "x"}, "hidden", []any{2.0, 2.0}), host)
		})))
	}
	if series {
		rain := host.AddDataset(plugins.NewDataset(plugins.NewVariable("t", []string{"t"}, []int{4}, []float64{0, 0.23, 0.61, 1}),
			plugins.NewVariable("rain", []string{"site", "t"}, []int{2, 4}, []float64{1, 0, 2, 1, 0.5, 1, 0, 2})))
		rain.Variable, p.Interpolate = "rain", map[string]string{"rain": "preceding"}
		p.Parameters.Set("rain", rain)
	}
	return must(kind.New(t.Context(), found.settings, host)).(plugins.Pullback)
}

// checkGradient compares the adjoint with central differences, for a random linear function of the outputs at random points.
func checkGradient(t *testing.T, model plugins.Pullback) {
	random, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	draw := func(ports []plugins.Port) *plugins.Dataset {
		drawn := plugins.NewDataset()
		for _, port := range ports {
			v := plugins.NewVariable(port.Name, []string{"row"}, []int{6}, nil)
			for i := range v.Values[1:] { // the last is zero: the start, and a corner
				v.Values[i] = random.Float64()
			}
			drawn.Set(v)
		}
		return drawn
	}
	inputs, seeds := draw(model.Signature().Inputs), draw(model.Signature().Outputs)
	for _, v := range seeds.Variables {
		floats.AddConst(0.5, v.Values)
	}
	inputs.Variables = append(inputs.Variables, model.Signature().Batch...)
	must(0, model.Prepare(ctx, plugins.FitRequest{Inputs: inputs, Targets: seeds}))
	parameters := must(model.Parameters(ctx))
	for _, v := range parameters.Variables {
		for i := range v.Values {
			v.Values[i] = 0.2 + 0.5*random.Float64()
		}
	}
	loss := func() (sum float64) {
		must(0, model.SetParameters(ctx, parameters))
		for _, v := range must(model.Predict(ctx, inputs)).Variables {
			sum += floats.Dot(v.Values, seeds.Variable(v.Name).Broadcast(v.Dims, v.Shape).Values)
		}
		return sum
	}
	loss()
	gradient, _, err := model.Pullback(ctx, inputs, seeds)
	must(0, err)
	worst := 0.0
	stagetest.Differences(parameters, loss, func(name string, i int, want float64) {
		got := gradient.Variable(name).Values[i]
		miss := math.Abs(got-want) / (0.01 + math.Abs(want))
		if worst = max(worst, miss); !(miss < 1e-6) || want == 0 {
			t.Errorf("%s[%d]: %v, and by differences %v", name, i, got, want)
		}
	})
	t.Logf("largest relative difference %.2g", worst)
}

func TestAdjointMatchesFiniteDifferences(t *testing.T) {
	const (
		line, square, time = "space = { x = [0, 1] }\n", "space = { x = [0, 1], y = [0, 1] }\n", "time = [0, 1]\n"
		one                = "fields = [\"u\"]\n"
		burgers            = one + `equations = [d(u, t) + a * u * d(u, x) == 0.02 * b * d(u, x, x) + rain]
			initial = [u == 1 + c * sin(5 * x)]
			derived = { flux = b * d(u, x) }
			boundary { conditions = [dn(u) + u == 1 + a * t] }`
		stiff = one + `equations = [d(u, t) == 300 * a * d(u, x, x) + b * cos(t)]
			initial = [u == c * x]
			boundary { conditions = [dn(u) == -0.01 * u] }`
	)
	for _, c := range []struct {
		name, domain, pde, settings string
		closure, series             bool
	}{
		{name: "zones and a well in a shape", domain: square + "shape = difference(box([0, 0], [1, 1]), disc([0.6, 0.5], 0.2))", settings: "grid = { x = 12, y = 11 }",
			pde: one + `equations = [div((x < 0.4 ? a : b) * grad(u)) == delta(x - 0.3 * c, y - 0.7)]
			derived = { q = (x < 0.4 ? a : b) * d(u, x) }
			boundary {
			  on = "disc"
			  conditions = [b * dn(u) == c - u]
			}
			boundary { conditions = [u == c * y] }`},
		{name: "tensor, periodic and pinned", domain: square + `periodic = ["y"]`, settings: "grid = { x = 7, y = 6 }",
			pde: one + `equations = [div(dot([[1, a / 2], [a / 2, 1]], grad(u))) == b * sin(2 * pi * y) + x]
			boundary { conditions = [dn(u) == c] }
			boundary {
			  at = { x = 0.3, y = 0.6 }
			  conditions = [u == c * c]
			}`},
		{name: "plate", domain: square, settings: "grid = { x = 6, y = 7 }",
			pde: one + `equations = [laplacian(laplacian(u)) == 100 * a]
			boundary { conditions = [u == b * x, dn(u) == c * u] }`},
		{name: "steady front", domain: square, settings: "grid = { x = 9, y = 8 }",
			pde: one + `equations = [dot([1, a], grad(u)) == 0.01 * b * laplacian(u)]
			boundary { conditions = [u == tanh(5 * (y - c)) + x] }`},
		{name: "steady closure", domain: line, settings: "grid = { x = 12 }", closure: true,
			pde: one + `equations = [d(exp(law) * d(u, x), x) == a * u - 1]
			boundary { conditions = [exp(law) * dn(u) + b * pow(u, 3) + u == c * x] }`},
		{name: "euler", domain: line + time, pde: burgers, settings: "grid = { x = 12 }\nscheme = \"euler\"\nstep = 0.01"},
		{name: "runge_kutta", domain: line + time, pde: burgers, settings: "grid = { x = 12 }\nscheme = \"runge_kutta\"\nstep = 0.02", series: true},
		{name: "backward_euler", domain: line + time, pde: burgers, settings: "grid = { x = 12 }\nscheme = \"backward_euler\"\nstep = 0.1"},
		{name: "a change of scheme", domain: line + time, pde: stiff, settings: "grid = { x = 12 }"},
		{name: "a nonlinear store", domain: line + time, settings: "grid = { x = 8 }\nstep = 0.2", closure: true, series: true,
			pde: one + `equations = [d(u + a * u * u * u, t) == d((1 + u * u) * d(u, x), x) + law]
			initial = [u == c * x]
			boundary { conditions = [dn(u) == b * rain] }`},
		{name: "a wave and a field with no rate", domain: line + time, settings: "grid = { x = 8 }\nstep = 0.2",
			pde: `fields = ["u", "w"]
			equations = [d(u, t, t) == a * d(u, x, x) + w, b * d(w, x, x) == u]
			initial = [u == c * x, d(u, t) == a]
			boundary { conditions = [u == c * x, w == b] }`},
		{name: "no space", domain: time, settings: "grid = {}\nscheme = \"runge_kutta\"\nstep = 0.1", pde: one + "equations = [d(u, t) == a * u * (b - u)]\ninitial = [u == c]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			checkGradient(t, modelOf(t, c.domain, c.pde, c.settings, c.closure, c.series))
		})
	}
}

// The states of this march take more than the memory set aside for checkpoints.
func TestAdjointThroughCheckpoints(t *testing.T) {
	checkGradient(t, modelOf(t, "space = { x = [0, 1] }\ntime = [0, 1]", `fields = ["u"]
		equations = [d(u, t) == 1e-5 * a * d(u, x, x) + b * u * (1 - u)]
		initial = [u == c + 0.1 * sin(100 * x)]
		boundary { conditions = [dn(u) == 0] }`, "grid = { x = 2000 }\nscheme = \"euler\"\nstep = 0.002", false, false))
}
