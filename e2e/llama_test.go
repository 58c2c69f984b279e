//go:build e2e && unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

const miniLM = "--embedding-model=all-MiniLM-L6-v2"

// panel returns the header and the first rows of the walk-through's file.
func panel(rows int) string {
	return strings.Join(strings.SplitAfter(string(must(os.ReadFile("testdata/panel.csv"))), "\n")[:1+rows], "")
}

// oneText makes each row one text, with the server's own vector and count of tokens.
const oneText = `--template={prompt}\n\n{response}`

func TestEmbed(t *testing.T) {
	t.Setenv("PLURALRM_EMBED_KEY", "sesame")
	endpoint := startLlama(t, "--api-key", "sesame")
	embed := func(t *testing.T, code int, input string, args ...string) (stdout, stderr string) {
		t.Helper()
		return pluralrm(t, code, input, append([]string{"embed", "-", endpoint, miniLM, oneText}, args...)...)
	}

	t.Run("vectors mean their text, and tokens are the model's", func(t *testing.T) {
		out, _ := embed(t, 0, "response\nThe cat sleeps.\nA kitten is napping.\nInterest rates rose.\n", "--batch-size", "1")
		r := rowsIn(t, out, 3)
		alike, unlike := floats.Dot(r[0].Embedding, r[1].Embedding), floats.Dot(r[0].Embedding, r[2].Embedding)
		if len(r[0].Embedding) != 384 || alike < 0.5 || unlike > 0.2 || r[0].Tokens != 6 { // [CLS] the cat sleeps . [SEP]
			t.Errorf("cosines of %.2f and %.2f, %d tokens", alike, unlike, r[0].Tokens)
		}
	})

	t.Run("a row's vector does not depend on its batch", func(t *testing.T) {
		alone, _ := embed(t, 0, panel(60), "--batch-size", "1", "--concurrency", "1")
		batched, _ := embed(t, 0, panel(60), "--batch-size", "7", "--concurrency", "8")
		want := rowsIn(t, alone, 60)
		for i, got := range rowsIn(t, batched, 60) {
			if gap := floats.Distance(got.Embedding, want[i].Embedding, 2); gap > 0.01 {
				t.Errorf("row %d is off by %g", i+1, gap)
			}
		}
	})

	t.Run("a text that is too long is named, and can be cut", func(t *testing.T) {
		input := "id,prompt,response\na,Hi,Hello\nb," + strings.Repeat("word ", 900) + ",Yes\nc,Bye,So long\n"
		if _, said := embed(t, 2, input); !strings.Contains(said, `(id "b")`) || !strings.Contains(said, "--max-chars") {
			t.Error(said)
		}
		out, _ := embed(t, 0, input, "--on-bad-row", "skip")
		rowsIn(t, out, 2)
		out, _ = embed(t, 0, input, "--max-chars", "1000")
		rowsIn(t, out, 3)
	})

	t.Run("a wrong key is refused and not shown", func(t *testing.T) {
		t.Setenv("PLURALRM_EMBED_KEY", "barley")
		if _, said := embed(t, 2, panel(1)); !strings.Contains(said, "401") || strings.Contains(said, "barley") {
			t.Error(said)
		}
	})

	t.Run("a killed run goes on where it was", func(t *testing.T) {
		out := filepath.Join(t.TempDir(), "out.jsonl")
		killed := exec.Command("pluralrm", "embed", "-", endpoint, miniLM, oneText, "-o", out, "--batch-size", "4", "--concurrency", "1")
		if killed.Stdin = strings.NewReader(panel(200)); killed.Start() != nil {
			t.Fatal("cannot start pluralrm")
		}
		await(t, "some vectors", func() bool { info, err := os.Stat(out + ".resume"); return err == nil && info.Size() > 20_000 })
		_, _ = killed.Process.Kill(), killed.Wait()
		var kept int
		_, said := embed(t, 0, panel(200), "-o", out)
		_, after, _ := strings.Cut(said, ".resume holds ")
		if _, err := fmt.Sscan(after, &kept); err != nil || kept < 10 || !strings.Contains(said, fmt.Sprintf("; %d texts sent", 200-kept)) {
			t.Error(said)
		}
		rowsIn(t, string(must(os.ReadFile(out))), 200)
	})
}

func TestServedTextScoresAsEmbeddedTextDoes(t *testing.T) {
	const items = 80
	endpoint, dir := startLlama(t), t.TempDir()
	embedded, model, address := filepath.Join(dir, "panel.arrow"), filepath.Join(dir, "model"), "127.0.0.1:"+freePort()
	pluralrm(t, 0, panel(items), "embed", "-", endpoint, miniLM, "--template", `Q: {prompt}\nA: {response}`, "-o", embedded)
	pluralrm(t, 0, "", "train", embedded, "--score-columns", "rater_*", "-o", model)
	out, _ := pluralrm(t, 0, "", "score", model, embedded, "--keep", "prompt,response")
	want := rowsIn(t, out, items)

	var plain, chats []any
	var queries, prompts []string
	for _, r := range want {
		plain = append(plain, map[string]string{"prompt": r.Prompt, "response": r.Response})
		chats = append(chats, map[string]any{"messages": []map[string]string{{"role": "user", "content": r.Prompt}, {"role": "assistant", "content": r.Response}}})
		prompt := "<|im_start|>user\n" + r.Prompt + "<|im_end|>\n<|im_start|>assistant\n"
		queries, prompts = append(queries, prompt+r.Response+"<|im_end|>"), append(prompts, prompt)
	}
	start(t, "http://"+address+"/healthz", "pluralrm", "serve", model, endpoint, "--listen", address)
	for _, c := range []struct {
		route string
		body  map[string]any
	}{
		{"/v1/score", map[string]any{"items": plain}},
		{"/v1/score", map[string]any{"items": chats}},
		{"/get_reward", map[string]any{"query": queries, "prompts": prompts, "labels": make([]any, items)}},
	} {
		var reply struct {
			Items   []row
			Rewards []float64
			Error   string
		}
		response, err := http.Post("http://"+address+c.route, "application/json", bytes.NewReader(must(json.Marshal(c.body))))
		if err != nil {
			t.Fatal(err)
		}
		err = json.NewDecoder(response.Body).Decode(&reply)
		_ = response.Body.Close()
		for _, r := range reply.Items {
			reply.Rewards = append(reply.Rewards, r.Reward)
		}
		if err != nil || len(reply.Rewards) != items {
			t.Fatalf("%s gave %d rewards: %v %s", c.route, len(reply.Rewards), err, reply.Error)
		}
		for i, reward := range reply.Rewards {
			if math.Abs(reward-want[i].Mean) > 0.01 { // the encoder rounds by batch
				t.Errorf("%s, item %d: got %v, want %v", c.route, i, reward, want[i].Mean)
			}
		}
	}
}

// The file has embeddings of word vectors, which are replaced, and ratings, which are not.
func TestRealRatings(t *testing.T) {
	folder := os.Getenv("PLURALRM_DATA")
	if folder == "" {
		t.Skip("set PLURALRM_DATA to check on real ratings")
	}
	dir := t.TempDir()
	embedded, model := filepath.Join(dir, "crehate.parquet"), filepath.Join(dir, "model")
	pluralrm(t, 0, "", "embed", filepath.Join(folder, "crehate.arrow"), startLlama(t), miniLM, "--template", "{response}", "-o", embedded)
	if out, _ := pluralrm(t, 0, "", "train", embedded, "-o", model, "--json"); !strings.Contains(out, `"dim":384`) || !strings.Contains(out, `"ratings":39486`) {
		t.Error(out)
	}
	expectGain(t, model)
}
