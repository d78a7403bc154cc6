package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The slices that the kernels of one sample run on.
const (
	inSample = iota
	inSpectra
	inScratch
	inWeights
	inTransposes
	inGradient
	inTables
)

// The slices that the kernels of one mode run on, after inSpectra and inScratch.
const (
	inMode = 0
	inGain = 3
)

// overhang is how far past its result kernel.Outer may reach.
const overhang = kernel.Pad

// plan lays out the memory of a network on one grid, and writes its kernels' steps.
// Hidden fields are points by channels, so that channels fill the vector lanes at any size of grid.
type plan struct {
	weightLayout
	width, depth, points, slotCount int

	sampleSize, scratchSize arena
	// In a sample: values[l] is the input of layers[l], and slopes[l] the derivative of the activation that gave it,
	// which the backward pass turns into the sensitivity to that activation's argument.
	values, slopes []kernel.Ref
	// In a sample, by channel and then by point: the features, the outputs, and the sensitivities to the outputs.
	features, outputs, seeds int
	// In the scratch: a layer's two branches, a spectrum in the making, and a mode's weights as one real matrix.
	local, global, block int
	partial              []int

	tables     []float64
	transforms []transform
}

// transform is a matrix in the tables that is applied to each of count blocks, whose rows have the length rest.
// It is followed by a copy that weighs each point by its cell.
type transform struct{ table, rows, cols, count, rest int }

func newPlan(c *config, data *samples) *plan {
	p := &plan{weightLayout: c.layout(), width: c.Width, depth: c.Depth, points: data.points}
	field := func(channels int) kernel.Ref {
		return kernel.Ref{Base: inSample, Offset: p.sampleSize.take(p.points * channels), RowStride: channels}
	}
	p.values, p.slopes = []kernel.Ref{field(p.width)}, []kernel.Ref{{}}
	for _, d := range p.layers {
		p.values, p.slopes = append(p.values, field(d.cols)), append(p.slopes, field(d.cols))
	}
	p.features, p.seeds, p.outputs = field(p.lift.rows).Offset, field(p.last.rows).Offset, field(p.last.rows).Offset
	p.sampleSize.take(overhang)
	p.local, p.global, p.block = p.scratchSize.take(p.points*p.last.cols), p.scratchSize.take(p.points*p.width), p.scratchSize.take(2*p.perMode)
	count, rest := 1, p.points*p.width
	for i, l := range data.lines {
		matrix, rows, cols := c.fourier(i, l)
		rest /= l.count
		p.transforms = append(p.transforms, transform{len(p.tables), rows, cols, count, rest})
		p.tables, p.partial = append(p.tables, matrix...), append(p.partial, p.scratchSize.take(count*rows*rest))
		for at, value := range matrix {
			p.tables = append(p.tables, value*c.Axes[i].cell(l, at%l.count))
		}
		count *= rows / 2
	}
	return p
}

// A sample has a spectrum for the input of each layer, then one that mixing writes, then one of sensitivities.
func (p *plan) mixed() int       { return p.depth }
func (p *plan) sensitive() int   { return p.depth + 1 }
func (p *plan) spectraSize() int { return p.spectrum(p.sensitive() + 1).Offset }

// spectrum locates a spectrum, with a row for each sample.
func (p *plan) spectrum(index int) kernel.Ref {
	size := p.modes * 2 * p.width
	return kernel.Ref{Base: inSpectra, Offset: index * size, RowStride: (p.depth + 2) * size}
}

func scratch(offset, cols int) kernel.Ref {
	return kernel.Ref{Base: inScratch, Offset: offset, RowStride: cols}
}

// direction is one of the four uses of the transform. The last two are the adjoints of the first two.
type direction struct{ inverse, weighed bool }

var (
	analysis      = direction{weighed: true}
	synthesis     = direction{inverse: true}
	backAnalysis  = direction{inverse: true, weighed: true}
	backSynthesis = direction{}
)

// transform goes from a field to a spectrum, one axis after another, or by the transposes the other way.
func (p *plan) transform(field kernel.Ref, spectrum int, way direction) (steps []kernel.Step) {
	from := field
	for i, t := range p.transforms {
		to := scratch(p.partial[i], 0)
		if i == len(p.transforms)-1 {
			to = p.spectrum(spectrum)
		}
		if way.weighed {
			t.table += t.rows * t.cols
		}
		for b := range t.count {
			points := kernel.Ref{Base: from.Base, Offset: from.Offset + b*t.cols*t.rest, RowStride: t.rest}
			waves := kernel.Ref{Base: to.Base, Offset: to.Offset + b*t.rows*t.rest, RowStride: t.rest}
			step := kernel.Product{M: t.rows, N: t.rest, K: t.cols, A: kernel.Ref{Base: inTables, Offset: t.table, RowStride: t.cols}, AColStride: 1, B: points, C: waves}
			if way.inverse {
				step.M, step.K, step.A.RowStride, step.AColStride, step.B, step.C = t.cols, t.rows, 1, t.cols, waves, points
			}
			steps = append(steps, step)
		}
		from = to
	}
	if way.inverse {
		slices.Reverse(steps)
	}
	return steps
}

