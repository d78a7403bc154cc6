package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// term is a product: a number, and factors with whole powers, which are negative below the line.
type term struct {
	number  float64
	factors []factor
}

type factor struct {
	base  sym.Expr
	power int
}

// op is an expression's operation as it will be shown: an idiom is opaque, like a variable.
func (t *typesetter) op(e sym.Expr) sym.Op {
	if _, ok := t.idioms[e]; ok || t.visits > maxNodes {
		return sym.OpVar
	}
	return e.Op()
}

func (t *typesetter) collect(into *term, e sym.Expr, power int) {
	t.visits++
	switch op := t.op(e); {
	case op == sym.OpConst:
		value, _ := e.Value()
		into.number *= math.Pow(value, float64(power))
	case op == sym.OpNeg:
		into.number *= math.Pow(-1, float64(power))
		t.collect(into, e.Arg(0), power)
	case op == sym.OpMul && e.Arg(0) == e.Arg(1) && t.op(e.Arg(0)) == sym.OpDiv:
		into.factors = append(into.factors, factor{e.Arg(0), 2 * power})
	case op == sym.OpMul:
		t.collect(into, e.Arg(0), power)
		t.collect(into, e.Arg(1), power)
	case op == sym.OpDiv && e.Arg(1).Op() == sym.OpConst && power > 0:
		t.collect(into, e.Arg(0), power)
		into.factors = append(into.factors, factor{e.Arg(1), -power}) // x / 60 is not 0.01666667 x
	case op == sym.OpDiv:
		t.collect(into, e.Arg(0), power)
		t.collect(into, e.Arg(1), -power)
	default:
		if i := slices.IndexFunc(into.factors, func(f factor) bool { return f.base == e && f.power*power > 0 }); i >= 0 {
			into.factors[i].power += power
		} else {
			into.factors = append(into.factors, factor{e, power})
		}
	}
}

// The kinds of factor, in the order in which a product has them.
const (
	isNumber = iota
	isParameter
	isCoordinate
	isField
	isBracket
	isFunction
	isDerivative
)

func (t *typesetter) kind(e sym.Expr) int {
	switch name := t.idioms[e].name; {
	case name == "laplacian" || name == "dn" || e.Op() == sym.OpDeriv:
		return isDerivative
	case name != "":
		return isFunction
	case e.Op() == sym.OpConst:
		return isNumber
	case e.Op() == sym.OpAdd || e.Op() == sym.OpSub || e.Op() == sym.OpDiv || e.Op() >= sym.OpLess:
		return isBracket
	case e.Op() != sym.OpVar:
		return isFunction
	case slices.Contains(t.Fields, e.Name()):
		return isField
	case slices.Contains(t.Domain.Coordinates(), e.Name()):
		return isCoordinate
	}
	return isParameter
}

// spelling breaks ties: fields and coordinates as declared, and the rest by the alphabet.
func (t *typesetter) spelling(e sym.Expr) string {
	if e.Op() == sym.OpDeriv {
		return e.Name() + t.spelling(e.Arg(0))
	}
	if i := slices.Index(slices.Concat(t.Fields, t.Domain.Coordinates()), e.Name()); i >= 0 {
		return string('0' + rune(i))
	}
	return e.String()
}

// terms splits a sum: change in time first, then derivatives by their order, then the rest.
func (t *typesetter) terms(e sym.Expr) (terms []term) {
	var split func(e sym.Expr, sign float64)
	split = func(e sym.Expr, sign float64) {
		t.visits++
		if op := t.op(e); op == sym.OpAdd || op == sym.OpSub {
			split(e.Arg(0), sign)
			split(e.Arg(1), map[sym.Op]float64{sym.OpAdd: sign, sym.OpSub: -sign}[op])
			return
		}
		product := term{number: sign}
		t.collect(&product, e, 1)
		slices.SortStableFunc(product.factors, func(a, b factor) int {
			return cmp.Or(cmp.Compare(t.kind(a.base), t.kind(b.base)), cmp.Compare(t.spelling(a.base), t.spelling(b.base)))
		})
		terms = append(terms, product)
	}
	split(e, 1)
	type ranked struct {
		term
		rank     []int
		spelling string
	}
	order := make([]ranked, len(terms))
	for i, product := range terms {
		if order[i] = (ranked{product, t.rank(product), ""}); product.factors != nil {
			order[i].spelling = t.spelling(product.factors[len(product.factors)-1].base)
		}
	}
	slices.SortStableFunc(order, func(a, b ranked) int {
		return cmp.Or(slices.Compare(a.rank, b.rank), cmp.Compare(a.spelling, b.spelling))
	})
	for i := range order {
		terms[i] = order[i].term
	}
	// 1 - x reads better than -x + 1.
	if i := slices.IndexFunc(terms, func(product term) bool { return product.number > 0 }); i > 0 {
		terms = slices.Concat(terms[i:i+1], terms[:i], terms[i+1:])
	}
	return terms
}

// rank orders the terms of a sum.
func (t *typesetter) rank(product term) []int {
	inTime, inSpace, degree, kind := 0, 0, 0, isNumber
	for _, f := range product.factors {
		kind, degree = max(kind, t.kind(f.base)), degree+f.power
		for _, e := range sym.Order(nil, f.base) {
			_, coordinates := sym.Jet(e)
			if inSpace = max(inSpace, len(coordinates)); slices.Contains(coordinates, dsl.TimeAxis) {
				inTime = max(inTime, len(coordinates))
			}
		}
	}
	switch {
	case inTime > 0:
		return []int{0, -inTime}
	case inSpace > 0:
		return []int{1, inSpace}
	case kind <= isField: // a polynomial, down to its constant
		return []int{2, -kind / isField, -degree, -kind}
	}
	return []int{3}
}
