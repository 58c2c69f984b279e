package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/model"
)

// scoringFlags are the flags that score and rank share.
type scoringFlags struct {
	input    inputFlags
	output   outputFlags
	audience audienceFlags

	groupColumn, annotatorColumn string
	onBadRow, precision          string
	keep                         []string
}

func (f *scoringFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.SortFlags = false
	f.output.register(c)
	flags.StringSliceVar(&f.keep, "keep", nil, "copy these `COLUMNS` of DATA to the output; * and ? are wildcards")
	f.audience.register(c)
	registerAudienceColumns(c, &f.groupColumn, &f.annotatorColumn)
	f.audience.registerMix(c)
	flags.StringVar(&f.onBadRow, "on-bad-row", "stop", "`ACTION` at a bad row: stop, or null to keep it without scores and with an error column")
	flags.StringVar(&f.precision, "precision", "f32", "`TYPE` of the first layer's arithmetic: f32, or bf16, which is faster and less exact")
	f.input.register(c)
	// The same input flags work for every command, but no rating is read here.
	for _, name := range ratingFlags {
		_ = flags.MarkHidden(name)
	}
	completeWith(c, "on-bad-row", "stop", "null")
	completeWith(c, "precision", "f32", "bf16")
}

// ratingFlags are the input flags that only say how to read ratings.
var ratingFlags = []string{"ratings", "annotators", "group-by", "score-columns", "counts", "score-map", "missing", "scale", "winner-map", "repeats"}

func completeWith(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// A scoringJob is what score and rank have ready before they read a row.
type scoringJob struct {
	c      *cobra.Command
	flags  *scoringFlags
	model  *model.Model
	scorer *scoring.Scorer
	read   data.Options
	jury   *annotators.Jury
	// audienceColumn names each row's group or person.
	audienceColumn string
	// others are the inputs besides DATA.
	others []string
	// rewards says that the output has them, so that empty responses must be told.
	rewards bool
}

// prepare loads the model and completes opts from the flags.
func (f *scoringFlags) prepare(c *cobra.Command, modelPath string, opts scoring.Options) (*scoringJob, error) {
	j := &scoringJob{c: c, flags: f, others: slices.Concat([]string{modelPath}, f.input.files(), f.audience.files())}
	var err error
	if j.model, err = f.audience.load(c, modelPath, f.precision, &f.input.check); err != nil {
		return nil, err
	}
	f.input.recall(j.model)
	if j.read, err = f.input.options(c); err != nil {
		return nil, err
	}
	if opts.ErrorColumn, err = keepsBadRows(f.onBadRow); err != nil {
		return nil, err
	}
	j.read = withoutRatings(j.read)
	j.read.Keep, j.read.KeepBadRows = f.keep, opts.ErrorColumn
	if opts.Audience, err = f.audience.weights(); err != nil {
		return nil, err
	}
	if j.jury, err = f.audience.loadJury(c, j.model); err != nil {
		return nil, err
	}
	opts.Jury, opts.AllowUnknown = j.jury, allowsUnknown(c)
	if j.audienceColumn, err = opts.AudienceColumn(f.groupColumn, f.annotatorColumn); err != nil {
		return nil, err
	}
	if f.annotatorColumn != "" && f.input.Ratings != "" {
		return nil, fault.Badf("--annotator-column reads DATA, and scoring does not join --ratings: give DATA a row for each item and person, or measure those ratings with pluralrm eval MODEL DATA --ratings FILE --jury FILE")
	}
	if j.audienceColumn != "" {
		j.read.Labels, j.read.EveryRow = []string{j.audienceColumn}, j.jury != nil
	}
	if opts.Mix, err = f.audience.loadMix(c, f.precision, &f.input.check); err != nil {
		return nil, err
	}
	f.output.metadata = map[string]string{scoring.ModelKey: j.model.Checksum()}
	j.scorer, err = scoring.New(j.model, opts)
	return j, err
}

func keepsBadRows(action string) (bool, error) {
	if action != "stop" && action != "null" {
		return false, fault.Badf("--on-bad-row %q is neither stop nor null", action)
	}
	return action == "null", nil
}

func loadModel(c *cobra.Command, path, precision string, check *embeddingCheck) (*model.Model, error) {
	m, err := openModel(c, path)
	if err != nil {
		return nil, err
	}
	if err := check.addModel(c, path, m); err != nil {
		return nil, err
	}
	return m.WithPrecision(precision)
}

// loadFurther is loadModel for a model beside MODEL, to which --attribute and --weights do not apply.
func loadFurther(c *cobra.Command, path, precision string, check *embeddingCheck) (*model.Model, error) {
	m, err := checkpoints.Load(path)
	if err != nil {
		return nil, err
	}
	if err := check.addModel(c, path, m); err != nil {
		return nil, err
	}
	return m.WithPrecision(precision)
}

// write fills an output and commits it, or leaves nothing.
func (j *scoringJob) write(to *outputFlags, paths []string, fill func(*output) error) error {
	out, err := to.open(j.c, slices.Concat(paths, j.others)...)
	if err != nil {
		return err
	}
	defer out.Abort()
	if err := fill(out); err != nil {
		return err
	}
	if unknown := j.scorer.Unknown(); unknown != "" && isStrict(j.c) {
		return fault.Badf("%s", unknown)
	}
	if err := checkStrict(j.c, j.scorer.Warnings()...); err != nil {
		return err
	}
	return out.Commit()
}

// open starts to read paths for out.
func (j *scoringJob) open(paths []string, out *output) (scoring.Source, error) {
	read, forReading := j.read, out.format == sink.Terminal
	read.NoText = !forReading && !j.rewards
	stream, err := data.Open(j.c.Context(), paths, read)
	return scoring.Source{Stream: stream, AudienceColumn: j.audienceColumn, ForReading: forReading}, err
}

// run scores a source, and refuses it if its embeddings or its names are not the model's.
func (j *scoringJob) run(src scoring.Source, out *output, emit func(*scoring.Scored) error) error {
	check, files, before := &j.flags.input.check, src.Stream.Files(), j.scorer.Strays()
	if err := j.count(src, out, emit); err != nil {
		return err
	}
	return about(files, cmp.Or(check.refuse(j.c, j.scorer.Strays().Since(before).Mismatch(j.model, check.recorded)), j.scorer.CheckMatched()))
}

// count shows the rows so far on a terminal that is otherwise idle.
func (j *scoringJob) count(src scoring.Source, out *output, emit func(*scoring.Scored) error) error {
	stderr := j.c.ErrOrStderr()
	if _, ok := terminalColumns(stderr); !ok || out.file == nil {
		return j.scorer.Run(j.c.Context(), src, emit)
	}
	const clearLine = "\r\x1b[K"
	defer fmt.Fprint(stderr, clearLine)
	shown := time.Now()
	return j.scorer.Run(j.c.Context(), src, func(b *scoring.Scored) error {
		if time.Since(shown) > time.Second/2 {
			fmt.Fprintf(stderr, "%sscored %d rows\r", clearLine, j.scorer.Rows())
			shown = time.Now()
		}
		return emit(b)
	})
}

var modelAndData = needs(2, "a model and data", "model.safetensors items.arrow")
