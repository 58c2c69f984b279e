package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
)

func newEvalCommand() *cobra.Command {
	var in inputFlags
	var extra audienceFlags
	var comparisons string
	var asJSON bool
	c := &cobra.Command{
		Use:   "eval MODEL DATA...",
		Short: "Measure a model on ratings or votes, beside a constant",
		Long: `Eval compares a model's predictions with the ratings or votes in DATA. The
constant predicts the training ratings' mean and deviation for every item.
Intervals are 95% intervals from a bootstrap over prompts.`,
		Example: `  pluralrm eval model.safetensors test.arrow
  pluralrm eval model.safetensors test.arrow --json | jq .nll.value
  pluralrm eval model.safetensors items.arrow --comparisons votes.csv`,
		Args: modelAndData,
		RunE: func(c *cobra.Command, args []string) error {
			m, set, err := in.loadWithModel(c, args, func(o *data.Options) { o.NoText, o.Comparisons = true, comparisons })
			if err != nil {
				return err
			}
			defer func() { _ = set.Close() }()
			if m, err = extra.extend(m); err != nil {
				return err
			}
			q, err := eval.Model(c.Context(), m, set)
			if err != nil {
				return about(args[1:], err)
			}
			if q.Overlap.Value > 0.01 {
				warn(c, fmt.Sprintf("%.0f%% of these items were in the training data, so the figures are too good; inspect MODEL has the held-out ones", 100*q.Overlap.Value))
			}
			warnIfUnfamiliar(c, q.Unfamiliar)
			if asJSON {
				return printJSON(c.OutOrStdout(), q)
			}
			return describe.Text(c.OutOrStdout(), describe.Quality(q, ""))
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	c.Flags().StringVar(&comparisons, "comparisons", "", "measure on the pairwise votes in a `FILE` of a, b, winner")
	c.Flags().StringArrayVar(&extra.adapters, "adapter", nil, "measure the group of an adapter `FILE` too (repeatable)")
	c.Flags().StringVar(&extra.features, "group-features", "", "measure the groups that a `FILE` of features describes too")
	in.register(c)
	return c
}
