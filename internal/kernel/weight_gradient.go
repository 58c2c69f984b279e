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
	j.operands, j.grid = &t.packing, newGrid(w.panels(), roundUp(w.in, tileRows), taskInputs, threads)
	t.packing.reset(dy, x, threads)
	t.run(&t.packing, t.packing.parts, threads)
	t.run(j, j.tasks(), threads)
}

// gradientJob stores the gradient in w or, given moments, applies it to w.
type gradientJob struct {
	grid
	operands *packJob
	w, m, v  *Weights
	step     adamStep
}

func (j *gradientJob) do(task int, s *scratch) {
	panels, inputs := j.cell(task)
	routines, ops, p := current.outer, j.operands, &s.outer
	*p = outer{depth: ops.depth, bStride: ops.dyStride, cStride: j.w.stride, aheadStride: j.w.stride}
	if j.m != nil {
		s.block = grow(s.block, tilePanels*unitInputs*lanes)
		p.c, p.cStride = s.block, unitInputs*lanes
	}
	for in := inputs.lo; in < inputs.hi; in += unitInputs {
		p.tiles, p.a = min(unitInputs, inputs.hi-in)/tileRows, ops.xTiles[in*ops.depth:]
		for panel := panels.lo; panel < panels.hi; panel += len(routines) {
			width := min(len(routines), panels.hi-panel)
			p.b = ops.dyPanels[panel*ops.dyStride:]
			if j.m == nil {
				p.c = j.w.from(panel, in)
				routines[width-1](p)
				continue
			}
			p.ahead = [3][]float32{j.w.from(panel, in), j.m.from(panel, in), j.v.from(panel, in)}
			p.aheadStep = min(ceilDiv(4*4*lanes*tileRows, p.depth), 4*lanes)
			routines[width-1](p)
			n := p.tiles * tileRows * lanes
			for i := range width {
				w, m, v := j.w.from(panel+i, in), j.m.from(panel+i, in), j.v.from(panel+i, in)
				current.adam(w[:n], m[:n], v[:n], p.c[i*p.cStride:][:n], j.step)
			}
		}
	}
}

// packJob copies a batch into the order in which the gradient routines read
// it, padded with zeros to whole tiles.
type packJob struct {
	dy, x    View
	parts    int
	depth    int // rows of the batch; an empty one counts as a row of zeros
	xTiles   []float32
	dyPanels []float32
	dyStride int
}

func (j *packJob) reset(dy, x View, parts int) {
	j.dy, j.x, j.parts, j.depth = dy, x, parts, max(x.Rows, 1)
	j.dyStride = spread(j.depth * lanes)
	j.xTiles = grow(j.xTiles, roundUp(x.Cols, tileRows)*j.depth)
	j.dyPanels = grow(j.dyPanels, ceilDiv(dy.Cols, lanes)*j.dyStride)
	if x.Rows == 0 {
		clear(j.xTiles)
		clear(j.dyPanels)
		j.parts = 0
	}
}

func (j *packJob) do(part int, _ *scratch) {
	tiles, panels := ceilDiv(j.x.Cols, tileRows), ceilDiv(j.dy.Cols, lanes)
	for tile := part * tiles / j.parts; tile < (part+1)*tiles/j.parts; tile++ {
		dst, col := j.xTiles[tile*tileRows*j.depth:], tile*tileRows
		if col+tileRows > j.x.Cols {
			packEdge(dst, j.x, col, tileRows)
			continue
		}
		for r := range j.depth {
			*(*[tileRows]float32)(dst[r*tileRows:]) = [tileRows]float32(j.x.from(r, col))
		}
	}
	for panel := part * panels / j.parts; panel < (part+1)*panels/j.parts; panel++ {
		dst, col := j.dyPanels[panel*j.dyStride:], panel*lanes
		if col+lanes > j.dy.Cols {
			packEdge(dst, j.dy, col, lanes)
			continue
		}
		for r := range j.depth {
			*(*[lanes]float32)(dst[r*lanes:]) = [lanes]float32(j.dy.from(r, col))
		}
	}
}

// packEdge copies the columns from col onwards into rows of width values.
func packEdge(dst []float32, src View, col, width int) {
	clear(dst[:src.Rows*width])
	for r := range src.Rows {
		copy(dst[r*width:], src.Row(r)[col:])
	}
}
