package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// cell writes one step of a recurrent network. Run once with a random source, it also draws the weights that it asks for.
type cell struct {
	*graph.Graph
	size            int
	dynamic, static []sym.Expr
	// mass is the unscaled input that a mass-conserving cell stores.
	mass    sym.Expr
	tensors map[string]sym.Expr
	layer   int

	rng   *rand.Rand
	drawn *plugins.Dataset
}

// cells give the hidden state after a step.
var cells = map[string]func(*cell) sym.Expr{
	"lstm": (*cell).lstm, "gru": (*cell).gru, "ea_lstm": (*cell).entityAware, "mc_lstm": (*cell).massConserving, "transformer": (*cell).transformer,
}

// parameter is drawn evenly within a spread of its centre.
func (c *cell) parameter(name string, rows, cols int, centre, spread float64) sym.Expr {
	if c.rng == nil {
		return c.tensors[name]
	}
	v := plugins.NewVariable(name, []string{name + "_rows", name + "_cols"}, []int{rows, cols}, nil)
	for i := range v.Values {
		v.Values[i] = centre + spread*(2*c.rng.Float64()-1)
	}
	v.Attrs = map[string]string{plugins.LayerAttr: strconv.Itoa(c.layer)}
	c.drawn.Set(v)
	return c.Constant(plugins.TensorShape(v), v.Values)
}

func (c *cell) linear(name string, rows int, of sym.Expr) sym.Expr {
	cols := c.Shape(of).Rows
	return c.Product(c.parameter(name, rows, cols, 0, 1/math.Sqrt(float64(max(cols, c.size/4)))), of)
}

// affine is a bias plus a linear function of each source. The static part is worked out once for a whole sequence.
func (c *cell) affine(name string, rows int, bias float64, static, dynamic []sym.Expr, state ...sym.Expr) sym.Expr {
	total := c.parameter(name+"_bias", rows, 1, bias, 0)
	if len(static) > 0 {
		total = sym.Add(total, c.linear(name+"_static", rows, c.Stack(static...)))
	}
	if len(dynamic) > 0 {
		total = sym.Add(total, c.linear(name+"_input", rows, c.Stack(dynamic...)))
	}
	for _, h := range state {
		total = sym.Add(total, c.linear(name+"_state", rows, h))
	}
	return total
}

func (c *cell) gate(name string, bias float64, h sym.Expr) sym.Expr {
	return c.affine(name, c.size, bias, c.static, c.dynamic, h)
}

// remembering is a forget gate's first bias, which lets a cell keep a season's snow from the start of training.
const remembering = 3

func (c *cell) lstm() sym.Expr {
	h := c.State(c.size, sym.Zero)
	return c.remember(h, sym.Sigmoid(c.gate("input", 0, h)))
}

// entityAware is Kratzert's variant, in which the static attributes alone set the input gate.
func (c *cell) entityAware() sym.Expr {
	input := sym.Sigmoid(c.affine("input", c.size, 0, c.static, nil))
	c.static = nil
	return c.remember(c.State(c.size, sym.Zero), input)
}

func (c *cell) remember(h, input sym.Expr) sym.Expr {
	memory := c.State(c.size, sym.Zero)
	kept := sym.Add(sym.Mul(sym.Sigmoid(c.gate("forget", remembering, h)), memory), sym.Mul(input, sym.Tanh(c.gate("update", 0, h))))
	next := sym.Mul(sym.Sigmoid(c.gate("output", 0, h)), sym.Tanh(kept))
	c.SetNext(memory, kept)
	c.SetNext(h, next)
	return next
}

func (c *cell) gru() sym.Expr {
	h := c.State(c.size, sym.Zero)
	keep, reset := sym.Sigmoid(c.gate("keep", remembering/2, h)), sym.Sigmoid(c.gate("reset", 0, h))
	update := sym.Tanh(sym.Add(c.affine("update", c.size, 0, c.static, c.dynamic), sym.Mul(reset, c.affine("recall", c.size, 0, nil, nil, h))))
	next := sym.Add(update, sym.Mul(keep, sym.Sub(h, update)))
	c.SetNext(h, next)
	return next
}

func (c *cell) shares(weights sym.Expr) sym.Expr { return sym.Div(weights, c.SumOfRows(weights)) }

