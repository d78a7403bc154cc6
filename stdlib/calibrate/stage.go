// Package calibrate finds a model's bounded parameters by search.
package calibrate

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Stage is the calibrate block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "calibrate", Doc: "A model whose bounded parameters are found by search, without gradients. " +
		"Its values are `parameters`, `loss`, `count`, `evaluations` and `stopped`; `validation_loss` with a validation; and `intervals` and `standard_errors` with least squares. " +
		"Its variables are `history`, each parameter, and `loss_NAME` for each objective.",
		Attributes: []dsl.Attribute{
			{Name: "model", Type: dsl.Model, Required: true, Doc: "Any model that has parameters with bounds."},
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them, that holds the inputs and targets."},
			{Name: "targets", Type: dsl.ListOf(dsl.String), Doc: "The outputs to fit, by default those that the data holds. Gaps in them are skipped."},
			{Name: "objective", Type: dsl.Any, Default: "nse", Doc: "What to make best, averaged over the targets: " + dsl.Listing(measureNames()) + ". " +
				"A list of these, or an object that gives one to each target, makes several objectives."},
			{Name: "per", Type: dsl.String, Doc: "A dimension, such as basin, each of whose entries gets its own parameters. By default all share one set."},
			{Name: "weights", Type: dsl.Expression, Doc: "How much each point counts, as an expression of the data's variables."},
			period.Setting, period.Warmup,
			{Name: "validation", Type: dsl.Any, Doc: "What to hold out and score afterwards: a period, another dataset, or a share of the points, which are the latest if the data has time. It has no say in the search."},
			{Name: "method", Type: dsl.String, Choices: []string{search.CMAES, search.SCEUA, search.DDS, search.LeastSquares, search.NSGA},
				Doc: "By default `epsilon_nsga2` for several objectives, `least_squares` for a solver where the objective allows it, and otherwise `cma_es`."},
			{Name: "evaluations", Type: dsl.Integer, Min: new(1.0), Max: new(1e12), Doc: "The most candidates that one search may try. The default depends on the model and the method."},
			{Name: "population", Type: dsl.Integer, Min: new(1.0), Max: new(4096.0), Doc: "About how many candidates are tried at once. For `sce_ua` it is the number of complexes."},
			{Name: "tolerance", Type: dsl.Number, Default: 1e-4, Min: new(0.0), Max: new(0.1), Doc: "A gain below this share of the loss does not count as progress."},
			{Name: "epsilon", Type: dsl.ListOf(dsl.Number), Doc: "For several objectives, the least difference in each loss that matters, in the order written, or in the targets' alphabetical order. By default a 200th of its size on the front."},
			{Name: "confidence", Type: dsl.Number, Default: 0.95, Min: new(0.5), Max: new(0.9999), Doc: "The level of the intervals that least squares gives."},
			dsl.Seed,
		},
	}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	all := request.Dataset(settings.Refs("data")...)
	s, err := newSetup(settings, request.Model(settings.Ref("model")), all)
	if err != nil {
		return nil, err
	}
	data, periodErr := period.Describe(settings, all)
	b, err := s.check("data", data)
	if err != nil {
		return nil, errors.Join(periodErr, err)
	}
	fitted := *s.model
	if s.needsTable(b) {
		fitted = *tableSignature(s.model, data.Variable(s.per))
	}
	fitted.Ready, fitted.FittedTo, fitted.Warmup = true, period.FittedTo(request, s.model, s.targets), settings.Int("warmup")
	description := &plugins.Description{Model: &fitted, Dataset: s.header(b), Chosen: s.chosen(b), Threads: plugins.AllThreads,
		Values: []string{"parameters", "loss", "count", "evaluations", "stopped"}}
	if s.options.Method == search.LeastSquares {
		description.Values = append(description.Values, "intervals", "standard_errors")
	}
	if settings.Has("validation") && settings.Value("validation") != 0.0 {
		description.Values = append(description.Values, "validation_loss")
	}
	return description, errors.Join(periodErr, s.checkValidation(request, all))
}

// needsTable reports whether the model cannot itself hold parameters that lie over a dimension, as a system can.
func (s *setup) needsTable(b *binding) bool {
	dims, _ := plugins.Dims(b.inputs.Variables...)
	return s.per != "" && !(s.inLanes() && len(s.model.States) > 0 && slices.Contains(dims, s.per))
}

func (s *setup) checkValidation(request plugins.DescribeRequest, data *plugins.Dataset) error {
	switch value := s.settings.Value("validation").(type) {
	case nil:
		return nil
	case float64:
		if value >= 0 && value < 1 {
			return nil
		}
	case dsl.Ref:
		if request.Inputs[value.Key].Dataset != nil {
			_, err := s.check("validation", request.Dataset(value))
			return err
		}
	case []any:
		if _, err := period.Describe(s.validationSpan(), data); err != nil {
			return dsl.Errorf("validation", "%v", err)
		}
		return nil
	}
	return dsl.Errorf("validation", "validation is a share from 0 up to 1, a period [first, last], or a dataset")
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	model, err := loadModel(ctx, settings, host)
	if err != nil {
		return nil, err
	}
	data, err := host.Dataset(settings.Refs("data")...)
	if err != nil {
		return nil, err
	}
	s, err := newSetup(settings, model.Signature(), data)
	if err != nil {
		return nil, err
	}
	training, validation, err := s.load(host, data)
	if err != nil {
		return nil, err
	}
	if validation != nil && !slices.ContainsFunc(plugins.Positions(validation.groups), func(group int) bool { return validation.counted(0, group) > 0 }) {
		return nil, dsl.Errorf("validation", "the validation has no observations on which %s is defined", s.objectives[0].name)
	}
	d, err := newDriver(ctx, training, model, host)
	if err != nil {
		return nil, err
	}
	if err := d.run(ctx); err != nil {
		return nil, err
	}
	return d.result(ctx, model, validation)
}
