package operator

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// smallestNorm is the least share of the mean norm that a sample's error is divided by, so that a field of zeros does not swamp the rest.
const smallestNorm = 0.01

// norm is the L2 norm of a field or, with slopes, the H1 norm on a domain whose sides have the length one. It skips gaps.
type norm struct {
	axes   []axis
	data   *samples
	slopes bool
	// ofTargets holds the norm of each output in each frame.
	ofTargets [][]float64
}

func newNorm(axes []axis, data *samples, slopes bool) *norm {
	n, ignored := &norm{axes: axes, data: data, slopes: slopes}, make([]float64, data.points)
	for _, target := range data.targets {
		norms := make([]float64, len(target)/data.points)
		for frame := range norms {
			norms[frame] = n.of(data.field(target, frame), ignored)
		}
		least := smallestNorm * floats.Sum(norms) / float64(len(norms))
		if least == 0 {
			least = math.Sqrt(float64(data.points))
		}
		for frame := range norms {
			norms[frame] = max(norms[frame], least)
		}
		n.ofTargets = append(n.ofTargets, norms)
	}
	return n
}

// of gives the norm, and writes the gradient of half its square.
func (n *norm) of(field, gradient []float64) float64 {
	var square float64
	for i, value := range field {
		if gradient[i] = 0; !math.IsNaN(value) {
			square, gradient[i] = square+value*value, value
		}
	}
	if !n.slopes {
		return math.Sqrt(square)
	}
	stride := len(field)
	for a, l := range n.data.lines {
		block, weight := stride, 1/(l.step*l.step)
		stride /= l.count
		// differences takes the points from first up to last, each with the point that lies ahead of it by a distance.
		differences := func(first, last, ahead int) {
			for i := first; i < last; i++ {
				if rise := field[i+ahead] - field[i]; !math.IsNaN(rise) {
					square += weight * rise * rise
					gradient[i+ahead] += weight * rise
					gradient[i] -= weight * rise
				}
			}
		}
		for start := 0; start < len(field); start += block {
			if differences(start, start+block-stride, stride); n.axes[a].Periodic {
				differences(start, start+stride, block-stride)
			}
		}
	}
	return math.Sqrt(square)
}
