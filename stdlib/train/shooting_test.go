package train

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/system"
)

// Two records of 11 rows are cut into segments of 4, so that the last overlaps. Only x is measured.
func TestShootingHasTrueGradients(t *testing.T) {
	for _, body := range []string{
		"states = { x = x, v = unknown(-1, 1) }\nrates = { x = v, v = -k * sin(x) }\ntolerance = 1e-12",
		"states = { x = x, v = 0.2 }\nrates = { x = v, v = t - k * x }\nintegrator = \"rk4\"",
		"states = { x = unknown(-1, 1), v = 0.2 }\nnext = { x = x + 0.1 * v, v = v - 0.1 * k * x }",
	} {
		host, rng := &stagetest.Host{}, rand.New(rand.NewPCG(1, 2))
		block, err := dsl.ReadBlock("test.hcl", []byte("model \"system\" \"m\" {\nparameters = { k = unknown(1, 3) }\n"+body+"\n}"), system.Type{}.Schema(), nil)
		if err != nil {
			t.Fatal(err)
		}
		model, err := system.Type{}.New(t.Context(), block, host)
		if err != nil {
			t.Fatal(err)
		}
		x := plugins.NewVariable("x", []string{"run", "t"}, []int{2, 11}, nil)
		for i := range x.Values {
			x.Values[i] = rng.NormFloat64()
		}
		data := plugins.NewDataset(x, plugins.NewCoordinate("t", []float64{0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5}))
		settings := dsl.NewSettings("data", []any{host.AddDataset(data)}, "targets", []any{"x"}, "shooting", 4.0)
		training, _, err := loadExamples(t.Context(), settings, host, model, false)
		if err != nil {
			t.Fatal(err)
		}
		free := withoutBounds(model.(plugins.Trainable)).(plugins.Differentiable)
		weights, _ := fit.WeightsOf(t.Context(), free, settings)
		job := fit.Job{Pool: compute.NewPool(host.Threads)}
		defer job.Pool.Close()
		start, err := trainByShooting(t.Context(), &job, settings, free, weights, training, training)
		if err != nil {
			t.Fatal(err)
		}
		for i := range start {
			start[i] += 0.1 * rng.NormFloat64()
		}
		gradient := make([]float64, len(start))
		loss, _ := job.Evaluate(start, gradient, 0)
		score := func() float64 {
			score, _ := job.Score(start)
			return score
		}
		if math.Abs(score()/loss-1) > 1e-12 {
			t.Errorf("the score is %v, and the loss %v", score(), loss)
		}
		stagetest.Differences(plugins.NewDataset(plugins.NewVariable("p", []string{"i"}, []int{len(start)}, start)), score, func(_ string, i int, slope float64) {
			if !(math.Abs(gradient[i]-slope) < 1e-5*max(1, math.Abs(slope))) {
				t.Errorf("%s\nparameter %d of %d has the gradient %v, want %v", body, i, len(start), gradient[i], slope)
			}
		})
	}
}
