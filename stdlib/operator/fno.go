package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// spectralSpread is the deviation of a mode's first weights, times the root of the width.
const spectralSpread = 0.2

// modesAlong is how many wavenumbers, or wavelets, are kept along one of a number of axes.
func (c *config) modesAlong(a axis, index, axes int) int {
	modes, resolved := min(max(a.Points/3, 2), [mostAxes]int{16, 12, 6}[axes-1]), int(math.Ceil(float64(a.Points)*a.period()/2))
	if c.Architecture == Wavelet {
		modes, resolved = min(max(2*a.Points/3, 2), [mostAxes]int{32, 16, 8}[axes-1]), max(a.Points, 1)
	}
	if len(c.Modes) > 0 {
		modes = c.Modes[index%len(c.Modes)]
	}
	if modes = min(modes, resolved); c.Architecture == Wavelet {
		return 1 << int(math.Log2(float64(modes)))
	}
	return modes
}

// axisBasis is the functions that are kept along an axis.
type axisBasis struct {
	// table has a column for each point, and parts rows for each function. The columns of complex points are interleaved.
	table       []float64
	parts, cols int
	// frequencies say how fast each function varies, the fastest by about four.
	frequencies []float64
}

// transform is a truncated change of basis, as a matrix for each axis.
type transform struct {
	analyses, syntheses []sym.Expr
	// blocks counts the points of the axes before each.
	blocks []int
	// gains has a row for each part of each mode.
	gains sym.Expr
	modes int
}

// transformOf joins the bases of the axes. Its gains are a cell's volume, which makes the transform an integral, and fall
// with the square of the frequency, so that training finds smooth kernels first and overfits less.
func (n *network) transformOf(basisOf func(axis int, l line) axisBasis) (t transform) {
	squares, volume, blocks, parts := []float64{0}, 2.0, 1, 1
	for i, l := range n.data.lines {
		b := basisOf(i, l)
		rows := len(b.table) / b.cols
		weighed, turned := make([]float64, len(b.table)), make([]float64, len(b.table))
		for at, value := range b.table {
			weighed[at], turned[at%b.cols*rows+at/b.cols] = value*n.Axes[i].cell(l, at%b.cols*l.count/b.cols), value
		}
		t.analyses, t.syntheses, t.blocks = append(t.analyses, n.Constant(b.cols, weighed)), append(t.syntheses, n.Constant(rows, turned)), append(t.blocks, blocks)
		var next []float64
		for _, square := range squares {
			for _, frequency := range b.frequencies {
				next = append(next, square+frequency*frequency)
			}
		}
		squares, volume, blocks, parts = next, volume*math.Abs(l.step), blocks*l.count, b.parts
	}
	for i, square := range squares {
		squares[i] = volume / (1 + square)
	}
	t.gains, t.modes = n.Constant(1, slices.Repeat(squares, parts)), len(squares)
	return t
}

// integralOperator is layers that each add a pointwise map to a mixing of the channels of each mode. The last axis is
// transformed first and restored last, so that each line of the grid goes through a layer while it is in cache.
func (n *network) integralOperator(inputs []sym.Expr, t transform, mix func(modes sym.Expr, weights func() sym.Expr) sym.Expr) []sym.Expr {
	h, last := n.lift(n.data.lines, inputs), len(t.blocks)-1
	for range n.Depth {
		modes := h
		for i, matrix := range slices.Backward(t.analyses) {
			modes = n.Sum(field.Along(matrix, modes, t.blocks[i]))
		}
		modes = mix(sym.Mul(t.gains, modes), func() sym.Expr {
			return n.Weights(t.modes*n.Width, n.Width, spectralSpread/math.Sqrt(float64(n.Width)))
		})
		for i, matrix := range t.syntheses[:last] {
			modes = n.Sum(field.Along(matrix, modes, t.blocks[i]))
		}
		h = gelu(n.biased(append(n.pointwise(n.Width, pointwiseSpread, h), field.Along(t.syntheses[last], modes, t.blocks[last]))...))
	}
	return n.project(h)
}

func (n *network) fourierOperator(inputs []sym.Expr) []sym.Expr {
	timesI := n.Constant(2, []float64{0, -1, 1, 0})
	return n.integralOperator(inputs, once(n, func() transform { return n.transformOf(n.fourier) }, "transform"), func(modes sym.Expr, weights func() sym.Expr) sym.Expr {
		return n.Sum(field.Mix(modes, weights()), field.Mix(n.Sum(field.Along(timesI, modes, 1)), weights()))
	})
}

// fourier has the real parts of the waves along an axis, then the imaginary ones. A real field's spectrum is symmetric, so the
// last axis, whose points are real, needs no negative wavenumbers. Waves too short for the points get zeros.
func (c *config) fourier(axis int, l line) axisBasis {
	a, lowest, parts := c.Axes[axis], 1-c.Axes[axis].Modes, 2
	if axis == len(c.Axes)-1 {
		lowest, parts = 0, 1
	}
	kept, cols := a.Modes-lowest, l.count*parts
	b := axisBasis{table: make([]float64, 2*kept*cols), parts: 2, cols: cols}
	for row := range kept {
		k := float64(lowest + row)
		if b.frequencies = append(b.frequencies, k/max(1, float64(a.Modes-1)/4)); math.Abs(k/a.period()*l.step) >= 0.5 {
			continue
		}
		re, im := b.table[row*cols:], b.table[(kept+row)*cols:]
		for i := range l.count {
			if im[i*parts], re[i*parts] = math.Sincos(-2 * math.Pi * k / a.period() * l.at(i)); parts == 2 {
				re[2*i+1], im[2*i+1] = -im[2*i], re[2*i]
			}
		}
	}
	return b
}
