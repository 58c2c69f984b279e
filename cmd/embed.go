package cmd

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

type embedFlags struct {
	input    inputFlags
	output   outputFlags
	endpoint endpointFlags

	like, cache, onBadRow string
	normalize, textOnly   bool
	copies                int
}

func newEmbedCommand() *cobra.Command {
	var f embedFlags
	c := &cobra.Command{
		Use:   "embed DATA... --endpoint URL --embedding-model NAME -o OUT",
		Short: "Turn text into embeddings through a server of your choice",
		Long: `Embed sends each row's text to an OpenAI-compatible /v1/embeddings server, such
as llama.cpp, vLLM, TEI or OpenAI's, and writes every row with its columns and an
embedding. The text is in prompt and response, in messages, or in chosen and
rejected. A key, if the server needs one, is read from ` + defaultKeyName + `.

Arrow and Parquet output record how the embeddings were made. The checkpoint
keeps that, and refuses embeddings of another kind. With --like and no --endpoint,
the checkpoint's local model is run through pluralrm-embed.

After a failure or an interrupt, repeat the command: no text is sent twice.`,
		Example: `  pluralrm embed panel.csv --endpoint http://localhost:8080/v1 --embedding-model all-MiniLM-L6-v2 -o panel.arrow
  pluralrm embed candidates.jsonl --endpoint http://localhost:8080/v1 --like model.safetensors -o candidates.arrow
  pluralrm embed panel.csv --column response=answer --endpoint https://api.openai.com/v1 \
      --embedding-model text-embedding-3-small --api-key-env OPENAI_API_KEY -o panel.parquet`,
		Args: needs(1, "data", "panel.csv --endpoint URL --embedding-model NAME -o panel.arrow"),
		RunE: f.run,
	}
	flags := c.Flags()
	flags.SortFlags = false
	f.output.register(c)
	f.endpoint.register(c, 4, 6)
	flags.StringVar(&f.like, "like", "", "embed as the training data of this `MODEL` was")
	flags.BoolVar(&f.normalize, "normalize", false, "scale each vector to length 1, if the server does not")
	flags.IntVar(&f.copies, "junk-copies", embed.DefaultCopies, "also embed up to `N` corrupted responses, from which train learns to floor junk; none with --like, or in CSV or JSON Lines")
	flags.StringVar(&f.cache, "cache", "", "keep every vector in `FILE` for later runs (default: OUT.resume, until the run is whole)")
	flags.StringVar(&f.onBadRow, "on-bad-row", "stop", "`ACTION` at a row that fails: stop, skip, or null to keep it without an embedding and with an error column")
	flags.BoolVar(&f.textOnly, "text-only", false, "send nothing, and write the prompt and response that were found in place of each embedding")
	f.endpoint.registerLocal(c)
	f.input.register(c)
	hideRatingFlags(c)
	_ = flags.MarkHidden("embeddings")
	completeWith(c, "on-bad-row", "stop", "skip", "null")
	return c
}

func (f *embedFlags) run(c *cobra.Command, paths []string) error {
	inputs := slices.Concat(paths, f.input.files(), []string{f.like})
	if err := f.check(c, inputs); err != nil {
		return err
	}
	opts, err := f.input.options(c)
	if err != nil {
		return err
	}
	opts.Keep = []string{"*"}
	plan, err := f.plan(c, paths, &opts)
	if err != nil {
		return err
	}
	src, err := data.OpenTexts(c.Context(), paths, opts)
	if err != nil {
		return err
	}
	defer src.Close()
	if f.textOnly {
		return f.writeTexts(c, src, inputs)
	}
	if f.endpoint.config.Endpoint != "" && src.Has("parallel_id") && !src.Has("tokens") && !c.Flags().Changed("batch-size") {
		note(c, "the rows have a parallel_id, so each text is sent alone to count its tokens for audit languages; --batch-size 32 is faster")
		f.endpoint.config.BatchSize = 1
	}
	job, err := f.job(c)
	if err != nil {
		return err
	}
	defer job.Local.Close()
	if job.Plan, err = plan, job.Start(c.Context()); err != nil {
		return err
	}
	cachePath, err := f.cachePath()
	if err != nil {
		return err
	}
	if cachePath == "" {
		return f.embed(c, job, src, inputs)
	}
	if job.Cache, err = embed.OpenCache(cachePath); err != nil {
		return err
	}
	if kept := job.Cache.Len(); kept > 0 {
		note(c, "%s holds %d embeddings, which are not made again", cachePath, kept)
	}
	err = f.embed(c, job, src, inputs)
	_ = job.Cache.Close() // what it failed to keep is asked for again
	if whole := err == nil && job.BadRows == 0; job.Cache.Len() == 0 || whole && f.cache == "" {
		_ = os.Remove(cachePath)
	} else if !whole {
		note(c, "%d embeddings are kept in %s; repeating the command embeds only the rest", job.Cache.Len(), cachePath)
	}
	return err
}

