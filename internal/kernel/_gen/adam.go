package main

import "fmt"

// The registers of the AdamW routine, starting with the fields of adamStep.
const (
	vBeta1 vec = iota
	vRest1
	vBeta2
	vRest2
	vKeep
	vRate
	vEpsilon
	vLimit
	vAbs
	vX
	vY
	vTemp
	vRoots // the first of a line's worth
)

// adam writes the twin of adamGo as a pipeline of three stages, each on its own
// cache line. An element's operations depend on each other over some sixty
// cycles, more than a CPU looks ahead, so one stage would leave it half idle.
func (g generator) adam() string {
	const w, m, v, grad, first, left reg = 0, 1, 2, 3, 4, 5
	fields := []string{"beta1", "rest1", "beta2", "rest2", "keep", "rate", "epsilon"}
	name := g.begin("Adam", "(w, m, v, grad []float32, c adamStep)", 4*sliceBytes+4*len(fields))
	for i, field := range fields {
		g.splat(vec(i), fmt.Sprintf("c_%s+%d(FP)", field, 4*sliceBytes+4*i))
	}
	flush := g.flusher(vLimit, vAbs, vTemp)
	for r, slice := range []string{"w", "m", "v", "grad"} {
		g.set(reg(r), fmt.Sprintf("%s_base+%d(FP)", slice, r*sliceBytes))
	}
	// The pointers are at element first, and left elements lie from there on.
	g.set(first, "$0")
	g.set(left, "w_len+8(FP)")
	stage := func(lag int, body func(in func(reg) address, root vec)) {
		skip := g.newLabel("skip")
		g.jumpIf(first, "LT", lag*lineFloats, skip)
		g.jumpIf(left, "LT", (1-lag)*lineFloats, skip)
		for part := range g.vectorsPerLine() {
			body(func(r reg) address { return at(r, part*g.vectorBytes()-lag*lineBytes) }, vRoots+vec(part))
		}
		g.place(skip)
	}
	const rootLag, weightLag = 2, 3
	g.alignLoop()
	g.place("line")
	stage(weightLag, func(in func(reg) address, root vec) {
		g.load(vX, in(m))
		g.apply(mul, vX, vX, vRate)
		g.apply(add, root, root, vEpsilon)
		g.apply(div, vX, vX, root)
		g.load(vY, in(w))
		g.apply(mul, vY, vY, vKeep)
		g.apply(sub, vY, vY, vX)
		flush(vY)
		g.store(in(w), vY)
	})
	stage(rootLag, func(in func(reg) address, root vec) {
		g.load(root, in(v))
		g.sqrt(root, root)
	})
	stage(0, func(in func(reg) address, _ vec) {
		decay := func(moment reg, beta vec) { // and add vTemp
			g.load(vY, in(moment))
			g.apply(mul, vY, vY, beta)
			g.apply(add, vY, vY, vTemp)
			flush(vY)
			g.store(in(moment), vY)
		}
		g.load(vX, in(grad))
		g.apply(mul, vTemp, vX, vRest2)
		g.apply(mul, vTemp, vTemp, vX)
		decay(v, vBeta2)
		g.apply(mul, vTemp, vX, vRest1)
		decay(m, vBeta1)
	})
	for _, r := range []reg{w, m, v, grad} {
		g.advance(r, lineBytes)
	}
	g.advance(first, lineFloats)
	g.advance(left, -lineFloats)
	g.jumpIf(left, "GE", (1-weightLag)*lineFloats, "line")
	g.ret()
	return name
}
