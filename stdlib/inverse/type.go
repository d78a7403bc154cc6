package inverse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// Type is the type of model that has a solver's name and settings.
type Type struct{ Method Method }

// Schema implements plugins.Type.
func (t Type) Schema() *dsl.Schema {
	schema := *t.Method.Schema()
	schema.Kind = "model"
	schema.Doc = fmt.Sprintf("`solver %q` as a model of the coordinates, through which `train` fits `unknown(...)` parameters and those that are networks. "+
		"It solves to the times in the data, so `grid` needs no `t`.", schema.Type)
	return &schema
}

// signature describes the model. Derived quantities that need integrals are left to the solver stage.
func signature(p *dsl.Problem, batch *bind.Batch) *plugins.Signature {
	s := solution.Signature(p, batch)
	s.Derivatives = plugins.FirstDerivatives
	s.Outputs = slices.DeleteFunc(s.Outputs, func(port plugins.Port) bool { return !p.Flawed && len(p.FormsIn(sym.Var(port.Name))) > 0 })
	for _, name := range p.Parameters.Names() {
		if unknown, ok := p.Parameters.Value(name).(dsl.Unknown); ok {
			s.Ready, s.Bounds = false, append(s.Bounds, plugins.Bound{Name: name, Low: unknown.Low, High: unknown.High})
		}
	}
	return s
}

// Describe implements plugins.Type.
func (t Type) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil || p.Flawed {
		return &plugins.Description{Model: signature(dsl.Get[*dsl.Problem](request.Settings, "problem"), &bind.Batch{})}, err
	}
	options, methodErr := t.Method.Check(request.Settings, p)
	unfitted, closureErr := CheckClosures(request, p)
	if checker, ok := t.Method.(ClosureChecker); ok && closureErr == nil {
		closureErr = checker.CheckClosures(request, p)
	}
	// The grid and the data are checked as the solver would, with the unknowns at any value.
	guesses := dsl.NewSettings()
	for _, bound := range signature(p, &bind.Batch{}).Bounds {
		guesses.Set(bound.Name, bound.High)
	}
	guessed, _ := p.With(guesses) // numbers are always valid
	plan, err := solution.Describe(request, guessed, options)
	if err = errors.Join(methodErr, closureErr, err); plan == nil {
		return nil, err
	}
	model := signature(p, plan.Batch)
	model.Batch, model.Ready = plan.Description.Model.Batch, model.Ready && unfitted == nil
	model.Closures = map[string]*plugins.Signature{}
	for _, name := range closureNames(p) {
		model.Closures[name] = Closure(request.Model(p.Parameters.Ref(name)), name)
	}
	return &plugins.Description{Model: model}, err
}

// New implements plugins.ModelType.
func (t Type) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	p, err := solution.Problem(settings)
	if err != nil {
		return nil, err
	}
	grid, err := solution.Grid(settings, p, host.Dataset)
	if err != nil {
		return nil, err
	}
	m, err := t.open(settings, p, host, func(_ int, ref dsl.Ref) (*plugins.Dataset, error) { return host.Dataset(ref) })
	if err != nil {
		return nil, err
	}
	for _, c := range grid.Variables[:len(p.Domain.Space)] {
		m.Space = append(m.Space, c.Values)
	}
	err = m.LoadClosures(ctx)
	m.signature.Ready = m.signature.Ready && !slices.ContainsFunc(m.closures, func(c *closure) bool { return c.learned })
	return m, err
}

// open makes a model that lacks only its grid and its closures. load gives the dataset of each parameter from data, in turn.
func (t Type) open(settings *dsl.Settings, p *dsl.Problem, host plugins.Host, load func(int, dsl.Ref) (*plugins.Dataset, error)) (m *model, err error) {
	m = &model{Case: &Case{Settings: settings, Problem: p, Host: host}, method: t.Method}
	if m.options, err = t.Method.Check(settings, p); err != nil {
		return nil, err
	}
	m.Data, err = bind.From(p, func(ref dsl.Ref) (*plugins.Dataset, error) {
		dataset, err := load(len(m.datasets), ref)
		m.datasets = append(m.datasets, dataset)
		return dataset, err
	})
	if err != nil {
		return nil, err
	}
	m.signature = signature(p, &m.Data.Batch)
	m.Outputs = plugins.PortNames(m.signature.Outputs)
	for _, bound := range m.signature.Bounds {
		middle, _ := dsl.Get[dsl.Unknown](p.Parameters, bound.Name).Value(sym.Zero).Value()
		m.Unknowns, m.Values = append(m.Unknowns, bound.Name), append(m.Values, middle)
	}
	return m, nil
}

// record is a saved model, apart from its data and its closures' weights.
type record struct {
	Settings *dsl.Settings  `json:"settings"`
	Space    [][]float64    `json:"space"`
	Unknowns []float64      `json:"unknowns"`
	Closures []savedClosure `json:"closures"`
}

type savedClosure struct {
	Model   *plugins.SavedModel `json:"model"`
	Learned bool                `json:"learned"`
}

func folder(kind string, index int) string { return fmt.Sprint(kind, index, "/") }

func (m *model) Save(ctx context.Context) (*plugins.SavedModel, error) {
	r, state := record{Settings: m.Settings, Space: m.Space, Unknowns: m.Values[:len(m.Unknowns)]}, plugins.NewDataset()
	for i, dataset := range m.datasets {
		used := m.Problem.Parameters.Ref(m.Data.Sources[i].Name).Variable
		needed := slices.DeleteFunc(slices.Clone(dataset.Variables), func(v *plugins.Variable) bool { return len(v.Dims) > 1 && v.Name != used })
		nested.Pack(state, plugins.NewDataset(needed...), folder("data", i))
	}
	for i, c := range m.closures {
		saved, err := c.model.Save(ctx)
		if err != nil {
			return nil, err
		}
		if saved.Type != (nn.MLP{}).Schema().Type {
			return nil, fmt.Errorf("%s is a model of the type %q, and only an mlp can be kept inside a solver", c.name, saved.Type)
		}
		r.Closures = append(r.Closures, savedClosure{saved, c.learned})
		nested.Pack(state, saved.State, folder("closure", i))
	}
	config, err := json.Marshal(r)
	return &plugins.SavedModel{Type: m.method.Schema().Type, Config: config, State: state}, err
}

// Load implements plugins.ModelType.
func (t Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	var r record
	if err := json.Unmarshal(saved.Config, &r); err != nil {
		return nil, err
	}
	p, err := solution.Problem(r.Settings)
	if err != nil {
		return nil, err
	}
	m, err := t.open(r.Settings, p, host, func(i int, _ dsl.Ref) (*plugins.Dataset, error) {
		return nested.Unpack(saved.State, folder("data", i)), nil
	})
	if err != nil {
		return nil, err
	}
	m.Space, m.Values, m.signature.Ready = r.Space, r.Unknowns, true
	for i, name := range closureNames(p) {
		c := r.Closures[i]
		c.Model.State = nested.Unpack(saved.State, folder("closure", i))
		network, err := nn.MLP{}.Load(ctx, c.Model, host)
		if err != nil {
			return nil, err
		}
		if err := m.addClosure(ctx, name, network, c.Learned); err != nil {
			return nil, err
		}
	}
	m.gather()
	return m, nil
}
