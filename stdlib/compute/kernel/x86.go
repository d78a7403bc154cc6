package kernel

import "encoding/binary"

// x86 encodes the few dozen AVX2 and AVX-512 instructions that kernels need.
type x86 struct {
	*listing
	// evex selects AVX-512: 32 registers of 64 bytes, instead of 16 of 32.
	evex   bool
	double bool
}

// The general registers that are named here, by their numbers.
const (
	rsp = 4 // which as an index means none
	rdi = 7 // which holds the table of bases
)

// x86Numbers are those of the general registers: rsp, rax, rcx and r15, and then the cursors rdx, rbx, rsi and r8 to r13.
var x86Numbers = [...]byte{rsp, 0, 1, 15, 2, 3, 6, 8, 9, 10, 11, 12, 13}

// argument is a register or a place in memory, as an instruction names it.
type argument struct {
	inMemory              bool
	register, base, index byte
	displacement          int
}

func in(v vector) argument { return argument{register: byte(v)} }

func inGeneral(r general) argument { return argument{register: x86Numbers[r]} }

func at(o operand) argument {
	return argument{inMemory: true, base: x86Numbers[o.base], index: x86Numbers[o.index], displacement: o.displacement}
}

func addressOfBase(base int) argument {
	return argument{inMemory: true, base: rdi, index: rsp, displacement: 8 * base}
}

func (*x86) cursors() int { return len(x86Numbers) - int(firstCursor) }

func (*x86) habits() habits { return habits{} }

func (x *x86) vectorBytes() int {
	if x.evex {
		return 64
	}
	return 32
}

func (x *x86) registers() int { return x.vectorBytes() / 2 }

// form is what an instruction's encoding is made of, apart from its operands.
type form struct {
	table  byte // 1, 2 or 3 for the escapes 0F, 0F38 and 0F3A
	opcode byte
	prefix byte // 1 for 66
	w      bool
	bytes  int // the vector length; 0 is the longest
	// accessBytes is the size of a memory operand, if it is not a whole vector.
	accessBytes int
	masked      bool // by k1
}

func bit(set bool, shift int) byte {
	if set {
		return 1 << shift
	}
	return 0
}

// encode emits one vector instruction: reg is ModRM's register, and second the one in the prefix.
func (x *x86) encode(f form, reg, second vector, rm argument, immediate ...byte) {
	if f.bytes == 0 {
		f.bytes = x.vectorBytes()
	}
	extendsX, extendsB := rm.register&16 != 0, rm.register&8 != 0
	if rm.inMemory {
		extendsX, extendsB = rm.index&8 != 0, rm.base&8 != 0
	}
	first := bit(reg&8 == 0, 7) | bit(!extendsX, 6) | bit(!extendsB, 5) | f.table
	next := bit(f.w, 7) | byte(^second&15)<<3 | f.prefix
	scale := 1
	if x.evex {
		x.code = append(x.code, 0x62, first|bit(reg&16 == 0, 4), next|4, byte(f.bytes/32)<<5|bit(second&16 == 0, 3)|bit(f.masked, 0), f.opcode)
		if scale = f.accessBytes; scale == 0 {
			scale = f.bytes
		}
	} else {
		x.code = append(x.code, 0xc4, first, next|bit(f.bytes == 32, 2), f.opcode)
	}
	x.modRM(byte(reg), rm, scale)
	x.code = append(x.code, immediate...)
}

// modRM emits the operand bytes. A one-byte displacement counts in units of scale.
func (x *x86) modRM(reg byte, rm argument, scale int) {
	reg = reg & 7 << 3
	if !rm.inMemory {
		x.code = append(x.code, 0xc0|reg|rm.register&7)
		return
	}
	units := rm.displacement / scale
	short := rm.displacement%scale == 0 && units == int(int8(units))
	mode := bit(short, 6) | bit(!short, 7)
	if rm.index == rsp && rm.base&7 != 4 {
		x.code = append(x.code, mode|reg|rm.base&7)
	} else {
		x.code = append(x.code, mode|reg|4, rm.index&7<<3|rm.base&7)
	}
	if short {
		x.code = append(x.code, byte(units))
	} else {
		x.int32(rm.displacement)
	}
}

