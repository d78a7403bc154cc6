// Package train fits any model to data: by gradients in the common loop, or by the model's own rule.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// Stage is the train block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "train", Doc: "A model fitted to data. The loss is the weighted mean squared error of each target over its variance, unless the model has a `head`. " +
		"Its values are `loss`, `validation_loss`, `count`, `steps`, `stopped` and any bounded `parameters`, and its variable is `history`.",
		Attributes: []dsl.Attribute{
			{Name: "model", Type: dsl.Model, Required: true, Doc: "The model, or a fitted stage to go on from, whose scalers are then kept."},
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them, that holds the inputs and targets."},
			{Name: "targets", Type: dsl.ListOf(dsl.String), Doc: "The variables to fit. By default, the model's outputs; of a physical model's, those that the data holds. Gaps in them are skipped."},
			{Name: "weights", Type: dsl.Expression, Doc: "How much each point counts, as an expression of the data's variables."},
			{Name: "loss", Type: dsl.String, Default: "mse", Choices: []string{"mse", "nse"}, Doc: "`nse` divides each basin's errors by its own variance, so that wet basins do not outweigh dry ones."},
			{Name: "penalties", Type: dsl.MapOf(dsl.Expression), Doc: "Expressions of the model's inputs and outputs whose means join the loss, such as the square of a water balance."},
			period.Setting, period.Warmup,
			{Name: "window", Type: dsl.Integer, Min: new(1.0), Doc: "How many steps after the warm-up a network that runs through time is trained on at once. By default 365."},
			shootingSetting, augmentSetting,
			{Name: "validation", Type: dsl.Any, Doc: "What decides when to stop and which weights to keep: a share of the points to hold out, a period to hold out, or other datasets. " +
				"By default a tenth is held out, if there are at least 50 points: the last tenth, for a model that runs through time (spread over the seasons, if the record has one to five years), and whole sites, for records at scattered sites whose coordinates the model reads, if there are five, or two when it is being tuned."},
			{Name: "batch", Type: dsl.Integer, Min: new(1.0), Doc: "How many windows a step sees, or tasks for a neural process, by default 32; or about how many points, by default 1024, and 16 times as many after Adam."},
			tasksSetting, fit.Layers, fit.Precision, dsl.Seed,
		},
		Blocks: []dsl.Nested{fit.OptimizerWith(fit.SOAP, fit.SGD), metaBlock},
	}
}

// portsOf settles what a model reads and is fitted to, in the model's units or else the data's.
func portsOf(settings *dsl.Settings, model *plugins.Signature, data *plugins.Dataset) (inputs, targets []plugins.Port, err error) {
	var errs []error
	inputs, targets = slices.Clone(model.Inputs), slices.Clone(model.Outputs)
	if settings.Has("targets") {
		targets = plugins.Ports(settings.Texts("targets")...)
	} else if model.Layers == 0 && !model.Fits && (len(model.Bounds) > 0 || model.Domain != nil) {
		if targets, err = predict.Observed(model, data); err != nil {
			return nil, nil, err
		}
	}
	for i, target := range targets {
		if j := slices.Index(plugins.PortNames(model.Outputs), target.Name); j >= 0 {
			targets[i] = model.Outputs[j]
		} else if len(model.Outputs) > 0 {
			errs = append(errs, dsl.NoSuch("targets", settings.Ref("model").String(), "output", target.Name, plugins.PortNames(model.Outputs)))
		}
	}
	if len(targets) == 0 {
		return nil, nil, dsl.Errorf("targets", "say what to fit, with targets = [...] here or outputs = [...] on the model")
	}
	if (!model.Ready && model.Layers > 0 || model.Context > 0) && len(targets) < len(model.Outputs) {
		errs = append(errs, dsl.Errorf("targets", "%s gives %s, and a first fit needs them all as targets", settings.Ref("model"), dsl.Listing(plugins.PortNames(model.Outputs))))
	}
	if data, err = predict.Situate(model, data); err != nil {
		return nil, nil, err
	}
	bound, err := predict.Bind("targets", targets, data)
	if err = errors.Join(append(errs, err)...); err != nil {
		return nil, nil, err
	}
	if len(inputs) == 0 && !model.Stateful {
		for _, v := range bound.Variables[len(targets):] {
			if !v.IsText && len(v.Dims) > 0 && v.Name != settings.Text("tasks") {
				inputs = append(inputs, plugins.Port{Name: v.Name})
			}
		}
	}
	if len(inputs) == 0 && !model.Stateful {
		return nil, nil, dsl.Errorf("model", "the targets have no coordinates, so say what the model reads, with inputs = [...]")
	}
	if bound, err = predict.Bind("data", slices.Concat(inputs, targets), data); err != nil {
		return nil, nil, err
	}
	for _, ports := range [][]plugins.Port{inputs, targets} {
		for i := range ports {
			ports[i].Units = cmp.Or(ports[i].Units, bound.Variable(ports[i].Name).Units)
		}
	}
	if model.Fields != nil {
		return inputs, targets, nil
	}
	return inputs, targets, checkDims(bound, inputs, targets)
}

