// Package spelling tells a slip of the hand from another word.
package spelling

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Slip reports whether two words of five letters or more differ by no more than
// letter case and one letter that was added, dropped, changed or swapped with its
// neighbour. Words that differ in their first letter or in a digit are other
// words, as height and weight are, or wave1 and wave2.
func Slip(x, y string) bool {
	a, b := []rune(strings.ToLower(x)), []rune(strings.ToLower(y))
	if max(len(a), len(b)) < 5 || min(len(a), len(b)) == 0 || a[0] != b[0] {
		return false
	}
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return (swapped || max(len(a), len(b)) <= 1) && !slices.ContainsFunc(slices.Concat(a, b), unicode.IsDigit)
}

// MeansWeight reports whether a column of a jury looks like its weights. A
// column that starts with trait_ is known to be none.
func MeansWeight(column string) bool {
	name := strings.ToLower(strings.TrimSpace(column))
	return !strings.HasPrefix(name, "trait_") && (strings.Contains(name, "weight") || Slip(name, "weight") || Slip(name, "weights"))
}

// Fold drops what tools and typists change in a name: case, punctuation, spaces and leading zeros.
func Fold(name string) string {
	return cmp.Or(strings.TrimLeft(strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name), "0"), name)
}

// Misspells allows one slip in a word of five letters or more, and two in one of
// ten. Shorter names, and those with digits, differ by as little on purpose.
func Misspells(name, known string) bool {
	name, known = Fold(name), Fold(known)
	slips := min(2, len([]rune(known))/5)
	if strings.ContainsFunc(name+known, unicode.IsDigit) || len(name) > 2*len(known) || slips == 0 {
		return name == known
	}
	sorted := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	edits := levenshtein.ComputeDistance(name, known)
	return edits <= slips || edits == 2 && sorted(name) == sorted(known) // two letters swapped
}
