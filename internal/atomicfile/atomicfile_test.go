package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pluralrm/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(path, text string) error {
	return Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// expect checks a file's text, and how many files its folder has.
func expect(t *testing.T, path, text string, files int) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if string(got) != text || len(entries) != files {
		t.Errorf("%q among %d files, want %q among %d", got, len(entries), text, files)
	}
}

func TestOldFileStaysUntilCommit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	must(t, put(path, "old"))
	f, err := Create(path)
	must(t, err)
	long := strings.Repeat("x", 1<<17)
	_, err = io.WriteString(f, long)
	must(t, err)
	expect(t, path, "old", 2)
	must(t, f.Commit())
	f.Abort()
	expect(t, path, long, 1)
}

func TestFailureLeavesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	must(t, put(path, "old"))
	errFill := errors.New("no more")
	if err := Write(path, func(io.Writer) error { return errFill }); !errors.Is(err, errFill) {
		t.Errorf("got %v", err)
	}
	must(t, Check(path))
	expect(t, path, "old", 1)
}

func TestFullDiskKeepsTheOldFile(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer func() { must(t, full.Close()) }()
	path := filepath.Join(t.TempDir(), "out")
	must(t, put(path, "old"))
	f, err := Create(path)
	must(t, err)
	f.buf.Reset(full)
	_, err = io.WriteString(f, "new")
	must(t, err)
	if err := f.Commit(); err == nil || fault.IsBad(err) || !strings.Contains(err.Error(), path+": no space") {
		t.Errorf("got %v", err)
	}
	expect(t, path, "old", 1)
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits, and its links need a privilege")
	}
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	must(t, os.Symlink("target", link))
	must(t, put(link, "first"))
	must(t, os.Chmod(target, 0o660))
	must(t, put(link, "second"))
	expect(t, target, "second", 2)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("mode %v, %v", info.Mode(), err)
	}
}

func TestDevicesAreNotReplaced(t *testing.T) {
	for _, path := range []string{os.DevNull, "/dev/stdout"} {
		if dest, err := locate(path); err != nil || !dest.direct {
			t.Errorf("%s: %+v, %v", path, dest, err)
		}
	}
}

func TestUnwritablePathsAreBadInput(t *testing.T) {
	dir := t.TempDir()
	locked := filepath.Join(dir, "locked")
	must(t, os.WriteFile(locked, nil, 0o444))
	for path, want := range map[string]string{
		"":                              "empty",
		dir:                             "is a folder",
		filepath.Join(dir, "no", "out"): "does not exist",
		locked:                          "read-only",
	} {
		if err := Check(path); !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	must(t, Check(filepath.Join(dir, strings.Repeat("é", 125))))
}

func TestRemoveLeftoversSparesOtherFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	must(t, put(path, "old"))
	must(t, os.WriteFile(tempName(path), nil, 0o600))
	must(t, os.WriteFile(tempName(path+".2"), nil, 0o600))
	RemoveLeftovers(path)
	expect(t, path, "old", 2)
}
