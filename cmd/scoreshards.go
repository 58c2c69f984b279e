package cmd

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// scoreShards scores each input file into a file of its own in dir.
func (j *scoringJob) scoreShards(paths []string, dir string) error {
	shards, embeddings, err := j.planShards(paths, dir)
	if err != nil {
		return err
	}
	settings, err := j.settings()
	if err != nil {
		return err
	}
	scored, busy := 0, map[int]bool{}
	order := seq.Indices(len(shards))
	// A shard that another job is writing goes to the end of the queue, once.
	for queue := order; len(queue) > 0; queue = queue[1:] {
		i, shard := queue[0], shards[queue[0]]
		j.read.Embeddings = embeddings[i]
		job := settings
		for _, path := range embeddings[i] {
			job += fmt.Sprint(scoring.StampOf(path))
		}
		to := j.flags.output
		to.path = shard.Output
		did, err := shard.Do(fmt.Sprintf("%x", sha256.Sum256([]byte(job))), func() error {
			return j.scoreItems(&to, []string{shard.Input})
		})
		if errors.Is(err, scoring.ErrBusy) && !busy[i] {
			busy[i], queue = true, append(queue, i)
		} else if err != nil {
			return err
		}
		if did {
			scored++
			fmt.Fprintf(j.c.ErrOrStderr(), "[%d/%d] wrote %s\n", i+1, len(shards), table.Printable(shard.Output))
		}
	}
	fmt.Fprintf(j.c.ErrOrStderr(), "%d scored, %d skipped as already done\n", scored, len(shards)-scored)
	return nil
}

// planShards returns the shards and each one's files of embeddings, once it is
// sure that no output is an input.
func (j *scoringJob) planShards(paths []string, dir string) ([]scoring.Shard, [][]string, error) {
	format := strings.ToLower(j.flags.output.format)
	if _, known := outputFormats[format]; format != "" && (!known || format == "table") {
		return nil, nil, fault.Badf("--output-dir writes jsonl, csv, arrow or parquet, not %q", format)
	}
	if slices.Contains(paths, "-") {
		return nil, nil, fault.Badf("--output-dir names each output after its input, and stdin has no name; use -o")
	}
	files, err := data.Files(paths, j.read)
	if err != nil {
		return nil, nil, err
	}
	shards, err := scoring.PlanShards(files, dir, func(ext string) string {
		return "." + cmp.Or(format, outputExtensions[strings.ToLower(ext)], "jsonl")
	})
	if err != nil {
		return nil, nil, err
	}
	if err := guardShards(shards, dir); err != nil {
		return nil, nil, err
	}
	if len(j.read.Embeddings) == 0 {
		return shards, make([][]string, len(shards)), nil
	}
	apart, err := data.Files(j.read.Embeddings, data.Options{Split: j.read.Split})
	switch {
	case err != nil:
		return nil, nil, err
	case len(shards) == 1:
		return shards, [][]string{apart}, nil
	case len(apart) != len(shards):
		return nil, nil, fault.Badf("with --output-dir each input needs its own file of --embeddings, but there are %d inputs and %d such files",
			len(shards), len(apart))
	}
	return shards, slices.Collect(slices.Chunk(apart, 1)), nil
}

// guardShards keeps outputs out of the inputs' folders, where they would
// replace inputs, or be taken for inputs by the next run.
func guardShards(shards []scoring.Shard, dir string) error {
	inputFolders, checked := map[string]os.FileInfo{}, map[string]bool{}
	for _, shard := range shards {
		if info, err := os.Stat(filepath.Dir(shard.Input)); err == nil {
			inputFolders[filepath.Dir(shard.Input)] = info
		}
	}
	for _, shard := range shards {
		folder := filepath.Dir(shard.Output)
		info, err := os.Stat(folder)
		if checked[folder] || err != nil {
			continue
		}
		checked[folder] = true
		for _, input := range inputFolders {
			if os.SameFile(info, input) {
				return fault.Badf("--output-dir %s holds inputs; give the scores a folder of their own", dir)
			}
		}
	}
	return nil
}

// settings describes everything but the input that a shard's scores depend on.
func (j *scoringJob) settings() (string, error) {
	f := j.flags
	weights, err := f.audience.weights()
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("%q %v %q %q", []string{j.model.Checksum(), j.model.Precision(), f.groupColumn, f.onBadRow, j.read.Split + j.read.Encoding},
		weights, f.keep, j.read.Columns)
	if rows := slices.Concat(j.read.Where, j.read.ItemColumns); len(rows) > 0 {
		text += fmt.Sprintf(" %q", rows)
	}
	if j.jury != nil {
		text += fmt.Sprintf(" %s %q", j.jury.Digest(), f.annotatorColumn)
	}
	for _, path := range f.audience.groupFiles() {
		content, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		text += fmt.Sprintf(" %x", sha256.Sum256(content))
	}
	return text, nil
}
