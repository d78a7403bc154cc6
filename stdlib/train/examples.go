package train

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/pages"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// By default, a tenth of the points is held out if there are enough to tell anything, up to as many as are needed to.
const (
	defaultShare   = 0.1
	fewestToSplit  = 50
	mostHeldOut    = 16384
	splittingSeeds = 0x73706c6974
)

// examples are data to fit or to judge by. Points that belong to the other set count as gaps.
type examples struct {
	inputPorts, targetPorts []plugins.Port
	// inputs are as the data holds them. targets and weights lie over all the dimensions.
	inputs, targets *plugins.Dataset
	weights         *plugins.Variable
	// points are the flat positions that have a target, and gaps counts the targets' missing values.
	points []int
	gaps   int
	// deviations are those of the training targets.
	deviations []float64
	seed       int
	penalties  []penalty
	// byLane weighs each sequence by its own deviation, to the power of degree.
	byLane bool
	degree float64
	// tasks numbers them, if there are any.
	tasks *plugins.Variable
}

func (e *examples) count() int { return len(e.points) }

func (e *examples) target(i int) *plugins.Variable { return e.targets.Variable(e.targetPorts[i].Name) }

func (e *examples) weight(at int) float64 {
	if e.weights == nil {
		return 1
	}
	return e.weights.Values[at]
}

func (e *examples) request() plugins.FitRequest {
	request := plugins.FitRequest{Inputs: e.inputs, Targets: e.targets, InputPorts: e.inputPorts, TargetPorts: e.targetPorts, Weights: e.weights, Seed: e.seed}
	if e.tasks != nil {
		request.Tasks = e.tasks.Name
	}
	return request
}

// heldDatasets lists the datasets that the validation setting names, if it names any.
func heldDatasets(settings *dsl.Settings) (refs []dsl.Ref) {
	dsl.Walk(settings.Value("validation"), func(value any) {
		if ref, ok := value.(dsl.Ref); ok {
			refs = append(refs, ref)
		}
	})
	return refs
}

func checkValidation(request plugins.DescribeRequest, model *plugins.Signature, data *plugins.Dataset, ports []plugins.Port) (err error) {
	switch value := request.Settings.Value("validation").(type) {
	case nil:
		return nil
	case float64:
		if value >= 0 && value < 1 {
			return nil
		}
	case dsl.Ref, []any:
		if refs := heldDatasets(request.Settings); refs != nil {
			if slices.ContainsFunc(refs, func(ref dsl.Ref) bool { return request.Inputs[ref.Key].Dataset == nil }) {
				break
			}
			if data, err = predict.Situate(model, request.Dataset(refs...)); err == nil {
				_, err = predict.Bind("validation", ports, data)
			}
			return err
		}
		if _, err = period.Describe(dsl.NewSettings("period", value), data); err != nil {
			return dsl.Errorf("validation", "%v", err)
		}
		return nil
	}
	return dsl.Errorf("validation", "validation is a share from 0 up to 1, a period [first, last], or a dataset")
}

