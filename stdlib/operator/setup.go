package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// outline is what a stage's settings come to, which the header of its data is enough to tell.
type outline struct {
	inputs, outputs []plugins.Port
	bound           *plugins.Dataset
	problem         *dsl.Problem
	grid            []string
	clock           string
	// count and times may be plugins.UnknownLength.
	count, times, horizon int
}

func outlineOf(settings *dsl.Settings, model *plugins.Signature, all *plugins.Dataset) (o outline, err error) {
	if o.problem, err = problemOf(settings, model.Inputs); err != nil {
		return o, err
	}
	inputs, inputErr := inUnitsOf(o.problem, model.Inputs)
	outputs, err := inUnitsOf(o.problem, model.Outputs)
	if err = errors.Join(inputErr, err); err != nil {
		return o, err
	}
	targets := slices.DeleteFunc(slices.Clone(outputs), func(port plugins.Port) bool {
		return o.problem != nil && slices.Contains(o.problem.Fields, port.Name) && weightsOf(settings)["interior"] > 0 && all.Variable(port.Name) == nil
	})
	if o.bound, err = predict.Bind("data", slices.Concat(inputs, targets), all); err != nil {
		return o, err
	}
	o.inputs, o.outputs = withUnits(inputs, o.bound), withUnits(outputs, o.bound)
	if err = o.divide(settings, model, targets); err == nil && o.problem != nil {
		err = checkProblem(settings, o.problem, model, o.grid, o.bound)
	}
	return o, err
}

// divide sorts the dimensions into those of the samples, of time and of the grid.
func (o *outline) divide(settings *dsl.Settings, model *plugins.Signature, targets []plugins.Port) error {
	read := &plugins.Variable{Name: "the input"}
	for _, port := range o.inputs {
		read.Dims, read.Shape = plugins.Dims(read, o.bound.Variable(port.Name))
	}
	first, counted := read, settings.Texts("samples")
	if len(targets) > 0 {
		first = o.bound.Variable(targets[0].Name)
	}
	lengthOf := func(dims ...string) int {
		lengths := []int{}
		for _, dim := range dims {
			lengths = append(lengths, first.Shape[slices.Index(first.Dims, dim)])
		}
		return plugins.SizeOf(lengths)
	}
	for _, dim := range counted {
		if !slices.Contains(first.Dims, dim) {
			return dsl.NoSuch("samples", first.Name, "dimension", dim, first.Dims)
		}
	}
	o.grid = slices.DeleteFunc(slices.Clone(first.Dims), func(dim string) bool { return slices.Contains(counted, dim) })
	if o.count, o.times, o.horizon = lengthOf(counted...), 1, 1; model.Stateful {
		if o.clock = timeAmong(o.grid, o.bound); o.clock == "" {
			return dsl.Errorf("samples", "the model runs through time, and without the samples %s lies over %v. Name its time t or time", first.Name, o.grid)
		}
		o.grid, o.times = slices.DeleteFunc(o.grid, func(dim string) bool { return dim == o.clock }), lengthOf(o.clock)
		if o.horizon = defaultHorizon; settings.Has("horizon") {
			o.horizon = settings.Int("horizon")
		} else if model.Operator == string(ConvLSTM) {
			o.horizon = memoryHorizon
		}
		if steps := o.times - firstStep(o.inputs); o.times >= 0 {
			if steps < max(settings.Int("horizon"), 1) {
				return dsl.Errorf("data", "%s has %d times, which are too few for a horizon of %d", o.clock, o.times, o.horizon)
			}
			o.horizon = min(o.horizon, steps)
		}
	}
	if len(o.grid) == 0 || len(o.grid) > mostAxes {
		return dsl.Errorf("samples", "the grid must have one to three dimensions, and without the samples %s lies over %v", first.Name, o.grid)
	}
	for i, port := range slices.Concat(o.inputs, targets) {
		if v := o.bound.Variable(port.Name); !plugins.Subset(v.Dims, first.Dims) || i >= len(o.inputs) && len(v.Dims) != len(first.Dims) {
			return dsl.Errorf("data", "%s lies over %v, but %s over %v. Values are matched by the names of their dimensions, so name them alike", v.Name, v.Dims, first.Name, first.Dims)
		}
	}
	for _, dim := range first.Dims {
		if !slices.Contains(read.Dims, dim) && dim != o.clock {
			return dsl.Errorf("data", "%s lies along %s, and no input does. Add an input that does, such as the coordinate %s", first.Name, dim, dim)
		}
	}
	return nil
}

