// Package routing carries flow down a river network.
package routing

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

const (
	typeName            = "muskingum_cunge"
	inflow, outflow     = "inflow", "q"
	length, slope       = "length", "slope"
	width, roughness    = "width", "roughness"
	flowUnits, linkName = "m3/s", "%downstream"
)

// properties describe a reach.
var properties = []string{length, slope, width, roughness}

// MuskingumCunge is model "muskingum_cunge".
type MuskingumCunge struct{}

// Schema implements plugins.Type.
func (MuskingumCunge) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: typeName, Doc: "Muskingum-Cunge routing over a river network. It reads each reach's `inflow` (m3/s), " +
		"`length` (m), `slope`, `width` (m) and Manning's `roughness`, and gives `q`, the mean flow out of it in each step.",
		Attributes: []dsl.Attribute{
			{Name: "downstream", Type: dsl.Variable, Required: true, Doc: "For each reach, the reach that it flows into. An outlet has a gap, or 0 or -1 where no reach is so named."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Any), Doc: "Any of `length`, `slope`, `width` and `roughness` that is one number for all reaches, or `unknown(low, high)`, instead of an input."},
		}}
}

// config is all of a model but its network and its fitted parameters.
type config struct {
	Fixed  map[string]float64 `json:"fixed"`
	Bounds []plugins.Bound    `json:"bounds"`
}

func configOf(given *dsl.Settings, owner string, properties []string) (config, error) {
	c := config{Fixed: map[string]float64{}}
	var errs []error
	for _, name := range given.Names() {
		least := 0.0
		switch value := given.Value(name).(type) {
		case float64:
			c.Fixed[name], least = value, value
		case dsl.Unknown:
			c.Bounds, least = append(c.Bounds, plugins.Bound{Name: name, Low: value.Low, High: value.High}), value.Low
		}
		if !slices.Contains(properties, name) {
			errs = append(errs, dsl.NoSuch("parameters", owner, "parameter", name, properties))
		} else if least <= 0 {
			errs = append(errs, &dsl.Error{Setting: "parameters", Name: name, Message: name + " must be a number or unknown(low, high), above zero. Values that vary from place to place come from a dataset"})
		}
	}
	return c, errors.Join(errs...)
}

// Describe implements plugins.Type.
func (MuskingumCunge) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	c, err := configOf(request.Settings.Map("parameters"), typeName, properties)
	network := request.Dataset(request.Settings.Ref("downstream"))
	if links := network.Variables[0]; len(links.Dims) != 1 || network.Variable(links.Dims[0]) == nil {
		err = errors.Join(err, dsl.Errorf("downstream", "%s must lie along one dimension whose coordinate names the reaches. For a table, give that column as its index", links.Name))
	}
	return &plugins.Description{Model: (&model{config: c}).Signature()}, err
}

// New implements plugins.ModelType.
func (MuskingumCunge) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	c, err := configOf(settings.Map("parameters"), typeName, properties)
	if err != nil {
		return nil, err
	}
	data, err := host.Dataset(settings.Ref("downstream"))
	if err != nil {
		return nil, err
	}
	links := *data.Variable(settings.Ref("downstream").Variable)
	links.Name = linkName
	return &model{config: c, links: &links, reaches: data.Variable(links.Dims[0]), scans: scans{}}, nil
}

// Load implements plugins.ModelType.
func (MuskingumCunge) Load(_ context.Context, saved *plugins.SavedModel, _ plugins.Host) (plugins.Model, error) {
	m := &model{links: saved.State.Variable(linkName), scans: scans{}}
	m.reaches = saved.State.Variable(m.links.Dims[0])
	for _, v := range saved.State.Variables {
		if slices.Contains(properties, v.Name) {
			m.fitted = append(m.fitted, v)
		}
	}
	return m, json.Unmarshal(saved.Config, &m.config)
}

// model is a plugins.Pullback. Reaches are not independent lanes, so it cannot be written into a graph whole.
type model struct {
	config
	links, reaches *plugins.Variable
	fitted         []*plugins.Variable
	scans          scans
}

func (m *model) Signature() *plugins.Signature {
	inputs := []plugins.Port{{Name: inflow, Units: flowUnits}}
	for _, name := range properties {
		if _, fixed := m.Fixed[name]; !fixed && !slices.ContainsFunc(m.Bounds, func(bound plugins.Bound) bool { return bound.Name == name }) {
			inputs = append(inputs, plugins.Port{Name: name, Units: map[string]string{length: "m", width: "m"}[name]})
		}
	}
	return &plugins.Signature{Inputs: inputs, Outputs: []plugins.Port{{Name: outflow, Units: flowUnits}}, Bounds: m.Bounds,
		Ready: m.fitted != nil || m.Bounds == nil, Stateful: true, Derivatives: plugins.FirstDerivatives}
}

func (m *model) Parameters(context.Context) (*plugins.Dataset, error) {
	return m.parameters(m.fitted), nil
}

// parameters are those that have been fitted, and the middles of the others' bounds.
func (c config) parameters(fitted []*plugins.Variable) *plugins.Dataset {
	parameters := plugins.NewDataset()
	for _, bound := range c.Bounds {
		parameters.Set(plugins.NewScalar(bound.Name, math.Sqrt(bound.Low*bound.High)))
	}
	for _, v := range fitted {
		parameters.Set(v)
	}
	return parameters
}

func (m *model) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	if slices.ContainsFunc(parameters.Variables, func(v *plugins.Variable) bool { return len(v.Dims) > 0 }) {
		return errors.New("reaches feed each other, so their parameters cannot be fitted apart. Let another model give them as inputs")
	}
	m.fitted = parameters.Variables
	return nil
}

func (m *model) Prepare(ctx context.Context, _ plugins.FitRequest) error {
	parameters, err := m.Parameters(ctx)
	m.fitted = parameters.Variables
	return err
}

func (m *model) Save(context.Context) (*plugins.SavedModel, error) {
	text, err := json.Marshal(m.config)
	return &plugins.SavedModel{Type: typeName, Config: text, State: plugins.NewDataset(append(slices.Clip(m.fitted), m.links, m.reaches)...)}, err
}

func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	r, err := m.newRiver(ctx, inputs)
	if err != nil {
		return nil, err
	}
	flow, err := r.flow(ctx, false)
	return plugins.NewDataset(flow), err
}

func (m *model) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	r, err := m.newRiver(ctx, inputs)
	if err != nil {
		return nil, nil, err
	}
	if _, err = r.flow(ctx, true); err != nil {
		return nil, nil, err
	}
	changes, err := r.pullBack(ctx, sensitivity.Variable(outflow))
	if err != nil {
		return nil, nil, err
	}
	parameters, toInputs = plugins.NewDataset(), plugins.NewDataset()
	for _, bound := range m.Bounds {
		parameters.Set(changes.Variable(bound.Name).SumTo(plugins.NewScalar(bound.Name, 0)))
	}
	for _, port := range m.Signature().Inputs {
		toInputs.Set(changes.Variable(port.Name).SumTo(inputs.Variable(port.Name)))
	}
	return parameters, toInputs, nil
}
