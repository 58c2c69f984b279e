package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/seq"
)

// Of separators that fit a table equally, the earlier wins. Text is full of the
// rare ones, so they must fit every row. A space stands for any run of blanks.
const usualSeparators, rareSeparators = "\t;|,", "\x1f~^: "

func openDelimited(text *bufio.Reader, sample string, hints tabular.Hints) (tabular.Reader, error) {
	s := &splitter{lines: newLines(text, sample), hints: hints}
	// Excel reads and writes the separator on a line of its own.
	declared := strings.TrimPrefix(strings.ToLower(sample[:min(len(sample), 8)]), `"`)
	if rest, ok := strings.CutPrefix(declared, "sep="); ok && rest != "" {
		s.separator = rest[0]
		if _, err := s.lines.next(); err != nil {
			return nil, err
		}
	} else {
		s.separator = sniff(sample, hints.Known)
	}
	if strings.Contains(sample, `\"`) {
		s.backslashes = faults(sample, s.separator, true) < faults(sample, s.separator, false)
	}
	return newGrid(s.next, hints, true)
}

func splitSample(sample string, separator byte) *splitter {
	return &splitter{lines: newLines(bufio.NewReader(strings.NewReader(sample)), sample), separator: separator, hints: tabular.Hints{Note: func(string) {}}}
}

// faults counts the quotes that are out of place under one way to escape them.
func faults(sample string, separator byte, backslashes bool) int {
	s := splitSample(sample, separator)
	s.backslashes = backslashes
	if _, _, err := sampleRows(s.next, 200); errors.Is(err, errQuote) && (len(sample) < sampleBytes/2 || s.lines.r.Buffered() > 0) {
		return s.strayQuotes + 1
	}
	return s.strayQuotes
}

// sniff picks the separator under which most rows are as wide as the header, with
// their quotes in place. A first line that is a sought name heads a single column,
// which has no separator, unless a table with a header of its own follows.
func sniff(sample string, known func(string) bool) byte {
	lines := seq.Map(strings.SplitN(sample, "\n", 5), func(line string) string { return strings.Trim(line, "\"\r") })
	best, separator := 0, byte(',')
	single := known(lines[0]) || len(lines) > 2 && lines[1] == "" && known(lines[2])
	if single {
		separator = 0
	}
	for _, candidate := range []byte(usualSeparators + rareSeparators) {
		if strings.IndexByte(sample, candidate) < 0 {
			continue
		}
		s := splitSample(sample, candidate)
		rows, _, _ := sampleRows(s.next, 200) // the sample may end within a row
		if len(rows) == 0 {
			continue
		}
		rows = rows[findHeader(rows, known):]
		width := len(rows[0].cells)
		even := seq.Count(rows, func(r row) bool { return len(r.cells) == width || len(r.cells) == width+1 && isRowNames(rows[1:]) })
		short := seq.Count(rows, func(r row) bool { return len(r.cells) < width && len(r.cells) > 1 })
		rare := strings.IndexByte(rareSeparators, candidate) >= 0
		if width < 2 || (rare || single) && (even < len(rows) || s.strayQuotes+s.innerQuotes > 0) || single && (rows[0].sought(known) < 2 || len(rows) < 2) {
			continue
		}
		if score := 4*even + 3*short - s.strayQuotes - s.innerQuotes; score > best {
			best, separator = score, candidate
		}
	}
	return separator
}

// splitter cuts lines into cells. Unlike encoding/csv it keeps the line ends
// within quotes as they are, limits a record's size, and takes a quote that
// does not enclose a whole cell as text.
type splitter struct {
	lines        *lines
	separator    byte
	backslashes  bool // a quote within quotes is \", as Spark writes it
	width        int  // of the last row
	quotes       bool // the writer has shown that it quotes cells
	strayQuotes  int  // cells that start with a quote and do not end with it
	innerQuotes  int  // cells that end with a quote and do not start with it
	hints        tabular.Hints
	taken, ahead []string // the lines of the current row, and those that it gave back
}

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `""`)

func (s *splitter) line() (line string, err error) {
	if len(s.ahead) > 0 {
		line, s.ahead = s.ahead[0], s.ahead[1:]
	} else if line, err = s.lines.next(); err != nil {
		s.lines.number--
		return "", err
	} else if s.backslashes {
		line = unescape.Replace(line)
	}
	s.taken = append(s.taken, line)
	return line, nil
}

