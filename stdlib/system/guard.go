package system

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// rewriter rebuilds expressions from their leaves up, each subexpression once.
type rewriter struct {
	// rule gives the new form of e, whose operands have become args.
	rule func(e sym.Expr, args []sym.Expr) sym.Expr
	done map[sym.Expr]sym.Expr
}

func newRewriter(rule func(e sym.Expr, args []sym.Expr) sym.Expr) *rewriter {
	return &rewriter{rule, map[sym.Expr]sym.Expr{}}
}

func (r *rewriter) rewrite(e sym.Expr) sym.Expr {
	if _, ok := r.done[e]; !ok {
		r.done[e] = r.rule(e, r.all(e.Args()))
	}
	return r.done[e]
}

func (r *rewriter) all(exprs []sym.Expr) []sym.Expr {
	out := make([]sym.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = r.rewrite(e)
	}
	return out
}

// interval holds every value that an expression can take.
type interval struct{ low, high float64 }

func (i interval) holdsZero() bool { return i.low <= 0 && i.high >= 0 }

// ranges finds intervals, given the bounds of the parameters.
type ranges map[sym.Expr]interval

func newRanges(bounds []plugins.Bound) ranges {
	r := ranges{}
	for _, bound := range bounds {
		r[sym.Var(bound.Name)] = interval{bound.Low, bound.High}
	}
	return r
}

func (r ranges) of(e sym.Expr) interval {
	found, ok := r[e]
	if !ok {
		if found = r.compute(e); !(found.low <= found.high) {
			found = interval{math.Inf(-1), math.Inf(1)}
		}
		r[e] = found
	}
	return found
}

// compute may give NaN for "anything".
func (r ranges) compute(e sym.Expr) interval {
	var args [3]interval
	for i, arg := range e.Args() {
		args[i] = r.of(arg)
	}
	a, b, op := args[0], args[1], e.Op()
	switch {
	case op == sym.OpConst:
		value, _ := e.Value()
		return interval{value, value}
	case op == sym.OpVar, op == sym.OpDiv && b.holdsZero(), op == sym.OpPow && a.low < 0:
		return interval{math.NaN(), math.NaN()}
	case op == sym.OpSin, op == sym.OpCos:
		return interval{-1, 1}
	case op == sym.OpLess, op == sym.OpLessEq, op == sym.OpEqual:
		return interval{0, 1}
	case op == sym.OpWhere:
		return interval{min(b.low, args[2].low), max(b.high, args[2].high)}
	case a.holdsZero() && (op == sym.OpAbs || op == sym.OpMul && e.Arg(0) == e.Arg(1)):
		return interval{0, max(op.Eval(a.low, a.low, 0), op.Eval(a.high, a.high, 0))}
	}
	// The rest are monotonic in each operand.
	corners := []float64{op.Eval(a.low, b.low, 0), op.Eval(a.low, b.high, 0), op.Eval(a.high, b.low, 0), op.Eval(a.high, b.high, 0)}
	return interval{slices.Min(corners), slices.Max(corners)}
}

