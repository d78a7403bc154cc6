// Package surrogate emulates an expensive field: it reduces the field to a few modes,
// regresses their coefficients on parameters or on a coarse field, and rebuilds it.
package surrogate

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/period"
)

// The names in the stage's dataset.
const (
	modeDim     = "mode"
	patternName = "pattern"
	meanName    = "mean"
	shareName   = "variance_share"
)

// Stage is the surrogate block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "surrogate", Doc: "A model of a field, from parameters or a coarser field, by EOF reduction, regression and reconstruction. " +
		"Its values are `modes`, `count`, `held_out_error`, `truncation_error`, `saving` and, with `wet_depth`, `wet_agreement`. Its variables are `mean`, `pattern` and `variance_share`.",
		Attributes: []dsl.Attribute{
			{Name: "from", Type: dsl.Datasets, Required: true, Doc: "The inputs: a variable, a dataset, or a list of them. They may be parameters, or fields on any grid."},
			{Name: "to", Type: dsl.Variable, Required: true, Doc: "The field to emulate."},
			{Name: "samples", Type: dsl.ListOf(dsl.String), Doc: "The dimensions that count examples. By default `sample` or, without that, time."},
			{Name: "model", Type: dsl.Model, Doc: "The regressor or network that gives the modes' coefficients, declared without inputs or outputs. By default a Gaussian process."},
			period.Setting,
			{Name: "modes", Type: dsl.Any, Doc: "A count, a share of the variance below 1, or `\"north\"` for North's rule. By default, the count up to 64 that does best on the held-out samples."},
			{Name: "input_modes", Type: dsl.Integer, Min: new(1.0), Doc: "How many modes of each input field the regressor reads. By default `modes` rules these too."},
			{Name: "validation", Type: dsl.Number, Default: 0.2, Min: new(0.01), Max: new(0.9), Doc: "The share of the samples that is held out to choose the modes and measure the error. The final model is fitted to all."},
			weightsSetting,
			{Name: "wet_depth", Type: dsl.Number, Min: new(0.0), Doc: "For depths: a value below this, in the data or in a prediction, is dry and counts as zero."},
			{Name: "floor", Type: dsl.Number, Doc: "The least value that is predicted, such as 0 for runoff."},
			dsl.Seed,
		}}
}

func ruleOf(settings *dsl.Settings) (modeRule, error) {
	switch number := settings.Number("modes"); {
	case !settings.Has("modes"):
		return modeRule{}, nil
	case settings.Text("modes") == "north":
		return modeRule{north: true}, nil
	case number > 0 && number < 1:
		return modeRule{share: number}, nil
	case number >= 1 && number == math.Trunc(number):
		return modeRule{count: int(min(number, plugins.MaxElements))}, nil
	}
	return modeRule{}, dsl.Errorf("modes", `modes is a whole number, a share of the variance between 0 and 1, or "north"`)
}

// modesOf is the stage's dataset, or its header if there is no basis.
func (a *arrangement) modesOf(b *basis) *plugins.Dataset {
	_, dataset := a.grids()
	mean := a.cells(a.target)
	mean.Name = meanName
	shares := &plugins.Variable{Name: shareName, Dims: []string{modeDim}, Shape: []int{plugins.UnknownLength}}
	modes, pattern := &plugins.Variable{Name: modeDim, Dims: shares.Dims, Shape: shares.Shape}, &plugins.Variable{Name: patternName}
	if b != nil {
		shares.Shape[0], shares.Values, mean.Values, pattern.Values = b.size(), b.shares, b.mean, b.values()
		for k := range b.size() {
			modes.Values = append(modes.Values, float64(k+1))
		}
	}
	pattern.Dims, pattern.Shape = plugins.Dims(shares, mean)
	return plugins.NewDataset(append([]*plugins.Variable{mean, pattern, shares, modes}, dataset.Variables...)...)
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	_, ruleErr := ruleOf(settings)
	errs, variances := []error{ruleErr}, true
	var chosen []string
	if ref := settings.Ref("model"); settings.Has("model") {
		regressor := request.Model(ref)
		if variances = regressor.Variances; regressor.Ready || regressor.Stateful || len(regressor.Inputs)+len(regressor.Outputs) > 0 || !regressor.Fits && regressor.Derivatives == plugins.NoDerivatives {
			errs = append(errs, dsl.Errorf("model", "%s cannot give the modes' coefficients. Use a regressor or an mlp that is not yet fitted, and names no inputs or outputs", ref))
		}
	} else {
		chosen = append(chosen, "model = a Gaussian process")
	}
	a, err := arrange(settings, request.Dataset(settings.Refs("from")...), request.Dataset(settings.Ref("to")), period.Describe)
	if err != nil {
		return nil, errors.Join(append(errs, err)...)
	}
	description := &plugins.Description{Model: a.signature(variances), Dataset: a.modesOf(nil), Threads: plugins.AllThreads,
		Values: []string{"modes", "count", "held_out_error", "truncation_error", "saving"}, Timed: []string{"saving"}, Chosen: chosen}
	_, weightsErr := a.weightsOf(settings, request.Headers, true)
	if errs = append(errs, weightsErr); !settings.Has("weights") && a.latitude() != nil {
		description.Chosen = append(description.Chosen, "weights = the cosine of "+a.latitude().Name)
	}
	if settings.Has("wet_depth") {
		description.Values = append(description.Values, "wet_agreement")
	}
	description.Chosen = append(description.Chosen, fmt.Sprintf("%s from %s, with samples along %s", a.target.Name, dsl.Listing(plugins.PortNames(description.Model.Inputs)), dsl.Listing(a.samples.Dims)))
	return description, errors.Join(errs...)
}

