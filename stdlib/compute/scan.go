package compute

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// ScanSpec says what to get from a graph with states. All its tensors are single per-point rows.
type ScanSpec struct {
	// Lanes is the number of sequences.
	Lanes int
	// Outputs are kept for every step, and Sums are added up over the steps of each lane.
	Outputs, Sums []sym.Expr
	// Trained are the parameters, and Sensitive the inputs that vary by step, by which
	// to differentiate the total of all the Sums. Without either there is no backward pass.
	Trained   []sym.Expr
	Sensitive []string
	// Detached stops the gradient at the end of the warm-up, which saves that part of the backward pass.
	Detached bool
	// Serial keeps the tiles wide, for a scan that only one thread will run.
	Serial bool
}

// Scan is a compiled recurrence together with its sequences, which lie in the vector lanes.
type Scan interface {
	// SetSteps makes room for sequences of a length, of which the first steps are the warm-up. Set the inputs afterwards.
	SetSteps(steps, warmup int) error
	// Uses reports whether the results depend on an input.
	Uses(input string) bool
	// StepLength is the only length of step that suits the graph, or zero.
	StepLength() float64
	// Set gives one lane an input's value at each step, or its single value if it is fixed.
	Set(input string, lane int, values []float64)
	Run(pool *Pool, parameters []float64)
	// Output writes one lane's values of an output. The sensitivities follow the outputs.
	Output(index, lane int, into []float64)
	Sum(index, lane int) float64
	// Gradient is by the trained parameters, one after another.
	Gradient() []float64
}

// CompileScan compiles the steps forwards and, if need be, backwards.
func CompileScan(g *graph.Graph, spec ScanSpec, options Options) (Scan, error) {
	if options.Single {
		return compileScan[float32](g, spec, options.Options, tileBytes/4)
	}
	return compileScan[float64](g, spec, options.Options, tileBytes/8)
}

type scan[T kernel.Float] struct {
	*plan
	spec   ScanSpec
	passes []*pass[T]

	steps, warmup int
	// series has each tile's inputs and outputs step by step, and lanes what each tile keeps between steps.
	series, lanes [][]T
	threads       [MaxThreads]*scanSpace[T]
	gradient      []float64
	task          func(thread, tile int)
}

// pass is one run through the steps: the whole sequence, or the warm-up alone.
type pass[T kernel.Float] struct {
	*passPlan
	// enter and leave work on what does not change from step to step.
	enter, forward, backward, leave *program[T]
	closing, closingBack            *program[T]
}

type scanSpace[T kernel.Float] struct {
	// closingSpread has the sums of closingBack, which runs between the calls of backward.
	scratch, spread, closingSpread, ring []T
	frames                               [][]T // by pass
}

func compileScan[T kernel.Float](g *graph.Graph, spec ScanSpec, options kernel.Options, tile int) (Scan, error) {
	// Narrower tiles let two threads share a small batch. Only the number of lanes decides, so the bits stay the same.
	for tile > kernel.Pad && (spec.Lanes < 2*tile-kernel.Pad && !spec.Serial || spec.Lanes <= tile/2) {
		tile /= 2
	}
	plan, err := newPlan(g, spec, tile)
	if err != nil {
		return nil, err
	}
	s := &scan[T]{plan: plan, spec: spec}
	var errs []error
	build := func(b *body) *program[T] {
		if b == nil {
			return nil
		}
		p, err := newProgram[T](newLayout(b.view, b.outputs, tile, &b.placement), options)
		if errs = append(errs, err); err == nil {
			p.setChunks(s.tiles())
		}
		return p
	}
	for _, each := range plan.passes {
		s.passes = append(s.passes, &pass[T]{each, build(each.enter), build(each.forward), build(each.backward), build(each.leave), build(each.closing), build(each.closingBack)})
	}
	for _, e := range spec.Trained {
		s.gradient = append(s.gradient, make([]float64, g.Shape(e).Size())...)
	}
	for range s.tiles() {
		s.lanes = append(s.lanes, kernel.Aligned[T](plan.laneRows*tile))
	}
	for lane := range spec.Lanes {
		s.lanes[lane/tile][plan.fixed[graph.Live]*tile+lane%tile] = 1
	}
	s.task = s.runTile
	return s, errors.Join(errs...)
}

func (s *scan[T]) tiles() int { return (s.spec.Lanes + s.tile - 1) / s.tile }