// guard rewrites expressions so that their values stay the same and their
// gradients are finite wherever the values are, and makes them cheaper where it can.
func (d *definition) guard(roots []sym.Expr) []sym.Expr {
	r, needed := newRanges(d.bounds), d.conditions(roots)
	fixed := map[sym.Expr]bool{}
	for _, bound := range d.bounds {
		fixed[sym.Var(bound.Name)] = true
	}
	// What is rounded or compared must not move by even the last digit.
	var exact []sym.Expr
	for _, e := range sym.Order(nil, roots...) {
		if e.Op() != sym.OpVar {
			fixed[e] = !slices.ContainsFunc(e.Args(), func(arg sym.Expr) bool { return !fixed[arg] })
		}
		if slices.Contains([]sym.Op{sym.OpFloor, sym.OpLess, sym.OpLessEq, sym.OpEqual}, e.Op()) {
			exact = append(exact, e)
		}
	}
	isExact := map[sym.Expr]bool{}
	for _, e := range sym.Order(nil, exact...) {
		isExact[e] = true
	}
	return newRewriter(func(e sym.Expr, args []sym.Expr) sym.Expr {
		// A branch that is not taken still gets a gradient of zero, and zero times infinity is NaN.
		harmless := func(operand sym.Expr) sym.Expr { return sym.Where(needed[e], operand, sym.One) }
		switch op := e.Op(); {
		case op == sym.OpDiv && r.of(e.Arg(1)).holdsZero():
			args[1] = harmless(args[1])
		case op == sym.OpDiv && fixed[e.Arg(1)] && !isExact[e]:
			return sym.Mul(args[0], sym.Div(sym.One, args[1]))
		case op == sym.OpLog && r.of(e.Arg(0)).low <= 0:
			args[0] = harmless(args[0])
		case op == sym.OpExp && r.of(e.Arg(0)).high > safeExponent:
			args[0] = harmless(args[0])
		case op == sym.OpSqrt && r.of(e.Arg(0)).low <= 0:
			base := harmless(args[0])
			args[0] = sym.Where(sym.Equal(base, sym.Zero), sym.Zero, base)
		case op == sym.OpPow && r.of(e.Arg(0)).low <= 0:
			return power(harmless(args[0]), args[1], true)
		case op == sym.OpPow:
			return power(args[0], args[1], false)
		case op == sym.OpMin || op == sym.OpMax:
			for i, arg := range args {
				if e.Arg(i).Op() == sym.OpDiv && arg.Op() == sym.OpDiv && r.of(e.Arg(i).Arg(1)).holdsZero() {
					args[i] = capped(arg.Arg(0), arg.Arg(1))
				}
			}
		}
		return e.With(args...)
	}).all(roots)
}

// safeExponent is below that at which exp overflows in single precision.
const safeExponent = 80

// power is a to the b, in a form whose gradient reuses its value. At a = 0 it is taken as flat.
func power(a, b sym.Expr, mayBeZero bool) sym.Expr {
	p, isFixed := b.Value()
	switch {
	case isFixed && p == math.Floor(p):
		return sym.Pow(a, b)
	case mayBeZero:
		isZero := sym.Equal(a, sym.Zero)
		return sym.Where(isZero, sym.Pow(sym.Zero, sym.Sign(b)), power(sym.Where(isZero, sym.One, a), b, false))
	case isFixed && p < 0:
		return sym.Div(sym.One, power(a, sym.Const(-p), false))
	case isFixed && 4*p == math.Floor(4*p): // roots are quicker than a logarithm and an exponential
		whole := math.Floor(p)
		return sym.Mul(sym.Pow(a, sym.Const(whole)), power(sym.Sqrt(a), sym.Const(2*(p-whole)), false))
	}
	return sym.Exp(sym.Mul(b, sym.Log(a)))
}

// capped is a / b for a min or max, which may hide a division by zero from the value but not from the gradient.
func capped(a, b sym.Expr) sym.Expr {
	isZero := sym.Equal(b, sym.Zero)
	return sym.Where(isZero, sym.Scale(math.Inf(1), sym.Sign(a)), sym.Div(a, sym.Where(isZero, sym.One, b)))
}

// conditions gives, for each subexpression, where its value is used.
func (d *definition) conditions(roots []sym.Expr) map[sym.Expr]sym.Expr {
	needed := map[sym.Expr]sym.Expr{}
	for _, root := range roots {
		needed[root] = sym.One
	}
	for _, e := range slices.Backward(sym.Order(nil, roots...)) {
		for i, arg := range e.Args() {
			when := needed[e]
			if e.Op() == sym.OpWhere && i > 0 {
				when = sym.And(when, []sym.Expr{e.Arg(0), sym.Not(e.Arg(0))}[i-1])
			}
			if other, ok := needed[arg]; ok && other != when {
				// A lag may need this value, and so cannot be asked whether it is needed.
				if when = sym.Or(other, when); d.lags != nil && slices.ContainsFunc(sym.Names(when), func(name string) bool { return d.lag(name) != nil }) {
					when = sym.One
				}
			}
			needed[arg] = when
		}
	}
	return needed
}
