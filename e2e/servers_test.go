//go:build e2e && unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestOllamaCutsNoTextInSilence(t *testing.T) {
	if _, err := exec.LookPath("ollama"); err != nil {
		t.Skip("ollama is not on PATH")
	}
	dir, host := t.TempDir(), "127.0.0.1:"+freePort()
	for name, value := range map[string]string{"HOME": dir, "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"} {
		t.Setenv(name, value)
	}
	start(t, "http://"+host, "ollama", "serve")
	recipe := filepath.Join(dir, "Modelfile")
	if err := os.WriteFile(recipe, []byte("FROM "+encoder(t)+"\nPARAMETER num_thread 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if said, err := exec.CommandContext(t.Context(), "ollama", "create", "minilm", "-f", recipe).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	defer func() { _ = exec.Command("ollama", "stop", "minilm").Run() }() // its runner would outlive the server

	// The model reads 512 tokens. The last text has more, in fewer words.
	input := "id,prompt,response\nshort,Hi,Hello\nfits," + strings.Repeat("word ", 300) + ",Yes\nlong," + strings.Repeat("word. ", 280) + ",Yes\n"
	for route, reason := range map[string]string{"/v1": "drops the end of this text", "/api/embed": "exceeds the context length"} {
		out, said := pluralrm(t, 0, input, "embed", "-", "--endpoint=http://"+host+route, "--embedding-model=minilm", oneText, "--batch-size=1", "--on-bad-row=skip")
		if r := rowsIn(t, out, 2); r[1].Tokens != 303 || !strings.Contains(said, `(id "long")`) || !strings.Contains(said, reason) {
			t.Errorf("%s: %d tokens; %s", route, r[1].Tokens, said)
		}
	}
}
