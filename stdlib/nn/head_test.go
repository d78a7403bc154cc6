package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

func randomRaws(h Head, rng *rand.Rand) (raw []sym.Expr, values []float64) {
	for i := range h.width() {
		raw, values = append(raw, Raw(i)), append(values, 2*rng.NormFloat64())
	}
	return raw, values
}

func TestAMixturesLossIsItsLawsDensity(t *testing.T) {
	const mean, spread, observed = 5.0, 3.0, 0.4
	rng := rand.New(rand.NewPCG(1, 1))
	for _, h := range []Head{{Kind: normalHead, Components: 1}, {Kind: normalHead, Components: 3}, {Kind: laplaceHead, Components: 2}} {
		raw, values := randomRaws(h, rng)
		p := h.parameters(raw)
		results := sym.NewTape(raw, append([]sym.Expr{h.loss(p, sym.Const(observed)), h.centre(p)}, h.unscaled(p, mean, spread)...)...).Eval(values...)
		law := h.law(slices.Collect(slices.Chunk(results[2:], 1)))
		if _, density := law.Below(0, mean+spread*observed); math.Abs(math.Log(density*spread)+results[0]) > 1e-9 {
			t.Errorf("%v: the loss is %v where the density is %v", h, results[0], density*spread)
		}
		if own, _ := law.Moments(0); math.Abs(own-mean-spread*results[1]) > 1e-9 {
			t.Errorf("%v: the output is %v and the mean %v", h, mean+spread*results[1], own)
		}
	}
}

func TestQuantilesNeverCross(t *testing.T) {
	h, rng := Head{Kind: QuantileHead, Levels: []float64{0.05, 0.3, 0.5, 0.9}}, rand.New(rand.NewPCG(2, 2))
	for range 100 {
		raw, values := randomRaws(h, rng)
		if quantiles := sym.NewTape(raw, h.parameters(raw)...).Eval(values...); !slices.IsSorted(quantiles) {
			t.Fatal(quantiles)
		}
	}
}

func TestDropoutSilencesItsShareIndependently(t *testing.T) {
	const units, count, share = 12, 20000, 0.25
	g, rng, noise := graph.New(), rand.New(rand.NewPCG(3, 3)), make([]float64, count)
	for i := range noise {
		noise[i] = 1 - rng.Float64()
	}
	s, ones := &silencer{share: share, noise: g.Input("noise")}, g.Constant(graph.Shape{Rows: units, Cols: 1}, slices.Repeat([]float64{1}, units))
	columns, err := compute.Columns(t.Context(), compute.NewPool(func() int { return 1 }), g, count, map[string][]float64{"noise": noise}, g.MeanOfRows(sym.Add(s.drop(g, ones), s.drop(g, ones))))
	if err != nil {
		t.Fatal(err)
	}
	// The mean of independent units that are 0 or 1/(1-share) has this deviation.
	want := 2 * math.Sqrt(share/(1-share)/(2*units))
	if mean, deviation := Moments(columns[0]); math.Abs(mean-2) > 0.01 || math.Abs(deviation/want-1) > 0.05 {
		t.Errorf("two layers add up to %v with a deviation of %v, want 2 and %v", mean, deviation, want)
	}
}

func TestPlansCountTheWeightsOfHeadsAndTasks(t *testing.T) {
	for _, config := range []Config{{Head: Head{Kind: laplaceHead, Components: 2}}, {Generator: []int{1, 7, 3}}, {Context: 4, Head: Head{Kind: normalHead, Components: 1}}} {
		config.Inputs, config.Outputs, config.Features, config.Hidden, config.Activation = plugins.Ports("x", "y", "c"), plugins.Ports("u", "v"), sym.Vars("x", "y", "c"), []int{6, 5}, "tanh"
		n, count := &Network{Config: config}, 0
		n.Draw(2*config.Head.width(), 0)
		for _, v := range n.weights.Variables {
			count += len(v.Values)
		}
		if planned := WeightsIn(n.Signature(), 3, 3, 2); planned != count {
			t.Errorf("%+v: planned %d weights and drew %d", config, planned, count)
		}
	}
}
