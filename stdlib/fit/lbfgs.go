package fit

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

const lbfgsMemory = 50

// lbfgs is the limited-memory BFGS estimate. It costs memory and time in proportion to the parameters.
type lbfgs struct {
	// S and Y are the latest steps and changes of gradient, oldest first, and YS their dot products.
	S, Y [][]float64
	YS   []float64
	// Scale is the estimate before any of them.
	Scale float64
}

func (l *lbfgs) reset() { *l = lbfgs{Scale: 1} }

func (l *lbfgs) learn(pool *compute.Pool, product, gradient []float64, last move) error {
	l.remember(last)
	return l.apply(pool, product, gradient)
}

func (l *lbfgs) remember(last move) {
	var s, y []float64
	if len(l.S) == lbfgsMemory {
		s, y = l.S[0][:0], l.Y[0][:0]
		l.S, l.Y, l.YS = slices.Delete(l.S, 0, 1), slices.Delete(l.Y, 0, 1), slices.Delete(l.YS, 0, 1)
	}
	ys := floats.Dot(last.y, last.s)
	l.S, l.Y, l.YS = append(l.S, append(s, last.s...)), append(l.Y, append(y, last.y...)), append(l.YS, ys)
	l.Scale = ys / floats.Dot(last.y, last.y)
}

func (l *lbfgs) apply(_ *compute.Pool, product, gradient []float64) error {
	l.around(product, gradient, func(x []float64) { floats.Scale(l.Scale, x) })
	return nil
}

// around is the two-loop recursion, about a first estimate that multiplies a vector in place.
func (l *lbfgs) around(product, gradient []float64, first func([]float64)) {
	var weights [lbfgsMemory]float64
	copy(product, gradient)
	for i, s := range slices.Backward(l.S) {
		weights[i] = floats.Dot(s, product) / l.YS[i]
		floats.AddScaled(product, -weights[i], l.Y[i])
	}
	first(product)
	for i, s := range l.S {
		floats.AddScaled(product, weights[i]-floats.Dot(l.Y[i], product)/l.YS[i], s)
	}
}
