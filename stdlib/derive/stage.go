// Package derive is the stage data "derive", which makes one dataset from another.
package derive

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/interpolate"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Stage is data "derive".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	statistic := dsl.Attribute{Name: "statistic", Type: dsl.Any,
		Doc: "One of " + strings.Join(statisticNames(), ", ") + " or a percentile such as `p95`; or one for each variable, as `{ rain = \"sum\" }`. By default, the mean."}
	coverage := func(doc string) dsl.Attribute {
		return dsl.Attribute{Name: "coverage", Type: dsl.Number, Min: new(0.0), Max: new(1.0), Doc: doc}
	}
	return &dsl.Schema{Kind: "data", Type: "derive",
		Doc: "A dataset made from another. The steps apply in this order: rename, units, select, period, fill, variables, keep, regrid, resample, lag, aggregate.",
		Attributes: []dsl.Attribute{
			{Name: "from", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them for their union."},
			{Name: "rename", Type: dsl.MapOf(dsl.String), Doc: "New names for variables and dimensions. All other settings use the new names."},
			{Name: "units", Type: dsl.MapOf(dsl.String), Doc: "The units of variables, given or computed. Values are converted if their units are known, and otherwise taken to be in these."},
			{Name: "select", Type: dsl.MapOf(dsl.Any),
				Doc: "What to keep along each coordinate: one value (which stays as a scalar coordinate), a list of values, or `{ from, to, every }` with both ends included. " +
					"A dimension without a coordinate takes positions from 0. A table's column keeps the rows that match."},
			period.Setting,
			{Name: "fill", Type: dsl.MapOf(dsl.Any), Doc: "How to fill each variable's gaps: along time by `\"linear\"`, `\"previous\"` or `\"nearest\"`, or everywhere with a number."},
			{Name: "max_gap", Type: dsl.Integer, Default: 3.0, Min: new(1.0), Doc: "The longest gap, in steps, that is filled along time. A longer one is left whole."},
			{Name: "variables", Type: dsl.MapOf(dsl.Expression), Doc: "New variables, as expressions of the data and of each other. `state[0]` indexes a dimension that has no coordinate."},
			{Name: "keep", Type: dsl.ListOf(dsl.String), Doc: "The variables to keep, with their coordinates. By default, all."},
			{Name: "regrid", Type: dsl.MapOf(dsl.Any),
				Doc: "New places along each coordinate: a count (including both ends), a list of values, or a variable. Columns of a table give scattered points."},
			{Name: "interpolate", Type: dsl.MapOf(dsl.String), Choices: append(interpolate.Methods(), cellMean),
				Doc: "How `regrid` reads each variable; by default, linearly. `mean` averages over the new cells, which keeps integrals."},
			{Name: "lag", Type: dsl.MapOf(dsl.ListOf(dsl.Integer)), Min: new(-1e9), Max: new(1e9),
				Doc: "Steps by which to look back: `{ rain = [1, 2] }` adds `rain_lag1` and `rain_lag2`, and -1 adds `rain_lead1`. Times that would look outside the record are dropped."},
		},
		Blocks: []dsl.Nested{
			{Name: "resample", Doc: "Gathers time into longer intervals. Several apply in turn.", Attributes: []dsl.Attribute{
				{Name: "every", Type: dsl.Any, Required: true, Doc: "The interval, such as `\"day\"`, `\"6 hours\"`, `\"month\"` or `\"year\"`; a number if time holds numbers."},
				statistic,
				coverage("The share of an interval's steps that must have values, or it is a gap. By default, all."),
				{Name: "origin", Type: dsl.Any, Doc: "The start of any one interval, such as `\"2000-10-01\"` for water years. By default midnight, Monday, 1 January, or 0."},
				{Name: "stamp", Type: dsl.String, Default: "start", Choices: []string{"start", "end"}, Doc: "Which end of its interval a time marks, in the data and in the result."},
			}},
			{Name: "aggregate", Doc: "Reduces over dimensions. Several apply in turn.", Attributes: []dsl.Attribute{
				{Name: "over", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The dimensions."},
				statistic,
				{Name: "weights", Type: dsl.Expression,
					Doc: "Weights of a mean or sum, such as an area. Where they are 0 or a gap, the place is left out of any statistic. A mean over latitude is weighted by area by default."},
				coverage("The share of places that must have values, or the result is a gap. By default all for a sum, and any for the rest."),
			}},
		},
	}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	d := &derivation{settings: request.Settings, planning: true,
		load: request.Headers}
	if err := d.run(context.Background()); err != nil {
		return nil, err
	}
	return &plugins.Description{Dataset: d.data.Header(), Chosen: d.chosen, Origins: origins(request)}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	d := &derivation{settings: request.Settings, load: request.Host.Dataset}
	if err := d.run(ctx); err != nil {
		return nil, err
	}
	return &plugins.Result{Dataset: d.data, Summary: strings.Join(d.notes, "; ")}, nil
}

// derivation carries a dataset through the steps. A plan takes the same steps with headers.
type derivation struct {
	settings *dsl.Settings
	load     func(...dsl.Ref) (*plugins.Dataset, error)
	planning bool

	// data is the derivation's own, but its variables are shared.
	data   *plugins.Dataset
	chosen []string
	notes  []string
}

func (d *derivation) run(ctx context.Context) error {
	source, err := d.load(d.settings.Refs("from")...)
	if err != nil {
		return dsl.Errorf("from", "%v", err)
	}
	d.data = plugins.NewDataset(slices.Clone(source.Variables)...)
	for _, step := range []func() error{d.rename, d.convert, d.choose, d.period, d.fill, d.compute, d.keep, d.regrid,
		d.each("resample", d.resample), d.lag, d.each("aggregate", d.aggregate)} {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (d *derivation) each(block string, step func(*dsl.Settings) error) func() error {
	return func() error {
		for _, settings := range d.settings.Blocks(block) {
			if err := step(settings); err != nil {
				return err
			}
		}
		return nil
	}
}

func (d *derivation) period() (err error) {
	if d.planning {
		d.data, err = period.Describe(d.settings, d.data)
	} else {
		d.data, err = period.Select(d.settings, d.data)
	}
	return err
}

func (d *derivation) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// mistake is an error about one name within a setting.
func mistake(setting, name, format string, args ...any) error {
	return &dsl.Error{Setting: setting, Name: name, Message: fmt.Sprintf(format, args...)}
}

// numeric finds a variable of numbers that a setting names.
func (d *derivation) numeric(setting, name string) (*plugins.Variable, error) {
	v := d.data.Variable(name)
	if v == nil {
		return nil, dsl.NoSuch(setting, "the data", "variable", name, d.data.Names())
	}
	if v.IsText {
		return nil, mistake(setting, name, "%s is text, and %s needs numbers", name, setting)
	}
	return v, nil
}

// length is that of a dimension, if the data has it.
func (d *derivation) length(dim string) (length int, ok bool) {
	dims, shape := plugins.Dims(d.data.Variables...)
	if at := slices.Index(dims, dim); at >= 0 {
		return shape[at], true
	}
	return 0, false
}

// names lists the variables and the dimensions.
func (d *derivation) names() []string {
	dims, _ := plugins.Dims(d.data.Variables...)
	return slices.Compact(slices.Sorted(slices.Values(append(dims, d.data.Names()...))))
}

// resize gives a dimension of a plan's headers another length.
func (d *derivation) resize(dim string, length int) {
	for i, v := range d.data.Variables {
		d.data.Variables[i] = layout.Resized(v, dim, length)
	}
}
