package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// judge measures the model and gives the verdict. Where the data has nothing to
// measure it on, the card's held-out figures stand in.
func (s *source) judge(ctx context.Context, r *Report) error {
	here, err := s.measure(ctx)
	if err != nil {
		return err
	}
	if here != nil {
		r.Measured = describe.Quality(here, "")
		result, err := eval.Evaluate(ctx, s.model, s.set, eval.Options{})
		if err != nil {
			return err
		}
		r.figures.Picks, here.Picks, here.Length, here.Junk = result.Picks, result.Picks, result.Length, result.Junk
		if rewards := describe.Quality(here, "")[len(r.Measured):]; here.Picks != nil {
			r.Picks = rewards
		} else {
			r.Measured = append(r.Measured, rewards...)
		}
	}
	var basis, ratings *model.Quality
	if here == nil {
		if ratings, err = s.ofRatings(ctx); err != nil {
			return err
		}
	}
	switch held := s.redact(s.card.HeldOut); {
	case held != nil && here == nil:
		basis, r.figures.HeldOut = new(*held), true
		r.Source = fmt.Sprintf("Measured on %s held out in training.", describe.Count(held.Items, "response"))
		if ratings != nil && ratings.Groups != nil {
			basis.Groups = new(*cmp.Or(held.Groups, ratings.Groups))
			basis.Groups.BetweenShare, basis.Groups.Sample = ratings.Groups.BetweenShare, ratings.Groups.Sample
		}
	case here != nil:
		basis, r.Source = new(*here), "Measured on this data."
		if here.Groups == nil && held != nil && held.Groups != nil {
			basis.Groups, r.figures.HeldOut = held.Groups, true
			r.Source = "Measured on this data, but for the groups, which were measured in training."
		}
	}
	if basis != nil {
		r.Source = strings.Join(slices.Concat([]string{r.Source}, describe.TrainedOn(basis), []string{"Ranges are 95% intervals."}), " ")
	}
	if n := s.trained.LeftOut(); n > 0 {
		r.Omissions = append(r.Omissions, fmt.Sprintf("The checks of the model leave out %s that it was trained on and has no cross-validated prediction for. "+
			"The lists show the model's scores for them.", describe.Count(n, "response")))
	}
	s.basis, r.Verdict, r.figures.Groups = basis, describe.Verdict(basis, ratings), s.groupRows(basis)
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
	r.Warnings = append(s.warnings(), s.card.Warnings...)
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

// measure returns the model's quality on the data, or nil unless an item with a
// held-out prediction has ratings or votes.
func (s *source) measure(ctx context.Context) (q *model.Quality, err error) {
	held := s.set.Subset(s.trained.HeldOut())
	if !agreement.Judged(held) || s.votesOnly() && len(held.Votes()) == 0 {
		return nil, nil
	}
	if s.keepsGroups() && s.trained.CrossValidated()+s.trained.LeftOut() == 0 {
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

// ofRatings returns how groups differ, which is a fact about the ratings whatever the
// model has seen, and no figure of the model. It is nil without ratings or votes.
func (s *source) ofRatings(ctx context.Context) (*model.Quality, error) {
	if s.ratings+len(s.set.Votes()) == 0 {
		return nil, nil
	}
	q, err := eval.Stream(ctx, s.model, s.set, func(add func(int, model.Prediction)) error {
		return s.model.PredictEach(ctx, s.set, nil, add)
	})
	if err != nil || q.Groups == nil {
		return &model.Quality{}, err
	}
	none := agreement.Undefined("the model was trained on these items")
	return &model.Quality{Groups: &model.GroupQuality{BetweenShare: q.Groups.BetweenShare, P: q.Groups.P, Sample: q.Groups.Sample, Gain: none, Where: none}}, nil
}

func (s *source) redact(q *model.Quality) *model.Quality {
	return describe.Setting{Withheld: s.roster.withheld}.Redact(q)
}

func (s *source) warnings() (warnings []string) {
	unfamiliar := seq.Count(s.predictions, func(p model.Prediction) bool { return p.Unfamiliar })
	if share := float64(unfamiliar) / float64(s.set.Len()); share > 0.1 {
		warnings = append(warnings, fmt.Sprintf("%.0f%% of these embeddings are unlike the training ones, so for them the page shows how the model behaves out of distribution.", 100*share))
	}
	return warnings
}
