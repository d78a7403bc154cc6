package dsl

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// decode evaluates a top-level block against its schema. It is complete if every
// setting is known and valid; the others are left out.
func (s scope) decode(block *hclsyntax.Block, schema *Schema) (settings *Settings, complete bool) {
	for _, inner := range block.Body.Blocks {
		if slices.ContainsFunc(schema.Blocks, func(n Nested) bool { return n.Referable && n.Name == inner.Type }) && len(inner.Labels) == 1 {
			if label := inner.Labels[0]; isReserved(label) || !hclsyntax.ValidIdentifier(label) || strings.Contains(label, "-") {
				s.fail(inner.LabelRanges[0], "Invalid name", "Expressions could not refer to %q. Use letters, digits and underscores, and not the name of a kind of block.", label)
			}
			s.labels = append(slices.Clip(s.labels), inner.Labels[0])
		}
	}
	return s.decodeBody(block, schema.Title(), schema.Attributes, schema.Blocks)
}

func (s scope) decodeBody(block *hclsyntax.Block, owner string, attributes []Attribute, nested []Nested) (*Settings, bool) {
	settings, complete := NewSettings(), s.conforms(block, owner, attributes, nested)
	var domain *Domain
	for _, attribute := range attributes {
		inner := s
		if attribute.Type.symbolic() { // in the domain of an earlier setting, if there is one
			inner = s.symbolic(domain)
			inner.symbols.lenient = !complete
		}
		value, ok := inner.concealed(settings, block, attribute)
		inner.noteNames(pick(isKind(block.Type), attribute.Name, block.Type))
		if object, isMap := value.(*Settings); isMap && attribute.Ordered && domain != nil {
			value = object.leading(domain.Coordinates())
		}
		if complete = complete && ok; ok && value != nil {
			settings.Set(attribute.Name, value)
		}
		switch value := value.(type) {
		case *Domain:
			domain = value
		case *Problem:
			domain = value.Domain
		}
	}
	for _, schema := range nested {
		var items []any
		for _, inner := range block.Body.Blocks {
			if inner.Type == schema.Name {
				item, ok := s.decodeNested(inner, schema)
				items, complete = append(items, item), complete && ok
			}
		}
		if items != nil {
			settings.Set(schema.Name, items)
		}
	}
	return settings, complete
}

// noteNames records where the free names of a setting were first written.
func (s scope) noteNames(setting string) {
	if s.symbols != nil && s.written != nil {
		for _, m := range slices.Backward(s.symbols.mentions) {
			s.written[written{setting, m.name}] = m.at
		}
	}
}

// leading puts the given names first. A domain orders its coordinates, so their order in a setting means nothing.
func (s *Settings) leading(names []string) *Settings {
	ordered := NewSettings()
	for _, name := range slices.Concat(names, s.names) {
		if s.Has(name) {
			ordered.Set(name, s.Value(name))
		}
	}
	return ordered
}

// conforms reports unknown and missing settings, and whether the required ones are all there.
func (s scope) conforms(block *hclsyntax.Block, owner string, attributes []Attribute, nested []Nested) bool {
	var names, blocks []string
	for _, attribute := range attributes {
		names = append(names, attribute.Name)
	}
	for _, schema := range nested {
		blocks = append(blocks, schema.Name)
	}
	if isKind(block.Type) && block.Type != "plugin" {
		names = append(names, "for_each")
	}
	suggested, present := s.allow(block.Body, owner, names, blocks), true
	for _, attribute := range attributes {
		if attribute.Required && block.Body.Attributes[attribute.Name] == nil {
			if present = false; !strings.Contains(suggested, `"`+attribute.Name+`"`) {
				s.fail(block.DefRange(), "Missing setting", "%s needs %s. %s", owner, attribute.Name, attribute.Doc)
			}
		}
	}
	return present
}

