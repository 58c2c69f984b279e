package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"pluralrm/data/internal/tabular"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The library allocates by the sizes that a file states, so they are held
// against each other and against the file first.

// checkPages returns about how many bytes a column's values take, and which of its data pages are empty.
func checkPages(content *io.SectionReader, column *format.ColumnMetaData) (unpacked int64, empty []bool, err error) {
	const maxRatio, smallestThatPacks = 1 << 16, 1 << 20
	if column.DictionaryPageOffset <= 0 || column.DictionaryPageOffset > column.DataPageOffset {
		column.DictionaryPageOffset = 0 // some writers leave a stray one
	}
	at, entrySize := column.DataPageOffset, int64(0)
	if column.DictionaryPageOffset > 0 {
		at = column.DictionaryPageOffset
	}
	buffered := bufio.NewReaderSize(nil, 1024)
	for values := int64(0); values < column.NumValues; {
		var h format.PageHeader
		rest := io.NewSectionReader(content, at, content.Size()-at)
		buffered.Reset(rest)
		err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&h)
		read, _ := rest.Seek(0, io.SeekCurrent)
		size, packed, entries := int64(h.UncompressedPageSize), int64(h.CompressedPageSize), int64(h.DictionaryPageHeader.V.NumValues)
		count := int64(h.DataPageHeader.V.NumValues) + int64(h.DataPageHeaderV2.V.NumValues)
		switch at += read - int64(buffered.Buffered()) + packed; {
		case err != nil || min(size, packed, count, entries) < 0 || at > content.Size():
			return 0, nil, tabular.Damagedf("a page's header cannot be read")
		case size > packed*maxRatio+smallestThatPacks || entries > size || count > column.NumValues-values:
			return 0, nil, tabular.Damagedf("a page claims more than it can hold")
		case max(size, packed, count) > tabular.MaxPiece:
			return 0, nil, fmt.Errorf("a page is beyond the limit of %d bytes; save the file with smaller row groups", tabular.MaxPiece)
		case entries > 0:
			entrySize = size / entries
		}
		if h.Type != format.DictionaryPage {
			empty = append(empty, count == 0)
		}
		values, unpacked = values+count, unpacked+max(size, count*entrySize)
	}
	return unpacked, empty, nil
}

var codecs = []compress.Codec{checked{&parquet.Snappy}, checked{&parquet.Zstd}, checked{&parquet.Gzip}, checked{&parquet.Brotli}, checked{&parquet.Lz4Raw}}

// checked refuses compressed bytes that claim more than their page's header,
// and accepts none at all, which is how a page of nulls may be written.
type checked struct{ compress.Codec }

func (c checked) Decode(dst, src []byte) ([]byte, error) {
	var stated uint64
	switch frame := new(zstd.Header); {
	case len(src) == 0:
		return dst[:0], nil
	case c.CompressionCodec() == format.Snappy:
		stated, _ = binary.Uvarint(src)
	case c.CompressionCodec() == format.Zstd && frame.Decode(src) == nil:
		stated = frame.FrameContentSize
	}
	if stated > uint64(len(dst)) {
		return nil, errors.New("a page claims more than it can hold")
	}
	return c.Codec.Decode(dst, src)
}
