// Package pinn fits networks to a pde: physics-informed neural networks.
package pinn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Stage is the pinn block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "pinn", Doc: "A network fitted to a `pde`, and to measurements if given. It is a model of the coordinates that gives the fields, the parameters that are networks, and `derived`. " +
		"Its values are `residual`, `residuals`, `parameters`, `chosen`, `loss`, `steps` and `stopped`; with unknowns also `intervals`, `standard_errors` and `warnings`. Its variable is `history`.",
		Attributes: []dsl.Attribute{
			{Name: "problem", Type: dsl.ProblemRef, Required: true, Doc: "The equations."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "Parameters that replace the `pde`'s own."},
			{Name: "ranges", Type: dsl.MapOf(dsl.ListOf(dsl.Number)), Doc: "Parameters that become inputs, as `{ nu = [0.01, 0.1] }`, so that one network solves the problem for all their values."},
			{Name: "model", Type: dsl.Model, Doc: "An `mlp`, or a fitted one to start from. By default, an `mlp` with its defaults."},
			{Name: "data", Type: dsl.Datasets, Doc: "Measurements, located by the coordinates. They are what unknown numbers and functions are estimated from."},
			{Name: "targets", Type: dsl.ListOf(dsl.String), Doc: "The measured fields, functions and derived quantities. By default, all that the data holds."},
			{Name: "confidence", Type: dsl.Number, Default: 0.95, Min: new(0.5), Max: new(0.9999), Doc: "The level of the unknowns' intervals."},
			{Name: "constraints", Type: dsl.String, Default: "auto", Choices: []string{"auto", "exact", "soft"},
				Doc: "`auto` builds conditions into the network where that keeps the residual smooth, `exact` also at corners where it does not, and `soft` leaves them all to the loss. Periodic axes are always exact."},
			{Name: "form", Type: dsl.String, Default: "auto", Choices: []string{"auto", "strong", "weak"},
				Doc: "`strong` takes the equations at points, and `weak` over small cells. `auto` is `strong` unless a coefficient jumps."},
			{Name: "subdomains", Type: dsl.MapOf(dsl.Any), Doc: "Cut space into boxes that each have a network: for each axis a count, or the places of the cuts."},
			{Name: "windows", Type: dsl.Any, Doc: "Go through time in windows, each with a network of its own: a count, or the times between them. By default one, and more if that leaves a large residual."},
			{Name: "curriculum", Type: dsl.MapOf(dsl.ListOf(dsl.Number)), Doc: "Easier values of some parameters, which are solved for first and in order, as `{ nu = [0.1, 0.01] }`."},
			{Name: "points", Type: dsl.MapOf(dsl.Integer), Min: new(1.0), Max: new(1e7), Doc: "How many points to train on: `interior`, `boundary` and `initial`. By default they follow the dimension, and grow if the network overfits them."},
			{Name: "resample", Type: dsl.Bool, Default: true, Doc: "Draw new points now and then."},
			{Name: "sampling", Type: dsl.String, Default: byResidual, Choices: []string{byResidual, byRetaining, evenly},
				Doc: "How new points are drawn: more of them where the residual is large, evenly but keeping the worst of the old ones, or evenly."},
			{Name: "weights", Type: dsl.MapOf(dsl.Number), Min: new(0.0), Doc: "The weights of the scaled terms in the loss: `interior`, `boundary`, `initial` and `data`."},
			{Name: "balance", Type: dsl.String, Choices: []string{byGradients, byProgress}, Doc: "Adjust the terms' weights while training: so that their gradients are alike in size, or so that they fall alike."},
			{Name: "causal", Type: dsl.Bool, Default: false, Doc: "Weigh later times down until the earlier ones are solved."},
			{Name: "tolerance", Type: dsl.Number, Default: 5e-7, Min: new(0.0), Doc: "Stop when the scaled residual on held-out points is this small."},
			fit.Layers, fit.Precision, dsl.Seed,
		},
		Blocks: []dsl.Nested{fit.OptimizerWith(fit.SOAP, fit.GaussNewton)},
	}
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	host := request.Host
	v := &solver{course: fit.NewCourse(host), pool: compute.NewPool(host.Threads), members: 1}
	defer v.pool.Close()
	t, err := v.load(ctx, request.Settings, host)
	if err != nil {
		return nil, err
	}
	a, err := v.solve(ctx, t, math.Inf(1))
	if err == nil {
		a, err = v.improve(ctx, a)
	}
	if err != nil {
		return nil, err
	}
	network := a.pieces[0].Signature()
	model, parameters := a.assemble(a.learner, a.signature(network), host.Threads)
	result, err := a.outcome.Result(ctx, model.simplest())
	if err != nil {
		return nil, err
	}
	each, chosen := map[string]any{}, []any{}
	for title, residual := range a.each {
		each[title] = residual
	}
	for _, line := range a.choices(network, a.schedule) {
		chosen = append(chosen, line)
	}
	maps.Copy(result.Values, map[string]any{"residual": a.worst, "residuals": each, "parameters": parameters, "chosen": chosen})
	if result.Summary += fmt.Sprintf("; residual %.2g on fresh points", a.worst); a.tiling.windows() > 1 {
		result.Summary = fmt.Sprintf("in %d windows, of which the last %s", a.tiling.windows(), result.Summary)
	}
	if a.worst > unmet {
		result.Summary += "; warning: the equations or conditions are far from met, so compare with a solver"
	}
	if len(a.free) > 0 {
		estimates, err := a.last.estimates(a.outcome.Parameters)
		if err != nil {
			return nil, err
		}
		maps.Copy(result.Values, report(estimates))
		for _, warning := range result.Values["warnings"].([]any) {
			result.Summary += fmt.Sprint("; warning: ", warning)
		}
	}
	return result, nil
}

