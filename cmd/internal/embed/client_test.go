package embed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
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

const secret = "sk-test-0123456789"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// mocked returns an embedder of bare responses that hardly waits between attempts.
func mocked(t *testing.T, tamper func(*embedtest.Exchange)) (*Embedder, *embedtest.Server) {
	server := embedtest.New(tamper)
	t.Cleanup(server.Close)
	client := must(NewClient(Config{
		Endpoint: server.URL, Model: "mock", Key: secret, KeyName: "KEY",
		BatchSize: 8, Concurrency: 3, Retries: 4, Timeout: time.Minute, Note: func(string) {},
	}))
	client.backoff = time.Microsecond
	return &Embedder{Client: client, Recipe: Recipe{Model: "mock", Template: "{response}"}}, server
}

func textOf(row int) string { return fmt.Sprintf("text %03d", row) }

func numbered(n int) []data.TextRow {
	rows := make([]data.TextRow, n)
	for i := range rows {
		rows[i] = data.TextRow{Place: fmt.Sprint("row ", i), ID: data.IntID(int64(i)), Exchanges: []chat.Exchange{{Response: textOf(i)}}}
	}
	return rows
}

func expectVectors(t *testing.T, results []Result, n int, failed ...int) {
	t.Helper()
	for row := range n {
		r := results[row]
		if slices.Contains(failed, row) {
			if r.Vector != nil || !strings.HasPrefix(fmt.Sprint(r.Err), fmt.Sprintf("row %d (id %d): ", row, row)) {
				t.Errorf("row %d should have failed by name: %+v", row, r)
			}
		} else if r.Err != nil || !slices.Equal(r.Vector, embedtest.Vector(textOf(row))) {
			t.Errorf("row %d has not its own vector: %+v", row, r)
		}
	}
}

func TestEachRowGetsItsOwnVectorWhateverTheServerDoes(t *testing.T) {
	early := func(do func(*embedtest.Exchange)) func(*embedtest.Exchange) {
		return func(x *embedtest.Exchange) {
			if x.Number <= 4 {
				do(x)
			}
		}
	}
	for name, tamper := range map[string]func(*embedtest.Exchange){
		"reordered": nil,
		"429":       early(func(x *embedtest.Exchange) { x.Fail(429, "slow down") }),
		"500":       early(func(x *embedtest.Exchange) { x.Fail(500, "oops") }),
		"TEI's 424": early(func(x *embedtest.Exchange) { x.Fail(424, "Inference failed") }),
		"503":       early(func(x *embedtest.Exchange) { x.Fail(503, "loading model") }),
		"cut off":   early(func(x *embedtest.Exchange) { x.Data = nil; _, _ = x.Write([]byte(`{"data":[{"ind`)) }),
		"dropped": func(x *embedtest.Exchange) {
			if x.Number == 5 {
				panic(http.ErrAbortHandler)
			}
		},
		"index twice": early(func(x *embedtest.Exchange) { x.Data[1].Index = 0 }),
		"short and renumbered": func(x *embedtest.Exchange) {
			if len(x.Data) > 3 {
				x.Data = x.Data[1:]
				for i := range x.Data {
					x.Data[i].Index = i
				}
			}
		},
		"OpenAI's limit on a request's tokens": func(x *embedtest.Exchange) {
			if len(x.Input) > 2 {
				x.Fail(429, "Request too large for text-embedding-3-small on tokens per min (TPM)")
			}
		},
		"small batches only": func(x *embedtest.Exchange) {
			if len(x.Input) > 2 {
				x.Fail(413, "batch size 8 > maximum allowed batch size 2")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := mocked(t, tamper)
			expectVectors(t, must(e.Embed(t.Context(), numbered(50))), 50)
		})
	}
}

