#include "go_asm.h"
#include "textflag.h"

#define SPLAT(pattern, x, y) MOVL $pattern, AX; VMOVD AX, x; VPBROADCASTD x, y

// JOIN gives the number that the digits in x make, as the alignment with the index in AX picks them.
#define JOIN(x, to) \
	SHLQ       $4, AX;           \
	VPSHUFB    (R15)(AX*1), x, x; \
	VPMADDUBSW X10, x, x;        \
	VPMADDWD   X11, x, x;        \
	VPACKUSDW  x, x, x;          \
	VPMADDWD   X12, x, x;        \
	VMOVQ      x, to;            \
	MOVL       to, AX;           \
	SHRQ       $32, to;          \
	IMULQ      $100000000, AX;   \
	ADDQ       AX, to

// func decimalsAVX2(c *Column, line int, mark byte, table *alignments) int
//
// For each cell, SI is where its digits start, R10 the position of its mark from there and R11 that of its end.
// R12 is its number of decimals, R13 its sign and BX its mantissa. No load reaches past window bytes from its start.
TEXT ·decimalsAVX2(SB), NOSPLIT, $0-40
	MOVQ c+0(FP), DI
	MOVQ line+8(FP), CX
	MOVQ table+24(FP), R15
	MOVQ Column_Text(DI), R8
	MOVQ Column_Text+8(DI), R9
	LEAQ -const_window(R8)(R9*1), R9
	SPLAT(0x30303030, X8, Y8)
	SPLAT(0x76767676, X9, Y9)
	SPLAT(0x010a010a, X10, X10)
	SPLAT(0x00010064, X11, X11)
	SPLAT(0x00012710, X12, X12)

next:
	CMPQ CX, Column_Lines(DI)
	JGE  done
	MOVL Column_Starts(DI)(CX*4), SI
	ADDQ R8, SI

start:
	CMPQ    SI, R9
	JGT     done
	MOVBLZX (SI), AX
	CMPL    AX, $' '
	JEQ     space
	XORL    R13, R13
	CMPL    AX, $'-'
	SETEQ   R13
	ADDQ    R13, SI

	VPXOR     (SI), Y8, Y0
	VPADDUSB  Y9, Y0, Y1
	VPMOVMSKB Y1, DX       // a bit for each character that is no digit
	TZCNTL    DX, R10
	MOVL      R10, R11
	XORL      R12, R12
	MOVL      R10, BX
	MOVBLZX   (SI)(R10*1), AX
	CMPB      AX, mark+16(FP)
	JNE       digits
	BLSRL     DX, DX
	TZCNTL    DX, R11
	LEAL      -1(R11), BX
	MOVL      BX, R12
	SUBL      R10, R12

digits:
	TESTL BX, BX
	JLE   done
	CMPL  R11, $16
	JGT   long
	IMUL3L $32, R11, AX
	ADDL  R10, AX
	JOIN(X0, BX)

ending:
	ADDQ    R11, SI
	MOVBLZX (SI), AX
	CMPB    AX, Column_Delimiter(DI)
	JNE     other
	SUBQ    R8, SI

keep:
	CMPL R12, $const_maxDigits
	JHI  done
	INCL SI
	MOVL SI, Column_Starts(DI)(CX*4)
	MOVQ BX, Column_mantissas(DI)(CX*8)
	LEAL (R13)(R12*2), AX
	MOVB AX, Column_scales(DI)(CX*1)
	INCQ CX
	JMP  next

space:
	INCQ SI
	JMP  start

long: // the first 16 characters hold the mark, and the rest are decimals
	CMPL  R10, $15
	JGT   done
	CMPL  R11, $21
	JGT   done
	VEXTRACTI128 $1, Y0, X1
	LEAL  (16*32)(R10), AX
	JOIN(X0, BX)
	LEAL  -16(R11), R10
	IMUL3L $33, R10, AX
	JOIN(X1, R14)
	LEAQ  ·powersOfTen(SB), AX
	MOVQ  (AX)(R10*8), AX
	MULQ  BX
	JCS   done
	ADDQ  R14, AX
	JCS   done
	MOVQ  AX, BX
	JMP   ending

other: // an exponent with a sign and two digits, or the line's end
	ORL     $0x20, AX
	CMPL    AX, $'e'
	JNE     last
	MOVBLZX 2(SI), AX
	MOVBLZX 3(SI), DX
	SUBL    $'0', AX
	SUBL    $'0', DX
	CMPL    AX, $9
	JHI     done
	CMPL    DX, $9
	JHI     done
	IMULL   $10, AX
	ADDL    DX, AX
	MOVBLZX 1(SI), DX
	SUBL    $',', DX       // -1 for a plus and 1 for a minus
	IMULL   DX, AX
	ADDL    AX, R12
	IMULL   DX, DX
	CMPL    DX, $1
	JNE     done
	ADDQ    $4, SI

last:
	MOVBLZX (SI), AX
	SUBQ    R8, SI
	CMPL    SI, Column_Ends(DI)(CX*4)
	JEQ     keep
	CMPB    AX, Column_Delimiter(DI)
	JEQ     keep

done:
	VZEROUPPER
	MOVQ CX, ret+32(FP)
	RET
