package field

import (
	"cmp"
	"fmt"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins/pages"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Counts of hidden values: what the samples that run together should stay within, and the most for one sample.
const (
	valuesAtOnce    = 1 << 27
	maxSampleValues = 1 << 30
)

// Samples is the caller's side of a run. Its methods are called from any thread, with a sample's position in the batch.
type Samples[T kernel.Float] interface {
	// Load fills an input.
	Load(sample, input int, values []T)
	// Pattern chooses among the patterns of a Sparse that has several.
	Pattern(sample int) int
	// Judge is shown the outputs. If a gradient is wanted, it adds the sensitivity to each output to that output's seed.
	Judge(sample int, outputs, seeds [][]T)
}

// Program is a compiled graph. Its results do not depend on the number of threads.
type Program[T kernel.Float] struct {
	*plan
	pool    *compute.Pool
	slots   int
	memory  []T
	threads [compute.MaxThreads]*thread[T]
	tasks   []func(thread, task int)
	err     error

	// The run under way has count samples, of which the slots hold those from first on.
	samples           Samples[T]
	first, count      int
	weights, gradient []float64
}

// thread is what a thread has to itself.
type thread[T kernel.Float] struct {
	memory     []T
	operands   [][]T
	task, tile int
}

// Compile prepares a graph for batches of about a number of samples, with its reverse if a gradient will be wanted.
// The outputs must depend on an input.
func Compile[T kernel.Float](g *Graph, outputs []sym.Expr, batch int, reverse bool, pool *compute.Pool) (*Program[T], error) {
	kept := make([]sym.Expr, len(outputs))
	for i, e := range outputs {
		kept[i] = g.Keep(e)
	}
	p := &Program[T]{plan: newPlan(lower(g, kept, 1, reverse), 1), pool: pool}
	if values := p.global.size + p.local.size; values > maxSampleValues {
		return nil, fmt.Errorf("one sample needs %d hidden values, above the limit of %d", values, maxSampleValues)
	}
	chunks := (batch-1)/max(1, valuesAtOnce/(p.global.size+1)) + 1
	p.slots = (batch-1)/chunks + 1
	p.plan = newPlan(lower(g, kept, p.slots, reverse), p.slots)
	p.memory = allocate[T](p.global.size)
	for _, b := range p.constants {
		kernel.Convert(p.memory[b.start:], b.values)
	}
	for _, ph := range p.phases {
		p.tasks = append(p.tasks, p.task(ph))
	}
	return p, p.err
}

func allocate[T kernel.Float](length int) []T {
	memory := kernel.Aligned[T](length + 1)
	pages.PreferHuge(memory)
	return memory
}

// Run takes a number of samples through the graph. A program with a reverse writes the gradient, summed over them.
func (p *Program[T]) Run(weights []float64, samples Samples[T], count int, gradient []float64) {
	p.weights, p.samples, p.count, p.gradient = weights, samples, count, gradient
	for p.first = 0; p.first < count; p.first += p.slots {
		for i, ph := range p.phases {
			for _, b := range ph.groups[0].cleared {
				if ph.wide && b.tasks == 0 { // before any tile adds to it
					clear(p.memory[b.start:][:b.length])
				}
			}
			p.pool.Do(ph.tasks, p.tasks[i])
		}
	}
}

// sample is what a slot holds. Slots beyond the batch repeat its last sample, and are not judged, so they add nothing.
func (p *Program[T]) sample(slot int) int { return min(p.first+slot, p.count-1) }

// address finds an operand for a task and a tile.
type address struct {
	local                   bool
	start, perTask, perTile int
}

func (ph *phase) address(o operand, perTile int) address {
	a := address{local: o.local, start: o.start + o.offset, perTile: perTile}
	if o.tiled {
		a.perTile = 0
	} else if !o.local && (o.each && !ph.wide || o.tasks > 0 && o.writes) {
		a.perTask = o.span
	}
	return a
}

func (p *Program[T]) at(a address, t *thread[T]) []T {
	if a.local {
		return t.memory[a.start+t.tile*a.perTile:]
	}
	return p.memory[a.start+t.task*a.perTask+t.tile*a.perTile:]
}

// task compiles a phase.
func (p *Program[T]) task(ph *phase) func(thread, task int) {
	steps := make([][]func(*thread[T]), len(ph.groups))
	for i, g := range ph.groups {
		for _, in := range g.instructions {
			steps[i] = append(steps[i], p.step(ph, in, in.parts/g.tiles))
		}
	}
	return func(number, task int) {
		if p.threads[number] == nil {
			p.threads[number] = &thread[T]{memory: allocate[T](p.local.size)}
		}
		t := p.threads[number]
		for i, g := range ph.groups {
			t.task, t.tile = task, 0
			for _, b := range g.cleared {
				if !ph.wide || b.tasks > 0 {
					clear(p.at(ph.address(operand{buffer: b, writes: true}, 0), t)[:b.span])
				}
			}
			end := g.tiles
			if ph.wide {
				t.tile, end = task, task+1
			}
			for ; t.tile < end; t.tile++ {
				for _, step := range steps[i] {
					step(t)
				}
			}
		}
	}
}

// step compiles a tile of an instruction, which has some of its parts.
func (p *Program[T]) step(ph *phase, in *instruction, parts int) func(*thread[T]) {
	addresses := make([]address, len(in.operands))
	for i, o := range in.operands {
		addresses[i] = ph.address(o, o.step*parts)
	}
	work := p.work(in, parts)
	return func(t *thread[T]) {
		t.operands = t.operands[:0]
		for _, a := range addresses {
			t.operands = append(t.operands, p.at(a, t))
		}
		work(t, t.operands)
	}
}

func (p *Program[T]) kernel(steps ...kernel.Step) *kernel.Kernel[T] {
	k, err := kernel.Compile[T](kernel.Options{FlushSubnormals: true}, steps...)
	p.err = cmp.Or(p.err, err)
	return k
}
