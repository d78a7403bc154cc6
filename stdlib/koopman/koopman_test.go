package koopman

import (
	"encoding/json"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/train"
)

func times(count int, step float64) *plugins.Variable {
	return plugins.NewCoordinate("t", floats.Span(make([]float64, count), 0, step*float64(count-1)))
}

func series(name string, values []float64) *plugins.Variable {
	return plugins.NewVariable(name, []string{"t"}, []int{len(values)}, values)
}

// fitted is a trained model, with what is needed to predict with it.
type fitted struct {
	*plugins.Result
	t     *testing.T
	host  *stagetest.Host
	model dsl.Ref
}

func fit(t *testing.T, kind Type, data *plugins.Dataset, settings []any, training ...any) *fitted {
	t.Helper()
	f := &fitted{t: t, host: &stagetest.Host{}}
	model, err := f.host.AddModel(func() (plugins.Model, error) {
		return kind.New(t.Context(), stagetest.WithDefaults(kind, settings...), f.host)
	})
	if err == nil {
		f.Result, err = f.host.Run(t.Context(), train.Stage{}, append([]any{"model", model, "data", []any{f.host.AddDataset(data)}}, training...)...)
	}
	if err == nil {
		f.model, err = f.host.AddModel(func() (plugins.Model, error) { return kind.Load(t.Context(), f.Model, f.host) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fitted) predict(variables ...*plugins.Variable) (*plugins.Result, error) {
	return f.host.Run(f.t.Context(), predict.Stage{}, "model", f.model, "data", []any{f.host.AddDataset(plugins.NewDataset(variables...))})
}

// forecasts checks a state's prediction from some data.
func (f *fitted) forecasts(want *plugins.Variable, tolerance float64, variables ...*plugins.Variable) {
	f.t.Helper()
	result, err := f.predict(variables...)
	if err != nil {
		f.t.Fatal(err)
	}
	if miss := floats.Distance(result.Dataset.Variable(want.Name).Broadcast(want.Dims, want.Shape).Values, want.Values, 2) / floats.Norm(want.Values, 2); !(miss < tolerance) {
		f.t.Errorf("the forecast of %s is out by %v", want.Name, miss)
	}
}

func (f *fitted) has(want []complex128, tolerance float64) {
	f.t.Helper()
	var got []complex128
	for _, entry := range f.Values["eigenvalues"].([]any) {
		got = append(got, complex(entry.(map[string]any)["real"].(float64), entry.(map[string]any)["imag"].(float64)))
	}
	worst := 0.0
	for _, value := range want {
		nearest := math.Inf(1)
		for _, other := range got {
			nearest = min(nearest, cmplx.Abs(other-value))
		}
		worst = max(worst, nearest)
	}
	if f.t.Logf("eigenvalues within %.2g", worst); len(got) != len(want) || worst > tolerance {
		f.t.Errorf("got the eigenvalues %v, want %v", got, want)
	}
}

func TestEigenvaluesAgreeWithPyDMD(t *testing.T) {
	folder := t.TempDir()
	formattest.Run(t, folder, "pydmd_spectra.py")
	var cases map[string]struct {
		Snapshots, Eigenvalues [][]float64
		Control                []float64
	}
	if text, err := os.ReadFile(filepath.Join(folder, "cases.json")); err != nil || json.Unmarshal(text, &cases) != nil || len(cases) != 10 {
		t.Fatal("the cases cannot be read", err)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			u := plugins.NewVariable("u", []string{"t", "x"}, []int{len(c.Snapshots), len(c.Snapshots[0])}, slices.Concat(c.Snapshots...))
			kind, data, settings := exact, plugins.NewDataset(times(len(c.Snapshots), 0.1), u), []any{"states", []any{"u"}}
			switch name {
			case "rank":
				settings = append(settings, "rank", 9.0)
			case "delays":
				settings = append(settings, "rank", 4.0, "delays", 10.0)
			case "orthogonal", "symmetric", "skew_symmetric":
				settings = append(settings, "rank", 4.0, "constraint", name)
			case "circulant", "tridiagonal":
				settings = append(settings, "constraint", name)
			case "control":
				data.Set(series("force", c.Control))
				settings = append(settings, "inputs", []any{"force"})
			case "extended":
				data = plugins.NewDataset(data.Variables[0], series("a", u.Take("x", []int{0}).Values), series("b", u.Take("x", []int{1}).Values))
				kind, settings = extended, []any{"states", []any{"a", "b"}, "degree", 2.0}
			}
			var want []complex128
			for _, parts := range c.Eigenvalues {
				want = append(want, complex(parts[0], parts[1]))
			}
			fit(t, kind, data, settings).has(want, 1e-8)
		})
	}
}

// heat is explicit steps of diffusion on a ring, from random states.
func heat(samples, steps, points int) *plugins.Variable {
	rng, u := rand.New(rand.NewPCG(1, uint64(samples))), plugins.NewVariable("u", []string{"sample", "t", "x"}, []int{samples, steps, points}, nil)
	for at := range u.Values {
		if x := at % points; at/points%steps == 0 {
			u.Values[at] = rng.NormFloat64()
		} else {
			last := u.Values[at-x-points:]
			u.Values[at] = 0.6*last[x] + 0.2*(last[(x+1)%points]+last[(x+points-1)%points])
		}
	}
	return u
}

func TestDiffusionOnARing(t *testing.T) {
	const points = 32
	var want []complex128
	for k := range points {
		want = append(want, complex(0.6+0.4*math.Cos(2*math.Pi*float64(k)/points), 0))
	}
	unseen := heat(2, 20, points)
	first := plugins.NewVariable("u", []string{"sample", "x"}, []int{2, points}, unseen.Take("t", []int{0}).Values)
	// Without a constraint it takes many trajectories; with the right one, a single step.
	for _, f := range []*fitted{
		fit(t, exact, plugins.NewDataset(times(4, 1), heat(40, 4, points)), []any{"states", []any{"u"}}),
		fit(t, exact, plugins.NewDataset(times(2, 1), heat(1, 2, points)), []any{"states", []any{"u"}, "constraint", "circulant"}),
	} {
		f.has(want, 1e-9)
		f.forecasts(unseen, 1e-9, times(20, 1), first)
		if mode := f.Dataset.Variable("u_real").Values[:points]; math.Abs(math.Abs(floats.Sum(mode))/floats.Norm(mode, 2)-math.Sqrt(points)) > 1e-6 {
			t.Errorf("the steady mode is %v, and should be level", mode)
		}
		for want, variables := range map[string][]*plugins.Variable{
			"takes steps of 1":        {times(20, 0.5), first},
			"needs those same points": {times(20, 1), heat(1, 20, 16)},
			"where it has a gap":      {times(20, 1), first.Take("sample", []int{plugins.Gap})},
		} {
			if _, err := f.predict(variables...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got the error %v, want one with %q", err, want)
			}
		}
	}
}

// oscillator is a damped rotation that a force drives, seen through a curved lens if bend is not zero.
func oscillator(steps int, bend float64, seed uint64) (a, b, force *plugins.Variable) {
	rng, z := rand.New(rand.NewPCG(seed, 2)), complex(0.5, 0)
	a, b, force = series("a", make([]float64, steps)), series("b", make([]float64, steps)), series("force", make([]float64, steps))
	for i := range steps {
		a.Values[i], b.Values[i], force.Values[i] = 1e-3*real(z), 1e4*(imag(z)+bend*real(z)*real(z)), rng.NormFloat64()
		z = turn*z + complex(0.15*force.Values[i], 0)
	}
	return a, b, force
}

var turn = cmplx.Rect(0.95, 0.3)

func TestControlsAndUnits(t *testing.T) {
	for kind, c := range map[Type]struct{ bend, tolerance float64 }{exact: {0, 1e-9}, learned: {0.5, 0.03}} {
		a, b, force := oscillator(600, c.bend, 1)
		var training []any
		if kind == learned {
			training = []any{"window", 16.0, "optimizer", []any{dsl.NewSettings("method", "broyden", "steps", 400.0)}}
		}
		f := fit(t, kind, plugins.NewDataset(times(600, 0.1), a, b, force), []any{"states", []any{"a", "b"}, "inputs", []any{"force"}}, training...)
		f.has([]complex128{turn, cmplx.Conj(turn)}, c.tolerance/10)
		a, b, force = oscillator(100, c.bend, 2)
		known := slices.Repeat([]int{plugins.Gap}, 100)
		known[0] = 0
		f.forecasts(b, c.tolerance, times(100, 0.1), a.Take("t", known), b.Take("t", known), force)
	}
}

func TestDelaysFindAStandingWave(t *testing.T) {
	t0, level := times(50, 0.1), series("level", make([]float64, 50))
	for i, at := range t0.Values {
		level.Values[i] = math.Cos(3 * at)
	}
	f := fit(t, exact, plugins.NewDataset(t0, level), []any{"states", []any{"level"}, "delays", 5.0}, "period", []any{0.0, 2.0})
	f.has([]complex128{cmplx.Rect(1, 0.3), cmplx.Rect(1, -0.3)}, 1e-9)
	f.forecasts(level, 1e-9, t0, level)
}
