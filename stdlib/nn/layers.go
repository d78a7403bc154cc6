package nn

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// The architectures besides the plain one.
const (
	Residual  = "residual"
	Separable = "separable"
)

// blockLayers is the number of layers in a block of a residual network.
const blockLayers = 3

// sineGain widens a first layer of sines, so that some of them start with about a wave across the data.
const sineGain = 4

// perceptron writes a network that works point by point. Run once with a random source, it also draws the weights that it asks for.
type perceptron struct {
	*graph.Graph
	*Config
	tensors map[string]sym.Expr
	silencer

	rng   *rand.Rand
	drawn *plugins.Dataset
}

func (c *Config) startsWithSines() bool {
	return len(c.Hidden) > 0 && (c.Fourier > 0 || c.Activation == SinTanh || c.Activation == "sin")
}

// output gives the last layer.
func (p *perceptron) output(features []sym.Expr) sym.Expr {
	if p.Generator != nil {
		return p.generated(features)
	}
	h, depth := p.Stack(features...), len(p.Hidden)
	switch p.Architecture {
	case Residual:
		h = p.residual(h)
	case Separable:
		h = p.separable(features)
	default:
		h = p.hidden("", h, 1, depth)
	}
	return p.dense(depth+1, "", p.Width, h)
}

// hidden takes h through the layers from first to last of one branch.
func (p *perceptron) hidden(branch string, h sym.Expr, first, last int) sym.Expr {
	for layer := first; layer <= last; layer++ {
		h = p.activate(layer, p.dense(layer, branch, p.Hidden[layer-1], h))
	}
	return h
}

func (p *perceptron) activate(layer int, z sym.Expr) sym.Expr {
	if layer == 1 && p.startsWithSines() {
		return p.drop(p.Graph, sym.Sin(z))
	}
	return p.drop(p.Graph, activations[p.Activation](z))
}

// residual is the PirateNet of Wang et al. (2024). Each block starts as the identity, so depth does no harm to the first derivatives.
func (p *perceptron) residual(features sym.Expr) sym.Expr {
	h := p.hidden("", features, 1, 1)
	u, v := p.hidden("u", h, 2, 2), p.hidden("v", h, 2, 2)
	for first := 2; first <= len(p.Hidden); first += blockLayers {
		z, last := h, first+blockLayers-1
		for layer := first; layer < last; layer++ {
			z = sym.Add(v, sym.Mul(p.hidden("", z, layer, layer), sym.Sub(u, v)))
		}
		share := p.parameter(plugins.NewVariable("share"+strconv.Itoa(last), nil, nil, nil), last)
		h = sym.Add(h, sym.Mul(share, sym.Sub(p.hidden("", z, last, last), h)))
	}
	return h
}

// separable multiplies one branch for each input (Cho et al. 2023). The last hidden layer is linear, and its width is the rank.
func (p *perceptron) separable(features []sym.Expr) sym.Expr {
	product, depth := sym.One, len(p.Hidden)
	for i, group := range p.groups() {
		var own []sym.Expr
		for _, feature := range group {
			own = append(own, features[feature])
		}
		product = sym.Mul(product, p.dense(depth, branchName(i), p.Hidden[depth-1], p.hidden(branchName(i), p.Stack(own...), 1, depth-1)))
	}
	return product
}

func branchName(i int) string { return "_" + strconv.Itoa(i+1) }

// groups gathers the positions of the features that read the same inputs, as the sine and cosine of a periodic axis do.
func (c *Config) groups() (groups [][]int) {
	for i, feature := range c.Features {
		at := slices.IndexFunc(groups, func(group []int) bool { return slices.Equal(sym.Names(c.Features[group[0]]), sym.Names(feature)) })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], i)
	}
	return groups
}

