package field

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// buffer is memory that instructions work on.
type buffer struct {
	size int
	// each says that there is a copy for each sample. A sum that is shared out has one for each of some tasks instead.
	each  bool
	tasks int
	// zeroed says that it must be cleared before its first use, and written that an instruction has set it.
	zeroed, written bool
	values          []float64
	place
}

// pitch is the distance between copies. It leaves room for a kernel's last vector, and keeps copies off the same cache sets.
func pitch(size int) int { return kernel.Padded(size) + kernel.Pad }

// operand is a matrix in a buffer, as one instruction uses it.
type operand struct {
	*buffer
	offset, stride int
	// step is how far it moves on from one part of the instruction to the next, and jump from one repeat of a product.
	step, jump int
	// turned marks a factor that is transposed, and uniform a leaf that is the same in every lane.
	turned, uniform bool
	// writes marks a result, which is added to if adds is set too.
	writes, adds bool
}

// instruction is work that can be cut into equal parts. Its results come first among its operands.
type instruction struct {
	parts    int
	operands []operand
	// wide work is done once for a batch, with its parts shared among the threads. The rest is done for each sample.
	wide bool
	work any
}

// The kinds of work, each described for one part.
type (
	// product has m x n results of k factors. Its parts are further blocks, or make m or k longer.
	product struct {
		m, n, k, repeats int
		cut              extent
	}
	// pointwise has an operand for each of its values, and then for each of their leaves.
	pointwise struct {
		cols           int
		values, leaves []sym.Expr
	}
	gathering struct {
		taps *Sparse
		cols int
	}
	turning   struct{ rows, cols int }
	importing struct{ first int }
	exporting struct {
		first int
		again bool
	}
	// totalling adds up the copies of a buffer.
	totalling struct{ copies int }
	loading   struct{ input int }
	// judging shows the caller the outputs, which follow any seeds.
	judging struct{ lengths []int }
)

type extent int

const (
	blocks extent = iota
	cutM
	cutK
)

// lowering writes a graph, and its reverse, as instructions.
type lowering struct {
	*Graph
	slots             int
	values, gradients map[*storage]*buffer
	transposes        map[view]*buffer
	exported          map[*storage]bool
	// meetings counts the times that the work on the samples has been interrupted, and meetingsAt those before each expression.
	meetings   int
	meetingsAt map[*storage]int
	// Shared work goes first, and its reverse last, so that it does not cut the work on a sample into phases.
	first, middle, last []*instruction
}

func (l *lowering) emit(list *[]*instruction, wide bool, parts int, work any, operands ...operand) {
	if *list = append(*list, &instruction{parts, operands, wide, work}); wide && list == &l.middle {
		l.meetings++
	}
}

func rowsOf(b *buffer, v view) operand {
	return operand{buffer: b, offset: v.offset, stride: v.cols, step: v.cols}
}

func (o operand) whole() operand { o.step = 0; return o }

// result makes an operand one that is written. It is added to, unless this is the first write and sets all of it.
func (o operand) result(setsAll bool) operand {
	o.writes, o.adds = true, o.written || !setsAll
	o.zeroed, o.written = o.zeroed || !o.written && !setsAll, true
	return o
}

func (l *lowering) value(e sym.Expr) operand {
	v := l.views[e]
	if l.values[v.storage] == nil {
		l.values[v.storage] = &buffer{size: v.size, each: v.each, values: v.values}
	}
	o := rowsOf(l.values[v.storage], v)
	if input := slices.IndexFunc(l.inputs, func(in view) bool { return in.storage == v.storage }); input >= 0 && !o.written {
		l.emit(&l.middle, false, 1, loading{input}, operand{buffer: o.buffer}.result(true))
	} else if v.weight != nil && !o.written {
		l.emit(&l.first, true, v.size, importing{v.weight.First}, operand{buffer: o.buffer, step: 1}.result(true))
	}
	return o
}

// streamed is a stack of weights that is read afresh for each use, so that it passes through the cache just once.
func (l *lowering) streamed(e sym.Expr, parts int) operand {
	v := l.views[e]
	if v.weight == nil || parts == 1 {
		return l.value(e)
	}
	b := &buffer{size: v.size}
	l.emit(&l.middle, true, parts, importing{v.weight.First}, operand{buffer: b, step: v.size / parts}.result(true))
	return rowsOf(b, v)
}

func (l *lowering) gradient(e sym.Expr) operand {
	v := l.views[e]
	if l.gradients[v.storage] == nil {
		l.gradients[v.storage] = &buffer{size: v.size, each: v.each}
	}
	return rowsOf(l.gradients[v.storage], v)
}

// pulled makes an operand of e's gradient a result of the reverse of a node. Sums over samples or parts always add.
func (l *lowering) pulled(o operand, e sym.Expr, overSamples bool) operand {
	return o.result(l.views[e].whole() && o.step > 0 && (o.each || !overSamples))
}

func (l *lowering) export(list *[]*instruction, s *storage, b *buffer, parts int) {
	l.emit(list, true, parts, exporting{s.weight.First, l.exported[s]}, operand{buffer: b, step: s.size / parts})
	l.exported[s] = true
}

