package head

import (
	"context"
	"math"
	"runtime"
	"sync"

	"pluralrm/internal/kernel"
)

// Block is the number of rows that a Scorer takes through the layers at once.
const Block = 96

// fewRows is the fewest that repay a thread for reading all the weights. With
// fewer, the threads divide the weights among them and not the rows.
const fewRows = 12

// A Scorer runs a head forwards. It is safe for concurrent use.
type Scorer struct {
	head       *Head
	inverse    []float32
	trunk      *kernel.Weights // over standardised inputs
	trunkBias  []float32
	basis      *kernel.Weights // nil without a Basis
	outputs    *kernel.Weights // every layer after the trunk, stacked
	outputBias []float32
	groupScale []float64
	workspaces sync.Pool
	teams      sync.Pool
}

type workspace struct {
	alone                           *kernel.Team
	result                          Result
	x, hidden, outputs, coordinates kernel.View
	squares                         [Block][2]float32
	out, scratch                    []float64
	groups                          []GroupForecast
}

// Pack copies a layer's weights into the kernel's layout.
func (l Linear) Pack() *kernel.Weights {
	w := kernel.NewWeights(l.Out, l.In)
	w.Set(l.Weight)
	return w
}

// NewScorer packs h, which must not change afterwards, with further groups.
func NewScorer(h *Head, extras []Extra, bf16 bool) *Scorer {
	trunk := h.Unfold(h.Shared)
	s := &Scorer{head: h, inverse: h.Inverse(), trunk: trunk.Pack(), trunkBias: trunk.Bias}
	if bf16 {
		s.trunk.UseBF16()
	}
	if h.Basis.Out > 0 {
		s.basis = h.Basis.Pack()
	}
	layers := []Linear{h.Mean, h.LogVar, h.LogDisagreement, h.Logits, h.Shifts}
	if h.LogDisagreement.Out == 0 {
		layers[OutLogDisagreement] = NewLinear(1, trunk.Out)
	}
	for _, logVar := range h.GroupLogVar {
		s.groupScale = append(s.groupScale, math.Exp(logVar))
	}
	for _, extra := range extras {
		layers = append(layers, extra.Shift)
		s.groupScale = append(s.groupScale, math.Exp(extra.LogVar))
	}
	outputs := Stack(layers...)
	s.outputs, s.outputBias = outputs.Pack(), outputs.Bias
	s.workspaces.New = func() any {
		return &workspace{
			alone: kernel.NewTeam(1),
			x:     kernel.NewView(Block, trunk.In), hidden: kernel.NewView(Block, trunk.Out),
			outputs: kernel.NewView(Block, outputs.Out), coordinates: kernel.NewView(Block, max(1, h.Basis.Out)),
			out:     make([]float64, outputs.Out),
			scratch: make([]float64, len(h.Levels), max(len(h.Levels), len(h.Groups))),
			groups:  make([]GroupForecast, len(s.groupScale)),
		}
	}
	return s
}

// Result is the forward pass of one item. Its slices are reused for the next.
type Result struct {
	Forecast
	Groups []GroupForecast
	// Shifts are the groups' raw outputs, and Between the variance of their means.
	Shifts   []float64
	Between  float64
	Hidden   []float32
	Familiar bool
}

// Score calls yield once for each row of embeddings, from several goroutines
// at once and in no set order.
func (s *Scorer) Score(ctx context.Context, embeddings []float32, yield func(row int, r *Result)) error {
	team, _ := s.teams.Get().(*kernel.Team)
	if threads := runtime.GOMAXPROCS(0); team == nil || team.Threads() != threads {
		team = kernel.NewTeam(threads)
	}
	defer s.teams.Put(team)
	rows, threads := len(embeddings)/s.head.Shared.In, team.Threads()
	if rows < threads*fewRows {
		for first := 0; first < rows; first += Block {
			s.scoreBlock(team, embeddings, first, min(first+Block, rows), yield)
		}
		return ctx.Err()
	}
	// Blocks of equal size, and a multiple of the threads, leave no thread idle.
	blocks := threads * ((rows + threads*Block - 1) / (threads * Block))
	team.Run(blocks, func(b int) {
		if ctx.Err() == nil {
			s.scoreBlock(nil, embeddings, b*rows/blocks, (b+1)*rows/blocks, yield)
		}
	})
	return ctx.Err()
}

// scoreBlock scores the rows from first up to end. A team, if given, shares out
// the layers' outputs.
func (s *Scorer) scoreBlock(team *kernel.Team, embeddings []float32, first, end int, yield func(row int, r *Result)) {
	w := s.workspaces.Get().(*workspace)
	defer s.workspaces.Put(w)
	if team == nil {
		team = w.alone
	}
	h, dim, rows := s.head, s.head.Shared.In, end-first
	for i := range rows {
		raw := embeddings[(first+i)*dim:][:dim]
		w.squares[i][0], w.squares[i][1] = kernel.Standardise(w.x.Row(i), raw, h.Centre, s.inverse)
	}
	team.Forward(w.hidden.Top(rows), w.x.Top(rows), s.trunk, s.trunkBias, true)
	team.Forward(w.outputs.Top(rows), w.hidden.Top(rows), s.outputs, nil, false)
	if s.basis != nil {
		team.Forward(w.coordinates.Top(rows), w.x.Top(rows), s.basis, nil, false)
	}
	for i := range rows {
		w.result = s.decode(w, i)
		yield(first+i, &w.result)
	}
}

func (s *Scorer) decode(w *workspace, row int) Result {
	h, outputs := s.head, w.outputs.Row(row)
	signature := NewSignature(w.squares[row][0], w.squares[row][1], w.coordinates.Row(row)[:h.Basis.Out])
	r := Result{Hidden: w.hidden.Row(row), Familiar: h.Familiar.Holds(signature), Groups: w.groups}
	// The bias is added in float64: ratings far from zero keep their digits.
	for o, v := range outputs {
		w.out[o] = float64(v) + float64(s.outputBias[o])
	}
	if !Finite(outputs) { // an embedding so large that float32 overflowed
		clear(w.out)
		w.out[OutMean], w.out[OutLogVar], r.Familiar = h.ScoreCentre, 2*math.Log(h.ScoreScale), false
		w.out[OutLogDisagreement] = w.out[OutLogVar]
	}
	r.Forecast = h.gaussian(w.out)
	if h.Kind == KindOrdinal {
		r.Shares = w.out[OutLogits:][:len(h.Levels)]
		softmax(r.Shares, r.Shares)
		r.Mean, r.Variance = h.levelMoments(r.Shares)
	}
	if h.LogDisagreement.Out == 0 || r.Disagreement > r.Variance {
		r.Disagreement = r.Variance
	}
	r.Shifts = w.out[OutLogits+len(h.Levels):]
	r.Between = s.groups(w.groups, r.Forecast, r.Shifts, w.scratch)
	return r
}
