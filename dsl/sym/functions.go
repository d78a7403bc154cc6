package sym

import "math"

// Function is a named mathematical function of a fixed number of operands.
type Function struct {
	Arity int
	Build func(args ...Expr) Expr
}

func unary(f func(Expr) Expr) Function {
	return Function{1, func(args ...Expr) Expr { return f(args[0]) }}
}

func binary(f func(a, b Expr) Expr) Function {
	return Function{2, func(args ...Expr) Expr { return f(args[0], args[1]) }}
}

// Functions are the elementary functions, by the names that specs use.
var Functions = map[string]Function{
	"abs":      unary(Abs),
	"floor":    unary(Floor),
	"ceil":     unary(func(a Expr) Expr { return Neg(Floor(Neg(a))) }),
	"round":    unary(func(a Expr) Expr { return Mul(Sign(a), Floor(Add(Abs(a), Const(0.5)))) }),
	"log2":     unary(func(a Expr) Expr { return Div(Log(a), Const(math.Ln2)) }),
	"sign":     unary(Sign),
	"signum":   unary(Sign),
	"sqrt":     unary(Sqrt),
	"exp":      unary(Exp),
	"log":      unary(Log),
	"log10":    unary(func(a Expr) Expr { return Div(Log(a), Const(math.Ln10)) }),
	"sin":      unary(Sin),
	"cos":      unary(Cos),
	"tan":      unary(func(a Expr) Expr { return Div(Sin(a), Cos(a)) }),
	"asin":     unary(func(a Expr) Expr { return Atan2(a, cosineOf(a)) }),
	"acos":     unary(func(a Expr) Expr { return Atan2(cosineOf(a), a) }),
	"atan":     unary(Atan),
	"atan2":    binary(Atan2),
	"sinh":     unary(func(a Expr) Expr { return Mul(Tanh(a), cosh(a)) }),
	"cosh":     unary(cosh),
	"tanh":     unary(Tanh),
	"sech":     unary(func(a Expr) Expr { return Div(One, cosh(a)) }),
	"erf":      unary(Erf),
	"erfc":     unary(Erfc),
	"sigmoid":  unary(Sigmoid),
	"softplus": unary(Softplus),
	"pow":      binary(Pow),
	"hypot":    binary(func(a, b Expr) Expr { return Sqrt(Add(Square(a), Square(b))) }),
}

// Sign is -1, 0 or 1.
func Sign(a Expr) Expr { return Sub(Less(Zero, a), Less(a, Zero)) }

// Sigmoid is the logistic function.
func Sigmoid(a Expr) Expr { return Add(Const(0.5), Scale(0.5, Tanh(Scale(0.5, a)))) }

// Softplus is log(1 + exp(a)), without overflow.
func Softplus(a Expr) Expr {
	const linearAbove = 36
	soft := Log(Add(One, Exp(Min(Const(linearAbove), a))))
	return Where(Less(a, Const(linearAbove)), soft, a)
}

// Mod is the remainder of a / b, with the sign of a as in HCL.
func Mod(a, b Expr) Expr {
	quotient := Div(a, b)
	return Sub(a, Mul(b, Mul(Sign(quotient), Floor(Abs(quotient)))))
}

// Atan2 is the angle of the point (x, y).
func Atan2(y, x Expr) Expr {
	// Dividing by the larger coordinate keeps the value and its derivatives finite on the axes.
	steep := Less(Abs(x), Abs(y))
	over := Where(steep, y, Where(Equal(x, Zero), One, x))
	angle := Atan(Div(Where(steep, x, y), over))
	half := Where(Less(y, Zero), Const(-math.Pi/2), Const(math.Pi/2))
	return Where(steep, Sub(half, angle), Where(Less(x, Zero), Add(angle, Scale(2, half)), angle))
}

func cosh(a Expr) Expr { return Scale(0.5, Add(Exp(a), Exp(Neg(a)))) }

func cosineOf(sine Expr) Expr { return Sqrt(Mul(Sub(One, sine), Add(One, sine))) }
