package kernel

// InputGradient sets dx = dy·W, and to zero wherever active is not positive:
// the gradient through a ReLU whose output was active. If active.Data is nil
// there is no ReLU. dx must not overlap dy or active.
//
// It transposes w on every call, so it suits layers with few outputs.
func (t *Team) InputGradient(dx, dy View, w *Weights, active View) {
	dy.mustBe("dy", dy.Rows, w.out)
	dx.mustBe("dx", dy.Rows, w.in)
	if active.Data != nil {
		active.mustBe("active", dy.Rows, w.in)
	}
	threads := t.threadsFor(dy.Rows * len(w.data))
	j := &t.backward
	*j = inputJob{dx: dx, dy: dy, active: active, w: w, grid: newGrid(ceilDiv(w.in, lanes), dy.Rows, taskRows, threads)}
	t.run(j, j.tasks(), threads)
}

type inputJob struct {
	grid
	dx, dy, active View
	w              *Weights
}

func (j *inputJob) do(task int, s *scratch) {
	panels, rows := j.cell(task)
	cols := span{panels.lo * lanes, min(panels.hi*lanes, j.w.in)}
	out := s.open(j.dx, panels, rows)
	clear(s.start[:])
	p := product{
		depth: j.w.out,
		a:     j.dy.from(rows.lo, 0), aStride: j.dy.Stride,
		b: s.transpose(j.w, cols), bStride: j.w.out * lanes,
		c: out.Data, cStride: out.Stride,
		start: s.start[:],
	}
	masked, ragged := j.active.Data != nil, cols.len() < out.Cols
	if masked {
		p.finish, p.mask, p.maskStride = finishMask, j.active.from(rows.lo, cols.lo), j.active.Stride
	}
	if masked && ragged {
		// A tile would read past the end of active's rows. It reads each part of
		// its mask before it writes there, so the mask can wait in the output.
		for r := range rows.len() {
			copy(out.Row(r), j.active.Row(rows.lo + r)[cols.lo:])
		}
		p.mask, p.maskStride = out.Data, out.Stride
	}
	s.multiply(&current.tiles, &p, rows.len(), panels.len())
	s.close(j.dx, panels, rows)
}

// transpose returns some inputs' weights as panels of 16 inputs, with one line
// for each output.
func (s *scratch) transpose(w *Weights, inputs span) []float32 {
	s.transposed = grow(s.transposed, roundUp(inputs.len(), lanes)*w.out)
	if inputs.len()%lanes != 0 {
		clear(s.transposed)
	}
	for first := 0; first < inputs.len(); first += lanes {
		for o := range w.out {
			from := w.output(o)[(inputs.lo+first)*lanes:]
			line := s.transposed[first*w.out+o*lanes:][:min(lanes, inputs.len()-first)]
			for i := range line {
				line[i] = from[i*lanes]
			}
		}
	}
	return s.transposed
}
