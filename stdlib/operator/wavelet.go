package operator

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// daubechies is the low-pass filter of Daubechies' wavelet with four vanishing moments.
var daubechies = [...]float64{0.2303778133088964, 0.7148465705529154, 0.6308807679298587, -0.0279837694168599,
	-0.1870348117190931, 0.0308413818355607, 0.0328830116668852, -0.0105974017850690}

// refinement is at how many places the finest wavelet is worked out, for each of its shifts.
const refinement = 32

func (n *network) waveletOperator(inputs []sym.Expr) []sym.Expr {
	return n.integralOperator(inputs, once(n, func() transform { return n.transformOf(n.wavelets) }, "transform"), func(modes sym.Expr, weights func() sym.Expr) sym.Expr {
		return n.Sum(field.Mix(modes, weights()))
	})
}

// wavelet samples a period of one function of the periodic basis, with a mean square of one. They are
// numbered from the constant on, each level having as many as all before it.
func wavelet(index, places int) []float64 {
	values, detail := []float64{1}, index > 0
	if detail {
		level := 1 << (bits.Len(uint(index)) - 1)
		values = make([]float64, level)
		values[index-level] = 1
	}
	for ; len(values) < places; detail = false {
		finer := make([]float64, 2*len(values))
		for k, tap := range daubechies {
			if detail {
				tap = float64(1-k%2*2) * daubechies[len(daubechies)-1-k]
			}
			for i, value := range values {
				finer[(2*i+k)%len(finer)] += tap * value
			}
		}
		values = finer
	}
	floats.Scale(math.Sqrt(float64(places)), values)
	return values
}

// wavelets has the mean of each over each point's cell, so that they are the same functions on any grid.
func (c *config) wavelets(axis int, l line) axisBasis {
	a := c.Axes[axis]
	b, places := axisBasis{parts: 1, cols: l.count}, a.Modes*refinement
	for index := range a.Modes {
		values := wavelet(index, places)
		sums := floats.CumSum(make([]float64, places), values)
		integral := func(x float64) float64 {
			at := x / a.period() * float64(places)
			cell := math.Floor(at)
			i := wrapped(int(cell), places)
			return (math.Floor(cell/float64(places))*sums[places-1] + sums[i] - (cell+1-at)*values[i]) * a.period() / float64(places)
		}
		for i := range l.count {
			b.table = append(b.table, (integral(l.at(i)+l.step/2)-integral(l.at(i)-l.step/2))/l.step)
		}
		b.frequencies = append(b.frequencies, float64(int(1)<<bits.Len(uint(index))/2)/max(2, float64(a.Modes)/4))
	}
	return b
}
