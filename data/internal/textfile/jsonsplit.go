package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"pluralrm/data/internal/cell"
)

var errOpenObject = errors.New("the JSON object is not closed; the file may be cut short")

// splitObject cuts the text of one object into its members.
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
			return nil, unexpected(s)
		}
		name, n, _ := cell.Unquote(s)
		if s, ok = strings.CutPrefix(skip(s[n:]), ":"); !ok {
			return nil, unexpected(s)
		}
		s = skip(s)
		if n = valueLen(s); n == 0 {
			return nil, unexpected(s)
		}
		members = append(members, member{name, s[:n]})
		if s, ok = strings.CutPrefix(skip(s[n:]), ","); !ok && !strings.HasPrefix(s, "}") {
			return nil, unexpected(s)
		}
		s = skip(s)
	}
	if s = skip(s[1:]); s != "" && s != "," {
		return nil, unexpected(s)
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
		k := strings.IndexAny(s[i:], `[]{}"'`)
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

// braces finds objects by their braces, for JSON that is not one to a line.
type braces struct {
	r       *bufio.Reader
	line    int
	inArray bool
	buf     []byte
}

func (b *braces) next() (text string, line int, err error) {
	if err := b.skipToObject(); err != nil {
		return "", 0, err
	}
	line, b.buf = b.line, append(b.buf[:0], '{')
	for depth, quoted, escaped := 1, false, false; depth > 0; {
		if !escaped {
			b.takePlain()
		}
		c, err := b.read()
		if errors.Is(err, io.EOF) {
			err = errOpenObject
		} else if len(b.buf) >= cell.MaxLine {
			err = errLongLine
		}
		if err != nil {
			return "", 0, fmt.Errorf("line %d: %w", line, err)
		}
		switch b.buf = append(b.buf, c); {
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	return string(b.buf), line, nil
}

// takePlain copies the buffered bytes up to the next that means anything, so
// that the numbers of an embedding do not go one by one.
func (b *braces) takePlain() {
	plain, _ := b.r.Peek(b.r.Buffered())
	if end := bytes.IndexAny(plain, `{}"\`); end >= 0 {
		plain = plain[:end]
	}
	b.buf, b.line = append(b.buf, plain...), b.line+bytes.Count(plain, []byte("\n"))
	_, _ = b.r.Discard(len(plain)) // they are in the buffer
}

func (b *braces) read() (byte, error) {
	c, err := b.r.ReadByte()
	if c == '\n' {
		b.line++
	}
	return c, err
}

func (b *braces) skipToObject() error {
	for {
		switch c, err := b.read(); {
		case errors.Is(err, io.EOF) && b.inArray:
			return errors.New("the JSON array is not closed; the file may be cut short")
		case err != nil || c == '{':
			return err
		case c == '[' && !b.inArray, c == ']' && b.inArray:
			b.inArray = !b.inArray
		case c == '#' || c == '/' || c == fence[0]:
			for err == nil && c != '\n' {
				c, err = b.read()
			}
		case c != ',' && strings.IndexByte(jsonSpace, c) < 0:
			return fmt.Errorf("line %d: %q stands where a JSON object should start", b.line, c)
		}
	}
}
