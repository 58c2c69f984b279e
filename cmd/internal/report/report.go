// Package report lays out a model and a data set as one page that works offline
// and is safe to pass on. What must not be shared is left out here, in Go: the
// page's scripts only draw what they are given.
package report

import (
	"cmp"
	"context"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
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
	// Audits are further sections, shown as they are.
	Audits []describe.Section

	room, cells int // stand in for listingBytes and keptCells in tests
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

	top     []promptRow // the most contested, for Markdown
	figures figures
}

// figures is what the page's scripts draw.
type figures struct {
	Scale scale `json:"scale"`
	Rated bool  `json:"rated"`
	// Seen says that the model was trained on some of the data.
	Seen bool `json:"seen"`
	// Withholds says that some group's ratings are left out, for MinGroupSize.
	Withholds    bool `json:"withholds"`
	MinGroupSize int  `json:"minGroupSize"`
	// Threshold is the predicted disagreement above which a response is contested.
	Threshold number `json:"threshold"`
	// KnowsWhere says that held-out ratings bore out the flags on dividing groups.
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
}

// A source is what every part of a report is made from.
type source struct {
	Options
	model       *model.Model
	card        model.Card
	set         *data.Set
	predictions []model.Prediction // with Groups only if keepsGroups
	prompts     []model.Prompt
	err         error // of predicting again
	ratings     int   // those that the model can be compared with
	scale       scale
	roster      *roster
}

// New reports on m and set.
func New(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Report, error) {
	m, err := agreement.WithGroupOffsets(ctx, m, set)
	if err != nil {
		return nil, err
	}
	s := &source{Options: opts, model: m, card: m.Card(), set: set}
	if err := s.predictAll(ctx); err != nil {
		return nil, err
	}
	for i := range set.Len() {
		s.ratings += len(s.scores(i))
	}
	s.scale = s.newScale()
	s.roster = s.newRoster()
	r := &Report{Title: opts.Title, Audits: opts.Audits, Card: describe.CardIn(m, s.setting())}
	r.figures = figures{
		Scale: s.scale, Rated: s.ratings > 0,
		Withholds: s.roster.small+s.roster.covering > 0, MinGroupSize: opts.MinGroupSize,
		Threshold: s.scale.round(s.card.Thresholds.Contested), KnowsWhere: s.card.Evidence.DividesGroups.Shown,
		Curve: s.card.Curve, Calibration: s.calibrations(),
	}
	if err := s.judge(ctx, r); err != nil {
		return nil, err
	}
	if err := s.list(ctx, r); err != nil {
		return nil, err
	}
	r.figures.Distances = s.distances()
	r.Omissions = append(r.Omissions, s.roster.omissions(opts.MinGroupSize)...)
	if opts.NoText {
		r.Audits = withoutText(r.Audits)
		r.Omissions = append(r.Omissions, "The text of prompts and responses is left out.")
	}
	return r, cmp.Or(s.err, ctx.Err())
}

// scores returns an item's ratings, unless the model has no scale to set them on.
func (s *source) scores(i int) []float64 {
	if head.Likelihoods[s.card.Likelihood].Traits().Votes {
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
