package coupling

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// Coupling is a wiring with its models. Parts that cannot be written into a graph, such as
// plugins, are called in turn, and the rest run as graphs between them.
type Coupling struct {
	*wiring
	threads func() int
	// runner keeps the compiled graph during a search.
	runner *sequence.Runner
}

func assemble(w *wiring, models []plugins.Model, host plugins.Host) (plugins.Model, error) {
	for _, p := range w.Parts {
		p.model = models[p.Position]
		if inner, ok := p.model.(*Coupling); ok {
			inner.nested = true
		}
	}
	for _, p := range w.Parts {
		if p.isOutside() && slices.Contains(w.upstream(p.reads(), func(*part) bool { return false }), p) {
			return nil, fmt.Errorf("part %q is called for all steps at once, so it cannot run inside a time loop. Use a built-in model there, or feed it from the data alone", p.Name)
		}
	}
	return (&Coupling{threads: host.Threads}).with(w), nil
}

// with is the model of another wiring, with as many abilities as its parts allow.
func (c *Coupling) with(w *wiring) plugins.Model {
	if slices.ContainsFunc(w.Parts, (*part).isOutside) {
		return &Coupling{w, c.threads, nil}
	}
	return inGraph{&Coupling{w, c.threads, nil}}
}

// Signature implements plugins.Model.
func (c *Coupling) Signature() *plugins.Signature { return c.signature() }

// Rest implements plugins.Staged.
func (c *Coupling) Rest() plugins.Model { return c.with(c.view(c.Outputs, c.isFront)) }

// Front implements plugins.Staged.
func (c *Coupling) Front(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	return c.advance(ctx, inputs, c.isFront)
}

