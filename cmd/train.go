package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/memory"
	"pluralrm/model"
	"pluralrm/train"
)

func newTrainCommand() *cobra.Command {
	f := trainFlags{input: inputFlags{trains: true}}
	c := &cobra.Command{
		Use:   "train DATA... -o MODEL",
		Short: "Train a reward model on ratings or votes",
		Long: `Train fits a small network to the ratings in DATA, and writes one checkpoint. The
network predicts the mean and the spread of an item's ratings from its embedding.
No tuning is needed.

DATA has a row for each item (one response to one prompt), with an embedding and a
list of scores, or a row for each rating, with an id, an embedding and a score.

Training ends with four verdicts, each checked on held-out prompts:
  predicts      it predicts ratings better than a constant baseline
  picks         it orders responses to one prompt as people did, beyond chance
  flags         people do disagree on the items that it flags as contested
  resists_junk  corrupted responses score below real ones`,
		Example: `  pluralrm train items.arrow -o model.safetensors
  pluralrm train items.parquet --ratings ratings.csv --group-by country -o model.safetensors
  pluralrm train items.arrow --require predicts,picks -o model.safetensors
  pluralrm train items.arrow --likelihood ordinal -o model.safetensors
  pluralrm train items.arrow --attributes helpful,toxic --lower-is-better=toxic -o model.safetensors
  pluralrm train items.arrow --comparisons votes.csv -o model.safetensors
  pluralrm train 'shards/*.arrow' --config run.yaml --resume -o model.safetensors`,
		Args: needs(1, "data", "items.arrow -o model.safetensors"),
		RunE: f.run,
	}
	f.register(c)
	return c
}

func (f *trainFlags) run(c *cobra.Command, paths []string) error {
	if err := f.check(c); err != nil {
		return err
	}
	inputs, err := f.guard(c, paths)
	if err != nil {
		return err
	}
	set, err := f.read(c, paths)
	if set != nil {
		defer func() { _ = set.Close() }()
	}
	if f.opts.Validation != nil {
		defer func() { _ = f.opts.Validation.Close() }()
	}
	if err != nil {
		return err
	}
	memory.Holding(4 * int64(set.Len()) * int64(set.Dim()))
	var honest *output
	if f.outOfFold.path != "" {
		if honest, err = f.outOfFold.open(c, inputs...); err != nil {
			return err
		}
		defer honest.Abort()
		f.opts.OutOfFold = func(m *model.Model, rows []int, predictions []model.Prediction) error {
			return honest.Write(scoring.ColumnsOf(m, set.Subset(rows), predictions)...)
		}
	}
	m, err := f.fit(c, set)
	if err != nil {
		return err
	}
	if err := checkStrict(c, m.Card().Warnings...); err != nil {
		return err
	}
	if err := checkpoints.Save(f.output, m); err != nil {
		return err
	}
	if honest != nil {
		if err := honest.Commit(); err != nil {
			return err
		}
	}
	if err := os.Remove(f.opts.StateFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		warn(c, err.Error())
	}
	err = f.summarise(c, m)
	return cmp.Or(f.require.met(m.Card().Verdicts), err) // a closed pipe must not pass for success
}

// guard finds before any work whether each output can be written, and returns the inputs.
func (f *trainFlags) guard(c *cobra.Command, paths []string) ([]string, error) {
	config, _ := c.Flags().GetString("config")
	inputs := slices.Concat(paths, f.input.files(), []string{f.val, f.initFrom, f.comparisons, f.features, config})
	if info, err := os.Stat(f.output); err != nil || info.Mode().IsRegular() { // a device has no place beside it
		f.opts.StateFile = f.output + ".resume"
	}
	var outputs []string
	for _, path := range []string{f.output, f.opts.StateFile, f.log, f.outOfFold.path} {
		if path == "" {
			continue
		}
		if err := guardOutput(path, inputs...); err != nil {
			return nil, err
		}
		absolute, _ := filepath.Abs(path)
		if slices.Contains(outputs, absolute) {
			return nil, fault.Badf("%s is named for two outputs; give each a file of its own", path)
		}
		outputs = append(outputs, absolute)
		atomicfile.RemoveLeftovers(path)
	}
	share := f.opts.ValidationShare
	if f.outOfFold.path != "" && (f.val != "" || (share != nil && *share == 0) || (share == nil && f.opts.Preset == "reference")) {
		return nil, fault.Badf("--out-of-fold needs training items to be held out, and with these flags none are")
	}
	return inputs, nil
}