func (s *scan[T]) SetSteps(steps, warmup int) error {
	if len(s.passes) > 1 && (warmup == 0 || warmup > steps) {
		return errors.New("the model reads its parameters at the end of a warm-up, so it needs one: set warmup")
	}
	if steps != s.steps || s.series == nil {
		s.series = nil
		for range s.tiles() {
			s.series = append(s.series, kernel.Aligned[T](steps*s.seriesRows*s.tile))
		}
	}
	s.steps, s.warmup = steps, min(warmup, steps)
	return nil
}

func (s *scan[T]) Uses(input string) bool {
	_, fixed := s.fixed[input]
	_, varying := s.varying[input]
	return fixed || varying
}

func (s *scan[T]) StepLength() float64 { return s.Step }

func (s *scan[T]) Set(input string, lane int, values []float64) {
	tile, first, end := lane/s.tile, lane%s.tile, lane%s.tile+1
	if lane == s.spec.Lanes-1 { // padding repeats a real lane, so that it computes nothing worse
		end = s.tile
	}
	if row, ok := s.fixed[input]; ok {
		fill(s.lanes[tile][row*s.tile:][first:end], T(values[0]))
	} else if row, ok := s.varying[input]; ok {
		for col := first; col < end; col++ {
			into, stride := s.series[tile][row*s.tile+col:], s.seriesRows*s.tile
			for step, value := range values[:s.steps] {
				into[step*stride] = T(value)
			}
		}
	}
}

func (s *scan[T]) Output(index, lane int, into []float64) {
	from, stride := s.series[lane/s.tile][(len(s.varying)+index)*s.tile+lane%s.tile:], s.seriesRows*s.tile
	for step := range into[:s.steps] {
		into[step] = float64(from[step*stride])
	}
}

func (s *scan[T]) Sum(index, lane int) float64 {
	return float64(s.lanes[lane/s.tile][(s.sumsAt+index)*s.tile+lane%s.tile])
}

func (s *scan[T]) Gradient() []float64 { return s.gradient }

func (s *scan[T]) programs(visit func(p *program[T], differentiates bool)) {
	for _, p := range s.passes {
		for i, each := range []*program[T]{p.enter, p.forward, p.closing, p.backward, p.closingBack, p.leave} {
			if each != nil {
				visit(each, i >= 3)
			}
		}
	}
}

func (s *scan[T]) Run(pool *Pool, parameters []float64) {
	s.programs(func(p *program[T], _ bool) { p.begin(parameters) })
	pool.Do(s.tiles(), s.task)
	clear(s.gradient)
	s.programs(func(p *program[T], differentiates bool) {
		if differentiates {
			p.finish(pool)
			floats.Add(s.gradient, p.results)
		}
	})
}

// span is the steps of a pass, and the first of them that the backward pass reaches.
func (s *scan[T]) span(index int) (steps, first int) {
	switch {
	case s.passes[index].backward == nil && index == len(s.passes)-1:
		return s.steps, s.steps
	case s.passes[index].backward == nil:
		return s.warmup, s.warmup
	case index < len(s.passes)-1:
		return s.warmup, 0
	case s.spec.Detached:
		return s.steps, s.warmup
	}
	return s.steps, 0
}

func (s *scan[T]) space(thread int) *scanSpace[T] {
	w := s.threads[thread]
	if w == nil {
		var scratch, spread, ring int
		s.programs(func(p *program[T], _ bool) {
			scratch, spread, ring = max(scratch, p.scratchRows), max(spread, p.sumRows), max(ring, p.ringRows)
		})
		w = &scanSpace[T]{kernel.Aligned[T](scratch * s.tile), kernel.Aligned[T](spread * kernel.Pad), kernel.Aligned[T](spread * kernel.Pad),
			kernel.Aligned[T](ring * ringStride), make([][]T, len(s.passes))}
		s.threads[thread] = w
	}
	for i, p := range s.passes {
		if steps, first := s.span(i); len(w.frames[i]) < (steps-first+2)*p.frameRows*s.tile {
			w.frames[i] = kernel.Aligned[T]((steps - first + 2) * p.frameRows * s.tile)
		}
	}
	return w
}

