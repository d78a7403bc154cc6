// Package pointwise evaluates users' expressions over a dataset's variables, broadcast by dimension name.
package pointwise

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// Describe checks an expression in the given setting against a dataset or its header, and gives the header of its value.
func Describe(setting, name string, e sym.Expr, dataset *plugins.Dataset) (*plugins.Variable, error) {
	var errs []error
	var used []*plugins.Variable
	for _, leaf := range sym.Leaves(sym.Expand(e, fieldsOf(dataset)...)) {
		switch v := dataset.Variable(leaf.Name()); {
		case leaf.Op() == sym.OpDeriv:
			errs = append(errs, dsl.Errorf(setting, "%s takes a derivative of data, which has values but no formula", name))
		case v == nil:
			errs = append(errs, dsl.NoSuch(setting, "the data", "variable", leaf.Name(), dataset.Names()))
		case v.IsText:
			errs = append(errs, &dsl.Error{Setting: setting, Name: v.Name, Message: v.Name + " is text, so it cannot be computed with"})
		default:
			used = append(used, v)
		}
	}
	// The dataset's order of dimensions, since an expression has no order of its own.
	value := &plugins.Variable{Name: name}
	usedDims, _ := plugins.Dims(used...)
	dims, shape := plugins.Dims(widestFirst(dataset, used)...)
	for i, dim := range dims {
		if slices.Contains(usedDims, dim) {
			value.Dims, value.Shape = append(value.Dims, dim), append(value.Shape, shape[i])
		}
	}
	if value.Size() > plugins.MaxElements {
		errs = append(errs, dsl.Errorf(setting, "%s would lie over %v with the shape %v, above the limit of %d values", name, value.Dims, value.Shape, plugins.MaxElements))
	}
	return value, errors.Join(errs...)
}

func fieldsOf(dataset *plugins.Dataset) []string {
	var names []string
	for _, v := range dataset.Variables {
		if !v.IsDimension() {
			names = append(names, v.Name)
		}
	}
	return names
}

// widestFirst is the dataset's variables, led by the used one that has the most dimensions.
func widestFirst(dataset *plugins.Dataset, used []*plugins.Variable) []*plugins.Variable {
	widest := &plugins.Variable{}
	for _, v := range dataset.Variables {
		if slices.Contains(used, v) && len(v.Dims) > max(1, len(widest.Dims)) {
			widest = v
		}
	}
	return append([]*plugins.Variable{widest}, dataset.Variables...)
}

// Evaluate computes an expression that Describe has accepted. Where any variable that it uses has a gap, so has the value.
func Evaluate(name string, e sym.Expr, dataset *plugins.Dataset) (*plugins.Variable, error) {
	value, err := Describe("", name, e, dataset)
	if err != nil {
		return nil, err
	}
	e = sym.Expand(e)
	names := sym.Names(e)
	columns := make([][]float64, len(names))
	for i, used := range names {
		columns[i] = dataset.Variable(used).Broadcast(value.Dims, value.Shape).Values
	}
	if value.Values, err = Columns(context.Background(), compute.NewPool(func() int { return 1 }), e, value.Size(), names, columns); err != nil {
		return nil, err
	}
	for at, number := range value.Values {
		if slices.ContainsFunc(columns, func(column []float64) bool { return math.IsNaN(column[at]) }) {
			value.Values[at] = math.NaN()
		} else if is.NotFinite(number) {
			return nil, fmt.Errorf("%s = %s is %v at %s", name, e, number, dataset.Place(value.Dims, value.Shape, at))
		}
	}
	return value, nil
}

// Columns computes an expression at each of count points, given a column for each name in it.
func Columns(ctx context.Context, pool *compute.Pool, e sym.Expr, count int, names []string, columns [][]float64) ([]float64, error) {
	if sym.Searches(e) {
		tape, point, values := sym.NewTape(sym.Vars(names...), e), make([]float64, len(names)), make([]float64, count)
		for at := 0; at < count && ctx.Err() == nil; at++ {
			for j, column := range columns {
				point[j] = column[at]
			}
			values[at] = tape.Eval(point...)[0]
		}
		return values, ctx.Err()
	}
	g, inputs := graph.New(), map[string][]float64{}
	for j, name := range names {
		g.Input(name)
		inputs[name] = columns[j]
	}
	results, err := compute.Columns(ctx, pool, g, count, inputs, e)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}
