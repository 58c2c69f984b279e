// Package source opens a file of any supported format, which it tells from the
// content, and turns whatever goes wrong in reading it into a plain error that
// names the file.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"pluralrm/data/internal/spill"
	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// File is an open table. It implements [tabular.Reader].
type File struct {
	Name string

	ctx     context.Context
	reader  tabular.Reader
	regular *os.File    // nil for a pipe
	opened  fs.FileInfo // of regular, as it was
	closers []io.Closer
}

// Name returns what messages call the file at path.
func Name(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// CannotOpen describes a path that the system refuses.
func CannotOpen(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.Badf("cannot read %s: %w", path, err)
}

// A Buffer is content in memory under a name. Given as stdin, it is read in place.
type Buffer struct {
	*io.SectionReader
	Name string
}

// Open opens the file at path, or stdin for "-".
func Open(ctx context.Context, path string, stdin io.Reader, archives Archives, hints tabular.Hints) (_ *File, err error) {
	f := &File{Name: Name(path), ctx: ctx}
	content, err := f.open(path, stdin, archives)
	if err == nil {
		err = f.guard(func() (err error) {
			f.reader, err = f.detect(content, hints, 0)
			return tabular.Cut(err)
		})
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	if closer, ok := f.reader.(io.Closer); ok {
		f.closers = append(f.closers, closer)
	}
	return f, nil
}

// open returns an *io.SectionReader for a regular file.
func (f *File) open(path string, stdin io.Reader, archives Archives) (io.Reader, error) {
	if path == "-" {
		if stdin == nil {
			stdin = os.Stdin
		}
		if buffer, ok := stdin.(Buffer); ok {
			f.Name = buffer.Name
			return buffer.SectionReader, nil
		}
		return f.interruptible(stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		if archive, name, ok := withinZip(path); ok {
			return f.openMember(archives, archive, name)
		}
		return nil, CannotOpen(path, err)
	}
	f.closers = append(f.closers, file)
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, CannotOpen(path, err)
	case info.IsDir():
		return nil, fault.Badf("%s is a folder; name a file", path)
	case info.Mode().IsRegular():
		f.regular, f.opened = file, info
		return io.NewSectionReader(file, 0, info.Size()), nil
	}
	return f.interruptible(file), nil
}

// interruptible lets the context end a read that waits on a silent pipe.
func (f *File) interruptible(r io.Reader) io.Reader {
	out, in := io.Pipe()
	stop := context.AfterFunc(f.ctx, func() { in.CloseWithError(f.ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.CopyBuffer(in, struct{ io.Reader }{r}, make([]byte, 256<<10))
		in.CloseWithError(err)
	}()
	f.closers = append(f.closers, out)
	return out
}

// guard runs a step of reading. The Arrow and Parquet libraries panic on some
// damaged files, as does an offset that points outside its buffer.
func (f *File) guard(step func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = tabular.Damagedf("%v", p)
		}
		switch {
		case err == nil:
		case f.ctx.Err() != nil:
			err = f.ctx.Err()
		case f.changed(): // at the end of the file too
			err = fault.Badf("%s changed while it was read; run the command again when it is whole", f.Name)
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a file cut short
		case errors.Is(err, spill.ErrWrite) || errors.Is(err, syscall.EIO):
			err = fmt.Errorf("%s: %w", f.Name, err)
		default:
			err = fault.Badf("%s: %w", f.Name, tabular.Cut(err))
		}
	}()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	return step()
}

func (f *File) changed() bool {
	if f.regular == nil {
		return false
	}
	now, err := f.regular.Stat()
	return err == nil && (now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime()))
}

// Header implements [tabular.Reader].
func (f *File) Header() *tabular.Header { return f.reader.Header() }

// Next implements [tabular.Reader].
func (f *File) Next(limit int, use []tabular.Use) (chunk *tabular.Chunk, err error) {
	err = f.guard(func() (err error) {
		chunk, err = f.reader.Next(limit, use)
		return err
	})
	return chunk, err
}

// ReadDense reads a column of the current chunk into dst, from row on.
func (f *File) ReadDense(d *tabular.Dense, dst []float32, row int) error {
	return f.guard(func() error { return d.Read(dst, row) })
}

// Place returns where a column's numbers lie in the file, or the zero Place if
// they were unpacked or came through a pipe.
func (f *File) Place(d *tabular.Dense) vectors.Place {
	from, offset := d.From, int64(0)
	for {
		section, ok := from.(*io.SectionReader)
		if !ok {
			break
		}
		outer, start, _ := section.Outer()
		from, offset = outer, offset+start
	}
	if file, ok := from.(*os.File); !ok || file != f.regular {
		return vectors.Place{}
	}
	return vectors.Place{Path: f.regular.Name(), Offset: offset, Format: d.Format}
}

// Close frees the file. Nothing was written to it, so nothing can be lost.
func (f *File) Close() {
	for _, c := range slices.Backward(f.closers) {
		_ = c.Close()
	}
	f.closers = nil
}