// cursor is one thread at work on one pass over one tile.
type cursor[T kernel.Float] struct {
	*pass[T]
	*scanSpace[T]
	tile, steps, first int
	frames             []T
	series, lanes      []T
	width, stepSize    int
	// turns are those of a pass with loops, and phaseAt is where a step of the series has their phase.
	turns   []turn
	phaseAt int
}

// frame holds the states at the start of a step, and what the step saves for the backward pass.
// Steps that the backward pass does not reach take turns in two frames.
func (c *cursor[T]) frame(step int) []T {
	index := step - c.first + 1
	if step < c.first {
		index = (c.first - step + 1) % 2
	}
	return c.frames[index*c.frameRows*c.width:]
}

func (c *cursor[T]) call(p *program[T], k *kernel.Kernel[T], step, slot int) {
	spread := c.spread
	if p == c.closingBack {
		spread = c.closingSpread
	}
	k.Run(p.memory, c.scratch, c.series[min(max(c.enterTurn(step), 0)*c.stepSize, len(c.series)):], p.chunkTotals[c.tile], spread,
		c.lanes, c.frame(step), c.frame(min(step+1, c.steps)), c.ring[min(slot*c.width, len(c.ring)):])
}

func (s *scan[T]) runTile(thread, tile int) {
	w := s.space(thread)
	var cursors [2]cursor[T]
	rows := func(memory []T, first, count int) []T { return memory[first*s.tile:][:count*s.tile] }
	for i, p := range s.passes {
		steps, first := s.span(i)
		c := &cursors[i]
		*c = cursor[T]{p, w, tile, steps, first, w.frames[i], s.series[tile], s.lanes[tile], s.tile, s.seriesRows * s.tile, nil, 0}
		c.call(p.enter, p.enter.tileKernel, -1, 0)
		if p.loops != nil {
			s.repeat(c, i)
		} else {
			// The steps that take turns in two frames need no setting up between them.
			quick := max(first-1, 0)
			p.forward.tileKernel.Recur(quick, tileBase, c.stepSize, fromBase, toBase,
				p.forward.memory, c.scratch, c.series, p.forward.chunkTotals[tile], c.spread, c.lanes, c.frame(0), c.frame(min(1, steps)), c.ring)
			for step := quick; step < steps; step++ {
				c.call(p.forward, p.forward.tileKernel, step, 0)
			}
		}
		copy(rows(c.lanes, p.finalsAt, p.finalRows), c.frame(c.steps))
	}
	for i, p := range slices.Backward(s.passes) {
		if p.backward == nil {
			continue
		}
		c := &cursors[i]
		now, before := rows(c.lanes, p.adjointsAt, p.stateRows), rows(c.lanes, p.adjointsAt+p.stateRows, p.stateRows)
		clear(rows(c.lanes, p.adjointsAt, p.adjointRows))
		if i < len(s.passes)-1 {
			copy(now, rows(c.lanes, s.latchAdjointsAt, p.finalRows))
		}
		c.sweepBack(now, before)
		if _, first := s.span(i); first > 0 {
			clear(now)
		}
		clear(p.leave.chunkTotals[tile])
		c.call(p.leave, p.leave.tileKernel, 0, 0)
		c.call(p.leave, p.leave.foldKernel, 0, 0)
	}
}

// sweepBack carries the adjoints from the last step to the first. The products that give
// the weights' gradients wait in a ring until it is full, since one step's are too short to be efficient.
func (c *cursor[T]) sweepBack(now, before []T) {
	p, slots, left, slot := c.backward, ringLength/c.width, c.steps-c.first, 0
	clear(p.chunkTotals[c.tile])
	if c.closingBack != nil {
		clear(c.closingBack.chunkTotals[c.tile])
		defer c.call(c.closingBack, c.closingBack.foldKernel, 0, 0)
	}
	for step := range c.turns {
		if c.closes(step) {
			left--
		}
	}
	for step := c.steps - 1; step >= c.first; step-- {
		if c.closes(step) {
			c.call(c.closingBack, c.closingBack.tileKernel, step, 0)
		} else {
			if slot == 0 && left < slots {
				clear(c.ring)
			}
			c.call(p, p.tileKernel, step, slot)
			if left, slot = left-1, (slot+1)%slots; slot == 0 || left == 0 {
				c.call(p, p.deferredKernel, 0, 0)
			}
		}
		copy(now, before)
	}
	c.call(p, p.foldKernel, 0, 0)
}
