package kernel

import (
	"math"
	"slices"
)

const none = -1

// allocator gives a loop body's values registers as it emits them. When they run
// out it evicts the value whose next use is furthest, preferring one that can
// simply be loaded again to one that must be spilled.
type allocator struct {
	*generator
	streams []stream
	body    []instruction
	// pending lists, for each value, the positions that have yet to use it.
	pending  [][]int
	register []int // of each value
	slot     []int // of each value in the spill area
	holder   []value
	vacant   []int // spill slots
	slots    int
	// spills counts the values stored there.
	spills int
}

func newAllocator(g *generator, streams []stream, body []instruction) *allocator {
	a := &allocator{generator: g, streams: streams, body: body, pending: make([][]int, len(body)),
		register: slices.Repeat([]int{none}, len(body)), slot: slices.Repeat([]int{none}, len(body)),
		holder: slices.Repeat([]value{none}, g.registers()-1)}
	for at := range body {
		for _, arg := range body[at].operands() {
			a.pending[arg] = append(a.pending[arg], at)
		}
	}
	return a
}

func (a *allocator) reloadable(v value) bool {
	in := &a.body[v]
	return in.op == opConstant || in.op == opLoad && !in.overwritten
}

func (a *allocator) emit() {
	for at := range a.body {
		in, v := &a.body[at], value(at)
		if a.reloadable(v) {
			continue // loaded when first used
		}
		var args []vector
		for _, arg := range in.operands() {
			if a.register[arg] == none {
				a.fetch(arg, a.take(arg, at, args))
			}
			args = append(args, vector(a.register[arg]))
		}
		freed := a.retire(in)
		switch in.op {
		case opStore:
			a.store(a.place(in.ref).indexed(innerCounter), args[0])
		case opAccumulate:
			a.accumulate(a.place(in.ref), args[0])
		case opLoad:
			a.fetch(v, a.take(v, at, nil))
		default:
			if fused := in.arity == 3; fused && a.habits().fusesIntoAddend && freed != int(args[2]) {
				freed = none
			}
			if freed != none { // overwriting an operand spares a fused instruction its move
				a.holder[freed], a.register[v] = v, freed
			} else {
				a.take(v, at, args)
			}
			a.primitive(in.op, in.bits, vector(a.register[v]), args)
		}
	}
}

// retire notes that an instruction has used its operands, and gives a register that this frees.
func (a *allocator) retire(in *instruction) (freed int) {
	freed = none
	for _, arg := range in.operands() {
		if a.pending[arg] = a.pending[arg][1:]; len(a.pending[arg]) > 0 {
			continue
		}
		freed = a.register[arg]
		a.holder[freed], a.register[arg] = none, none
		if a.slot[arg] != none {
			a.vacant = append(a.vacant, a.slot[arg])
		}
	}
	return freed
}

// take finds a register for v, other than the busy ones.
func (a *allocator) take(v value, now int, busy []vector) vector {
	chosen := none
	for r, held := range a.holder {
		if (held == none || len(a.pending[held]) == 0) && !slices.Contains(busy, vector(r)) {
			chosen = r
			break
		}
	}
	if chosen == none {
		chosen = a.evict(now, busy)
	}
	a.holder[chosen], a.register[v] = v, chosen
	return vector(chosen)
}

func (a *allocator) evict(now int, busy []vector) int {
	const spillPenalty = 1 << 20
	chosen, best := none, none
	for r, held := range a.holder {
		if slices.Contains(busy, vector(r)) {
			continue
		}
		score := a.pending[held][0] - now
		if score > 0 && (a.reloadable(held) || a.slot[held] != none) {
			score += spillPenalty
		}
		if score > best {
			chosen, best = r, score
		}
	}
	victim := a.holder[chosen]
	if a.register[victim] = none; !a.reloadable(victim) && a.slot[victim] == none {
		if len(a.vacant) == 0 {
			a.vacant, a.slots = append(a.vacant, a.slots), a.slots+1
		}
		a.slot[victim], a.vacant = a.vacant[len(a.vacant)-1], a.vacant[:len(a.vacant)-1]
		a.store(a.spilled(victim), vector(chosen))
		a.spills++
	}
	return chosen
}

func (a *allocator) fetch(v value, into vector) {
	switch in := &a.body[v]; {
	case a.slot[v] != none:
		a.load(into, a.spilled(v))
	case in.op == opConstant:
		at, ok := a.constantAt[in.bits]
		if !ok {
			at = len(a.constants)
			a.constantAt[in.bits], a.constants = at, append(a.constants, in.bits)
		}
		a.broadcast(into, a.place(Ref{Base: constantBase, Offset: at * 8 / a.size}))
	case in.ref.Broadcast:
		a.broadcast(into, a.place(in.ref))
	default:
		a.load(into, a.place(in.ref).indexed(innerCounter))
	}
}

func (a *allocator) spilled(v value) operand {
	return a.place(Ref{Base: spillBase, Offset: a.slot[v] * Pad})
}

// place is the start of the current row of a matrix.
func (a *allocator) place(ref Ref) operand {
	i, bytes := slices.Index(a.streams, stream{ref.Base, ref.RowStride}), ref.Offset*a.size
	switch {
	case i < 0:
		a.pointAtRow(farAddress, ref.Base, rowCounter, ref.RowStride*a.size)
		for ; bytes > math.MaxInt32; bytes -= math.MaxInt32 {
			a.advance(farAddress, math.MaxInt32)
		}
		return memory(farAddress, bytes)
	case bytes > math.MaxInt32:
		a.sum(farAddress, cursor(i), bytes)
		return memory(farAddress, 0)
	}
	return memory(cursor(i), bytes)
}
