package serve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/base/chat"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/table"
)

var errNoEmbedder = fault.Badf("this server reads embeddings, not text; send an embedding with each item, or start it with --endpoint URL")

// readTexts reads all the rows, so that none is paid for in a request that is
// refused. If they are not text either, it returns asEmbeddings.
func (c *call) readTexts(ctx context.Context, asEmbeddings error) (batches []*data.TextBatch, err error) {
	src, err := data.OpenTexts(ctx, []string{"-"}, c.readOptions(c.query, c.rows))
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
		batches, items = append(batches, b), items+len(b.Rows)
		if err := c.checkItems(items); err != nil {
			return nil, err
		}
	}
}

// scoreTexts holds no thread while it waits for the embedding server.
func (c *call) scoreTexts(ctx context.Context, batches []*data.TextBatch, emit func(*scoring.Scored) error) error {
	for _, b := range batches {
		embedder := *c.config.Embedder
		embedder.KeepBadRows = c.ErrorColumn
		results, err := embedder.Embed(ctx, b.Rows)
		for _, r := range results {
			if err == nil && r.Err != nil && !fault.IsBad(r.Err) {
				err = r.Err // an outage must not pass for bad rows, which get the floor
			}
		}
		if _, rowFailed := errors.AsType[embed.RowError](err); rowFailed && fault.IsBad(err) {
			return err
		} else if err != nil {
			return refusal{err, http.StatusBadGateway}
		}
		err = c.work(ctx, func() error {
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
		rows.Audiences = append(rows.Audiences, row.Labels...)
	}
	return rows
}

// textRow makes a row of a trainer's text, which has been through a chat template.
func textRow(place string, id int, query, prompt string) data.TextRow {
	return data.TextRow{Place: place, ID: data.IntID(int64(id)), Exchanges: []chat.Exchange{chat.FromTokens(query, prompt)}}
}

// getReward answers OpenRLHF, which can use nothing but a number for each query.
func (s *Server) getReward(w http.ResponseWriter, r *http.Request, body []byte) error {
	c := &call{Server: s}
	var err error
	if c.query, err = s.parseQuery(r, rewardParameters); err != nil {
		return err
	}
	if c.scorer, err = scoring.New(s.config.Model, c.Options); err != nil {
		return err
	}
	if err := c.scorer.CheckReward(); err != nil {
		return err
	}
	var batches []*data.TextBatch
	err = s.work(r.Context(), func() (err error) {
		batches, err = s.readQueries(body)
		return err
	})
	if err != nil {
		return err
	}
	var rewards []byte
	err = c.scoreTexts(r.Context(), batches, func(b *scoring.Scored) error {
		s.metrics.count(b)
		for _, reward := range b.Rewards {
			if math.IsNaN(reward) {
				reward = c.scorer.Floor()
			}
			rewards = table.AppendNumber(append(rewards, ','), reward, 64)
		}
		return nil
	})
	if err != nil {
		return err
	}
	addWarnings(w, c.scorer.Warnings())
	return send(w, jsonType, fmt.Appendf(nil, `{"rewards":[%s]}`+"\n", rewards[min(1, len(rewards)):]))
}

func (s *Server) readQueries(body []byte) (batches []*data.TextBatch, err error) {
	var request struct{ Query, Prompts []string }
	switch err := json.Unmarshal(body, &request); {
	case err != nil || request.Query == nil:
		return nil, fault.Badf(`send {"query": [TEXT, ...], "prompts": [TEXT, ...]} as JSON, where a query is a prompt and its response`)
	case len(request.Prompts) != 0 && len(request.Prompts) != len(request.Query):
		return nil, fault.Badf("there are %d queries and %d prompts; send a prompt for each, or none", len(request.Query), len(request.Prompts))
	case s.config.Embedder == nil && len(request.Query) > 0:
		return nil, errNoEmbedder
	}
	if err := s.checkItems(len(request.Query)); err != nil {
		return nil, err
	}
	rows := make([]data.TextRow, len(request.Query))
	request.Prompts = append(request.Prompts, make([]string, len(rows)-len(request.Prompts))...)
	for i, query := range request.Query {
		rows[i] = textRow(fmt.Sprintf("the request, query %d", i+1), i, query, request.Prompts[i])
	}
	for some := range slices.Chunk(rows, 1024) {
		batches = append(batches, &data.TextBatch{Rows: some})
	}
	return batches, nil
}