func (o *outline) chosen(settings *dsl.Settings) []string {
	lines := []string{"points over " + dsl.Listing(o.grid)}
	if o.clock != "" {
		lines = append(lines, fmt.Sprintf("runs of %d steps along %s", o.horizon, o.clock))
	}
	if o.problem == nil {
		return lines
	}
	exact, all := 0, slices.DeleteFunc(conditionsOf(o.problem), func(c condition) bool { return c.term == "initial" && o.clock != "" })
	for _, c := range all {
		if c.across != "" && settings.Text("constraints") == "auto" {
			exact++
		}
	}
	if !slices.ContainsFunc(o.outputs, func(port plugins.Port) bool { return o.bound.Variable(port.Name) != nil }) {
		lines = append(lines, "no targets in the data, so only the equations are fitted")
	}
	return append(lines, fmt.Sprintf("%d of %d conditions met exactly", exact, len(all)))
}

func heldOut(settings *dsl.Settings, count int) int {
	return int(settings.Number("validation") * float64(count))
}

// schedule is for a number of samples. An epoch sees each of their times about once.
func (o *outline) schedule(settings *dsl.Settings, model *plugins.Signature, count, weights int) (fit.Schedule, error) {
	if settings.Has("optimizer") {
		return fit.ScheduleOf(settings, weights)
	}
	count = max(count*((o.times-firstStep(o.inputs))/o.horizon), 1)
	batch := min(settings.Int("batch"), count)
	steps := max(defaultEpochs*count/batch, fewestSteps)
	if model.Operator == string(DeepONet) {
		steps *= denseFactor
	}
	if settings.Has("epochs") {
		steps = (settings.Int("epochs")*count + batch - 1) / batch
	}
	return fit.Schedule{{Method: fit.Adam, Steps: steps, Rate: 5e-3, FinalRate: 5e-5}}, nil
}

// adopt takes on what a stage asks of the outputs, and checks the values of its data.
func (m *model) adopt(settings *dsl.Settings, o outline, all *plugins.Dataset) error {
	m.Inputs, m.Outputs, m.linked = o.inputs, o.outputs, all
	if o.problem != nil {
		if m.Problem = nil; settings.Text("constraints") == "auto" {
			m.Problem, m.Ghosts = o.problem, weightsOf(settings)["interior"] > 0
		}
	}
	if conserved := settings.Map("conserve"); settings.Has("conserve") {
		m.Conserved, m.Measure = map[string]sym.Expr{}, nil
		for _, name := range conserved.Names() {
			m.Conserved[name] = conserved.Expr(name)
		}
	}
	if settings.Has("measure") {
		m.Measure = new(settings.Expr("measure"))
	}
	for _, port := range m.Outputs {
		v := o.bound.Variable(port.Name)
		if v == nil {
			continue
		} else if at := slices.IndexFunc(v.Values, is.Infinite); at >= 0 {
			return dsl.Errorf("data", "%s is infinite at %s", v.Name, o.bound.Place(v.Dims, v.Shape, at))
		} else if gapsIn(v.Values) == len(v.Values) {
			return dsl.Errorf("data", "%s has no values to fit", v.Name)
		}
	}
	_, err := predict.Inputs(m.Inputs, all)
	return err
}