// dense is one layer before its activation. Its weights start from Glorot's normal distribution.
func (p *perceptron) dense(layer int, branch string, rows int, of sym.Expr) sym.Expr {
	name := strconv.Itoa(layer) + branch
	if p.rng == nil {
		return sym.Add(p.Product(p.tensors["weight"+name], of), p.tensors["bias"+name])
	}
	cols, dims := p.Shape(of).Rows, []string{"units" + name, "inputs" + name}
	weight, bias := plugins.NewVariable("weight"+name, dims, []int{rows, cols}, nil), plugins.NewVariable("bias"+name, dims[:1], []int{rows}, nil)
	for i := range weight.Values {
		weight.Values[i] = p.rng.NormFloat64() * math.Sqrt(2/float64(cols+rows))
	}
	if layer == 1 && p.startsWithSines() {
		p.spreadWaves(weight.Values, bias.Values)
	}
	return sym.Add(p.Product(p.parameter(weight, layer), of), p.parameter(bias, layer))
}

// spreadWaves gives a first layer of sines its frequencies and phases. Fourier features are pairs of a sine and its cosine.
func (p *perceptron) spreadWaves(frequencies, phases []float64) {
	rows, cols := len(phases), len(frequencies)/len(phases)
	floats.Scale(cmp.Or(math.Pi*p.Fourier*math.Sqrt(float64(cols+rows)/2), sineGain), frequencies)
	for i := range phases {
		if phases[i] = math.Pi * (2*p.rng.Float64() - 1); p.Fourier > 0 && i%2 == 1 {
			phases[i] = phases[i-1] + math.Pi/2
			copy(frequencies[i*cols:], frequencies[(i-1)*cols:i*cols])
		}
	}
}

func (p *perceptron) parameter(first *plugins.Variable, layer int) sym.Expr {
	if p.rng == nil {
		return p.tensors[first.Name]
	}
	first.Attrs = map[string]string{plugins.LayerAttr: strconv.Itoa(layer)}
	p.drawn.Set(first)
	return p.Constant(plugins.TensorShape(first), first.Values)
}

// Rescale readies the first layer for a change of one feature, such that the old one is scale times the new one, plus shift.
func (n *Network) Rescale(feature int, scale, shift float64) {
	branch := ""
	if n.Architecture == Separable {
		groups := n.groups()
		at := slices.IndexFunc(groups, func(group []int) bool { return slices.Contains(group, feature) })
		branch, feature = branchName(at), slices.Index(groups[at], feature)
	}
	weight, bias := n.weights.Variable("weight1"+branch), n.weights.Variable("bias1"+branch)
	for row := range bias.Values {
		entry := &weight.Values[row*weight.Shape[1]+feature]
		bias.Values[row] += shift * *entry
		*entry *= scale
	}
}

// Clone is a copy whose weights are its own.
func (n *Network) Clone() *Network {
	clone := *n
	if n.weights != nil {
		clone.weights = plugins.NewDataset()
		for _, v := range n.weights.Variables {
			v = new(*v)
			v.Values = slices.Clone(v.Values)
			clone.weights.Set(v)
		}
	}
	return &clone
}

// CountWeights is the number of weights and biases in a plain network.
func CountWeights(inputs int, hidden []int, outputs int) (count int) {
	for _, width := range append(slices.Clip(hidden), outputs) {
		count, inputs = count+(inputs+1)*width, width
	}
	return count
}

// WeightsIn is CountWeights for any architecture, with some features that are made from some inputs.
func WeightsIn(model *plugins.Signature, inputs, features, outputs int) int {
	last := outputs * max(model.HeadWidth, 1)
	plain := CountWeights(features, model.Hidden, last)
	if g := model.Generator; g != nil {
		return (g[len(g)-1]+1)*CountWeights(features-g[0], model.Hidden, last) + CountWeights(g[0], g[1:], 0)
	}
	if h := model.Hidden; model.Context > 0 && len(h) > 0 {
		return plain + (h[len(h)-1]+2)*h[0] + CountWeights(features+outputs, h, 0)
	}
	switch model.Architecture {
	case Residual:
		return plain + 2*(model.Hidden[0]+1)*model.Hidden[0] + len(model.Hidden)/blockLayers
	case Separable:
		return plain + max(inputs-1, 0)*CountWeights(0, model.Hidden, 0)
	}
	return plain
}
