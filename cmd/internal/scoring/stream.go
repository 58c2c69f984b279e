package scoring

import (
	"context"
	"errors"
	"io"

	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// A Source is a stream to score, and how to read its batches.
type Source struct {
	Stream *data.Stream
	// AudienceColumn, if set, is the label that Options.AudienceColumn returned.
	AudienceColumn string
	// ForReading puts the kept columns, or else the response, ahead of the
	// predictions, where a narrow terminal shows them.
	ForReading bool
	// OnePrompt makes all rows candidates for one prompt, which has no id.
	OnePrompt bool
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
	hasResponses := src.Stream.HasResponses()
	read := stage(ctx, src.Stream.Next, func() { _ = src.Stream.Close() })
	parts := &splitter{Source: src, read: read, hasResponses: hasResponses, most: max(16, partCells/(1+len(s.groups)))}
	scored := stage(ctx, func() (*Scored, error) {
		rows, err := parts.next()
		if err != nil {
			return nil, err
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

// partCells bounds rows times groups in one scored batch. With many groups, a
// row's predictions are far larger than its input.
const partCells = 1 << 15

// A splitter cuts a source's batches into parts of at most so many rows.
type splitter struct {
	Source
	read func() (*data.Batch, error)
	most int
	// hasResponses says that their text is read, so that a row without an answer can get the floor.
	hasResponses bool

	batch         *data.Batch
	from, to      int // the current part's rows in batch
	withResponses bool
}

// next returns a part, whose embeddings last until the next call.
func (p *splitter) next() (Rows, error) {
	if p.batch == nil || p.to == p.batch.Len() {
		if err := p.advance(); err != nil {
			return Rows{}, err
		}
	}
	b := p.batch
	p.from, p.to = p.to, min(p.to+p.most, b.Len())
	rows := Rows{
		Source: b.File(), IDs: perRow(p, b.ID), PromptIDs: perRow(p, b.PromptID),
		Embeddings: b.Embeddings()[p.from*b.Dim() : p.to*b.Dim()], Dim: b.Dim(), KeptFirst: p.ForReading,
	}
	if p.OnePrompt {
		clear(rows.PromptIDs)
	}
	rows.Errors = perRow(p, func(row int) string {
		if err := b.Err(row); err != nil {
			return err.Error()
		}
		return ""
	})
	if p.hasResponses {
		// Without a prompt's text, a blank response may only mean that the file has no text.
		rows.Unanswered = perRow(p, func(row int) bool {
			x := chat.Exchange{Prompt: b.Prompt(row), Response: b.Response(row)}
			return x != chat.Exchange{} && x.Unanswered()
		})
	}
	if p.AudienceColumn != "" {
		rows.Audiences = perRow(p, func(row int) string { return b.Label(p.AudienceColumn, row) })
	}
	for _, c := range b.Kept() {
		rows.Kept = append(rows.Kept, c.Slice(p.from, p.to))
	}
	if p.withResponses {
		rows.Kept = append(rows.Kept, table.Texts("response", perRow(p, b.Response)))
	}
	return rows, nil
}

func (p *splitter) advance() error {
	first := p.batch == nil
	if !first { // also the last, whose memory then serves the next stream
		p.batch.Release()
	}
	b, err := p.read()
	if err != nil {
		return err
	}
	if first && p.ForReading && len(b.Kept()) == 0 {
		for row := range b.Len() {
			p.withResponses = p.withResponses || b.Response(row) != ""
		}
	}
	p.batch, p.to = b, 0
	return nil
}

func perRow[T any](p *splitter, get func(row int) T) []T {
	return seq.Of(p.to-p.from, func(i int) T { return get(p.from + i) })
}
