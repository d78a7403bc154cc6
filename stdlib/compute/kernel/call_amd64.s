#include "textflag.h"

// func call(code *byte, table *[tableLength]unsafe.Pointer, flush bool)
// The code may use every register but SP, BP and R14. Go expects MXCSR unchanged.
TEXT ·call(SB), 0, $16-17
	MOVQ code+0(FP), AX
	MOVQ table+8(FP), DI
	CMPB flush+16(FP), $0
	JNE  flushing
	CALL AX
	VZEROUPPER
	RET

flushing:
	STMXCSR 0(SP)
	MOVL    0(SP), CX
	ORL     $0x8040, CX // flush to zero, and denormals are zero
	MOVL    CX, 4(SP)
	LDMXCSR 4(SP)
	CALL    AX
	LDMXCSR 0(SP)
	VZEROUPPER
	RET
