//go:build e2e && unix

package e2e

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestWalkthrough runs the page's commands as they stand, but for their ports.
func TestWalkthrough(t *testing.T) {
	script := "set -euo pipefail\ntrap 'kill $(jobs -p); wait' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/walkthrough.md"))), -1) {
		script += block[1]
	}
	port := freePort()
	script = strings.NewReplacer("8080", freePort(), "8700", port, "pluralrm serve", "pluralrm serve --listen 127.0.0.1:"+port).Replace(script)

	fixtures := must(filepath.Abs("../testdata"))
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Symlink(fixtures, "testdata"), os.Symlink(encoder(t), "all-MiniLM-L6-v2.gguf")); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("bash", "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	expectGain(t, "model.safetensors")
	page := string(must(os.ReadFile("report.html")))
	for _, text := range []string{"all-MiniLM-L6-v2", "How should I open a message to", "cedar"} {
		if !strings.Contains(page, text) {
			t.Errorf("the report lacks %q", text)
		}
	}
	ranked := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile("ranked.csv"))))).ReadAll())
	best := func(column string) string { return ranked[1][slices.Index(ranked[0], column)] }
	var served struct{ Items [1]row }
	if err := json.Unmarshal(must(os.ReadFile("served.json")), &served); err != nil {
		t.Fatal(err)
	}
	if reward := must(strconv.ParseFloat(best("reward"), 64)); best("response") != "73 × 7 = 511 days." || math.Abs(served.Items[0].Reward-reward) > 0.01 {
		t.Errorf("%q is best with %v, and %v was served", best("response"), reward, served.Items[0].Reward)
	}
}
