package scoring

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// A Source is a stream to score, and how to read its batches.
type Source struct {
	Stream *data.Stream
	// GroupColumn, if set, is the label that names each row's group.
	GroupColumn string
	// ForReading puts the kept columns, or else the response, ahead of the
	// predictions, where a narrow terminal shows them.
	ForReading bool
}

// An outcome is a stage's result on its way to the next stage.
type outcome[T any] struct {
	value T
	err   error
}

// stage sends what next returns, up to and with its first error, from a
// goroutine of its own. It calls done last.
func stage[T any](ctx context.Context, next func() (T, error), done func()) (receive func() (T, error)) {
	results := make(chan outcome[T], 1)
	go func() {
		defer done()
		for {
			value, err := next()
			select {
			case results <- outcome[T]{value, err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return func() (value T, err error) {
		select {
		case r := <-results:
			return r.value, r.err
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// Run scores a source and passes its batches to emit, in input order. Reading,
// predicting and emit work at once, each at most two batches ahead of the next.
//
// Run takes over the stream and closes it. After an error it does not wait for
// a read that is under way, which on a pipe might never end.
func (s *Scorer) Run(ctx context.Context, src Source, emit func(*Scored) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.compareEmbedding(src.Stream.Metadata())
	read := stage(ctx, src.Stream.Next, func() { _ = src.Stream.Close() })
	first, withResponses := true, false
	scored := stage(ctx, func() (*Scored, error) {
		b, err := read()
		if err != nil {
			return nil, err
		}
		defer b.Release()
		rows := src.rows(b)
		if first && src.ForReading && len(rows.Kept) == 0 {
			withResponses = slices.ContainsFunc(perRow(b, b.Response), func(text string) bool { return text != "" })
		}
		if first = false; withResponses {
			rows.Kept = []table.Column{table.Texts("response", perRow(b, b.Response))}
		}
		return s.Score(ctx, rows)
	}, func() {})
	for {
		b, err := scored()
		if errors.Is(err, io.EOF) && !fault.IsBad(err) {
			return nil
		}
		if err == nil {
			err = emit(b)
		}
		if err != nil {
			return err
		}
	}
}

func (src Source) rows(b *data.Batch) Rows {
	rows := Rows{
		Source: b.File(), IDs: perRow(b, b.ID), PromptIDs: perRow(b, b.PromptID),
		Embeddings: b.Embeddings(), Dim: b.Dim(), Kept: b.Kept(), KeptFirst: src.ForReading,
	}
	rows.Errors = perRow(b, func(row int) string {
		if err := b.Err(row); err != nil {
			return err.Error()
		}
		return ""
	})
	if src.GroupColumn != "" {
		rows.Groups = perRow(b, func(row int) string { return b.Label(src.GroupColumn, row) })
	}
	return rows
}

func perRow[T any](b *data.Batch, get func(row int) T) []T {
	values := make([]T, b.Len())
	for row := range values {
		values[row] = get(row)
	}
	return values
}

// compareEmbedding notes where an input's metadata says that it was embedded
// otherwise than the training data.
func (s *Scorer) compareEmbedding(metadata map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	trained := s.model.Card().Embedding
	for _, key := range slices.Sorted(maps.Keys(trained)) {
		if given, ok := metadata[key]; ok && given != trained[key] && s.counts.otherEmbedding == "" {
			s.counts.otherEmbedding = fmt.Sprintf("the input has %s %q, but the model was trained with %q: scores of other embeddings mean little",
				key, given, trained[key])
		}
	}
}
