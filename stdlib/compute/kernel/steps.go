// Package kernel compiles elementwise expressions and matrix products, at run
// time, into vector machine code specialised to their shapes. A plain interpreter
// of the same steps is the oracle in tests, and the fallback on other processors.
package kernel

import "github.com/thalweg/thalweg/dsl/sym"

// Pad is the number of elements that every vectorised length is a multiple of.
// Buffers are padded to it, so that no loop has a tail.
const Pad = 16

// Padded rounds a length up to a multiple of Pad.
func Padded(length int) int { return (length + Pad - 1) / Pad * Pad }

// MaxBases is the most slices that one kernel can be run on.
const MaxBases = 10

// Ref locates a matrix in one of the slices that a kernel is run on: element
// (r, c) is at Offset + r*RowStride + c, or without the c if it is Broadcast.
type Ref struct {
	Base, Offset, RowStride int
	Broadcast               bool
}

func (r Ref) at(row, col int) int {
	if r.Broadcast {
		col = 0
	}
	return r.Offset + row*r.RowStride + col
}

// Step is a Map, a Product or an Outer.
type Step interface {
	// reach reports each matrix that the step touches, with its size.
	reach(touch func(ref Ref, rows, cols int))
}

// Map evaluates expressions at each element, row after row.
type Map struct {
	Rows, Cols int
	// Loads says where the values of subexpressions are. It must cover every variable.
	Loads  map[sym.Expr]Ref
	Stores []Store
	// Estimates are powers, of a positive normal number to a constant from -1 to 1, that may be
	// up to 7% out. They take four instructions, and serve as the start of a refinement.
	Estimates []sym.Expr
}

// Store is one result of a Map. It may overwrite a load with the very same Ref, and must not overlap any other.
type Store struct {
	Value sym.Expr
	To    Ref
	// Sum adds each row's values to that row of To instead, spread in any way over its first Pad elements.
	Sum bool
}

// Product sets the M x N matrix C to A times B, where A is M x K and B is K x N.
type Product struct {
	M, N, K int
	A, B, C Ref
	// AColStride is the distance between A's columns, so that A may be a transpose.
	AColStride int
	// Add adds the product to C instead.
	Add bool
}

// Outer adds to the M x N matrix C the products of each A, which is M x K, with
// the transpose of its B, which is N x K. All the As share a base and a stride,
// and so do the Bs. It may add zero to the three elements after each row of C.
type Outer struct {
	M, N, K int
	A, B    []Ref
	C       Ref
}

func (m Map) reach(touch func(Ref, int, int)) {
	for _, ref := range m.Loads {
		touch(ref, m.Rows, m.Cols)
	}
	for _, store := range m.Stores {
		if store.Sum {
			touch(store.To, m.Rows, Pad)
		} else {
			touch(store.To, m.Rows, m.Cols)
		}
	}
}

func (p Product) reach(touch func(Ref, int, int)) {
	touch(p.A, p.M, (p.K-1)*p.AColStride+1)
	touch(p.B, p.K, p.N)
	touch(p.C, p.M, p.N)
}

func (o Outer) reach(touch func(Ref, int, int)) {
	for i := range o.A {
		touch(o.A[i], o.M, o.K)
		touch(o.B[i], o.N, o.K)
	}
	touch(o.C, o.M, o.N+outerCols-1)
}

func (m Map) values() []sym.Expr {
	values := make([]sym.Expr, len(m.Stores))
	for i, store := range m.Stores {
		values[i] = store.Value
	}
	return values
}

func (m Map) loads(e sym.Expr) bool {
	_, ok := m.Loads[e]
	return ok
}
