package cmd

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/onnx"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

type exportFlags struct {
	path     string
	audience audienceFlags
	reward   rewardFlags
}

func newExportCommand() *cobra.Command {
	var f exportFlags
	c := &cobra.Command{
		Use:   "export MODEL -o FILE.onnx",
		Short: "Write a model as ONNX, for GPU serving and other runtimes",
		Long: `Export writes a graph of standard float32 operators. Its input, embedding, has
the shape [batch, dimensions]. It has an output of the shape [batch] for each column
of score, under the same name. The output contested_by is 0 unless the item is
contested, and then 1 for groups, 2 for individuals or 3 for unknown.

The output reward is the same as that of rank. The group or jury to score for, and
the rule of --by, are fixed in the file.`,
		Example: `  pluralrm export model.safetensors -o model.onnx
  pluralrm export model.safetensors --adapter nz.safetensors --mix NZ=0.7,US=0.3 -o model.onnx
  pluralrm export model.safetensors --jury nurses.csv --by bridging -o reward.onnx
  pluralrm export model.safetensors --by quantile=0.1 -o reward.onnx`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) != 1 || !strings.EqualFold(filepath.Ext(f.path), ".onnx") {
				return fault.Badf("export needs one model and an .onnx file to write, as in: %s model.safetensors -o model.onnx", c.CommandPath())
			}
			return f.run(c, args[0])
		},
	}
	c.Flags().SortFlags = false
	c.Flags().StringVarP(&f.path, "output", "o", "", "write the graph to `FILE` (.onnx)")
	f.audience.register(c)
	c.Flags().StringVar(&f.reward.by, "by", "mean", "make the output reward by this `RULE`: mean, quantile=Q, worst-group or bridging")
	c.Flags().StringVar(&f.reward.unfamiliar, "unfamiliar", "last", "`REWARD` of an item that is out of distribution or junk: last (a value below the scale), keep (its own), or a number")
	completeWith(c, "by", "mean", "quantile=0.1", "worst-group", "bridging")
	registerWeights(c)
	completeWith(c, "unfamiliar", "keep", "last")
	return c
}

func (f *exportFlags) run(c *cobra.Command, modelPath string) error {
	if err := guardOutput(f.path, append(f.audience.files(), modelPath)...); err != nil {
		return err
	}
	m, err := openModel(c, modelPath)
	if err != nil {
		return err
	}
	if m, err = f.audience.extend(c, m); err != nil {
		return err
	}
	opts := onnx.Options{Version: version}
	if opts.Options, err = f.reward.options(c, "", nil); err != nil { // the other two serve a veto model
		return err
	}
	if opts.Audience, err = f.audience.weights(); err != nil {
		return err
	}
	if opts.Jury, err = f.audience.loadJury(c, m); err != nil {
		return err
	}
	scorer, err := scoring.New(m, opts.Options) // refuses what rank would
	if err == nil && slices.ContainsFunc([]string{"by", "unfamiliar", "weights"}, c.Flags().Changed) {
		err = scorer.CheckReward("")
	}
	if err != nil {
		return about([]string{modelPath}, err)
	}
	file, err := onnx.Encode(m, opts)
	if err != nil {
		return about([]string{modelPath}, err)
	}
	warn(c, scorer.Warnings()...)
	if off := onnx.Resolution(m); off > 1e-4 {
		warn(c, fmt.Sprintf("the ratings lie so far from zero that float32 rounds the means by up to %.2g of their standard deviation: "+
			"subtract a constant from them and train again", off))
	}
	if err := checkStrict(c); err != nil {
		return err
	}
	if err := atomicfile.Write(f.path, func(w io.Writer) error { _, err := w.Write(file); return err }); err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.OutOrStdout(), "Saved %s, for embeddings of %d dimensions\n", table.Printable(f.path), m.Dim())
	return err
}
