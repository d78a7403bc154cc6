package sym

import (
	"math"
	"slices"
)

// Eval applies the operation to numbers; operands beyond its arity are ignored.
// This is the definition of each operation, which compiled kernels must match.
func (op Op) Eval(a, b, c float64) float64 {
	switch op {
	case OpNeg:
		return -a
	case OpAbs:
		return math.Abs(a)
	case OpFloor:
		return math.Floor(a)
	case OpSqrt:
		return math.Sqrt(a)
	case OpExp:
		return math.Exp(a)
	case OpLog:
		return math.Log(a)
	case OpTanh:
		return math.Tanh(a)
	case OpSin:
		return math.Sin(a)
	case OpCos:
		return math.Cos(a)
	case OpAtan:
		return math.Atan(a)
	case OpErf:
		return math.Erf(a)
	case OpErfc:
		return math.Erfc(a)
	case OpAdd:
		return a + b
	case OpSub:
		return a - b
	case OpMul:
		return a * b
	case OpDiv:
		return a / b
	case OpMin:
		return min(a, b)
	case OpMax:
		return max(a, b)
	case OpPow:
		return math.Pow(a, b)
	case OpLess:
		return truth(a < b)
	case OpLessEq:
		return truth(a <= b)
	case OpEqual:
		return truth(a == b)
	case OpWhere:
		if a != 0 {
			return b
		}
		return c
	}
	panic("sym: " + op.String() + " has no value of its own")
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Tape evaluates expressions one point at a time. It is not safe for concurrent use.
type Tape struct {
	steps   []tapeStep
	slots   []float64
	roots   []int
	results []float64
	lazy    *lazy
}

type tapeStep struct {
	op   Op
	out  int
	args [3]int
}

// NewTape prepares the roots as functions of the inputs, which must cover
// every variable and derivative in them.
func NewTape(inputs []Expr, roots ...Expr) *Tape {
	t := &Tape{slots: make([]float64, len(inputs)), results: make([]float64, len(roots))}
	slot := make(map[Expr]int, len(inputs))
	for i, input := range inputs {
		slot[input] = i
	}
	placed := func(e Expr) bool { _, ok := slot[e]; return ok }
	for _, e := range Order(placed, roots...) {
		if placed(e) {
			continue
		}
		value, constant := e.Value()
		slot[e] = len(t.slots)
		t.slots = append(t.slots, value)
		if constant {
			continue
		}
		step := tapeStep{op: e.Op(), out: slot[e]}
		for i, arg := range e.Args() {
			step.args[i] = slot[arg]
		}
		t.steps = append(t.steps, step)
	}
	for _, root := range roots {
		t.roots = append(t.roots, slot[root])
	}
	if len(t.steps) >= lazySteps && slices.ContainsFunc(t.steps, func(s tapeStep) bool { return s.op == OpWhere }) {
		t.makeLazy()
	}
	return t
}

// Eval gives the roots' values, in a slice that the next call overwrites.
func (t *Tape) Eval(inputs ...float64) []float64 {
	slots := t.slots
	copy(slots, inputs)
	if t.lazy != nil {
		t.lazy.round++
		for i, root := range t.roots {
			t.results[i] = t.demand(root)
		}
		return t.results
	}
	for _, s := range t.steps {
		slots[s.out] = s.op.Eval(slots[s.args[0]], slots[s.args[1]], slots[s.args[2]])
	}
	for i, root := range t.roots {
		t.results[i] = slots[root]
	}
	return t.results
}

// Vars is a variable for each name.
func Vars(names ...string) []Expr {
	vars := make([]Expr, len(names))
	for i, name := range names {
		vars[i] = Var(name)
	}
	return vars
}
