package main

import (
	"context"
	"slices"

	"pluralrm/cmd/internal/audit"
	"pluralrm/data/simulate"
)

// opinionTrials count the heads whose own group was named closest, and was
// among the contenders.
type opinionTrials struct{ closest, contends tally }

// tryOpinions trains a head on each of eight groups' ratings alone, and audits
// it on 100 new questions, of which a group is asked each of the given shares.
func tryOpinions(ctx context.Context, seeds int, asked ...float64) []opinionTrials {
	trials := make([]opinionTrials, len(asked))
	for seed := range uint64(seeds) {
		rated, fresh := simulate.Cultures(simulate.Config{Seed: seed, Items: 1000}, simulate.Society{Groups: 8, Residual: 1}).Cut(600)
		for _, group := range rated.Groups {
			_, own := rated.HoldOut(group)
			head := pooled(fit(ctx, own))
			for j, share := range asked {
				o := must(audit.MeasureOpinions(ctx, head, must(fresh.Survey(seed, share).Set()), 0))
				trials[j].closest.add(o.Closest.Country == group)
				trials[j].contends.add(slices.Contains(o.Closest.Contenders, group))
			}
		}
	}
	return trials
}

func printOpinions(ctx context.Context, seeds int) {
	asked := []float64{1, 0.3}
	printHeader("Questions that a group is asked", "Own group named closest", "Among the contenders")
	for j, t := range tryOpinions(ctx, seeds, asked...) {
		printRow(percent(asked[j]), t.closest.String(), t.contends.String())
	}
}
