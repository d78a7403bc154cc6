package pinn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	given := dsl.Get[*dsl.Problem](settings, "problem")
	model := &plugins.Signature{Hidden: nn.DefaultHidden, Layers: len(nn.DefaultHidden) + 1, Derivatives: plugins.AllDerivatives}
	if settings.Has("model") {
		model = request.Model(settings.Ref("model"))
	}
	// Until the problem is known to be sound, this lets the blocks that use the stage be checked.
	description := fit.Describe(&plugins.Description{Values: []string{"residual", "residuals", "parameters", "chosen", "intervals", "standard_errors", "warnings"},
		Model: &plugins.Signature{Ready: true, Derivatives: plugins.AllDerivatives, Layers: model.Layers, Hidden: model.Hidden, Domain: given.Domain,
			Inputs: plugins.Ports(given.Domain.Coordinates()...), Outputs: plugins.Ports(slices.Concat(given.Fields, given.Derived.Names())...)}})
	if given.Flawed {
		return description, nil
	}
	_, lessonsErr := lessonsOf(settings)
	errs := []error{lessonsErr, fit.CheckLayers(settings, model), checkKeys(settings, "points", interior, boundary, initial), checkKeys(settings, "weights", interior, boundary, initial, observed)}
	s, err := plan(request, model)
	if s == nil {
		return description, errors.Join(append(errs, err)...)
	}
	if !settings.Has("model") {
		model.Hidden = s.defaultHidden(s.tiling)
	}
	if description.Model = s.signature(model); s.unknowns == nil {
		description.Values = slices.DeleteFunc(description.Values, func(name string) bool { return report(nil)[name] != nil })
	}
	weights := s.tiling.subdomains()*s.trainedIn(model) + len(s.unknowns)
	for _, name := range s.functions {
		if f := request.Model(s.Parameters.Ref(name)); !f.Ready {
			weights += nn.WeightsIn(f, len(f.Inputs), len(f.Inputs), 1)
		}
	}
	if s.unknowns != nil && weights > maxLinearised {
		errs = append(errs, dsl.Errorf("model", "the intervals of unknowns need a matrix of all pairs of weights, so there may be %d at most, not %d", maxLinearised, weights))
	}
	schedule, scheduleErr := fit.ScheduleOf(settings, weights)
	description.Cost.Work = schedule.Work(weights * s.tiling.windows())
	description.Explain = func() []string {
		analysed, _ := newSetup(s.task, nil) // plan has met all that it could refuse
		return analysed.choices(model, schedule)
	}
	return description, errors.Join(append(errs, err, scheduleErr)...)
}

// plan checks the problem without its data. The setup, which it may give beside an error, has no scales or rules yet.
func plan(request plugins.DescribeRequest, model *plugins.Signature) (*setup, error) {
	settings := request.Settings
	p, err := problemOf(settings, nil)
	if err != nil {
		return nil, err
	}
	batch, dataErr := bind.Check(request, p.Problem)
	t, taskErr := newTask(settings, p, batch)
	if err := errors.Join(dataErr, taskErr, p.checkModel(settings, model, batch), checkConstrained(settings, p, model, t, batch), p.checkFunctions(request, t.tiling)); err != nil {
		return nil, err
	}
	t.builds, t.architecture = buildsIn(settings, model), model.Architecture
	s := &setup{task: t, scales: &scales{problem: p}}
	if err = p.setBatch(batch); err == nil && settings.Has("data") {
		_, _, err = s.targetsIn(settings, request.Dataset(settings.Refs("data")...))
	}
	return s, err
}

