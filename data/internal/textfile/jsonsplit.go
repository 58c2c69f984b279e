package textfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
)

var errOpenObject = errors.New("the JSON object is not closed; the file may be cut short")

// splitObject cuts the text of one object into its members. With an error, it
// returns those before the fault.
func splitObject(text string) ([]member, error) {
	skip := func(s string) string { return strings.TrimLeft(s, " \t\r\n") }
	unexpected := func(s string) error {
		if s == "" {
			return errOpenObject
		}
		return fmt.Errorf("the JSON is malformed at %s", cell.Quote(s))
	}
	s, ok := strings.CutPrefix(strings.Trim(text, jsonSpace), "{")
	if !ok {
		return nil, fmt.Errorf("%s is not a JSON object", cell.Quote(s))
	}
	var members []member
	for s = skip(s); !strings.HasPrefix(s, "}"); {
		if s == "" || s[0] != '"' && s[0] != '\'' {
			return members, unexpected(s)
		}
		name, n, _ := cell.Unquote(s)
		if s, ok = strings.CutPrefix(skip(s[n:]), ":"); !ok {
			return members, unexpected(s)
		}
		s = skip(s)
		if n = valueLen(s); n == 0 {
			return members, unexpected(s)
		}
		members = append(members, member{name, s[:n]})
		if s, ok = strings.CutPrefix(skip(s[n:]), ","); !ok && !strings.HasPrefix(s, "}") {
			return members, unexpected(s)
		}
		s = skip(s)
	}
	if s = skip(s[1:]); s != "" && s != "," {
		return members, unexpected(s)
	}
	return members, nil
}

// valueLen returns the length of the value with which s starts, or of all s if
// the value does not end.
func valueLen(s string) int {
	if s == "" {
		return 0
	}
	if s[0] == '"' || s[0] == '\'' {
		n, _ := cell.QuotedLen(s)
		return n
	}
	if s[0] != '[' && s[0] != '{' {
		if n := strings.IndexAny(s, ",}] \t\r\n"); n >= 0 {
			return n
		}
		return len(s)
	}
	for i, depth := 0, 0; ; i++ {
		k := nextMark(s[i:])
		if k < 0 {
			return len(s)
		}
		switch i += k; s[i] {
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return i + 1
			}
		default:
			n, _ := cell.QuotedLen(s[i:])
			i += n - 1
		}
	}
}

// nextMark finds the first bracket, brace or quote. Over an embedding's numbers,
// a search for each in turn is several times as fast as strings.IndexAny.
func nextMark(s string) int {
	const marks, near, window = `"]}[{'`, 32, 1024
	if at := strings.IndexAny(s[:min(len(s), near)], marks); at >= 0 {
		return at
	}
	for start := near; start < len(s); start += window {
		some, found := s[start:min(len(s), start+window)], false
		for _, mark := range []byte(marks) {
			if at := strings.IndexByte(some, mark); at >= 0 {
				some, found = some[:at], true
			}
		}
		if found {
			return start + len(some)
		}
	}
	return -1
}

// braces finds objects by their braces, for JSON that is not one to a line.
type braces struct {
	*bufio.Scanner
	line, start int // the line that is reached, and that of the last object
	inArray     bool
	// In an object keyed by id, depth is 1 and key is that of the last value.
	keyed bool
	depth int
	key   string
}

// filling fills each buffer, or a long object would be scanned anew for every few bytes.
type filling struct{ io.Reader }

func (f filling) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = f.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

func newBraces(r io.Reader, line int) *braces {
	b := &braces{Scanner: bufio.NewScanner(filling{r}), line: line}
	b.Buffer(nil, tabular.MaxLine)
	b.Split(b.split)
	return b
}

func (b *braces) next() (text string, line int, err error) {
	switch b.key = ""; {
	case b.Scan():
		return b.Text(), b.start, nil
	case errors.Is(b.Err(), bufio.ErrTooLong):
		return "", 0, fmt.Errorf("line %d: %w", b.line, errLongLine)
	case b.Err() == nil && b.depth > 0:
		return "", 0, errOpenObject
	case b.Err() == nil && b.inArray:
		return "", 0, errors.New("the JSON array is not closed; the file may be cut short")
	}
	return "", 0, cmp.Or(b.Err(), io.EOF)
}

func (b *braces) split(data []byte, atEOF bool) (at int, object []byte, err error) {
	var n int
	for ; at < len(data) && object == nil; at += n {
		rest := unsafe.String(&data[at], len(data)-at)
		switch n = 1; {
		case b.keyed && rest[0] == "{}"[b.depth]:
			b.depth = 1 - b.depth
			continue
		case b.depth == 1 && rest[0] == ':':
		case b.depth == 1 && b.key == "" && (rest[0] == '"' || rest[0] == '\''):
			if n = valueLen(rest); n < len(rest) {
				b.key = strings.Clone(rest[:n])
			}
		case rest[0] == '{', b.key != "" && strings.IndexByte(jsonSpace, rest[0]) < 0:
			n = max(1, valueLen(rest))
			object, b.start = data[at:at+n], b.line
		case rest[0] == '[' && !b.inArray, rest[0] == ']' && b.inArray:
			b.inArray = !b.inArray
			continue
		case strings.IndexByte("#/`", rest[0]) >= 0:
			remark, _, _ := strings.Cut(rest, "\n")
			n = len(remark)
		case strings.IndexByte(jsonSpace+",", rest[0]) < 0:
			return 0, nil, fmt.Errorf("line %d: %q stands where a JSON object should start", b.line, rest[0])
		}
		if n == len(rest) && !atEOF {
			return at, nil, nil // it may go on
		}
		b.line += strings.Count(rest[:n], "\n")
	}
	return at, object, nil
}
