package operator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// The default training.
const (
	defaultBatch  = 16
	defaultEpochs = 25
	// fewestSteps gives a small set of samples more epochs.
	fewestSteps = 1000
	// denseFactor multiplies both for fully connected networks, whose steps are far cheaper and achieve less.
	denseFactor = 10
	// scores is how often in a run the held-out samples are scored.
	scores = 20
	// defaultHorizon is how many steps a run of training takes, and memoryHorizon how many if the model remembers more than its states.
	defaultHorizon, memoryHorizon = 3, 16
)

// Stage is the operator block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	precision := fit.Precision
	precision.Default, precision.Doc = "float32", "The arithmetic of training. Predictions are always in `float64`."
	return &dsl.Schema{Kind: "operator", Doc: "A map from fields to fields, fitted to samples of both, to a `pde`, or to the two together. " +
		"Its values are `loss`, `validation_error` (the mean relative L2 error of the held-out samples or, without targets, an estimate of it from their residuals), `count`, `steps` and `stopped`, and its variable is `history`.",
		Attributes: []dsl.Attribute{
			{Name: "model", Type: dsl.Model, Required: true, Doc: "An `fno`, `wavelet`, `deeponet`, `unet`, `convlstm` or `graph`, or a fitted operator to go on from, at any resolution, whose scalers and constraints are then kept."},
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them, that holds the model's inputs and outputs. Gaps in the outputs are skipped. With a `problem`, the outputs may be absent."},
			{Name: "samples", Type: dsl.ListOf(dsl.String), Default: []any{"sample"}, Doc: "The dimensions that count examples. The other dimensions are the grid, and the time that a model runs through."},
			{Name: "problem", Type: dsl.ProblemRef, Doc: "Equations whose residuals join the loss. Each input of the model replaces the parameter of its name."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "Parameters that replace the `pde`'s own."},
			{Name: "constraints", Type: dsl.String, Default: "auto", Choices: []string{"auto", "soft"}, Doc: "`auto` makes the outputs meet the problem's linear conditions exactly, and `soft` leaves them all to the loss."},
			{Name: "weights", Type: dsl.MapOf(dsl.Number), Min: new(0.0), Doc: "The weights of the scaled terms in the loss: `data`, `interior`, `boundary` and `initial`. Each is 1 by default."},
			{Name: "conserve", Type: dsl.MapOf(dsl.Expression), Doc: "For an output, an expression of the inputs whose total over space it has exactly, at each time. A state there stands for its value a step earlier."},
			{Name: "measure", Type: dsl.Expression, Doc: "How much each point counts in those totals, such as its area, as an expression of the inputs. By default all count alike."},
			{Name: "horizon", Type: dsl.Integer, Min: new(1.0), Max: new(256.0), Doc: fmt.Sprintf("How many steps in a row a model that runs through time is trained on. By default %d, or %d for a `convlstm`, if the data has so many.", defaultHorizon, memoryHorizon)},
			{Name: "loss", Type: dsl.String, Choices: []string{"h1", "l2"}, Doc: "The norm of each sample's error, which is divided by that of its target. `h1`, the default on a grid, counts slopes as well as values; `l2` suits noisy targets, and is the one for a graph."},
			{Name: "epochs", Type: dsl.Integer, Min: new(1.0), Max: new(1e6), Doc: fmt.Sprintf("How many times Adam goes through the samples, in place of `optimizer` blocks. By default %d, or enough for %d steps; %d times that for a `deeponet`.", defaultEpochs, fewestSteps, denseFactor)},
			{Name: "decay", Type: dsl.Number, Default: 0.0, Min: new(0.0), Max: new(10.0), Doc: "Each step of Adam shrinks the weights by this share of its rate, which resists overfitting."},
			{Name: "batch", Type: dsl.Integer, Default: float64(defaultBatch), Min: new(1.0), Doc: "How many samples a step of Adam sees. The other optimisers see them all."},
			{Name: "validation", Type: dsl.Number, Default: 0.05, Min: new(0.0), Max: new(0.9), Doc: "The share of the samples, rounded down, that is held out to choose the weights to keep. If that is none, the training samples are scored."},
			precision, dsl.Seed,
		},
		Blocks: []dsl.Nested{fit.Optimizer},
	}
}

