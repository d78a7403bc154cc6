package coupling

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// Prepare implements plugins.Trainable. Each part is scaled by what those before it give as they start, with no parameter set and no flux replaced.
func (c *Coupling) Prepare(ctx context.Context, request plugins.FitRequest) error {
	return c.eachToFit(ctx, request, func(p *part, request plugins.FitRequest) error {
		if emitter, ok := p.model.(plugins.Emitter); ok && p.Emits != nil {
			request.TargetPorts = nil
			return emitter.PrepareRaw(request, len(p.Emits)*p.Components)
		}
		if trainable, ok := p.model.(plugins.Trainable); ok {
			return trainable.Prepare(ctx, request)
		}
		return nil
	})
}

// Fit implements plugins.Fitter, for a coupling with one part to fit. That part is fitted to what the others leave.
func (c *Coupling) Fit(ctx context.Context, request plugins.FitRequest) error {
	return c.eachToFit(ctx, request, func(p *part, request plugins.FitRequest) error { return p.model.(plugins.Fitter).Fit(ctx, request) })
}

func (c *Coupling) eachToFit(ctx context.Context, request plugins.FitRequest, fit func(*part, plugins.FitRequest) error) error {
	c.noteUnits(request.Inputs, request.InputPorts)
	data := plugins.NewDataset(slices.Clone(request.Inputs.Variables)...)
	for i, o := range c.Outputs {
		if v := request.Targets.Variable(o.Name); v != nil {
			c.Outputs[i].Units, v = unitsAmong(request.TargetPorts, o.Name), new(*v)
			v.Name = target(o.Name)
			data.Set(v)
		}
	}
	for i, p := range c.Parts {
		inputs, err := c.feed(ctx, p, data, func(*part) bool { return true })
		if err != nil {
			return err
		}
		if !p.Frozen {
			own, err := c.requestFor(p, request, inputs, data)
			if err == nil {
				err = fit(p, own)
			}
			if err != nil {
				return p.blame(err)
			}
		}
		var wanted []string
		for _, later := range c.Parts[i+1:] {
			wanted = append(wanted, namesIn(later.Inputs, later.Aims)...)
		}
		if slices.ContainsFunc(wanted, func(name string) bool { source, _ := c.source(name); return source == p }) {
			if err := c.runPart(ctx, p, inputs, data); err != nil {
				return err
			}
		}
	}
	return nil
}

// requestFor gives a part its own inputs, and targets for the outputs that have aims.
func (c *Coupling) requestFor(p *part, whole plugins.FitRequest, inputs, data *plugins.Dataset) (plugins.FitRequest, error) {
	inputPorts, outputPorts := p.ports()
	own := plugins.FitRequest{Inputs: inputs, Targets: plugins.NewDataset(), InputPorts: slices.Clone(inputPorts), Weights: whole.Weights, Seed: whole.Seed + p.Position}
	for i, port := range inputPorts {
		own.InputPorts[i].Units = inputs.Variable(port.Name).Units
	}
	for _, port := range outputPorts {
		if aim := p.Aims[port.Name]; aim.Valid() && plugins.Subset(sym.Names(aim), data.Names()) {
			v, err := pointwise.Evaluate(port.Name, aim, data)
			if err != nil {
				return own, err
			}
			for _, o := range c.Outputs {
				if slices.Contains(sym.Names(aim), target(o.Name)) {
					v.Units = o.Units
				}
			}
			if v, err = v.In(port.Units); err != nil {
				return own, err
			}
			port.Units = v.Units
			own.Targets.Variables = append([]*plugins.Variable{v}, own.Targets.Variables...)
			for _, coordinate := range whole.Targets.Coordinates(v.Dims) {
				own.Targets.Set(coordinate)
			}
		} else if p.signature().Components > 0 {
			continue // a physical model is not scaled by its targets
		} else if p.isOutside() {
			own.Targets.Set(neutralTarget(port.Name, inputs))
		}
		own.TargetPorts = append(own.TargetPorts, port)
	}
	return own, nil
}

