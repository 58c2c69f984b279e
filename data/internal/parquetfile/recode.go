package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"pluralrm/data/internal/cell"
)

// The encodings of version 2 of the format. The library lacks the last, and
// decodes the first wrongly unless a whole page is read at once.
const (
	deltaIntegers, deltaLengths, deltaPrefixes, byteStreamSplit = 5, 6, 7, 9
)

func needsRecoding(encoding int64) bool {
	return encoding >= deltaIntegers && encoding <= deltaPrefixes || encoding == byteStreamSplit
}

// plainPages hands the library such pages in the plain encoding.
type plainPages struct {
	file.PageReader
	column *schema.Column
	page   file.Page
	err    error
}

func (p *plainPages) Page() file.Page { return p.page }

func (p *plainPages) Err() error { return errors.Join(p.err, p.PageReader.Err()) }

func (p *plainPages) Next() bool {
	if p.err != nil || !p.PageReader.Next() {
		return false
	}
	if p.page = p.PageReader.Page(); !needsRecoding(int64(p.page.Encoding())) {
		return true
	}
	var buf *memory.Buffer
	switch page := p.page.(type) {
	case *file.DataPageV1:
		levels := 0
		for _, most := range []int16{p.column.MaxRepetitionLevel(), p.column.MaxDefinitionLevel()} {
			if most > 0 {
				levels += 4 + int(binary.LittleEndian.Uint32(page.Data()[levels:]))
			}
		}
		buf, p.err = p.recode(levels)
		p.page = file.NewDataPageV1(buf, page.NumValues(), parquet.Encodings.Plain,
			page.DefinitionLevelEncoding(), page.RepetitionLevelEncoding(), int32(buf.Len()))
	case *file.DataPageV2:
		definitions, repetitions := page.DefinitionLevelByteLen(), page.RepetitionLevelByteLen()
		buf, p.err = p.recode(int(definitions + repetitions))
		p.page = file.NewDataPageV2(buf, page.NumValues(), page.NumNulls(), page.NumRows(), parquet.Encodings.Plain,
			definitions, repetitions, int32(buf.Len()), false)
	}
	return p.err == nil
}

// recode returns the current page's levels, followed by its plain values.
func (p *plainPages) recode(levels int) (*memory.Buffer, error) {
	content := p.page.Data()
	width := p.column.PhysicalType().ByteSize()
	switch p.column.PhysicalType() {
	case parquet.Types.FixedLenByteArray:
		width = p.column.TypeLength()
	case parquet.Types.ByteArray:
		width = 0
	}
	out, err := plain(content[:levels:levels], content[levels:], int(p.page.Encoding()), width, int(p.page.NumValues()))
	return memory.NewBufferBytes(out), err
}

var errPage = errors.New("a page cannot be decoded")

// plain appends at most most values in the plain encoding. Width is 0 for
// values of any length.
func plain(out, src []byte, encoding, width, most int) ([]byte, error) {
	switch {
	case len(src) == 0: // every value is null
		return out, nil
	case encoding == byteStreamSplit && width > 0:
		start, n := len(out), len(src)/width
		out = append(out, make([]byte, n*width)...)
		for k := range width {
			for i, b := range src[k*n:][:n] {
				out[start+i*width+k] = b
			}
		}
		return out, nil
	case encoding == deltaIntegers && (width == 4 || width == 8):
		values, _, err := deltas(src, most)
		for _, v := range values {
			out = binary.LittleEndian.AppendUint64(out, uint64(v))[:len(out)+width]
		}
		return out, err
	case encoding == deltaLengths || encoding == deltaPrefixes:
		return plainBytes(out, src, encoding == deltaPrefixes, width == 0, most)
	}
	return out, fmt.Errorf("encoding %d does not fit the column's type", encoding)
}

func plainBytes(out, src []byte, prefixed, withLength bool, most int) (_ []byte, err error) {
	var prefixes []int64
	if prefixed {
		if prefixes, src, err = deltas(src, most); err != nil {
			return out, err
		}
	}
	lengths, src, err := deltas(src, most)
	if err != nil || prefixed && len(prefixes) != len(lengths) {
		return out, errPage
	}
	var previous []byte
	for i, length := range lengths {
		shared, own := 0, int(int32(length))
		if prefixed {
			shared = int(int32(prefixes[i]))
		}
		if shared < 0 || shared > len(previous) || own < 0 || own > len(src) || len(out) > cell.MaxPiece {
			return out, errPage
		}
		if withLength {
			out = binary.LittleEndian.AppendUint32(out, uint32(shared+own))
		}
		out, src = append(append(out, previous[:shared]...), src[:own]...), src[own:]
		previous = out[len(out)-shared-own:]
	}
	return out, nil
}

// deltas decodes DELTA_BINARY_PACKED: a first value, then blocks of a least
// difference and of miniblocks that hold the rest in a few bits each.
func deltas(src []byte, most int) (values []int64, rest []byte, err error) {
	varint := func() uint64 {
		n, size := binary.Uvarint(src)
		if src = src[max(size, 0):]; size <= 0 {
			err = errPage
		}
		return n
	}
	zigzag := func() int64 { n := varint(); return int64(n>>1) ^ -int64(n&1) }
	blockSize, miniblocks, count, value := varint(), varint(), varint(), zigzag()
	if err != nil || miniblocks == 0 || miniblocks > blockSize || blockSize > 1<<24 || count > uint64(min(most, cell.MaxPiece/8)) {
		return nil, nil, errPage
	}
	perMiniblock := int(blockSize / miniblocks)
	values = append(values, value)
	for len(values) < int(count) {
		least := zigzag()
		if err != nil || uint64(len(src)) < miniblocks {
			return nil, nil, errPage
		}
		widths := src[:miniblocks]
		src = src[miniblocks:]
		for _, width := range widths {
			n, size := min(perMiniblock, int(count)-len(values)), (perMiniblock*int(width)+7)/8
			if n == 0 {
				break
			}
			if width > 64 || (n*int(width)+7)/8 > len(src) {
				return nil, nil, errPage
			}
			for i := range n {
				value += least + int64(bitsAt(src, i*int(width), int(width)))
				values = append(values, value)
			}
			src = src[min(size, len(src)):]
		}
	}
	return values[:count], src, nil
}

// bitsAt returns width bits from a bit offset on, lowest first.
func bitsAt(src []byte, offset, width int) (bits uint64) {
	for done := 0; done < width; {
		shift := (offset + done) % 8
		bits |= uint64(src[(offset+done)/8]>>shift) << done
		done += 8 - shift
	}
	return bits & (1<<width - 1)
}
