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
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serial() int { return 1 }

// small is a model from f to u.
func small(architecture Architecture) config {
	return config{Architecture: architecture, Inputs: plugins.Ports("f"), Outputs: plugins.Ports("u"), Width: 16, Depth: 2}
}

func with(c config, change func(*config)) config {
	change(&c)
	return c
}

func adam(steps float64) []any {
	return []any{"optimizer", []any{dsl.NewSettings("method", fit.Adam, "steps", steps)}}
}

// noise is random variables over five samples and some dimensions.
func noise(names, dims []string, shape ...int) *plugins.Dataset {
	random, data := seeded.New(1), plugins.NewDataset()
	for _, name := range names {
		v := plugins.NewVariable(name, append([]string{"sample"}, dims...), append([]int{5}, shape...), nil)
		for i := range v.Values {
			v.Values[i] = 1 + 3*random.NormFloat64()
		}
		data.Set(v)
	}
	return data
}

// checkGradient compares the slope of the loss along each stretch of the weights with finite differences, and float32 with float64.
func checkGradient(t *testing.T, c config, data *plugins.Dataset, pairs ...any) {
	t.Helper()
	m, pool, random := &model{config: c, threads: serial}, compute.NewPool(serial), seeded.New(2)
	_, job, err := m.prepare(t.Context(), stagetest.WithDefaults(Stage{}, append(pairs, "batch", 3.0)...), data, pool)
	if err != nil {
		t.Fatal(err)
	}
	for i := range m.weights {
		m.weights[i] += 0.05 * random.NormFloat64()
	}
	job.data.lines[0].step *= 0.9 // as if first fitted on another grid
	o, size := must(newObjective[float64](m, job, pool)), len(m.weights)
	gradient, other := make([]float64, size), make([]float64, size)
	must(o.Evaluate(m.weights, gradient, 0))
	stretches := o.(*objective[float64]).trained.Stretches()
	for some := range slices.Chunk(stretches, len(stretches)/8+1) {
		direction := make([]float64, size)
		for _, s := range some {
			for j := range s.Count {
				direction[s.First+j] = random.NormFloat64()
			}
		}
		const h = 1e-7
		at := func(step float64) float64 {
			return must(o.Evaluate(floats.AddScaledTo(make([]float64, size), m.weights, step, direction), other, 0))
		}
		if got, want := floats.Dot(gradient, direction), (at(h)-at(-h))/(2*h); !(math.Abs(got-want) < 1e-7+1e-5*math.Abs(want)) || floats.Norm(gradient, 2) == 0 {
			t.Errorf("%s, weights from %d: the slope is %g, and by differences %g", c.Architecture, some[0].First, got, want)
		}
	}
	must(must(newObjective[float32](m, job, pool)).Evaluate(m.weights, other, 0))
	if apart := floats.Distance(gradient, other, 2) / floats.Norm(gradient, 2); !(apart < 1e-3) {
		t.Errorf("%s: float32 is %g from float64", c.Architecture, apart)
	}
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	for i, c := range []config{{Architecture: FNO}, {Architecture: Wavelet}, {Architecture: UNet}, {Architecture: DeepONet}, {Architecture: DeepONet, POD: true, Separate: true},
		{Architecture: Graph, Links: links{Positions: plugins.Ports("a", "b"), Neighbours: 3}}} {
		c.Inputs, c.Outputs, c.Width, c.Depth = plugins.Ports("a", "b"), plugins.Ports("u", "v"), 16, 2
		for axes, shape := range [][]int{{13}, {7, 6}, {5, 3, 4}} {
			data := noise([]string{"a", "b", "u", "v"}, []string{"x", "y", "z"}[:axes+1], shape...)
			data.Variable("u").Values[3], c.Periodic = math.NaN(), []string{"x"}[:(i+axes)%2]
			checkGradient(t, c, data)
		}
	}
	for _, architecture := range []Architecture{FNO, ConvLSTM, DeepONet} {
		c := with(small(architecture), func(c *config) { c.Inputs = append(c.Inputs, plugins.Port{Name: "u", Initial: true}) })
		checkGradient(t, c, noise([]string{"f", "u"}, []string{"t", "x", "y"}, 5, 5, 4))
	}
}

