package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// compare sets m, which args name with set, beside the model of --against. The verdicts are m's.
func (f *evalFlags) compare(c *cobra.Command, m *model.Model, set *data.Set, args []string) error {
	path := f.against
	other, err := openModel(c, path)
	if err != nil {
		return err
	}
	if other.Dim() != m.Dim() {
		return fault.Badf("%s reads embeddings of %d dimensions and %s of %d, so they cannot be compared on one DATA; run eval on each with its own embeddings",
			args[0], m.Dim(), path, other.Dim())
	}
	if err := f.input.check.addModel(c, path, other); err != nil {
		return err
	}
	if err := f.input.check.addSet(c, set); err != nil {
		return about(args[1:], err)
	}
	comparison, err := watched(c, func(ctx context.Context) (*eval.Comparison, error) { return eval.Against(ctx, m, other, set) })
	if err != nil {
		return about(args[1:], err)
	}
	result := struct {
		*eval.Comparison
		conclusion
	}{comparison, conclusion{Verdicts: eval.Unjudged("The data has no ratings or votes.")}}
	sections := describe.Against(comparison, args[0], path)
	if comparison.Ratings == 0 {
		note(c, "the data has no ratings or votes, so only the flags are compared")
		return f.finish(c, result, result.conclusion, sections)
	}
	own, err := watched(c, func(ctx context.Context) (*eval.Result, error) { return eval.Evaluate(ctx, m, set, eval.Options{}) })
	if err != nil {
		return about(args[1:], err)
	}
	result.conclusion = concluded(own)
	return f.finish(c, result, result.conclusion, sections)
}
