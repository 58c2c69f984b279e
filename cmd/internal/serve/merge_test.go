package serve

import (
	"fmt"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"pluralrm/internal/seq"
	"pluralrm/model"
)

func TestAnAnswerDoesNotDependOnItsCompany(t *testing.T) {
	s, next := wide(70, 50)
	calls := []string{"POST /v1/score", "POST /v1/score?group=up&standardize=true", "POST /v1/rank?by=quantile=0.1"}
	var clients sync.WaitGroup
	gate := make(chan struct{})
	for client := range 150 { // more than one pass holds
		call, body := calls[client%len(calls)], string(next())
		alone := ask(s, call, body)
		clients.Go(func() {
			<-gate
			for range 4 {
				if got := ask(s, call, body); got.Code != http.StatusOK || got.Body.String() != alone.Body.String() {
					t.Errorf("alone: %s, in company: %s", alone.Body, got.Body)
				}
			}
		})
	}
	close(gate)
	if clients.Wait(); len(s.merger.waiting) != 0 {
		t.Error("a pass is still thought to be under way")
	}
}

func TestThoseWhoWaitShareAPassAndKeepTheirErrors(t *testing.T) {
	for _, last := range []float32{4, float32(math.NaN())} {
		m := toy()
		g := &merger{waiting: map[*model.Model][]*share{m: nil}} // as during a pass
		got := make([]string, 4)
		var callers sync.WaitGroup
		var shares []*share
		for i, x := range []float32{1, 2, 3, last} {
			callers.Go(func() {
				p, err := g.predict(m, t.Context(), []float32{x, 0, 10 * x, 0})
				got[i] = fmt.Sprint(seq.Map(p, func(p model.Prediction) float64 { return p.Mean }), err != nil)
			})
			for len(shares) <= i {
				runtime.Gosched()
				g.mu.Lock()
				shares = g.waiting[m]
				g.mu.Unlock()
			}
		}
		g.handOver(m, nil)
		callers.Wait()
		want := "[1 10] false,[2 20] false,[3 30] false,[4 40] false"
		if last != 4 {
			want = strings.Replace(want, "[4 40] false", "[] true", 1)
		}
		if passes := seq.Count(shares, func(s *share) bool { return s.leads }); strings.Join(got, ",") != want || passes != 1 {
			t.Errorf("got %q in %d passes", got, passes)
		}
	}
}
