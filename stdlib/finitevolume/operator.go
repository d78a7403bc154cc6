package finitevolume

import (
	"errors"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// outBase is the slice that an operator writes. It reads the others by their source.
const outBase = int(fromScalar) + 1

// gathered is how many border cells are worked on at a time.
const gathered = 2 * kernel.Pad

// operator evaluates stencils at every cell. One kernel sweeps each block as if all
// its cells were regular; another then redoes the border cells from gathered values.
type operator struct {
	exprs []sym.Expr
	// taps are those that must be gathered, each with its position for every border cell.
	taps      []tap
	positions [][]int32
	kernels   func() (sweep, border *kernel.Kernel[float64], err error)
	// reverse is set in a model, for the operators that its outputs depend on.
	reverse *reversal
}

// newOperator registers stencils. They are compiled when first used.
func (p *program) newOperator(exprs ...sym.Expr) *operator {
	o := &operator{exprs: exprs}
	for _, leaf := range sym.Leaves(exprs...) {
		if t := p.taps[leaf]; t.source != fromScalar {
			o.taps = append(o.taps, t)
		}
	}
	var once sync.Once
	var sweep, border *kernel.Kernel[float64]
	var err error
	o.kernels = func() (*kernel.Kernel[float64], *kernel.Kernel[float64], error) {
		once.Do(func() { sweep, border, err = p.compile(o) })
		return sweep, border, err
	}
	p.operators = append(p.operators, o)
	return o
}

func (p *program) compile(o *operator) (sweep, border *kernel.Kernel[float64], err error) {
	regular, irregular := kernel.Map{Rows: 1, Cols: p.block, Loads: map[sym.Expr]kernel.Ref{}}, kernel.Map{Rows: 1, Cols: gathered, Loads: map[sym.Expr]kernel.Ref{}}
	interior, row := map[sym.Expr]sym.Expr{}, 0
	for _, leaf := range sym.Leaves(o.exprs...) {
		t := p.taps[leaf]
		if t.source == fromScalar {
			regular.Loads[leaf] = kernel.Ref{Base: int(fromScalar), Offset: t.array, Broadcast: true}
			irregular.Loads[leaf] = kernel.Ref{Base: 1, Offset: t.array, Broadcast: true}
			continue
		}
		irregular.Loads[leaf], row = kernel.Ref{Offset: row * gathered}, row+1
		if t.source >= fromInner {
			interior[leaf] = sym.One
		} else {
			regular.Loads[leaf] = kernel.Ref{Base: int(t.source), Offset: p.origin(t.array) + p.flat(t.offset)}
		}
	}
	// One pass for all the expressions, which in an adjoint are many and share most of their terms.
	for _, e := range sym.Order(nil, o.exprs...) {
		if args := slices.Clone(e.Args()); len(args) > 0 {
			for i, arg := range args {
				args[i] = interior[arg]
			}
			interior[e] = e.With(args...)
		} else if !interior[e].Valid() {
			interior[e] = e
		}
	}
	for i, e := range o.exprs {
		regular.Stores = append(regular.Stores, kernel.Store{Value: interior[e], To: kernel.Ref{Base: outBase, Offset: p.origin(i)}})
		irregular.Stores = append(irregular.Stores, kernel.Store{Value: e, To: kernel.Ref{Offset: (row + i) * gathered}})
	}
	var errs [2]error
	sweep, errs[0] = kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, regular)
	border, errs[1] = kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, irregular)
	return sweep, border, errors.Join(errs[:]...)
}

// origin is where the cells of one array begin, in a slice of several.
func (p *program) origin(array int) int { return array*p.length() + p.margin }

func (p *program) cellsOf(arrays []float64, array int) []float64 {
	return arrays[p.origin(array):][:p.cells]
}

func (p *program) newArrays(count int) []float64 {
	return kernel.Aligned[float64](max(count, 1) * p.length())
}

// The first two flags serve the faces between cells and, for fromInner, all walls.
const (
	flagSet = iota
	flagClear
	firstWallFlag
)

func (p *program) flagOf(wall, field int) int { return firstWallFlag + wall*len(p.fields) + field }

// positionsOf finds a tap's value for each border cell: within its array, or among the flags.
func (p *program) positionsOf(t tap) []int32 {
	if t.source != fromOpen {
		t.array = 0
	}
	positions, ok := p.positions[t]
	if ok {
		return positions
	}
	positions = make([]int32, len(p.odd))
	for i, cell := range p.odd {
		switch t.source {
		case fromField:
			positions[i] = p.resolve(cell, t.offset)
		case fromCoefficient, fromEarlier:
			positions[i] = p.nearest(cell, t.offset)
		default:
			for axis, side := range t.offset {
				if wall, ok := p.wallAt[wallKey{cell, axis, side}]; ok && t.source == fromInner {
					positions[i] = flagClear
				} else if ok {
					positions[i] = int32(p.flagOf(wall, t.array))
				}
			}
		}
	}
	p.positions[t] = positions
	return positions
}

// apply writes an operator's values to consecutive arrays of out, with zeros in masked cells. The state's ghosts must be filled.
func (r *run) apply(o *operator, state, out []float64) (err error) {
	r.memory[fromField], r.out, r.applying = state, out, o
	if r.sweep, r.redo, err = o.kernels(); err == nil {
		r.pool.Do(r.blocks, r.applyBlock)
	}
	return err
}

func (r *run) sweepBlock(thread, block int) {
	o, m, start, length := r.applying, &r.memory, block*r.block, r.length()
	r.sweep.Run(m[fromField][start:], m[fromCoefficient][start:], m[fromEarlier][start:], m[fromScalar], r.out[start:])
	if size := (len(o.taps) + len(o.exprs)) * gathered; len(r.scratch[thread]) < size {
		r.scratch[thread] = kernel.Aligned[float64](size)
	}
	scratch := r.scratch[thread]
	for first := r.firstOf[block]; first < r.firstOf[block+1]; first += gathered {
		end := min(first+gathered, r.firstOf[block+1])
		for row, t := range o.taps {
			from, into := r.flags, scratch[row*gathered:][:end-first]
			if t.source < fromInner {
				from = m[t.source][t.array*length:]
			}
			for i, position := range o.positions[row][first:end] {
				into[i] = from[position]
			}
		}
		r.redo.Run(scratch, m[fromScalar])
		for k := range o.exprs {
			from, into := scratch[(len(o.taps)+k)*gathered:], r.out[r.origin(k):]
			for i, cell := range r.odd[first:end] {
				into[cell] = from[i]
			}
		}
	}
	for _, stretch := range r.dead[block] {
		for k := range o.exprs {
			clear(r.out[r.origin(k):][stretch[0]:stretch[1]])
		}
	}
}
