// Package pdeprocess is a Gaussian process that obeys a linear pde. Derivatives of a Gaussian process are Gaussian
// too, so the equations and conditions at some points are observations like any others (Raissi et al. 2017).
package pdeprocess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pinn"
)

const typeName = "pde_process"

// mostRows bounds the points of the equations, conditions and measurements together.
const mostRows = 6000

// Type is model "pde_process".
type Type struct{}

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: typeName, Doc: "A Gaussian process of the coordinates that obeys a linear `pde`, and gives its fields and linear `derived` with their distributions. " +
		"`train` fits it to measurements: its lengths, their noise and any `unknown(...)` parameters maximise the marginal likelihood.", Attributes: []dsl.Attribute{
		{Name: "problem", Type: dsl.ProblemRef, Required: true, Doc: "The equations and conditions, which must be linear in the fields."},
		{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "Parameters that replace the `pde`'s own."},
		{Name: "conditions", Type: dsl.Bool, Default: true, Doc: "Set to false if the initial and boundary conditions are not known, so that only the equations hold."},
		{Name: "points", Type: dsl.Integer, Min: new(1.0), Max: new(float64(mostRows)), Doc: "At how many points each equation holds. The conditions get points as close together. By default it follows the dimension."},
	}}
}

// form is an expression that is linear in the fields: Rest, plus each coefficient times a derivative.
type form struct {
	Terms []term   `json:"terms"`
	Rest  sym.Expr `json:"rest"`
	// Points has a column for each axis, if the form is to be zero there.
	Points [][]float64 `json:"points,omitempty"`
}

type term struct {
	Field int `json:"field"`
	// Orders counts the derivatives along each axis.
	Orders      []int    `json:"orders"`
	Coefficient sym.Expr `json:"coefficient"`
}

func formOf(p *dsl.Problem, e sym.Expr) (f form, linear bool) {
	var jets []sym.Expr
	zeros := map[sym.Expr]sym.Expr{}
	for _, leaf := range sym.Leaves(e) {
		base, along := sym.Jet(leaf)
		if field := slices.Index(p.Fields, base.Name()); field >= 0 {
			t := term{field, make([]int, len(p.Domain.Axes())), sym.Partial(e, leaf)}
			for _, axis := range along {
				t.Orders[slices.Index(p.Domain.Coordinates(), axis)]++
			}
			f.Terms, jets, zeros[leaf] = append(f.Terms, t), append(jets, leaf), sym.Zero
		}
	}
	f.Rest = sym.Substitute(e, zeros)
	return f, sym.Linear(e, jets...)
}

func configOf(settings *dsl.Settings) (c config, err error) {
	p, err := dsl.Get[*dsl.Problem](settings, "problem").With(settings.Map("parameters"))
	if err != nil {
		return c, err
	}
	if !settings.Bool("conditions") {
		p = new(*p)
		p.Initial, p.Boundaries = nil, nil
	}
	var errs []error
	for _, name := range p.Parameters.Names() {
		switch value := p.Parameters.Value(name).(type) {
		case dsl.Unknown:
			c.Bounds = append(c.Bounds, plugins.Bound{Name: name, Low: value.Low, High: value.High})
		case dsl.Ref:
			errs = append(errs, dsl.Errorf("problem", "the parameter %s is %s, but this model takes only numbers, expressions and unknown(...) as parameters", name, value))
		}
	}
	axes := len(p.Domain.Axes())
	inside := []int{1, 60, 250, 600, 1000}[min(axes, 4)]
	if settings.Has("points") {
		inside = settings.Int("points")
	}
	inputs, outputs, constraints := pinn.Collocation(p, inside, int(math.Ceil(1.2*math.Pow(float64(inside), 1-1/float64(axes)))))
	c.Domain, c.Inputs, c.Fields = p.Domain, inputs, len(p.Fields)
	for _, constraint := range constraints {
		f, linear := formOf(p, constraint.Residual)
		if forms := p.FormsIn(constraint.Residual); len(forms) > 0 {
			errs = append(errs, dsl.Errorf("problem", "scattered points cannot see %s. Spread the source over a narrow Gaussian, or use a solver", forms[0]))
		} else if !linear {
			errs = append(errs, dsl.Errorf("problem", "%s is not linear in the fields, so its solutions are not a Gaussian process. Use an ensemble of PINNs", constraint.Label))
		}
		f.Points = constraint.Points
		c.Rules = append(c.Rules, f)
	}
	for _, port := range outputs {
		if f, linear := formOf(p, p.Expand(sym.Var(port.Name))); linear && f.Terms != nil {
			c.Outputs, c.Gives = append(c.Outputs, port), append(c.Gives, f)
		}
	}
	if rows := countRows(c.Rules); rows > mostRows {
		errs = append(errs, dsl.Errorf("points", "the equations and conditions would hold at %d points in all, above the limit of %d", rows, mostRows))
	}
	return c, errors.Join(errs...)
}

func countRows(forms []form) (count int) {
	for _, f := range forms {
		count += len(f.Points[0])
	}
	return count
}

// Describe implements plugins.Type.
func (Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	if p := dsl.Get[*dsl.Problem](request.Settings, "problem"); p.Flawed {
		c := config{Domain: p.Domain, Inputs: plugins.Ports(p.Domain.Coordinates()...), Outputs: plugins.Ports(slices.Concat(p.Fields, p.Derived.Names())...)}
		return &plugins.Description{Model: c.Signature()}, nil
	}
	c, err := configOf(request.Settings)
	if err != nil {
		return nil, err
	}
	return &plugins.Description{Model: c.Signature(), Chosen: []string{fmt.Sprintf("the equations and conditions hold at %d points", countRows(c.Rules))}}, nil
}

// New implements plugins.ModelType.
func (Type) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	c, err := configOf(settings)
	return &model{c, host}, err
}

// Load implements plugins.ModelType.
func (Type) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	m := &model{host: host}
	return m, json.Unmarshal(saved.Config, &m.config)
}
