// Package agreement measures how far annotators, and groups of them, agree. It
// needs ratings only, allows any gaps, and takes time close to linear in their
// number, whatever the scale.
package agreement

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Prompts numbers each item's prompt from zero, in order of first appearance.
func Prompts(set *data.Set) []int {
	return stats.Clusters(set.Len(), func(i int) string { return set.PromptID(i).Key() })
}

// Clusters numbers in the same way the units that are held out and resampled:
// prompts, with those joined that have an item in common.
func Clusters(set *data.Set) []int {
	return stats.Clusters(set.Len(), func(i int) string { return set.Cluster(i).Key() })
}

// Judged reports whether a set has any rating or vote.
func Judged(set *data.Set) bool {
	for i := range set.Len() {
		if len(set.Scores(i)) > 0 {
			return true
		}
	}
	return len(set.Votes()) > 0
}

// maxBlocks bounds the cost of a bootstrap. Beyond it, prompts are dealt into
// this many blocks, which are resampled in their place.
const maxBlocks = 2000

// A tally holds, for each block of prompts, the sums that a figure is a
// function of.
type tally struct {
	prompts []int
	blocks  [][]float64
}

func newTally(prompts []int) *tally {
	return &tally{prompts: prompts, blocks: make([][]float64, maxBlocks)}
}

func (t *tally) add(item int, terms ...float64) {
	block := &t.blocks[t.prompts[item]%maxBlocks]
	if *block == nil {
		*block = make([]float64, len(terms))
	}
	floats.Add(*block, terms)
}

// figure applies f to the sums, with a bootstrap interval. The reasons are for
// a tally without items and for an f that is not finite.
func (t *tally) figure(f func(sums []float64) float64, ifEmpty, ifUndefined string) model.Figure {
	numbers := seq.Where(len(t.blocks), func(b int) bool { return t.blocks[b] != nil })
	blocks := seq.Pick(t.blocks, numbers)
	if len(blocks) == 0 {
		return Undefined(ifEmpty)
	}
	sums := make([]float64, len(blocks[0]))
	return Estimate(func(weight []float64) float64 {
		clear(sums)
		for b, block := range blocks {
			for j, term := range block {
				sums[j] += weight[b] * term
			}
		}
		return f(sums)
	}, numbers, ifUndefined)
}

// Undefined returns a figure without a value.
func Undefined(reason string) model.Figure {
	return model.Figure{Value: math.NaN(), Low: math.NaN(), High: math.NaN(), Reason: reason}
}

// Reasons why a figure is undefined.
const (
	noPairs        = "no item has two ratings"
	noVariation    = "the ratings do not vary"
	noGroups       = "no item is rated by two groups"
	noDisagreement = "annotators never disagree"
	noRepeats      = "no group rates an item twice, so groups cannot be told from individuals"
)

// origin returns one of the ratings. Sums of squares taken around it keep their
// precision on a scale far from zero, and are exactly zero if nothing varies.
func origin(set Rated, atLeast int) float64 {
	for i := range set.Len() {
		if scores := set.Scores(i); len(scores) >= atLeast {
			return scores[0]
		}
	}
	return 0
}
