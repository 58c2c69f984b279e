package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type annotatorsFlags struct {
	input             inputFlags
	output            outputFlags
	comparisons, jury string
}

func newAnnotatorsCommand() *cobra.Command {
	var f annotatorsFlags
	c := &cobra.Command{
		Use:   "annotators [MODEL] DATA...",
		Short: "Say who disagrees, and how each annotator differs from the rest",
		Long: `Annotators estimates how each person rates, and writes a row for each:

  n       the number of items that they judged
  offset  how much higher than others they rate everything
  slope   how much more of the scale they use: 0 is typical, -1 ignores the item
  noise   the standard deviation of their ratings around what is expected of them
  axis_1  their position, in standard deviations, on an axis of viewpoint: a
          direction in which people differ on which items they rate higher
  camp    their cluster of like-minded people, where 1 is the largest; null if
          there are no separate clusters
  mark    constant (always the same answer), careless, or minority (a consistent
          but uncommon view)

Axes and camps appear only if held-out ratings confirm them. Columns that end in
_se are standard errors.

Without MODEL, no embeddings are needed. With MODEL, the table is also a jury file:
keep some of its rows, and give it to score or rank as --jury to predict for those
people. They need not be the people that the model was trained on.

With --likelihood categorical, the ratings are unordered labels. Each person then gets
their agreement with the others, and kappa, which is that agreement beyond chance.`,
		Example: `  pluralrm annotators ratings.csv
  pluralrm annotators model.safetensors items.arrow --annotators people.csv -o jury.csv
  pluralrm annotators model.safetensors items.arrow --comparisons votes.csv`,
		RunE: func(c *cobra.Command, args []string) error {
			if f.jury != "" && len(args) == 0 {
				return f.showJury(c)
			}
			if f.jury != "" {
				return fault.Badf("--jury shows how a jury file is read, and takes no MODEL or DATA")
			}
			if err := needs(1, "data", "ratings.csv")(c, args); err != nil {
				return err
			}
			return f.run(c, args)
		},
	}
	f.output.register(c)
	c.Flags().StringVar(&f.comparisons, "comparisons", "", "use pairwise votes, from a `FILE` with the columns a, b, winner and annotator")
	c.Flags().StringVar(&f.jury, "jury", "", "check a jury `FILE` that you edited, and show it as it is read")
	f.input.register(c)
	f.input.registerLikelihood(c)
	c.Flags().Lookup("annotators").Usage = "add each person's traits from a `FILE` with a row for each annotator"
	return c
}

func (f *annotatorsFlags) run(c *cobra.Command, args []string) error {
	out, err := f.output.open(c, slices.Concat(args, f.input.files(), []string{f.comparisons})...)
	if err != nil {
		return err
	}
	defer out.Abort()
	m, set, paths, err := f.load(c, args)
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if m == nil && len(set.Classes()) > 0 {
		if len(set.Annotators()) == 0 {
			return about(paths, fault.Badf("the labels name no annotators: name their column with --column annotator=NAME"))
		}
		if err := out.Write(annotators.LabellerColumns(set)...); err != nil {
			return err
		}
		return out.Commit()
	}
	all, err := watched(c, func(ctx context.Context) ([]*annotators.Estimates, error) {
		return annotators.EstimateEach(ctx, m, set)
	})
	if err != nil {
		return about(args[:len(args)-len(paths)+1], err)
	}
	forReading := out.format == sink.Terminal
	if err := out.Write(annotators.Columns(all, forReading)...); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	// The sentences follow a table for reading, or stand alone when the rows went to a file.
	w := c.ErrOrStderr()
	if forReading || !f.output.toStdout() {
		w = c.OutOrStdout()
	}
	if forReading {
		fmt.Fprintln(w)
	}
	item := func(row int) string {
		text := strings.Join(strings.Fields(cmp.Or(set.Response(row), set.Prompt(row))), " ")
		return strings.TrimSpace(set.ID(row).String() + "  " + table.Cut(table.Printable(text), 72))
	}
	var sections []describe.Section
	for _, one := range all {
		own, rated, prefix := m, set, ""
		if m != nil && m.Attributes() != nil {
			own, _ = m.Attribute(one.People[0].Attribute)
			rated, prefix = set.Attribute(one.People[0].Attribute), one.People[0].Attribute+": "
		}
		var said []describe.Section
		for k, ends := range one.Axes {
			said = append(said, crowd.DescribeEnds(k, ends, rated, 3, item))
		}
		for _, s := range append(said, describe.Annotators(one, own)) {
			s.Title = prefix + s.Title
			sections = append(sections, s)
		}
	}
	return describe.Text(w, sections)
}

func (f *annotatorsFlags) showJury(c *cobra.Command) error {
	read := featureOptions(c)
	read.Stdin = c.InOrStdin()
	seats, err := annotators.ReadSeats(c.Context(), nil, f.jury, read)
	if err != nil {
		return err
	}
	return f.output.writeTable(c, []string{f.jury}, annotators.SeatColumns(seats)...)
}

// load reads [MODEL] DATA..., and returns the paths of DATA too.
func (f *annotatorsFlags) load(c *cobra.Command, args []string) (*model.Model, *data.Set, []string, error) {
	withModel := isCheckpoint(args[0])
	adjust := func(o *data.Options) {
		o.NoEmbeddings, o.Comparisons, o.Traits = !withModel, f.comparisons, f.input.Annotators != ""
	}
	if !withModel {
		set, err := f.input.load(c, args, adjust)
		return nil, set, args, err
	}
	if err := modelAndData(c, args); err != nil {
		return nil, nil, nil, err
	}
	m, set, err := f.input.loadWithModel(c, args, adjust)
	return m, set, args[1:], err
}
