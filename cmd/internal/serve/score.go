package serve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A call is a request for scores.
type call struct {
	*Server
	query
	scorer *scoring.Scorer
	span   span // set only to standardize
	body   []byte
	rows   []byte // the part of body that package data reads; nil for no items
	// ranking makes one prompt of rows that name none.
	ranking bool
	reply   reply
	doubts  map[string]string // by kind
}

func (s *Server) newCall(r *http.Request, parameters []string) (c *call, err error) {
	c = &call{Server: s}
	if c.query, err = s.parseQuery(r, parameters); err != nil {
		return nil, err
	}
	if c.scorer, err = scoring.New(s.config.Model, c.Options); err == nil && c.standardize {
		c.span = spanOf(s.config.Model, c.Weights)
	}
	return c, err
}

// final gives a reward in the units that were asked for.
func (c *call) final(reward float64) float64 {
	if c.standardize {
		return c.span.standard(reward)
	}
	return reward
}

// finish makes a batch's rewards final, and counts them.
func (c *call) finish(b *scoring.Scored) {
	for row, reward := range b.Rewards {
		b.Rewards[row].Value = c.final(reward.Value)
	}
	c.metrics.count(b)
}

// reportFloor speaks up, in the metrics and at most once a minute in the log, if
// most of a finished batch got the floor.
func (c *call) reportFloor() {
	const fewest = 4 // items that make a batch
	rows, floored := c.scorer.Rows(), c.scorer.Floored()
	if rows < fewest || 2*floored <= rows {
		return
	}
	c.metrics.flooredBatches.Inc()
	if now, last := time.Now().Unix(), c.flooredLog.Load(); now >= last+60 && c.flooredLog.CompareAndSwap(last, now) {
		c.config.Log(fmt.Sprintf("THE POLICY HAS NO SIGNAL: %d of a batch's %d responses got the floor. They are empty, unfinished, junk or unlike the training data. "+
			"Read some, and train on rated responses from this policy (logged at most once a minute)", floored, rows))
	}
}

// newRowsCall starts a request to /v1/score or /v1/rank.
func (s *Server) newRowsCall(r *http.Request, body []byte, parameters []string) (*call, error) {
	c, err := s.newCall(r, parameters)
	if err != nil {
		return nil, err
	}
	if c.body, c.rows = body, body; !isArrow(body) {
		if c.rows, err = itemsIn(body); err != nil {
			return nil, err
		}
	}
	accept := r.Header.Get("Accept")
	if c.rows != nil && (strings.Contains(accept, "apache.arrow") || isArrow(body) && !strings.Contains(accept, jsonType)) {
		c.reply.arrow = sink.NewWriter(&c.reply.body, sink.Options{
			Format: sink.ArrowStream, Metadata: map[string]string{scoring.ModelKey: s.config.Model.Checksum()},
		})
	}
	return c, nil
}

func (s *Server) score(w http.ResponseWriter, r *http.Request, body []byte) error {
	c, err := s.newRowsCall(r, body, scoreParameters)
	if err != nil {
		return err
	}
	if err := c.run(r.Context(), func(b *scoring.Scored) error { return c.reply.write(b.WithRewards()...) }); err != nil {
		return err
	}
	return c.reply.send(w, c.warnings())
}

func (s *Server) rank(w http.ResponseWriter, r *http.Request, body []byte) error {
	c, err := s.newRowsCall(r, body, rankParameters)
	if err != nil {
		return err
	}
	if err := c.scorer.CheckReward(c.audienceColumn); err != nil {
		return err
	}
	c.ranking = true
	ranker := scoring.NewRanker(c.top)
	defer ranker.Close()
	if err := c.run(r.Context(), ranker.Add); err != nil {
		return err
	}
	if err := ranker.Emit(r.Context(), c.reply.write); err != nil {
		return err
	}
	return c.reply.send(w, append(c.warnings(), ranker.Warnings()...))
}

