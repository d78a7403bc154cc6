package interpolate

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/plugins"
)

func line(dim string, places, values []float64) *plugins.Dataset {
	return plugins.NewDataset(plugins.NewCoordinate(dim, places), plugins.NewVariable("v", []string{dim}, []int{len(values)}, values))
}

func TestMultilinearFunctionsAreExactAtScatteredPoints(t *testing.T) {
	exact := func(x, member, y float64) float64 { return (1 + 2*x) * (3 - y) * (member + 1) }
	x, y := plugins.NewCoordinate("x", []float64{0, 0.1, 0.5, 2}), plugins.NewCoordinate("y", []float64{9, 4, 1})
	v := plugins.NewVariable("v", []string{"x", "member", "y"}, []int{4, 2, 3}, nil)
	for i := range v.Values {
		v.Values[i] = exact(x.Values[i/6], float64(i/3%2), y.Values[i%3])
	}
	random := rand.New(rand.NewPCG(1, 2))
	px, py := plugins.NewVariable("x", []string{"point"}, []int{50}, nil), plugins.NewVariable("y", []string{"point"}, []int{50}, nil)
	for i := range px.Values {
		px.Values[i], py.Values[i] = 2*random.Float64(), 1+8*random.Float64()
	}
	got, err := At(plugins.NewDataset(x, y, v), "v", plugins.NewDataset(px, py), Options{})
	if err != nil || !slices.Equal(got.Dims, []string{"point", "member"}) {
		t.Fatal(got, err)
	}
	for i, value := range got.Values {
		if want := exact(px.Values[i/2], float64(i%2), py.Values[i/2]); math.Abs(value-want) > 1e-12 {
			t.Errorf("entry %d is %v, want %v", i, value, want)
		}
	}
}

func TestMethodsAndEdges(t *testing.T) {
	gap := math.NaN()
	for name, c := range map[string]struct {
		options           Options
		values, at, wants []float64
		beyond            float64
	}{
		"linear":    {Options{}, []float64{10, 20, 40}, []float64{0.5, 1.5, 3, 3.5}, []float64{10, 15, 40, 40}, 3.6},
		"nearest":   {Options{Method: Nearest}, []float64{10, 20, 40}, []float64{1.4, 1.6}, []float64{10, 20}, 0.4},
		"preceding": {Options{Method: Preceding}, []float64{10, 20, 40}, []float64{0, 1, 1.001, 2, 3}, []float64{10, 10, 20, 20, 40}, 3.1},
		"gaps":      {Options{}, []float64{10, gap, 40}, []float64{1 + 1e-12, 1.5, 3}, []float64{10, gap, 40}, gap},
		"periodic":  {Options{Periods: map[string]float64{"t": 3}}, []float64{10, 20, 40}, []float64{0.5, 3.5, -1}, []float64{25, 25, 20}, gap},
	} {
		data := line("t", []float64{1, 2, 3}, c.values)
		got, err := At(data, "v", plugins.NewDataset(plugins.NewCoordinate("t", c.at)), c.options)
		if err != nil || slices.Compare(got.Values, c.wants) != 0 {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, c.wants)
		}
		if _, err := At(data, "v", plugins.NewDataset(plugins.NewScalar("t", c.beyond)), c.options); err == nil || !strings.Contains(err.Error(), "beyond the data") {
			t.Errorf("%s: reading at %v gave %v", name, c.beyond, err)
		}
	}
}

func TestAverageKeepsTheIntegral(t *testing.T) {
	data := line("x", []float64{0.5, 1.5, 2.5, 3.5, 4.5, 5.5}, []float64{1, 2, 4, 8, 16, 32})
	got, err := Average(data.Variable("v"), data.Variable("x"), plugins.NewCoordinate("x", []float64{5.25, 3.75, 2.25, 0.75}))
	if err != nil {
		t.Fatal(err)
	}
	for i, integral := range []float64{40, 16, 5, 2} {
		if math.Abs(1.5*got.Values[i]-integral) > 1e-13 {
			t.Errorf("cell %d holds %v, want %v", i, 1.5*got.Values[i], integral)
		}
	}
}
