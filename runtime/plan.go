package runtime

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// Project is a spec with everything needed to plan and apply it.
type Project struct {
	Spec *dsl.Spec
	// Name tells this spec's runs from those of others in the same store.
	Name     string
	Options  dsl.Options
	Registry *Registry
	// Store is nil to check the spec without looking at results or hashing files.
	Store *store.Store
	// RunName, if any, names the run once it is whole, as a baseline for later ones.
	RunName string
	// Targets, if any, limit the work to these addresses and what they need.
	Targets []string
	// Replace lists addresses to run again although they are cached.
	Replace []string
	// Backend names the instruction set that stages compute with, for the record.
	Backend string
	// KeepGoing plans without the blocks of a plugin that does not start, which an apply then reports as failed.
	KeepGoing bool
	// Saved, if any, is the earlier plan that this project is held to.
	Saved *Snapshot
	// Executor, if any, runs the stages instead of this process.
	Executor Executor

	generations map[string]int
	replaced    map[string]bool
	// files are each stage's input files as first seen, so that one apply works on one version of them.
	files map[string][]store.Input
	// failed has the addresses of the stages that have failed in this apply.
	failed map[string]bool
}

// Node is one instance of a stage, or of a declaration such as a model.
type Node struct {
	*dsl.Instance
	Type        plugins.Type
	Key         string
	Recipe      store.Recipe
	Description *plugins.Description
	// Inputs are the nodes that the settings refer to.
	Inputs []*Node
	// Result is nil until the stage has run.
	Result *store.Manifest
	// Wanted is false if no target needs the node.
	Wanted bool
	// Destination is where its file goes, if it makes one.
	Destination string
	// replaces is the key of the first generation, if this plan starts a new one.
	replaces string
	// lost says that it, or an input, has failed in this apply.
	lost bool
	// public is what publicRecipe came to where the node was planned, if that was in another process.
	public *store.Recipe
}

// IsStage reports whether the node does work, unlike a declaration.
func (n *Node) IsStage() bool {
	_, ok := n.Type.(plugins.Stage)
	return ok
}

// Runs reports whether applying the plan will run the node.
func (n *Node) Runs() bool { return n.Wanted && n.IsStage() && n.Result == nil }

// Plan is a spec's instances, with what the store already has of them.
type Plan struct {
	*Project
	*dsl.Evaluation
	// Nodes has every node after its inputs.
	Nodes []*Node

	unavailable  map[*Node]error
	byKey        map[string]*Node
	byAddress    map[string]*Node
	destinations map[string]*Node
	// providers has the identity of each plugin's code, by address.
	providers map[string]string
	// providerOf has the plugin block that each added type comes from.
	providerOf map[*dsl.Schema]*Node
}

// Plan evaluates the spec against the store.
func (p *Project) Plan() (*Plan, hcl.Diagnostics) {
	if p.replaced == nil {
		p.replaced, p.files = map[string]bool{}, map[string][]store.Input{}
		if p.generations = map[string]int{}; p.Store != nil {
			p.generations = p.Store.Generations()
		}
		for first, generation := range cmp.Or(p.Saved, &Snapshot{}).Generations {
			p.generations[first], p.replaced[first] = generation, true
		}
	}
	plan := &Plan{Project: p, unavailable: map[*Node]error{}, byKey: map[string]*Node{}, byAddress: map[string]*Node{}, destinations: map[string]*Node{},
		providers: map[string]string{}, providerOf: map[*dsl.Schema]*Node{}}
	var diags hcl.Diagnostics
	plan.Evaluation, diags = p.Spec.Evaluate(p.Options, resolver{plan})
	if unknown := plan.selectTargets(); !diags.HasErrors() { // a block with a mistake has no address yet
		diags = unknown
	}
	return plan, diags
}

// resolver gives the evaluator its handles, and builds the plan as it does.
type resolver struct{ *Plan }

func (r resolver) Schemas(kind string) []*dsl.Schema { return r.Registry.Schemas(kind) }

