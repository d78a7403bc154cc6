package routing

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func perReach(name string, values ...float64) *plugins.Variable {
	return plugins.NewVariable(name, []string{"reach"}, []int{len(values)}, values)
}

func numbered(count int) *plugins.Variable {
	reaches := perReach("reach", make([]float64, count)...)
	for i := range count {
		reaches.Values[i] = float64(i + 1)
	}
	return reaches
}

// modelOf is a network whose reaches are numbered from 1, after a round trip through its saved form.
func modelOf(t *testing.T, downstream []float64, parameters ...any) plugins.Pullback {
	t.Helper()
	host := &stagetest.Host{}
	ref := host.AddDataset(plugins.NewDataset(perReach("next", downstream...), numbered(len(downstream))))
	ref.Variable = "next"
	made, err := MuskingumCunge{}.New(t.Context(), dsl.NewSettings("downstream", ref, "parameters", dsl.NewSettings(parameters...)), host)
	if err != nil {
		t.Fatal(err)
	}
	saved, err := made.Save(t.Context())
	if err == nil {
		made, err = MuskingumCunge{}.Load(t.Context(), saved, host)
	}
	if err != nil {
		t.Fatal(err)
	}
	return made.(plugins.Pullback)
}

func flows(reaches, steps int, seconds float64, at func(reach, step int) float64, others ...*plugins.Variable) *plugins.Dataset {
	time, v := plugins.NewCoordinate("time", make([]float64, steps)), plugins.NewVariable(inflow, []string{"reach", "time"}, []int{reaches, steps}, nil)
	time.Units = plugins.DateUnits
	for i := range v.Values {
		time.Values[i%steps], v.Values[i] = float64(i%steps)*seconds, at(i/steps, i%steps)
	}
	return plugins.NewDataset(append(others, v, time, numbered(reaches))...)
}

func route(t *testing.T, model plugins.Model, data *plugins.Dataset) []float64 {
	t.Helper()
	outputs, err := model.Predict(t.Context(), data)
	if err != nil {
		t.Fatal(err)
	}
	return outputs.Variable(outflow).Values
}

// Hayami's solution of the diffusive wave delays a pulse by L/c, and adds 2DL/c^3 to its variance.
func TestASmallWaveTravelsAndSpreadsAsADiffusiveWave(t *testing.T) {
	const base, metres, fall, breadth, n, seconds, steps = 100.0, 1e5, 1e-3, 50.0, 0.035, 900.0, 400
	times, pulse := make([]float64, steps), make([]float64, steps)
	for i := range pulse {
		times[i], pulse[i] = float64(i)*seconds, 0.01*math.Exp(-math.Pow(float64(i-60)/12, 2))
	}
	model := modelOf(t, []float64{0}, length, metres, slope, fall, width, breadth, roughness, n)
	got := route(t, model, flows(1, steps, seconds, func(_, step int) float64 { return base + pulse[step] }))
	floats.AddConst(-base, got)
	depth := math.Pow(base*n/(breadth*math.Sqrt(fall)), 0.6)
	celerity, diffusivity := 5.0/3*base/(breadth*depth), base/(2*breadth*fall)
	meanIn, varianceIn := stat.PopMeanVariance(times, pulse)
	meanOut, varianceOut := stat.PopMeanVariance(times, got)
	delay, spread := (meanOut-meanIn)/(metres/celerity), (varianceOut-varianceIn)/(2*diffusivity*metres/math.Pow(celerity, 3))
	if math.Abs(delay-1) > 0.005 || !(math.Abs(spread-1) < 0.05) {
		t.Errorf("the delay is %.4f times that expected, and the spread %.4f", delay, spread)
	}
}

