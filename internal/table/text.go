package table

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"pluralrm/internal/seq"
)

// JSON is the type of an opaque column whose cells are compact JSON values,
// which need not be alike.
var JSON Type = jsonType{}

type jsonType struct{}

func (jsonType) String() string                            { return "JSON" }
func (jsonType) AppendJSON(dst []byte, cell string) []byte { return append(dst, cell...) }

// JSONs returns a column of such values, in which null and "" are null.
func JSONs(name string, values []string) Column {
	return Cells(name, JSON, values).WithNulls(seq.Map(values, func(v string) bool { return v == "" || v == "null" }))
}

// AppendJSON appends one row's value as JSON, in which an infinity is null.
func (c *Column) AppendJSON(dst []byte, row int) []byte {
	if c.IsNull(row) {
		return append(dst, "null"...)
	}
	switch c.Kind {
	case Float:
		return AppendNumber(dst, c.Floats[row], 64)
	case Int:
		return strconv.AppendInt(dst, c.Ints[row], 10)
	case Bool:
		return strconv.AppendBool(dst, c.Bools[row])
	case Text:
		return AppendString(dst, c.Texts[row])
	case Vector:
		dst = append(dst, '[')
		for i, v := range c.Vector(row) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendNumber(dst, float64(v), 32)
		}
		return append(dst, ']')
	default:
		return c.Type.AppendJSON(dst, c.Texts[row])
	}
}

// Text returns one row's value for a reader: text as it is, null as nothing
// and anything else as JSON. It also reports whether the value is text.
func (c *Column) Text(row int) (text string, isText bool) {
	switch {
	case c.IsNull(row):
		return "", false
	case c.Kind == Text:
		return c.Texts[row], true
	case c.Kind == Float && math.IsInf(c.Floats[row], 0):
		return strconv.FormatFloat(c.Floats[row], 'g', -1, 64), false
	}
	value := c.AppendJSON(make([]byte, 0, 32), row)
	switch {
	case string(value) == "null":
		return "", false
	case len(value) < 2 || value[0] != '"':
		return string(value), false
	case bytes.IndexByte(value, '\\') < 0 || json.Unmarshal(value, &text) != nil:
		return string(value[1 : len(value)-1]), true
	}
	return text, true
}

// AppendNumber appends the shortest JSON that reads back as the same float of
// that many bits. It always has a point or an exponent, so that no reader takes
// the column for integers.
func AppendNumber(dst []byte, v float64, bits int) []byte {
	size := math.Abs(v)
	switch {
	case !(size <= math.MaxFloat64):
		return append(dst, "null"...)
	case size != 0 && (size < 1e-5 || size >= 1e16):
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, v, 'f', -1, bits)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendString appends s as a JSON string. It escapes whatever a terminal would
// obey or a line reader would split at, and replaces invalid UTF-8.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range s {
		switch short := strings.IndexRune("\"\\\n\r\t", r); {
		case short >= 0:
			dst = append(dst, '\\', `"\nrt`[short])
		case isControl(r):
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// Objects writes rows as JSON objects.
type Objects struct{ keys [][]byte }

// NewObjects prepares for batches that have the names of cols.
func NewObjects(cols []Column) *Objects {
	return &Objects{seq.Map(cols, func(c Column) []byte { return append(AppendString(nil, c.Name), ':') })}
}

// Append appends one row's object.
func (o *Objects) Append(dst []byte, cols []Column, row int) []byte {
	dst = append(dst, '{')
	for i := range cols {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = cols[i].AppendJSON(append(dst, o.keys[i]...), row)
	}
	return append(dst, '}')
}
