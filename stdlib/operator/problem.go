package operator

import (
	"cmp"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// terms name the parts of the loss.
var terms = []string{"data", "interior", "boundary", "initial"}

func weightsOf(settings *dsl.Settings) map[string]float64 {
	weights, given := map[string]float64{}, settings.Map("weights")
	for _, name := range terms {
		if weights[name] = 1; given.Has(name) {
			weights[name] = given.Number(name)
		}
	}
	return weights
}

// problemOf is the stage's problem, if any, in which each input stands for the parameter of its name.
func problemOf(settings *dsl.Settings, inputs []plugins.Port) (*dsl.Problem, error) {
	p := dsl.Get[*dsl.Problem](settings, "problem")
	if p == nil || p.Flawed {
		return nil, nil
	}
	p, err := p.With(settings.Map("parameters"))
	if err != nil {
		return nil, err
	}
	for _, port := range inputs {
		if p.Parameters.Has(port.Name) {
			p.Parameters.Set(port.Name, dsl.Ref{Variable: port.Name})
		}
	}
	return p, nil
}

// inUnitsOf gives ports the units that a problem has for them.
func inUnitsOf(p *dsl.Problem, ports []plugins.Port) ([]plugins.Port, error) {
	ports = slices.Clone(ports)
	for i := 0; p != nil && i < len(ports); i++ {
		port := &ports[i]
		wanted := cmp.Or(p.Units[port.Name], bind.Domain(p).Units[port.Name])
		if port.Units = cmp.Or(port.Units, wanted); wanted != "" && port.Units != wanted {
			return nil, dsl.Errorf("problem", "the model was fitted with %s in %s, and %s has it in %s", port.Name, port.Units, p.Address, wanted)
		}
	}
	return ports, nil
}

// condition is an initial or boundary condition where it holds.
type condition struct {
	field, term     string
	residual, holds sym.Expr
	// at fixes some coordinates: one for a face, and those of space for a pin.
	at map[string]float64
	// across is the coordinate of the face, if the condition can be met by setting the field's outermost points.
	across string
}

// conditionsOf lists the conditions, the initial ones last.
func conditionsOf(p *dsl.Problem) (all []condition) {
	add := func(c dsl.Condition, rest []dsl.Condition, term string, onSide func(sym.Expr) sym.Expr, holds sym.Expr, axis string, at float64) {
		residual := onSide(p.Expand(c.Residual()))
		one := condition{c.Field, term, residual, holds, map[string]float64{axis: at}, axis}
		order := orderAcross(p, residual, c.Field, axis)
		// A point can meet one condition, so of several it takes the one with the fewest derivatives.
		if order < 0 || slices.ContainsFunc(rest, func(other dsl.Condition) bool {
			rival := orderAcross(p, onSide(p.Expand(other.Residual())), c.Field, axis)
			return other.Field == c.Field && rival >= 0 && rival < order
		}) {
			one.across = ""
		}
		all = append(all, one)
	}
	for block, b := range p.Boundaries {
		for _, c := range b.Conditions {
			if b.At != nil {
				pin := condition{c.Field, "boundary", p.Expand(c.Residual()), sym.One, map[string]float64{}, ""}
				for i, axis := range p.Domain.Space {
					pin.at[axis.Name] = b.At[i]
				}
				all = append(all, pin)
			}
			for _, face := range p.Domain.Faces() {
				if holds := p.Holds(block, c.Field, face); holds != sym.Zero {
					add(c, b.Conditions, "boundary", func(e sym.Expr) sym.Expr { return p.OnSide(face, e) }, holds, p.Domain.Space[face.Axis].Name, face.At)
				}
			}
		}
	}
	for _, c := range p.Initial {
		add(c, p.Initial, "initial", func(e sym.Expr) sym.Expr { return e }, sym.One, dsl.TimeAxis, p.Domain.Time.Low)
	}
	return all
}

// orderAcross is the order of a condition that is linear in one field and its derivatives along one axis, or else -1.
func orderAcross(p *dsl.Problem, residual sym.Expr, field, axis string) int {
	order, jets := -1, sym.Jets(p.Fields, residual)
	for _, jet := range jets {
		base, along := sym.Jet(jet)
		if base.Name() != field || !plugins.Subset(along, []string{axis}) || !sym.Linear(residual, jets...) {
			return -1
		}
		order = max(order, len(along))
	}
	return order
}

// checkProblem says why a model on a grid, with the header of its data, cannot be fitted to a problem.
func checkProblem(settings *dsl.Settings, p *dsl.Problem, model *plugins.Signature, grid []string, data *plugins.Dataset) error {
	wanted := p.Domain.Coordinates()
	if model.Stateful && p.Domain.Time != nil {
		wanted = wanted[:len(wanted)-1]
	}
	switch {
	case model.Operator == string(Graph):
		return dsl.Errorf("problem", "equations are differenced on a grid, and a graph has none")
	case p.Domain.Shape != nil:
		return dsl.Errorf("problem", "an operator's grid fills a box, so its domain can have no shape")
	case !plugins.Subset(p.Fields, plugins.PortNames(model.Outputs)):
		return dsl.Errorf("problem", "the model must give the fields %s, and gives %s", dsl.Listing(p.Fields), dsl.Listing(plugins.PortNames(model.Outputs)))
	case len(grid) != len(wanted) || !plugins.Subset(grid, wanted):
		return dsl.Errorf("problem", "%s needs a grid over %s, and this one is over %s. Rename the dimensions, or list as an input a coordinate that no input lies along", p.Address, dsl.Listing(wanted), dsl.Listing(grid))
	case model.Stateful && p.Domain.Time != nil && weightsOf(settings)["interior"] > 0:
		return dsl.Errorf("problem", "a residual needs t as a dimension of the grid, and this model steps through it. For the boundary conditions alone, write weights = { interior = 0 }")
	}
	var errs []error
	for _, name := range grid {
		if coordinateOf(data, name) == nil {
			errs = append(errs, dsl.Errorf("data", "the equations need to know where the points are, and %s has no coordinate", name))
		}
	}
	var used []sym.Expr
	for _, c := range conditionsOf(p) {
		if c.term != "initial" || !model.Stateful {
			used = append(used, c.residual, c.holds)
		}
	}
	for _, e := range p.Equations {
		if weightsOf(settings)["interior"] > 0 {
			used = append(used, p.Expand(e.Residual()))
		}
	}
	known := slices.Concat(grid, p.Fields, plugins.PortNames(model.Inputs))
	for _, leaf := range sym.Leaves(used...) {
		base, along := sym.Jet(leaf)
		if form, ok := p.Forms[base.Name()]; ok {
			return dsl.Errorf("problem", "an operator's equations can have no %s(...). Give its field as an input", form.Kind)
		} else if !slices.Contains(known, base.Name()) {
			return dsl.Errorf("problem", "the equations use %s, which must be a number, an expression, or one of the model's inputs", base.Name())
		} else if !plugins.Subset(along, grid) {
			return dsl.Errorf("problem", "%s is a derivative along a coordinate that the grid lacks", leaf)
		}
	}
	return errors.Join(errs...)
}
