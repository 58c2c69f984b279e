package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/spelling"
	"pluralrm/internal/table"
	"pluralrm/model"
	"pluralrm/train"
)

func newAdaptCommand() *cobra.Command {
	in := inputFlags{onOneScale: "an adapter shifts the mean"}
	var group, path, comparisons string
	c := &cobra.Command{
		Use:   "adapt MODEL DATA... --group NAME -o ADAPTER",
		Short: "Add a group to a trained model, from a few dozen ratings",
		Long: `Adapt learns how one group's ratings or votes differ from a model's predictions,
and leaves the model unchanged. If DATA labels some ratings with that group, only
those are used. Otherwise all are. The result is an adapter: a small file to pass
as --adapter, which works with this model alone.`,
		Example: `  pluralrm adapt model.safetensors nurses.arrow --group nurses -o nurses.safetensors
  pluralrm score model.safetensors items.arrow --adapter nurses.safetensors --group nurses`,
		Args: modelAndData,
		RunE: func(c *cobra.Command, args []string) error {
			if group == "" || path == "" {
				return fault.Badf("adapt needs a name for the group and a file for the adapter: add --group NAME -o adapter.safetensors")
			}
			if err := guardOutput(path, slices.Concat(args, in.files(), []string{comparisons})...); err != nil {
				return err
			}
			m, set, err := in.loadWithModel(c, args, func(o *data.Options) { o.NoText, o.Comparisons = true, comparisons })
			if err != nil {
				return err
			}
			defer func() { _ = set.Close() }()
			if groups := set.Groups(); len(groups) > 0 && !slices.Contains(groups, group) {
				if k := slices.IndexFunc(groups, func(name string) bool { return strings.EqualFold(name, group) || spelling.Slip(name, group) }); k >= 0 {
					return fault.Badf("no rating is labelled %q, but some are labelled %q: give that as --group, or a name unlike it to fit all the ratings", group, groups[k])
				}
				note(c, "no rating is labelled %q, so all count as that group's, those labelled %q among them", group, groups[0])
			}
			adapter, err := watched(c, func(ctx context.Context) (*model.Adapter, error) { return train.Adapt(ctx, m, set, group) })
			if err = cmp.Or(c.Context().Err(), err); err != nil {
				return about(args[1:], err)
			}
			if gain := adapter.Gain; !gain.HasInterval() || gain.Low <= 0 {
				warn(c, "these ratings do not show that the adapter beats the model's prediction for everybody; more ratings would tell")
			}
			if err := checkStrict(c); err != nil {
				return err
			}
			if err := checkpoints.SaveAdapter(path, adapter); err != nil {
				return err
			}
			said := "Fitted %s to %d ratings of familiar items.\nNLL gain over the pooled head, leaving each item out: %s\nSaved %s\n"
			if len(set.Votes()) > 0 {
				said = "Fitted %s to %d votes on familiar items.\nGain in log loss over the pooled head, on votes held out: %s\nSaved %s\n"
			}
			_, err = fmt.Fprintf(c.OutOrStdout(), said,
				table.Printable(group), adapter.Ratings, describe.Figure(adapter.Gain), path)
			return err
		},
	}
	c.Flags().StringVar(&group, "group", "", "`NAME` of the new group")
	c.Flags().StringVarP(&path, "output", "o", "", "write the adapter to `FILE` (.safetensors)")
	c.Flags().StringVar(&comparisons, "comparisons", "", "for a model of votes, fit to those in a `FILE` of a, b, winner")
	in.register(c)
	return c
}
