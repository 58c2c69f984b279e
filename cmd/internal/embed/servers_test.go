package embed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pluralrm/cmd/internal/embed/testdata/embedtest"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
)

// A window is a mock model that reads so many words. Its routes follow:
//   - /embed and /v1/embeddings: TEI 1.9, router/src/http/server.rs
//   - /api/embed: Ollama 0.24, as e2e finds it
//   - /embeddings: Infinity 0.0.78, inference/batch_handler.py, which counts characters
//   - /openai/deployments/...: Azure, as openai-python's lib/azure.py calls it
//   - /strict/embeddings: OpenAI and llama.cpp, which refuse long text
type window struct {
	words int
	read  atomic.Int64 // texts
	// normalize is that of the last request.
	normalize atomic.Pointer[bool]
}

func (m *window) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Input, Inputs []string
		Truncate      *bool
		Normalize     *bool
		Dimensions    int
	}
	_ = json.NewDecoder(r.Body).Decode(&request)
	m.normalize.Store(request.Normalize)
	answer := func(status int, body any) { w.WriteHeader(status); _ = json.NewEncoder(w).Encode(body) }
	path, texts := r.URL.Path, request.Input
	if path == "/embed" {
		texts = request.Inputs
	}
	if strings.HasPrefix(path, "/openai/") && r.Header.Get("Api-Key") != secret && r.Header.Get("Authorization") != "Bearer eyJ.token" {
		answer(401, map[string]string{"message": "Access denied"})
		return
	}
	told := strings.HasSuffix(path, "/embed") && request.Truncate != nil && !*request.Truncate
	var vectors [][]float32
	var entries []embedtest.Entry
	tokens := 0
	for i, text := range texts {
		words := strings.Fields(text)
		if len(words) > m.words && (told || path == "/strict/embeddings") {
			answer(422, map[string]string{"error": fmt.Sprintf("`inputs` must have less than %d tokens", m.words)})
			return
		}
		words = words[:min(len(words), m.words)]
		vector := embedtest.Vector(strings.Join(words, " "))
		vector[0] *= 1 + float32(i%3)/100 // rounding that depends on the batch
		if request.Dimensions > 0 && path != "/strict/embeddings" {
			vector = vector[:request.Dimensions]
		}
		if tokens += len(words); path == "/embeddings" {
			tokens += len(strings.TrimSpace(text)) - len(words)
		}
		vectors, entries = append(vectors, vector), append(entries, embedtest.Entry{Index: i, Embedding: vector})
	}
	m.read.Add(int64(len(texts)))
	switch path {
	case "/embed":
		w.Header().Set("X-Compute-Tokens", fmt.Sprint(tokens))
		answer(200, vectors)
	case "/api/embed":
		answer(200, map[string]any{"embeddings": vectors, "prompt_eval_count": tokens})
	default:
		answer(200, map[string]any{"data": entries, "usage": map[string]int{"prompt_tokens": tokens}})
	}
}

func (m *window) at(t *testing.T, route string, adjust func(*Config)) *Embedder {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	config := Config{Endpoint: server.URL + route, Key: secret, BatchSize: 8, Concurrency: 3, Timeout: time.Minute, Note: func(string) {}}
	if adjust != nil {
		adjust(&config)
	}
	return &Embedder{Client: must(NewClient(config)), Recipe: Recipe{Template: "{response}"}, KeepBadRows: true}
}

func rowsOfWords(counts ...int) []data.TextRow {
	rows := numbered(len(counts))
	for i, n := range counts {
		rows[i].Exchanges = []chat.Exchange{{Response: fmt.Sprint(i, strings.Repeat(" x", n-1))}}
	}
	return rows
}

func TestNoTextIsCutInSilence(t *testing.T) {
	for _, route := range []string{"/v1", "/embed", "/api/embed", "/embeddings", "/strict"} {
		for _, limit := range []int{128, 512, 3000, 10000} {
			counts := []int{3, limit / 2, limit - 1, limit + 1, 2 * limit}
			if limit == 128 { // many long texts are no outage
				counts = append(counts, slices.Repeat([]int{200}, 2*mostFailures)...)
			}
			e := (&window{words: limit}).at(t, route, nil)
			for i, r := range must(e.Embed(t.Context(), rowsOfWords(counts...))) {
				if long := counts[i] > limit; long != (r.Vector == nil) || long != (fault.IsBad(r.Err) && errors.Is(r.Err, errTooLong)) {
					t.Fatalf("%s, %d of %d words: %+v", route, counts[i], limit, r)
				}
			}
		}
	}
}

