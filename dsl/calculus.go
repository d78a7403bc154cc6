package dsl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/sym"
)

// calculusArity lists the differential operators; -1 is two or more operands.
var calculusArity = map[string]int{"d": -1, "grad": 1, "div": 1, "laplacian": 1, "dn": 1}

// calculus applies a differential operator.
func (s scope) calculus(call *hclsyntax.FunctionCallExpr, args []cty.Value) cty.Value {
	at := call.Range()
	if call.Name == "d" && s.symbols != nil {
		s.symbols.uses++
		return s.derivative(call, args)
	}
	if _, ok := s.spatial(call.Name, at); !ok {
		return cty.DynamicVal
	}
	switch call.Name {
	case "grad":
		return s.gradient(args[0], at)
	case "div":
		return s.divergence(args[0], at)
	case "laplacian":
		return s.divergence(s.gradient(args[0], at), at)
	}
	var normal []cty.Value
	for _, axis := range s.symbols.domain.Space {
		normal = append(normal, wrap(formula{expr: Normal(axis.Name)}))
	}
	return s.dot(s.gradient(args[0], at), cty.TupleVal(normal), at)
}

// spatial gives the domain that a function of space needs.
func (s scope) spatial(function string, at hcl.Range) (*Domain, bool) {
	if s.symbols == nil {
		s.fail(at, "Outside an equation", "%s has a meaning only in equations.", function)
		return nil, false
	}
	s.symbols.uses++
	domain := s.symbols.domain
	if (domain == nil || len(domain.Space) == 0) && !s.symbols.lenient {
		s.fail(at, "No space", "%s needs a domain with space.", function)
	}
	return domain, domain != nil && len(domain.Space) > 0
}

func (s scope) derivative(call *hclsyntax.FunctionCallExpr, args []cty.Value) cty.Value {
	var coordinates []string
	for i, arg := range args[1:] {
		f, ok := unwrap[formula](arg)
		at := call.Args[min(i+1, len(call.Args)-1)].Range()
		switch domain := s.symbols.domain; {
		case !arg.IsKnown():
			return cty.DynamicVal
		case !ok || f.expr.Op() != sym.OpVar:
			return s.fail(at, "Invalid derivative", "d takes an expression and then coordinates, not %s. A second derivative is d(u, x, x).", describe(arg))
		case domain != nil && !slices.Contains(domain.Coordinates(), f.expr.Name()):
			s.symbols.mentions = slices.DeleteFunc(s.symbols.mentions, func(m mention) bool { return m.at == at })
			return s.fail(at, "Invalid derivative", "%s has no coordinate %q. %s", domain.Address, f.expr.Name(), Suggest(f.expr.Name(), domain.Coordinates()))
		}
		coordinates = append(coordinates, f.expr.Name())
	}
	return s.along(args[0], call.Range(), coordinates...)
}

func (s scope) along(value cty.Value, at hcl.Range, coordinates ...string) cty.Value {
	if f, ok := unwrap[formula](value); ok && nesting(f.expr)+len(coordinates) > maxOrder {
		return s.fail(at, "Invalid derivative", "Derivatives go up to order %d.", maxOrder)
	}
	return s.combine(at, func(args ...sym.Expr) sym.Expr { return sym.D(args[0], coordinates...) }, value)
}

func mapped(vector cty.Value, f func(cty.Value) cty.Value) cty.Value {
	components := vector.AsValueSlice()
	for i, component := range components {
		components[i] = f(component)
	}
	return cty.TupleVal(components)
}

func isMatrix(value cty.Value) bool {
	return isSequence(value) && slices.ContainsFunc(value.AsValueSlice(), isSequence)
}

// gradient adds a last index: grad(v)[i][j] is the derivative of v[i] along axis j.
func (s scope) gradient(value cty.Value, at hcl.Range) cty.Value {
	if isSequence(value) {
		return mapped(value, func(component cty.Value) cty.Value { return s.gradient(component, at) })
	}
	var components []cty.Value
	for _, axis := range s.symbols.domain.Space {
		components = append(components, s.along(value, at, axis.Name))
	}
	return cty.TupleVal(components)
}

// divergence sums over the last index.
func (s scope) divergence(value cty.Value, at hcl.Range) cty.Value {
	space := s.symbols.domain.Space
	switch {
	case !value.IsKnown():
		return value
	case isMatrix(value):
		return mapped(value, func(row cty.Value) cty.Value { return s.divergence(row, at) })
	case !isSequence(value) || value.LengthInt() != len(space):
		return s.fail(at, "Invalid divergence", "div takes a vector of %d components, one for each axis of space.", len(space))
	}
	terms := value.AsValueSlice()
	for i, axis := range space {
		terms[i] = s.along(terms[i], at, axis.Name)
	}
	return s.combine(at, sym.Sum, terms...)
}

// dot sums over the last index of a and the first of b.
func (s scope) dot(a, b cty.Value, at hcl.Range) cty.Value {
	switch {
	case !a.IsKnown() || !b.IsKnown():
		return cty.DynamicVal
	case isMatrix(a):
		return mapped(a, func(row cty.Value) cty.Value { return s.dot(row, b, at) })
	case !isSequence(a) || !isSequence(b) || a.LengthInt() != b.LengthInt():
		return s.fail(at, "Invalid dot product", "dot takes two vectors of the same length.")
	}
	terms, others := a.AsValueSlice(), b.AsValueSlice()
	for i := range terms {
		terms[i] = s.combine(at, func(args ...sym.Expr) sym.Expr { return sym.Mul(args[0], args[1]) }, terms[i], others[i])
	}
	return s.combine(at, sym.Sum, terms...)
}
