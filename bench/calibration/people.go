package main

import (
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/train"
)

func viewless(w *world) { w.viewless = true }

// tryPeople tries what the ratings alone show of people. Groups with far sides are camps.
func tryPeople(w world) func(*rand.Rand, *tally) {
	views := viewSD * viewSD * stats.Indicator(!w.viewless)
	total := offsetSD*offsetSD + views + noiseSD*noiseSD
	return func(rng *rand.Rand, t *tally) {
		all := must(annotators.Estimate(context.Background(), nil, w.draw(rng, rng).set()))
		if w.null() {
			t.covers("within_item_shares: harshness", all.Shares.Harshness, offsetSD*offsetSD/total)
			t.covers("within_item_shares: rest", all.Shares.Rest, noiseSD*noiseSD/total)
			t.finds("annotators: an axis", len(all.Axes) > 0, w.viewless)
		}
		if w.null() && !w.viewless {
			t.covers("within_item_shares: viewpoint", all.Shares.Viewpoint, views/total)
		}
		t.finds("annotators: camps", all.Camps > 0, w.null())
	}
}

// tryIndividuals measures one head on new people, each estimated from their own ratings.
func tryIndividuals(w world) func(*rand.Rand, *tally) {
	m := fit(world{design: "sparse", groups: 2, size: 100, items: 1500}.draw(stream(1), stream(2)).set(), train.Options{NoGroups: true})
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng)
		for _, item := range p.items {
			for j := range item.Ratings {
				item.Ratings[j].Group = ""
			}
		}
		q := must(eval.Model(context.Background(), m, p.set())).Annotators
		t.coversMean("eval: annotators' mse", q.MSE)
		t.coversMean("eval: annotators' gain", q.Gain)
		t.coversMean("eval: gain_over_offsets", q.GainOverOffsets)
	}
}

func tryViewpointFlags(w world) func(*rand.Rand, *tally) {
	w.items = max(300, w.items)
	return func(rng *rand.Rand, t *tally) {
		card := fit(w.draw(rng, rng).set(), train.Options{NoGroups: true, Epochs: 10}).Card()
		t.finds("card: divides_viewpoints", card.Evidence.DividesViewpoints.Shown, w.viewless)
	}
}

// tryFarAnnotators lists the far among people who differ only by normal offsets.
// It then makes the busiest answer at random.
func tryFarAnnotators(w world) func(*rand.Rand, *tally) {
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng)
		set, loads := p.set(), make([]float64, w.groups*w.size)
		far, _ := agreement.FarAnnotators(set)
		constant := seq.Count(far, func(o agreement.FarAnnotator) bool { return o.Why == "constant" })
		t.finds("far annotators: anyone", len(far) > constant, true)
		t.finds("far annotators: anyone constant", constant > 0, true)
		for i := range set.Len() {
			for _, a := range set.AnnotatorsOf(i) {
				loads[a]++
			}
		}
		busiest := floats.MaxIdx(loads)
		for _, item := range p.items {
			if j := slices.IndexFunc(item.Ratings, func(r data.Rating) bool { return r.Annotator == set.Annotators()[busiest] }); j >= 0 {
				item.Ratings[j].Score = set.Scores(rng.IntN(set.Len()))[0]
			}
		}
		far, _ = agreement.FarAnnotators(p.set())
		t.finds("far annotators: one who answers at random", slices.ContainsFunc(far, func(o agreement.FarAnnotator) bool { return o.Annotator == set.Annotators()[busiest] }), false)
	}
}
