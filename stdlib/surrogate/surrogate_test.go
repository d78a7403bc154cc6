package surrogate

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/regress"
)

type host struct{ stagetest.Host }

func (h *host) Restore(ctx context.Context, saved *plugins.SavedModel) (plugins.Model, error) {
	return regress.GaussianProcess().Load(ctx, saved, h)
}

func (h *host) variable(dataset *plugins.Dataset) dsl.Ref {
	ref := h.AddDataset(dataset)
	ref.Variable = "u"
	return ref
}

func (h *host) fit(t *testing.T, from, to *plugins.Dataset, settings ...any) (*plugins.Result, error) {
	return h.Run(t.Context(), Stage{}, append(settings, "from", []any{h.variable(from)}, "to", h.variable(to))...)
}

func counting(name string, n int) *plugins.Variable {
	return plugins.NewCoordinate(name, floats.Span(make([]float64, n), 0, float64(n-1)))
}

// waves has orthogonal modes of the given amplitudes, over whole periods of t and x.
func waves(steps, cells int, amplitudes ...float64) *plugins.Dataset {
	u := plugins.NewVariable("u", []string{"t", "x"}, []int{steps, cells}, nil)
	for at := range u.Values {
		for k, amplitude := range amplitudes {
			turns := 2 * math.Pi * float64(k+1)
			u.Values[at] += amplitude * math.Sin(3*turns*float64(at/cells)/float64(steps)) * math.Cos(turns*float64(at%cells)/float64(cells))
		}
	}
	return plugins.NewDataset(u, counting("t", steps), counting("x", cells))
}

func TestRulesForModes(t *testing.T) {
	// The variances are 64, 16, 4, 3.61 and 1. North's error for 50 samples is a fifth, which merges the third and fourth.
	field := waves(50, 24, 8, 4, 2, 1.9, 1)
	for rule, want := range map[any]int{"north": 2, 0.7: 1, 0.94: 3, 0.999: 5, 4.0: 4, 1e6: 5} {
		result, err := new(host).fit(t, field, field, "modes", rule)
		if err != nil {
			t.Fatal(err)
		}
		shares := []float64{64, 16, 4, 3.61, 1}
		if floats.Scale(1/floats.Sum(shares), shares); !floats.EqualApprox(result.Dataset.Variable(shareName).Values, shares[:want], 1e-10) {
			t.Errorf("modes = %v: the shares are %v, want %v", rule, result.Dataset.Variable(shareName).Values, shares[:want])
		}
	}
}

func masked(field *plugins.Dataset, gap func(step, cell int) bool) *plugins.Dataset {
	u := field.Variable("u")
	for at := range u.Values {
		if gap(at/u.Shape[1], at%u.Shape[1]) {
			u.Values[at] = math.NaN()
		}
	}
	return field
}

