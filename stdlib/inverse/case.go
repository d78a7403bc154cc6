// Package inverse makes a solver a model that can be trained: it keeps the unknown
// coefficients and learned closures, carries the solver's outputs to the data and
// the sensitivities back, and saves the whole. A solver supplies a Method.
package inverse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// Method is a solver that can be differentiated.
type Method interface {
	// Schema is that of the solver block. The model has the same settings.
	Schema() *dsl.Schema
	// Check refuses, at plan, a problem that the method cannot solve.
	Check(settings *dsl.Settings, p *dsl.Problem) (solution.Options, error)
	// Simulate prepares a case, whose Values and Times may change between solves.
	Simulate(c *Case) (Simulation, error)
}

// ClosureChecker is a Method that cannot take every network as a closure.
type ClosureChecker interface {
	CheckClosures(request plugins.DescribeRequest, p *dsl.Problem) error
}

// Simulation solves one case. It may call its callbacks for different members at once.
// Each of the outputs is a value for every cell of space, in row-major order.
type Simulation interface {
	// Forward solves, and shows the Case.Outputs of each member at each of the Case.Times.
	Forward(ctx context.Context, observe func(member, time int, outputs [][]float64)) error
	// Backward follows the last Forward in reverse. seed adds a loss's sensitivity to the outputs into
	// the zeros that it is given. The result is the loss's sensitivity to each of the Case.Values.
	Backward(ctx context.Context, seed func(member, time int, outputs [][]float64)) ([]float64, error)
}

// Case is a problem on a grid, with values for all that is unknown in it.
type Case struct {
	Settings *dsl.Settings
	Problem  *dsl.Problem
	Data     *bind.Data
	Host     plugins.Host
	// Space has the centres of the cells along each axis. Times rise, and are empty in a steady problem.
	Space [][]float64
	Times []float64
	// Outputs names the fields and derived quantities that are wanted.
	Outputs []string
	// Unknowns names the first of the Values. The weights of the closures that are being learned follow.
	Unknowns []string
	Values   []float64

	closures []*closure
}

// closure is a parameter that is a model of the fields and coordinates.
type closure struct {
	name    string
	model   plugins.Differentiable
	learned bool
	weights *plugins.Dataset
}

func closureNames(p *dsl.Problem) []string {
	return slices.DeleteFunc(slices.Clone(p.Parameters.Names()), func(name string) bool {
		ref, ok := p.Parameters.Value(name).(dsl.Ref)
		return !ok || ref.Variable != ""
	})
}

// Closure describes the network that a parameter stands for: the model itself, or a trained solver's own closure of that name.
func Closure(model *plugins.Signature, name string) *plugins.Signature {
	if model == nil || model.Closures[name] == nil || !model.Ready {
		return model
	}
	closure := *model.Closures[name]
	closure.Ready = true
	return &closure
}

// CheckClosures checks the parameters that are models, and names those that have not been fitted.
func CheckClosures(request plugins.DescribeRequest, p *dsl.Problem) (unfitted []string, err error) {
	var errs []error
	closures := closureNames(p)
	valid := slices.Concat(p.Domain.Coordinates(), p.Fields, p.Derived.Names(), p.Parameters.Names())
	for _, name := range closures {
		ref := p.Parameters.Ref(name)
		model := Closure(request.Model(ref), name)
		if model == nil || model.Derivatives != plugins.AllDerivatives || len(model.Outputs) > 1 || len(model.Inputs) == 0 {
			errs = append(errs, dsl.Errorf("problem", `%s = %s must be a network, such as model "mlp", that names its inputs and has one output, or a solver that was trained with a closure of that name`, name, ref))
			continue
		}
		for _, port := range model.Inputs {
			if !slices.Contains(valid, port.Name) {
				errs = append(errs, dsl.NoSuch("problem", ref.String()+" reads an input, but "+p.Address, "coordinate, field or parameter", port.Name, valid))
			} else if slices.ContainsFunc(sym.Names(p.Inline(sym.Var(port.Name))), func(used string) bool { return slices.Contains(closures, used) }) {
				errs = append(errs, dsl.Errorf("problem", "%s reads %s, which itself comes from a model", ref, port.Name))
			}
		}
		if !model.Ready {
			unfitted = append(unfitted, name)
		}
	}
	return unfitted, errors.Join(errs...)
}

