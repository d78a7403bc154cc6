package host

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/protocol"
)

// ModelType is a plugin's model type. Its models are freed when the context that made them ends.
type ModelType struct{ remote }

// New implements plugins.ModelType.
func (t *ModelType) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return t.create(ctx, t.request(protocol.New, settings), host)
}

// Load implements plugins.ModelType.
func (t *ModelType) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	request := t.request(protocol.Load, nil)
	request.Config, request.Data = saved.Config, protocol.Datasets{"state": saved.State}
	if saved.State == nil {
		request.Data["state"] = plugins.NewDataset()
	}
	return t.create(ctx, request, host)
}

func (t *ModelType) create(ctx context.Context, request *protocol.Message, host plugins.Host) (plugins.Model, error) {
	c, release, err := t.plugin.enter(host, request.Settings)
	if err != nil {
		return nil, err
	}
	m := &Model{of: t, caller: c, number: t.plugin.models.Add(1)}
	context.AfterFunc(ctx, func() {
		release()
		(&caller{process: c.process}).exchange(c.life, m.request(protocol.Free, nil)) // nobody is left to tell if this fails
	})
	request.Model = m.number
	if err := m.change(ctx, request); err != nil {
		return nil, err
	}
	return m, nil
}

// Model lives in a plugin. It has every optional method; its signature says which of them work.
type Model struct {
	of        *ModelType
	caller    *caller
	number    int64
	signature *plugins.Signature
}

var _ interface {
	plugins.Fitter
	plugins.Pullback
} = (*Model)(nil)

func (m *Model) request(method protocol.Method, data protocol.Datasets) *protocol.Message {
	return &protocol.Message{Method: method, Header: protocol.Header{Model: m.number}, Data: data}
}

// call makes a request, and lays at the plugin's door whatever check finds in the reply.
func (m *Model) call(ctx context.Context, request *protocol.Message, check func(*protocol.Message) error) (*protocol.Message, error) {
	reply, err := m.caller.call(ctx, request)
	if err == nil {
		if err = check(reply); err != nil {
			err = m.caller.blame(request.Method, err)
		}
	}
	if err != nil {
		return &protocol.Message{}, err
	}
	return reply, nil
}

// change makes a request after which the signature may differ.
func (m *Model) change(ctx context.Context, request *protocol.Message) error {
	reply, err := m.call(ctx, request, func(reply *protocol.Message) error { return checkSignature(reply.Signature) })
	if err == nil {
		m.signature = reply.Signature
	}
	return err
}

// Signature implements plugins.Model.
func (m *Model) Signature() *plugins.Signature { return m.signature }

// Predict implements plugins.Model.
func (m *Model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	reply, err := m.call(ctx, m.request(protocol.Predict, protocol.Datasets{"inputs": inputs}), func(reply *protocol.Message) error {
		dims, shape := plugins.Dims(inputs.Variables...)
		for _, port := range m.signature.Outputs {
			if err := checkOver(reply.Data["outputs"], port.Name, dims, shape, inputs); err != nil {
				return err
			}
		}
		return nil
	})
	return reply.Data["outputs"], err
}

// Save implements plugins.Model.
func (m *Model) Save(ctx context.Context) (*plugins.SavedModel, error) {
	reply, err := m.caller.call(ctx, m.request(protocol.Save, nil))
	if err != nil {
		return nil, err
	}
	return m.of.plugin.saved(m.of.name, reply), nil
}

// Fit implements plugins.Fitter.
func (m *Model) Fit(ctx context.Context, data plugins.FitRequest) error {
	return m.learn(ctx, protocol.Fit, data)
}

// Prepare implements plugins.Pullback.
func (m *Model) Prepare(ctx context.Context, data plugins.FitRequest) error {
	return m.learn(ctx, protocol.Prepare, data)
}

func (m *Model) learn(ctx context.Context, method protocol.Method, data plugins.FitRequest) error {
	request := m.request(method, protocol.Datasets{"inputs": data.Inputs, "targets": data.Targets})
	request.Seed, request.InputPorts, request.TargetPorts = data.Seed, data.InputPorts, data.TargetPorts
	if data.Weights != nil {
		request.Data["weights"] = plugins.NewDataset(data.Weights)
	}
	return m.change(ctx, request)
}

// Parameters implements plugins.Parametric.
func (m *Model) Parameters(ctx context.Context) (*plugins.Dataset, error) {
	reply, err := m.call(ctx, m.request(protocol.Parameters, nil), checkParameters)
	return reply.Data["parameters"], err
}

func checkParameters(reply *protocol.Message) error {
	if reply.Data["parameters"] == nil {
		return errors.New("it gave no parameters")
	}
	return checkFinite(reply.Data["parameters"], false)
}

// SetParameters implements plugins.Parametric.
func (m *Model) SetParameters(ctx context.Context, parameters *plugins.Dataset) error {
	return m.change(ctx, m.request(protocol.SetParameters, protocol.Datasets{"parameters": parameters}))
}

// Pullback implements plugins.Pullback. The sensitivity to each input comes in that input's own shape.
func (m *Model) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	toInputs = plugins.NewDataset()
	request := m.request(protocol.Pullback, protocol.Datasets{"inputs": inputs, "sensitivity": sensitivity})
	reply, err := m.call(ctx, request, func(reply *protocol.Message) error {
		dims, shape := plugins.Dims(inputs.Variables...)
		for _, port := range m.signature.Inputs {
			if err := checkOver(reply.Data["inputs"], port.Name, dims, shape, inputs); err != nil {
				return err
			}
			toInputs.Set(sumTo(reply.Data["inputs"].Variable(port.Name), inputs.Variable(port.Name)))
		}
		return checkParameters(reply)
	})
	return reply.Data["parameters"], toInputs, err
}

// sumTo undoes the broadcasting of an input, adding up the points that shared each of its values.
func sumTo(wide, input *plugins.Variable) *plugins.Variable {
	if slices.Equal(wide.Dims, input.Dims) {
		return wide
	}
	sums := plugins.NewVariable(input.Name, input.Dims, input.Shape, nil)
	for i, value := range wide.Broadcast(plugins.Dims(input, wide)).Values {
		sums.Values[i/(len(wide.Values)/len(sums.Values))] += value
	}
	return sums
}