// locate gives a model that is not yet fitted its grid and clock, and checks those of one that is.
func (m *model) locate(settings *dsl.Settings, o outline) (err error) {
	if m.weights != nil {
		if len(o.grid) != len(m.Axes) || slices.ContainsFunc(m.Axes, func(a axis) bool { return !slices.Contains(o.grid, a.Name) }) {
			return dsl.Errorf("samples", "%s was fitted on a grid with other dimensions than %s", settings.Ref("model"), dsl.Listing(o.grid))
		}
		return nil
	}
	for i := 0; o.problem != nil && i < len(o.problem.Domain.Space); i++ {
		if a := o.problem.Domain.Space[i]; a.Periodic {
			m.Periodic = append(m.Periodic, a.Name)
		}
	}
	m.Clock, err = clock{Name: o.clock}.read(o.bound)
	return errors.Join(err, m.setAxes(o.bound, o.grid))
}

// prepare lays the data out for a model, and gives one that is not yet fitted its grid, scalers and first weights.
func (m *model) prepare(ctx context.Context, settings *dsl.Settings, all *plugins.Dataset, pool *compute.Pool) (o outline, t task, err error) {
	if o, err = outlineOf(settings, m.Signature(), all); err != nil {
		return o, t, err
	} else if err = errors.Join(m.adopt(settings, o, all), m.locate(settings, o)); err != nil {
		return o, t, err
	}
	data, err := m.samplesOf(o.bound)
	if err != nil {
		return o, t, err
	}
	if t, err = m.taskOf(settings, o, data); err != nil || m.weights != nil {
		return o, t, err
	}
	if m.InputScales, m.OutputScales = scalersOf(data.inputs), scalersOf(data.targets); hasStates(m.Inputs) {
		m.Changes = changesOf(data, m.OutputScales)
	}
	if m.POD {
		if m.basis, err = m.decompose(t, pool); err != nil {
			return o, t, err
		}
	}
	if m.weights, err = m.draw(data, t.seed); err == nil && slices.ContainsFunc(data.targets, func(target []float64) bool { return target == nil }) {
		err = m.guessScales(ctx, t, pool)
	}
	return o, t, err
}

// taskOf holds some samples out. Those without any target would count as perfect, so they serve only for residuals.
func (m *model) taskOf(settings *dsl.Settings, o outline, data *samples) (task, error) {
	t := task{data: data, seed: settings.Int("seed"), slopes: settings.Text("loss") != "l2" && m.Architecture != Graph, horizon: o.horizon, problem: o.problem, weights: weightsOf(settings)}
	var known, unknown []int
	for _, sample := range seeded.New(t.seed, "validation").Perm(data.count) {
		if err := m.checkStart(data, sample); err != nil {
			return t, err
		}
		length := data.times * data.points
		if t.weights["data"] > 0 && slices.ContainsFunc(data.targets, func(target []float64) bool {
			return target != nil && gapsIn(target[sample*length:][:length]) < length
		}) {
			known = append(known, sample)
		} else if t.problem != nil && t.weights["interior"] > 0 {
			unknown = append(unknown, sample)
		}
	}
	if known == nil {
		known, unknown, t.weights["data"] = unknown, nil, 0
	}
	held := heldOut(settings, len(known))
	if t.checked, t.training = known[:held], slices.Concat(known[held:], unknown); held == 0 {
		t.checked = known
	}
	// The targets weigh as much in all, however few samples have them.
	t.weights["data"] *= float64(len(t.training)) / float64(len(known)-held)
	for _, sample := range t.training {
		for time := firstStep(m.Inputs); time+t.horizon <= data.times; time++ {
			frame := sample*data.times + time
			if gap, _ := m.gapInStates(data, frame-1); gap < 0 {
				t.starts = append(t.starts, frame)
			}
		}
	}
	t.batch = min(settings.Int("batch"), len(t.starts))
	return t, nil
}