// transposed is the transpose of a shared matrix.
func (l *lowering) transposed(e sym.Expr) operand {
	v := l.views[e]
	if v.cols == 1 {
		o := l.value(e)
		o.stride = v.rows
		return o.whole()
	}
	if l.transposes[v] == nil {
		l.transposes[v] = &buffer{size: v.rows * v.cols}
		l.emit(&l.first, true, 1, turning{v.rows, v.cols}, operand{buffer: l.transposes[v]}.result(true), l.value(e).whole())
	}
	return operand{buffer: l.transposes[v], stride: v.rows}
}

// across reads one row from each sample as a matrix, whose parts are the rows that follow.
func across(o operand, modes int) operand {
	o.jump, o.stride = modes*o.step, pitch(o.size)
	return o
}

func turned(o operand) operand { o.turned = true; return o }

func cutInto(o operand, v view, blocks, rows int) operand {
	o.step = v.rows * v.cols / blocks
	o.stride = o.step / rows
	return o
}

func (l *lowering) forward(n node) {
	out, list := l.views[n.result], &l.middle
	if !out.each {
		list = &l.first
	}
	if n.expression.Valid() {
		l.evaluate(list, n)
		l.meetingsAt[out.storage] = l.meetings
		return
	}
	t := n.Term
	x, by, from, to := l.views[t.x], l.views[t.by], l.value(t.x), l.value(n.result).result(true)
	switch t.kind {
	case times:
		l.emit(list, !out.each, x.rows, product{1, by.cols, x.cols, 1, cutM}, to, from, l.value(t.by).whole())
	case along:
		l.emit(list, !out.each, t.count, product{by.rows, x.rows * x.cols / t.count / by.cols, by.cols, 1, blocks},
			cutInto(to, out, t.count, by.rows), l.value(t.by).whole(), cutInto(from, x, t.count, by.cols))
	case mix:
		modes := by.rows / x.cols
		l.emit(list, true, modes, product{l.slots, by.cols, x.cols, x.rows / modes, blocks}, across(to, modes), across(from, modes), cutInto(l.streamed(t.by, modes), by, modes, x.cols))
	case project:
		l.emit(list, true, 1, product{l.slots, by.rows, x.cols, 1, blocks}, across(to, 1), across(from, 1), turned(l.value(t.by)))
	case gather:
		l.emit(list, !out.each, out.rows, gathering{t.taps, x.cols}, to, from.whole())
	}
}

func (l *lowering) evaluate(list *[]*instruction, n node) {
	out := l.views[n.result]
	l.pointwise(list, out, []sym.Expr{n.expression}, func(int) operand { return fitted(l.value(n.result), out, out).result(true) }, operand{})
}

// recalled is a value as the reverse needs it. An activation that would have left the cache since is worked out
// again from its argument, which the reverse reads anyway, since memory is slower than arithmetic.
func (l *lowering) recalled(e sym.Expr) operand {
	s := l.views[e].storage
	if at, ok := l.meetingsAt[s]; ok && s.each && at < l.meetings {
		n := l.nodes[slices.IndexFunc(l.nodes, func(n node) bool { return l.views[n.result].storage == s })]
		if delete(l.meetingsAt, s); len(slices.DeleteFunc(n.sources(), func(e sym.Expr) bool { return !l.views[e].each })) == 1 {
			delete(l.values, s)
			l.evaluate(&l.middle, n)
		}
	}
	return l.value(e)
}

// seed stands for the sensitivity to a node's result.
var seed = sym.Var("%seed")

// fitted repeats an operand to meet a shape. A single column runs along the lanes, and is one part.
func fitted(o operand, v, shape view) operand {
	if shape.cols == 1 {
		o.step = v.rows
	}
	if v.rows < shape.rows {
		o.stride, o.step = 0, 0
	}
	o.uniform = v.cols < shape.cols || shape.cols == 1 && v.rows < shape.rows
	return o
}

func (l *lowering) pointwise(list *[]*instruction, shape view, values []sym.Expr, result func(int) operand, seeded operand) {
	work, parts := pointwise{cols: shape.cols, values: values, leaves: sym.Leaves(values...)}, shape.rows
	if shape.cols == 1 {
		work.cols, parts = kernel.Padded(shape.rows), 1
	}
	var operands []operand
	for i := range values {
		operands = append(operands, result(i))
	}
	for _, leaf := range work.leaves {
		if leaf == seed {
			operands = append(operands, fitted(seeded, shape, shape))
		} else {
			operands = append(operands, fitted(l.value(leaf), l.views[leaf], shape))
		}
	}
	l.emit(list, !shape.each, parts, work, operands...)
}

