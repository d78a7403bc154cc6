// Package koopman holds models that advance some observables of a state by one matrix:
// dynamic mode decomposition, its extension by a dictionary, and an autoencoder that learns the observables.
package koopman

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/monomial"
)

// Type is one of the three types of model, by its name.
type Type string

const (
	exact    Type = "dmd"
	extended Type = "edmd"
	learned  Type = "koopman"
)

// Types are model "dmd", "edmd" and "koopman".
func Types() []plugins.Type { return []plugins.Type{exact, extended, learned} }

// maxSide bounds the matrices that are decomposed whole.
const maxSide = 2048

const preceding = "preceding"

// Schema implements plugins.Type.
func (t Type) Schema() *dsl.Schema {
	rank := dsl.Attribute{Name: "rank", Type: dsl.Integer, Min: new(1.0), Max: new(float64(maxSide)),
		Doc: "How many singular vectors of the snapshots to keep. By default all that stand above rounding and, in a field, above the noise."}
	delays := dsl.Attribute{Name: "delays", Type: dsl.Integer, Default: 1.0, Min: new(1.0), Max: new(1000.0),
		Doc: "How many snapshots in a row make one state, for standing waves or records of few variables. A run starts from that many."}
	schema := &dsl.Schema{Kind: "model", Type: string(t), Attributes: []dsl.Attribute{
		{Name: "states", Type: dsl.ListOf(dsl.String), Required: true, Doc: "The variables that it advances. It reads their first values from the data, and gives them at every time."},
		{Name: "inputs", Type: dsl.ListOf(dsl.String), Doc: "Controls, which enter linearly."},
		{Name: "interpolate", Type: dsl.String, Default: "following", Choices: []string{"following", preceding}, Doc: "Whether an input acts on the step that follows its stamp, or on the one that ends there, as in a `system`."},
	}}
	switch t {
	case exact:
		schema.Doc = "Dynamic mode decomposition: the linear map that best takes each snapshot to the next. `train` gives its `eigenvalues`, and each state's modes as `NAME_real` and `NAME_imag`."
		schema.Attributes = append(schema.Attributes, rank, delays,
			dsl.Attribute{Name: "samples", Type: dsl.ListOf(dsl.String), Default: []any{"sample"}, Doc: "The dimensions that count trajectories. All others but time belong to the snapshot."},
			dsl.Attribute{Name: "constraint", Type: dsl.String, Choices: []string{"orthogonal", "symmetric", "skew_symmetric", "circulant", "tridiagonal"},
				Doc: "What physics demands of the map: `orthogonal` conserves the sum of squares, `symmetric` is self-adjoint, `circulant` is the same at every point of a ring, and `tridiagonal` joins only neighbours on a line."})
	case extended:
		schema.Doc = "Extended dynamic mode decomposition: a linear map of polynomials and other functions of the states. Dimensions other than time count trajectories. `train` gives its `eigenvalues`."
		schema.Attributes = append(schema.Attributes, rank, delays,
			dsl.Attribute{Name: "degree", Type: dsl.Integer, Default: 3.0, Min: new(1.0), Max: new(12.0), Doc: "The highest degree of the products of states in the dictionary."},
			dsl.Attribute{Name: "terms", Type: dsl.ListOf(dsl.Expression), Doc: "Further functions of the states for the dictionary, such as `sin(angle)`."})
	case learned:
		schema.Doc = "A Koopman autoencoder: networks take the states to and from coordinates in which they advance linearly. Dimensions other than time count trajectories. `train` gives its `eigenvalues`."
		schema.Attributes = append(schema.Attributes,
			dsl.Attribute{Name: "latent", Type: dsl.Integer, Min: new(1.0), Max: new(256.0), Doc: "How many coordinates. By default as many as there are states, which suits motion around one equilibrium."},
			dsl.Attribute{Name: "hidden", Type: dsl.ListOf(dsl.Integer), Default: []any{16.0, 16.0}, Min: new(1.0), Max: new(1024.0), Doc: "The width of each hidden layer of both networks."})
	}
	return schema
}

