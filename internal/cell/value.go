// Package cell holds the content of a table's cell: a number, text, a list or a
// record. It reads them from text as people and programs write them.
package cell

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"pluralrm/internal/seq"
)

// MaxDepth is the deepest that lists and records may lie within each other.
const MaxDepth = 32

// Kind says what a Value holds.
type Kind uint8

// The kinds of value.
const (
	Null    Kind = iota
	Int          // N
	Float        // F
	Bool         // N, 0 or 1
	Text         // S
	List         // Items
	Record       // Items, each with its Name
	Invalid      // S says why the cell cannot be read
)

// Value is the content of a cell.
type Value struct {
	Kind  Kind
	Date  bool // the Text is the number by which a spreadsheet holds a date
	N     int64
	F     float64
	S     string
	Name  string
	Items []Value
}

// TextValue returns a Value of text.
func TextValue(s string) Value { return Value{Kind: Text, S: s} }

// Invalidf returns the Value of a cell that cannot be read.
func Invalidf(format string, args ...any) Value {
	return Value{Kind: Invalid, S: fmt.Sprintf(format, args...)}
}

// Gaps lists how tools and people write that a score is missing. None of it
// applies to other columns, where None is a religion and NA a country.
var Gaps = []string{
	"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "#null!", "none", "nil", `\n`,
	"-", "--", "\u2013", "\u2014", ".", "?",
}

// IsGap reports whether text is one of Gaps, whatever its letter case.
func IsGap(text string) bool { return slices.Contains(Gaps, strings.ToLower(strings.TrimSpace(text))) }

// Number returns v's number, however it is written. It is NaN for a gap, and with an error.
func (v Value) Number(style Style) (float64, error) {
	switch {
	case v.Kind == Int:
		return float64(v.N), nil
	case v.Kind == Float:
		return v.F, nil
	case IsGap(v.String()):
		return math.NaN(), nil
	}
	x, err := style.Number(v.String())
	if errors.Is(err, ErrNotNumber) {
		err = fmt.Errorf("%s is not a number; write it plainly, or leave a gap empty", Quote(v.String()))
	}
	if err != nil {
		return math.NaN(), err
	}
	return x, nil
}

// Absent reports whether v is null, NaN or blank.
func (v Value) Absent() bool {
	return v.Kind == Null || v.Kind == Float && math.IsNaN(v.F) || v.Kind == Text && strings.TrimSpace(v.S) == ""
}

// Nested reports whether v is a list or a record.
func (v Value) Nested() bool { return v.Kind == List || v.Kind == Record }

// String returns text as it is, null and NaN as "", and the rest as JSON would.
func (v Value) String() string {
	switch {
	case v.Kind == Text || v.Kind == Invalid:
		return v.S
	case v.Absent():
		return ""
	case v.Kind == Int:
		return strconv.FormatInt(v.N, 10)
	case v.Kind == Bool:
		return strconv.FormatBool(v.N != 0)
	case v.Kind == Float && math.Abs(v.F) < 1e21:
		return strconv.FormatFloat(v.F, 'f', -1, 64)
	case v.Kind == Float:
		return strconv.FormatFloat(v.F, 'g', -1, 64)
	}
	return string(v.AppendJSON(nil))
}

// AppendJSON appends v as valid JSON, in which NaN and infinities are null.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.Kind == Text:
		return appendQuoted(dst, v.S)
	case v.Kind == Invalid || v.Absent() || math.IsInf(v.F, 0):
		return append(dst, "null"...)
	case v.Kind != List && v.Kind != Record:
		return append(dst, v.String()...)
	}
	brackets := "[]"
	if v.Kind == Record {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, item := range v.Items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind == Record {
			dst = append(appendQuoted(dst, item.Name), ':')
		}
		dst = item.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}

func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, string(r)...)
		}
	}
	return append(dst, '"')
}

// Quote returns text for an error message: quoted, and cut if it is long.
func Quote(s string) string {
	const most = 60
	if len(s) > most {
		return strconv.Quote(strings.ToValidUTF8(s[:most], "")) + "…"
	}
	return strconv.Quote(s)
}

// ErrNoVector is the error for an empty cell where an embedding should be.
var ErrNoVector = errors.New("the embedding is missing")

// Vector appends v's numbers to dst. They form parts vectors of equal length: 1 for a flat list.
func (v Value) Vector(dst []float32) (out []float32, parts int, err error) {
	switch {
	case v.Absent():
		return dst, 0, ErrNoVector
	case v.Kind == Text:
		return TextVector(dst, v.S)
	case v.Kind == Record && len(v.Items) == 2 && v.Items[0].Name == "data" && v.Items[1].Name == "shape":
		// Arrow's variable-shape tensor.
		shape := seq.Map(v.Items[1].Items, func(n Value) int { return int(n.N) })
		out, _, err = v.Items[0].Vector(dst)
		return out, Parts(shape), err
	case v.Kind != List:
		x, err := v.element(0)
		return append(dst, x), 1, err
	case len(v.Items) > 0 && v.Items[0].Kind == List:
		return nestedVector(dst, v.Items)
	}
	for i, item := range v.Items {
		x, err := item.element(i)
		if err != nil {
			return dst, 0, err
		}
		dst = append(dst, x)
	}
	return dst, 1, nil
}

func nestedVector(dst []float32, rows []Value) (out []float32, parts int, err error) {
	width := 0
	for i, row := range rows {
		before := len(dst)
		var inner int
		if dst, inner, err = row.Vector(dst); err != nil {
			return dst, 0, err
		}
		if i > 0 && len(dst)-before != width {
			return dst, 0, errors.New("the lists within the embedding differ in length")
		}
		width, parts = len(dst)-before, parts+inner
	}
	if width == 1 {
		parts = 1 // a column vector
	}
	return dst, parts, nil
}

func (v Value) element(i int) (float32, error) {
	switch v.Kind {
	case Float:
		return float32(v.F), nil
	case Int:
		return float32(v.N), nil
	case Null:
		return 0, fmt.Errorf("value %d of the embedding is null", i+1)
	case Invalid:
		return 0, errors.New(v.S)
	}
	if x, err := (Style{}).Number(v.S); v.Kind == Text && err == nil {
		return float32(x), nil
	}
	return 0, fmt.Errorf("value %d of the embedding is %s, not a number", i+1, Quote(v.String()))
}

// Parts returns how many vectors a tensor of the given shape holds. Axes of
// length 1 do not count.
func Parts(shape []int) int {
	shape = slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
	parts := 1
	for _, n := range shape[:max(len(shape)-1, 0)] {
		parts *= n
	}
	return parts
}

// Fold returns the spelling under which column names are compared: "Prompt ID",
// "promptId" and "prompt_id" are one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}
