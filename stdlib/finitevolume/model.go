package finitevolume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// maxWeights bounds a closure, which is written out in every stencil that reads it.
const maxWeights = 500

// Check implements inverse.Method.
func (Stage) Check(settings *dsl.Settings, problem *dsl.Problem) (solution.Options, error) {
	// Neither the grid nor the data is known here, so the run checks what depends on them.
	var sources []*bind.Source
	for _, name := range problem.Parameters.Names() {
		if problem.Parameters.Ref(name).Variable != "" {
			sources = append(sources, &bind.Source{Name: name, Along: make([]bool, len(problem.Domain.Axes())), Summed: true})
		}
	}
	p, err := outline(settings, problem, slices.Repeat([]int{plugins.UnknownLength}, len(problem.Domain.Space)), infoOf(problem, sources))
	if err != nil {
		return solution.Options{}, err
	}
	s := steppingOf(settings)
	// The adjoint has a transposed matrix, and the stages of several steps.
	return solution.Options{Work: 4 * p.bytesPerCell(s)}, errors.Join(p.checkStepping(s, false), p.checkUnknowns())
}

// checkUnknowns refuses an unknown that no gradient can move.
func (p *program) checkUnknowns() error {
	exprs := expressionsOf(p.Problem, func(e sym.Expr) sym.Expr { return p.expand(p.unfold(e)) })
	for _, name := range sym.Names(exprs...) {
		_, unknown := p.Parameters.Value(name).(dsl.Unknown)
		if unknown && !slices.ContainsFunc(exprs, func(e sym.Expr) bool { return sym.Partial(e, sym.Var(name)) != sym.Zero }) {
			return refuse("%s only says where something jumps, so it has no gradient to be fitted by. Smooth the jump, with tanh for instance", name)
		}
	}
	return nil
}

// CheckClosures implements inverse.ClosureChecker.
func (Stage) CheckClosures(request plugins.DescribeRequest, p *dsl.Problem) error {
	for _, name := range p.Parameters.Names() {
		ref, ok := p.Parameters.Value(name).(dsl.Ref)
		if !ok || ref.Variable != "" || request.Model(ref) == nil {
			continue
		}
		model := inverse.Closure(request.Model(ref), name)
		weights, inputs := 0, len(model.Inputs)
		for _, width := range append(slices.Clip(model.Hidden), 1) {
			weights, inputs = weights+(inputs+1)*width, width
		}
		if weights > maxWeights {
			return refuse("%s = %s has %d weights, and this solver takes closures of up to %d. Give it smaller layers, such as hidden = [16]", name, ref, weights, maxWeights)
		}
	}
	return nil
}

// fitting is what a program needs to be differentiated by a case's Values.
type fitting struct {
	posed *inverse.Case
	// index finds a variable among the Values.
	index map[string]int
	// shown gives the case's outputs.
	shown *operator
	// firstSeed is the first of the coefficients in which reversed operators find their seeds.
	firstSeed int
}

// valueOf gives the value of a variable that is being fitted. There is none if f is nil.
func (f *fitting) valueOf(name string) (value float64, fitted bool) {
	if f == nil {
		return 0, false
	}
	i, fitted := f.index[name]
	if fitted {
		value = f.posed.Values[i]
	}
	return value, fitted
}

// simulation is an inverse.Simulation.
type simulation struct {
	*job
	fringe []fringeCell
	// routes has each member's steps in the last solve, and states its solution if the problem is steady.
	routes [][]stride
	states [][]float64
}