// CheckFitted is CheckClosures for a solver stage of some type, which needs them all to be fitted.
func CheckFitted(request plugins.DescribeRequest, p *dsl.Problem, solver string) error {
	unfitted, err := CheckClosures(request, p)
	if unfitted != nil {
		err = errors.Join(err, dsl.Errorf("problem", "%s is a model that has not been fitted. Declare model %q with these settings, and train that", unfitted[0], solver))
	}
	return err
}

// LoadClosures loads the parameters that are models. Those that are fitted already stay as they are.
func (c *Case) LoadClosures(ctx context.Context) error {
	for _, name := range closureNames(c.Problem) {
		network, err := c.Host.Model(ctx, c.Problem.Parameters.Ref(name))
		if err != nil {
			return err
		}
		if solver, ok := network.(*model); ok && slices.Contains(closureNames(solver.Problem), name) {
			network = solver.closures[slices.Index(closureNames(solver.Problem), name)].model
		}
		if err := c.addClosure(ctx, name, network, !network.Signature().Ready); err != nil {
			return err
		}
	}
	return nil
}

func (c *Case) addClosure(ctx context.Context, name string, model plugins.Model, learned bool) (err error) {
	network, ok := model.(plugins.Differentiable)
	if !ok {
		return dsl.Errorf("problem", "%s is a model that cannot be compiled into the equations", name)
	}
	added := &closure{name: name, model: network, learned: learned}
	if c.closures = append(c.closures, added); model.Signature().Ready {
		added.weights, err = network.Parameters(ctx)
	}
	return err
}

// Tensors writes expanded expressions into a graph whose parameter vector is the Values, and gives the tensors that
// make up that vector too. Closures are built in, and leaf supplies every other variable and derivative.
func (c *Case) Tensors(g *graph.Graph, exprs []sym.Expr, leaf func(sym.Expr) (sym.Expr, error)) (tensors, parameters []sym.Expr, err error) {
	table, weights := map[sym.Expr]sym.Expr{}, make([]map[string]sym.Expr, len(c.closures))
	for _, name := range c.Unknowns {
		table[sym.Var(name)] = g.Parameter(graph.Scalar)
		parameters = append(parameters, table[sym.Var(name)])
	}
	for i, closure := range c.closures {
		weights[i] = map[string]sym.Expr{}
		for _, v := range closure.weights.Variables {
			if closure.learned {
				weights[i][v.Name] = g.Parameter(plugins.TensorShape(v))
				parameters = append(parameters, weights[i][v.Name])
			} else {
				weights[i][v.Name] = g.Constant(plugins.TensorShape(v), v.Values)
			}
		}
	}
	var write func(sym.Expr) sym.Expr
	define := func(e sym.Expr) (sym.Expr, error) {
		base, _ := sym.Jet(e)
		i := slices.IndexFunc(c.closures, func(closure *closure) bool { return closure.name == base.Name() })
		if i < 0 {
			return leaf(e)
		} else if base != e {
			return sym.Zero, fmt.Errorf("%s takes a derivative of a model inside a product. Write the term as the derivative of a whole flux", e)
		}
		inputs := map[string]sym.Expr{}
		for _, port := range c.closures[i].model.Signature().Inputs {
			inputs[port.Name] = write(c.Problem.Expand(sym.Var(port.Name)))
		}
		outputs, err := c.closures[i].model.Build(g, inputs, weights[i])
		if err != nil {
			return sym.Zero, err
		}
		return outputs[0], nil
	}
	write = func(e sym.Expr) sym.Expr {
		for _, found := range sym.Leaves(e) {
			if !table[found].Valid() && err == nil {
				tensor, failure := define(found)
				table[found], err = tensor, errors.Join(err, failure)
			}
		}
		if err != nil {
			return sym.Zero
		}
		return sym.Substitute(e, table)
	}
	for _, e := range exprs {
		tensors = append(tensors, write(e))
	}
	return tensors, parameters, err
}
