package onnx

import (
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
)

var operators = [...]string{
	sym.OpNeg: "Neg", sym.OpAbs: "Abs", sym.OpFloor: "Floor", sym.OpSqrt: "Sqrt", sym.OpExp: "Exp", sym.OpLog: "Log",
	sym.OpTanh: "Tanh", sym.OpSin: "Sin", sym.OpCos: "Cos", sym.OpAtan: "Atan", sym.OpErf: "Erf",
	sym.OpAdd: "Add", sym.OpSub: "Sub", sym.OpMul: "Mul", sym.OpDiv: "Div", sym.OpMin: "Min", sym.OpMax: "Max", sym.OpPow: "Pow",
	sym.OpLess: "Less", sym.OpLessEq: "LessOrEqual", sym.OpEqual: "Equal", sym.OpWhere: "Where",
}

// lower rewrites an operation that ONNX lacks, or that onnxruntime has only in single precision.
func lower(x sym.Expr, single bool) sym.Expr {
	switch op := x.Op(); {
	case op == sym.OpErfc && single:
		return sym.Sub(sym.One, sym.Erf(x.Arg(0)))
	case single:
	case op == sym.OpErfc:
		return erfc(x.Arg(0))
	case op == sym.OpErf:
		return sym.Sub(sym.One, erfc(x.Arg(0)))
	case op == sym.OpAtan:
		return atan(x.Arg(0))
	}
	return x
}

// erfc is the midpoint rule for its integral of exp(-t²)/(t² + x²), with the term that corrects
// for the poles. The error is about exp(-π²/step²), which is below rounding.
func erfc(x sym.Expr) sym.Expr {
	const step, terms = 0.5, 12
	square, sum := sym.Square(x), sym.Zero
	for k := range terms {
		t := (float64(k) + 0.5) * step
		sum = sym.Add(sum, sym.Div(sym.Const(2*step/math.Pi*math.Exp(-t*t)), sym.Add(square, sym.Const(t*t))))
	}
	poles := sym.Div(sym.Const(2), sym.Add(sym.One, sym.Exp(sym.Scale(2*math.Pi/step, x))))
	return sym.Add(sym.Mul(sym.Mul(x, sym.Exp(sym.Neg(square))), sum), poles)
}

// atan improves a rough angle by the tangent of its error, which cubes that error each time.
func atan(x sym.Expr) sym.Expr {
	x = sym.Max(sym.Const(-1e17), sym.Min(sym.Const(1e17), x))
	angle := sym.Div(sym.Scale(math.Pi/2, x), sym.Add(sym.One, sym.Abs(x)))
	for range 3 {
		sin, cos := sym.Sin(angle), sym.Cos(angle)
		angle = sym.Add(angle, sym.Div(sym.Sub(sym.Mul(x, cos), sin), sym.Add(cos, sym.Mul(x, sin))))
	}
	return angle
}
