package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
)

// byChoices weighs a ranking of n responses as the n-1 choices that make it up, and not as its n(n-1)/2 pairs.
func byChoices(v data.Vote) float64 {
	return (math.Sqrt(2/v.Weight()+0.25) - 0.5) * v.Weight()
}

// weighRankings returns how much each vote counts in training. The aim is always
// the loss in which each ranking is one judgement. A long ranking tells more than a
// short one, though, so where lengths differ a trial of each weighing decides:
// long ones count for more only if that serves the aim on held-out prompts.
func weighRankings(ctx context.Context, p plan) (agreement.Weighing, error) {
	votes, a := p.set.Votes(), p.attributes[0]
	if !slices.ContainsFunc(votes, func(v data.Vote) bool { return v.Weight() != votes[0].Weight() }) {
		return a.weighing, nil
	}
	p.opts.StateFile, p.opts.Resume, p.opts.Progress, p.opts.OutOfFold = "", false, nil, nil
	best, least := a.weighing, math.Inf(1)
	for _, a.weighing = range []agreement.Weighing{data.Vote.Weight, byChoices} {
		p.attributes = []attribute{a}
		j, err := openJournal(p)
		if err != nil {
			return nil, err
		}
		trial, err := fit(ctx, p, j)
		if err != nil {
			return nil, err
		}
		if held := trial.Card().HeldOut; held != nil && held.NLL.Value < least {
			best, least = a.weighing, held.NLL.Value
		}
	}
	return best, nil
}
