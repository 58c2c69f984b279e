package embed

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"

	"pluralrm/internal/fault"
)

// A Cache keeps each vector in a file as soon as it arrives, under a hash of
// its text and its model. So a run that is repeated, after any kind of end and
// on any order of rows, asks only for what is new. A nil Cache keeps nothing.
//
// The file is cacheMagic and then records, all little-endian:
//
//	key [16]byte, tokens uint32, dim uint32, values [dim]float32, CRC-32 of all that
type Cache struct {
	file    *os.File
	offsets map[key]int64
}

type key [16]byte

const (
	cacheMagic = "pluralrm embeddings 1\n"
	recordHead = len(key{}) + 4 + 4
	mostValues = 1 << 16
)

func keyOf(r Recipe, text string) key {
	var made []byte
	if r.Dimensions > 0 { // without it the key is that of older caches
		made = fmt.Appendf(nil, "%d ", r.Dimensions)
	}
	sum := sha256.Sum256(fmt.Appendf(made, "%q %q %s", r.Model, r.Pooling, text))
	return key(sum[:])
}

// OpenCache opens or makes a cache, and drops a record that a crash tore.
func OpenCache(path string) (*Cache, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Badf("%s is not a file; name one with --cache", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fault.Badf("cannot keep embeddings for resuming: %w; name another file with --cache", err)
	}
	c := &Cache{file: file, offsets: map[key]int64{}}
	if err := c.index(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cache) index() error {
	r := bufio.NewReaderSize(c.file, 1<<20)
	magic, _ := r.Peek(len(cacheMagic))
	if len(magic) == 0 {
		_, err := c.file.WriteString(cacheMagic)
		return err
	}
	if string(magic) != cacheMagic {
		return fault.Badf("%s is not a cache of embeddings; move it, or name another file with --cache", c.file.Name())
	}
	_, _ = r.Discard(len(cacheMagic)) // it is in the buffer
	for offset := int64(len(cacheMagic)); ; {
		record, err := readRecord(r)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return os.Truncate(c.file.Name(), offset) // Windows cannot cut a file through a handle that appends
		case err != nil:
			return err
		}
		c.offsets[key(record)] = offset
		offset += int64(len(record))
	}
}

// readRecord returns io.ErrUnexpectedEOF for a record that is cut or damaged.
func readRecord(r io.Reader) ([]byte, error) {
	record := make([]byte, recordHead)
	if _, err := io.ReadFull(r, record); err != nil {
		return nil, err
	}
	dim := min(binary.LittleEndian.Uint32(record[recordHead-4:]), mostValues)
	record = append(record, make([]byte, 4*dim+4)...)
	if _, err := io.ReadFull(r, record[recordHead:]); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if end := len(record) - 4; dim == 0 || crc32.ChecksumIEEE(record[:end]) != binary.LittleEndian.Uint32(record[end:]) {
		return nil, io.ErrUnexpectedEOF
	}
	return record, nil
}

// Len returns the number of vectors kept.
func (c *Cache) Len() int { return len(c.offsets) }

// get takes a record that cannot be read for one that is not there.
func (c *Cache) get(k key) (Result, bool) {
	if c == nil || c.offsets[k] == 0 {
		return Result{}, false
	}
	record, err := readRecord(io.NewSectionReader(c.file, c.offsets[k], math.MaxInt32))
	if err != nil || key(record) != k {
		return Result{}, false
	}
	r := Result{Tokens: int(binary.LittleEndian.Uint32(record[len(k):])), Vector: make([]float32, (len(record)-recordHead)/4-1)}
	_, err = binary.Decode(record[recordHead:], binary.LittleEndian, r.Vector)
	return r, err == nil
}

func (c *Cache) put(k key, r Result) error {
	if c == nil {
		return nil
	}
	record := binary.LittleEndian.AppendUint32(k[:], uint32(r.Tokens))
	record = binary.LittleEndian.AppendUint32(record, uint32(len(r.Vector)))
	record, _ = binary.Append(record, binary.LittleEndian, r.Vector) // it fails only for a type of no fixed size
	record = binary.LittleEndian.AppendUint32(record, crc32.ChecksumIEEE(record))
	if _, err := c.file.Write(record); err != nil {
		return err
	}
	end, err := c.file.Seek(0, io.SeekCurrent)
	c.offsets[k] = end - int64(len(record))
	return err
}

// Close closes the file.
func (c *Cache) Close() error { return c.file.Close() }