func TestMasksOrderAndThreads(t *testing.T) {
	coarse := masked(waves(50, 20, 1, 1), func(_, cell int) bool { return cell == 3 })
	fine := masked(waves(50, 400, 3, 2), func(step, cell int) bool { return cell == 7 || step == 11 })
	backwards := func(d *plugins.Dataset, dim string) *plugins.Dataset {
		positions := plugins.Positions(d.Variable(dim).Size())
		slices.Reverse(positions)
		return d.Take(dim, positions)
	}
	var first []float64
	for _, cores := range []int{1, 3} {
		h := &host{stagetest.Host{Cores: cores}}
		result, err := h.fit(t, backwards(coarse, "t"), fine)
		if err != nil {
			t.Fatal(err)
		}
		m, err := Type{}.Load(t.Context(), result.Model, h)
		if err != nil {
			t.Fatal(err)
		}
		outputs, err := m.Predict(t.Context(), backwards(coarse, "x"))
		if err != nil {
			t.Fatal(err)
		}
		got, want := outputs.Variable("u").Values, waves(50, 400, 3, 2).Variable("u").Values
		for at := range got {
			if at%400 == 7 && is.Number(got[at]) || at%400 != 7 && !(math.Abs(got[at]-want[at]) < 1e-3) {
				t.Fatalf("step %d, cell %d: %v, want %v or a masked cell", at/400, at%400, got[at], want[at])
			}
		}
		if first != nil && !floats.Same(first, got) || result.Values["count"] != 49.0 {
			t.Errorf("the result depends on the threads, or has %v samples", result.Values["count"])
		}
		first = got
		// A shape that no mode holds is flagged, though its coefficients are in range.
		if outputs, err = m.Predict(t.Context(), waves(50, 20, 0, 0, 0.5)); err != nil || outputs.Variable(outsideName).Values[1] != 1 || outputs.Variable(outsideName).Values[0] != 0 {
			t.Errorf("wrong flags, or %v", err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, pair := range map[string][2]*plugins.Dataset{
		"has a gap at t = 4, x = 2": {masked(waves(20, 20, 1), func(step, cell int) bool { return step == 4 && cell == 2 }), waves(20, 20, 1)},
		"has a gap at t = 10":       {waves(10, 20, 1), waves(20, 20, 1)},
		"nothing to learn":          {waves(20, 20, 1), waves(20, 20)},
		"inputs are the same":       {waves(20, 20), waves(20, 20, 1)},
		"needs at least 3":          {waves(2, 20, 1), waves(2, 20, 1)},
	} {
		if _, err := new(host).fit(t, pair[0], pair[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWholeRunsAreHeldOut(t *testing.T) {
	a := &arrangement{to: plugins.NewDataset(counting("t", 10)), samples: &plugins.Variable{Dims: []string{"storm", "t"}, Shape: []int{5, 10}}}
	if _, held := a.split(plugins.Positions(50), 0.2, 0); len(held) != 10 || held[0]%10 != 0 || held[9] != held[0]+9 {
		t.Errorf("of five storms, %v were held out", held)
	}
	a.samples = a.to.Variable("t")
	if _, held := a.split(plugins.Positions(10), 0.2, 0); !slices.Equal(held, []int{8, 9}) {
		t.Errorf("of one run, %v were held out", held)
	}
}

type timedHost struct {
	plugins.Host
	seconds map[string]float64
}

func (h timedHost) Seconds(ref dsl.Ref) float64 { return h.seconds[ref.Key] }

func TestSavingCountsEachInputStageOnce(t *testing.T) {
	fine, coarse := dsl.Ref{Key: "fine"}, dsl.Ref{Key: "coarse"}
	s := &study{settings: dsl.NewSettings("to", fine, "from", []any{coarse, coarse, fine}), wholeSize: 8, host: timedHost{seconds: map[string]float64{"fine": 16, "coarse": 3}}}
	if got := s.saving(0.125); got != 0.75 {
		t.Errorf("3 s and 1 s in place of 16 s save %v", got)
	}
}

func TestCellsCountByTheirArea(t *testing.T) {
	// Two cells vary apart, with variances of 1 and 4. At 80 degrees the second has too little area to lead.
	field := waves(40, 2)
	for step := range 40 {
		angle := 2 * math.Pi * float64(step) / 40
		copy(field.Variable("u").Values[2*step:], []float64{math.Sin(3 * angle), 2 * math.Cos(3*angle)})
	}
	field.Variable("x").Values[1], field.Variable("x").Units = 80, "degrees_north"
	h, polar := new(host), 4*math.Cos(80*math.Pi/180)
	areas := h.variable(plugins.NewDataset(plugins.NewVariable("u", []string{"x"}, []int{2}, []float64{1, 8}), plugins.NewCoordinate("x", []float64{80, 0})))
	for weights, want := range map[any]float64{nil: 1 / (1 + polar), 1.0: 0.8, areas: 8.0 / 12} {
		result, err := h.fit(t, field, field, "modes", 2.0, "weights", weights)
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Dataset.Variable(shareName).Values[0]; math.Abs(got-want) > 1e-12 || result.Values["truncation_error"].(float64) > 1e-12 {
			t.Errorf("weights = %v: the first mode has the share %v, want %v; both miss %v", weights, got, want, result.Values["truncation_error"])
		}
	}
	if _, err := h.fit(t, field, field, "weights", sym.Var("x")); err == nil || !strings.Contains(err.Error(), "the weight at x = 0 is 0") {
		t.Errorf("a weight of zero gave %v", err)
	}
}
