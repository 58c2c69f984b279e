package source

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"pluralrm/data/internal/ipcfile"
	"pluralrm/data/internal/parquetfile"
	"pluralrm/data/internal/spill"
	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/tensorfile"
	"pluralrm/data/internal/textfile"
)

// foreign says what to do with formats that are known and not read.
var foreign = []struct{ magic, fix string }{
	{"FEA1", "this is Feather version 1; save it again with a current pandas or pyarrow"},
	{"PARE", "this Parquet file is encrypted; save it without encryption"},
	{"\xd0\xcf\x11\xe0", "this is an old or a password-protected Excel file; save it as plain .xlsx or CSV"},
	{"\x80\x02", pickle}, {"\x80\x03", pickle}, {"\x80\x04", pickle}, {"\x80\x05", pickle},
	{"\x89HDF", "this is an HDF5 file; save the table as Parquet, or the embeddings as .npy"},
	{"\xfd7zXZ", "this file is compressed with xz; unpack it, or pipe it in with xz -dc"},
	{"SQLite format 3", "this is an SQLite database; export the table as CSV or Parquet"},
	{"%PDF-", "this is a PDF document, not a table"},
	{"version https://git-lfs", "this is a Git LFS pointer, not the file itself; fetch it with git lfs pull"},
}

const pickle = "this is a Python pickle, which only Python can read; save the table as Parquet, or the embeddings as .npy"

// detect returns the reader for the format that r's first bytes show. Depth
// counts the archives around it.
func (f *File) detect(r io.Reader, hints tabular.Hints, depth int) (tabular.Reader, error) {
	r, head, err := peek(r)
	if err != nil {
		return nil, err
	}
	if head == "" {
		return nil, errors.New("the file is empty")
	}
	if depth > 2 {
		return nil, errors.New("it is packed too many times over; unpack it first")
	}
	// A safetensors file starts with a length, which can spell any magic.
	if isSafetensors(head) {
		head = "\x00\x00\x00\x00" + head[4:]
	}
	for _, format := range foreign {
		if strings.HasPrefix(head, format.magic) {
			return nil, errors.New(format.fix)
		}
	}
	if unpacked, err := f.unpack(r, head); err != nil {
		return nil, fmt.Errorf("it cannot be unpacked: %w", err)
	} else if unpacked != nil {
		return f.detect(unpacked, hints, depth+1)
	}
	// Before Arrow 0.15, a stream began with its schema's length and root offset.
	if strings.HasPrefix(head, "\xff\xff\xff\xff") || len(head) > 8 && head[3:8] == "\x00\x10\x00\x00\x00" {
		return ipcfile.OpenStream(r, hints.Note)
	}
	// The other binary formats cannot be read front to back.
	magics := []string{ipcfile.Magic, parquetfile.Magic, zipMagic, tensorfile.NumPyMagic}
	k := slices.IndexFunc(magics, func(magic string) bool { return strings.HasPrefix(head, magic) })
	if k < 0 && !isSafetensors(head) {
		return textfile.Open(r, hints)
	}
	section, err := f.randomAccess(r)
	switch {
	case err != nil:
		return nil, err
	case k < 0:
		return tensorfile.OpenSafetensors(section)
	case magics[k] == ipcfile.Magic:
		return ipcfile.OpenFile(section)
	case magics[k] == parquetfile.Magic:
		return parquetfile.Open(section)
	case magics[k] == zipMagic:
		return f.openZip(section, hints, depth)
	}
	return tensorfile.OpenNumPy([]string{"embedding"}, []*io.SectionReader{section})
}

// isSafetensors looks for a length below 4 GB and then a JSON object.
func isSafetensors(head string) bool {
	return len(head) > 8 && head[4:9] == "\x00\x00\x00\x00{"
}

// peek returns the first bytes of r, and a reader that still has them.
func peek(r io.Reader) (io.Reader, string, error) {
	head := make([]byte, 32)
	var err error
	if section, ok := r.(*io.SectionReader); ok {
		var n int
		n, err = section.ReadAt(head, 0)
		head = head[:n]
	} else {
		buffered := bufio.NewReaderSize(r, 64<<10)
		head, err = buffered.Peek(len(head))
		r = buffered
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return r, string(head), err
}

// unpack returns the content of a compressed file, or nil for any other.
func (f *File) unpack(r io.Reader, head string) (io.Reader, error) {
	switch {
	case strings.HasPrefix(head, "\x1f\x8b"):
		return gzip.NewReader(r)
	case strings.HasPrefix(head, "BZh") && strings.HasPrefix(head[min(4, len(head)):], "1AY&SY"):
		return bzip2.NewReader(r), nil
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"):
		// With a concurrency of one it starts no goroutine and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	}
	return nil, nil
}

// randomAccess copies a stream to a temporary file.
func (f *File) randomAccess(r io.Reader) (*io.SectionReader, error) {
	if section, ok := r.(*io.SectionReader); ok {
		return section, nil
	}
	file, size, err := spill.Copy(f.interruptible(r))
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, file)
	return io.NewSectionReader(file, 0, size), nil
}
