package table

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
)

// isControl reports whether r moves the cursor, starts an escape sequence,
// ends a line or reorders the text around it.
func isControl(r rune) bool {
	return r < 0x20 || 0x7f <= r && r <= 0x9f || 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
}

// Printable returns s on one line and safe for a terminal, with control
// characters spelled out as escapes.
func Printable(s string) string {
	s = strings.ToValidUTF8(s, "\ufffd")
	if !strings.ContainsFunc(s, isControl) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		switch short := strings.IndexRune("\n\r\t", r); {
		case short >= 0:
			b.Write([]byte{'\\', "nrt"[short]})
		case !isControl(r):
			b.WriteRune(r)
		case r < 0x80:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// Width returns the number of terminal cells that printable text fills.
func Width(s string) int { return uniseg.StringWidth(s) }

// Cut shortens printable text to at most width cells, between characters as a
// reader sees them, and marks the cut with an ellipsis.
func Cut(s string, width int) string {
	used, fits := 0, 0
	for rest, state := s, -1; rest != ""; {
		var w int
		_, rest, w, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if used += w; used > width {
			return s[:fits] + "…"
		}
		if used < width {
			fits = len(s) - len(rest)
		}
	}
	return s
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes a word of a command where a shell needs it.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
