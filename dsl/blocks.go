package dsl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// block is a block's value: its handle, or an object of them if it has for_each.
// It is unknown if the block has mistakes or waits for a result.
func (s scope) block(block *hclsyntax.Block, at hcl.Range) cty.Value {
	m := s.evaluated[block]
	if m == nil {
		address := s.prefix + block.Type + "." + nameOf(block)
		leave, ok := s.enter(address, at)
		if !ok {
			return cty.DynamicVal
		}
		m = &memo{waits: map[string]*Reads{}}
		m.sensitive = s.apart(func() { m.value = s.module.expand(block, address, m) }) && (block.Type == "domain" || block.Type == "pde")
		s.evaluated[block] = m
		leave()
	}
	s.reads.link(&m.reads)
	s.tainted = s.tainted || m.sensitive
	return m.value
}

// indexed is collection[key]. One member of a block waits for what it needs itself, and not for what the others do.
func (s scope) indexed(collection, key hclsyntax.Expression, at hcl.Range) cty.Value {
	var block *hclsyntax.Block
	if e, ok := collection.(*hclsyntax.ScopeTraversalExpr); ok && len(e.Traversal) == 2 && s.names.find(e.Traversal.RootName()) == nil {
		name, _ := stepName(e.Traversal[1])
		block = s.named[e.Traversal.RootName()][name]
	}
	if block == nil {
		return s.index(s.eval(collection), s.eval(key), at)
	}
	inner := s
	inner.reads = &Reads{}
	members, chosen := inner.eval(collection), s.eval(key)
	if name, ok := asText(chosen); ok && isObject(members) {
		inner.reads = cmp.Or(s.evaluated[block].waits[name], &Reads{})
	}
	s.reads.link(inner.reads)
	return s.index(members, chosen, at)
}

// expand evaluates each instance of a block. What pending instances wait for is added to the memo.
func (m *module) expand(block *hclsyntax.Block, address string, into *memo) cty.Value {
	outer := m.scope()
	one := func(s scope, key, address string) cty.Value {
		s.reads = &Reads{}
		s.reads.link(outer.reads)
		value := s.instance(block, address)
		if !value.IsKnown() {
			m.Pending, into.waits[key] = append(m.Pending, Pending{address, s.reads}), s.reads
			into.reads.link(s.reads)
		}
		return value
	}
	forEach := block.Body.Attributes["for_each"]
	if forEach == nil || block.Type == "plugin" {
		return one(outer, "", address)
	}
	if m.counting && block.Type != "module" {
		return outer.count(forEach.Expr)
	}
	members, known := outer.members(forEach.Expr)
	if len(members) == 0 {
		// The body is still checked, with nothing known of its member.
		outer.with("each", cty.ObjectVal(map[string]cty.Value{"key": cty.DynamicVal, "value": cty.DynamicVal})).dryRun().instance(block, address)
	}
	if !known {
		m.Pending = append(m.Pending, Pending{address, outer.reads})
		into.reads.link(outer.reads)
		return cty.DynamicVal
	}
	instances := make(map[string]cty.Value, len(members))
	failed := 0
	for _, member := range members {
		if instances[member.key] = cty.DynamicVal; failed == maxFailedMembers || m.instances > maxInstances {
			continue
		}
		mistakes := len(m.diags)
		s := outer.with("each", cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(member.key), "value": member.value}))
		s.names.origin = &origin{outer, forEach.Expr, member.key}
		instances[member.key] = one(s, member.key, address+"["+member.index+"]")
		if len(m.diags) > mistakes {
			failed++
		}
	}
	return cty.ObjectVal(instances)
}

type member struct {
	key   string
	index string // the key as an address spells it
	value cty.Value
}

func (s scope) members(expr hclsyntax.Expression) (members []member, known bool) {
	if s.instances > maxInstances { // that has been reported
		return nil, false
	}
	var value cty.Value
	if s.apart(func() { value = s.eval(expr) }) {
		s.refuseSensitive(expr, "The keys of for_each become addresses")
		return nil, false
	}
	fail := func(format string, args ...any) ([]member, bool) {
		s.fail(expr.Range(), "Invalid for_each", format, args...)
		return nil, false
	}
	if !value.IsKnown() {
		return nil, false
	}
	if !isSequence(value) && !isObject(value) {
		return fail("for_each takes a map, a list or set of strings or numbers, or another block's instances, not %s.", describe(value))
	}
	if !s.admits(value.LengthInt()) {
		return fail("A spec may have at most %d instances, in all its blocks and modules together.", maxInstances)
	}
	seen := map[string]bool{}
	for key, item := range value.Elements() {
		if isSequence(value) {
			key = item
		}
		if !key.IsKnown() {
			return nil, false
		}
		text, ok := asText(key)
		if !ok {
			return fail("A list in for_each holds strings or numbers, not %s. Use a map to give other values keys.", describe(key))
		}
		m := member{text, strconv.Quote(text), item}
		if key.Type() == cty.Number {
			m.index = m.key
		}
		if seen[m.key] {
			return fail("The key %s appears twice.", m.index)
		}
		seen[m.key], members = true, append(members, m)
	}
	return members, true
}