// spectrumOf takes a field of one channel through a model's transform.
func spectrumOf(c config, basis func(*config, int, line) axisBasis, values []float64) []float64 {
	n := newNetwork(&model{config: c}, &samples{lines: c.firstLines(), times: 1})
	t := n.transformOf(func(axis int, l line) axisBasis { return basis(&c, axis, l) })
	modes := n.Sum(field.Times(n.input(len(values), 1, func(int) ([]float64, scaler) { return values, scaler{0, 1} }), n.Constant(16, slices.Repeat([]float64{1}, 16))))
	for i, matrix := range slices.Backward(t.analyses) {
		modes = n.Sum(field.Along(matrix, modes, t.blocks[i]))
	}
	var spectrum []float64
	r := &runner[float64]{network: n, frames: []int{0}, judge: func(_ int, outputs, _ [][]float64) {
		for row := range slices.Chunk(outputs[0], 16) {
			spectrum = append(spectrum, row[0])
		}
	}}
	must(field.Compile[float64](n.Graph, []sym.Expr{modes}, 1, false, compute.NewPool(serial))).Run(nil, r, 1, nil)
	return spectrum
}

func TestSpectrumIsTheFourierSum(t *testing.T) {
	values := noise([]string{"f"}, []string{"x"}, 42).Variables[0].Values
	spectrum := spectrumOf(config{Axes: []axis{{Points: 7, Modes: 3}, {Points: 5, Modes: 3, Periodic: true}, {Points: 6, Modes: 3}}}, (*config).fourier, values)
	for mode := range 5 * 5 * 3 {
		var want complex128
		for p, value := range values {
			turns := float64((mode/15-2)*(p/30))/7/1.25 + float64((mode/3%5-2)*(p/6%5))/5 + float64(mode%3*(p%6))/6/1.25
			want += cmplx.Rect(value, -2*math.Pi*turns)
		}
		if got := complex(spectrum[mode], spectrum[75+mode]); cmplx.Abs(got-want) > 1e-10 {
			t.Fatalf("mode %d is %v, not %v", mode, got, want)
		}
	}
}

