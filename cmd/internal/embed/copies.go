package embed

import (
	"errors"
	"io"

	"pluralrm/cmd/internal/junk"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
)

// DefaultCopies is how many corrupted copies a file gets. Fewer leave the guard
// weak on dialogue, and each costs as much as a row.
const DefaultCopies = 1200

// A Plan is what a first reading of the input shows.
type Plan struct {
	// Total counts the rows. It is 0 where the input cannot be read twice.
	Total int
	// Copies, unless nil, has the corrupted copies of the rows to come.
	Copies map[chat.Exchange][]junk.Copy
}

// MakePlan reads all of src, and chooses the rows that get so many corrupted copies.
// Unless keepBadRows, it fails at a row without text, before anything is paid for.
func MakePlan(src *data.Texts, copies int, keepBadRows bool) (plan Plan, err error) {
	sampler := junk.Sampler{Size: copies}
	for {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			plan.Copies = sampler.Corpus().Plan(copies)
			return plan, nil
		} else if err != nil {
			return plan, err
		}
		plan.Total += len(b.Rows)
		for _, row := range refuseBlank(b).Rows {
			if row.Err == nil {
				sampler.Add(row.Exchanges[0]) // of a pair, the chosen response
			} else if !keepBadRows {
				return plan, row.Err
			}
		}
	}
}

// takeCopies returns each row's copies, and all of them as rows of their own.
// Of rows with the same text, only the first has any.
func (p Plan) takeCopies(rows []data.TextRow) (copies [][]junk.Copy, corrupted []data.TextRow) {
	for _, row := range rows {
		x := row.Exchanges[0]
		copies = append(copies, p.Copies[x])
		for _, c := range p.Copies[x] {
			row.Exchanges = []chat.Exchange{{Prompt: x.Prompt, Response: c.Response}}
			corrupted = append(corrupted, row)
		}
		delete(p.Copies, x)
	}
	return copies, corrupted
}

// junkCells returns each row's cell of data.JunkColumn. A copy that could not be
// embedded, as when padding made it too long, is left out.
func (j *Job) junkCells(copies [][]junk.Copy, results []Result) []string {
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
	})
}
