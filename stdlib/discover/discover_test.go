package discover

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/mat"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// law has the coefficient of each term in the rate of each target.
type law map[string]map[string]float64

func evenly(count int, step float64) []float64 {
	return floats.Span(make([]float64, count), 0, step*float64(count-1))
}

// solve integrates by the classical Runge-Kutta method, from each of some first states.
func solve(names string, times []float64, rate func(t float64, s []float64) []float64, starts ...[]float64) *plugins.Dataset {
	data := plugins.NewDataset(plugins.NewCoordinate("t", times))
	for _, name := range strings.Fields(names) {
		data.Set(plugins.NewVariable(name, []string{"run", "t"}, []int{len(starts), len(times)}, nil))
	}
	for run, start := range starts {
		s := slices.Clone(start)
		ahead := func(h float64, k []float64) []float64 { return floats.AddScaledTo(make([]float64, len(s)), s, h, k) }
		for i, t := range times {
			for j, v := range data.Variables[1:] {
				v.Values[run*len(times)+i] = s[j]
			}
			for h, n := (times[min(i+1, len(times)-1)]-t)/4, 0; n < 4; n, t = n+1, t+h {
				k1 := rate(t, s)
				k2 := rate(t+h/2, ahead(h/2, k1))
				k3 := rate(t+h/2, ahead(h/2, k2))
				for at, k := range [][]float64{k1, k2, k3, rate(t+h, ahead(h, k3))} {
					floats.AddScaled(s, h*[]float64{1, 2, 2, 1}[at]/6, k)
				}
			}
		}
	}
	return data
}

func lorenz(times []float64) *plugins.Dataset {
	return solve("x y z", times, func(_ float64, s []float64) []float64 {
		return []float64{10 * (s[1] - s[0]), s[0]*(28-s[2]) - s[1], s[0]*s[1] - 8*s[2]/3}
	}, []float64{-8, 7, 27})
}

var lorenzLaw = law{"x": {"x": -10, "y": 10}, "y": {"x": 28, "y": -1, "x * z": -1}, "z": {"x * y": 1, "z": -8.0 / 3}}

func published(t *testing.T, name, time, field string) *plugins.Dataset {
	file, err := formats.Open(stagetest.Data(t, "pinn/"+name), mat.Parse)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	u := formattest.Read(t, file, field, nil)
	return plugins.NewDataset(plugins.NewCoordinate("t", formattest.Read(t, file, time, nil).Values), plugins.NewCoordinate("x", formattest.Read(t, file, "x", nil).Values),
		plugins.NewVariable("u", []string{"x", "t"}, u.Shape, u.Values))
}

// noisy adds to each target normal noise of a share of its standard deviation.
func noisy(data *plugins.Dataset, want law, share float64, seed int) *plugins.Dataset {
	rng, changed := rand.New(rand.NewPCG(uint64(seed), 1)), plugins.NewDataset(slices.Clone(data.Variables)...)
	for _, name := range slices.Sorted(maps.Keys(want)) {
		v := *data.Variable(name)
		deviation := stat.StdDev(slices.DeleteFunc(slices.Clone(v.Values), math.IsNaN), nil)
		v.Values = slices.Clone(v.Values)
		for i := range v.Values {
			v.Values[i] += share * deviation * rng.NormFloat64()
		}
		changed.Set(&v)
	}
	return changed
}

// recovers checks that just the law's terms are found: within 1% in clean data, and under 5% noise, for each of
// some seeds, within 5% or three of the deviations that are reported. It gives the largest error.
func recovers(t *testing.T, data *plugins.Dataset, want law, seeds int, settings ...any) (largest float64) {
	t.Helper()
	var report []string
	for seed := range seeds + 1 {
		share, limit, worst := 0.05, 0.05, 0.0
		if seed == 0 {
			share, limit = 0, 0.01
		}
		host := &stagetest.Host{}
		result, err := host.Run(t.Context(), Stage{}, append([]any{"data", []any{host.AddDataset(noisy(data, want, share, seed))}}, settings...)...)
		if err != nil {
			t.Fatal(err)
		}
		for target, terms := range want {
			found := result.Values["coefficients"].(map[string]any)[target].(map[string]any)
			deviations, right := result.Values["deviations"].(map[string]any)[target].(map[string]any), len(found) == len(terms)
			for name, value := range terms {
				got, _ := found[name].(float64)
				deviation, _ := deviations[name].(float64)
				miss := math.Abs(got/value - 1)
				worst, right = max(worst, miss), right && (miss < limit || seed > 0 && math.Abs(got-value) < 3*deviation)
			}
			if !right {
				t.Errorf("with noise %v and seed %d, got %v", share, seed, result.Values["equations"].(map[string]any)[target])
			}
		}
		largest, report = max(largest, worst), append(report, fmt.Sprintf("%.2g%%", 100*worst))
	}
	t.Logf("largest error, clean and then by seed: %v", report)
	return largest
}

