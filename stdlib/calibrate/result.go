package calibrate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/predict"
)

const (
	// memberDim is the dimension along which a front lies.
	memberDim    = "member"
	historySteps = 200
	// onBound is the share of its range within which a parameter is reported as lying on a bound.
	onBound = 1e-4
)

// variables makes an unfilled variable for each parameter and then for each objective, over per and the front's members.
func (s *setup) variables(b *binding, members int) (variables []*plugins.Variable) {
	var dims []string
	var shape []int
	if s.per != "" {
		dims, shape = []string{s.per}, []int{b.shape[0]}
	}
	if len(s.objectives) > 1 {
		dims, shape = append(dims, s.memberDim()), append(shape, members)
	}
	for _, bound := range s.model.Bounds {
		variables = append(variables, &plugins.Variable{Name: bound.Name, Dims: dims, Shape: shape})
	}
	for _, j := range s.objectives {
		variables = append(variables, &plugins.Variable{Name: "loss_" + j.label, Dims: dims, Shape: shape})
	}
	return variables
}

func (s *setup) memberDim() string {
	if s.per == memberDim {
		return "front"
	}
	return memberDim
}

// dataset joins the variables to the history and the coordinates, which win over a parameter of the same name.
func (s *setup) dataset(b *binding, variables []*plugins.Variable, steps, losses []float64) *plugins.Dataset {
	dataset := plugins.NewDataset(variables...)
	dataset.Set(&plugins.Variable{Name: "history", Dims: []string{"step"}, Shape: []int{len(losses)}, Values: losses})
	dataset.Set(plugins.NewCoordinate("step", steps))
	if s.per != "" {
		dataset.Set(b.recorded.Variable(s.per))
	}
	return dataset
}

func (s *setup) header(b *binding) *plugins.Dataset {
	header := s.dataset(b, s.variables(b, plugins.UnknownLength), nil, nil)
	header.Variable("history").Shape[0], header.Variable("step").Shape[0] = plugins.UnknownLength, plugins.UnknownLength
	return header
}

func (d *driver) result(ctx context.Context, model plugins.Parametric, validation *problem) (*plugins.Result, error) {
	fronts, chosen := make([][]search.Member, d.groups), make([]search.Member, d.groups)
	values, losses := make([][]float64, d.groups), make([]float64, d.groups)
	for group, s := range d.searches {
		front, compromise := s.Front()
		fronts[group], chosen[group] = front, front[compromise]
		values[group], losses[group] = d.values(front[compromise].Point), front[compromise].Loss()
	}
	fitted, err := d.fitted(ctx, model, values)
	if err != nil {
		return nil, err
	}
	steps, history := d.history()
	result := &plugins.Result{Dataset: d.dataset(d.binding, d.fill(fronts), steps, history), Values: map[string]any{
		"parameters": d.byParameter(func(group, j int) any { return values[group][j] }), "loss": stat.Mean(losses, nil), "count": float64(d.count)}}
	d.summarise(result, fronts, chosen)
	if d.options.Method == search.LeastSquares {
		if err := d.addIntervals(ctx, result.Values); err != nil {
			return nil, err
		}
	}
	if validation != nil {
		if result.Values["validation_loss"], err = validation.lossOf(ctx, fitted); err != nil {
			return nil, err
		}
		result.Summary += fmt.Sprintf("; loss %.4g on %d values held out", result.Values["validation_loss"], validation.count)
	}
	result.Model, err = fitted.Save(ctx)
	return result, err
}

// fitted gives the model its parameters, which are by group.
func (d *driver) fitted(ctx context.Context, model plugins.Parametric, values [][]float64) (plugins.Model, error) {
	parameters := scalars(d.model.Bounds, values[0])
	if d.per == "" {
		return model, model.SetParameters(ctx, parameters)
	}
	each := plugins.NewDataset()
	for j, bound := range d.model.Bounds {
		v := plugins.NewVariable(bound.Name, []string{d.per}, []int{d.groups}, nil)
		for group := range v.Values {
			v.Values[group] = values[group][j]
		}
		each.Set(v)
	}
	each.Set(d.recorded.Variable(d.per))
	if d.needsTable(d.binding) {
		return newTable(model, each), model.SetParameters(ctx, parameters)
	}
	return model, model.SetParameters(ctx, each)
}

