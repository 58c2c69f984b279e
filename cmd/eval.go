package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/base/fault"
	"pluralrm/model"
)

func newEvalCommand() *cobra.Command {
	var in inputFlags
	var extra audienceFlags
	var comparisons, against, overall string
	var asJSON bool
	c := &cobra.Command{
		Use:   "eval MODEL DATA...",
		Short: "Measure a model on ratings or votes, beside a constant",
		Long: `Eval compares a model's predictions with the ratings or votes in DATA. The
constant predicts the training ratings' mean and deviation for every item.
Intervals are 95% intervals over prompts, and for groups over annotators too.

Where prompts have several rated candidates, it measures the picks of each rule
of rank. Where there is text, it says how far the reward follows length.

With --jury the predictions are the jury's, against all of DATA's ratings. The
error for individuals is then that on the jurors' own, as the file places them.

With --against it compares two models instead: their paired differences, overall
and for each group, and the items whose contested flag differs.`,
		Example: `  pluralrm eval model.safetensors test.arrow
  pluralrm eval model.safetensors test.arrow --json | jq .nll.value
  pluralrm eval new.safetensors test.arrow --against old.safetensors
  pluralrm eval model.safetensors items.arrow --comparisons votes.csv`,
		Args: modelAndData,
		RunE: func(c *cobra.Command, args []string) error {
			m, err := extra.load(c, args[0], "", &in.check)
			if err != nil {
				return err
			}
			in.recall(m)
			switch several := m.Attributes() != nil; {
			case against != "" && (several || m.Labels() != nil):
				return fault.Badf("--against compares heads of one rated attribute: for a model of several, add --attribute NAME")
			case several && extra.jury != "":
				return fault.Badf("a jury is placed on one attribute: name it with --attribute, one of %q", m.Attributes())
			case several:
				return evalAttributes(c, &in, m, args[1:], overall, comparisons, asJSON)
			case overall != "":
				return fault.Badf("--overall measures the weighted reward of a model of several attributes, and this is one head: use --column score=%s", overall)
			}
			set, err := in.load(c, args[1:], func(o *data.Options) { o.Comparisons = comparisons })
			if err != nil {
				return err
			}
			defer func() { _ = set.Close() }()
			jury, err := extra.loadJury(c, m)
			if err != nil {
				return err
			}
			if against != "" && jury != nil {
				return fault.Badf("--against compares two models, and a --jury belongs to one; run eval on each with its own jury")
			}
			if against != "" {
				return evalAgainst(c, &in, m, set, args, against, asJSON)
			}
			q, err := watched(c, func(ctx context.Context) (*model.Quality, error) { return evaluate(ctx, m, set, jury) })
			if err != nil {
				return about(args[1:], err)
			}
			if q.Overlap.Value > 0.01 {
				warn(c, fmt.Sprintf("%.0f%% of these items were in the training data, so the figures are too good; inspect MODEL has the held-out ones", 100*q.Overlap.Value))
			}
			if jury != nil && jury.Outsiders(set.Annotators()) > 0 {
				note(c, "%d of the %d annotators are not in the jury, and the fit counts their judgements too; --where leaves them out",
					jury.Outsiders(set.Annotators()), len(set.Annotators()))
			}
			warnIfUnfamiliar(c, q.Unfamiliar)
			if asJSON {
				return printJSON(c.OutOrStdout(), q)
			}
			return describe.Text(c.OutOrStdout(), describe.Quality(q, ""))
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	c.Flags().StringVar(&against, "against", "", "compare with the `MODEL` of another run")
	c.Flags().StringVar(&comparisons, "comparisons", "", "measure on the pairwise votes in a `FILE` of a, b, winner")
	c.Flags().StringArrayVar(&extra.adapters, "adapter", nil, "measure the group of an adapter `FILE` too (repeatable)")
	c.Flags().StringVar(&extra.features, "group-features", "", "measure the groups that a `FILE` of features describes too")
	c.Flags().StringVar(&extra.jury, "jury", "", "measure the predictions for the people in a `FILE` made by annotators MODEL")
	c.Flags().StringVar(&overall, "overall", "", "measure the picks of several attributes' weighted reward by the rating in this `COLUMN`")
	registerWeights(c)
	in.register(c)
	return c
}

// evaluate adds to a model's quality what its reward does.
func evaluate(ctx context.Context, m *model.Model, set *data.Set, jury *scoring.Jury) (q *model.Quality, err error) {
	var audience model.Audience
	if jury == nil {
		q, err = eval.Model(ctx, m, set)
	} else {
		jurors, weights := jury.Members(set.Annotators())
		audience = jury.Audience
		if q, err = eval.ForJury(ctx, m, set, jurors, weights); err == nil {
			q.Groups = nil // they would be set beside the jury under the name of the pooled head
		}
	}
	if err == nil {
		q.Picks, q.Length, err = eval.Rewards(ctx, m, set, audience)
	}
	return q, err
}
