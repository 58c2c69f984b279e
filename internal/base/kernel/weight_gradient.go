package kernel

// WeightGradient sets dw = dyᵀ·x.
func (t *Team) WeightGradient(dw *Weights, dy, x View) {
	t.gradient = gradientJob{w: dw}
	t.runGradient(dy, x)
}

// Update is [Team.WeightGradient] followed by [AdamW.ApplyWeights], to the same
// bits. Each piece of the gradient is spent while it is in the first-level
// cache, and the whole is never stored.
func (t *Team) Update(w, m, v *Weights, dy, x View, opt AdamW) {
	w.mustMatch(m, v)
	t.gradient = gradientJob{w: w, m: m, v: v, step: opt.fold()}
	t.runGradient(dy, x)
}

func (t *Team) runGradient(dy, x View) {
	j, w := &t.gradient, t.gradient.w
	x.mustBe("x", x.Rows, w.in)
	dy.mustBe("dy", x.Rows, w.out)
	threads := t.threadsFor(max(x.Rows, lanes) * len(w.data))
	j.grid, j.routines = newGrid(w.panels(), roundUp(w.in, tileRows), taskInputs, threads), current.outer
	if w.pairs != nil {
		j.routines = half().outer
	}
	j.operands = t.pack(dy, x, w.pairs != nil, threads)
	t.run(j, j.tasks(), threads)
}

// gradientJob stores the gradient in w or, given moments, applies it to w.
type gradientJob struct {
	grid
	routines []func(*outer)
	operands *packJob
	w, m, v  *Weights
	step     adamStep
}

// unitStride separates the panels of the piece of gradient that Update holds.
const unitStride = (unitInputs + 1) * lanes

func (j *gradientJob) do(task int, s *scratch) {
	panels, inputs := j.cell(task)
	ops, p := j.operands, &s.outer
	*p = outer{depth: ops.depth, bStride: ops.dyStride, cStride: j.w.stride, aheadStride: j.w.stride}
	// A tile's terms last long enough to fetch as many lines as it has rows.
	p.aheadStep = fetchStep(tileRows, p.depth)
	if j.m != nil {
		s.block = grow(s.block, tilePanels*unitStride)
		p.c, p.cStride = s.block, unitStride
	}
	for in := inputs.lo; in < inputs.hi; in += unitInputs {
		unit := span{in, min(in+unitInputs, inputs.hi)}
		p.tiles, p.a = unit.len()/tileRows, ops.xTiles[in*ops.depth:]
		for panel := panels.lo; panel < panels.hi; panel += len(j.routines) {
			width, w := min(len(j.routines), panels.hi-panel), j.w.from(panel, in)
			p.b = ops.dyPanels[panel*ops.dyStride:]
			if j.m == nil {
				p.c, p.ahead = w, [3][]float32{w, w, w}
			} else {
				p.ahead = [3][]float32{w, j.m.from(panel, in), j.v.from(panel, in)}
			}
			j.routines[width-1](p)
			for i := range width {
				r := run{panel + i, unit}
				if j.m != nil {
					current.adam(j.w.part(r), j.m.part(r), j.v.part(r), p.c[i*unitStride:][:r.len()*lanes], j.step)
				}
				j.w.changedRun(r)
			}
		}
	}
}