func (x *x86) int32(n int) { x.code = binary.LittleEndian.AppendUint32(x.code, uint32(int32(n))) }

// packed is the form of an SSE operation in the working precision.
func (x *x86) packed(opcode byte) form {
	return form{table: 1, opcode: opcode, prefix: bit(x.double, 0), w: x.double && x.evex}
}

// paired is the form of an operation whose double version has the next opcode.
func (x *x86) paired(table, opcode byte) form {
	return form{table: table, opcode: opcode + bit(x.double, 0), prefix: 1, w: x.double && x.evex}
}

func (f form) sized(bytes int) form {
	f.bytes = bytes
	return f
}

var (
	loadForm  = form{table: 1, opcode: 0x10}
	storeForm = form{table: 1, opcode: 0x11}

	packedOpcodes = map[opcode]byte{opAdd: 0x58, opMul: 0x59, opSub: 0x5c, opMin: 0x5d, opDiv: 0x5e, opMax: 0x5f, opAnd: 0x54, opOr: 0x56, opXor: 0x57}
	// fusedOpcodes are the forms that overwrite the addend. Those that overwrite a factor are 0x10 lower.
	fusedOpcodes = map[opcode]byte{opMulAdd: 0xb8, opMulSub: 0xba, opNegMulAdd: 0xbc}
	predicates   = map[opcode]byte{opSelectEqual: 0x00, opSelectLess: 0x11, opSelectLessEq: 0x12}
)

func (x *x86) load(to vector, from operand) { x.encode(loadForm, to, 0, at(from)) }

func (x *x86) store(to operand, from vector) { x.encode(storeForm, from, 0, at(to)) }

func (x *x86) broadcast(to vector, from operand) {
	f := x.paired(2, 0x18)
	f.accessBytes = 4 << bit(x.double, 0)
	x.encode(f, to, 0, at(from))
}

func (x *x86) binary(op opcode, to, a vector, b argument) {
	x.encode(x.packed(packedOpcodes[op]), to, a, b)
}

func (x *x86) zero(v vector) { x.encode(x.packed(packedOpcodes[opXor]).sized(16), v, v, in(v)) }

// fused sets to from a, b and c. It needs a move first unless to is one of them.
func (x *x86) fused(op opcode, to, a, b, c vector) {
	f := form{table: 2, opcode: fusedOpcodes[op], prefix: 1, w: x.double}
	if to == b {
		a, b = b, a
	}
	if to == a && to != c {
		f.opcode -= 0x10
		x.encode(f, to, b, in(c))
		return
	}
	if to != c {
		x.encode(loadForm, to, 0, in(c))
	}
	x.encode(f, to, a, in(b))
}

// temporary is the register that AVX2 needs for a mask, and that allocation therefore leaves alone.
func (x *x86) temporary() vector { return vector(x.registers() - 1) }

func (x *x86) accumulate(to operand, v vector) {
	x.binary(opAdd, x.temporary(), v, at(to))
	x.store(to, x.temporary())
}

func (x *x86) loadFactor(to vector, from operand) { x.broadcast(to, from) }

func (x *x86) addScaled(sum, factor, v vector) { x.fused(opMulAdd, sum, factor, v, sum) }

func (x *x86) primitive(op opcode, bits uint64, to vector, args []vector) {
	switch op {
	case opSqrt:
		x.encode(x.packed(0x51), to, 0, in(args[0]))
	case opRound, opFloor:
		x.encode(x.paired(3, 0x08), to, 0, in(args[0]), 8|bit(op == opFloor, 0))
	case opShiftLeft, opShiftRight:
		x.encode(x.paired(1, 0x72), 2|vector(bit(op == opShiftLeft, 2)), to, in(args[0]), byte(bits))
	case opMulAdd, opMulSub, opNegMulAdd:
		x.fused(op, to, args[0], args[1], args[2])
	case opSelectLess, opSelectLessEq, opSelectEqual:
		if x.evex {
			x.encode(x.packed(0xc2), 1, args[0], in(args[1]), predicates[op])
			x.encode(form{table: 2, opcode: 0x65, prefix: 1, w: x.double, masked: true}, to, args[3], in(args[2]))
		} else {
			x.encode(x.packed(0xc2), x.temporary(), args[0], in(args[1]), predicates[op])
			x.encode(x.paired(3, 0x4a), to, args[3], in(args[2]), byte(x.temporary())<<4)
		}
	default:
		x.binary(op, to, args[0], in(args[1]))
	}
}