// gelu is the usual approximation of the Gaussian error linear unit.
func gelu(z sym.Expr) sym.Expr {
	inner := sym.Mul(z, sym.Add(sym.Const(math.Sqrt(2/math.Pi)), sym.Scale(0.044715*math.Sqrt(2/math.Pi), sym.Square(z))))
	return sym.Mul(z, sym.Add(sym.Const(0.5), sym.Scale(0.5, sym.Tanh(inner))))
}

// activate stores a function of an argument, and its derivative.
func activate(f func(sym.Expr) sym.Expr, argument sym.Expr, value, slope kernel.Ref) []kernel.Store {
	z := sym.Var("z")
	return []kernel.Store{{Value: f(argument), To: value}, {Value: sym.Substitute(sym.Partial(f(z), z), map[sym.Expr]sym.Expr{z: argument}), To: slope}}
}

func (d dense) in(base int) kernel.Ref {
	return kernel.Ref{Base: base, Offset: d.matrix, RowStride: d.cols}
}

// branches starts a map over the sum of the local branch and, in a Fourier layer, the global one, which its steps make from the mixed spectrum.
func (p *plan) branches(layer, cols int, way direction) (steps []kernel.Step, join kernel.Map, sum sym.Expr) {
	sum = sym.Var("local")
	join = kernel.Map{Rows: p.points, Cols: cols, Loads: map[sym.Expr]kernel.Ref{sum: scratch(p.local, cols)}}
	if layer < p.depth {
		global := sym.Var("global")
		join.Loads[global] = scratch(p.global, cols)
		steps, sum = p.transform(join.Loads[global], p.mixed(), way), sym.Add(sum, global)
	}
	return steps, join, sum
}

// apply runs a layer whose spectrum has been mixed.
func (p *plan) apply(layer int) []kernel.Step {
	d, bias := p.layers[layer], sym.Var("bias")
	steps, join, sum := p.branches(layer, d.cols, synthesis)
	join.Loads[bias] = kernel.Ref{Base: inWeights, Offset: d.bias}
	join.Stores = activate(gelu, sym.Add(sum, bias), p.values[layer+1], p.slopes[layer+1])
	return append(steps, kernel.Product{M: p.points, N: d.cols, K: d.rows, A: p.values[layer], AColStride: 1, B: d.in(inWeights), C: scratch(p.local, d.cols)}, join)
}

// forwardSteps take a sample from one mixing to the next: to that of the given layer, or to the outputs, which start as their biases.
func (p *plan) forwardSteps(layer int) (steps []kernel.Step) {
	if layer == 0 {
		steps = []kernel.Step{kernel.Product{M: p.points, N: p.width, K: p.lift.rows, A: kernel.Ref{Offset: p.features, RowStride: 1}, AColStride: p.points, B: p.lift.in(inWeights), C: p.values[0]}}
	} else {
		steps = p.apply(layer - 1)
	}
	if layer < p.depth {
		return append(steps, p.transform(p.values[layer], layer, analysis)...)
	}
	return append(append(steps, p.apply(layer)...), kernel.Outer{M: p.last.rows, N: p.points, K: p.last.cols,
		A: []kernel.Ref{p.last.in(inWeights)}, B: []kernel.Ref{p.values[layer+1]}, C: kernel.Ref{Offset: p.outputs, RowStride: p.points}})
}

// pull takes the sensitivity to values[layer], in its branches, back through the activation, and gives the gradient of the weights before it.
func (p *plan) pull(layer int) []kernel.Step {
	steps, join, sum := p.branches(layer, p.values[layer].RowStride, backAnalysis)
	if layer == 0 {
		join.Stores = []kernel.Store{{Value: sum, To: scratch(p.local, p.width)}}
		return append(steps, join, kernel.Product{M: p.lift.rows, N: p.width, K: p.points, A: kernel.Ref{Offset: p.features, RowStride: p.points}, AColStride: 1, B: scratch(p.local, p.width), C: p.lift.in(inGradient)})
	}
	d, slope, sensitivity := p.layers[layer-1], sym.Var("slope"), p.slopes[layer]
	join.Loads[slope], join.Stores = sensitivity, []kernel.Store{{Value: sym.Mul(sum, slope), To: sensitivity}}
	ones := kernel.Ref{Offset: p.features + (p.lift.rows-1)*p.points}
	return append(steps, join,
		kernel.Product{M: d.rows, N: d.cols, K: p.points, A: kernel.Ref{Offset: p.values[layer-1].Offset, RowStride: 1}, AColStride: d.rows, B: sensitivity, C: d.in(inGradient)},
		kernel.Product{M: 1, N: d.cols, K: p.points, A: ones, B: sensitivity, C: kernel.Ref{Base: inGradient, Offset: d.bias}})
}