func TestAFailedRowIsNamedAndTheRestAreKept(t *testing.T) {
	failing := func(status int, message string) func(*embedtest.Exchange, int) {
		return func(x *embedtest.Exchange, _ int) { x.Fail(status, message) }
	}
	giving := func(embedding any) func(*embedtest.Exchange, int) {
		return func(x *embedtest.Exchange, at int) { x.Data[at].Embedding = embedding }
	}
	for name, c := range map[string]struct {
		tamper func(x *embedtest.Exchange, at int)
		users  bool // the user can mend it
	}{
		"400":          {failing(400, "invalid input"), true},
		"500 too long": {failing(500, "input is too large to process. increase the physical batch size"), true},
		"500":          {failing(500, "oops"), false},
		"TEI's 424":    {failing(424, "CUDA out of memory"), false},
		"left out":     {func(x *embedtest.Exchange, at int) { x.Data = slices.Delete(x.Data, at, at+1) }, false},
		"zeros":        {giving(make([]float32, embedtest.Dim)), false},
		"null":         {giving(nil), false},
		"NaN":          {giving(json.RawMessage("[1,null,1,1,1,1,1,1]")), false},
		"overflow":     {giving(json.RawMessage("[1,1e99,1,1,1,1,1,1]")), false},
		"unpooled":     {giving([][]float32{{1}, {2}}), false},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := mocked(t, func(x *embedtest.Exchange) {
				if at := slices.Index(x.Input, textOf(13)); at >= 0 {
					c.tamper(x, at)
				}
			})
			_, err := e.Embed(t.Context(), numbered(30))
			if !strings.HasPrefix(fmt.Sprint(err), "row 13 (id 13): ") || fault.IsBad(err) != c.users {
				t.Errorf("got %v, bad input: %t", err, fault.IsBad(err))
			}
			e.KeepBadRows = true
			expectVectors(t, must(e.Embed(t.Context(), numbered(30))), 30, 13)
		})
	}
}

func TestAFaultOfTheServersEndsTheRunSoon(t *testing.T) {
	for status, mostRequests := range map[int]int{401: 3, 404: 3, 429: 15, 503: 15, 400: 15, 424: 40, 500: 40} {
		e, server := mocked(t, func(x *embedtest.Exchange) { x.Fail(status, "not with "+x.Request.Header.Get("Authorization")) })
		e.KeepBadRows = true
		_, err := e.Embed(t.Context(), numbered(900))
		if said := fmt.Sprint(err); !strings.Contains(said, "not with Bearer [hidden]") || strings.Contains(said, secret) || server.Requests() > mostRequests {
			t.Errorf("%d: after %d requests: %v", status, server.Requests(), err)
		}
	}
}