func notAnOperator(settings *dsl.Settings) error {
	return dsl.Errorf("model", `%s does not map fields to fields. Use a model such as "fno" or "deeponet", or fit this one with train`, settings.Ref("model"))
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	fitted := *request.Model(settings.Ref("model"))
	if fitted.Operator == "" {
		return nil, notAnOperator(settings)
	}
	description := fit.Describe(&plugins.Description{Model: &fitted, Values: []string{"validation_error", "count"}})
	if p := dsl.Get[*dsl.Problem](settings, "problem"); p != nil && p.Flawed {
		fitted.Ready = true
		return description, nil
	}
	all := request.Dataset(settings.Refs("data")...)
	o, err := outlineOf(settings, &fitted, all)
	if fitted.Ready = true; err != nil {
		return description, err
	}
	fitted.Inputs, fitted.Outputs = o.inputs, o.outputs
	if err := errors.Join(checkSettings(settings, &fitted), predict.CheckLinks(&fitted, all)); err != nil {
		return description, err
	}
	description.Chosen = o.chosen(settings)
	if (o.count < 0 || o.times < 0) && !settings.Has("optimizer") {
		return description, nil
	}
	schedule, err := o.schedule(settings, &fitted, o.count-heldOut(settings, o.count), 0)
	description.Chosen = append(description.Chosen, schedule.String())
	return description, err
}

func checkSettings(settings *dsl.Settings, model *plugins.Signature) error {
	errs := []error{checkConserved(settings, plugins.PortNames(model.Inputs), plugins.PortNames(model.Outputs))}
	refuse := func(wrong bool, setting, message string) {
		if wrong && settings.Has(setting) {
			errs = append(errs, dsl.Errorf(setting, "%s", message))
		}
	}
	refuse(settings.Has("optimizer"), "epochs", "optimizer blocks count their own steps, so leave out either them or epochs")
	refuse(!model.Stateful, "horizon", "the model does not run through time. To step its outputs, list them among its inputs too")
	refuse(model.Operator == string(Graph) && settings.Text("loss") == "h1", "loss", "slopes need a grid, so a graph's loss is l2")
	refuse(!settings.Has("problem"), "parameters", "there is no problem to have these parameters")
	weights := weightsOf(settings)
	refuse(weights["data"] == 0 && (weights["interior"] == 0 || !settings.Has("problem")), "weights", "nothing is left to fit: give data, or a problem's interior, some weight")
	for _, name := range settings.Map("weights").Names() {
		if !slices.Contains(terms, name) {
			errs = append(errs, dsl.NoSuch("weights", "the loss", "term", name, terms))
		}
	}
	return errors.Join(errs...)
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	loaded, err := host.Model(ctx, settings.Ref("model"))
	if err != nil {
		return nil, err
	}
	m, ok := loaded.(*model)
	if !ok {
		return nil, notAnOperator(settings)
	}
	all, err := host.Dataset(settings.Refs("data")...)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(host.Threads)
	defer pool.Close()
	o, t, err := m.prepare(ctx, settings, all, pool)
	if err != nil {
		return nil, err
	}
	job := fit.Job{Host: host, Pool: pool, RoundSteps: 500, Patience: 1000, Gain: 0.95, Decay: settings.Number("decay")}
	if job.Schedule, err = o.schedule(settings, m.Signature(), len(t.training), len(m.weights)); err != nil {
		return nil, err
	}
	job.ScoreSteps = max(min(job.Schedule[0].Steps/scores, job.Patience/4), len(t.checked)*o.times/(t.batch*t.horizon), 1)
	build := newObjective[float64]
	if fit.Options(settings).Single {
		build = newObjective[float32]
	}
	if job.Objective, err = build(m, t, pool); err != nil {
		return nil, err
	}
	outcome, err := job.Train(ctx, m.weights)
	if err != nil {
		return nil, err
	}
	m.weights = outcome.Parameters
	result, err := outcome.Result(ctx, m)
	result.Values["validation_error"], result.Values["count"] = math.Sqrt(outcome.Score), float64(len(t.training))
	measure, scored := "relative L2 error", "held-out"
	if t.weights["data"] == 0 {
		measure = "the residuals imply a relative error of about"
	}
	if slices.Contains(t.training, t.checked[0]) {
		scored = "training"
	}
	result.Summary += fmt.Sprintf("; %s %.3g on %d %s samples", measure, math.Sqrt(outcome.Score), len(t.checked), scored)
	if gaps := gapsIn(t.data.targets...); gaps > 0 {
		result.Summary += fmt.Sprintf(", skipping %d gaps", gaps)
	}
	return result, err
}
