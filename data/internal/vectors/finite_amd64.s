#include "textflag.h"

// x - x is zero for a finite x and NaN for any other, so the bits of all the
// differences together are zero only if every value is finite.
#define DIFFERENCE(offset, x, all) \
	MOVUPS offset(SI), x \
	SUBPS  x, x          \
	ORPS   x, all

// func finitePrefix(v []float32) int
TEXT ·finitePrefix(SB), NOSPLIT, $0-32
	MOVQ  v_base+0(FP), SI
	MOVQ  v_len+8(FP), AX
	ANDQ  $-16, AX
	JZ    done
	LEAQ  (SI)(AX*4), DI
	XORPS X0, X0
	XORPS X1, X1

loop:
	DIFFERENCE(0, X2, X0)
	DIFFERENCE(16, X3, X1)
	DIFFERENCE(32, X4, X0)
	DIFFERENCE(48, X5, X1)
	ADDQ $64, SI
	CMPQ SI, DI
	JB   loop

	ORPS     X1, X0
	CMPPS    X0, X0, $3 // unordered: all ones where NaN
	MOVMSKPS X0, BX
	TESTL    BX, BX
	JZ       done
	XORQ     AX, AX

done:
	MOVQ AX, ret+24(FP)
	RET
