package agreement

import (
	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Estimate returns a statistic with its interval from a bootstrap over the
// observations' prompts, or the reason why it is undefined.
func Estimate(s stats.Statistic, prompts []int, reason string) model.Figure {
	figure := model.Figure{Value: s.Of(len(prompts))}
	if !figure.Defined() {
		return Undefined(reason)
	}
	figure.Low, figure.High = stats.Interval(s, prompts)
	return figure
}

// AtLeastWilson widens the interval of a share of n trials to Wilson's. A
// bootstrap of a few that all came out alike would claim certainty.
func AtLeastWilson(f model.Figure, n float64) model.Figure {
	low, high := stats.Wilson(f.Value, n)
	f.Low, f.High = min(f.Low, low), max(f.High, high)
	return f
}

// maxBlocks bounds the cost of a bootstrap. Beyond it, prompts are pooled into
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
