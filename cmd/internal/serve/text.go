package serve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
)

var errNoEmbedder = fault.Badf("this server reads embeddings, not text; send an embedding with each item, or start it with --endpoint URL or, for a local embedding model, with pluralrm-embed on PATH")

// readTexts reads all the rows, so that none is paid for in a request that is
// refused. If they are not text either, it returns asEmbeddings.
func (c *call) readTexts(ctx context.Context, asEmbeddings error) (batches []*data.TextBatch, err error) {
	opts := c.readOptions(c.query, c.rows)
	opts.Warn = func(text string) { c.doubt("columns", text) }
	src, err := data.OpenTexts(ctx, []string{"-"}, opts)
	if err != nil && c.config.Embedder != nil && !bytes.Contains(c.rows, []byte("embedding")) {
		return nil, err
	} else if err != nil {
		return nil, asEmbeddings
	}
	defer src.Close()
	switch {
	case src.Has(cmp.Or(c.config.Columns["embedding"], "embedding")) || src.Has("embeddings"):
		return nil, asEmbeddings
	case c.config.Embedder == nil:
		return nil, errNoEmbedder
	}
	for items := 0; ; {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return nil, err
		}
		if len(b.Rows[0].Exchanges) > 1 {
			return nil, fault.Badf("send the chosen and the rejected text as two items, each with a response")
		}
		for _, row := range b.Rows {
			if marker := chat.MarkerIn(row.Exchanges[0].Prompt + " " + row.Exchanges[0].Response); marker != "" {
				c.metrics.marked.Inc()
				c.doubt("marked row", fmt.Sprintf("a row holds %q, which looks like a special token that no rater saw: send plain text or messages, or use /get_reward, which undoes chat templates", marker))
			}
		}
		batches, items = append(batches, b), items+len(b.Rows)
		if err := c.checkItems(items); err != nil {
			return nil, err
		}
	}
}

// scoreTexts holds no thread while it waits for the embedding server.
func (c *call) scoreTexts(ctx context.Context, batches []*data.TextBatch, emit func(*scoring.Scored) error) error {
	// The embedding server may have been down at the start. A local model checks itself.
	if len(batches) > 0 && c.config.Embedder.Recipe.Probe != "" && !c.probed.Load() {
		if err := c.Probe(ctx); err != nil {
			return refusal{err, http.StatusBadGateway}
		}
	}
	for _, b := range batches {
		embedder := *c.config.Embedder
		embedder.KeepBadRows = c.ErrorColumn
		// A server cannot embed no text at all. Such a row has no answer, so its embedding does not count.
		rows := slices.Clone(b.Rows)
		for i, row := range rows {
			if x := row.Exchanges[0]; embedder.Local == nil && row.Err == nil && x.Unanswered() {
				if _, err := embedder.Recipe.Texts(x.Prompt, x.Response); err != nil {
					rows[i].Exchanges = []chat.Exchange{{Response: "."}}
				}
			}
		}
		results, err := embedder.Embed(ctx, rows)
		for _, r := range results {
			if err == nil && r.Err != nil && !fault.IsBad(r.Err) {
				err = r.Err // an outage must not pass for bad rows, which get the floor
			} else if err == nil && r.Err != nil {
				c.doubt("bad text", "a text has no score, or gets the floor: "+r.Err.Error())
			}
		}
		if _, rowFailed := errors.AsType[embed.RowError](err); rowFailed && fault.IsBad(err) {
			return err
		} else if err != nil {
			return refusal{err, http.StatusBadGateway}
		}
		err = c.work(ctx, 4*len(b.Rows)*c.config.Model.Dim(), func() error {
			scored, err := c.scorer.Score(ctx, c.rowsOf(b, results))
			if err != nil {
				return err
			}
			return emit(scored)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) rowsOf(b *data.TextBatch, results []embed.Result) scoring.Rows {
	n, dim := len(b.Rows), c.config.Model.Dim()
	rows := scoring.Rows{
		IDs: make([]data.ID, n), PromptIDs: make([]data.ID, n), Errors: make([]string, n),
		Embeddings: make([]float32, n*dim), Dim: dim, Kept: b.Kept,
	}
	for i, row := range b.Rows {
		if rows.IDs[i] = row.ID; b.HasPrompts || !c.ranking {
			rows.PromptIDs[i] = row.PromptID
		}
		if copy(rows.Embeddings[i*dim:], results[i].Vector); results[i].Err != nil {
			rows.Errors[i] = results[i].Err.Error()
		}
		rows.Audiences, rows.Unanswered = append(rows.Audiences, row.Labels...), append(rows.Unanswered, row.Exchanges[0].Unanswered())
	}
	return rows
}
