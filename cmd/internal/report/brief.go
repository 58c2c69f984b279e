package report

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pluralrm/internal/table"
)

// A fork says where a text starts to differ from the others that begin as it does, in bytes:
// from the first of them, and from the last.
type fork struct{ first, last int }

const (
	// Texts begin alike if they share so many bytes.
	alike = 48
	// A row of the list shows at least so many columns of a text, and all of a brief.
	inView, briefWidth = 60, 116
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// forks finds the texts that begin like another.
func forks(texts []string) map[string]fork {
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	shared := make([]int, len(texts)+1) // with the text before
	for k := 1; k < len(texts); k++ {
		a, b, n := texts[k-1], texts[k], 0
		for n < len(a) && n < len(b) && a[n] == b[n] {
			n++
		}
		shared[k] = n
	}
	all := map[string]fork{}
	for start, end := 0, 1; start < len(texts); start, end = end, end+1 {
		for shared[end] >= alike {
			end++
		}
		if end-start > 1 {
			first := slices.Min(shared[start+1 : end])
			for k := start; k < end; k++ {
				all[texts[k]] = fork{first, max(shared[k], shared[k+1])}
			}
		}
	}
	return all
}

// brief shortens a text to its start and the places where it differs from others.
// It is empty if a row shows those anyway.
func (f fork) brief(text string) string {
	if table.Width(text[:f.last]) <= inView {
		return ""
	}
	first, last := wordBefore(text, f.first), wordBefore(text, f.last)
	if last-first < 24 {
		last = first
	}
	end := table.Cut(text[last:], 64)
	room := briefWidth - table.Width(end)
	switch {
	case table.Width(text[:last]) <= room:
		return text[:last] + end
	case first < last && table.Width(text[:f.first])+12 > room:
		return table.Cut(text, room-32) + " " + table.Cut(text[first:], 32) + " " + end
	}
	return table.Cut(text, room) + " " + end
}

// wordBefore returns the start of a word, or else of a letter, a little before at.
func wordBefore(text string, at int) int {
	at = max(0, min(at-6, len(text)-24))
	if space := strings.LastIndexByte(text[:at], ' '); space >= 0 && at-space < 16 {
		return space + 1
	}
	for at > 0 {
		if r, _ := utf8.DecodeRuneInString(text[at:]); utf8.RuneStart(text[at]) && !unicode.IsMark(r) {
			break
		}
		at--
	}
	return at
}
