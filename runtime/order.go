package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// Order is all that another process needs to run some stages against the store, without the spec,
// which may have been edited by then. Running it twice does no harm. It holds sensitive values as they are.
type Order struct {
	Build string
	// Dir is the spec's folder, where the lock file of its plugins lies.
	Dir     string
	Plugins []orderedPlugin
	Secrets *dsl.Secrets
	// Nodes has every node after its inputs.
	Nodes []orderedNode
	// Patience, if set, is the time after which no further stage is started.
	Patience time.Duration
}

type orderedPlugin struct {
	Name, Dir, Identity string
	Settings            *dsl.Settings
}

// orderedNode is a stage to run, a declaration, or, without a recipe, a result to read.
type orderedNode struct {
	Address, Key, Replaces string
	Runs                   bool
	// Public is the recipe that is stored, if that hides anything.
	Recipe, Public *store.Recipe
	Description    *plugins.Description
	// Declared has the addresses of the domains and problems in the settings, whose JSON leaves them out.
	Declared []string
}

// Order packs up stages whose inputs all have results.
func (p *Plan) Order(stages []*Node) (_ *Order, err error) {
	order, packed, traced := &Order{Dir: p.Spec.Dir, Secrets: p.Spec.Secrets}, map[string]bool{}, map[*Node]bool{}
	var pack func(node *Node, isInput bool)
	pack = func(node *Node, isInput bool) {
		if packed[node.Key] {
			return
		}
		packed[node.Key] = true
		entry := orderedNode{Address: node.Address, Key: node.Key, Runs: !isInput}
		if !isInput || !node.IsStage() {
			for _, input := range node.Inputs {
				pack(input, true)
			}
			entry.Recipe, entry.Description, entry.Replaces = &node.Recipe, node.Description, node.replaces
			if p.Spec.Secrets.Any() {
				entry.Public = p.publicRecipe(node)
			}
			for _, address := range declaredIn(node.Settings) {
				entry.Declared = append(entry.Declared, *address)
			}
		}
		order.Nodes = append(order.Nodes, entry)
	}
	// A fitted input may hold the model of a plugin that came many stages earlier.
	var trace func(node *Node)
	trace = func(node *Node) {
		if traced[node] || len(p.providerOf) == 0 {
			return
		}
		if block := p.providerOf[node.Schema]; block != nil && !traced[block] {
			traced[block], order.Plugins = true, append(order.Plugins, orderedPlugin{block.Name, block.Dir, p.providers[block.Address], block.Settings})
		}
		traced[node] = true
		for _, input := range node.Inputs {
			if input.Description.Model != nil {
				trace(input)
			}
		}
	}
	for _, stage := range stages {
		pack(stage, false)
		trace(stage)
	}
	order.Build, err = Build()
	return order, err
}

func declaredIn(settings *dsl.Settings) (addresses []*string) {
	dsl.Walk(settings, func(value any) {
		switch value := value.(type) {
		case *dsl.Domain:
			addresses = append(addresses, &value.Address)
		case *dsl.Problem:
			addresses = append(addresses, &value.Address, &value.Domain.Address)
		}
	})
	return addresses
}

// Run runs the stages one after another, in a project that has no spec. Each is reported as finished, failed,
// or skipped for want of patience, unless the context ends first.
func (o *Order) Run(ctx context.Context, project *Project, cores int, observer func(Report)) {
	project.Spec = &dsl.Spec{Secrets: o.Secrets}
	report := func(report Report) { observer(report.scrubbed(o.Secrets)) }
	plan, start := &Plan{Project: project, byKey: map[string]*Node{}}, time.Now()
	unfit := o.startPlugins(project.Registry)
	for _, entry := range o.Nodes {
		node, err := entry.unpack(project)
		if plan.Nodes, plan.byKey[node.Key] = append(plan.Nodes, node), node; unfit == nil {
			unfit = err
		}
	}
	var current *Node
	a := &application{cores: cores, observer: func(event Event) { report(Report{Event: event, Key: current.Key}) }}
	if len(o.Plugins) > 0 {
		a.grace = time.Second
	}
	s := newScheduler(a, plan)
	for i, t := range slices.Backward(s.ready) {
		current, s.running, t.err = t.nodes[0], []*task{t}, unfit
		if o.Patience > 0 && time.Since(start) > o.Patience && i < len(s.ready)-1 {
			a.emit(Event{Type: Skipped, Address: current.Address})
			continue
		} else if unfit == nil {
			s.shareCores()
			t.err = s.execute(ctx, t)
		}
		if t.err != nil && ctx.Err() != nil {
			return
		}
		s.datasets.hold(current, -1)
		a.mu.Lock()
		report(verdictOn(current, t.err))
		a.mu.Unlock()
	}
}

// startPlugins also checks that the code here is that which the keys were made with.
func (o *Order) startPlugins(registry *Registry) error {
	if build, err := Build(); err != nil || build != o.Build {
		return errors.Join(errors.New("the program that its job started is another build of Thalweg than planned it. Apply again"), err)
	}
	for _, block := range o.Plugins {
		types, err := registry.Find("plugin", "").(plugins.Provider).Provide(&dsl.Instance{Name: block.Name, Dir: block.Dir, Settings: block.Settings})
		if err == nil && identityOf(types) != block.Identity {
			err = fmt.Errorf("the plugin %q has changed since the plan, or its job has other packages. Apply again", block.Name)
		}
		if err != nil {
			return err
		} else if err := registry.Add(types...); err != nil {
			return err
		}
	}
	return nil
}

// unpack gives a node even beside an error, so that the error can be reported for it.
func (e *orderedNode) unpack(project *Project) (node *Node, err error) {
	node = &Node{Instance: &dsl.Instance{Address: e.Address}, Key: e.Key, Description: e.Description, Wanted: e.Runs, public: e.Public, replaces: e.Replaces}
	if e.Recipe == nil {
		if node.Result, err = project.Store.Manifest(e.Key); err == nil && node.Result == nil {
			err = fmt.Errorf("%w: its job does not find that of %s", store.ErrDamaged, e.Address)
		}
		return node, err
	}
	node.Recipe, node.Settings, node.Type = *e.Recipe, e.Recipe.Settings, project.Registry.Find(e.Recipe.Kind, e.Recipe.Type)
	for i, address := range declaredIn(node.Settings) {
		*address = e.Declared[i]
	}
	if key, err := keyOf(e.Recipe); err != nil || key != e.Key {
		return node, fmt.Errorf("internal error, please report it: the settings of %s changed on the way to its job", e.Address)
	}
	return node, nil
}