func TestRequestsUnderWayAreBounded(t *testing.T) {
	var open, excess atomic.Int32
	full := make(chan struct{})
	e, server := mocked(t, func(x *embedtest.Exchange) {
		defer open.Add(-1)
		if open.Add(1) > 3 || len(x.Input) > 8 {
			excess.Add(1)
		}
		if x.Number == 3 {
			close(full)
		}
		<-full
	})
	expectVectors(t, must(e.Embed(t.Context(), numbered(200))), 200)
	if excess.Load() > 0 || server.Requests() != 25 {
		t.Errorf("%d of %d requests were beyond a limit", excess.Load(), server.Requests())
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[[2]string]time.Duration{
		{"Retry-After", "7"}: 7 * time.Second, {"Retry-After", "0.5"}: time.Second / 2, {"Retry-After-Ms", "20"}: 20 * time.Millisecond,
		{"Retry-After", "Tue, 01 Jan 2030 00:01:00 GMT"}: time.Minute, {"Retry-After", "soon"}: 0, {"Retry-After", "-1"}: 0,
	} {
		if got, asked := retryAfter(http.Header{header[0]: {header[1]}}, now); got != want || asked != (want > 0) {
			t.Errorf("%q: got %s, %t", header, got, asked)
		}
	}

	const wait = 50 * time.Millisecond // a slow machine only waits longer
	var refused atomic.Pointer[time.Time]
	e, _ := mocked(t, func(x *embedtest.Exchange) {
		if refused.CompareAndSwap(nil, new(time.Now())) {
			x.Header().Set("Retry-After", fmt.Sprint(wait.Seconds()))
			x.Fail(429, "")
		} else if time.Since(*refused.Load()) < wait {
			t.Error("the retry came early")
		}
	})
	must(e.Embed(t.Context(), numbered(1)))

	e, _ = mocked(t, func(x *embedtest.Exchange) { x.Header().Set("Retry-After", "86400"); x.Fail(429, "") })
	if _, err := e.Embed(t.Context(), numbered(1)); !strings.Contains(fmt.Sprint(err), "a wait of 24h") {
		t.Errorf("got %v", err)
	}
}

func TestNothingFollowsARedirectToAnotherServer(t *testing.T) {
	_, other := mocked(t, nil)
	e, _ := mocked(t, func(x *embedtest.Exchange) {
		x.Header().Set("Location", other.URL+"/v1/embeddings")
		x.Fail(http.StatusTemporaryRedirect, "")
	})
	if _, err := e.Embed(t.Context(), numbered(1)); !strings.Contains(fmt.Sprint(err), "redirects to "+other.URL) || other.Requests() > 0 {
		t.Errorf("%d requests went on: %v", other.Requests(), err)
	}
}

func TestEndpoints(t *testing.T) {
	for given, want := range map[string]string{
		"http://h:1": "http://h:1/v1/embeddings", "http://h/v1/": "http://h/v1/embeddings", "https://h/x/embeddings?v=2": "https://h/x/embeddings?v=2",
		"http://h/embed": "http://h/embed", "http://h/api/embed/": "http://h/api/embed", "h:8080": "", "file:///v1": "", "http://me:word@h": "",
	} {
		if u, err := parseEndpoint(given); want == "" && !fault.IsBad(err) || want != "" && u.String() != want {
			t.Errorf("%s: got %v, %v", given, u, err)
		}
	}
}

func TestACachedRunPaysForNoTextTwice(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	e, server := mocked(t, func(x *embedtest.Exchange) {
		if down.Load() && x.Number > 4 {
			x.Fail(401, "")
		}
	})
	path := filepath.Join(t.TempDir(), "cache")
	run := func(rows []data.TextRow) ([]Result, error) {
		e.Cache = must(OpenCache(path))
		defer e.Cache.Close()
		return e.Embed(t.Context(), rows)
	}
	rows := append(numbered(100), numbered(100)...)
	if _, err := run(rows); err == nil {
		t.Fatal("the first run should have failed")
	}
	down.Store(false)
	expectVectors(t, must(run(rows))[100:], 100)
	if paid := server.Paid(); len(paid) != 100 || len(slices.Compact(paid)) != 100 {
		t.Errorf("%d texts were paid for", len(paid))
	}

	whole := must(os.ReadFile(path))
	for _, torn := range [][]byte{whole[:len(whole)-1], whole[:len(whole)-36], whole[:len(whole)-50], append(slices.Clone(whole[:len(whole)-9]), make([]byte, 99)...)} {
		before := len(server.Paid())
		if err := os.WriteFile(path, torn, 0o600); err != nil {
			t.Fatal(err)
		}
		must(run(rows))
		expectVectors(t, must(run(rows)), 100)
		if again := len(server.Paid()) - before; again != 1 {
			t.Errorf("a torn record cost %d texts", again)
		}
	}

	before := len(server.Paid())
	e.Recipe.Model = "another"
	if must(run(rows)); len(server.Paid()) != before+100 {
		t.Error("another model was given this one's vectors")
	}
}

func TestVectorsAreHeldToTheRecipe(t *testing.T) {
	e, _ := mocked(t, nil)
	e.Recipe.Normalized = "true"
	if !allUnit(must(e.Embed(t.Context(), numbered(3)))) {
		t.Error("raw vectors were not scaled")
	}
	e.Dim = 9
	if _, err := e.Embed(t.Context(), numbered(3)); !errors.Is(err, ErrOtherKind) {
		t.Errorf("another length: %v", err)
	}
	e, _ = mocked(t, func(x *embedtest.Exchange) { x.Data[0].Embedding = []float32{0.6, 0.8} })
	if _, err := e.Embed(t.Context(), numbered(3)); !errors.Is(err, ErrOtherKind) {
		t.Errorf("two lengths: %v", err)
	}
	e.Recipe.Normalized = "false"
	if _, err := e.Embed(t.Context(), numbered(1)); !errors.Is(err, ErrOtherKind) {
		t.Errorf("scaled for raw: %v", err)
	}
}