func (s scope) decodeNested(block *hclsyntax.Block, schema Nested) (*Settings, bool) {
	settings, complete := s.decodeBody(block, "This "+schema.Name+" block", schema.Attributes, nil)
	switch {
	case schema.Label == "" && len(block.Labels) == 0:
		return settings, complete
	case schema.Label == "":
		s.fail(block.DefRange(), "Wrong number of labels", "Write %s { }, without a label.", schema.Name)
	case len(block.Labels) != 1:
		s.fail(block.DefRange(), "Wrong number of labels", `Write %s "%s" { }.`, schema.Name, strings.ToUpper(schema.Label))
	case schema.Choices != nil && !slices.Contains(schema.Choices, block.Labels[0]):
		s.fail(block.LabelRanges[0], "Unknown type", "There is no %s %q. %s", schema.Name, block.Labels[0], Suggest(block.Labels[0], schema.Choices))
	default:
		settings.Set(schema.Label, block.Labels[0])
		return settings, complete
	}
	return settings, false
}

// setting is one attribute's value, or its default.
func (s scope) setting(block *hclsyntax.Block, attribute Attribute) (value any, ok bool) {
	written := block.Body.Attributes[attribute.Name]
	if written == nil {
		return attribute.Default, true
	}
	evaluated := s.eval(written.Expr)
	if evaluated.IsNull() && !attribute.Required {
		return attribute.Default, true
	}
	d := decoder{scope: s, rules: attribute, setting: attribute.Name, at: written.Expr.Range(), expr: written.Expr}
	if attribute.Ordered && isObject(evaluated) && evaluated.LengthInt() > 1 {
		d.order = s.writtenKeys(written.Expr)
	}
	value = d.convert(evaluated, attribute.Type)
	return value, !d.incomplete
}

// decoder converts one attribute's value to the form that Settings holds.
type decoder struct {
	scope
	rules   Attribute
	setting string
	at      hcl.Range
	expr    hclsyntax.Expression
	order   []string
	// keepNulls suits an output, whose lists and objects may have holes.
	keepNulls  bool
	incomplete bool
}

func (d *decoder) refuse(format string, args ...any) any {
	d.incomplete = true
	d.fail(d.at, "Invalid setting", "%s %s", d.setting, fmt.Sprintf(format, args...))
	return nil
}

var expected = map[Type]string{
	Number: "a number", Integer: "a whole number", String: "a string", Bool: "true or false", FilePath: "a path",
	Expression: "an expression", Datasets: "a dataset, such as data.NAME, or a list of them",
	Variable: "one variable of a dataset, such as data.NAME.VARIABLE", Model: "a model or a fitted stage, such as model.NAME",
	DomainRef: "a domain, such as domain.NAME", ProblemRef: "a pde, such as pde.NAME", Region: "a shape, such as disc([0, 0], 1)",
	Any: "a value", Symbolic: "a value or an expression",
}

func (d *decoder) convert(value cty.Value, t Type) any {
	if !value.IsKnown() {
		d.incomplete = true
		return nil
	}
	free := t == Any || t == Symbolic
	container, element := t.Container()
	switch {
	case value.IsNull() && d.keepNulls:
		return nil
	case isSequence(value) && (container == "list" || free):
		return d.list(value.AsValueSlice(), pick(free, t, element))
	case isObject(value) && (container == "map" || free):
		return d.object(value, pick(free, t, element))
	case container == "list":
		return d.refuse("must be a list such as [a, b], not %s.", describe(value))
	case container == "map":
		return d.refuse("must be an object such as { a = b }, not %s.", describe(value))
	case t == Datasets:
		return d.datasets(value)
	}
	if converted := d.single(value, t); converted != nil || d.incomplete {
		return converted
	}
	hint := ""
	if r, ok := unwrap[reference](value); ok && len(r.handle.ValueNames) > 0 && (t == Number || t == Integer) {
		hint = " Did you mean " + r.handle.Address + "." + r.handle.ValueNames[0] + "?"
	} else if isObject(value) && holdsCapsule(value.Type()) {
		hint = ` A block with for_each has several instances: pick one with ["KEY"].`
	}
	return d.refuse("must be %s, not %s.%s", expected[t], describe(value), hint)
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (d *decoder) list(items []cty.Value, element Type) any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = d.convert(item, element)
	}
	return list
}

