package compute

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The slices that a program's kernels run on.
const (
	sharedBase  = iota // parameters, and every tensor that is not per point
	scratchBase        // one thread's tensors for the tile in hand
	tileBase           // the inputs and outputs of that tile
	totalsBase         // one chunk's totals over its points
	spreadBase         // one thread's running sums, spread over lanes

	laneBase // what a tile of a scan keeps from step to step
	fromBase // the frame of the step in hand
	toBase   // the frame of the next step
	ringBase // the operands of outer products that wait for several steps
)

// ringLength is how many columns wait in the ring. Its stride is a little more, so that its rows do not evict each other.
const ringLength, ringStride = 256, 256 + kernel.Pad

// placement says where a scan keeps a program's per-point inputs and outputs.
type placement struct {
	given map[sym.Expr]kernel.Ref
	// targets are the places of the first outputs.
	targets []kernel.Ref
	// defers leaves the outer products for later.
	defers bool
}

// layout gives every kept tensor its place, and turns stages into kernel steps.
type layout struct {
	*graph.Graph
	tile   int
	places map[graph.Operand]kernel.Ref

	shared, scratchRows, tileRows, totals, sumRows int
	// totalsAt is where the finished totals lie in the shared slice, and ones a row of ones.
	totalsAt, ones int
	constants      []*graph.Node
	steps          [3][]any // by phase: a kernel.Step, or a move

	placement
	// deferred are the outer products over the ring, and waiting the places of their operands in it.
	deferred []kernel.Step
	waiting  map[graph.Operand]kernel.Ref
	ringRows int

	outputs []graph.Operand
	// lastUse is the last stage that reads each per-point tensor or a slice of it.
	lastUse map[graph.Operand]int
	busy    []bool // scratch rows
}

// move copies a block between places in the shared slice.
type move struct {
	rows, cols    int
	from, to      kernel.Ref
	fromColStride int
}

func newLayout(g *graph.Graph, outputs []graph.Operand, tile int, placed *placement) *layout {
	l := &layout{Graph: g, tile: tile, outputs: outputs, places: map[graph.Operand]kernel.Ref{}, lastUse: map[graph.Operand]int{},
		shared: kernel.Padded(g.Parameters) + kernel.Pad, tileRows: len(g.Inputs)}
	if l.waiting = map[graph.Operand]kernel.Ref{}; placed != nil {
		l.placement = *placed
	} else {
		l.placeInTile()
	}
	stages := schedule(g, outputs)
	l.placeTotals(stages)
	for i, st := range stages {
		for _, read := range l.reads(st) {
			l.lastUse[l.owner(read)] = i
		}
	}
	for _, output := range outputs {
		l.lastUse[l.owner(output)] = len(stages)
	}
	for i, st := range stages {
		if st.node.Valid() {
			l.operation(st)
		} else {
			l.loop(st)
		}
		for _, read := range l.reads(st) {
			if owner := l.owner(read); l.lastUse[owner] == i {
				l.release(owner)
			}
		}
	}
	l.copyOutputs()
	return l
}

// placeInTile puts the inputs of a tile side by side, followed by its outputs.
func (l *layout) placeInTile() {
	at := func(row int) kernel.Ref { return kernel.Ref{Base: tileBase, Offset: row * l.tile, RowStride: l.tile} }
	l.given = map[sym.Expr]kernel.Ref{}
	for row, name := range l.Inputs {
		l.given[sym.Var(name)] = at(row)
	}
	for _, output := range l.outputs {
		if l.targets = append(l.targets, at(l.tileRows)); output.Shape.PerPoint() {
			l.tileRows += output.Shape.Rows
		}
	}
}

func (l *layout) own(e sym.Expr) graph.Operand { return graph.Operand{Value: e, Shape: l.Shape(e)} }

// owner is the tensor whose memory a tensor lies in.
func (l *layout) owner(operand graph.Operand) graph.Operand {
	if node := l.Node(operand.Value); node != nil && node.Op == graph.Slice && node.Shape == operand.Shape {
		return l.owner(node.Operands[0])
	}
	return operand
}

func (l *layout) reads(st *stage) (operands []graph.Operand) {
	if st.node.Valid() {
		return l.Node(st.node).Operands
	}
	for _, e := range st.loads {
		operands = append(operands, l.own(e))
	}
	return operands
}

