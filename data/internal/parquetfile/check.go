package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/klauspost/compress/zstd"

	"pluralrm/data/internal/cell"
)

// checkPages holds the sizes that a column's pages state against each other and
// against the file, since the library allocates by them. It returns about how
// many bytes the values take, and whether any needs recoding.
func checkPages(content *io.SectionReader, column *metadata.ColumnChunkMetaData) (unpacked int64, recode bool, err error) {
	// The fields of Parquet's PageHeader, and of the headers within it.
	const (
		unpackedSize, packedSize                       = 2, 3
		dataPage, dictionaryPage, dataPageV2           = 5, 7, 8
		definitionBytes, repetitionBytes, isCompressed = 5, 6, 7
		numValues, encoding, encodingV2                = 1, 2, 4
	)
	const maxRatio, smallestThatPacks = 1 << 16, 1 << 20
	at := column.DataPageOffset()
	if dictionary := column.DictionaryPageOffset(); column.HasDictionaryPage() && dictionary > 0 {
		at = min(at, dictionary)
	}
	if size := column.TotalCompressedSize(); at < 0 || size < 0 || at > content.Size() || size > content.Size()-at {
		return 0, false, cell.Damagedf("it lies outside the file")
	}
	t, entrySize := newThrift(content), int64(0)
	for values := int64(0); values < column.NumValues(); {
		var size, packed, count, entries, levels int64
		codec := column.Compression()
		t.seek(at)
		t.structure(0, func(parent, field int, n int64) {
			switch [2]int{parent, field} {
			case [2]int{0, unpackedSize}:
				size = n
			case [2]int{0, packedSize}:
				packed = n
			case [2]int{dataPage, numValues}, [2]int{dataPageV2, numValues}:
				count = n
			case [2]int{dictionaryPage, numValues}:
				entries = n
			case [2]int{dataPageV2, definitionBytes}, [2]int{dataPageV2, repetitionBytes}:
				levels += n
			case [2]int{dataPageV2, isCompressed}:
				if n == 0 {
					codec = compress.Codecs.Uncompressed
				}
			case [2]int{dataPage, encoding}, [2]int{dataPageV2, encodingV2}:
				recode = recode || needsRecoding(n)
			}
		})
		at = t.offset + packed
		switch {
		case t.err != nil || min(size, packed, count, entries, levels) < 0 || at > content.Size():
			return 0, false, cell.Damagedf("a page's header cannot be read")
		case size > packed*maxRatio+smallestThatPacks || entries > size || count > column.NumValues()-values,
			statedSize(codec, io.NewSectionReader(content, t.offset+levels, max(packed-levels, 0))) > uint64(size):
			return 0, false, cell.Damagedf("a page claims more than it can hold")
		case max(size, packed) > cell.MaxPiece:
			return 0, false, fmt.Errorf("a page of %d bytes is beyond the limit of %d; save the file with smaller row groups", size, cell.MaxPiece)
		}
		if entries > 0 {
			entrySize = size / entries
		}
		values, unpacked = values+count, unpacked+max(size, count*entrySize)
	}
	return unpacked, recode, nil
}

// statedSize returns the size that a page's compressed bytes claim for
// themselves, for the codecs that allocate by it, and else 0.
func statedSize(codec compress.Compression, packed io.Reader) (size uint64) {
	var head [zstd.HeaderMaxSize]byte
	n, _ := io.ReadFull(packed, head[:]) // the codec will find what is missing
	switch frame := new(zstd.Header); codec {
	case compress.Codecs.Snappy:
		size, _ = binary.Uvarint(head[:n])
	case compress.Codecs.Zstd:
		if frame.Decode(head[:n]) == nil {
			size = frame.FrameContentSize
		}
	}
	return size
}

// thrift walks Thrift's compact encoding without allocating, and so shows that
// each list and string has the length that it claims.
type thrift struct {
	content *io.SectionReader
	r       *bufio.Reader
	offset  int64
	depth   int
	err     error
}

func newThrift(content *io.SectionReader) *thrift {
	t := &thrift{content: content, r: bufio.NewReaderSize(nil, 1024)}
	t.seek(0)
	return t
}

func (t *thrift) seek(offset int64) {
	t.offset = offset
	t.r.Reset(io.NewSectionReader(t.content, offset, t.content.Size()-offset))
}

// ReadByte implements io.ByteReader, and keeps the first error.
func (t *thrift) ReadByte() (b byte, err error) {
	if t.err == nil {
		b, t.err = t.r.ReadByte()
		t.offset++
	}
	return b, t.err
}

func (t *thrift) varint() uint64 {
	n, err := binary.ReadUvarint(t)
	if err != nil {
		t.err = err
		return 0
	}
	return n
}

func (t *thrift) integer() int64 {
	n := t.varint()
	return int64(n>>1) ^ -int64(n&1)
}

func (t *thrift) skip(n uint64) {
	if n > cell.MaxHeader {
		t.err = errThrift
	} else if t.err == nil {
		_, t.err = t.r.Discard(int(n))
		t.offset += int64(n)
	}
}

var errThrift = errors.New("malformed Thrift")

// Thrift's compact types.
const (
	thriftTrue = iota + 1
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	_ // a map, which Parquet does not use
	thriftStruct
)

// structure reads the struct in the given field of its parent, and reports each
// integer and boolean in it.
func (t *thrift) structure(parent int, visit func(parent, field int, n int64)) {
	for field := 0; ; {
		head, err := t.ReadByte()
		if err != nil || head == 0 {
			return
		}
		if field += int(head >> 4); head>>4 == 0 {
			field = int(t.integer())
		}
		switch kind := head & 15; {
		case kind == thriftTrue || kind == thriftFalse:
			if visit != nil {
				visit(parent, field, int64(thriftFalse-kind))
			}
		case kind == thriftI32 && visit != nil:
			visit(parent, field, t.integer())
		case parent == 0:
			t.value(kind, field, visit)
		default:
			t.value(kind, field, nil)
		}
	}
}

func (t *thrift) value(kind byte, field int, visit func(parent, field int, n int64)) {
	if t.depth++; t.depth > cell.MaxDepth {
		t.err = errThrift
	}
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		t.skip(1)
	case thriftI16, thriftI32, thriftI64:
		t.varint()
	case thriftDouble:
		t.skip(8)
	case thriftBinary:
		t.skip(t.varint())
	case thriftList, thriftSet:
		head, _ := t.ReadByte()
		n := uint64(head >> 4)
		if n == 15 {
			n = t.varint()
		}
		for ; n > 0 && t.err == nil; n-- {
			t.value(head&15, field, nil)
		}
	case thriftStruct:
		t.structure(field, visit)
	default:
		t.err = errThrift
	}
	t.depth--
}
