package serve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/embed/testdata/embedtest"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// toy returns a model of embeddings (x, y) from zero up, on a scale of 1 to 5,
// with a mean of x and a std of 1. Group "up" rates y higher and "down" y lower.
// An embedding longer than 100 is unfamiliar.
func toy() *model.Model {
	h := &head.Head{
		Input:  head.Input{Centre: []float32{0, 0}, Scale: []float32{1, 1}},
		Shared: head.Linear{In: 2, Out: 2, Weight: []float32{1, 0, 0, 1}, Bias: []float32{0, 0}},
		Blocks: map[string]head.Linear{
			head.MeanBlock:   {In: 2, Out: 1, Weight: []float32{1, 0}, Bias: []float32{0}},
			head.GroupBlock:  {In: 2, Out: 2, Weight: []float32{0, -1, 0, 1}, Bias: []float32{0, 0}},
			head.LogVarBlock: head.NewLinear(1, 2),
		},
	}
	h.Kind, h.ScoreScale, h.LogVarBounds = head.KindGaussian, 1, [2]float64{-9, 9}
	h.Groups, h.GroupLogVar = []string{"down", "up"}, []float64{0, 0}
	h.Bounds.Max = head.Signature{Length: 1e4, Distance: 1e4, Residual: 1e4, Share: 1}
	return model.New(model.Card{Scale: model.Scale{Min: 1, Max: 5}}, "toy", h)
}

// newServer serves the toy. A text's embedding is its length and 1, and tamper
// may change that.
func newServer(t *testing.T, adjust func(*Config), tamper func(*embedtest.Exchange)) (*Server, *embedtest.Server) {
	upstream := embedtest.New(func(x *embedtest.Exchange) {
		for i, text := range x.Input {
			x.Data[i].Embedding = []int{len(text), 1}
		}
		if tamper != nil {
			tamper(x)
		}
	})
	t.Cleanup(upstream.Close)
	client := must(embed.NewClient(embed.Config{Endpoint: upstream.URL, Model: "m", BatchSize: 32, Concurrency: 16, Timeout: time.Minute, Note: func(string) {}}))
	config := Config{
		Model: toy(), Embedder: &embed.Embedder{Client: client, Dim: 2, Recipe: embed.Recipe{Template: "{prompt}|{response}"}},
		MaxBody: 1 << 20, MaxItems: 5000, MaxRequests: 100, Timeout: time.Minute, Log: func(string) {},
	}
	if adjust != nil {
		adjust(&config)
	}
	return must(New(config)), upstream
}

