package sym

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
)

var x, y = Var("x"), Var("y")

// tree draws a simplified expression, with a function that evaluates it as it was written.
func tree(random *rand.Rand, depth int, ops []Op) (Expr, func(x, y float64) float64) {
	if depth == 0 || random.IntN(6) == 0 {
		switch c := []float64{0, 1, -1, 2, 0.5, -3, 1.7}[random.IntN(7)]; random.IntN(3) {
		case 0:
			return x, func(x, _ float64) float64 { return x }
		case 1:
			return y, func(_, y float64) float64 { return y }
		default:
			return Const(c), func(_, _ float64) float64 { return c }
		}
	}
	op := ops[random.IntN(len(ops))]
	args, written := make([]Expr, op.Arity()), make([]func(x, y float64) float64, op.Arity())
	for i := range args {
		args[i], written[i] = tree(random, depth-1, ops)
	}
	return Apply(op, args...), func(x, y float64) float64 {
		var values [3]float64
		for i, f := range written {
			if values[i] = f(x, y); !(math.Abs(values[i]) < 1e4) {
				return math.NaN() // simplifying may remove a singularity, and nothing is promised there
			}
		}
		return op.Eval(values[0], values[1], values[2])
	}
}

var (
	smoothOps = []Op{OpNeg, OpNeg, OpAdd, OpAdd, OpSub, OpSub, OpMul, OpMul, OpDiv, OpPow, OpSqrt, OpExp, OpLog, OpTanh, OpSin, OpCos, OpAtan, OpErf, OpErfc}
	kinkedOps = append([]Op{OpAbs, OpMin, OpMax}, smoothOps...)
	allOps    = append([]Op{OpFloor, OpLess, OpLessEq, OpEqual, OpWhere}, kinkedOps...)
)

func at(e Expr, a, b float64) float64 { return NewTape([]Expr{x, y}, e).Eval(a, b)[0] }

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*(1+math.Abs(want))
}

func TestSimplificationKeepsValues(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 1)), 0
	for range 20000 {
		e, written := tree(random, 4, kinkedOps)
		a, b := 4*random.Float64()-2, 4*random.Float64()-2
		if want := written(a, b); math.Abs(want) < 1e4 {
			if compared++; !near(at(e, a, b), want, 1e-7) {
				t.Fatalf("%s is %v at (%v, %v), but was written as %v", e, at(e, a, b), a, b, want)
			}
		}
	}
	if compared < 10000 {
		t.Fatalf("only %d expressions had a value", compared)
	}
}

func TestDerivativesMatchDifferences(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(2, 2)), 0
	for range 5000 {
		e, written := tree(random, 3, kinkedOps)
		a, b := 0.2+random.Float64(), 0.2+random.Float64()
		slope := func(h float64) float64 { return (written(a+h, b) - written(a-h, b)) / (2 * h) }
		got, want := at(Expand(D(e, "x")), a, b), slope(1e-5)
		// A root or a power of something that is zero throughout has no derivative by the chain rule.
		if near(slope(1e-4), want, 1e-6) && !math.IsNaN(got) {
			if compared++; !near(got, want, 1e-6) {
				t.Fatalf("d(%s, x) is %v at (%v, %v), and its difference %v", e, got, a, b, want)
			}
		}
	}
	if compared < 3500 {
		t.Fatalf("only %d derivatives were compared", compared)
	}
}

func TestFourthDerivative(t *testing.T) {
	e := Expand(D(Mul(Sin(Scale(2, x)), Exp(Scale(3, y))), "x", "y", "x", "x"))
	if got, want := at(e, 0.3, 0.1), -24*math.Cos(0.6)*math.Exp(0.3); !near(got, want, 1e-14) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestJSONRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		e, _ := tree(random, 5, allOps)
		if value, _ := e.Value(); value != value {
			continue
		}
		text, err := json.Marshal(D(e, "y", "x"))
		var back Expr
		if err != nil || json.Unmarshal(text, &back) != nil || back.String() != D(e, "x", "y").String() {
			t.Fatalf("%s came back as %s (%v)", e, back, err)
		}
	}
	for _, text := range []string{`[{"op":"neg","args":[0]}]`, `[{"op":"what"}]`, `[{"op":"const","value":"x"}]`} {
		if json.Unmarshal([]byte(text), new(Expr)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestFunctionsMatchTheStandardLibrary(t *testing.T) {
	for name, want := range map[string]func(float64) float64{"ceil": math.Ceil, "round": math.Round, "log2": math.Log2, "log10": math.Log10,
		"tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "sinh": math.Sinh, "cosh": math.Cosh} {
		for _, a := range []float64{-2.5, -1, -0.7, 1e-9, 0.5, 1, 3.2} {
			if got := at(Functions[name].Build(x), a, 0); !near(got, want(a), 1e-14) && !(math.IsNaN(got) && math.IsNaN(want(a))) {
				t.Errorf("%s(%v) = %v, want %v", name, a, got, want(a))
			}
		}
	}
	for _, a := range []float64{-2, -0.5, 0, 1, 7} {
		for _, b := range []float64{-3, 0, 2} {
			if got := at(Atan2(x, y), a, b); !near(got, math.Atan2(a, b), 1e-15) {
				t.Errorf("atan2(%v, %v) = %v", a, b, got)
			}
			if got := at(Mod(x, y), a, b); b != 0 && got != math.Mod(a, b) {
				t.Errorf("%v %% %v = %v", a, b, got)
			}
		}
	}
}
