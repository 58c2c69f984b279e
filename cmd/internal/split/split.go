// Package split divides a set into a side to train on and a side to test on.
package split

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// ByPrompt holds out whole prompts, in a random order, until they come nearest
// to the share of the items. Prompts that repeat an item go together.
func ByPrompt(set *data.Set, share float64, seed uint64) (sides [2]*data.Set, err error) {
	places := seq.Of(set.Len(), func(i int) float64 { return set.Place(i, stats.Hash(seed, 1)) }) // not the order of train's own folds
	sorted, want, cut := slices.Sorted(slices.Values(places)), share*float64(set.Len()), 0
	for at := 1; at < len(sorted); at++ {
		if sorted[at] != sorted[at-1] && (cut == 0 || math.Abs(float64(at)-want) < math.Abs(float64(cut)-want)) {
			cut = at
		}
	}
	if cut == 0 {
		return sides, fault.Badf("all items share one prompt, or repeat one another, so no split is free of leaks: check --column prompt_id=COLUMN")
	}
	train := seq.Where(len(places), func(i int) bool { return places[i] >= sorted[cut] })
	test := seq.Where(len(places), func(i int) bool { return places[i] < sorted[cut] })
	return [2]*data.Set{set.Subset(train), set.Subset(test)}, nil
}

// ByAnnotator holds out that share of the people. Each side has the items that
// its people judged. Judgements that name nobody could be anybody's, and go to neither.
func ByAnnotator(set *data.Set, share float64, seed uint64) (sides [2]*data.Set, err error) {
	var people []string
	for _, part := range parts(set) {
		people = append(people, part.Annotators()...)
	}
	slices.Sort(people)
	if people = slices.Compact(people); len(people) < 2 {
		return sides, fault.Badf("--by annotator needs two annotators or more, and the data names %d: name their column with --column annotator=COLUMN", len(people))
	}
	places := seq.Map(people, func(name string) float64 { return float64(xxh3.HashStringSeed(name, seed)) })
	held := map[string]bool{}
	for _, a := range stats.Order(places)[:min(len(people)-1, max(1, int(math.Round(share*float64(len(people))))))] {
		held[people[a]] = true
	}
	for k := range sides {
		own := set.RatedBy(func(name string) bool { return held[name] == (k == 1) })
		judged := make([]bool, set.Len())
		for _, v := range own.Votes() {
			judged[v.A], judged[v.B] = true, true
		}
		all := parts(own)
		sides[k] = own.Subset(seq.Where(len(judged), func(i int) bool {
			return judged[i] || slices.ContainsFunc(all, func(part *data.Set) bool { return len(part.Scores(i)) > 0 })
		}))
	}
	return sides, nil
}

// parts returns a set and its attributes.
func parts(set *data.Set) []*data.Set {
	return append([]*data.Set{set}, seq.Map(set.Attributes(), set.Attribute)...)
}

// Ratings counts those of a set and of its attributes.
func Ratings(set *data.Set) (n int) {
	for _, part := range parts(set) {
		for i := range part.Len() {
			n += len(part.Scores(i))
		}
	}
	return n
}

// WriteVotes writes a set's votes as a CSV file for --comparisons. Its ids must
// join, so none is altered for a spreadsheet's sake.
func WriteVotes(w io.Writer, set *data.Set) error {
	out := csv.NewWriter(w)
	header := []string{"a", "b", "winner", "annotator", "group"}
	if slices.ContainsFunc(set.Votes(), func(v data.Vote) bool { return v.Pairs > 1 }) {
		header = append(header, "ranking_pairs")
	}
	_ = out.Write(header) // Error reports a failure
	for _, v := range set.Votes() {
		a, b := set.ID(v.A).String(), set.ID(v.B).String()
		_ = out.Write([]string{a, b, map[float64]string{1: "left", 0: "right", 0.5: "tie"}[v.Share], v.Annotator, v.Group, strconv.Itoa(v.Pairs)}[:len(header)])
	}
	out.Flush()
	return out.Error()
}
