package embed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// A Job embeds a whole input, in order and in bounded memory.
type Job struct {
	Embedder
	// SkipBadRows, with KeepBadRows, leaves failed rows out of the output.
	SkipBadRows bool
	// Failed is told of each failed row that does not stop the job.
	Failed func(error)
	Plan

	// Rows counts the rows that are done, BadRows the failed among them, and Copied their corrupted copies.
	Rows, BadRows, Copied int

	recorded                         map[string]string // a local model's metadata
	unit                             bool              // the first vectors all had length 1
	pending                          int               // the rows that are being embedded
	noResponse, uncounted, shortened int
}

// Start learns how the embeddings will be made, and refuses a server that does not follow the recipe.
func (j *Job) Start(ctx context.Context) (err error) {
	if j.Local == nil {
		j.Recipe.Probe, err = j.Probe(ctx)
		return err
	}
	about, err := j.Local.describe(ctx)
	j.Recipe.Model, j.recorded = about.Maker, about.Metadata
	return err
}

// Metadata returns the recipe as it was followed. It is whole by the first write.
func (j *Job) Metadata() map[string]string {
	if j.Local != nil {
		return j.recorded
	}
	made := j.Recipe
	made.Normalized = strconv.FormatBool(j.unit)
	return made.Metadata(j.Dim)
}

// Share returns how much of the job is done, given what Progress was told, or 0 if that is not known.
func (j *Job) Share(done, total int) float64 {
	if j.Total == 0 {
		return 0
	}
	return (float64(j.Rows) + float64(j.pending*done)/float64(total)) / float64(j.Total)
}

// Run passes the rows of src to write, with their embeddings.
func (j *Job) Run(ctx context.Context, src *data.Texts, write func(...table.Column) error) error {
	for {
		batches, rows, err := j.gather(src)
		if err != nil || len(rows) == 0 {
			return err
		}
		// The copies go with their rows, so that each prompt is embedded once.
		j.pending = len(rows)
		copies, corrupted := j.takeCopies(rows)
		parts, err := j.embedParts(ctx, slices.Concat(rows, corrupted), len(rows))
		if err != nil {
			return err
		}
		results := j.join(parts)
		own := len(results) - len(corrupted)
		if err := j.learn(rows, parts, results[:own]); err != nil {
			return err
		}
		cells := j.junkCells(copies, results[own:])
		for _, b := range batches {
			n := 0
			for _, row := range b.Rows {
				n += len(row.Exchanges)
			}
			if err := write(j.columns(b, results[:n], cells[:len(b.Rows)])...); err != nil {
				return err
			}
			results, cells = results[n:], cells[len(b.Rows):]
		}
	}
}

// RunTextOnly is Run with the prompt and the response of each row in place of
// its embedding. It needs no Client.
func (j *Job) RunTextOnly(src *data.Texts, write func(...table.Column) error) error {
	for {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var results []Result
		for _, row := range refuseBlank(b).Rows {
			if row.Err != nil && !j.KeepBadRows {
				return row.Err
			}
			results = append(results, slices.Repeat([]Result{{Err: row.Err}}, len(row.Exchanges))...)
		}
		var added []table.Column
		for side, prefix := range sides(b) {
			added = append(added,
				table.Texts(prefix+"embedded_prompt", seq.Map(b.Rows, func(row data.TextRow) string { return row.Exchanges[side].Prompt })),
				table.Texts(prefix+"embedded_response", seq.Map(b.Rows, func(row data.TextRow) string { return row.Exchanges[side].Response })))
		}
		if err := write(j.layOut(b, added, j.count(b.Rows, results))...); err != nil {
			return err
		}
	}
}

// refuseBlank gives an error to each row that has neither a prompt nor a response.
func refuseBlank(b *data.TextBatch) *data.TextBatch {
	for i, row := range b.Rows {
		for _, x := range row.Exchanges {
			if row.Err == nil && strings.TrimSpace(x.Prompt)+strings.TrimSpace(x.Response) == "" {
				b.Rows[i].Err = blame(&row, errNoText)
			}
		}
	}
	return b
}

// gather reads enough rows to keep every request busy several times over.
func (j *Job) gather(src *data.Texts) (batches []*data.TextBatch, rows []data.TextRow, err error) {
	const mostRows, mostBytes = 1 << 14, 64 << 20
	enough := 4096 // a local model's vectors are wide
	if j.Local == nil {
		enough = min(max(1024, 8*min(j.Client.config.BatchSize, mostRows)*j.Client.config.Concurrency), mostRows)
	}
	for size := 0; len(rows) < enough && size < mostBytes; {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		batches, rows = append(batches, b), append(rows, refuseBlank(b).Rows...)
		for _, row := range b.Rows {
			size += len(row.Exchanges) * (len(row.Exchanges[0].Prompt) + len(row.Exchanges[0].Response))
		}
	}
	return batches, rows, nil
}

