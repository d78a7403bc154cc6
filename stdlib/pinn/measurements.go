package pinn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// targetsIn lists the quantities that the data measures, checks that it locates them, and gives it with its dates as values of t.
func (p *problem) targetsIn(settings *dsl.Settings, data *plugins.Dataset) (targets []plugins.Port, _ *plugins.Dataset, err error) {
	inputs, _ := p.ports()
	names := plugins.PortNames(p.measurable())
	var errs []error
	for _, name := range settings.Texts("targets") {
		if !slices.Contains(names, name) {
			errs = append(errs, dsl.NoSuch("targets", p.Address, "field or derived quantity", name, names))
		}
	}
	for _, port := range p.measurable() {
		if slices.Contains(settings.Texts("targets"), port.Name) || !settings.Has("targets") && data.Variable(port.Name) != nil {
			targets = append(targets, port)
		}
	}
	if targets == nil && errs == nil {
		errs = append(errs, dsl.Errorf("data", "the data has %s, and none of %s. Rename its variables to match", dsl.Listing(data.Names()), dsl.Listing(names)))
	}
	if data, err = predict.Situate(&plugins.Signature{Domain: p.Domain, Batch: p.batch}, data); err != nil {
		return nil, nil, err
	}
	bound, err := predict.Bind("data", slices.Concat(inputs, targets), data)
	if errs = append(errs, err); err == nil {
		errs = append(errs, predict.Within(p.Domain, bound), predict.Within(&dsl.Domain{Space: p.rangeAxes()}, bound))
	}
	return targets, data, errors.Join(errs...)
}

// measurementsIn makes a region for each target, of the points at which it has a value.
func (p *problem) measurementsIn(settings *dsl.Settings, data *plugins.Dataset) (regions []*region, err error) {
	targets, data, err := p.targetsIn(settings, data)
	if err != nil {
		return nil, err
	}
	inputs, _ := p.ports()
	if p.batch != nil {
		members, err := membersAt(p.batch, data)
		if err != nil {
			return nil, dsl.Errorf("data", "%v", err)
		}
		data.Set(members)
		inputs = append(inputs, plugins.Port{Name: memberInput})
	}
	for _, target := range targets {
		kept, err := p.measured(inputs, target, data)
		if err != nil {
			return nil, err
		}
		misfit := rule{patch: patch{place: observed, holds: sym.One}, field: target.Name, label: fmt.Sprintf("the %d measurements of %s", kept.count(), target.Name),
			residual: sym.Sub(p.Expand(sym.Var(target.Name)), sym.Var(measuredInput))}
		regions = append(regions, &region{place: observed, rules: []rule{misfit}, measured: kept})
	}
	return regions, nil
}

func (p *problem) measured(inputs []plugins.Port, target plugins.Port, data *plugins.Dataset) (points, error) {
	bound, err := predict.Bind("data", append(slices.Clip(inputs), target), data)
	if err != nil {
		return nil, err
	}
	outside, err := pointwise.Outside(p.Domain, bound)
	if err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(bound.Variables...)
	all, point := make(points, len(inputs)+1), make([]float64, len(inputs)+1)
	for j := range all {
		all[j] = bound.Variables[j].Broadcast(dims, shape).Values
	}
	if outside != nil {
		outside = outside.Broadcast(dims, shape)
	}
	var kept []int
	for i := range all.count() {
		if all.at(i, point); math.IsNaN(point[len(inputs)]) {
			continue
		}
		if j := slices.IndexFunc(point, math.IsNaN); j >= 0 {
			return nil, dsl.Errorf("data", "the measurement of %s at %s has a gap for %s", target.Name, data.Place(dims, shape, i), inputs[j].Name)
		} else if outside != nil && outside.Values[i] != 0 {
			return nil, dsl.Errorf("data", "the measurement of %s at %s lies outside the shape of %s", target.Name, p.Domain.Place(point[:len(p.Domain.Space)]), p.Domain.Address)
		}
		kept = append(kept, i)
	}
	if kept == nil {
		return nil, dsl.Errorf("data", "every value of %s is a gap", target.Name)
	}
	return all.take(kept), nil
}
