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
// measure a part on, the card's held-out figures stand in.
func (s *source) judge(ctx context.Context) (err error) {
	if s.here, err = s.measure(ctx); err != nil {
		return err
	}
	var ratings *model.Quality
	if s.here == nil {
		if ratings, err = s.ofRatings(ctx); err != nil {
			return err
		}
	}
	var source []string
	switch held := s.setting().Redact(s.card.HeldOut); {
	case s.here != nil:
		s.basis, source = new(*s.here), []string{"Measured on this data."}
		if s.here.Groups == nil && held != nil && held.Groups != nil {
			s.basis.Groups, source = held.Groups, append(source, "The groups were measured in training.")
		}
		if s.here.Junk == nil && held != nil && held.Junk != nil {
			s.basis.Junk, source = held.Junk, append(source, "Junk was tried in training.")
		}
	case held != nil:
		s.basis, source = new(*held), []string{fmt.Sprintf("Measured in training, on %s.", describe.Count(held.Items, "held-out response"))}
		if ratings != nil && ratings.Groups != nil {
			s.basis.Groups = new(*cmp.Or(held.Groups, ratings.Groups))
			s.basis.Groups.BetweenShare, s.basis.Groups.Sample = ratings.Groups.BetweenShare, ratings.Groups.Sample
		}
	}
	if s.basis != nil {
		s.Source = strings.Join(slices.Concat(source, describe.TrainedOn(s.basis), []string{"Ranges in brackets are 95% intervals."}), " ")
		s.Figures.KnowsWhere = describe.KnowsWhere(s.basis.Groups)
	}
	s.verdicts = eval.Judge(s.basis)
	for _, a := range s.Audits { // an audit tries more kinds of junk, and a search
		if a.Junk != nil && a.Junk.Value != model.Unknown && s.verdicts.ResistsJunk.Value != model.No {
			s.verdicts.ResistsJunk = *a.Junk
		}
	}
	s.Verdict = describe.Verdict(s.verdicts, s.basis, ratings)
	if n := s.trained.LeftOut(); n > 0 {
		s.Omissions = append(s.Omissions, fmt.Sprintf("The checks of the model leave out %s that it was trained on and has no cross-validated prediction for. "+
			"The lists show the model's scores for them.", describe.Count(n, "response")))
	}
	if unfamiliar := seq.Count(s.predictions, func(p model.Prediction) bool { return p.Unfamiliar }); 10*unfamiliar > s.set.Len() {
		s.Warnings = []string{fmt.Sprintf("%d%% of these embeddings are unlike the training ones, so for them the page shows how the model behaves out of distribution.", 100*unfamiliar/s.set.Len())}
	}
	s.Warnings = append(s.Warnings, s.card.Warnings...)
	return nil
}

// measure returns the model's quality on the data, or nil unless an item with a
// held-out prediction has ratings or votes.
func (s *source) measure(ctx context.Context) (*model.Quality, error) {
	held := s.set.Subset(s.trained.HeldOut())
	if !agreement.Judged(held) || s.votesOnly() && len(held.Votes()) == 0 {
		return nil, nil
	}
	result, err := eval.Evaluate(ctx, s.model, s.set, eval.Options{})
	if err != nil {
		return nil, err
	}
	if result.Groups != nil {
		result.Groups.Groups = s.groupErrors()
	}
	return s.setting().Redact(result.Quality), nil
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

func (s *source) picksView(context.Context) error {
	if s.here == nil || s.here.Picks == nil {
		return nil
	}
	s.Figures.Picks = s.here.Picks
	sections := slices.Concat(describe.Picks(s.here.Picks), describe.Length(s.here.Length))
	rules := sections[0]
	s.Views = append(s.Views, view{
		Name: "picks", Tab: "Ranking rules", Question: rules.Title, Answer: rules.Sentences,
		Method: []string{"A rule turns the predictions for a response into one reward; give it to rank, serve or export as --by RULE. " +
			"Another rule is recommended over mean if the people whom a pick serves worst gain from it beyond chance, and gain more than the majority loses."},
		Blocks: []describe.Section{{Title: "The rules", Header: rules.Header, Rows: rules.Rows}}, Details: sections[1:],
	})
	return nil
}

// cardView leaves the groups' figures to their own view, so that the page gives one answer about them.
func (s *source) cardView(context.Context) error {
	in := s.setting()
	in.NoGroupFigures = true
	card, d := describe.CardIn(s.model, in), s.card.Data
	trained := fmt.Sprintf("It was trained on %s to %s.", describe.Count(d.Items-d.Unrated, "response"), describe.Count(d.Prompts, "prompt"))
	s.Views = append(s.Views, view{Name: "card", Tab: "Model card", Question: "What is this model?", Answer: []string{card[0].Sentences[0], trained}, Blocks: card})
	card[0].Sentences = card[0].Sentences[1:]
	return nil
}
