package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Columns has a column for each input or output, in the order of the ports, with a value for each point.
type Columns = [][]float64

// Parameters are a model's numbers by name.
type Parameters = map[string][]float64

// Call is what a model's functions know besides their arguments.
type Call struct {
	// Context ends when the user stops the run.
	context.Context
	plugins.Host
	Settings *dsl.Settings
	// State is for numbers that are saved with the parameters but not trained, such as scalers.
	State Parameters
	// Seed is set for Fit and Prepare.
	Seed int
	// Dims and Shape say how the points are laid out, in row-major order. Data holds their coordinates.
	Dims  []string
	Shape []int
	Data  *plugins.Dataset
}

// Model is a type of model block, written as functions of columns. Only Name, Doc and Predict are required.
type Model struct {
	Name, Doc  string
	Attributes []dsl.Attribute
	// Inputs and Outputs fix the ports. Where they are nil, the block names them.
	Inputs, Outputs []plugins.Port
	// Bounds are parameters of one number each, which the block's `parameters` or a search sets.
	Bounds []plugins.Bound
	// KeepGaps gives Fit and Prepare every point, with NaN for a gap in a target. Otherwise points with a gap are left out.
	KeepGaps bool

	Predict func(call *Call, p Parameters, x Columns) (Columns, error)
	// Fit is the model's own fitting rule.
	Fit func(call *Call, x, y Columns, weights []float64) (Parameters, error)
	// Prepare gives the first parameters for training by gradients. Without it, they come from Fit or the middle of the Bounds.
	Prepare func(call *Call, x, y Columns, weights []float64) (Parameters, error)
	// Pullback turns the sensitivity of a loss to the outputs into that to the parameters and the inputs.
	Pullback func(call *Call, p Parameters, x, dy Columns) (dp Parameters, dx Columns, err error)
}

func (m Model) learns() bool { return m.Fit != nil || m.Prepare != nil }

// Schema implements plugins.Type.
func (m Model) Schema() *dsl.Schema {
	var ports []dsl.Attribute
	if m.Inputs == nil {
		ports = append(ports, dsl.Attribute{Name: "inputs", Type: dsl.ListOf(dsl.String), Required: !m.learns(), Doc: "The variables that the model reads. If it is fitted, by default the coordinates of its targets."})
	}
	if m.Outputs == nil {
		ports = append(ports, dsl.Attribute{Name: "outputs", Type: dsl.ListOf(dsl.String), Required: !m.learns(), Doc: "The variables that the model gives. If it is fitted, by default its targets."})
	}
	if m.Bounds != nil {
		ports = append(ports, dsl.Attribute{Name: "parameters", Type: dsl.MapOf(dsl.Number), Doc: "Values of the bounded parameters. With all of them, the model needs no fitting."})
	}
	return &dsl.Schema{Kind: "model", Type: m.Name, Doc: m.Doc, Attributes: append(ports, m.Attributes...)}
}

// Describe implements plugins.Type.
func (m Model) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	model, err := m.declare(request.Settings, nil)
	return &plugins.Description{Model: model.Signature()}, err
}

// New implements plugins.ModelType.
func (m Model) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return m.declare(settings, host)
}

// Load implements plugins.ModelType.
func (m Model) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	model := &instance{of: m, host: host, values: Parameters{}, state: Parameters{}}
	for _, v := range saved.State.Variables {
		if name, ok := strings.CutPrefix(v.Name, statePrefix); ok {
			model.state[name] = v.Values
		} else {
			model.values[name] = v.Values
		}
	}
	return model, json.Unmarshal(saved.Config, &model.config)
}

func (m Model) declare(settings *dsl.Settings, host plugins.Host) (*instance, error) {
	ports := func(fixed []plugins.Port, setting string) []plugins.Port {
		if fixed != nil {
			return slices.Clone(fixed)
		}
		return plugins.Ports(settings.Texts(setting)...)
	}
	model := &instance{of: m, host: host, values: Parameters{}, state: Parameters{}}
	model.Settings, model.Ports = settings, plugins.Signature{Inputs: ports(m.Inputs, "inputs"), Outputs: ports(m.Outputs, "outputs"),
		Ready: !m.learns(), Fits: m.Fit != nil, Bounds: m.Bounds}
	if m.Pullback != nil {
		model.Ports.Derivatives = plugins.FirstDerivatives
	}
	var errs []error
	var names []string
	given := settings.Map("parameters")
	for _, bound := range m.Bounds {
		value := given.Number(bound.Name)
		if !given.Has(bound.Name) {
			value, model.Ports.Ready = (bound.Low+bound.High)/2, false
		} else if value < bound.Low || value > bound.High {
			errs = append(errs, &dsl.Error{Setting: "parameters", Name: bound.Name,
				Message: fmt.Sprintf("%s must lie between %v and %v, not at %v", bound.Name, bound.Low, bound.High, value)})
		}
		names, model.values[bound.Name] = append(names, bound.Name), []float64{value}
	}
	for _, name := range given.Names() {
		if m.Bounds != nil && !slices.Contains(names, name) {
			errs = append(errs, dsl.NoSuch("parameters", "the model", "parameter", name, names))
		}
	}
	return model, errors.Join(errs...)
}

const statePrefix = "state."

type config struct {
	Settings *dsl.Settings     `json:"settings"`
	Ports    plugins.Signature `json:"signature"`
}

// instance adapts a Model's functions to the contract.
type instance struct {
	config
	of            Model
	host          plugins.Host
	values, state Parameters
}

