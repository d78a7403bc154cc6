// Package pinn fits a network to a pde: a physics-informed neural network.
package pinn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Stage is the pinn block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "pinn", Doc: "A network fitted to a `pde`, and to measurements if given. It is a model of the coordinates that gives the fields and `derived`. " +
		"Its values are `residual`, `residuals`, `parameters`, `loss`, `steps` and `stopped`, and its variable is `history`.",
		Attributes: []dsl.Attribute{
			{Name: "problem", Type: dsl.ProblemRef, Required: true, Doc: "The equations."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "Parameters that replace the `pde`'s own."},
			{Name: "model", Type: dsl.Model, Doc: "An `mlp`, or a fitted one to start from. By default, an `mlp` with its defaults."},
			{Name: "data", Type: dsl.Datasets, Doc: "Measurements, located by the coordinates. They are what `unknown(...)` parameters are estimated from."},
			{Name: "targets", Type: dsl.ListOf(dsl.String), Doc: "The measured fields and derived quantities. By default, all that the data holds."},
			{Name: "constraints", Type: dsl.String, Default: "auto", Choices: []string{"auto", "soft"},
				Doc: "`auto` builds conditions into the network where it can, and `soft` leaves them all to the loss. Periodic axes are always exact."},
			{Name: "points", Type: dsl.MapOf(dsl.Integer), Min: new(1.0), Max: new(1e7), Doc: "How many points to train on: `interior`, `boundary` and `initial`. By default they follow the dimension, and grow if the network overfits them."},
			{Name: "weights", Type: dsl.MapOf(dsl.Number), Min: new(0.0), Doc: "The weights of the scaled terms in the loss: `interior`, `boundary`, `initial` and `data`."},
			{Name: "resample", Type: dsl.Bool, Default: true, Doc: "Draw new points now and then, more of them where the residual is large."},
			{Name: "tolerance", Type: dsl.Number, Default: 5e-7, Min: new(0.0), Doc: "Stop when the scaled residual on held-out points is this small."},
			fit.Layers, fit.Precision, dsl.Seed,
		},
		Blocks: []dsl.Nested{fit.Optimizer},
	}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	p := dsl.Get[*dsl.Problem](settings, "problem")
	model := &plugins.Signature{Hidden: nn.DefaultHidden, Layers: len(nn.DefaultHidden) + 1, Derivatives: plugins.AllDerivatives}
	if settings.Has("model") {
		model = request.Model(settings.Ref("model"))
	}
	fitted := &plugins.Signature{Ready: true, Derivatives: plugins.AllDerivatives, Layers: model.Layers, Hidden: model.Hidden, Domain: p.Domain, Constrained: model.Constrained, Shaped: model.Shaped}
	description := fit.Describe(&plugins.Description{Model: fitted, Values: []string{"residual", "residuals", "parameters"}})
	if p.Flawed {
		fitted.Inputs, fitted.Outputs = plugins.Ports(p.Domain.Coordinates()...), plugins.Ports(slices.Concat(p.Fields, p.Derived.Names())...)
		return description, nil
	}
	fitted.Inputs, fitted.Outputs = ports(p)
	errs := []error{checkModel(settings, p, model), fit.CheckLayers(settings, model),
		checkKeys(settings, "points", interior, boundary, initial), checkKeys(settings, "weights", interior, boundary, initial, observed)}
	if settings.Has("data") {
		_, err := targetsOf(settings, p, request.Dataset(settings.Refs("data")...))
		errs = append(errs, err)
	}
	weights := nn.CountWeights(len(features(p.Domain)), model.Hidden, len(p.Fields))
	schedule, scheduleErr := fit.ScheduleOf(settings, weights)
	description.Cost.Work = schedule.Work(weights)
	s, err := newSetup(settings, nil, buildsIn(settings, model))
	if err == nil {
		description.Chosen = append([]string{fmt.Sprintf("hidden layers %v, %d weights, in %s", model.Hidden, weights, cmp.Or(settings.Text("precision"), "float64")), schedule.String()}, s.chosen()...)
	}
	return description, errors.Join(append(errs, scheduleErr, err)...)
}

// buildsIn reports whether conditions may be built into the network. One that was fitted to data keeps its own scaling.
func buildsIn(settings *dsl.Settings, model *plugins.Signature) bool {
	return settings.Text("constraints") == "auto" && !model.Constrained && (!model.Ready || model.Domain != nil)
}

func checkKeys(settings *dsl.Settings, setting string, places ...place) error {
	var valid []string
	for _, place := range places {
		valid = append(valid, placeNames[place])
	}
	var errs []error
	for _, name := range settings.Map(setting).Names() {
		if !slices.Contains(valid, name) {
			errs = append(errs, dsl.NoSuch(setting, setting, "entry", name, valid))
		}
	}
	return errors.Join(errs...)
}

