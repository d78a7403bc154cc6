package field

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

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
