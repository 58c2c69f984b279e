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
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"pluralrm/data/internal/cell"
)

// sampleBytes is how much of a file shows its encoding and its separator.
const sampleBytes = 1 << 20

// Open reads delimited text or JSON, whichever r holds.
func Open(r io.Reader, hints cell.Hints) (cell.Reader, error) {
	text, sample, err := decode(r, hints.Note)
	if err != nil {
		return nil, err
	}
	start := strings.TrimLeft(sample, jsonSpace)
	switch {
	case start == "" && len(sample) < sampleBytes:
		return nil, errors.New("the file is empty")
	case isBinary(sample):
		return nil, errors.New("this is none of Arrow, Parquet, JSON Lines, CSV, xlsx, .npy and .safetensors, or its start is damaged")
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
func decode(r io.Reader, note func(string)) (*bufio.Reader, string, error) {
	size := sampleBytes
	if section, ok := r.(*io.SectionReader); ok { // a server reads many small inputs
		size = int(min(section.Size()+1, sampleBytes))
	}
	text := bufio.NewReaderSize(r, size)
	sample, err := peek(text)
	if err != nil {
		return nil, "", err
	}
	if from := encodingOf(sample); from != nil {
		if from == charmap.Windows1252 && bytes.IndexByte(sample, 0) < 0 {
			note("the text is not UTF-8, and is read as Windows-1252")
		}
		text = bufio.NewReaderSize(from.NewDecoder().Reader(text), sampleBytes)
	}
	const mark = "\ufeff"
	for {
		if sample, err = peek(text); err != nil || !bytes.HasPrefix(sample, []byte(mark)) {
			return text, string(sample), err
		}
		_, _ = text.Discard(len(mark)) // it is in the buffer
	}
}

// encodingOf returns nil for UTF-8.
func encodingOf(sample []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(sample, []byte(mark)) }
	var zeros [2]int
	head := sample[:min(len(sample), 64)]
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe") || zeros[0] == 0 && zeros[1] > len(head)/4:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff") || zeros[1] == 0 && zeros[0] > len(head)/4:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case utf8.Valid(sample):
		return nil
	}
	// A file with any valid accent is UTF-8 with a fault, which its row reports.
	invalid := false
	for i := 0; i < len(sample) && (len(sample) < sampleBytes || utf8.FullRune(sample[i:])); {
		r, size := utf8.DecodeRune(sample[i:])
		if size > 1 {
			return nil
		}
		invalid, i = invalid || r == utf8.RuneError, i+size
	}
	if invalid {
		return charmap.Windows1252
	}
	return nil
}

var (
	errLongLine = fmt.Errorf("a record is beyond the limit of %d bytes", cell.MaxLine)
	errEncoding = errors.New("the text is not UTF-8; save the file as UTF-8")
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
		if len(l.buf)+len(piece) > cell.MaxLine {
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