// buildsIn reports whether conditions may be built into the network. One that was fitted to data keeps its own scaling.
func buildsIn(settings *dsl.Settings, model *plugins.Signature) bool {
	return settings.Text("constraints") != "soft" && !model.Constrained && (!model.Ready || model.Domain != nil)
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

func (p *problem) checkModel(settings *dsl.Settings, model *plugins.Signature, batch *bind.Batch) error {
	ref, inputs, outputs := settings.Ref("model"), plugins.PortNames(model.Inputs), plugins.PortNames(model.Outputs)
	switch own := p.inputs(); {
	case model.Derivatives != plugins.AllDerivatives && model.Batch == nil || model.Hidden == nil:
		return dsl.Errorf("model", "a PINN needs higher derivatives along the inputs, which %s cannot give. Use a built-in mlp with a smooth activation", ref)
	case len(inputs) > 0 && (len(inputs) != len(own) || !plugins.Subset(inputs, own)):
		return dsl.Errorf("model", "%s reads %s, but the coordinates and ranges are %s", ref, dsl.Listing(inputs), dsl.Listing(own))
	case len(outputs) > 0 && !plugins.Subset(p.Fields, outputs):
		return dsl.Errorf("model", "%s gives %s, but the fields are %s", ref, dsl.Listing(outputs), dsl.Listing(p.Fields))
	case !model.Ready || model.Domain != nil:
		return nil
	case slices.ContainsFunc(p.Domain.Axes(), func(axis dsl.Axis) bool { return axis.Periodic }) || batch.Dims != nil:
		return dsl.Errorf("model", "%s was fitted to data, so it has no periodic axes, and no heads for a batch", ref)
	}
	return p.checkUnits("model", ref, slices.Concat(model.Inputs, model.Outputs)) // it keeps its own scaling
}

func checkConstrained(settings *dsl.Settings, p *problem, model *plugins.Signature, t task, batch *bind.Batch) error {
	switch ref := settings.Ref("model"); {
	case !model.Constrained:
	case !model.Ready && len(model.Outputs) > len(p.Fields):
		return dsl.Errorf("model", "%s has constraints, so it must give only the fields, %s", ref, dsl.Listing(p.Fields))
	case slices.ContainsFunc(p.Domain.Axes(), func(axis dsl.Axis) bool { return axis.Periodic && slices.Contains(model.Shaped, axis.Name) }):
		return dsl.Errorf("model", "%s cannot be monotone, convex or concave along a periodic axis", ref)
	case t.tiling.pieces() > 1 || batch.Dims != nil:
		return dsl.Errorf("model", "the constraints of %s hold for one network with one head, so it cannot serve subdomains, windows or a batch", ref)
	}
	return nil
}

func (p *problem) checkFunctions(request plugins.DescribeRequest, t tiling) error {
	ranged := *p.Problem // a function may read the ranges too
	ranged.Fields = p.inputs()[len(p.Domain.Axes()):]
	ranged.Fields = append(ranged.Fields, p.Fields...)
	sought, err := inverse.CheckClosures(request, &ranged)
	if err != nil {
		return err
	}
	for _, name := range p.functions {
		ref := p.Parameters.Ref(name)
		if err := p.checkFitted(name, ref, request.Model(ref)); err != nil {
			return err
		}
		for _, port := range request.Model(ref).Inputs {
			if jets := sym.Jets(p.supplied, p.Expand(sym.Var(port.Name))); len(jets) > 0 {
				return dsl.Errorf("problem", "%s reads %s, which comes from data. In a PINN it may read coordinates, fields and what is derived from those", name, jets[0])
			}
		}
	}
	if sought != nil && !request.Settings.Has("data") {
		return needsData(sought[0])
	}
	if (sought != nil || p.unknowns != nil) && request.Settings.Has("windows") && t.windows() > 1 {
		return dsl.Errorf("windows", "what is unknown is estimated from all times together, so there can be only one window")
	}
	return nil
}

// checkFitted refuses a function that was fitted in other units, or that is a PINN of a smaller domain.
func (p *problem) checkFitted(name string, ref dsl.Ref, f *plugins.Signature) error {
	ports := slices.Clone(f.Inputs)
	for _, output := range f.Outputs {
		ports = append(ports, plugins.Port{Name: name, Units: output.Units})
	}
	if err := p.checkUnits("problem", ref, ports); err != nil || f.Domain == nil {
		return err
	}
	for _, known := range f.Domain.Axes() {
		for _, axis := range p.Domain.Axes() {
			if err := known.Covers(axis.Low, axis.High); axis.Name == known.Name && err != nil {
				return dsl.Errorf("problem", "%s is %s, for which %v", name, ref, err)
			}
		}
	}
	return nil
}

// checkUnits refuses a fitted network's ports if the problem has their like in other units.
func (p *problem) checkUnits(setting string, ref dsl.Ref, ports []plugins.Port) error {
	for _, port := range ports {
		own := cmp.Or(p.Domain.Units[port.Name], p.Units[port.Name])
		if own == "" || port.Units == "" || own == port.Units {
			continue
		}
		if factor, offset, err := units.Conversion(port.Units, own); err != nil || factor != 1 || offset != 0 {
			return dsl.Errorf(setting, "%s has %s in %s, and the problem has it in %s", ref, port.Name, port.Units, own)
		}
	}
	return nil
}

// signature is that of the fitted model, whose pieces are each like the given network.
func (p *problem) signature(network *plugins.Signature) *plugins.Signature {
	fitted := &plugins.Signature{Ready: true, Derivatives: plugins.AllDerivatives, Layers: network.Layers, Hidden: network.Hidden, Architecture: network.Architecture,
		Domain: p.Domain, Batch: p.batch, Constrained: network.Constrained, Shaped: network.Shaped}
	if fitted.Inputs, fitted.Outputs = p.ports(); p.batch != nil { // a graph has no input for the member
		fitted.Derivatives = plugins.NoDerivatives
	}
	return fitted
}

func (p *problem) weightsIn(network *plugins.Signature) int {
	inputs := len(p.Domain.Axes()) + len(p.ranges)
	circles := slices.DeleteFunc(slices.Clone(p.Domain.Axes()), func(axis dsl.Axis) bool { return !axis.Periodic })
	return nn.WeightsIn(network, inputs, inputs+len(circles), len(p.Fields)*p.members())
}

// trainedIn counts the weights in the layers that are trained.
func (s *setup) trainedIn(network *plugins.Signature) (count int) {
	const mostDrawn = 1e6 // more would slow a plan down
	if all := s.weightsIn(network); !s.settings.Has("layers") || network.Constrained || all > mostDrawn {
		return all
	}
	like := nn.Network{Config: nn.Config{Hidden: network.Hidden, Architecture: network.Architecture, Activation: "tanh", Features: s.features(0)}}
	like.Draw(len(s.Fields)*s.members(), 0)
	for _, v := range like.Weights().Variables {
		if layer, _ := strconv.Atoi(v.Attrs[plugins.LayerAttr]); slices.Contains(s.settings.Ints("layers"), layer) {
			count += v.Size()
		}
	}
	return count
}

// defaultHidden narrows the networks of many subdomains, so that together they stay within reach of the best optimiser.
func (p *problem) defaultHidden(t tiling) []int {
	const narrowest, room = 8, fit.DenseByDefault * 3 / 5
	hidden := nn.DefaultHidden
	for t.subdomains() > 1 && hidden[0] > narrowest && t.subdomains()*p.weightsIn(&plugins.Signature{Hidden: hidden}) > room {
		hidden = slices.Repeat([]int{hidden[0] - 2}, len(hidden))
	}
	return hidden
}

// choices are all that was chosen, for the plan and the result.
func (s *setup) choices(network *plugins.Signature, schedule fit.Schedule) []string {
	return append([]string{fmt.Sprintf("hidden layers %v, %d weights, in %s", network.Hidden, s.weightsIn(network), cmp.Or(s.settings.Text("precision"), "float64")), schedule.String()}, s.chosen()...)
}
