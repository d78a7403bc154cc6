package operator

import (
	"context"
	"errors"
	"math"
	"math/cmplx"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serial() int { return 1 }

// noise is five samples of random fields, and a model for them with large random weights.
func noise(architecture Architecture, periodic []string, grid ...int) (*model, *samples) {
	random, data := seeded.New(1), plugins.NewDataset()
	for _, name := range []string{"a", "b", "u", "v"} {
		v := plugins.NewVariable(name, []string{"sample", "x", "y", "z"}[:len(grid)+1], append([]int{5}, grid...), nil)
		for i := range v.Values {
			v.Values[i] = 1 + 3*random.NormFloat64()
		}
		data.Set(v)
	}
	data.Variable("u").Values[3] = math.NaN()
	m := &model{config: config{Architecture: architecture, Inputs: plugins.Ports("a", "b"), Outputs: plugins.Ports("u", "v"), Modes: []int{3}, Width: 16, Depth: 2, Periodic: periodic}, threads: serial}
	laid := must(m.prepare(stagetest.WithDefaults(Stage{}), data))
	for i := range m.weights {
		m.weights[i] = 0.3 * random.NormFloat64()
	}
	return m, laid
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	for i, grid := range [][]int{{13}, {7, 6}, {5, 3, 4}, {13}, {23, 25}, {5, 3, 4}} {
		m, data := noise([]Architecture{FNO, DeepONet}[i/3], []string{"x"}[:i%2], grid...)
		data.lines[0].step *= 0.9 // as if first fitted on another grid, which makes the cells unequal
		// Five samples in three slots make a full chunk and a partial one.
		job, pool := task{data: data, training: plugins.Positions(5), batch: 3, slopes: i > 0}, compute.NewPool(serial)
		o, size := must(newObjective[float64](&m.config, job, pool)), len(m.weights)
		gradient, other := make([]float64, size), make([]float64, size)
		must(o.Evaluate(m.weights, gradient, 0))
		w, deep := m.layout(), m.deepLayout()
		cuts, layers := []int{0, w.pointwise, size - w.modes*w.perMode, size}, append(w.layers, w.last)
		if m.Architecture == DeepONet {
			cuts, layers = []int{deep.bias, size}, append(deep.branch, deep.trunk...)
		}
		for _, d := range layers {
			cuts = append(cuts, d.matrix, d.bias)
		}
		slices.Sort(cuts)
		random := seeded.New(2)
		for part := range len(cuts) - 1 {
			direction := make([]float64, size)
			for j := cuts[part]; j < cuts[part+1]; j++ {
				direction[j] = random.NormFloat64()
			}
			const h = 1e-6
			at := func(step float64) float64 {
				return must(o.Evaluate(floats.AddScaledTo(make([]float64, size), m.weights, step, direction), other, 0))
			}
			if got, want := floats.Dot(gradient, direction), (at(h)-at(-h))/(2*h); want == 0 || !(math.Abs(got-want) < 1e-8+1e-6*math.Abs(want)) {
				t.Errorf("grid %v, weights from %d: the slope is %g, and by differences %g", grid, cuts[part], got, want)
			}
		}
		must(must(newObjective[float32](&m.config, job, pool)).Evaluate(m.weights, other, 0))
		if apart := floats.Distance(gradient, other, 2) / floats.Norm(gradient, 2); !(apart < 1e-4) {
			t.Errorf("grid %v: float32 is %g from float64", grid, apart)
		}
	}
}

func TestSpectrumIsTheFourierSum(t *testing.T) {
	m, data := noise(FNO, []string{"y"}, 7, 5, 6)
	net := must(newFNO[float64](&m.config, data, 1, compute.NewPool(serial)))
	net.setWeights(m.weights)
	net.forward([]int{0}, func(int) {})
	field, spectrum := net.slots[0].sample[net.values[0].Offset:], net.spectra
	for _, kx := range []float64{0, 1, 2} {
		for _, ky := range []float64{-2, -1, 0, 1, 2} {
			for _, kz := range []float64{-2, -1, 0, 1, 2} {
				var want complex128
				for p := range data.points {
					turns := kx*float64(p/30)/7/1.25 + ky*float64(p/6%5)/5 + kz*float64(p%6)/6/1.25
					want += cmplx.Rect(field[p*m.Width], -2*math.Pi*turns)
				}
				if got := complex(spectrum[0], spectrum[m.Width]); cmplx.Abs(got-want) > 1e-10 {
					t.Fatalf("mode %v, %v, %v is %v, not %v", kx, ky, kz, got, want)
				}
				spectrum = spectrum[2*m.Width:]
			}
		}
	}
}

func TestNormsOfAWave(t *testing.T) {
	const n = 400
	wave := make([]float64, n)
	for i := range wave {
		wave[i] = math.Sin(2 * math.Pi * float64(i) / n)
	}
	data := &samples{lines: []line{{n, 0, 1.0 / n}}, count: 1, points: n, targets: [][]float64{wave}}
	for slopes, want := range map[bool]float64{false: 0.5, true: 0.5 + 2*math.Pi*math.Pi} {
		if got := math.Pow(newNorm([]axis{{Periodic: true}}, data, slopes).ofTargets[0][0], 2) / n; math.Abs(got/want-1) > 1e-4 {
			t.Errorf("with slopes %v, the mean square is %g, not %g", slopes, got, want)
		}
	}
}

// poisson is synthetic sources f and the exact solutions of -u_xx = f that vanish at x = 2 m and x = 5 m.
func poisson(seed, count, cells int) *plugins.Dataset {
	random, x := seeded.New(seed), plugins.NewCoordinate("x", make([]float64, cells))
	x.Units = "m"
	f, u := plugins.NewVariable("f", []string{"sample", "x"}, []int{count, cells}, nil), plugins.NewVariable("u", []string{"sample", "x"}, []int{count, cells}, nil)
	for sample := range count {
		for k := 1.0; k <= 4; k++ {
			amplitude, wavenumber := 1e3*random.NormFloat64(), k*math.Pi/3
			for i := range cells {
				x.Values[i] = 2 + 3*(float64(i)+0.5)/float64(cells)
				wave := amplitude * math.Sin(wavenumber*(x.Values[i]-2))
				f.Values[sample*cells+i] += wave
				u.Values[sample*cells+i] += wave / (wavenumber * wavenumber)
			}
		}
	}
	return plugins.NewDataset(f, u, x)
}

func train(ctx context.Context, architecture Architecture, host *stagetest.Host, data *plugins.Dataset, pairs ...any) (*plugins.Result, error) {
	ref := must(host.AddModel(func() (plugins.Model, error) {
		return &model{config: config{Architecture: architecture, Inputs: plugins.Ports("f"), Outputs: plugins.Ports("u"), Width: 16, Depth: 2}, threads: host.Threads}, nil
	}))
	return host.Run(ctx, Stage{}, append(pairs, "model", ref, "data", []any{host.AddDataset(data)})...)
}

func TestEachArchitecture(t *testing.T) {
	for _, architecture := range []Architecture{FNO, DeepONet} {
		t.Run(string(architecture)+" learns Poisson at any resolution", func(t *testing.T) { learnsPoisson(t, architecture) })
		t.Run(string(architecture)+" gives the same bits on more threads and after resuming", func(t *testing.T) { repeats(t, architecture) })
	}
}

func learnsPoisson(t *testing.T, architecture Architecture) {
	host := &stagetest.Host{}
	result := must(train(t.Context(), architecture, host, poisson(1, 200, 23)))
	load := func() (plugins.Model, error) { return architecture.Load(t.Context(), result.Model, host) }
	fitted := must(load())
	backwards := plugins.Positions(61)
	slices.Reverse(backwards)
	centimetres := poisson(2, 20, 61)
	centimetres.Set(must(centimetres.Variable("x").In("cm")))
	for name, unseen := range map[string]*plugins.Dataset{"same": poisson(2, 20, 23), "coarser": poisson(2, 20, 16), "finer, in cm": centimetres, "descending": poisson(2, 20, 61).Take("x", backwards)} {
		got, want := must(fitted.Predict(t.Context(), unseen.Only("f"))).Variable("u").Values, unseen.Variable("u").Values
		if miss := floats.Distance(got, want, 2) / floats.Norm(want, 2); !(miss < 0.03) {
			t.Errorf("%s: the relative error is %g", name, miss)
		}
	}
	if _, err := fitted.Predict(t.Context(), poisson(2, 1, 40).Only("f").Take("x", plugins.Positions(20))); err == nil || !strings.Contains(err.Error(), "not the extent") {
		t.Errorf("half of the domain gave %v", err)
	}
	further := must(host.Run(t.Context(), Stage{}, "model", must(host.AddModel(load)), "data", []any{host.AddDataset(poisson(3, 10, 40))},
		"optimizer", []*dsl.Settings{dsl.NewSettings("method", fit.LBFGS, "steps", 10.0)}))
	if losses := further.Dataset.Variable("history").Values; !(losses[0] < 0.1 && losses[len(losses)-1] < losses[0]) {
		t.Errorf("going on at another resolution gave the losses %v", losses)
	}
}

func repeats(t *testing.T, architecture Architecture) {
	data := poisson(1, 50, 11)
	want := must(train(t.Context(), architecture, &stagetest.Host{}, data, "epochs", 10.0))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	host := &stagetest.Host{Cores: 3, OnProgress: func(p plugins.Progress) {
		if p.Done > 10 {
			stop()
		}
	}}
	if _, err := train(ctx, architecture, host, data, "epochs", 10.0); !errors.Is(err, context.Canceled) || host.Saved == nil {
		t.Fatalf("stopping gave %v", err)
	}
	got := must(train(t.Context(), architecture, host, data, "epochs", 10.0))
	if !slices.Equal(got.Model.State.Variables[0].Values, want.Model.State.Variables[0].Values) {
		t.Error("the weights differ")
	}
}

func TestRefusals(t *testing.T) {
	for message, spoil := range map[string]func(*plugins.Dataset){
		"evenly spaced":       func(d *plugins.Dataset) { d.Variable("x").Values[3] += 0.1 },
		"f has a gap":         func(d *plugins.Dataset) { d.Variable("f").Values[3] = math.NaN() },
		"u is infinite":       func(d *plugins.Dataset) { d.Variable("u").Values[3] = math.Inf(1) },
		"u has no values":     func(d *plugins.Dataset) { fill(d.Variable("u").Values, math.NaN()) },
		"name them alike":     func(d *plugins.Dataset) { d.Variable("f").Dims[1] = "y" },
		"no input does":       func(d *plugins.Dataset) { d.Set(plugins.NewVariable("f", []string{"sample"}, []int{4}, nil)) },
		"at least two points": func(d *plugins.Dataset) { *d = *d.Take("x", []int{0}) },
		"one to three":        func(d *plugins.Dataset) { d.Set(plugins.NewVariable("u", []string{"sample"}, []int{4}, nil)) },
	} {
		data := poisson(1, 4, 9)
		spoil(data)
		if _, err := train(t.Context(), FNO, &stagetest.Host{}, data); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("wanted %q, got %v", message, err)
		}
	}
}

// BenchmarkStep takes a gradient at 64 x 64 with 32 channels, 12 modes, 4 layers and 16 samples, on as many threads as -cpu gives.
func BenchmarkStep(b *testing.B) {
	data := plugins.NewDataset()
	for _, name := range []string{"f", "u"} {
		v := plugins.NewVariable(name, []string{"sample", "x", "y"}, []int{16, 64, 64}, nil)
		for i := range v.Values {
			v.Values[i] = math.Sin(float64(i * i))
		}
		data.Set(v)
	}
	m, settings := &model{config: config{Inputs: plugins.Ports("f"), Outputs: plugins.Ports("u"), Width: 32, Depth: 4}}, stagetest.WithDefaults(Stage{}, "loss", "l2")
	pool := compute.NewPool(func() int { return runtime.GOMAXPROCS(0) })
	defer pool.Close()
	o, gradient := must(newObjective[float32](&m.config, taskOf(settings, must(m.prepare(settings, data))), pool)), make([]float64, len(m.weights))
	for b.Loop() {
		must(o.Evaluate(m.weights, gradient, 0))
	}
}
