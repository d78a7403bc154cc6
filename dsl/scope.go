package dsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// scope is where an expression is evaluated. It is passed by value, and each
// method that changes something gives a new one.
type scope struct {
	*module
	sink  *hcl.Diagnostics
	reads *Reads
	names *boundName
	// written collects the places of an instance's free names.
	written map[written]hcl.Range
	// symbols is set where free names stand for coordinates, fields and the like.
	symbols *symbols
	// labels are those of the block's referable parts.
	labels []string
	// dry checks a block without making an instance of it.
	dry bool
}

type boundName struct {
	name   string
	value  cty.Value
	outer  *boundName
	origin *origin
}

func (b *boundName) find(name string) *boundName {
	for b != nil && b.name != name {
		b = b.outer
	}
	return b
}

func (s scope) with(name string, value cty.Value) scope {
	s.names = &boundName{name: name, value: value, outer: s.names}
	return s
}

func (s scope) lookup(name string) (cty.Value, bool) {
	if bound := s.names.find(name); bound != nil {
		return bound.value, true
	}
	return cty.NilVal, false
}

// quiet collects mistakes apart, where the caller may look at them or not.
func (s scope) quiet() scope {
	s.sink = &hcl.Diagnostics{}
	return s
}

func (s scope) dryRun() scope {
	s.dry = true
	return s
}

// fail reports a mistake and gives the unknown value, which silences whatever is made from it.
func (s scope) fail(at hcl.Range, summary, format string, args ...any) cty.Value {
	*s.sink = append(*s.sink, s.withhold(mistake(at, summary, format, args...)))
	return cty.DynamicVal
}

func (s scope) report(diags hcl.Diagnostics) bool {
	for _, diag := range diags {
		diag.Expression, diag.EvalContext = nil, nil
		// Some of cty's functions refuse their arguments by a panic, which it reports with the stack.
		if call, _, ok := strings.Cut(diag.Detail, "panic in function implementation"); ok {
			diag.Detail = call + "it cannot take these arguments."
		}
		s.withhold(diag)
	}
	*s.sink = append(*s.sink, diags...)
	return diags.HasErrors()
}

// binding is a local, a variable or a module's output. It keeps its expression,
// since an equation that uses it gives its free names their meaning.
type binding struct {
	address string
	expr    hclsyntax.Expression
	scope   scope
	refine  func(cty.Value) cty.Value
	plain   memo
	used    bool
	// sensitive is as declared. Its memo says whether its value is.
	sensitive bool
}

// bound is a binding's value.
func (s scope) bound(b *binding, at hcl.Range) cty.Value {
	b.used = true
	m := &b.plain
	if !m.done && s.symbols != nil && s.symbols.bindings[b] != nil {
		m = s.symbols.bindings[b]
		s.symbols.uses++
	}
	if !m.done {
		leave, ok := s.enter(b.address, at)
		if !ok {
			return cty.DynamicVal
		}
		s.apart(func() { m = s.evaluateBinding(b) })
		leave()
	}
	s.tainted = s.tainted || m.sensitive
	s.reads.link(&m.reads)
	return m.value
}

func (s scope) evaluateBinding(b *binding) *memo {
	m, inner := &memo{done: true}, b.scope
	inner.reads, inner.symbols, inner.sink = &m.reads, s.symbols, &hcl.Diagnostics{}
	uses := s.symbols.useCount()
	s.tainted = b.sensitive
	m.value = inner.bounded(inner.eval(b.expr), b.expr.Range())
	m.sensitive = s.tainted
	if s.symbols.useCount() != uses {
		s.symbols.bindings[b] = m
		*s.sink = append(*s.sink, *inner.sink...)
		return m
	}
	s.diags = append(s.diags, *inner.sink...)
	if b.plain.sensitive = m.sensitive; b.refine != nil {
		m.value = b.refine(m.value)
	}
	b.plain = *m
	return m
}

// traversal resolves a name and the attributes and indexes that follow it.
func (s scope) traversal(traversal hcl.Traversal) cty.Value {
	root := traversal.RootName()
	if value, ok := s.lookup(root); ok {
		return s.follow(value, traversal[1:])
	}
	switch {
	case root == "pi":
		return s.follow(pi, traversal[1:])
	case root == "each":
		return s.fail(traversal.SourceRange(), "each outside for_each", "each is only defined in a block that has for_each.")
	case !isReserved(root):
		return s.freeName(traversal)
	}
	var name string
	if len(traversal) > 1 {
		name, _ = stepName(traversal[1])
	}
	if name == "" {
		return s.fail(traversal.SourceRange(), "Incomplete reference", "Write %s.NAME.", root)
	}
	return s.follow(s.member(root, name, traversal[:2].SourceRange()), traversal[2:])
}

func isReserved(name string) bool {
	return isKind(name) && name != "variable" || slices.Contains([]string{"var", "local", "each", "pi"}, name)
}

