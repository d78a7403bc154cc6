package operator

import (
	"math"

	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// maxWeights is the most weights that one operator may have.
const maxWeights = 100_000_000

// The deviations of the first weights, times the root of the number of their inputs.
const pointwiseSpread, spectralSpread = 0.6, 0.2

// arena hands out consecutive stretches of a buffer that is allocated later.
type arena int

func (a *arena) take(length int) (offset int) {
	offset, *a = int(*a), *a+arena(length)
	return offset
}

// dense locates a matrix that is applied at each point, and its bias.
type dense struct{ rows, cols, matrix, bias int }

// weightLayout says where each weight lies in the one vector that holds them all.
type weightLayout struct {
	// lift has a row for each input, each feature of position, and a constant.
	lift dense
	// layers are the pointwise parts of the Fourier layers, then the hidden layer of the projection.
	layers []dense
	// last has a row and a bias for each output.
	last dense
	// pointwise counts all of the above. After them, each mode of each layer has a real and an imaginary matrix.
	pointwise, modes, perMode, total int
}

func (c *config) layout() weightLayout {
	var all arena
	w := weightLayout{modes: 1, perMode: 2 * c.Width * c.Width}
	features := len(c.Inputs) + len(c.Axes) + 1
	for i, a := range c.Axes {
		if w.modes *= len(c.wavenumbers(i)); a.Periodic {
			features++
		}
	}
	w.lift = dense{rows: features, cols: c.Width, matrix: all.take(features * c.Width)}
	for range c.Depth {
		w.layers = append(w.layers, dense{c.Width, c.Width, all.take(c.Width * c.Width), all.take(c.Width)})
	}
	hidden := 2 * c.Width
	w.layers = append(w.layers, dense{c.Width, hidden, all.take(c.Width * hidden), all.take(hidden)})
	w.last = dense{len(c.Outputs), hidden, all.take(len(c.Outputs) * hidden), all.take(len(c.Outputs))}
	w.pointwise, w.total = int(all), int(all)+c.Depth*w.modes*w.perMode
	return w
}

// mode is the part of a vector like the weights that belongs to one mode of a layer.
func (w *weightLayout) mode(vector []float64, layer, mode int) []float64 {
	return vector[w.pointwise+(layer*w.modes+mode)*w.perMode:][:w.perMode]
}

// draw gives the first weights.
func (w *weightLayout) draw(seed int) []float64 {
	random, weights := seeded.New(seed, "fno"), make([]float64, w.total)
	fill := func(part []float64, fanIn int, spread float64) {
		for i := range part {
			part[i] = spread * (2*random.Float64() - 1) * math.Sqrt(3/float64(fanIn))
		}
	}
	for _, d := range append([]dense{w.lift}, w.layers...) {
		fill(weights[d.matrix:][:d.rows*d.cols], d.rows, pointwiseSpread)
	}
	fill(weights[w.last.matrix:w.last.bias], w.last.cols, pointwiseSpread)
	fill(weights[w.pointwise:], w.lift.cols, spectralSpread)
	return weights
}
