package sym

import (
	"cmp"
	"math"
	"slices"
)

// chain multiplies change by the partial derivative of e with respect to
// operand i. Forward and reverse differentiation both rest on this one table.
func chain(e Expr, i int, change Expr) Expr {
	if change == Zero {
		return Zero
	}
	a, b := e.Arg(0), e.Arg(1)
	// pick passes the change to the chosen operand only. A product with 0 would let a NaN through.
	pick := func(condition Expr, first bool) Expr {
		if first {
			return Where(condition, change, Zero)
		}
		return Where(condition, Zero, change)
	}
	switch e.Op() {
	case OpNeg:
		return Neg(change)
	case OpAbs:
		return Where(Less(a, Zero), Neg(change), change)
	case OpSqrt:
		return Div(Scale(0.5, change), e)
	case OpExp:
		return Mul(change, e)
	case OpLog:
		return Div(change, a)
	case OpTanh:
		return Mul(change, Sub(One, Square(e)))
	case OpSin:
		return Mul(change, Cos(a))
	case OpCos:
		return Neg(Mul(change, Sin(a)))
	case OpAtan:
		return Div(change, Add(One, Square(a)))
	case OpErf:
		return Mul(change, Scale(2/math.SqrtPi, Exp(Neg(Square(a)))))
	case OpErfc:
		return Mul(change, Scale(-2/math.SqrtPi, Exp(Neg(Square(a)))))
	case OpAdd:
		return change
	case OpSub:
		return Scale(float64(1-2*i), change)
	case OpMul:
		return Mul(change, e.Arg(1-i))
	case OpDiv:
		if i == 0 {
			return Div(change, b)
		}
		return Neg(Mul(Div(change, b), e))
	case OpMin:
		return pick(Less(a, b), i == 0)
	case OpMax:
		return pick(Less(b, a), i == 0)
	case OpPow:
		if i == 0 {
			return Mul(change, Mul(b, Pow(a, Sub(b, One))))
		}
		return Mul(change, Where(Equal(a, Zero), Zero, Mul(e, Log(a))))
	case OpWhere:
		if i > 0 {
			return pick(a, i == 1)
		}
	}
	return Zero // steps and comparisons are flat
}

func isLeaf(e Expr) bool { return e.Op() == OpVar || e.Op() == OpDeriv }

// Leaves lists the variables and outermost derivatives in the roots.
func Leaves(roots ...Expr) []Expr {
	return slices.DeleteFunc(Order(isLeaf, roots...), func(e Expr) bool { return !isLeaf(e) })
}

// Tangent is the change in e when each variable and derivative in it changes by leaf's answer.
func Tangent(e Expr, leaf func(Expr) Expr) Expr {
	change := map[Expr]Expr{}
	for _, node := range Order(isLeaf, e) {
		total := Zero
		if isLeaf(node) {
			total = leaf(node)
		} else {
			for i, arg := range node.Args() {
				total = Add(total, chain(node, i, change[arg]))
			}
		}
		change[node] = total
	}
	return change[e]
}

// Partial is the derivative of e with respect to one variable or derivative, all others held fixed.
func Partial(e, leaf Expr) Expr {
	return Tangent(e, func(other Expr) Expr { return Const(truth(other == leaf)) })
}

// Pull sends the sensitivity to e back to its operand i: one step of reverse differentiation.
func Pull(e Expr, i int, sensitivity Expr) Expr { return chain(e, i, sensitivity) }

// Gradient is the derivative, by each of some leaves, of the sum of the roots times their seeds. It takes one
// pass in reverse. A branch that is not taken adds nothing, even where it has no value.
func Gradient(roots, seeds, leaves []Expr) []Expr {
	order, wanted, branched := Order(isLeaf, roots...), map[Expr]bool{}, map[Expr]bool{}
	for _, leaf := range leaves {
		wanted[leaf] = true
	}
	for _, node := range order {
		if !isLeaf(node) {
			wanted[node] = slices.ContainsFunc(node.Args(), func(arg Expr) bool { return wanted[arg] })
		}
	}
	changes := map[Expr]Expr{}
	changeOf := func(e Expr) Expr { return cmp.Or(changes[e], Zero) }
	for i, root := range roots {
		changes[root] = Add(changeOf(root), seeds[i])
	}
	for _, node := range slices.Backward(order) {
		if isLeaf(node) {
			continue
		}
		chooses := slices.Contains([]Op{OpWhere, OpMin, OpMax}, node.Op())
		guarded := slices.Contains([]Op{OpDiv, OpSqrt, OpLog, OpPow}, node.Op()) ||
			branched[node] && !chooses && !slices.Contains([]Op{OpAdd, OpSub, OpNeg, OpAbs}, node.Op())
		for i, arg := range node.Args() {
			if !wanted[arg] {
				continue
			}
			pulled := chain(node, i, changeOf(node))
			if guarded && pulled != Zero {
				pulled = Where(Equal(changeOf(node), Zero), Zero, pulled)
			}
			changes[arg], branched[arg] = Add(changeOf(arg), pulled), branched[arg] || branched[node] || chooses
		}
	}
	gradient := make([]Expr, len(leaves))
	for i, leaf := range leaves {
		gradient[i] = changeOf(leaf)
	}
	return gradient
}

