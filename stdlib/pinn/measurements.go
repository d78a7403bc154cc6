package pinn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// targetsOf lists the outputs that the data measures, and checks that it locates them.
func targetsOf(settings *dsl.Settings, p *dsl.Problem, data *plugins.Dataset) (targets []plugins.Port, err error) {
	inputs, outputs := ports(p)
	var errs []error
	for _, name := range settings.Texts("targets") {
		if !slices.Contains(plugins.PortNames(outputs), name) {
			errs = append(errs, dsl.NoSuch("targets", p.Address, "field or derived quantity", name, plugins.PortNames(outputs)))
		}
	}
	for _, port := range outputs {
		if slices.Contains(settings.Texts("targets"), port.Name) || !settings.Has("targets") && data.Variable(port.Name) != nil {
			targets = append(targets, port)
		}
	}
	if targets == nil && errs == nil {
		errs = append(errs, dsl.Errorf("data", "the data has %s, and none of %s. Rename its variables to match", dsl.Listing(data.Names()), dsl.Listing(plugins.PortNames(outputs))))
	}
	if data, err = predict.Situate(&plugins.Signature{Domain: p.Domain}, data); err != nil {
		return nil, err
	}
	bound, err := predict.Bind("data", slices.Concat(inputs, targets), data)
	if errs = append(errs, err); err == nil {
		errs = append(errs, predict.Within(p.Domain, bound))
	}
	return targets, errors.Join(errs...)
}

// measurementsOf makes a region for each target, of the points at which it has a value.
func measurementsOf(settings *dsl.Settings, data *plugins.Dataset) (regions []*region, err error) {
	p, _, err := problemOf(settings)
	if err != nil {
		return nil, err
	}
	targets, err := targetsOf(settings, p, data)
	if err != nil {
		return nil, err
	}
	if data, err = predict.Situate(&plugins.Signature{Domain: p.Domain}, data); err != nil {
		return nil, err
	}
	inputs, _ := ports(p)
	for _, target := range targets {
		bound, err := predict.Bind("data", append(slices.Clip(inputs), target), data)
		if err != nil {
			return nil, err
		}
		dims, shape := plugins.Dims(bound.Variables...)
		all, kept := make(points, len(inputs)+1), make(points, len(inputs)+1)
		for j := range all {
			all[j] = bound.Variables[j].Broadcast(dims, shape).Values
		}
		point := make([]float64, len(all))
		for i := range all.count() {
			if all.at(i, point); math.IsNaN(point[len(inputs)]) {
				continue
			}
			if j := slices.IndexFunc(point, math.IsNaN); j >= 0 {
				return nil, dsl.Errorf("data", "the measurement of %s at %s has a gap for %s", target.Name, data.Place(dims, shape, i), inputs[j].Name)
			}
			kept.append(point)
		}
		if kept.count() == 0 {
			return nil, dsl.Errorf("data", "every value of %s is a gap", target.Name)
		}
		misfit := rule{patch{place: observed, holds: sym.One}, target.Name, fmt.Sprintf("the %d measurements of %s", kept.count(), target.Name),
			sym.Sub(p.Expand(sym.Var(target.Name)), sym.Var(measuredInput))}
		regions = append(regions, &region{place: observed, rules: []rule{misfit}, measured: kept})
	}
	return regions, nil
}