// Simulate implements inverse.Method.
func (Stage) Simulate(c *inverse.Case) (inverse.Simulation, error) {
	j, err := newJob(c)
	if err != nil {
		return nil, err
	}
	j.fitting = &fitting{posed: c, index: map[string]int{}}
	for i, name := range j.variables {
		j.fitting.index[name] = i
	}
	var shown []sym.Expr
	for _, name := range c.Outputs {
		if i := slices.IndexFunc(j.outputs, func(o output) bool { return o.name == name }); i >= 0 {
			shown = append(shown, j.outputs[i].exprs[0])
		} else {
			shown = append(shown, j.at(sym.Var(name), offset{}))
		}
	}
	j.fitting.shown = j.newOperator(shown...)
	j.prepareReversals()
	bytes := j.size() * (4*j.bytesPerCell(j.stepping) + 8*float64(len(j.variables)+c.Data.Size()*len(j.fields)))
	if err := solution.CheckMemory("grid", fmt.Sprintf("fitting %d values on %.3g cells", len(j.variables), j.size()), bytes); err != nil {
		return nil, err
	}
	return &simulation{job: j, routes: make([][]stride, c.Data.Size()), states: make([][]float64, c.Data.Size())}, nil
}

// Forward implements inverse.Simulation.
func (s *simulation) Forward(ctx context.Context, observe func(member, time int, outputs [][]float64)) error {
	pool := compute.NewPool(s.posed.Host.Threads)
	defer pool.Close()
	if s.border == nil {
		if err := s.layOut(ctx, pool); err != nil {
			return err
		}
		s.fringe = s.findFringe()
	}
	return s.eachMember(ctx, pool, func(r *run, member int, report func(float64)) (err error) {
		arrays := r.newArrays(len(s.posed.Outputs))
		s.routes[member], err = s.solveMember(r, member, report, func(state []float64, time int) error {
			if r.Time == nil {
				s.states[member] = state
			}
			if err := errors.Join(r.close(state), r.apply(s.fitting.shown, state, arrays)); err != nil {
				return err
			}
			outputs := s.outputsIn(arrays)
			for i, values := range outputs {
				if err := r.checkOutput(s.posed.Outputs[i], values); err != nil {
					return err
				}
				r.copyLive(values, values)
				extend(s.fringe, values)
			}
			observe(member, time, outputs)
			return nil
		})
		return err
	})
}

func (s *simulation) outputsIn(arrays []float64) (outputs [][]float64) {
	for i := range s.posed.Outputs {
		outputs = append(outputs, s.cellsOf(arrays, i))
	}
	return outputs
}

// Backward implements inverse.Simulation.
func (s *simulation) Backward(ctx context.Context, seed func(member, time int, outputs [][]float64)) ([]float64, error) {
	pool := compute.NewPool(s.posed.Host.Threads)
	defer pool.Close()
	gradients := make([][]float64, len(s.routes))
	err := s.eachMember(ctx, pool, func(r *run, member int, _ func(float64)) error {
		first, err := r.begin(member)
		if err != nil {
			return err
		}
		a := newAdjoint(r, func(time int, seeds []float64) error {
			outputs := s.outputsIn(seeds)
			seed(member, time, outputs)
			for i, values := range outputs {
				retract(s.fringe, values)
				for cell, live := range s.live {
					if !live && values[cell] != 0 {
						return fmt.Errorf("the data has a value of %s outside the domain's shape, near %s", s.posed.Outputs[i], bind.Where(s.mesh.Domain, s.centre(cell)[:len(s.Space)]...))
					}
				}
			}
			return nil
		})
		if r.Time == nil {
			err = a.pullSteady(s.states[member])
		} else {
			err = a.pullMarch(first, s.stepping, s.routes[member])
		}
		if gradients[member] = a.gradient; err != nil {
			return err
		}
		return a.pullFixed(first)
	})
	if err != nil {
		return nil, err
	}
	total := make([]float64, len(s.variables))
	for _, gradient := range gradients {
		floats.Add(total, gradient)
	}
	if i := slices.IndexFunc(total, is.NotFinite); i >= 0 {
		return nil, fmt.Errorf("the gradient by %s is not a number: some term has no derivative at this solution, as sqrt has none at zero", s.variables[i])
	}
	return total, nil
}