// D is the derivative of e along coordinates, kept as written so that a solver
// can see a conservative form. Expand works it out.
func D(e Expr, coordinates ...string) Expr {
	for _, coordinate := range coordinates {
		switch {
		case e.Op() == OpConst:
			return Zero
		case e.Op() == OpDeriv && coordinate < e.Name():
			e = D(e.Arg(0), coordinate, e.Name()) // mixed derivatives commute: keep one spelling
		default:
			e = intern(node{op: OpDeriv, args: [3]Expr{e}, name: coordinate})
		}
	}
	return e
}

// Jet splits a chain of derivatives into what is differentiated and the sorted coordinates.
func Jet(e Expr) (base Expr, coordinates []string) {
	for e.Op() == OpDeriv {
		coordinates = append(coordinates, e.Name())
		e = e.Arg(0)
	}
	slices.Reverse(coordinates)
	return e, coordinates
}

// Jets lists the variables of those names, and their derivatives, that are in some expressions.
func Jets(names []string, exprs ...Expr) []Expr {
	return slices.DeleteFunc(Leaves(exprs...), func(leaf Expr) bool {
		base, _ := Jet(leaf)
		return !slices.Contains(names, base.Name())
	})
}

// OrderAlong counts how often one coordinate is among those of a Jet.
func OrderAlong(coordinates []string, name string) (order int) {
	for _, coordinate := range coordinates {
		if coordinate == name {
			order++
		}
	}
	return order
}

// Expand works out every derivative by the chain rule, until only derivatives
// of the given fields remain. Any other variable is a coordinate or a constant.
func Expand(e Expr, fields ...string) Expr {
	return Rewrite(e, func(e Expr) (Expr, bool) {
		if e.Op() != OpDeriv {
			return e, false
		}
		return Tangent(Expand(e.Arg(0), fields...), func(leaf Expr) Expr {
			if base, _ := Jet(leaf); slices.Contains(fields, base.Name()) {
				return D(leaf, e.Name())
			}
			return Const(truth(leaf.Name() == e.Name()))
		}), true
	})
}

// Terms splits e into the summands that it adds up.
func Terms(e Expr) []Expr {
	switch e.Op() {
	case OpAdd:
		return append(Terms(e.Arg(0)), Terms(e.Arg(1))...)
	case OpSub:
		return append(Terms(e.Arg(0)), Terms(Neg(e.Arg(1)))...)
	}
	c, rest := factor(e)
	if rest == e {
		return []Expr{e}
	}
	terms := Terms(rest)
	for i := range terms {
		terms[i] = Scale(c, terms[i])
	}
	return terms
}

// Linear reports whether e is a sum of the given variables and derivatives, each
// times something free of them all, plus something free of them all.
func Linear(e Expr, leaves ...Expr) bool {
	const nonlinear = 2
	degree := map[Expr]int{}
	for _, node := range Order(isLeaf, e) {
		if isLeaf(node) {
			degree[node] = int(truth(slices.Contains(leaves, node)))
			continue
		}
		a, b, c := degree[node.Arg(0)], degree[node.Arg(1)], degree[node.Arg(2)]
		switch node.Op() {
		case OpNeg, OpAdd, OpSub:
			degree[node] = max(a, b)
		case OpMul:
			degree[node] = min(a+b, nonlinear)
		case OpDiv:
			degree[node] = max(a, nonlinear*min(b, 1))
		case OpWhere:
			degree[node] = max(nonlinear*min(a, 1), b, c)
		default:
			degree[node] = nonlinear * min(a+b, 1)
		}
	}
	return degree[e] < nonlinear
}

// Smooth reports whether e is built only from operations that have no step or kink.
func Smooth(e Expr) bool {
	return !slices.ContainsFunc(Order(nil, e), func(node Expr) bool {
		return slices.Contains([]Op{OpAbs, OpFloor, OpMin, OpMax, OpLess, OpLessEq, OpEqual, OpWhere}, node.Op())
	})
}

// Solve is the value of a variable or derivative at which e, which is linear in it, is zero.
func Solve(e, leaf Expr) Expr {
	rest := Rewrite(e, func(sub Expr) (Expr, bool) {
		if sub == leaf {
			return Zero, true
		}
		return sub, isLeaf(sub)
	})
	return Neg(Div(rest, Partial(e, leaf)))
}
