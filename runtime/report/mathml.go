package report

import (
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// maxNodes cuts a formula short: shared terms can make it exponentially longer than its expression.
const maxNodes = 1500

// typesetter writes one formula of a problem as MathML. Expressions have forgotten
// the order in which they were written, so it puts them in the one that books use.
type typesetter struct {
	*dsl.Problem
	// idioms are the subexpressions that a spec writes as one function or operator.
	idioms map[sym.Expr]idiom
	visits int
}

type idiom struct {
	name    string
	operand sym.Expr
}

func newTypesetter(problem *dsl.Problem, roots ...sym.Expr) *typesetter {
	t := &typesetter{Problem: problem, idioms: map[sym.Expr]idiom{}}
	parts := sym.Order(nil, roots...)
	for _, e := range parts[:min(len(parts), maxNodes)] {
		if e.Op() == sym.OpConst {
			continue
		}
		for _, name := range []string{"tan", "asin", "acos", "sinh", "cosh", "sech", "sign", "sigmoid", "softplus", "log10"} {
			t.idioms[sym.Functions[name].Build(e)] = idiom{name, e}
		}
		var second, outward []sym.Expr
		for _, axis := range problem.Domain.Space {
			second = append(second, sym.D(e, axis.Name, axis.Name))
			outward = append(outward, sym.Mul(sym.D(e, axis.Name), dsl.Normal(axis.Name)))
		}
		if len(second) > 1 {
			t.idioms[sym.Sum(second...)] = idiom{"laplacian", e}
		}
		if len(outward) > 0 {
			t.idioms[sym.Sum(outward...)] = idiom{"dn", e}
		}
	}
	return t
}

// summands gives the terms of a sum, each with its sign, so that a long one can be broken between them.
func (t *typesetter) summands(e sym.Expr) (parts []string) {
	for i, product := range t.terms(e) {
		sign := ""
		switch {
		case i == 0 && product.number < 0:
			sign = minus
		case product.number < 0:
			sign = infix("−")
		case i > 0:
			sign = infix("+")
		}
		// A lone comparison or choice needs no brackets.
		if len(product.factors) == 1 && product.factors[0] == (factor{e, 1}) {
			return []string{t.atom(e)}
		}
		parts = append(parts, sign+t.product(product))
	}
	return parts
}

func infix(sign string) string { return `<mo form="infix">` + sign + "</mo>" }

func (t *typesetter) expression(e sym.Expr) string { return row(t.summands(e)...) }

// product sets a term without its sign. Derivatives and brackets follow a fraction instead of joining it.
func (t *typesetter) product(product term) string {
	c := unfold(math.Abs(product.number))
	var over, under, after []string
	add := func(power int, set func(power int) string) {
		if power > 0 {
			over = append(over, set(power))
		} else if power < 0 {
			under = append(under, set(-power))
		}
	}
	if c.over != 1 {
		over = append(over, decimal(c.over))
	}
	if c.under != 1 {
		under = append(under, decimal(c.under))
	}
	for _, f := range product.factors {
		if t.kind(f.base) == isNumber && under == nil {
			add(f.power, func(power int) string { return t.power(f.base, power) })
		} else if t.kind(f.base) == isNumber {
			add(f.power, func(power int) string { return mo("⋅") + t.power(f.base, power) })
		}
	}
	add(c.pi, func(power int) string { return raised("<mi>π</mi>", power) })
	for _, f := range product.factors {
		// Alone above or below the line, a sum needs no brackets.
		others := slices.ContainsFunc(product.factors, func(g factor) bool {
			return g != f && g.power*f.power > 0 && (g.power < 0 || t.kind(g.base) != isDerivative)
		})
		divided := slices.ContainsFunc(product.factors, func(g factor) bool { return g.power < 0 })
		alone := !others && divided && (f.power == 1 && over == nil || f.power == -1 && under == nil)
		switch kind := t.kind(f.base); {
		case kind == isNumber:
		case kind == isDerivative && f.power > 0:
			after = append(after, t.power(f.base, f.power))
		case alone:
			add(f.power, func(int) string { return t.expression(f.base) })
		default:
			add(f.power, func(power int) string { return t.power(f.base, power) })
		}
	}
	if over == nil && (under != nil || after == nil) {
		over = []string{tag("mn", "1")}
	}
	if under != nil {
		over = []string{tag("mfrac", row(strings.Join(over, thinSpace)), row(strings.Join(under, thinSpace)))}
	}
	return row(strings.Join(append(over, after...), thinSpace))
}

// power sets one factor of a product.
func (t *typesetter) power(base sym.Expr, power int) string {
	kind := t.kind(base)
	value, _ := base.Value()
	switch {
	case kind == isNumber && (value < 0 || power > 1), kind == isBracket, power > 1 && (kind == isDerivative || base.Op() == sym.OpPow || base.Op() == sym.OpExp):
		return raised(bracketed(t.expression(base)), power)
	case kind == isNumber:
		return t.expression(base)
	}
	return raised(t.atom(base), power)
}

// operand sets what an operator or an exponent applies to, in brackets unless it is one name.
func (t *typesetter) operand(e sym.Expr) string {
	if value, isConstant := e.Value(); e.Op() == sym.OpVar || isConstant && value >= 0 && value < 1e6 && value == math.Round(value) {
		return t.expression(e)
	}
	return bracketed(t.expression(e))
}

func (t *typesetter) call(name string, operands ...sym.Expr) string {
	parts := make([]string, len(operands))
	for i, operand := range operands {
		parts[i] = t.expression(operand)
	}
	return row(name, bracketed(row(strings.Join(parts, mo(",")))))
}

// atom sets what is neither a sum nor a product.
func (t *typesetter) atom(e sym.Expr) string {
	if t.visits > maxNodes {
		return mo("…")
	}
	switch known := t.idioms[e]; known.name {
	case "":
	case "laplacian":
		return row(raised(upright("∇"), 2), t.operand(known.operand))
	case "dn":
		return t.derivative(known.operand, []string{"n"})
	case "log10":
		return t.call(tag("msub", upright("log"), tag("mn", "10")), known.operand)
	default:
		return t.call(upright(known.name), known.operand)
	}
	switch e.Op() {
	case sym.OpVar:
		if face, ok := strings.CutPrefix(e.Name(), dsl.OnFace("").Name()); ok {
			return t.face(face)
		}
		return identifier(e.Name())
	case sym.OpDeriv:
		return t.derivative(sym.Jet(e))
	case sym.OpSqrt:
		return tag("msqrt", t.expression(e.Arg(0)))
	case sym.OpAbs:
		return fenced("|", t.expression(e.Arg(0)), "|")
	case sym.OpFloor:
		return fenced("⌊", t.expression(e.Arg(0)), "⌋")
	case sym.OpLog:
		return t.call(upright("ln"), e.Arg(0))
	case sym.OpPow:
		return tag("msup", t.operand(e.Arg(0)), t.expression(e.Arg(1)))
	case sym.OpLess, sym.OpLessEq, sym.OpEqual:
		left, right, signs := e.Arg(0), e.Arg(1), map[sym.Op][]string{sym.OpLess: {"<", ">"}, sym.OpLessEq: {"≤", "≥"}, sym.OpEqual: {"=", "="}}[e.Op()]
		if left.Op() == sym.OpConst {
			left, right, signs = right, left, signs[1:]
		}
		return row(t.expression(left), mo(signs[0]), t.expression(right))
	case sym.OpWhere:
		return t.choice(e)
	}
	return t.call(upright(e.Op().String()), e.Args()...)
}

func (t *typesetter) face(name string) string {
	for _, face := range t.Domain.Faces() {
		if face.Name == name && face.Axis != dsl.Shaped {
			return t.atom(sym.Equal(sym.Var(t.Domain.Space[face.Axis].Name), sym.Const(face.At)))
		}
	}
	return mtext(name)
}

func (t *typesetter) derivative(base sym.Expr, coordinates []string) string {
	sign := partial
	if len(t.Domain.Axes()) == 1 {
		sign = upright("d")
	}
	var under []string
	for rest := coordinates; len(rest) > 0; {
		times := 1
		for times < len(rest) && rest[times] == rest[0] {
			times++
		}
		under, rest = append(under, row(sign, raised(identifier(rest[0]), times))), rest[times:]
	}
	over, below := raised(sign, len(coordinates)), row(strings.Join(under, thinSpace))
	if base.Op() == sym.OpVar {
		return tag("mfrac", row(over, t.atom(base)), below)
	}
	return row(tag("mfrac", over, below), bracketed(t.expression(base)))
}

// isTruth reports whether an expression is a condition.
func isTruth(e sym.Expr) bool {
	for _, part := range sym.Order(func(e sym.Expr) bool { return e.Op() != sym.OpWhere }, e) {
		isFace := strings.HasPrefix(part.Name(), dsl.OnFace("").Name())
		if part.Op() < sym.OpLess && !isFace && part != sym.Zero && part != sym.One {
			return false
		}
	}
	return e.Op() != sym.OpConst
}

// choice sets a conditional as logic if all its parts are conditions, and else as cases.
func (t *typesetter) choice(e sym.Expr) string {
	word := func(text string) string { return wideSpace + mtext(text) + wideSpace }
	side := func(part sym.Expr) string {
		if part.Op() == sym.OpWhere {
			return bracketed(t.expression(part))
		}
		return t.expression(part)
	}
	switch condition, then, otherwise := e.Arg(0), e.Arg(1), e.Arg(2); {
	case isTruth(then) && otherwise == sym.Zero:
		return row(side(condition), word("and"), side(then))
	case then == sym.One && isTruth(otherwise):
		return row(side(condition), word("or"), side(otherwise))
	case then == sym.Zero && otherwise == sym.One && condition.Op() == sym.OpEqual:
		return row(t.expression(condition.Arg(0)), mo("≠"), t.expression(condition.Arg(1)))
	}
	var cases []string
	for ; t.op(e) == sym.OpWhere; e = e.Arg(2) {
		cases = append(cases, tag("mtr", tag("mtd", t.expression(e.Arg(1))), tag("mtd", mtext("if"), wideSpace, t.expression(e.Arg(0)))))
	}
	cases = append(cases, tag("mtr", tag("mtd", t.expression(e)), tag("mtd", mtext("otherwise"))))
	return row(mo("{"), tag("mtable", cases...))
}
