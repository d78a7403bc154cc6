package kernel

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// opcode is a primitive that every vector instruction set has.
type opcode uint8

const (
	opLoad opcode = iota
	opConstant
	opStore
	opAccumulate
	opAdd
	opSub
	opMul
	opDiv
	opSqrt
	opMin // gives NaN if its second operand is, as does opMax; for the first, see habits
	opMax
	opAnd
	opOr
	opXor
	opFloor
	opRound
	opShiftLeft
	opShiftRight
	opMulAdd       // a*b + c
	opMulSub       // a*b - c
	opNegMulAdd    // c - a*b
	opSelectLess   // a < b ? c : d
	opSelectLessEq // a <= b ? c : d
	opSelectEqual  // a == b ? c : d
)

// value is the position of the instruction that computes it.
type value int32

// instruction is one step of a loop's body, in single-assignment form.
type instruction struct {
	op    opcode
	arity uint8
	args  [4]value
	// bits are a constant's, or a shift's count.
	bits uint64
	ref  Ref
	// overwritten marks a load that cannot be repeated, since a store changes its place.
	overwritten bool
}

func (in *instruction) operands() []value { return in.args[:in.arity] }

// lowering turns a Map's expressions into primitives.
type lowering struct {
	Map
	habits
	double  bool
	body    []instruction
	known   map[instruction]value
	lowered map[sym.Expr]value
	uses    map[sym.Expr]int
	stored  map[Ref]bool
}

func lower(m Map, double bool, h habits) []instruction {
	l := &lowering{Map: m, habits: h, double: double, known: map[instruction]value{}, lowered: map[sym.Expr]value{}, uses: map[sym.Expr]int{}, stored: map[Ref]bool{}}
	order := sym.Order(m.loads, m.values()...)
	for _, e := range order {
		if !m.loads(e) {
			for _, arg := range e.Args() {
				l.uses[arg]++
			}
		}
	}
	for _, store := range m.Stores {
		l.uses[store.Value]++
		l.stored[store.To] = true
	}
	for _, store := range m.Stores {
		result := l.expression(store.Value)
		for _, e := range order {
			if m.loads(e) && m.Loads[e] == store.To {
				l.expression(e)
			}
		}
		op := opStore
		if store.Sum {
			op = opAccumulate
		}
		l.body = append(l.body, instruction{op: op, arity: 1, args: [4]value{result}, ref: store.To})
	}
	return l.body
}

func (l *lowering) add(in instruction) value {
	v, ok := l.known[in]
	if !ok {
		v = value(len(l.body))
		l.known[in], l.body = v, append(l.body, in)
	}
	return v
}

func (l *lowering) op(op opcode, args ...value) value {
	in := instruction{op: op, arity: uint8(len(args))}
	copy(in.args[:], args)
	return l.add(in)
}

func (l *lowering) shift(op opcode, v value, count int) value {
	return l.add(instruction{op: op, arity: 1, args: [4]value{v}, bits: uint64(count)})
}

func (l *lowering) pattern(bits uint64) value { return l.add(instruction{op: opConstant, bits: bits}) }

func (l *lowering) number(x float64) value {
	if l.double {
		return l.pattern(math.Float64bits(x))
	}
	return l.pattern(uint64(math.Float32bits(float32(x))))
}

// by picks the figure for the precision.
func by[T any](l *lowering, single, double T) T {
	if l.double {
		return double
	}
	return single
}

func (l *lowering) signBit() value { return l.pattern(1 << by(l, 31, 63)) }

func (l *lowering) abs(x value) value { return l.op(opAnd, x, l.pattern(1<<by(l, 31, 63)-1)) }

func (l *lowering) expression(e sym.Expr) value {
	v, ok := l.lowered[e]
	if !ok {
		v = l.compute(e)
		l.lowered[e] = v
	}
	return v
}