// ask takes a call such as "POST /v1/score", and headers as names and values.
func ask(s *Server, call, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(call, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	s.ServeHTTP(w, r)
	return w
}

func itemsOf(t *testing.T, w *httptest.ResponseRecorder) []map[string]any {
	t.Helper()
	var reply struct{ Items []map[string]any }
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Code != http.StatusOK || reply.Items == nil {
		t.Fatalf("%d %s", w.Code, w.Body)
	}
	return reply.Items
}

const three = `{"items": [{"id": "a", "embedding": [3, 0], "land": "up"}, {"id": "b", "embedding": [4, 2], "land": "down"}, {"id": "far", "embedding": [500, 0]}]}`

func TestRewards(t *testing.T) {
	s, _ := newServer(t, nil, nil)
	for _, c := range [][3]string{
		{"/v1/score", three, "a 3, b 4, far -3"},
		{"/v1/score?unfamiliar=keep", three, "a 3, b 4, far 500"},
		{"/v1/score?unfamiliar=0&by=quantile=0.1", three, "a 1.72, b 2.72, far 0"},
		{"/v1/score?by=worst-group", three, "a 3, b 2, far -3"},
		{"/v1/score?group=up", three, "a 3, b 6, far -3"},
		{"/v1/score?mix=up=3,down=1", three, "a 3, b 5, far -3"},
		{"/v1/score?group-column=land", three, "a 3, b 2, far -3"},
		{"/v1/rank?unfamiliar=keep", three, "far 500, b 4, a 3"},
		{"/v1/rank?top=2", three, "b 4, a 3"},
		{"/v1/rank", `{"items":[{"prompt":"x","embedding":[1,0]},{"prompt":"y","embedding":[9,0]},{"prompt":"x","embedding":[2,0]}]}`, "2 2, 0 1, 1 9"},
		{"/v1/score?on-bad-row=null", `{"items":[{"embedding":[NaN,0]},{"embedding":[2,0]}]}`, "0 <nil>, 1 2"},
		{"/v1/score", "\ufeff{\n\"items\" : [\n{\"id\":7,\"embedding\":[2e0,0]}\n]\n}\n", "7 2"},
		{"/v1/score", `{"items":[]}`, ""},
		{"/v1/rank", `{"items": [ ]}`, ""},

		{"/v1/score", `{"items":[{"prompt":"ab","response":"cde"},{"response":"é"}]}`, "0 6, 1 3"},
		{"/v1/score?group-column=land", `{"items":[{"response":"abc","land":"up"},{"response":"abc"}]}`, "0 5, 1 4"},
		{"/v1/score", `{"items":[{"messages":[{"role":"user","content":"ab"},{"role":"assistant","content":"cde"}]}]}`, "0 6"},
		{"/v1/score", `{"items":[{"response":"[{\"role\":\"assistant\",\"content\":\"\"}]"}]}`, "0 36"},
		{"/v1/score", `{"items":[{"response":"abc","embedding":[9,0]}]}`, "0 9"},
		{"/v1/rank", `{"items":[{"response":"a"},{"response":"abc"}]}`, "1 4, 0 2"},
	} {
		var got []string
		for _, item := range itemsOf(t, ask(s, "POST "+c[0], c[1])) {
			got = append(got, fmt.Sprintf("%v %.3v", item["id"], item["reward"]))
		}
		if strings.Join(got, ", ") != c[2] {
			t.Errorf("%s %s: got %q, want %s", c[0], c[1], got, c[2])
		}
	}
	newcomer := `{"items":[{"embedding":[1,0],"land":"no\r\nne"}]}`
	if got := ask(s, "POST /v1/score?group-column=land", newcomer).Header().Get("Pluralrm-Warning"); !strings.Contains(got, "unknown group") || strings.Contains(got, "\n") {
		t.Errorf("the warning is %q", got)
	}
	for _, query := range []string{"group=none", "mix=up=1,none=1"} {
		if got := ask(s, "POST /v1/score?"+query, three); got.Code != 400 || !strings.Contains(got.Body.String(), "has no group") {
			t.Errorf("%s gives %d: %s", query, got.Code, got.Body)
		}
	}
}

func TestAJuryIsTheOnlyAudience(t *testing.T) {
	s, _ := newServer(t, func(c *Config) {
		base := c.Model
		own, card := new(*head.Of(base)), base.Card()
		own.People, card.People = &head.People{Placed: make([]float64, 4), Noise: 1}, &model.People{}
		c.Model = model.New(card, base.Checksum(), own)
		file := strings.NewReader("annotator,offset,slope,noise,model\nup,1,0,1,toy\n7,3,0,1,toy\n")
		c.Scoring.Jury = must(annotators.LoadJury(t.Context(), c.Model, "-", data.Options{Stdin: file}))
	}, nil)
	for _, body := range []string{
		`{"items":[{"response":"abc","user":7},{"response":"abc"},{"response":"abc","user":"x"}]}`,
		`{"items":[{"embedding":[4,1],"user":7},{"embedding":[4,1]},{"embedding":[4,1],"user":"x"}]}`,
	} {
		reply := ask(s, "POST /v1/score?annotator-column=user", body)
		items, warning := itemsOf(t, reply), reply.Header().Get("Pluralrm-Warning")
		if got := fmt.Sprint(items[0]["reward"], items[1]["reward"], items[2]["reward"]); got != "7 6 4" || !strings.Contains(warning, "unknown annotator") {
			t.Errorf("%s: got %s, and the warning %q", body, got, warning)
		}
	}
	for _, query := range []string{"group=up", "mix=up=1", "group-column=land", "by=worst-group"} {
		if reply := ask(s, "POST /v1/score?"+query, three); reply.Code != http.StatusBadRequest || !strings.Contains(reply.Body.String(), "jury") {
			t.Errorf("%s: %d %s", query, reply.Code, reply.Body)
		}
	}
}

func TestArrowInAndOut(t *testing.T) {
	s, _ := newServer(t, nil, nil)
	want := itemsOf(t, ask(s, "POST /v1/score", three))
	for _, format := range []sink.Format{sink.Arrow, sink.ArrowStream} {
		var body bytes.Buffer
		w := sink.NewWriter(&body, sink.Options{Format: format})
		if w.Write(table.Texts("id", []string{"a", "b", "far"}), table.Vectors("embedding", []float32{3, 0, 4, 2, 500, 0}, 2)) != nil || w.Close() != nil {
			t.Fatal("cannot write the request")
		}
		if got := itemsOf(t, ask(s, "POST /v1/score", body.String(), "Accept", jsonType)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		reply := ask(s, "POST /v1/score", body.String())
		set := must(data.Load(t.Context(), []string{"-"}, data.Options{Stdin: reply.Body, NoEmbeddings: true, Labels: []string{"reward"}}))
		if reply.Header().Get("Content-Type") != arrowType || set.Len() != 3 || set.Label("reward", 2) != "-3" || set.Metadata()["pluralrm.model"] != "toy" {
			t.Errorf("the Arrow reply has %d rows and %v", set.Len(), set.Metadata())
		}
		for cut := 1; cut < body.Len()-16; cut += 7 {
			if w := ask(s, "POST /v1/score", body.String()[:cut]); w.Code != http.StatusBadRequest {
				t.Fatalf("the first %d of %d bytes got %d", cut, body.Len(), w.Code)
			}
		}
	}
}

func TestOpenRLHF(t *testing.T) {
	s, upstream := newServer(t, nil, func(x *embedtest.Exchange) {
		if x.Holds("endless") {
			x.Fail(400, "too long")
		} else if x.Holds("crash") {
			x.Fail(500, "oops")
		}
	})
	const prompt = `<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n`
	for _, c := range [][3]string{
		{"", `{"query":["` + prompt + `Yo<|im_end|>"],"prompts":["` + prompt + `"],"labels":[null]}`, `200 {"rewards":[5.0]}`},
		{"", `{"query":[],"prompts":[],"labels":[]}`, `200 {"rewards":[]}`},
		{"?unfamiliar=last", `{"query":["abc","` + strings.Repeat("x", 200) + `"]}`, `200 {"rewards":[4.0,-3.0]}`},
		{"?on-bad-row=null", `{"query":["endless","</s>","abc"]}`, `200 {"rewards":[-3.0,-3.0,4.0]}`},
		{"", `{"query":["abc","endless"]}`, `400 {"error":"the request, query 2 (id 1): `},
		{"?on-bad-row=null", `{"query":["abc","crash"]}`, `502 `},
		{"", `{"query":["a","b"],"prompts":["a"]}`, `400 {"error":"there are 2 queries and 1 prompts`},
		{"", `{"items":[]}`, `400 `},
	} {
		if w := ask(s, "POST /get_reward"+c[0], c[1]); !strings.HasPrefix(fmt.Sprint(w.Code, " ", w.Body), c[2]) {
			t.Errorf("%s: got %d %s", c[1], w.Code, w.Body)
		}
	}
	if !slices.Contains(upstream.Paid(), "Hi|Yo") {
		t.Errorf("the texts were %q", upstream.Paid())
	}
}

func TestRefusals(t *testing.T) {
	s, _ := newServer(t, func(c *Config) { c.Embedder, c.MaxItems, c.MaxBody = nil, 3, 500 }, nil)
	const one = `{"embedding":[1,1]}`
	for _, c := range [][3]string{
		{"POST /v1/score", "", "400 the request is not JSON"},
		{"POST /v1/score", "id,embedding\n1,2", "400 the request is not JSON"},
		{"POST /v1/score", `{"items":[` + one + `,{"embedding":[1,}]}`, "400 the request is not JSON"},
		{"POST /v1/score", `[` + one + `]`, `400 the request has no list of "items"`},
		{"POST /v1/score", `{"items":null}`, `400 the request has no list of "items"`},
		{"POST /v1/score", `{"items":[[1,1]]}`, "400 an item is not an object"},
		{"POST /v1/score", `{"items":[` + one + `],"by":"worst-group"}`, "400 the request has keys beside"},
		{"POST /v1/score", `{"items":[` + one + `],"more":[` + one + `]}`, "400 the request has keys beside"},
		{"POST /v1/score", `{"items":[` + one + `,{"embedding":[NaN,1]}]}`, `400 the request, row 2`},
		{"POST /v1/score", `{"items":[` + one + `,{"response":"text"}]}`, `400 the request, row 2`},
		{"POST /v1/score", `{"items":[{"embedding":[1,1,1]}]}`, "400 the request: the embeddings have 3 dimensions"},
		{"POST /v1/score", `{"items":[{"vector":[1,1]}]}`, `400 the request has no column "embedding"`},
		{"POST /v1/score", `{"items":[{"response":"text"}]}`, "400 this server reads embeddings"},
		{"POST /get_reward", `{"query":["text"]}`, "400 this server reads embeddings"},
		{"POST /v1/score?top=1", three, `400 "top" is not a parameter`},
		{"POST /v1/rank?top=0", three, "400 top: "},
		{"POST /v1/score?by=best", three, "400 by: "},
		{"POST /v1/score?mix=up=-1", three, `400 group "up" has the weight -1`},
		{"POST /v1/score", `{"items":[` + strings.Repeat(one+",", 3) + one + `]}`, "413 the request has more than 3 items"},
		{"POST /v1/score", strings.Repeat(" ", 501), "413 the request has more than 500 bytes"},
		{"GET /v1/score", "", "405 /v1/score takes POST"},
		{"GET /v2", "", "404 "},
	} {
		w := ask(s, c[0], c[1])
		var reply struct{ Error string }
		if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || !strings.HasPrefix(fmt.Sprint(w.Code, " ", reply.Error), c[2]) {
			t.Errorf("%s %s: got %d %s", c[0], c[1], w.Code, w.Body)
		}
	}
	for size, want := range map[int]int{500: 200, 501: 413} { // of unknown length
		w, body := httptest.NewRecorder(), strings.NewReader(three+strings.Repeat(" ", size-len(three)))
		if s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/score", io.MultiReader(body))); w.Code != want {
			t.Errorf("%d bytes in chunks got %d", size, w.Code)
		}
	}
	if s.load.requests.Load() != 0 || s.load.bytes.Load() != 0 {
		t.Error("refused requests still count as under way")
	}
}

func TestToken(t *testing.T) {
	s, _ := newServer(t, func(c *Config) { c.Token = "open" }, nil)
	for header, want := range map[string]int{"": 401, "open": 401, "Bearer opener": 401, "Bearer open": 200, "bearer open": 200, "Basic eDpvcGVu": 200, "Basic b3Blbjp4": 401} {
		for _, call := range []string{"POST /v1/score", "GET /metrics"} {
			if w := ask(s, call, three, "Authorization", header); w.Code != want {
				t.Errorf("%s with %q got %d", call, header, w.Code)
			}
		}
	}
	if w := ask(s, "GET /healthz", ""); w.Body.String() != `{"status":"ok","model":"toy","dim":2,"text":true}`+"\n" {
		t.Errorf("health: %d %s", w.Code, w.Body)
	}
	if w := ask(s, "POST /v1/score", three, "Authorization", "Bearer open", "Sec-Fetch-Site", "cross-site"); w.Code != http.StatusForbidden {
		t.Errorf("another site's page got %d", w.Code)
	}
}

func TestMetrics(t *testing.T) {
	s, _ := newServer(t, nil, nil)
	ask(s, "POST /v1/score", three)
	ask(s, "POST /get_reward", `{"query":["two words"]}`)
	ask(s, "POST /v1/rank", "")
	ask(s, "GET /made-up", "")
	page := ask(s, "GET /metrics", "").Body.String()
	for _, line := range []string{
		`requests_total{code="200",route="/v1/score"} 1`, `requests_total{code="400",route="/v1/rank"} 1`, `requests_total{code="404",route="/"} 1`,
		`request_duration_seconds_count{route="/get_reward"} 1`, "items_total 4", "unfamiliar_items_total 1", "reward_sum 14", "floored_items_total 1", "floored_batches_total 0",
		"embedding_tokens_total 2", "requests_in_flight 0", `model_info{model="toy"} 1`,
	} {
		if !strings.Contains(page, "\npluralrm_"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestOpenAPIDescribesWhatIsServed(t *testing.T) {
	s, _ := newServer(t, nil, nil)
	var spec struct {
		Paths map[string]map[string]struct {
			Parameters []map[string]string
		}
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	if err := json.Unmarshal(ask(s, "GET /openapi.json", "").Body.Bytes(), &spec); err != nil || len(spec.Paths) != 6 {
		t.Fatalf("%d paths, %v", len(spec.Paths), err)
	}
	parameters := map[string][]string{"/v1/score": scoreParameters, "/v1/rank": rankParameters, "/get_reward": rewardParameters}
	for path, methods := range spec.Paths {
		for method, operation := range methods {
			var names []string
			for _, p := range operation.Parameters {
				names = append(names, strings.TrimPrefix(p["$ref"], "#/components/parameters/"))
			}
			if code := ask(s, strings.ToUpper(method)+" "+path, "").Code; code > http.StatusBadRequest || !slices.Equal(names, parameters[path]) {
				t.Errorf("%s %s answers %d, and is described with %q", method, path, code, names)
			}
		}
	}
	for name := range itemsOf(t, ask(s, "POST /v1/rank?on-bad-row=null", three))[0] {
		if spec.Components.Schemas["Row"].Properties[name] == nil && !strings.Contains(name, "__") {
			t.Errorf("the column %s is not described", name)
		}
	}
}

func TestAMisspeltPromptIsRefused(t *testing.T) {
	s, _ := newServer(t, func(*Config) {}, nil)
	for key, code := range map[string]int{"prompt": 200, "promt": 400, "instruction": 400} {
		w := ask(s, "POST /v1/score", `{"items":[{"`+key+`":"Hi","response":"Hello"}]}`)
		if w.Code != code || code != 200 && !strings.Contains(w.Body.String(), "--column prompt="+key) {
			t.Errorf("%s: got %d, %s", key, w.Code, w.Body)
		}
	}
}
