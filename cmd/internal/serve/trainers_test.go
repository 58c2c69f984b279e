package serve

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pluralrm/cmd/internal/embed/testdata/embedtest"
	"pluralrm/internal/chat"
	"pluralrm/internal/head"
	"pluralrm/model"
)

const chatML = `<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n`

func expectReply(t *testing.T, s *Server, query, body, want string) (warnings string) {
	t.Helper()
	w := ask(s, "POST /get_reward"+query, body)
	if !strings.HasPrefix(fmt.Sprint(w.Code, " ", w.Body), want) {
		t.Errorf("%s %s: got %d %s, want %s", query, body, w.Code, w.Body, want)
	}
	return strings.Join(w.Header().Values("Pluralrm-Warning"), "\n")
}

// The body and the use of the answer follow remote_rm in slime's rollout/rm_hub/__init__.py.
func TestSlime(t *testing.T) {
	s, upstream := newServer(t, nil, nil)
	for body, want := range map[string]string{
		`{"prompt":"` + chatML + `","response":"Yo<|im_end|>","label":null}`:                    "200 5.0\n",
		`{"prompt":[{"role":"user","content":"Hi"}],"response":"Yo<|im_end|>","label":{"a":1}}`: "200 5.0\n",
		`{"prompt":[{"role":"user","content":[{"type":"image"}]}],"response":"Yo"}`:             "400 ",
		`{"response":"Yo"}`:               "400 ",
		`{"query":["a"],"response":"Yo"}`: "400 ",
	} {
		if warnings := expectReply(t, s, "", body, want); warnings != "" {
			t.Errorf("%s: %s", body, warnings)
		}
	}
	if got := upstream.Paid(); !slices.Equal(got, []string{"Hi|Yo", "Hi|Yo"}) {
		t.Errorf("the texts were %q", got)
	}
}

func TestAnOutageNeverBecomesTheFloor(t *testing.T) {
	var status atomic.Int64
	s, _ := newServer(t, nil, func(x *embedtest.Exchange) { x.Fail(int(status.Load()), "no such model") })
	for _, code := range []int64{400, 401, 404, 413, 422, 424, 500} {
		status.Store(code)
		for _, query := range []string{"", "?on-bad-row=null"} {
			expectReply(t, s, query, `{"query":["abc"]}`, "502 ")
			expectReply(t, s, query, `{"prompt":"a","response":"b"}`, "502 ")
			if w := ask(s, "POST /v1/score"+query, `{"items":[{"response":"a"},{"response":"b"}]}`); w.Code != http.StatusBadGateway {
				t.Errorf("%d: got %d %s", code, w.Code, w.Body)
			}
		}
	}
}

func TestDoubtsReachTheClientAndOnceTheLog(t *testing.T) {
	for _, c := range [][3]string{
		{"Hi", "Yo", "no chat template"},
		{"<|hello|>Hi<|answer|>", "Yo", "<|hello|>"},
		{chatML, "Yo<|im_start|>", ""},
		{chatML, "Yo<|im_start|>user", "<|im_start|>"},
		{chatML + "Well,", " yo", "does not end where"},
		{`<|im_start|>system\nBe brief.<|im_end|>\n` + chatML, "Yo", "--strip system"},
		{chatML + "<think>", "Hm.</think>Yo", "--strip reasoning"},
	} {
		var log []string
		s, _ := newServer(t, func(c *Config) { c.Log = func(text string) { log = append(log, text) } }, nil)
		for range 2 {
			warnings := expectReply(t, s, "", fmt.Sprintf(`{"query":["%s%s"],"prompts":["%[1]s"]}`, c[0], c[1]), "200 ")
			if !strings.Contains(warnings, c[2]) || c[2] == "" && warnings != "" {
				t.Errorf("%q: %s", c, warnings)
			}
		}
		if c[2] != "" && strings.Count(strings.Join(log, "\n"), c[2]) != 1 {
			t.Errorf("%q: the log has %q", c, log)
		}
	}
	s, _ := newServer(t, nil, nil)
	if got := ask(s, "POST /v1/score", `{"items":[{"prompt":"`+chatML+`","response":"Yo"}]}`).Header().Get("Pluralrm-Warning"); !strings.Contains(got, "special token") {
		t.Errorf("a templated row: %q", got)
	}
}

func TestANamedTemplateMustFit(t *testing.T) {
	s, _ := newServer(t, func(c *Config) {
		c.Policy = chat.Policy{Template: must(chat.ParseTemplate("chatml")), StripReasoning: true}
	}, nil)
	const null = "?on-bad-row=null"
	expectReply(t, s, null, `{"prompt":"`+chatML+`","response":"<think>Hm.</think>Yo"}`, "200 5.0")
	expectReply(t, s, null, `{"prompt":"`+chatML+`","response":"<think>Hm, and hm"}`, "200 -3.0")
	expectReply(t, s, null, `{"prompt":"[INST]Hi[/INST]","response":"Yo"}`, "400 ")
}

func TestStandardizedRewardsEscapeClipping(t *testing.T) {
	scaled := func(scale model.Scale, lower bool) *Server {
		s, _ := newServer(t, func(c *Config) {
			base := c.Model
			own, card := new(*head.Of(base)), base.Card()
			card.Scale, card.LowerIsBetter = scale, lower
			c.Model = model.New(card, base.Checksum(), own)
		}, nil)
		return s
	}
	percent := model.Scale{Min: 0, Max: 100, Mean: 60, Std: 20}
	body := `{"query":["` + strings.Repeat("x", 79) + `","</s>"]}` // 80, and a bad row
	for _, c := range []struct {
		scale       model.Scale
		lower       bool
		query, want string
		rescaled    bool
	}{
		{percent, false, "&standardize=false", "[80.0,-100.0]", false},
		{percent, false, "", "[1.0,-8.0]", true},
		{percent, false, "&standardize=true", "[1.0,-8.0]", false},
		{percent, true, "&standardize=true", "[-1.0,-7.0]", false},
		{model.Scale{Min: 0, Max: 10, Mean: 5, Std: 2}, false, "", "[80.0,-10.0]", false},
		{model.Scale{Min: 0, Max: 10, Mean: 5, Std: 2}, true, "&standardize=false", "[-80.0,-20.0]", false},
		{model.Scale{Min: 0, Max: 100, Mean: 0, Std: 4}, false, "&standardize=true", "[20.0,-25.0]", false},
		{model.Scale{Min: 0, Max: 90, Mean: 0, Std: 4}, false, "", "[8.0,-9.0]", true},
	} {
		warnings := expectReply(t, scaled(c.scale, c.lower), "?on-bad-row=null"+c.query, body, `200 {"rewards":`+c.want)
		if strings.Contains(warnings, "clip_range") != c.rescaled {
			t.Errorf("%+v: %s", c, warnings)
		}
	}
	var got []any
	for _, item := range itemsOf(t, ask(scaled(percent, false), "POST /v1/rank?standardize=true&unfamiliar=last", three)) {
		got = append(got, item["mean"], item["reward"])
	}
	if fmt.Sprint(got) != "[4 -2.8 3 -2.85 500 -8]" {
		t.Errorf("ranked means and rewards: %v", got)
	}
}
