package embed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// An Embedder embeds rows by a recipe. Without a Cache it is safe for concurrent use.
type Embedder struct {
	// Client asks a server, unless Local is set. That follows its model's recipe by itself.
	Client *Client
	Local  *Local
	// Where the Recipe's Normalized is "true" vectors are scaled to length 1, and
	// where it is "false" a server that scales them is refused.
	Recipe Recipe
	// Dim, if set, is the length that every embedding must have, with all its parts.
	Dim   int
	Cache *Cache
	// KeepBadRows reports a failed row in its results, and goes on.
	KeepBadRows bool
	// Progress, if set, is told of each text that has been embedded, and of how many its call has.
	Progress func(done, total int)
}

// A RowError is a failure that one row is to blame for.
type RowError struct{ error }

func (e RowError) Unwrap() error { return e.error }

// ErrOtherKind marks vectors that cannot be the ones that the recipe describes.
var ErrOtherKind = errors.New("the embeddings are of another kind")

// Embed returns a result for each exchange of each row, in order. A text that
// occurs twice is sent once.
func (e *Embedder) Embed(ctx context.Context, rows []data.TextRow) ([]Result, error) {
	parts, err := e.embedParts(ctx, rows, len(rows))
	if err != nil {
		return nil, err
	}
	return e.join(parts), nil
}

// Vectors returns the exchanges' embeddings, one after another.
func (e *Embedder) Vectors(ctx context.Context, exchanges []chat.Exchange) ([]float32, error) {
	results, err := e.Embed(ctx, []data.TextRow{{Place: "a test text", ID: data.IntID(0), Exchanges: exchanges}})
	return slices.Concat(seq.Map(results, func(r Result) []float32 { return r.Vector })...), err
}

// embedParts returns a result for each part of each exchange. That of a blank
// part has neither a vector nor an error. Only the first needed rows can end it by failing.
func (e *Embedder) embedParts(ctx context.Context, rows []data.TextRow, needed int) ([]Result, error) {
	var results []Result
	var owners []*data.TextRow
	var texts []string
	waiting := map[string][]int{} // the results that each of texts will fill
	parts := len(e.Recipe.parts())
	vital := 0 // the results that must not fail
	for i := range rows {
		row, stops := &rows[i], i < needed && !e.KeepBadRows
		for _, x := range row.Exchanges {
			filled, err := e.texts(row, x)
			if err != nil && stops {
				return nil, err
			}
			for part := range parts {
				r := Result{Err: err}
				if err == nil && filled[part] != "" {
					text := filled[part]
					if r, _ = e.Cache.get(keyOf(e.Recipe, text)); r.Vector == nil {
						if waiting[text] == nil {
							texts = append(texts, text)
						}
						waiting[text] = append(waiting[text], len(results))
					}
				}
				results, owners = append(results, r), append(owners, row)
			}
		}
		if stops {
			vital = len(results)
		}
	}
	embed, done := e.Client.embed, 0
	if e.Local != nil {
		embed = e.Local.embed
	}
	err := embed(ctx, texts, func(t int, r Result) error {
		for _, at := range waiting[texts[t]] {
			if results[at] = r; r.Err != nil {
				results[at].Err = blame(owners[at], r.Err)
			}
		}
		if r.Err != nil && waiting[texts[t]][0] < vital {
			return results[waiting[texts[t]][0]].Err
		} else if r.Err != nil {
			return nil
		}
		if done++; e.Progress != nil {
			e.Progress(done, len(texts))
		}
		if dim := e.Recipe.vectors() * len(r.Vector); e.Dim > 0 && dim != e.Dim { // before it is kept for a later run
			return otherLength(owners[waiting[texts[t]][0]], dim, e.Dim)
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

// texts returns what is embedded for one of a row's exchanges, or a RowError.
func (e *Embedder) texts(row *data.TextRow, x chat.Exchange) ([]string, error) {
	if row.Err != nil {
		return nil, RowError{row.Err}
	} else if e.Local != nil {
		return []string{localText(x)}, nil
	}
	texts, err := e.Recipe.Texts(x.Prompt, x.Response)
	if err != nil {
		return nil, blame(row, err)
	}
	return texts, nil
}

// join sets each exchange's parts side by side. One that failed fails the whole.
func (e *Embedder) join(results []Result) []Result {
	var joined []Result
	for parts := range slices.Chunk(results, len(e.Recipe.parts())) {
		if failed := slices.IndexFunc(parts, func(r Result) bool { return r.Err != nil }); failed >= 0 || len(parts) == 1 {
			joined = append(joined, parts[max(failed, 0)])
			continue
		}
		dim := slices.Max(seq.Map(parts, func(r Result) int { return len(r.Vector) }))
		whole, counted := Result{Vector: make([]float32, e.Recipe.vectors()*dim)}, true
		for i, part := range parts {
			copy(whole.Vector[i*dim:], part.Vector)
			whole.Tokens, counted = whole.Tokens+part.Tokens, counted && (part.Tokens > 0 || part.Vector == nil)
		}
		if e.Recipe.Compared {
			difference(whole.Vector[2*dim:], parts[0].Vector, parts[1].Vector)
		}
		if !counted {
			whole.Tokens = 0
		}
		joined = append(joined, whole)
	}
	return joined
}

func blame(row *data.TextRow, err error) error {
	if _, numbered := row.ID.Int(); numbered {
		return RowError{fmt.Errorf("%s (id %s): %w", row.Place, row.ID, err)}
	}
	return RowError{fmt.Errorf("%s (id %q): %w", row.Place, table.Cut(row.ID.String(), 60), err)}
}

func otherLength(row *data.TextRow, got, want int) error {
	return fault.Badf("%w: that of %s has %d values, not %d; check which model is run, and delete any cache of another", ErrOtherKind, row.Place, got, want)
}

// conform holds vectors to one length, and to the recipe's normalisation.
func (e *Embedder) conform(results []Result, owners []*data.TextRow) error {
	dim, parts := e.Dim, e.Recipe.vectors()
	for i := range results {
		r := &results[i]
		if r.Vector == nil {
			continue
		}
		if dim == 0 {
			dim = parts * len(r.Vector)
		}
		if parts*len(r.Vector) != dim {
			return otherLength(owners[i], parts*len(r.Vector), dim)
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
