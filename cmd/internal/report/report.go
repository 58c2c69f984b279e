// Package report lays out a model and a data set as one page that works offline
// and is safe to pass on. What must not be shared is left out here, in Go: the
// page's scripts only draw what they are given.
package report

import (
	"cmp"
	"context"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// DefaultMinGroupSize is the usual Options.MinGroupSize.
const DefaultMinGroupSize = model.DefaultMinGroupSize

// Options says what a report holds.
type Options struct {
	Title string
	// MinGroupSize is the fewest people whose ratings are shown as a group's.
	MinGroupSize int
	// NoText leaves out prompts and responses.
	NoText bool
	// AnnotatorIDs names the dots of the map, which is then not coloured by groups or traits.
	AnnotatorIDs bool
	// ListBytes bounds the list of prompts. Zero is DefaultListBytes.
	ListBytes int
	// Attributes has each attribute of the checkpoint whose card is Whole, where
	// the report's model is one of several.
	Attributes []*Attribute
	Whole      model.Card
	// Audits are further sections, shown as they are.
	Audits []describe.Section

	cells int // stands in for keptCells in tests
}

// A Report is ready to be written.
type Report struct {
	Title string
	// Counts sizes the data, and Headline says how much of it is contested.
	Counts, Headline string
	// Ranking says how the prompts are ordered and flagged.
	Ranking string
	// Source says what Verdict was measured on.
	Source  string
	Verdict []describe.Finding
	// Warnings say what not to trust, and Omissions what the page leaves out.
	Warnings, Omissions []string
	// Measured is the model's quality on the data, if that has ratings or votes.
	Measured, Audits, Card []describe.Section
	// People is empty, and the rest are nil, where the data has no part in them.
	People                              describe.Section
	Traits, Glossary, Picks, Attributes []describe.Section

	top         []promptRow // the most contested, for Markdown
	figures     figures
	namesPeople bool
}

// figures is what the page's scripts draw.
type figures struct {
	Scale scale `json:"scale"`
	Rated bool  `json:"rated"`
	// Withholds says that some group's ratings are left out, for MinGroupSize.
	Withholds    bool `json:"withholds"`
	MinGroupSize int  `json:"minGroupSize"`
	// Threshold is the predicted disagreement above which a response is contested, unless flags are Withheld.
	Threshold number `json:"threshold"`
	Withheld  bool   `json:"withheld,omitempty"`
	// KnowsWhere is what the verdict says: that the model knows on which items groups differ.
	KnowsWhere bool       `json:"knowsWhere"`
	Groups     []groupRow `json:"groups"`
	// WorstServed is the row of Groups that eval names so, or -1.
	WorstServed int           `json:"worstServed"`
	HeldOut     bool          `json:"heldOut"` // whether the groups' errors are the card's
	Distances   []distanceMap `json:"distances"`
	Scatter     scatter       `json:"scatter"`
	Calibration []calibration `json:"calibration"`
	Curve       []model.Epoch `json:"curve"`
	Listing     listing       `json:"listing"`

	People     *peopleView        `json:"people"`
	Glossary   *glossary          `json:"glossary"`
	Picks      *model.PickQuality `json:"picks"`
	Attributes *attributesView    `json:"attributes"`
	// Neighbours and Quotes go by item, as responseRow.Item numbers them.
	Neighbours map[int][][2]number `json:"neighbours"`
	Quotes     map[int]quote       `json:"quotes"`
}

// A source is what every part of a report is made from.
type source struct {
	Options
	model       *model.Model
	card        model.Card
	set         *data.Set
	predictions []model.Prediction // cross-validated where they can be, and with Groups only if keepsGroups
	trained     overlap.Items
	prompts     []model.Prompt
	err         error // of predicting again
	ratings     int   // those that the model can be compared with
	scale       scale
	roster      *roster
	basis       *model.Quality // what the verdict goes by, or nil
	people      *annotators.Estimates
	camps       []camp
}

// New reports on m and set.
func New(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Report, error) {
	s, r, err := measured(ctx, m, set, opts)
	if err != nil {
		return nil, err
	}
	if err := s.placePeople(ctx); err != nil {
		return nil, err
	}
	if err := s.describePeople(ctx, r); err != nil {
		return nil, err
	}
	if err := s.list(ctx, r); err != nil {
		return nil, err
	}
	s.compareAttributes(r)
	r.figures.Distances, r.figures.Calibration = s.distances(), s.calibrations()
	r.Omissions = append(r.Omissions, s.roster.omissions(opts.MinGroupSize)...)
	if opts.NoText {
		r.Audits = withoutText(r.Audits)
		r.Omissions = append(r.Omissions, "The text of prompts and responses is left out, and with it the terms and topics.")
	}
	if opts.AnnotatorIDs && r.figures.People != nil {
		r.Omissions = append(r.Omissions, "The map names its annotators, so it is not coloured by their groups or traits.")
	}
	return r, cmp.Or(s.err, ctx.Err())
}

// measured returns a report as far as its verdict.
func measured(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*source, *Report, error) {
	m, err := eval.WithGroupOffsets(ctx, m, set)
	if err != nil {
		return nil, nil, err
	}
	s := &source{Options: opts, model: m, card: m.Card(), set: set}
	if err := s.predictAll(ctx); err != nil {
		return nil, nil, err
	}
	for i := range set.Len() {
		s.ratings += len(s.scores(i))
	}
	s.scale = s.newScale()
	s.roster = s.newRoster()
	r := &Report{Title: opts.Title, Audits: opts.Audits, Card: describe.CardIn(m, s.setting()), namesPeople: opts.AnnotatorIDs}
	r.figures = figures{
		Scale: s.scale, Rated: s.ratings > 0,
		Withholds: s.roster.small+s.roster.covering > 0, MinGroupSize: opts.MinGroupSize,
		Withheld: s.card.Thresholds.Withheld, Threshold: s.scale.round(s.card.Thresholds.Contested), Curve: s.card.Curve, Quotes: map[int]quote{},
	}
	return s, r, s.judge(ctx, r)
}

func (s *source) votesOnly() bool { return head.Likelihoods[s.card.Likelihood].Traits().Votes }

// scores returns an item's ratings, unless the model has no scale to set them on.
func (s *source) scores(i int) []float64 {
	if s.votesOnly() {
		return nil
	}
	return s.set.Scores(i)
}

func (s *source) setting() describe.Setting {
	in := describe.Setting{Withheld: s.roster.withheld, Groups: map[string]int{}, Languages: map[string]int{}}
	for _, g := range s.roster.groups {
		if g.ratings > 0 {
			in.Groups[g.name] = g.ratings
		}
	}
	for i := range s.set.Len() {
		if language := s.set.Language(i); language != "" {
			in.Languages[language]++
		}
	}
	return in
}
