package audit

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/internal/fault"
	"pluralrm/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want bad input that mentions %q", err, want)
	}
}

func warns(t *testing.T, warnings []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(warnings, "\n"), want) {
		t.Errorf("no warning mentions %q: %q", want, warnings)
	}
}

func fitHead(t *testing.T, p simulate.Panel, opts train.Options) Head {
	return must(NewHead(must(train.Fit(t.Context(), must(p.Set()), opts)), nil))
}

// anyHead is for tests that do not depend on what a head has learnt.
func anyHead(t *testing.T, opts train.Options) Head {
	opts.Preset, opts.Hidden, opts.Epochs = "reference", 4, 1
	return fitHead(t, simulate.Noise(simulate.Config{Items: 40, Dim: 1}), opts)
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
