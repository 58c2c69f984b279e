package main

import (
	"fmt"
	"math"
)

// vectors writes the routines over slices, and returns their entries in the
// tier. Each follows its twin in portable.go, operation for operation.
func (g generator) vectors() string {
	return fmt.Sprintf("adam: %s,\nblend: %s,\nadd: %s,\nstandardise: %s,\ndropout: %s,\n",
		g.adam(), g.blend(), g.add(), g.standardise(), g.dropout())
}

const sliceBytes = 24

// sweep runs body over the routine's first arguments, slices of one length, a
// vector at a time. body gets the vector's address in each, and its place
// within the cache line.
func (g generator) sweep(slices []string, body func(in []address, part int)) {
	count := reg(len(slices))
	for i, name := range slices {
		g.set(reg(i), fmt.Sprintf("%s_base+%d(FP)", name, i*sliceBytes))
	}
	g.set(count, slices[0]+"_len+8(FP)")
	g.countDown(count, lineFloats, func() {
		for part := range g.vectorsPerLine() {
			in := make([]address, len(slices))
			for i := range in {
				in[i] = at(reg(i), part*g.vectorBytes())
			}
			body(in, part)
		}
		for i := range slices {
			g.advance(reg(i), lineBytes)
		}
	})
}

// flusher loads two registers, and returns the twin of function flush.
func (g generator) flusher(limit, abs, tmp vec) func(vec) {
	const negligible = 1e-30
	g.splat(limit, fmt.Sprintf("$%#x", math.Float32bits(negligible)))
	g.splat(abs, "$0x7fffffff")
	return func(v vec) { g.keepUnlessTiny(v, limit, abs, tmp) }
}

func (g generator) blend() string {
	const rate, limit, abs, dst, tmp vec = 0, 1, 2, 3, 4
	name := g.begin("Blend", "(dst, src []float32, rate float32)", 2*sliceBytes+4)
	g.splat(rate, "rate+48(FP)")
	flush := g.flusher(limit, abs, tmp)
	g.sweep([]string{"dst", "src"}, func(in []address, _ int) {
		g.load(dst, in[0])
		g.load(tmp, in[1])
		g.apply(sub, tmp, tmp, dst)
		g.apply(mul, tmp, tmp, rate)
		g.apply(add, dst, dst, tmp)
		flush(dst)
		g.store(in[0], dst)
	})
	g.ret()
	return name
}

func (g generator) add() string {
	const dst, src vec = 0, 1
	name := g.begin("Add", "(dst, src []float32)", 2*sliceBytes)
	g.sweep([]string{"dst", "src"}, func(in []address, _ int) {
		g.load(dst, in[0])
		g.load(src, in[1])
		g.apply(add, dst, dst, src)
		g.store(in[0], dst)
	})
	g.ret()
	return name
}

func (g generator) standardise() string {
	// raw and scaled are each the first of a line's worth of sums.
	const x, tmp, raw, scaled vec = 0, 1, 2, 6
	name := g.begin("Standardise", "(dst, x, centre, inverse, next []float32) (rawSquares, squares float32)", 5*sliceBytes+8)
	parts := vec(g.vectorsPerLine())
	for part := range parts {
		g.zero(raw + part)
		g.zero(scaled + part)
	}
	g.sweep([]string{"dst", "x", "centre", "inverse", "next"}, func(in []address, part int) {
		if part == 0 {
			g.prefetch(in[4])
		}
		g.load(x, in[1])
		g.multiplyAdd(raw+vec(part), x, x)
		g.load(tmp, in[2])
		g.apply(sub, x, x, tmp)
		g.load(tmp, in[3])
		g.apply(mul, x, x, tmp)
		g.multiplyAdd(scaled+vec(part), x, x)
		g.store(in[0], x)
	})
	for part := vec(1); part < parts; part++ {
		g.apply(add, raw, raw, raw+part)
		g.apply(add, scaled, scaled, scaled+part)
	}
	g.total("rawSquares+120(FP)", raw, tmp)
	g.total("squares+124(FP)", scaled, tmp)
	g.ret()
	return name
}

func (g generator) dropout() string {
	const (
		counter vec = iota
		salt
		threshold
		scale
		step
		mix1
		mix2
		hash
		x
		tmp
	)
	const dropStep = 0x9e3779b9
	name := g.begin("Dropout", "(x []float32, d dropMask)", sliceBytes+16)
	for i, field := range []string{"counter", "salt", "threshold", "scale"} {
		g.splat(vec(i), fmt.Sprintf("d_%s+%d(FP)", field, sliceBytes+4*i))
	}
	g.splat(step, fmt.Sprintf("$%#x", uint32(g.lanes())*dropStep))
	g.splat(mix1, "$const_dropMix1")
	g.splat(mix2, "$const_dropMix2")
	g.set(0, "$·dropOffsets(SB)")
	g.load(tmp, at(0, 0))
	g.apply(addInt, counter, counter, tmp)
	g.sweep([]string{"x"}, func(in []address, _ int) {
		g.shiftRight(hash, counter, 16)
		g.apply(xor, hash, hash, counter)
		g.apply(mulInt, hash, hash, mix1)
		g.shiftRight(tmp, hash, 15)
		g.apply(xor, hash, hash, tmp)
		g.apply(addInt, hash, hash, salt)
		g.apply(mulInt, hash, hash, mix2)
		g.shiftRight(hash, hash, 1)
		g.load(x, in[0])
		g.apply(mul, x, x, scale)
		g.keepUnlessInt(x, hash, threshold, tmp)
		g.store(in[0], x)
		g.apply(addInt, counter, counter, step)
	})
	g.ret()
	return name
}

// spinSums is enough independent sums to keep every multiplier busy.
func (g generator) spinSums() int { return g.registers() * 3 / 4 }

func (g generator) spin() string {
	name := g.begin("Spin", "(rounds int)", 8)
	sums := vec(g.spinSums())
	for v := range sums + 2 {
		g.zero(v)
	}
	g.set(0, "rounds+0(FP)")
	g.countDown(0, 1, func() {
		for sum := range sums {
			g.multiplyAddFactor(sum, sums, sums+1)
		}
	})
	g.ret()
	return name
}
