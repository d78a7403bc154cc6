package train

import (
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/predict"
)

var tasksSetting = dsl.Attribute{Name: "tasks", Type: dsl.String,
	Doc: "The dimension, or a table's column, that tells related tasks apart. Whole tasks are then held out. `meta` and a `neural_process` need it."}

func checkTasks(settings *dsl.Settings, model *plugins.Signature, data *plugins.Dataset, targets []plugins.Port) error {
	metas, name := settings.Blocks("meta"), settings.Text("tasks")
	var errs []error
	switch drawsTasks := metas != nil || model.Context > 0; {
	case len(metas) > 1:
		return dsl.Errorf("meta", "give one meta block")
	case metas != nil && (model.Context > 0 || model.Derivatives == plugins.NoDerivatives || usesOwnRule(settings, model) || solves(model)):
		return dsl.Errorf("meta", "%s does not adapt to a task by cheap steps of its gradient, so it cannot be meta-learned", settings.Ref("model"))
	case metas != nil && settings.Int("shooting") > 0:
		errs = append(errs, dsl.Errorf("shooting", "meta-learning runs each record whole, so it takes no shooting"))
	case metas != nil && model.Stateful && metas[0].Has("points"):
		errs = append(errs, dsl.Errorf("meta", "a model that runs through time adapts to windows, so set batch and window instead of points"))
	case drawsTasks && slices.ContainsFunc(settings.Blocks("optimizer"), func(block *dsl.Settings) bool { return !fit.Phase{Method: block.Text("method")}.Stochastic() }):
		errs = append(errs, dsl.Errorf("optimizer", "each step sees other tasks, which only adam and sgd can work with"))
	case drawsTasks && name == "":
		errs = append(errs, dsl.Errorf("", `say which dimension or column tells the tasks apart, as tasks = "basin"`))
	}
	if name == "" {
		return errors.Join(errs...)
	}
	target, time := data.Variable(targets[0].Name), period.Time(data)
	switch v := predict.Tasks(name, data); {
	case v == nil:
		dims, _ := plugins.Dims(data.Variables...)
		errs = append(errs, dsl.NoSuch("tasks", "the data", "dimension or variable", name, slices.Compact(slices.Sorted(slices.Values(append(dims, data.Names()...))))))
	case target == nil:
	case !plugins.Subset(v.Dims, target.Dims):
		errs = append(errs, dsl.Errorf("tasks", "%s lies over %v, which the targets do not", name, v.Dims))
	case model.Stateful && time != nil && slices.Contains(v.Dims, time.Dims[0]):
		errs = append(errs, dsl.Errorf("tasks", "the model runs through time, so a task is a whole record, and %s may not vary along it", name))
	}
	return errors.Join(errs...)
}

// keepsScale says that a fitted network's loss stays in the units that it was fitted in, because the length of a plain step depends on them.
func keepsScale(settings *dsl.Settings) bool {
	return settings.Has("meta") || slices.ContainsFunc(settings.Blocks("optimizer"), func(block *dsl.Settings) bool { return block.Text("method") == fit.SGD })
}

// numberTasks gives a variable with a number for the task of each entry, or nil without tasks. Data that does not name them is one task.
func numberTasks(name string, data *plugins.Dataset) *plugins.Variable {
	labels := predict.Tasks(name, data)
	if name == "" {
		return nil
	} else if labels == nil {
		return plugins.NewScalar(name, 0)
	}
	tasks, numbers := plugins.NewVariable(name, labels.Dims, labels.Shape, nil), map[string]int{}
	for at := range tasks.Values {
		if _, seen := numbers[labels.Label(at)]; !seen {
			numbers[labels.Label(at)] = len(numbers)
		}
		tasks.Values[at] = float64(numbers[labels.Label(at)])
	}
	return tasks
}

// taskOf numbers the task of each point.
func (e *examples) taskOf() func(at int) int {
	like := e.target(0)
	tasks := e.tasks.Broadcast(like.Dims, like.Shape).Values
	return func(at int) int { return int(tasks[at]) }
}

// byTask gathers places in the list of points, of those that are usable, for each task that has two or more: one to learn from, and one to judge by.
func (e *examples) byTask(usable func(at int) bool) (tasks [][]int, err error) {
	tasks, taskOf := make([][]int, int(slices.Max(e.tasks.Values))+1), e.taskOf()
	for row, at := range e.points {
		if usable == nil || usable(at) {
			tasks[taskOf(at)] = append(tasks[taskOf(at)], row)
		}
	}
	if tasks = slices.DeleteFunc(tasks, func(rows []int) bool { return len(rows) < 2 }); len(tasks) == 0 {
		return nil, dsl.Errorf("tasks", "no %s has two points, among those trained on or among those held out", e.tasks.Name)
	}
	return tasks, nil
}

// taskScoreSteps is the distance between the scores of an objective that draws tasks, each of which draws many.
const taskScoreSteps = 100
