package cmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/audit"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/elicit"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
)

type elicitFlags struct {
	input  inputFlags
	extra  audienceFlags
	sheet  outputFlags
	opts   elicit.Options
	files  []string
	inline []string
	prior  []string
	json   bool
}

func newElicitCommand() *cobra.Command {
	var f elicitFlags
	c := &cobra.Command{
		Use:   "elicit MODEL DATA...",
		Short: "Learn in few questions which group somebody resembles",
		Long: `Elicit picks the items of DATA whose ratings would say most about which of the
model's groups a person, or a panel, resembles. Given their answers, it prints
the posterior as a --mix for score and rank, what is still uncertain, and what
to ask next. Call it again with all the answers so far.

If DATA has ratings with annotators and groups, they measure how far people
differ from their own group, and so how much an answer can prove.`,
		Example: `  pluralrm elicit model.safetensors items.arrow -o sheet.csv
  pluralrm elicit model.safetensors items.arrow --answers sheet.csv
  pluralrm elicit model.safetensors items.arrow --answer p012-3=5 --answer p140-1=2 --questions 1
  pluralrm elicit model.safetensors items.arrow --answers sheet.csv --json | jq -r .mix`,
		Args: modelAndData,
		RunE: f.run,
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.IntVarP(&f.opts.Questions, "questions", "n", 5, "choose `N` questions, to be asked together")
	flags.StringArrayVar(&f.files, "answers", nil, "take answers from a `FILE` of id, score[, annotator] (repeatable)")
	flags.StringArrayVar(&f.inline, "answer", nil, "take one answer: `ID=RATING` (repeatable)")
	flags.StringArrayVar(&f.prior, "prior", nil, "start from these `WEIGHTS`, such as KR=0.7,US=0.3 (default: every group alike)")
	flags.StringVarP(&f.sheet.path, "output", "o", "", "also write the questions, with an empty score column, to `FILE` (.csv, .jsonl, .arrow or .parquet)")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.Var(optionalFloat{&f.opts.Leniency}, "leniency", "the `SHARE` of a rating's variance that is its rater's on every item (default: measured on DATA, or assumed)")
	flags.Var(optionalFloat{&f.opts.Taste}, "taste", "how far a person lies from their group, as a `RATIO`: at 1, as far as groups lie from the average (default: likewise)")
	flags.StringArrayVar(&f.extra.adapters, "adapter", nil, "add the group of an adapter `FILE` made by adapt (repeatable)")
	flags.StringVar(&f.extra.features, "group-features", "", "add the groups that a `FILE` of features describes")
	f.input.register(c)
	return c
}

func (f *elicitFlags) check(inputs []string) (err error) {
	switch {
	case f.opts.Questions < 0 || f.opts.Questions > 200:
		return fault.Badf("--questions must be from 0 to 200")
	case !within(f.opts.Leniency, 0, 1):
		return fault.Badf("--leniency must be from 0 to 1")
	case !within(f.opts.Taste, 0, 100):
		return fault.Badf("--taste must be from 0 to 100")
	case f.sheet.path != "" && f.sheet.toStdout():
		return fault.Badf("-o needs a file, since the result goes to stdout; --json has the questions too")
	}
	if f.opts.Prior, err = (&audienceFlags{mix: f.prior}).weights(); err != nil {
		return fmt.Errorf("--prior is written as --mix is: %w", err)
	}
	if f.sheet.path == "" {
		return nil
	}
	return guardOutput(f.sheet.path, inputs...)
}

func (f *elicitFlags) run(c *cobra.Command, args []string) error {
	inputs := slices.Concat(args, f.input.files(), f.extra.files(), f.files)
	if err := f.check(inputs); err != nil {
		return err
	}
	var opts data.Options
	f.input.onOneScale = "elicit asks for ratings"
	m, set, err := f.input.loadWithModel(c, args, func(o *data.Options) { opts = *o })
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if m, err = f.extra.extend(c, m); err != nil {
		return err
	}
	trained, err := overlap.Find(c.Context(), head.Of(m), set)
	if err != nil {
		return about(args[1:], err)
	}
	predictions, warnings, err := audit.Predict(c.Context(), m, set, trained.Folds)
	if err != nil {
		return about(args[1:], err)
	}
	pool, err := elicit.NewPool(m, set, predictions)
	if err != nil {
		return about(args[:1], err)
	}
	pool.IgnoreRatings(func(item int) bool { return trained.Folds[item] == head.NoFold })
	answers, err := pool.Answers(c.Context(), f.files, opts, f.inline)
	if err != nil {
		return err
	}
	result, err := pool.Elicit(c.Context(), answers, warnings, f.opts)
	if err != nil {
		return err
	}
	if err := checkStrict(c, result.Warnings...); err != nil {
		return err
	}
	if f.sheet.path != "" {
		if err := f.sheet.writeTable(c, inputs, result.Sheet()...); err != nil {
			return err
		}
	}
	defer warn(c, result.Warnings...)
	if f.json {
		return printJSON(c.OutOrStdout(), result)
	}
	return describe.Text(c.OutOrStdout(), result.Sections)
}