func TestWaveletsAreOrthonormalAndMissCubics(t *testing.T) {
	const count, places = 32, 1024
	for i := range count {
		for j := range i + 1 {
			if got, want := floats.Dot(wavelet(i, places), wavelet(j, places))/places, float64(j/max(i, 1)+1-min(i, 1)); math.Abs(got-want) > 1e-12 {
				t.Fatalf("wavelets %d and %d have the product %g", i, j, got)
			}
		}
	}
	cubic := make([]float64, 200)
	for i := range cubic {
		cubic[i] = math.Pow(float64(i)/200, 3)
	}
	// The finest are seven sixteenths wide, so only the last few reach the jump at the end.
	finest := spectrumOf(config{Axes: []axis{{Points: 200, Modes: count, Periodic: true}}}, (*config).wavelets, cubic)[count/2:]
	if inside, across := floats.Norm(finest[1:8], 2), floats.Norm(finest[10:], 2); !(inside < 1e-3*across) {
		t.Errorf("the details of a cubic are %g, and at its jump %g", inside, across)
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

func train(ctx context.Context, c config, host *stagetest.Host, data *plugins.Dataset, pairs ...any) (*plugins.Result, error) {
	ref := must(host.AddModel(func() (plugins.Model, error) { return &model{config: c, threads: host.Threads}, nil }))
	return host.Run(ctx, Stage{}, append(pairs, "model", ref, "data", []any{host.AddDataset(data)})...)
}

func TestEachArchitecture(t *testing.T) {
	for name, c := range map[string]config{"fno": small(FNO), "wavelet": small(Wavelet), "deeponet": small(DeepONet),
		"pod": with(small(DeepONet), func(c *config) { c.POD = true }), "unet": with(small(UNet), func(c *config) { c.Depth = 3 })} {
		t.Run(name+" learns Poisson at any resolution", func(t *testing.T) { learnsPoisson(t, c, 0.03) })
		t.Run(name+" gives the same bits on more threads and after resuming", func(t *testing.T) { repeats(t, c) })
	}
}

func learnsPoisson(t *testing.T, c config, bar float64) {
	host := &stagetest.Host{}
	result := must(train(t.Context(), c, host, poisson(1, 200, 23), adam(map[bool]float64{false: 1000, true: 4000}[c.Architecture == DeepONet])...))
	load := func() (plugins.Model, error) { return c.Architecture.Load(t.Context(), result.Model, host) }
	fitted := must(load())
	backwards := plugins.Positions(61)
	slices.Reverse(backwards)
	centimetres := poisson(2, 20, 61)
	centimetres.Set(must(centimetres.Variable("x").In("cm")))
	for name, unseen := range map[string]*plugins.Dataset{"same": poisson(2, 20, 23), "coarser": poisson(2, 20, 16), "finer, in cm": centimetres, "descending": poisson(2, 20, 61).Take("x", backwards)} {
		got, want := must(fitted.Predict(t.Context(), unseen.Only("f"))).Variable("u").Values, unseen.Variable("u").Values
		if miss := floats.Distance(got, want, 2) / floats.Norm(want, 2); !(miss < bar) {
			t.Errorf("%s: the relative error is %g", name, miss)
		}
	}
	if _, err := fitted.Predict(t.Context(), poisson(2, 1, 40).Only("f").Take("x", plugins.Positions(20))); err == nil || !strings.Contains(err.Error(), "not the extent") {
		t.Errorf("half of the domain gave %v", err)
	}
	further := must(host.Run(t.Context(), Stage{}, "model", must(host.AddModel(load)), "data", []any{host.AddDataset(poisson(3, 10, 40))},
		"optimizer", []any{dsl.NewSettings("method", fit.LBFGS, "steps", 10.0)}))
	if losses := further.Dataset.Variable("history").Values; !(losses[0] < 5*bar && losses[len(losses)-1] < losses[0]) {
		t.Errorf("going on at another resolution gave the losses %v", losses)
	}
}

func TestSeparateBranchesLearnAProduct(t *testing.T) {
	data, random := poisson(1, 300, 23), seeded.New(3)
	resistance := plugins.NewVariable("r", []string{"sample"}, []int{300}, nil)
	for sample := range resistance.Values {
		resistance.Values[sample] = 1 + 4*random.Float64()
		floats.Scale(resistance.Values[sample], data.Variable("u").Values[sample*23:][:23])
	}
	data.Set(resistance)
	c := with(small(DeepONet), func(c *config) { c.Inputs, c.Separate, c.POD = plugins.Ports("f", "r"), true, true })
	if miss := must(train(t.Context(), c, &stagetest.Host{}, data, adam(3000)...)).Values["validation_error"].(float64); !(miss < 0.03) {
		t.Errorf("the relative error is %g", miss)
	}
}

func repeats(t *testing.T, c config) {
	data := poisson(1, 50, 11)
	want := must(train(t.Context(), c, &stagetest.Host{}, data, "epochs", 10.0))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	host := &stagetest.Host{Cores: 3, OnProgress: func(p plugins.Progress) {
		if p.Done > 10 {
			stop()
		}
	}}
	if _, err := train(ctx, c, host, data, "epochs", 10.0); !errors.Is(err, context.Canceled) || host.Saved == nil {
		t.Fatalf("stopping gave %v", err)
	}
	got := must(train(t.Context(), c, host, data, "epochs", 10.0))
	if !slices.Equal(got.Model.State.Variables[0].Values, want.Model.State.Variables[0].Values) {
		t.Error("the weights differ")
	}
}

func TestRefusals(t *testing.T) {
	for message, spoil := range map[string]func(*plugins.Dataset){
		"evenly spaced":       func(d *plugins.Dataset) { d.Variable("x").Values[3] += 0.1 },
		"f has a gap":         func(d *plugins.Dataset) { d.Variable("f").Values[3] = math.NaN() },
		"u is infinite":       func(d *plugins.Dataset) { d.Variable("u").Values[3] = math.Inf(1) },
		"u has no values":     func(d *plugins.Dataset) { floats.AddConst(math.NaN(), d.Variable("u").Values) },
		"name them alike":     func(d *plugins.Dataset) { d.Variable("f").Dims[1] = "y" },
		"no input does":       func(d *plugins.Dataset) { d.Set(plugins.NewVariable("f", []string{"sample"}, []int{4}, nil)) },
		"at least two points": func(d *plugins.Dataset) { *d = *d.Take("x", []int{0}) },
		"one to three":        func(d *plugins.Dataset) { d.Set(plugins.NewVariable("u", []string{"sample"}, []int{4}, nil)) },
	} {
		data := poisson(1, 4, 9)
		spoil(data)
		if _, err := train(t.Context(), small(FNO), &stagetest.Host{}, data); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("wanted %q, got %v", message, err)
		}
	}
}

// BenchmarkStep takes a gradient at 64 x 64 for 16 samples, on as many threads as -cpu gives.
func BenchmarkStep(b *testing.B) {
	for _, architecture := range []Architecture{FNO, Wavelet, DeepONet, UNet} {
		b.Run(string(architecture), func(b *testing.B) {
			data := noise([]string{"f", "u"}, []string{"x", "y"}, 64, 64).Take("sample", make([]int, 16))
			m := &model{config: architecture.configOf(stagetest.WithDefaults(architecture, "inputs", []any{"f"}, "outputs", []any{"u"}))}
			pool := compute.NewPool(func() int { return runtime.GOMAXPROCS(0) })
			defer pool.Close()
			_, job, err := m.prepare(b.Context(), stagetest.WithDefaults(Stage{}, "loss", "l2"), data, pool)
			o, gradient := must(newObjective[float32](m, must(job, err), pool)), make([]float64, len(m.weights))
			for b.Loop() {
				must(o.Evaluate(m.weights, gradient, 0))
			}
		})
	}
}