func recoversClosely(t *testing.T, data *plugins.Dataset, want law) {
	t.Helper()
	if largest := recovers(t, data, want, 5); largest > 0.05 {
		t.Errorf("a coefficient is out by %v", largest)
	}
}

func TestLorenz(t *testing.T) { recoversClosely(t, lorenz(evenly(20000, 0.005)), lorenzLaw) }

func TestBurgers(t *testing.T) {
	recoversClosely(t, published(t, "raissi/burgers_shock.mat", "t", "usol"), law{"u": {"d(u * u, x)": -0.5, "d(u, x, x)": 0.01 / math.Pi}})
}

func TestKortewegDeVries(t *testing.T) {
	data := published(t, "raissi/KdV.mat", "tt", "uu")
	recoversClosely(t, data, law{"u": {"d(u * u, x)": -0.5, "d(u, x, x, x)": -0.0025}})
	recovers(t, data, law{"u": {"u * d(u, x)": -1, "d(u, x, x, x)": -0.0025}}, 0, "form", strong)
}

func TestKuramotoSivashinsky(t *testing.T) {
	recovers(t, published(t, "deephpms/KS.mat", "t", "usol"), law{"u": {"d(u * u, x)": -0.5, "d(u, x, x)": -1, "d(u, x, x, x, x)": -1}}, 2)
}

func TestAllenCahn(t *testing.T) {
	recovers(t, published(t, "raissi/AC.mat", "tt", "uu"), law{"u": {"u": 5, "u * u * u": -5, "d(u, x, x)": 1e-4}}, 0)
}

func TestUnitsPlayNoPart(t *testing.T) {
	data, scales := lorenz(evenly(5000, 0.004)), map[string]float64{"t": 86400, "x": 1e-9, "y": 1, "z": 1e12}
	for name, scale := range scales {
		floats.Scale(scale, data.Variable(name).Values)
	}
	want := law{}
	for target, terms := range lorenzLaw {
		want[target] = map[string]float64{}
		for name, value := range terms {
			for factor := range strings.SplitSeq(name, " * ") {
				value /= scales[factor]
			}
			want[target][name] = value * scales[target] / scales["t"]
		}
	}
	recovers(t, data, want, 1)
}

func TestUnevenTimesAndGaps(t *testing.T) {
	rng, times := rand.New(rand.NewPCG(2, 2)), make([]float64, 6000)
	for i := 1; i < len(times); i++ {
		times[i] = times[i-1] + 0.004*rng.ExpFloat64()
	}
	data := lorenz(times)
	for i := range times {
		if rng.IntN(20) == 0 || i/300 == 7 {
			data.Variable("y").Values[i] = math.NaN()
		}
	}
	recovers(t, data, lorenzLaw, 2)
}

func TestDrivenPendulums(t *testing.T) {
	torque := func(t float64) float64 { return math.Sin(1.3*t) + math.Cos(0.37*t*t/10) }
	data := solve("angle speed", evenly(800, 0.025), func(t float64, s []float64) []float64 {
		return []float64{s[1], -4*math.Sin(s[0]) - 0.3*s[1] + 0.8*torque(t)}
	}, []float64{3, 0}, []float64{-2, 1}, []float64{0, 4.5}, []float64{1, -3})
	data.Set(plugins.NewVariable("torque", []string{"t"}, []int{800}, nil))
	for i, t := range data.Variable("t").Values {
		data.Variable("torque").Values[i] = torque(t)
	}
	recovers(t, data, law{"angle": {"speed": 1}, "speed": {"sin(angle)": -4, "speed": -0.3, "torque": 0.8}}, 3,
		"inputs", []any{"torque"}, "terms", []any{sym.Sin(sym.Var("angle")), sym.Cos(sym.Var("angle"))})
}