func checkModel(settings *dsl.Settings, p *dsl.Problem, model *plugins.Signature) error {
	ref, inputs, outputs := settings.Ref("model"), plugins.PortNames(model.Inputs), plugins.PortNames(model.Outputs)
	switch coordinates := p.Domain.Coordinates(); {
	case model.Derivatives != plugins.AllDerivatives || model.Hidden == nil:
		return dsl.Errorf("model", "a PINN needs higher derivatives along the inputs, which %s cannot give. Use a built-in mlp with a smooth activation", ref)
	case len(inputs) > 0 && (len(inputs) != len(coordinates) || !plugins.Subset(inputs, coordinates)):
		return dsl.Errorf("model", "%s reads %s, but the coordinates are %s", ref, dsl.Listing(inputs), dsl.Listing(coordinates))
	case len(outputs) > 0 && !plugins.Subset(p.Fields, outputs):
		return dsl.Errorf("model", "%s gives %s, but the fields are %s", ref, dsl.Listing(outputs), dsl.Listing(p.Fields))
	case model.Constrained && !model.Ready && len(outputs) > len(p.Fields):
		return dsl.Errorf("model", "%s has constraints, so it must give only the fields, %s", ref, dsl.Listing(p.Fields))
	case slices.ContainsFunc(p.Domain.Axes(), func(axis dsl.Axis) bool { return axis.Periodic && slices.Contains(model.Shaped, axis.Name) }):
		return dsl.Errorf("model", "%s cannot be monotone, convex or concave along a periodic axis", ref)
	}
	return nil
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	s, err := prepare(ctx, settings, host)
	if err != nil {
		return nil, err
	}
	weights, err := fit.WeightsOf(ctx, s.network, settings)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(host.Threads)
	defer pool.Close()
	loss, err := newObjective(s, weights, pool)
	if err != nil {
		return nil, err
	}
	start := append(weights.Vector(), make([]float64, len(s.unknowns))...)
	schedule, err := fit.ScheduleOf(settings, len(start))
	if err != nil {
		return nil, err
	}
	job := fit.Job{Objective: loss, Schedule: schedule, Host: host, Pool: pool, RoundSteps: 200, ScoreSteps: 200,
		Tolerance: settings.Number("tolerance"), Patience: 2000, Gain: 0.5}
	outcome, err := job.Train(ctx, start)
	if err != nil {
		return nil, err
	}
	residuals, worst := loss.residuals(outcome.Parameters)
	if worst-worst != 0 {
		return nil, fmt.Errorf("after training, %s is not finite at some points", loss.Blame())
	}
	if err := weights.Set(ctx, outcome.Parameters); err != nil {
		return nil, err
	}
	estimates := s.finish(outcome.Parameters[len(start)-len(s.unknowns):])
	result, err := outcome.Result(ctx, s.network)
	maps.Copy(result.Values, map[string]any{"residual": worst, "residuals": residuals, "parameters": estimates})
	result.Summary += fmt.Sprintf("; residual %.2g on fresh points", worst)
	return result, err
}

// prepare sets the problem up, and gives the network its features, heads and first weights.
func prepare(ctx context.Context, settings *dsl.Settings, host plugins.Host) (*setup, error) {
	network := nn.Default(host)
	if settings.Has("model") {
		model, err := host.Model(ctx, settings.Ref("model"))
		if err != nil {
			return nil, err
		}
		var ok bool
		if network, ok = model.(*nn.Network); !ok {
			return nil, dsl.Errorf("model", "a PINN needs an mlp")
		}
	}
	var measurements []*region
	if settings.Has("data") {
		data, err := host.Dataset(settings.Refs("data")...)
		if err == nil {
			measurements, err = measurementsOf(settings, data)
		}
		if err != nil {
			return nil, err
		}
	}
	s, err := newSetup(settings, measurements, buildsIn(settings, network.Signature()))
	if err != nil {
		return nil, err
	}
	s.network = network
	return s, s.adopt()
}

// adopt makes the network one of this problem's coordinates and fields.
func (s *setup) adopt() error {
	n, p, ref := s.network, s.problem, s.settings.Ref("model")
	inputs, outputs := ports(p)
	switch {
	case !n.Signature().Ready:
		n.Features, n.Heads, n.Activation = features(p.Domain), s.heads(), cmp.Or(n.Activation, nn.SinTanh)
		n.Draw(len(p.Fields), s.settings.Int("seed"))
	case n.Domain != nil: // an earlier PINN: its weights carry over, but not its conditions
		if len(n.Features) != len(features(p.Domain)) || n.Width != len(p.Fields) {
			return dsl.Errorf("model", "%s was fitted to a problem with other fields or periodic axes", ref)
		}
		n.Features, n.Heads = features(p.Domain), s.heads()
	default:
		var heads []sym.Expr
		for _, field := range p.Fields {
			heads = append(heads, n.Heads[slices.Index(plugins.PortNames(n.Outputs), field)])
		}
		for _, port := range slices.Concat(n.Inputs, n.Outputs) {
			if slices.ContainsFunc(slices.Concat(inputs, outputs), func(own plugins.Port) bool {
				return own.Name == port.Name && own.Units != port.Units && own.Units != "" && port.Units != ""
			}) {
				return dsl.Errorf("model", "%s has %s in %s, and the problem has it in other units", ref, port.Name, port.Units)
			}
		}
		if n.Heads = heads; slices.ContainsFunc(p.Domain.Axes(), func(axis dsl.Axis) bool { return axis.Periodic }) {
			return dsl.Errorf("model", "%s was fitted to data, so it is not periodic as the domain is", ref)
		}
	}
	n.Inputs, n.Outputs, n.Domain = inputs, outputs, p.Domain
	return nil
}

// finish adds the derived quantities to the network, and gives the parameters that are numbers, estimated or not.
func (s *setup) finish(free []float64) map[string]any {
	p, table, parameters := s.problem, map[sym.Expr]sym.Expr{}, map[string]any{}
	for i, u := range s.unknowns {
		table[sym.Var(u.name)] = u.Value(sym.Const(free[i]))
	}
	for _, name := range p.Parameters.Names() {
		if value, ok := sym.Substitute(p.Inline(sym.Var(name)), table).Value(); ok {
			parameters[name] = value
		}
	}
	for i, field := range p.Fields {
		table[sym.Var(field)] = s.network.Heads[i]
	}
	for _, port := range s.network.Outputs[len(p.Fields):] {
		s.network.Heads = append(s.network.Heads, s.inTermsOfNetwork(p.Expand(sym.Var(port.Name)), table))
	}
	return parameters
}