func TestFloodsKeepTheirVolumeAndStayPositive(t *testing.T) {
	const reaches, steps = 40, 1500
	rng := rand.New(rand.NewPCG(5, 6))
	downstream, lengths, slopes := make([]float64, reaches), make([]float64, reaches), make([]float64, reaches)
	for i := range downstream {
		downstream[i], lengths[i], slopes[i] = float64((i+1)/2), 50*math.Pow(400, rng.Float64()), 1e-4*math.Pow(300, rng.Float64())
	}
	model := modelOf(t, downstream, width, 15.0, roughness, 0.04)
	for _, seconds := range []float64{600, 3600, 86400} {
		for _, base := range []float64{0, 1} {
			data := flows(reaches, steps, seconds, func(_, step int) float64 {
				if step > 5 && step < 60 && rng.Float64() < 0.3 {
					return base + 40*rng.ExpFloat64()
				}
				return base
			}, perReach(length, lengths...), perReach(slope, slopes...))
			got, in := route(t, model, data), data.Variable(inflow).Values
			// A channel that began dry is still draining at the end.
			if kept := floats.Sum(got[:steps]) / floats.Sum(in); !(kept < 1+1e-9 && kept > 1-1e-9-0.01*(1-base)) || slices.Min(got) < 0 {
				t.Errorf("steps of %v s on a base of %v: %v of the water arrives, and the least flow is %v", seconds, base, kept, slices.Min(got))
			}
			for step := range steps { // no reach gives more than has ever entered it
				if got[(reaches-1)*steps+step] > 1.001*slices.Max(in[(reaches-1)*steps:]) {
					t.Fatalf("steps of %v s: a headwater's flow overshoots at step %d", seconds, step)
				}
			}
		}
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	const reaches, steps = 4, 30
	rng := rand.New(rand.NewPCG(7, 8))
	model := modelOf(t, []float64{3, 3, 4, math.NaN()}, roughness, dsl.Unknown{Low: 0.02, High: 0.08})
	data := flows(reaches, steps, 3600, func(int, int) float64 { return 5 + 30*rng.Float64() },
		perReach(length, 1e4, 800, 2e4, 5e3), perReach(slope, 2e-3, 1e-2, 5e-4, 1e-3), perReach(width, 10, 8, 25, 30))
	weights := flows(reaches, steps, 3600, func(int, int) float64 { return rng.NormFloat64() }).Variable(inflow)
	weights.Name = outflow
	own, _ := model.Parameters(t.Context())
	if err := model.SetParameters(t.Context(), own); err != nil {
		t.Fatal(err)
	}
	parameters, toInputs, err := model.Pullback(t.Context(), data, plugins.NewDataset(weights))
	if err != nil {
		t.Fatal(err)
	}
	data.Set(own.Variable(roughness))
	for _, got := range append(toInputs.Variables, parameters.Variables...) {
		values := data.Variable(got.Name).Values
		for i := 0; i < len(values); i += 1 + len(values)/12 {
			centre, want := values[i], 0.0
			for _, sign := range []float64{1, -1} {
				values[i] = centre * (1 + sign*1e-6)
				want += sign * floats.Dot(weights.Values, route(t, model, data)) / 2e-6
			}
			if values[i] = centre; !(math.Abs(got.Values[i]*centre-want) < 1e-5*max(1, math.Abs(want))) {
				t.Errorf("by the logarithm of %s[%d]: %v, want %v", got.Name, i, got.Values[i]*centre, want)
			}
		}
	}
}

func TestNetworksThatAreRefused(t *testing.T) {
	for want, downstream := range map[string][]float64{
		"flows in a circle through reach = 2":            {2, 3, 2},
		"reach 2 flows into 7, which the network does n": {2, 7, 0},
		"the data lacks reach 4, which flows into 1":     {2, 3, 0, 1},
		"the network has no reach 3":                     {2, 0},
	} {
		model := modelOf(t, downstream, length, 1e3, slope, 1e-3, width, 5.0, roughness, 0.03)
		if _, err := model.Predict(t.Context(), flows(3, 4, 60, func(int, int) float64 { return 1 })); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %s", downstream, err, want)
		}
	}
}