// record is what every type keeps besides its matrices.
type record struct {
	Type     Type          `json:"type"`
	Settings *dsl.Settings `json:"settings"`
	// States and Controls get their units from the data that is fitted.
	States   []plugins.Port `json:"states"`
	Controls []plugins.Port `json:"controls"`
	// Centres and Scales standardise each state and then each control.
	Centres []float64 `json:"centres"`
	Scales  []float64 `json:"scales"`
	// Step is the time between snapshots, in days for dates.
	Step float64 `json:"step"`
	// Pace is the size of an autoencoder's change in one step, which keeps its parameters near 1.
	Pace float64 `json:"pace,omitempty"`
}

// base is a model's record and its matrices, which are nil until it is fitted.
type base struct {
	record
	matrices *plugins.Dataset
	threads  func() int
}

func (b *base) ports() []plugins.Port { return slices.Concat(b.States, b.Controls) }

func (b *base) signature() *plugins.Signature {
	return &plugins.Signature{Inputs: b.ports(), Outputs: b.States, Ready: b.matrices != nil, Stateful: true,
		Koopman: &plugins.Koopman{Modes: b.Type == exact, Samples: b.Settings.Texts("samples")}}
}

// standard is a state or a control less its centre, over its scale.
func (b *base) standard(name string, value sym.Expr) sym.Expr {
	i := slices.Index(plugins.PortNames(b.ports()), name)
	return sym.Scale(1/b.Scales[i], sym.Sub(value, sym.Const(b.Centres[i])))
}

// Save implements plugins.Model.
func (b *base) Save(context.Context) (*plugins.SavedModel, error) {
	config, err := json.Marshal(b.record)
	return &plugins.SavedModel{Type: string(b.Type), Config: config, State: b.matrices}, err
}

func (t Type) model(b base) plugins.Model {
	if t == learned {
		return &autoencoder{b}
	}
	return &decomposition{b}
}

func (t Type) unfitted(settings *dsl.Settings) base {
	return base{record: record{Type: t, Settings: settings, States: plugins.Ports(settings.Texts("states")...), Controls: plugins.Ports(settings.Texts("inputs")...)}}
}

// Describe implements plugins.Type.
func (t Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings, states := request.Settings, request.Settings.Texts("states")
	var errs []error
	if names := slices.Sorted(slices.Values(slices.Concat(states, settings.Texts("inputs")))); len(states) == 0 || len(slices.Compact(slices.Clone(names))) < len(names) {
		errs = append(errs, dsl.Errorf("states", "there must be at least one state, and no name twice among the states and inputs"))
	}
	if settings.Has("constraint") && (settings.Has("inputs") || settings.Int("delays") > 1) {
		errs = append(errs, dsl.Errorf("constraint", "a constraint cannot be combined with inputs or delays"))
	}
	if isLocal(settings.Text("constraint")) && (settings.Has("rank") || len(states) > 1) {
		errs = append(errs, dsl.Errorf("constraint", "%s is fitted to all the points of one state, so it takes no rank and no second state", settings.Text("constraint")))
	}
	for _, leaf := range sym.Leaves(dsl.List[sym.Expr](settings, "terms")...) {
		if !slices.Contains(states, leaf.String()) {
			errs = append(errs, dsl.NoSuch("terms", "the model", "state", leaf.String(), states))
		}
	}
	if t == extended && (len(monomial.All(states, settings.Int("degree"), maxSide))+len(dsl.List[sym.Expr](settings, "terms")))*settings.Int("delays") > maxSide {
		errs = append(errs, dsl.Errorf("degree", "the dictionary, times the delays, has more than the limit of %d functions", maxSide))
	}
	return &plugins.Description{Model: t.model(t.unfitted(settings)).Signature()}, errors.Join(errs...)
}

// New implements plugins.ModelType.
func (t Type) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	b := t.unfitted(settings)
	b.threads = host.Threads
	return t.model(b), nil
}

// Load implements plugins.ModelType.
func (t Type) Load(_ context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	b := base{matrices: saved.State, threads: host.Threads}
	err := json.Unmarshal(saved.Config, &b.record)
	return t.model(b), err
}
