package serve

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"pluralrm/internal/head"
	"pluralrm/model"
)

// A pass over a model's weights costs about as much for one row as for ten, so
// small requests that wait for a pass take the next one together. None waits for
// company: a request that finds no pass under way starts its own.
type merger struct {
	mu sync.Mutex
	// waiting has an entry for each model with a pass under way.
	waiting map[*model.Model][]*share
}

// A share is one request's part in a pass.
type share struct {
	embeddings  []float32
	predictions []model.Prediction // nil if the pass failed
	leads       bool               // it is to run the next pass
	ready       chan struct{}
}

// fewRows is the most that a request may bring to a shared pass.
const fewRows = 16

// predict is Model.Predict, whose results do not depend on the other rows.
func (g *merger) predict(m *model.Model, ctx context.Context, embeddings []float32) ([]model.Prediction, error) {
	if len(embeddings) > fewRows*m.Dim() {
		return m.Predict(ctx, embeddings)
	}
	own := &share{embeddings: embeddings, ready: make(chan struct{})}
	g.mu.Lock()
	others, busy := g.waiting[m]
	g.waiting[m] = append(others, own)
	g.mu.Unlock()
	if busy {
		<-own.ready
	}
	if !busy || own.leads {
		g.lead(context.WithoutCancel(ctx), m)
	}
	if own.predictions == nil { // alone, only the request to blame fails
		return m.Predict(ctx, embeddings)
	}
	return own.predictions, nil
}

// lead runs one pass, for its caller, who waits first, and for those behind it.
func (g *merger) lead(ctx context.Context, m *model.Model) {
	runtime.Gosched() // requests that could run now join this pass and need no other
	g.mu.Lock()
	n, rows := 0, 0
	for waiting := g.waiting[m]; n < len(waiting) && rows < head.Block; n++ {
		rows += len(waiting[n].embeddings) / m.Dim()
	}
	shares := g.waiting[m][:n]
	g.waiting[m] = g.waiting[m][n:]
	g.mu.Unlock()
	defer g.handOver(m, shares[1:])

	embeddings := shares[0].embeddings
	if n > 1 {
		embeddings = make([]float32, 0, rows*m.Dim())
		for _, s := range shares {
			embeddings = append(embeddings, s.embeddings...)
		}
	}
	predictions, err := m.Predict(ctx, embeddings)
	if err != nil {
		return
	}
	for _, s := range shares {
		own := len(s.embeddings) / m.Dim()
		s.predictions, predictions = slices.Clip(predictions[:own]), predictions[own:]
	}
}

func (g *merger) handOver(m *model.Model, served []*share) {
	for _, s := range served {
		close(s.ready)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if waiting := g.waiting[m]; len(waiting) > 0 {
		waiting[0].leads = true
		close(waiting[0].ready)
	} else {
		delete(g.waiting, m)
	}
}
