package sym

import "slices"

// lazySteps is the length from which a tape follows only the branches that are taken.
const lazySteps = 2000

// Searches reports whether e is long and mostly choices, as a search through a mesh is.
// A Tape, which skips what is not chosen, is then far quicker than a kernel, which computes everything.
func Searches(e Expr) bool {
	order, choices := Order(nil, e), 0
	for _, node := range order {
		if node.Op() == OpWhere {
			choices++
		}
	}
	return len(order) >= lazySteps && 200*choices > len(order)
}

// lazy is what a long tape keeps to compute each slot only on demand.
type lazy struct {
	// stepOf has the step that fills each slot, or -1. filled has the last round in which it did.
	stepOf []int32
	filled []uint64
	round  uint64
}

func (t *Tape) makeLazy() {
	t.lazy = &lazy{stepOf: slices.Repeat([]int32{-1}, len(t.slots)), filled: make([]uint64, len(t.slots))}
	for i, step := range t.steps {
		t.lazy.stepOf[step.out] = int32(i)
	}
}

func (t *Tape) demand(slot int) float64 {
	l := t.lazy
	if l.stepOf[slot] < 0 || l.filled[slot] == l.round {
		return t.slots[slot]
	}
	step := &t.steps[l.stepOf[slot]]
	value := t.demand(step.args[0])
	switch step.op.Arity() {
	case 1:
		value = step.op.Eval(value, 0, 0)
	case 2:
		value = step.op.Eval(value, t.demand(step.args[1]), 0)
	default:
		value = t.demand(step.args[2-int(truth(value != 0))])
	}
	t.slots[slot], l.filled[slot] = value, l.round
	return value
}

// Clone is a tape of the same expressions for another user, without the cost of preparing them again.
func (t *Tape) Clone() *Tape {
	clone := &Tape{steps: t.steps, slots: slices.Clone(t.slots), roots: t.roots, results: slices.Clone(t.results)}
	if t.lazy != nil {
		clone.lazy = &lazy{stepOf: t.lazy.stepOf, filled: make([]uint64, len(t.slots))}
	}
	return clone
}