// run scores the rows by their embeddings or, if they have none, by their text.
func (c *call) run(ctx context.Context, emit func(*scoring.Scored) error) error {
	if c.rows == nil {
		return nil
	}
	defer c.reportFloor()
	counted := func(b *scoring.Scored) error {
		if err := c.checkItems(c.scorer.Rows()); err != nil {
			return err
		}
		c.finish(b)
		return emit(b)
	}
	var texts []*data.TextBatch
	err := c.work(ctx, len(c.rows), func() (err error) {
		opts := c.readOptions(c.query, c.rows)
		stream, err := data.Open(ctx, []string{"-"}, opts)
		if err != nil {
			texts, err = c.readTexts(ctx, err)
			return err
		}
		return c.scorer.Run(ctx, scoring.Source{Stream: stream, AudienceColumn: c.audienceColumn, OnePrompt: c.ranking && !stream.HasPrompts()}, counted)
	})
	if fault.IsBad(err) && !isArrow(c.body) {
		_, envelopeErr := decodeItems(c.body)
		return cmp.Or(envelopeErr, err)
	}
	if err != nil {
		return err
	}
	return c.scoreTexts(ctx, texts, counted)
}

func (s *Server) checkItems(n int) error {
	if n > s.config.MaxItems {
		return refuse(http.StatusRequestEntityTooLarge, "the request has more than %d items; send fewer, or raise --max-items", s.config.MaxItems)
	}
	return nil
}

func isArrow(body []byte) bool {
	return bytes.HasPrefix(body, []byte("\xff\xff\xff\xff")) || bytes.HasPrefix(body, []byte("ARROW1"))
}

var usualStart = regexp.MustCompile(`^\s*\{\s*"items"\s*:\s*(\[\s*\{)`)

// itemsIn returns the array of {"items": [...]}, or nil if it is empty. The
// usual body is cut without a pass over its numbers, which would cost as much as
// reading them; whatever else it hides fails when its rows are read.
func itemsIn(body []byte) ([]byte, error) {
	start := usualStart.FindSubmatchIndex(body[:min(len(body), 256)])
	inner, closed := bytes.CutSuffix(bytes.TrimSpace(body), []byte("}"))
	if start == nil || !closed || !bytes.HasSuffix(bytes.TrimSpace(inner), []byte("]")) {
		return decodeItems(body)
	}
	return body[start[2]:bytes.LastIndexByte(body, '}')], nil
}

// notFinite is what Python writes for a NaN. The row that holds one gets the blame.
var notFinite = regexp.MustCompile(`([\[,:]\s*)(NaN|-?Infinity)`)

func decodeItems(body []byte) ([]byte, error) {
	const want = `send {"items": [{"embedding": [...]}, ...]} as JSON, or an Arrow table`
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !json.Valid(body) {
		body = notFinite.ReplaceAll(body, []byte("${1}null"))
	}
	var envelope map[string]json.RawMessage
	if err, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(body, &envelope)); malformed {
		return nil, fault.Badf("the request is not JSON (%w); %s", err, want)
	}
	items := envelope["items"]
	if !bytes.HasPrefix(items, []byte("[")) {
		return nil, fault.Badf(`the request has no list of "items"; %s`, want)
	}
	if len(envelope) > 1 {
		return nil, fault.Badf(`the request has keys beside "items"; options go in the query, as in /v1/rank?by=quantile=0.1&top=1`)
	}
	switch bytes.TrimSpace(items[1:])[0] {
	case ']':
		return nil, nil
	case '{':
		return items, nil
	}
	return nil, fault.Badf("an item is not an object; %s", want)
}

// A reply gathers rows, so that a failure halfway still gets its own status.
type reply struct {
	body  bytes.Buffer
	arrow *sink.Writer // nil for JSON
}

const replyStart = `{"items":[`

func (p *reply) write(cols ...table.Column) error {
	if p.arrow != nil {
		return p.arrow.Write(cols...)
	}
	objects := table.NewObjects(cols)
	for row := range cols[0].Len() {
		separator := ","
		if p.body.Len() == 0 {
			separator = replyStart
		}
		p.body.WriteString(separator)
		p.body.Write(objects.Append(p.body.AvailableBuffer(), cols, row))
	}
	return nil
}

func (p *reply) send(w http.ResponseWriter, warnings []string) error {
	addWarnings(w, warnings)
	if p.arrow != nil {
		if err := p.arrow.Close(); err != nil {
			return err
		}
		return send(w, arrowType, p.body.Bytes())
	}
	if p.body.Len() == 0 {
		p.body.WriteString(replyStart)
	}
	p.body.WriteString("]}\n")
	return send(w, jsonType, p.body.Bytes())
}

// addWarnings quotes them, since they may hold a client's names for groups.
func addWarnings(w http.ResponseWriter, warnings []string) {
	for _, warning := range warnings {
		w.Header().Add("Pluralrm-Warning", strconv.QuoteToASCII(warning))
	}
}
