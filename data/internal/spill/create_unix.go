//go:build !windows

package spill

import "os"

// create unlinks the file at once: it lives on through its descriptor alone.
func create() (*os.File, error) {
	f, err := os.CreateTemp("", "pluralrm-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}
