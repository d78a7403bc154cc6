package pinn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/nested"
	"github.com/thalweg/thalweg/stdlib/internal/undeclared"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/solution"
)

const modelName = "pinn"

// Type is model "pinn", which loads a result that is more than one plain network.
type Type struct{ undeclared.Model }

// Schema implements plugins.Type.
func (Type) Schema() *dsl.Schema {
	return undeclared.Schema(modelName, "What a `pinn` gives when it has several networks, heads or ranges.")
}

// raw stands for one value that one of the networks gives.
func raw(network, value int) sym.Expr { return renumbered(nn.Raw(value), network) }

// renumbered is one of a network's own heads, for when it is one among several.
func renumbered(head sym.Expr, network int) sym.Expr {
	return sym.Rewrite(head, func(e sym.Expr) (sym.Expr, bool) {
		if network > 0 && e.Op() == sym.OpVar && strings.HasPrefix(e.Name(), "%") {
			return sym.Var(fmt.Sprint(e.Name(), network)), true
		}
		return e, false
	})
}

// wiring is a network as a graph sees it.
type wiring struct {
	*nn.Network
	index int
	// reads has, for each of its own inputs, an expression of the model's and of the raw values of the networks before it.
	reads   []sym.Expr
	tensors map[string]sym.Expr
	// heads is the number of sets of values, of which each point takes that of its member.
	heads int
}

// resolve turns expressions of the inputs and the raw values into tensors, after putting the table's entries in place of inputs.
func resolve(g *graph.Graph, networks []wiring, table map[sym.Expr]sym.Expr, exprs ...sym.Expr) []sym.Expr {
	raws := map[string]sym.Expr{}
	write := func(exprs []sym.Expr) []sym.Expr {
		exprs = slices.Clone(exprs)
		for i, e := range exprs {
			exprs[i] = sym.Substitute(e, table)
		}
		return g.Resolve(raws, exprs...)
	}
	for _, w := range networks {
		inputs := map[string]sym.Expr{}
		for i, read := range write(w.reads) {
			inputs[w.Inputs[i].Name] = read
		}
		last, own := w.BuildRaw(g, inputs, w.tensors), sym.One
		if w.heads > 1 {
			numbers := make([]float64, w.heads)
			for i := range numbers {
				numbers[i] = float64(i)
			}
			own = sym.Equal(g.Constant(graph.Shape{Rows: w.heads, Cols: 1}, numbers), g.Input(memberInput))
		}
		for i := range w.Width / w.heads {
			raws[raw(w.index, i).Name()] = g.SumOfRows(sym.Mul(own, g.Rows(last, i*w.heads, w.heads)))
		}
	}
	return write(exprs)
}

// assembly is the fitted model: a network for each piece of the domain, then one for each parameter that is a function.
type assembly struct {
	Ports  *plugins.Signature
	Ranges []dsl.Axis
	Pieces int
	// Reads are those of each network's wiring, and Heads give the outputs.
	Reads   [][]sym.Expr
	Heads   []sym.Expr
	Configs []json.RawMessage

	networks []*nn.Network
	threads  func() int
}

func prefix(network int) string { return fmt.Sprint("network", network, "/") }

// simplest is the network alone, where that says it all.
func (a *assembly) simplest() plugins.Model {
	if len(a.networks) > 1 || a.Ranges != nil || a.Ports.Batch != nil {
		return a
	}
	n := a.networks[0]
	n.Inputs, n.Outputs, n.Heads, n.Domain = a.Ports.Inputs, a.Ports.Outputs, a.Heads, a.Ports.Domain
	return n
}

// Load implements plugins.ModelType.
func (Type) Load(ctx context.Context, saved *plugins.SavedModel, host plugins.Host) (plugins.Model, error) {
	a := &assembly{threads: host.Threads}
	if err := json.Unmarshal(saved.Config, a); err != nil {
		return nil, err
	}
	for i, c := range a.Ports.Batch {
		a.Ports.Batch[i] = saved.State.Variable(c.Name)
	}
	for i, config := range a.Configs {
		network, err := nn.MLP{}.Load(ctx, &plugins.SavedModel{Config: config, State: nested.Unpack(saved.State, prefix(i))}, host)
		if err != nil {
			return nil, err
		}
		a.networks = append(a.networks, network.(*nn.Network))
	}
	return a, nil
}

func (a *assembly) Save(ctx context.Context) (*plugins.SavedModel, error) {
	record, ports, state := *a, *a.Ports, plugins.NewDataset(slices.Clone(a.Ports.Batch)...)
	record.Ports, record.Configs, ports.Batch = &ports, nil, state.Header().Variables
	for i, network := range a.networks {
		saved, err := network.Save(ctx)
		if err != nil {
			return nil, err
		}
		record.Configs = append(record.Configs, saved.Config)
		nested.Pack(state, saved.State, prefix(i))
	}
	config, err := json.Marshal(record)
	return &plugins.SavedModel{Type: modelName, Config: config, State: state}, err
}

func (a *assembly) Signature() *plugins.Signature { return a.Ports }

func (*assembly) Prepare(context.Context, plugins.FitRequest) error { return nil }

func (a *assembly) Parameters(context.Context) (*plugins.Dataset, error) {
	all := plugins.NewDataset()
	for i, network := range a.networks {
		nested.Pack(all, network.Weights(), prefix(i))
	}
	return all, nil
}

func (a *assembly) SetParameters(ctx context.Context, all *plugins.Dataset) error {
	var errs []error
	for i, network := range a.networks {
		errs = append(errs, network.SetParameters(ctx, nested.Unpack(all, prefix(i))))
	}
	return errors.Join(errs...)
}

func (a *assembly) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	table, err := nn.Wiring(inputs, a.Heads)
	if err != nil {
		return nil, err
	}
	var networks []wiring
	for i, network := range a.networks {
		w := wiring{Network: network, index: i, reads: a.Reads[i], tensors: map[string]sym.Expr{}, heads: 1}
		for name, tensor := range parameters {
			if own, ok := strings.CutPrefix(name, prefix(i)); ok {
				w.tensors[own] = tensor
			}
		}
		if i < a.Pieces {
			w.heads = membersOf(a.Ports.Batch)
		}
		networks = append(networks, w)
	}
	return resolve(g, networks, table, a.Heads...), nil
}

func (a *assembly) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	for _, r := range a.Ranges {
		if err := r.Covers(inputs.Variable(r.Name).Values...); err != nil {
			return nil, fmt.Errorf("the network was trained on a range, and %w", err)
		}
	}
	if a.Ports.Batch == nil {
		return pointwise.Predict(ctx, a, inputs, a.threads)
	}
	members, err := membersAt(a.Ports.Batch, inputs)
	if err != nil {
		return nil, err
	}
	numbered, ports := *a, *a.Ports
	numbered.Ports, ports.Inputs = &ports, append(slices.Clip(ports.Inputs), plugins.Port{Name: memberInput})
	return pointwise.Predict(ctx, &numbered, plugins.NewDataset(append(slices.Clip(inputs.Variables), members)...), a.threads)
}

// membersAt numbers the members of a batch that some data picks.
func membersAt(batch []*plugins.Variable, data *plugins.Dataset) (*plugins.Variable, error) {
	places, number := plugins.NewDataset(), sym.Zero
	for _, c := range batch {
		positions, err := solution.Members(c, data)
		if err != nil {
			return nil, err
		}
		places.Set(positions)
		number = sym.Add(sym.Scale(float64(c.Size()), number), sym.Var(c.Name))
	}
	return pointwise.Evaluate(memberInput, number, places)
}
