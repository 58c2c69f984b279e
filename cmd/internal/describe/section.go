// Package describe puts ratings, a model's card and its quality into words, once,
// for terminals, Markdown and pages alike.
package describe

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"pluralrm/internal/table"
	"pluralrm/model"
)

// A Section is a title over sentences and a table. Any of its text may be a user's.
type Section struct {
	Title     string   `json:"title"`
	Sentences []string `json:"sentences,omitempty"`
	// Header is nil for a table of labels and values.
	Header []string   `json:"header,omitempty"`
	Rows   [][]string `json:"rows,omitempty"`
}

func (s *Section) row(cells ...string) { s.Rows = append(s.Rows, cells) }

func (s *Section) say(format string, args ...any) {
	s.Sentences = append(s.Sentences, fmt.Sprintf(format, args...))
}

// measure adds a row for a figure, with any cells beside it and what it means.
// Where it has no value, the reason stands in place of the meaning.
func (s *Section) measure(name string, f model.Figure, meaning string, beside ...string) {
	if !f.Defined() {
		meaning = f.Reason
	}
	s.row(slices.Concat([]string{name, brief(f, number)}, beside, []string{meaning})...)
}

// listed is the most groups, annotators or items that a table lists.
const listed = 12

// first returns as many rows as a table lists, and has the section say so if there are more.
func first[T any](s *Section, rows []T) []T {
	if len(rows) > listed {
		s.say("These are the first %d of %s. With --json, eval and inspect print them all.", listed, Count(len(rows), ""))
	}
	return rows[:min(len(rows), listed)]
}

// highest is first for the rows in falling order of a key.
func highest[T any](s *Section, rows []T, key func(T) float64) []T {
	return first(s, slices.SortedStableFunc(slices.Values(rows), func(a, b T) int { return cmp.Compare(key(b), key(a)) }))
}

// Text writes sections as plain text. On a terminal it wraps their sentences.
func Text(w io.Writer, sections []Section) error {
	var b strings.Builder
	columns := 0
	if file, ok := w.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd())) // 0 unless it is a terminal
	}
	for i, s := range sections {
		if i > 0 {
			b.WriteByte('\n')
		}
		fmt.Fprintln(&b, table.Printable(s.Title))
		for _, sentence := range s.Sentences {
			fmt.Fprintln(&b, " ", wrap(table.Printable(sentence), columns-4))
		}
		rows := s.Rows
		if s.Header != nil {
			rows = append([][]string{s.Header}, rows...)
		}
		widths := map[int]int{}
		for _, row := range rows {
			for j, cell := range row[:max(0, len(row)-1)] {
				widths[j] = max(widths[j], table.Width(table.Printable(cell)))
			}
		}
		for _, row := range rows {
			line := ""
			for j, cell := range row {
				cell = table.Printable(cell)
				line += "  " + cell + strings.Repeat(" ", max(0, widths[j]-table.Width(cell)))
			}
			fmt.Fprintln(&b, strings.TrimRight(line, " "))
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// wrap breaks a sentence between words, and indents its later lines. A width below 1 leaves it whole.
func wrap(sentence string, width int) string {
	words, used := strings.Split(sentence, " "), 0
	for k, word := range words {
		if used += table.Width(word) + 1; width > 0 && k > 0 && used > width {
			words[k], used = "\n    "+word, table.Width(word)+1
		}
	}
	return strings.Join(words, " ")
}

var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#!]|://")

// Markdown writes sections under a title, with all their text escaped.
func Markdown(w io.Writer, title string, sections []Section) error {
	escape := func(text string) string { return markup.ReplaceAllString(table.Printable(text), `\$0`) }
	var b strings.Builder
	fmt.Fprintf(&b, "# %s\n", escape(title))
	line := func(cells []string, columns int) {
		for j := range columns {
			b.WriteString("| ")
			if j < len(cells) {
				b.WriteString(escape(cells[j]) + " ")
			}
		}
		b.WriteString("|\n")
	}
	for _, s := range sections {
		fmt.Fprintf(&b, "\n## %s\n", escape(s.Title))
		for _, sentence := range s.Sentences {
			fmt.Fprintf(&b, "\n%s\n", escape(sentence))
		}
		columns := len(s.Header)
		for _, row := range s.Rows {
			columns = max(columns, len(row))
		}
		if len(s.Rows) > 0 {
			b.WriteByte('\n')
			line(s.Header, columns)
			b.WriteString(strings.Repeat("|---", columns) + "|\n")
		}
		for _, row := range s.Rows {
			line(row, columns)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// Figure spells a figure with its interval, or says why it has no value.
func Figure(f model.Figure) string { return Spell(f, number) }

// Percent is Figure for a share.
func Percent(f model.Figure) string { return Spell(f, percent) }

// Spell is Figure in some format.
func Spell(f model.Figure, format func(float64) string) string {
	if !f.Defined() {
		return "undefined: " + f.Reason
	}
	return brief(f, format)
}

// brief leaves out the reason, for which a wide table has no room.
func brief(f model.Figure, format func(float64) string) string {
	switch {
	case !f.Defined():
		return "undefined"
	case f.HasInterval():
		return fmt.Sprintf("%s (%s to %s)", format(f.Value), format(f.Low), format(f.High))
	}
	return format(f.Value)
}

func number(x float64) string {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "undefined"
	case size >= 1e7:
		return strconv.FormatFloat(x, 'g', 4, 64)
	case size < 0.0005:
		return "0.000"
	}
	return strconv.FormatFloat(x, 'f', 3, 64)
}

// Significant spells a number of any size to two significant digits, or as a whole number if that has more.
func Significant(x float64) string {
	if x == 0 || math.IsNaN(x) {
		return fmt.Sprint(x + 0)
	}
	return strconv.FormatFloat(x, 'f', max(0, 1-int(math.Floor(math.Log10(math.Abs(x))))), 64)
}

func percent(x float64) string { return fmt.Sprintf("%.0f%%", math.Round(100*x)+0) }

// Count spells a number of things, with its thousands marked.
func Count(n int, thing string) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	if thing == "" {
		return digits
	}
	if n != 1 {
		thing += "s"
	}
	return digits + " " + thing
}
