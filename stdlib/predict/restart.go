package predict

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

var restartSetting = dsl.Attribute{Name: "restart", Type: dsl.Datasets,
	Doc: "A dataset that holds a system's states, such as an earlier prediction. The run goes on from their last values before it begins."}

// savedStates picks a model's states from a dataset or its header.
func savedStates(model *plugins.Signature, saved *plugins.Dataset) (*plugins.Dataset, error) {
	if len(model.States) == 0 {
		return nil, dsl.Errorf("restart", "only a system of stores can be restarted. Give this model a warmup instead")
	}
	missing := slices.DeleteFunc(plugins.PortNames(model.States), func(name string) bool { return saved.Variable(name) != nil })
	if len(missing) > 0 {
		return nil, dsl.Errorf("restart", "the saved states lack %s. A prediction has them all, unless the model's outputs leave them out", dsl.Listing(missing))
	}
	for _, v := range saved.Variables {
		lag, _, isDue := strings.Cut(v.Name, "_due_")
		if !isDue || !slices.Contains(model.Fluxes, lag) || slices.Contains(plugins.PortNames(model.States), v.Name) {
			continue
		}
		if slices.ContainsFunc(v.Values, func(due float64) bool { return math.Abs(due) > 0 }) {
			return nil, dsl.Errorf("restart", "the saved states hold %s, but this model's lag %s is too short for that, and it would be lost. Give the lag its former steps or bounds, or use a warmup", v.Name, lag)
		}
	}
	return Bind("restart", model.States, saved)
}

func describeRestart(request plugins.DescribeRequest, model *plugins.Signature) (err error) {
	if request.Settings.Has("restart") {
		_, err = savedStates(model, request.Dataset(request.Settings.Refs("restart")...))
	}
	return err
}

// addRestart adds the states from which a run goes on to its inputs, under the names that sequence.Saved gives.
func addRestart(request plugins.RunRequest, model *plugins.Signature, inputs *plugins.Dataset) error {
	if !request.Settings.Has("restart") {
		return nil
	}
	saved, err := request.Host.Dataset(request.Settings.Refs("restart")...)
	if err == nil {
		saved, err = savedStates(model, saved)
	}
	if err == nil {
		saved, err = lastBefore(saved, period.Time(inputs))
	}
	if err != nil {
		return err
	}
	dims, _ := plugins.Dims(saved.Variables...)
	for _, dim := range dims {
		wanted := inputs.Variable(dim)
		if wanted == nil || saved.Variable(dim) == nil {
			return dsl.Errorf("restart", "the saved states lie along %s, so they and the data both need that coordinate", dim)
		}
		if saved, err = saved.Reindex(wanted); err != nil {
			return errors.Join(dsl.Errorf("restart", "the saved states do not match the data along %s", dim), err)
		}
	}
	for _, name := range append(plugins.PortNames(model.States), sequence.Time) {
		if v := saved.Variable(name); v != nil {
			if at := slices.IndexFunc(v.Values, is.NotFinite); at >= 0 {
				return dsl.Errorf("restart", "there is no saved %s for %s", name, saved.Place(v.Dims, v.Shape, at))
			}
			inputs.Set(&plugins.Variable{Name: sequence.Saved(name), Dims: v.Dims, Shape: v.Shape, Values: v.Values})
		}
	}
	return nil
}

// lastBefore keeps the latest of the saved times that precedes a run, as a single value of that name in sequence.Time.
func lastBefore(saved *plugins.Dataset, run *plugins.Variable) (*plugins.Dataset, error) {
	time := period.Time(saved)
	if time == nil || run == nil || run.Size() == 0 {
		return saved, nil
	}
	last := -1
	for i, at := range time.Values {
		if at < run.Values[0] && (last < 0 || at > time.Values[last]) {
			last = i
		}
	}
	if last < 0 || time.IsDate() != run.IsDate() {
		return nil, dsl.Errorf("restart", "no states were saved before %s, when this run begins", run.Label(0))
	}
	kept := plugins.NewDataset(plugins.NewScalar(sequence.Time, sequence.TimeAt(time, last)))
	for _, v := range saved.Take(time.Dims[0], []int{last}).Variables {
		if axis := slices.Index(v.Dims, time.Dims[0]); axis >= 0 {
			v = &plugins.Variable{Name: v.Name, Values: v.Values, Dims: slices.Concat(v.Dims[:axis], v.Dims[axis+1:]), Shape: slices.Concat(v.Shape[:axis], v.Shape[axis+1:])}
		}
		kept.Set(v)
	}
	return kept, nil
}
