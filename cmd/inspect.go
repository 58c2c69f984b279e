package cmd

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/inspect"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/safetensors"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/model"
)

func newInspectCommand() *cobra.Command {
	var in inputFlags
	var out outputFlags
	var comparisons string
	var asJSON, traits bool
	c := &cobra.Command{
		Use:   "inspect {DATA... | MODEL}",
		Short: "Show how far annotators agree, or describe a trained model",
		Long: `Inspect DATA describes ratings, and needs no embeddings and no model. It prints
what was read, how far annotators agree, who is far from the rest, and the items
whose ratings are most divided.

If the ratings have groups, -o writes a test for each prompt of whether the groups
differ on it. With --traits, it instead tests each column of --annotators, such as
age or country, against the ratings.

Inspect MODEL prints the model card: what the model was trained on, how it was
trained, and how well it did on held-out prompts.`,
		Example: `  pluralrm inspect items.arrow
  pluralrm inspect ratings.csv --group-by country -o gaps.csv
  pluralrm inspect ratings.csv --annotators people.csv --traits
  pluralrm inspect model.safetensors
  pluralrm inspect model.safetensors --format markdown -o CARD.md`,
		Args: needs(1, "data or a model", "items.arrow"),
		RunE: func(c *cobra.Command, args []string) error {
			if !out.toStdout() {
				if err := guardOutput(out.path, slices.Concat(args, in.files(), []string{comparisons})...); err != nil {
					return err
				}
			}
			if len(args) == 1 && isCheckpoint(args[0]) {
				return inspectModel(c, args[0], asJSON, &out)
			}
			if in.likelihood == head.KindCategorical && (traits || out.path != "" || out.format != "") {
				return fault.Badf("--traits and the table of prompts compare means, and labels have none; score one label against the others, as in --score-map 'spam=1,other=0'")
			}
			if asJSON && out.toStdout() && (out.format != "" || out.path != "" && !traits) {
				return fault.Badf("--json and the table cannot share stdout; send the table to a file with -o")
			}
			if traits {
				return inspectTraits(c, &in, args, asJSON, &out)
			}
			set, err := in.load(c, args, func(o *data.Options) { o.NoEmbeddings, o.Comparisons = true, comparisons })
			if comparisons == "" && (fault.IsBad(err) && in.Ratings != "" || err == nil && !agreement.Judged(set)) {
				in.suggest(c, args)
			}
			if err != nil {
				return err
			}
			defer func() { _ = set.Close() }()
			return inspectData(c, set, asJSON, &out)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	c.Flags().BoolVar(&traits, "traits", false, "test whether ratings differ by each column of --annotators")
	out.register(c)
	c.Flags().Lookup("format").Usage += "; for a model, text or markdown"
	c.Flags().StringVar(&comparisons, "comparisons", "", "describe the pairwise votes in a `FILE` of a, b, winner")
	in.register(c)
	in.registerLikelihood(c)
	_ = c.Flags().MarkHidden(allowMismatchFlag) // no embedding is read
	return c
}

// inspectData prints what a set's ratings show. With -o or --format it also
// writes a row for each prompt; if that goes to stdout, the summary goes to stderr.
func inspectData(c *cobra.Command, set *data.Set, asJSON bool, out *outputFlags) error {
	w := c.OutOrStdout()
	wantGaps := out.path != "" || out.format != ""
	if wantGaps && out.toStdout() {
		w = c.ErrOrStderr()
	}
	agreement, err := watched(c, func(ctx context.Context) (*eval.Agreement, error) { return eval.MeasureAgreement(ctx, set) })
	if err != nil {
		return err
	}
	var tests *inspect.GapSummary
	if wantGaps {
		if tests, err = writeGaps(c, set, out); err != nil {
			return err
		}
	}
	if !asJSON {
		return describe.Text(w, describe.Ratings(set, agreement, tests.Sentence()))
	}
	return printJSON(w, struct {
		*eval.Agreement
		Tests *inspect.GapSummary `json:"group_tests,omitempty"`
	}{agreement, tests})
}

func writeGaps(c *cobra.Command, set *data.Set, out *outputFlags) (*inspect.GapSummary, error) {
	o, err := out.open(c, c.Flags().Args()...)
	if err != nil {
		return nil, err
	}
	defer o.Abort()
	gaps, err := watched(c, func(ctx context.Context) ([]eval.GroupGap, error) { return eval.GroupGaps(ctx, set) })
	if err != nil {
		return nil, about(c.Flags().Args(), err)
	}
	if err := inspect.WriteGaps(gaps, set.Groups(), o.Write); err != nil {
		return nil, err
	}
	summary := inspect.Summarise(gaps)
	if summary.WithoutIDs > 0 {
		note(c, "annotator ids are missing on %d of the prompts, so their group labels were permuted within each response", summary.WithoutIDs)
	}
	return summary, o.Commit()
}

// inspectTraits writes a row for each column of the annotators' file.
func inspectTraits(c *cobra.Command, in *inputFlags, paths []string, asJSON bool, out *outputFlags) error {
	if in.Annotators == "" {
		return fault.Badf("--traits needs a table with a row for each annotator: give --annotators FILE")
	}
	format, err := out.resolve(c)
	if err != nil {
		return err
	}
	set, err := in.load(c, paths, func(o *data.Options) { o.NoEmbeddings, o.NoText, o.Traits = true, true, true })
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if len(set.Traits()) == 0 {
		return fault.Badf("%s has no column beside the annotators' ids; add one for each trait", in.Annotators)
	}
	effects, err := watched(c, func(ctx context.Context) ([]agreement.TraitEffect, error) { return inspect.Traits(ctx, set) })
	if err != nil {
		return err
	}
	if n := len(set.Annotators()); n < 8 {
		note(c, "%d annotators can be split into two groups in so few ways that no trait can reach p = 0.05", n)
	}
	switch {
	case asJSON && out.toStdout():
	case format == sink.Terminal && out.toStdout():
		return describe.Text(c.OutOrStdout(), describe.Traits(effects))
	default:
		if err := out.writeTable(c, slices.Concat(paths, in.files()), inspect.TraitColumns(effects)...); err != nil || !asJSON {
			return err
		}
	}
	return printJSON(c.OutOrStdout(), map[string]any{"traits": seq.Map(effects, inspect.TraitJSON)})
}

// isCheckpoint reports whether path is one of our safetensors files, or a
// damaged file that is named like one.
func isCheckpoint(path string) bool {
	named := filepath.Ext(path) == ".safetensors"
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return named
	}
	defer func() { _ = file.Close() }()
	header, err := safetensors.ReadHeader(file, info.Size())
	if err != nil {
		return named
	}
	return strings.HasPrefix(header.Metadata["format"], "pluralrm-")
}

type cardJSON struct {
	Checksum string `json:"checksum"`
	model.Card
}

func inspectModel(c *cobra.Command, path string, asJSON bool, out *outputFlags) error {
	m, err := openModel(c, path)
	if err != nil {
		return err
	}
	format := strings.ToLower(out.format)
	if format == "" {
		format = map[string]string{".md": "markdown", ".json": "json"}[filepath.Ext(out.path)]
	}
	var write func(io.Writer) error
	switch {
	case asJSON || format == "json" || format == "jsonl":
		write = func(w io.Writer) error { return printJSON(w, cardJSON{m.Checksum(), eval.WithVerdicts(m.Card())}) }
	case format == "markdown":
		write = func(w io.Writer) error { return describe.Markdown(w, "Model card", describe.Card(m)) }
	case format == "" || format == "text" || format == "table":
		write = func(w io.Writer) error { return describe.Text(w, describe.Card(m)) }
	default:
		return fault.Badf("--format %q does not suit a model's card: use text or markdown, or --json", out.format)
	}
	if out.toStdout() {
		return write(c.OutOrStdout())
	}
	return atomicfile.Write(out.path, write)
}