var (
	direct = map[sym.Op]opcode{sym.OpAdd: opAdd, sym.OpSub: opSub, sym.OpMul: opMul, sym.OpDiv: opDiv, sym.OpSqrt: opSqrt, sym.OpFloor: opFloor}

	selections = map[sym.Op]opcode{sym.OpLess: opSelectLess, sym.OpLessEq: opSelectLessEq, sym.OpEqual: opSelectEqual}

	elementary = map[sym.Op]func(*lowering, value) value{
		sym.OpAbs: (*lowering).abs, sym.OpExp: (*lowering).exp, sym.OpLog: (*lowering).log, sym.OpTanh: (*lowering).tanh,
		sym.OpSin: (*lowering).sin, sym.OpCos: (*lowering).cos, sym.OpAtan: (*lowering).atan,
		sym.OpErf: (*lowering).erf, sym.OpErfc: (*lowering).erfc,
	}
)

func (l *lowering) compute(e sym.Expr) value {
	if ref, ok := l.Loads[e]; ok {
		return l.add(instruction{op: opLoad, ref: ref, overwritten: l.stored[ref]})
	}
	if number, ok := e.Value(); ok {
		return l.number(number)
	}
	if fused, ok := l.fuse(e); ok {
		return fused
	}
	if slices.Contains(l.Estimates, e) {
		exponent, _ := e.Arg(1).Value()
		return l.estimate(l.expression(e.Arg(0)), exponent)
	}
	if e.Op() == sym.OpWhere {
		condition := e.Arg(0)
		if condition.Op() == sym.OpLess && !l.loads(condition) && !l.extremesPassNaN {
			// Picking one of the two sides compared is just what these instructions do, NaNs included.
			switch a, b := condition.Arg(0), condition.Arg(1); [2]sym.Expr(e.Args()[1:]) {
			case [2]sym.Expr{a, b}:
				return l.op(opMin, l.all(a, b)...)
			case [2]sym.Expr{b, a}:
				return l.op(opMax, l.all(b, a)...)
			}
		}
		if op, ok := selections[condition.Op()]; ok && !l.loads(condition) {
			return l.op(op, l.all(condition.Arg(0), condition.Arg(1), e.Arg(1), e.Arg(2))...)
		}
		return l.op(opSelectEqual, l.all(condition, sym.Zero, e.Arg(2), e.Arg(1))...)
	}
	args := l.all(e.Args()...)
	if op, ok := direct[e.Op()]; ok {
		return l.op(op, args...)
	}
	if op, ok := selections[e.Op()]; ok {
		return l.op(op, args[0], args[1], l.number(1), l.number(0))
	}
	if expand, ok := elementary[e.Op()]; ok {
		return expand(l, args[0])
	}
	switch e.Op() {
	case sym.OpNeg:
		return l.op(opXor, args[0], l.signBit())
	case sym.OpMin:
		return l.extreme(opMin, args[0], args[1])
	case sym.OpMax:
		return l.extreme(opMax, args[0], args[1])
	case sym.OpPow:
		return l.pow(args[0], args[1], e.Arg(1))
	}
	panic("kernel: nothing is loaded for " + e.String())
}

func (l *lowering) all(exprs ...sym.Expr) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = l.expression(e)
	}
	return values
}

// fuse folds a product that nothing else uses into the sum that does.
func (l *lowering) fuse(e sym.Expr) (value, bool) {
	if e.Op() != sym.OpAdd && e.Op() != sym.OpSub {
		return 0, false
	}
	for _, side := range []int{1, 0} {
		product := e.Arg(side)
		if product.Op() != sym.OpMul || l.uses[product] > 1 || l.loads(product) {
			continue
		}
		op := opMulAdd
		if e.Op() == sym.OpSub {
			op = []opcode{opMulSub, opNegMulAdd}[side]
		}
		addend := l.expression(e.Arg(1 - side))
		return l.op(op, append(l.all(product.Args()...), addend)...), true
	}
	return 0, false
}

// extreme is a minimum or maximum that passes on a NaN from either side, so that a fault is never hidden.
func (l *lowering) extreme(op opcode, a, b value) value {
	if l.body[b].op == opConstant {
		a, b = b, a
	}
	if l.extremesPassNaN || l.body[a].op == opConstant && a != l.number(math.NaN()) {
		return l.op(op, a, b)
	}
	return l.op(opSelectEqual, a, a, l.op(op, a, b), a)
}
