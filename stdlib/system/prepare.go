package system

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// Prepare implements plugins.Trainable. Each new network is scaled to what it will read, and starts at zero.
func (m *Model) Prepare(ctx context.Context, request plugins.FitRequest) error {
	if err := m.SetParameters(ctx, plugins.NewDataset()); err != nil || m.networksReady() {
		return err
	}
	if m.settings.Bool(unscaledSetting) {
		l, err := sequence.NewLayout(request.Inputs)
		if err != nil {
			return err
		}
		m.measureScales(l)
	}
	seen, err := m.sample(ctx, request)
	if err != nil {
		return err
	}
	for i, name := range m.networkNames() {
		network := m.networks[name]
		if own := network.Signature(); !own.Ready {
			if len(own.Outputs) == 0 {
				own.Outputs = plugins.Ports(m.network(name).Texts("gives")...)
			}
			err := network.Prepare(ctx, plugins.FitRequest{Inputs: seen, Targets: plugins.NewDataset(), InputPorts: own.Inputs, TargetPorts: own.Outputs, Seed: request.Seed + i})
			if err != nil {
				return err
			}
			weights, _ := network.Parameters(ctx)
			nn.ClearLastLayer(weights, own.Layers)
		}
	}
	return nil
}

func (m *Model) networksReady() bool {
	return !slices.ContainsFunc(m.networkNames(), func(name string) bool {
		return m.network(name).Bool("learned") && (m.networks[name] == nil || !m.networks[name].Signature().Ready)
	})
}

// sample gives values of the networks' inputs: from the data if it has them, or else from a run in which new networks are zero.
func (m *Model) sample(ctx context.Context, request plugins.FitRequest) (*plugins.Dataset, error) {
	data, seen := plugins.NewDataset(slices.Clone(request.Targets.Variables)...), plugins.NewDataset()
	for _, v := range request.Inputs.Variables {
		data.Set(v)
	}
	run, view := *m, *m.definition
	run.definition, view.outputs, view.measuring = &view, nil, true
	for _, name := range m.networkInputs() {
		v, err := pointwise.Evaluate(name, m.inliner(nil).rewrite(sym.Var(name)), data)
		if err != nil || m.declared[name] == "" { // the system's own t is not the data's
			view.outputs = append(view.outputs, name)
		} else {
			seen.Set(v)
		}
	}
	if view.outputs == nil {
		return seen, nil
	}
	outputs, err := sequence.Predict(ctx, &run, request.Inputs, m.threads)
	if err != nil {
		return nil, err
	}
	for _, v := range outputs.Variables {
		v.Values = append(slices.DeleteFunc(v.Values, is.NotFinite), math.NaN())
		seen.Set(plugins.NewVariable(v.Name, []string{v.Name + " seen"}, []int{len(v.Values)}, v.Values))
	}
	return seen, nil
}

// unscaledSetting marks a system whose scales have still to be measured. They are fixed parameters with these names.
const unscaledSetting = "%unscaled"

func meanOf(name string) sym.Expr { return sym.Var("%mean " + name) }
func sizeOf(name string) sym.Expr { return sym.Var("%size " + name) }

// paceOf is how fast a state moves, in its own deviations.
func paceOf(name string) sym.Expr { return sym.Var("%pace " + name) }

func (m *Model) measureScales(l *sequence.Layout) {
	set := func(scale sym.Expr, value float64) {
		m.formulas[scale.Name()] = sym.Const(value)
		m.settings.Map("parameters").Set(scale.Name(), sym.Const(value))
	}
	rootMeanSquare := func(values []float64) float64 {
		return floats.Norm(values, 2) / math.Sqrt(float64(max(len(values), 1)))
	}
	lengths, buffer := l.Source(sequence.StepLength).Values, make([]float64, l.Steps)
	for _, name := range m.observed {
		var rates []float64
		for lane := range l.Lanes() {
			values := l.Read(l.Source(name), lane, 0, buffer)
			for i := 1; i < l.Steps; i++ {
				rates = append(rates, (values[i]-values[i-1])/lengths[i])
			}
		}
		mean, deviation := nn.Moments(l.Source(name).Values)
		set(meanOf(name), mean)
		set(sizeOf(name), deviation)
		set(paceOf(name), cmp.Or(rootMeanSquare(rates)/deviation, 1/(stat.Mean(lengths, nil)*float64(l.Steps))))
	}
	for _, name := range m.settings.Texts("inputs") {
		set(sizeOf(name), cmp.Or(rootMeanSquare(l.Source(name).Values), 1))
	}
	if sorted := slices.Sorted(slices.Values(lengths)); m.takesFixedSteps() && !m.settings.Has("max_step") {
		m.settings.Set("max_step", min(sorted[l.Steps-1], 1.5*sorted[l.Steps/2]))
	}
	m.settings.Set(unscaledSetting, false)
}
