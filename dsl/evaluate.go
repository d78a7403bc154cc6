package dsl

import (
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Resolver is what evaluation needs from the runtime.
type Resolver interface {
	// Schemas lists the types of a kind of block.
	Schemas(kind string) []*Schema
	// Resolve is called once for each instance, after those that it refers to.
	// It may give a handle beside an error, so that later blocks are still checked.
	Resolve(*Instance) (*Handle, error)
}

// Instance is a block with its settings evaluated, or one member of its for_each.
type Instance struct {
	// Address is how specs and commands name it: pinn.burgers, module.site["a"].data.flow.
	Address string
	// Name is the block's last label.
	Name     string
	Schema   *Schema
	Settings *Settings
	// Resources is nil unless the block asks for some.
	Resources *Resources
	// Dir is the folder of the block's module.
	Dir string
	// Reads are the results whose values went into the settings.
	Reads *Reads
	block *hclsyntax.Block
	// written is where the free names of its expressions stand, which may be in locals or another module.
	written map[written]hcl.Range
}

// written is a free name in a setting.
type written struct{ setting, name string }

// Handle is an instance as other blocks see it.
type Handle struct {
	Address string
	Key     string
	// Variables is not nil if the instance gives a dataset.
	Variables []string
	IsModel   bool
	// ValueNames are what its result offers to expressions, and Values gives
	// them, or nil while the stage has not run.
	ValueNames []string
	Values     func() map[string]any
	// Columns gives the variables of its dataset, or nil while the stage has not run.
	Columns func() (map[string]Column, error)
	Fate    func() Fate
	// Parts are further datasets that it gives, such as the halves of a split. Each has it as its Whole.
	Parts map[string]*Handle
	Whole *Handle
}

// Reads is a set of results whose values an expression used.
type Reads struct {
	handles []*Handle
	// Sets are linked, not merged, so that a local read by every member of a sweep costs nothing.
	linked []*Reads
}

// All goes through the set.
func (r *Reads) All() iter.Seq[*Handle] { return r.Beyond(map[any]bool{}) }

// Beyond goes through what earlier calls with the same seen have not, so that many sets that share most of their members cost little.
func (r *Reads) Beyond(seen map[any]bool) iter.Seq[*Handle] {
	return func(yield func(*Handle) bool) { r.visit(seen, yield) }
}

func (r *Reads) visit(seen map[any]bool, yield func(*Handle) bool) (more bool) {
	if seen[r] {
		return true
	}
	seen[r] = true
	for _, handle := range r.handles {
		if !seen[handle] {
			if seen[handle] = true; !yield(handle) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(r.linked, func(linked *Reads) bool { return !linked.visit(seen, yield) })
}

func (r *Reads) link(other *Reads) {
	if len(other.handles)+len(other.linked) > 0 {
		r.linked = append(r.linked, other)
	}
}

// Pending is something that cannot be evaluated until the stages that it reads have run.
type Pending struct {
	Address string
	Reads   *Reads
}

// Output is an output block of the root module.
type Output struct {
	Name  string
	Reads *Reads
	// Known is false until the stages that it reads have run.
	Known bool
	// Value is nil, or in the form of the type Any.
	Value any
}

// Check is a check block, or one member of its for_each.
type Check struct {
	Address string
	Reads   *Reads
	Known   bool
	Passed  bool
	Message string
	// Condition is where the condition is written.
	Condition hcl.Range
	// Seen shows the values that a failed condition used, as "metric.error.value = 0.02".
	Seen []string
}

// Evaluation is what a spec comes to, given the results so far.
type Evaluation struct {
	Pending []Pending
	Outputs []Output
	Checks  []Check
}

// Options are the inputs of an evaluation.
type Options struct {
	Variables Assignments
	// AllowUnset treats a variable without a value as not yet known, instead of as a mistake.
	AllowUnset bool
	// Baselines is nil to leave undecided the checks that have one.
	Baselines Baselines
}

type evaluator struct {
	Options
	Evaluation
	resolver Resolver
	diags    hcl.Diagnostics
	// chain is what is being evaluated, outermost first, to name a cycle.
	chain   []string
	entered map[string]bool
	spec    *Spec
	past    map[[2]string]cty.Value // by run and block
	// counting goes through for_each and modules, and evaluates no block.
	counting bool
	// These are counted against the limits.
	instances, iterations, depth int
	// tainted says that the expression being evaluated has read a sensitive value.
	tainted  bool
	outgrown bool
}

// Evaluate evaluates every block, reporting all the mistakes that it finds.
func (s *Spec) Evaluate(options Options, resolver Resolver) (*Evaluation, hcl.Diagnostics) {
	ev := &evaluator{Options: options, resolver: resolver, spec: s, entered: map[string]bool{}, past: map[[2]string]cty.Value{}}
	root := ev.newModule(s.root, "")
	root.assignVariables(options.Variables)
	root.evaluateAll()
	for _, block := range s.root.blocks {
		if block.Type == "output" {
			ev.Outputs = append(ev.Outputs, root.output(block))
		}
	}
	return &ev.Evaluation, Tidy(ev.diags)
}

// module is one instance of a module's source.
type module struct {
	*evaluator
	*source
	prefix    string
	variables map[string]*binding
	bindings  map[string]*binding // locals and outputs, by address
	evaluated map[*hclsyntax.Block]*memo
}

// memo is a value that is evaluated at most once.
type memo struct {
	value           cty.Value
	reads           Reads
	done, sensitive bool
	// waits has what each pending member of a block waits for, by its key.
	waits map[string]*Reads
}

func (ev *evaluator) newModule(source *source, prefix string) *module {
	m := &module{evaluator: ev, source: source, prefix: prefix, variables: map[string]*binding{},
		bindings: map[string]*binding{}, evaluated: map[*hclsyntax.Block]*memo{}}
	for name, attribute := range source.locals {
		m.bindings["local."+name] = &binding{address: prefix + "local." + name, expr: attribute.Expr, scope: m.scope()}
	}
	for name, block := range source.named["output"] {
		m.scope().allow(block.Body, "An output", []string{"value", "description", "sensitive"}, nil)
		if attribute := m.scope().require(block, "value"); attribute != nil {
			m.bindings["output."+name] = &binding{address: prefix + "output." + name, expr: attribute.Expr, scope: m.scope(), sensitive: m.scope().isSensitive(block)}
		}
	}
	return m
}

func (m *module) scope() scope { return scope{module: m, sink: &m.diags, reads: &Reads{}} }

// evaluateAll reaches whatever no other block refers to, so that its mistakes are reported too.
func (m *module) evaluateAll() {
	for _, plugins := range []bool{true, false} { // plugins first: they add types
		for _, block := range m.blocks {
			if (block.Type == "plugin") == plugins && block.Type != "variable" && block.Type != "output" {
				value := m.scope().block(block, block.DefRange())
				if block.Type == "module" {
					eachModule(value, (*module).evaluateAll)
				}
			}
		}
	}
	for _, table := range []map[string]*binding{m.variables, m.bindings} {
		for _, name := range sortedKeys(table) {
			if b := table[name]; b != nil && !b.used {
				m.scope().anywhere().bound(b, hcl.Range{})
			}
		}
	}
}

func eachModule(value cty.Value, visit func(*module)) {
	if child, ok := unwrap[*module](value); ok {
		visit(child)
	} else if value.IsKnown() {
		for _, member := range value.AsValueSlice() {
			eachModule(member, visit)
		}
	}
}

func (m *module) output(block *hclsyntax.Block) Output {
	s := m.scope()
	output := Output{Name: nameOf(block), Reads: s.reads}
	if b := m.bindings["output."+output.Name]; b != nil {
		d := decoder{scope: s, setting: "value", at: b.expr.Range(), keepNulls: true}
		if m.apart(func() { output.Value = d.convert(s.bound(b, b.expr.Range()), Any) }) {
			output.Value = Hidden
		}
		output.Known = !d.incomplete
	}
	return output
}

// enter notes that address is being evaluated, or reports that it already is.
func (s scope) enter(address string, at hcl.Range) (leave func(), ok bool) {
	if s.entered[address] {
		cycle := strings.Join(s.chain[slices.Index(s.chain, address):], " -> ")
		s.diags = append(s.diags, mistake(at, "Cycle", "These refer to each other: %s -> %s.", cycle, address))
		return nil, false
	}
	s.chain, s.entered[address] = append(s.chain, address), true
	ev := s.evaluator
	return func() {
		ev.chain = ev.chain[:len(ev.chain)-1]
		delete(ev.entered, address)
	}, true
}
