package operator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// The default training.
const (
	defaultBatch  = 16
	defaultEpochs = 25
	// fewestSteps gives a small set of samples more epochs.
	fewestSteps = 1000
	// denseFactor multiplies both for fully connected networks, whose steps are far cheaper and achieve less.
	denseFactor = 10
	// scores is how often in a run the held-out samples are scored.
	scores = 20
)

// Stage is the operator block.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	precision := fit.Precision
	precision.Default, precision.Doc = "float32", "The arithmetic of training. Predictions are always in `float64`."
	return &dsl.Schema{Kind: "operator", Doc: "A map from fields to fields, fitted to samples of both. " +
		"Its values are `loss`, `validation_error` (the mean relative L2 error of the held-out samples), `count`, `steps` and `stopped`, and its variable is `history`.",
		Attributes: []dsl.Attribute{
			{Name: "model", Type: dsl.Model, Required: true, Doc: "An `fno`, a `deeponet`, or a fitted operator to go on from, at any resolution, whose scalers are then kept."},
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The dataset, or a list of them, that holds the model's inputs and outputs. Gaps in the outputs are skipped."},
			{Name: "samples", Type: dsl.ListOf(dsl.String), Default: []any{"sample"}, Doc: "The dimensions that count examples. The outputs' other dimensions are the grid."},
			{Name: "loss", Type: dsl.String, Default: "h1", Choices: []string{"h1", "l2"}, Doc: "The norm of each sample's error, which is divided by that of its target. `h1` counts slopes as well as values; `l2` suits noisy targets."},
			{Name: "epochs", Type: dsl.Integer, Min: new(1.0), Max: new(1e6), Doc: fmt.Sprintf("How many times Adam goes through the samples, in place of `optimizer` blocks. By default %d, or enough for %d steps; %d times that for a `deeponet`.", defaultEpochs, fewestSteps, denseFactor)},
			{Name: "batch", Type: dsl.Integer, Default: float64(defaultBatch), Min: new(1.0), Doc: "How many samples a step of Adam sees. The other optimisers see them all."},
			{Name: "validation", Type: dsl.Number, Default: 0.05, Min: new(0.0), Max: new(0.9), Doc: "The share of the samples, rounded down, that is held out to choose the weights to keep. If that is none, the training samples are scored."},
			precision, dsl.Seed,
		},
		Blocks: []dsl.Nested{fit.Optimizer},
	}
}

func notAnOperator(settings *dsl.Settings) error {
	return dsl.Errorf("model", `%s does not map fields to fields. Use a model "fno" or "deeponet", or fit this one with train`, settings.Ref("model"))
}

// gridOf names the dimensions of the grid, given the bound inputs and outputs or their headers.
func gridOf(settings *dsl.Settings, model *plugins.Signature, data *plugins.Dataset) ([]string, error) {
	first, counted := data.Variable(model.Outputs[0].Name), settings.Texts("samples")
	for _, dim := range counted {
		if !slices.Contains(first.Dims, dim) {
			return nil, dsl.NoSuch("samples", first.Name, "dimension", dim, first.Dims)
		}
	}
	grid := slices.DeleteFunc(slices.Clone(first.Dims), func(dim string) bool { return slices.Contains(counted, dim) })
	if len(grid) == 0 || len(grid) > len(mostModes) {
		return nil, dsl.Errorf("samples", "the grid must have one to three dimensions, and without the samples %s lies over %v", first.Name, grid)
	}
	var read []string
	for i, port := range slices.Concat(model.Inputs, model.Outputs) {
		v, isInput := data.Variable(port.Name), i < len(model.Inputs)
		if !plugins.Subset(v.Dims, first.Dims) || !isInput && len(v.Dims) != len(first.Dims) {
			return nil, dsl.Errorf("data", "%s lies over %v, but %s over %v. Values are matched by the names of their dimensions, so name them alike", v.Name, v.Dims, first.Name, first.Dims)
		} else if isInput {
			read = append(read, v.Dims...)
		}
	}
	for _, dim := range first.Dims {
		if !slices.Contains(read, dim) {
			return nil, dsl.Errorf("data", "%s lies along %s, and no input does. Add an input that does, such as the coordinate %s", first.Name, dim, dim)
		}
	}
	return grid, nil
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	fitted := *request.Model(settings.Ref("model"))
	if fitted.Layers == 0 || fitted.Derivatives != plugins.NoDerivatives || len(fitted.Outputs) == 0 {
		return nil, notAnOperator(settings)
	}
	data, err := predict.Bind("data", slices.Concat(fitted.Inputs, fitted.Outputs), request.Dataset(settings.Refs("data")...))
	if err != nil {
		return nil, err
	}
	fitted.Ready, fitted.Inputs, fitted.Outputs = true, withUnits(fitted.Inputs, data), withUnits(fitted.Outputs, data)
	description := fit.Describe(&plugins.Description{Model: &fitted, Values: []string{"validation_error", "count"}})
	grid, err := gridOf(settings, &fitted, data)
	if err != nil {
		return description, err
	}
	description.Chosen = []string{"a grid over " + dsl.Listing(grid)}
	if settings.Has("epochs") && settings.Has("optimizer") {
		return description, dsl.Errorf("epochs", "optimizer blocks count their own steps, so leave out either them or epochs")
	}
	count := 1
	if first := data.Variable(fitted.Outputs[0].Name); first.Size() > 0 {
		for i, dim := range first.Dims {
			if !slices.Contains(grid, dim) {
				count *= first.Shape[i]
			}
		}
	} else if !settings.Has("optimizer") {
		return description, nil
	}
	schedule, err := scheduleOf(settings, &fitted, count-heldOut(settings, count), 0)
	description.Chosen = append(description.Chosen, schedule.String())
	return description, err
}

