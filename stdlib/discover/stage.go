// Package discover finds sparse differential equations in data: SINDy for series in time, and PDE-FIND for fields.
package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Stage is the discover block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "discover", Doc: "Equations found in data: each target's rate of change, as a sum of few terms from a library. Its values are `block`, the text of a `system` or `pde` that runs; " +
		"by target, `equations`, `residuals` and `noise`; and by target and term, `coefficients`, `deviations` and `inclusion`. Without space, it is also a model.",
		Attributes: []dsl.Attribute{
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them. Dimensions other than time and space count trajectories."},
			{Name: "targets", Type: dsl.ListOf(dsl.String), Doc: "The states or fields. By default, every variable that varies in time and is not an input."},
			{Name: "inputs", Type: dsl.ListOf(dsl.String), Doc: "Controls, forcings and parameters, which the terms may use. They are taken to be free of noise."},
			{Name: "interpolate", Type: dsl.MapOf(dsl.String), Choices: []string{"linear", preceding}, Doc: "`preceding` for an input that holds its value over the step that ends at its stamp."},
			{Name: "space", Type: dsl.ListOf(dsl.String), Doc: "The dimensions of space. By default, those named `x`, `y` or `z`."},
			{Name: "periodic", Type: dsl.ListOf(dsl.String), Doc: "The dimensions of space that wrap around in the printed `pde`."},
			{Name: "degree", Type: dsl.Integer, Min: new(0.0), Max: new(8.0), Doc: "The highest degree of the products of targets and inputs in the library. By default 3; 2 where that makes over 120 terms, and 1 where that makes over 400."},
			{Name: "order", Type: dsl.Integer, Min: new(0.0), Max: new(6.0), Doc: "The highest derivative in space in the library. By default 4 in one dimension, and 2 in more."},
			{Name: "terms", Type: dsl.ListOf(dsl.Expression), Doc: "Further terms for the library, such as `sin(angle)`, `cos(2 * t)` or `u * d(v, x)`."},
			{Name: "form", Type: dsl.String, Default: weak, Choices: []string{weak, strong},
				Doc: "`weak` integrates over windows, which takes noise out, and has terms such as `d(u * u, x)`. `strong` takes differences at points, needs clean data, and has terms such as `u * d(u, x)`."},
			{Name: "threshold", Type: dsl.Number, Default: 1e-3, Min: new(1e-6), Max: new(1.0), Doc: "No term is added to explain less than about this share of a rate. Above it, the noise in the data decides."},
			{Name: "ensemble", Type: dsl.Integer, Default: 50.0, Min: new(0.0), Max: new(1000.0), Doc: "How many resamplings of the data choose terms again. A term that under half of them choose is dropped."},
			period.Setting, dsl.Seed,
		}}
}

const (
	weak      = "weak"
	strong    = "strong"
	preceding = "preceding"
)

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	header, periodErr := period.Describe(request.Settings, request.Dataset(request.Settings.Refs("data")...))
	p, err := newProblem(request.Settings, header)
	if err != nil {
		return nil, errors.Join(periodErr, err)
	}
	description := &plugins.Description{
		Values: []string{"block", "equations", "residuals", "noise", "coefficients", "deviations", "inclusion"},
		Chosen: []string{fmt.Sprintf("the rates of %s from a library of %d terms, of degree %d", dsl.Listing(p.targets), len(p.library), p.degree)},
	}
	if len(p.space) > 0 {
		description.Chosen[0] += fmt.Sprintf(" and order %d in %s", p.order, dsl.Listing(p.space))
		return description, periodErr
	}
	description.Dataset = p.firstStates()
	description.Model, err = p.signature()
	return description, errors.Join(periodErr, err)
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	data, err := request.Host.Dataset(request.Settings.Refs("data")...)
	if err == nil {
		data, err = period.Select(request.Settings, data)
	}
	if err != nil {
		return nil, err
	}
	p, err := newProblem(request.Settings, data)
	if err != nil {
		return nil, err
	}
	records, err := p.records()
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(request.Host.Threads)
	defer pool.Close()
	noise := p.noiseIn(records)
	scales, err := p.integrate(ctx, pool, records, noise)
	if err != nil {
		return nil, err
	}
	var equations []*equation
	for target := range p.targets {
		e := &equation{inclusion: make([]float64, len(p.library))}
		if slices.ContainsFunc(records, func(r *record) bool { return r.changes(target) }) { // else its rate is only rounding
			if e, err = p.regress(ctx, scales, target); err != nil {
				return nil, err
			}
		}
		equations = append(equations, e)
	}
	return p.report(ctx, request.Host, equations, records, noise)
}

// poorFit is the share of a rate left unexplained above which the person watching is told.
const poorFit = 0.3

func (p *problem) report(ctx context.Context, host plugins.Host, equations []*equation, records []*record, noise []float64) (result *plugins.Result, err error) {
	result = &plugins.Result{Values: map[string]any{}}
	set := func(value, target string, content any) {
		if result.Values[value] == nil {
			result.Values[value] = map[string]any{}
		}
		result.Values[value].(map[string]any)[target] = content
	}
	rates, count := make([]string, len(equations)), 0
	for i, e := range equations {
		target, coefficients, deviations, inclusion := p.targets[i], map[string]any{}, map[string]any{}, map[string]any{}
		for j, term := range p.library {
			if at := slices.Index(e.terms, j); at >= 0 {
				coefficients[term.name], deviations[term.name] = e.coefficients[at], e.deviations[at]
			}
			if e.inclusion[j] > 0 {
				inclusion[term.name] = e.inclusion[j]
			}
		}
		rates[i], count = p.sum(e), count+len(e.terms)
		for value, content := range map[string]any{"equations": fmt.Sprintf("d(%s, t) == %s", target, rates[i]), "residuals": e.residual, "noise": noise[i],
			"coefficients": coefficients, "deviations": deviations, "inclusion": inclusion} {
			set(value, target, content)
		}
		if e.residual > poorFit {
			host.Log(fmt.Sprintf("%.0f%% of the rate of %s is unexplained: the library may lack a term, or the data a state or an input", 100*e.residual, target))
		}
	}
	var block string
	if len(p.space) > 0 {
		block = p.pdeBlock(host, rates, equations)
	} else {
		block = p.systemBlock(rates, records[0])
		result.Dataset = p.withFirstStates(records)
		result.Model, err = saveSystem(ctx, block, host)
	}
	result.Values["block"], result.Summary = block, fmt.Sprintf("kept %d of %d terms:\n%s", count, len(equations)*len(p.library), block)
	return result, err
}
