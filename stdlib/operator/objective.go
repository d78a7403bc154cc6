package operator

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// task says what to fit a model to, and how.
type task struct {
	data *samples
	// training and checked are samples, and starts the frames at which a run of horizon steps may start.
	training, checked, starts []int
	batch, horizon, seed      int
	slopes                    bool
	// problem gives the residuals, if any. weights has those of the terms of the loss, by name.
	problem *dsl.Problem
	weights map[string]float64
}

// objective is the mean, over samples, steps and outputs, of the error's norm over the target's, plus the norms of the residuals.
type objective[T kernel.Float] struct {
	task
	trained, scored *runner[T]
	loss, score     *norm
	stochastic      bool
	// spare holds working memory for two fields.
	spare sync.Pool
	// order is the starts as shuffled for an epoch.
	order []int
	epoch int
}

func newObjective[T kernel.Float](m *model, t task, pool *compute.Pool) (_ fit.Objective, err error) {
	o := &objective[T]{task: t, loss: newNorm(m.Axes, t.data, t.slopes), score: newNorm(m.Axes, t.data, false), epoch: -1}
	o.spare.New = func() any { return new(make([]float64, 2*t.data.points)) }
	if o.trained, err = newRunner[T](m, t, t.horizon, pool); err != nil {
		return nil, err
	}
	if t.batch, t.slopes = min(t.batch, len(t.checked)), false; t.weights["data"] > 0 {
		t.problem = nil
	}
	o.scored, err = newRunner[T](m, t, 0, pool)
	return o, err
}

// Draw implements fit.Objective. Adam sees a batch at each step, and the other optimisers every sample.
func (o *objective[T]) Draw(_ []float64, round fit.Round) (changed bool, err error) {
	changed, o.stochastic = o.stochastic != round.Stochastic, round.Stochastic
	return changed, nil
}

func (o *objective[T]) batchAt(step int) []int {
	if !o.stochastic {
		return o.starts
	}
	batch := make([]int, o.batch)
	for i := range batch {
		seen := step*o.batch + i
		if epoch := seen / len(o.starts); epoch != o.epoch {
			o.epoch, o.order = epoch, seeded.New(o.seed, "epoch", epoch).Perm(len(o.starts))
		}
		batch[i] = o.starts[o.order[seen%len(o.starts)]]
	}
	return batch
}

// Evaluate implements fit.Objective.
func (o *objective[T]) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	r := o.trained
	r.frames = o.batchAt(step)
	parts, share := make([]float64, len(r.frames)), 1/float64(len(r.frames)*o.horizon*len(r.Outputs))
	r.judge = func(position int, outputs, seeds [][]T) {
		for i, values := range outputs {
			ahead, index := i/(len(outputs)/o.horizon), i%(len(outputs)/o.horizon)
			if index < len(r.Outputs) {
				parts[position] += o.misfit(o.loss, r.frames[position]+ahead, index, share*o.weights["data"], values, seeds[i])
			} else {
				parts[position] += size(share*r.residuals[index-len(r.Outputs)].weight, values, seeds[i])
			}
		}
	}
	r.program.Run(parameters, r, len(r.frames), gradient)
	return floats.Sum(parts), nil
}

// Score implements fit.Objective. It is the square of the relative L2 error of whole runs or, without targets, of what the residuals imply.
func (o *objective[T]) Score(parameters []float64) (float64, error) {
	r, parts := o.scored, make([]float64, o.data.count)
	share := 1 / float64(len(o.checked)*(o.data.times-firstStep(r.Inputs))*len(r.Outputs))
	err := r.rollOut(context.Background(), parameters, o.checked, func(frame int, outputs, residuals [][]T) {
		for index, values := range outputs {
			if len(residuals) == 0 {
				parts[frame/o.data.times] += o.misfit(o.score, frame, index, share, values, nil)
			}
		}
		for _, values := range residuals {
			parts[frame/o.data.times] += size(share, values, nil)
		}
	})
	mean := floats.Sum(parts)
	if o.data.times > 1 && !(mean < blownUp) {
		mean = blownUp
	}
	return mean * mean, err
}

// blownUp is the error of a rollout that grew beyond bounds, as one may early in training.
const blownUp = 1e30

// Blame implements fit.Objective.
func (o *objective[T]) Blame() string {
	if o.trained.residuals != nil {
		return "the relative error or a residual"
	}
	return "the relative error"
}

// size gives a weighted norm, and adds its gradient to any seed.
func size[T kernel.Float](weight float64, values, seed []T) float64 {
	var square float64
	for _, value := range values {
		square += float64(value) * float64(value)
	}
	if square > 0 {
		factor := T(weight / math.Sqrt(square))
		for i := range seed {
			seed[i] += factor * values[i]
		}
	}
	return weight * math.Sqrt(square)
}

// misfit gives an output's weighted relative error in a frame, and adds its gradient to any seed.
func (o *objective[T]) misfit(measure *norm, frame, index int, weight float64, values, seed []T) float64 {
	if slices.ContainsFunc(values, func(value T) bool { return value-value != 0 }) { // which the norm would take for a gap
		return math.NaN()
	} else if o.data.targets[index] == nil || weight == 0 {
		return 0
	}
	spare := o.spare.Get().(*[]float64)
	defer o.spare.Put(spare)
	errors, pulls := (*spare)[:len(values)], (*spare)[len(values):]
	scale, target := o.trained.OutputScales[index], o.data.field(o.data.targets[index], frame)
	for i, value := range values {
		errors[i] = scale.Mean + scale.Deviation*float64(value) - target[i]
	}
	miss := measure.of(errors, pulls)
	if weight /= measure.ofTargets[index][frame]; miss > 0 {
		factor := weight * scale.Deviation / miss
		for i := range seed {
			seed[i] += T(factor * pulls[i])
		}
	}
	return weight * miss
}
