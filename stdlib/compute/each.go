package compute

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// EachPoint runs a whole tile for each point, with only that point live. That wastes the other
// lanes, but serves any graph, and costs less than the product of such rows that it is wanted for.
func (p *program[T]) EachPoint(pool *Pool, parameters []float64, first, count int, totals []float64) {
	p.begin(parameters)
	var memories, tiles, sums [MaxThreads][]T
	size, live := p.tileRows*p.tile, slices.Index(p.Inputs, graph.Live)*p.tile
	pool.Do(count, func(thread, index int) {
		if memories[thread] == nil {
			memories[thread], tiles[thread], sums[thread] = kernel.Aligned[T](len(p.memory)), kernel.Aligned[T](size), kernel.Aligned[T](len(p.chunkTotals[0]))
			copy(memories[thread], p.memory)
		}
		memory, tile, sum, w, point := memories[thread], tiles[thread], sums[thread], p.workspace(thread), first+index
		copy(tile, p.tiles[point/p.tile*size:])
		clear(tile[live:][:p.tile])
		tile[live+point%p.tile] = 1
		clear(sum)
		p.tileKernel.Run(memory, w.scratch, tile, sum, w.spread)
		p.foldKernel.Run(memory, nil, nil, sum, w.spread)
		p.conclude(memory, sum, totals[index*len(p.results):])
	})
}
