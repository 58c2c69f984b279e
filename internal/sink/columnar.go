package sink

import (
	"cmp"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// A block, which is a record batch or a row group, ends at whichever of these
// it reaches first.
const (
	blockRows  = 1 << 16
	blockBytes = 8 << 20
)

// A recordWriter takes the blocks of a file.
type recordWriter interface {
	Write(arrow.Record) error
	Close() error
}

// columnar gathers rows into blocks for Arrow or Parquet. The first block
// settles each column's type.
type columnar struct {
	Options
	w           tracked
	out         recordWriter
	schema      *arrow.Schema
	block       []table.Column
	rows, bytes int
}

func (c *columnar) Write(cols []table.Column) error {
	cols = slices.Clone(cols)
	matched := false
	for row := range cols[0].Len() {
		if !matched {
			if err := c.match(cols); err != nil {
				return err
			}
			matched = true
		}
		for i := range cols {
			c.block[i].Append(&cols[i], row)
			c.bytes += cols[i].Size(row)
		}
		if c.rows++; c.rows == blockRows || c.bytes >= blockBytes {
			if err := c.flush(); err != nil {
				return err
			}
			matched = false
		}
	}
	if c.block == nil {
		return c.match(cols)
	}
	return nil
}

// match gives cols and the block the same types. Until the first block is
// written, columns that differ meet in JSON, which holds any value.
func (c *columnar) match(cols []table.Column) (err error) {
	if c.out == nil && c.rows == 0 {
		c.block = seq.Of(len(cols), func(i int) table.Column { return cols[i].Empty() })
	}
	for i := range cols {
		switch held := &c.block[i]; {
		case cols[i].TypeName() == held.TypeName():
		case allNull(&cols[i]) || c.out != nil:
			if cols[i], err = convert(&cols[i], held); err != nil {
				return err
			}
		case allNull(held):
			if *held, err = convert(held, &cols[i]); err != nil {
				return err
			}
		default:
			*held, cols[i] = asJSON(held), asJSON(&cols[i])
		}
	}
	return nil
}

func (c *columnar) start() (err error) {
	fields := make([]arrow.Field, len(c.block))
	for i := range c.block {
		if c.block[i].Type == table.JSON {
			like := narrowest(&c.block[i])
			if c.block[i], err = convert(&c.block[i], &like); err != nil {
				return err
			}
		}
		typ := arrowTypeOf(&c.block[i])
		if c.Format == Parquet {
			typ = parquetType(typ)
		}
		fields[i] = arrow.Field{Name: c.block[i].Name, Type: typ, Nullable: true}
	}
	metadata := arrow.MetadataFrom(c.Metadata) // in the order of its keys
	c.schema = arrow.NewSchema(fields, &metadata)
	switch c.Format {
	case Parquet:
		c.out, err = newParquetWriter(&c.w, c.schema)
	case Arrow:
		c.out, err = ipc.NewFileWriter(&c.w, ipc.WithSchema(c.schema))
	default:
		c.out = ipc.NewWriter(&c.w, ipc.WithSchema(c.schema))
	}
	return err
}

func arrowTypeOf(c *table.Column) arrow.DataType {
	switch c.Kind {
	case table.Float:
		return arrow.PrimitiveTypes.Float64
	case table.Int:
		return arrow.PrimitiveTypes.Int64
	case table.Bool:
		return arrow.FixedWidthTypes.Boolean
	case table.Vector:
		return arrow.FixedSizeListOf(int32(max(c.Width, 1)), arrow.PrimitiveTypes.Float32)
	}
	if kept, ok := c.Type.(arrowType); ok {
		return kept.typ
	}
	return arrow.BinaryTypes.String
}

func (c *columnar) flush() (err error) {
	defer func() { // the library panics at values that only a damaged input holds, such as a map's null key
		if p := recover(); p != nil {
			err = fault.Badf("a column of the input cannot be written in this format (%v); leave it out, or write .jsonl", p)
		}
	}()
	if c.out == nil {
		if err := c.start(); err != nil {
			return err
		}
	}
	if c.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(c.block))
	for i := range c.block {
		b := newBuilder(c.schema.Field(i).Type)
		b.addColumn(&c.block[i])
		// The record is written before the next block fills the same memory.
		vectors := c.block[i].Vectors[:0]
		arrays[i], c.block[i] = b.array(), c.block[i].Empty()
		c.block[i].Vectors = vectors
	}
	record := array.NewRecord(c.schema, arrays, int64(c.rows))
	defer record.Release()
	c.rows, c.bytes = 0, 0
	err = c.out.Write(record)
	return cmp.Or(err, c.w.err)
}

func (c *columnar) Close() error {
	if err := c.flush(); err != nil {
		return err
	}
	err := c.out.Close()
	return cmp.Or(err, c.w.err)
}

// A tracked writer knows its position, which the Arrow file writer asks for
// with Seek. It also keeps the first error away from the libraries, which
// panic at some and hide the cause of others.
type tracked struct {
	w        io.Writer
	position int64
	err      error
}

func (t *tracked) Write(p []byte) (int, error) {
	if t.err == nil {
		_, t.err = t.w.Write(p)
	}
	t.position += int64(len(p))
	return len(p), nil
}

func (t *tracked) Seek(int64, int) (int64, error) { return t.position, nil }
