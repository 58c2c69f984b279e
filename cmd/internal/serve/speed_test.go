package serve

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

func noise(rng *rand.Rand, n int) []float32 {
	return seq.Of(n, func(int) float32 { return rng.Float32() - 0.5 })
}

// wide serves a head of random weights, and makes bodies of one row for it.
func wide(dim, hidden int) (s *Server, body func() []byte) {
	rng := rand.New(rand.NewPCG(1, 2))
	base := toy()
	own, card := new(*head.Of(base)), base.Card()
	layer := func(out, in int) head.Linear {
		return head.Linear{In: in, Out: out, Weight: noise(rng, in*out), Bias: noise(rng, out)}
	}
	h := own
	h.Input = head.Input{Centre: noise(rng, dim), Scale: seq.Of(dim, func(int) float32 { return 1 })}
	h.Shared = layer(hidden, dim)
	h.Blocks = map[string]head.Linear{head.MeanBlock: layer(1, hidden), head.GroupBlock: layer(2, hidden), head.LogVarBlock: layer(1, hidden)}
	s = must(New(Config{Model: model.New(card, base.Checksum(), own), MaxBody: 1 << 20, MaxItems: 5000, MaxRequests: 1000, Timeout: time.Minute, Log: func(string) {}}))
	return s, func() []byte {
		return must(json.Marshal(map[string]any{"items": []any{map[string]any{"embedding": noise(rng, dim)}}}))
	}
}

// BenchmarkOneRow leaves out the network. bench/serve has it.
func BenchmarkOneRow(b *testing.B) {
	for name, shape := range map[string][2]int{"384x400": {384, 400}, "4096x1024": {4096, 1024}} {
		s, next := wide(shape[0], shape[1])
		body := next()
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					r, w := must(http.NewRequest(http.MethodPost, "/v1/score", bytes.NewReader(body))), httptest.NewRecorder()
					if s.ServeHTTP(w, r); w.Code != http.StatusOK {
						b.Error(w.Body)
					}
				}
			})
		})
	}
}
