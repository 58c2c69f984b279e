package head

import (
	"sync"

	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// Block is the number of rows that a Scorer gives one thread at a time.
const Block = 96

// A Scorer runs a model's heads forwards, through their shared layer once.
// It is safe for concurrent use.
type Scorer struct {
	input      *Head // any of them
	inverse    []float32
	trunk      *kernel.Weights // over standardised inputs
	trunkBias  []float32
	checks     *kernel.Weights // Basis and then Guard; nil without either
	heads      []*decoder
	workspaces sync.Pool
	crews      sync.Pool
}

// A workspace is one thread's memory for a block.
type workspace struct {
	alone        *kernel.Team
	own          activations // made when first needed
	checks       kernel.View
	read, out    kernel.View // of the head at hand: its hidden units and its outputs
	row, scratch []float64
	groups       []GroupForecast
	result       Result
}

// Pack copies a layer's weights into the kernel's layout.
func (l Linear) Pack() *kernel.Weights {
	w := kernel.NewWeights(l.Out, l.In)
	w.Set(l.Weight)
	return w
}

// NewScorer packs heads over one shared layer, as Unite and Lean give them. They must not change afterwards.
func NewScorer(heads []*Head, bf16 bool) *Scorer {
	h := heads[0]
	trunk := h.Unfold(h.Shared)
	s := &Scorer{input: h, inverse: h.Inverse(), trunk: trunk.Pack(), trunkBias: trunk.Bias, heads: seq.Map(heads, newDecoder)}
	if bf16 {
		s.trunk.UseBF16()
	}
	if checks := Stack(h.Basis, h.Guard); checks.Out > 0 {
		s.checks = checks.Pack()
	}
	units, outputs := 1, 1
	for _, d := range s.heads {
		units, outputs = max(units, len(d.Units)), max(outputs, len(d.bias))
	}
	s.workspaces.New = func() any {
		return &workspace{
			alone: kernel.NewTeam(1), checks: kernel.NewView(Block, max(1, h.Basis.Out+h.Guard.Out)),
			read: kernel.NewView(Block, units), out: kernel.NewView(Block, outputs),
			row: make([]float64, outputs), scratch: make([]float64, outputs), groups: make([]GroupForecast, outputs),
		}
	}
	return s
}

// Result is the forward pass of one item through one head. Its slices are reused for the next.
type Result struct {
	Forecast
	Groups []GroupForecast
	// Shifts are the groups' raw outputs, and Between the variance of their means.
	Shifts  []float64
	Between float64
	// Axes is the item's place on each axis of viewpoint.
	Axes                    []float64
	Hidden                  []float32
	InDistribution, Foreign bool
	// Huge says that the embedding's length is not finite, as it is with a NaN or an infinity.
	Huge bool
	// Coordinates is the item's place in the basis.
	Coordinates []float32
	// Head is the head's place among the scorer's. An item's results come in that order.
	Head int
}

// activations are the inputs and hidden units of some rows.
type activations struct {
	x, hidden kernel.View
	squares   [][2]float32 // of each row, raw and standardised
}

// reserve returns that many rows of a, which grows if it must.
func (s *Scorer) reserve(a *activations, rows int) activations {
	if a.x.Rows < rows {
		hidden, dim := s.trunk.Shape()
		*a = activations{kernel.NewView(rows, dim), kernel.NewView(rows, hidden), make([][2]float32, rows)}
	}
	return a.band(0, rows)
}

func (a activations) band(lo, hi int) activations {
	return activations{a.x.Band(lo, hi), a.hidden.Band(lo, hi), a.squares[lo:hi]}
}

// standardise fills a from the first rows of embeddings.
func (s *Scorer) standardise(a activations, embeddings []float32) {
	dim := a.x.Cols
	for i := range a.squares {
		a.squares[i][0], a.squares[i][1] = kernel.Standardise(a.x.Row(i), embeddings[i*dim:][:dim], s.input.Centre, s.inverse)
	}
}

// finish takes at most Block rows, numbered from first, on from the hidden layer.
func (s *Scorer) finish(w *workspace, a activations, first int, yield func(row int, r *Result)) {
	rows := a.x.Rows
	if s.checks != nil {
		w.alone.Forward(w.checks.Top(rows), a.x, s.checks, nil, false)
	}
	for k, d := range s.heads {
		hidden, out := d.read(w, a.hidden), w.out.Top(rows).Columns(0, len(d.bias))
		w.alone.Forward(out, hidden, d.layers, nil, false)
		for i := range rows {
			w.result = s.locate(a.squares[i], w.checks.Row(i))
			w.result.Head, w.result.Hidden = k, hidden.Row(i)
			d.decode(&w.result, w, out.Row(i))
			yield(first+i, &w.result)
		}
	}
}

// locate says whether an item is in distribution, given its sums of squares and its products with Basis and Guard.
func (s *Scorer) locate(squares [2]float32, checks []float32) Result {
	h := s.input
	signature := NewSignature(squares[0], squares[1], checks[:h.Basis.Out])
	r := Result{InDistribution: h.Bounds.Holds(signature), Foreign: h.Bounds.Foreign(signature), Huge: !Finite(squares[:1]), Coordinates: checks[:h.Basis.Out]}
	for k, bias := range h.Guard.Bias {
		r.InDistribution = r.InDistribution && checks[h.Basis.Out+k]+bias <= 0
	}
	return r
}
