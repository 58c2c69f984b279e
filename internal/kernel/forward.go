package kernel

// Forward sets y = x·Wᵀ + bias, and then to max(y, 0) if relu is set. bias may
// be nil. y must not overlap x.
func (t *Team) Forward(y, x View, w *Weights, bias []float32, relu bool) {
	x.mustBe("x", x.Rows, w.in)
	y.mustBe("y", x.Rows, w.out)
	if bias != nil {
		sameLength(w.out, bias)
	}
	// A few rows take as long as a tile of them: the weights must be read.
	threads := t.threadsFor(max(x.Rows, tileRows) * len(w.data))
	j := &t.forward
	*j = forwardJob{
		grid: newGrid(w.panels(), x.Rows, taskRows, threads),
		y:    y, x: x, w: Weights{in: w.in, data: w.data, stride: w.stride}, bias: bias, relu: relu, with: &current.tiles,
	}
	if w.pairs != nil {
		j.x, j.with = t.narrow(x, threads), &half().tiles
		j.w = Weights{in: j.x.Cols, data: w.pairs, stride: w.pairStride}
	}
	t.run(j, j.tasks(), threads)
}

type forwardJob struct {
	grid
	y, x View
	w    Weights
	bias []float32
	relu bool
	with *tiles
}

func (j *forwardJob) do(task int, s *scratch) {
	panels, rows := j.cell(task)
	out := s.open(j.y, panels, rows)
	clear(s.start[:])
	if j.bias != nil {
		copy(s.start[:], j.bias[panels.lo*lanes:])
	}
	depth := roundUp(ceilDiv(j.w.in, ceilDiv(j.w.in, blocks.depth)), lanes)
	if rows.len() <= tileRows {
		depth = j.w.in // no weight is used twice, so there is nothing to keep in cache
	}
	p := product{aStride: j.x.Stride, bStride: j.w.stride, cStride: out.Stride}
	for k := 0; k < j.w.in; k += depth {
		p.depth, p.b = min(depth, j.w.in-k), j.w.from(panels.lo, k)
		next := j.w.from(panels.hi%j.panels, 0)
		if k+depth < j.w.in {
			next = j.w.from(panels.lo, k+depth)
		} else if j.relu {
			p.finish = finishReLU
		}
		// Each tile of rows fetches its share of the next block of weights.
		p.aheadStep = fetchStep(tileRows, rows.len())
		if rows.len() <= tileRows {
			next, p.aheadStep = p.b, 0
		}
		for r := 0; r < rows.len(); {
			height := blockRows
			if rows.len()-r < blockRows+blockRows/2 {
				height = rows.len() - r
			}
			p.a, p.c = j.x.from(rows.lo+r, k), out.from(r, 0)
			p.start, p.startStride = p.c, p.cStride
			if k == 0 {
				p.start, p.startStride = s.start[:], 0
			}
			p.ahead = next[min(r*depth/rows.len()*lanes, len(next)):]
			s.multiply(j.with, &p, height, panels.len())
			r += height
		}
	}
	s.close(j.y, panels, rows)
}

// open returns where to compute a cell of dst. Tiles are whole panels wide, so
// a cell that ends within a panel is computed in scratch and copied by close.
func (s *scratch) open(dst View, panels, rows span) View {
	cols := panels.len() * lanes
	if panels.hi*lanes <= dst.Cols {
		return View{Data: dst.from(rows.lo, panels.lo*lanes), Rows: rows.len(), Cols: cols, Stride: dst.Stride}
	}
	s.block = grow(s.block, rows.len()*cols)
	return View{Data: s.block, Rows: rows.len(), Cols: cols, Stride: cols}
}

func (s *scratch) close(dst View, panels, rows span) {
	if panels.hi*lanes <= dst.Cols {
		return
	}
	for r := range rows.len() {
		copy(dst.Row(rows.lo + r)[panels.lo*lanes:], s.block[r*panels.len()*lanes:])
	}
}
