package main

import (
	"fmt"
	"strings"
)

// x86 is AVX2 with FMA or, if wide, AVX-512 F and DQ.
type x86 struct {
	*file
	wide bool
}

var x86Registers = [...]string{"AX", "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

var x86Ops = map[op]string{
	add: "VADDPS", sub: "VSUBPS", mul: "VMULPS", div: "VDIVPS", maximum: "VMAXPS",
	xor: "VXORPS", addInt: "VPADDD", mulInt: "VPMULLD",
}

// Predicates of VCMPPS and VPCMPD.
const (
	x86NotLess = 0x05
	x86Greater = 0x1e
)

func (m *x86) lanes() int {
	if m.wide {
		return 16
	}
	return 8
}

func (m *x86) registers() int { return 2 * m.lanes() }

func (m *x86) name(r reg) string { return x86Registers[r] }

func (m *x86) v(v vec) string {
	if m.wide {
		return fmt.Sprintf("Z%d", v)
	}
	return fmt.Sprintf("Y%d", v)
}

func (m *x86) mem(a address) string {
	s := "(" + m.name(a.base) + ")"
	if a.times != 0 {
		s += fmt.Sprintf("(%s*%d)", m.name(a.stride), a.times)
	}
	if a.offset != 0 {
		s = fmt.Sprint(a.offset) + s
	}
	return s
}

func (m *x86) set(dst reg, source string) { m.emit("MOVQ %s, %s", source, m.name(dst)) }
func (m *x86) sum(dst, a, b reg)          { m.emit("LEAQ (%s)(%s*1), %s", m.name(a), m.name(b), m.name(dst)) }
func (m *x86) advance(r reg, bytes int)   { m.emit("ADDQ $%d, %s", bytes, m.name(r)) }
func (m *x86) subtract(r, by reg)         { m.emit("SUBQ %s, %s", m.name(by), m.name(r)) }
func (m *x86) scale(r, by reg)            { m.emit("IMULQ %s, %s", m.name(by), m.name(r)) }
func (m *x86) shiftLeft(r reg, bits int)  { m.emit("SHLQ $%d, %s", bits, m.name(r)) }
func (m *x86) jump(label string)          { m.emit("JMP %s", label) }
func (m *x86) alignLoop()                 { m.emit("PCALIGN $32") }

func (m *x86) jumpIf(r reg, condition string, value int, label string) {
	m.emit("CMPQ %s, $%d", m.name(r), value)
	m.emit("J%s %s", condition, label)
}

func (m *x86) ret() {
	m.emit("VZEROUPPER")
	m.emit("RET")
}

func (m *x86) load(dst vec, from address) { m.emit("VMOVUPS %s, %s", m.mem(from), m.v(dst)) }
func (m *x86) store(to address, src vec)  { m.emit("VMOVUPS %s, %s", m.v(src), m.mem(to)) }
func (m *x86) prefetch(from address)      { m.emit("PREFETCHT0 %s", m.mem(from)) }

func (m *x86) broadcast(dst vec, from address) {
	m.emit("VBROADCASTSS %s, %s", m.mem(from), m.v(dst))
}

// splat overwrites the last general register.
func (m *x86) splat(dst vec, source string) {
	if strings.HasPrefix(source, "$") {
		m.emit("MOVL %s, R15", source)
		m.emit("VMOVD R15, X%d", dst)
		source = fmt.Sprintf("X%d", dst)
	}
	m.emit("VBROADCASTSS %s, %s", source, m.v(dst))
}

func (m *x86) apply(o op, dst, a, b vec) {
	if o == maximum {
		a, b = b, a // VMAXPS returns its second operand if either is NaN
	}
	m.emit("%s %s, %s, %s", x86Ops[o], m.v(b), m.v(a), m.v(dst))
}

func (m *x86) multiplyAdd(sum, a, b vec) { m.emit("VFMADD231PS %s, %s, %s", m.v(b), m.v(a), m.v(sum)) }
func (m *x86) sqrt(dst, src vec)         { m.emit("VSQRTPS %s, %s", m.v(src), m.v(dst)) }

func (m *x86) loadFactor(dst vec, from address)     { m.broadcast(dst, from) }
func (m *x86) multiplyAddFactor(sum, v, factor vec) { m.multiplyAdd(sum, v, factor) }

func (m *x86) shiftRight(dst, src vec, bits int) {
	m.emit("VPSRLD $%d, %s, %s", bits, m.v(src), m.v(dst))
}

func (m *x86) keepAbove(v, test, limit, tmp vec) { m.keepIf(x86Greater, v, test, limit, tmp) }

func (m *x86) keepUnlessTiny(v, limit, abs, tmp vec) {
	m.emit("VANDPS %s, %s, %s", m.v(abs), m.v(v), m.v(tmp))
	m.keepIf(x86NotLess, v, tmp, limit, tmp)
}

func (m *x86) keepIf(predicate int, v, test, limit, tmp vec) {
	if m.wide {
		m.emit("VCMPPS $%#x, %s, %s, K1", predicate, m.v(limit), m.v(test))
		m.emit("VMOVAPS.Z %s, K1, %[1]s", m.v(v))
		return
	}
	m.emit("VCMPPS $%#x, %s, %s, %s", predicate, m.v(limit), m.v(test), m.v(tmp))
	m.emit("VANDPS %s, %s, %[2]s", m.v(tmp), m.v(v))
}

func (m *x86) keepUnlessInt(v, test, limit, tmp vec) {
	if m.wide {
		m.emit("VPCMPD $%#x, %s, %s, K1", x86NotLess, m.v(limit), m.v(test))
		m.emit("VMOVAPS.Z %s, K1, %[1]s", m.v(v))
		return
	}
	m.emit("VPCMPGTD %s, %s, %s", m.v(test), m.v(limit), m.v(tmp))
	m.emit("VANDNPS %s, %s, %[1]s", m.v(v), m.v(tmp))
}

func (m *x86) total(result string, v, tmp vec) {
	if m.wide {
		m.emit("VEXTRACTF32X8 $1, Z%d, Y%d", v, tmp)
		m.emit("VADDPS Y%d, Y%d, Y%[2]d", tmp, v)
	}
	m.emit("VEXTRACTF128 $1, Y%d, X%d", v, tmp)
	m.emit("VADDPS X%d, X%d, X%[2]d", tmp, v)
	m.emit("VHADDPS X%d, X%[1]d, X%[1]d", v)
	m.emit("VHADDPS X%d, X%[1]d, X%[1]d", v)
	m.emit("VMOVSS X%d, %s", v, result)
}
