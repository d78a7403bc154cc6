package kernel

import (
	"encoding/binary"
	"slices"
)

// neon encodes the AArch64 instructions that kernels need. It has 32 registers of 16 bytes.
//
// X0 holds the table of bases, and X1 to X15 are the general registers of the same number. X18, X28, X29 and X30
// belong to the system and to Go.
type neon struct {
	*listing
	double bool
	// anchors are the addresses that registers from firstAnchor on hold, the one used last at the end.
	anchors []anchor
}

const (
	tableRegister   general = 0
	numberRegister  general = 16 // for a number that fits no instruction
	addressRegister general = 17
	firstAnchor     general = 19
	maxAnchors              = 8
)

// anchor is an address in a register. A load takes an index or a short displacement but not both, so
// neighbouring loads share an address that has been worked out once.
type anchor struct {
	operand
	register general
}

// The instructions, with every register and immediate zero. Those of arithmetic are in single precision.
const (
	neonAdd, neonSub, neonMul, neonDiv      = 0x4e20d400, 0x4ea0d400, 0x6e20dc00, 0x6e20fc00
	neonMin, neonMax, neonAddPairs          = 0x4ea0f400, 0x4e20f400, 0x6e20d400
	neonMulAdd, neonMulSub, neonMulAddLane  = 0x4e20cc00, 0x4ea0cc00, 0x4f801000
	neonEqual, neonGreaterEq, neonGreater   = 0x4e20e400, 0x6e20e400, 0x6ea0e400
	neonSqrt, neonNeg, neonRound, neonFloor = 0x6ea1f800, 0x6ea0f800, 0x4e218800, 0x4e219800

	neonAnd, neonOr, neonXor, neonZero         = 0x4e201c00, 0x4ea01c00, 0x6e201c00, 0x6f00e400
	neonSelect, neonInsertIf, neonInsertUnless = 0x6e601c00, 0x6ea01c00, 0x6ee01c00
	neonShiftLeft, neonShiftRight              = 0x4f005400, 0x6f000400

	neonLoad, neonStore, neonLoadOne, neonLoadToAll = 0x3dc00000, 0x3d800000, 0xbd400000, 0x4d40c800

	armAddSmall, armSubSmall, armCompareSmall = 0x91000000, 0xd1000000, 0xf100001f
	armAdd, armSub, armCompare, armMulAdd     = 0x8b000000, 0xcb000000, 0xeb00001f, 0x9b000000
	armSet, armSetPart, armLoad               = 0xd2800000, 0xf2800000, 0xf9400000
	armBranch, armIfEqual, armIfUnequal       = 0x14000000, 0x54000000, 0x54000001
	armReturn                                 = 0xd65f03c0
)

var (
	neonArithmetic = map[opcode]uint32{opAdd: neonAdd, opSub: neonSub, opMul: neonMul, opDiv: neonDiv, opMin: neonMin, opMax: neonMax,
		opSqrt: neonSqrt, opRound: neonRound, opFloor: neonFloor, opSelectLess: neonGreater, opSelectLessEq: neonGreaterEq, opSelectEqual: neonEqual}
	neonLogic = map[opcode]uint32{opAnd: neonAnd, opOr: neonOr, opXor: neonXor}
)

func (*neon) vectorBytes() int { return 16 }

func (*neon) registers() int { return 32 }

func (*neon) cursors() int { return int(numberRegister - firstCursor) }

func (*neon) habits() habits { return habits{extremesPassNaN: true, fusesIntoAddend: true} }

// neonTemporary is the vector register that allocation leaves alone.
const neonTemporary vector = 31

func (n *neon) emit(word uint32) { n.code = binary.LittleEndian.AppendUint32(n.code, word) }

// fields places the three registers of an instruction.
func fields[D, A, B vector | general](to D, a A, b B) uint32 {
	return uint32(to) | uint32(a)<<5 | uint32(b)<<16
}

// ifDouble is a bit that is set for double precision.
func (n *neon) ifDouble(shift int) uint32 { return uint32(bit(n.double, 0)) << shift }

