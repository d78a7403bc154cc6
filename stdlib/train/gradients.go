package train

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
)

func byGradients(ctx context.Context, request plugins.RunRequest, model plugins.Trainable, training, validation *examples) (*fit.Outcome, error) {
	gently := model.Signature().Ready && fewSites(model.Signature(), training.inputPorts, training.inputs, training.target(0)) > 0
	if err := model.Prepare(ctx, training.request()); err != nil {
		return nil, err
	}
	settings, signature := request.Settings, model.Signature()
	model = withoutBounds(model)
	weights, err := fit.WeightsOf(ctx, model, request.Settings)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(request.Host.Threads)
	defer pool.Close()
	job := fit.Job{Host: request.Host, Pool: pool, RoundSteps: 500, ScoreSteps: 20, Patience: 1000, Gain: 0.9, Tolerance: 1e-7, Shapes: weights.Shapes()}
	start := weights.Vector()
	if job.Schedule, err = scheduleOf(settings, signature, len(start), gently); err != nil {
		return nil, err
	}
	switch differentiable, inGraph := model.(plugins.Differentiable); {
	case inGraph && settings.Has("meta"):
		job.ScoreSteps = taskScoreSteps
		job.Objective, err = newMeta(ctx, settings, differentiable, weights, training, validation, pool)
	case settings.Has("meta"):
		err = dsl.Errorf("meta", "meta-learning needs a model whose parts are all built in")
	case signature.Context > 0:
		job.ScoreSteps = taskScoreSteps
		job.Objective, err = newProcess(settings, differentiable, weights, training, validation, pool)
	case inGraph && segmentOf(settings, signature) > 0:
		start, err = trainByShooting(ctx, &job, settings, differentiable, weights, training, validation)
	case inGraph && signature.Stateful:
		err = trainThroughTime(ctx, &job, settings, differentiable, weights, training, validation)
	case inGraph && signature.Dropout:
		job.Objective, err = newWithDropout(settings, differentiable, weights, training, validation, pool)
	case inGraph:
		job.Objective, err = newCompiled(settings, differentiable, weights, training, validation, pool)
	case settings.Has("penalties"):
		err = dsl.Errorf("penalties", "penalties need a model whose parts are all built in")
	default:
		// A step is finished even when the run is stopped, so that it can be checkpointed.
		job.Objective = &pulledBack{ctx: context.WithoutCancel(ctx), model: model.(plugins.Pullback), weights: weights, training: training, validation: validation}
	}
	if err != nil {
		return nil, err
	}
	if degreeOf(signature) == 0 {
		job.Objective = &likelihood{Objective: job.Objective}
	}
	outcome, err := job.Train(ctx, start)
	if err != nil {
		return nil, err
	}
	return outcome, weights.Set(ctx, outcome.Parameters)
}
