package dsl

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/sym"
)

// formula is an expression of free names. A vector is a tuple of them.
type formula struct {
	expr sym.Expr
	// names are in the order written, which the simplified expression forgets.
	names []string
}

// symbols is the context in which free names are allowed.
type symbols struct {
	// domain gives grad and its kin their axes. It may be nil.
	domain *Domain
	// lenient is set where the domain is not known, and so its absence is no mistake.
	lenient bool
	// labels may stand before a dot.
	labels []string
	// vectors are the lengths of the names that stand for vectors.
	vectors  map[string]int
	mentions []mention
	// forms is nil outside a pde.
	forms map[string]Form
	// uses counts what makes a value depend on this context.
	uses     int
	bindings map[*binding]*memo
}

type mention struct {
	name string
	at   hcl.Range
}

func (c *symbols) useCount() int {
	if c == nil {
		return 0
	}
	return c.uses
}

func (s scope) symbolic(domain *Domain) scope {
	s.symbols = &symbols{domain: domain, labels: s.labels, bindings: map[*binding]*memo{}}
	return s
}

// anywhere is for an expression whose use is not known, to find the mistakes that it has in any use.
func (s scope) anywhere() scope {
	s = s.symbolic(nil)
	s.symbols.lenient = true
	return s
}

// Component is the name of one component of a vector or an indexed variable.
func Component(name string, index int) string { return fmt.Sprintf("%s[%d]", name, index) }

func (s scope) symbol(traversal hcl.Traversal) cty.Value {
	name := traversal.RootName()
	s.symbols.uses++
	s.symbols.mentions = append(s.symbols.mentions, mention{name, traversal[0].SourceRange()})
	variable := func(name string) cty.Value { return wrap(formula{sym.Var(name), []string{name}}) }
	if length := s.symbols.vectors[name]; length > 0 {
		components := make([]cty.Value, length)
		for i := range components {
			components[i] = variable(Component(name, i))
		}
		return s.follow(cty.TupleVal(components), traversal[1:])
	}
	if len(traversal) > 1 && s.symbols.domain != nil {
		return s.fail(traversal.SourceRange(), "Invalid index", "%s is not a vector.", name)
	}
	return variable(spell(traversal))
}

func formatNumber(number float64) string { return strconv.FormatFloat(number, 'g', -1, 64) }

func asFormula(value cty.Value) (formula, bool) {
	if number, ok := asNumber(value); ok {
		return formula{expr: sym.Const(number)}, true
	}
	if truth, ok := as(value, cty.Bool); ok {
		if truth.True() {
			return formula{expr: sym.One}, true
		}
		return formula{expr: sym.Zero}, true
	}
	return unwrap[formula](value)
}

// combine applies build to scalars. Vectors among the operands are taken component by component.
func (s scope) combine(at hcl.Range, build func(...sym.Expr) sym.Expr, operands ...cty.Value) cty.Value {
	if slices.ContainsFunc(operands, func(v cty.Value) bool { return !v.IsKnown() }) {
		return cty.DynamicVal
	}
	if first := slices.IndexFunc(operands, isSequence); first >= 0 {
		return s.combineVectors(at, build, operands, operands[first].LengthInt())
	}
	var result formula
	exprs := make([]sym.Expr, len(operands))
	for i, operand := range operands {
		f, ok := asFormula(operand)
		if !ok {
			hint := ""
			if operand.Type() == capsule {
				hint = " Give it a name in parameters, and use that."
			}
			return s.fail(at, "Invalid operand", "This needs numbers or expressions, not %s.%s", describe(operand), hint)
		}
		exprs[i] = f.expr
		for _, name := range f.names {
			if !slices.Contains(result.names, name) {
				result.names = append(result.names, name)
			}
		}
	}
	result.expr = build(exprs...)
	number, constant := result.expr.Value()
	switch {
	case constant && math.IsNaN(number):
		return s.fail(at, "Not a number", "This has no real value for %s.", Listing(describeAll(operands)))
	case constant && result.names == nil:
		return cty.NumberFloatVal(number)
	}
	return wrap(result)
}

func describeAll(values []cty.Value) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = describe(value)
	}
	return texts
}

