package solution_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/solution"
)

func plane(periodic bool) *dsl.Problem {
	return &dsl.Problem{Fields: []string{"u"}, Domain: &dsl.Domain{Space: []dsl.Axis{{Name: "x", High: 1, Periodic: periodic}, {Name: "y", High: 1, Periodic: periodic}}}}
}

// model tabulates f on n x (n+1) cells, and on the faces if asked.
func model(t *testing.T, p *dsl.Problem, n int, options solution.Options, faces bool, f func(x, y float64) float64) plugins.Model {
	host := &stagetest.Host{Cores: 2}
	settings := dsl.NewSettings("grid", dsl.NewSettings("x", float64(n), "y", float64(n+1)))
	s, err := solution.Start(plugins.RunRequest{Settings: settings, Host: host}, p, options)
	if err != nil {
		t.Fatal(err)
	}
	for i, x := range s.Space[0] {
		for j, y := range s.Space[1] {
			s.Slice("u", 0, 0)[i*(n+1)+j] = f(x, y)
			for side := 0; faces && side < 2; side++ {
				s.Face("u", 0, 0, p.Domain.Faces()[side])[j], s.Face("u", 0, 0, p.Domain.Faces()[2+side])[i] = f(float64(side), y), f(x, float64(side))
			}
		}
	}
	result, err := s.Result("")
	if err != nil {
		t.Fatal(err)
	}
	m, err := solution.Type{}.Load(t.Context(), result.Model.Joined(result.Dataset), host)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// visit predicts at the same places as a grid and as scattered points, corners included.
func visit(t *testing.T, m plugins.Model, see func(x, y, u float64)) {
	random, x, y := rand.New(rand.NewPCG(1, 2)), []float64{0, 1, 0, 1}, []float64{0, 1, 1, 0}
	for range 100 {
		x, y = append(x, random.Float64()), append(y, random.Float64())
	}
	for _, dims := range [][2]string{{"x", "y"}, {"row", "row"}} {
		inputs := plugins.NewDataset(plugins.NewVariable("x", dims[:1], []int{len(x)}, x), plugins.NewVariable("y", dims[1:], []int{len(y)}, y))
		outputs, err := m.Predict(t.Context(), inputs)
		if err != nil {
			t.Fatal(err)
		}
		u := outputs.Variable("u")
		xs, ys := inputs.Variable("x").Broadcast(u.Dims, u.Shape), inputs.Variable("y").Broadcast(u.Dims, u.Shape)
		for i, value := range u.Values {
			see(xs.Values[i], ys.Values[i], value)
		}
	}
}

func worst(t *testing.T, m plugins.Model, f func(x, y float64) float64) (most float64) {
	visit(t, m, func(x, y, u float64) { most = max(most, math.Abs(u-f(x, y))) })
	return most
}

func TestInterpolationIsAtLeastSecondOrderOutToTheBoundary(t *testing.T) {
	f := func(x, y float64) float64 { return math.Sin(4*x+1) * math.Exp(y) }
	for _, faces := range []bool{false, true} {
		coarse, fine := worst(t, model(t, plane(false), 16, solution.Options{}, faces, f), f), worst(t, model(t, plane(false), 64, solution.Options{}, faces, f), f)
		if !(fine < coarse/12 && fine < 5e-4) {
			t.Errorf("faces %v: errors %g and %g", faces, coarse, fine)
		}
	}
}

func TestPeriodicAxes(t *testing.T) {
	f := func(x, y float64) float64 { return math.Sin(2*math.Pi*x+1) * math.Cos(4*math.Pi*y) }
	if e := worst(t, model(t, plane(true), 8, solution.Options{Fourier: true}, false, f), f); !(e < 1e-13) {
		t.Errorf("Fourier series are off by %g", e)
	}
	if e := worst(t, model(t, plane(true), 64, solution.Options{}, false, f), f); !(e < 1e-4) {
		t.Errorf("cubics are off by %g", e)
	}
}

func TestFrontsAndMasksGiveNoOvershoot(t *testing.T) {
	m := model(t, plane(false), 20, solution.Options{}, false, func(x, y float64) float64 {
		if x > 0.8 {
			return math.NaN()
		}
		return 2 + math.Copysign(1, x+y-0.9)
	})
	visit(t, m, func(x, y, u float64) {
		if x < 0.8 && !(u >= 1 && u <= 3) || x > 0.85 && !math.IsNaN(u) {
			t.Errorf("u(%v, %v) = %v", x, y, u)
		}
	})
}

func TestAGridThatCannotFitIsRefused(t *testing.T) {
	settings := dsl.NewSettings("grid", dsl.NewSettings("x", 40000.0, "y", 40000.0))
	plan, err := solution.Describe(plugins.DescribeRequest{Settings: settings}, plane(false), solution.Options{Work: 1e4})
	if err == nil || !strings.Contains(err.Error(), "16 TB") || !slices.Equal(plan.Cells, []int{40000, 40000}) {
		t.Fatal(err)
	}
}
