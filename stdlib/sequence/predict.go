package sequence

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// LanesAtOnce is how many long sequences are run together. More would only take memory.
const LanesAtOnce = 256

// Predict runs a fitted model through time, in float64.
func Predict(ctx context.Context, model plugins.Differentiable, inputs *plugins.Dataset, threads func() int) (*plugins.Dataset, error) {
	return new(Runner).predict(ctx, model, nil, inputs, threads)
}

// Runner runs one model many times. It compiles again only for data of another form.
type Runner struct {
	scan compute.Scan
	form string
}

// Predict is the function of that name, for a model of which only the bounded parameters may have changed since the last call.
func (r *Runner) Predict(ctx context.Context, model plugins.Differentiable, inputs *plugins.Dataset, threads func() int) (*plugins.Dataset, error) {
	return r.predict(ctx, model, plugins.BoundNames(model.Signature().Bounds), inputs, threads)
}

// predict loads the free parameters as inputs, and compiles the others in as constants.
func (r *Runner) predict(ctx context.Context, model plugins.Differentiable, free []string, inputs *plugins.Dataset, threads func() int) (*plugins.Dataset, error) {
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
	for _, name := range free {
		if v := parameters.Variable(name); v != nil && len(v.Dims) == 0 {
			l.Add("%"+name, v)
			tensors[name] = l.Input(g, "%"+name)
		}
	}
	lanes := min(l.Lanes(), LanesAtOnce)
	if form := fmt.Sprint(lanes, l.varying()); form != r.form {
		exprs, err := model.Build(g, l.Inputs(g, signature.Inputs), tensors)
		if err != nil {
			return nil, err
		}
		scan, err := compute.CompileScan(g, compute.ScanSpec{Lanes: lanes, Outputs: exprs}, compute.Options{})
		if err != nil {
			return nil, err
		}
		r.scan, r.form = scan, form
	}
	outputs := plugins.NewDataset()
	for _, port := range signature.Outputs {
		outputs.Set(l.NewVariable(port.Name))
	}
	pool := compute.NewPool(threads)
	defer pool.Close()
	return outputs, l.Sweep(ctx, r.scan, lanes, func() { r.scan.Run(pool, nil) }, func(slot, lane int) {
		for i, v := range outputs.Variables {
			r.scan.Output(i, slot, v.Values[lane*l.Steps:])
		}
	})
}

// varying says of each input whether it varies along time.
func (l *Layout) varying() map[string]bool {
	varies := map[string]bool{}
	for name, v := range l.sources {
		varies[name] = slices.Contains(v.Dims, l.Time.Dims[0])
	}
	return varies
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
