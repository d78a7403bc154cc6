package koopman

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// autoencoder encodes the first state of a run, advances that by a matrix, and decodes every step.
// Each half is a linear map plus a network. It implements plugins.Differentiable and plugins.Spectral.
type autoencoder struct{ base }

// The parameters besides the networks'. A step adds Pace times change times [z u] to the coordinates z.
const (
	changeName = "change"
	linearName = "linear"
)

// Signature implements plugins.Model.
func (a *autoencoder) Signature() *plugins.Signature {
	signature := a.signature()
	signature.Derivatives, signature.Hidden = plugins.FirstDerivatives, append([]int{}, a.Settings.Ints("hidden")...)
	return signature
}

func (a *autoencoder) latent() int { return cmp.Or(a.Settings.Int("latent"), len(a.States)) }

// half is the encoder or the decoder.
type half struct {
	prefix   string
	from, to int
}

func (a *autoencoder) halves() (encoder, decoder half) {
	return half{"encoder_", len(a.States), a.latent()}, half{"decoder_", a.latent(), len(a.States)}
}

func (a *autoencoder) network(h half) *nn.Network {
	network := &nn.Network{Config: nn.Config{Hidden: a.Settings.Ints("hidden"), Activation: "tanh"}}
	for i := range h.from {
		network.Features = append(network.Features, nn.Raw(i))
	}
	return network
}

// Prepare implements plugins.Trainable. Training starts from near the best linear model.
func (a *autoencoder) Prepare(ctx context.Context, request plugins.FitRequest) error {
	if a.matrices != nil {
		return nil
	}
	f, err := a.adopt(request)
	if err != nil {
		return err
	}
	p, err := a.pairsOf(f, request)
	if err != nil {
		return err
	}
	pool := compute.NewPool(a.threads)
	defer pool.Close()
	linear, err := regress(pool, p.before, p)
	if err != nil {
		return err
	}
	states, latent, rng := len(a.States), a.latent(), seeded.New(request.Seed, "koopman")
	linear.Sub(linear, identity(linear.Dims()))
	a.Pace = max(mat.Norm(linear, 2)/math.Sqrt(float64(states)), 1e-6)
	change := mat.NewDense(latent, latent+len(a.Controls), nil)
	change.Apply(func(to, from int, _ float64) float64 {
		switch {
		case to < states && from >= latent:
			return linear.At(states+from-latent, to) / a.Pace
		case to < states && from < states:
			return linear.At(from, to) / a.Pace
		case to == from: // further coordinates decay, each at a rate of its own
			return -rng.Float64() * min(1, 1/a.Pace)
		}
		return 0.01 * rng.NormFloat64()
	}, change)
	a.matrices = plugins.NewDataset(stored(changeName, change))
	encoder, decoder := a.halves()
	for i, h := range []half{encoder, decoder} {
		network := a.network(h)
		network.Draw(h.to, 2*request.Seed+i)
		weights, _ := network.Parameters(ctx)
		for _, v := range weights.Variables {
			if v.Name == fmt.Sprint("weight", len(network.Hidden)+1) {
				floats.Scale(0.1, v.Values)
			}
			dims := make([]string, len(v.Dims))
			for j, dim := range v.Dims {
				dims[j] = h.prefix + dim
			}
			a.matrices.Set(plugins.NewVariable(h.prefix+v.Name, dims, v.Shape, v.Values))
		}
		a.matrices.Set(stored(h.prefix+linearName, identity(h.to, h.from)))
	}
	return nil
}

// Parameters implements plugins.Parametric.
func (a *autoencoder) Parameters(context.Context) (*plugins.Dataset, error) { return a.matrices, nil }

// SetParameters implements plugins.Parametric.
func (a *autoencoder) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	a.matrices = parameters
	return nil
}

func (a *autoencoder) through(g *graph.Graph, h half, x sym.Expr, parameters map[string]sym.Expr) sym.Expr {
	own := map[string]sym.Expr{}
	for name, tensor := range parameters {
		if name, ok := strings.CutPrefix(name, h.prefix); ok {
			own[name] = tensor
		}
	}
	return sym.Add(g.Product(own[linearName], x), a.network(h).BuildRaw(g, nn.Raws(g, x), own))
}

// Build implements plugins.Differentiable.
func (a *autoencoder) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) (outputs []sym.Expr, err error) {
	var states, drivers []sym.Expr
	for _, port := range a.States {
		states = append(states, a.standard(port.Name, inputs[port.Name]))
	}
	last, started := g.State(a.latent(), sym.Zero), g.State(1, sym.Zero)
	for i := range a.latent() {
		drivers = append(drivers, g.Row(last, i))
	}
	for _, port := range a.Controls {
		control := a.standard(port.Name, inputs[port.Name])
		if a.Settings.Text("interpolate") != preceding {
			earlier := g.State(1, sym.Zero)
			g.SetNext(earlier, control)
			control = earlier
		}
		drivers = append(drivers, control)
	}
	encoder, decoder := a.halves()
	advanced := sym.Add(last, sym.Scale(a.Pace, g.Product(parameters[changeName], g.Stack(drivers...))))
	z := sym.Where(started, advanced, a.through(g, encoder, g.Stack(states...), parameters))
	g.SetNext(last, z)
	g.SetNext(started, sym.One)
	decoded := a.through(g, decoder, z, parameters)
	for i := range a.States {
		outputs = append(outputs, sym.Add(sym.Const(a.Centres[i]), sym.Scale(a.Scales[i], g.Row(decoded, i))))
	}
	g.Step = a.Step
	return outputs, nil
}

// Predict implements plugins.Model.
func (a *autoencoder) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	f, err := a.frameOf(inputs)
	if err == nil {
		_, err = a.startOf(f, 1)
	}
	if err != nil {
		return nil, err
	}
	return sequence.Predict(ctx, a, inputs, a.threads)
}

// Spectrum implements plugins.Spectral.
func (a *autoencoder) Spectrum() (*plugins.Spectrum, error) {
	latent, step := a.latent(), &mat.Dense{}
	step.Scale(a.Pace, a.matrix(changeName).Slice(0, latent, 0, latent))
	step.Add(step, identity(latent, latent))
	values, _, err := spectrumOf(step)
	return &plugins.Spectrum{Eigenvalues: values, Step: a.Step}, err
}
