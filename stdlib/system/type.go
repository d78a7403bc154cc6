// Package system holds models of stores and fluxes: the user's own, and the
// built-in ones, which are written in the same language.
package system

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// Types are model "system" and the built-in models.
func Types() []plugins.Type {
	types := []plugins.Type{Type{}}
	for _, model := range builtIns() {
		types = append(types, model)
	}
	for _, model := range learnedTypes() {
		types = append(types, model)
	}
	return types
}

// Type is model "system".
type Type struct{}

var (
	formulas = dsl.MapOf(dsl.Symbolic)

	outputsSetting = dsl.Attribute{Name: "outputs", Type: dsl.ListOf(dsl.String),
		Doc: "What it gives. By default every flux, every state at the end of the step, the `balance` if there is one, and what waits in each lag."}
	componentsSetting = dsl.Attribute{Name: "components", Type: dsl.Integer, Min: new(1.0), Max: new(64.0),
		Doc: "How many copies run side by side, and are averaged, when a network sets the parameters. By default 8 for `hbv`, and otherwise 1."}
)

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: "system",
		Doc: "Stores and fluxes, in discrete time (`next`) or continuous time (`rates`). Expressions may use each other's names, and also `t`, `dt` and `day_of_year`. " +
			"A list declares NAME[0], NAME[1] and so on.",
		Attributes: []dsl.Attribute{
			{Name: "inputs", Type: dsl.ListOf(dsl.String), Doc: "The variables that it reads from the data."},
			{Name: "dims", Type: dsl.MapOf(dsl.ListOf(dsl.String)), Doc: "Inputs that are read as lists, with the dimensions that index them: `{ area = [\"band\"] }` gives area[0], area[1] and so on."},
			{Name: "sizes", Type: dsl.MapOf(dsl.Integer), Doc: "The length of each of those dimensions."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Ordered: true, Doc: "Each is a number, an expression, `unknown(low, high)` for one that is to be fitted, or a `model \"mlp\"` for an unknown function of its inputs."},
			{Name: "states", Type: dsl.MapOf(dsl.Symbolic), Ordered: true,
				Doc: "Each store's first value: a number, an expression of the parameters and the first inputs, or `unknown(low, high)`, which is fitted as the parameter `initial_NAME`. With `rates`, `x = x` starts it from the data's first value of `x`."},
			{Name: "fluxes", Type: formulas, Ordered: true, Doc: "Quantities computed in each step, from the states at its start. They are outputs, and a coupling may replace them."},
			{Name: "terms", Type: formulas, Doc: "Intermediate quantities, which are not outputs unless `outputs` names them."},
			{Name: "next", Type: formulas, Doc: "Each state's value at the end of a step."},
			{Name: "rates", Type: formulas, Doc: "Each state's derivative in time. `d(f, state)` is a partial derivative."},
			{Name: "step", Type: dsl.Number, Min: new(0.0), Doc: "The only length of step for which the equations hold, in days for dated data. Other data is refused."},
			{Name: "start", Type: dsl.Number, Doc: "With `rates`, the time at which the states have their first values. By default the data's first time or, if the system has inputs, one step before it."},
			{Name: "integrator", Type: dsl.String, Choices: []string{explicit, stiff, rungeKutta, symplectic}, Default: explicit,
				Doc: "With `rates`: `explicit` is Dormand and Prince's method of order 5, and `stiff` a Rosenbrock method of order 4. Both choose their own steps. " +
					"`rk4` and `symplectic` are of order 4 and take equal steps, and the second keeps a Hamiltonian's energy from drifting."},
			{Name: "max_step", Type: dsl.Number, Min: new(0.0), Doc: "The longest step of `rk4` or `symplectic`. By default they take one step from each time of the data to the next."},
			{Name: "tolerance", Type: dsl.Number, Default: 1e-6, Min: new(1e-13), Max: new(0.1), Doc: "With `rates`, the error allowed in one step, relative to each state's size plus a thousandth of its peak so far."},
			{Name: "attempts", Type: dsl.Integer, Default: 20000.0, Min: new(1.0), Max: new(1e7), Doc: "With `rates`, the most steps tried between two times of the data. A run that needs more fails. A system with networks gets a fiftieth of them in training."},
			{Name: "inflows", Type: dsl.ListOf(dsl.Expression), Doc: "What enters the system. With `outflows` it gives the output `balance`: what entered in a step, less what left and what was stored."},
			{Name: "outflows", Type: dsl.ListOf(dsl.Expression), Doc: "What leaves the system."},
			{Name: "storage", Type: dsl.Expression, Doc: "What the states hold in all, for the balance. By default their sum. What waits in lags is added."},
			{Name: "units", Type: dsl.MapOf(dsl.String), Doc: "The units of inputs and outputs. Data is converted to them."},
			outputsSetting, componentsSetting,
		},
		Blocks: []dsl.Nested{{Name: "lag", Label: "name", Doc: "A flux that is another spread over the coming steps by a unit hydrograph.", Attributes: []dsl.Attribute{
			{Name: "of", Type: dsl.Expression, Required: true, Doc: "What is delayed."},
			{Name: "steps", Type: dsl.Expression, Required: true, Doc: "How many steps it is spread over, this one included. For an expression of unknown parameters, the most that their bounds allow."},
			{Name: "cumulative", Type: dsl.Expression, Doc: "The share that has left after `age` steps."},
			{Name: "weights", Type: dsl.Expression, Doc: "Instead of `cumulative`, the rate at which it leaves, read at `age` = 0.5, 1.5 and so on. Either is scaled so that all leaves."},
			{Name: "pooled", Type: dsl.Bool, Default: false, Doc: "Whether components are averaged first and share one lag, which is faster."},
		}}},
	}
}

// Describe implements plugins.Type.
func (Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings, networksErr := withNetworks(request.Settings, func(_ string, ref dsl.Ref) *plugins.Signature { return request.Model(ref) })
	description, err := describe(settings)
	return description, errors.Join(networksErr, err)
}

func describe(settings *dsl.Settings) (*plugins.Description, error) {
	system, err := define(settings)
	return &plugins.Description{Model: (&Model{definition: system}).Signature()}, err
}

// New implements plugins.ModelType.
func (Type) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	settings, networks, err := loadNetworks(ctx, settings, host)
	if err != nil {
		return nil, err
	}
	return newModel(settings, networks, host)
}

func newModel(settings *dsl.Settings, networks map[string]*nn.Network, host plugins.Host) (plugins.Model, error) {
	system, err := define(settings)
	if err != nil {
		return nil, err
	}
	return &Model{definition: system, networks: networks, threads: host.Threads}, nil
}

// Load implements plugins.ModelType.
func (Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	var settings dsl.Settings
	if err := json.Unmarshal(saved.Config, &settings); err != nil {
		return nil, err
	}
	networks := map[string]*nn.Network{}
	for _, name := range settings.Map(networksSetting).Names() {
		config := settings.Map(networksSetting).Map(name).Text("config")
		network, err := nn.MLP{}.Load(ctx, &plugins.SavedModel{Config: []byte(config), State: nested.Unpack(saved.State, name+".")}, host)
		if err != nil {
			return nil, err
		}
		networks[name] = network.(*nn.Network)
	}
	model, err := newModel(&settings, networks, host)
	if err == nil && saved.State != nil {
		model.(*Model).fitted = model.(*Model).withoutWeights(saved.State)
	}
	return model, err
}
