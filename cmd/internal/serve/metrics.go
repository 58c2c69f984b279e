package serve

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pluralrm/cmd/internal/scoring"
)

// metrics has no label that a client chooses, so its memory is bounded.
type metrics struct {
	page     http.Handler
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	rewards  prometheus.Summary

	items, bad, unfamiliar, contested, vetoed, marked prometheus.Counter
	floored, flooredBatches                           prometheus.Counter
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix("pluralrm_", registry))
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "model_info", Help: "The checkpoint that is served.", ConstLabels: prometheus.Labels{"model": s.config.Model.Checksum()},
	}).Set(1)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "requests_in_flight", Help: "Scoring requests under way."},
		func() float64 { return float64(s.load.requests.Load()) })
	if e := s.config.Embedder; e != nil && e.Client != nil {
		with.NewCounterFunc(prometheus.CounterOpts{Name: "embedding_tokens_total", Help: "Tokens that the embedding server counted."},
			func() float64 { return float64(e.Client.Tokens()) })
	}
	return &metrics{
		page:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests: with.NewCounterVec(prometheus.CounterOpts{Name: "requests_total", Help: "Requests answered."}, []string{"route", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_duration_seconds", Help: "Time to answer a request.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 18),
		}, []string{"route"}),
		rewards:        with.NewSummary(prometheus.SummaryOpts{Name: "reward", Help: "Rewards given."}),
		items:          counter("items_total", "Items scored, with the bad ones."),
		bad:            counter("bad_items_total", "Items that could not be scored, in requests that went on."),
		unfamiliar:     counter("unfamiliar_items_total", "Items unlike those trained on. A rising share means that the policy has left the data."),
		floored:        counter("floored_items_total", "Items that got the floor for being unfamiliar, empty or unfinished reasoning."),
		flooredBatches: counter("floored_batches_total", "Requests of four items or more in which most got the floor, so that a policy has no signal."),
		contested:      counter("contested_items_total", "Items that people would disagree on."),
		marked:         counter("marked_items_total", "Texts that hold what looks like a special token."),
		vetoed:         counter("vetoed_items_total", "Items that the veto model vetoed."),
	}
}

func (m *metrics) expose(w http.ResponseWriter, r *http.Request) error {
	m.page.ServeHTTP(w, r)
	return nil
}

func (m *metrics) measure(path string, next http.Handler) http.Handler {
	route := prometheus.Labels{"route": path}
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(route),
		promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(route), next))
}

func (m *metrics) count(b *scoring.Scored) {
	m.items.Add(float64(len(b.Rewards)))
	countIf := func(c prometheus.Counter, when bool) {
		if when {
			c.Inc()
		}
	}
	for row, reward := range b.Rewards {
		if math.IsNaN(reward.Value) {
			m.bad.Inc()
			continue
		}
		m.rewards.Observe(reward.Value)
		countIf(m.unfamiliar, b.Predictions[row].Unfamiliar)
		countIf(m.floored, reward.Floored)
		countIf(m.contested, b.Predictions[row].Contested)
		countIf(m.vetoed, reward.Vetoed)
	}
}
