// Package agreement measures how far annotators, and groups of them, agree. It
// needs ratings only, allows any gaps, and takes time close to linear in their
// number, whatever the scale.
package agreement

import (
	"math"

	"pluralrm/data"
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

// Label returns the annotator or the group of an item's j'th rating, or -1.
func Label(column []int32, j int) int32 {
	if column == nil {
		return -1
	}
	return column[j]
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
