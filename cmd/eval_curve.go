package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
	"pluralrm/train"
)

// learningCurve refits m's pooled head on parts of set. Each fit sizes its
// recipe to its own data, as a later run on more data would.
func (f *evalFlags) learningCurve(c *cobra.Command, m *model.Model, set *data.Set, paths []string) error {
	card := m.Card()
	votes := len(set.Votes()) > 0
	if card.Likelihood == head.KindComparisons && !votes {
		return fault.Badf("this model was trained on votes: give it votes, with --comparisons FILE")
	}
	opts := train.Options{
		Seed: card.Recipe.Seed, Precision: card.Recipe.Precision, LowerIsBetter: card.LowerIsBetter,
		NoGroups: true, NoAnnotators: true, BalanceGroups: card.Recipe.BalanceGroups && len(set.Groups()) > 1,
	}
	if !votes {
		opts.Preset = card.Recipe.Preset
	}
	if card.Labels != nil {
		opts.Likelihood = card.Likelihood
	}
	curve, err := watched(c, func(ctx context.Context) (*eval.LearningCurve, error) {
		return eval.Learning(ctx, set, func(ctx context.Context, part *data.Set) (*model.Model, error) { return train.Fit(ctx, part, opts) })
	})
	switch {
	case err != nil:
		return about(paths, err)
	case f.json:
		return printJSON(c.OutOrStdout(), map[string]any{"learning_curve": curve})
	}
	return describe.Text(c.OutOrStdout(), describe.LearningCurve(curve))
}
