// Package grid lays regular points over a domain.
package grid

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

// Stage is data "grid".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "data", Type: "grid", Doc: "Regular points, and functions of them such as an exact solution. A count includes both ends.", Attributes: []dsl.Attribute{
		{Name: "domain", Type: dsl.DomainRef, Doc: "Gives the coordinates their ranges and units. Needed for counts."},
		Setting,
		{Name: "variables", Type: dsl.MapOf(dsl.Expression), Doc: "Expressions of the coordinates, each given over the whole grid, with gaps outside the domain's `shape`."},
		{Name: "units", Type: dsl.MapOf(dsl.String), Doc: "The units of those variables."},
	}}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	dataset, err := build(request.Settings, request.Headers, func(name string, e sym.Expr, coordinates *plugins.Dataset) (*plugins.Variable, error) {
		v, err := pointwise.Describe("variables", name, e, coordinates)
		v.Dims, v.Shape = plugins.Dims(coordinates.Variables...)
		return v, err
	})
	if dataset == nil {
		return nil, err
	}
	return &plugins.Description{Dataset: dataset.Header()}, err
}

// Run implements plugins.Stage.
func (Stage) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	dataset, err := build(request.Settings, request.Host.Dataset, func(name string, e sym.Expr, coordinates *plugins.Dataset) (*plugins.Variable, error) {
		domain := dsl.Get[*dsl.Domain](request.Settings, "domain")
		outside, err := pointwise.Outside(domain, coordinates)
		if err != nil {
			return nil, err
		} else if outside != nil { // a solution may well be singular in a hole
			e = sym.Where(domain.Inside(), e, sym.Zero)
		}
		v, err := pointwise.Evaluate(name, e, coordinates)
		if err != nil {
			return nil, dsl.Errorf("variables", "%v", err)
		}
		return pointwise.Blank(v.Broadcast(plugins.Dims(coordinates.Variables...)), outside), nil
	})
	return &plugins.Result{Dataset: dataset}, err
}

func build(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error),
	compute func(string, sym.Expr, *plugins.Dataset) (*plugins.Variable, error)) (*plugins.Dataset, error) {
	coordinates, err := Axes{Settings: settings, Dataset: load}.Coordinates()
	if err != nil {
		return nil, err
	}
	var errs []error
	domain := dsl.Get[*dsl.Domain](settings, "domain")
	dataset, variables, units := plugins.NewDataset(slices.Clone(coordinates.Variables)...), settings.Map("variables"), settings.Map("units")
	for _, name := range variables.Names() {
		if coordinates.Variable(name) != nil {
			errs = append(errs, &dsl.Error{Setting: "variables", Name: name, Message: name + " already names a coordinate"})
			continue
		}
		v, err := compute(name, variables.Expr(name), coordinates)
		if errs = append(errs, err); v != nil {
			v.Units = units.Text(name)
			bind.Mark(v, domain)
			dataset.Set(v)
		}
	}
	for _, name := range units.Names() {
		if !variables.Has(name) {
			errs = append(errs, dsl.NoSuch("units", "the grid", "variable", name, variables.Names()))
		}
	}
	return bind.WithDates(domain, dataset), errors.Join(errs...)
}
