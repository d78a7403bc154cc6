package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// model is a plugins.Pullback.
type model struct {
	*Case
	method    Method
	options   solution.Options
	signature *plugins.Signature
	// datasets has the dataset of each parameter from data.
	datasets   []*plugins.Dataset
	simulation Simulation
	// solved is the inputs of the last solve, if the parameters have not changed since, and probes is where they lie.
	solved *plugins.Dataset
	probes *probes
}

func (m *model) Signature() *plugins.Signature { return m.signature }

// Prepare scales each new closure's inputs by the data, and starts its output at zero.
func (m *model) Prepare(ctx context.Context, request plugins.FitRequest) error {
	for _, c := range m.closures {
		if c.weights != nil {
			continue
		}
		own := c.model.Signature()
		examples := plugins.FitRequest{Inputs: plugins.NewDataset(), InputPorts: own.Inputs, TargetPorts: own.Outputs, Seed: request.Seed}
		if len(own.Outputs) == 0 {
			examples.TargetPorts = plugins.Ports(c.name)
		}
		ends := func(name string, values ...float64) *plugins.Variable {
			return plugins.NewVariable(name, []string{"end"}, []int{2}, values)
		}
		examples.Targets = plugins.NewDataset(ends(examples.TargetPorts[0].Name, -1, 1))
		for _, port := range own.Inputs {
			span := ends(port.Name, -1, 1)
			if v := plugins.NewDataset(slices.Concat(request.Inputs.Variables, request.Targets.Variables)...).Variable(port.Name); v != nil {
				if values := slices.DeleteFunc(slices.Clone(v.Values), math.IsNaN); len(values) > 0 && slices.Min(values) < slices.Max(values) {
					span = ends(port.Name, slices.Min(values), slices.Max(values))
				}
			}
			examples.Inputs.Set(span)
		}
		err := c.model.Prepare(ctx, examples)
		if err == nil {
			c.weights, err = c.model.Parameters(ctx)
		}
		if err != nil {
			return err
		}
		nn.ClearLastLayer(c.weights, c.model.Signature().Layers)
	}
	m.signature.Ready = true
	m.gather()
	return m.SetParameters(ctx, m.named(m.Values))
}

// gather puts the learned closures' weights after the unknowns in the Values.
func (m *model) gather() {
	m.Values = m.Values[:len(m.Unknowns)]
	for _, c := range m.closures {
		for _, v := range c.weights.Variables {
			if c.learned {
				m.Values = append(m.Values, v.Values...)
			}
		}
	}
}

// named cuts a vector that is laid out as the Values are into a variable for each unknown and each closure's weight.
func (m *model) named(vector []float64) *plugins.Dataset {
	dataset := plugins.NewDataset()
	for i, name := range m.Unknowns {
		dataset.Set(plugins.NewScalar(name, vector[i]))
	}
	for _, c := range m.closures {
		if c.learned {
			nested.Pack(dataset, c.weights, c.name+".")
		}
	}
	for _, v := range dataset.Variables {
		v.Values, vector = slices.Clone(vector[:len(v.Values)]), vector[len(v.Values):]
	}
	return dataset
}

func (m *model) Parameters(context.Context) (*plugins.Dataset, error) { return m.named(m.Values), nil }

func (m *model) SetParameters(ctx context.Context, parameters *plugins.Dataset) error {
	values := m.Values
	for _, v := range m.named(m.Values).Variables {
		if given := parameters.Variable(v.Name); given != nil {
			copy(values[:len(v.Values)], given.Values)
		}
		values = values[len(v.Values):]
	}
	m.solved = nil
	for _, c := range m.closures {
		if c.learned {
			if err := c.model.SetParameters(ctx, nested.Unpack(m.named(m.Values), c.name+".")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (outputs *plugins.Dataset, err error) {
	m.solved = nil
	if m.probes == nil || m.probes.inputs != inputs {
		if m.probes, err = newProbes(m, inputs); err != nil {
			return nil, err
		}
	}
	if m.Times = m.probes.times; m.simulation == nil {
		if m.simulation, err = m.method.Simulate(m.Case); err != nil {
			return nil, err
		}
	}
	outputs = plugins.NewDataset()
	for _, name := range m.Outputs {
		outputs.Set(plugins.NewVariable(name, m.probes.dims, m.probes.shape, nil))
	}
	err = m.simulation.Forward(ctx, func(member, time int, fields [][]float64) {
		m.probes.each(member, time, func(point int, stencil []solution.Weights) {
			for i, v := range outputs.Variables {
				v.Values[point] = dot(fields[i], stencil)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	m.solved = inputs
	return outputs, nil
}

// Pullback gives no sensitivity to the inputs, which are coordinates.
func (m *model) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	if m.solved != inputs {
		if _, err := m.Predict(ctx, inputs); err != nil {
			return nil, nil, err
		}
	}
	seeds := make([][]float64, len(m.Outputs))
	for i, name := range m.Outputs {
		if v := sensitivity.Variable(name); v != nil {
			seeds[i] = v.Broadcast(m.probes.dims, m.probes.shape).Values
		}
	}
	gradient, err := m.simulation.Backward(ctx, func(member, time int, fields [][]float64) {
		m.probes.each(member, time, func(point int, stencil []solution.Weights) {
			for i, seed := range seeds {
				if seed != nil && seed[point] != 0 {
					spread(fields[i], stencil, seed[point])
				}
			}
		})
	})
	if err != nil {
		return nil, nil, err
	}
	return m.named(gradient), plugins.NewDataset(), nil
}
