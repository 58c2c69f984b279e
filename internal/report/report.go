// Package report lays out a model and a data set as one page that works offline
// and is safe to pass on. What must not be shared is left out here, in Go: the
// page's scripts only draw what they are given.
package report

import (
	"context"
	"fmt"
	"math"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/describe"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// DefaultMinGroupSize is the usual Options.MinGroupSize.
const DefaultMinGroupSize = 5

// Options says what a report holds.
type Options struct {
	Title string
	// MinGroupSize is the fewest people whose ratings are shown as a group's.
	MinGroupSize int
	// NoText leaves out prompts and responses.
	NoText bool
	// Audits are further sections, shown as they are.
	Audits []describe.Section

	room int // stands in for listingBytes in tests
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
	KnowsWhere  bool          `json:"knowsWhere"`
	Groups      []groupRow    `json:"groups"`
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
	predictions []model.Prediction
	ratings     int // those that the model can be compared with
	scale       scale
	roster      *roster
}

// New reports on m and set.
func New(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Report, error) {
	predictions, err := eval.Predict(ctx, m, set)
	if err != nil {
		return nil, err
	}
	s := &source{Options: opts, model: m, card: m.Card(), set: set, predictions: predictions}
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
	if err := s.judge(r); err != nil {
		return nil, err
	}
	if err := s.list(ctx, r); err != nil {
		return nil, err
	}
	r.figures.Distances = s.distances()
	r.Omissions = append(r.Omissions, s.roster.omissions(opts.MinGroupSize)...)
	if opts.NoText {
		r.Omissions = append(r.Omissions, "The text of prompts and responses is left out.")
	}
	return r, ctx.Err()
}

// scores returns an item's ratings, unless the model has no scale to set them on.
func (s *source) scores(i int) []float64 {
	if s.card.Likelihood == head.KindComparisons {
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

// judge measures the model and gives the verdict. Figures on items that the
// model was trained on flatter it, so the card's held-out ones then stand in.
func (s *source) judge(r *Report) error {
	seen, err := s.seenShare()
	if err != nil {
		return err
	}
	r.figures.Seen = seen > 0.01
	var here *model.Quality
	if r.figures.Rated || len(s.set.Votes()) > 0 {
		if here, err = eval.Predictions(s.model, s.set, s.predictions); err != nil {
			return err
		}
		here = s.setting().Redact(here)
		if here.Groups != nil {
			here.Groups.Groups = s.groupErrors()
		}
		r.Measured = describe.Quality(here, "")
	}
	basis := here
	r.Source = "Measured on this data."
	if r.figures.HeldOut = s.card.HeldOut != nil && (here == nil || r.figures.Seen); r.figures.HeldOut {
		basis = s.setting().Redact(s.card.HeldOut)
		r.Source = fmt.Sprintf("Measured on %s held out in training.", describe.Count(basis.Items, "response"))
	}
	if basis == nil {
		r.Source = ""
	} else {
		r.Source += " Ranges are 95% intervals."
		// How groups differ is a fact about the ratings, whatever the model has seen.
		if r.figures.HeldOut && here != nil && here.Groups != nil {
			if basis.Groups == nil {
				basis = new(*basis)
				basis.Groups = &model.GroupQuality{}
			}
			basis.Groups.BetweenShare = here.Groups.BetweenShare
		}
	}
	r.Verdict = describe.Verdict(basis)
	r.figures.Groups = s.groupRows(basis)
	r.Warnings = append(s.warnings(r, seen), s.card.Warnings...)
	return nil
}

func (s *source) warnings(r *Report, seen float64) []string {
	var warnings []string
	overlap := fmt.Sprintf("This data overlaps the training data: the model was trained on %.0f%% of these responses", 100*seen)
	switch measured := r.Measured != nil; {
	case math.IsNaN(seen):
		warnings = append(warnings, "These responses are too few to tell whether the model was trained on them. If it was, it looks better on them than it is.")
	case !r.figures.Seen:
	case !measured:
		warnings = append(warnings, overlap+".")
	case r.figures.HeldOut:
		warnings = append(warnings, overlap+". The verdict therefore uses held-out figures, but the fit shown below it is too good.")
	default:
		warnings = append(warnings, overlap+", and nothing was held out. Every figure here, the verdict's too, is better than it would be on new data.")
	}
	unfamiliar := 0
	for i := range s.predictions {
		if s.predictions[i].Unfamiliar {
			unfamiliar++
		}
	}
	if share := float64(unfamiliar) / float64(s.set.Len()); share > 0.1 {
		warnings = append(warnings, fmt.Sprintf("%.0f%% of these embeddings are unlike the training ones, and predictions for them mean little. "+
			"Check that they come from the same backbone, with the same pooling and normalisation.", 100*share))
	}
	return warnings
}

// seenShare estimates the share of the items that the model was trained on. It
// is NaN if the model's sample of its training items says nothing of any.
func (s *source) seenShare() (float64, error) {
	trained, x := model.PartsOf(s.model).Head, make([]float32, s.set.Dim())
	answers := map[bool]float64{}
	for i := range s.set.Len() {
		if err := s.set.Embedding(x, i); err != nil {
			return 0, err
		}
		if saw, known := trained.Saw(x); known {
			answers[saw]++
		}
	}
	return answers[true] / (answers[true] + answers[false]), nil
}
