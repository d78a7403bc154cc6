package calibrate

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/metric"
)

// bucket is a linear reservoir, q = k (store + gain rain), both as a graph and in plain Go.
type bucket struct {
	values *plugins.Dataset
	// plain hides the graph, and predicted sees each call of Predict.
	plain     bool
	predicted func(k float64) error
}

func (b *bucket) Signature() *plugins.Signature {
	s := &plugins.Signature{Inputs: plugins.Ports("rain"), Outputs: plugins.Ports("q"), Stateful: true, Derivatives: plugins.AllDerivatives,
		Bounds: []plugins.Bound{{Name: "k", Low: 0.001, High: 1}, {Name: "gain", Low: 0, High: 3}}}
	if b.plain {
		s.Derivatives = plugins.NoDerivatives
	}
	return s
}

func drain(rain []float64, k, gain float64) (q []float64) {
	store := 0.0
	for _, r := range rain {
		store += gain * r
		q = append(q, k*store)
		store -= k * store
	}
	return q
}

func (b *bucket) Predict(_ context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	rain, k, gain := inputs.Variable("rain"), b.values.Variable("k").Values[0], b.values.Variable("gain").Values[0]
	q := &plugins.Variable{Name: "q", Dims: rain.Dims, Shape: rain.Shape}
	for series := range slices.Chunk(rain.Values, rain.Shape[1]) {
		q.Values = append(q.Values, drain(series, k, gain)...)
	}
	if b.predicted != nil {
		return plugins.NewDataset(q), b.predicted(k)
	}
	return plugins.NewDataset(q), nil
}

func (b *bucket) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	store := g.State(1, sym.Zero)
	filled := sym.Add(store, sym.Mul(parameters["gain"], inputs["rain"]))
	q := sym.Mul(parameters["k"], filled)
	g.SetNext(store, sym.Sub(filled, q))
	return []sym.Expr{q}, nil
}

func (b *bucket) Parameters(context.Context) (*plugins.Dataset, error) { return b.values, nil }
func (b *bucket) Prepare(context.Context, plugins.FitRequest) error    { return nil }
func (b *bucket) SetParameters(_ context.Context, values *plugins.Dataset) error {
	b.values = values
	return nil
}
func (b *bucket) Save(context.Context) (*plugins.SavedModel, error) {
	return &plugins.SavedModel{Type: "bucket", State: b.values}, nil
}

const days = 120

// basins is synthetic: the bucket with a gain of 0.8 and each k, with noise and a gap on every seventh day.
func basins(noise float64, ks ...float64) *plugins.Dataset {
	dims, shape := []string{"basin", "time"}, []int{len(ks), days}
	rain, q := &plugins.Variable{Name: "rain", Dims: dims, Shape: shape}, &plugins.Variable{Name: "q", Dims: dims, Shape: shape}
	time, basin := plugins.NewCoordinate("time", make([]float64, days)), &plugins.Variable{Name: "basin", Dims: dims[:1], Shape: shape[:1], IsText: true}
	for b, k := range ks {
		random := seeded.New(b)
		for range days {
			rain.Values = append(rain.Values, max(0, 10*random.NormFloat64()))
		}
		for day, flow := range drain(rain.Values[b*days:], k, 0.8) {
			if time.Values[day] = float64(day); day%7 == 3 {
				flow = math.NaN()
			}
			q.Values = append(q.Values, flow*(1+noise*random.NormFloat64()))
		}
		basin.Text = append(basin.Text, string(rune('a'+b)))
	}
	return plugins.NewDataset(basin, time, rain, q)
}

func run(ctx context.Context, host *stagetest.Host, model bucket, data *plugins.Dataset, settings ...any) (*plugins.Result, error) {
	ref, _ := host.AddModel(func() (plugins.Model, error) {
		return &bucket{plugins.NewDataset(), model.plain, model.predicted}, nil
	})
	return host.Run(ctx, Stage{}, append(settings, "model", ref, "data", []any{host.AddDataset(data)})...)
}

func calibrate(t *testing.T, model bucket, data *plugins.Dataset, settings ...any) *plugins.Result {
	t.Helper()
	result, err := run(t.Context(), &stagetest.Host{}, model, data, settings...)
	if err != nil {
		t.Fatal(settings, err)
	}
	return result
}

func TestEveryMethodRecoversEachBasin(t *testing.T) {
	ks := []float64{0.02, 0.3, 0.7}
	for method, within := range map[string]float64{"cma_es": 1e-5, "sce_ua": 1e-5, "least_squares": 1e-5, "dds": 0.1} {
		for _, plain := range []bool{false, true} {
			result := calibrate(t, bucket{plain: plain}, basins(0, ks...), "per", "basin", "method", method, "evaluations", 8000.0)
			for b, k := range result.Dataset.Variable("k").Values {
				if math.Abs(k/ks[b]-1) > within {
					t.Errorf("%s found k = %v, want %v", method, k, ks[b])
				}
			}
		}
	}
}

