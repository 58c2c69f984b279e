package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/split"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
)

type splitFlags struct {
	input                inputFlags
	dir, by, comparisons string
	share                float64
	seed                 uint64
	keep                 []string
}

func newSplitCommand() *cobra.Command {
	var f splitFlags
	c := &cobra.Command{
		Use:   "split DATA... --output-dir DIR",
		Short: "Split data into a training set and a test set, without leakage",
		Long: `Split writes DIR/train.arrow and DIR/test.arrow in the standard layout, so that
later commands need no flags to read them. All responses to a prompt go to the same
side, and so do duplicates and near-duplicates. Votes go to DIR/votes/train.csv and
test.csv.

With --by annotator all of a person's ratings go to the same side, so an item can
be on both. That tests a model on new people, not on new prompts.`,
		Example: `  pluralrm split items.arrow --test-share 0.2 --output-dir parts
  pluralrm split items.parquet --ratings ratings.csv --by annotator --output-dir parts`,
		Args: needs(1, "data", "items.arrow --output-dir parts"),
		RunE: f.run,
	}
	flags := c.Flags()
	flags.StringVar(&f.dir, "output-dir", "", "write both sides into `DIR`")
	flags.Float64Var(&f.share, "test-share", 0.2, "the `SHARE` of the items, or of the annotators, to hold out")
	flags.StringVar(&f.by, "by", "prompt", "the `UNIT` that stays on one side: prompt or annotator")
	flags.Uint64Var(&f.seed, "seed", 0, "seed `N` for what is held out")
	flags.StringSliceVar(&f.keep, "keep", nil, "copy these `COLUMNS` of DATA too, as text")
	flags.StringVar(&f.comparisons, "comparisons", "", "split the pairwise votes in a `FILE` of a, b, winner too")
	f.input.register(c)
	f.input.registerAttributes(c)
	completeWith(c, "by", "prompt", "annotator")
	_ = c.MarkFlagDirname("output-dir")
	return c
}

func (f *splitFlags) run(c *cobra.Command, paths []string) error {
	divide := map[string]func(*data.Set, float64, uint64) ([2]*data.Set, error){"prompt": split.ByPrompt, "annotator": split.ByAnnotator}[f.by]
	switch {
	case f.dir == "":
		return fault.Badf("split needs a folder to write into: add --output-dir parts")
	case !(f.share > 0 && f.share < 1):
		return fault.Badf("--test-share must lie between 0 and 1, such as 0.2")
	case divide == nil:
		return fault.Badf("--by %q is neither prompt nor annotator", f.by)
	}
	set, err := f.read(c, paths)
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	joined, _, err := overlap.JoinCopies(c.Context(), set)
	if err != nil {
		return err
	}
	sides, err := divide(joined, f.share, f.seed)
	if err != nil {
		return about(paths, err)
	}
	if lost := len(set.Votes()) - len(sides[0].Votes()) - len(sides[1].Votes()); lost > 0 {
		warn(c, fmt.Sprintf("%d of %d votes belong to neither side, and are left out", lost, len(set.Votes())))
	}
	if err := checkStrict(c); err != nil {
		return err
	}
	if f.by == "prompt" && !set.HasPrompts() {
		note(c, "the data names no prompts, so each item is its own; name them with --column prompt_id=COLUMN")
	}

	earlier, err := f.earlierFiles(paths)
	if err != nil {
		return err
	}
	var files []*atomicfile.File
	write := func(fill func(io.Writer) error, name ...string) error {
		path := filepath.Join(f.dir, filepath.Join(name...))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return fault.Badf("--output-dir: %w", err)
		}
		file, err := atomicfile.Create(path)
		if err != nil {
			return err
		}
		files = append(files, file)
		return errors.Join(fill(file), c.Context().Err())
	}
	defer func() {
		for _, file := range files {
			file.Abort()
		}
	}()
	summary := describe.Section{Title: "Saved in " + f.dir}
	for k, name := range []string{"train", "test"} {
		if err := write(sides[k].WriteArrow, name+".arrow"); err != nil {
			return err
		}
		summary.Rows = append(summary.Rows, []string{name + ".arrow", describe.Count(sides[k].Len(), "item"), describe.Count(split.Ratings(sides[k]), "rating")})
		if votes := len(sides[k].Votes()); votes > 0 {
			if err := write(func(w io.Writer) error { return split.WriteVotes(w, sides[k]) }, "votes", name+".csv"); err != nil {
				return err
			}
			summary.Rows = append(summary.Rows, []string{"votes/" + name + ".csv", describe.Count(votes, "vote")})
		}
	}
	// An earlier run's files go first: a failure may leave a side missing, but never stale.
	for _, path := range earlier {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, file := range files {
		if err := file.Commit(); err != nil {
			return err
		}
	}
	if len(set.Votes()) == 0 {
		_ = os.Remove(filepath.Join(f.dir, "votes")) // unless it holds other files
	}
	return describe.Text(c.OutOrStdout(), []describe.Section{summary})
}

// earlierFiles lists what a run before this one left in the folder. None may be an input.
func (f *splitFlags) earlierFiles(paths []string) (files []string, err error) {
	for _, name := range []string{"test.arrow", "train.arrow", "votes/test.csv", "votes/train.csv"} {
		path := filepath.Join(f.dir, filepath.FromSlash(name))
		if info, err := os.Stat(path); err != nil {
			continue
		} else if err := guardOutput(path, slices.Concat(paths, f.input.files(), []string{f.comparisons})...); err != nil {
			return nil, err
		} else if info.Mode().IsRegular() {
			files = append(files, path)
		}
	}
	return files, nil
}

// read takes the embeddings where there are any: data may be split before it is embedded.
func (f *splitFlags) read(c *cobra.Command, paths []string) (*data.Set, error) {
	adjust := func(o *data.Options) { o.Comparisons, o.Labels = f.comparisons, f.keep }
	set, err := f.input.load(c, paths, adjust)
	if !fault.IsBad(err) || slices.Contains(paths, "-") {
		return set, err
	}
	bare, bareErr := f.input.load(c, paths, func(o *data.Options) { adjust(o); o.NoEmbeddings = true })
	if bareErr == nil && bare.Dim() > 0 {
		return nil, errors.Join(err, bare.Close())
	}
	return bare, bareErr
}