// advance adds to the data the values of the parts that are picked out, as far as anything reads them.
func (c *Coupling) advance(ctx context.Context, inputs *plugins.Dataset, picked func(*part) bool) (*plugins.Dataset, error) {
	c.noteUnits(inputs, c.Signature().Inputs)
	data := plugins.NewDataset(slices.Clone(inputs.Variables)...)
	for _, p := range c.inOrder(picked) {
		fed, err := c.feed(ctx, p, data, picked)
		if err == nil {
			err = c.runPart(ctx, p, fed, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// inOrder lists some parts so that each comes after all those that it depends on.
func (c *Coupling) inOrder(picked func(*part) bool) []*part {
	parts := slices.DeleteFunc(slices.Clone(c.Parts), func(p *part) bool { return !picked(p) })
	depth := func(p *part) int { return len(c.upstream(p.reads(), func(*part) bool { return false })) }
	slices.SortStableFunc(parts, func(a, b *part) int { return depth(a) - depth(b) })
	return parts
}

func (c *Coupling) noteUnits(data *plugins.Dataset, ports []plugins.Port) {
	for _, port := range ports {
		if v := data.Variable(port.Name); v != nil && c.Units[port.Name] == "" {
			c.Units[port.Name] = v.Units
		}
	}
}

// feeder is the graph that gives a part its inputs, once the data holds the values of the known parts.
func (c *Coupling) feeder(p *part, known func(*part) bool) (inGraph, error) {
	feeds, err := c.feeds(p)
	return inGraph{&Coupling{c.view(feeds, known), c.threads, p.feedRunner}}, err
}

// feed gives a part's inputs. Those that are plain data keep their own dimensions.
func (c *Coupling) feed(ctx context.Context, p *part, data *plugins.Dataset, known func(*part) bool) (*plugins.Dataset, error) {
	feeder, err := c.feeder(p, known)
	if err != nil {
		return nil, err
	}
	fed := plugins.NewDataset(slices.Clone(data.Variables)...)
	var computed *plugins.Dataset
	for _, feed := range feeder.Outputs {
		v := data.Variable(feed.Expr.String())
		if v == nil {
			if computed == nil {
				if computed, err = feeder.evaluate(ctx, data); err != nil {
					return nil, p.blame(err)
				}
			}
			v = computed.Variable(feed.Name)
		}
		v = new(*v)
		v.Name, v.Units = feed.Name, feed.Units
		fed.Set(v)
	}
	ports, _ := p.ports()
	return inputsOf(p.signature(), ports, fed)
}

func inputsOf(model *plugins.Signature, ports []plugins.Port, data *plugins.Dataset) (*plugins.Dataset, error) {
	inputs, err := predict.Inputs(ports, data)
	if err != nil {
		return nil, err
	}
	return predict.WithMembers(model, inputs, data), nil
}

// runPart adds to the data those of a part's outputs that anything reads.
func (c *Coupling) runPart(ctx context.Context, p *part, inputs, data *plugins.Dataset) error {
	read := c.resultNames()
	for _, other := range c.Parts {
		read = append(read, other.reads()...)
	}
	outputs, err := predict.Run(ctx, p.model, inputs)
	if err != nil {
		return p.blame(err)
	}
	for _, v := range outputs.Variables {
		if v.Name = p.qualify(v.Name); slices.Contains(read, v.Name) {
			if last := c.lastOfWarmup(v.Name, inputs); last != nil {
				v = masked(v, last).SumTo(layout.Without(v, last.Dims...))
			}
			data.Set(v)
			c.Units[v.Name] = v.Units
		}
	}
	return nil
}

// lastOfWarmup is 1 at the step where a called part's output is read, if that varies in time but sets a parameter that does not.
func (c *Coupling) lastOfWarmup(name string, inputs *plugins.Dataset) *plugins.Variable {
	time := period.Time(inputs)
	if time == nil || !slices.ContainsFunc(c.Parts, func(p *part) bool {
		return slices.ContainsFunc(sortedKeys(p.Set), func(set string) bool { return p.Set[set] == sym.Var(name) && !slices.Contains(p.Dynamic, set) })
	}) {
		return nil
	}
	mask := plugins.NewVariable("", time.Dims, time.Shape, nil)
	mask.Values[max(period.WarmupOf(inputs)-1, 0)] = 1
	return mask
}

func masked(v, mask *plugins.Variable) *plugins.Variable {
	v = new(*v)
	v.Values = floats.MulTo(make([]float64, len(v.Values)), v.Values, mask.Broadcast(v.Dims, v.Shape).Values)
	return v
}

// evaluate runs the whole graph on the data that it reads.
func (c inGraph) evaluate(ctx context.Context, data *plugins.Dataset) (*plugins.Dataset, error) {
	signature := c.Signature()
	inputs, err := inputsOf(signature, signature.Inputs, data)
	if err != nil {
		return nil, err
	}
	switch {
	case !signature.Stateful:
		return pointwise.Predict(ctx, c, inputs, c.threads)
	case c.runner != nil:
		return c.runner.Predict(ctx, c, inputs, c.threads)
	}
	return sequence.Predict(ctx, c, inputs, c.threads)
}

// BeginSearch implements plugins.Searchable.
func (c *Coupling) BeginSearch() {
	c.runner = new(sequence.Runner)
	for _, p := range c.Parts {
		p.feedRunner = new(sequence.Runner)
		if inner, ok := p.model.(plugins.Searchable); ok {
			inner.BeginSearch()
		}
	}
}

// isCalled picks out the parts that run on their own.
func (c *Coupling) isCalled(p *part) bool { return p.isOutside() || c.isFront(p) }

func (c *Coupling) last() inGraph {
	return inGraph{&Coupling{c.view(c.Outputs, c.isCalled), c.threads, c.runner}}
}

// Predict implements plugins.Model.
func (c *Coupling) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	data, err := c.advance(ctx, inputs, c.isCalled)
	if err != nil {
		return nil, err
	}
	outputs, err := c.last().evaluate(ctx, data)
	if err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(inputs.Variables...)
	for i, v := range outputs.Variables {
		outputs.Variables[i] = v.Broadcast(dims, shape)
	}
	return outputs, nil
}

// Parameters implements plugins.Parametric. Each is named after its part, but for coordinates.
func (c *Coupling) Parameters(ctx context.Context) (*plugins.Dataset, error) {
	all := plugins.NewDataset()
	for _, p := range c.Parts {
		parametric, ok := p.model.(plugins.Parametric)
		if !ok || p.Frozen && p.isOutside() {
			continue
		}
		own, err := parametric.Parameters(ctx)
		if err != nil {
			return nil, p.blame(err)
		}
		for _, v := range own.Variables {
			if v = new(*v); !v.IsCoordinate() {
				if p.Set[v.Name].Valid() {
					continue
				}
				if v.Name, v.Attrs = p.qualify(v.Name), maps.Clone(v.Attrs); p.Frozen {
					v.Attrs = map[string]string{plugins.FrozenAttr: "true"}
				}
			}
			all.Set(v)
		}
	}
	return all, nil
}

// SetParameters implements plugins.Parametric.
func (c *Coupling) SetParameters(ctx context.Context, parameters *plugins.Dataset) error {
	for _, p := range c.Parts {
		parametric, ok := p.model.(plugins.Parametric)
		if !ok || p.Frozen {
			continue
		}
		own := plugins.NewDataset()
		if p.signature().Ready {
			current, err := parametric.Parameters(ctx)
			if err != nil {
				return p.blame(err)
			}
			own.Variables = slices.Clone(current.Variables)
		}
		for _, v := range p.own(parameters).Variables {
			v = new(*v)
			v.Name = strings.TrimPrefix(v.Name, p.qualify(""))
			own.Set(v)
			for _, coordinate := range parameters.Coordinates(v.Dims) {
				own.Set(coordinate)
			}
		}
		if err := parametric.SetParameters(ctx, own); err != nil {
			return p.blame(err)
		}
	}
	return nil
}
