package field

import (
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// work compiles some parts of an instruction into a function of its operands.
func (p *Program[T]) work(in *instruction, parts int) func(t *thread[T], operands [][]T) {
	first := in.operands[0]
	length := first.step * parts
	switch w := in.work.(type) {
	case product:
		steps, zeros := w.steps(in.operands, parts)
		k := p.kernel(steps...)
		return func(_ *thread[T], o [][]T) {
			for _, z := range zeros {
				for row := range z.M {
					clear(o[0][z.C.Offset+row*z.C.RowStride:][:z.N])
				}
			}
			k.Run(o...)
		}
	case pointwise:
		k := p.kernel(w.step(in.operands, parts))
		return func(_ *thread[T], o [][]T) { k.Run(o...) }
	case totalling:
		k := p.kernel(kernel.Product{M: 1, N: length, K: w.copies, A: kernel.Ref{Base: 2}, B: kernel.Ref{Base: 1, RowStride: in.operands[1].span}, Add: true})
		one := []T{1}
		return func(_ *thread[T], o [][]T) { k.Run(o[0], o[1], one) }
	case gathering:
		return func(t *thread[T], o [][]T) {
			chosen := 0
			if len(w.taps.patterns) > 1 {
				chosen = p.samples.Pattern(p.sample(t.task))
			}
			gatherRows(w.taps.patterns[chosen], t.tile*parts, parts, w.cols, o[0], o[1], first.adds)
		}
	case turning:
		return func(_ *thread[T], o [][]T) {
			for row := range w.rows {
				for col, value := range o[1][row*w.cols:][:w.cols] {
					o[0][col*w.rows+row] = value
				}
			}
		}
	case importing:
		return func(t *thread[T], o [][]T) { kernel.Convert(o[0], p.weights[w.first+t.tile*length:][:length]) }
	case exporting:
		return func(t *thread[T], o [][]T) {
			to := p.gradient[w.first+t.tile*length:][:length]
			if !w.again && p.first == 0 {
				kernel.Convert(to, o[0][:length])
				return
			}
			for i, value := range o[0][:length] {
				to[i] += float64(value)
			}
		}
	case loading:
		return func(t *thread[T], o [][]T) { p.samples.Load(p.sample(t.task), w.input, o[0][:first.size]) }
	}
	lengths := in.work.(judging).lengths
	return func(t *thread[T], o [][]T) {
		for i := range o {
			o[i] = o[i][:lengths[i%len(lengths)]]
		}
		if seeds := len(o) - len(lengths); p.first+t.task < p.count {
			p.samples.Judge(p.first+t.task, o[seeds:], o[:seeds])
		}
	}
}

// steps writes a product for the kernels. Those of dot products only add, so it also lists the results to clear first.
func (w product) steps(operands []operand, parts int) (steps []kernel.Step, zeros []kernel.Outer) {
	switch w.cut {
	case cutM:
		w.m, parts = w.m*parts, 1
	case cutK:
		w.k, parts = w.k*parts, 1
	}
	c, a, b, baseOfA, baseOfB := operands[0], operands[1], operands[2], 1, 2
	if w.n == 1 { // a single column is computed as a row, so that it fills the lanes
		a, b, baseOfA, baseOfB, w.m, w.n = b, a, baseOfB, baseOfA, 1, w.m
		a.turned, b.turned, a.stride = false, !b.turned, 0
	}
	for part := range parts {
		for repeat := range w.repeats {
			ref := func(base int, o operand) kernel.Ref {
				return kernel.Ref{Base: base, Offset: part*o.step + repeat*o.jump, RowStride: o.stride}
			}
			step := kernel.Product{M: w.m, N: w.n, K: w.k, A: ref(baseOfA, a), AColStride: 1, B: ref(baseOfB, b), C: ref(0, c), Add: c.adds || repeat > 0 && c.jump == 0}
			if a.turned {
				step.A.RowStride, step.AColStride = 1, a.stride
			}
			if !b.turned {
				steps = append(steps, step)
				continue
			}
			dots := kernel.Outer{M: w.m, N: w.n, K: w.k, A: []kernel.Ref{step.A}, B: []kernel.Ref{step.B}, C: step.C}
			if steps = append(steps, dots); !step.Add {
				zeros = append(zeros, dots)
			}
		}
	}
	return steps, zeros
}

func (w pointwise) step(operands []operand, rows int) kernel.Map {
	m := kernel.Map{Rows: rows, Cols: w.cols, Loads: map[sym.Expr]kernel.Ref{}}
	for i, e := range slices.Concat(w.values, w.leaves) {
		ref := kernel.Ref{Base: i, RowStride: operands[i].stride, Broadcast: operands[i].uniform}
		if i >= len(w.values) {
			m.Loads[e] = ref
			continue
		}
		if earlier := sym.Var(fmt.Sprintf("%%earlier%d", i)); operands[i].adds {
			m.Loads[earlier], e = ref, sym.Add(earlier, e)
		}
		m.Stores = append(m.Stores, kernel.Store{Value: e, To: ref})
	}
	return m
}
