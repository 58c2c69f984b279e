package agreement

import (
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// lists holds each item's scores. It implements Rated.
type lists [][]float64

func (l lists) Len() int { return len(l) }

func (l lists) Scores(i int) []float64 { return l[i] }

// VoteAlpha returns Krippendorff's nominal alpha over the three answers to each
// pair, whose sides are those in which it was first read.
func VoteAlpha(set *data.Set) model.Figure {
	p, _ := NewVotePanel(set)
	pairs := lists(seq.Of(p.Items(), func(i int) []float64 { return p.Scores[p.Starts[i]:p.Starts[i+1]] }))
	nominal, _, _ := Alpha(pairs, p.Prompts)
	if nominal.Reason == noPairs {
		return Undefined("no pair has two votes")
	} else if !nominal.Defined() {
		return Undefined("the votes do not vary")
	}
	return nominal
}

// VoteShares returns the share of the votes that are ties, and the share of the
// others that went to the side that came first. Their intervals allow for the
// sample of prompts and of people, since both are personal tendencies.
func VoteShares(set *data.Set) (ties, firstSide model.Figure) {
	share := func(votes []data.Vote, of float64) model.Figure {
		judgements := 0.0
		p, _ := votePanel(set, seq.Map(votes, func(v data.Vote) data.Vote {
			judgements += v.Weight()
			v.A, v.B, v.Share = min(v.A, v.B), max(v.A, v.B), stats.Indicator(v.Share == of)
			return v
		}))
		f := p.Mean("every vote is a tie")
		if f.HasInterval() {
			f = AtLeastWilson(f, judgements)
			f.Low, f.High = max(0, f.Low), min(1, f.High)
		}
		return f
	}
	ties = share(set.Votes(), 0.5)
	if !slices.ContainsFunc(set.Votes(), func(v data.Vote) bool { return v.Share == 0 }) {
		return ties, Undefined("the second side never wins, as when the winner is listed first")
	}
	return ties, share(slices.DeleteFunc(slices.Clone(set.Votes()), func(v data.Vote) bool { return v.Share == 0.5 }), 1)
}
