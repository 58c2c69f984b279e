//go:build e2e && unix

// Package e2e holds the checks that need a real embedding server. Start them
// with e2e/run.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encoder(t *testing.T) string {
	path := os.Getenv("PLURALRM_E2E_GGUF")
	if path == "" {
		t.Fatal("start these checks with e2e/run")
	}
	return path
}

func freePort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// await polls for what another process does; the deadline only ends a hang.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// start runs a server until the test ends, and waits until a URL of it answers.
func start(t *testing.T, health, name string, args ...string) {
	var said bytes.Buffer
	server := exec.CommandContext(t.Context(), name, args...)
	server.Stderr = &said
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Logf("%s said last:\n%s", name, said.Bytes()[max(0, said.Len()-1000):])
		}
	})
	await(t, name, func() bool {
		response, err := http.Get(health)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// startLlama returns the flag that names a new llama.cpp server.
func startLlama(t *testing.T, args ...string) string {
	port := freePort()
	start(t, "http://127.0.0.1:"+port+"/health", "llama-server", append(args, "-m", encoder(t), "--embeddings", "--host", "127.0.0.1", "--port", port)...)
	return "--endpoint=http://127.0.0.1:" + port + "/v1"
}

// pluralrm runs a command that must end with the code.
func pluralrm(t *testing.T, code int, stdin string, args ...string) (stdout, stderr string) {
	t.Helper()
	var said bytes.Buffer
	c := exec.CommandContext(t.Context(), "pluralrm", args...)
	c.Stdin, c.Stderr = strings.NewReader(stdin), &said
	out, err := c.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || c.ProcessState.ExitCode() != code {
		t.Fatalf("%s: %v, want exit code %d\n%s", c, err, code, &said)
	}
	return string(out), said.String()
}

// A row has what the checks read of any command's output.
type row struct {
	Prompt, Response string
	Embedding        []float64
	Tokens           int
	Reward, Mean     float64
}

func rowsIn(t *testing.T, lines string, want int) (rows []row) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var r row
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, r)
	}
	if len(rows) != want {
		t.Fatalf("got %d rows, want %d", len(rows), want)
	}
	return rows
}

// expectGain wants a head to beat a constant on held-out prompts, beyond chance.
func expectGain(t *testing.T, model string) {
	t.Helper()
	var card struct {
		HeldOut struct{ Gain struct{ Value, Low float64 } } `json:"held_out"`
	}
	printed, _ := pluralrm(t, 0, "", "inspect", model, "--json")
	err := json.Unmarshal([]byte(printed), &card)
	if t.Logf("held-out NLL gain: %+v", card.HeldOut.Gain); err != nil || card.HeldOut.Gain.Low <= 0 {
		t.Errorf("the head is no better than a constant (%v)", err)
	}
}
