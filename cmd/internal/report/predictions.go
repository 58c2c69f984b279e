package report

import (
	"cmp"
	"context"

	"pluralrm/data/overlap"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// keptCells bounds the items times groups whose predictions are held at once.
const keptCells = 1 << 20

// predictAll fills predictions, and tallies the prompts.
func (s *source) predictAll(ctx context.Context) (err error) {
	if s.trained, err = overlap.Find(ctx, head.Of(s.model), s.set); err != nil {
		return err
	}
	tally, keep := s.model.Tally().NamingGroupsOf(s.MinGroupSize), s.set.Len()*len(s.model.Groups()) <= cmp.Or(s.cells, keptCells)
	s.predictions = make([]model.Prediction, s.set.Len())
	err = s.model.PredictEach(ctx, s.set, s.trained.Folds, func(i int, p model.Prediction) {
		if tally.Add(s.set.PromptID(i).String(), p, s.scores(i)); !keep {
			p.Groups = nil
		}
		s.predictions[i] = p
	})
	s.prompts = tally.Prompts()
	return err
}

// withGroups returns an item's whole prediction, made anew if its groups were not kept.
func (s *source) withGroups(i int) model.Prediction {
	if s.predictions[i].Groups != nil || len(s.roster.groups) == 0 || s.card.GroupOffsets == nil {
		return s.predictions[i]
	}
	var again model.Prediction
	err := s.model.PredictEach(context.Background(), s.set.Subset([]int{i}), s.trained.Folds[i:i+1], func(_ int, p model.Prediction) { again = p })
	if err != nil {
		s.err = err
		return model.Prediction{Groups: make([]model.GroupPrediction, len(s.model.Groups()))}
	}
	return again
}
