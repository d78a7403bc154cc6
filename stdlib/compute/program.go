// Package compute runs tensor graphs. A program works on a tile of points at a
// time, with the points in the vector lanes, so that the forward and backward
// passes of a tile stay in cache. Totals are added in a fixed order, so results
// do not depend on the number of threads.
package compute

import (
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Options say how to compile a graph.
type Options struct {
	kernel.Options
	// Single computes in float32 instead of float64.
	Single bool
	// Narrow makes the tiles as short as they can be, in float64, which suits Program.EachPoint.
	Narrow bool
	// Few, unless it is zero, is how many points the program will mostly run on. Tiles are then no longer than they need be.
	Few int
}

// Program is a compiled graph together with the points that it runs on.
// It takes and gives float64, whatever precision it computes in.
type Program interface {
	// SetPoints gives each input a column of values, all of one length. Inputs that the outputs do not use may be left out.
	SetPoints(count int, inputs map[string][]float64)
	// SetWindow restricts the following runs to some tiles, starting at first and wrapping around at the end.
	// It returns how many real points those hold.
	SetWindow(first, tiles int) int
	// TileSize is the number of points in a tile.
	TileSize() int
	// Totals are the last run's outputs that are not per point, one after another in row-major order.
	Totals() []float64
	// Column appends the last run's values of one row of the per-point outputs.
	Column(row int, to []float64) []float64
	// EachPoint writes, for some points in turn, the Totals that each would give alone: the rows of a Jacobian, if those are a gradient.
	EachPoint(pool *Pool, parameters []float64, first, count int, totals []float64)

	begin(parameters []float64) (chunks int)
	chunk(thread, index int)
	finish(pool *Pool)
}

// Compile makes a program that computes the outputs, each broadcast to its shape.
func Compile(g *graph.Graph, outputs []graph.Operand, options Options) (Program, error) {
	switch {
	case options.Narrow:
		return newProgram[float64](newLayout(g, outputs, kernel.Pad, nil), options.Options)
	case options.Single:
		return newProgram[float32](newLayout(g, outputs, options.tile(tileBytes/4), nil), options.Options)
	}
	return newProgram[float64](newLayout(g, outputs, options.tile(tileBytes/8), nil), options.Options)
}

func (o Options) tile(usual int) int {
	for o.Few > 0 && usual/2 >= max(o.Few, kernel.Pad) {
		usual /= 2
	}
	return usual
}

// tileBytes is the length of one row of a tile: four of the widest vectors, which fills a product's block of registers.
const tileBytes = 256

type program[T kernel.Float] struct {
	*layout
	before, after   []func(memory []T)
	tileKernel      *kernel.Kernel[T]
	deferredKernel  *kernel.Kernel[T]
	foldKernel      *kernel.Kernel[T]
	addKernel       *kernel.Kernel[T]
	addPart         func(thread, part int)
	memory          []T
	results         []float64
	threads         [MaxThreads]*workspace[T]
	points          int
	tiles           []T
	first, windowed int
	chunks          int
	chunkTotals     [][]T
}

type workspace[T kernel.Float] struct{ scratch, spread []T }

// addBlock is how many totals one task adds up across the chunks.
const addBlock = 1024

func newProgram[T kernel.Float](l *layout, options kernel.Options) (*program[T], error) {
	p := &program[T]{layout: l, memory: kernel.Aligned[T](l.shared + addBlock)}
	for i := range kernel.Pad {
		p.memory[l.ones+i] = 1
	}
	for _, constant := range l.constants {
		kernel.Convert(p.memory[constant.Index:], constant.Values)
	}
	for _, output := range l.outputs {
		if !output.Shape.PerPoint() {
			p.results = append(p.results, make([]float64, output.Shape.Size())...)
		}
	}
	var errs [6]error
	var tileSteps []kernel.Step
	for _, step := range l.steps[perTile] {
		tileSteps = append(tileSteps, step.(kernel.Step))
	}
	p.before, errs[0] = p.static(l.steps[before], options)
	p.after, errs[1] = p.static(l.steps[after], options)
	p.tileKernel, errs[2] = kernel.Compile[T](options, tileSteps...)
	p.foldKernel, errs[3] = kernel.Compile[T](options, l.fold()...)
	p.deferredKernel, errs[5] = kernel.Compile[T](options, l.deferred...)
	total, part := sym.Var("total"), sym.Var("part")
	p.addKernel, errs[4] = kernel.Compile[T](options, kernel.Map{Rows: 1, Cols: min(addBlock, l.totals),
		Loads: map[sym.Expr]kernel.Ref{total: {}, part: {Base: 1}}, Stores: []kernel.Store{{Value: sym.Add(total, part)}}})
	p.addPart = func(_, part int) {
		for _, totals := range p.chunkTotals[1:p.chunks] {
			p.addKernel.Run(p.chunkTotals[0][part*addBlock:], totals[part*addBlock:])
		}
	}
	return p, errors.Join(errs[:]...)
}

// static compiles the steps that run once, outside the tiles.
func (p *program[T]) static(steps []any, options kernel.Options) (runs []func([]T), err error) {
	for _, step := range steps {
		if m, ok := step.(move); ok {
			runs = append(runs, func(memory []T) { moveIn(memory, m) })
			continue
		}
		options := options
		if _, ok := step.(kernel.Product); ok {
			options.Backend = kernel.Interpreter // small, and not padded to whole vectors
		}
		k, err := kernel.Compile[T](options, step.(kernel.Step))
		if err != nil {
			return nil, err
		}
		runs = append(runs, func(memory []T) { k.Run(memory) })
	}
	return runs, nil
}

func moveIn[T kernel.Float](memory []T, m move) {
	for i := range m.rows {
		to, from := memory[m.to.Offset+i*m.to.RowStride:][:m.cols], memory[m.from.Offset+i*m.from.RowStride:]
		for j := range to {
			to[j] = from[j*m.fromColStride]
		}
	}
}

func (p *program[T]) TileSize() int { return p.tile }

func (p *program[T]) tileCount() int { return (p.points + p.tile - 1) / p.tile }

// row is one input or output of one tile.
func (p *program[T]) row(tile, row int) []T {
	return p.tiles[(tile*p.tileRows+row)*p.tile:][:p.tile]
}

func (p *program[T]) SetPoints(count int, inputs map[string][]float64) {
	p.points = count
	if size := p.tileCount() * p.tileRows * p.tile; size > len(p.tiles) {
		p.tiles = kernel.Aligned[T](size)
	}
	for index, name := range p.Inputs {
		column, given := inputs[name]
		if _, used := p.places[p.own(sym.Var(name))]; !used {
			continue
		} else if !given && name != graph.Live {
			panic("compute: no values for the input " + name)
		}
		for tile := range p.tileCount() {
			row, real := p.row(tile, index), min(p.tile, count-tile*p.tile)
			// Padding repeats a real point, so that it computes nothing worse than that point does.
			var padding T
			if given {
				kernel.Convert(row, column[tile*p.tile:][:real])
				padding = row[0]
			} else {
				fill(row, 1)
			}
			fill(row[real:], padding)
		}
	}
	p.SetWindow(0, p.tileCount())
}

func fill[T kernel.Float](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

func (p *program[T]) SetWindow(first, tiles int) int {
	all := p.tileCount()
	p.first, p.windowed = first%max(all, 1), min(tiles, all)
	// Chunks are enough to share among many threads, and few enough that adding them up costs little.
	p.setChunks(max(1, min((p.windowed+1)/2, max(32, min(MaxThreads, p.windowed/16)))))
	if p.first+p.windowed >= all {
		return p.points - (all-p.windowed)*p.tile
	}
	return p.windowed * p.tile
}

func (p *program[T]) setChunks(count int) {
	for p.chunks = count; len(p.chunkTotals) < count; {
		p.chunkTotals = append(p.chunkTotals, kernel.Aligned[T](p.totals+min(p.totals, addBlock)))
	}
}

func (p *program[T]) begin(parameters []float64) int {
	kernel.Convert(p.memory, parameters[:p.Parameters])
	for _, run := range p.before {
		run(p.memory)
	}
	return p.chunks
}

func (p *program[T]) workspace(thread int) *workspace[T] {
	if p.threads[thread] == nil {
		p.threads[thread] = &workspace[T]{kernel.Aligned[T](p.scratchRows * p.tile), kernel.Aligned[T](p.sumRows * kernel.Pad)}
	}
	return p.threads[thread]
}

func (p *program[T]) chunk(thread, index int) {
	w, totals, size, all := p.workspace(thread), p.chunkTotals[index], p.tileRows*p.tile, p.tileCount()
	clear(totals[:p.totals])
	for i := index * p.windowed / p.chunks; i < (index+1)*p.windowed/p.chunks; i++ {
		p.tileKernel.Run(p.memory, w.scratch, p.tiles[(p.first+i)%all*size:], totals, w.spread)
	}
	p.foldKernel.Run(p.memory, nil, nil, totals, w.spread)
}

// parallelAddAbove is the number of additions from which sharing them out pays.
const parallelAddAbove = 1 << 16

func (p *program[T]) finish(pool *Pool) {
	parts := (p.totals + addBlock - 1) / addBlock
	if p.totals*p.chunks > parallelAddAbove {
		pool.Do(parts, p.addPart)
	} else {
		for part := range parts {
			p.addPart(0, part)
		}
	}
	p.conclude(p.memory, p.chunkTotals[0], p.results)
}

// conclude works the results out from the sums over the points.
func (p *program[T]) conclude(memory, totals []T, results []float64) {
	copy(memory[p.totalsAt:], totals[:p.totals])
	for _, run := range p.after {
		run(memory)
	}
	for _, output := range p.outputs {
		if output.Shape.PerPoint() {
			continue
		}
		ref, rows, cols := p.places[output], output.Shape.Rows, output.Shape.Cols
		if ref.RowStride == cols {
			rows, cols = 1, rows*cols
		}
		for row := range rows {
			kernel.Convert(results, memory[ref.Offset+row*ref.RowStride:][:cols])
			results = results[cols:]
		}
	}
}

func (p *program[T]) Totals() []float64 { return p.results }

func (p *program[T]) Column(row int, to []float64) []float64 {
	to = slices.Grow(to, p.points)
	for tile := range p.tileCount() {
		for _, value := range p.row(tile, len(p.Inputs)+row)[:min(p.tile, p.points-tile*p.tile)] {
			to = append(to, float64(value))
		}
	}
	return to
}

// Runner runs several programs as one parallel job. Put the largest first: the small ones then fill the gaps.
type Runner struct {
	pool     *Pool
	programs []Program
	chunks   []int
	task     func(thread, index int)
}

// NewRunner makes a runner. Running it allocates nothing once each thread has its workspace.
func NewRunner(pool *Pool, programs ...Program) *Runner {
	r := &Runner{pool: pool, programs: programs, chunks: make([]int, len(programs))}
	r.task = func(thread, index int) {
		for i, chunks := range r.chunks {
			if index < chunks {
				r.programs[i].chunk(thread, index)
				return
			}
			index -= chunks
		}
	}
	return r
}

// Run runs every program with the same parameters.
func (r *Runner) Run(parameters []float64) {
	tasks := 0
	for i, p := range r.programs {
		r.chunks[i] = p.begin(parameters)
		tasks += r.chunks[i]
	}
	r.pool.Do(tasks, r.task)
	for _, p := range r.programs {
		p.finish(r.pool)
	}
}
