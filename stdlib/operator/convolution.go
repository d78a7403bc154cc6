package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// halo is a grid with one more point at each end of each axis, on which a neighbour is always the same number of rows away.
type halo struct {
	pad, crop *field.Sparse
	// shifts locate the neighbours, from the first, and span is the number of rows that all of them reach.
	shifts []int
	span   int
}

func (c *config) haloOf(lines []line) halo {
	var pads alongAxes
	shifts, inner := []int{0}, []int{0}
	spread := func(starts []int, count, length int) (all []int) {
		for _, start := range starts {
			for i := range count {
				all = append(all, start*length+i)
			}
		}
		return all
	}
	for i, l := range lines {
		m := axisMap{rows: l.count + 2, points: l.count}
		for row := range m.rows {
			if c.Axes[i].Periodic || row > 0 && row <= l.count {
				m.taps = append(m.taps, field.Tap{To: row, From: wrapped(row-1, l.count), Weight: 1})
			}
		}
		pads, shifts, inner = append(pads, m), spread(shifts, 3, m.rows), spread(inner, l.count, m.rows)
	}
	span := slices.Max(inner) + 1
	return halo{pads.sparse(), field.Picks(inner, span), shifts, span}
}

// convolve is a convolution, three points wide along each axis, of some tensors as if side by side.
func (n *network) convolve(lines []line, cols int, tensors ...sym.Expr) sym.Expr {
	h := once(n, func() halo { return n.haloOf(lines) }, "halo", lines)
	var neighbours []sym.Expr
	for _, x := range tensors {
		for _, shift := range h.shifts {
			neighbours = append(neighbours, n.Rows(n.Sum(field.Gather(h.pad, x)), shift, h.span))
		}
	}
	// Adam moves every weight alike, so the sum is scaled down instead of the weights.
	shrink := 1 / math.Sqrt(float64(len(h.shifts)))
	sum := n.Sum(field.Gather(h.crop, n.Sum(n.pointwise(cols, 1.2/shrink, neighbours...)...)))
	return sym.Add(sym.Scale(shrink, sum), n.Weights(1, cols, 0))
}

// halved is a grid over the same cells with half the points, along each axis that has enough.
func halved(lines []line) []line {
	lines = slices.Clone(lines)
	for i, l := range lines {
		if count := (l.count + 1) / 2; count >= 2 {
			step := l.step * float64(l.count) / float64(count)
			lines[i] = line{count, l.first + (step-l.step)/2, step}
		}
	}
	return lines
}

func (n *network) uNet(inputs []sym.Expr) []sym.Expr {
	lines := n.firstLines()
	h := n.level(lines, n.Width, n.Depth, n.lift(lines, n.regrid(n.data.lines, lines, inputs...)))
	return n.regrid(lines, n.data.lines, n.project(h)...)
}

// level is a U-Net from one grid down.
func (n *network) level(lines []line, cols, depth int, h sym.Expr) sym.Expr {
	block := func(tensors ...sym.Expr) sym.Expr {
		return gelu(n.convolve(lines, cols, gelu(n.convolve(lines, cols, tensors...))))
	}
	coarse := halved(lines)
	if h = block(h); depth == 1 || slices.Equal(coarse, lines) {
		return h
	}
	below := n.level(coarse, 2*cols, depth-1, n.regrid(lines, coarse, h)[0])
	return block(h, n.regrid(coarse, lines, n.Sum(n.pointwise(cols, 1, below)...))[0])
}

func (n *network) convLSTM(inputs []sym.Expr) []sym.Expr {
	lines := n.firstLines()
	x := n.lift(lines, n.regrid(n.data.lines, lines, inputs...))
	empty := func(int) ([]float64, scaler) { return nil, scaler{} }
	for range n.Depth {
		hidden, leaveHidden := n.recall(pointsOn(lines), n.Width, empty)
		cell, leaveCell := n.recall(pointsOn(lines), n.Width, empty)
		gate := func() sym.Expr { return n.convolve(lines, n.Width, x, hidden) }
		// The gate that forgets starts mostly open.
		kept := n.Keep(sym.Mul(sym.Sigmoid(sym.Add(gate(), sym.One)), cell))
		cell = leaveCell(sym.Add(kept, sym.Mul(sym.Sigmoid(gate()), sym.Tanh(gate()))))
		x = leaveHidden(sym.Mul(sym.Sigmoid(gate()), sym.Tanh(cell)))
	}
	return n.regrid(lines, n.data.lines, n.project(x)...)
}