func (n *neon) elementBytes() int { return 4 << n.ifDouble(0) }

func (n *neon) arithmetic(word uint32, to, a, b vector) {
	n.emit(word | n.ifDouble(22) | fields(to, a, b))
}

func (n *neon) move(to, from vector) {
	if to != from {
		n.emit(neonOr | fields(to, from, from))
	}
}

func (n *neon) zero(v vector) { n.emit(neonZero | uint32(v)) }

func (n *neon) primitive(op opcode, bits uint64, to vector, args []vector) {
	switch width := uint32(8 * n.elementBytes()); op {
	case opSqrt, opRound, opFloor:
		n.arithmetic(neonArithmetic[op], to, args[0], 0)
	case opAnd, opOr, opXor:
		n.emit(neonLogic[op] | fields(to, args[0], args[1]))
	case opShiftLeft:
		n.emit(neonShiftLeft | (width+uint32(bits))<<16 | fields(to, args[0], vector(0)))
	case opShiftRight:
		n.emit(neonShiftRight | (2*width-uint32(bits))<<16 | fields(to, args[0], vector(0)))
	case opMulAdd, opMulSub, opNegMulAdd:
		n.fused(op, to, args[0], args[1], args[2])
	case opSelectLess, opSelectLessEq, opSelectEqual:
		mask, word, first, second := to, uint32(neonSelect), args[2], args[3]
		if to == args[3] {
			mask, word, second = neonTemporary, neonInsertIf, neonTemporary
		} else if to == args[2] {
			mask, word, first, second = neonTemporary, neonInsertUnless, args[3], neonTemporary
		}
		n.arithmetic(neonArithmetic[op], mask, args[1], args[0])
		n.emit(word | fields(to, first, second))
	default:
		n.arithmetic(neonArithmetic[op], to, args[0], args[1])
	}
}

func (n *neon) fused(op opcode, to, a, b, c vector) {
	sum := to
	if (to == a || to == b) && (to != c || op == opMulSub) {
		sum = neonTemporary
	}
	if op == opMulSub {
		n.arithmetic(neonNeg, sum, c, 0)
	} else {
		n.move(sum, c)
	}
	if op == opNegMulAdd {
		n.arithmetic(neonMulSub, sum, a, b)
	} else {
		n.arithmetic(neonMulAdd, sum, a, b)
	}
	n.move(to, sum)
}

func (n *neon) load(to vector, from operand) { n.access(neonLoad, to, from, 16) }

func (n *neon) store(to operand, from vector) { n.access(neonStore, from, to, 16) }

func (n *neon) broadcast(to vector, from operand) {
	address := from.base
	if from != memory(address, 0) {
		address = addressRegister
		n.locate(address, from)
	}
	n.emit(neonLoadToAll | n.ifDouble(10) | fields(to, address, vector(0)))
}

func (n *neon) loadFactor(to vector, from operand) {
	n.access(neonLoadOne|n.ifDouble(30), to, from, n.elementBytes())
}

func (n *neon) addScaled(sum, factor, v vector) { n.arithmetic(neonMulAddLane, sum, v, factor) }

func (n *neon) accumulate(to operand, v vector) { n.addTo(to, v, neonTemporary) }

func (n *neon) addTo(to operand, v, scratch vector) {
	n.load(scratch, to)
	n.arithmetic(neonAdd, scratch, scratch, v)
	n.store(to, scratch)
}

func (n *neon) foldRow(to operand, first, scratch vector) {
	n.arithmetic(neonAddPairs, first, first, first+1)
	n.arithmetic(neonAddPairs, first+2, first+2, first+3)
	if n.double {
		n.addTo(memory(to.base, to.displacement+16), first+2, scratch)
	} else {
		n.arithmetic(neonAddPairs, first, first, first+2)
	}
	n.addTo(to, first, scratch)
}

// maxImmediate is the most that the twelve bits of an instruction's own number hold.
const maxImmediate = 1<<12 - 1