// fill pads the shorter fronts with gaps.
func (d *driver) fill(fronts [][]search.Member) []*plugins.Variable {
	longest := len(slices.MaxFunc(fronts, func(a, b []search.Member) int { return len(a) - len(b) }))
	variables := d.variables(d.binding, longest)
	for _, v := range variables {
		v.Values = slices.Repeat([]float64{math.NaN()}, v.Size())
	}
	for group, front := range fronts {
		for i, member := range front {
			for j, value := range append(d.values(member.Point), member.Losses...) {
				variables[j].Values[group*longest+i] = value
			}
		}
	}
	return variables
}

// history is the least first loss against the evaluations of each search, averaged over the groups.
func (d *driver) history() (steps, losses []float64) {
	first, last := 0, 0
	for _, s := range d.searches {
		first, last = max(first, s.Gains[0].Evaluations), max(last, s.Evaluations)
	}
	count := min(historySteps, last-first)
	for i := range count + 1 {
		step, loss := first+(last-first)*i/max(count, 1), 0.0
		for _, s := range d.searches {
			loss += s.Gains[sort.Search(len(s.Gains), func(g int) bool { return s.Gains[g].Evaluations > step })-1].Loss
		}
		steps, losses = append(steps, float64(step)), append(losses, loss/float64(d.groups))
	}
	return steps, losses
}

// byParameter makes an object with an entry for each parameter. With per, the entry is an object by label, or a list if the coordinate is not text.
func (d *driver) byParameter(value func(group, parameter int) any) map[string]any {
	object := map[string]any{}
	for j, bound := range d.model.Bounds {
		list, labelled := make([]any, d.groups), map[string]any{}
		for group := range list {
			list[group] = value(group, j)
		}
		switch labels := d.recorded.Variable(d.per); {
		case d.per == "":
			object[bound.Name] = list[0]
		case labels.IsText:
			for group, label := range labels.Text {
				labelled[label] = list[group]
			}
			object[bound.Name] = labelled
		default:
			object[bound.Name] = list
		}
	}
	return object
}

func (d *driver) summarise(result *plugins.Result, fronts [][]search.Member, chosen []search.Member) {
	evaluations, failures, counts := 0, 0, map[string]int{}
	var reasons, pressed []string
	for _, s := range d.searches {
		evaluations, failures = evaluations+s.Evaluations, failures+s.Failures
		if counts[s.Stopped]++; counts[s.Stopped] == 1 {
			reasons = append(reasons, s.Stopped)
		}
	}
	stopped := reasons[0]
	if len(reasons) > 1 {
		stopped = ""
		for _, reason := range reasons {
			stopped += fmt.Sprintf(" or %s (%d)", reason, counts[reason])
		}
		stopped = stopped[len(" or "):]
	}
	result.Values["evaluations"], result.Values["stopped"] = float64(evaluations), stopped
	result.Summary = fmt.Sprintf("%s stopped after %d evaluations because %s", d.options.Method, evaluations, stopped)
	if len(d.objectives) > 1 {
		result.Summary += fmt.Sprintf("; of %d trade-offs, the model is the one nearest to the best of each objective", len(slices.Concat(fronts...)))
	}
	result.Summary += fmt.Sprintf("; loss %.4g (%s) on %d values", result.Values["loss"], d.objectives[0].formula, d.count)
	if d.per != "" {
		result.Summary += fmt.Sprintf(", the mean of %d fits", d.groups)
	}
	if d.gaps > 0 {
		result.Summary += ", skipping " + dsl.Counted(d.gaps, "gap")
	}
	if failures > 0 {
		result.Summary += fmt.Sprintf("; %d candidates failed", failures)
	}
	for j, bound := range d.model.Bounds {
		if slices.ContainsFunc(chosen, func(m search.Member) bool { return min(m.Point[j], 1-m.Point[j]) < onBound }) {
			pressed = append(pressed, bound.Name)
		}
	}
	if pressed != nil {
		result.Summary += "; on a bound: " + dsl.Listing(pressed)
	}
}

// lossOf is a fitted model's first loss, averaged over the groups that have one.
func (p *problem) lossOf(ctx context.Context, model plugins.Model) (float64, error) {
	inputs := plugins.NewDataset(slices.Clone(p.inputs.Variables)...)
	if p.per != "" {
		inputs.Set(p.recorded.Variable(p.per))
	}
	outputs, err := predict.Run(ctx, model, inputs)
	if err != nil {
		return 0, cmp.Or(ctx.Err(), dsl.Errorf("validation", "%v", err))
	}
	var losses []float64
	for group := range p.groups {
		if p.counted(0, group) > 0 {
			losses = append(losses, p.score(group, p.only(group, outputs), false).Losses[0])
		}
	}
	return stat.Mean(losses, nil), nil
}
