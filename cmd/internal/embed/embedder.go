package embed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/table"
)

// An Embedder embeds rows by a recipe. Without a Cache it is safe for concurrent use.
type Embedder struct {
	Client *Client
	// Where the Recipe's Normalized is "true" vectors are scaled to length 1, and
	// where it is "false" a server that scales them is refused.
	Recipe Recipe
	// Dim, if set, is the length that every vector must have.
	Dim   int
	Cache *Cache
	// KeepBadRows reports a failed row in its results, and goes on.
	KeepBadRows bool
	// Progress, if set, is told of each text that the server has embedded.
	Progress func()
}

// A RowError is a failure that one row is to blame for.
type RowError struct{ error }

func (e RowError) Unwrap() error { return e.error }

// ErrOtherKind marks vectors that cannot be the ones that the recipe describes.
var ErrOtherKind = errors.New("the server's embeddings are of another kind")

// Embed returns a result for each exchange of each row, in order. A text that
// occurs twice is sent once.
func (e *Embedder) Embed(ctx context.Context, rows []data.TextRow) ([]Result, error) {
	var results []Result
	var owners []*data.TextRow
	var texts []string
	waiting := map[string][]int{} // the results that each of texts will fill
	for i := range rows {
		row := &rows[i]
		for _, x := range row.Exchanges {
			var r Result
			text, err := e.Recipe.Text(x.Prompt, x.Response)
			if row.Err != nil {
				r.Err = RowError{row.Err}
			} else if err != nil {
				r.Err = blame(row, err)
			} else if r, _ = e.Cache.get(keyOf(e.Recipe, text)); r.Vector == nil {
				if waiting[text] == nil {
					texts = append(texts, text)
				}
				waiting[text] = append(waiting[text], len(results))
			}
			if r.Err != nil && !e.KeepBadRows {
				return nil, r.Err
			}
			results, owners = append(results, r), append(owners, row)
		}
	}
	err := e.Client.embed(ctx, texts, func(t int, r Result) error {
		for _, at := range waiting[texts[t]] {
			if results[at] = r; r.Err != nil {
				results[at].Err = blame(owners[at], r.Err)
			}
		}
		if r.Err != nil && !e.KeepBadRows {
			return results[waiting[texts[t]][0]].Err
		} else if r.Err != nil {
			return nil
		}
		if e.Progress != nil {
			e.Progress()
		}
		if e.Dim > 0 && len(r.Vector) != e.Dim { // before it is kept for a later run
			return otherLength(owners[waiting[texts[t]][0]], len(r.Vector), e.Dim)
		}
		return e.Cache.put(keyOf(e.Recipe, texts[t]), r)
	})
	if _, rowFailed := errors.AsType[RowError](err); rowFailed { // of several, the first is named
		err = results[slices.IndexFunc(results, func(r Result) bool { return r.Err != nil })].Err
	}
	if err != nil {
		return nil, err
	}
	return results, e.conform(results, owners)
}

func blame(row *data.TextRow, err error) error {
	if _, numbered := row.ID.Int(); numbered {
		return RowError{fmt.Errorf("%s (id %s): %w", row.Place, row.ID, err)}
	}
	return RowError{fmt.Errorf("%s (id %q): %w", row.Place, table.Cut(row.ID.String(), 60), err)}
}

func otherLength(row *data.TextRow, got, want int) error {
	return fault.Badf("%w: that of %s has %d values, not %d; check which model the server runs, and delete any cache of another", ErrOtherKind, row.Place, got, want)
}

// conform holds vectors to one length, and to the recipe's normalisation.
func (e *Embedder) conform(results []Result, owners []*data.TextRow) error {
	dim := e.Dim
	for i := range results {
		r := &results[i]
		if r.Err != nil {
			continue
		}
		if dim == 0 {
			dim = len(r.Vector)
		}
		if len(r.Vector) != dim {
			return otherLength(owners[i], len(r.Vector), dim)
		}
		if e.Recipe.Normalized == "true" {
			r.Vector = normalized(r.Vector)
		}
	}
	if e.Recipe.Normalized == "false" && allUnit(results) {
		return fault.Badf("%w: it scales them to length 1, and the model was trained on raw ones; turn that off at the server, or train on its embeddings", ErrOtherKind)
	}
	return nil
}

// allUnit reports whether there are vectors, and all have length 1.
func allUnit(results []Result) bool {
	return slices.ContainsFunc(results, func(r Result) bool { return r.Vector != nil }) &&
		!slices.ContainsFunc(results, func(r Result) bool { return r.Vector != nil && !isUnit(r.Vector) })
}
