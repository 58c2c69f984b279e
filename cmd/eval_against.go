package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// evalAgainst compares m, which args name with set, and the model at path.
func evalAgainst(c *cobra.Command, in *inputFlags, m *model.Model, set *data.Set, args []string, path string, asJSON bool) error {
	other, err := openModel(c, path)
	if err != nil {
		return err
	}
	if other.Dim() != m.Dim() {
		return fault.Badf("%s reads embeddings of %d dimensions and %s of %d, so they cannot be compared on one DATA; run eval on each with its own embeddings",
			args[0], m.Dim(), path, other.Dim())
	}
	if err := in.check.addModel(c, path, other); err != nil {
		return err
	}
	comparison, err := watched(c, func(ctx context.Context) (*eval.Comparison, error) { return eval.Against(ctx, m, other, set) })
	if err != nil {
		return about(args[1:], err)
	}
	if comparison.Ratings == 0 {
		note(c, "the data has no ratings or votes, so only the flags are compared")
	}
	for k, own := range []*model.Model{m, other} {
		overlap, err := agreement.Overlap(own, set)
		if err != nil {
			return err
		}
		if overlap.Value > 0.01 && comparison.Ratings > 0 {
			warn(c, fmt.Sprintf("%s was trained on %.0f%% of these items, which favours whichever model memorised more; compare on data that neither saw",
				[]string{args[0], path}[k], 100*overlap.Value))
		}
	}
	if asJSON {
		return printJSON(c.OutOrStdout(), comparison)
	}
	return describe.Text(c.OutOrStdout(), describe.Against(comparison, args[0], path))
}