func newStudy(settings *dsl.Settings, host plugins.Host, pool *compute.Pool) (*study, error) {
	from, err := host.Dataset(settings.Refs("from")...)
	if err != nil {
		return nil, err
	}
	to, err := host.Dataset(settings.Ref("to"))
	if err != nil {
		return nil, err
	}
	s := &study{settings: settings, host: host, pool: pool, wholeSize: to.Variable(settings.Ref("to").Variable).Size()}
	if settings.Has("wet_depth") {
		s.limits.Wet = new(settings.Number("wet_depth"))
	}
	if settings.Has("floor") {
		s.limits.Floor = new(settings.Number("floor"))
	}
	if s.arrangement, err = arrange(settings, from, to, period.Select); err != nil {
		return nil, err
	}
	return s, s.load()
}

// fewestSamples leaves two to fit and one to judge by.
const fewestSamples = 3

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, pool := request.Settings, compute.NewPool(request.Host.Threads)
	defer pool.Close()
	s, err := newStudy(settings, request.Host, pool)
	if err != nil {
		return nil, err
	}
	if len(s.rows) < fewestSamples {
		return nil, dsl.Errorf("to", "%s has values in %d samples, and a surrogate needs at least %d", s.target.Name, len(s.rows), fewestSamples)
	}
	kept, held := s.split(s.rows, settings.Number("validation"), settings.Int("seed"))
	if len(kept) < fewestSamples-1 {
		return nil, dsl.Errorf("validation", "holding out %d of the %d samples leaves too few to fit", len(held), len(s.rows))
	}
	rule, _ := ruleOf(settings)
	v, err := s.validate(ctx, kept, held, rule)
	if err != nil {
		return nil, err
	}
	if rule == (modeRule{}) {
		rule.count = v.modes
	}
	r, err := s.reduce(ctx, s.rows, rule)
	if err != nil {
		return nil, err
	}
	m, err := s.fit(ctx, r)
	if err != nil {
		return nil, err
	}
	m.Described, m.residual = s.signature(m.regressor.Signature().Variances), v.residual
	m.inputGrid, m.ownGrid = s.grids()
	result := &plugins.Result{Dataset: s.modesOf(r.output),
		Values:  map[string]any{"modes": float64(r.output.size()), "count": float64(len(s.rows)), "held_out_error": v.held, "truncation_error": v.truncation},
		Summary: fmt.Sprintf("%d modes from %d samples; relative error %.3g on %d held out, and %.3g from truncation alone", r.output.size(), len(s.rows), v.held, len(held), v.truncation)}
	saving := s.saving(v.pace)
	if result.Values["saving"] = saving; saving > 0 {
		result.Summary += fmt.Sprintf("; saves %.3g%% of the time of %s", 100*saving, settings.Ref("to").Address)
	}
	if skipped := s.samples.Size() - len(s.rows); skipped > 0 {
		result.Summary += fmt.Sprintf("; skipped %d samples that are all gaps", skipped)
	}
	if settings.Has("wet_depth") {
		result.Values["wet_agreement"] = v.wet
	}
	result.Model, err = m.Save(ctx)
	return result, err
}
