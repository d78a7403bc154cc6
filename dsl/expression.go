package dsl

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// eval walks the syntax tree itself, because HCL's evaluator would make `u == 0`
// false and cannot look into references. Operations on plain values are handed
// back to HCL, so they mean what they mean in Terraform.
func (s scope) eval(expr hclsyntax.Expression) cty.Value {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return s.eval(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.eval(e.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		return s.traversal(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return s.follow(s.eval(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return s.index(s.eval(e.Collection), s.eval(e.Key), e.BracketRange)
	case *hclsyntax.TupleConsExpr:
		return cty.TupleVal(s.evalAll(e.Exprs))
	case *hclsyntax.ObjectConsExpr:
		return s.object(e)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(e.Wrapped); name != "" && !e.ForceNonLiteral {
			return cty.StringVal(name)
		}
		return s.eval(e.Wrapped)
	case *hclsyntax.FunctionCallExpr:
		return s.function(e)
	case *hclsyntax.UnaryOpExpr:
		return s.unary(e, s.eval(e.Val))
	case *hclsyntax.BinaryOpExpr:
		left := s.eval(e.LHS)
		if e.Op == hclsyntax.OpLogicalAnd && left.RawEquals(cty.False) || e.Op == hclsyntax.OpLogicalOr && left.RawEquals(cty.True) {
			s.checkOnly(e.RHS)
			return left
		}
		return s.binary(e, left, s.eval(e.RHS))
	case *hclsyntax.ConditionalExpr:
		return s.conditional(e)
	case *hclsyntax.ForExpr:
		return s.comprehension(e)
	case *hclsyntax.SplatExpr:
		return s.splat(e)
	case *hclsyntax.AnonSymbolExpr:
		item, _ := s.lookup("*")
		return item
	case *hclsyntax.TemplateExpr:
		return s.plain(&hclsyntax.TemplateExpr{Parts: literals(s.evalAll(e.Parts), e.Parts), SrcRange: e.SrcRange}, nil)
	case *hclsyntax.TemplateJoinExpr:
		return s.plain(&hclsyntax.TemplateJoinExpr{Tuple: literal(s.eval(e.Tuple), e.Range())}, nil)
	}
	return s.plain(expr, nil)
}

func (s scope) evalAll(exprs []hclsyntax.Expression) []cty.Value {
	values := make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = s.eval(expr)
	}
	return values
}

// checkOnly reports the misspelt references in a branch that is not taken.
// Its other mistakes, such as an index out of range, may be why it is not.
func (s scope) checkOnly(expr hclsyntax.Expression) {
	quiet := s.quiet()
	quiet.reads = &Reads{}
	quiet.eval(expr)
	for _, diag := range *quiet.sink {
		if diag.Summary == "Unknown reference" || diag.Summary == "Unknown function" {
			*s.sink = append(*s.sink, diag)
		}
	}
}

// literals puts evaluated operands back into syntax, at the places that they came from.
func literals(values []cty.Value, from []hclsyntax.Expression) []hclsyntax.Expression {
	exprs := make([]hclsyntax.Expression, len(values))
	for i, value := range values {
		exprs[i] = literal(value, from[min(i, len(from)-1)].Range())
	}
	return exprs
}

// plain lets HCL evaluate an expression whose operands are literals.
func (s scope) plain(expr hclsyntax.Expression, context *hcl.EvalContext) cty.Value {
	value, diags := expr.Value(context)
	if s.report(diags) || !value.IsKnown() {
		return cty.DynamicVal
	}
	return value
}

func (s scope) object(e *hclsyntax.ObjectConsExpr) cty.Value {
	entries, known := make(map[string]cty.Value, len(e.Items)), true
	for _, item := range e.Items {
		name, ok := s.key(item.KeyExpr)
		if _, repeated := entries[name]; ok && repeated {
			s.fail(item.KeyExpr.Range(), "Repeated key", "The key %q is given twice. Remove one.", name)
		}
		entries[name], known = s.eval(item.ValueExpr), known && ok
	}
	if !known {
		return cty.DynamicVal
	}
	return cty.ObjectVal(entries)
}

func (s scope) key(expr hclsyntax.Expression) (string, bool) {
	value := s.eval(expr)
	name, ok := asText(value)
	if !ok && value.IsKnown() {
		s.fail(expr.Range(), "Invalid key", "A key is a string or a number, not %s.", describe(value))
	}
	return name, ok
}

func (s scope) truth(value cty.Value, at hcl.Range) (holds, known bool) {
	truth, ok := as(value, cty.Bool)
	if !ok && value.IsKnown() {
		s.fail(at, "Invalid condition", "A condition is true or false, not %s.", describe(value))
	}
	return ok && truth.True(), ok
}

func (s scope) conditional(e *hclsyntax.ConditionalExpr) cty.Value {
	condition := s.eval(e.Condition)
	if _, ok := unwrap[formula](condition); ok {
		return s.choose(e, condition)
	}
	holds, known := s.truth(condition, e.Condition.Range())
	taken, skipped := e.TrueResult, e.FalseResult
	if !holds {
		taken, skipped = skipped, taken
	}
	s.checkOnly(skipped)
	if !known {
		s.checkOnly(taken)
		return cty.DynamicVal
	}
	return s.eval(taken)
}

func (s scope) comprehension(e *hclsyntax.ForExpr) cty.Value {
	collection := s.eval(e.CollExpr)
	if !isSequence(collection) && !isObject(collection) {
		s.with(e.KeyVar, cty.DynamicVal).with(e.ValVar, cty.DynamicVal).checkOnly(e.ValExpr)
		if collection.IsKnown() {
			s.fail(e.CollExpr.Range(), "Invalid for", "A for expression runs over a list or an object, not %s.", describe(collection))
		}
		return cty.DynamicVal
	}
	var items []cty.Value
	groups, known := map[string][]cty.Value{}, true
	for key, item := range collection.Elements() {
		inner := s.with(e.KeyVar, key).with(e.ValVar, item)
		if e.CondExpr != nil {
			keep, ok := inner.truth(inner.eval(e.CondExpr), e.CondExpr.Range())
			if known = known && ok; !keep {
				continue
			}
		}
		value := inner.eval(e.ValExpr)
		if e.KeyExpr == nil {
			items = append(items, value)
			continue
		}
		name, ok := inner.key(e.KeyExpr)
		if known = known && ok; ok && !e.Group && groups[name] != nil {
			return s.fail(e.KeyExpr.Range(), "Repeated key", "The key %q is made twice. To group values by key, put ... after the value.", name)
		}
		groups[name] = append(groups[name], value)
	}
	if !known {
		return cty.DynamicVal
	}
	if e.KeyExpr == nil {
		return cty.TupleVal(items)
	}
	entries := make(map[string]cty.Value, len(groups))
	for name, group := range groups {
		if entries[name] = group[0]; e.Group {
			entries[name] = cty.TupleVal(group)
		}
	}
	return cty.ObjectVal(entries)
}

func (s scope) splat(e *hclsyntax.SplatExpr) cty.Value {
	source := s.eval(e.Source)
	var items []cty.Value
	switch {
	case !source.IsKnown():
		return source
	case isSequence(source):
		items = source.AsValueSlice()
	case !source.IsNull():
		items = []cty.Value{source}
	}
	for i, item := range items {
		items[i] = s.with("*", item).eval(e.Each)
	}
	return cty.TupleVal(items)
}

// writtenKeys lists the object keys in an expression, and in what it refers to,
// in the order written. cty sorts keys, but the order of `space` has a meaning.
func (s scope) writtenKeys(expr hclsyntax.Expression, seen map[hclsyntax.Expression]bool) []string {
	if expr == nil || seen[expr] {
		return nil
	}
	seen[expr] = true
	var keys []string
	hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ObjectConsKeyExpr:
			if name, ok := s.quiet().key(node); ok {
				keys = append(keys, name)
			}
		case *hclsyntax.TemplateExpr: // { for axis in ["z", "x"] : axis => ... }
			if node.IsStringLiteral() {
				keys = append(keys, s.eval(node).AsString())
			}
		case *hclsyntax.ScopeTraversalExpr:
			keys = append(keys, s.keysBehind(node.Traversal, seen)...)
		}
		return nil
	})
	return keys
}

func (s scope) keysBehind(traversal hcl.Traversal, seen map[hclsyntax.Expression]bool) []string {
	if traversal.RootName() == "each" {
		return s.writtenKeys(s.eachExpr, seen)
	}
	for end := min(2, len(traversal)); end <= len(traversal); end++ {
		switch content, _ := unwrap[any](s.quiet().traversal(traversal[:end])); content := content.(type) {
		case *Domain:
			return content.Coordinates()
		case *module:
			if end < len(traversal) {
				name, _ := stepName(traversal[end])
				return content.bindings["output."+name].writtenKeys(seen)
			}
		}
	}
	if len(traversal) < 2 {
		return nil
	}
	name, _ := stepName(traversal[1])
	if traversal.RootName() == "var" {
		return s.variables[name].writtenKeys(seen)
	}
	return s.bindings[traversal.RootName()+"."+name].writtenKeys(seen)
}

func (b *binding) writtenKeys(seen map[hclsyntax.Expression]bool) []string {
	if b == nil {
		return nil
	}
	return b.scope.writtenKeys(b.expr, seen)
}
