package nn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// Config is everything about a network but its weights.
type Config struct {
	Inputs     []plugins.Port `json:"inputs"`
	Outputs    []plugins.Port `json:"outputs"`
	Hidden     []int          `json:"hidden"`
	Activation string         `json:"activation"`
	// Features are what the first layer sees: expressions of the inputs, such as their scaled values.
	Features []sym.Expr `json:"features"`
	// Heads give each output from the inputs, the Raw values of the last layer and their derivatives.
	// They undo the scaling, and hold whatever conditions are met exactly.
	Heads []sym.Expr `json:"heads"`
	// Domain, if set, is where the network solves its equations. Elsewhere it means nothing.
	Domain *dsl.Domain `json:"domain,omitempty"`
}

// Raw stands for one value of the last layer.
func Raw(i int) sym.Expr { return sym.Var(dsl.Component("%raw", i)) }

// Network is a multilayer perceptron. It implements plugins.Differentiable.
type Network struct {
	Config
	// weights holds each layer's matrix and then its biases. It is nil until they are drawn.
	weights *plugins.Dataset
	threads func() int
}

// Signature implements plugins.Model.
func (n *Network) Signature() *plugins.Signature {
	derivatives := plugins.AllDerivatives
	if n.Activation == "relu" {
		derivatives = plugins.FirstDerivatives
	}
	return &plugins.Signature{Inputs: n.Inputs, Outputs: n.Outputs, Ready: n.weights != nil, Derivatives: derivatives,
		Layers: len(n.Hidden) + 1, Hidden: n.Hidden, Domain: n.Domain}
}

// Widths are the sizes of the first layer's input and of the last layer's output, once the weights are drawn.
func (n *Network) Widths() (features, raw int) {
	return n.weights.Variables[0].Shape[1], n.weights.Variables[len(n.weights.Variables)-1].Shape[0]
}

// sineGain widens a first layer of sines, so that some of them start with about a wave across the data.
const sineGain = 4

func (n *Network) startsWithSines() bool {
	return len(n.Hidden) > 0 && (n.Activation == SinTanh || n.Activation == "sin")
}

// Draw gives the network its first weights, from Glorot's normal distribution.
func (n *Network) Draw(raw, seed int) {
	rng := rand.New(rand.NewPCG(uint64(seed), 0x6d6c70))
	n.weights = plugins.NewDataset()
	before := len(n.Features)
	for i, width := range append(slices.Clip(n.Hidden), raw) {
		layer := strconv.Itoa(i + 1)
		dims := []string{"units" + layer, "units" + strconv.Itoa(i)}
		weight := plugins.NewVariable("weight"+layer, dims, []int{width, before}, nil)
		bias := plugins.NewVariable("bias"+layer, dims[:1], []int{width}, nil)
		for j := range weight.Values {
			weight.Values[j] = rng.NormFloat64() * math.Sqrt(2/float64(before+width))
		}
		if i == 0 && n.startsWithSines() { // a spread of frequencies and phases
			floats.Scale(sineGain, weight.Values)
			for j := range bias.Values {
				bias.Values[j] = math.Pi * (2*rng.Float64() - 1)
			}
		}
		for _, v := range []*plugins.Variable{weight, bias} {
			v.Attrs = map[string]string{plugins.LayerAttr: layer}
			n.weights.Set(v)
		}
		before = width
	}
}

// Prepare implements plugins.Trainable. It standardises inputs and outputs by the training data.
func (n *Network) Prepare(_ context.Context, request plugins.FitRequest) error {
	if n.weights != nil {
		return nil
	}
	n.Inputs, n.Outputs, n.Activation = request.InputPorts, request.TargetPorts, cmp.Or(n.Activation, "tanh")
	for _, port := range n.Inputs {
		mean, spread := Moments(request.Inputs.Variable(port.Name).Values)
		n.Features = append(n.Features, sym.Scale(1/spread, sym.Sub(sym.Var(port.Name), sym.Const(mean))))
	}
	for i, port := range n.Outputs {
		mean, spread := Moments(request.Targets.Variable(port.Name).Values)
		n.Heads = append(n.Heads, sym.Add(sym.Const(mean), sym.Scale(spread, Raw(i))))
	}
	n.Draw(len(n.Outputs), request.Seed)
	return nil
}

// Moments are the mean and standard deviation of the values that are not gaps.
// Values that are all alike get a deviation that is safe to divide by.
func Moments(values []float64) (mean, deviation float64) {
	var count, squares float64
	for _, value := range values {
		if !math.IsNaN(value) {
			count++
			change := value - mean
			mean += change / count
			squares += change * (value - mean)
		}
	}
	if deviation = math.Sqrt(squares / count); deviation > 1e-14*math.Abs(mean) {
		return mean, deviation
	}
	return mean, cmp.Or(math.Abs(mean), 1)
}

// Parameters implements plugins.Parametric.
func (n *Network) Parameters(context.Context) (*plugins.Dataset, error) { return n.weights, nil }

// SetParameters implements plugins.Parametric.
func (n *Network) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	n.weights = parameters
	return nil
}

// Layers writes the layers into a graph, and gives the Raw values by their names.
func (n *Network) Layers(g *graph.Graph, features []sym.Expr, parameters map[string]sym.Expr) map[string]sym.Expr {
	h := g.Stack(features...)
	for i := range len(n.Hidden) + 1 {
		if i == 1 && n.startsWithSines() {
			h = sym.Sin(h)
		} else if i > 0 {
			h = activations[n.Activation](h)
		}
		layer := strconv.Itoa(i + 1)
		h = sym.Add(g.Product(parameters["weight"+layer], h), parameters["bias"+layer])
	}
	raw := map[string]sym.Expr{}
	for i := range g.Shape(h).Rows {
		raw[Raw(i).Name()] = g.Row(h, i)
	}
	return raw
}

// Build implements plugins.Differentiable.
func (n *Network) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	wired := map[sym.Expr]sym.Expr{}
	for name, input := range inputs {
		if input != sym.Var(name) {
			wired[sym.Var(name)] = input
		}
	}
	if len(wired) > 0 && slices.ContainsFunc(sym.Leaves(n.Heads...), func(e sym.Expr) bool { return e.Op() == sym.OpDeriv }) {
		return nil, errors.New("this network gives derivatives along its inputs, so they cannot come from another model")
	}
	wire := func(exprs []sym.Expr) (out []sym.Expr) {
		for _, e := range exprs {
			out = append(out, sym.Substitute(e, wired))
		}
		return out
	}
	return g.Resolve(n.Layers(g, wire(n.Features), parameters), wire(n.Heads)...), nil
}

// Predict implements plugins.Model.
func (n *Network) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	g := graph.New()
	heads, err := plugins.Frozen(ctx, g, n)
	if err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(inputs.Variables...)
	columns := map[string][]float64{}
	for _, port := range n.Inputs {
		columns[port.Name] = inputs.Variable(port.Name).Broadcast(dims, shape).Values
	}
	pool := compute.NewPool(n.threads)
	defer pool.Close()
	results, err := compute.Columns(ctx, pool, g, len(columns[n.Inputs[0].Name]), columns, heads...)
	if err != nil {
		return nil, err
	}
	outputs := plugins.NewDataset()
	for i, port := range n.Outputs {
		outputs.Set(plugins.NewVariable(port.Name, dims, shape, results[i]))
	}
	return outputs, nil
}

// Save implements plugins.Model.
func (n *Network) Save(context.Context) (*plugins.SavedModel, error) {
	config, err := json.Marshal(n.Config)
	return &plugins.SavedModel{Type: "mlp", Config: config, State: n.weights}, err
}
