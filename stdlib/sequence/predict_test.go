package sequence

import (
	"context"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// tank adds up its rain times a gain, and counts how often it is built.
type tank struct {
	plugins.Trainable
	gain   float64
	builds int
}

func (*tank) Signature() *plugins.Signature {
	return &plugins.Signature{Inputs: plugins.Ports("rain"), Outputs: plugins.Ports("store"), Bounds: []plugins.Bound{{Name: "gain", High: 9}}}
}

func (m *tank) Parameters(context.Context) (*plugins.Dataset, error) {
	return plugins.NewDataset(plugins.NewScalar("gain", m.gain)), nil
}

func (m *tank) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	m.builds++
	store := g.State(1, sym.Zero)
	next := sym.Add(store, sym.Mul(parameters["gain"], inputs["rain"]))
	g.SetNext(store, next)
	return []sym.Expr{next}, nil
}

func TestARunnerCompilesAgainOnlyForDataOfAnotherForm(t *testing.T) {
	series := func(values ...float64) *plugins.Variable {
		return plugins.NewVariable("rain", []string{"t"}, []int{len(values)}, values)
	}
	runner, model := new(Runner), &tank{}
	for i, c := range []struct {
		gain   float64
		rain   *plugins.Variable
		want   []float64
		builds int
	}{
		{1, series(1, 2, 3), []float64{1, 3, 6}, 1},
		{2, series(1, 2, 3), []float64{2, 6, 12}, 1},
		{3, series(1, 0), []float64{3, 3}, 1},
		{2, plugins.NewScalar("rain", 4), []float64{8, 16}, 2},
	} {
		model.gain = c.gain
		inputs := plugins.NewDataset(c.rain, plugins.NewCoordinate("t", []float64{0, 1, 2}[:len(c.want)]))
		outputs, err := runner.Predict(t.Context(), model, inputs, func() int { return 1 })
		if err != nil {
			t.Fatal(err)
		}
		if got := outputs.Variable("store").Values; !slices.Equal(got, c.want) || model.builds != c.builds {
			t.Errorf("run %d gave %v after %d builds, not %v after %d", i, got, model.builds, c.want, c.builds)
		}
	}
}
