package nn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Config is everything about a network but its weights.
type Config struct {
	Inputs     []plugins.Port `json:"inputs"`
	Outputs    []plugins.Port `json:"outputs"`
	Hidden     []int          `json:"hidden"`
	Activation string         `json:"activation"`
	// Architecture is Residual, Separable or anything else for a plain one. Fourier, if set, is the spread of the first layer's frequencies.
	Architecture string  `json:"architecture,omitempty"`
	Fourier      float64 `json:"fourier,omitempty"`
	// Cell is the kind of a recurrent network, which has one hidden layer. Static names its inputs that do not vary in time.
	Cell    string   `json:"cell,omitempty"`
	Static  []string `json:"static,omitempty"`
	Dropout float64  `json:"dropout,omitempty"`
	Head    Head     `json:"head,omitzero"`
	// Generator is set in a hypernetwork: the number of its conditions, which are the last inputs, and then the widths that they pass through.
	Generator []int `json:"generator,omitempty"`
	// Context and Tasks are set in a neural process, as in its signature.
	Context int    `json:"context,omitempty"`
	Tasks   string `json:"tasks,omitempty"`
	// Width is the number of Raw values.
	Width int `json:"width"`
	// Features are what the first layer sees: expressions of the inputs, such as their scaled values.
	Features []sym.Expr `json:"features"`
	// Heads give each output from the inputs, the Raw values of the last layer and their derivatives.
	// They undo the scaling, and hold whatever conditions are met exactly.
	Heads []sym.Expr `json:"heads"`
	// Constraints, if set, hold whatever the weights are.
	Constraints *Constraints `json:"constraints,omitempty"`
	// Domain, if set, is where the network solves its equations. Elsewhere it means nothing.
	Domain *dsl.Domain `json:"domain,omitempty"`
}

// Raw stands for one value of the last layer.
func Raw(i int) sym.Expr { return sym.Var(dsl.Component("%raw", i)) }

// Network is a multilayer perceptron or a recurrent network. It implements plugins.Emitter.
type Network struct {
	Config
	// weights holds each layer's matrix and then its biases. It is nil until they are drawn.
	weights *plugins.Dataset
	threads func() int
	// noises are the draws of a network that is Sampled.
	noises []sym.Expr
}

// Signature implements plugins.Model.
func (n *Network) Signature() *plugins.Signature {
	derivatives, layers := plugins.AllDerivatives, len(n.Hidden)+1
	if n.Activation == "relu" || n.Cell != "" || n.Dropout > 0 || n.Head.Kind != "" || n.Generator != nil {
		derivatives = plugins.FirstDerivatives
	}
	layers += map[string]int{"transformer": 1, "mc_lstm": -1}[n.Cell] + min(len(n.Generator), 1)
	s := &plugins.Signature{Inputs: n.Inputs, Outputs: n.Outputs, Ready: n.weights != nil, Derivatives: derivatives,
		Stateful: n.Cell != "", Layers: layers, Hidden: n.Hidden, Architecture: n.Architecture, Domain: n.Domain,
		Constrained: n.Constraints != nil, Shaped: n.Constraints.shaped(), Dropout: n.Dropout > 0, Generator: n.Generator, Context: n.Context, Tasks: n.Tasks}
	if n.Head.Kind != "" {
		s.Variances, s.Head, s.HeadWidth = true, n.Head.Kind, n.Head.width()
	}
	return s
}

// Draw gives the network its first weights.
func (n *Network) Draw(raw, seed int) {
	g, rng := graph.New(), rand.New(rand.NewPCG(uint64(seed), 0x6d6c70))
	n.weights, n.Width = plugins.NewDataset(), raw
	features := slices.Repeat([]sym.Expr{g.Input("x")}, len(n.Features))
	switch p := (&perceptron{Graph: g, Config: &n.Config, rng: rng, drawn: n.weights}); {
	case n.Cell != "":
		n.step(&cell{Graph: g, rng: rng, drawn: n.weights}, features, g.Input("x"), []sym.Expr{sym.Zero})
	case n.Context > 0:
		p.decode(features, p.encode(features, slices.Repeat(features[:1], len(n.Outputs))), features[0])
	case n.Constraints.hasOwnLayers():
		n.drawConstrained(rng)
	default:
		p.output(features)
	}
}

// Prepare implements plugins.Trainable. It standardises inputs and outputs by the training data.
func (n *Network) Prepare(_ context.Context, request plugins.FitRequest) error {
	if n.Context > 0 {
		n.Tasks = request.Tasks
	}
	return n.PrepareRaw(request, len(request.TargetPorts)*n.Head.width())
}

// PrepareRaw implements plugins.Emitter.
func (n *Network) PrepareRaw(request plugins.FitRequest, width int) error {
	if n.weights != nil {
		if len(n.Outputs) == 0 && n.Width != width {
			return fmt.Errorf("the network was fitted to set %d values, not %d", n.Width, width)
		}
		return nil
	}
	if n.Constraints.namesOutputs() && len(request.TargetPorts) < len(n.Outputs) {
		return errors.New("the network's constraints are on its outputs, so it must give them all, and cannot set parameters")
	}
	n.Inputs, n.Outputs, n.Activation = request.InputPorts, request.TargetPorts, cmp.Or(n.Activation, "tanh")
	for _, port := range n.Inputs {
		mean, spread := Moments(request.Inputs.Variable(port.Name).Values)
		n.Features = append(n.Features, sym.Scale(1/spread, sym.Sub(sym.Var(port.Name), sym.Const(mean))))
	}
	for i, port := range n.Outputs {
		mean, spread := 0.0, 1.0
		if target := request.Targets.Variable(port.Name); target != nil {
			mean, spread = Moments(target.Values)
		}
		n.Heads = append(n.Heads, sym.Add(sym.Const(mean), sym.Scale(spread, Raw(i))))
	}
	if n.Cell != "" {
		if err := n.prepareCell(request); err != nil {
			return err
		}
	}
	n.Draw(width, request.Seed)
	return nil
}