// plan reads the input a first time, if it can, to count the rows and to choose
// those that get corrupted copies. Only output for training has any.
func (f *embedFlags) plan(c *cobra.Command, paths []string, opts *data.Options) (none embed.Plan, err error) {
	format, _ := f.output.resolve(c) // check has seen to the error
	copies := f.copies
	if (f.like != "" || format == sink.JSONLines || format == sink.CSV) && !c.Flags().Changed("junk-copies") {
		copies = 0
	}
	quiet := *opts
	quiet.Note, quiet.Warn, quiet.Keep = nil, nil, nil // the second reading has its say
	pipe := slices.IndexFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir() && !info.Mode().IsRegular()
	})
	switch stdin := slices.Contains(paths, "-"); {
	case f.textOnly || copies == 0 && (pipe >= 0 || stdin):
		return none, nil
	case pipe >= 0:
		return none, fault.Badf("%s is a pipe, and choosing rows to corrupt reads the input twice: send it to standard input and name -, or give --junk-copies 0", paths[pipe])
	case stdin:
		piped, err := io.ReadAll(c.InOrStdin())
		if err != nil {
			return none, err
		}
		quiet.Stdin, opts.Stdin = data.Buffer("stdin", piped), data.Buffer("stdin", piped)
	}
	src, err := data.OpenTexts(c.Context(), paths, quiet)
	if err != nil {
		return none, err
	}
	defer src.Close()
	return embed.MakePlan(src, copies, f.onBadRow != "stop")
}

// check finds what is wrong with the call before anything is paid for.
func (f *embedFlags) check(c *cobra.Command, inputs []string) error {
	format, err := f.output.resolve(c)
	switch {
	case supervisorEmbeds() && (f.endpoint.asksForText() || f.output.toStdout()):
		return fault.Badf("pluralrm-embed runs a local model and writes a file; for a server or standard output, use pluralrm embed")
	case f.endpoint.config.Endpoint == "" && f.like == "" && !f.textOnly && !supervisorEmbeds():
		return fault.Badf("name the embedding server with --endpoint URL; there is no default, so that text goes only where you send it")
	case !slices.Contains([]string{"stop", "skip", "null"}, f.onBadRow):
		return fault.Badf("--on-bad-row %q is not stop, skip or null", f.onBadRow)
	case f.copies < 0 || f.copies > 100_000:
		return fault.Badf("--junk-copies must be from 0 to 100000")
	case len(f.input.Embeddings) > 0:
		return fault.Badf("--embeddings reads embeddings, and embed makes them; leave it out")
	case err != nil:
		return err
	case f.textOnly:
	case format == sink.Terminal:
		return fault.Badf("embeddings are not for reading: give -o FILE.arrow")
	case format == sink.JSONLines || format == sink.CSV:
		note(c, "this format cannot record how the embeddings were made, so no mismatch will be caught; Arrow and Parquet can")
	}
	for _, name := range ratingFlags {
		if c.Flags().Changed(name) {
			note(c, "embed copies ratings as they are, so give --%s to train", name)
		}
	}
	if f.output.toStdout() {
		return nil
	}
	return guardOutput(f.output.path, inputs...)
}

