// Package sym holds scalar expressions as immutable, interned values: two
// expressions with the same structure are equal under ==, so common terms are
// shared by construction. Truth values are the numbers 0 and 1.
package sym

import (
	"hash/fnv"
	"math"
	"unique"
)

// Op is the operation at the root of an expression.
type Op uint8

// The operations. Every other function is composed from these.
const (
	OpConst Op = iota
	OpVar
	OpNeg
	OpAbs
	OpFloor
	OpSqrt
	OpExp
	OpLog
	OpTanh
	OpSin
	OpCos
	OpAtan
	OpErf
	OpErfc
	OpDeriv // a derivative along the coordinate Name, not yet worked out
	OpAdd
	OpSub
	OpMul
	OpDiv
	OpMin
	OpMax
	OpPow
	OpLess
	OpLessEq
	OpEqual
	OpWhere
)

var opNames = [...]string{
	"const", "var", "neg", "abs", "floor", "sqrt", "exp", "log", "tanh", "sin", "cos", "atan", "erf", "erfc", "d",
	"add", "sub", "mul", "div", "min", "max", "pow", "less", "less_equal", "equal", "where",
}

func (op Op) String() string { return opNames[op] }

// Arity is the number of operands.
func (op Op) Arity() int {
	switch {
	case op <= OpVar:
		return 0
	case op <= OpDeriv:
		return 1
	case op < OpWhere:
		return 2
	}
	return 3
}

// Expr is an expression. The zero Expr means "none" and has no operation.
type Expr struct{ handle unique.Handle[node] }

type node struct {
	op   Op
	args [3]Expr
	bits uint64
	name string
	// rank orders the operands of commutative operations. It depends on the
	// structure alone, so rounding never depends on what was built earlier.
	rank uint64
}

func intern(n node) Expr {
	n.rank = mix(uint64(n.op)+1, n.bits)
	if n.name != "" {
		h := fnv.New64a()
		h.Write([]byte(n.name))
		n.rank = mix(n.rank, h.Sum64())
	}
	for _, arg := range n.args[:n.op.Arity()] {
		n.rank = mix(n.rank, arg.rank())
	}
	return Expr{unique.Make(n)}
}

func mix(a, b uint64) uint64 {
	x := (a ^ a>>29 ^ b) * 0x9e3779b97f4a7c15
	return (x^x>>32)*0xd6e8feb86659fd93 + a
}

// Const is a number.
func Const(value float64) Expr {
	if value == 0 {
		value = 0 // one zero, whatever its sign
	}
	return intern(node{op: OpConst, bits: math.Float64bits(value)})
}

// Var is a named quantity.
func Var(name string) Expr { return intern(node{op: OpVar, name: name}) }

// Zero and One are the numbers 0 and 1.
var Zero, One = Const(0), Const(1)

// Valid reports whether e is an expression rather than the zero Expr.
func (e Expr) Valid() bool { return e != Expr{} }

// Op is the operation at the root.
func (e Expr) Op() Op { return e.handle.Value().op }

// Arg is operand i.
func (e Expr) Arg(i int) Expr { return e.handle.Value().args[i] }

// Args are the operands.
func (e Expr) Args() []Expr {
	n := e.handle.Value()
	return n.args[:n.op.Arity()]
}

// Name is a variable's name, or the coordinate of a derivative.
func (e Expr) Name() string { return e.handle.Value().name }

// Value is the number that e equals, if it is a constant.
func (e Expr) Value() (float64, bool) {
	n := e.handle.Value()
	return math.Float64frombits(n.bits), n.op == OpConst
}

func (e Expr) rank() uint64 { return e.handle.Value().rank }

// Order lists every distinct subexpression of the roots, operands first. It
// does not look inside an expression for which the optional stop is true.
func Order(stop func(Expr) bool, roots ...Expr) []Expr {
	var order []Expr
	seen := map[Expr]bool{}
	var visit func(Expr)
	visit = func(e Expr) {
		if seen[e] {
			return
		}
		seen[e] = true
		if stop == nil || !stop(e) {
			for _, arg := range e.Args() {
				visit(arg)
			}
		}
		order = append(order, e)
	}
	for _, root := range roots {
		visit(root)
	}
	return order
}

// Names lists the variables that the roots mention.
func Names(roots ...Expr) []string {
	var names []string
	for _, e := range Order(nil, roots...) {
		if e.Op() == OpVar {
			names = append(names, e.Name())
		}
	}
	return names
}

// Rewrite rebuilds e, putting replace's answer in place of each outermost
// subexpression for which it gives one.
func Rewrite(e Expr, replace func(Expr) (Expr, bool)) Expr {
	done := map[Expr]Expr{}
	var visit func(Expr) Expr
	visit = func(e Expr) Expr {
		if out, ok := done[e]; ok {
			return out
		}
		out, ok := replace(e)
		if !ok {
			args := e.Args()
			for i, arg := range args {
				args[i] = visit(arg)
			}
			out = e.With(args...)
		}
		done[e] = out
		return out
	}
	return visit(e)
}

// Substitute replaces subexpressions by the table's entries.
func Substitute(e Expr, table map[Expr]Expr) Expr {
	return Rewrite(e, func(e Expr) (Expr, bool) {
		out, ok := table[e]
		return out, ok
	})
}

// With is e's operation applied to other operands.
func (e Expr) With(args ...Expr) Expr {
	switch e.Op() {
	case OpConst, OpVar:
		return e
	case OpDeriv:
		return D(args[0], e.Name())
	}
	return Apply(e.Op(), args...)
}
