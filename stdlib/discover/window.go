package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// leastReach is how many points the narrowest window has on each side of its middle.
	leastReach = 4
	// exactness is the degree of the polynomials whose derivatives every window takes exactly.
	exactness = 2 * leastReach
	maxOrder  = 6
)

// style says what a window measures.
type style struct {
	// power is that of the bump (1 - s²)^power against which derivatives are integrated, or 0 for their values at the middle.
	power int
	// orders is the highest derivative, or -1 for just the part that no polynomial of lower degree than exactness has.
	orders int
}

var roughness = style{orders: -1}

// window has, for each order of derivative, weights for the points from first on.
type window struct {
	first   int
	weights [][]float64
}

// axis is the points along one dimension.
type axis struct {
	at   []float64
	made map[[4]int][]window
}

// windows places windows of a reach at every stride. It leaves out those that span a break in the record.
func (a *axis) windows(s style, reach, stride int) (windows []window) {
	key := [4]int{s.power, s.orders, reach, stride}
	if known, ok := a.made[key]; ok {
		return known
	}
	var last, steps []float64
	var weights [][]float64
	spare := len(a.at) - 2*reach - 1
	for first := spare % stride / 2; spare >= 0 && first <= spare; first += stride {
		at := a.at[first:][:2*reach+1]
		steps = floats.SubTo(slices.Grow(steps[:0], 2*reach)[:2*reach], at[1:], at[:2*reach])
		mean := math.Abs(at[2*reach]-at[0]) / float64(2*reach)
		if floats.Norm(steps, math.Inf(1)) > max(2.5, float64(reach)/3)*mean {
			continue
		}
		if last == nil || floats.Distance(steps, last, math.Inf(1)) > 1e-9*mean {
			weights, last = s.weigh(at), slices.Clone(steps)
		}
		if weights != nil {
			windows = append(windows, window{first, weights})
		}
	}
	if a.made == nil {
		a.made = map[[4]int][]window{}
	}
	a.made[key] = windows
	return windows
}

// weigh finds weights of the form bump times polynomial that take each derivative of any polynomial up to exactness
// without error. On a fine, even grid they are the bump's own derivatives; on a coarse or uneven one they stay consistent.
func (s style) weigh(at []float64) (weights [][]float64) {
	const size = exactness + 1
	n := len(at)
	middle, half := (at[0]+at[n-1])/2, (at[n-1]-at[0])/2*float64(n+1)/float64(n-1)
	if s.power == 0 {
		middle = at[n/2]
	}
	// sums has the moments of the envelope, and moments those of what the derivatives are measured against.
	var sums [2 * size]float64
	var moments [size]float64
	places, envelope := make([]float64, n), make([]float64, n)
	for i := range at {
		places[i] = (at[i] - middle) / half
		bump, width := 1-places[i]*places[i], math.Abs(at[min(i+1, n-1)]-at[max(i-1, 0)])/float64(min(i+1, n-1)-max(i-1, 0))/math.Abs(half)
		against := 0.0
		if envelope[i] = 1; s.power > 0 {
			envelope[i], against = width*math.Pow(bump, float64(max(s.power-leastReach, 1))), width*math.Pow(bump, float64(s.power))
		} else if i == n/2 {
			against = 1
		}
		for q, power := 0, 1.0; q < len(sums); q, power = q+1, power*places[i] {
			if sums[q] += envelope[i] * power; q < size {
				moments[q] += against * power
			}
		}
	}
	gram := mat.NewSymDense(size, nil)
	for q := range size {
		for r := q; r < size; r++ {
			gram.SetSym(q, r, sums[q+r])
		}
	}
	var factor mat.Cholesky
	if !factor.Factorize(gram) {
		return nil
	}
	wanted := moments
	if floats.Scale(1/moments[0], wanted[:]); s == roughness {
		wanted = [size]float64{exactness: 1}
	}
	for range max(s.orders, 0) + 1 {
		var polynomial mat.VecDense
		if factor.SolveVecTo(&polynomial, mat.NewVecDense(size, wanted[:])) != nil {
			return nil
		}
		row := make([]float64, n)
		for i := range row {
			for q := exactness; q >= 0; q-- {
				row[i] = row[i]*places[i] + polynomial.AtVec(q)
			}
		}
		if floats.Mul(row, envelope); s == roughness {
			floats.Scale(1/floats.Norm(row, 2), row)
		}
		weights = append(weights, row)
		for q := exactness; q > 0; q-- { // the next derivative of s^q is q s^(q-1) / half
			wanted[q] = float64(q) * wanted[q-1] / half
		}
		wanted[0] = 0
	}
	return weights
}

// convolve takes one order of derivative through each window along an axis, and gives the new shape too.
func convolve(values []float64, shape []int, along int, windows []window, order int) ([]float64, []int) {
	outer, inner := 1, 1
	for j, length := range shape {
		if j < along {
			outer *= length
		} else if j > along {
			inner *= length
		}
	}
	out := make([]float64, outer*len(windows)*inner)
	for o := range outer {
		for w, window := range windows {
			from, into, weights := values[(o*shape[along]+window.first)*inner:], out[(o*len(windows)+w)*inner:][:inner], window.weights[order]
			if inner == 1 {
				into[0] = floats.Dot(weights, from[:len(weights)])
				continue
			}
			for i, weight := range weights {
				floats.AddScaled(into, weight, from[i*inner:][:inner])
			}
		}
	}
	shape = slices.Clone(shape)
	shape[along] = len(windows)
	return out, shape
}
