package compute

import (
	"errors"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// plan is where a scan keeps things, and what each of its programs computes. Positions count rows of a tile.
type plan struct {
	*graph.Graph
	tile int
	// fixed and varying give the rows of the inputs, in the lanes' memory and in a step of the series.
	fixed, varying       map[string]int
	seriesRows, laneRows int
	// given has the places of the inputs and latches.
	given                   map[sym.Expr]kernel.Ref
	sumsAt, latchAdjointsAt int
	passes                  []*passPlan
}

// passPlan is the plan of one pass. A frame has the states, with those whose final values are wanted first, and then what is saved.
type passPlan struct {
	enter, forward, backward, leave *body
	// In a pass with loops, these stand in for forward and backward at the step itself, and leave the loops' work out.
	closing, closingBack *body
	stateRows, frameRows int
	finalsAt, finalRows  int
	// The adjoints are those of the states after a step, of the states before it, and of the constants.
	adjointsAt, adjointRows int
	loops                   []*graph.Loop
}

// body is one program to be compiled.
type body struct {
	view    *graph.Graph
	outputs []graph.Operand
	placement
}

func (b *body) output(e sym.Expr, rows int, to kernel.Ref) {
	b.outputs, b.targets = append(b.outputs, graph.Operand{Value: e, Shape: graph.Shape{Rows: rows, Cols: graph.Points}}), append(b.targets, to)
}

func (p *plan) at(base, row int) kernel.Ref {
	return kernel.Ref{Base: base, Offset: row * p.tile, RowStride: p.tile}
}

func (p *plan) newBody(view *graph.Graph) *body {
	return &body{view: view, placement: placement{given: p.given}}
}

// take finds room in the lanes' memory.
func (p *plan) take(rows int) int {
	p.laneRows += rows
	return p.laneRows - rows
}

func (p *plan) rows(e sym.Expr) int { return p.Shape(e).Rows }

// reach lists what some tensors depend on, through the states' recurrences too.
func (p *plan) reach(roots []sym.Expr) (order, states []sym.Expr) {
	for known := -1; known < len(states); {
		known = len(states)
		all := slices.Clone(roots)
		for _, state := range states {
			all = append(all, p.Node(state).Initial, p.Node(state).Next)
		}
		order = p.Order(all...)
		for _, e := range p.withOp(order, graph.State) {
			if !slices.Contains(states, e) {
				states = append(states, e)
			}
		}
	}
	return order, states
}

func (p *plan) withOp(exprs []sym.Expr, op graph.Op) []sym.Expr {
	return slices.DeleteFunc(slices.Clone(exprs), func(e sym.Expr) bool { return p.Node(e) == nil || p.Node(e).Op != op })
}

// carry makes a state that takes a value, or adds it up.
func (p *plan) carry(value sym.Expr, adds bool) sym.Expr {
	state := p.State(p.rows(value), sym.Zero)
	if adds {
		value = sym.Add(state, value)
	}
	p.SetNext(state, value)
	return state
}

func newPlan(g *graph.Graph, spec ScanSpec, tile int) (*plan, error) {
	p := &plan{Graph: g, tile: tile, fixed: map[string]int{}, varying: map[string]int{}, given: map[sym.Expr]kernel.Ref{}}
	live := g.Fixed(graph.Live)
	var sums, latched []sym.Expr
	for _, e := range spec.Sums {
		sums = append(sums, p.carry(e, true))
	}
	main, _ := p.reach(slices.Concat(sums, spec.Outputs))
	latches := p.withOp(main, graph.Latch)
	for _, latch := range latches {
		latched = append(latched, p.carry(g.Node(latch).Next, false))
	}
	early, _ := p.reach(latched)
	if len(p.withOp(early, graph.Latch)) > 0 {
		return nil, errors.New("parameters that are read at the end of the warm-up cannot depend on others that are")
	}
	p.placeInputs(slices.Concat([]sym.Expr{live}, main, early))
	p.seriesRows = len(p.varying) + len(spec.Outputs) + len(spec.Sensitive)
	differentiates := len(spec.Trained)+len(spec.Sensitive) > 0
	if len(latches) > 0 {
		if len(spec.Sensitive) > 0 {
			return nil, errors.New("a model that reads parameters at the end of the warm-up cannot pass gradients back to its inputs")
		}
		first := p.newPass(latched, ScanSpec{Trained: spec.Trained}, nil, differentiates)
		row := first.finalsAt
		for _, latch := range latches {
			p.given[latch], row = p.at(laneBase, row), row+p.rows(latch)
		}
		p.latchAdjointsAt = p.take(first.finalRows)
	}
	p.sumsAt = p.newPass(sums, spec, latches, differentiates).finalsAt
	return p, nil
}

func (p *plan) placeInputs(used []sym.Expr) {
	for _, e := range p.withOp(used, graph.Input) {
		if _, placed := p.given[e]; placed {
			continue
		}
		if p.Node(e).Fixed {
			p.fixed[e.Name()] = p.take(1)
			p.given[e] = p.at(laneBase, p.fixed[e.Name()])
		} else {
			p.given[e] = p.at(tileBase, len(p.varying))
			p.varying[e.Name()] = len(p.varying)
		}
	}
}

// constantsOf lists the per-point tensors that do not change from step to step, and that a step reads.
func (p *plan) constantsOf(roots []sym.Expr) (constants []sym.Expr) {
	varies := map[sym.Expr]bool{}
	use := func(e sym.Expr) {
		if !varies[e] && p.Shape(e).PerPoint() && !slices.Contains(constants, e) {
			constants = append(constants, e)
		}
	}
	for _, e := range p.Order(roots...) {
		node := p.Node(e)
		varies[e] = node != nil && (node.Op == graph.State || node.Op == graph.Input && !node.Fixed) ||
			slices.ContainsFunc(p.Sources(e), func(source sym.Expr) bool { return varies[source] })
		for _, source := range p.Sources(e) {
			if varies[e] {
				use(source)
			}
		}
	}
	for _, root := range roots {
		use(root)
	}
	return constants
}

// newPass plans the steps that give the spec's outputs and the last values of some states.
func (p *plan) newPass(finals []sym.Expr, spec ScanSpec, latches []sym.Expr, differentiates bool) *passPlan {
	_, reached := p.reach(slices.Concat(finals, spec.Outputs))
	states := append(slices.Clone(finals), slices.DeleteFunc(reached, func(e sym.Expr) bool { return slices.Contains(finals, e) })...)
	loops := p.loopsOf(states)
	p.holdStill(states, loops)
	roots := slices.Clone(spec.Outputs)
	for _, state := range states {
		roots = append(roots, p.Node(state).Next)
	}
	constants := p.constantsOf(roots)
	pass := &passPlan{loops: loops, enter: p.newBody(p.Graph), forward: p.newBody(p.Cut(constants...))}
	pass.forward.given = maps.Clone(p.given)
	for _, constant := range constants {
		if _, isInput := p.given[constant]; !isInput {
			pass.forward.given[constant] = p.at(laneBase, p.take(p.rows(constant)))
			pass.enter.output(constant, p.rows(constant), pass.forward.given[constant])
		}
	}
	for i, state := range states {
		pass.forward.given[state] = p.at(fromBase, pass.stateRows)
		pass.enter.output(p.Node(state).Initial, p.rows(state), p.at(toBase, pass.stateRows))
		pass.forward.output(p.Node(state).Next, p.rows(state), p.at(toBase, pass.stateRows))
		if pass.stateRows += p.rows(state); i < len(finals) {
			pass.finalRows = pass.stateRows
		}
	}
	for i, e := range spec.Outputs {
		pass.forward.output(e, 1, p.at(tileBase, len(p.varying)+i))
	}
	if loops != nil {
		pass.closing = &body{view: pass.forward.view, placement: placement{given: pass.forward.given}}
		for i, output := range pass.forward.outputs {
			pass.closing.output(atStep(output.Value), output.Shape.Rows, pass.forward.targets[i])
		}
	}
	pass.frameRows, pass.finalsAt = pass.stateRows, p.take(pass.finalRows)
	p.passes = append(p.passes, pass)
	if differentiates {
		p.reverse(pass, spec, states, constants, latches)
	}
	return pass
}

// dependent keeps the tensors that depend on any of some others, directly or through states.
func (p *plan) dependent(exprs, on []sym.Expr) []sym.Expr {
	all, _ := p.reach(exprs)
	depends := map[sym.Expr]bool{}
	for known := -1; known < len(depends); {
		known = len(depends)
		for _, e := range all {
			sources := p.Sources(e)
			if node := p.Node(e); node != nil && node.Op == graph.State {
				sources = []sym.Expr{node.Initial, node.Next}
			}
			if slices.Contains(on, e) || slices.ContainsFunc(sources, func(source sym.Expr) bool { return depends[source] }) {
				depends[e] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(exprs), func(e sym.Expr) bool { return !depends[e] })
}

// reverse plans a step of the backward pass, and the gradient through what the pass began with.
func (p *plan) reverse(pass *passPlan, spec ScanSpec, states, constants, latches []sym.Expr) {
	sensitive := sym.Vars(spec.Sensitive...)
	sources := slices.Concat(spec.Trained, sensitive, latches)
	// The states of the sums need no adjoints of their own: each is 1 at every real lane.
	carried, held := p.dependent(states[len(spec.Sums):], sources), p.dependent(constants, sources)
	pass.adjointsAt = p.take(2 * pass.stateRows)
	given, leave := maps.Clone(pass.forward.given), p.newBody(p.Graph)
	adjoint := func(of sym.Expr, at kernel.Ref) sym.Expr {
		e := p.Given(p.rows(of))
		given[e], leave.given[e] = at, at
		return e
	}
	rowOf := func(state sym.Expr) int { return pass.forward.given[state].Offset / p.tile }
	sensitivityAt := func(i int) kernel.Ref { return p.at(tileBase, len(p.varying)+len(spec.Outputs)+i) }
	var seeds, initials []graph.Seed
	var totals, laters []sym.Expr
	turning := sym.Zero
	if pass.loops != nil {
		turning = sym.Var(graph.Phase)
	}
	for _, e := range spec.Sums {
		seeds = append(seeds, graph.Seed{Of: e, With: sym.Where(turning, sym.Zero, sym.Var(graph.Live))})
	}
	for _, state := range carried {
		after := adjoint(state, p.at(laneBase, pass.adjointsAt+rowOf(state)))
		seeds, initials = append(seeds, graph.Seed{Of: p.Node(state).Next, With: after}), append(initials, graph.Seed{Of: p.Node(state).Initial, With: after})
	}
	for i, constant := range held {
		totals = append(totals, adjoint(constant, p.at(laneBase, p.take(p.rows(constant)))))
		initials = append(initials, graph.Seed{Of: constant, With: totals[i]})
	}
	pass.adjointRows = p.laneRows - pass.adjointsAt
	for i := range sensitive {
		laters = append(laters, sym.Where(turning, adjoint(sym.Zero, sensitivityAt(i)), sym.Zero))
	}
	// back is the reverse of a forward body, which computes the tensors in the form that it is given.
	back := func(forward *body, form func(sym.Expr) sym.Expr) *body {
		step, own := &body{view: forward.view, placement: placement{given: maps.Clone(given)}}, slices.Clone(seeds)
		for i, seed := range own {
			own[i] = graph.Seed{Of: form(seed.Of), With: form(seed.With)}
		}
		changes := step.view.Pullback(own, slices.Concat(carried, held, sensitive, spec.Trained)...)
		for i, state := range carried {
			step.output(changes[i], p.rows(state), p.at(laneBase, pass.adjointsAt+pass.stateRows+rowOf(state)))
		}
		for i, total := range totals {
			if change := changes[len(carried)+i]; change != sym.Zero {
				step.output(sym.Add(total, change), p.rows(total), given[total])
			}
		}
		for i, later := range laters {
			step.output(sym.Add(form(later), changes[len(carried)+len(held)+i]), 1, sensitivityAt(i))
		}
		for i, parameter := range spec.Trained {
			step.outputs = append(step.outputs, graph.Operand{Value: changes[len(changes)-len(spec.Trained)+i], Shape: p.Shape(parameter)})
		}
		p.save(pass, forward, step)
		return step
	}
	pass.backward, pass.leave = back(pass.forward, func(e sym.Expr) sym.Expr { return e }), leave
	if pass.backward.defers = true; pass.loops != nil {
		pass.closingBack = back(pass.closing, atStep)
	}
	begun := p.Pullback(initials, slices.Concat(latches, spec.Trained, sensitive)...)
	for i, change := range begun[len(latches)+len(spec.Trained):] { // first values read the inputs of the first step
		if change != sym.Zero {
			leave.output(sym.Add(adjoint(sym.Zero, sensitivityAt(i)), change), 1, sensitivityAt(i))
		}
	}
	row := p.latchAdjointsAt
	for i, latch := range latches {
		leave.output(begun[i], p.rows(latch), p.at(laneBase, row))
		row += p.rows(latch)
	}
	for i, parameter := range spec.Trained {
		leave.outputs = append(leave.outputs, graph.Operand{Value: begun[len(latches)+i], Shape: p.Shape(parameter)})
	}
}

// save lets the backward step read what would take it a matrix product to work out again. Everything else it recomputes, which is cheaper than memory.
func (p *plan) save(pass *passPlan, forward, step *body) {
	values := func(outputs []graph.Operand) (exprs []sym.Expr) {
		for _, output := range outputs {
			exprs = append(exprs, output.Value)
		}
		return exprs
	}
	view, follows := forward.view, map[sym.Expr]bool{}
	var candidates []sym.Expr
	for _, e := range view.Order(values(forward.outputs)...) {
		node := view.Node(e)
		isProduct := node != nil && node.Op == graph.Product && node.Shape.PerPoint()
		follows[e] = isProduct || slices.ContainsFunc(view.Sources(e), func(source sym.Expr) bool { return follows[source] })
		if isProduct || follows[e] && isCostly(e.Op()) {
			candidates = append(candidates, e)
		}
	}
	step.view = view.Cut(candidates...)
	for _, e := range step.view.Order(values(step.outputs)...) {
		if slices.Contains(candidates, e) {
			step.given[e] = p.at(fromBase, pass.frameRows)
			forward.output(e, p.rows(e), step.given[e])
			pass.frameRows += p.rows(e)
		}
	}
}
