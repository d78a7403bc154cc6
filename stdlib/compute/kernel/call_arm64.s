#include "textflag.h"

// func call(code *byte, table *[tableLength]unsafe.Pointer, flush bool)
// The code may use every register but R18, g, R29 and the stack's. Go expects FPCR unchanged.
TEXT ·call(SB), 0, $16-17
	MOVD  code+0(FP), R1
	MOVD  table+8(FP), R0
	MOVBU flush+16(FP), R2
	ISB   $15              // another core may have written the code
	CBNZ  R2, flushing
	CALL  (R1)
	RET

flushing:
	MRS  FPCR, R2
	MOVD R2, saved-8(SP)
	ORR  $(1<<24), R2     // flush operands and results to zero
	MSR  R2, FPCR
	CALL (R1)
	MOVD saved-8(SP), R2
	MSR  R2, FPCR
	RET

// No processor has shorter cache lines. macOS does not let a program ask for their length.
#define LINE 32

// func synchronise(code []byte)
TEXT ·synchronise(SB), NOSPLIT, $0-24
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R1
	ADD  R0, R1

#ifndef GOOS_darwin
	// Apple's processors need no cleaning of the data cache.
	MOVD R0, R2

clean:
	DC  CVAU, R2
	ADD $LINE, R2
	CMP R1, R2
	BLO clean
#endif

	DSB $11 // ISH

invalidate:
	WORD $0xd50b7520 // IC IVAU, R0
	ADD  $LINE, R0
	CMP  R1, R0
	BLO  invalidate
	DSB  $11
	ISB  $15
	RET
