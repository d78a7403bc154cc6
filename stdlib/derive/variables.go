package derive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

// errReported stops a variable whose input has already been found at fault.
var errReported = errors.New("reported")

// compute applies `variables`, each after those that it uses. In its own expression, a name means the variable that it replaces.
func (d *derivation) compute() error {
	given := d.settings.Map("variables")
	var errs []error
	results := map[string]error{}
	var visit func(name string, path []string) error
	visit = func(name string, path []string) error {
		if err, done := results[name]; done {
			return err
		}
		if at := slices.Index(path, name); at >= 0 {
			errs = append(errs, mistake("variables", name, "these variables need each other: %s", strings.Join(append(path[at:], name), " -> ")))
			return errReported
		}
		var err error
		for _, used := range sym.Names(given.Expr(name)) {
			if used, _, _ = strings.Cut(used, "["); used != name && given.Has(used) {
				err = cmp.Or(visit(used, append(slices.Clip(path), name)), err)
			}
		}
		if err == nil {
			err = d.define(name, given.Expr(name))
			errs = append(errs, err)
		}
		results[name] = err
		return err
	}
	for _, name := range given.Names() {
		visit(name, nil)
	}
	return errors.Join(errs...)
}

func (d *derivation) define(name string, e sym.Expr) error {
	v, err := d.evaluate("variables", name, e)
	if err != nil {
		return err
	}
	if _, isDim := d.length(name); isDim && !v.IsDimension() {
		return mistake("variables", name, "%s names a dimension, so it can only be given values along that. Choose another name", name)
	}
	if old := d.data.Variable(name); old != nil {
		v.Coordinate = old.Coordinate
	}
	hasUnits := func(used string) bool {
		v := d.data.Variable(used)
		return v != nil && v.Units != "" && !v.IsCoordinate()
	}
	if wanted := d.settings.Map("units").Text(name); wanted != "" && v.Units == "" && slices.ContainsFunc(sym.Names(e), hasUnits) {
		note := fmt.Sprintf("%s is taken to be in %s without converting, since its expression has a number or a function", name, wanted)
		d.chosen, d.notes = append(d.chosen, note), append(d.notes, note)
	}
	return d.setInUnits(v)
}

// evaluate gives an expression's value, or its header in a plan.
func (d *derivation) evaluate(setting, name string, e sym.Expr) (*plugins.Variable, error) {
	scope := plugins.NewDataset(slices.Clone(d.data.Variables)...)
	crs := ""
	for _, used := range sym.Names(e) {
		if scope.Variable(used) == nil && strings.HasSuffix(used, "]") {
			v, err := d.indexed(setting, used)
			if err != nil {
				return nil, err
			}
			scope.Set(v)
		}
		if v := scope.Variable(used); v != nil {
			crs = cmp.Or(crs, v.Attrs["crs"])
		}
	}
	v, err := pointwise.Describe(setting, name, e, scope)
	if err != nil {
		return nil, err
	}
	unit, err := unitsOf(sym.Expand(e), scope)
	if err == nil && !d.planning {
		v, err = pointwise.Evaluate(name, e, scope)
	}
	if err != nil {
		return nil, mistake(setting, name, "%v", err)
	}
	if v.Units = unit; crs != "" {
		v.Attrs = map[string]string{"crs": crs}
	}
	return v, nil
}

// indexed gives a part of a variable, spelled as state[0] or flow["upper"]. Numbers index the
// last dimensions that have no coordinate, and text the last that have a coordinate of text.
func (d *derivation) indexed(setting, spelled string) (*plugins.Variable, error) {
	name, rest, _ := strings.Cut(strings.TrimSuffix(spelled, "]"), "[")
	v, err := d.numeric(setting, name)
	if err != nil {
		return nil, err
	}
	part := &derivation{planning: d.planning, data: d.data.Only(name)}
	for _, index := range slices.Backward(strings.Split(rest, "][")) {
		text, notText := strconv.Unquote(index)
		var given any = text
		if notText != nil {
			given, _ = strconv.ParseFloat(index, 64)
		}
		fitting := slices.DeleteFunc(slices.Clone(v.Dims), func(dim string) bool {
			coordinate := part.data.Variable(dim)
			return notText != nil && coordinate != nil || notText == nil && (coordinate == nil || !coordinate.IsText)
		})
		if len(fitting) == 0 {
			err = fmt.Errorf("of its dimensions (%s), none is left that such an index applies to. Pick along a coordinate with select", dsl.Listing(v.Dims))
		} else {
			err = part.chooseAlong(fitting[len(fitting)-1], given)
		}
		if err != nil {
			return nil, mistake(setting, name, "%s: %v", spelled, err)
		}
		v = part.data.Variable(name)
	}
	v.Name = spelled
	return v, nil
}
