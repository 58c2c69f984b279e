package parquetfile

import (
	"bytes"
	"errors"
	"io"

	"pluralrm/data/internal/tabular"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
)

// leaf reads one column of values with its levels, some rows at a time.
type leaf struct {
	column  *parquet.Column
	typ     arrow.DataType
	size    int                          // in bytes of a value of that type, or 0 if they differ
	convert func(dst, raw []byte) []byte // nil where Arrow's bytes are Parquet's

	pages                   parquet.Pages
	empty                   []bool // of the pages to come
	page                    parquet.Page
	pageEntries, pageValues int // that have been read

	// What the last read gave. Nulls have levels and no value.
	reps, defs, data []byte
	ends             []int32 // of the values in data, if they differ in length
	count            int
	entry, value     int // the next of those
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
	l.entry, l.value = 0, 0
	for rows > 0 || l.column.MaxRepetitionLevel() > 0 {
		if l.page == nil || l.pageEntries == int(l.page.NumValues()) {
			parquet.Release(l.page)
			l.pageEntries, l.pageValues = 0, 0
			if l.page, err = l.nextPage(); errors.Is(err, io.EOF) && rows == 0 {
				return nil
			} else if err != nil {
				return err
			}
			continue
		}
		n := int(l.page.NumValues()) - l.pageEntries
		if l.column.MaxRepetitionLevel() == 0 {
			n = min(n, rows)
			rows, l.reps = rows-n, append(l.reps, make([]byte, n)...)
		} else {
			reps := l.page.RepetitionLevels()[l.pageEntries:]
			if n, rows = span(reps, rows); n == 0 {
				return nil
			}
			l.reps = append(l.reps, reps[:n]...)
		}
		if l.column.MaxDefinitionLevel() == 0 {
			l.defs = append(l.defs, make([]byte, n)...)
		} else {
			l.defs = append(l.defs, l.page.DefinitionLevels()[l.pageEntries:][:n]...)
		}
		l.pageEntries += n
		if l.take(bytes.Count(l.defs[len(l.defs)-n:], []byte{byte(l.column.MaxDefinitionLevel())})); len(l.data)+len(l.defs) > tabular.MaxPiece {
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
	from := l.pageValues
	if l.pageValues, l.count = from+n, l.count+n; n == 0 || l.typ.ID() == arrow.NULL {
		return
	}
	values, indices := l.page.Data(), []int32(nil)
	if dictionary := l.page.Dictionary(); dictionary != nil {
		indices, values = values.Int32(), dictionary.Page().Data()
	}
	src, offsets := values.Data()
	kind, width := l.column.Type().Kind(), physicalWidth(l.column)
	if indices == nil && l.convert == nil && l.size > 0 && width > 0 {
		l.data = append(l.data, src[from*width:l.pageValues*width]...)
		return
	}
	for k := from; k < l.pageValues && len(l.data) <= tabular.MaxPiece; k++ {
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
		if l.size == 0 {
			l.ends = append(l.ends, int32(len(l.data)))
		}
	}
}

// next returns the bytes of the next entry, which is not null.
func (l *leaf) next() []byte {
	if l.entry, l.value = l.entry+1, l.value+1; l.size == 0 {
		return l.data[l.ends[l.value-1]:l.ends[l.value]]
	}
	return l.data[:len(l.data):len(l.data)][(l.value-1)*l.size : l.value*l.size]
}