// loadExamples gives what to train on and what to judge by, which are the same if nothing is held out.
func loadExamples(ctx context.Context, settings *dsl.Settings, host plugins.Host, whole plugins.Model, holdOutByDefault bool) (training, validation *examples, err error) {
	model := whole.Signature()
	all, err := host.Dataset(settings.Refs("data")...)
	if err != nil {
		return nil, nil, err
	}
	data, err := period.Select(settings, all)
	if err != nil {
		return nil, nil, err
	}
	inputs, targets, err := portsOf(settings, model, data)
	if err != nil {
		return nil, nil, err
	}
	var other *plugins.Dataset
	var heldTimes *plugins.Variable
	value, isList := settings.Value("validation").([]any)
	switch refs := heldDatasets(settings); {
	case refs != nil:
		if other, err = host.Dataset(refs...); err == nil {
			other, err = period.Select(dsl.NewSettings("warmup", settings.Number("warmup")), other)
		}
	case isList:
		if other, err = period.Select(dsl.NewSettings("period", value, "warmup", settings.Number("warmup")), all); err == nil {
			heldTimes = period.Time(period.WithoutWarmup(other))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if training, err = newExamples(ctx, settings, whole, data, inputs, targets); err != nil {
		return nil, nil, err
	}
	if heldTimes != nil {
		first, last := slices.Min(heldTimes.Values), slices.Max(heldTimes.Values)
		times := training.times()
		if training = training.only(slices.DeleteFunc(training.points, func(at int) bool { return times[at] >= first && times[at] <= last })); training.count() == 0 {
			return nil, nil, dsl.Errorf("validation", "the validation period leaves nothing to train on")
		}
	}
	held := int(math.Round(settings.Number("validation") * float64(training.count())))
	if holdOutByDefault && !settings.Has("validation") && training.count() >= fewestToSplit {
		if held = int(defaultShare * float64(training.count())); !model.Stateful { // a few days of many basins would all be of one season
			held = min(held, mostHeldOut)
		}
	}
	if validation = training; other != nil {
		if validation, err = newExamples(ctx, settings, whole, other, inputs, targets); err != nil {
			return nil, nil, err
		}
	} else if held = min(held, training.count()-1); held > 0 {
		if training.tasks != nil {
			held = training.tasksFirst(held)
		} else if segmentOf(settings, model) > 0 { // segments run through the points between their own
			training.shuffle()
		} else if model.Stateful { // neighbouring steps give each other away, so the last stretch is held out whole
			times := training.times()
			slices.SortStableFunc(training.points, func(a, b int) int { return cmp.Compare(times[b], times[a]) })
			if !settings.Has("validation") {
				training.seasonsFirst(held)
			}
		} else {
			held = training.sitesFirst(held, model.Ready)
		}
		training, validation = training.only(training.points[held:]), training.only(training.points[:held])
	}
	for i := range targets {
		_, deviation := nn.Moments(training.target(i).Values)
		if network, ok := whole.(*nn.Network); ok && keepsScale(settings) {
			deviation = cmp.Or(network.Spread(targets[i].Name), deviation)
		}
		training.deviations = append(training.deviations, deviation)
	}
	validation.deviations = training.deviations
	return training, validation, nil
}

// times gives the time of every point.
func (e *examples) times() []float64 {
	like := e.target(0)
	if time := period.Time(e.targets); time != nil {
		return time.Broadcast(like.Dims, like.Shape).Values
	}
	return make([]float64, like.Size())
}

// newExamples binds the data, and lists its usable points in a random order.
func newExamples(ctx context.Context, settings *dsl.Settings, model plugins.Model, data *plugins.Dataset, inputs, targets []plugins.Port) (e *examples, err error) {
	e = &examples{inputPorts: inputs, targetPorts: targets, seed: settings.Int("seed"), penalties: penaltiesOf(settings), byLane: settings.Text("loss") == "nse"}
	if data, err = predict.Situate(model.Signature(), data); err != nil {
		return nil, err
	}
	if e.inputs, err = predict.For(model.Signature(), inputs, data); err != nil {
		return nil, err
	}
	e.degree, e.tasks = degreeOf(model.Signature()), numberTasks(settings.Text("tasks"), data)
	if staged, ok := model.(plugins.Staged); ok {
		if e.inputs, err = staged.Front(ctx, e.inputs); err != nil {
			return nil, err
		}
		e.inputPorts = slices.Clone(staged.Rest().Signature().Inputs)
		for i, port := range e.inputPorts {
			e.inputPorts[i].Units = e.inputs.Variable(port.Name).Units
		}
	}
	if e.targets, err = predict.Bind("targets", targets, data); err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(slices.Concat(e.targets.Variables, e.inputs.Variables)...)
	if model.Signature().Fields != nil { // its inputs may lie on another grid
		dims, shape = plugins.Dims(e.targets.Variables...)
	}
	for i := range targets {
		v := e.target(i)
		if at := slices.IndexFunc(v.Values, is.Infinite); at >= 0 {
			return nil, dsl.Errorf("targets", "%s is infinite at %s", v.Name, data.Place(v.Dims, v.Shape, at))
		}
		if !slices.ContainsFunc(v.Values, func(x float64) bool { return !math.IsNaN(x) }) {
			return nil, dsl.Errorf("targets", "%s has no value to fit: it is empty or all gaps", v.Name)
		}
		e.targets.Set(v.Broadcast(dims, shape))
	}
	if settings.Has("weights") {
		weights, err := pointwise.Evaluate("weights", settings.Expr("weights"), data)
		if err != nil {
			return nil, dsl.Errorf("weights", "%v", err)
		}
		e.weights = weights.Broadcast(dims, shape)
	}
	var times []float64
	scoredFrom := math.Inf(-1)
	if warmup := period.WarmupOf(data); warmup > 0 {
		times, scoredFrom = e.times(), period.Time(data).Values[warmup]
	}
	e.points = make([]int, 0, e.target(0).Size())
	pages.PreferHuge(e.points[:cap(e.points)])
	for at := range e.target(0).Values {
		if times != nil && times[at] < scoredFrom {
			continue
		}
		missing := 0
		for _, v := range e.targets.Variables[:len(targets)] {
			if math.IsNaN(v.Values[at]) {
				missing++
			}
		}
		if e.gaps += missing; missing == len(targets) || e.weight(at) == 0 {
			continue
		}
		if !(e.weight(at) > 0) {
			return nil, dsl.Errorf("weights", "the weight is %v at %s", e.weight(at), data.Place(dims, shape, at))
		}
		e.points = append(e.points, at)
	}
	if len(e.points) == 0 {
		return nil, dsl.Errorf("weights", "no point has both a target and a weight above zero")
	}
	if !model.Signature().Stateful {
		e.shuffle()
	}
	if times != nil {
		return e.only(e.points), nil
	}
	return e, nil
}

func (e *examples) shuffle() {
	rand.New(rand.NewPCG(uint64(e.seed), splittingSeeds)).Shuffle(len(e.points), func(i, j int) { e.points[i], e.points[j] = e.points[j], e.points[i] })
}

// only is the examples with gaps at all points but the given ones.
func (e *examples) only(points []int) *examples {
	part := *e
	part.points, part.targets = points, plugins.NewDataset(slices.Clone(e.targets.Variables)...)
	for i := range e.targetPorts {
		whole := e.target(i)
		v := *whole
		v.Values = slices.Repeat([]float64{math.NaN()}, len(whole.Values))
		for _, at := range points {
			v.Values[at] = whole.Values[at]
		}
		part.targets.Set(&v)
	}
	return &part
}
