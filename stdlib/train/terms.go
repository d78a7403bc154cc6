package train

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

func targetInput(i int) string { return dsl.Component("%target", i) }

func factorInput(i int) string { return dsl.Component("%factor", i) }

// scoredInput is 1 where the penalties count.
const scoredInput = "%scored"

// penalty is a term of the loss that the user wrote.
type penalty struct {
	name string
	expr sym.Expr
}

func penaltiesOf(settings *dsl.Settings) (penalties []penalty) {
	for _, name := range settings.Map("penalties").Names() {
		penalties = append(penalties, penalty{name, settings.Map("penalties").Expr(name)})
	}
	return penalties
}

// checkPenalties lets a penalty use the model's inputs and outputs and, unless it runs through time, derivatives of the one along the other.
func checkPenalties(settings *dsl.Settings, model *plugins.Signature) error {
	var errs []error
	inputs, outputs := plugins.PortNames(model.Inputs), plugins.PortNames(model.Outputs)
	for _, p := range penaltiesOf(settings) {
		for _, leaf := range sym.Leaves(sym.Expand(p.expr, outputs...)) {
			base, along := sym.Jet(leaf)
			if valid := slices.Concat(inputs, outputs); !slices.Contains(valid, base.Name()) {
				errs = append(errs, dsl.NoSuch("penalties", settings.Ref("model").String(), "input or output", base.Name(), valid))
			} else if along != nil && (model.Derivatives != plugins.AllDerivatives || model.Stateful || !plugins.Subset(along, inputs)) {
				errs = append(errs, dsl.Errorf("penalties", "%s cannot be taken: derivatives are along the inputs of a smooth model that does not run through time", leaf))
			}
		}
	}
	return errors.Join(errs...)
}

func (e *examples) termCount() int { return len(e.targetPorts) + len(e.penalties) }

// factorInputs are the inputs that say how much a step counts.
func (e *examples) factorInputs() (names []string) {
	for i := range e.targetPorts {
		names = append(names, factorInput(i))
	}
	if len(e.penalties) > 0 {
		names = append(names, scoredInput)
	}
	return names
}

// terms writes the model into a graph, and gives the loss at each point: a term for each target, then one for each penalty.
func (e *examples) terms(g *graph.Graph, model plugins.Differentiable, tensors map[string]sym.Expr, input func(name string) sym.Expr) (terms []sym.Expr, err error) {
	inputs, outputs := map[string]sym.Expr{}, map[string]sym.Expr{}
	for _, port := range e.inputPorts {
		inputs[port.Name] = input(port.Name)
	}
	var built []sym.Expr
	var losses map[string]sym.Expr
	if network, ok := model.(headed); ok && model.Signature().Head != "" {
		observed := map[string]sym.Expr{}
		for i, port := range e.targetPorts {
			observed[port.Name] = input(targetInput(i))
		}
		built, losses = network.BuildScored(g, inputs, tensors, observed)
	} else if built, err = model.Build(g, inputs, tensors); err != nil {
		return nil, err
	}
	names := plugins.PortNames(model.Signature().Outputs)
	for i, name := range names {
		outputs[name] = built[i]
	}
	for i, port := range e.targetPorts {
		loss, own := losses[port.Name]
		if !own {
			loss = sym.Square(sym.Scale(1/e.deviations[i], sym.Sub(outputs[port.Name], input(targetInput(i)))))
		}
		terms = append(terms, sym.Mul(input(factorInput(i)), loss))
	}
	for _, p := range e.penalties {
		terms = append(terms, sym.Mul(input(scoredInput), g.Resolve(outputs, sym.Expand(p.expr, names...))[0]))
	}
	return terms, nil
}

// blame names the term that is largest, or not a number.
func (e *examples) blame(sums []float64) string {
	worst := slices.IndexFunc(sums, math.IsNaN)
	if worst < 0 {
		worst = floats.MaxIdx(sums)
	}
	if worst < len(e.targetPorts) {
		return "the error in " + e.targetPorts[worst].Name
	}
	return "the penalty " + e.penalties[worst-len(e.targetPorts)].name
}
