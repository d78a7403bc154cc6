package dsl

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Values that cty has no type for travel in one capsule type, so that lists,
// objects and Terraform's functions carry them along: a reference, a formula,
// an Unknown, a *Shape, a *Domain, a *Problem or a *module.
var capsule = cty.Capsule("reference or expression", reflect.TypeFor[box]())

type box struct{ content any }

// reference is a handle, or one variable of its dataset.
type reference struct {
	handle   *Handle
	variable string
}

func (r reference) ref() Ref { return Ref{r.handle.Address, r.handle.Key, r.variable} }

var pi = cty.NumberFloatVal(math.Pi)

func wrap(content any) cty.Value { return cty.CapsuleVal(capsule, &box{content}) }

func unwrap[T any](value cty.Value) (content T, ok bool) {
	if value.IsKnown() && !value.IsNull() && value.Type() == capsule {
		content, ok = value.EncapsulatedValue().(*box).content.(T)
	}
	return content, ok
}

func holdsCapsule(t cty.Type) bool {
	switch {
	case t.IsCollectionType():
		return holdsCapsule(t.ElementType())
	case t.IsTupleType():
		return slices.ContainsFunc(t.TupleElementTypes(), holdsCapsule)
	case t.IsObjectType():
		for _, attribute := range t.AttributeTypes() {
			if holdsCapsule(attribute) {
				return true
			}
		}
	}
	return t.IsCapsuleType()
}

func isSequence(value cty.Value) bool {
	t := value.Type()
	return value.IsKnown() && !value.IsNull() && (t.IsTupleType() || t.IsListType() || t.IsSetType())
}

func isObject(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && (value.Type().IsObjectType() || value.Type().IsMapType())
}

func as(value cty.Value, t cty.Type) (cty.Value, bool) {
	if !value.IsKnown() || value.IsNull() || !value.Type().IsPrimitiveType() {
		return value, false
	}
	converted, err := convert.Convert(value, t)
	return converted, err == nil
}

func asText(value cty.Value) (string, bool) {
	if value.Type() == cty.Number {
		// The shortest text of the float64: cty would spell 1 / 3 with 154 digits.
		number, ok := asNumber(value)
		return strconv.FormatFloat(number, 'f', -1, 64), ok
	}
	if value, ok := as(value, cty.String); ok {
		return value.AsString(), true
	}
	return "", false
}

func asNumber(value cty.Value) (float64, bool) {
	if value, ok := as(value, cty.Number); ok {
		number, _ := value.AsBigFloat().Float64()
		return number + 0, true // one zero, whatever its sign
	}
	return 0, false
}

func literal(value cty.Value, at hcl.Range) hclsyntax.Expression {
	return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}
}

// describe names a value's kind for a message.
func describe(value cty.Value) string {
	content, _ := unwrap[any](value)
	switch content := content.(type) {
	case reference:
		return content.ref().String()
	case formula:
		return "the expression " + content.expr.String()
	case Unknown:
		return "an unknown(...)"
	case *Domain:
		return content.Address
	case *Problem:
		return content.Address
	case *Shape:
		return fmt.Sprintf("a %s of %d dimensions", content.Kind, content.Dimensions())
	case *module:
		return "a module"
	}
	switch text, _ := asText(value); {
	case value.IsNull():
		return "null"
	case isSequence(value):
		return "a list"
	case isObject(value):
		return "an object"
	case value.Type() == cty.String:
		return `the string "` + text + `"`
	case value.Type() == cty.Number:
		number, _ := asNumber(value)
		return "the number " + formatNumber(number)
	default:
		return text
	}
}

// fromResult turns a value of a stage's result into a cty value.
func fromResult(value any) cty.Value {
	switch value := value.(type) {
	case float64:
		return cty.NumberFloatVal(value)
	case string:
		return cty.StringVal(value)
	case bool:
		return cty.BoolVal(value)
	case []any:
		items := make([]cty.Value, len(value))
		for i, item := range value {
			items[i] = fromResult(item)
		}
		return cty.TupleVal(items)
	case map[string]any:
		entries := make(map[string]cty.Value, len(value))
		for name, entry := range value {
			entries[name] = fromResult(entry)
		}
		return cty.ObjectVal(entries)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// index is value[key], or value.key.
func (s scope) index(value, key cty.Value, at hcl.Range) cty.Value {
	if !value.IsKnown() || !key.IsKnown() {
		return cty.DynamicVal
	}
	name, named := asText(key)
	missing := func(owner string, valid []string) cty.Value {
		return s.fail(at, "Unknown attribute", "%s has no %q. %s", owner, name, Suggest(name, valid))
	}
	content, _ := unwrap[any](value)
	switch content := content.(type) {
	case reference:
		h := content.handle
		switch {
		case content.variable != "":
			return s.fail(at, "Invalid index", `%s is a whole variable. Pick from it with data "derive".`, content.ref())
		case slices.Contains(h.ValueNames, name):
			s.reads.handles = append(s.reads.handles, h)
			if values := h.Values(); values != nil {
				return fromResult(values[name])
			}
			return cty.DynamicVal
		case h.Parts[name] != nil:
			return wrap(reference{handle: h.Parts[name]})
		case slices.Contains(h.Variables, name):
			return wrap(reference{h, name})
		}
		return missing(h.Address, slices.Concat(h.Variables, h.ValueNames, sortedKeys(h.Parts)))
	case formula:
		if _, whole := asNumber(key); whole && content.expr.Op() == sym.OpVar && s.symbols != nil && s.symbols.domain == nil {
			name = content.expr.Name() + "[" + name + "]"
			return wrap(formula{sym.Var(name), []string{name}})
		}
	case *module:
		if b := content.bindings["output."+name]; b != nil {
			return s.bound(b, at)
		}
		return missing("The module", sortedKeys(content.named["output"]))
	case interface{ attributes() cty.Value }:
		value = content.attributes()
	}
	if named && value.Type().IsObjectType() && !value.IsNull() {
		if !value.Type().HasAttribute(name) {
			return missing("This object", sortedKeys(value.Type().AttributeTypes()))
		}
		return value.GetAttr(name)
	}
	if named && isObject(value) {
		if key = cty.StringVal(name); value.HasIndex(key).False() {
			return missing("This map", sortedKeys(value.AsValueMap()))
		}
	}
	item, diags := hcl.Index(value, key, &at)
	if s.report(diags) {
		return cty.DynamicVal
	}
	return item
}