func (s scope) combineVectors(at hcl.Range, build func(...sym.Expr) sym.Expr, operands []cty.Value, length int) cty.Value {
	columns := make([][]cty.Value, len(operands))
	for i, operand := range operands {
		if columns[i] = slices.Repeat([]cty.Value{operand}, length); isSequence(operand) {
			columns[i] = operand.AsValueSlice()
		}
		if len(columns[i]) != length {
			return s.fail(at, "Vectors differ in length", "One has %d components and the other %d.", length, len(columns[i]))
		}
	}
	components := make([]cty.Value, length)
	for j := range components {
		row := make([]cty.Value, len(operands))
		for i := range row {
			row[i] = columns[i][j]
		}
		components[j] = s.combine(at, build, row...)
	}
	return cty.TupleVal(components)
}

var operators = map[*hclsyntax.Operation]func(a, b sym.Expr) sym.Expr{
	hclsyntax.OpAdd:                sym.Add,
	hclsyntax.OpSubtract:           sym.Sub,
	hclsyntax.OpMultiply:           sym.Mul,
	hclsyntax.OpDivide:             sym.Div,
	hclsyntax.OpModulo:             sym.Mod,
	hclsyntax.OpEqual:              sym.Equal,
	hclsyntax.OpNotEqual:           func(a, b sym.Expr) sym.Expr { return sym.Not(sym.Equal(a, b)) },
	hclsyntax.OpLessThan:           sym.Less,
	hclsyntax.OpLessThanOrEqual:    sym.LessEq,
	hclsyntax.OpGreaterThan:        func(a, b sym.Expr) sym.Expr { return sym.Less(b, a) },
	hclsyntax.OpGreaterThanOrEqual: func(a, b sym.Expr) sym.Expr { return sym.LessEq(b, a) },
	hclsyntax.OpLogicalAnd:         sym.And,
	hclsyntax.OpLogicalOr:          sym.Or,
}

func isFormula(value cty.Value) bool {
	if isSequence(value) {
		return holdsCapsule(value.Type()) && slices.ContainsFunc(value.AsValueSlice(), isFormula)
	}
	_, ok := unwrap[formula](value)
	return ok
}

func (s scope) binary(e *hclsyntax.BinaryOpExpr, left, right cty.Value) cty.Value {
	if !left.IsWhollyKnown() || !right.IsWhollyKnown() {
		return cty.DynamicVal
	}
	compares := e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual
	plain := left.Type().IsPrimitiveType() && right.Type().IsPrimitiveType()
	if plain || compares && !isFormula(left) && !isFormula(right) {
		if divisor, ok := asNumber(right); ok && divisor == 0 && (e.Op == hclsyntax.OpDivide || e.Op == hclsyntax.OpModulo) {
			return s.fail(e.SrcRange, "Division by zero", "The divisor is zero.")
		}
		return s.plain(&hclsyntax.BinaryOpExpr{LHS: literal(left, e.LHS.Range()), Op: e.Op, RHS: literal(right, e.RHS.Range()), SrcRange: e.SrcRange}, nil)
	}
	scalar, _ := asFormula(left)
	if !isSequence(right) {
		scalar, _ = asFormula(right)
	}
	switch {
	case e.Op == hclsyntax.OpMultiply && isSequence(left) && isSequence(right):
		return s.fail(e.SrcRange, "Product of two vectors", "Write dot(a, b).")
	case isSequence(left) != isSequence(right) && e.Op != hclsyntax.OpMultiply && e.Op != hclsyntax.OpDivide && scalar.expr != sym.Zero:
		return s.fail(e.SrcRange, "Vector and scalar", "One side is a vector and the other is not. A vector is written [a, b].")
	}
	return s.combine(e.SrcRange, func(args ...sym.Expr) sym.Expr { return operators[e.Op](args[0], args[1]) }, left, right)
}

func (s scope) unary(e *hclsyntax.UnaryOpExpr, operand cty.Value) cty.Value {
	if operand.Type().IsPrimitiveType() {
		return s.plain(&hclsyntax.UnaryOpExpr{Op: e.Op, Val: literal(operand, e.Val.Range()), SrcRange: e.SrcRange}, nil)
	}
	build := sym.Neg
	if e.Op == hclsyntax.OpLogicalNot {
		build = sym.Not
	}
	return s.combine(e.SrcRange, func(args ...sym.Expr) sym.Expr { return build(args[0]) }, operand)
}

// choose is a conditional whose condition varies from point to point.
func (s scope) choose(e *hclsyntax.ConditionalExpr, condition cty.Value) cty.Value {
	return s.combine(e.SrcRange, func(args ...sym.Expr) sym.Expr { return sym.Where(args[0], args[1], args[2]) },
		condition, s.eval(e.TrueResult), s.eval(e.FalseResult))
}
