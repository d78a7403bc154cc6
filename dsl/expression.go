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
	if s.depth++; s.depth > maxDepth {
		s.depth--
		return s.fail(expr.Range(), "Nested too deeply", "Expressions, and what they refer to, may nest at most %d deep.", maxDepth)
	}
	value := s.evalNode(expr)
	s.depth--
	return value
}

func (s scope) evalNode(expr hclsyntax.Expression) cty.Value {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.Val
	case *hclsyntax.ParenthesesExpr:
		return s.eval(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.eval(e.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		return s.traversal(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return s.follow(s.eval(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return s.indexed(e.Collection, e.Key, e.BracketRange)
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
		return s.called(e)
	case *hclsyntax.UnaryOpExpr:
		return s.unary(e, s.eval(e.Val))
	case *hclsyntax.BinaryOpExpr:
		if inner, ok := e.LHS.(*hclsyntax.BinaryOpExpr); ok && isOrdering(e.Op) && isOrdering(inner.Op) {
			return s.fail(e.SrcRange, "Chained comparison", "Comparisons do not chain. Write a < x && x < b.")
		}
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
		return s.interpolate(e)
	case *hclsyntax.TemplateJoinExpr:
		return s.plain(&hclsyntax.TemplateJoinExpr{Tuple: literal(s.eval(e.Tuple), e.Range())}, nil)
	}
	return s.plain(expr, nil)
}

func isOrdering(op *hclsyntax.Operation) bool {
	return op == hclsyntax.OpLessThan || op == hclsyntax.OpLessThanOrEqual || op == hclsyntax.OpGreaterThan || op == hclsyntax.OpGreaterThanOrEqual
}

func (s scope) evalAll(exprs []hclsyntax.Expression) []cty.Value {
	values := make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = s.eval(expr)
	}
	return values
}

func (s scope) interpolate(e *hclsyntax.TemplateExpr) cty.Value {
	parts := s.evalAll(e.Parts)
	for i, part := range parts {
		if text, ok := asText(part); ok {
			parts[i] = cty.StringVal(text)
		} else if part.IsKnown() {
			parts[i] = s.fail(e.Parts[i].Range(), "Invalid text", "Text can hold strings, numbers and truth values, not %s.", describe(part))
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return s.plain(&hclsyntax.TemplateExpr{Parts: literals(parts, e.Parts), SrcRange: e.SrcRange}, nil)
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
	if value.Type().IsPrimitiveType() {
		return s.bounded(value, expr.Range())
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
	if s.iterations += collection.LengthInt(); s.iterations > maxIterations {
		// Not through the sink: try and a branch that is not taken must not hide it.
		s.diags = append(s.diags, mistake(e.CollExpr.Range(), "Too many iterations", "The for expressions of a spec may make at most %d turns in all.", maxIterations))
		return cty.DynamicVal
	}
	mistakes := len(*s.sink)
	var items []cty.Value
	groups, known := map[string][]cty.Value{}, true
	for key, item := range collection.Elements() {
		if len(*s.sink) >= mistakes+maxFailedMembers || s.iterations > maxIterations {
			return cty.DynamicVal
		}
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
