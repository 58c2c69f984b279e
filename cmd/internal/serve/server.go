// Package serve answers HTTP requests for scores, rankings and rewards.
package serve

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// Config says what to serve, and within which limits.
type Config struct {
	Model *model.Model
	// Scoring and the two columns hold for a request that does not say otherwise.
	Scoring                      scoring.Options
	GroupColumn, AnnotatorColumn string
	// Standardize gives rewards in standard deviations of the training ratings, from their mean.
	// Unless UnitsChosen, OpenRLHF gets them so wherever it would clip them.
	Standardize, UnitsChosen bool
	// Policy says how to read a trainer's text.
	Policy chat.Policy
	// Columns maps standard names to the requests' own, as in data.Options.
	Columns map[string]string
	// Fallback is data.Options.Fallback.
	Fallback *data.Options
	// CheckEmbedding may refuse an Arrow request by its metadata.
	CheckEmbedding func(name string, metadata map[string]string) error
	// Embedder, if set, lets requests hold text.
	Embedder *embed.Embedder

	// Token, if set, must come with every request but those for /healthz.
	Token string
	// MaxBody, in bytes, and MaxItems bound one request. MaxRequests bounds those
	// that are under way.
	MaxBody               int64
	MaxItems, MaxRequests int
	// Timeout bounds a request from its first byte to its answer, and so the drain.
	Timeout time.Duration
	// Log receives failures that are not the client's, and doubts that it may not see, from any goroutine.
	Log func(string)
}

// A Server is an http.Handler.
type Server struct {
	http.Handler
	config  Config
	load    load
	metrics *metrics
	// working has a place for each thread. The other requests wait with nothing
	// but their bodies in memory.
	working    chan struct{}
	merger     merger
	logged     sync.Map     // the kinds of doubt that the log has had
	probed     atomic.Bool  // the embedder has passed Probe
	flooredLog atomic.Int64 // when the log last had a floored batch, in Unix seconds
}

//go:embed openapi.json
var openAPI []byte

// New checks the configuration against its model.
func New(config Config) (*Server, error) {
	if config.MaxBody < 1 || config.MaxItems < 1 || config.MaxRequests < 1 || config.Timeout <= 0 {
		return nil, fault.Badf("--max-body, --max-items, --max-requests and --timeout must be more than 0")
	}
	scorer, err := scoring.New(config.Model, config.Scoring)
	if err != nil {
		return nil, err
	}
	if _, err := config.Scoring.AudienceColumn(config.GroupColumn, config.AnnotatorColumn); err != nil {
		return nil, err
	}
	for _, warning := range scorer.Warnings() {
		config.Log(warning)
	}
	s := &Server{config: config, working: make(chan struct{}, runtime.GOMAXPROCS(0))}
	s.load.mostRequests, s.load.mostBytes = int64(config.MaxRequests), heldBodies*config.MaxBody
	s.metrics = newMetrics(s)
	s.merger.waiting, s.config.Scoring.Predict = map[*model.Model][]*share{}, s.merger.predict
	if weights := config.Scoring.Weights; weights != nil { // once, so that requests have one model
		if s.config.Model, err = config.Model.WithWeights(weights); err != nil {
			return nil, err
		}
		s.config.Scoring.Weights = nil
	}
	if m := s.config.Model; m.HasReward() && m.CheckReward() != nil {
		return nil, m.CheckReward()
	}

	mux := http.NewServeMux()
	for _, r := range []route{
		{http.MethodPost, "/v1/score", s.admit(s.score)},
		{http.MethodPost, "/v1/rank", s.admit(s.rank)},
		{http.MethodPost, "/get_reward", s.admit(s.getReward)},
		{http.MethodGet, healthPath, s.health},
		{http.MethodGet, "/metrics", s.metrics.expose},
		{http.MethodGet, "/openapi.json", func(w http.ResponseWriter, _ *http.Request) error { return send(w, jsonType, openAPI) }},
		{"", "/", func(http.ResponseWriter, *http.Request) error {
			return refuse(http.StatusNotFound, "there is no such route; /openapi.json lists them")
		}},
	} {
		mux.Handle(r.path, s.metrics.measure(r.path, s.guard(r)))
	}
	s.Handler = mux
	return s, nil
}

const healthPath = "/healthz"

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	m := s.config.Model
	return send(w, jsonType, fmt.Appendf(nil, `{"status":"ok","model":%s,"dim":%d,"text":%t}`+"\n",
		table.AppendString(nil, m.Checksum()), m.Dim(), s.config.Embedder != nil))
}

// Serve answers requests until ctx ends. Then it takes no more, and finishes
// those under way.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	const grace = 5 * time.Second // to send the answer of a request that used all its time
	timeout := s.config.Timeout
	server := &http.Server{
		Handler: s, ErrorLog: log.New(logWriter(s.config.Log), "", 0), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: min(timeout, 10*time.Second), ReadTimeout: timeout, WriteTimeout: timeout + grace, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	// Most of the heap is recycled bodies. Left to itself the collector would let
	// as much garbage again pile up beside them, though a pass over them costs little.
	for collect := time.Tick(3 * time.Second); ctx.Err() == nil; {
		select {
		case err := <-failed:
			return err
		case <-collect:
			runtime.GC()
		case <-ctx.Done():
		}
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+grace)
	defer cancel()
	if err := server.Shutdown(draining); err != nil {
		return errors.Join(fmt.Errorf("requests were still under way after %s", timeout+grace), server.Close())
	}
	return nil
}

type logWriter func(string)

func (w logWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

// Probe embeds one short text, to find a wrong embedding server before a
// trainer does.
func (s *Server) Probe(ctx context.Context) error {
	embedder := *s.config.Embedder
	if embedder.Local == nil { // a local model may first have to be fetched
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	_, err := embedder.Probe(ctx)
	s.probed.Store(err == nil)
	return err
}