func heldOut(settings *dsl.Settings, count int) int {
	return int(settings.Number("validation") * float64(count))
}

func scheduleOf(settings *dsl.Settings, model *plugins.Signature, count, weights int) (fit.Schedule, error) {
	if settings.Has("optimizer") {
		return fit.ScheduleOf(settings, weights)
	}
	batch := min(settings.Int("batch"), count)
	steps := max(defaultEpochs*count/batch, fewestSteps)
	if model.Hidden != nil {
		steps *= denseFactor
	}
	if settings.Has("epochs") {
		steps = (settings.Int("epochs")*count + batch - 1) / batch
	}
	return fit.Schedule{{Method: fit.Adam, Steps: steps, Rate: 5e-3, FinalRate: 5e-5}}, nil
}

// prepare lays the data out for a model, and gives one that is not yet fitted its grid, scalers and first weights.
func (m *model) prepare(settings *dsl.Settings, all *plugins.Dataset) (*samples, error) {
	_, inputErr := predict.Inputs(m.Inputs, all)
	bound, err := predict.Bind("data", slices.Concat(m.Inputs, m.Outputs), all)
	if err = errors.Join(inputErr, err); err != nil {
		return nil, err
	}
	for _, port := range m.Outputs {
		v := bound.Variable(port.Name)
		if at := slices.IndexFunc(v.Values, func(x float64) bool { return math.IsInf(x, 0) }); at >= 0 {
			return nil, dsl.Errorf("data", "%s is infinite at %s", v.Name, bound.Place(v.Dims, v.Shape, at))
		} else if gapsIn(v.Values) == len(v.Values) {
			return nil, dsl.Errorf("data", "%s has no values to fit", v.Name)
		}
	}
	grid, err := gridOf(settings, m.Signature(), bound)
	if err != nil {
		return nil, err
	}
	m.Inputs, m.Outputs = withUnits(m.Inputs, bound), withUnits(m.Outputs, bound)
	if m.weights != nil {
		if len(grid) != len(m.Axes) || slices.ContainsFunc(m.Axes, func(a axis) bool { return !slices.Contains(grid, a.Name) }) {
			return nil, dsl.Errorf("samples", "%s was fitted on a grid with other dimensions than %s", settings.Ref("model"), dsl.Listing(grid))
		}
		return m.samplesOf(bound)
	}
	if err := m.setAxes(bound, grid); err != nil {
		return nil, err
	}
	data, err := m.samplesOf(bound)
	if err != nil {
		return nil, err
	}
	m.InputScales, m.OutputScales = scalersOf(data.inputs), scalersOf(data.targets)
	m.weights, err = m.draw(settings.Int("seed"))
	return data, err
}

func gapsIn(variables ...[]float64) (gaps int) {
	for _, values := range variables {
		for _, value := range values {
			if math.IsNaN(value) {
				gaps++
			}
		}
	}
	return gaps
}

// taskOf holds some samples out. Those without any target are left out, as they would count as perfect.
func taskOf(settings *dsl.Settings, data *samples) task {
	t := task{data: data, seed: settings.Int("seed"), slopes: settings.Text("loss") == "h1"}
	order := slices.DeleteFunc(seeded.New(t.seed, "validation").Perm(data.count), func(sample int) bool {
		return !slices.ContainsFunc(data.targets, func(target []float64) bool { return gapsIn(data.field(target, sample)) < data.points })
	})
	held := heldOut(settings, len(order))
	if t.checked, t.training = order[:held], order[held:]; held == 0 {
		t.checked = t.training
	}
	t.batch = min(settings.Int("batch"), len(t.training))
	return t
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings, host := request.Settings, request.Host
	loaded, err := host.Model(ctx, settings.Ref("model"))
	if err != nil {
		return nil, err
	}
	m, ok := loaded.(*model)
	if !ok {
		return nil, notAnOperator(settings)
	}
	all, err := host.Dataset(settings.Refs("data")...)
	if err != nil {
		return nil, err
	}
	data, err := m.prepare(settings, all)
	if err != nil {
		return nil, err
	}
	t, pool := taskOf(settings, data), compute.NewPool(host.Threads)
	defer pool.Close()
	job := fit.Job{Host: host, Pool: pool, RoundSteps: 500, Patience: 1000, Gain: 0.95}
	if job.Schedule, err = scheduleOf(settings, m.Signature(), len(t.training), len(m.weights)); err != nil {
		return nil, err
	}
	job.ScoreSteps = max(min(job.Schedule[0].Steps/scores, job.Patience/4), len(t.checked)/t.batch, 1)
	build := newObjective[float64]
	if fit.Options(settings).Single {
		build = newObjective[float32]
	}
	if job.Objective, err = build(&m.config, t, pool); err != nil {
		return nil, err
	}
	outcome, err := job.Train(ctx, m.weights)
	if err != nil {
		return nil, err
	}
	m.weights = outcome.Parameters
	result, err := outcome.Result(ctx, m)
	result.Values["validation_error"], result.Values["count"] = math.Sqrt(outcome.Score), float64(len(t.training))
	scored := "held-out"
	if t.checked[0] == t.training[0] {
		scored = "training"
	}
	result.Summary += fmt.Sprintf("; relative L2 error %.3g on %d %s samples", math.Sqrt(outcome.Score), len(t.checked), scored)
	if gaps := gapsIn(data.targets...); gaps > 0 {
		result.Summary += fmt.Sprintf(", skipping %d gaps", gaps)
	}
	return result, err
}
