package runtime

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// maxOutputValues is the most values of a dataset's variable that an output may spell out.
const maxOutputValues = 100_000

var errNotRun = errors.New("the stage has not run")

// Record is the plan's results so far, with the outputs and checks that they decide.
func (p *Plan) Record() (*store.Run, error) {
	run := &store.Run{Spec: p.Name, Outputs: map[string]any{}}
	for _, node := range p.Nodes {
		if node.Result != nil {
			run.Stages = append(run.Stages, store.RunStage{Address: node.Address, Key: node.Key})
		}
	}
	if len(p.Pending)+len(p.unavailable) == 0 && !slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.IsStage() && n.Result == nil }) {
		run.Name = p.RunName
	}
	for _, check := range p.Checks {
		if check.Known && p.Wants(check.Address) {
			run.Checks = append(run.Checks, store.RunCheck{Address: check.Address, Passed: check.Passed, Message: check.Message})
		}
	}
	var errs []error
	for _, output := range p.Outputs {
		if value, err := p.plain(output.Value); output.Known && err == nil {
			run.Outputs[output.Name] = value
		} else if output.Known && !errors.Is(err, errNotRun) {
			errs = append(errs, fmt.Errorf("output.%s: %w", output.Name, err))
		}
	}
	return run, errors.Join(errs...)
}

// plain turns an output's value into what JSON holds.
func (p *Plan) plain(value any) (_ any, err error) {
	switch value := value.(type) {
	case *dsl.Settings:
		object := map[string]any{}
		for _, name := range value.Names() {
			if object[name], err = p.plain(value.Value(name)); err != nil {
				return nil, err
			}
		}
		return object, nil
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			if list[i], err = p.plain(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case dsl.Ref:
		return p.spellOut(value)
	case *dsl.Domain:
		return value.Address, nil
	case *dsl.Problem:
		return value.Address, nil
	case *dsl.Shape:
		return "a " + value.Kind, nil
	case dsl.Unknown:
		return fmt.Sprintf("unknown(%v, %v)", value.Low, value.High), nil
	}
	return value, nil
}

// spellOut gives a variable's values as nested lists, a stage's values as an object, and anything else as its address.
func (p *Plan) spellOut(ref dsl.Ref) (any, error) {
	node := p.source(ref)
	switch {
	case node.IsStage() && node.Result == nil:
		return nil, errNotRun
	case ref.Variable == "" && len(node.Description.Values) > 0:
		return repeatable(node.Result), nil
	case ref.Variable == "":
		return ref.Address, nil
	}
	dataset, err := p.loadDataset(ref)
	if err != nil {
		return nil, err
	}
	v := dataset.Variable(ref.Variable)
	if v.Size() > maxOutputValues {
		return nil, fmt.Errorf("%s has %d values, and an output holds at most %d; write it to a file with export", ref, v.Size(), maxOutputValues)
	}
	return nest(v, 0, 0), nil
}

func nest(v *plugins.Variable, axis, index int) any {
	switch {
	case axis < len(v.Shape):
		list := make([]any, v.Shape[axis])
		for i := range list {
			list[i] = nest(v, axis+1, index*len(list)+i)
		}
		return list
	case !v.IsText && (math.IsNaN(v.Values[index]) || math.IsInf(v.Values[index], 0)):
		return nil
	case v.IsText || v.IsDate():
		return v.Label(index)
	}
	return v.Values[index]
}
