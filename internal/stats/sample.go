package stats

import (
	"slices"

	"pluralrm/internal/seq"
)

// Spaced returns at most n of the values, in order: one from anywhere in each of
// n equal stretches, and the same one every time. Even steps would fall in with a
// list that takes turns, and see only chosen responses, or every tenth annotator.
func Spaced[T any](values []T, n int) []T {
	if len(values) <= n {
		return values
	}
	length := uint64(len(values))
	at := seq.Of(n, func(j int) int { return int((uint64(j)*length + Hash(uint64(j))%length) / uint64(n)) })
	return seq.Pick(values, slices.Compact(at))
}