// backward sends the sensitivity to a node's result on to what it was computed from.
func (l *lowering) backward(n node) {
	out, list := l.views[n.result], &l.middle
	if l.gradients[out.storage] == nil || !out.learns {
		return
	} else if !out.each {
		list = &l.last
	}
	back := l.gradient(n.result)
	if n.expression.Valid() {
		leaves := sym.Leaves(n.expression)
		room := kernel.MaxBases - 1 - len(leaves)
		for some := range slices.Chunk(slices.DeleteFunc(leaves, func(e sym.Expr) bool { return !l.views[e].learns }), room) {
			l.pointwise(list, out, sym.Gradient([]sym.Expr{n.expression}, []sym.Expr{seed}, some), func(i int) operand {
				return l.pulled(fitted(l.gradient(some[i]), l.views[some[i]], out), some[i], out.each)
			}, back)
		}
		return
	}
	if l.views[n.x].learns {
		l.backToOperand(list, n.Term, out, back)
	}
	if n.by.Valid() && l.views[n.by].learns {
		l.backToFactor(list, n.Term, out, back)
	}
}

func (l *lowering) backToOperand(list *[]*instruction, t Term, out view, back operand) {
	x, by, to := l.views[t.x], l.views[t.by], l.pulled(l.gradient(t.x), t.x, out.each)
	switch t.kind {
	case times:
		factor := turned(l.value(t.by).whole())
		if x.cols > 1 {
			factor = l.transposed(t.by)
		}
		l.emit(list, !out.each, x.rows, product{1, x.cols, by.cols, 1, cutM}, to, back, factor)
	case along:
		l.emit(list, !out.each, t.count, product{by.cols, x.rows * x.cols / t.count / by.cols, by.rows, 1, blocks},
			cutInto(to, x, t.count, by.cols), turned(l.value(t.by).whole()), cutInto(back, out, t.count, by.rows))
	case mix:
		modes := by.rows / x.cols
		l.emit(list, true, modes, product{l.slots, x.cols, by.cols, x.rows / modes, blocks}, across(to, modes), across(back, modes), turned(cutInto(l.streamed(t.by, modes), by, modes, x.cols)))
	case project:
		l.emit(list, true, 1, product{l.slots, x.cols, by.rows, 1, blocks}, across(to, 1), across(back, 1), l.value(t.by))
	case gather:
		l.emit(list, !out.each, x.rows, gathering{t.taps.Transpose(), x.cols}, to, back.whole())
	}
}

func (l *lowering) backToFactor(list *[]*instruction, t Term, out view, back operand) {
	x, by, from := l.views[t.x], l.views[t.by], l.value(t.x)
	switch t.kind {
	case times:
		from = l.recalled(t.x)
		l.emit(list, !out.each, x.rows, product{x.cols, by.cols, 1, 1, cutK}, l.pulled(l.gradient(t.by).whole(), t.by, out.each), turned(from), back)
	case mix:
		modes, to := by.rows/x.cols, rowsOf(&buffer{size: by.size}, by)
		if by.weight == nil {
			to = l.gradient(t.by)
		}
		l.emit(list, true, modes, product{x.cols, by.cols, l.slots, x.rows / modes, blocks}, l.pulled(cutInto(to, by, modes, x.cols), t.by, false), turned(across(from, modes)), across(back, modes))
		if by.weight != nil {
			l.export(list, by.storage, to.buffer, modes)
		}
	case project:
		l.emit(list, true, by.rows, product{1, x.cols, l.slots, 1, cutM}, l.pulled(l.gradient(t.by), t.by, false), turned(across(back, 1)), across(from, 1).whole())
	}
}

// lower writes the instructions that give the outputs of some samples, and perhaps the gradient of what the caller makes of them.
func lower(g *Graph, outputs []sym.Expr, slots int, reverse bool) []*instruction {
	l := &lowering{Graph: g, slots: slots, values: map[*storage]*buffer{}, gradients: map[*storage]*buffer{}, transposes: map[view]*buffer{}, exported: map[*storage]bool{}, meetingsAt: map[*storage]int{}}
	needed := map[*storage]bool{}
	need := func(tensors ...sym.Expr) {
		for _, e := range tensors {
			needed[g.views[e].storage] = true
		}
	}
	need(outputs...)
	for _, n := range slices.Backward(g.nodes) {
		if needed[g.views[n.result].storage] {
			need(n.sources()...)
		}
	}
	for _, n := range g.nodes {
		if needed[g.views[n.result].storage] {
			l.forward(n)
		}
	}
	var work judging
	var seeds, shown []operand
	for _, e := range outputs {
		work.lengths, shown = append(work.lengths, g.views[e].rows*g.views[e].cols), append(shown, l.value(e).whole())
		if reverse {
			seeds = append(seeds, l.gradient(e).whole().result(false))
		}
	}
	l.emit(&l.middle, false, 1, work, append(seeds, shown...)...)
	if reverse {
		for _, each := range []bool{true, false} { // in the order in which they run, which decides what writes first
			for _, n := range slices.Backward(g.nodes) {
				if g.views[n.result].each == each {
					l.backward(n)
				}
			}
		}
		for _, e := range g.weights {
			if s := g.views[e].storage; l.gradients[s] != nil || !l.exported[s] {
				o := l.gradient(e)
				o.zeroed = o.zeroed || !o.written
				l.export(&l.last, s, o.buffer, s.size)
			}
		}
	}
	return slices.Concat(l.first, l.middle, l.last)
}
