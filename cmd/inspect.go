package cmd

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/safetensors"
	"pluralrm/model"
)

func newInspectCommand() *cobra.Command {
	var in inputFlags
	var out outputFlags
	var comparisons string
	var asJSON, traits bool
	c := &cobra.Command{
		Use:   "inspect {DATA... | MODEL}",
		Short: "Show what ratings say of agreement, or a model's card",
		Long: `Inspect DATA needs no embeddings and no model. It gives counts, the scale,
agreement, the annotators far from the rest and the most disputed items. With
groups, -o writes a test of their difference for each prompt. With --traits it
says instead how each trait of the annotators goes with their ratings.

Inspect MODEL prints its card: how it was trained, on what, and how good it is.`,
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
			if traits {
				return inspectTraits(c, &in, args, asJSON, &out)
			}
			set, err := in.load(c, args, func(o *data.Options) { o.NoEmbeddings, o.Comparisons = true, comparisons })
			if comparisons == "" && (fault.IsBad(err) && in.ratings != "" || err == nil && !agreement.Judged(set)) {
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
	c.Flags().BoolVar(&traits, "traits", false, "test every column of --annotators, in one table")
	out.register(c)
	c.Flags().Lookup("format").Usage += "; for a model, text or markdown"
	c.Flags().StringVar(&comparisons, "comparisons", "", "describe the pairwise votes in a `FILE` of a, b, winner")
	in.register(c)
	in.registerLikelihood(c)
	_ = c.Flags().MarkHidden(allowMismatchFlag) // no embedding is read
	return c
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
