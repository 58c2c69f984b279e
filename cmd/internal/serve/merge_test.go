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

// FuzzOneRow holds the short way of reading a row to package data's.
func FuzzOneRow(f *testing.F) {
	for _, id := range []string{``, `"id":7,`, `"id" : "a-1.b", `, `"id":"007",`, `"id":"7",`, `"id":"NA",`, `"id":"null",`, `"id":"nan",`, `"id":"1e5",`, `"id":07,`, `"id":-1,`, `"ID":3,`, `"id":"a]",`} {
		f.Add(`{"items":[{` + id + `"embedding":[1.5, 2e-1]}]}`)
	}
	for _, vector := range []string{`0,0`, `1`, `1,2,3`, `1,`, `0x1p1,1`, `1_0,1`, `NaN,1`, `inf,1`, `1e39,1`, `+1,.5`, `1 2,3`, `"1",2`, `[1,2]`, `1,2],"id":[3`, `1e29,-0`} {
		f.Add(`{"items": [{"embedding": [` + vector + `], "id": 5}]}`)
	}
	f.Add(`{"items":[{"id":1,"embedding":[1,2],"id":2}]}`)
	f.Add(`{"items":[{"embedding":[1,2]},{"embedding":[3,4]}]}`)
	config := Config{Model: toy(), MaxBody: 1 << 20, MaxItems: 9, MaxRequests: 9, Timeout: 1 << 40, Log: func(string) {}}
	short, long := must(New(config)), must(New(config))
	long.standardColumns = false
	if _, ok := (&call{Server: short, rows: []byte(`[{"id": "a", "embedding": [1, 2]}]`)}).oneRow(); !ok {
		f.Fatal("the short way is never taken")
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, route := range []string{"POST /v1/score", "POST /v1/rank?on-bad-row=null"} {
			got, want := ask(short, route, body), ask(long, route, body)
			if fmt.Sprint(got.Code, got.Header(), got.Body) != fmt.Sprint(want.Code, want.Header(), want.Body) {
				t.Errorf("%s: got %s, want %s", body, got.Body, want.Body)
			}
		}
	})
}
