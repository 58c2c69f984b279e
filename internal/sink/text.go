package sink

import (
	"io"
	"regexp"
	"strings"
	"unicode"

	"pluralrm/internal/table"
)

// flushAt is the size in bytes at which the text formats pass their buffer on.
const flushAt = 1 << 16

// lines is a format with one line for each row.
type lines struct {
	w       io.Writer
	buf     []byte
	started bool
	start   func(dst []byte, cols []table.Column) []byte
	line    func(dst []byte, cols []table.Column, row int) []byte
}

func (l *lines) Write(cols []table.Column) error {
	if !l.started {
		l.buf, l.started = l.start(l.buf, cols), true
	}
	for row := range cols[0].Len() {
		l.buf = append(l.line(l.buf, cols, row), '\n')
		if len(l.buf) >= flushAt {
			if err := l.flush(); err != nil {
				return err
			}
		}
	}
	return l.flush()
}

func (l *lines) flush() error {
	if len(l.buf) == 0 {
		return nil
	}
	_, err := l.w.Write(l.buf)
	l.buf = l.buf[:0]
	return err
}

func (l *lines) Close() error { return nil }

// jsonLines writes a JSON object for each row.
func jsonLines(w io.Writer) encoder {
	var objects *table.Objects
	return &lines{
		w: w,
		start: func(dst []byte, cols []table.Column) []byte {
			objects = table.NewObjects(cols)
			return dst
		},
		line: func(dst []byte, cols []table.Column, row int) []byte { return objects.Append(dst, cols, row) },
	}
}

func csvHeader(dst []byte, cols []table.Column) []byte {
	for i := range cols {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendField(dst, guardFormula(cols[i].Name))
	}
	return append(dst, '\n')
}

// csvLine writes null as an empty field, empty text as "", and a list as JSON.
func csvLine(dst []byte, cols []table.Column, row int) []byte {
	for i := range cols {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch text, isText := cols[i].Text(row); {
		case isText:
			dst = appendField(dst, guardFormula(text))
		case text != "" || len(cols) == 1: // readers skip a blank line
			dst = appendField(dst, text)
		}
	}
	return dst
}

// appendField quotes at semicolons and tabs too, where spreadsheets in some
// locales would start a new cell.
func appendField(dst []byte, s string) []byte {
	s = strings.ToValidUTF8(s, "\ufffd")
	if s != "" && !strings.ContainsAny(s, ",\"\r\n;\t") && s[0] != ' ' && s[len(s)-1] != ' ' {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(s, `"`, `""`)...)
	return append(dst, '"')
}

var signedNumber = regexp.MustCompile(`^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// guardFormula puts an apostrophe before text that a spreadsheet would run.
func guardFormula(s string) string {
	for _, r := range s {
		switch {
		case strings.ContainsRune("=+-@＝＋－＠", r) && !signedNumber.MatchString(s):
			return "'" + s
		case !unicode.IsSpace(r) && !unicode.IsControl(r):
			return s
		}
	}
	return s
}
