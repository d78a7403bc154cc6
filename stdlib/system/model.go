package system

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// Model is a system with values for its parameters. It implements plugins.Physical.
type Model struct {
	*definition
	// fitted is nil until the unknown parameters have been set.
	fitted   *plugins.Dataset
	networks map[string]*nn.Network
	threads  func() int
}

// Signature implements plugins.Model.
func (m *Model) Signature() *plugins.Signature {
	var hidden []int
	for _, name := range m.networkNames() {
		if m.network(name).Bool("learned") {
			hidden = append(hidden, m.network(name).Ints("hidden")...)
		}
	}
	return &plugins.Signature{Inputs: m.ports(slices.Concat(m.settings.Texts("inputs"), m.observed)), Outputs: m.ports(m.outputs),
		Ready: (m.fitted != nil || len(m.bounds) == 0) && m.networksReady(), Hidden: hidden,
		Derivatives: plugins.FirstDerivatives, Bounds: m.bounds, Stateful: true, States: m.ports(m.carriedNames()),
		Fluxes: m.fluxes, Components: max(m.settings.Int("components"), 1)}
}

// Parameters implements plugins.Parametric. The weights of each network that is learned with the system are named after it.
func (m *Model) Parameters(ctx context.Context) (*plugins.Dataset, error) {
	all := plugins.NewDataset(slices.Clone(m.bounded().Variables)...)
	for _, name := range m.networkNames() {
		if weights, _ := m.networks[name].Parameters(ctx); weights != nil && m.network(name).Bool("learned") {
			nested.Pack(all, weights, name+".")
		}
	}
	return all, nil
}

func (m *Model) withoutWeights(parameters *plugins.Dataset) *plugins.Dataset {
	return plugins.NewDataset(slices.DeleteFunc(slices.Clone(parameters.Variables), func(v *plugins.Variable) bool {
		owner, _, _ := strings.Cut(v.Name, ".")
		return m.networks[owner] != nil
	})...)
}

// bounded are the unknown parameters. Before any fit they are in the middle of their bounds.
func (m *Model) bounded() *plugins.Dataset {
	if m.fitted != nil {
		return m.fitted
	}
	middle := plugins.NewDataset()
	for _, bound := range m.bounds {
		value, _ := bound.At(sym.Zero).Value()
		middle.Set(plugins.NewScalar(bound.Name, value))
	}
	return middle
}

// SetParameters implements plugins.Parametric. Those that are not given keep their values.
func (m *Model) SetParameters(ctx context.Context, parameters *plugins.Dataset) error {
	for name, network := range m.networks {
		if weights := nested.Unpack(parameters, name+"."); len(weights.Variables) > 0 {
			if err := network.SetParameters(ctx, weights); err != nil {
				return err
			}
		}
	}
	own := plugins.NewDataset(slices.Clone(m.bounded().Variables)...)
	for _, v := range m.withoutWeights(parameters).Variables {
		if !v.IsCoordinate() && !m.isUnknown(v.Name) {
			return fmt.Errorf("the system has no unknown parameter %s", v.Name)
		}
		own.Set(v)
	}
	// A coordinate of an earlier fit goes with the last parameter that lay over it.
	dims, _ := plugins.Dims(slices.DeleteFunc(slices.Clone(own.Variables), (*plugins.Variable).IsCoordinate)...)
	own.Variables = slices.DeleteFunc(own.Variables, func(v *plugins.Variable) bool { return !plugins.Subset(v.Dims, dims) })
	m.fitted = own
	return nil
}

// Build implements plugins.Differentiable.
func (m *Model) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	outputs, _, err := m.Wire(g, inputs, parameters, nil)
	return outputs, err
}

// Predict implements plugins.Model.
func (m *Model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if err := m.checkBeginning(inputs); err != nil {
		return nil, err
	}
	run := restarted{Model: m}
	for _, name := range append(m.carriedNames(), sequence.Time) {
		if inputs.Variable(sequence.Saved(name)) != nil {
			run.saved = append(run.saved, sequence.Saved(name))
		}
	}
	outputs, err := sequence.Predict(ctx, run, inputs, m.threads)
	if err != nil || !m.continuous() {
		return outputs, err
	}
	for _, v := range outputs.Variables {
		if at := slices.IndexFunc(v.Values, math.IsNaN); at >= 0 {
			return nil, fmt.Errorf(`%s has no value at %s: the solution is not finite, or needs more than %d attempts to get there. If the times lie far apart, raise attempts. %s`,
				v.Name, inputs.Place(v.Dims, v.Shape, at), m.settings.Int("attempts"), methods[m.settings.Text("integrator")].advice)
		}
	}
	return outputs, nil
}

// restarted is a model that reads saved states among its inputs.
type restarted struct {
	*Model
	saved []string
}

func (r restarted) Signature() *plugins.Signature {
	signature := r.Model.Signature()
	signature.Inputs = append(signature.Inputs, plugins.Ports(r.saved...)...)
	return signature
}

// checkBeginning refuses a run that does not follow on from the time of its first states.
func (m *Model) checkBeginning(inputs *plugins.Dataset) error {
	time, saved := period.Time(inputs), inputs.Variable(sequence.Saved(sequence.Time))
	if time == nil || time.Size() == 0 {
		return nil
	}
	first, step := sequence.TimeAt(time, 0), m.settings.Number("step")
	if saved == nil {
		if m.settings.Has("start") && first < m.settings.Number("start") {
			return dsl.Errorf("data", "the data begins at %s = %s, before the system's start of %v", time.Name, time.Label(0), m.settings.Number("start"))
		}
		return nil
	}
	if step == 0 && time.Size() > 1 {
		step = sequence.TimeAt(time, 1) - first
	}
	// Months differ in length. Without inputs, nothing is missed in between.
	if gap := first - saved.Values[0]; step > 0 && math.Abs(gap-step) > 0.15*step && (!m.continuous() || gap > step && m.settings.Has("inputs")) {
		return dsl.Errorf("restart", "the last saved states are %.4g steps before %s, when this run begins. They must be from the step before", gap/step, time.Label(0))
	}
	return nil
}

// Save implements plugins.Model. A built-in model is saved as the system that it stands for.
func (m *Model) Save(ctx context.Context) (*plugins.SavedModel, error) {
	state := m.fitted
	if len(m.networks) > 0 {
		state = plugins.NewDataset(slices.Clone(m.bounded().Variables)...)
	}
	for _, name := range m.networkNames() {
		saved, err := m.networks[name].Save(ctx)
		if err != nil || saved.State == nil {
			return nil, cmp.Or(err, fmt.Errorf("the network %s has not been fitted", name))
		}
		m.network(name).Set("config", string(saved.Config))
		nested.Pack(state, saved.State, name+".")
	}
	config, err := json.Marshal(m.settings)
	return &plugins.SavedModel{Type: "system", Config: config, State: state}, err
}