// placeTotals packs the sums and then the outer products, so that chunks add up as one vector.
func (l *layout) placeTotals(stages []*stage) {
	l.ones = l.reserve(kernel.Pad)
	l.totalsAt = l.shared
	place := func(e sym.Expr) {
		l.places[l.own(e)] = kernel.Ref{Base: sharedBase, Offset: l.totalsAt + l.totals, RowStride: l.Shape(e).Cols}
		l.totals += l.Shape(e).Size()
	}
	for _, st := range stages {
		for _, sum := range st.sums {
			place(sum)
		}
	}
	l.sumRows = l.totals
	for _, st := range stages {
		if st.node.Valid() && l.Node(st.node).Op == graph.Outer {
			l.totals = kernel.Padded(l.totals)
			place(st.node)
		}
	}
	l.totals = kernel.Padded(l.totals) + kernel.Pad
	l.reserve(l.totals)
}

// reserve takes shared memory, with room after it for the last row's padding.
func (l *layout) reserve(size int) (offset int) {
	offset = l.shared
	l.shared += kernel.Padded(size) + kernel.Pad
	return offset
}

// allocate finds room for a tensor. Scratch rows are reused, so that a tile stays in cache.
func (l *layout) allocate(operand graph.Operand) kernel.Ref {
	rows := operand.Shape.Rows
	ref := kernel.Ref{Base: scratchBase, RowStride: l.tile}
	if i := slices.Index(l.outputs, operand); i >= 0 && operand.Shape.PerPoint() {
		ref = l.targets[i]
	} else if operand.Shape.PerPoint() {
		first := 0
		for row := 0; row < len(l.busy) && row < first+rows; row++ {
			if l.busy[row] {
				first = row + 1
			}
		}
		l.busy = append(l.busy, make([]bool, max(0, first+rows-len(l.busy)))...)
		copy(l.busy[first:], slices.Repeat([]bool{true}, rows))
		ref.Offset, l.scratchRows = first*l.tile, len(l.busy)
	} else {
		ref = kernel.Ref{Base: sharedBase, Offset: l.reserve(operand.Shape.Size()), RowStride: operand.Shape.Cols}
	}
	l.places[operand] = ref
	return ref
}

func (l *layout) release(operand graph.Operand) {
	if ref := l.places[operand]; ref.Base == scratchBase {
		clear(l.busy[ref.Offset/l.tile:][:operand.Shape.Rows])
	}
}

func (l *layout) cols(shape graph.Shape) int {
	if shape.PerPoint() {
		return l.tile
	}
	return shape.Cols
}

// load is a kept tensor as an elementwise loop reads it.
func (l *layout) load(operand graph.Operand) kernel.Ref {
	ref := l.places[operand]
	if ref.Broadcast = operand.Shape.Cols == 1; operand.Shape.Rows == 1 {
		ref.RowStride = 0
	}
	return ref
}

func (l *layout) emit(phase phase, step any) { l.steps[phase] = append(l.steps[phase], step) }

func (l *layout) loop(st *stage) {
	// Rows that are not per point are written whole vectors at a time; each row's excess is overwritten by the next.
	step := kernel.Map{Rows: st.shape.Rows, Cols: kernel.Padded(l.cols(st.shape)), Loads: map[sym.Expr]kernel.Ref{}}
	for _, e := range st.loads {
		step.Loads[e] = l.load(l.own(e))
	}
	for _, e := range st.stores {
		step.Stores = append(step.Stores, kernel.Store{Value: e, To: l.allocate(graph.Operand{Value: e, Shape: st.shape})})
	}
	for _, sum := range st.sums {
		row := l.places[l.own(sum)].Offset - l.totalsAt
		step.Stores = append(step.Stores, kernel.Store{Value: l.Node(sum).Operands[0].Value, Sum: true,
			To: kernel.Ref{Base: spreadBase, Offset: row * kernel.Pad, RowStride: kernel.Pad}})
	}
	l.emit(st.phase, step)
}

