//go:build unix

package cmd

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"pluralrm/cmd/internal/embed/testdata/embedtest"
)

func TestServeAnswersAsScoreDoesAndEndsOnASignal(t *testing.T) {
	upstream := embedtest.New(nil)
	defer upstream.Close()
	dir := t.TempDir()
	pluralrm := func(args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), "pluralrm", args...)
		c.Dir, c.Env = dir, append(os.Environ(), tokenName+"=open")
		return c
	}
	rows := []string{`{"prompt":"p","response":"a","scores":[1,2]}`, `{"prompt":"p","response":"b","scores":[4,5]}`, `{"prompt":"q","response":"c","scores":[3,5]}`}
	run := func(args ...string) []byte {
		c := pluralrm(args...)
		c.Stdin = strings.NewReader(strings.Join(rows, "\n"))
		out, err := c.Output()
		if err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return out
	}
	run("embed", "-", "--endpoint", upstream.URL, "--embedding-model", "m", "--template", "Q {prompt} A {response}", "--normalize", "-o", "rated.arrow")
	run("train", "rated.arrow", "--preset", "reference", "--hidden", "8", "-o", "m")
	other := run("embed", "-", "--endpoint", upstream.URL, "--embedding-model", "other", "--format", "arrow")
	embedded, _ := os.ReadFile(filepath.Join(dir, "rated.arrow"))
	text := []byte(`{"items":[` + strings.Join(rows, ",") + `]}`)
	asReply := func(lines []byte) string {
		return `{"items":[` + strings.ReplaceAll(strings.TrimSpace(string(lines)), "\n", ",") + "]}\n"
	}
	scores, ranks := asReply(run("score", "m", "rated.arrow")), asReply(run("rank", "m", "rated.arrow", "--by", "quantile=0.2"))

	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: exitOK, syscall.SIGINT: exitInterrupted} {
		server := pluralrm("serve", "m", "--listen", "127.0.0.1:0", "--endpoint", upstream.URL, "--by", "quantile=0.2")
		stderr, err := server.StderrPipe()
		if err != nil || server.Start() != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(stderr).ReadString('\n')
		address, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on http://")
		if !ok {
			t.Fatal(line)
		}
		post := func(route string, body []byte) string {
			request, _ := http.NewRequest(http.MethodPost, "http://x:open@"+address+route, bytes.NewReader(body))
			request.Header.Set("Accept", "application/json")
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			reply, _ := io.ReadAll(response.Body)
			return string(reply)
		}
		if got := post("/v1/score", other); !strings.Contains(got, `the request has embeddings with model \"other\"`) {
			t.Errorf("embeddings of another model got %s", got)
		}
		for _, body := range [][]byte{text, embedded} {
			if got := regexp.MustCompile(`"reward":[^,]+,`).ReplaceAllString(post("/v1/score", body), ""); got != scores {
				t.Errorf("got %s, want %s", got, scores)
			}
			if got := post("/v1/rank", body); got != ranks {
				t.Errorf("got %s, want %s", got, ranks)
			}
		}
		_ = server.Process.Signal(signal)
		if _ = server.Wait(); server.ProcessState.ExitCode() != code {
			t.Errorf("%v: the server ended with %v", signal, server.ProcessState)
		}
	}
}
