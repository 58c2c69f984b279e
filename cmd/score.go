package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
)

type scoreFlags struct {
	scoringFlags
	outputDir, comparisons string
}

func newScoreCommand() *cobra.Command {
	var f scoreFlags
	c := &cobra.Command{
		Use:   "score MODEL DATA...",
		Short: "Predict each item's rating and how much people would disagree",
		Long: `Score writes one row for each item, in input order and in constant memory.
DATA is one or more files, a folder, a quoted glob, or - for stdin.

The numbers are in the units of the training ratings:
  mean          the expected rating
  std           the standard deviation of one new rating around mean
  disagreement  the part of std that comes from annotators differing
  contested     true if disagreement is above the model's threshold
  unfamiliar    true if the item is out of distribution or looks like junk;
                do not trust the rest of the row
  contested_by  whether groups or individuals differ, or unknown

A model trained with groups of annotators adds:
  mean__G, std__G  the prediction for group G
  between_groups   the standard deviation of the groups' means
  divides_groups   true if that is high

A model trained with annotator ids adds:
  viewpoint           the part of disagreement that differing views explain
  divides_viewpoints  true if that is high

An ordinal model adds p__LEVEL, the share of annotators at each level, and
polarization, from 0 for one peak to 1 for two opposite ones. A categorical model
has p__LABEL and label, and no mean. With several attributes, the columns are
named ATTRIBUTE.COLUMN.`,
		Example: `  pluralrm score model.safetensors items.arrow
  pluralrm score model.safetensors items.parquet --keep prompt,response -o scores.csv
  pluralrm score model.safetensors items.arrow --mix KR=0.7,US=0.3
  pluralrm score model.safetensors items.arrow --jury nurses.csv
  pluralrm score model.safetensors ratings.parquet --jury jury.csv --annotator-column annotator
  pluralrm score model.safetensors 'shards/*.parquet' --output-dir scores --on-bad-row null
  pluralrm score model.safetensors items.arrow --comparisons votes.csv`,
		Args: modelAndData,
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0], args[1:]) },
	}
	c.Flags().StringVar(&f.outputDir, "output-dir", "", "write a file for each input into `DIR`, skipping those that are already done")
	c.Flags().StringVar(&f.comparisons, "comparisons", "", "predict the vote on each pair in a `FILE` of a, b[, winner]")
	f.register(c)
	_ = c.MarkFlagDirname("output-dir")
	return c
}

func (f *scoreFlags) run(c *cobra.Command, modelPath string, paths []string) error {
	if f.outputDir != "" && f.output.path != "" {
		return fault.Badf("-o and --output-dir both say where to write; keep one")
	}
	for _, name := range []string{"output-dir", "keep", "group-column", "annotator-column", "on-bad-row"} {
		if f.comparisons != "" && c.Flags().Changed(name) {
			return fault.Badf("--comparisons writes a row for each pair and --%s applies to items; leave one out", name)
		}
	}
	j, err := f.prepare(c, modelPath, scoring.Options{})
	if err != nil {
		return err
	}
	switch {
	case f.comparisons != "":
		err = j.scorePairs(paths, f.comparisons)
	case f.outputDir != "":
		err = j.scoreShards(paths, f.outputDir)
	default:
		err = j.scoreItems(&f.output, paths)
	}
	if err == nil {
		warn(c, j.scorer.Warnings()...)
	}
	return err
}

func (j *scoringJob) scoreItems(to *outputFlags, paths []string) error {
	return j.write(to, paths, func(out *output) error {
		src, err := j.open(paths, out)
		if err != nil {
			return err
		}
		return j.run(src, out, func(b *scoring.Scored) error { return out.Write(b.Columns()...) })
	})
}

func (j *scoringJob) scorePairs(paths []string, comparisons string) error {
	j.others = append(j.others, comparisons)
	return j.write(&j.flags.output, paths, func(out *output) error {
		read := j.read
		read.Comparisons, read.KeepUndecided, read.NoText, read.Shared = comparisons, true, true, true
		set, err := data.Load(j.c.Context(), paths, read)
		if err != nil {
			return err
		}
		defer func() { _ = set.Close() }()
		cols, err := j.scorer.Pairs(j.c.Context(), set, strings.Join(paths, ", "))
		if err != nil {
			return err
		}
		return out.Write(cols...)
	})
}