func (l *layout) operation(st *stage) {
	node, result := l.Node(st.node), l.own(st.node)
	switch node.Op {
	case graph.Input, graph.State, graph.Latch, graph.Given:
		ref, ok := l.given[st.node]
		if l.places[result] = ref; !ok {
			panic("compute: a graph with states can only be run as a scan")
		}
	case graph.Parameter:
		l.places[result] = kernel.Ref{Base: sharedBase, Offset: node.Index, RowStride: node.Shape.Cols}
	case graph.Constant:
		l.constants = append(l.constants, &graph.Node{Index: l.allocate(result).Offset, Values: node.Values})
	case graph.Slice:
		l.places[result] = within(l.places[node.Operands[0]], node.Places[0])
	case graph.Transpose:
		from := l.places[node.Operands[0]]
		l.emit(st.phase, move{node.Shape.Rows, node.Shape.Cols, kernel.Ref{Offset: from.Offset, RowStride: 1}, l.allocate(result), from.RowStride})
	case graph.Assemble:
		whole := l.allocate(result)
		for i, piece := range node.Operands {
			l.copy(st.phase, piece, within(whole, node.Places[i]))
		}
	case graph.Product:
		a, transposed := source(l.Graph, node, 0)
		step := kernel.Product{M: node.Shape.Rows, N: l.cols(node.Shape), K: node.Operands[1].Shape.Rows,
			A: l.places[a], AColStride: 1, B: l.places[node.Operands[1]], C: l.allocate(result)}
		if transposed {
			step.A.RowStride, step.AColStride = 1, step.A.RowStride
		}
		l.emit(st.phase, step)
	case graph.Outer:
		l.outer(node, l.places[result].Offset-l.totalsAt)
	}
}

func within(ref kernel.Ref, at graph.Place) kernel.Ref {
	ref.Offset += at.Row*ref.RowStride + at.Col
	return ref
}

func (l *layout) copy(phase phase, from graph.Operand, to kernel.Ref) {
	if !from.Shape.PerPoint() {
		l.emit(phase, move{from.Shape.Rows, from.Shape.Cols, l.places[from], to, 1})
		return
	}
	value := sym.Var("value")
	l.emit(phase, kernel.Map{Rows: from.Shape.Rows, Cols: l.tile, Loads: map[sym.Expr]kernel.Ref{value: l.places[from]},
		Stores: []kernel.Store{{Value: value, To: to}}})
}

// outer emits the pairs that lie in the same slices as one step.
func (l *layout) outer(node *graph.Node, offset int) {
	var steps []kernel.Outer
	for pair := range slices.Chunk(node.Operands, 2) {
		a, b, length := l.places[pair[0]], l.places[pair[1]], l.tile
		if l.defers {
			a, b, length = l.wait(pair[0]), l.wait(pair[1]), ringLength
		}
		i := slices.IndexFunc(steps, func(o kernel.Outer) bool { return o.A[0].Base == a.Base && o.B[0].Base == b.Base })
		if i < 0 {
			i, steps = len(steps), append(steps, kernel.Outer{M: node.Shape.Rows, N: node.Shape.Cols, K: length,
				C: kernel.Ref{Base: totalsBase, Offset: offset, RowStride: node.Shape.Cols}})
		}
		steps[i].A, steps[i].B = append(steps[i].A, a), append(steps[i].B, b)
	}
	for _, step := range steps {
		if l.defers {
			l.deferred = append(l.deferred, step)
		} else {
			l.emit(perTile, step)
		}
	}
}

// wait copies a tensor into the ring.
func (l *layout) wait(operand graph.Operand) kernel.Ref {
	if _, ok := l.waiting[operand]; !ok {
		l.waiting[operand] = kernel.Ref{Base: ringBase, Offset: l.ringRows * ringStride, RowStride: ringStride}
		l.ringRows += operand.Shape.Rows
		l.copy(perTile, operand, l.waiting[operand])
	}
	return l.waiting[operand]
}

// copyOutputs moves the per-point outputs that could not be computed in their places.
func (l *layout) copyOutputs() {
	for i, output := range l.outputs {
		if output.Shape.PerPoint() && l.places[output] != l.targets[i] {
			l.copy(perTile, output, l.targets[i])
		}
	}
}

// fold adds a thread's spread sums to a chunk's totals, and clears them.
func (l *layout) fold() []kernel.Step {
	if l.sumRows == 0 {
		return nil
	}
	spread := kernel.Ref{Base: spreadBase, RowStride: kernel.Pad}
	return []kernel.Step{
		kernel.Outer{M: 1, N: l.sumRows, K: kernel.Pad, A: []kernel.Ref{{Base: sharedBase, Offset: l.ones}}, B: []kernel.Ref{spread}, C: kernel.Ref{Base: totalsBase}},
		kernel.Map{Rows: 1, Cols: l.sumRows * kernel.Pad, Stores: []kernel.Store{{Value: sym.Zero, To: spread}}},
	}
}
