package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/cmd/internal/describe"
	"pluralrm/eval"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// judge measures the model and gives the verdict. Figures on items that the
// model was trained on flatter it, so the card's held-out ones then stand in.
func (s *source) judge(ctx context.Context, r *Report) error {
	overlap, err := agreement.Overlap(s.model, s.set)
	if err != nil {
		return err
	}
	seen := overlap.Value
	r.figures.Seen = eval.Overlaps(overlap)
	here, err := s.measure(ctx)
	if err != nil {
		return err
	}
	if here != nil {
		r.Measured = describe.Quality(here, "")
		var length *model.LengthQuality
		if r.figures.Picks, length, err = eval.Rewards(ctx, s.model, s.set, model.Audience{}); err != nil {
			return err
		}
		here.Overlap, here.Picks, here.Length = overlap, r.figures.Picks, length
		if rewards := describe.Quality(here, "")[len(r.Measured):]; here.Picks != nil {
			r.Picks = rewards
		} else {
			r.Measured = append(r.Measured, rewards...)
		}
	}
	var basis *model.Quality
	switch held := s.redact(s.card.HeldOut); {
	case held != nil && (here == nil || r.figures.Seen):
		basis, r.figures.HeldOut = new(*held), true
		r.Source = fmt.Sprintf("Measured on %s held out in training.", describe.Count(held.Items, "response"))
		// How groups differ is a fact about the ratings, whatever the model has seen.
		if here != nil && here.Groups != nil {
			basis.Groups = new(*cmp.Or(held.Groups, &model.GroupQuality{}))
			basis.Groups.BetweenShare, basis.Groups.Sample = here.Groups.BetweenShare, here.Groups.Sample
		}
	case here != nil:
		basis, r.Source = new(*here), "Measured on this data."
		if here.Groups == nil && held != nil && held.Groups != nil {
			basis.Groups, r.figures.HeldOut = held.Groups, true
			r.Source = "Measured on this data, but for the groups, which were measured in training."
		}
	}
	if basis != nil {
		r.Source += " Ranges are 95% intervals."
	}
	s.basis, r.Verdict, r.figures.Groups = basis, describe.Verdict(basis), s.groupRows(basis)
	r.figures.KnowsWhere = basis != nil && describe.KnowsWhere(basis.Groups)
	if r.figures.HeldOut {
		r.Measured = withoutRulings(r.Measured)
	} else {
		r.Card = withoutRulings(r.Card)
	}
	r.figures.WorstServed = -1
	if basis != nil && basis.Groups != nil {
		r.figures.WorstServed = s.roster.find(basis.Groups.WorstServed)
	}
	r.Warnings = append(s.warnings(r, seen), s.card.Warnings...)
	return nil
}

// withoutRulings drops from figures that the verdict does not go by what they
// conclude of groups: who is worst served, and whether the model knows where they
// differ. The report gives one answer to each.
func withoutRulings(sections []describe.Section) []describe.Section {
	for k, s := range sections {
		if at := slices.IndexFunc(s.Rows, func(row []string) bool { return len(row) > 0 && row[0] == describe.WorstServed }); at >= 0 {
			sections[k].Sentences, sections[k].Rows = nil, slices.Delete(s.Rows, at, at+1)
		}
	}
	return slices.DeleteFunc(sections, func(s describe.Section) bool {
		return len(s.Header) > 0 && s.Header[0] == "group" && slices.Contains(s.Header, "NLL")
	})
}

// measure returns the model's quality on the data, or nil without ratings or votes.
func (s *source) measure(ctx context.Context) (q *model.Quality, err error) {
	if s.ratings+len(s.set.Votes()) == 0 {
		return nil, nil
	}
	if s.keepsGroups() {
		q, err = eval.Stream(ctx, s.model, s.set, func(add func(int, model.Prediction)) error {
			for i, p := range s.predictions {
				add(i, p)
			}
			return nil
		})
	} else {
		q, err = eval.Model(ctx, s.model, s.set)
	}
	if err == nil && q.Groups != nil {
		q.Groups.Groups = s.groupErrors()
	}
	return s.redact(q), err
}

func (s *source) redact(q *model.Quality) *model.Quality {
	return describe.Setting{Withheld: s.roster.withheld}.Redact(q)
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
	case s.card.HeldOut != nil:
		warnings = append(warnings, overlap+". The verdict therefore uses held-out figures, but the fit shown below it is too good.")
	default:
		warnings = append(warnings, overlap+", and nothing was held out. Every figure here is better than it would be on new data, so the verdict cannot say yes.")
	}
	unfamiliar := seq.Count(s.predictions, func(p model.Prediction) bool { return p.Unfamiliar })
	if share := float64(unfamiliar) / float64(s.set.Len()); share > 0.1 {
		warnings = append(warnings, fmt.Sprintf("%.0f%% of these embeddings are unlike the training ones, and predictions for them mean little. "+
			"Check that they come from the same backbone, with the same pooling and normalisation.", 100*share))
	}
	return warnings
}
