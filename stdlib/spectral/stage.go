// Package spectral solves periodic problems by Fourier series in space and exponential integrators in time.
package spectral

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// Stage is solver "spectral", and the inverse.Method of model "spectral".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "spectral", Doc: "Solves a `pde` on a periodic domain by Fourier series. The linear terms with constant coefficients are integrated exactly, and the rest by ETDRK4.",
		Attributes: solution.Attributes(
			dsl.Attribute{Name: "tolerance", Type: dsl.Number, Default: 1e-8, Min: new(1e-14), Max: new(0.1), Doc: "The error allowed in one step, relative to each field's size."},
			dsl.Attribute{Name: "step", Type: dsl.Number, Min: new(0.0), Doc: "A fixed step in time, instead of error control. It is shortened to land on the output times."},
			dsl.Attribute{Name: "unresolved", Type: dsl.Number, Default: 0.01, Min: new(0.0), Max: new(1.0),
				Doc: "The solver stops if more than this share of the first field comes to lie in the highest tenth of the modes. 1 accepts anything."},
			dsl.Attribute{Name: "dealias", Type: dsl.Bool, Default: true, Doc: "Evaluate the nonlinear terms on a finer grid, on which products of up to three factors are exact."},
		)}
}

// Check implements inverse.Method.
func (Stage) Check(settings *dsl.Settings, p *dsl.Problem) (solution.Options, error) {
	options, domain := solution.Options{Fourier: true}, p.Domain
	if p.Flawed {
		return options, nil
	}
	switch open := slices.IndexFunc(domain.Space, func(axis dsl.Axis) bool { return !axis.Periodic }); {
	case len(domain.Space) < 1 || len(domain.Space) > len(orders{}):
		return options, dsl.Errorf("problem", "the spectral solver needs one to three coordinates of space, and %s has %d", domain.Address, len(domain.Space))
	case open >= 0:
		return options, dsl.Errorf("problem", "the spectral solver needs space to be periodic, and %s is not. Add it to periodic in %s, or use finite_volume", domain.Space[open].Name, domain.Address)
	case domain.Shape != nil || len(p.Boundaries) > 0 || domain.Time != nil && domain.Time.Periodic:
		return options, dsl.Errorf("problem", "the spectral solver takes no shape, boundary block or periodic time. A field that is known only up to a constant gets a mean of zero")
	case len(p.Fields) > maxFields:
		return options, dsl.Errorf("problem", "the spectral solver takes at most %d fields", maxFields)
	case settings.Has("step") && domain.Time != nil && settings.Number("step") < 1e-10*domain.Time.Length():
		return options, dsl.Errorf("step", "step must be above zero, and no less than 1e-10 of the domain's time")
	}
	// Which data varies is found out later, so here it all gets the benefit of the doubt.
	s, err := newSystem(p, func(name string) bool { return p.Parameters.Ref(name).Variable != "" })
	if err != nil {
		return options, err
	}
	options.Spaceless = solution.Spaceless(p, func(name, _ string) bool { return name != dsl.TimeAxis && p.Forms[name].Kind == "" })
	for _, name := range solution.Outputs(p) {
		err = errors.Join(err, s.checkLocal(s.Expand(sym.Var(name))))
	}
	// The spectra of the stages and the kept operators, and a few arrays on the finer grid for each rest.
	states, finer := float64(len(s.state)), math.Pow(float64(max(s.degree(), 1)+1)/2, float64(len(domain.Space)))
	options.Work = 8 * (16*states + keptTables*tableCount*states + 12*finer*float64(len(s.rests)))
	return options, err
}

// Simulate implements inverse.Method.
func (Stage) Simulate(c *inverse.Case) (inverse.Simulation, error) { return newSimulation(c, true) }

// Describe implements plugins.Type.
func (stage Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil {
		return nil, err
	}
	options, methodErr := stage.Check(request.Settings, p)
	closureErr := inverse.CheckFitted(request, p, "spectral")
	plan, err := solution.Describe(request, p, options)
	if err = errors.Join(methodErr, closureErr, err); plan == nil {
		return nil, err
	}
	return plan.Description, err
}

// Run implements plugins.Stage.
func (stage Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil {
		return nil, err
	}
	options, err := stage.Check(request.Settings, p)
	if err != nil {
		return nil, err
	}
	result, err := solution.Start(request, p, options)
	if err != nil {
		return nil, err
	}
	c := &inverse.Case{Settings: request.Settings, Problem: p, Data: result.Data, Host: request.Host, Space: result.Space, Times: result.Times, Outputs: solution.Outputs(p)}
	if err := c.LoadClosures(ctx); err != nil {
		return nil, err
	}
	s, err := newSimulation(c, false)
	if err != nil {
		return nil, err
	}
	err = s.Forward(ctx, func(member, time int, outputs [][]float64) {
		for i, name := range c.Outputs {
			copy(result.Slice(name, member, time), outputs[i])
		}
	})
	if err != nil {
		return nil, err
	}
	return result.Result(fmt.Sprintf("%d steps; at most %.1g of %s in the highest modes", slices.Max(s.counts), slices.Max(s.tails), s.state[0].field))
}
