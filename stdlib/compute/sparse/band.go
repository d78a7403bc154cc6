package sparse

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// tinyPivot is the size, in a row scaled to one, below which a pivot is taken for the rounding of a singular matrix.
const tinyPivot = 1e-14

// band is an LU factorisation with row pivoting, for matrices whose entries lie near the diagonal.
type band struct {
	n, lower, upper int
	// folded interleaves the two halves of the unknowns, which brings the ends of a periodic line together.
	folded bool
	// rows holds columns i-lower to i+lower+upper of each row i.
	rows        []float64
	pivots      []int32
	scale, work []float64
}

// newBand measures the band, giving up with nil once it is wider on either side than the limit.
func newBand(a *Matrix, limit int) (best *band) {
	for _, folded := range []bool{false, true} {
		b := &band{n: a.N, folded: folded}
		for i := 0; i < a.N && max(b.lower, b.upper) <= limit; i++ {
			cols, _ := a.row(i)
			for _, j := range cols {
				distance := b.place(int(j)) - b.place(i)
				b.lower, b.upper = max(b.lower, -distance), max(b.upper, distance)
			}
		}
		if width := max(b.lower, b.upper); width <= limit {
			best, limit = b, width-1
		}
	}
	return best
}

func (b *band) place(i int) int {
	switch {
	case !b.folded:
		return i
	case 2*i < b.n:
		return 2 * i
	}
	return 2*(b.n-1-i) + 1
}

func (b *band) index(i, j int) int { return i*(2*b.lower+b.upper) + j + b.lower }

func (b *band) factor(a *Matrix) {
	n := b.n
	b.rows, b.pivots = sized(b.rows, n*(2*b.lower+b.upper+1)), sized(b.pivots, n)
	b.scale, b.work = sized(b.scale, n), sized(b.work, n)
	clear(b.rows)
	for i := range n {
		cols, values := a.row(i)
		b.scale[i] = reciprocal(largest(values))
		for k, j := range cols {
			b.rows[b.index(b.place(i), b.place(int(j)))] = values[k] * b.scale[i]
		}
	}
	end := 0 // of the columns that pivoting has filled
	for k := range n {
		last, pivot := min(n-1, k+b.lower), k
		for i := k + 1; i <= last; i++ {
			if math.Abs(b.rows[b.index(i, k)]) > math.Abs(b.rows[b.index(pivot, k)]) {
				pivot = i
			}
		}
		b.pivots[k], end = int32(pivot), max(end, min(n, pivot+b.upper+1))
		top := b.rows[b.index(k, k):b.index(k, end)]
		if pivot != k {
			other := b.rows[b.index(pivot, k):]
			for j := range top {
				top[j], other[j] = other[j], top[j]
			}
		}
		if math.Abs(top[0]) < tinyPivot {
			top[0] = 1
		}
		top[0] = 1 / top[0]
		for i := k + 1; i <= last; i++ {
			row := b.rows[b.index(i, k):b.index(i, end)]
			if row[0] *= top[0]; row[0] != 0 {
				floats.AddScaled(row[1:], -row[0], top[1:])
			}
		}
	}
}

func (b *band) apply(z, r []float64) {
	n, y := b.n, b.work
	for i, v := range r {
		y[b.place(i)] = v * b.scale[i]
	}
	for k, pivot := range b.pivots {
		y[k], y[pivot] = y[pivot], y[k]
		for i, v := k+1, y[k]; i < min(n, k+b.lower+1); i++ {
			y[i] -= b.rows[b.index(i, k)] * v
		}
	}
	for k := n - 1; k >= 0; k-- {
		row := b.rows[b.index(k, k):b.index(k, min(n, k+b.lower+b.upper+1))]
		sum := y[k]
		for j := len(row) - 1; j > 0; j-- {
			sum -= row[j] * y[k+j]
		}
		y[k] = sum * row[0]
	}
	for i := range z {
		z[i] = y[b.place(i)]
	}
}

// reciprocal leaves empty rows unscaled.
func reciprocal(size float64) float64 {
	if size == 0 {
		return 1
	}
	return 1 / size
}
