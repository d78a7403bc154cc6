package predict

import (
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

var contextSetting = dsl.Attribute{Name: "context", Type: dsl.Datasets,
	Doc: "For a `neural_process`: the observed inputs and outputs of each task, matched to the data by the variable that `tasks` named in training. Gaps are skipped."}

// A summariser is a model that predicts from a context.
type summariser interface {
	Summarise(ctx context.Context, context *plugins.Dataset, lists [][]int, chosen *plugins.Variable) (*plugins.Dataset, error)
}

// Tasks finds the variable that tells tasks apart in a dataset or its header, or nil. A dimension without a coordinate counts from 0.
func Tasks(name string, data *plugins.Dataset) *plugins.Variable {
	dims, shape := plugins.Dims(data.Variables...)
	axis := slices.Index(dims, name)
	if v := data.Variable(name); v != nil || axis < 0 {
		return v
	}
	positions := &plugins.Variable{Name: name, Dims: dims[axis : axis+1], Shape: shape[axis : axis+1]}
	for i := range shape[axis] {
		positions.Values = append(positions.Values, float64(i))
	}
	return positions
}

// bindContext picks the model's inputs and outputs from a context or its header, and adds the tasks to the inputs: the data's own, or else the context's.
func bindContext(model *plugins.Signature, given, inputs, data *plugins.Dataset) (observed *plugins.Dataset, known *plugins.Variable, err error) {
	if observed, err = Bind("context", slices.Concat(model.Inputs, model.Outputs), given); err != nil {
		return nil, nil, err
	}
	dims, _ := plugins.Dims(observed.Variables...)
	known, wanted := Tasks(model.Tasks, given), Tasks(model.Tasks, data)
	switch {
	case known == nil && wanted != nil && len(wanted.Dims) > 0:
		return nil, nil, dsl.Errorf("context", "the data has several of %s, so the context must say which each observation belongs to", model.Tasks)
	case known == nil:
		return observed, nil, nil
	case !plugins.Subset(known.Dims, dims):
		return nil, nil, dsl.Errorf("context", "%s lies over %v, which the observations do not", known.Name, known.Dims)
	case wanted == nil && len(known.Dims) > 0 && !known.IsDimension():
		return nil, nil, dsl.Errorf("data", "the context has a column %s, so the data must say which each point belongs to", model.Tasks)
	case wanted == nil:
		wanted = known
		data.Set(wanted)
	}
	inputs.Set(wanted)
	return observed, known, nil
}

func describeContext(request plugins.DescribeRequest, model *plugins.Signature, inputs, data *plugins.Dataset) (err error) {
	switch settings := request.Settings; {
	case settings.Has("context") && model.Context == 0:
		return dsl.Errorf("context", "only a neural_process takes a context. To adapt %s to new data, train it further", settings.Ref("model"))
	case !settings.Has("context") && model.Context > 0:
		return dsl.Errorf("model", "%s predicts a task from some of its observations: give them as context", settings.Ref("model"))
	case model.Context > 0:
		_, _, err = bindContext(model, request.Dataset(settings.Refs("context")...), inputs, data)
	}
	return err
}

// addContext adds to the inputs what the model makes of each task's observations.
func addContext(ctx context.Context, request plugins.RunRequest, model plugins.Model, inputs, data *plugins.Dataset) error {
	signature := model.Signature()
	if signature.Context == 0 {
		return nil
	}
	given, err := request.Host.Dataset(request.Settings.Refs("context")...)
	if err != nil {
		return err
	}
	observed, known, err := bindContext(signature, given, inputs, data)
	if err != nil {
		return err
	}
	wanted := inputs.Variable(signature.Tasks)
	if known == nil {
		known = plugins.NewScalar(signature.Tasks, 0)
		wanted = known
	}
	dims, shape := plugins.Dims(observed.Variables...)
	table := plugins.NewDataset()
	for _, v := range observed.Variables[:len(signature.Inputs)+len(signature.Outputs)] {
		values := v.Broadcast(dims, shape).Values
		if at := slices.IndexFunc(values, is.Infinite); at >= 0 {
			return dsl.Errorf("context", "%s is infinite at %s", v.Name, observed.Place(dims, shape, at))
		}
		table.Set(plugins.NewVariable(v.Name, []string{"%point"}, []int{len(values)}, values))
	}
	var lists [][]int
	numbers := map[string]int{}
	for at, offset := range layout.Offsets(known, dims, shape) {
		if slices.ContainsFunc(table.Variables, func(v *plugins.Variable) bool { return math.IsNaN(v.Values[at]) }) {
			continue
		}
		label := known.Label(offset)
		if _, seen := numbers[label]; !seen {
			numbers[label], lists = len(lists), append(lists, nil)
		}
		lists[numbers[label]] = append(lists[numbers[label]], at)
	}
	chosen := plugins.NewVariable("", wanted.Dims, wanted.Shape, nil)
	for at := range chosen.Values {
		number, seen := numbers[wanted.Label(at)]
		if !seen {
			return dsl.Errorf("context", "the context has no whole observation of %s = %s", signature.Tasks, wanted.Label(at))
		}
		chosen.Values[at] = float64(number)
	}
	summary, err := model.(summariser).Summarise(ctx, table, lists, chosen)
	if err == nil {
		inputs.Variables = append(inputs.Variables, summary.Variables...)
	}
	return err
}
