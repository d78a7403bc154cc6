// Package solution is what every solver shares: its common settings, the layout
// of its result, and the model of the coordinates that this result also is.
//
// A solver's Describe calls Problem and then Describe. Its Run calls Problem and
// Start, fills each Solution.Slice (and any Solution.Face), and returns Solution.Result.
package solution

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/grid"
)

// defaultTimes is the number of output times where the grid does not say.
const defaultTimes = 101

// The settings that solvers share.
var (
	ProblemSetting    = dsl.Attribute{Name: "problem", Type: dsl.ProblemRef, Required: true, Doc: "The `pde` to solve."}
	ParametersSetting = dsl.Attribute{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "Values that replace those of the problem's parameters."}
	GridSetting       = dsl.Attribute{Name: "grid", Type: dsl.MapOf(dsl.Any), Required: true, Ordered: true,
		Doc: "For each coordinate of space, a count of cells or their centres. For `t`, the output times: a count that includes both ends (by default 101), a list, or a variable."}
)

// Attributes are the shared settings, followed by a solver's own.
func Attributes(own ...dsl.Attribute) []dsl.Attribute {
	return append([]dsl.Attribute{ProblemSetting, ParametersSetting, GridSetting}, own...)
}

// Problem is the `problem` setting with the `parameters` setting applied.
// A flawed problem, whose mistakes have been reported already, is given as it is.
func Problem(settings *dsl.Settings) (*dsl.Problem, error) {
	p := dsl.Get[*dsl.Problem](settings, "problem")
	if p.Flawed {
		return p, nil
	}
	p, err := p.With(settings.Map("parameters"))
	for _, field := range settings.Map("guess").Names() {
		if ref := settings.Map("guess").Ref(field); ref.Variable != "" && err == nil {
			p.Parameters.Set(Guess(field), ref)
			if units := p.Units[field]; units != "" {
				p.Units = maps.Clone(p.Units)
				p.Units[Guess(field)] = units
			}
		}
	}
	return p, err
}

// Guess names the parameter that holds a field's starting guess, where the `guess` setting takes that from data.
func Guess(field string) string { return field + "_guess" }

// Options say how a solver's result differs from the usual.
type Options struct {
	// Fourier interpolates along periodic axes by Fourier series. The cells must then be evenly spaced.
	Fourier bool
	// Work is the solver's working memory, in bytes for each cell of space.
	Work float64
	// Spaceless names the derived quantities that have one value for the whole of space, such as integrals.
	Spaceless []string
}

// Plan is what is known of a solve before it runs.
type Plan struct {
	// Description is for the solver to add its own choices to, and return.
	Description *plugins.Description
	Batch       *bind.Batch
	// Cells counts the cells along each axis of space, and Times the output times, which is 1 in a steady problem. Either may be plugins.UnknownLength.
	Cells []int
	Times int
}

// Grid reads the `grid` setting: a coordinate for each of the domain's axes, with t in numbers.
func Grid(settings *dsl.Settings, p *dsl.Problem, load func(...dsl.Ref) (*plugins.Dataset, error)) (*plugins.Dataset, error) {
	given := dsl.NewSettings()
	if p.Domain.Time != nil {
		given.Set(dsl.TimeAxis, float64(defaultTimes))
	}
	for _, name := range settings.Map("grid").Names() {
		given.Set(name, settings.Map("grid").Value(name))
	}
	coordinates, err := grid.Axes{Settings: dsl.NewSettings("grid", given, "domain", bind.Domain(p)), Cells: true, Dataset: load}.Coordinates()
	if err != nil {
		return nil, err
	}
	for _, c := range coordinates.Variables {
		if c.Size() == 0 {
			return nil, &dsl.Error{Setting: "grid", Name: c.Name, Message: "the grid has no values of " + c.Name}
		}
		for i, value := range c.Values {
			if value != value || i > 0 && value <= c.Values[i-1] {
				return nil, &dsl.Error{Setting: "grid", Name: c.Name, Message: fmt.Sprintf("the values of %s must rise without gaps or repeats, but entry %d is %v. "+
					"To get results at other points, solve on a regular grid and predict at them", c.Name, i+1, value)}
			}
		}
	}
	return coordinates, nil
}

