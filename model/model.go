// Package model predicts with a trained reward head: the expected rating of an
// embedded response, how much people would disagree on it, and who.
//
// A Model comes from checkpoints.Load or train.Fit. It never changes and is
// safe for concurrent use. Work is spread over GOMAXPROCS threads.
package model

import (
	"slices"
	"sync"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// ErrBadInput matches, under errors.Is, every error of this module's packages
// that the caller can mend, such as a malformed file or a wrong option. Any
// other error is a failure of the machine or the program, or a context's.
var ErrBadInput = fault.ErrBadInput

// A Model is a trained head with its thresholds and its card.
type Model struct {
	head     *head.Head
	card     Card
	checksum string
	extras   []head.Extra
	bf16     bool
	sides    [][]float64 // that bridging must satisfy
	scorer   func() *head.Scorer
	// foldScorers has one for each fold model.
	foldScorers []func() *head.Scorer

	// The rest is for a model of several attributes. ownGroups has the place of
	// each of allGroups in each attribute.
	attributes []*Model
	weights    []float64
	gate       [][]float64
	allGroups  []string
	ownGroups  [][]int
}

// Parts is what a Model is made of.
//
// Deprecated: it serves pluralrm's own commands, and its Head and Extras
// are internal types that change. Use a Model's methods.
type Parts struct {
	Head *head.Head
	Card Card
	// Extras are the groups that adapters and features added.
	Extras []head.Extra
	// Checksum is that of the model's checkpoint.
	Checksum string
}

// Model assembles the parts.
func (p Parts) Model() *Model {
	return Model{head: p.Head, card: p.Card, extras: p.Extras, checksum: p.Checksum}.withAttributes()
}

// PartsOf takes a model apart. The parts must not be changed.
//
// Deprecated: it serves pluralrm's own commands.
func PartsOf(m *Model) Parts {
	return Parts{Head: m.head, Card: m.card, Extras: m.extras, Checksum: m.checksum}
}

// repacked returns a copy that packs its weights when it first predicts.
func (m Model) repacked() *Model {
	if m.head != nil && m.head.People != nil {
		m.sides = m.head.People.Sides()
	}
	m.joinGroups()
	m.scorer, m.foldScorers = sync.OnceValue(func() *head.Scorer { return m.newScorer(m.head) }), nil
	for fold := 0; m.head != nil && fold < m.head.FoldModels(); fold++ {
		m.foldScorers = append(m.foldScorers, sync.OnceValue(func() *head.Scorer { return m.newScorer(m.head.FoldModel(fold)) }))
	}
	return &m
}

// newScorer packs m's head, or one of its fold models.
func (m *Model) newScorer(h *head.Head) *head.Scorer {
	in := func(extras []head.Extra, h *head.Head) []head.Extra {
		return seq.Map(extras, func(e head.Extra) head.Extra { return e.In(h) })
	}
	s := head.NewScorer(h, in(m.extras, h), m.bf16)
	for k, own := range m.attributes {
		s.AddAttribute(in(own.extras, h.Attributes[k]))
	}
	return s
}

// InFold returns m as it predicts without the training items of a fold. For a
// number that is no fold's it returns m.
//
// Deprecated: it serves pluralrm's own commands. Package eval cross-validates by itself.
func InFold(m *Model, fold int) *Model {
	if fold < 0 || fold >= len(m.foldScorers) {
		return m
	}
	with := *m
	with.scorer = m.foldScorers[fold]
	return &with
}

// Dim is the length of the embeddings that the model reads.
func (m *Model) Dim() int { return m.head.Shared.In }

// Card describes the model. Its slices and maps must not be changed.
func (m *Model) Card() Card { return m.card }

// Checksum identifies the model: it is the one in its checkpoint.
func (m *Model) Checksum() string { return m.checksum }

// Levels are the points of an ordinal model's scale, lowest first; otherwise nil.
func (m *Model) Levels() []float64 {
	if m.head.Labels != nil {
		return nil
	}
	return slices.Clone(m.head.Levels)
}

// Labels are those of a categorical model; otherwise nil.
func (m *Model) Labels() []string { return slices.Clone(m.head.Labels) }

// Groups names the groups that the model was trained on, then those that
// adapters and features added.
func (m *Model) Groups() []string {
	names := slices.Concat(m.head.Groups, m.allGroups)
	for _, extra := range m.extras {
		names = append(names, extra.Name)
	}
	return names
}

// WithPrecision returns a model that multiplies by the shared layer in "f32",
// the default, or "bf16". On a CPU without bf16 it stays in f32; see Precision.
func (m *Model) WithPrecision(precision string) (*Model, error) {
	if precision != "" && precision != "f32" && precision != "bf16" {
		return nil, fault.Badf("precision %q is unknown: use f32 or bf16", precision)
	}
	with := *m
	with.bf16 = precision == "bf16" && kernel.HasBF16()
	return with.eachAttribute(func(own *Model) (*Model, error) { return own.WithPrecision(precision) })
}

// Precision is the precision that the model predicts in: "f32" or "bf16".
func (m *Model) Precision() string {
	if m.bf16 {
		return "bf16"
	}
	return "f32"
}
