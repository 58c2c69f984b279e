package embed

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"pluralrm/cmd/internal/junk"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// DefaultCopies is how many corrupted copies a file gets. Fewer leave the guard
// weak on dialogue, and each costs as much as a row.
const DefaultCopies = 1200

// PlanCopies reads all of src, to choose the rows that get so many corrupted copies.
func PlanCopies(src *data.Texts, copies int) (map[chat.Exchange][]junk.Copy, error) {
	sampler := junk.Sampler{Size: copies}
	for {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			return sampler.Corpus().Plan(copies), nil
		} else if err != nil {
			return nil, err
		}
		for _, row := range b.Rows {
			if row.Err == nil {
				sampler.Add(row.Exchanges[0]) // of a pair, the chosen response
			}
		}
	}
}

// takeCopies returns each row's copies. Of rows with the same text, only the first has any.
func (j *Job) takeCopies(rows []data.TextRow) [][]junk.Copy {
	return seq.Map(rows, func(row data.TextRow) []junk.Copy {
		defer delete(j.Copies, row.Exchanges[0])
		return j.Copies[row.Exchanges[0]]
	})
}

// copiedTexts is the column from which pluralrm-embed makes data.JunkColumn.
func (j *Job) copiedTexts(rows []data.TextRow) table.Column {
	return table.OptionalTexts("junk_texts", seq.Map(j.takeCopies(rows), func(copies []junk.Copy) string {
		if copies == nil {
			return ""
		}
		text, _ := json.Marshal(copies) // texts always encode
		return string(text)
	}))
}

// embedCopies returns each row's cell of data.JunkColumn. A copy that cannot be
// embedded, as when padding makes it too long, is left out.
func (j *Job) embedCopies(ctx context.Context, rows []data.TextRow) ([]string, error) {
	copies := j.takeCopies(rows)
	var corrupted []data.TextRow
	for i, row := range rows {
		for _, c := range copies[i] {
			row.Exchanges = []chat.Exchange{{Prompt: rows[i].Exchanges[0].Prompt, Response: c.Response}}
			corrupted = append(corrupted, row)
		}
	}
	lenient := j.Embedder
	lenient.KeepBadRows = true
	results, err := lenient.Embed(ctx, corrupted)
	if err != nil {
		return nil, err
	}
	return seq.Map(copies, func(own []junk.Copy) string {
		var embedded []data.JunkCopy
		for _, c := range own {
			if results[0].Err == nil {
				embedded = append(embedded, data.JunkCopy{Kind: c.Kind, Embedding: results[0].Vector})
			}
			results = results[1:]
		}
		j.Copied += len(embedded)
		return data.EncodeJunk(embedded)
	}), nil
}
