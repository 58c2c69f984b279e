package main

import "fmt"

// bf16 is AVX-512 whose tiles multiply pairs of bf16 packed in each 32-bit lane.
// Go's assembler lacks the two instructions for that, so they are encoded here.
type bf16 struct{ *x86 }

// evex emits an instruction of the form EVEX.512.F3.0F38.W0 on registers, unmasked.
func (m bf16) evex(comment string, opcode int, dst, a, b vec) {
	r, v, rm := int(dst), int(a), int(b)
	not := func(register, bit int) int { return ^register >> bit & 1 }
	p0 := not(r, 3)<<7 | not(rm, 4)<<6 | not(rm, 3)<<5 | not(r, 4)<<4 | 0b10
	p1 := (^v&15)<<3 | 0b110
	p2 := 0b10<<5 | not(v, 4)<<3
	modRM := 0b11<<6 | r&7<<3 | rm&7
	m.emit("LONG $0x%02x%02x%02x62; WORD $0x%02x%02x // %s", p2, p1, p0, modRM, opcode, comment)
}

func (m bf16) multiplyAddFactor(sum, v, factor vec) {
	m.evex(fmt.Sprintf("VDPBF16PS Z%d, Z%d, Z%d", factor, v, sum), 0x52, sum, v, factor)
}

// round loads a vector into the lower half of dst, as bf16. The instruction has
// one source; the field for another must hold register 0.
func (m bf16) round(dst vec, from address) {
	m.load(dst, from)
	m.evex(fmt.Sprintf("VCVTNEPS2BF16 Z%d, Y%[1]d", dst), 0x72, dst, 0, dst)
}

// halfTier writes the routines of type halfTier, and returns its declaration.
func halfTier(f *file) string {
	m := bf16{&x86{file: f, wide: true}}
	g := generator{f, m}
	return fmt.Sprintf("halfTier{\ntiles: %s,\nnarrow: %s,\ninterleave: %s,\n}", g.tiles(), m.narrow(g), m.interleave(g))
}

func (m bf16) narrow(g generator) string {
	const dst, src, count reg = 0, 1, 2
	name := g.begin("Narrow", "(dst, src []float32)", 2*sliceBytes)
	g.set(dst, "dst_base+0(FP)")
	g.set(count, "dst_len+8(FP)")
	g.set(src, "src_base+24(FP)")
	g.countDown(count, lineFloats, func() {
		m.round(0, at(src, 0))
		m.round(1, at(src, lineBytes))
		g.emit("VINSERTF32X8 $1, Y1, Z0, Z0")
		g.store(at(dst, 0), 0)
		g.advance(src, 2*lineBytes)
		g.advance(dst, lineBytes)
	})
	g.ret()
	return name
}

func (m bf16) interleave(g generator) string {
	const dst, low, high, count, step reg = 0, 1, 2, 3, 4
	// Runs are too short for the CPU to see a stream in them. These are the
	// distances to the next run of weights, and to a batch's next columns.
	const nextUnit, nextPiece = 24 * lineBytes, 6 * lineBytes
	name := g.begin("Interleave", "(dst, low, high []float32, step int)", 3*sliceBytes+8)
	g.set(dst, "dst_base+0(FP)")
	g.set(count, "dst_len+8(FP)")
	g.set(low, "low_base+24(FP)")
	g.set(high, "high_base+48(FP)")
	g.set(step, "step+72(FP)")
	g.shiftLeft(step, 2)
	g.countDown(count, lineFloats, func() {
		g.prefetch(at(dst, nextUnit))
		g.prefetch(at(low, nextPiece))
		g.prefetch(at(high, nextPiece))
		m.round(0, at(low, 0))
		m.round(1, at(high, 0))
		g.emit("VPMOVZXWD Y0, Z0")
		g.emit("VPMOVZXWD Y1, Z1")
		g.emit("VPSLLD $16, Z1, Z1")
		g.apply(xor, 0, 0, 1)
		g.store(at(dst, 0), 0)
		g.sum(low, low, step)
		g.sum(high, high, step)
		g.advance(dst, lineBytes)
	})
	g.ret()
	return name
}