// learn takes the output's shape from the first vectors, and holds later ones to it.
func (j *Job) learn(rows []data.TextRow, parts, results []Result) error {
	good := slices.IndexFunc(results, func(r Result) bool { return r.Err == nil })
	switch {
	case j.Rows == 0 && good < 0:
		return fmt.Errorf("none of the first %d rows could be embedded: %w", len(rows), results[0].Err)
	case j.Rows == 0:
		j.Dim, j.unit = len(results[good].Vector), allUnit(parts)
	case j.unit && good >= 0 && !allUnit(parts):
		return fmt.Errorf("%w after %s: they no longer have length 1; give --normalize if the model is the same", ErrOtherKind, rows[0].Place)
	}
	return nil
}

// columns lays a batch out with its embeddings.
func (j *Job) columns(b *data.TextBatch, results []Result, copies []string) []table.Column {
	prefixes := sides(b)
	errs := j.count(b.Rows, results)
	var added []table.Column
	for side, prefix := range prefixes {
		vectors, tokens := make([]float32, len(errs)*j.Dim), make([]int, len(errs))
		failed, uncounted := make([]bool, len(errs)), make([]bool, len(errs))
		for row := range errs {
			r := results[row*len(prefixes)+side]
			copy(vectors[row*j.Dim:], r.Vector)
			tokens[row], failed[row], uncounted[row] = r.Tokens, errs[row] != "", r.Tokens == 0
		}
		added = append(added, table.Vectors(prefix+"embedding", vectors, j.Dim).WithNulls(failed))
		if j.countsTokens() {
			added = append(added, table.Ints(prefix+"tokens", tokens).WithNulls(uncounted))
		}
	}
	if j.Copies != nil {
		added = append(added, table.OptionalTexts(data.JunkColumn, copies))
	}
	return j.layOut(b, added, errs)
}

// sides returns what the names of added columns begin with, for each of a row's exchanges.
func sides(b *data.TextBatch) []string {
	if len(b.Rows[0].Exchanges) == 2 {
		return []string{"chosen_", "rejected_"}
	}
	return []string{""}
}

// layOut puts the standard columns that were made for a batch, its own, and
// the added ones in a row, and deals with the rows that have an error.
func (j *Job) layOut(b *data.TextBatch, added []table.Column, errs []string) []table.Column {
	if j.KeepBadRows && !j.SkipBadRows {
		added = append(added, table.OptionalTexts("error", errs))
	}
	cols := join(b.Standard, b.Kept, added)
	if j.SkipBadRows {
		good := seq.Where(len(errs), func(row int) bool { return errs[row] == "" })
		for i := range cols {
			cols[i] = cols[i].Pick(good)
		}
	}
	return cols
}

// countsTokens holds for a local model, and where a request's count is one text's.
func (j *Job) countsTokens() bool {
	return j.Local != nil || j.Client != nil && j.Client.config.BatchSize == 1
}

// count tallies rows, and returns each one's error or "".
func (j *Job) count(rows []data.TextRow, results []Result) []string {
	errs := make([]string, len(rows))
	for i, row := range rows {
		for side, x := range row.Exchanges {
			switch r := results[i*len(row.Exchanges)+side]; {
			case errs[i] != "":
			case r.Err != nil:
				errs[i] = r.Err.Error()
				j.BadRows++
				j.Failed(r.Err)
			case strings.TrimSpace(x.Response) == "":
				j.noResponse++
			case r.Tokens == 0 && j.countsTokens():
				j.uncounted++
			case r.Shortened:
				j.shortened++
			}
		}
	}
	j.Rows += len(rows)
	return errs
}

// stale are the input's columns that a later command would take for the new embeddings.
var stale = []string{"embedding", "chosen_embedding", "rejected_embedding", data.JunkColumn}

// join renames an input column whose name the output has taken.
func join(before, kept, after []table.Column) []table.Column {
	cols := slices.Clone(before)
	has := func(cols []table.Column, name string) bool {
		return slices.ContainsFunc(cols, func(c table.Column) bool { return c.Name == name })
	}
	for _, c := range kept {
		if slices.Contains(stale, c.Name) {
			continue
		}
		if has(before, c.Name) || has(after, c.Name) {
			for has(kept, c.Name) {
				c.Name = "input_" + c.Name
			}
		}
		cols = append(cols, c)
	}
	return append(cols, after...)
}

// Note says what was done about long texts, or returns "".
func (j *Job) Note() string {
	if j.shortened == 0 {
		return ""
	}
	return fmt.Sprintf("%d texts have more than %s tokens: their prompts lost the beginning, and responses that still did not fit were embedded in pieces",
		j.shortened, j.recorded[metadataPrefix+"max_tokens"])
}

// Warnings says what a user should know of the output.
func (j *Job) Warnings() []string {
	var warnings []string
	if j.noResponse > 0 {
		warnings = append(warnings, fmt.Sprintf("%d responses are empty, and will get the floor as their reward", j.noResponse))
	}
	if j.uncounted > 0 {
		warnings = append(warnings, fmt.Sprintf("%d texts have no token count: the server gave none, or an earlier run sent them in batches", j.uncounted))
	}
	return warnings
}
