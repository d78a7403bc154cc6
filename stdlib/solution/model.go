package solution

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/undeclared"
)

const modelName = "solution"

// Type is model "solution", which loads what solvers store.
type Type struct{ undeclared.Model }

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return undeclared.Schema(modelName, "What a solver's result is when it is used as a model of its coordinates.")
}

type config struct {
	Signature *plugins.Signature `json:"signature"`
	// Fourier names the outputs that are Fourier series along periodic axes.
	Fourier []string `json:"fourier,omitempty"`
}

type model struct {
	config
	saved   *plugins.SavedModel
	threads func() int
}

// Load implements plugins.ModelType.
func (Type) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	m := &model{saved: saved, threads: host.Threads}
	if err := json.Unmarshal(saved.Config, &m.config); err != nil {
		return nil, err
	}
	for i, c := range m.config.Signature.Batch {
		m.config.Signature.Batch[i] = saved.State.Variable(c.Name)
	}
	return m, nil
}

func (m *model) Signature() *plugins.Signature { return m.config.Signature }

func (m *model) Save(context.Context) (*plugins.SavedModel, error) { return m.saved, nil }

// Members finds, in a batch's coordinate, the position of each value of the input that has its name.
func Members(coordinate *plugins.Variable, inputs *plugins.Dataset) (*plugins.Variable, error) {
	wanted := inputs.Variable(coordinate.Name)
	if wanted == nil {
		return nil, fmt.Errorf("the solution is one of a batch along %s, so the data must say which", coordinate.Name)
	}
	wanted, err := wanted.In(coordinate.Units)
	if err != nil {
		return nil, err
	}
	found, err := coordinate.Locate(wanted)
	if err != nil {
		return nil, err
	}
	positions := plugins.NewVariable(wanted.Name, wanted.Dims, wanted.Shape, nil)
	for i, at := range found {
		if positions.Values[i] = float64(at); at == plugins.Gap {
			return nil, fmt.Errorf("the batch that was solved has no %s = %s", wanted.Name, wanted.Label(i))
		}
	}
	return positions, nil
}

func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	pool := compute.NewPool(m.threads)
	defer pool.Close()
	var members []*axis
	for _, c := range m.Signature().Batch {
		positions, err := Members(c, inputs)
		if err != nil {
			return nil, err
		}
		members = append(members, &axis{method: byPosition, size: c.Size(), places: positions})
	}
	outputs := plugins.NewDataset()
	for _, port := range m.Signature().Outputs {
		values, axes, err := m.field(port.Name, slices.Clone(members), inputs)
		if err != nil {
			return nil, err
		}
		v := read(ctx, pool, values, axes)
		if v.Name, v.Units = port.Name, port.Units; ctx.Err() != nil {
			return nil, ctx.Err()
		}
		outputs.Set(v.Broadcast(plugins.Dims(inputs.Variables...)))
	}
	return outputs, nil
}

// field gives an output's values out to the boundary, and the axes to read them along after the given ones.
func (m *model) field(name string, axes []*axis, inputs *plugins.Dataset) ([]float64, []*axis, error) {
	domain, state := m.Signature().Domain, m.saved.State
	v := state.Variable(name)
	var edges []edge
	for _, i := range timeFirst(domain) {
		along := domain.Axes()[i]
		nodes := state.Variable(along.Name)
		if !slices.Contains(v.Dims, nodes.Dims[0]) {
			continue
		}
		a := &axis{method: byCubic, size: nodes.Size(), nodes: nodes.Values, places: inputs.Variable(along.Name), tolerance: 1e-12*along.Length() + 4e-16*max(math.Abs(along.Low), math.Abs(along.High))}
		switch {
		case along.Name == dsl.TimeAxis:
			a.tolerance = max(a.tolerance, 1e-9*along.Length())
			first, last, slack := a.nodes[0], a.nodes[a.size-1], 1e-6*along.Length()
			if at := slices.IndexFunc(a.places.Values, func(t float64) bool { return t < first-slack || t > last+slack }); at >= 0 {
				return nil, nil, fmt.Errorf("t = %v lies outside the solver's output times, which run from %v to %v. Add it to t in the solver's grid", a.places.Values[at], first, last)
			}
		case along.Periodic:
			a.wrap(along.Length(), slices.Contains(m.Fourier, name))
		default:
			for side, face := range []string{"_min", "_max"} {
				e := edge{axis: len(axes), high: side == 1, at: []float64{along.Low, along.High}[side], given: state.Variable(faceName(name, along.Name+face))}
				if math.Abs(e.at-a.nodes[side*(a.size-1)]) > 1e-6*along.Length()/float64(a.size) {
					edges = append(edges, e)
				}
			}
		}
		axes = append(axes, a)
	}
	return extend(v.Values, axes, edges), axes, nil
}
