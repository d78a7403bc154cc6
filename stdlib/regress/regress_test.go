package regress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func requestOf(y []float64, xs ...[]float64) plugins.FitRequest {
	r := plugins.FitRequest{Inputs: plugins.NewDataset(), Targets: plugins.NewDataset(column("y", y)), TargetPorts: plugins.Ports("y")}
	for j, x := range xs {
		r.Inputs.Set(column(fmt.Sprint("x", j), x))
	}
	r.InputPorts = plugins.Ports(r.Inputs.Names()...)
	return r
}

func column(name string, values []float64) *plugins.Variable {
	return plugins.NewVariable(name, []string{"row"}, []int{len(values)}, values)
}

func targetOf(r plugins.FitRequest) []float64 { return r.Targets.Variables[0].Values }

// friedman is Friedman's first problem, in which only five inputs matter.
func friedman(n, d int, noise float64) plugins.FitRequest {
	rng, x, y := seeded.New(n), make([][]float64, d), make([]float64, n)
	for i := range y {
		for j := range x {
			x[j] = append(x[j], rng.Float64())
		}
		y[i] = 10*math.Sin(math.Pi*x[0][i]*x[1][i]) + 20*math.Pow(x[2][i]-0.5, 2) + 10*x[3][i] + 5*x[4][i] + noise*rng.NormFloat64()
	}
	return requestOf(y, x...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fitted is the model as a fresh process would load it.
func fitted(t testing.TB, kind Type, cores int, r plugins.FitRequest, settings ...any) *Model {
	t.Helper()
	host := &stagetest.Host{Cores: cores}
	m := kind.declared(stagetest.WithDefaults(kind, settings...), host)
	if err := m.Fit(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	return must(kind.Load(t.Context(), must(m.Save(t.Context())), host)).(*Model)
}

func predicted(t testing.TB, m *Model, r plugins.FitRequest) []float64 {
	return must(m.Predict(t.Context(), r.Inputs)).Variables[0].Values
}

func rmse(a, b []float64) float64 { return floats.Distance(a, b, 2) / math.Sqrt(float64(len(a))) }

func TestRidgeShrinksTheWeightedLine(t *testing.T) {
	x, y, weights := []float64{0, 1, 2, 5}, []float64{1, 4, 4, 12}, []float64{1, 3, 0.5, 2}
	r := requestOf(y, x)
	r.Weights = column("weights", weights)
	_, slope := stat.LinearRegression(x, y, weights, false)
	for _, penalty := range []float64{0, 3} {
		want := stat.Mean(y, weights) + slope*4/(4+penalty)*(5-stat.Mean(x, weights))
		if got := predicted(t, fitted(t, ridgeType(), 1, r, "penalty", penalty), r)[3]; math.Abs(got-want) > 1e-12 {
			t.Errorf("penalty %v: %v, want %v", penalty, got, want)
		}
	}
}

func TestLikelihoodGradient(t *testing.T) {
	r, like := friedman(60, 5, 1), column("", make([]float64, 60))
	e := examples{x: table(columnsOf(r.InputPorts, r.Inputs, like), plugins.Positions(60)), y: mat.NewDense(60, 1, targetOf(r)), weights: floats.Span(make([]float64, 60), 0.5, 1.5)}
	for _, kernel := range []covariance{squaredExponential, "matern52", "matern32", "exponential"} {
		l := likelihood{&gaussian{Kernel: kernel}, e, compute.NewPool(func() int { return 1 })}
		logs, got := []float64{0.1, -0.3, 0.5, 1, 0, -3}, make([]float64, 6)
		l.cost(logs, got)
		if want := fd.Gradient(nil, func(x []float64) float64 { return l.cost(x, nil) }, logs, &fd.Settings{Formula: fd.Central}); !floats.EqualApprox(got, want, 1e-6) {
			t.Errorf("%s: %v, want %v", kernel, got, want)
		}
	}
}

func TestGaussianVariancesAreCalibrated(t *testing.T) {
	train, test := friedman(300, 6, 1), friedman(1000, 6, 1)
	for _, exact := range []float64{300, 0} {
		m := fitted(t, GaussianProcess(), 1, train, "exact_points", exact, "inducing_points", 120.0, "tuning_points", 200.0)
		means, variances, score := predicted(t, m, test), must(m.Variances(t.Context(), test.Inputs)).Variables[0].Values, 0.0
		for i, y := range targetOf(test) {
			score += (y - means[i]) * (y - means[i]) / variances[i] / 1000
		}
		if miss := rmse(means, targetOf(test)); miss > 1.25 || math.Abs(score-1) > 0.25 {
			t.Errorf("exact up to %v: the error is %v with a noise of 1, and its square is %v of the variance", exact, miss, score)
		}
	}
}

func TestGaussianFindsShortWaves(t *testing.T) {
	wave := func(n int) plugins.FitRequest {
		x, y := floats.Span(make([]float64, n), 1e6, 1e6+60), make([]float64, n)
		for i := range y {
			y[i] = 1e-5 * math.Sin(x[i])
		}
		return requestOf(y, x)
	}
	if miss := rmse(predicted(t, fitted(t, GaussianProcess(), 1, wave(100)), wave(77)), targetOf(wave(77))); miss > 1e-8 {
		t.Errorf("the error is %v", miss)
	}
}

func TestEveryRegressor(t *testing.T) {
	for _, kind := range Types() {
		t.Run(kind.Schema().Type, func(t *testing.T) {
			kind, r := kind.(Type), friedman(220, 5, 1)
			if !slices.Equal(predicted(t, fitted(t, kind, 1, r), r), predicted(t, fitted(t, kind, 3, r), r)) {
				t.Error("the result depends on the threads")
			}
			x := []float64{0, 1, 2, 3, 4, 5}
			want := predicted(t, fitted(t, kind, 1, requestOf([]float64{1, 2, 4, 3}, x[:4])), requestOf(x, x))
			spoilt := requestOf([]float64{1, 2, 4, 3, math.NaN(), 1e9}, x)
			spoilt.Weights = column("weights", []float64{2, 2, 2, 2, 2, 0})
			if got := predicted(t, fitted(t, kind, 1, spoilt), spoilt); !slices.Equal(got, want) {
				t.Errorf("a gap or a weight of zero counted: %v, want %v", got, want)
			}
			twice := requestOf(slices.Repeat([]float64{0, 10}, 20), slices.Repeat([]float64{7}, 40))
			twice.Weights = column("weights", slices.Repeat([]float64{1, 9}, 20))
			if got := predicted(t, fitted(t, kind, 1, twice), twice)[0]; got < 8.5 || got > 10 {
				t.Errorf("0 of weight 1 and 10 of weight 9 gave %v", got)
			}
			for _, flat := range []plugins.FitRequest{requestOf([]float64{3}, x[:1]), requestOf([]float64{3, 3, 3}, x[:3], x[:3])} {
				if got := predicted(t, fitted(t, kind, 1, flat), flat)[0]; !(math.Abs(got-3) < 1e-9) {
					t.Errorf("a constant 3 gave %v", got)
				}
			}
		})
	}
}

const scikitLearn = `
import json, sys
import numpy as np
from sklearn import ensemble, gaussian_process, linear_model, svm
from sklearn.gaussian_process.kernels import Matern
x, new, (y,) = (np.array(v) for v in json.load(sys.stdin))
x, new = ((v.T - x.mean(1)) / x.std(1) for v in (x, new))
models = {
    "ridge": linear_model.Ridge(30),
    "process": gaussian_process.GaussianProcessRegressor(Matern(2, nu=2.5), alpha=0.05, optimizer=None),
    "forest": ensemble.RandomForestRegressor(200, min_samples_leaf=5, random_state=0),
    "linear": svm.LinearSVR(epsilon=0.1, tol=1e-7, max_iter=10**6, random_state=0),
    "kernel": svm.SVR(),
}
print(json.dumps({k: list(m.fit(x, (y - y.mean()) / y.std()).predict(new) * y.std() + y.mean()) for k, m in models.items()}))
`

func TestAgainstScikitLearn(t *testing.T) {
	command, train, test := exec.Command(stagetest.Python(t), "-c", scikitLearn), friedman(400, 6, 1), friedman(500, 6, 0)
	like := func(r plugins.FitRequest) [][]float64 {
		return columnsOf(r.InputPorts, r.Inputs, r.Targets.Variables[0])
	}
	command.Stdin = bytes.NewReader(must(json.Marshal([][][]float64{like(train), like(test), {targetOf(train)}})))
	var theirs map[string][]float64
	if err := json.Unmarshal(must(command.Output()), &theirs); err != nil {
		t.Fatal(err)
	}
	// The targets' deviation is 5. Forests differ by their draws, and scikit-learn's kernel machine has no penalty on its intercept.
	for _, c := range []struct {
		name      string
		kind      Type
		settings  []any
		tolerance float64
	}{
		{"ridge", ridgeType(), []any{"penalty", 30.0}, 1e-10},
		{"process", GaussianProcess(), []any{"kernel", "matern52", "length", 2.0, "noise", 0.05}, 1e-6},
		{"process", GaussianProcess(), []any{"kernel", "matern52", "length", 2.0, "noise", 0.05, "exact_points", 0.0}, 1e-5},
		{"forest", forestType(), nil, 0.3},
		{"linear", supportVectorType(), []any{"kernel", linear}, 0.02},
		{"kernel", supportVectorType(), nil, 0.02},
	} {
		ours := predicted(t, fitted(t, c.kind, 1, train, c.settings...), test)
		apart, miss, theirMiss := rmse(ours, theirs[c.name]), rmse(ours, targetOf(test)), rmse(theirs[c.name], targetOf(test))
		if t.Logf("%s: %.2g apart, with errors of %.4g and %.4g", c.name, apart, miss, theirMiss); !(apart < c.tolerance && miss < 1.02*theirMiss) {
			t.Fail()
		}
	}
}

func BenchmarkFit(b *testing.B) {
	for _, c := range []struct {
		kind     Type
		n, d     int
		settings []any
	}{{GaussianProcess(), 2000, 10, nil}, {forestType(), 6000, 20, nil}, {supportVectorType(), 6000, 20, []any{"kernel", linear}}} {
		b.Run(c.kind.name, func(b *testing.B) {
			train, test := friedman(c.n, c.d, 1), friedman(1000, c.d, 0)
			var m *Model
			for b.Loop() {
				m = fitted(b, c.kind, 2, train, c.settings...)
			}
			b.ReportMetric(rmse(predicted(b, m, test), targetOf(test)), "held-out-rmse")
		})
	}
}

func TestAProcessWithATrendFollowsItBeyondTheData(t *testing.T) {
	x, y := floats.Span(make([]float64, 200), -10, 10), make([]float64, 200)
	for i := range y {
		y[i] = 3*x[i] + math.Cos(2*x[i])
	}
	got := predicted(t, fitted(t, GaussianProcess(), 1, requestOf(y, x), "trend", linear), requestOf([]float64{0, 0}, []float64{0.05, 100}))
	if math.Abs(got[0]-0.15-math.Cos(0.1)) > 1e-4 || math.Abs(got[1]-300) > 1 {
		t.Errorf("3x + cos 2x is %v at 0.05 and 100", got)
	}
}
