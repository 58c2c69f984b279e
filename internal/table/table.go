// Package table holds the columns that commands write, free of any file
// format. A column shares the slices that it was made from.
package table

import (
	"math"
	"strconv"

	"pluralrm/internal/seq"
)

// Kind says which of a column's slices holds its values.
type Kind uint8

// The kinds of column.
const (
	Float  Kind = iota // Floats; NaN is null
	Int                // Ints
	Bool               // Bools
	Text               // Texts
	Vector             // Vectors, Width values to a row
	Opaque             // Texts, each a cell that only Type can read
)

// A Type gives meaning to the cells of an opaque column, which carries values
// of an input file's own type to the output.
type Type interface {
	// String names the type. Types of one name read each other's cells.
	String() string
	// AppendJSON appends a cell's value as JSON.
	AppendJSON(dst []byte, cell string) []byte
}

// A Column is a named run of values of one kind.
type Column struct {
	Name string
	Kind Kind

	Floats  []float64
	Ints    []int64
	Bools   []bool
	Texts   []string
	Vectors []float32
	Width   int
	Type    Type

	// Null marks the rows without a value. It may be nil.
	Null []bool
}

// Floats returns a column of numbers, in which NaN is null.
func Floats(name string, values []float64) Column {
	return Column{Name: name, Kind: Float, Floats: values}
}

// Ints returns a column of integers.
func Ints[T int | int32 | int64](name string, values []T) Column {
	ints, ok := any(values).([]int64)
	if !ok {
		ints = seq.Map(values, func(v T) int64 { return int64(v) })
	}
	return Column{Name: name, Kind: Int, Ints: ints}
}

// Bools returns a column of flags.
func Bools(name string, values []bool) Column {
	return Column{Name: name, Kind: Bool, Bools: values}
}

// Texts returns a column of text.
func Texts(name string, values []string) Column {
	return Column{Name: name, Kind: Text, Texts: values}
}

// OptionalTexts returns a column of text in which the empty string is null.
func OptionalTexts(name string, values []string) Column {
	return Texts(name, values).WithNulls(seq.Map(values, func(v string) bool { return v == "" }))
}

// IDs returns a column of ids: integers if integer is set and each id is one
// in its plain decimal form, and text otherwise.
func IDs(name string, ids []string, integer bool) Column {
	if !integer {
		return Texts(name, ids)
	}
	ints := make([]int64, len(ids))
	var buf [20]byte
	for i, id := range ids {
		n, err := strconv.ParseInt(id, 10, 64)
		if err != nil || string(strconv.AppendInt(buf[:0], n, 10)) != id {
			return Texts(name, ids)
		}
		ints[i] = n
	}
	return Ints(name, ints)
}

// Vectors returns a column with width values to a row. Width must be positive.
func Vectors(name string, values []float32, width int) Column {
	return Column{Name: name, Kind: Vector, Vectors: values, Width: width}
}

// Cells returns an opaque column.
func Cells(name string, typ Type, cells []string) Column {
	return Column{Name: name, Kind: Opaque, Type: typ, Texts: cells}
}

// WithNulls returns the column with the rows that null marks made null.
func (c Column) WithNulls(null []bool) Column {
	c.Null = null
	return c
}

// Len returns the number of rows.
func (c *Column) Len() int {
	switch c.Kind {
	case Float:
		return len(c.Floats)
	case Int:
		return len(c.Ints)
	case Bool:
		return len(c.Bools)
	case Vector:
		return len(c.Vectors) / max(c.Width, 1)
	default:
		return len(c.Texts)
	}
}

// IsNull reports whether a row has no value.
func (c *Column) IsNull(row int) bool {
	return c.Null != nil && c.Null[row] || c.Kind == Float && math.IsNaN(c.Floats[row])
}

// Vector returns one row of a vector column.
func (c *Column) Vector(row int) []float32 {
	return c.Vectors[row*c.Width : (row+1)*c.Width]
}

// Empty returns a column of the same name and type with no rows.
func (c *Column) Empty() Column {
	return Column{Name: c.Name, Kind: c.Kind, Width: c.Width, Type: c.Type}
}

// TypeName describes the column's type. Columns whose descriptions are equal
// can be joined.
func (c *Column) TypeName() string {
	switch c.Kind {
	case Vector:
		return "vector of " + strconv.Itoa(c.Width)
	case Opaque:
		return c.Type.String()
	default:
		return [...]string{Float: "number", Int: "integer", Bool: "boolean", Text: "text"}[c.Kind]
	}
}
