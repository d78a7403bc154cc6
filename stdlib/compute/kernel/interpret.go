package kernel

import (
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// interpret gives the steps' meaning in the plainest way. It computes in
// float64 with Go's own mathematical functions, and rounds when it stores.
func interpret[T Float](steps []Step) func([MaxBases][]T) {
	runs := make([]func([MaxBases][]T), len(steps))
	for i, step := range steps {
		switch step := step.(type) {
		case Map:
			runs[i] = interpretMap[T](step)
		case Product:
			runs[i] = func(bases [MaxBases][]T) { interpretProduct(step, bases) }
		case Outer:
			runs[i] = func(bases [MaxBases][]T) { interpretOuter(step, bases) }
		}
	}
	return func(bases [MaxBases][]T) {
		for _, run := range runs {
			run(bases)
		}
	}
}

func interpretMap[T Float](m Map) func([MaxBases][]T) {
	loaded := slices.Collect(maps.Keys(m.Loads))
	refs, point := make([]Ref, len(loaded)), make([]float64, len(loaded))
	for i, e := range loaded {
		refs[i] = m.Loads[e]
	}
	tape := sym.NewTape(loaded, m.values()...)
	return func(bases [MaxBases][]T) {
		for row := range m.Rows {
			for col := range m.Cols {
				for i, ref := range refs {
					point[i] = float64(bases[ref.Base][ref.at(row, col)])
				}
				for i, value := range tape.Eval(point...) {
					if to := m.Stores[i].To; m.Stores[i].Sum {
						bases[to.Base][to.at(row, col%Pad)] += T(value)
					} else {
						bases[to.Base][to.at(row, col)] = T(value)
					}
				}
			}
		}
	}
}

func interpretProduct[T Float](p Product, bases [MaxBases][]T) {
	a, b, c := bases[p.A.Base], bases[p.B.Base], bases[p.C.Base]
	for i := range p.M {
		row := c[p.C.at(i, 0):][:p.N]
		if !p.Add {
			clear(row)
		}
		for k := range p.K {
			factor := a[p.A.at(i, k*p.AColStride)]
			for j, value := range b[p.B.at(k, 0):][:p.N] {
				row[j] += factor * value
			}
		}
	}
}

func interpretOuter[T Float](o Outer, bases [MaxBases][]T) {
	for term, a := range o.A {
		b := o.B[term]
		for i := range o.M {
			left := bases[a.Base][a.at(i, 0):][:o.K]
			for j := range o.N {
				var sum T
				for k, value := range bases[b.Base][b.at(j, 0):][:o.K] {
					sum += left[k] * value
				}
				bases[o.C.Base][o.C.at(i, j)] += sum
			}
		}
	}
}
