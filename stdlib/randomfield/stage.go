// Package randomfield is the stage data "random_field", which draws Gaussian random fields on regular grids.
package randomfield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/grid"
)

// Stage is data "random_field".
type Stage struct{}

const laplacian = "laplacian"

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "data", Type: "random_field", Doc: "Gaussian random fields, as the variable `value`, on an evenly spaced grid of one to three coordinates. A count in space is of cells.",
		Attributes: []dsl.Attribute{
			{Name: "domain", Type: dsl.DomainRef, Doc: "Gives the coordinates their ranges and units. The field wraps around those that are periodic."},
			grid.Setting,
			{Name: "covariance", Type: dsl.String, Default: "exponential", Choices: []string{"exponential", "gaussian", "matern", laplacian},
				Doc: "With r the distance in lengths: exp(-r), exp(-r²/2), Matérn's function of sqrt(2 smoothness) r, or the operator scale (-laplacian + tau²)^-alpha."},
			{Name: "length", Type: dsl.Any, Doc: "The correlation length, or one for each coordinate, as `{ x = 10, z = 1 }`."},
			{Name: "variance", Type: dsl.Number, Min: new(0.0), Doc: "The variance at each point; by default 1."},
			{Name: "smoothness", Type: dsl.Number, Min: new(0.05), Max: new(50.0), Doc: "Matérn's ν; by default 1.5."},
			{Name: "tau", Type: dsl.Number, Min: new(0.0), Doc: "The operator's inverse length; by default 3."},
			{Name: "alpha", Type: dsl.Number, Min: new(0.0), Doc: "The operator's power; by default 2."},
			{Name: "scale", Type: dsl.Number, Min: new(0.0), Doc: "The operator's factor; by default 1."},
			{Name: "boundary", Type: dsl.String, Choices: []string{"neumann", "dirichlet"}, Doc: "The operator's condition on faces that are not periodic; by default, Neumann."},
			{Name: "centred", Type: dsl.Bool, Doc: "Leaves out the operator's constant mode, so that each realisation averages to `mean`."},
			{Name: "mean", Type: dsl.Number, Default: 0.0, Doc: "The mean at each point."},
			{Name: "units", Type: dsl.String, Doc: "The units of `value`."},
			{Name: "size", Type: dsl.Integer, Min: new(1.0), Doc: "The number of realisations, along the dimension `sample`. A larger size begins with the same ones."},
			dsl.Seed,
		}}
}

// field is a block's settings, checked.
type field struct {
	settings *dsl.Settings
	data     *plugins.Dataset
	value    *plugins.Variable
	axes     []axis
	numbers  map[string]float64
	chosen   []string
}

// axis is an evenly spaced coordinate.
type axis struct {
	name  string
	count int
	// step is below zero where the coordinate descends.
	step float64
	// length is the correlation length.
	length   float64
	periodic bool
}

func newField(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error)) (*field, error) {
	data, err := grid.Axes{Settings: settings, Cells: true, Dataset: load}.Coordinates()
	if err != nil {
		return nil, err
	}
	f := &field{settings: settings, data: data, value: &plugins.Variable{Name: "value", Units: settings.Text("units")}, numbers: map[string]float64{}}
	bind.Mark(f.value, dsl.Get[*dsl.Domain](settings, "domain"))
	f.value.Dims, f.value.Shape = plugins.Dims(data.Variables...)
	if settings.Has("size") {
		f.value.Dims, f.value.Shape = slices.Insert(f.value.Dims, 0, "sample"), slices.Insert(f.value.Shape, 0, settings.Int("size"))
	}
	switch {
	case len(data.Variables) > 3:
		return nil, dsl.Errorf("grid", "a random field has at most three coordinates")
	case data.Variable("value") != nil || data.Variable("sample") != nil:
		return nil, dsl.Errorf("grid", "a random field's coordinate cannot be called value or sample")
	case f.value.Size() > plugins.MaxElements:
		return nil, dsl.Errorf("size", "fields of the shape %v are above the limit of %d values", f.value.Shape, plugins.MaxElements)
	}
	errs := []error{f.readCovariance()}
	for i, coordinate := range data.Variables {
		a, err := f.readAxis(i, coordinate)
		f.axes, errs = append(f.axes, a), append(errs, err)
	}
	data.Set(f.value)
	if err := errors.Join(errs...); err != nil || f.settings.Text("covariance") == laplacian || f.settings.Text("covariance") == "gaussian" {
		return f, err
	}
	_, _, err = torus(f.axes, 0)
	return f, err
}

