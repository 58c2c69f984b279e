// Package spelling tells a slip of the hand from another word.
package spelling

import (
	"slices"
	"strings"
	"unicode"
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