// massConserving is Hoedt's cell. Its stores only ever pass mass on, so what leaves and what stays add up to what came in.
// It gives what leaves each store.
func (c *cell) massConserving() sym.Expr {
	stores := c.State(c.size, sym.Zero)
	seen := sym.Div(stores, sym.Add(c.SumOfRows(stores), sym.Const(1e-5)))
	mass := sym.Mul(c.shares(sym.Sigmoid(c.gate("input", 0, seen))), c.mass)
	moves := c.affine("move", c.size*c.size, -remembering, c.static, c.dynamic, seen)
	for i := range c.size {
		stay := make([]float64, c.size)
		stay[i] = 2 * remembering
		// A sigmoid is never zero, so a store always has somewhere to send its mass.
		odds := sym.Add(sym.Sigmoid(sym.Add(c.Rows(moves, i*c.size, c.size), c.Constant(graph.Shape{Rows: c.size, Cols: 1}, stay))), sym.Const(1e-6))
		mass = sym.Add(mass, sym.Mul(odds, sym.Div(c.Row(stores, i), c.SumOfRows(odds))))
	}
	leaving := sym.Mul(sym.Sigmoid(c.gate("output", -remembering, seen)), mass)
	c.SetNext(stores, sym.Sub(mass, leaving))
	return leaving
}

// The transformer attends to today, to a few days before it, and to running means over ever longer times.
const (
	attentionHeads = 4
	recentSteps    = 3
	runningMeans   = 8
)

// transformer is one causal attention block. Its memory is a fixed set of tokens, so a step costs the same however long the sequence is.
func (c *cell) transformer() sym.Expr {
	token := sym.Tanh(c.affine("embed", c.size, 0, c.static, c.dynamic))
	c.layer++
	query, keys, values := c.linear("query", c.size, token), c.memoriesOf(c.linear("key", c.size, token)), c.memoriesOf(c.linear("value", c.size, token))
	group, spread := make([]float64, attentionHeads*c.size), make([]float64, attentionHeads*c.size)
	for i := range c.size {
		head := i * attentionHeads / c.size
		group[head*c.size+i], spread[i*attentionHeads+head] = math.Sqrt(attentionHeads/float64(c.size)), 1
	}
	toHeads, toUnits := c.Constant(graph.Shape{Rows: attentionHeads, Cols: c.size}, group), c.Constant(graph.Shape{Rows: c.size, Cols: attentionHeads}, spread)
	attended, total := sym.Zero, sym.Zero
	for j, key := range keys {
		score := sym.Add(c.Product(toHeads, sym.Mul(query, key)), c.parameter(fmt.Sprint("position", j), attentionHeads, 1, 0, 1))
		weight := c.Product(toUnits, sym.Exp(sym.Scale(20, sym.Tanh(sym.Scale(1.0/20, score))))) // bounded, so that it cannot overflow
		attended, total = sym.Add(attended, sym.Mul(weight, sym.Mul(values[j], c.parameter(fmt.Sprint("gain", j), c.size, 1, 1, 1)))), sym.Add(total, weight)
	}
	h := sym.Add(token, c.linear("mix", c.size, sym.Div(attended, total)))
	inner := activations["silu"](c.affine("widen", 2*c.size, 0, nil, nil, h))
	return sym.Add(h, c.linear("narrow", c.size, inner))
}

func (c *cell) memoriesOf(now sym.Expr) []sym.Expr {
	memories := []sym.Expr{now}
	for i := range recentSteps + runningMeans {
		memory := c.State(c.size, sym.Zero)
		if i < recentSteps {
			c.SetNext(memory, memories[i])
		} else {
			c.SetNext(memory, sym.Add(memory, sym.Scale(math.Ldexp(1, recentSteps-i-1), sym.Sub(now, memory))))
		}
		memories = append(memories, memory)
	}
	return memories
}

// step writes a recurrent network into a cell's graph, and gives its raw values under each noise for the dropout.
func (n *Network) step(c *cell, features []sym.Expr, mass sym.Expr, noises []sym.Expr) (raws []sym.Expr) {
	c.size, c.layer, c.mass = n.Hidden[0], 1, mass
	for i, feature := range features {
		if slices.Contains(n.Static, n.Inputs[i].Name) {
			c.static = append(c.static, feature)
		} else {
			c.dynamic = append(c.dynamic, feature)
		}
	}
	h := cells[n.Cell](c)
	if n.Cell == "mc_lstm" { // the first store's outflow stands for losses, such as evaporation
		return []sym.Expr{c.SumOfRows(c.Rows(h, 1, c.size-1))}
	}
	c.layer++
	for _, noise := range noises {
		seen := (&silencer{share: n.Dropout, noise: noise}).drop(c.Graph, h)
		raws = append(raws, sym.Add(c.parameter("head_bias", n.Width, 1, 0, 0), c.linear("head", n.Width, seen)))
	}
	return raws
}
