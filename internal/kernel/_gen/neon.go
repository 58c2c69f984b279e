package main

import (
	"fmt"
	"strings"
)

// neon is arm64's Advanced SIMD. Go's assembler lacks most of its floating-point
// instructions, so they are encoded here. R14 and R15 are the machine's own.
type neon struct{ *file }

type encoding struct {
	mnemonic string
	word     uint32
}

var neonOps = map[op]encoding{
	add: {"fadd", 0x4e20d400}, sub: {"fsub", 0x4ea0d400}, mul: {"fmul", 0x6e20dc00}, div: {"fdiv", 0x6e20fc00},
	maximum: {"fmax", 0x4e20f400}, xor: {"eor", 0x6e201c00}, addInt: {"add", 0x4ea08400}, mulInt: {"mul", 0x4ea09c00},
}

func (m neon) encode(e encoding, dst, a, b vec) {
	m.emit("WORD $0x%08x // %s v%d, v%d, v%d", e.word|uint32(b)<<16|uint32(a)<<5|uint32(dst), e.mnemonic, dst, a, b)
}

func (m neon) lanes() int        { return 4 }
func (m neon) registers() int    { return 32 }
func (m neon) name(r reg) string { return fmt.Sprint("R", int(r)) }

// mem may first emit an addition: no load takes both a register and an offset.
func (m neon) mem(a address) string {
	if a.times == 0 {
		return fmt.Sprintf("%d(R%d)", a.offset, a.base)
	}
	m.emit("ADD R%d<<%d, R%d, R14", a.stride, a.times-1, a.base)
	return fmt.Sprintf("%d(R14)", a.offset)
}

func (m neon) set(dst reg, source string) { m.emit("MOVD %s, R%d", source, dst) }
func (m neon) sum(dst, a, b reg)          { m.emit("ADD R%d, R%d, R%d", b, a, dst) }
func (m neon) advance(r reg, bytes int)   { m.emit("ADD $%d, R%d", bytes, r) }
func (m neon) subtract(r, by reg)         { m.emit("SUB R%d, R%d", by, r) }
func (m neon) scale(r, by reg)            { m.emit("MUL R%d, R%d", by, r) }
func (m neon) shiftLeft(r reg, bits int)  { m.emit("LSL $%d, R%d", bits, r) }
func (m neon) jump(label string)          { m.emit("B %s", label) }
func (m neon) alignLoop()                 { m.emit("PCALIGN $16") }
func (m neon) ret()                       { m.emit("RET") }

func (m neon) jumpIf(r reg, condition string, value int, label string) {
	m.emit("CMP $%d, R%d", value, r)
	m.emit("B%s %s", condition, label)
}

func (m neon) load(dst vec, from address)       { m.emit("FMOVQ %s, F%d", m.mem(from), dst) }
func (m neon) store(to address, src vec)        { m.emit("FMOVQ F%d, %s", src, m.mem(to)) }
func (m neon) loadFactor(dst vec, from address) { m.emit("FMOVS %s, F%d", m.mem(from), dst) }
func (m neon) prefetch(from address)            { m.emit("PRFM %s, PLDL1KEEP", m.mem(from)) }

func (m neon) broadcast(dst vec, from address) {
	m.emit("MOVD $%s, R15", m.mem(from))
	m.emit("VLD1R (R15), [V%d.S4]", dst)
}

func (m neon) splat(dst vec, source string) {
	if strings.HasPrefix(source, "$") {
		m.emit("MOVD %s, R15", source)
	} else {
		m.emit("MOVWU %s, R15", source)
	}
	m.emit("VDUP R15, V%d.S4", dst)
}

func (m neon) apply(o op, dst, a, b vec) { m.encode(neonOps[o], dst, a, b) }
func (m neon) multiplyAdd(sum, a, b vec) { m.encode(encoding{"fmla", 0x4e20cc00}, sum, a, b) }

func (m neon) multiplyAddFactor(sum, v, factor vec) {
	m.encode(encoding{"fmla (by lane 0)", 0x4f801000}, sum, v, factor)
}

func (m neon) sqrt(dst, src vec) {
	m.emit("WORD $0x%08x // fsqrt v%d, v%d", 0x6ea1f800|int(src)<<5|int(dst), dst, src)
}

func (m neon) shiftRight(dst, src vec, bits int) { m.emit("VUSHR $%d, V%d.S4, V%d.S4", bits, src, dst) }

func (m neon) keepAbove(v, test, limit, tmp vec) {
	m.encode(encoding{"fcmgt", 0x6ea0e400}, tmp, test, limit)
	m.encode(encoding{"and", 0x4e201c00}, v, v, tmp)
}

func (m neon) keepUnlessInt(v, test, limit, tmp vec) {
	m.dropIf(encoding{"cmgt", 0x4ea03400}, v, limit, test, tmp)
}

func (m neon) keepUnlessTiny(v, limit, _, tmp vec) {
	m.dropIf(encoding{"facgt", 0x6ea0ec00}, v, limit, v, tmp)
}

func (m neon) dropIf(compare encoding, v, a, b, tmp vec) {
	m.encode(compare, tmp, a, b)
	m.encode(encoding{"bic", 0x4e601c00}, v, v, tmp)
}

func (m neon) total(result string, v, _ vec) {
	for range 2 {
		m.encode(encoding{"faddp", 0x6e20d400}, v, v, v)
	}
	m.emit("FMOVS F%d, %s", v, result)
}