// Describe checks the grid and the data of a problem, and describes the result. It refuses
// unknowns, and a result that cannot fit in memory. The plan is nil only beside an error.
func Describe(request plugins.DescribeRequest, p *dsl.Problem, options Options) (*Plan, error) {
	coordinates, gridErr := Grid(request.Settings, p, request.Headers)
	sources, batch, err := bind.Sources(request, p)
	errs := []error{gridErr, err}
	for _, name := range p.Parameters.Names() {
		if _, ok := p.Parameters.Value(name).(dsl.Unknown); ok {
			errs = append(errs, dsl.Errorf("problem", "%s is unknown, and a solver needs its value. Give it here with parameters = { %[1]s = ... }, or declare the solver as a model and train that", name))
		}
	}
	if gridErr != nil {
		return nil, errors.Join(errs...)
	}
	dataset := header(p, coordinates, batch, sources, options)
	plan := &Plan{Batch: batch, Times: 1, Description: &plugins.Description{
		Dataset: bind.WithDates(bind.Domain(p), dataset).Header(), Model: Signature(p, batch), Threads: plugins.AllThreads}}
	for i, v := range plan.Description.Model.Batch {
		plan.Description.Model.Batch[i] = v.Header()
	}
	cells, values := 1.0, 0.0
	for _, c := range coordinates.Variables {
		if c.Name == dsl.TimeAxis {
			plan.Times = c.Size()
		} else {
			plan.Cells, cells = append(plan.Cells, c.Size()), cells*float64(max(c.Size(), 1))
		}
	}
	if p.Domain.Time != nil && !request.Settings.Map("grid").Has(dsl.TimeAxis) {
		plan.Description.Chosen = append(plan.Description.Chosen, fmt.Sprintf("grid.t = %d", defaultTimes))
	}
	var tooLarge error
	for _, v := range dataset.Variables {
		size := 1.0
		for _, length := range v.Shape {
			size *= float64(max(length, 1))
		}
		if values += size; size > plugins.MaxElements {
			tooLarge = dsl.Errorf("grid", "%s would have the shape %v, above the limit of %d values. Use fewer cells, output times or members", v.Name, v.Shape, plugins.MaxElements)
		}
	}
	plan.Description.Cost.Bytes = options.Work * cells
	work := fmt.Sprintf("a solve on %.0f cells that keeps %.3g values", cells, values)
	return plan, errors.Join(append(errs, cmp.Or(CheckMemory("grid", work, 8*values+options.Work*cells), tooLarge))...)
}

// Outputs names the fields and the derived quantities that have a meaning away from the boundary.
func Outputs(p *dsl.Problem) []string {
	return append(slices.Clone(p.Fields), slices.DeleteFunc(slices.Clone(p.Derived.Names()), func(name string) bool {
		return !p.Flawed && p.UsesNormal(p.Derived.Expr(name))
	})...)
}

// Spaceless names the derived quantities that depend on space only through integrals.
func Spaceless(p *dsl.Problem, varies func(name, coordinate string) bool) (names []string) {
	for _, name := range p.Derived.Names() {
		used := sym.Names(p.Inline(sym.Var(name)))
		isIntegral := func(used string) bool { return p.Forms[used].Kind == "integral" }
		if slices.ContainsFunc(used, isIntegral) && !slices.ContainsFunc(used, func(used string) bool {
			inSpace := slices.ContainsFunc(p.Domain.Space, func(axis dsl.Axis) bool { return axis.Name == used || varies(used, axis.Name) })
			return inSpace || slices.Contains(p.Fields, used) || p.Forms[used].Kind != "" && !isIntegral(used)
		}) {
			names = append(names, name)
		}
	}
	return names
}

func unitsOf(p *dsl.Problem, name string) string {
	vector, _, _ := strings.Cut(name, "[")
	return cmp.Or(p.Units[name], p.Units[vector])
}

// Signature describes a problem's solution as a model of its coordinates.
func Signature(p *dsl.Problem, batch *bind.Batch) *plugins.Signature {
	signature := &plugins.Signature{Ready: true, Domain: bind.Domain(p)}
	for _, name := range p.Domain.Coordinates() {
		signature.Inputs = append(signature.Inputs, plugins.Port{Name: name, Units: signature.Domain.Units[name]})
	}
	for _, name := range Outputs(p) {
		signature.Outputs = append(signature.Outputs, plugins.Port{Name: name, Units: unitsOf(p, name)})
	}
	for i, dim := range batch.Dims {
		c := plugins.NewDataset(batch.Coordinates...).Variable(dim)
		if c == nil || !c.IsDimension() {
			c = &plugins.Variable{Name: dim, Dims: []string{dim}, Shape: batch.Shape[i : i+1]}
			for position := range batch.Shape[i] {
				c.Values = append(c.Values, float64(position))
			}
		}
		signature.Batch = append(signature.Batch, c)
	}
	return signature
}

// header lays the result out over batch, t and space. Only the coordinates have values.
func header(p *dsl.Problem, coordinates *plugins.Dataset, batch *bind.Batch, sources []*bind.Source, options Options) *plugins.Dataset {
	dataset := plugins.NewDataset()
	add := func(name, units string, batched bool, along func(axis int) bool) {
		v := &plugins.Variable{Name: name, Units: units}
		if batched {
			v.Dims, v.Shape = slices.Clone(batch.Dims), slices.Clone(batch.Shape)
		}
		for _, axis := range timeFirst(p.Domain) {
			if c := coordinates.Variables[axis]; along(axis) {
				v.Dims, v.Shape = append(v.Dims, c.Name), append(v.Shape, c.Size())
			}
		}
		bind.Mark(v, p.Domain)
		dataset.Set(v)
	}
	for _, name := range Outputs(p) {
		add(name, unitsOf(p, name), true, func(axis int) bool { return axis == len(p.Domain.Space) || !slices.Contains(options.Spaceless, name) })
	}
	for _, c := range slices.Concat(batch.Coordinates, coordinates.Variables) {
		dataset.Set(c)
	}
	for _, s := range sources {
		if !s.Summed && dataset.Variable(s.Name) == nil {
			add(s.Name, s.Units, s.Batched, func(axis int) bool { return s.Along[axis] })
		}
	}
	return dataset
}

// timeFirst numbers the domain's axes in the order in which results lie over them.
func timeFirst(domain *dsl.Domain) []int {
	order := plugins.Positions(len(domain.Space))
	if domain.Time != nil {
		return slices.Insert(order, 0, len(order))
	}
	return order
}
