package head

import (
	"math"
	"sync"

	"pluralrm/internal/kernel"
)

// Block is the number of rows that a Scorer takes through the layers at once.
const Block = 96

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
}

type workspace struct {
	team                            *kernel.Team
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
			team: kernel.NewTeam(1),
			x:    kernel.NewView(Block, trunk.In), hidden: kernel.NewView(Block, trunk.Out),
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

// Score calls yield for each row of embeddings in turn, on this goroutine.
func (s *Scorer) Score(embeddings []float32, yield func(row int, r *Result)) {
	w := s.workspaces.Get().(*workspace)
	defer s.workspaces.Put(w)
	h, dim := s.head, s.head.Shared.In
	var result Result
	for first, all := 0, len(embeddings)/dim; first < all; first += Block {
		rows := min(Block, all-first)
		for i := range rows {
			raw := embeddings[(first+i)*dim:][:dim]
			w.squares[i][0], w.squares[i][1] = kernel.Standardise(w.x.Row(i), raw, h.Centre, s.inverse)
		}
		w.team.Forward(w.hidden.Top(rows), w.x.Top(rows), s.trunk, s.trunkBias, true)
		w.team.Forward(w.outputs.Top(rows), w.hidden.Top(rows), s.outputs, nil, false)
		if s.basis != nil {
			w.team.Forward(w.coordinates.Top(rows), w.x.Top(rows), s.basis, nil, false)
		}
		for i := range rows {
			result = s.decode(w, i)
			yield(first+i, &result)
		}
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