// backwardSteps are the adjoint of forwardSteps.
func (p *plan) backwardSteps(layer int) (steps []kernel.Step) {
	if last := p.last; layer == p.depth {
		steps = append([]kernel.Step{
			kernel.Product{M: last.rows, N: last.cols, K: p.points, A: kernel.Ref{Offset: p.seeds, RowStride: p.points}, AColStride: 1, B: p.values[layer+1], C: last.in(inGradient)},
			kernel.Product{M: p.points, N: last.cols, K: last.rows, A: kernel.Ref{Offset: p.seeds, RowStride: 1}, AColStride: p.points, B: last.in(inWeights), C: scratch(p.local, last.cols)},
		}, p.pull(layer+1)...)
	}
	d := p.layers[layer]
	steps = append(steps, kernel.Product{M: p.points, N: d.rows, K: d.cols, A: p.slopes[layer+1], AColStride: 1,
		B: kernel.Ref{Base: inTransposes, Offset: d.matrix, RowStride: d.rows}, C: scratch(p.local, d.rows)})
	if steps = append(steps, p.pull(layer)...); layer > 0 {
		steps = append(steps, p.transform(p.slopes[layer], p.sensitive(), backSynthesis)...)
	}
	return steps
}

// quarters pair a mode's complex matrix a + ib with the real one, [a b; -b a], that acts alike.
func (p *plan) quarters() (a, b kernel.Ref, block [4]kernel.Ref) {
	for i := range block {
		block[i] = scratch(p.block+i/2*p.perMode+i%2*p.width, 2*p.width)
	}
	return kernel.Ref{Base: inMode, RowStride: p.width}, kernel.Ref{Base: inMode, Offset: p.perMode / 2, RowStride: p.width}, block
}

// expand writes a mode's real matrix, times its gain.
func (p *plan) expand() kernel.Step {
	a, b, block := p.quarters()
	v := sym.Vars("a", "b", "gain")
	re, im := sym.Mul(v[2], v[0]), sym.Mul(v[2], v[1])
	return kernel.Map{Rows: p.width, Cols: p.width, Loads: map[sym.Expr]kernel.Ref{v[0]: a, v[1]: b, v[2]: {Base: inGain, Broadcast: true}},
		Stores: []kernel.Store{{Value: re, To: block[0]}, {Value: im, To: block[1]}, {Value: sym.Neg(im), To: block[2]}, {Value: re, To: block[3]}}}
}

// mixSteps multiply one mode of all the samples by its matrix.
func (p *plan) mixSteps(layer int) []kernel.Step {
	n := 2 * p.width
	return []kernel.Step{p.expand(), kernel.Product{M: p.slotCount, N: n, K: n, A: p.spectrum(layer), AColStride: 1, B: scratch(p.block, n), C: p.spectrum(p.mixed())}}
}

// unmixSteps are the adjoint of mixSteps. They leave the gradient of the mode's matrix in the place of the matrix.
func (p *plan) unmixSteps(layer int) []kernel.Step {
	n, input, sensitivity := 2*p.width, p.spectrum(layer), p.spectrum(p.sensitive())
	a, b, block := p.quarters()
	v := sym.Vars("q0", "q1", "q2", "q3", "gain")
	return []kernel.Step{p.expand(),
		kernel.Map{Rows: p.slotCount, Cols: n, Stores: []kernel.Store{{Value: sym.Zero, To: p.spectrum(p.mixed())}}},
		kernel.Outer{M: p.slotCount, N: n, K: n, A: []kernel.Ref{sensitivity}, B: []kernel.Ref{scratch(p.block, n)}, C: p.spectrum(p.mixed())},
		kernel.Product{M: n, N: n, K: p.slotCount, A: kernel.Ref{Base: inSpectra, Offset: input.Offset, RowStride: 1}, AColStride: input.RowStride, B: sensitivity, C: scratch(p.block, n)},
		kernel.Map{Rows: p.width, Cols: p.width, Loads: map[sym.Expr]kernel.Ref{v[0]: block[0], v[1]: block[1], v[2]: block[2], v[3]: block[3], v[4]: {Base: inGain, Broadcast: true}},
			Stores: []kernel.Store{{Value: sym.Mul(v[4], sym.Add(v[0], v[3])), To: a}, {Value: sym.Mul(v[4], sym.Sub(v[1], v[2])), To: b}}},
	}
}
