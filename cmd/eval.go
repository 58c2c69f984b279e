package cmd

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

type evalFlags struct {
	input                         inputFlags
	audience                      audienceFlags
	comparisons, against, overall string
	require                       requirements
	json, curve                   bool
}

func newEvalCommand() *cobra.Command {
	var f evalFlags
	c := &cobra.Command{
		Use:   "eval MODEL DATA...",
		Short: "Measure a model on ratings or votes, and say what it is fit for",
		Long: `Eval compares a model's predictions with the ratings or votes in DATA, and with a
constant baseline that predicts the same for every item. If prompts have several
rated responses, it measures how well each rule of rank --by picks among them. If
there is text, it says how much the reward depends on length. It ends with the four
verdicts of train, which --require turns into an exit code.

DATA may include training items. Their predictions are cross-validated, or they are
left out, so no figure comes from a network that saw the item.

With --jury, it compares the predictions for those people with all of DATA's
ratings. The error for individual annotators is then measured on the jury alone.

With --against, it compares two models instead: their paired differences, overall
and for each group, and the items that only one of them flags as contested.

With --learning-curve, it trains up to twenty new models on parts of DATA, usually
the training data, and forecasts what twice the items or ratings would gain.`,
		Example: `  pluralrm eval model.safetensors test.arrow
  pluralrm eval model.safetensors test.arrow --json | jq .nll.value
  pluralrm eval model.safetensors test.arrow --require predicts,picks
  pluralrm eval new.safetensors test.arrow --against old.safetensors
  pluralrm eval model.safetensors train.arrow --learning-curve
  pluralrm eval model.safetensors items.arrow --comparisons votes.csv`,
		Args: modelAndData,
		RunE: f.run,
	}
	flags := c.Flags()
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	f.require.register(c)
	flags.StringVar(&f.against, "against", "", "compare with the `MODEL` of another run")
	flags.BoolVar(&f.curve, "learning-curve", false, "train again on parts of DATA, and forecast what more items or more ratings would gain")
	flags.StringVar(&f.comparisons, "comparisons", "", "measure on the pairwise votes in a `FILE` of a, b, winner")
	flags.StringArrayVar(&f.audience.adapters, "adapter", nil, "measure the group of an adapter `FILE` too (repeatable)")
	flags.StringVar(&f.audience.features, "group-features", "", "measure the groups that a `FILE` of features describes too")
	flags.StringVar(&f.audience.jury, "jury", "", "measure the predictions for the people in a `FILE` made by annotators MODEL")
	flags.StringVar(&f.overall, "overall", "", "check the weighted reward of several attributes against the overall rating in this `COLUMN`")
	registerWeights(c)
	f.input.register(c)
	for _, name := range []string{"require", "against", "jury", "adapter", "group-features"} {
		c.MarkFlagsMutuallyExclusive("learning-curve", name)
	}
	return c
}

func (f *evalFlags) run(c *cobra.Command, args []string) error {
	if err := f.require.check(c); err != nil {
		return err
	}
	m, err := f.audience.load(c, args[0], "", &f.input.check)
	if err != nil {
		return err
	}
	switch several := m.Attributes() != nil; {
	case f.against != "" && m.Labels() != nil:
		return fault.Badf("--against compares predicted ratings or votes, and this model predicts labels: run eval on each model")
	case several && (f.against != "" || f.curve):
		return fault.Badf("--against and --learning-curve give figures in one attribute's units: name it with --attribute, one of %q", m.Attributes())
	case !several && f.overall != "":
		return fault.Badf("--overall measures the weighted reward of a model of several attributes, and this is one head: use --column score=%s", f.overall)
	case f.curve: // it refits, and m predicts nothing
		f.input.check.models = nil
	}
	set, err := f.input.loadFor(c, m, args[1:], func(o *data.Options) {
		if o.Comparisons = f.comparisons; f.overall != "" && !slices.Contains(o.Attributes, f.overall) {
			o.Attributes = append(o.Attributes, f.overall)
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if f.curve {
		return f.learningCurve(c, m, set, args[1:])
	}
	jury, err := f.audience.loadJury(c, m)
	switch {
	case err != nil:
		return err
	case f.against != "" && jury != nil:
		return fault.Badf("--against compares two models, and a --jury belongs to one; run eval on each with its own jury")
	case f.against != "":
		return f.compare(c, m, set, args)
	}
	opts := eval.Options{Overall: f.overall}
	if jury != nil {
		var outsiders int
		names := annotators.Names(set)
		if opts.Jurors, opts.JurorWeights, outsiders = jury.Members(names); outsiders > 0 {
			note(c, "%d of the %d annotators are not in the jury, and the fit counts their judgements too; --where leaves them out", outsiders, len(names))
		}
	}
	result, err := watched(c, func(ctx context.Context) (*eval.Result, error) { return eval.Evaluate(ctx, m, set, opts) })
	if err != nil {
		return about(args[1:], err)
	}
	end := concluded(result)
	return f.finish(c, struct {
		*eval.Result
		warning.List
	}{result, end.List}, end, describe.Result(m.Attributes(), result))
}

// A conclusion ends eval's result.
type conclusion struct {
	Verdicts model.Verdicts `json:"verdicts"`
	warning.List
}

func concluded(r *eval.Result) conclusion {
	end, unfamiliar := conclusion{Verdicts: r.Verdicts}, 0.0
	for _, own := range append(slices.Collect(maps.Values(r.Attributes)), r) {
		if own.Quality != nil {
			unfamiliar = max(unfamiliar, own.Unfamiliar)
		}
	}
	addIfUnfamiliar(&end.List, unfamiliar)
	return end
}

// finish prints a result, which holds the conclusion, and applies --require.
func (f *evalFlags) finish(c *cobra.Command, result any, end conclusion, sections []describe.Section) (err error) {
	if err := checkStrict(c, end.Warnings...); err != nil {
		return err
	}
	warn(c, end.Warnings...)
	if f.json {
		err = printJSON(c.OutOrStdout(), result)
	} else {
		err = describe.Text(c.OutOrStdout(), append(sections, describe.Verdicts(end.Verdicts)...))
	}
	return cmp.Or(f.require.met(end.Verdicts), err) // a closed pipe must not pass for success
}
