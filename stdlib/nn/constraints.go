package nn

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Constraints are properties that a network has by its form.
type Constraints struct {
	Increasing []string `json:"increasing,omitempty"`
	Decreasing []string `json:"decreasing,omitempty"`
	Convex     []string `json:"convex,omitempty"`
	Concave    []string `json:"concave,omitempty"`
	// Axes are the inputs along which the Components, which are outputs, have no divergence.
	Axes       []string `json:"axes,omitempty"`
	Components []string `json:"components,omitempty"`
	// Group has every symmetry.
	Group []Symmetry `json:"group,omitempty"`
}

var constraintSettings = []dsl.Attribute{
	{Name: "increasing", Type: dsl.ListOf(dsl.String), Doc: "Inputs with which no output ever falls."},
	{Name: "decreasing", Type: dsl.ListOf(dsl.String), Doc: "Inputs with which no output ever rises."},
	{Name: "convex", Type: dsl.ListOf(dsl.String), Doc: "Inputs in which every output is jointly convex."},
	{Name: "concave", Type: dsl.ListOf(dsl.String), Doc: "Inputs in which every output is jointly concave."},
	{Name: "divergence_free", Type: dsl.MapOf(dsl.String), Doc: "The outputs that make a vector without divergence, each with the input that is its axis: `{ u = \"x\", v = \"y\" }`."},
	{Name: "symmetries", Type: dsl.ListOf(dsl.MapOf(dsl.Expression)),
		Doc: "Reflections, turns or swaps of the inputs, each with what it does to the outputs, such as `{ x = -x, u = -u }`. The network is averaged over all that they generate."},
}

// constraintsOf is nil for settings that have none.
func constraintsOf(settings *dsl.Settings) *Constraints {
	c := &Constraints{Increasing: settings.Texts("increasing"), Decreasing: settings.Texts("decreasing"), Convex: settings.Texts("convex"), Concave: settings.Texts("concave"),
		Components: settings.Map("divergence_free").Names()}
	for _, component := range c.Components {
		c.Axes = append(c.Axes, settings.Map("divergence_free").Text(component))
	}
	if c.Group, _ = groupOf(settings); c.Group == nil && !c.hasOwnLayers() {
		return nil
	}
	return c
}

func (c *Constraints) shaped() []string {
	if c == nil {
		return nil
	}
	return slices.Concat(c.Increasing, c.Decreasing, c.Convex, c.Concave)
}

func (c *Constraints) hasOwnLayers() bool { return c.shaped() != nil || c != nil && c.Axes != nil }

func checkConstraints(settings *dsl.Settings) error {
	_, err := groupOf(settings)
	c, inputs, outputs, errs := constraintsOf(settings), settings.Texts("inputs"), settings.Texts("outputs"), []error{err}
	if c == nil {
		return err
	} else if inputs == nil {
		return dsl.Errorf("inputs", "a network with constraints must name its inputs")
	}
	among := func(setting, kind string, names, valid []string) {
		for _, name := range names {
			if !slices.Contains(valid, name) {
				errs = append(errs, dsl.NoSuch(setting, "the network", kind, name, valid))
			}
		}
	}
	for _, setting := range []string{"increasing", "decreasing", "convex", "concave"} {
		among(setting, "input", settings.Texts(setting), inputs)
	}
	among("divergence_free", "input", c.Axes, inputs)
	among("divergence_free", "output", c.Components, outputs)
	switch activation := settings.Text("activation"); {
	case c.Group != nil && c.hasOwnLayers(), c.Axes != nil && c.shaped() != nil:
		errs = append(errs, dsl.Errorf("", "symmetries and divergence_free would each spoil another constraint, so they must stand alone"))
	case settings.Text("architecture") == Separable, c.shaped() != nil && (settings.Text("architecture") == Residual || settings.Has("fourier")):
		errs = append(errs, dsl.Errorf("architecture", "a network with constraints cannot be separable, and a monotone or convex one has plain layers without fourier"))
	case c.Convex != nil && c.Concave != nil:
		errs = append(errs, dsl.Errorf("concave", "a network is convex or concave, not both"))
	case slices.ContainsFunc(c.Increasing, func(name string) bool { return slices.Contains(c.Decreasing, name) }):
		errs = append(errs, dsl.Errorf("decreasing", "an input cannot be both increasing and decreasing"))
	case c.Axes != nil && len(slices.Compact(slices.Sorted(slices.Values(c.Axes)))) < max(len(c.Axes), 2):
		errs = append(errs, dsl.Errorf("divergence_free", "a vector needs at least two components, each with an axis of its own"))
	case c.Axes != nil && activation == "relu":
		errs = append(errs, dsl.Errorf("activation", "the vector is a derivative of the network, which relu would make jump"))
	case c.shaped() != nil && !slices.Contains([]string{"", "tanh", "sigmoid", "softplus", "relu"}, activation):
		errs = append(errs, dsl.Errorf("activation", "%s does not always rise, so it cannot make a monotone or convex network", activation))
	}
	return errors.Join(errs...)
}

