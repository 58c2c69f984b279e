package parquetfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go"

	"pluralrm/data/internal/cell"
)

// leaf reads one column of values with its levels, some rows at a time.
type leaf struct {
	column  *parquet.Column
	typ     arrow.DataType
	convert func(dst, raw []byte) []byte // nil where Arrow's bytes are Parquet's

	pages       parquet.Pages
	empty       []bool // of the pages to come
	page        parquet.Page
	entry, used int // the page's levels and values that have been read

	// What the last read gave. Nulls have levels and no value.
	reps, defs, data []byte
	ends             []int32 // of the values in data, if they differ in length
	count            int
}

func (l *leaf) start(chunk parquet.ColumnChunk, empty []bool) {
	if l.pages != nil {
		parquet.Release(l.page)
		_ = l.pages.Close() // it only returns buffers
	}
	l.pages, l.page, l.empty = chunk.Pages(), nil, empty
}

// nextPage returns nil for a page without values. The library reads past such a
// page, and then panics if it has no levels either.
func (l *leaf) nextPage() (parquet.Page, error) {
	if len(l.empty) == 0 {
		return nil, io.EOF
	} else if l.empty[0] {
		defer func() { _ = recover() }()
	}
	l.empty = l.empty[1:]
	return l.pages.ReadPage()
}

// read takes entries up to the start of the row after the last, which may lie
// in a later page.
func (l *leaf) read(rows int) (err error) {
	l.reps, l.defs, l.data, l.ends, l.count = l.reps[:0], l.defs[:0], l.data[:0], append(l.ends[:0], 0), 0
	for rows > 0 || l.column.MaxRepetitionLevel() > 0 {
		if l.page == nil || l.entry == int(l.page.NumValues()) {
			parquet.Release(l.page)
			l.entry, l.used = 0, 0
			if l.page, err = l.nextPage(); errors.Is(err, io.EOF) && rows == 0 {
				return nil
			} else if err != nil {
				return err
			}
			continue
		}
		n := int(l.page.NumValues()) - l.entry
		if l.column.MaxRepetitionLevel() == 0 {
			n = min(n, rows)
			rows, l.reps = rows-n, append(l.reps, make([]byte, n)...)
		} else {
			reps := l.page.RepetitionLevels()[l.entry:]
			if n, rows = span(reps, rows); n == 0 {
				return nil
			}
			l.reps = append(l.reps, reps[:n]...)
		}
		if l.column.MaxDefinitionLevel() == 0 {
			l.defs = append(l.defs, make([]byte, n)...)
		} else {
			l.defs = append(l.defs, l.page.DefinitionLevels()[l.entry:][:n]...)
		}
		l.entry += n
		if l.take(bytes.Count(l.defs[len(l.defs)-n:], []byte{byte(l.column.MaxDefinitionLevel())})); len(l.data)+len(l.defs) > cell.MaxPiece {
			return errors.New("a few rows hold too much")
		}
	}
	return nil
}

// span returns how many entries belong to the next rows, and how many of those
// rows are yet to start.
func span(reps []byte, rows int) (n, left int) {
	for ; ; rows-- {
		next := bytes.IndexByte(reps[n:], 0)
		if next < 0 {
			return len(reps), rows
		} else if rows == 0 {
			return n + next, 0
		}
		n += next + 1
	}
}

// take appends the page's next n values to data.
func (l *leaf) take(n int) {
	from := l.used
	if l.used, l.count = from+n, l.count+n; n == 0 || l.typ.ID() == arrow.NULL {
		return
	}
	values, indices := l.page.Data(), []int32(nil)
	if dictionary := l.page.Dictionary(); dictionary != nil {
		indices, values = values.Int32(), dictionary.Page().Data()
	}
	src, offsets := values.Data()
	kind, width := l.column.Type().Kind(), physicalWidth(l.column)
	if indices == nil && l.convert == nil && width > 0 {
		l.data = append(l.data, src[from*width:l.used*width]...)
		return
	}
	_, anyLength := l.typ.(arrow.BinaryDataType)
	for k := from; k < l.used && len(l.data) <= cell.MaxPiece; k++ {
		at := k
		if indices != nil {
			at = int(indices[k])
		}
		var raw []byte
		switch kind {
		case parquet.Boolean:
			raw = []byte{src[at/8] >> (at % 8) & 1}
		case parquet.ByteArray:
			raw = src[offsets[at]:offsets[at+1]]
		default:
			raw = src[at*width:][:width]
		}
		if l.convert == nil {
			l.data = append(l.data, raw...)
		} else {
			l.data = l.convert(l.data, raw)
		}
		if anyLength {
			l.ends = append(l.ends, int32(len(l.data)))
		}
	}
}

// array spreads the values over the slots that valid marks, or over all if it
// is nil. It holds until the next read.
func (l *leaf) array(length int, valid []byte) arrow.ArrayData {
	if l.typ.ID() == arrow.NULL {
		return array.NewData(l.typ, length, []*memory.Buffer{nil}, nil, length, 0)
	}
	fixed, isFixed := l.typ.(arrow.FixedWidthDataType)
	data, ends := l.data, l.ends
	if l.count < length || l.typ.ID() == arrow.BOOL {
		width := 0
		if ends = make([]int32, length+1); isFixed {
			width = (fixed.BitWidth() + 7) / 8
			data = make([]byte, length*width)
		}
		for slot, k := 0, 0; slot < length; slot++ {
			if valid == nil || bitutil.BitIsSet(valid, slot) {
				if k++; l.typ.ID() == arrow.BOOL {
					bitutil.SetBitTo(data, slot, l.data[k-1] != 0)
				} else {
					copy(data[slot*width:], l.data[(k-1)*width:k*width])
				}
			}
			if !isFixed {
				ends[slot+1] = l.ends[k]
			}
		}
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(ends)), memory.NewBufferBytes(data)}
	if l.count < length {
		buffers[0] = memory.NewBufferBytes(valid)
	}
	if isFixed {
		buffers = []*memory.Buffer{buffers[0], buffers[2]}
	}
	return array.NewData(l.typ, length, buffers, nil, length-l.count, 0)
}
