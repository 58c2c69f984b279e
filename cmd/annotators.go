package cmd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/spelling"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type annotatorsFlags struct {
	input       inputFlags
	output      outputFlags
	comparisons string
}

func newAnnotatorsCommand() *cobra.Command {
	var f annotatorsFlags
	c := &cobra.Command{
		Use:   "annotators [MODEL] DATA...",
		Short: "Say who disagrees: each person's habits, viewpoint and camp",
		Long: `Annotators places each person from their ratings or votes. Without MODEL it needs
no embeddings. With MODEL its rows are a jury for that model: filter them, or add
a weight column, and give the file to --jury. The people need not be those that
the model was trained on.

  n        the items that they judged
  offset   how much higher than others they rate
  slope    how much more of the scale they use: 0 is typical, -1 ignores the item
  noise    the standard deviation of their ratings around what is expected of them
  axis_1   their place on each axis of viewpoint that held-out ratings bear out
  camp     from 1, the largest; null unless camps fit better than one cloud
  mark     constant (one answer to everything), careless, or a consistent minority

Each figure has a standard error, in a column that ends in _se.

With --likelihood categorical the ratings are unordered labels. Each person then gets
their agreement with the others, and kappa, which is that agreement beyond chance.`,
		Example: `  pluralrm annotators ratings.csv
  pluralrm annotators model.safetensors items.arrow --annotators people.csv -o jury.csv
  pluralrm annotators model.safetensors items.arrow --comparisons votes.csv`,
		Args: needs(1, "data", "ratings.csv"),
		RunE: f.run,
	}
	f.output.register(c)
	c.Flags().StringVar(&f.comparisons, "comparisons", "", "place people by the pairwise votes in a `FILE` of a, b, winner, annotator")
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
		if err := out.Write(labellerColumns(set)...); err != nil {
			return err
		}
		return out.Commit()
	}
	all, err := watched(c, func(ctx context.Context) (*eval.Annotators, error) { return eval.PlaceAnnotators(ctx, m, set) })
	if err != nil {
		return about(args[:len(args)-len(paths)+1], err)
	}
	forReading := out.format == sink.Terminal
	if err := out.Write(juryColumns(all, set, m, forReading)...); err != nil {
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
	return describe.Text(w, describe.Annotators(all, m, func(row int) string {
		text := strings.Join(strings.Fields(cmp.Or(set.Response(row), set.Prompt(row))), " ")
		return strings.TrimSpace(set.ID(row).String() + "  " + table.Cut(table.Printable(text), 72))
	}))
}

// load reads [MODEL] DATA..., and returns the paths of DATA too.
func (f *annotatorsFlags) load(c *cobra.Command, args []string) (*model.Model, *data.Set, []string, error) {
	withModel := isCheckpoint(args[0])
	adjust := func(o *data.Options) {
		o.NoEmbeddings, o.Comparisons, o.Traits = !withModel, f.comparisons, f.input.annotators != ""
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

// juryColumns lays people out as a jury file or, for reading, without what only a program needs.
func juryColumns(all *eval.Annotators, set *data.Set, m *model.Model, forReading bool) []table.Column {
	type person = *eval.Annotator
	ps := all.People
	cols := []table.Column{
		table.Texts("annotator", each(ps, func(p person) string { return p.Annotator })),
		table.Ints("n", each(ps, func(p person) int { return p.Items })),
	}
	var errors []table.Column
	figure := func(name string, get func(*model.Juror) float64) {
		cols = append(cols, table.Floats(name, each(ps, func(p person) float64 { return get(&p.Juror) })))
		errors = append(errors, table.Floats(name+"_se", each(ps, func(p person) float64 { return get(&p.Errors) })))
	}
	figure("offset", func(j *model.Juror) float64 { return j.Offset })
	figure("slope", func(j *model.Juror) float64 { return j.Slope })
	figure("noise", func(j *model.Juror) float64 { return j.Noise })
	for k := range all.Axes {
		figure(fmt.Sprint("axis_", k+1), func(j *model.Juror) float64 { return j.Axes[k] })
	}
	cols = append(cols,
		table.Ints("camp", each(ps, func(p person) int { return p.Camp })).WithNulls(each(ps, func(p person) bool { return p.Camp == 0 })),
		table.OptionalTexts("mark", each(ps, func(p person) string { return p.Mark })))
	if !forReading {
		cols = append(append(cols, errors...), table.Floats("camp_probability", each(ps, func(p person) float64 { return cmp.Or(p.CampProbability, math.NaN()) })))
		if m != nil {
			cols = append(cols, table.Texts("model", slices.Repeat([]string{m.Checksum()}, len(ps))))
		}
	}
	return withTraits(set, cols)
}

// withTraits adds a column for each trait of the annotators.
func withTraits(set *data.Set, cols []table.Column) []table.Column {
	for _, trait := range set.Traits() {
		// A trait must not pass for a column that --jury reads.
		name := trait.Name
		for spelling.MeansWeight(name) || strings.EqualFold(name, "model") || strings.HasPrefix(strings.ToLower(name), "axis_") ||
			slices.ContainsFunc(cols, func(c table.Column) bool { return strings.EqualFold(c.Name, name) }) {
			name = "trait_" + name
		}
		column := table.OptionalTexts(name, trait.Values)
		if trait.Numbers != nil {
			column = table.Floats(name, trait.Numbers)
		}
		cols = append(cols, column)
	}
	return cols
}
