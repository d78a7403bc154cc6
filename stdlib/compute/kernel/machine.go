package kernel

// machine is what generation needs of an instruction set, in one precision.
type machine interface {
	vectorBytes() int
	// registers counts the vector registers. The last is left to the machine in an elementwise loop.
	registers() int
	// cursors counts the general registers from firstCursor on.
	cursors() int
	habits() habits

	load(to vector, from operand)
	store(to operand, from vector)
	broadcast(to vector, from operand)
	zero(v vector)
	// primitive emits an instruction whose operands are all in registers.
	primitive(op opcode, bits uint64, to vector, args []vector)
	// accumulate adds a vector to one in memory.
	accumulate(to operand, v vector)
	// loadFactor loads one element, in the form that addScaled takes.
	loadFactor(to vector, from operand)
	addScaled(sum, factor, v vector)
	// foldRow adds the totals of four consecutive registers, which it spoils, to four consecutive elements.
	foldRow(to operand, first, scratch vector)

	// point loads r with the address of one of the kernel's bases, plus an offset.
	point(r general, base, bytes int)
	// pointAtRow loads r with the address of one of the kernel's bases, plus a counter times a stride.
	pointAtRow(r general, base int, counter general, stride int)
	// advance adds a number of up to 32 bits.
	advance(r general, bytes int)
	// sum sets r to another register plus a number of any size.
	sum(r, other general, n int)
	// loop runs body count times, with counter going up from 0 by step.
	loop(counter general, count, step int, body func())
	ret()
}

// habits are the differences between instruction sets that lowering and allocation allow for.
type habits struct {
	// extremesPassNaN says that opMin and opMax give NaN if either operand is. Otherwise they give the second.
	extremesPassNaN bool
	// fusesIntoAddend says that a fused instruction cannot overwrite a factor.
	fusesIntoAddend bool
}

// listing is the machine code so far.
type listing struct{ code []byte }

// vector is a vector register.
type vector uint8

// general is a general-purpose register, by its role.
type general uint8

const (
	noIndex general = iota
	innerCounter
	rowCounter
	// farAddress holds an address that no cursor is near enough to.
	farAddress
	firstCursor
)

// operand is a place in memory.
type operand struct {
	base, index  general
	displacement int
}

func memory(base general, displacement int) operand {
	return operand{base: base, displacement: displacement}
}

func (o operand) indexed(index general) operand {
	o.index = index
	return o
}
