package dsl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// origin is where a value that `each` or a for expression names was written.
type origin struct {
	scope      scope
	collection hclsyntax.Expression
	key        string
}

// keyOrder finds the order in which an object's keys were written. cty sorts
// keys, but the order of `space` has a meaning.
type keyOrder struct {
	// steps bounds the search, since merges of merges reach one local by many ways.
	steps int
}

func (s scope) writtenKeys(expr hclsyntax.Expression) []string {
	return (&keyOrder{steps: maxDepth}).of(s.quiet(), expr, nil)
}

// of lists the keys of the object that lies at a path within an expression's value. It may list more.
func (o *keyOrder) of(s scope, expr hclsyntax.Expression, path []string) (keys []string) {
	if o.steps--; o.steps < 0 {
		return nil
	}
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return o.of(s, e.Expression, path)
	case *hclsyntax.ScopeTraversalExpr:
		return o.behind(s, e.Traversal.RootName(), append(stepNames(e.Traversal[1:]), path...))
	case *hclsyntax.RelativeTraversalExpr:
		return o.of(s, e.Source, append(stepNames(e.Traversal), path...))
	case *hclsyntax.IndexExpr:
		key, _ := s.key(e.Key)
		return o.of(s, e.Collection, append([]string{key}, path...))
	case *hclsyntax.ConditionalExpr:
		holds, _ := s.truth(s.eval(e.Condition), e.Range())
		return o.of(s, pick(holds, e.TrueResult, e.FalseResult), path)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			key, _ := s.key(item.KeyExpr)
			keys = append(keys, o.entry(s, key, item.ValueExpr, path)...)
		}
	case *hclsyntax.TupleConsExpr:
		for i, item := range e.Exprs {
			keys = append(keys, o.entry(s, formatNumber(float64(i)), item, path)...)
		}
	case *hclsyntax.ForExpr:
		return o.made(s, e, path)
	case *hclsyntax.FunctionCallExpr:
		return o.returned(s, e, path)
	}
	return keys
}

func (o *keyOrder) entry(s scope, key string, value hclsyntax.Expression, path []string) []string {
	if len(path) == 0 {
		return []string{key}
	} else if key == path[0] {
		return o.of(s, value, path[1:])
	}
	return nil
}

func stepNames(steps hcl.Traversal) []string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i], _ = stepName(step)
	}
	return names
}

func (o *keyOrder) returned(s scope, call *hclsyntax.FunctionCallExpr, path []string) (keys []string) {
	switch args := call.Args; {
	case call.Name == "zipmap" && len(args) == 2 && len(path) == 0:
		if names := s.eval(args[0]); isSequence(names) {
			for _, name := range names.AsValueSlice() {
				key, _ := asText(name)
				keys = append(keys, key)
			}
		}
		return keys
	case call.Name == "lookup" && len(args) == 3:
		key, _ := s.key(args[1])
		return append(o.of(s, args[0], append([]string{key}, path...)), o.of(s, args[2], path)...)
	}
	for _, arg := range call.Args {
		if found := o.of(s, arg, path); call.Name == "merge" && len(path) > 0 {
			keys = append(found, keys...) // the last to give an entry wins
		} else {
			keys = append(keys, found...)
		}
	}
	return keys
}

// made follows a for expression, which keeps the written order of what it runs over.
func (o *keyOrder) made(s scope, e *hclsyntax.ForExpr, path []string) (keys []string) {
	collection := s.eval(e.CollExpr)
	if !isSequence(collection) && !isObject(collection) {
		return nil
	}
	var turns []scope
	for key, item := range collection.Elements() {
		name, _ := asText(key)
		turn := s.with(e.KeyVar, key).with(e.ValVar, item)
		if turn.names.origin = (&origin{s, e.CollExpr, name}); e.CondExpr == nil || turn.eval(e.CondExpr).RawEquals(cty.True) {
			turns = append(turns, turn)
		}
	}
	if isObject(collection) && e.KeyExpr != nil && len(path) == 0 {
		order := o.of(s, e.CollExpr, nil)
		slices.SortStableFunc(turns, func(a, b scope) int {
			return slices.Index(order, a.names.origin.key) - slices.Index(order, b.names.origin.key)
		})
	}
	for i, turn := range turns {
		key := formatNumber(float64(i))
		if e.KeyExpr != nil {
			key, _ = turn.key(e.KeyExpr)
		}
		keys = append(keys, o.entry(turn, key, e.ValExpr, path)...)
	}
	return keys
}

// behind follows a reference to where its value was written.
func (o *keyOrder) behind(s scope, root string, path []string) []string {
	value := cty.DynamicVal
	if bound := s.names.find(root); bound != nil {
		if value = bound.value; bound.origin != nil && (root != "each" || len(path) > 0) {
			from := bound.origin
			if keys := o.of(from.scope.quiet(), from.collection, append([]string{from.key}, path[pick(root == "each", 1, 0):]...)); keys != nil {
				return keys
			}
		}
	} else if len(path) > 0 && isReserved(root) {
		if b := pick(root == "var", s.variables[path[0]], s.bindings[root+"."+path[0]]); b != nil {
			return o.of(b.scope.quiet(), b.expr, path[1:])
		}
		value, path = s.member(root, path[0], hcl.Range{}), path[1:]
	}
	for i, step := range path {
		switch content, _ := unwrap[any](value); content := content.(type) {
		case *Domain:
			return content.Coordinates()
		case *module:
			if b := content.bindings["output."+step]; b != nil {
				return o.of(b.scope.quiet(), b.expr, path[i+1:])
			}
		}
		value = s.index(value, cty.StringVal(step), hcl.Range{})
	}
	return nil
}
