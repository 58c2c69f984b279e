package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// fromVotes lists the prompts by how far their voters split. Those with no votes of their own come last.
func (l *promptList) fromVotes(c *cobra.Command, m *model.Model, set *data.Set) error {
	splits, err := watched(c, func(ctx context.Context) ([]eval.Split, error) { return eval.Splits(ctx, m, set) })
	all, predicted := l.prompts, map[string]model.Prompt{}
	for _, p := range l.prompts {
		predicted[p.ID] = p
	}
	l.prompts = seq.Map(splits, func(s eval.Split) model.Prompt {
		p := predicted[s.PromptID]
		delete(predicted, s.PromptID)
		p.Disagreement, p.Predicted, p.Observed, p.Ratings, p.Contested, p.ContestedBy = s.Blended, s.Predicted, s.Observed, s.Votes, s.Contested, ""
		if p.Basis = model.Predicted; s.Observed != nil {
			p.Basis = model.Blended
		}
		return p
	})
	for _, p := range all {
		if _, unvoted := predicted[p.ID]; unvoted {
			l.prompts = append(l.prompts, model.Prompt{ID: p.ID, Items: p.Items, Basis: model.Predicted})
		}
	}
	return err
}
