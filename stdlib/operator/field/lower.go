package field

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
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