// readCovariance fills in the defaults of the covariance that is asked for, and refuses the settings of the others.
func (f *field) readCovariance() error {
	var errs []error
	kind := f.settings.Text("covariance")
	operator := kind == laplacian
	for _, s := range []struct {
		name     string
		applies  bool
		standard any
	}{
		{"length", !operator, nil}, {"variance", !operator, 1.0}, {"smoothness", kind == "matern", 1.5},
		{"tau", operator, 3.0}, {"alpha", operator, 2.0}, {"scale", operator, 1.0}, {"boundary", operator, "neumann"}, {"centred", operator, nil},
	} {
		value := f.settings.Value(s.name)
		if value != nil && !s.applies {
			errs = append(errs, dsl.Errorf(s.name, "%s does not apply to the covariance %q", s.name, kind))
		} else if value == nil && s.applies && s.standard != nil {
			value, f.chosen = s.standard, append(f.chosen, fmt.Sprint(s.name, " = ", s.standard))
		}
		f.numbers[s.name], _ = value.(float64)
	}
	for _, name := range f.settings.Map("length").Names() {
		if f.data.Variable(name) == nil {
			errs = append(errs, dsl.NoSuch("length", "the grid", "coordinate", name, f.data.Names()))
		}
	}
	domain := dsl.Get[*dsl.Domain](f.settings, "domain")
	if !operator {
		return errors.Join(errs...)
	}
	if domain == nil || domain.Time != nil {
		return errors.Join(append(errs, dsl.Errorf("covariance", "the laplacian needs a domain, of space alone"))...)
	}
	pinned := f.settings.Text("boundary") == "dirichlet" && len(domain.Faces()) > 0
	if pinned && f.settings.Bool("centred") {
		errs = append(errs, dsl.Errorf("centred", "a field that is fixed on its faces has no constant mode to leave out"))
	} else if !pinned && !f.settings.Bool("centred") && f.numbers["tau"] == 0 {
		errs = append(errs, dsl.Errorf("tau", "with tau = 0 the constant mode has no finite variance. Set centred = true"))
	}
	return errors.Join(errs...)
}

func (f *field) readAxis(index int, coordinate *plugins.Variable) (axis, error) {
	a := axis{name: coordinate.Name, count: coordinate.Size(), step: 1}
	a.length = cmp.Or(f.settings.Number("length"), f.settings.Map("length").Number(a.name))
	operator := f.settings.Text("covariance") == laplacian
	if !operator && a.length <= 0 {
		return a, dsl.Errorf("length", "the covariance needs a length above zero along %s", a.name)
	}
	var span dsl.Axis
	if domain := dsl.Get[*dsl.Domain](f.settings, "domain"); domain != nil {
		span = domain.Axes()[index]
		a.periodic, a.step = span.Periodic, span.Length()
	}
	values := coordinate.Values
	if len(values) == 0 {
		return a, nil // a plan has only the header
	}
	if a.count > 1 {
		a.step = (values[a.count-1] - values[0]) / float64(a.count-1)
	}
	// The slack allows for coordinates that were once rounded to single precision.
	near := func(x, y float64) bool { return math.Abs(x-y) < 1e-3*math.Abs(a.step) }
	for i, value := range values {
		if !near(value, values[0]+float64(i)*a.step) {
			return a, dsl.Errorf("grid", "%s must be evenly spaced, and %v is not in step. Draw on an even grid, then regrid", a.name, value)
		}
	}
	tiles := near(math.Abs(a.step)*float64(a.count), span.Length())
	if a.periodic && !tiles {
		return a, dsl.Errorf("grid", "%s is periodic, so its points must go once around, without repeating the end. Give a count", a.name)
	}
	if operator && !a.periodic && span.Name != "" && !(tiles && near(slices.Min(values), span.Low+math.Abs(a.step)/2)) {
		return a, dsl.Errorf("grid", "the laplacian is drawn at the centres of cells, so give %s a count", a.name)
	}
	return a, nil
}

func (f *field) result() *plugins.Dataset {
	return bind.WithDates(dsl.Get[*dsl.Domain](f.settings, "domain"), f.data)
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	f, err := newField(request.Settings, request.Headers)
	if f == nil {
		return nil, err
	}
	return &plugins.Description{Dataset: f.result().Header(), Chosen: f.chosen, Threads: plugins.AllThreads}, err
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	f, err := newField(request.Settings, request.Host.Dataset)
	if err != nil {
		return nil, err
	}
	s, err := f.spectrum(ctx, request.Host.Threads())
	if err != nil {
		return nil, err
	}
	f.value.Values = make([]float64, f.value.Size())
	if err := s.draw(ctx, f.value.Values, request.Settings.Int("seed"), request.Settings.Number("mean"), request.Host); err != nil {
		return nil, err
	}
	return &plugins.Result{Dataset: f.result()}, nil
}

func (f *field) spectrum(ctx context.Context, threads int) (*spectrum, error) {
	switch f.settings.Text("covariance") {
	case laplacian:
		return f.operatorSpectrum()
	case "gaussian":
		return embedGaussian(ctx, f.axes, f.numbers["variance"])
	}
	return embed(ctx, f.axes, correlation(f.settings.Text("covariance"), f.numbers["smoothness"]), f.numbers["variance"], threads)
}
