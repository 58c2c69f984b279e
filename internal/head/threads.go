package head

import (
	"context"
	"runtime"

	"pluralrm/internal/kernel"
)

// Threads divide either a call's rows or the shared layer's outputs. By rows
// they need not wait for each other, but each must read all the weights.
const (
	fewRows  = 12  // a thread's share that does not repay reading them
	crewRows = 264 // most rows that a crew takes at once
)

// A crew is the threads of one call, and the memory that they share.
type crew struct {
	*kernel.Team
	shared activations
}

// Score calls yield once for each row of embeddings, from several goroutines
// at once and in no set order.
func (s *Scorer) Score(ctx context.Context, embeddings []float32, yield func(row int, r *Result)) error {
	c, _ := s.crews.Get().(*crew)
	if threads := runtime.GOMAXPROCS(0); c == nil || c.Threads() != threads {
		c = &crew{Team: kernel.NewTeam(threads)}
	}
	defer s.crews.Put(c)
	_, dim := s.trunk.Shape()
	rows := len(embeddings) / dim
	if rows >= c.Threads()*fewRows && s.trunk.Resident() {
		c.eachBlock(rows, func(lo, hi int) {
			if ctx.Err() == nil {
				s.byRows(embeddings[lo*dim:hi*dim], lo, yield)
			}
		})
		return ctx.Err()
	}
	turns := (rows + crewRows - 1) / crewRows
	for turn := 0; turn < turns && ctx.Err() == nil; turn++ {
		lo, hi := turn*rows/turns, (turn+1)*rows/turns
		s.byOutputs(c, embeddings[lo*dim:hi*dim], lo, yield)
	}
	return ctx.Err()
}

// eachBlock cuts rows into blocks of equal size, and a multiple of the threads
// in number, so that no thread is left idle.
func (c *crew) eachBlock(rows int, do func(lo, hi int)) {
	threads := max(1, min(c.Threads(), rows/fewRows))
	blocks := threads * ((rows + threads*Block - 1) / (threads * Block))
	c.Run(blocks, func(b int) { do(b*rows/blocks, (b+1)*rows/blocks) })
}

// byRows scores a block, whose rows are numbered from first, on this goroutine.
func (s *Scorer) byRows(embeddings []float32, first int, yield func(row int, r *Result)) {
	w := s.workspaces.Get().(*workspace)
	defer s.workspaces.Put(w)
	a := s.reserve(&w.own, len(embeddings)/s.input.Shared.In)
	s.standardise(a, embeddings)
	w.alone.Forward(a.hidden, a.x, s.trunk, s.trunkBias, true)
	s.finish(w, a, first, yield)
}

func (s *Scorer) byOutputs(c *crew, embeddings []float32, first int, yield func(row int, r *Result)) {
	dim := s.input.Shared.In
	a := s.reserve(&c.shared, len(embeddings)/dim)
	c.eachBlock(a.x.Rows, func(lo, hi int) { s.standardise(a.band(lo, hi), embeddings[lo*dim:]) })
	c.Forward(a.hidden, a.x, s.trunk, s.trunkBias, true)
	c.eachBlock(a.x.Rows, func(lo, hi int) {
		w := s.workspaces.Get().(*workspace)
		defer s.workspaces.Put(w)
		s.finish(w, a.band(lo, hi), first+lo, yield)
	})
}
