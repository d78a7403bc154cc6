package spectral

import (
	"math/cmplx"
	"slices"
)

// operator is a small matrix for each mode and lane. It acts on spectra that lie one after another.
type operator struct {
	rows, cols, size int
	// entries is nil where the matrices are all zero.
	entries [][]complex128
	// tangents are its derivatives with respect to the unknowns, by their positions. They are made only for a reverse sweep.
	tangents map[int]*operator
}

func newOperator(rows, cols, size int) *operator {
	return &operator{rows: rows, cols: cols, size: size, entries: make([][]complex128, rows*cols)}
}

func (o *operator) set(row, col, at int, value complex128) {
	entry := &o.entries[row*o.cols+col]
	if *entry == nil && value != 0 {
		*entry = make([]complex128, o.size)
	}
	if *entry != nil {
		(*entry)[at] = value
	}
}

func (o *operator) get(row, col, at int) complex128 {
	if entry := o.entries[row*o.cols+col]; entry != nil {
		return entry[at]
	}
	return 0
}

// add adds the operator's product with in to out.
func (o *operator) add(out, in []complex128) {
	for i, entry := range o.entries {
		out, in := out[i/o.cols*o.size:][:len(entry)], in[i%o.cols*o.size:][:len(entry)]
		for at, factor := range entry {
			out[at] += factor * in[at]
		}
	}
}

// pull is add in reverse: it adds the sensitivities to in and to the unknowns, given that to out.
// The entries of a spectrum from implied on count twice, since they stand for their mirror images too.
func (o *operator) pull(toIn, toOut, in []complex128, implied int, gradient []float64) {
	for i, entry := range o.entries {
		toOut, toIn := toOut[i/o.cols*o.size:][:len(entry)], toIn[i%o.cols*o.size:][:len(entry)]
		for at, factor := range entry {
			toIn[at] += cmplx.Conj(factor) * toOut[at]
		}
	}
	for unknown, tangent := range o.tangents {
		for i, entry := range tangent.entries {
			toOut, in, sum := toOut[i/o.cols*o.size:][:len(entry)], in[i%o.cols*o.size:][:len(entry)], 0.0
			for at, factor := range entry {
				change := real(cmplx.Conj(toOut[at]) * factor * in[at])
				if sum += change; at >= implied {
					sum += change
				}
			}
			gradient[unknown] += sum
		}
	}
}

// nudge is a small change in one unknown, each way.
type nudge struct {
	unknown  int
	width    float64
	up, down *linearPart
}

// differentiate gives operators their tangents, by central differences of the smooth function that builds them.
func differentiate(operators []*operator, nudges []nudge, build func(*linearPart) []*operator) {
	for _, o := range operators {
		o.tangents = map[int]*operator{}
	}
	for _, n := range nudges {
		up, down := build(n.up), build(n.down)
		for i, o := range operators {
			tangent := newOperator(o.rows, o.cols, o.size)
			for entry := range o.entries {
				if slices.Equal(up[i].entries[entry], down[i].entries[entry]) {
					continue
				}
				row, col := entry/o.cols, entry%o.cols
				for at := range o.size {
					tangent.set(row, col, at, (up[i].get(row, col, at)-down[i].get(row, col, at))*complex(1/n.width, 0))
				}
			}
			o.tangents[n.unknown] = tangent
		}
	}
}
