package randomfield

import (
	"encoding/json"
	"fmt"
	"math"
	"math/cmplx"
	"os/exec"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// box gives the settings of a grid of cells on the unit box.
func box(periodic bool, counts ...float64) []any {
	domain, grid := &dsl.Domain{}, dsl.NewSettings()
	for i, count := range counts {
		domain.Space = append(domain.Space, dsl.Axis{Name: "xyz"[i : i+1], High: 1, Periodic: periodic})
		grid.Set("xyz"[i:i+1], count)
	}
	return []any{"domain", domain, "grid", grid}
}

func draw(t testing.TB, threads int, pairs ...any) []float64 {
	t.Helper()
	result, err := (&stagetest.Host{Cores: threads}).Run(t.Context(), Stage{}, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	return result.Dataset.Variable("value").Values
}

// centre is the place of a cell of the unit box.
func centre(counts []float64, cell int) (at [3]float64) {
	for i, count := range slices.Backward(counts) {
		at[i], cell = (float64(cell%int(count))+0.5)/count, cell/int(count)
	}
	return at
}

type covariance func(a, b [3]float64) float64

func radial(variance float64, lengths [3]float64, f func(r float64) float64) covariance {
	return func(a, b [3]float64) float64 {
		return variance * f(math.Hypot(math.Hypot((a[0]-b[0])/lengths[0], (a[1]-b[1])/lengths[1]), (a[2]-b[2])/lengths[2]))
	}
}

func exponential(r float64) float64 { return math.Exp(-r) }

func TestSampleCovariancesMatchTheClosedForms(t *testing.T) {
	const tau = 2
	// With alpha = 1, the covariance is the Green's function of tau² - d²/dx².
	green := func(f func(float64) float64) covariance {
		return func(a, b [3]float64) float64 {
			return 9 * f(tau*min(a[0], b[0])) * f(tau*(1-max(a[0], b[0]))) / (tau * math.Sinh(tau))
		}
	}
	operator := []any{"covariance", "laplacian", "alpha", 1.0, "tau", 2.0, "scale", 9.0}
	for name, c := range map[string]struct {
		periodic bool
		counts   []float64
		settings []any
		want     covariance
	}{
		"exponential": {false, []float64{7, 6}, []any{"length", dsl.NewSettings("x", 0.5, "y", 0.1), "variance", 4.0}, radial(4, [3]float64{0.5, 0.1, 1}, exponential)},
		"gaussian":    {false, []float64{40}, []any{"length", 0.3, "covariance", "gaussian"}, radial(1, [3]float64{0.3, 1, 1}, func(r float64) float64 { return math.Exp(-r * r / 2) })},
		"matern": {false, []float64{3, 4, 2}, []any{"length", 0.3, "covariance", "matern"},
			radial(1, [3]float64{0.3, 0.3, 0.3}, func(r float64) float64 { return (1 + math.Sqrt(3)*r) * math.Exp(-math.Sqrt(3)*r) })},
		"periodic": {true, []float64{37}, []any{"length", 0.2}, func(a, b [3]float64) float64 {
			return math.Exp(-math.Abs(math.Sin(math.Pi*(a[0]-b[0]))) / math.Pi / 0.2)
		}},
		"neumann":   {false, []float64{101}, operator, green(math.Cosh)},
		"dirichlet": {false, []float64{128}, append([]any{"boundary", "dirichlet"}, operator...), green(math.Sinh)},
		"circle": {true, []float64{128}, operator, func(a, b [3]float64) float64 {
			return 9 * math.Cosh(tau*(math.Abs(a[0]-b[0])-0.5)) / (2 * tau * math.Sinh(tau/2))
		}},
	} {
		const size, mean = 10000, 3
		values := draw(t, 2, slices.Concat(box(c.periodic, c.counts...), c.settings, []any{"size", float64(size), "mean", float64(mean)})...)
		points := len(values) / size
		for a := 2; a < points; a += 1 + points/9 {
			for b := a; b < points-2; b += 1 + points/13 {
				var within, between float64
				for i := range size {
					within += (values[i*points+a] - mean) * (values[i*points+b] - mean) / size
					between += (values[i*points+a] - mean) * (values[(i+1)%size*points+b] - mean) / size
				}
				x, y := centre(c.counts, a), centre(c.counts, b)
				spread := math.Sqrt((c.want(x, x)*c.want(y, y) + math.Pow(c.want(x, y), 2)) / size)
				// A grid holds only as many of the operator's modes as it has cells, and the rest have this variance.
				truncated := 0.0
				if slices.Contains(c.settings, "laplacian") {
					truncated = 9 / (math.Pi * math.Pi * c.counts[0])
				}
				if math.Abs(within-c.want(x, y)) > 4.5*spread+truncated || math.Abs(between) > 4.5*spread {
					t.Errorf("%s: cells %d and %d have %v (want %v), and %v between realisations", name, a, b, within, c.want(x, y), between)
				}
			}
		}
	}
}

// The covariance that a spectrum implies is its variances' Fourier series, so no sampling is needed.
func TestTheEmbeddingIsExactAlsoForLongLengths(t *testing.T) {
	for _, kind := range []string{"exponential", "gaussian", "matern"} {
		for _, length := range []float64{0.05, 0.4, 2} {
			f := correlation(kind, 1)
			s, err := (&field{settings: dsl.NewSettings("covariance", kind), numbers: map[string]float64{"variance": 1, "smoothness": 1},
				axes: []axis{{count: 12, step: 1.0 / 12, length: length}, {count: 9, step: 1.0 / 9, length: length}}}).spectrum(t.Context(), 1)
			if err != nil {
				t.Fatal(err)
			}
			rows, columns := s.bases[0], s.bases[1]
			implied := newSynthesis(s.bases, 1).run(t.Context(), func(line int, into []complex128) {
				for i := range into {
					into[i] = complex(math.Pow(s.amplitudes[rows.amplitude(line)*columns.distinct+columns.amplitude(i)], 2), 0)
				}
			})
			for i, got := range implied {
				if want := f(math.Hypot(float64(i/9)/12, float64(i%9)/9) / length); cmplx.Abs(got-complex(want, 0)) > maxCovarianceError {
					t.Fatalf("%s of length %v: lag %d has %v, want %v", kind, length, i, got, want)
				}
			}
		}
	}
}

func TestMaternAgreesWithBesselFunctions(t *testing.T) {
	const script = `
from scipy.special import gamma, kv
print([[nu, r, float(2 ** (1 - nu) / gamma(nu) * (x := (2 * nu) ** 0.5 * r) ** nu * kv(nu, x))]
       for nu in (0.05, 0.3, 0.5, 1, 1.5, 2, 2.5, 4.2, 12, 50) for r in (1e-3, 0.1, 1, 3, 10)])`
	output, err := exec.Command(stagetest.Python(t), "-c", script).Output()
	var cases [][3]float64
	if err != nil || json.Unmarshal(output, &cases) != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range cases {
		if got := correlation("matern", c[0])(c[1]); math.Abs(got-c[2]) > 1e-11 {
			t.Errorf("smoothness %v at %v gives %v, want %v", c[0], c[1], got, c[2])
		}
	}
}

func TestThreadsAndSizeDoNotChangeAField(t *testing.T) {
	settings := slices.Clip(append(box(false, 9, 20, 11), "length", 0.1))
	one := draw(t, 1, settings...)
	if many := draw(t, 3, append(settings, "size", 7.0)...); !slices.Equal(one, many[:len(one)]) || !slices.Equal(many, draw(t, 1, append(settings, "size", 7.0)...)) {
		t.Error("the size or the threads changed the realisations")
	}
	if !slices.Equal(one, draw(t, 5, settings...)) || slices.Equal(one, draw(t, 1, append(settings, "seed", 1.0)...)) {
		t.Error("a field must depend on the seed, and not on the threads")
	}
}

func TestAFieldOnADomainWithDatesLiesOverThem(t *testing.T) {
	const day = 86400.0
	domain := &dsl.Domain{Space: []dsl.Axis{{Name: "x", High: 1}}, Time: &dsl.Axis{Name: "t", High: 2}, Units: map[string]string{"t": "d"}}
	pairs := []any{"domain", domain, "grid", dsl.NewSettings("x", 4.0, "t", 3.0), "length", 0.5}
	undated := draw(t, 1, pairs...)
	domain.Epoch = new(10 * day)
	result, err := (&stagetest.Host{}).Run(t.Context(), Stage{}, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	value, dates := result.Dataset.Variable("value"), result.Dataset.Variable("time")
	if dates == nil || !dates.IsDate() || !slices.Equal(dates.Values, []float64{10 * day, 11 * day, 12 * day}) {
		t.Errorf("the dates are %+v", dates)
	}
	if !slices.Contains(value.Dims, "time") || !slices.Equal(value.Values, undated) {
		t.Errorf("over %v, the field is %v, and without dates %v", value.Dims, value.Values, undated)
	}
}

func BenchmarkFields(b *testing.B) {
	for _, c := range []struct {
		size   float64
		counts []float64
	}{{1000, []float64{1024}}, {100, []float64{100, 100}}, {1, []float64{1024, 1024}}, {2, []float64{64, 64, 64}}} {
		b.Run(fmt.Sprint(c.size, c.counts), func(b *testing.B) {
			for b.Loop() {
				draw(b, 1, append(box(false, c.counts...), "length", 0.1, "size", c.size)...)
			}
		})
	}
}
