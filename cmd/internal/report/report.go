// Package report lays out a model and a data set as one page that works offline
// and is safe to pass on. What must not be shared is left out here, in Go: the
// page's scripts only draw what they are given.
package report

import (
	"cmp"
	"context"
	"slices"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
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
	// ListBytes bounds the lists of prompts, of all attributes together. Zero is DefaultListBytes.
	ListBytes int
	// ScaleEnds names the lowest rating and the highest, by attribute. The key "" stands for any.
	ScaleEnds map[string][2]string
	Audits    []Audit

	cells int // stands in for keptCells in tests
}

// A Report is ready to be written.
type Report struct {
	Title, Headline string
	// Warnings say what not to trust, and Omissions what the file leaves out.
	Warnings, Omissions []string

	pages      []*page
	attributes *attributesView // nil with one page
}

// A page is all that is shown of one attribute.
type page struct {
	Attribute string
	// Counts sizes the data, and Headline says how much of it people disagree on.
	Counts, Headline string
	// Source says what Verdict was measured on.
	Source              string
	Verdict             []describe.Finding
	Warnings, Omissions []string
	Views               []view
	NamesPeople         bool
	Figures             figures
}

// A view asks one question, and answers it before all else.
type view struct {
	Name, Tab, Question string
	// The first sentence of Answer is stressed. Method is folded away, as Details are.
	Answer, Method  []string
	Blocks, Details []describe.Section
	// drawn has, for Markdown, the tables that the page's scripts make themselves.
	drawn []describe.Section
}

// figures is what the page's scripts draw.
type figures struct {
	Attribute string `json:"attribute"`
	Scale     scale  `json:"scale"`
	Rated     bool   `json:"rated"`
	// Withholds says that some group's ratings are left out, for MinGroupSize.
	Withholds    bool `json:"withholds"`
	MinGroupSize int  `json:"minGroupSize"`
	// Threshold is the predicted disagreement above which a response is contested, if any can be.
	Threshold number `json:"threshold"`
	// KnowsWhere is what the verdict says: that the model knows on which items groups differ.
	KnowsWhere  bool          `json:"knowsWhere"`
	Groups      []groupRow    `json:"groups"`
	Served      string        `json:"served"` // which group is served worst
	Distances   *distanceMap  `json:"distances"`
	Scatter     []point       `json:"scatter"`
	Calibration []calibration `json:"calibration"`
	Curve       []model.Epoch `json:"curve"`
	Listing     listing       `json:"listing"`

	People *peopleView        `json:"people"`
	Themes []themeTable       `json:"themes"`
	Picks  *model.PickQuality `json:"picks"`
	// Neighbours and Quotes go by item, as responseRow.Item numbers them.
	Neighbours map[int][][2]number `json:"neighbours"`
	Quotes     map[int]quote       `json:"quotes"`
}

// A source is what every part of a page is made from.
type source struct {
	Options
	*page
	model       *model.Model
	card        model.Card
	set         *data.Set
	predictions []model.Prediction // cross-validated where they can be, and with Groups only within keptCells
	trained     overlap.Items
	prompts     []model.Prompt
	err         error // of predicting again
	ratings     int   // those that the model can be compared with
	scale       scale
	roster      *roster
	here, basis *model.Quality // on this data, and what the verdict goes by; either may be nil
	verdicts    model.Verdicts
	people      *annotators.Estimates
	camps       []camp
	rowOf       map[string]int // in the listing, by prompt id
	listed      []bool         // by item
}

// New reports on m and set, with a page for each attribute if they have several.
func New(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Report, error) {
	r := &Report{Title: opts.Title}
	if m.Attributes() != nil {
		r.attributes = &attributesView{Items: map[int][][3]number{}}
	}
	opts.ListBytes = cmp.Or(opts.ListBytes, DefaultListBytes) / len(m.Heads())
	for _, own := range m.Heads() {
		s, err := newPage(ctx, own, cmp.Or(set.Attribute(own.Card().Attribute), set), opts)
		if err != nil {
			return nil, err
		}
		r.add(s)
	}
	if r.Headline = r.pages[0].Headline; r.attributes != nil {
		compared := r.attributes.finish(m.Card())
		for _, p := range r.pages {
			p.Views = slices.Insert(p.Views, 1, compared)
		}
		r.Headline = compared.Answer[0]
	}
	return r, nil
}

func (r *Report) add(s *source) {
	prefix := ""
	if r.pages = append(r.pages, s.page); r.attributes != nil {
		r.attributes.add(s)
		prefix = s.Attribute + ": "
	}
	r.Warnings = append(r.Warnings, seq.Map(s.Warnings, func(text string) string { return prefix + text })...)
	for _, text := range s.Omissions {
		if !slices.Contains(r.Omissions, text) {
			r.Omissions = append(r.Omissions, text)
		}
	}
}

func newPage(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*source, error) {
	m, err := eval.WithGroupOffsets(ctx, m, set)
	if err != nil {
		return nil, err
	}
	s := &source{Options: opts, page: &page{Attribute: m.Card().Attribute}, model: m, card: m.Card(), set: set}
	if err := s.predictAll(ctx); err != nil {
		return nil, err
	}
	for i := range set.Len() {
		s.ratings += len(s.scores(i))
	}
	s.scale, s.roster = s.newScale(), s.newRoster()
	s.Figures = figures{
		Attribute: s.Attribute, Scale: s.scale, Rated: s.ratings > 0, Withholds: s.roster.hidden > 0, MinGroupSize: opts.MinGroupSize,
		Threshold: s.scale.round(s.card.Thresholds.Contested), Curve: s.card.Curve, Quotes: map[int]quote{}, Scatter: s.scatter(),
	}
	if s.card.Thresholds.Withheld {
		s.Figures.Threshold = unknown
	}
	// After the first two, each step adds a view if the data has what it needs.
	for _, step := range []func(context.Context) error{
		s.judge, s.estimatePeople, s.promptsView, s.peopleView, s.groupsView, s.whyView, s.picksView, s.checksView, s.auditsView, s.cardView,
	} {
		if err := cmp.Or(step(ctx), s.err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	s.Omissions = append(s.Omissions, s.roster.omissions(opts.MinGroupSize)...)
	return s, nil
}

func (s *source) votesOnly() bool { return head.Likelihoods[s.card.Likelihood].Traits().Votes }

// scores returns an item's ratings, unless the model has no scale to set them on.
func (s *source) scores(i int) []float64 {
	if s.votesOnly() {
		return nil
	}
	return s.set.Scores(i)
}
