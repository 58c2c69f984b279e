// Package textfile reads the formats that people write by hand or from a
// spreadsheet: delimited text, JSON Lines and xlsx.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
)

// sampleBytes is how much of a file shows its encoding and its separator.
const sampleBytes = 1 << 20

// Open reads delimited text or JSON, whichever r holds.
func Open(r io.Reader, hints tabular.Hints) (tabular.Reader, error) {
	text, sample, err := decode(r, hints)
	if err != nil {
		return nil, err
	}
	start := strings.TrimLeft(sample, jsonSpace)
	switch {
	case start == "" && len(sample) < sampleBytes:
		return nil, errors.New("the file is empty")
	case isBinary(sample):
		return nil, errors.New("this is none of Arrow, Parquet, JSON Lines, CSV, xlsx, .npy and .safetensors, or it is text in an encoding that --encoding must name, or its start is damaged")
	case strings.HasPrefix(cell.Fold(start[:min(len(start), 20)]), "<!doctype") || strings.HasPrefix(start, "<html"):
		return nil, errors.New("this is a web page, not a table; download the raw file")
	}
	body := start
	for isRemark(body) {
		_, body, _ = strings.Cut(body, "\n")
		body = strings.TrimLeft(body, jsonSpace)
	}
	if looksLikeJSON(body) {
		return openJSON(text, body, hints)
	}
	return openDelimited(text, sample, hints)
}

// isBinary looks for NUL bytes, of which a few may pad the cells of a text file.
func isBinary(sample string) bool {
	head := sample[:min(len(sample), 512)]
	firstLine, _, _ := strings.Cut(head, "\n")
	return strings.Contains(firstLine, "\x00") || strings.Count(head, "\x00") > len(head)/4
}

func peek(r *bufio.Reader) ([]byte, error) {
	sample, err := r.Peek(r.Size())
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sample, err
}

// decode returns r as UTF-8 without a byte order mark, and its first bytes.
func decode(r io.Reader, hints tabular.Hints) (*bufio.Reader, string, error) {
	size := sampleBytes
	if section, ok := r.(*io.SectionReader); ok { // a server reads many small inputs
		size = int(min(3*section.Size()+1, sampleBytes))
	}
	text := bufio.NewReaderSize(r, size)
	sample, err := peek(text)
	if err != nil {
		return nil, "", err
	}
	text = bufio.NewReaderSize(transform.NewReader(interruptible{text, hints.Interrupted}, unicode.BOMOverride(unmarked(sample, hints).NewDecoder())), size)
	sample, err = peek(text)
	return text, string(sample), err
}

// interruptible ends a read at once, also within a long run of blank lines.
type interruptible struct {
	r           io.Reader
	interrupted func() error
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.interrupted(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}

// unmarked returns the encoding of a text that has no byte order mark. One flag
// serves all files, so it passes over those that are plainly UTF-8.
func unmarked(sample []byte, hints tabular.Hints) encoding.Encoding {
	whole := sample
	if len(sample) == sampleBytes { // it may end within a character
		whole = bytes.TrimRightFunc(sample, func(r rune) bool { return r >= utf8.RuneSelf })
	}
	switch head := sample[:min(len(sample), 64)]; {
	case hints.Encoding != nil && (!utf8.Valid(whole) || utf8.RuneCount(whole) == len(whole)):
		return hints.Encoding
	case bytes.Count(head, []byte{0}) > len(head)/4:
		return unicode.UTF16(bytes.IndexByte(head, 0)%2 == 1, unicode.IgnoreBOM) // big-endian if its zeros come first
	}
	return encoding.Nop // a row that is not UTF-8 is refused
}

var (
	errLongLine = fmt.Errorf("a record is beyond the limit of %d bytes", tabular.MaxLine)
	errEncoding = errors.New("the text is not UTF-8; name its encoding, as in --encoding windows-1252 for Western European text or shift_jis for Japanese, or save the file as UTF-8")
)

// lines reads lines that end in LF, CRLF or CR.
type lines struct {
	r      *bufio.Reader
	number int  // of the line last read
	lone   bool // a CR alone ends a line
	buf    []byte
}

func newLines(r *bufio.Reader, sample string) *lines {
	first := strings.IndexAny(sample, "\r\n")
	return &lines{r: r, lone: first >= 0 && !strings.HasPrefix(strings.TrimLeft(sample[first:], "\r"), "\n")}
}

// next returns a line with its end, or io.EOF.
func (l *lines) next() (string, error) {
	end := byte('\n')
	if l.lone {
		end = '\r'
	}
	l.number++
	l.buf = l.buf[:0]
	for {
		piece, err := l.r.ReadSlice(end)
		if len(l.buf)+len(piece) > tabular.MaxLine {
			return "", fmt.Errorf("line %d: %w", l.number, errLongLine)
		}
		if err == nil && len(l.buf) == 0 {
			return string(piece), nil
		}
		l.buf = append(l.buf, piece...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil || err == io.EOF && len(l.buf) > 0:
			return string(l.buf), nil
		default:
			return "", err
		}
	}
}
