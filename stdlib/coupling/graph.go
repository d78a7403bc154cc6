package coupling

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// inGraph is a coupling whose parts can all be written into one graph. It implements plugins.Differentiable.
type inGraph struct{ *Coupling }

func (p *part) isOutside() bool {
	_, ok := p.model.(plugins.Differentiable)
	return !ok || p.signature().Derivatives == plugins.NoDerivatives
}

// builder writes the parts into a graph as their values are asked for.
type builder struct {
	*wiring
	g          *graph.Graph
	parameters map[string]sym.Expr
	values     map[string]sym.Expr
	begun      map[*part]bool
	// awaited are stand-ins for what is read from inside a time loop, and found what each turned out to be.
	awaited map[string]sym.Expr
	found   map[sym.Expr]sym.Expr
	err     error
}

// Build implements plugins.Differentiable.
func (c inGraph) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) (outputs []sym.Expr, err error) {
	b := &builder{c.wiring, g, parameters, map[string]sym.Expr{}, map[*part]bool{}, map[string]sym.Expr{}, map[sym.Expr]sym.Expr{}, nil}
	for name, input := range inputs {
		b.values[name] = input
	}
	// A loop is entered at its physical model, which is then complete before anything outside reads it.
	for _, p := range c.Parts {
		if p.Replace != nil {
			b.build(p)
		}
	}
	for _, o := range c.Outputs {
		outputs = append(outputs, b.single(b.wire(nil, o.Expr)))
	}
	if b.err != nil || len(b.found) == 0 {
		return outputs, b.err
	}
	outputs, ok := g.Replace(b.found, outputs...)
	if !ok {
		return nil, errors.New("a replaced flux depends on itself within one step. Let it depend on stores, or on fluxes that come before it")
	}
	return outputs, nil
}

// single averages a tensor's components.
func (b *builder) single(e sym.Expr) sym.Expr {
	if b.g.Shape(e).Rows > 1 {
		return b.g.MeanOfRows(e)
	}
	return e
}

// wire writes an expression as a part sees it.
func (b *builder) wire(reader *part, e sym.Expr) sym.Expr {
	table := map[sym.Expr]sym.Expr{}
	for _, name := range sym.Names(e) {
		p, _ := b.source(name)
		if p != nil && reader != nil && b.inLoop(reader, p) {
			if !b.awaited[name].Valid() {
				b.awaited[name] = b.g.Given(1)
			}
			table[sym.Var(name)] = b.awaited[name]
			continue
		}
		if p != nil {
			b.build(p)
		}
		if table[sym.Var(name)] = b.values[name]; !b.values[name].Valid() {
			b.fail(fmt.Errorf("%s is needed before it can be computed", name))
			return sym.Zero
		}
	}
	return sym.Substitute(e, table)
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) build(p *part) {
	if b.begun[p] {
		return
	}
	b.begun[p] = true
	feeds, err := b.feeds(p)
	b.fail(err)
	inputs, parameters := map[string]sym.Expr{}, map[string]sym.Expr{}
	for _, feed := range feeds {
		inputs[feed.Name] = b.single(b.wire(p, feed.Expr))
	}
	for name, tensor := range b.parameters {
		if own, ok := strings.CutPrefix(name, p.qualify("")); ok {
			parameters[own] = tensor
		}
	}
	for _, bound := range p.signature().Bounds {
		if p.Set[bound.Name].Valid() {
			parameters[bound.Name] = b.parameter(p, bound)
			b.values[p.qualify(bound.Name)] = parameters[bound.Name]
		}
	}
	replace := map[string]sym.Expr{}
	for _, flux := range sortedKeys(p.Replace) {
		replace[flux] = b.wire(p, p.Replace[flux])
	}
	if b.err == nil {
		b.fail(p.blame(b.buildModel(p, inputs, parameters, replace)))
	}
}

func (b *builder) buildModel(p *part, inputs, parameters, replace map[string]sym.Expr) (err error) {
	if emitter, ok := p.model.(plugins.Emitter); ok && p.Emits != nil {
		raw := emitter.BuildRaw(b.g, inputs, parameters)
		for i, name := range p.Emits {
			b.values[p.qualify(name)] = b.g.Rows(raw, i*p.Components, p.Components)
		}
		return nil
	}
	var outputs []sym.Expr
	var stores map[string]sym.Expr
	if physical, ok := p.model.(plugins.Physical); ok {
		outputs, stores, err = physical.Wire(b.g, inputs, parameters, replace)
	} else {
		outputs, err = p.model.(plugins.Differentiable).Build(b.g, inputs, parameters)
	}
	if err != nil {
		return err
	}
	for i, port := range p.signature().Outputs {
		b.values[p.qualify(port.Name)] = outputs[i]
	}
	for name, standIn := range b.awaited {
		if source, own := b.source(name); source == p && stores[own].Valid() {
			b.found[standIn] = b.single(stores[own])
		} else if source == p {
			b.found[standIn] = b.single(b.values[name])
		}
	}
	return nil
}

// parameter is one that another part sets.
func (b *builder) parameter(p *part, bound plugins.Bound) sym.Expr {
	e := b.wire(p, p.Set[bound.Name])
	if p.signature().Stateful && !slices.Contains(p.Dynamic, bound.Name) && b.varies(e) {
		e = b.g.AfterWarmup(e)
	}
	if p.Logits {
		return bound.At(e)
	}
	return sym.Min(sym.Max(e, sym.Const(bound.Low)), sym.Const(bound.High))
}

// varies reports whether a tensor changes from step to step.
func (b *builder) varies(e sym.Expr) bool {
	return slices.ContainsFunc(b.g.Order(e), func(e sym.Expr) bool {
		node := b.g.Node(e)
		return node != nil && (node.Op == graph.State || node.Op == graph.Given || node.Op == graph.Input && !node.Fixed && !strings.HasPrefix(e.Name(), sequence.Twin))
	})
}