// neutralTarget has a mean near 0 and a deviation near 1, so that a model that scales its outputs by it leaves them as they are.
func neutralTarget(name string, inputs *plugins.Dataset) *plugins.Variable {
	dims, shape := plugins.Dims(inputs.Variables...)
	v := plugins.NewVariable(name, dims, shape, nil)
	for i := range v.Values {
		v.Values[i] = float64(1 - 2*(i%2))
	}
	return v
}

// Pullback implements plugins.Pullback, by going back through the called parts and the graphs between them.
func (c *Coupling) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	data, err := c.advance(ctx, inputs, c.isCalled)
	if err != nil {
		return nil, nil, err
	}
	back := &backward{c, ctx, data, plugins.NewDataset(), plugins.NewDataset()}
	if err := back.through(c.last(), sensitivity); err != nil {
		return nil, nil, err
	}
	for _, p := range slices.Backward(c.inOrder(c.isCalled)) {
		if model, ok := p.model.(plugins.Pullback); ok && !c.isFront(p) {
			if err := back.throughPart(p, model); err != nil {
				return nil, nil, p.blame(err)
			}
		}
	}
	return back.parameters, back.values, nil
}

// backward gathers the sensitivities to the parameters and to the values in the data.
type backward struct {
	*Coupling
	ctx                      context.Context
	data, parameters, values *plugins.Dataset
}

func accumulate(totals *plugins.Dataset, v *plugins.Variable) {
	if total := totals.Variable(v.Name); total != nil {
		floats.Add(total.Values, v.Values)
	} else {
		totals.Set(plugins.NewVariable(v.Name, v.Dims, v.Shape, slices.Clone(v.Values)))
	}
}

func (b *backward) through(c inGraph, sensitivity *plugins.Dataset) error {
	signature := c.Signature()
	inputs, err := inputsOf(signature, signature.Inputs, b.data)
	if err != nil {
		return err
	}
	wanted := slices.DeleteFunc(plugins.PortNames(signature.Inputs), func(name string) bool {
		p, _ := b.source(name)
		return !b.nested && (p == nil || b.isFront(p))
	})
	if len(wanted)+len(c.Parts) == 0 {
		return nil
	}
	pullback := pointwise.Pullback
	if signature.Stateful {
		pullback = sequence.Pullback
	}
	parameters, toInputs, err := pullback(b.ctx, c, inputs, sensitivity, wanted, c.threads)
	if err != nil {
		return err
	}
	for _, v := range parameters.Variables {
		accumulate(b.parameters, v)
	}
	for _, v := range toInputs.Variables {
		accumulate(b.values, v.SumTo(b.data.Variable(v.Name)))
	}
	return nil
}

func (b *backward) throughPart(p *part, model plugins.Pullback) error {
	c := b.Coupling
	inputs, err := c.feed(b.ctx, p, b.data, c.isCalled)
	if err != nil {
		return err
	}
	dims, shape := plugins.Dims(inputs.Variables...)
	sensitivity := plugins.NewDataset()
	for _, port := range p.signature().Outputs {
		v := plugins.NewVariable(port.Name, dims, shape, nil)
		if total := b.values.Variable(p.qualify(port.Name)); total != nil {
			v.Values = total.Broadcast(dims, shape).Values
		}
		if last := c.lastOfWarmup(p.qualify(port.Name), inputs); last != nil {
			v = masked(v, last)
		}
		sensitivity.Set(v)
	}
	parameters, toInputs, err := model.Pullback(b.ctx, inputs, sensitivity)
	if err != nil {
		return err
	}
	for _, v := range parameters.Variables {
		accumulate(b.parameters, plugins.NewVariable(p.qualify(v.Name), v.Dims, v.Shape, v.Values))
	}
	feeder, err := c.feeder(p, c.isCalled)
	if err != nil {
		return err
	}
	return b.through(feeder, toInputs)
}
