package nn

import (
	"math"
	"testing"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

func drawn(architecture string) *Network {
	x, y := sym.Var("x"), sym.Var("y")
	n := &Network{threads: func() int { return 1 }, Config: Config{Inputs: plugins.Ports("x", "y"), Outputs: plugins.Ports("u"), Hidden: []int{6, 6, 6, 6},
		Activation: "tanh", Architecture: architecture, Fourier: 0.5, Features: []sym.Expr{sym.Cos(x), sym.Sin(x), y}, Heads: []sym.Expr{Raw(0)}}}
	n.Draw(1, 3)
	return n
}

func TestPlansCountTheWeightsThatAreDrawn(t *testing.T) {
	for _, architecture := range []string{"plain", Residual, Separable} {
		n, count := drawn(architecture), 0
		for _, v := range n.weights.Variables {
			count += len(v.Values)
		}
		if planned := WeightsIn(n.Signature(), 2, 3, 1); planned != count {
			t.Errorf("%s: planned %d weights and drew %d", architecture, planned, count)
		}
	}
}

func TestRescalingAFeatureChangesNoOutput(t *testing.T) {
	points := plugins.NewDataset(plugins.NewCoordinate("x", []float64{-1, 0.3}), plugins.NewCoordinate("y", []float64{0.2, 0.9}))
	for _, architecture := range []string{"plain", Residual, Separable} {
		old := drawn(architecture)
		moved := old.Clone()
		moved.Features = []sym.Expr{old.Features[0], old.Features[1], sym.Scale(0.25, sym.Sub(sym.Var("y"), sym.Const(3)))}
		moved.Rescale(2, 4, 3)
		want, err := old.Predict(t.Context(), points)
		if err != nil {
			t.Fatal(err)
		}
		have, _ := moved.Predict(t.Context(), points)
		for i, value := range want.Variable("u").Values {
			if got := have.Variable("u").Values[i]; value == 0 || math.Abs(got-value) > 1e-12 {
				t.Errorf("%s: %v became %v", architecture, value, got)
			}
		}
	}
}
