package cell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// ErrElided is the error for an array that was printed, not saved.
var ErrElided = errors.New(`the list was cut with "..." when it was saved, so its values are lost; save as Parquet, or call .tolist() on each array first`)

// Parse reads a value as JSON, Python, NumPy, R or PostgreSQL print it:
// [1, null], (1, None), [1. nan], array([1, 2], dtype=int8), c(1, NA), {1,2},
// {'a': 1}. A word without quotes is text.
func Parse(s string) Value {
	p := parser{s: s}
	v := p.value("")
	if p.space(); p.err == nil && p.i < len(s) {
		p.fail("text follows its end")
	}
	if p.err != nil {
		return Value{Kind: Invalid, S: p.err.Error()}
	}
	return v
}

// Bracketed reports whether s starts as a list or a record does.
func Bracketed(s string) bool {
	s = strings.TrimSpace(s)
	return s != "" && (strings.IndexByte("[({", s[0]) >= 0 || callName(s) != "")
}

// ParseList reads a list with or without its brackets. Without them, items
// stand between semicolons, bars or commas, or else, if spaces is set, spaces.
func ParseList(s string, spaces bool) Value {
	switch {
	case Bracketed(s):
		return Parse(s)
	case !spaces && !strings.ContainsAny(s, ",;|"):
		return Value{Kind: List, Items: []Value{TextValue(s)}}
	}
	// Without brackets this is no language's literal, so None is a word.
	p := parser{s: "[" + s + "]", plain: true}
	v := p.value("")
	if p.err != nil || p.i < len(p.s) {
		return Invalidf("cannot read %s as a list; write it as [1, 2, 3]", Quote(s))
	}
	return v
}

// TextVector is [Value.Vector] for a list written as text.
func TextVector(dst []float32, s string) (out []float32, parts int, err error) {
	if out, ok := flatVector(dst, s); ok {
		return out, 1, nil
	}
	if strings.TrimSpace(s) == "" {
		return dst, 0, ErrNoVector
	}
	if x, err := (Style{}).Number(s); err == nil {
		return append(dst, float32(x)), 1, nil
	}
	v := ParseList(s, true)
	if v.Kind == Text {
		v = Invalidf("%s is not a list of numbers", Quote(s))
	}
	out, parts, err = v.Vector(dst)
	if first, _ := utf8.DecodeRuneInString(s); err != nil && unicode.IsLetter(first) && !Bracketed(s) {
		err = fmt.Errorf("%s is text, not an embedding; pluralrm embed makes embeddings from text", Quote(s))
	}
	return out, parts, err
}

// flatVector is the quick path for the usual "[1.5, 2.5]".
func flatVector(dst []float32, s string) ([]float32, bool) {
	if len(s) < 3 || s[0] != '[' || s[len(s)-1] != ']' {
		return nil, false
	}
	for word := range strings.SplitSeq(s[1:len(s)-1], ",") {
		x, ok := plainNumber(strings.TrimSpace(word))
		if !ok {
			return nil, false
		}
		dst = append(dst, float32(x))
	}
	return dst, true
}

type parser struct {
	s     string
	i     int
	depth int
	plain bool
	err   error
}

func (p *parser) fail(why string) Value {
	if p.err == nil {
		p.err = fmt.Errorf("cannot read %s: %s", Quote(p.s), why)
	}
	p.i = len(p.s)
	return Value{}
}

const blanks = " \t\r\n"

func (p *parser) space() {
	for p.i < len(p.s) && strings.IndexByte(blanks, p.s[p.i]) >= 0 {
		p.i++
	}
}

// take skips c, and the space before it, if it comes next.
func (p *parser) take(c byte) bool {
	if p.space(); p.i < len(p.s) && p.s[p.i] == c {
		p.i++
		return true
	}
	return false
}

// value reads one value. A bare word ends at any byte of stops.
func (p *parser) value(stops string) Value {
	if p.space(); p.i == len(p.s) {
		return p.fail("it ends early")
	}
	if p.depth++; p.depth > MaxDepth {
		return p.fail("it is nested too deeply")
	}
	defer func() { p.depth-- }()
	switch c := p.s[p.i]; c {
	case '[':
		return p.list(']')
	case '(':
		return p.list(')')
	case '{':
		return p.list('}')
	case '"', '\'':
		text, n, ok := Unquote(p.s[p.i:])
		if !ok {
			return p.fail("a quote is not closed")
		}
		p.i += n
		return TextValue(text)
	}
	if name := callName(p.s[p.i:]); name != "" {
		p.i += len(name)
		args := p.list(')')
		if name == "c" || len(args.Items) == 0 {
			return args
		}
		return args.Items[0]
	}
	start := p.i
	for p.i < len(p.s) && strings.IndexByte(stops, p.s[p.i]) < 0 {
		p.i++
	}
	return p.word(strings.TrimSpace(p.s[start:p.i]))
}

