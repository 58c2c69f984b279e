package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pluralrm/internal/fault"
)

// A destination is what a path leads to.
type destination struct {
	path     string      // with links followed
	old      fs.FileInfo // the file to be replaced, if any
	direct   bool        // it cannot be replaced
	standard *os.File    // set for standard output and standard error
}

func locate(path string) (destination, error) {
	switch path {
	case "":
		return destination{}, fault.Badf("the output's name is empty")
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return destination{direct: true, standard: os.Stdout}, nil
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return destination{direct: true, standard: os.Stderr}, nil
	}
	old, err := os.Stat(path)
	switch {
	case err == nil && old.IsDir(), os.IsPathSeparator(path[len(path)-1]):
		return destination{}, fault.Badf("cannot write %s: it is a folder; name a file", path)
	case errors.Is(err, fs.ErrNotExist):
		old = nil
	case err != nil:
		return destination{}, unwritable(path, err)
	case !old.Mode().IsRegular(), strings.HasPrefix(path, "/dev/fd/"):
		return destination{direct: true}, nil
	case old.Mode().Perm()&0o222 == 0:
		return destination{}, fault.Badf("cannot write %s: it is read-only", path)
	}
	return destination{path: follow(path), old: old}, nil
}

// follow resolves symbolic links, also one whose target does not exist yet.
func follow(path string) string {
	const mostLinks = 255
	for range mostLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			// Join would resolve ".." as text, which is wrong in a linked folder.
			dir, _ := filepath.Split(path)
			next = dir + next
		}
		path = next
	}
	return path
}

func unwritable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Badf("cannot write %s: the folder %s does not exist", path, filepath.Dir(follow(path)))
	}
	return fault.Badf("cannot write %s: %w", path, cause(err))
}

// cause drops the temporary file's name from an error.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
