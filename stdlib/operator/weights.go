package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// maxWeights is the most weights that one operator may have.
const maxWeights = 100_000_000

// The deviations of an FNO's first weights, times the root of the number of their inputs.
const pointwiseSpread, spectralSpread = 0.6, 0.2

// arena hands out consecutive stretches of a buffer that is allocated later.
type arena int

func (a *arena) take(length int) (offset int) {
	offset, *a = int(*a), *a+arena(length)
	return offset
}

// dense locates a matrix that is applied at each point, and its bias.
type dense struct{ rows, cols, matrix, bias int }

// weightLayout says where each weight of an FNO lies in the one vector that holds them all.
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
	features := len(c.Inputs) + c.positionCount() + 1
	for i := range c.Axes {
		w.modes *= len(c.wavenumbers(i))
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
func (c *config) draw(seed int) ([]float64, error) {
	// A stretch of the weights is drawn with a deviation of spread over the root of fanIn.
	type stretch struct {
		from, length, fanIn int
		spread              float64
	}
	var stretches []stretch
	var count int
	if c.Architecture == DeepONet {
		w := c.deepLayout()
		for _, d := range slices.Concat(w.branch, w.trunk) {
			stretches = append(stretches, stretch{d.matrix, d.rows * d.cols, d.rows, 1})
		}
		// The sensors are scaled down instead, so that a step of Adam moves the first layer alike however many there are.
		stretches[0].fanIn = min(stretches[0].fanIn, c.Width)
		first := w.trunk[0]
		stretches, count = append(stretches, stretch{first.bias, first.cols, 1, 1}), w.total
	} else {
		w := c.layout()
		for _, d := range append([]dense{w.lift}, w.layers...) {
			stretches = append(stretches, stretch{d.matrix, d.rows * d.cols, d.rows, pointwiseSpread})
		}
		stretches, count = append(stretches, stretch{w.last.matrix, w.last.rows * w.last.cols, w.last.cols, pointwiseSpread},
			stretch{w.pointwise, w.total - w.pointwise, c.Width, spectralSpread}), w.total
	}
	if count > maxWeights {
		return nil, dsl.Errorf("model", "on this grid the model has %d weights, above the limit of %d. Make it smaller", count, maxWeights)
	}
	random, weights := seeded.New(seed, string(c.Architecture)), make([]float64, count)
	for _, s := range stretches {
		for i := range s.length {
			weights[s.from+i] = s.spread * (2*random.Float64() - 1) * math.Sqrt(3/float64(s.fanIn))
		}
	}
	return weights, nil
}

// positionCount is the number of features that positions gives.
func (c *config) positionCount() (count int) {
	for _, a := range c.Axes {
		if count++; a.Periodic {
			count++
		}
	}
	return count
}
