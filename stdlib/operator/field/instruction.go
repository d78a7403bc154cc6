package field

import (
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// buffer is memory that instructions work on.
type buffer struct {
	size int
	// each says that there is a copy for each sample. A sum that is shared out has one for each of some tasks instead.
	each  bool
	tasks int
	// zeroed says that it must be cleared before its first use, and written that an instruction has set it.
	zeroed, written bool
	values          []float64
	place
}

// pitch is the distance between copies. It leaves room for a kernel's last vector, and keeps copies off the same cache sets.
func pitch(size int) int { return kernel.Padded(size) + kernel.Pad }

// operand is a matrix in a buffer, as one instruction uses it.
type operand struct {
	*buffer
	offset, stride int
	// step is how far it moves on from one part of the instruction to the next, and jump from one repeat of a product.
	step, jump int
	// turned marks a factor that is transposed, and uniform a leaf that is the same in every lane.
	turned, uniform bool
	// writes marks a result, which is added to if adds is set too.
	writes, adds bool
}

// instruction is work that can be cut into equal parts. Its results come first among its operands.
type instruction struct {
	parts    int
	operands []operand
	// wide work is done once for a batch, with its parts shared among the threads. The rest is done for each sample.
	wide bool
	work any
}

// The kinds of work, each described for one part.
type (
	// product has m x n results of k factors. Its parts are further blocks, or make m or k longer.
	product struct {
		m, n, k, repeats int
		cut              extent
	}
	// pointwise has an operand for each of its values, and then for each of their leaves.
	pointwise struct {
		cols           int
		values, leaves []sym.Expr
	}
	gathering struct {
		taps *Sparse
		cols int
	}
	turning   struct{ rows, cols int }
	importing struct{ first int }
	exporting struct {
		first int
		again bool
	}
	// totalling adds up the copies of a buffer.
	totalling struct{ copies int }
	loading   struct{ input int }
	// judging shows the caller the outputs, which follow any seeds.
	judging struct{ lengths []int }
)

type extent int

const (
	blocks extent = iota
	cutM
	cutK
)
