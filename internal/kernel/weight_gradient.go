package kernel

// WeightGradient sets dw = dyᵀ·x.
func (t *Team) WeightGradient(dw *Weights, dy, x View) {
	t.gradient = gradientJob{w: dw}
	t.runGradient(dy, x)
}

// Running is what an optimiser keeps beside a layer's weights.
type Running struct {
	// First and Second are AdamW's moments.
	First, Second *Weights
	// Average follows the weights at Rate, unless that is zero.
	Average *Weights
	Rate    float32
}

// Update is [Team.WeightGradient], [AdamW.ApplyWeights] and [Weights.Blend], to
// the same bits. Each piece of the gradient is spent while it is in the
// first-level cache, and the whole is never stored.
func (t *Team) Update(w *Weights, r Running, dy, x View, opt AdamW) {
	if w.mustMatch(r.First, r.Second); r.Rate != 0 {
		w.mustMatch(r.Average)
	}
	t.gradient = gradientJob{w: w, Running: r, step: opt.fold()}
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
	Running
	routines []func(*outer)
	operands *packJob
	w        *Weights
	step     adamStep
}

func (j *gradientJob) do(task int, s *scratch) {
	panels, inputs := j.cell(task)
	ops, p, fused := j.operands, &s.outer, j.First != nil
	*p = outer{depth: ops.depth, bStride: ops.dyStride, cStride: j.w.stride, aheadStride: j.w.stride}
	// A tile's terms last long enough to fetch as many lines as it has rows.
	p.aheadStep = fetchStep(tileRows, p.depth)
	if fused {
		p.cStride = spread(blocks.unit * lanes)
		s.block = grow(s.block, tilePanels*p.cStride)
	}
	for in := inputs.lo; in < inputs.hi; in += blocks.unit {
		unit := span{in, min(in+blocks.unit, inputs.hi)}
		for panel := panels.lo; panel < panels.hi; panel += len(j.routines) {
			width, w := min(len(j.routines), panels.hi-panel), j.w.from(panel, in)
			p.b = ops.dyPanels[panel*ops.dyStride:]
			c := w
			if p.ahead = [3][]float32{w, w, w}; fused {
				c, p.ahead[1], p.ahead[2] = s.block, j.First.from(panel, in), j.Second.from(panel, in)
			}
			for done := 0; done < unit.len(); done += p.tiles * tileRows {
				ops.point(p, span{in + done, unit.hi})
				p.c = c[done*lanes:]
				j.routines[width-1](p)
			}
			for i := range width {
				r := run{panel + i, unit}
				if fused {
					current.adam(j.w.part(r), j.First.part(r), j.Second.part(r), c[i*p.cStride:][:r.len()*lanes], j.step)
				}
				if j.Rate != 0 {
					current.blend(j.Average.part(r), j.w.part(r), j.Rate)
					j.Average.changedRun(r)
				}
				j.w.changedRun(r)
			}
		}
	}
}