// checkDims refuses inputs that would be paired with every value of a target, instead of with their own.
func checkDims(data *plugins.Dataset, inputs, targets []plugins.Port) error {
	for _, target := range targets {
		for _, input := range inputs {
			if x, y := data.Variable(input.Name), data.Variable(target.Name); !plugins.Subset(x.Dims, y.Dims) {
				return dsl.Errorf("data", "the input %s lies over %v, but the target %s over %v. Values are matched by the names of their dimensions, so name them alike", x.Name, x.Dims, y.Name, y.Dims)
			}
		}
	}
	return nil
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	model := request.Model(settings.Ref("model"))
	all := request.Dataset(settings.Refs("data")...)
	data, periodErr := period.Describe(settings, all)
	inputs, targets, err := portsOf(settings, model, data)
	if err != nil {
		return nil, errors.Join(periodErr, err)
	}
	fitted := *model
	fitted.FittedTo, fitted.Warmup = period.FittedTo(request, model, targets), settings.Int("warmup")
	if fitted.Ready = true; !model.Ready && model.Domain == nil {
		if fitted.Inputs = inputs; len(targets) >= len(model.Outputs) {
			fitted.Outputs = targets
		}
	}
	if model.HeldOut {
		fitted.Outputs = targets
	} else if model.Context > 0 {
		fitted.Tasks = settings.Text("tasks")
	}
	description := fit.Describe(&plugins.Description{Model: &fitted, Values: []string{"validation_loss", "count"}})
	if len(model.Bounds) > 0 {
		description.Values = append(description.Values, "parameters")
	}
	describeSpectrum(description, data)
	errs := []error{periodErr, fit.CheckLayers(settings, model), checkValidation(request, model, all, slices.Concat(inputs, targets)), checkPenalties(settings, &fitted)}
	errs = append(errs, checkShooting(settings, model), checkAugment(settings, model, inputs, targets), checkTasks(settings, model, data, targets), checkHeldOut(settings, model, &fitted))
	if model.Stateful && period.Time(data) == nil {
		errs = append(errs, dsl.Errorf("data", "%s runs through time, and the data has no time coordinate", settings.Ref("model")))
	}
	if settings.Has("weights") {
		weights, err := pointwise.Describe("weights", "weights", settings.Expr("weights"), data)
		if errs = append(errs, err); err == nil && !plugins.Subset(weights.Dims, data.Variable(targets[0].Name).Dims) {
			errs = append(errs, dsl.Errorf("weights", "the weights lie over %v, which the targets do not", weights.Dims))
		}
	}
	switch {
	case usesOwnRule(settings, model):
		description.Chosen = []string{"the model's own fitting rule"}
	case model.Derivatives == plugins.NoDerivatives && model.Fits:
		errs = append(errs, dsl.Errorf("optimizer", "%s gives no gradients, so only its own rule can fit it: leave out optimizer and layers", settings.Ref("model")))
	case model.Derivatives == plugins.NoDerivatives:
		errs = append(errs, dsl.Errorf("model", "%s has neither gradients nor a fitting rule of its own", settings.Ref("model")))
	default:
		weights := nn.WeightsIn(model, len(inputs), len(inputs), len(targets))
		schedule, err := scheduleOf(settings, model, weights, model.Ready && fewSites(model, inputs, data, data.Variable(targets[0].Name)) > 0)
		description.Cost.Work = schedule.Work(weights)
		if errs = append(errs, err); model.Hidden != nil && !model.Stateful || solves(model) || settings.Has("optimizer") {
			description.Chosen = []string{schedule.String()}
		}
	}
	if rows := segmentOf(settings, model); rows > 0 {
		description.Chosen = append(description.Chosen, fmt.Sprintf("multiple shooting in segments of %d rows", rows))
	}
	description.Chosen = append(description.Chosen, fmt.Sprintf("%s from %s", dsl.Listing(plugins.PortNames(targets)), dsl.Listing(plugins.PortNames(inputs))))
	return description, errors.Join(errs...)
}