// next reads a row. Many writers of TSV quote nothing, so there a quote is text
// if it would swallow tabs, and lines that are each a whole row.
func (s *splitter) next() (row, error) {
	s.taken = s.taken[:0]
	r, err := s.split()
	spanned := s.taken
	if last := len(spanned) - 1; err != nil && last > 0 && strings.Contains(spanned[last], `"`) {
		spanned = spanned[:last] // its quote opens another cell
	}
	if len(s.taken) == 0 || len(s.taken) == 1 && err == nil && len(r.cells) >= s.width || s.width < 2 || !s.areRows(spanned) {
		if err == nil && !r.blank() {
			s.width, s.quotes = len(r.cells), s.quotes || len(s.taken) > 1
		}
		return r, err
	}
	if s.separator != '\t' {
		if err == nil && len(s.taken) > 2 && slices.ContainsFunc(strings.Split(s.taken[1], string(rune(s.separator))), isNumber) {
			r.err = errSwallowed
		}
		return r, err
	} else if err == nil && len(r.cells) == s.width {
		if !s.quotes {
			r.err = errSwallowed
		}
		return r, nil
	}
	s.hints.Note(`some cells start with a quote that they do not close, which is read as text`)
	s.ahead = slices.Concat(s.taken[1:], s.ahead)
	r = row{line: r.line, bytes: len(s.taken[0]), cells: strings.Split(strings.Trim(s.taken[0], "\r\n"), "\t")}
	if !utf8.ValidString(s.taken[0]) {
		r.err = errEncoding
	}
	return r, nil
}

func (s *splitter) areRows(lines []string) bool {
	return !slices.ContainsFunc(lines, func(line string) bool {
		return strings.Count(line, string(rune(s.separator))) != s.width-1 && strings.TrimSpace(line) != ""
	}) && strings.Contains(lines[0], `"`)
}

func (s *splitter) split() (row, error) {
	line, err := s.line()
	if err != nil {
		return row{}, err
	}
	r := row{line: s.lines.number - len(s.ahead), cells: make([]string, 0, s.width)}
	line = strings.TrimPrefix(line, "\ufeff") // from files joined with cat
	if s.lines.lone {
		line = strings.TrimPrefix(line, "\n")
	}
	if strings.HasPrefix(line, `""`) {
		r.gaps = 1 // if it is blank, it is a row of one empty cell
	}
	for more := true; more; {
		if len(r.cells) == tabular.MaxColumns {
			return r, fmt.Errorf("line %d is beyond the limit of %d columns", r.line, tabular.MaxColumns)
		}
		var text string
		if text, line, more, err = s.cell(line); errors.Is(err, errQuote) || errors.Is(err, errLongLine) {
			return r, fmt.Errorf("line %d: %w", r.line, err)
		} else if err != nil {
			return r, err
		}
		if r.cells, r.bytes = append(r.cells, text), r.bytes+len(text); r.bytes > tabular.MaxLine {
			return r, fmt.Errorf("line %d: %w", r.line, errLongLine)
		}
		if !utf8.ValidString(text) {
			r.err = errEncoding
		}
	}
	r.unended = !strings.ContainsAny(s.taken[len(s.taken)-1], "\r\n")
	return r, nil
}

var errSwallowed = errors.New(`a quoted cell runs over lines that each look like a row; if they are rows, write its " as ""; if not, save the table as JSON Lines or Parquet`)

var errQuote = errors.New(`a quote opens a cell and does not close it; within a quoted cell, write " as ""`)

// cell reads the cell at the start of line, going on to further lines if it is
// quoted. More says that another cell follows.
func (s *splitter) cell(line string) (text, rest string, more bool, err error) {
	start := strings.TrimLeft(line, " ")
	if s.separator == ' ' {
		line = start
	}
	if strings.HasPrefix(start, `"`) {
		text, rest, several, err := s.quoted(start[1:])
		if err != nil {
			return "", "", false, err
		}
		after := strings.TrimLeft(rest, " ")
		switch {
		case strings.TrimRight(after, "\r\n\x1a") == "":
			return text, "", false, nil
		case s.separator == ' ' && after != rest:
			return text, after, true, nil
		case after[0] == s.separator:
			return text, after[1:], true, nil
		case several:
			return "", "", false, errQuote
		}
		s.strayQuotes++
	}
	text, rest, more = strings.Cut(line, string(rune(s.separator)))
	if !more {
		text = strings.TrimRight(text, "\r\n\x1a")
	}
	if s.separator == ' ' && strings.TrimSpace(rest) == "" {
		more = false
	}
	if strings.HasSuffix(text, `"`) && !strings.HasPrefix(text, `="`) {
		s.innerQuotes++
	}
	// ="007" is how an export keeps a spreadsheet from dropping the zeros.
	if len(text) > 3 && strings.HasPrefix(text, `="`) && strings.IndexByte(text[2:], '"') == len(text)-3 {
		text = text[2 : len(text)-1]
	}
	return text, rest, more, nil
}

// quoted reads up to the closing quote. Several says that it took more lines.
func (s *splitter) quoted(line string) (text, rest string, several bool, err error) {
	var buf []byte
	for {
		before, after, found := strings.Cut(line, `"`)
		switch {
		case found && strings.HasPrefix(after, `"`):
			buf, line, s.quotes = append(append(buf, before...), '"'), after[1:], true
		case found && buf == nil:
			return before, after, several, nil
		case found:
			return string(append(buf, before...)), after, several, nil
		case len(buf) > tabular.MaxLine:
			return "", "", true, fmt.Errorf("%w; perhaps a quote is not closed", errLongLine)
		default:
			buf, several = append(buf, line...), true
			if line, err = s.line(); errors.Is(err, io.EOF) {
				return "", "", true, errQuote
			} else if err != nil {
				return "", "", true, err
			}
		}
	}
}
