package kernel

import (
	"errors"
	"fmt"
	"slices"
)

// generator turns steps into one function of machine code.
type generator struct {
	machine
	*listing
	size       int // of an element, in bytes
	constants  []uint64
	constantAt map[uint64]int
	spillSlots int
}

func newGenerator(backend Backend, size int) *generator {
	g := &generator{listing: &listing{}, size: size, constantAt: map[uint64]int{}}
	if backend == NEON {
		g.machine = &neon{listing: g.listing, double: size == 8}
	} else {
		g.machine = &x86{listing: g.listing, evex: backend == AVX512, double: size == 8}
	}
	return g
}

func (g *generator) lanes() int { return g.vectorBytes() / g.size }

func (g *generator) program(steps []Step) (err error) {
	for _, step := range steps {
		var length int
		switch step := step.(type) {
		case Map:
			length = step.Cols
			g.elementwise(step)
		case Product:
			length = step.N
			g.product(step)
		case Outer:
			length, err = step.K, g.outer(step)
		}
		if length%Pad != 0 {
			return fmt.Errorf("a kernel's vectorised length must be a multiple of %d, not %d", Pad, length)
		} else if err != nil {
			return err
		}
	}
	g.ret()
	return nil
}

// stream is the matrices that one address register can walk through together.
type stream struct{ base, rowStride int }

func cursor(i int) general { return firstCursor + general(i) }

// spillsTolerated is the fewest instructions for each spill at which working on more vectors at once still pays.
const spillsTolerated = 8

// elementwise emits a Map. It works on as many vectors at once as the registers
// hold, since one vector's chain of dependent instructions would leave the processor waiting.
func (g *generator) elementwise(m Map) {
	body := lower(m, g.size == 8, g.habits())
	streams := []stream{{constantBase, 0}, {spillBase, 0}}
	for _, in := range body {
		if s := (stream{in.ref.Base, in.ref.RowStride}); in.touchesMemory() && !slices.Contains(streams, s) {
			streams = append(streams, s)
		}
	}
	streams = streams[:min(len(streams), g.cursors())] // the rest work their addresses out each time
	for i, s := range streams {
		g.point(cursor(i), s.base, 0)
	}
	vectors, start := m.Cols/g.lanes(), len(g.code)
	for _, copies := range []int{4, 2, 1} {
		if vectors%copies != 0 {
			continue
		}
		a := newAllocator(g, streams, interleave(body, copies, g.lanes()))
		g.code = g.code[:start]
		g.loop(rowCounter, m.Rows, 1, func() {
			g.loop(innerCounter, vectors/copies, copies*g.vectorBytes(), a.emit)
			for i, s := range streams {
				g.advance(cursor(i), s.rowStride*g.size)
			}
		})
		if a.spills*spillsTolerated <= len(a.body) || copies == 1 {
			g.spillSlots = max(g.spillSlots, a.slots)
			break
		}
	}
}

func (in *instruction) touchesMemory() bool {
	return in.op == opLoad || in.op == opStore || in.op == opAccumulate
}

// interleave repeats each instruction for several neighbouring vectors. What is the same for all is done once.
func interleave(body []instruction, copies, lanes int) []instruction {
	var out []instruction
	add := func(in instruction) value {
		out = append(out, in)
		return value(len(out) - 1)
	}
	renamed := make([][]value, len(body))
	for i, original := range body {
		if original.op == opAccumulate {
			total := renamed[original.args[0]][0]
			for _, next := range renamed[original.args[0]][1:] {
				total = add(instruction{op: opAdd, arity: 2, args: [4]value{total, next}})
			}
			original.args[0] = total
			add(original)
			continue
		}
		uniform := !original.touchesMemory() || original.op == opLoad && original.ref.Broadcast
		for _, arg := range original.operands() {
			uniform = uniform && renamed[arg][0] == renamed[arg][copies-1]
		}
		for c := range copies {
			if c > 0 && uniform {
				renamed[i] = append(renamed[i], renamed[i][0])
				continue
			}
			in := original
			for j, arg := range original.operands() {
				in.args[j] = renamed[arg][c]
			}
			in.ref.Offset += c * lanes
			renamed[i] = append(renamed[i], add(in))
		}
	}
	return out
}

// blocks splits rows into the fewest blocks of at most the given height, as evenly as it can, and emits a loop for each height.
func (g *generator) blocks(counter general, rows, most int, body func(height int)) {
	count := (rows + most - 1) / most
	low, taller := rows/count, rows%count
	g.loop(counter, taller, 1, func() { body(low + 1) })
	g.loop(counter, count-taller, 1, func() { body(low) })
}