func (r resolver) Resolve(instance *dsl.Instance) (*dsl.Handle, error) {
	node := &Node{Instance: instance, Type: r.Registry.types[instance.Schema]}
	if provider, ok := node.Type.(plugins.Provider); ok {
		return r.provide(node, provider)
	}
	inputs := map[string]*plugins.Description{}
	dsl.Walk(instance.Settings, func(value any) {
		if ref, ok := value.(dsl.Ref); ok && inputs[ref.Key] == nil {
			input, part := r.byAddress[ref.Address], ""
			if _, part, ok = strings.Cut(ref.Key, "."); ok {
				input = r.byAddress[strings.TrimSuffix(ref.Address, "."+part)]
			}
			if inputs[ref.Key] = input.Description; ok {
				inputs[ref.Key] = &plugins.Description{Dataset: input.Description.Parts[part]}
			}
			node.Inputs = append(node.Inputs, input)
		}
	})
	err := r.identify(node)
	if err == nil && r.Store != nil && node.IsStage() {
		node.Result, err = r.Store.Manifest(node.Key)
	}
	if err != nil {
		return nil, err
	}
	if node.Result != nil {
		node.Description = node.Result.Description
	} else if node.Description, err = describe(node, inputs); node.Description == nil {
		return nil, err
	}
	r.concealChoices(node)
	if node.Resources != nil && !node.IsStage() {
		err = errors.Join(err, dsl.Errorf("resources", "%s is a declaration, which does no work. Put resources in the stage that uses it", node.Address))
	}
	node.lost = node.Result == nil && (r.failed[node.Address] || slices.ContainsFunc(node.Inputs, func(input *Node) bool { return input.lost }))
	r.Nodes, r.byAddress[node.Address] = append(r.Nodes, node), node
	if r.byKey[node.Key] == nil {
		r.byKey[node.Key] = node
	}
	handle := node.handle()
	handle.Columns = func() (map[string]dsl.Column, error) { return r.columns(node) }
	return handle, errors.Join(err, r.claimDestination(node))
}

// provide registers the types that a block adds. It is no part of the plan: its types carry its identity.
func (r resolver) provide(node *Node, provider plugins.Provider) (*dsl.Handle, error) {
	types, err := provider.Provide(node.Instance)
	if r.KeepGoing && errors.Is(err, plugins.ErrUnavailable) {
		r.unavailable[node] = err
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.providers[node.Address] = identityOf(types)
	for _, provided := range types {
		r.providerOf[provided.Schema()] = node
	}
	return &dsl.Handle{Address: node.Address}, r.Registry.Add(types...)
}

// identityOf is that of the code behind the types of one provider.
func identityOf(types []plugins.Type) string {
	for _, provided := range types {
		if versioned, ok := provided.(plugins.Versioned); ok {
			return versioned.Identity()
		}
	}
	return ""
}

func describe(node *Node, inputs map[string]*plugins.Description) (description *plugins.Description, err error) {
	defer recoverInto(&err)
	return node.Type.Describe(plugins.DescribeRequest{Settings: node.Settings, Inputs: inputs})
}

func (n *Node) handle() *dsl.Handle {
	d := n.Description
	handle := &dsl.Handle{Address: n.Address, Key: n.Key, Variables: d.Dataset.Names(), IsModel: d.Model != nil, ValueNames: d.Values,
		Parts: map[string]*dsl.Handle{}, Fate: n.fate}
	handle.Values = func() map[string]any { return cmp.Or(n.Result, &store.Manifest{}).Values }
	for name, part := range d.Parts {
		handle.Parts[name] = &dsl.Handle{Address: n.Address + "." + name, Key: n.Key + "." + name, Variables: part.Names(), Whole: handle}
	}
	return handle
}

func (n *Node) fate() dsl.Fate {
	switch {
	case n.lost:
		return dsl.Lost
	case n.IsStage() && n.Result == nil:
		return dsl.Awaited
	}
	return dsl.Done
}

// source is the node that a reference points into.
func (p *Plan) source(ref dsl.Ref) *Node {
	key, _, _ := strings.Cut(ref.Key, ".")
	return p.byKey[key]
}
