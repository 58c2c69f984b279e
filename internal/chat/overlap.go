package chat

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var leadingTokens = regexp.MustCompile(`^(?:\s|` + fillers + `|` + pipes + `)+`)

// after returns what follows the prompt in the query. A tokenizer may have
// padded the prompt, changed its spaces or cut away its start.
func after(query, prompt string) (response string, found bool) {
	if response, found = strings.CutPrefix(query, prompt); found {
		return response, prompt != ""
	}
	query = leadingTokens.ReplaceAllString(query, "")
	want, have := dense(leadingTokens.ReplaceAllString(prompt, "")), dense(query)
	n := overlap(want, have)
	const chance = 16 // a shorter overlap may be an accident
	if n == 0 || n < min(len(want), chance) {
		return "", false
	}
	for n > 0 {
		r, size := utf8.DecodeRuneInString(query)
		if query = query[size:]; !unicode.IsSpace(r) {
			n -= size
		}
	}
	return query, true
}

func dense(text string) string { return strings.Join(strings.Fields(text), "") }

// overlap returns the length of the longest end of a that begins b, by the
// prefix function of Knuth, Morris and Pratt.
func overlap(a, b string) int {
	b = b[:min(len(a), len(b))]
	text := b + " " + a // neither holds a space
	border := make([]int32, len(text))
	for i := 1; i < len(text); i++ {
		k := border[i-1]
		for k > 0 && text[i] != text[k] {
			k = border[k-1]
		}
		if text[i] == text[k] {
			k++
		}
		border[i] = k
	}
	return int(border[len(text)-1])
}