// product keeps a block of C in registers, and adds to it one column of A times one row of B at a time.
func (g *generator) product(p Product) {
	const a, b, c, panelCounter = firstCursor, firstCursor + 1, firstCursor + 2, firstCursor + 3
	vectors, width := p.N/g.lanes(), g.registers()/8
	for vectors%width != 0 {
		width--
	}
	bytes, rowOfA, colOfA, rowOfB, rowOfC := g.vectorBytes(), p.A.RowStride*g.size, p.AColStride*g.size, p.B.RowStride*g.size, p.C.RowStride*g.size
	g.point(b, p.B.Base, p.B.Offset*g.size)
	g.point(c, p.C.Base, p.C.Offset*g.size)
	g.loop(panelCounter, vectors/width, 1, func() {
		g.point(a, p.A.Base, p.A.Offset*g.size)
		g.blocks(rowCounter, p.M, min(12, (g.registers()-width-1)/width), func(height int) {
			sum := func(i, j int) vector { return vector(width + 1 + i*width + j) }
			factor := vector(width)
			for k := range height * width {
				if p.Add {
					g.load(sum(0, k), memory(c, k/width*rowOfC+k%width*bytes))
				} else {
					g.zero(sum(0, k))
				}
			}
			g.loop(innerCounter, p.K, 1, func() {
				for j := range width {
					g.load(vector(j), memory(b, j*bytes))
				}
				for i := range height {
					g.loadFactor(factor, memory(a, i*rowOfA))
					for j := range width {
						g.addScaled(sum(i, j), factor, vector(j))
					}
				}
				g.advance(a, colOfA)
				g.advance(b, rowOfB)
			})
			for k := range height * width {
				g.store(memory(c, k/width*rowOfC+k%width*bytes), sum(0, k))
			}
			g.advance(a, height*rowOfA-p.K*colOfA)
			g.advance(b, -p.K*rowOfB)
			g.advance(c, height*rowOfC)
		})
		g.advance(b, width*bytes)
		g.advance(c, width*bytes-p.M*rowOfC)
	})
}

// outerCols is how many columns of an Outer's result are summed together.
const outerCols = 4

// outer takes a block of dot products at once, each spread over the lanes of a register, and then folds the lanes.
func (g *generator) outer(o Outer) error {
	const a, b, c, panelCounter = firstCursor, firstCursor + 1, firstCursor + 2, firstCursor + 3
	for i := range o.A {
		if o.A[i].Base != o.A[0].Base || o.A[i].RowStride != o.A[0].RowStride || o.B[i].Base != o.B[0].Base || o.B[i].RowStride != o.B[0].RowStride {
			return errors.New("the terms of an outer product differ in base or stride")
		}
	}
	rowOfA, rowOfB, rowOfC := o.A[0].RowStride*g.size, o.B[0].RowStride*g.size, o.C.RowStride*g.size
	g.point(a, o.A[0].Base, 0)
	g.point(c, o.C.Base, o.C.Offset*g.size)
	g.blocks(rowCounter, o.M, (g.registers()-1)/(outerCols+1), func(height int) {
		right := vector(height) // the registers below it hold the left factors
		sum := func(i, j int) vector { return vector(height + 1 + i*outerCols + j) }
		block := func(cols int) {
			for k := range height * outerCols {
				g.zero(sum(0, k))
			}
			g.loop(innerCounter, o.K/g.lanes(), g.vectorBytes(), func() {
				for term := range o.A {
					for i := range height {
						g.load(vector(i), memory(a, o.A[term].Offset*g.size+i*rowOfA).indexed(innerCounter))
					}
					for j := range cols {
						g.load(right, memory(b, o.B[term].Offset*g.size+j*rowOfB).indexed(innerCounter))
						for i := range height {
							g.primitive(opMulAdd, 0, sum(i, j), []vector{vector(i), right, sum(i, j)})
						}
					}
				}
			})
			for i := range height {
				g.foldRow(memory(c, i*rowOfC), sum(i, 0), right)
			}
			g.advance(b, cols*rowOfB)
			g.advance(c, cols*g.size)
		}
		g.point(b, o.B[0].Base, 0)
		g.loop(panelCounter, o.N/outerCols, 1, func() { block(outerCols) })
		if o.N%outerCols != 0 {
			block(o.N % outerCols)
		}
		g.advance(a, height*rowOfA)
		g.advance(c, height*rowOfC-o.N*g.size)
	})
	return nil
}
