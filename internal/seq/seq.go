// Package seq holds the loops over slices that package slices lacks.
package seq

import "iter"

// Of returns f(0), f(1), ..., f(n-1).
func Of[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// Map returns f of each value. The result is never nil.
func Map[S, T any](values []S, f func(S) T) []T {
	return Of(len(values), func(i int) T { return f(values[i]) })
}

// Indices returns 0, 1, ..., n-1.
func Indices(n int) []int { return Of(n, func(i int) int { return i }) }

// Pick returns the values at some indices.
func Pick[T any](values []T, at []int) []T { return Map(at, func(i int) T { return values[i] }) }

// Where returns the indices below n of which a test holds, or nil.
func Where(n int, holds func(i int) bool) (at []int) {
	for i := range n {
		if holds(i) {
			at = append(at, i)
		}
	}
	return at
}

// Count returns how many of the values a test holds of.
func Count[T any](values []T, holds func(T) bool) (n int) {
	for _, v := range values {
		if holds(v) {
			n++
		}
	}
	return n
}

// Runs yields each run of neighbours that have the same key.
func Runs[T any, K comparable](values []T, key func(T) K) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for first, end := 0, 1; first < len(values); first, end = end, end+1 {
			for end < len(values) && key(values[end]) == key(values[first]) {
				end++
			}
			if !yield(values[first:end]) {
				return
			}
		}
	}
}

// A Forest joins the numbers below its length into trees. Each holds its parent.
type Forest []int32

// NewForest returns n trees of one number each.
func NewForest(n int) Forest { return Of(n, func(i int) int32 { return int32(i) }) }

// Root returns the root of i's tree, and shortens the way there.
func (f Forest) Root(i int) int {
	for int(f[i]) != i {
		i, f[i] = int(f[i]), f[f[i]]
	}
	return i
}
