// Package model predicts with a trained reward head: the expected rating of an
// embedded response, how much people would disagree on it, and who. It turns
// predictions into rewards, as the commands rank and serve do.
//
// A Model comes from checkpoints.Load or train.Fit. It never changes and is
// safe for concurrent use. Work is spread over GOMAXPROCS threads.
package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// ErrBadInput matches, under errors.Is, every error of this module's packages
// that the caller can fix, such as a malformed file or a wrong option. Any
// other error is a failure of the machine or the program, or a context's.
var ErrBadInput = fault.ErrBadInput

// A Model is a head for each of one or more rated attributes, with a card.
type Model struct {
	heads
	card       Card
	checksum   string
	bf16       bool
	attributes []attribute
	// groups are those that any attribute has.
	groups []string
	// weights are the attributes' in the reward, or nil. Gated says that each item scales them.
	weights []float64
	gated   bool

	// These are made when first needed. There is a scorer for each fold model, and then that of the whole.
	scorers []func() *head.Scorer
	apart   func() []*Model
}

type heads = head.Hidden[[]*head.Head]

// An attribute is one of a model's heads.
type attribute struct {
	*head.Head
	card     Card
	checksum string
	sides    [][]float64 // that bridging must satisfy
	// places has the place of each of the model's groups among this head's, or pooled.
	places []int
}

// New makes a model of trained heads, for packages train and checkpoints.
// Several heads are over one shared layer, and each has its card in card.Attributes.
func New(card Card, checksum string, each ...*head.Head) *Model {
	m := Model{card: card, checksum: checksum, gated: each[0].Gate != nil}
	if len(each) == 1 {
		m.weights, m.gated = []float64{1}, false
	} else if card.Weighing != nil {
		m.weights = seq.Map(card.Attributes, func(own Card) float64 { return card.Weighing.Weights[own.Attribute].Value })
	}
	return m.with(each)
}

// with returns a copy of m that has these heads.
func (m Model) with(each []*head.Head) *Model {
	m.heads, m.attributes, m.groups = head.Hide(each), make([]attribute, len(each)), nil
	places := map[string]int{}
	for _, name := range slices.Concat(seq.Map(each, groupsOf)...) {
		if _, known := places[name]; !known {
			places[name], m.groups = len(m.groups), append(m.groups, name)
		}
	}
	for k, h := range each {
		a := attribute{Head: h, card: m.card.Heads()[k], checksum: m.checksum, places: slices.Repeat([]int{pooled}, len(m.groups))}
		if len(each) > 1 {
			a.checksum = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(m.checksum+"/"+a.card.Attribute)))
		}
		if h.People != nil {
			a.sides = h.People.Sides()
		}
		for g, name := range groupsOf(h) {
			a.places[places[name]] = g
		}
		m.attributes[k] = a
	}
	m.scorers = seq.Of(each[0].FoldModels(), func(fold int) func() *head.Scorer {
		return sync.OnceValue(func() *head.Scorer {
			return head.NewScorer(head.Lean(seq.Map(each, func(h *head.Head) *head.Head { return h.FoldModel(fold) })), m.bf16)
		})
	})
	m.scorers = append(m.scorers, sync.OnceValue(func() *head.Scorer { return head.NewScorer(head.Lean(each), m.bf16) }))
	m.apart = sync.OnceValue(func() []*Model {
		return seq.Map(m.attributes, func(a attribute) *Model {
			return Model{card: a.card, checksum: a.checksum, bf16: m.bf16, weights: []float64{1}}.with([]*head.Head{a.Head})
		})
	})
	return &m
}

func groupsOf(h *head.Head) []string {
	return slices.Concat(h.Groups, seq.Map(h.Extras, func(e head.Extra) string { return e.Name }))
}

func (m *Model) several() bool { return len(m.attributes) > 1 }

// Heads returns a model of each attribute alone, with a checksum of its own.
// A model of one attribute returns itself.
func (m *Model) Heads() []*Model {
	if !m.several() {
		return []*Model{m}
	}
	return slices.Clone(m.apart())
}

// Attributes names those of a model that has several, and is nil for any other.
func (m *Model) Attributes() (names []string) {
	for _, own := range m.card.Attributes {
		names = append(names, own.Attribute)
	}
	return names
}

// Attribute returns the one of Heads that has a name.
func (m *Model) Attribute(name string) (*Model, error) {
	names := seq.Map(m.attributes, func(a attribute) string { return a.card.Attribute })
	if k := slices.Index(names, name); k >= 0 {
		return m.Heads()[k], nil
	}
	if names[0] == "" {
		return nil, fault.Badf("the model has one head, which has no name, and so no attribute %q", name)
	}
	return nil, fault.Badf("the model has no attribute %q: name one of %q%s", name, names, table.DidYouMean(name, names))
}

// Dim is the length of the embeddings that the model reads.
func (m *Model) Dim() int { return head.Of(m).Shared.In }

// Card describes the model. Its slices and maps must not be changed.
func (m *Model) Card() Card { return m.card }

// Checksum identifies the model: it is the one in its checkpoint.
func (m *Model) Checksum() string { return m.checksum }

// Levels are the points of an ordinal model's scale, lowest first; otherwise nil.
// Several attributes each have their own.
func (m *Model) Levels() []float64 {
	if m.several() || head.Of(m).Labels != nil {
		return nil
	}
	return slices.Clone(head.Of(m).Levels)
}

// Labels are those of a categorical model; otherwise nil.
func (m *Model) Labels() []string { return slices.Clone(head.Of(m).Labels) }

// Groups names the groups that the model was trained on, then those that
// adapters and features added.
func (m *Model) Groups() []string { return slices.Clone(m.groups) }

// WithPrecision returns a model that multiplies by the shared layer in "f32",
// the default, or "bf16". On a CPU without bf16 it stays in f32; see Precision.
func (m *Model) WithPrecision(precision string) (*Model, error) {
	if precision != "" && precision != "f32" && precision != "bf16" {
		return nil, fault.Badf("precision %q is unknown: use f32 or bf16", precision)
	}
	other := *m
	other.bf16 = precision == "bf16" && kernel.HasBF16()
	return other.with(head.All(m)), nil
}

// Precision is the precision that the model predicts in: "f32" or "bf16".
func (m *Model) Precision() string {
	if m.bf16 {
		return "bf16"
	}
	return "f32"
}
