package sym

import "math"

// Apply builds an operation on operands, simplified. Constants, variables and
// derivatives have constructors of their own.
func Apply(op Op, args ...Expr) Expr {
	switch op {
	case OpNeg:
		return Neg(args[0])
	case OpAdd:
		return Add(args[0], args[1])
	case OpSub:
		return Sub(args[0], args[1])
	case OpMul:
		return Mul(args[0], args[1])
	case OpDiv:
		return Div(args[0], args[1])
	case OpPow:
		return Pow(args[0], args[1])
	case OpWhere:
		return Where(args[0], args[1], args[2])
	}
	return fold(op, args...)
}

// fold builds the operation as given, or its value if all operands are constant.
func fold(op Op, args ...Expr) Expr {
	n := node{op: op}
	var values [3]float64
	constant := true
	for i, arg := range args {
		value, ok := arg.Value()
		n.args[i], values[i], constant = arg, value, constant && ok
	}
	if constant {
		return Const(op.Eval(values[0], values[1], values[2]))
	}
	return intern(n)
}

func commute(op Op, a, b Expr) Expr {
	if b.Op() == OpConst || a.Op() != OpConst && b.rank() < a.rank() {
		a, b = b, a
	}
	return fold(op, a, b)
}

// factor splits e into a number and the rest.
func factor(e Expr) (float64, Expr) {
	switch e.Op() {
	case OpNeg:
		return -1, e.Arg(0)
	case OpMul:
		if c, ok := e.Arg(0).Value(); ok {
			return c, e.Arg(1)
		}
	}
	return 1, e
}

// Neg is -a.
func Neg(a Expr) Expr {
	if c, rest := factor(a); c != 1 {
		return Scale(-c, rest)
	}
	return fold(OpNeg, a)
}

// Add is a + b.
func Add(a, b Expr) Expr {
	ca, ra := factor(a)
	cb, rb := factor(b)
	switch {
	case a == Zero:
		return b
	case b == Zero:
		return a
	case ra == rb:
		return Scale(ca+cb, ra)
	case cb == -1:
		return Sub(a, rb)
	case ca == -1:
		return Sub(b, ra)
	}
	return commute(OpAdd, a, b)
}

// Sub is a - b.
func Sub(a, b Expr) Expr {
	ca, ra := factor(a)
	cb, rb := factor(b)
	switch {
	case b == Zero:
		return a
	case a == Zero:
		return Neg(b)
	case ra == rb:
		return Scale(ca-cb, ra)
	case cb == -1:
		return Add(a, rb)
	case ca == -1:
		return Neg(Add(ra, b))
	}
	return fold(OpSub, a, b)
}

// Scale is c times a.
func Scale(c float64, a Expr) Expr {
	inner, rest := factor(a)
	switch c *= inner; c {
	case 0:
		return Zero
	case 1:
		return rest
	case -1:
		return fold(OpNeg, rest)
	}
	return fold(OpMul, Const(c), rest)
}

// Mul is a times b.
func Mul(a, b Expr) Expr {
	if c, ok := a.Value(); ok {
		return Scale(c, b)
	}
	if c, ok := b.Value(); ok {
		return Scale(c, a)
	}
	// Signs move outwards, where an addition absorbs them for nothing.
	if a.Op() == OpNeg {
		return Neg(Mul(a.Arg(0), b))
	}
	if b.Op() == OpNeg {
		return Neg(Mul(a, b.Arg(0)))
	}
	return commute(OpMul, a, b)
}

// Div is a / b.
func Div(a, b Expr) Expr {
	if a == Zero && b != Zero {
		return Zero
	}
	if c, ok := b.Value(); ok {
		// Only a power of two has an exact reciprocal; floor(x / 3) must not round differently.
		if mantissa, _ := math.Frexp(c); math.Abs(mantissa) == 0.5 {
			return Scale(1/c, a)
		}
	}
	return fold(OpDiv, a, b)
}

// Pow is a to the power b. Small whole and half powers become products.
func Pow(a, b Expr) Expr {
	p, ok := b.Value()
	if !ok || a.Op() == OpConst || 2*p != math.Floor(2*p) || math.Abs(p) > 32 {
		return fold(OpPow, a, b)
	}
	switch {
	case p == 0:
		return One
	case p == 0.5:
		return Sqrt(a)
	case p < 0:
		return Div(One, Pow(a, Const(-p)))
	case p != math.Floor(p):
		// As one operation its derivative stays finite at zero, which a * sqrt(a) would not.
		return fold(OpPow, a, b)
	case math.Mod(p, 2) == 1:
		return Mul(a, Pow(a, Const(p-1)))
	}
	return Square(Pow(a, Const(p/2)))
}

// Where is a where the condition is not zero, and b elsewhere.
func Where(condition, a, b Expr) Expr {
	if c, ok := condition.Value(); ok && c == 0 {
		return b
	} else if ok || a == b {
		return a
	}
	return fold(OpWhere, condition, a, b)
}

// Sum adds the terms.
func Sum(terms ...Expr) Expr {
	total := Zero
	for _, term := range terms {
		total = Add(total, term)
	}
	return total
}

// Square is a times a.
func Square(a Expr) Expr { return Mul(a, a) }

// Abs is the absolute value.
func Abs(a Expr) Expr { return fold(OpAbs, a) }

// Floor rounds down.
func Floor(a Expr) Expr { return fold(OpFloor, a) }

// Sqrt is the square root.
func Sqrt(a Expr) Expr { return fold(OpSqrt, a) }

// Exp is the exponential.
func Exp(a Expr) Expr { return fold(OpExp, a) }

// Log is the natural logarithm.
func Log(a Expr) Expr { return fold(OpLog, a) }

// Tanh is the hyperbolic tangent.
func Tanh(a Expr) Expr { return fold(OpTanh, a) }

// Sin is the sine.
func Sin(a Expr) Expr { return fold(OpSin, a) }

// Cos is the cosine.
func Cos(a Expr) Expr { return fold(OpCos, a) }

// Atan is the inverse tangent.
func Atan(a Expr) Expr { return fold(OpAtan, a) }

// Erf is the error function.
func Erf(a Expr) Expr { return fold(OpErf, a) }

// Erfc is 1 - erf(a), accurate where that is tiny.
func Erfc(a Expr) Expr { return fold(OpErfc, a) }

// Min is the smaller operand.
func Min(a, b Expr) Expr { return fold(OpMin, a, b) }

// Max is the larger operand.
func Max(a, b Expr) Expr { return fold(OpMax, a, b) }

// Less is 1 where a < b.
func Less(a, b Expr) Expr { return fold(OpLess, a, b) }

// LessEq is 1 where a <= b.
func LessEq(a, b Expr) Expr { return fold(OpLessEq, a, b) }

// Equal is 1 where a == b. Its sides keep their places, so it also states an equation.
func Equal(a, b Expr) Expr { return fold(OpEqual, a, b) }

// Not is 1 where a is zero.
func Not(a Expr) Expr { return Where(a, Zero, One) }

// And is b where a holds, and 0 elsewhere.
func And(a, b Expr) Expr { return Where(a, b, Zero) }

// Or is 1 where a holds, and b elsewhere.
func Or(a, b Expr) Expr { return Where(a, One, b) }