// ClearLastLayer makes a network with that many layers of weights start at zero, or near a constant if some must be positive.
func ClearLastLayer(weights *plugins.Dataset, layers int) {
	for _, v := range weights.Variables {
		if v.Attrs[plugins.LayerAttr] == strconv.Itoa(layers) {
			clear(v.Values)
		}
	}
}

func (n *Network) drawConstrained(rng *rand.Rand) {
	if n.Constraints.Axes != nil {
		plain, d := *n, len(n.Constraints.Axes)
		plain.Constraints = nil
		plain.Draw(n.Width-d+d*(d-1)/2, int(rng.Uint32()))
		n.weights = plain.weights
		(&cell{Graph: graph.New(), rng: rng, drawn: n.weights, layer: len(n.Hidden) + 1}).parameter("flow", d, 1, 0, 0)
		return
	}
	g := graph.New()
	n.shapedLayers(&cell{Graph: g, rng: rng, drawn: n.weights}, plugins.GraphInputs(g, plugins.Ports(sym.Names(n.Features...)...)))
}

// constrained is BuildRaw for a network with constraints.
func (n *Network) constrained(c *cell, given map[string]sym.Expr) sym.Expr {
	inputs := map[string]sym.Expr{}
	for _, port := range n.Inputs {
		if inputs[port.Name] = given[port.Name]; !given[port.Name].Valid() {
			inputs[port.Name] = sym.Var(port.Name)
		}
	}
	switch {
	case n.Constraints.Group != nil:
		return n.averaged(c, inputs)
	case n.Constraints.Axes != nil:
		return n.curl(c, inputs)
	}
	return n.shapedLayers(c, inputs)
}

// shapedLayers keeps a sign through positive weights and rising activations. The convex inputs go through a second stack
// of layers, whose activation is convex too, and which the first only shifts (Amos et al. 2017).
func (n *Network) shapedLayers(c *cell, inputs map[string]sym.Expr) sym.Expr {
	own, flip := n.Constraints, 1.0
	if own.Concave != nil {
		flip = -1
	}
	// features are by whether they are convex, and then by whether they are monotone.
	var features [2][2][]sym.Expr
	for i, feature := range wire(inputs, n.Features) {
		has := func(lists ...[]string) int {
			return min(1, len(slices.DeleteFunc(sym.Names(n.Features[i]), func(name string) bool { return !slices.Contains(slices.Concat(lists...), name) })))
		}
		into := &features[has(own.Convex, own.Concave)][has(own.Increasing, own.Decreasing)]
		*into = append(*into, sym.Scale(flip*float64(1-2*has(own.Decreasing)), feature))
	}
	weigh := func(name string, rows int, of sym.Expr, positive bool) sym.Expr {
		if !of.Valid() {
			return sym.Zero
		}
		name, cols := name+strconv.Itoa(c.layer), c.Shape(of).Rows
		if !positive {
			return c.linear(name, rows, of)
		}
		return c.Product(sym.Scale(1/float64(cols), sym.Exp(sym.Scale(2, c.parameter(name, rows, cols, -0.2, 0.6)))), of)
	}
	affine := func(name string, rows int, features [2][]sym.Expr) sym.Expr {
		total := c.parameter(name+"_bias"+strconv.Itoa(c.layer), rows, 1, 0, float64(min(len(n.Hidden)+1-c.layer, 1)))
		for monotone, group := range features {
			if group != nil {
				total = sym.Add(total, weigh(name+[]string{"_free", "_monotone"}[monotone], rows, c.Stack(group...), monotone == 1))
			}
		}
		return total
	}
	rising, isMonotone, isConvex := activations[n.Activation], features[0][1] != nil, own.Convex != nil || own.Concave != nil
	var plain, convex sym.Expr
	for i, width := range append(slices.Clip(n.Hidden), n.Width) {
		c.layer = i + 1
		first, last := features[0], i == len(n.Hidden)
		if i > 0 {
			first = [2][]sym.Expr{}
		}
		shift := func(name string) sym.Expr {
			return sym.Add(affine(name, width, first), weigh(name+"_weight", width, plain, isMonotone))
		}
		if isConvex {
			convex = sym.Sum(shift("shift"), affine("convex", width, features[1]), weigh("convex_weight", width, convex, true))
			if last {
				return sym.Scale(flip, convex)
			}
			convex = sym.Sub(sym.Softplus(convex), sym.Const(math.Ln2))
		}
		if last {
			return shift("plain")
		} else if len(features[0][0])+len(features[0][1]) > 0 {
			plain = rising(shift("plain"))
		}
	}
	panic("nn: a network has a last layer")
}

