package head

import (
	"math"
	"slices"
	"sync"

	"pluralrm/internal/kernel"
)

// Block is the number of rows that a Scorer gives one thread at a time.
const Block = 96

// A Scorer runs a head forwards. It is safe for concurrent use.
type Scorer struct {
	head       *Head
	likelihood Likelihood
	inverse    []float32
	trunk      *kernel.Weights // over standardised inputs
	trunkBias  []float32
	checks     *kernel.Weights // Basis and then Guard; nil without either
	outputs    *kernel.Weights // every layer after the trunk, stacked
	outputBias []float32
	// first is the place of each block among the outputs, and fallback stands in
	// for outputs that overflowed.
	first      map[string]int
	fallback   []float64
	groupScale []float64
	// onlyVariance says that the head does not tell disagreement from its own error.
	onlyVariance bool
	// attributes score those of the head, and attribute is this one's place among them, from 1.
	attributes []*Scorer
	attribute  int
	workspaces sync.Pool
	crews      sync.Pool
}

// A workspace is one thread's memory for a block.
type workspace struct {
	alone                *kernel.Team
	own                  activations // made when first needed
	outputs, coordinates kernel.View
	out, scratch         []float64
	groups               []GroupForecast
	result               Result
}

// Pack copies a layer's weights into the kernel's layout.
func (l Linear) Pack() *kernel.Weights {
	w := kernel.NewWeights(l.Out, l.In)
	w.Set(l.Weight)
	return w
}

// NewScorer packs h, which must not change afterwards, with further groups.
func NewScorer(h *Head, extras []Extra, bf16 bool) *Scorer {
	s, trunk := newScorer(h, extras), h.Unfold(h.Shared)
	if s.inverse, s.trunk, s.trunkBias = h.Inverse(), trunk.Pack(), trunk.Bias; bf16 {
		s.trunk.UseBF16()
	}
	if checks := Stack(h.Basis, h.Guard); checks.Out > 0 {
		s.checks = checks.Pack()
	}
	return s
}

// newScorer packs what follows the shared layer.
func newScorer(h *Head, extras []Extra) *Scorer {
	s := &Scorer{head: h, likelihood: h.Likelihood(), first: map[string]int{}}
	s.onlyVariance = h.Blocks[DisagreementBlock].Out+h.Blocks[AmongBlock].Out == 0
	var layers []Linear
	for _, o := range h.Outputs() {
		if o.Stored {
			continue
		}
		layer := h.Blocks[o.Name]
		if layer.Out == 0 {
			layer = NewLinear(o.Rows, h.Shared.Out)
		}
		if o.Name == GroupBlock {
			for _, extra := range extras {
				layer = Stack(layer, extra.Shift)
			}
		}
		_, origin := o.Unit.From(h.ScoreCentre, h.ScoreScale)
		layers, s.first[o.Name] = append(layers, layer), len(s.fallback)
		s.fallback = append(s.fallback, slices.Repeat([]float64{origin}, layer.Out)...)
	}
	for _, logVar := range h.GroupLogVar {
		s.groupScale = append(s.groupScale, math.Exp(logVar))
	}
	for _, extra := range extras {
		s.groupScale = append(s.groupScale, math.Exp(extra.LogVar))
	}
	outputs := Stack(layers...)
	s.outputs, s.outputBias = outputs.Pack(), outputs.Bias
	s.workspaces.New = func() any {
		return &workspace{
			alone:   kernel.NewTeam(1),
			outputs: kernel.NewView(Block, outputs.Out), coordinates: kernel.NewView(Block, max(1, h.Basis.Out+h.Guard.Out)),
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
	Shifts  []float64
	Between float64
	// Axes is the item's place on each axis of viewpoint.
	Axes              []float64
	Hidden            []float32
	Familiar, Foreign bool
	// Huge says that the embedding's length is not finite, as it is with a NaN or an infinity.
	Huge bool
	// Coordinates is the item's place in the basis.
	Coordinates []float32
	// Attribute counts from 1, and is 0 for the head itself.
	Attribute int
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
		a.squares[i][0], a.squares[i][1] = kernel.Standardise(a.x.Row(i), embeddings[i*dim:][:dim], s.head.Centre, s.inverse)
	}
}

// finish takes at most Block rows, numbered from first, on from the hidden layer.
func (s *Scorer) finish(w *workspace, a activations, first int, yield func(row int, r *Result)) {
	if s.checks != nil {
		w.alone.Forward(w.coordinates.Top(a.x.Rows), a.x, s.checks, nil, false)
	}
	for _, own := range s.attributes {
		theirs := own.workspaces.Get().(*workspace)
		own.decodeAll(theirs, a, w.coordinates, first, yield)
		own.workspaces.Put(theirs)
	}
	s.decodeAll(w, a, w.coordinates, first, yield)
}

// decodeAll runs one head's output layers. Checks has the rows' products with Basis and Guard.
func (s *Scorer) decodeAll(w *workspace, a activations, checks kernel.View, first int, yield func(row int, r *Result)) {
	w.alone.Forward(w.outputs.Top(a.x.Rows), a.hidden, s.outputs, nil, false)
	for i := range a.x.Rows {
		w.result = s.decode(w, a, checks.Row(i), i)
		yield(first+i, &w.result)
	}
}

func (s *Scorer) decode(w *workspace, a activations, checks []float32, row int) Result {
	h, outputs := s.head, w.outputs.Row(row)
	signature := NewSignature(a.squares[row][0], a.squares[row][1], checks[:h.Basis.Out])
	r := Result{Hidden: a.hidden.Row(row), Familiar: h.Familiar.Holds(signature), Foreign: h.Familiar.Foreign(signature), Groups: w.groups}
	r.Coordinates, r.Attribute = checks[:h.Basis.Out], s.attribute
	for k, bias := range h.Guard.Bias {
		r.Familiar = r.Familiar && checks[h.Basis.Out+k]+bias <= 0
	}
	r.Huge = !Finite(a.squares[row][:1])
	// The bias is added in float64: ratings far from zero keep their digits.
	for o, v := range outputs {
		w.out[o] = float64(v) + float64(s.outputBias[o])
	}
	if !Finite(outputs) { // an embedding so large that float32 overflowed
		copy(w.out, s.fallback)
		r.Familiar = false
	}
	r.Forecast = s.likelihood.Forecast(h, w.out)
	if s.onlyVariance || r.Disagreement > r.Variance {
		r.Disagreement = r.Variance
	}
	r.Shifts = w.out[s.first[GroupBlock]:][:len(w.groups)]
	r.Axes = w.out[len(w.out)-h.People.axes():]
	r.Between = s.groups(w.groups, r.Forecast, r.Shifts, w.scratch)
	return r
}