func TestOtherSystems(t *testing.T) {
	recovers(t, solve("a b", evenly(3000, 0.01), func(_ float64, s []float64) []float64 {
		return []float64{s[1], 2*(1-s[0]*s[0])*s[1] - s[0]}
	}, []float64{0.1, 0}), law{"a": {"b": 1}, "b": {"a": -1, "b": 2, "a * a * b": -2}}, 2)
	recovers(t, solve("hares lynx", evenly(1500, 0.05), func(_ float64, s []float64) []float64 {
		return []float64{0.6*s[0] - 0.025*s[0]*s[1], 0.02*s[0]*s[1] - 0.8*s[1]}
	}, []float64{30, 4}), law{"hares": {"hares": 0.6, "hares * lynx": -0.025}, "lynx": {"lynx": -0.8, "hares * lynx": 0.02}}, 2)
	recovers(t, solve("x y z", evenly(6000, 0.02), func(_ float64, s []float64) []float64 {
		return []float64{-s[1] - s[2], s[0] + 0.2*s[1], 0.2 + s[2]*(s[0]-5.7)}
	}, []float64{3, 5, 0}), law{"x": {"y": -1, "z": -1}, "y": {"x": 1, "y": 0.2}, "z": {"1": 0.2, "z": -5.7, "x * z": 1}}, 2)
	recovers(t, solve("k", evenly(200, 0.05), func(_ float64, s []float64) []float64 { return []float64{0.5 * (290 - s[0])} }, []float64{300}), law{"k": {"1": 145, "k": -0.5}}, 2)
}

func TestTransportInAPlane(t *testing.T) {
	t0, x, y := evenly(40, 0.02), evenly(48, 0.1), evenly(40, 0.1)
	c := plugins.NewVariable("c", []string{"t", "x", "y"}, []int{len(t0), len(x), len(y)}, nil)
	for at := range c.Values {
		time := t0[at/len(x)/len(y)]
		dx, dy := x[at/len(y)%len(x)]-1.8-1.5*time, y[at%len(y)]-2
		c.Values[at] = math.Exp(-dx*dx/(0.8*(time+0.3))-dy*dy/(0.4*(time+0.3))) / (time + 0.3)
	}
	recovers(t, plugins.NewDataset(plugins.NewCoordinate("t", t0), plugins.NewCoordinate("x", x), plugins.NewCoordinate("y", y), c),
		law{"c": {"d(c, x)": -1.5, "d(c, x, x)": 0.2, "d(c, y, y)": 0.1}}, 1)
}

func TestNoiseAloneHasNoLaw(t *testing.T) {
	data := plugins.NewDataset(plugins.NewCoordinate("t", evenly(500, 1)), plugins.NewVariable("a", []string{"t"}, []int{500}, nil), plugins.NewVariable("b", []string{"t"}, []int{500}, nil))
	for i, rng := 0, rand.New(rand.NewPCG(3, 3)); i < 500; i++ {
		data.Variable("a").Values[i], data.Variable("b").Values[i] = rng.NormFloat64(), 7
	}
	recovers(t, data, law{"a": {}, "b": {}}, 1)
}

func TestMistakesAreNamed(t *testing.T) {
	for want, settings := range map[string][]any{
		`"w"`:                         {"terms", []any{sym.Var("w")}},
		"derivatives are along space": {"terms", []any{sym.D(sym.Var("x"), "t")}},
		"x is named twice":            {"targets", []any{"x"}, "inputs", []any{"x"}},
		"run is not one":              {"space", []any{"run"}},
		"no stretch":                  {"terms", []any{sym.Log(sym.Neg(sym.Var("z")))}},
		`"x"`:                         {"interpolate", dsl.NewSettings("x", preceding)},
	} {
		host := &stagetest.Host{}
		_, err := host.Run(t.Context(), Stage{}, append([]any{"data", []any{host.AddDataset(lorenz(evenly(50, 0.01)))}}, settings...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %s", err, want)
		}
	}
}
