//go:build unix

package cmd

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// await polls for what a running command does; the deadline only ends a hang.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestASignalledRunResumesToTheSameBytes(t *testing.T) {
	train := func(model string) *exec.Cmd {
		return exec.Command("pluralrm", "train", "../testdata/formats/v1/items.arrow", "-o", model, "--threads", "1",
			"--preset", "reference", "--hidden", "64", "--batch-size", "4", "--epochs", "150", "--save-every", "10ms", "--resume")
	}
	finish := func(model string) (content []byte, said string) {
		out, err := train(model).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		content, _ = os.ReadFile(model)
		return content, string(out)
	}
	want, _ := finish(filepath.Join(t.TempDir(), "m"))
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGKILL: -1} {
		model := filepath.Join(t.TempDir(), "m")
		run := train(model)
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		await(t, "the first save", func() bool { _, err := os.Stat(model + ".resume"); return err == nil })
		_ = run.Process.Signal(signal)
		if _ = run.Wait(); run.ProcessState.ExitCode() != code {
			t.Fatalf("%v: the run ended with %v", signal, run.ProcessState)
		}
		got, said := finish(model)
		left, _ := os.ReadDir(filepath.Dir(model))
		if !bytes.Equal(got, want) || strings.Contains(said, "from the beginning") || len(left) != 1 {
			t.Errorf("%v: the model differs, was not resumed, or is not alone in %v:\n%s", signal, left, said)
		}
	}
}

func TestInterruptWhileWaitingForInput(t *testing.T) {
	for _, args := range [][]string{{"train", "-", "-o", filepath.Join(t.TempDir(), "m")}, {"score", "../testdata/formats/v1/gaussian.safetensors", "-"}} {
		run := exec.Command("pluralrm", args...)
		stdin, err := run.StdinPipe()
		if err != nil || run.Start() != nil {
			t.Fatal(err)
		}
		// More than a pipe holds, so that the command is reading when this returns.
		_, _ = stdin.Write(bytes.Repeat([]byte(`{"embedding":[1,2,3,4,5,6,7,8],"scores":[1]}`+"\n"), 10_000))
		_ = run.Process.Signal(syscall.SIGINT)
		hang := time.AfterFunc(time.Minute, func() { _ = run.Process.Kill() })
		if _ = run.Wait(); !hang.Stop() || run.ProcessState.ExitCode() != exitInterrupted {
			t.Errorf("%s ended with %v", args[0], run.ProcessState)
		}
	}
}

func TestInterruptWithinEndlessBlankLines(t *testing.T) {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(bytes.Repeat([]byte("\n"), 16<<20))
	_ = w.Close()
	path := filepath.Join(t.TempDir(), "blank.csv.gz")
	if err := os.WriteFile(path, bytes.Repeat(member.Bytes(), 500), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	root, start := newRootCommand(), time.Now()
	root.SetArgs([]string{"inspect", path})
	if code := execute(ctx, root, io.Discard); code != exitInterrupted || time.Since(start) > 20*time.Second {
		t.Errorf("inspect ended with %d after %v", code, time.Since(start))
	}
}
