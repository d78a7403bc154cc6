// Package operator learns maps from fields to fields: the operator stage, the Fourier neural operator and DeepONet.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Architecture is a type of model that maps fields to fields.
type Architecture string

// The architectures.
const (
	FNO      Architecture = "fno"
	DeepONet Architecture = "deeponet"
)

// Schema implements plugins.Type.
func (a Architecture) Schema() *dsl.Schema {
	doc, width := "A deep operator network: a branch network of the inputs weighs basis functions that a trunk network makes of position.", 64.0
	var own []dsl.Attribute
	if a == FNO {
		doc, width = "A Fourier neural operator.", 32.0
		own = []dsl.Attribute{{Name: "modes", Type: dsl.ListOf(dsl.Integer), Min: new(1.0), Max: new(1024.0), Doc: "How many wavenumbers are kept, counting zero: one count, or one for each dimension of the grid. " +
			"By default a third of the points, up to 16, 12 or 6 in one, two or three dimensions."}}
	}
	return &dsl.Schema{Kind: "model", Type: string(a), Doc: doc + " An `operator` stage fits it on an evenly spaced grid of one to three dimensions, and it then predicts at any resolution.",
		Attributes: append([]dsl.Attribute{
			{Name: "inputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that it reads: fields, or numbers for each sample. It is also told the position of each point."},
			{Name: "outputs", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The fields that it gives."},
			{Name: "width", Type: dsl.Integer, Default: width, Min: new(1.0), Max: new(512.0), Doc: "The channels of each layer, rounded up to a multiple of 16."},
			{Name: "depth", Type: dsl.Integer, Default: 4.0, Min: new(1.0), Max: new(32.0), Doc: "The number of layers."},
			{Name: "periodic", Type: dsl.ListOf(dsl.String), Doc: "The dimensions that wrap around, so that the first point follows the last."},
		}, own...)}
}

// network runs an architecture on chunks of samples, one sample in each of its slots.
type network[T kernel.Float] interface {
	capacity() int
	// setWeights chooses the weights, which must not change while they are in use.
	setWeights(weights []float64)
	// forward calls done, from any thread, as each slot's outputs are ready.
	forward(chunk []int, done func(slot int))
	// output is a scaled output of a slot's sample, and seed is where the sensitivity to it goes.
	output(slot, index int) []T
	seed(slot, index int) []T
	// backward goes back from the seeds of the first count slots. It sets the gradient, or adds to it if it is not the first to.
	backward(count int, gradient []float64, first bool)
}

func newNetwork[T kernel.Float](c *config, data *samples, batch int, pool *compute.Pool) (network[T], error) {
	if c.Architecture == DeepONet {
		return newDeepONet[T](c, data, batch, pool)
	}
	return newFNO[T](c, data, batch, pool)
}

// config is all of a model but its weights. Axes and the scalers are set by its first fit.
type config struct {
	Architecture              Architecture
	Inputs, Outputs           []plugins.Port
	Modes                     []int
	Width, Depth              int
	Periodic                  []string
	Axes                      []axis
	InputScales, OutputScales []scaler
}

// scaler maps a variable to a mean of zero and a deviation of one.
type scaler struct{ Mean, Deviation float64 }

type model struct {
	config
	weights []float64
	threads func() int
}

func (a Architecture) configOf(settings *dsl.Settings) config {
	return config{Architecture: a, Inputs: plugins.Ports(settings.Texts("inputs")...), Outputs: plugins.Ports(settings.Texts("outputs")...),
		Modes: settings.Ints("modes"), Width: kernel.Padded(settings.Int("width")), Depth: settings.Int("depth"), Periodic: settings.Texts("periodic")}
}

// Describe implements plugins.Type.
func (a Architecture) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	var errs []error
	var seen []string
	for _, setting := range []string{"inputs", "outputs"} {
		names := request.Settings.Texts(setting)
		if len(names) == 0 {
			errs = append(errs, dsl.Errorf(setting, "name at least one variable"))
		}
		for _, name := range names {
			if slices.Contains(seen, name) {
				errs = append(errs, dsl.Errorf(setting, "%s is named twice among the inputs and outputs", name))
			}
			seen = append(seen, name)
		}
	}
	return &plugins.Description{Model: (&model{config: a.configOf(request.Settings)}).Signature()}, errors.Join(errs...)
}

// New implements plugins.ModelType.
func (a Architecture) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return &model{config: a.configOf(settings), threads: host.Threads}, nil
}

// Load implements plugins.ModelType.
func (Architecture) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	m := &model{weights: saved.State.Variable("weights").Values, threads: host.Threads}
	return m, json.Unmarshal(saved.Config, &m.config)
}

// Signature implements plugins.Model.
func (m *model) Signature() *plugins.Signature {
	signature := &plugins.Signature{Inputs: m.Inputs, Outputs: m.Outputs, Ready: m.weights != nil, Layers: m.Depth}
	if m.Architecture == DeepONet {
		signature.Hidden = slices.Repeat([]int{m.Width}, m.Depth)
	}
	return signature
}

// Save implements plugins.Model.
func (m *model) Save(context.Context) (*plugins.SavedModel, error) {
	text, err := json.Marshal(m.config)
	weights := plugins.NewVariable("weights", []string{"weight"}, []int{len(m.weights)}, m.weights)
	return &plugins.SavedModel{Type: string(m.Architecture), Config: text, State: plugins.NewDataset(weights)}, err
}

// Predict implements plugins.Model. Every dimension that is not the grid's counts samples.
func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if m.weights == nil {
		return nil, errors.New("the model must be fitted by an operator stage before it predicts")
	}
	data, err := m.samplesOf(inputs)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(m.threads)
	defer pool.Close()
	net, err := newNetwork[float64](&m.config, data, defaultBatch, pool)
	if err != nil {
		return nil, err
	}
	outputs := plugins.NewDataset()
	for _, port := range m.Outputs {
		outputs.Set(plugins.NewVariable(port.Name, data.dims, data.shape, nil))
	}
	net.setWeights(m.weights)
	for chunk := range slices.Chunk(plugins.Positions(data.count), net.capacity()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		net.forward(chunk, func(slot int) {
			for o, scale := range m.OutputScales {
				values := data.field(outputs.Variables[o].Values, chunk[slot])
				for i, value := range net.output(slot, o) {
					values[i] = scale.Mean + scale.Deviation*value
				}
			}
		})
	}
	return outputs, nil
}

// scalersOf measures each variable, skipping its gaps.
func scalersOf(variables [][]float64) (scalers []scaler) {
	for _, values := range variables {
		var count, mean, squares float64
		for _, value := range values {
			if !math.IsNaN(value) {
				count++
				step := value - mean
				mean += step / count
				squares += step * (value - mean)
			}
		}
		deviation := math.Sqrt(squares / count)
		if deviation == 0 {
			deviation = max(math.Abs(mean), 1)
		}
		scalers = append(scalers, scaler{mean, deviation})
	}
	return scalers
}