func (x *x86) foldRow(to operand, first, scratch vector) {
	x.pairSums(first, first+1, scratch, x.double)
	x.pairSums(first+2, first+3, scratch, x.double)
	if x.double {
		x.addQuarters(memory(to.base, to.displacement+16), first+2, scratch)
	} else {
		x.pairSums(first, first+2, scratch, true)
	}
	x.addQuarters(to, first, scratch)
}

// pairSums adds neighbouring elements of a and of b, and interleaves the sums in a.
// With quadwords set, each element is 8 bytes whatever the precision.
func (x *x86) pairSums(a, b, scratch vector, quadwords bool) {
	unpack := form{table: 1, opcode: 0x15, prefix: bit(quadwords, 0), w: quadwords && x.evex}
	x.encode(unpack, scratch, a, in(b))
	unpack.opcode--
	x.encode(unpack, a, a, in(b))
	x.binary(opAdd, a, a, in(scratch))
}

// addQuarters adds every 16-byte part of v to the 16 bytes at a place.
func (x *x86) addQuarters(to operand, v, scratch vector) {
	add := x.packed(packedOpcodes[opAdd])
	if x.evex {
		x.encode(form{table: 3, opcode: 0x1b, prefix: 1, w: true}, v, 0, in(scratch), 1)
		x.encode(add.sized(32), v, v, in(scratch))
	}
	x.encode(form{table: 3, opcode: 0x19, prefix: 1, bytes: 32}, v, 0, in(scratch), 1)
	x.encode(add.sized(16), v, v, in(scratch))
	x.encode(add.sized(16), v, v, at(to))
	x.encode(storeForm.sized(16), v, 0, at(to))
}

// integer emits a 64-bit instruction on general registers.
func (x *x86) integer(opcode, reg byte, rm argument) {
	x.code = append(x.code, 0x48|bit(reg&8 != 0, 2)|bit(rm.base&8 != 0 || rm.register&8 != 0, 0), opcode)
	x.modRM(reg, rm, 1)
}

func (x *x86) immediate(opcode, extension byte, r general, n int) {
	x.integer(opcode, extension, inGeneral(r))
	x.int32(n)
}

func (x *x86) set(r general, n int) { x.immediate(0xc7, 0, r, n) }

func (x *x86) advance(r general, bytes int) {
	if bytes != 0 {
		x.immediate(0x81, 0, r, bytes)
	}
}

func (x *x86) sum(r, other general, n int) {
	x.code = binary.LittleEndian.AppendUint64(append(x.code, 0x48|bit(x86Numbers[r]&8 != 0, 0), 0xb8|x86Numbers[r]&7), uint64(n))
	x.integer(0x03, x86Numbers[r], inGeneral(other))
}

func (x *x86) pointAtRow(r general, base int, counter general, stride int) {
	x.immediate(0x69, x86Numbers[r], counter, stride) // imul
	x.integer(0x03, x86Numbers[r], addressOfBase(base))
}

func (x *x86) point(r general, base, bytes int) {
	x.integer(0x8b, x86Numbers[r], addressOfBase(base))
	x.advance(r, bytes)
}

func (x *x86) loop(counter general, count, step int, body func()) {
	if count == 0 {
		return
	}
	x.set(counter, 0)
	start := len(x.code)
	if body(); count == 1 {
		return
	}
	x.advance(counter, step)
	x.immediate(0x81, 7, counter, count*step) // cmp
	x.code = append(x.code, 0x0f, 0x85)       // jne
	x.int32(start - len(x.code) - 4)
}

func (x *x86) ret() { x.code = append(x.code, 0xc3) }