func (s scope) member(root, name string, at hcl.Range) cty.Value {
	var valid []string
	switch root {
	case "var":
		if value, ok := s.lookup("var." + name); ok {
			s.tainted = s.tainted || s.variables[name].plain.sensitive
			return value
		}
		if b := s.variables[name]; b != nil {
			return s.bound(b, at)
		}
		valid = sortedKeys(s.named["variable"])
	case "local":
		if b := s.bindings["local."+name]; b != nil {
			return s.bound(b, at)
		}
		valid = sortedKeys(s.locals)
	case "output", "check", "plugin":
		return s.fail(at, "Invalid reference", "A spec cannot refer to its own %s blocks. Put the value in a local.", root)
	default:
		if block := s.named[root][name]; block != nil {
			return s.block(block, at)
		}
		valid = sortedKeys(s.named[root])
		for _, block := range s.blocks {
			if block.Type == root && block.Labels[0] == name {
				return s.fail(at, "Unknown reference", "A reference leaves out the type. Did you mean %s.%s?", root, nameOf(block))
			}
		}
	}
	return s.fail(at, "Unknown reference", "There is no %s.%s. %s", root, name, Suggest(name, valid))
}

func (s scope) freeName(traversal hcl.Traversal) cty.Value {
	root, at := traversal.RootName(), traversal[0].SourceRange()
	if len(traversal) > 1 {
		if dir, ok := map[string]string{"path.module": s.dir, "path.root": s.spec.Dir}[spell(traversal)]; ok {
			return cty.StringVal(dir)
		}
		if _, isAttribute := traversal[1].(hcl.TraverseAttr); isAttribute && (s.symbols == nil || !slices.Contains(s.symbols.labels, root)) {
			return s.fail(at, "Unknown reference", "Nothing is called %q. %s", root, Suggest(root, append(s.roots(), s.labels...)))
		}
	}
	if s.symbols != nil {
		return s.symbol(traversal)
	}
	hint := fmt.Sprintf("If it is text, write %q.", root)
	if s.variables[root] != nil {
		hint = "Did you mean var." + root + "?"
	} else if s.locals[root] != nil {
		hint = "Did you mean local." + root + "?"
	} else if suggestion := Suggest(root, s.roots()); !strings.HasPrefix(suggestion, "Choose") {
		hint = suggestion
	}
	return s.fail(at, "Unknown name", "Nothing is called %q here; coordinates and fields have a meaning only in equations. %s", root, hint)
}

func (s scope) roots() []string {
	roots := append(sortedKeys(s.named), "var", "local", "pi")
	for bound := s.names; bound != nil; bound = bound.outer {
		roots = append(roots, bound.name)
	}
	return slices.DeleteFunc(roots, func(name string) bool { return name == "variable" || name == "output" || name == "check" })
}

func (s scope) follow(value cty.Value, steps hcl.Traversal) cty.Value {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			value = s.index(value, cty.StringVal(step.Name), step.SrcRange)
		case hcl.TraverseIndex:
			value = s.index(value, step.Key, step.SrcRange)
		}
	}
	return value
}

func stepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		return asText(step.Key)
	}
	return "", false
}

// spell writes a traversal as in a spec.
func spell(traversal hcl.Traversal) string {
	text := traversal.RootName()
	for _, step := range traversal[1:] {
		name, _ := stepName(step)
		if index, ok := step.(hcl.TraverseIndex); !ok {
			text += "." + name
		} else if index.Key.Type() == cty.String {
			text += fmt.Sprintf("[%q]", name)
		} else {
			text += "[" + name + "]"
		}
	}
	return text
}

// fromTerraform says what takes the place of Terraform's own settings.
var fromTerraform = map[string]string{
	"count":      "To repeat a block, write for_each = range(N).",
	"depends_on": "References alone decide the order.",
}

// allow reports attributes and blocks other than the named ones, and gives the names that it suggested instead.
func (s scope) allow(body *hclsyntax.Body, owner string, attributes, blocks []string) (suggested string) {
	refuse := func(at hcl.Range, name string) {
		hint := Suggest(name, slices.Concat(attributes, blocks))
		if instead, ok := fromTerraform[name]; ok && !strings.HasPrefix(hint, "Did") {
			hint = instead
		}
		s.fail(at, "Unknown setting", "%s has no setting %q. %s", owner, name, hint)
		if strings.HasPrefix(hint, "Did") {
			suggested += hint
		}
	}
	for _, attribute := range sortedAttributes(body) {
		if slices.Contains(blocks, attribute.Name) {
			s.fail(attribute.NameRange, "Setting instead of a block", "%s is a block: write it as %[1]s { ... }, without = and with its label if it takes one.", attribute.Name)
		} else if !slices.Contains(attributes, attribute.Name) {
			refuse(attribute.NameRange, attribute.Name)
			s.anywhere().eval(attribute.Expr)
		}
	}
	for _, block := range body.Blocks {
		if slices.Contains(attributes, block.Type) {
			s.fail(block.TypeRange, "Block instead of a setting", "%s is a setting: write %[1]s = ...", block.Type)
			suggested += fmt.Sprintf("%q", block.Type)
		} else if !slices.Contains(blocks, block.Type) {
			refuse(block.TypeRange, block.Type)
		}
	}
	return suggested
}

func (s scope) require(block *hclsyntax.Block, name string) *hclsyntax.Attribute {
	attribute := block.Body.Attributes[name]
	if attribute == nil {
		s.fail(block.DefRange(), "Missing setting", "This %s block needs %s.", block.Type, name)
	}
	return attribute
}