func (f *embedFlags) job(c *cobra.Command) (*embed.Job, error) {
	if supervisorEmbeds() {
		return f.jobOf(c, embed.Embedder{Local: embed.Connect(c.OutOrStdout(), c.InOrStdin())}), nil
	}
	var trained embed.Recipe
	dim := 0
	if f.like != "" {
		m, err := loadModel(c, f.like, "", &f.input.check)
		if err != nil {
			return nil, err
		}
		if f.endpoint.config.Endpoint == "" {
			local, err := f.endpoint.forModel(c, &f.input.check, f.like, m)
			if err != nil {
				return nil, err
			}
			return f.jobOf(c, *local), nil
		}
		trained, dim = embed.FromCard(m.Card().Embedding), m.Dim()
	}
	if f.like == "" && f.endpoint.recipe.Template == "" {
		trained = embed.Recipe{Template: embed.ApartTemplate, Compared: true}
	}
	if f.normalize {
		f.endpoint.recipe.Normalized = "true"
	}
	embedder, err := f.endpoint.embedder(c, &f.input.check, trained)
	embedder.Dim = dim
	return f.jobOf(c, embedder), err
}

func (f *embedFlags) jobOf(c *cobra.Command, embedder embed.Embedder) *embed.Job {
	embedder.KeepBadRows = f.onBadRow != "stop"
	return &embed.Job{Embedder: embedder, SkipBadRows: f.onBadRow == "skip", Failed: func(err error) { warn(c, err.Error()) }}
}

func (f *embedFlags) writeTexts(c *cobra.Command, src *data.Texts, inputs []string) error {
	out, err := f.output.open(c, inputs...)
	if err != nil {
		return err
	}
	defer out.Abort()
	job := f.jobOf(c, embed.Embedder{})
	if err := job.RunTextOnly(src, out.Write); err != nil {
		return err
	}
	warn(c, job.Warnings()...)
	return out.Commit()
}

// cachePath returns "" where the output has no place beside it.
func (f *embedFlags) cachePath() (string, error) {
	path := f.cache
	if info, err := os.Stat(f.output.path); path == "" && !f.output.toStdout() && (err != nil || info.Mode().IsRegular()) {
		path = f.output.path + ".resume"
	}
	if path == "" {
		return "", nil
	}
	cache, _ := filepath.Abs(path)
	if out, _ := filepath.Abs(f.output.path); cache == out {
		return "", fault.Badf("%s is named for two outputs; give each a file of its own", path)
	}
	return path, nil // a file that is no cache, and so any input, is refused when it is opened
}

func (f *embedFlags) embed(c *cobra.Command, job *embed.Job, src *data.Texts, inputs []string) error {
	stderr := c.ErrOrStderr()
	every, start, end := 10*time.Second, "", "\n"
	if _, terminal := terminalColumns(stderr); terminal || supervised() {
		every, start, end = time.Second/5, "\r\x1b[K", ""
	}
	sent, began, shown := 0, time.Now(), time.Now()
	job.Progress = func(done, total int) {
		if sent++; sent == 1 { // the rest of its batch is about to follow
			shown = time.Now()
		}
		if time.Since(shown) < every {
			return
		}
		spent := time.Since(began)
		line := fmt.Sprintf("embedded %d texts, %.0f a second", sent, float64(sent)/spent.Seconds())
		if share := job.Share(done, total); share > 0 {
			line += fmt.Sprintf(", %s left", time.Duration(float64(spent)*(1-share)/share).Round(time.Second))
		}
		fmt.Fprint(stderr, start, line, end)
		shown = time.Now()
	}
	// The output opens late, since its metadata says what the first vectors show.
	var out *output
	err := job.Run(c.Context(), src, func(cols ...table.Column) (err error) {
		if out == nil {
			f.output.metadata = job.Metadata()
			if out, err = f.output.open(c, inputs...); err != nil {
				return err
			}
		}
		return out.Write(cols...)
	})
	fmt.Fprint(stderr, start)
	if out != nil {
		defer out.Abort()
	}
	if err != nil {
		return err
	}
	warn(c, job.Warnings()...)
	if err := out.Commit(); err != nil {
		return err
	}
	if text := job.Note(); text != "" {
		note(c, "%s", text)
	}
	verb := "sent"
	if job.Local != nil {
		verb = "were new"
	}
	summary := fmt.Sprintf("%d rows embedded in %d dimensions, %d failed; %d texts %s", job.Rows-job.BadRows, job.Dim, job.BadRows, sent, verb)
	if job.Copied > 0 {
		summary += fmt.Sprintf(", with those of %d corrupted copies", job.Copied)
	}
	if job.Client != nil && job.Client.Tokens() > 0 {
		summary += fmt.Sprintf(", %d tokens", job.Client.Tokens())
	}
	fmt.Fprintln(stderr, summary)
	return nil
}
