package operator

import (
	"errors"
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The trunk's points are cut into tiles for the threads: at most mostTiles, of at least leastTile points.
const leastTile, mostTiles = 256, 64

// deepLayout says where each weight of a DeepONet lies: the branch's, the trunk's, then a bias for each output.
type deepLayout struct {
	branch, trunk        []dense
	sensors, bias, total int
}

func (c *config) deepLayout() deepLayout {
	var all arena
	w := deepLayout{sensors: 1}
	for _, a := range c.Axes {
		w.sensors *= a.Points
	}
	stack := func(inputs, outputs int) (layers []dense) {
		for i := range c.Depth {
			cols := c.Width
			if i == c.Depth-1 {
				cols = outputs
			}
			layers, inputs = append(layers, dense{inputs, cols, all.take(inputs * cols), all.take(cols)}), cols
		}
		return layers
	}
	w.branch, w.trunk = stack(len(c.Inputs)*w.sensors, len(c.Outputs)*c.Width), stack(c.positionCount(), c.Width)
	w.bias = all.take(len(c.Outputs))
	w.total = int(all)
	return w
}

// perceptron is a fully connected network on some rows: the branch on the slots, or the trunk on a tile of points.
type perceptron struct {
	// input and output are rows by channels, and so is the sensitivity to the output.
	input, output, sensitivity kernel.Ref
	forward, backward          []kernel.Step
}

// newPerceptron takes its memory from an arena whose first element is one. Its gradient starts at its own first weight.
func newPerceptron(layers []dense, rows int, last func(sym.Expr) sym.Expr, output kernel.Ref, memory *arena) perceptron {
	matrix := func(cols int) kernel.Ref {
		return kernel.Ref{Offset: memory.take(kernel.Padded(rows * cols)), RowStride: cols}
	}
	p := perceptron{input: matrix(layers[0].rows), output: output}
	v, input := sym.Vars("product", "bias", "sensitivity", "slope"), p.input
	for i, d := range layers {
		// work has the product, and later the sensitivities.
		work, slope, value, f := matrix(d.cols), matrix(d.cols), output, last
		if i < len(layers)-1 {
			value, f = matrix(d.cols), gelu
		}
		p.forward = append(p.forward, kernel.Product{M: rows, N: d.cols, K: d.rows, A: input, AColStride: 1, B: d.in(inWeights), C: work},
			kernel.Map{Rows: rows, Cols: d.cols, Loads: map[sym.Expr]kernel.Ref{v[0]: work, v[1]: {Base: inWeights, Offset: d.bias}}, Stores: activate(f, sym.Add(v[0], v[1]), value, slope)})
		own := dense{d.rows, d.cols, d.matrix - layers[0].matrix, d.bias - layers[0].matrix}
		back := []kernel.Step{
			kernel.Map{Rows: rows, Cols: d.cols, Loads: map[sym.Expr]kernel.Ref{v[2]: work, v[3]: slope}, Stores: []kernel.Store{{Value: sym.Mul(v[2], v[3]), To: work}}},
			kernel.Product{M: d.rows, N: d.cols, K: rows, A: kernel.Ref{Offset: input.Offset, RowStride: 1}, AColStride: d.rows, B: work, C: own.in(inGradient)},
			kernel.Product{M: 1, N: d.cols, K: rows, B: work, C: kernel.Ref{Base: inGradient, Offset: own.bias}}}
		if i > 0 {
			back = append(back, kernel.Product{M: rows, N: d.rows, K: d.cols, A: work, AColStride: 1, B: kernel.Ref{Base: inTransposes, Offset: d.matrix, RowStride: d.rows}, C: p.sensitivity})
		}
		p.backward, p.sensitivity, input = append(back, p.backward...), work, value
	}
	return p
}

// tower is a compiled perceptron, with its part of the gradient, which starts at the weight first.
type tower[T kernel.Float] struct {
	forward, backward *kernel.Kernel[T]
	gradient          []T
	first             int
}

// tap is a point's share in the value at a sensor.
type tap struct {
	sensor, point int
	weight        float64
}

// tapsOf interpolates linearly from the data's points to the sensors, which are the points of the first fit.
func tapsOf(axes []axis, lines []line) []tap {
	taps := []tap{{weight: 1}}
	for i, a := range axes {
		var next []tap
		l := lines[i]
		for _, t := range taps {
			for sensor := range a.Points {
				at := (float64(sensor)/float64(a.Points) - l.first) / l.step
				if nearest := math.Round(at); math.Abs(at-nearest) < 1e-9 {
					at = nearest
				}
				below := math.Floor(at)
				if !a.Periodic {
					below = min(max(below, 0), float64(l.count-2))
				}
				for side, share := range []float64{below + 1 - at, at - below} {
					if point := ((int(below)+side)%l.count + l.count) % l.count; share != 0 {
						next = append(next, tap{t.sensor*a.Points + sensor, t.point*l.count + point, t.weight * share})
					}
				}
			}
		}
		taps = next
	}
	return taps
}

// deepONet runs a DeepONet on a chunk of samples.
type deepONet[T kernel.Float] struct {
	deepLayout
	config *config
	data   *samples
	pool   *compute.Pool
	slots  int
	taps   []tap
	// towers are the branch, then the tiles of the trunk. join multiplies their results.
	towers                      []tower[T]
	join                        *kernel.Kernel[T]
	memory, weights, transposes []T
	sensed, outputs, seeds      int
}

func newDeepONet[T kernel.Float](c *config, data *samples, batch int, pool *compute.Pool) (*deepONet[T], error) {
	n := &deepONet[T]{deepLayout: c.deepLayout(), config: c, data: data, pool: pool, taps: tapsOf(c.Axes, data.lines)}
	n.slots = max(1, min(batch, data.count, valuesAtOnce/(2*len(c.Outputs)*data.points+n.branch[0].rows)))
	var errs []error
	compile := func(steps ...kernel.Step) *kernel.Kernel[T] {
		k, err := kernel.Compile[T](kernel.Options{FlushSubnormals: true}, steps...)
		errs = append(errs, err)
		return k
	}
	memory, fields, width, points := arena(kernel.Pad), n.slots*len(c.Outputs), c.Width, data.points
	coefficients, basis := kernel.Ref{Offset: memory.take(fields * width), RowStride: width}, kernel.Ref{Offset: memory.take(points * width), RowStride: width}
	n.seeds, n.outputs = memory.take(kernel.Padded(fields*points)), memory.take(kernel.Padded(fields*points)+overhang)
	add := func(p perceptron, layers []dense, seed kernel.Product) {
		seed.C = kernel.Ref{Offset: p.sensitivity.Offset, RowStride: width}
		first, last := layers[0].matrix, layers[len(layers)-1]
		n.towers = append(n.towers, tower[T]{compile(p.forward...), compile(append([]kernel.Step{seed}, p.backward...)...), kernel.Aligned[T](last.bias + last.cols - first), first})
	}
	// The coefficients are scaled so that their sum over the basis starts small.
	branch := newPerceptron(n.branch, n.slots, func(z sym.Expr) sym.Expr { return sym.Scale(1/math.Sqrt(float64(width)), z) },
		kernel.Ref{Offset: coefficients.Offset, RowStride: len(c.Outputs) * width}, &memory)
	add(branch, n.branch, kernel.Product{M: fields, N: width, K: points, A: kernel.Ref{Offset: n.seeds, RowStride: points}, AColStride: 1, B: basis})
	n.sensed = branch.input.Offset
	var inputs []int
	tile := max(leastTile, (points+mostTiles-1)/mostTiles)
	for first := 0; first < points; first += tile {
		rows := min(tile, points-first)
		trunk := newPerceptron(n.trunk, rows, gelu, kernel.Ref{Offset: basis.Offset + first*width, RowStride: width}, &memory)
		add(trunk, n.trunk, kernel.Product{M: rows, N: width, K: fields, A: kernel.Ref{Offset: n.seeds + first, RowStride: 1}, AColStride: points, B: coefficients})
		inputs = append(inputs, trunk.input.Offset)
	}
	if err := checkValues(points, memory); err != nil {
		return nil, err
	}
	n.join = compile(kernel.Outer{M: fields, N: points, K: width, A: []kernel.Ref{coefficients}, B: []kernel.Ref{basis}, C: kernel.Ref{Offset: n.outputs, RowStride: points}})
	n.memory, n.weights, n.transposes = kernel.Aligned[T](int(memory)), kernel.Aligned[T](n.total), kernel.Aligned[T](n.total)
	n.memory[0] = 1
	for i, feature := range c.positions(data) {
		for point, value := range feature {
			n.memory[inputs[point/tile]+point%tile*n.trunk[0].rows+i] = T(value)
		}
	}
	return n, errors.Join(errs...)
}

func (n *deepONet[T]) field(offset, slot, index int) []T {
	return n.memory[offset+(slot*len(n.config.Outputs)+index)*n.data.points:][:n.data.points]
}

func (n *deepONet[T]) capacity() int              { return n.slots }
func (n *deepONet[T]) output(slot, index int) []T { return n.field(n.outputs, slot, index) }
func (n *deepONet[T]) seed(slot, index int) []T   { return n.field(n.seeds, slot, index) }

func (n *deepONet[T]) setWeights(weights []float64) {
	transpose(n.transposes, convert(n.weights, weights), n.branch[1:])
	transpose(n.transposes, n.weights, n.trunk[1:])
}

func (n *deepONet[T]) run(k *kernel.Kernel[T], gradient []T) {
	k.Run(n.memory, nil, nil, n.weights, n.transposes, gradient)
}

func (n *deepONet[T]) forward(chunk []int, done func(slot int)) {
	inputs := n.branch[0].rows
	shrink := math.Sqrt(min(1, float64(n.config.Width)/float64(inputs)))
	n.pool.Do(len(chunk), func(_, slot int) {
		for i, scale := range n.config.InputScales {
			sensors, values := n.memory[n.sensed+slot*inputs+i*n.sensors:][:n.sensors], n.data.field(n.data.inputs[i], chunk[slot])
			clear(sensors)
			factor := shrink / scale.Deviation
			for _, t := range n.taps {
				sensors[t.sensor] += T(t.weight * factor * (values[t.point] - scale.Mean))
			}
		}
		for o, bias := range n.weights[n.bias:] {
			fill(n.output(slot, o), bias)
		}
	})
	n.pool.Do(len(n.towers), func(_, i int) { n.run(n.towers[i].forward, nil) })
	n.run(n.join, nil)
	n.pool.Do(len(chunk), func(_, slot int) { done(slot) })
}

func (n *deepONet[T]) backward(count int, gradient []float64, first bool) {
	if first {
		clear(gradient)
	}
	for slot := range n.slots {
		for o := range n.config.Outputs {
			if slot >= count { // idle slots must add nothing
				clear(n.seed(slot, o))
			}
			gradient[n.bias+o] += total(n.seed(slot, o))
		}
	}
	n.pool.Do(len(n.towers), func(_, i int) { n.run(n.towers[i].backward, n.towers[i].gradient) })
	for _, t := range n.towers {
		accumulate(gradient[t.first:][:len(t.gradient)], t.gradient)
	}
}
