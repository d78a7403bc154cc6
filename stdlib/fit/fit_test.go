package fit

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// valley is Rosenbrock's function, whose minimum is zero at all ones. Each round weighs it a little differently, as new points would.
type valley struct {
	weight float64
	// cliff makes it NaN where the first parameter is above this.
	cliff float64
}

func (v *valley) Draw(parameters []float64, round Round) (bool, error) {
	v.weight = 1 + 0.1*math.Sin(float64(round.Index)+parameters[0])
	return true, nil
}

func (v *valley) Evaluate(x, gradient []float64, _ int) (loss float64, err error) {
	clear(gradient)
	for i := range len(x) - 1 {
		across, along := x[i+1]-x[i]*x[i], 1-x[i]
		loss += 100*across*across + along*along
		gradient[i] -= v.weight * (400*across*x[i] + 2*along)
		gradient[i+1] += v.weight * 200 * across
	}
	if x[0] > v.cliff {
		return math.NaN(), nil
	}
	return v.weight * loss, nil
}

func (v *valley) Score(x []float64) (float64, error) {
	return (&valley{1, v.cliff}).Evaluate(x, make([]float64, len(x)), 0)
}

func (*valley) Blame() string { return "the valley" }

func train(ctx context.Context, host *stagetest.Host, size int, cliff float64, schedule ...Phase) (*Outcome, error) {
	pool := compute.NewPool(host.Threads)
	defer pool.Close()
	job := Job{Objective: &valley{cliff: cliff}, Schedule: schedule, Host: host, Pool: pool, RoundSteps: 40, ScoreSteps: 10, Tolerance: 1e-9, Patience: 500, Gain: 0.99}
	return job.Train(ctx, make([]float64, size))
}

func TestEachOptimiserFindsTheMinimum(t *testing.T) {
	for _, c := range []struct {
		phase     Phase
		size      int
		tolerance float64
	}{
		{Phase{Method: Adam, Steps: 8000, Rate: 0.02, FinalRate: 1e-4}, 4, 1e-4},
		{Phase{Method: LBFGS, Steps: 2000}, 70, 1e-8},
		{Phase{Method: Broyden, Steps: 4000}, 70, 1e-8},
	} {
		// The quasi-Newton methods must step back from the cliff that lies just past the minimum.
		outcome, err := train(t.Context(), &stagetest.Host{}, c.size, 1.05, c.phase)
		if err != nil {
			t.Fatal(err)
		}
		if miss := floats.Distance(outcome.Parameters, slices.Repeat([]float64{1}, c.size), math.Inf(1)); miss > c.tolerance {
			t.Errorf("%s ends %g from the minimum because %s", c.phase.Method, miss, outcome.Stopped)
		}
	}
}

func TestDivergenceIsAnErrorThatNamesTheTerm(t *testing.T) {
	_, err := train(t.Context(), &stagetest.Host{}, 4, 0.5, Phase{Method: Adam, Steps: 500, Rate: 0.05, FinalRate: 0.05})
	if err == nil || !strings.Contains(err.Error(), "diverged") || !strings.Contains(err.Error(), "the valley") {
		t.Errorf("got %v", err)
	}
}

func TestADeadEndStopsWithItsReasonAndFiniteParameters(t *testing.T) {
	outcome, err := train(t.Context(), &stagetest.Host{}, 4, 0.5, Phase{Method: Broyden, Steps: 5000})
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(outcome.Stopped, "no step") || outcome.Parameters[0] > 0.5 || !(outcome.Score < 3) {
		t.Errorf("stopped because %s, at %v", outcome.Stopped, outcome.Parameters)
	}
}

func TestInterruptionsAndThreadsChangeNoBit(t *testing.T) {
	schedule := []Phase{{Method: Adam, Steps: 230, Rate: 0.01, FinalRate: 0.001}, {Method: LBFGS, Steps: 55}, {Method: Broyden, Steps: 125}}
	whole, err := train(t.Context(), &stagetest.Host{}, 150, 2, schedule...)
	if err != nil {
		t.Fatal(err)
	}
	host, stops := &stagetest.Host{Cores: 3}, 0
	for {
		ctx, stop := context.WithCancel(t.Context())
		reports := 0
		host.OnProgress = func(plugins.Progress) {
			if reports++; reports > stops%3 {
				stop()
			}
		}
		pieced, err := train(ctx, host, 150, 2, schedule...)
		if stop(); errors.Is(err, context.Canceled) {
			stops++
			continue
		}
		if err != nil || stops < 20 || !slices.Equal(pieced.Parameters, whole.Parameters) || !slices.Equal(pieced.History, whole.History) {
			t.Errorf("after %d stops the result differs (%v)", stops, err)
		}
		return
	}
}

// The tiled, delayed update must equal the formula as it is written.
func TestBroydenMatchesTheDenseFormula(t *testing.T) {
	const n = 150
	rng := rand.New(rand.NewPCG(1, 1))
	pool := compute.NewPool(func() int { return 2 })
	defer pool.Close()
	b, h := newBroyden(n), mat.NewSymDense(n, nil)
	gradient, product := mat.NewVecDense(n, nil), make([]float64, n)
	for i := range n {
		h.SetSym(i, i, 1)
		gradient.SetVec(i, rng.NormFloat64())
	}
	copy(product, gradient.RawVector().Data)
	for step := range 6 {
		length := 0.1 + rng.Float64()
		s, y := mat.NewVecDense(n, floats.ScaleTo(make([]float64, n), -length, product)), mat.NewVecDense(n, nil)
		for i := range n {
			y.SetVec(i, s.AtVec(i)*(0.1+float64(i%7)))
		}
		slope := mat.Dot(s, gradient)
		gradient.AddVec(gradient, y)
		if err := b.learn(pool, product, gradient.RawVector().Data, move{s.RawVector().Data, y.RawVector().Data, length, slope}); err != nil {
			t.Fatal(err)
		}
		var hy, v, want mat.VecDense
		hy.MulVec(h, y)
		ys, yhy := mat.Dot(y, s), mat.Dot(y, &hy)
		tau, phi := selfScaling(-length*slope/ys, yhy/ys, n)
		v.ScaleVec(1/ys, s)
		v.AddScaledVec(&v, -1/yhy, &hy)
		h.SymRankOne(h, -1/yhy, &hy)
		h.SymRankOne(h, phi*yhy, &v)
		h.ScaleSym(1/tau, h)
		h.SymRankOne(h, 1/ys, s)
		if want.MulVec(h, gradient); !floats.EqualApprox(product, want.RawVector().Data, 1e-9) {
			t.Fatalf("the product differs at step %d", step)
		}
	}
}
