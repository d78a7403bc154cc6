package operator

import (
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// maxWeights is the most weights that one operator may have.
const maxWeights = 100_000_000

// source gives an input of the graph for a run that starts at a frame. No values mean zeros.
type source func(frame int) ([]float64, scaler)

// network writes a model into a graph, for one grid.
type network struct {
	*field.Graph
	*model
	data    *samples
	sources []source
	// carried is what a step hands to the next, each with the input that it comes in by at the first.
	carried []carry
	// recalled counts what the step under way has taken from there.
	recalled int
	made     map[string]any
}

type carry struct {
	input int
	value sym.Expr
}

func newNetwork(m *model, data *samples) *network {
	return &network{Graph: field.New(), model: m, data: data, made: map[string]any{}}
}

// once makes a thing the first time that it is asked for, so that all the steps of a run share it and whatever follows from it alone.
func once[T any](n *network, build func() T, name ...any) T {
	key := fmt.Sprint(name...)
	if _, ok := n.made[key]; !ok {
		n.made[key] = build()
	}
	return n.made[key].(T)
}

func (n *network) input(rows, cols int, from source) sym.Expr {
	n.sources = append(n.sources, from)
	return n.Input(rows, cols)
}

// recall gives what the last step left, or at the first what a source has, and a function that leaves something for the next.
func (n *network) recall(rows, cols int, first source) (earlier sym.Expr, leave func(sym.Expr) sym.Expr) {
	at := n.recalled
	if n.recalled++; at == len(n.carried) {
		n.carried = append(n.carried, carry{len(n.sources), n.input(rows, cols, first)})
	}
	return n.carried[at].value, func(e sym.Expr) sym.Expr {
		n.carried[at].value = n.Keep(e)
		return n.carried[at].value
	}
}

// step applies the model at the frame that lies a number of steps after the first of a run. It gives scaled columns.
func (n *network) step(ahead int, rules *physics) (inputs, outputs []sym.Expr) {
	n.Rewind()
	n.recalled = 0
	leaves := map[string]func(sym.Expr) sym.Expr{}
	for i, port := range n.Inputs {
		at := func(shift int) source {
			return func(frame int) ([]float64, scaler) {
				return n.data.field(n.data.inputs[i], frame+shift), n.InputScales[i]
			}
		}
		if inputs = append(inputs, sym.Expr{}); port.Initial {
			inputs[i], leaves[port.Name] = n.recall(n.data.points, 1, at(-1))
		} else {
			inputs[i] = n.input(n.data.points, 1, at(ahead))
		}
	}
	outputs = n.Architecture.design().body(n, inputs)
	for o, change := range n.Changes {
		outputs[o] = sym.Add(inputs[portAt(n.Inputs, n.Outputs[o].Name)], sym.Scale(change, outputs[o]))
	}
	for o, port := range n.Outputs {
		if outputs[o] = n.Keep(n.constrain(o, outputs[o], inputs, rules)); leaves[port.Name] != nil {
			leaves[port.Name](outputs[o])
		}
	}
	return inputs, outputs
}

// draw gives the first weights of a model.
func (m *model) draw(data *samples, seed int) ([]float64, error) {
	n := newNetwork(m, data)
	m.Architecture.design().body(n, slices.Repeat([]sym.Expr{n.Input(data.points, 1)}, len(m.Inputs)))
	if count := n.WeightCount(); count > maxWeights {
		return nil, dsl.Errorf("model", "on this grid the model has %d weights, above the limit of %d. Make it smaller", count, maxWeights)
	}
	random, weights := seeded.New(seed, string(m.Architecture)), make([]float64, n.WeightCount())
	for _, s := range n.Stretches() {
		for i := range s.Count {
			weights[s.First+i] = s.Deviation * math.Sqrt(3) * (2*random.Float64() - 1)
		}
	}
	return weights, nil
}

// gelu is the usual approximation of the Gaussian error linear unit.
func gelu(z sym.Expr) sym.Expr {
	inner := sym.Mul(z, sym.Add(sym.Const(math.Sqrt(2/math.Pi)), sym.Scale(0.044715*math.Sqrt(2/math.Pi), sym.Square(z))))
	return sym.Mul(z, sym.Add(sym.Const(0.5), sym.Scale(0.5, sym.Tanh(inner))))
}

// pointwise multiplies some tensors, as if side by side, by new weights, whose deviation is spread over the root of the channels.
func (n *network) pointwise(cols int, spread float64, tensors ...sym.Expr) (terms []field.Term) {
	channels, all := make([]int, len(tensors)), 0
	for i, x := range tensors {
		_, channels[i] = n.Shape(x)
		all += channels[i]
	}
	for i, x := range tensors {
		terms = append(terms, field.Times(x, n.Weights(channels[i], cols, spread/math.Sqrt(float64(all)))))
	}
	return terms
}

// biased is a sum of terms and a new bias.
func (n *network) biased(terms ...field.Term) sym.Expr {
	sum := n.Sum(terms...)
	_, cols := n.Shape(sum)
	return sym.Add(sum, n.Weights(1, cols, 0))
}

func (n *network) dense(cols int, spread float64, tensors ...sym.Expr) sym.Expr {
	return n.biased(n.pointwise(cols, spread, tensors...)...)
}

// The deviation of most first weights, times the root of the number of their inputs.
const pointwiseSpread = 0.6

func (n *network) places(lines []line) sym.Expr {
	return once(n, func() sym.Expr { return n.Constant(n.positions(lines)) }, "positions", lines)
}

// lift takes the inputs on a grid, and the position of each point, to the model's width.
func (n *network) lift(lines []line, inputs []sym.Expr) sym.Expr {
	return n.Sum(n.pointwise(n.Width, pointwiseSpread, append(slices.Clip(inputs), n.places(lines))...)...)
}

// project gives the outputs by a pointwise network with one hidden layer.
func (n *network) project(h sym.Expr) (outputs []sym.Expr) {
	h = gelu(n.dense(2*n.Width, pointwiseSpread, h))
	for range n.Outputs {
		outputs = append(outputs, n.dense(1, pointwiseSpread, h))
	}
	return outputs
}

// regrid interpolates tensors from one grid to another.
func (n *network) regrid(from, to []line, tensors ...sym.Expr) (moved []sym.Expr) {
	if slices.EqualFunc(from, to, func(a, b line) bool {
		return a.count == b.count && math.Abs(a.first-b.first)+math.Abs(a.step-b.step) < 1e-12
	}) {
		return tensors
	}
	taps := once(n, func() *field.Sparse { return n.interpolation(from, to) }, "regrid", from, to)
	for _, x := range tensors {
		moved = append(moved, n.Sum(field.Gather(taps, x)))
	}
	return moved
}
