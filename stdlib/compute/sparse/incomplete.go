package sparse

import (
	"math"
	"slices"
)

// incompleteLU is an LU factorisation that keeps to the matrix's own pattern. Its diagonal is stored inverted.
type incompleteLU struct {
	Matrix
	diagonal []int32
}

func newIncomplete(s *system) *incompleteLU {
	f := &incompleteLU{s.Matrix, s.diagonal}
	f.Values = slices.Clone(s.Values)
	for i := range f.N {
		cols, values := f.row(i)
		least := 1e-3 / reciprocal(largest(values))
		for k := 0; int(cols[k]) < i; k++ {
			above := f.diagonal[cols[k]]
			values[k] *= f.Values[above]
			for next, end := k+1, f.RowStart[cols[k]+1]; above+1 < end && next < len(cols); {
				switch col := f.Cols[above+1]; {
				case col < cols[next]:
					above++
				case col == cols[next]:
					values[next] -= values[k] * f.Values[above+1]
					fallthrough
				default:
					next++
				}
			}
		}
		pivot := &f.Values[f.diagonal[i]]
		*pivot = 1 / math.Copysign(max(math.Abs(*pivot), least), *pivot)
	}
	return f
}

func (f *incompleteLU) apply(z, r []float64) {
	for i, sum := range r {
		for k := f.RowStart[i]; k < f.diagonal[i]; k++ {
			sum -= f.Values[k] * z[f.Cols[k]]
		}
		z[i] = sum
	}
	for i := f.N - 1; i >= 0; i-- {
		sum := z[i]
		for k := f.diagonal[i] + 1; k < f.RowStart[i+1]; k++ {
			sum -= f.Values[k] * z[f.Cols[k]]
		}
		z[i] = sum * f.Values[f.diagonal[i]]
	}
}