// load reads the data and the networks that the stage refers to.
func (v *solver) load(ctx context.Context, settings *dsl.Settings, host plugins.Host) (t task, err error) {
	p, err := problemOf(settings, nil)
	if err == nil {
		p.data, err = bind.Load(host, p.Problem)
	}
	if err == nil {
		t, err = newTask(settings, p, &p.data.Batch)
	}
	if err != nil {
		return t, err
	}
	if err := cmp.Or(p.setBatch(t.shape), v.loadStart(ctx, &t, p, host)); err != nil {
		return t, err
	}
	t.loaded, t.typical = p.data, map[string]sym.Expr{}
	for _, name := range p.functions {
		model, err := host.Model(ctx, p.Parameters.Ref(name))
		if err != nil {
			return t, err
		}
		network, ok := model.(*nn.Network)
		if !ok {
			return t, dsl.Errorf("problem", "%s must be one mlp, which a pinn with windows, subdomains, ranges or functions is not. Give its values as data, through predict", name)
		}
		f := function{network, name, !network.Signature().Ready}
		if v.functions = append(v.functions, f); !f.learned {
			t.typical[name] = p.Inline(sym.Substitute(f.Heads[0], map[sym.Expr]sym.Expr{nn.Raw(0): sym.Zero}))
		}
	}
	if settings.Has("data") {
		data, err := host.Dataset(settings.Refs("data")...)
		if err != nil {
			return t, err
		}
		t.measurements, err = p.measurementsIn(settings, data)
		return t, err
	}
	return t, nil
}

func (v *solver) loadStart(ctx context.Context, t *task, p *problem, host plugins.Host) error {
	if v.start, t.builds = nn.Default(host), buildsIn(t.settings, &plugins.Signature{}); !t.settings.Has("model") {
		v.start.Hidden = p.defaultHidden(t.tiling)
		return nil
	}
	model, err := host.Model(ctx, t.settings.Ref("model"))
	if err != nil {
		return err
	}
	switch model := model.(type) {
	case *nn.Network:
		v.start = model
	case *assembly:
		v.start, v.members = model.networks[0], membersOf(model.Ports.Batch)
	default:
		return dsl.Errorf("model", "a PINN needs an mlp")
	}
	t.architecture = v.start.Architecture
	if t.builds = buildsIn(t.settings, model.Signature()); model.Signature().Ready && model.Signature().Domain == nil {
		for _, field := range p.Fields {
			t.scaled = append(t.scaled, v.start.Heads[slices.Index(plugins.PortNames(v.start.Outputs), field)])
		}
	}
	return nil
}
