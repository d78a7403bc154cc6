// Package gather holds data "gather", which makes one dataset of the members of a sweep.
package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// Stage is data "gather".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "data", Type: "gather", Doc: "One dataset or table of the members of [a sweep](sweeps.md), along a new dimension whose coordinate is their keys.",
		Attributes: []dsl.Attribute{
			{Name: "from", Type: dsl.MapOf(dsl.Datasets), Doc: "A dataset or variable for each key, such as a block's instances. Coordinates that differ are merged, leaving gaps."},
			{Name: "rows", Type: dsl.MapOf(dsl.MapOf(dsl.Any)), Doc: "An object of numbers and text for each key, such as settings and scores. Each name becomes a column. Beside `from`, other keys than its own are left out."},
			{Name: "dimension", Type: dsl.String, Default: "member", Doc: "The name of the new dimension."},
			{Name: "text", Type: dsl.Bool, Doc: "Keep the keys as text although all are numbers, as the names of gauges may be."},
			{Name: "varying", Type: dsl.ListOf(dsl.String), Doc: "The coordinates of scattered points that differ between members. The others must be the same in all."},
		}}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	g, err := newGathering(request.Settings, request.Headers)
	if err != nil {
		return nil, err
	}
	header, err := g.header()
	if err != nil {
		return nil, err
	}
	return &plugins.Description{Dataset: header}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	g, err := newGathering(request.Settings, request.Host.Dataset)
	if err != nil {
		return nil, err
	}
	dataset, err := g.stack()
	return &plugins.Result{Dataset: dataset, Summary: fmt.Sprintf("%d members", len(g.keys))}, err
}

// gathering is the settings, read against the members' datasets or their headers.
type gathering struct {
	settings *dsl.Settings
	keys     []string
	// table has the new coordinate, then the columns of rows.
	table   *plugins.Dataset
	members []*plugins.Dataset
}

func newGathering(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error)) (*gathering, error) {
	from := settings.Map("from")
	g := &gathering{settings: settings, keys: slices.Clone(cmp.Or(from, settings.Map("rows")).Names())}
	if len(g.keys) == 0 {
		return nil, dsl.Errorf("", "there is nothing to gather: give from or rows, with at least one member")
	} else if settings.Text("dimension") == "" {
		return nil, dsl.Errorf("dimension", "the dimension needs a name")
	}
	g.table = plugins.NewDataset(g.coordinate())
	if from != nil {
		for _, key := range g.keys {
			member, err := load(from.Refs(key)...)
			if err != nil {
				return nil, dsl.Errorf("from", "member %s: %v", key, err)
			}
			g.members = append(g.members, member)
		}
	}
	return g, errors.Join(g.addColumns(), g.checkMembers())
}

func (g *gathering) along(name string) *plugins.Variable {
	return &plugins.Variable{Name: name, Dims: []string{g.settings.Text("dimension")}, Shape: []int{len(g.keys)}}
}

// coordinate holds the keys. If all are numbers it holds those, and puts the members in their order.
func (g *gathering) coordinate() *plugins.Variable {
	v, numbers := g.along(g.settings.Text("dimension")), map[string]float64{}
	for _, key := range g.keys {
		number, err := strconv.ParseFloat(key, 64)
		if numbers[key] = number; err != nil || is.NotFinite(number) || strconv.FormatFloat(number, 'f', -1, 64) != key || g.settings.Bool("text") {
			v.IsText, v.Text = true, g.keys
			return v
		}
	}
	slices.SortFunc(g.keys, func(a, b string) int { return cmp.Compare(numbers[a], numbers[b]) })
	for _, key := range g.keys {
		v.Values = append(v.Values, numbers[key])
	}
	return v
}

func (g *gathering) addColumns() error {
	rows, cells := g.settings.Map("rows"), map[string][]any{}
	var names []string
	for i, key := range g.keys {
		if rows != nil && !rows.Has(key) {
			return dsl.Errorf("rows", "the member %s has no row", key)
		}
		for _, name := range rows.Map(key).Names() {
			if cells[name] == nil {
				names, cells[name] = append(names, name), make([]any, len(g.keys))
			}
			cells[name][i] = rows.Map(key).Value(name)
		}
	}
	for _, name := range names {
		if g.table.Variable(name) != nil {
			return &dsl.Error{Setting: "rows", Name: name, Message: name + " is also the new dimension. Rename one"}
		}
		column := g.along(name)
		column.IsText = slices.ContainsFunc(cells[name], func(cell any) bool { _, isNumber := cell.(float64); return cell != nil && !isNumber })
		for i, cell := range cells[name] {
			number, isNumber := cell.(float64)
			if text, ok := spell(cell); !ok {
				return &dsl.Error{Setting: "rows", Name: name, Message: fmt.Sprintf("%s of the member %s is neither a number nor text. Datasets go in from", name, g.keys[i])}
			} else if column.IsText {
				column.Text = append(column.Text, text)
			} else if isNumber {
				column.Values = append(column.Values, number)
			} else {
				column.Values = append(column.Values, math.NaN())
			}
		}
		g.table.Set(column)
	}
	return nil
}

// spell writes a plain value, or a list of them such as a network's widths.
func spell(cell any) (text string, ok bool) {
	items, isList := cell.([]any)
	switch cell.(type) {
	case nil:
		return "", true
	case float64, string, bool:
		return fmt.Sprint(cell), true
	}
	return fmt.Sprint(cell), isList && !slices.ContainsFunc(items, func(item any) bool { _, ok := spell(item); return !ok })
}