func TestOnlyAServerThatCutsIsSentTextsTwice(t *testing.T) {
	rows := rowsOfWords(slices.Repeat([]int{400}, 100)...)
	for _, c := range []struct {
		route        string
		limit, extra int
	}{{"/v1", 512, 104}, {"/embed", 512, 3}, {"/api/embed", 512, 3}, {"/strict", 512, 3}, {"/v1", 8192, 6}} {
		m := &window{words: c.limit}
		must(m.at(t, c.route, nil).Embed(t.Context(), rows))
		if extra := int(m.read.Load()) - len(rows); extra > c.extra+2 {
			t.Errorf("%+v: %d further texts", c, extra)
		}
	}
	for _, route := range []string{"/v1", "/embed", "/api/embed"} {
		m := &window{words: 128}
		results := must(m.at(t, route, func(c *Config) { c.AllowTruncation = true }).Embed(t.Context(), rows))
		if results[0].Err != nil || int(m.read.Load()) != len(rows) {
			t.Errorf("%s, allowed to cut: %d texts, %v", route, m.read.Load(), results[0].Err)
		}
	}
}

func TestCountsAreOfTokens(t *testing.T) {
	for route, want := range map[string]int{"/v1": 5, "/embed": 5, "/api/embed": 5, "/embeddings": 0} {
		e := (&window{words: 128}).at(t, route, func(c *Config) { c.BatchSize = 1 })
		results := must(e.Embed(t.Context(), rowsOfWords(1, 5))) // the first has as many tokens as characters
		if results[0].Tokens != want/5 || results[1].Tokens != want || int(e.Client.Tokens()) != want*6/5 {
			t.Errorf("%s: %+v, %d in all", route, results, e.Client.Tokens())
		}
	}
}

func TestDimensions(t *testing.T) {
	for _, route := range []string{"/v1", "/embed", "/api/embed", "/strict"} {
		results, err := (&window{words: 128}).at(t, route, func(c *Config) { c.Dimensions = 3 }).Embed(t.Context(), numbered(1))
		if ignores := route == "/strict"; ignores != errors.Is(err, ErrOtherKind) || !ignores && len(results[0].Vector) != 3 {
			t.Errorf("%s: %+v, %v", route, results, err)
		}
	}
}

func TestAzureTakesAKeyOrAToken(t *testing.T) {
	for key, good := range map[string]bool{secret: true, "eyJ.token": true, "other": false} {
		e := (&window{words: 128}).at(t, "/openai/deployments/small?api-version=2024-10-21", func(c *Config) { c.Key = key })
		if _, err := e.Embed(t.Context(), numbered(1)); good != (err == nil) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestAnOutageIsNoRowsFault(t *testing.T) {
	for _, message := range []string{"no such model", "maximum context length exceeded"} {
		for _, status := range []int{400, 413, 422, 424, 500} {
			e, _ := mocked(t, func(x *embedtest.Exchange) { x.Fail(status, message) })
			e.KeepBadRows = true
			_, err := e.Embed(t.Context(), numbered(1))
			if _, blamed := errors.AsType[RowError](err); blamed || !strings.Contains(fmt.Sprint(err), message) {
				t.Errorf("%d %s: %v", status, message, err)
			}
		}
	}
	e, _ := mocked(t, func(x *embedtest.Exchange) {
		if x.Number == 1 {
			x.Fail(400, "reloading")
		}
	})
	e.KeepBadRows = true
	expectVectors(t, must(e.Embed(t.Context(), numbered(1))), 1)
}

// TEI normalises unless it is told not to.
func TestTEIIsToldWhetherToNormalize(t *testing.T) {
	for _, raw := range []bool{false, true} {
		m := &window{words: 128}
		must(m.at(t, "/embed", func(c *Config) { c.Raw = raw }).Embed(t.Context(), numbered(1)))
		if sent := m.normalize.Load(); sent == nil || *sent == raw {
			t.Errorf("with raw %v, normalize is %v", raw, sent)
		}
	}
}
