package sequence

import (
	"cmp"
	"context"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// LanesAtOnce is how many long sequences are run together. More would only take memory.
const LanesAtOnce = 256

// Predict runs a fitted model through time, in float64.
func Predict(ctx context.Context, model plugins.Differentiable, inputs *plugins.Dataset, threads func() int) (*plugins.Dataset, error) {
	l, err := NewLayout(inputs)
	if err != nil {
		return nil, err
	}
	parameters, err := model.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	g, signature := graph.New(), model.Signature()
	tensors, err := l.Frozen(g, parameters)
	if err != nil {
		return nil, err
	}
	exprs, err := model.Build(g, l.Inputs(g, signature.Inputs), tensors)
	if err != nil {
		return nil, err
	}
	outputs := plugins.NewDataset()
	for _, port := range signature.Outputs {
		outputs.Set(l.NewVariable(port.Name))
	}
	pool := compute.NewPool(threads)
	defer pool.Close()
	lanes := min(l.Lanes(), LanesAtOnce)
	scan, err := compute.CompileScan(g, compute.ScanSpec{Lanes: lanes, Outputs: exprs}, compute.Options{})
	if err != nil {
		return nil, err
	}
	return outputs, l.Sweep(ctx, scan, lanes, func() { scan.Run(pool, nil) }, func(slot, lane int) {
		for i, v := range outputs.Variables {
			scan.Output(i, slot, v.Values[lane*l.Steps:])
		}
	})
}

// NewVariable makes a variable over the lanes and then time.
func (l *Layout) NewVariable(name string) *plugins.Variable {
	return plugins.NewVariable(name, slices.Concat(l.Dims, l.Time.Dims), slices.Concat(l.Shape, l.Time.Shape), nil)
}

// Sweep takes all the sequences, whole, through a scan of some lanes: it loads a
// batch, calls run, and then calls read with each slot of the scan and the lane that it held.
func (l *Layout) Sweep(ctx context.Context, scan compute.Scan, lanes int, run func(), read func(slot, lane int)) error {
	if err := cmp.Or(l.Check(scan), scan.SetSteps(l.Steps, l.Warmup)); err != nil {
		return err
	}
	buffer := make([]float64, l.Steps)
	for first := 0; first < l.Lanes() && ctx.Err() == nil; first += lanes {
		for slot := range lanes {
			l.Load(scan, slot, min(first+slot, l.Lanes()-1), 0, buffer)
		}
		run()
		for slot := range min(lanes, l.Lanes()-first) {
			read(slot, first+slot)
		}
	}
	return ctx.Err()
}