// PlainMoments are the mean and standard deviation of the values that are not gaps.
func PlainMoments(values []float64) (mean, deviation float64) {
	var count, squares float64
	for _, value := range values {
		if !math.IsNaN(value) {
			count++
			change := value - mean
			mean += change / count
			squares += change * (value - mean)
		}
	}
	return mean, math.Sqrt(squares / count)
}

// Moments are the PlainMoments, but values that are all alike get a deviation that is safe to divide by.
func Moments(values []float64) (mean, deviation float64) {
	if mean, deviation = PlainMoments(values); deviation > 1e-14*math.Abs(mean) {
		return mean, deviation
	}
	return mean, cmp.Or(math.Abs(mean), 1)
}

// Parameters implements plugins.Parametric.
func (n *Network) Parameters(context.Context) (*plugins.Dataset, error) { return n.weights, nil }

// Weights are the Parameters themselves, and not a copy.
func (n *Network) Weights() *plugins.Dataset { return n.weights }

// LastLayer is a perceptron's last matrix, and its biases.
func (n *Network) LastLayer() []*plugins.Variable {
	return n.weights.Variables[len(n.weights.Variables)-2:]
}

// SetParameters implements plugins.Parametric.
func (n *Network) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	n.weights = parameters
	return nil
}

// Wiring is the table that puts tensors in place of a network's inputs, if its heads allow that.
func Wiring(inputs map[string]sym.Expr, heads []sym.Expr) (map[sym.Expr]sym.Expr, error) {
	table := map[sym.Expr]sym.Expr{}
	for name, input := range inputs {
		if table[sym.Var(name)] = input; input != sym.Var(name) && slices.ContainsFunc(sym.Leaves(heads...), func(e sym.Expr) bool { return e.Op() == sym.OpDeriv }) {
			return nil, errors.New("this network gives derivatives along its inputs, so they cannot come from another model")
		}
	}
	return table, nil
}

// wire writes expressions of the network's own inputs in terms of the given tensors.
func wire(inputs map[string]sym.Expr, exprs []sym.Expr) (wired []sym.Expr) {
	table, _ := Wiring(inputs, nil)
	for _, e := range exprs {
		wired = append(wired, sym.Substitute(e, table))
	}
	return wired
}

// BuildRaw implements plugins.Emitter. Without inputs, they are the graph's own.
func (n *Network) BuildRaw(g *graph.Graph, inputs, parameters map[string]sym.Expr) sym.Expr {
	if n.Constraints != nil {
		return n.constrained(&cell{Graph: g, tensors: parameters}, inputs)
	}
	return n.layers(g, inputs, parameters)
}

func (n *Network) layers(g *graph.Graph, inputs, parameters map[string]sym.Expr) sym.Expr {
	return n.lastLayers(g, inputs, parameters, []sym.Expr{noiseIn(g)})[0]
}

// lastLayers gives the last layer under each of some noises for the dropout.
func (n *Network) lastLayers(g *graph.Graph, inputs, parameters map[string]sym.Expr, noises []sym.Expr) (layers []sym.Expr) {
	features := wire(inputs, n.Features)
	if n.Cell != "" {
		return n.step(&cell{Graph: g, tensors: parameters}, features, inputs[n.Inputs[0].Name], noises)
	}
	if n.Context > 0 {
		return []sym.Expr{n.fromCode(g, inputs, parameters)}
	}
	for _, noise := range noises {
		layers = append(layers, (&perceptron{Graph: g, Config: &n.Config, tensors: parameters, silencer: silencer{share: n.Dropout, noise: noise}}).output(features))
	}
	return layers
}

// Raws gives the rows of the last layer by the names that Raw gives them.
func Raws(g *graph.Graph, h sym.Expr) map[string]sym.Expr {
	raw := map[string]sym.Expr{}
	for i := range g.Shape(h).Rows {
		raw[Raw(i).Name()] = g.Row(h, i)
	}
	return raw
}

// Build implements plugins.Differentiable.
func (n *Network) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	if n.Context > 0 {
		return nil, errors.New("a neural process needs a context, which only predict can give it")
	}
	if n.Head.Kind != "" {
		outputs, _ := n.distributions(g, n.BuildRaw(g, inputs, parameters))
		return outputs, nil
	}
	if _, err := Wiring(inputs, n.Heads); err != nil {
		return nil, err
	}
	return g.Resolve(Raws(g, n.BuildRaw(g, inputs, parameters)), wire(inputs, n.Heads)...), nil
}

// Predict implements plugins.Model.
func (n *Network) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if n.Context == 0 {
		return n.run(ctx, n, inputs)
	}
	f, err := n.Forecast(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return f.Outputs, nil
}

// Save implements plugins.Model.
func (n *Network) Save(context.Context) (*plugins.SavedModel, error) {
	config, err := json.Marshal(n.Config)
	return &plugins.SavedModel{Type: "mlp", Config: config, State: n.weights}, err
}