func (m *instance) Signature() *plugins.Signature { return &m.Ports }

func (m *instance) call(ctx context.Context, inputs *plugins.Dataset, more ...*plugins.Variable) *Call {
	dims, shape := plugins.Dims(slices.Concat(inputs.Variables, more)...)
	return &Call{Context: ctx, Host: m.host, Settings: m.Settings, State: m.state, Dims: dims, Shape: shape, Data: inputs}
}

func (c *Call) columns(ports []plugins.Port, data *plugins.Dataset) Columns {
	columns := make(Columns, len(ports))
	for i, port := range ports {
		v := data.Variable(port.Name)
		if v == nil {
			panic("the data lacks " + port.Name)
		}
		columns[i] = v.Broadcast(c.Dims, c.Shape).Values
	}
	return columns
}

func (c *Call) dataset(ports []plugins.Port, columns Columns) (*plugins.Dataset, error) {
	if len(columns) != len(ports) {
		return nil, fmt.Errorf("the model gave %d columns for %v", len(columns), plugins.PortNames(ports))
	}
	dataset := plugins.NewDataset()
	for i, port := range ports {
		dataset.Set(&plugins.Variable{Name: port.Name, Units: port.Units, Dims: c.Dims, Shape: c.Shape, Values: columns[i]})
	}
	return dataset, nil
}

func (m *instance) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	call := m.call(ctx, inputs)
	y, err := m.of.Predict(call, m.values, call.columns(m.Ports.Inputs, inputs))
	if err != nil {
		return nil, err
	}
	return call.dataset(m.Ports.Outputs, y)
}

func (m *instance) Pullback(ctx context.Context, inputs, sensitivity *plugins.Dataset) (parameters, toInputs *plugins.Dataset, err error) {
	call := m.call(ctx, inputs)
	dp, dx, err := m.of.Pullback(call, m.values, call.columns(m.Ports.Inputs, inputs), call.columns(m.Ports.Outputs, sensitivity))
	if err != nil {
		return nil, nil, err
	}
	toInputs, err = call.dataset(plugins.Ports(plugins.PortNames(m.Ports.Inputs)...), dx)
	return datasetOf(dp), toInputs, err
}

func (m *instance) Fit(ctx context.Context, request plugins.FitRequest) error {
	return m.learn(ctx, request, m.of.Fit)
}

func (m *instance) Prepare(ctx context.Context, request plugins.FitRequest) error {
	if m.Ports.Ready { // fitted further, from where it stands
		return nil
	}
	if m.of.Prepare == nil {
		return m.Fit(ctx, request)
	}
	return m.learn(ctx, request, m.of.Prepare)
}

func (m *instance) learn(ctx context.Context, request plugins.FitRequest, rule func(*Call, Columns, Columns, []float64) (Parameters, error)) error {
	if !m.Ports.Ready {
		m.Ports.Inputs, m.Ports.Outputs = request.InputPorts, request.TargetPorts
	} else if len(request.TargetPorts) < len(m.Ports.Outputs) {
		return errors.New("the model's own rule needs all its outputs as targets")
	}
	call := m.call(ctx, request.Inputs, request.Targets.Variables...)
	call.Seed = request.Seed
	x, y := call.columns(m.Ports.Inputs, request.Inputs), call.columns(m.Ports.Outputs, request.Targets)
	weights := cmp.Or(request.Weights, plugins.NewScalar("weights", 1)).Broadcast(call.Dims, call.Shape).Values
	if !m.of.KeepGaps {
		whole := wholePoints(slices.Concat(y, Columns{weights}))
		if len(whole) == 0 {
			return errors.New("no point has a value for every target")
		} else if len(whole) < len(weights) {
			x, y, weights = take(x, whole), take(y, whole), take(Columns{weights}, whole)[0]
			call.Dims, call.Shape = []string{"point"}, []int{len(whole)}
		}
	}
	if rule != nil {
		values, err := rule(call, x, y, weights)
		if err != nil {
			return err
		}
		maps.Copy(m.values, values)
	}
	m.Ports.Ready = true
	return nil
}

func wholePoints(columns Columns) []int {
	return slices.DeleteFunc(plugins.Positions(len(columns[0])), func(i int) bool {
		return slices.ContainsFunc(columns, func(column []float64) bool { return math.IsNaN(column[i]) })
	})
}

func take(columns Columns, points []int) Columns {
	taken := make(Columns, len(columns))
	for j, column := range columns {
		taken[j] = plugins.NewCoordinate("point", column).Take("point", points).Values
	}
	return taken
}

func datasetOf(values Parameters) *plugins.Dataset {
	dataset := plugins.NewDataset()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := &plugins.Variable{Name: name, Values: values[name]}
		if len(v.Values) != 1 {
			v.Dims, v.Shape = []string{name + "_0"}, []int{len(v.Values)}
		}
		dataset.Set(v)
	}
	return dataset
}

func (m *instance) Parameters(context.Context) (*plugins.Dataset, error) {
	return datasetOf(m.values), nil
}

func (m *instance) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	for _, v := range parameters.Variables {
		m.values[v.Name] = v.Values
	}
	m.Ports.Ready = true
	return nil
}

func (m *instance) Save(context.Context) (*plugins.SavedModel, error) {
	all := maps.Clone(m.values)
	for name, values := range m.state {
		all[statePrefix+name] = values
	}
	text, err := json.Marshal(m.config)
	return &plugins.SavedModel{Type: m.of.Name, Config: text, State: datasetOf(all)}, err
}
