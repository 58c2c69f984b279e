package main

import "fmt"

type (
	reg int // a general register; every machine has 14
	vec int // a vector register
)

// address is base + times*stride + offset, in bytes. times is 0, 1 or 2.
type address struct {
	base, stride  reg
	times, offset int
}

func at(base reg, offset int) address { return address{base: base, offset: offset} }

// op is an operation on each lane of two vectors.
type op int

const (
	add op = iota
	sub
	mul
	div
	maximum // a NaN in the first operand is kept
	xor
	addInt
	mulInt
)

// machine is the instruction set that routines are written in. Destinations come
// first. A source is an operand in Go's assembly syntax: an argument, a field or
// a constant.
type machine interface {
	lanes() int     // float32 in a vector
	registers() int // vector registers

	name(r reg) string
	set(dst reg, source string)
	sum(dst, a, b reg)
	advance(r reg, bytes int)
	subtract(r, by reg)
	scale(r, by reg)
	shiftLeft(r reg, bits int)
	jump(label string)
	// jumpIf compares r with a constant; condition is LT, GE, EQ or NE.
	jumpIf(r reg, condition string, value int, label string)
	alignLoop()
	ret()

	load(dst vec, from address)
	store(to address, src vec)
	broadcast(dst vec, from address)
	splat(dst vec, source string) // a 32-bit argument or constant in every lane
	prefetch(from address)        // to the first-level cache, where a repeat costs least

	apply(o op, dst, a, b vec)
	multiplyAdd(sum, a, b vec) // rounds once
	// A factor is one value, held however suits multiplying a vector by it.
	loadFactor(dst vec, from address)
	multiplyAddFactor(sum, v, factor vec)
	sqrt(dst, src vec)
	shiftRight(dst, src vec, bits int)
	// The next three zero the lanes of v that fail a test, and may overwrite tmp.
	keepAbove(v, test, limit, tmp vec)     // test > limit
	keepUnlessInt(v, test, limit, tmp vec) // not test < limit, as int32
	keepUnlessTiny(v, limit, abs, tmp vec) // not |v| < limit; abs holds 0x7fffffff
	total(result string, v, tmp vec)       // stores the sum of the lanes
}

// generator writes routines for one machine.
type generator struct {
	*file
	machine
}

// tier writes the routines of type tier, and returns its declaration.
func (g generator) tier() string {
	return fmt.Sprintf("tier{\nname: %q,\ntiles: %s,\n%s}", g.prefix, g.tiles(), g.vectors())
}

// A cache line holds one panel's values for one input.
const (
	lineFloats = 16
	lineBytes  = 64
)

func (g generator) vectorBytes() int { return 4 * g.lanes() }

func (g generator) vectorsPerLine() int { return lineFloats / g.lanes() }

func (g generator) zero(v vec) { g.apply(xor, v, v, v) }

// countDown runs body and takes step from count, while count is at least step.
func (g generator) countDown(count reg, step int, body func()) {
	loop, done := g.newLabel("loop"), g.newLabel("done")
	g.jumpIf(count, "LT", step, done)
	if step > 1 {
		g.alignLoop()
	}
	g.place(loop)
	body()
	g.advance(count, -step)
	g.jumpIf(count, "GE", step, loop)
	g.place(done)
}