// callName returns the name of the constructor with which s starts, or "".
func callName(s string) string {
	name, _, found := strings.Cut(s[:min(len(s), 16)], "(")
	if found && (name == "c" || name == "array" || name == "tensor" || strings.HasPrefix(name, "np.") && !strings.ContainsAny(name, ", ")) {
		return name
	}
	return ""
}

func (p *parser) word(s string) Value {
	if s == "..." || s == "…" {
		p.err, p.i = ErrElided, len(p.s)
		return Value{}
	}
	if p.plain {
		return TextValue(s)
	}
	switch s {
	case "", "null", "NULL", "None", "<NA>":
		return Value{}
	case "true", "True":
		return Value{Kind: Bool, N: 1}
	case "false", "False":
		return Value{Kind: Bool}
	}
	if digits := strings.TrimPrefix(s, "-"); allDigits(digits) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil || len(digits) > 1 && digits[0] == '0' {
			return TextValue(s) // an id, which a number would not keep
		}
		return Value{Kind: Int, N: n}
	}
	if x, ok := plainNumber(s); ok {
		return Value{Kind: Float, F: x}
	}
	return TextValue(s)
}

// list reads from an opening bracket to end. Braces hold a record if their
// first item is followed by a colon.
func (p *parser) list(end byte) Value {
	p.i++
	separator, colon := p.survey()
	stops := string([]byte{separator, end})
	if separator == ' ' {
		stops += blanks
	}
	v := Value{Kind: List}
	if end == '}' && colon {
		v.Kind = Record
	}
	for !p.take(end) {
		var name string
		if v.Kind == Record {
			if name = p.value(":").String(); !p.take(':') {
				return p.fail("a name has no value")
			}
			stops = ",}"
		}
		item := p.value(stops)
		if p.err != nil {
			return Value{}
		}
		item.Name = name
		v.Items = append(v.Items, item)
		if p.take(end) {
			break
		}
		if separator != ' ' && !p.take(separator) {
			return p.fail("a separator or a closing bracket is missing")
		}
	}
	return v
}

// survey looks through the list that starts here for what separates its items,
// and for a colon among them.
func (p *parser) survey() (separator byte, colon bool) {
	separator = ' '
	for i, depth := p.i, 0; i < len(p.s) && depth >= 0; i++ {
		switch c := p.s[i]; c {
		case '"', '\'':
			if strings.IndexByte("[({,;|:"+blanks, p.s[i-1]) >= 0 { // not an apostrophe
				n, _ := QuotedLen(p.s[i:])
				i += n - 1
			}
		case '[', '(', '{':
			depth++
		case ']', ')', '}':
			depth--
		case ':':
			colon = colon || depth == 0
		case ',', ';', '|':
			// Commas yield to the others, between which they are decimal.
			if depth == 0 && (separator == ' ' || separator == ',') {
				separator = c
			}
		}
	}
	return separator, colon
}

// QuotedLen returns the length of the quoted string with which s starts, or of
// all s if the quote is not closed.
func QuotedLen(s string) (n int, closed bool) {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i + 1, true
		}
	}
	return len(s), false
}

// Unquote reads the JSON or Python string with which s starts, and returns its
// text and the bytes that it took.
func Unquote(s string) (text string, n int, ok bool) {
	if n, ok = QuotedLen(s); !ok {
		return "", n, false
	}
	s = s[1 : n-1]
	var out []byte
	for {
		before, after, found := strings.Cut(s, `\`)
		if !found && out == nil {
			return strings.Clone(s), n, true
		}
		if out = append(out, before...); !found {
			return string(out), n, true
		}
		r, size := escape(after)
		if s = after[size:]; utf16.IsSurrogate(r) && strings.HasPrefix(s, `\u`) {
			if low, size := escape(s[1:]); utf16.DecodeRune(r, low) != utf8.RuneError {
				r, s = utf16.DecodeRune(r, low), s[1+size:]
			}
		}
		out = utf8.AppendRune(out, r)
	}
}

// escape reads what follows a backslash. An unknown escape stands for itself.
func escape(s string) (r rune, size int) {
	if s == "" {
		return '\\', 0
	}
	if k := strings.IndexByte(`"'\/bfnrt`, s[0]); k >= 0 {
		return rune("\"'\\/\b\f\n\r\t"[k]), 1
	}
	if k := strings.IndexByte("xuU", s[0]); k >= 0 && len(s) > 2<<k {
		if n, err := strconv.ParseUint(s[1:1+2<<k], 16, 31); err == nil {
			return rune(n), 1 + 2<<k
		}
	}
	return '\\', 0
}
