// Package spill makes temporary files that vanish when they are closed or the
// process ends, even by kill -9.
package spill

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// Create returns an empty temporary file in the folder that os.TempDir names.
func Create() (*os.File, error) {
	f, err := create()
	if err != nil {
		return nil, Explain(err)
	}
	return f, nil
}

// ErrWrite marks a failure of the machine, as opposed to one of the input that
// was being copied.
var ErrWrite = errors.New("cannot write a temporary file")

// Explain adds the fix to an error from writing a temporary file.
func Explain(err error) error {
	return fmt.Errorf("%w in %s (set TMPDIR to a folder with room): %w", ErrWrite, os.TempDir(), err)
}

// Copy returns a temporary file with the rest of r, and its size.
func Copy(r io.Reader) (*os.File, int64, error) {
	f, err := Create()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(writer{f}, r)
	if err != nil {
		_ = f.Close()
		return nil, 0, err
	}
	return f, size, nil
}

// writer tells the errors of a copy's two sides apart.
type writer struct{ f *os.File }

func (w writer) Write(p []byte) (int, error) {
	n, err := w.f.Write(p)
	if err != nil {
		err = Explain(err)
	}
	return n, err
}