// solves reports whether a model runs a solver each time that it predicts.
func solves(model *plugins.Signature) bool {
	return model.Domain != nil && model.Derivatives == plugins.FirstDerivatives
}

// mostSolves bounds the default number of steps for such a model.
const mostSolves = 1000

// scheduleOf leaves Adam out of a solver's default: it takes thousands of steps, and each is a whole solve.
func scheduleOf(settings *dsl.Settings, model *plugins.Signature, parameters int, gently bool) (fit.Schedule, error) {
	schedule, err := fit.ScheduleOf(settings, parameters)
	if solves(model) && !settings.Has("optimizer") {
		schedule = schedule[len(schedule)-1:]
		schedule[0].Steps = mostSolves
	}
	if steps := adamAlone(settings, model); steps > 0 && !settings.Has("optimizer") {
		return fit.ScheduleOf(dsl.NewSettings("optimizer", []any{dsl.NewSettings("method", fit.Adam, "steps", float64(steps))}), parameters)
	}
	if gently && !settings.Has("optimizer") {
		return gentle, nil
	}
	return schedule, err
}

// adamAlone is the default number of steps for a loss that is random at every step, and else 0.
func adamAlone(settings *dsl.Settings, model *plugins.Signature) int {
	switch {
	case settings.Has("meta"):
		return 3000
	case model.Context > 0, model.Dropout && !model.Stateful:
		return 10000
	}
	return 0
}

func usesOwnRule(settings *dsl.Settings, model *plugins.Signature) bool {
	return model.Fits && !settings.Has("optimizer") && !settings.Has("layers")
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	model, err := host.Model(ctx, settings.Ref("model"))
	if err != nil {
		return nil, err
	}
	ownRule := usesOwnRule(settings, model.Signature())
	// A physical model has too few parameters to learn its data by heart.
	training, validation, err := loadExamples(ctx, settings, host, model, !ownRule && (model.Signature().Hidden != nil || len(model.Signature().Bounds) == 0))
	if err != nil {
		return nil, err
	}
	if training, validation, err = augment(settings, training, validation); err != nil {
		return nil, err
	}
	rest := model
	if staged, ok := model.(plugins.Staged); ok {
		rest = staged.Rest()
	}
	var outcome *fit.Outcome
	if ownRule {
		outcome, err = byOwnRule(ctx, rest.(plugins.Fitter), training, validation)
	} else {
		outcome, err = byGradients(ctx, request, rest.(plugins.Trainable), training, validation)
	}
	if err != nil {
		return nil, err
	}
	result, err := outcome.Result(ctx, model)
	result.Values["validation_loss"], result.Values["count"] = outcome.Score, float64(training.count())
	if err == nil && len(model.Signature().Bounds) > 0 {
		result.Values["parameters"], err = estimates(ctx, model)
	}
	if spectral, ok := model.(plugins.Spectral); ok && err == nil {
		err = addSpectrum(result, spectral)
	}
	if ownRule {
		result.Summary = "fitted by its own rule"
	}
	result.Summary += fmt.Sprintf("; loss %.3g on %d points", outcome.Loss, training.count())
	if validation != training {
		result.Summary += fmt.Sprintf(" and %.3g on %d held out", outcome.Score, validation.count())
	}
	if training.gaps > 0 {
		result.Summary += ", skipping " + dsl.Counted(training.gaps, "gap")
	}
	if sites := fewSites(model.Signature(), training.inputPorts, training.inputs, training.target(0)); sites > 0 {
		result.Summary += fmt.Sprintf("; with only %d of the %d sites that it takes, little is known of the fit between them", sites, fewestSites)
	}
	result.Summary += validation.partsAlone()
	return result, err
}

func byOwnRule(ctx context.Context, model plugins.Fitter, training, validation *examples) (*fit.Outcome, error) {
	if err := model.Fit(ctx, training.request()); err != nil {
		return nil, err
	}
	loss, err := training.misfit(ctx, model, nil)
	if err != nil {
		return nil, err
	}
	outcome := &fit.Outcome{Loss: loss, Score: loss, Stopped: "its own rule had finished", Logged: []float64{0}, History: []float64{loss}}
	if validation != training {
		outcome.Score, err = validation.misfit(ctx, model, nil)
	}
	return outcome, err
}
