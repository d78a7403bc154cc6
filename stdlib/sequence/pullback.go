package sequence

import (
	"context"
	"maps"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// Twin begins the name of an input of zeros that is added to another, to pick up its sensitivity at each step even if it is fixed.
const Twin = "%twin "

// Pullback is plugins.Pullback for a model that runs through time. The sensitivities to the wanted inputs lie over all the dimensions.
func Pullback(ctx context.Context, model plugins.Differentiable, inputs, sensitivity *plugins.Dataset, wanted []string, threads func() int) (parameters, toInputs *plugins.Dataset, err error) {
	l, err := NewLayout(inputs)
	if err != nil {
		return nil, nil, err
	}
	g, like, ports := graph.New(), l.NewVariable(""), model.Signature().Inputs
	probe, err := plugins.NewProbe(ctx, g, model, sensitivity, like)
	if err != nil {
		return nil, nil, err
	}
	frozen, err := l.Frozen(g, probe.Frozen)
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(probe.Tensors, frozen)
	for _, v := range probe.Seeds.Variables {
		l.Add(v.Name, v)
	}
	spec, wired := compute.ScanSpec{Lanes: l.Lanes(), Trained: probe.Trained}, l.Inputs(g, ports)
	toInputs = plugins.NewDataset()
	for _, name := range wanted {
		l.Add(Twin+name, like)
		wired[name], spec.Sensitive = sym.Add(wired[name], g.Input(Twin+name)), append(spec.Sensitive, Twin+name)
		toInputs.Set(l.NewVariable(name))
	}
	term, err := probe.Term(wired)
	if err != nil {
		return nil, nil, err
	}
	spec.Sums = []sym.Expr{term}
	scan, err := compute.CompileScan(g, spec, compute.Options{})
	if err != nil {
		return nil, nil, err
	}
	pool := compute.NewPool(threads)
	defer pool.Close()
	err = l.Sweep(ctx, scan, l.Lanes(), func() { scan.Run(pool, probe.Vector) }, func(slot, lane int) {
		for i, v := range toInputs.Variables {
			scan.Output(i, slot, v.Values[lane*l.Steps:])
		}
	})
	return probe.Split(scan.Gradient()), toInputs, err
}
