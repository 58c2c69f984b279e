package cmd

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/contested"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type contestedFlags struct {
	input       inputFlags
	output      outputFlags
	opts        contested.Options
	comparisons string
}

var contestedOrders = []string{contested.ByDisagreement, contested.ByGroups, contested.ByViewpoint, contested.ByExcess}

func newContestedCommand() *cobra.Command {
	var f contestedFlags
	c := &cobra.Command{
		Use:   "contested MODEL [DATA...]",
		Short: "List the prompts on which annotators are expected to disagree",
		Long: `Contested lists the prompts that the model flags as contested, starting with the
highest disagreement. Without DATA, it lists the model's own training prompts.

  disagreement     the standard deviation among annotators, as the root mean
                   square over the prompt's responses
  basis            whether that is predicted, observed in ratings, or blended
  contested_by     whether groups or individuals differ, or unknown
  between_groups   the standard deviation of the groups' predicted means
  lowest, highest  the groups predicted to be furthest apart on this prompt
  viewpoint        the part of disagreement that differing views explain

--by chooses another order:
  between-groups  by between_groups_item, which leaves out how much higher some
                  groups rate everything. For observed gaps, run inspect DATA -o FILE.
  viewpoint       by viewpoint, which tells a clash of views from noise
  excess          by the disagreement beyond what is usual at that mean rating and
                  for those annotators. This needs DATA.

With votes, disagreement is the standard deviation of a vote, from 0 to about 0.5,
and a prompt is flagged if its votes split more evenly than 3 to 1.`,
		Example: `  pluralrm contested model.safetensors
  pluralrm contested model.safetensors items.arrow --top 20
  pluralrm contested model.safetensors items.arrow --by between-groups -o divided.csv`,
		Args: needs(1, "a model", "model.safetensors"),
		RunE: f.run,
	}
	c.Flags().BoolVar(&f.opts.All, "all", false, "list every prompt of DATA, flagged or not; also allow an order of --by that held-out data did not confirm")
	c.Flags().StringVar(&f.opts.By, "by", "disagreement", "`FIGURE` to order by: disagreement; or between-groups, viewpoint or excess, which rank all prompts")
	c.Flags().IntVar(&f.opts.Top, "top", 0, "list only the first `N`")
	c.Flags().IntVar(&f.opts.MinGroupSize, "min-group-size", model.DefaultMinGroupSize, "compare and name only groups of at least `N` people")
	c.Flags().StringVar(&f.comparisons, "comparisons", "", "order by how far the pairwise votes in a `FILE` of a, b, winner are split")
	f.output.register(c)
	f.input.register(c)
	completeWith(c, "by", contestedOrders...)
	return c
}

func (f *contestedFlags) run(c *cobra.Command, args []string) error {
	if err := f.check(len(args) > 1); err != nil {
		return err
	}
	m, err := loadModel(c, args[0], "", &f.input.check)
	if err != nil {
		return err
	}
	if err := f.opts.Check(m); err != nil {
		return about(args[:1], err)
	}
	out, err := f.output.open(c, slices.Concat(args, f.input.files(), []string{f.comparisons})...)
	if err != nil {
		return err
	}
	defer out.Abort()
	var set *data.Set
	if len(args) > 1 {
		if set, err = f.input.loadFor(c, m, args[1:], func(o *data.Options) { o.Comparisons = f.comparisons }); err != nil {
			return err
		}
		defer func() { _ = set.Close() }()
	}
	f.opts.ForReading = out.format == sink.Terminal
	f.opts.Note, f.opts.Warn = func(format string, args ...any) { note(c, format, args...) }, func(text string) { warn(c, text) }
	cols, err := watched(c, func(ctx context.Context) ([]table.Column, error) {
		cols, unfamiliar, err := contested.Table(ctx, m, set, f.opts)
		warnIfUnfamiliar(c, unfamiliar)
		return cols, err
	})
	if err != nil {
		return about(args[min(1, len(args)-1):], err)
	}
	if err := out.Write(cols...); err != nil {
		return err
	}
	return out.Commit()
}

func (f *contestedFlags) check(withData bool) error {
	o := &f.opts
	switch o.Votes = f.comparisons != ""; {
	case !slices.Contains(contestedOrders, o.By):
		return fault.Badf("--by %q is not one of %s", o.By, strings.Join(contestedOrders, ", "))
	case o.By == contested.ByExcess && !withData:
		return fault.Badf("--by excess needs DATA: give it after the model")
	case o.Votes && (!withData || o.By == contested.ByExcess):
		return fault.Badf("--comparisons needs the items as DATA after the model, and does not go with --by excess")
	case o.Top < 0:
		return fault.Badf("--top must be 1 or more")
	case o.MinGroupSize < 1:
		return fault.Badf("--min-group-size must be 1 or more")
	}
	return nil
}