func TestLossesAreTheMetricsAveragedOverBasins(t *testing.T) {
	const warmup = 20
	data := basins(0.2, 0.1, 0.2, 0.3, 0.4, 0.5)
	for _, score := range metric.Scores() {
		if !slices.Contains(measureNames(), score.Name) {
			continue
		}
		for _, plain := range []bool{false, true} {
			result := calibrate(t, bucket{plain: plain}, data, "objective", score.Name, "warmup", float64(warmup), "evaluations", 40.0)
			found := result.Values["parameters"].(map[string]any)
			var losses, allP, allO []float64
			for b := range 5 {
				var p, o []float64
				for day, flow := range drain(data.Variable("rain").Values[b*days:][:days], found["k"].(float64), found["gain"].(float64)) {
					if seen := data.Variable("q").Values[b*days+day]; day >= warmup && !math.IsNaN(seen) {
						p, o = append(p, flow), append(o, seen)
					}
				}
				loss := score.Of(p, o)
				if strings.Contains(score.Name, "nse") || strings.Contains(score.Name, "kge") {
					loss = 1 - loss
				}
				losses, allP, allO = append(losses, math.Abs(loss)), append(allP, p...), append(allO, o...)
			}
			want := stat.Mean(losses, nil)
			if strings.HasSuffix(score.Name, "mse") {
				want = score.Of(allP, allO)
			}
			if got := result.Values["loss"].(float64); math.Abs(got/want-1) > 1e-9 || result.Values["count"] != float64(len(allO)) {
				t.Errorf("%s gave %v, want %v on %d", score.Name, result.Values, want, len(allO))
			}
		}
	}
}

func TestWeightsAndValidationKeepPointsOut(t *testing.T) {
	data := basins(0, 0.3)
	for day := 90; day < days; day++ {
		data.Variable("q").Values[day] *= 2
	}
	early := sym.Mul(sym.Less(sym.Var("time"), sym.Const(90)), sym.Add(sym.One, sym.Var("rain")))
	for _, settings := range [][]any{{"weights", early}, {"period", []any{0.0, 89.0}}, {"validation", 0.25}, {"validation", []any{90.0, 119.0}, "warmup", 80.0}} {
		values := calibrate(t, bucket{}, data, settings...).Values
		if k := values["parameters"].(map[string]any)["k"].(float64); math.Abs(k-0.3) > 1e-5 {
			t.Errorf("%v gave k = %v", settings, k)
		}
		if loss, ok := values["validation_loss"].(float64); settings[0] == "validation" && (!ok || loss < 0.5) {
			t.Errorf("%v gave a validation loss of %v", settings, loss)
		}
	}
	noisy := basins(0.3, 0.3, 0.1)
	compiled := calibrate(t, bucket{}, noisy, "weights", early, "objective", "kge").Values["loss"].(float64)
	if plain := calibrate(t, bucket{plain: true}, noisy, "weights", early, "objective", "kge").Values["loss"].(float64); math.Abs(plain/compiled-1) > 1e-4 {
		t.Errorf("the weighted loss is %v in lanes and %v in plain Go", compiled, plain)
	}
}

func TestThreadsDoNotChangeTheBits(t *testing.T) {
	data := basins(0.2, 0.1, 0.2, 0.3)
	for _, settings := range [][]any{{}, {"per", "basin"}, {"method", "least_squares"}, {"objective", []any{"nse", "pbias"}, "per", "basin", "evaluations", 2000.0}} {
		for _, plain := range []bool{false, true} {
			one := calibrate(t, bucket{plain: plain}, data, settings...)
			many, err := run(t.Context(), &stagetest.Host{Cores: 7}, bucket{plain: plain}, data, settings...)
			if err != nil || !reflect.DeepEqual(one.Values, many.Values) {
				t.Errorf("%v gave %v, and %v (%v) on more threads", settings, one.Values, many, err)
			}
		}
	}
}

func TestAStoppedRunResumesToTheSameBits(t *testing.T) {
	data, calls := basins(0.2, 0.1, 0.2, 0.3), atomic.Int64{}
	whole := calibrate(t, bucket{plain: true}, data, "per", "basin")
	total := int64(whole.Values["evaluations"].(float64))
	ctx, stop := context.WithCancel(t.Context())
	model := bucket{plain: true, predicted: func(float64) error {
		if calls.Add(1) == total/2 {
			stop()
		}
		return nil
	}}
	host := &stagetest.Host{Cores: 2}
	if _, err := run(ctx, host, model, data, "per", "basin"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	resumed, err := run(t.Context(), host, model, data, "per", "basin")
	if err != nil || !reflect.DeepEqual(resumed, whole) || calls.Load() > total+total/4 {
		t.Errorf("after %d calls it gave %v (%v), want %v", calls.Load(), resumed, err, whole)
	}
}

func TestFailingCandidatesLose(t *testing.T) {
	result := calibrate(t, bucket{plain: true, predicted: func(k float64) error {
		if k < 0.1 {
			return errors.New("too slow")
		}
		return nil
	}}, basins(0, 0.3))
	if result.Values["loss"].(float64) > 1e-9 || !strings.Contains(result.Summary, "candidates failed") {
		t.Error(result.Summary)
	}
}

func TestRefusals(t *testing.T) {
	ungauged := basins(0, 0.3, 0.4)
	copy(ungauged.Variable("q").Values[days:], slices.Repeat([]float64{math.NaN()}, days))
	broken := bucket{plain: true, predicted: func(float64) error { return errors.New("no licence") }}
	for want, settings := range map[string][]any{
		"basin = b has no observations": {"per", "basin"},
		`Did you mean "basin"`:          {"per", "basins"},
		"cannot change on the way":      {"per", "time"},
		`Did you mean "kge"`:            {"objective", "KGE"},
		`no target "flow"`:              {"objective", dsl.NewSettings("flow", "kge")},
		"sum of squares":                {"objective", "kge", "method", "least_squares"},
		"for several objectives":        {"objective", []any{"kge", "nse"}, "method", "dds"},
		"the weight is -1":              {"weights", sym.Const(-1)},
		"no value to fit":               {"weights", sym.Zero},
		"failed: no licence":            {},
	} {
		if _, err := run(t.Context(), &stagetest.Host{}, broken, ungauged, settings...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