// read loads DATA, and into the options whatever else the flags name.
func (f *trainFlags) read(c *cobra.Command, paths []string) (set *data.Set, err error) {
	if f.initFrom != "" {
		if f.opts.InitFrom, err = checkpoints.Load(f.initFrom); err != nil {
			return nil, err
		}
		if err := f.input.check.addModel(c, f.initFrom, f.opts.InitFrom); err != nil {
			return nil, err
		}
		from := f.opts.InitFrom.Card()
		if !c.Flags().Changed("lower-is-better") {
			f.opts.LowerIsBetter = from.LowerIsBetter
			for _, own := range from.Attributes {
				if own.LowerIsBetter {
					f.opts.LowerIsBetterFor = append(f.opts.LowerIsBetterFor, own.Attribute)
				}
			}
		}
		if !c.Flags().Changed("likelihood") && slices.Contains(head.RatingKinds(), from.Likelihood) {
			f.opts.Likelihood = from.Likelihood
		}
		if !c.Flags().Changed("preset") {
			f.opts.Preset = from.Recipe.Preset
		}
	}
	if set, err = f.input.load(c, paths, func(o *data.Options) {
		o.NoText, o.Comparisons = true, f.comparisons
		f.opts.Reading, f.opts.Attribute = reading(*o), cmp.Or(attributeOf(c), o.Columns["score"], o.Columns["scores"])
		if o.Nominal = f.opts.Likelihood == head.KindCategorical; o.Nominal && f.opts.InitFrom != nil {
			o.Classes = f.opts.InitFrom.Labels()
		}
	}); err != nil {
		return nil, err
	}
	if f.val != "" {
		if len(f.input.Embeddings) > 0 {
			note(c, "--embeddings belongs to DATA alone, so --val must hold its own")
		}
		f.opts.Validation, err = f.input.load(c, []string{f.val}, func(o *data.Options) {
			o.NoText, o.Comparisons, o.Embeddings, o.Split, o.Shared = true, f.comparisons, nil, f.valSplit, true
			if o.Nominal, o.Classes, o.Attributes = set.Classes() != nil, set.Classes(), set.Attributes(); o.Attributes != nil {
				o.Comparisons = ""
			}
		})
		if err != nil {
			return set, err
		}
		if f.opts.Validation.Fingerprint() == set.Fingerprint() {
			return set, fault.Badf("--val holds the training data itself: name another file, or a split with --val-split")
		}
	}
	if f.features != "" {
		var table model.GroupFeatures
		table.Groups, table.Columns, table.Values, err = featureOptions(c).LoadFeatures(f.features, set.Groups()...)
		f.opts.GroupFeatures = &table
		if lacking := slices.DeleteFunc(slices.Clone(set.Groups()), func(g string) bool { return slices.Contains(table.Groups, g) }); err == nil && len(lacking) > 0 {
			note(c, "%s lacks %d of the %d groups, such as %q; they count as average", f.features, len(lacking), len(set.Groups()), lacking[0])
		}
	}
	return set, err
}

func (f *trainFlags) fit(c *cobra.Command, set *data.Set) (*model.Model, error) {
	state := f.opts.StateFile
	if _, err := os.Stat(state); err != nil && f.opts.Resume {
		note(c, "there is no %s, so training starts from the beginning", state)
	} else if err == nil && !f.opts.Resume {
		note(c, "starting again, though --resume could go on from %s", state)
	}
	watcher := newTrainWatcher(c, f.log)
	f.opts.Progress = watcher.show
	m, err := train.Fit(c.Context(), set, f.opts)
	if logErr := watcher.close(); logErr != nil { // no reason to lose the model
		warn(c, "the log is incomplete: "+logErr.Error())
	}
	if _, missing := os.Stat(state); c.Context().Err() != nil && missing == nil {
		note(c, "the run is saved in %s; repeat the command with --resume to go on", state)
	}
	return m, err
}

func (f *trainFlags) summarise(c *cobra.Command, m *model.Model) error {
	card := m.Card()
	if card.Recipe.Precision != cmp.Or(f.opts.Precision, "f32") {
		note(c, "this CPU has no bf16 instructions, so the head was trained in f32")
	}
	if f.json {
		defer warn(c, card.Warnings...)
		card.Prompts, card.Curve, card.Attributes = nil, nil, slices.Clone(card.Attributes)
		for k := range card.Attributes {
			card.Attributes[k].Prompts, card.Attributes[k].Curve = nil, nil
		}
		return printJSON(c.OutOrStdout(), cardJSON{Checksum: m.Checksum(), Card: card})
	}
	if err := describe.Text(c.OutOrStdout(), describe.Summary(card)); err != nil {
		return err
	}
	warn(c, card.Warnings...)
	fmt.Fprintln(c.OutOrStdout())
	if err := describe.Text(c.OutOrStdout(), describe.Verdicts(card.Verdicts)); err != nil {
		return err
	}
	_, err := fmt.Fprintf(c.OutOrStdout(), "\nSaved %s\n", f.output)
	return err
}
