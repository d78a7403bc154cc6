package train

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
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
	return plugins.FitRequest{Inputs: e.inputs, Targets: e.targets, InputPorts: e.inputPorts, TargetPorts: e.targetPorts, Weights: e.weights, Seed: e.seed}
}

func checkValidation(request plugins.DescribeRequest, model *plugins.Signature, data *plugins.Dataset, ports []plugins.Port) (err error) {
	switch value := request.Settings.Value("validation").(type) {
	case nil:
		return nil
	case float64:
		if value >= 0 && value < 1 {
			return nil
		}
	case dsl.Ref:
		if request.Inputs[value.Key].Dataset != nil {
			if data, err = predict.Situate(model, request.Dataset(value)); err == nil {
				_, err = predict.Bind("validation", ports, data)
			}
			return err
		}
	case []any:
		if _, err = period.Describe(dsl.NewSettings("period", value), data); err != nil {
			return dsl.Errorf("validation", "%v", err)
		}
		return nil
	}
	return dsl.Errorf("validation", "validation is a share from 0 up to 1, a period [first, last], or a dataset")
}

// loadExamples gives what to train on and what to judge by, which are the same if nothing is held out.
func loadExamples(settings *dsl.Settings, host plugins.Host, model *plugins.Signature, holdOutByDefault bool) (training, validation *examples, err error) {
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
	switch value := settings.Value("validation").(type) {
	case dsl.Ref:
		other, err = host.Dataset(value)
	case []any:
		if other, err = period.Select(dsl.NewSettings("period", value), all); err == nil {
			data = without(data, period.Time(other))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if training, err = newExamples(settings, model, data, inputs, targets); err != nil {
		return nil, nil, err
	}
	held := int(math.Round(settings.Number("validation") * float64(training.count())))
	if holdOutByDefault && !settings.Has("validation") && training.count() >= fewestToSplit {
		held = min(int(defaultShare*float64(training.count())), mostHeldOut)
	}
	if validation = training; other != nil {
		if validation, err = newExamples(settings, model, other, inputs, targets); err != nil {
			return nil, nil, err
		}
	} else if held = min(held, training.count()-1); held > 0 {
		training, validation = training.only(training.points[held:]), training.only(training.points[:held])
	}
	for i := range targets {
		_, deviation := nn.Moments(training.target(i).Values)
		training.deviations = append(training.deviations, deviation)
	}
	validation.deviations = training.deviations
	return training, validation, nil
}

// without leaves out the times that are held out.
func without(data *plugins.Dataset, held *plugins.Variable) *plugins.Dataset {
	time, first, last := period.Time(data), slices.Min(held.Values), slices.Max(held.Values)
	return data.Take(time.Dims[0], slices.DeleteFunc(plugins.Positions(time.Size()), func(i int) bool { return time.Values[i] >= first && time.Values[i] <= last }))
}

// newExamples binds the data, and lists its usable points in a random order.
func newExamples(settings *dsl.Settings, model *plugins.Signature, data *plugins.Dataset, inputs, targets []plugins.Port) (e *examples, err error) {
	e = &examples{inputPorts: inputs, targetPorts: targets, seed: settings.Int("seed")}
	if data, err = predict.Situate(model, data); err != nil {
		return nil, err
	}
	if e.inputs, err = predict.Inputs(inputs, data); err != nil {
		return nil, err
	}
	e.inputs = predict.WithMembers(model, e.inputs, data)
	if e.targets, err = predict.Bind("targets", targets, data); err != nil {
		return nil, err
	}
	dims, shape := plugins.Dims(slices.Concat(e.targets.Variables, e.inputs.Variables)...)
	for i := range targets {
		v := e.target(i)
		if at := slices.IndexFunc(v.Values, func(x float64) bool { return math.IsInf(x, 0) }); at >= 0 {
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
	for at := range e.target(0).Values {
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
	if e.points == nil {
		return nil, dsl.Errorf("weights", "every point has a weight of zero")
	}
	rand.New(rand.NewPCG(uint64(e.seed), splittingSeeds)).Shuffle(len(e.points), func(i, j int) { e.points[i], e.points[j] = e.points[j], e.points[i] })
	return e, nil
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

// factors are what each point's squared error in one target is multiplied by, so that their mean is that target's loss.
func (e *examples) factors(target int) []float64 {
	factors, values, total := make([]float64, e.count()), e.target(target).Values, 0.0
	for i, at := range e.points {
		if !math.IsNaN(values[at]) {
			factors[i] = e.weight(at)
			total += factors[i]
		}
	}
	for i := range factors {
		if factors[i] > 0 {
			factors[i] *= float64(e.count()) / total / float64(len(e.targetPorts))
		}
	}
	return factors
}

// misfit is a model's loss, and the loss's sensitivity to each of its predictions.
func (e *examples) misfit(ctx context.Context, model plugins.Model) (loss float64, sensitivity *plugins.Dataset, err error) {
	outputs, err := predict.Run(ctx, model, e.inputs)
	if err != nil {
		return 0, nil, err
	}
	sensitivity = plugins.NewDataset()
	for _, v := range outputs.Variables {
		sensitivity.Set(plugins.NewVariable(v.Name, v.Dims, v.Shape, nil))
	}
	for k, port := range e.targetPorts {
		target, predicted := e.target(k), outputs.Variable(port.Name)
		if predicted == nil {
			return 0, nil, fmt.Errorf("the model gave no %s", port.Name)
		}
		// A target may have dimensions that no input has, along which one prediction meets many values.
		source := plugins.NewVariable("", predicted.Dims, predicted.Shape, nil)
		for i := range source.Values {
			source.Values[i] = float64(i)
		}
		sources, changes := source.Broadcast(target.Dims, target.Shape).Values, sensitivity.Variable(port.Name).Values
		for i, factor := range e.factors(k) {
			if at := e.points[i]; factor > 0 {
				factor /= float64(e.count()) * e.deviations[k] * e.deviations[k]
				miss := predicted.Values[int(sources[at])] - target.Values[at]
				loss += factor * miss * miss
				changes[int(sources[at])] += 2 * factor * miss
			}
		}
	}
	return loss, sensitivity, nil
}
