package calibrate

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// problem is data to fit, as groups of series. Each group has its own parameters.
type problem struct {
	*setup
	*binding
	// observed and weights lie over all the dimensions. Whatever does not count is a gap.
	observed []*plugins.Variable
	weights  *plugins.Variable
	// There are groups of size series, each of length points.
	groups, size, length int
	// series is by target, and then by series.
	series [][]*observations
	// shares say how much each series counts in its group, by objective and target.
	shares      [][][]float64
	count, gaps int
}

// load gives what to fit, and what to judge by or nil.
func (s *setup) load(host plugins.Host, all *plugins.Dataset) (training, validation *problem, err error) {
	if training, err = s.newProblem("data", s.settings, all); err != nil {
		return nil, nil, err
	}
	switch value := s.settings.Value("validation").(type) {
	case dsl.Ref:
		if all, err = host.Dataset(value); err == nil {
			validation, err = s.newProblem("validation", s.validationSpan(), all)
		}
	case []any:
		if validation, err = s.newProblem("validation", s.validationSpan(), all); err == nil {
			held := period.Time(period.WithoutWarmup(validation.recorded)).Values
			first, last, times := slices.Min(held), slices.Max(held), training.spread(period.Time(training.recorded))
			training.hide(func(at int) bool { return times[at] >= first && times[at] <= last })
		}
	case float64:
		if value > 0 {
			validation = training.split(value)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if validation != nil {
		validation.summarise()
	}
	training.summarise()
	return training, validation, training.checkGroups()
}

// validationSpan gives the validation's data its period, if it is one, and the warm-up.
func (s *setup) validationSpan() *dsl.Settings {
	span := dsl.NewSettings("warmup", s.settings.Value("warmup"))
	if ends, ok := s.settings.Value("validation").([]any); ok {
		span.Set("period", ends)
	}
	return span
}

func (s *setup) newProblem(setting string, span *dsl.Settings, all *plugins.Dataset) (p *problem, err error) {
	data, err := period.Select(span, all)
	if err != nil {
		return nil, err
	}
	p = &problem{setup: s, groups: 1}
	if p.binding, err = s.bind(setting, data); err != nil {
		return nil, err
	}
	if _, err := predict.Inputs(s.model.Inputs, p.inputs); err != nil {
		return nil, err
	}
	if slices.Contains(p.shape, 0) {
		return nil, dsl.Errorf(setting, "the targets are empty")
	}
	if s.per != "" {
		p.groups = p.shape[0]
	}
	p.size, p.length = plugins.SizeOf(p.shape[:p.across])/p.groups, plugins.SizeOf(p.shape[p.across:])
	for _, v := range p.recorded.Variables[:len(s.targets)] {
		if at := slices.IndexFunc(v.Values, is.Infinite); at >= 0 {
			return nil, dsl.Errorf("targets", "%s is infinite at %s", v.Name, data.Place(v.Dims, v.Shape, at))
		}
		p.observed = append(p.observed, plugins.NewVariable(v.Name, p.dims, p.shape, slices.Clone(p.spread(v))))
	}
	warm := func(int) bool { return false }
	if steps := period.WarmupOf(data); steps > 0 && period.Time(p.recorded) != nil {
		time := period.Time(p.recorded)
		times := p.spread(time)
		warm = func(at int) bool { return times[at] < time.Values[steps] }
	}
	for _, v := range p.observed {
		for at, value := range v.Values {
			if math.IsNaN(value) && !warm(at) {
				p.gaps++
			}
		}
	}
	p.hide(warm)
	return p, p.weigh(data)
}

// spread gives a variable's value at every point.
func (p *problem) spread(v *plugins.Variable) []float64 { return v.Broadcast(p.dims, p.shape).Values }

func (p *problem) hide(hidden func(at int) bool) {
	for at := range plugins.SizeOf(p.shape) {
		if hidden(at) {
			for _, v := range p.observed {
				v.Values[at] = math.NaN()
			}
		}
	}
}

func (p *problem) weigh(data *plugins.Dataset) error {
	if !p.settings.Has("weights") {
		return nil
	}
	weights, err := pointwise.Evaluate("weights", p.settings.Expr("weights"), data)
	if err != nil {
		return dsl.Errorf("weights", "%v", err)
	}
	p.weights = plugins.NewVariable("%weights", p.dims, p.shape, slices.Clone(p.spread(weights)))
	for at, weight := range p.weights.Values {
		if is.NotFinite(weight) || weight < 0 {
			if slices.ContainsFunc(p.observed, func(v *plugins.Variable) bool { return !math.IsNaN(v.Values[at]) }) {
				return dsl.Errorf("weights", "the weight is %v at %s", weight, data.Place(p.dims, p.shape, at))
			}
			p.weights.Values[at] = 0
		}
	}
	p.hide(func(at int) bool { return p.weights.Values[at] == 0 })
	return nil
}

// split moves a share of the points into another problem: the latest if there is time, since neighbours in time are alike, and else any.
func (p *problem) split(share float64) *problem {
	var held func(at int) bool
	if time := period.Time(period.WithoutWarmup(p.recorded)); time != nil {
		sorted, times := slices.Sorted(slices.Values(time.Values)), p.spread(period.Time(p.recorded))
		first := sorted[min(int((1-share)*float64(len(sorted))), len(sorted)-1)]
		held = func(at int) bool { return times[at] >= first }
	} else {
		ranks := seeded.New(p.options.Seed, "validation").Perm(p.length)
		held = func(at int) bool { return float64(ranks[at%p.length]) < share*float64(p.length) }
	}
	other := *p
	other.observed = nil
	for _, v := range p.observed {
		other.observed = append(other.observed, plugins.NewVariable(v.Name, v.Dims, v.Shape, slices.Clone(v.Values)))
	}
	p.hide(held)
	other.hide(func(at int) bool { return !held(at) })
	return &other
}

// summarise settles what each series holds, and gives no share to one on which an objective is undefined.
func (p *problem) summarise() {
	p.series = make([][]*observations, len(p.observed))
	for k, v := range p.observed {
		for first := 0; first < len(v.Values); first += p.length {
			var weights []float64
			if p.weights != nil {
				weights = p.weights.Values[first:][:p.length]
			}
			o := newObservations(v.Values[first:][:p.length], weights)
			p.series[k], p.count = append(p.series[k], o), p.count+o.count
		}
	}
	for _, j := range p.objectives {
		shares := make([][]float64, len(p.observed))
		for _, k := range j.targets {
			shares[k] = make([]float64, len(p.series[k]))
			for group := range p.groups {
				j.share(p.series[k][group*p.size:][:p.size], shares[k][group*p.size:][:p.size])
			}
		}
		p.shares = append(p.shares, shares)
	}
}

func (j *objective) share(series []*observations, shares []float64) {
	total := 0.0
	for i, o := range series {
		if o.count > 0 && is.Finite(j.ofSeries(o.values, o)) {
			if shares[i] = 1; j.pooled {
				shares[i] = o.weight
			}
			total += shares[i]
		}
	}
	for i := range shares {
		if total > 0 {
			shares[i] /= total
		}
	}
}

// counted is how many of an objective's targets can be scored in a group.
func (p *problem) counted(objective, group int) (targets float64) {
	for _, k := range p.objectives[objective].targets {
		if slices.Max(p.shares[objective][k][group*p.size:][:p.size]) > 0 {
			targets++
		}
	}
	return targets
}

func (p *problem) checkGroups() error {
	for i, j := range p.objectives {
		for _, k := range j.targets {
			if !slices.ContainsFunc(p.series[k], func(o *observations) bool { return o.count > 0 }) {
				return dsl.Errorf("targets", "%s has no value to fit: it is all gaps, held out or of no weight", p.observed[k].Name)
			}
			if slices.Max(p.shares[i][k]) == 0 {
				return dsl.Errorf("objective", "%s is undefined for %s, whose values are too few or all alike. Choose mse", j.name, p.observed[k].Name)
			}
		}
		for group := range p.groups {
			if p.counted(i, group) == 0 {
				return dsl.Errorf("per", "%s has no observations on which %s is defined, so leave it out of the data", p.place(group), j.name)
			}
		}
	}
	return nil
}

// place names a group: "basin = 01022500", or nothing if there is only the whole.
func (p *problem) place(group int) string {
	if p.per == "" {
		return ""
	}
	return p.recorded.Place(p.dims[:1], p.shape[:1], group)
}

// tally gathers a candidate's losses on the series of one group, in any order, and adds them up in a fixed one.
type tally struct {
	*problem
	group int
	// losses are by series, objective and target, and residuals by series and target.
	losses    []float64
	residuals [][]float64
}

func (p *problem) newTally(group int, residuals bool) *tally {
	t := &tally{problem: p, group: group, losses: make([]float64, p.size*len(p.objectives)*len(p.observed))}
	if residuals {
		t.residuals = make([][]float64, p.size*len(p.observed))
	}
	return t
}

// record takes one target on one series of the group: its predictions, or its sums if those are nil.
func (t *tally) record(series, target int, predicted []float64, s sums) {
	o := t.series[target][t.group*t.size+series]
	for i := range t.objectives {
		j, shares := &t.objectives[i], t.shares[i][target]
		if shares == nil || shares[t.group*t.size+series] == 0 {
			continue
		}
		share, loss := shares[t.group*t.size+series], &t.losses[(series*len(t.objectives)+i)*len(t.observed)+target]
		if predicted == nil {
			*loss = share * j.of(s, o)
			continue
		}
		if *loss = share * j.ofSeries(predicted, o); t.residuals != nil {
			t.residuals[series*len(t.observed)+target] = j.appendResiduals(nil, predicted, o, share)
		}
	}
}

func (t *tally) outcome() search.Outcome {
	outcome := search.Outcome{Losses: make([]float64, len(t.objectives)), Residuals: slices.Concat(t.residuals...)}
	for i, j := range t.objectives {
		for _, k := range j.targets {
			loss := 0.0
			for series := range t.size {
				loss += t.losses[(series*len(t.objectives)+i)*len(t.observed)+k]
			}
			if j.root {
				loss = math.Sqrt(loss)
			}
			outcome.Losses[i] += loss
		}
		outcome.Losses[i] /= t.counted(i, t.group)
	}
	return outcome
}

// score gives the outcome of a model's outputs on one group.
func (p *problem) score(group int, outputs *plugins.Dataset, residuals bool) search.Outcome {
	t, shape := p.newTally(group, residuals), slices.Clone(p.shape)
	if p.per != "" {
		shape[0] = 1
	}
	for k, v := range p.observed {
		predicted := outputs.Variable(v.Name).Broadcast(p.dims, shape).Values
		for series := range p.size {
			t.record(series, k, predicted[series*p.length:][:p.length], sums{})
		}
	}
	return t.outcome()
}

// only is the part of a dataset that belongs to a group.
func (p *problem) only(group int, dataset *plugins.Dataset) *plugins.Dataset {
	if p.per == "" {
		return dataset
	}
	return dataset.Take(p.per, []int{group})
}