func (d *decoder) object(value cty.Value, element Type) any {
	entries := value.AsValueMap()
	object, order := NewSettings(), d.order
	d.order = nil // it is the outermost object's
	for _, name := range slices.Concat(order, sortedKeys(entries)) {
		if entry, ok := entries[name]; ok && !entry.IsNull() && !object.Has(name) {
			if converted := d.convert(entry, element); converted != nil {
				object.Set(name, converted)
			}
		} else if ok && entry.IsNull() && d.keepNulls {
			object.Set(name, nil)
		}
	}
	return object
}

func (d *decoder) datasets(value cty.Value) any {
	items := []cty.Value{value}
	if isSequence(value) && value.LengthInt() > 0 {
		items = value.AsValueSlice()
	}
	var refs []any
	for _, item := range items {
		if r, ok := unwrap[reference](item); ok && r.handle.Variables != nil {
			refs = append(refs, r.ref())
		} else if !item.IsKnown() {
			d.incomplete = true
		} else {
			d.refuse("must be %s, not %s.", expected[Datasets], describe(item))
		}
	}
	return refs
}

// single converts to a simple type, or gives nil.
func (d *decoder) single(value cty.Value, t Type) any {
	content, _ := unwrap[any](value)
	if t == Any || t == Symbolic {
		if t = naturalType(value, content); t == Any {
			return content
		}
	}
	r, isReference := content.(reference)
	switch t {
	case Number, Integer:
		return d.number(value, t)
	case String, FilePath:
		return d.text(value, t)
	case Bool:
		if truth, ok := as(value, cty.Bool); ok {
			return truth.True()
		}
	case Expression:
		if f, ok := asFormula(value); ok {
			return f.expr
		}
	case DomainRef:
		if domain, ok := content.(*Domain); ok {
			return domain
		}
	case Region:
		if shape, ok := content.(*Shape); ok {
			return shape
		}
	case ProblemRef:
		if problem, ok := content.(*Problem); ok {
			return problem
		}
	}
	if isReference && (t == anyReference || t == Variable && r.variable != "" || t == Model && r.variable == "" && r.handle.IsModel) {
		return r.ref()
	}
	return nil
}

const anyReference Type = "reference"

func naturalType(value cty.Value, content any) Type {
	switch content.(type) {
	case reference:
		return anyReference
	case formula:
		return Expression
	case Unknown, *Domain, *Problem, *Shape:
		return Any
	}
	switch value.Type() {
	case cty.Number:
		return Number
	case cty.Bool:
		return Bool
	}
	return String
}

func (d *decoder) number(value cty.Value, t Type) any {
	number, ok := asNumber(value)
	switch {
	case !ok || t == Integer && (number != math.Floor(number) || math.Abs(number) > 1<<53):
		return nil
	case math.IsInf(number, 0):
		return d.refuse("must be finite.")
	case d.rules.Min != nil && number < *d.rules.Min:
		return d.refuse("must be at least %v, not %v.", *d.rules.Min, number)
	case d.rules.Max != nil && number > *d.rules.Max:
		return d.refuse("must be at most %v, not %v.", *d.rules.Max, number)
	}
	return number
}

func (d *decoder) text(value cty.Value, t Type) any {
	text, ok := asText(value)
	switch {
	case !ok:
		return nil
	case d.rules.Choices != nil && !slices.Contains(d.rules.Choices, text):
		d.at = placeOfName(d.expr, text)
		return d.refuse("cannot be %q. %s", text, Suggest(text, d.rules.Choices))
	case t == String:
		return text
	case text == "":
		return d.refuse("is empty.")
	case filepath.IsAbs(text) || strings.Contains(text, "://"):
		return Path(text)
	}
	return Path(filepath.Join(d.dir, text))
}