// affineHead splits an output into the Raw value that it scales, its offset and its scale.
func (n *Network) affineHead(output string) (raw int, offset, scale sym.Expr) {
	head := n.Heads[slices.Index(plugins.PortNames(n.Outputs), output)]
	for !slices.Contains(sym.Leaves(head), Raw(raw)) {
		raw++
	}
	return raw, sym.Substitute(head, map[sym.Expr]sym.Expr{Raw(raw): sym.Zero}), sym.Partial(head, Raw(raw))
}

// curl makes the components the divergence of an antisymmetric matrix of potentials, plus a uniform flow,
// which periodic potentials could not give. The potentials are the first values of the last layer.
func (n *Network) curl(c *cell, inputs map[string]sym.Expr) sym.Expr {
	own, standIns, table := n.Constraints, map[string]sym.Expr{}, map[sym.Expr]sym.Expr{}
	for _, port := range n.Inputs {
		standIns[port.Name] = c.Given(1)
		table[standIns[port.Name]] = inputs[port.Name]
	}
	// Each potential is sized so that its slopes are like the components that they give.
	var axes, spans, scales []sym.Expr
	var places []int
	for i, axis := range own.Axes {
		raw, _, scale := n.affineHead(own.Components[i])
		squares := sym.Zero
		for _, feature := range n.Features {
			squares = sym.Add(squares, sym.Square(sym.Substitute(sym.Partial(feature, sym.Var(axis)), map[sym.Expr]sym.Expr{sym.Var(axis): sym.Zero})))
		}
		axes, spans, scales, places = append(axes, standIns[axis]), append(spans, sym.Div(sym.One, sym.Sqrt(squares))), append(scales, scale), append(places, raw)
	}
	last, row, rows := n.layers(c.Graph, standIns, c.tensors), 0, make([]sym.Expr, n.Width)
	for i, raw := range places {
		rows[raw] = c.Row(c.tensors["flow"], i)
		for j, other := range places[:i] {
			size := sym.Sqrt(sym.Mul(sym.Mul(scales[i], spans[j]), sym.Mul(scales[j], spans[i])))
			slopes := c.Gradient(c.Row(last, row), axes...)
			rows[raw] = sym.Sub(rows[raw], sym.Mul(sym.Div(size, scales[i]), slopes[j]))
			rows[other] = sym.Add(rows[other], sym.Mul(sym.Div(size, scales[j]), slopes[i]))
			row++
		}
	}
	for i := range rows {
		if !rows[i].Valid() {
			rows[i], row = c.Row(last, row), row+1
		}
	}
	rows, _ = c.Replace(table, rows...)
	return c.Stack(rows...)
}
