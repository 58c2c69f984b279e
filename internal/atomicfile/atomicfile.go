// Package atomicfile replaces a file whole or not at all: it writes a hidden
// file beside the target, syncs it, renames it and syncs the folder.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is an output that takes its name when it is committed. A device or a
// pipe cannot be replaced, so it is written directly.
type File struct {
	path   string // as the caller gave it
	target string // with links followed; empty when written directly
	file   *os.File
	buf    *bufio.Writer
	done   bool
}

// Create starts a file that Commit puts at path. A symbolic link stays and its
// target is replaced; a file that is replaced keeps its permissions. A path
// that cannot be written is bad input.
func Create(path string) (*File, error) {
	dest, err := locate(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path}
	switch {
	case dest.standard != nil:
		f.file = dest.standard
	case dest.direct:
		f.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		f.target = dest.path
		f.file, err = createBeside(dest)
	}
	if err != nil {
		return nil, unwritable(path, err)
	}
	f.buf = bufio.NewWriterSize(f.file, 1<<16)
	return f, nil
}

func createBeside(dest destination) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if dest.old != nil {
		mode = dest.old.Mode().Perm()
	}
	file, err := os.OpenFile(tempName(dest.path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil && dest.old != nil {
		// This undoes the umask. Some file systems have no permissions to set.
		_ = file.Chmod(mode)
	}
	return file, err
}

// Write adds to the file, through a buffer.
func (f *File) Write(p []byte) (int, error) {
	if f.done {
		return 0, f.failed(fs.ErrClosed)
	}
	n, err := f.buf.Write(p)
	return n, f.failed(err)
}

// Commit puts the file in place. If it fails, the earlier file is untouched.
func (f *File) Commit() error {
	if f.done {
		return f.failed(fs.ErrClosed)
	}
	defer f.Abort()
	if err := f.buf.Flush(); err != nil || f.target == "" {
		return f.failed(err)
	}
	if err := f.file.Sync(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return f.failed(err)
	}
	if err := f.file.Close(); err != nil {
		return f.failed(err)
	}
	if err := os.Rename(f.file.Name(), f.target); err != nil {
		return f.failed(err)
	}
	f.done = true
	// The file is whole either way, and Windows and some network file systems
	// cannot sync a folder.
	if dir, err := os.Open(filepath.Dir(f.target)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// Abort discards the file. After Commit it does nothing, so it can be deferred.
func (f *File) Abort() {
	if f.done {
		return
	}
	f.done = true
	if f.file != os.Stdout && f.file != os.Stderr {
		_ = f.file.Close()
	}
	if f.target != "" {
		_ = os.Remove(f.file.Name())
	}
}

func (f *File) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", f.path, cause(err))
}

// Write replaces the file at path with what fill writes, unless fill fails.
func Write(path string, fill func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if err := fill(f); err != nil {
		return err
	}
	return f.Commit()
}

// Check reports, as bad input, why path could not be written. It changes nothing.
func Check(path string) error {
	dest, err := locate(path)
	if err != nil || dest.direct {
		return err // opening a named pipe would wait for its reader, then end its input
	}
	f, err := Create(path)
	if err == nil {
		f.Abort()
	}
	return err
}