func (s scope) instance(block *hclsyntax.Block, address string) cty.Value {
	if s.counting && block.Type != "module" {
		return cty.DynamicVal
	}
	switch block.Type {
	case "domain":
		return s.domain(block, address)
	case "pde":
		return s.problem(block, address)
	case "module":
		return s.call(block, address)
	case "check":
		s.check(block, address)
		return cty.EmptyObjectVal
	}
	schema := s.schemaOf(block)
	if schema == nil {
		for _, attribute := range sortedAttributes(block.Body) {
			s.anywhere().eval(attribute.Expr)
		}
		return cty.DynamicVal
	}
	s.written = map[written]hcl.Range{}
	rest, resources, known := s.resources(block)
	settings, complete := s.decode(rest, schema)
	if !complete || !known || s.dry {
		return cty.DynamicVal
	}
	instance := &Instance{Address: address, Name: nameOf(block), Schema: schema, Settings: settings, Resources: resources, Dir: s.dir, Reads: s.reads,
		block: block, written: s.written}
	handle, err := s.resolver.Resolve(instance)
	if err != nil {
		s.diags = append(s.diags, instance.Locate(err)...)
	}
	if handle == nil {
		return cty.DynamicVal
	}
	return wrap(reference{handle: handle})
}

func (s scope) schemaOf(block *hclsyntax.Block) *Schema {
	var types []string
	for _, schema := range s.resolver.Schemas(block.Type) {
		if len(block.Labels) == 1 || schema.Type == block.Labels[0] {
			return schema
		}
		types = append(types, schema.Type)
	}
	if len(block.Labels) > 1 && slices.ContainsFunc(s.Pending, func(pending Pending) bool {
		_, plugin, ok := strings.Cut("."+pending.Address, ".plugin.")
		return ok && strings.HasPrefix(block.Labels[0], plugin+"_")
	}) {
		return nil // its plugin has not started, and that is what gets reported
	}
	if len(block.Labels) == 1 {
		s.fail(block.TypeRange, "Unavailable kind of block", "This version of Thalweg has no %s blocks.", block.Type)
	} else {
		s.fail(block.LabelRanges[0], "Unknown type", "There is no %s type %q. %s", block.Type, block.Labels[0], Suggest(block.Labels[0], types))
	}
	return nil
}

// call instantiates a module. Its variables and outputs are evaluated on demand,
// so that two modules may feed each other.
func (s scope) call(block *hclsyntax.Block, address string) cty.Value {
	source := s.modules[nameOf(block)]
	if source == nil {
		return cty.DynamicVal
	}
	declared := source.named["variable"]
	s.allow(block.Body, address, append(sortedKeys(declared), "source", "for_each"), nil)
	if s.dry {
		return cty.DynamicVal
	}
	if !s.admits(1) {
		return s.fail(block.DefRange(), "Too many modules", "A spec may have at most %d instances.", maxInstances)
	}
	child := s.newModule(source, address+".")
	for name, declaration := range declared {
		given := &binding{scope: s}
		if attribute := block.Body.Attributes[name]; attribute != nil {
			given.expr = attribute.Expr
		}
		if !child.declareVariable(declaration, given) {
			s.fail(block.DefRange(), "Missing variable", "%s needs a value for %s.", address, name)
		}
	}
	return wrap(child)
}

var checkSchema = &Schema{Kind: "check", Doc: "A gate for CI: apply exits with status 3 if the condition is false.", Attributes: []Attribute{
	{Name: "condition", Type: Bool, Required: true, Doc: "What must be true."},
	{Name: "message", Type: String, Doc: "What to say if it is not."},
	{Name: "baseline", Type: String, Doc: "The name or id of a recorded run, whose values are then `baseline.metric.NAME.value`, `baseline.output.NAME` and so on."},
}}

func (s scope) check(block *hclsyntax.Block, address string) {
	s, settings, complete, lacks := s.judge(block)
	if s.dry {
		return
	}
	check := Check{Address: address, Reads: s.reads, Known: complete, Passed: settings.Bool("condition") && lacks == nil, Message: settings.Text("message")}
	if slices.Contains(settings.sensitive, "message") {
		check.Message = Hidden
	}
	if condition := block.Body.Attributes["condition"]; complete {
		check.Condition = condition.Expr.Range()
		if !check.Passed {
			check.Seen = append(s.seen(condition.Expr), lacks...)
		}
	}
	s.Checks = append(s.Checks, check)
}

// seen shows the plain values that an expression refers to.
func (s scope) seen(expr hclsyntax.Expression) []string {
	var shown []string
	for _, traversal := range expr.Variables() {
		var value cty.Value
		if s.apart(func() { value = s.quiet().traversal(traversal) }) {
			value = cty.StringVal(Hidden)
		}
		if !value.IsKnown() || value.IsNull() || !value.Type().IsPrimitiveType() || len(traversal) == 1 {
			continue
		}
		d := decoder{scope: s.quiet()}
		entry := fmt.Sprintf("%s = %v", spell(traversal), d.convert(value, Any))
		if !slices.Contains(shown, entry) {
			shown = append(shown, entry)
		}
	}
	return shown
}