// access emits a load or store of some bytes, whose displacement counts in units of that size.
func (n *neon) access(word uint32, v vector, at operand, bytes int) {
	reaches := func(a anchor) bool {
		distance := at.displacement - a.displacement
		return a.base == at.base && a.index == at.index && distance >= 0 && distance%bytes == 0 && distance/bytes <= maxImmediate
	}
	from := anchor{memory(at.base, 0), at.base}
	if !reaches(from) {
		if i := slices.IndexFunc(n.anchors, reaches); i >= 0 {
			from, n.anchors = n.anchors[i], slices.Delete(slices.Clone(n.anchors), i, i+1)
		} else {
			from = anchor{at, firstAnchor + general(len(n.anchors))}
			if len(n.anchors) == maxAnchors {
				from.register, n.anchors = n.anchors[0].register, n.anchors[1:]
			}
			from.displacement &^= maxImmediate / 2 * bytes // to serve what lies on either side
			n.locate(from.register, from.operand)
		}
		n.anchors = append(n.anchors, from)
	}
	n.emit(word | uint32((at.displacement-from.displacement)/bytes)<<10 | fields(v, from.register, vector(0)))
}

// locate puts an operand's address in a register.
func (n *neon) locate(r general, at operand) {
	if at.index != noIndex {
		n.emit(armAdd | fields(r, at.base, at.index))
		at.base = r
	}
	n.add(r, at.base, at.displacement)
}

func (n *neon) add(to, from general, number int) {
	small, large := uint32(armAddSmall), uint32(armAdd)
	if number < 0 {
		small, large, number = armSubSmall, armSub, -number
	}
	high, low := number>>12, number&maxImmediate
	if high > maxImmediate {
		n.set(numberRegister, number)
		n.emit(large | fields(to, from, numberRegister))
		return
	}
	if high > 0 {
		const shifted = 1 << 22
		n.emit(small | shifted | uint32(high)<<10 | fields(to, from, general(0)))
		from = to
	}
	if low > 0 || from != to {
		n.emit(small | uint32(low)<<10 | fields(to, from, general(0)))
	}
}

func (n *neon) set(r general, number int) {
	n.emit(armSet | uint32(number&0xffff)<<5 | uint32(r))
	for part := 1; part < 4; part++ {
		if bits := uint32(uint64(number) >> (16 * part) & 0xffff); bits != 0 {
			n.emit(armSetPart | uint32(part)<<21 | bits<<5 | uint32(r))
		}
	}
}

// The methods below change general registers, and so outdate the anchors.

func (n *neon) sum(r, other general, number int) {
	n.anchors = nil
	n.add(r, other, number)
}

func (n *neon) advance(r general, bytes int) { n.sum(r, r, bytes) }

func (n *neon) point(r general, base, bytes int) {
	n.emit(armLoad | uint32(base)<<10 | fields(r, tableRegister, general(0)))
	n.advance(r, bytes)
}

func (n *neon) pointAtRow(r general, base int, counter general, stride int) {
	n.point(r, base, 0)
	n.set(numberRegister, stride)
	n.emit(armMulAdd | uint32(r)<<10 | fields(r, counter, numberRegister))
}

func (n *neon) loop(counter general, count, step int, body func()) {
	if count == 0 {
		return
	}
	n.set(counter, 0)
	start := len(n.code)
	n.anchors = nil
	if body(); count == 1 {
		return
	}
	n.advance(counter, step)
	if end := count * step; end <= maxImmediate {
		n.emit(armCompareSmall | uint32(end)<<10 | uint32(counter)<<5)
	} else {
		n.set(numberRegister, end)
		n.emit(armCompare | fields(general(0), counter, numberRegister))
	}
	if back := (start - len(n.code)) / 4; back >= -1<<18 {
		n.emit(armIfUnequal | uint32(back)&(1<<19-1)<<5)
	} else { // beyond the reach of a conditional branch
		n.emit(armIfEqual | 2<<5)
		n.emit(armBranch | uint32(back-1)&(1<<26-1))
	}
}

func (n *neon) ret() { n.emit(armReturn) }
