package train_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/model"
	"pluralrm/train"
)

func TestFlagsNameTheirCause(t *testing.T) {
	seen, unseen := cut(simulate.Causes(simulate.Config{Items: 2600}), 1600)
	m := fit(t, seen, train.Options{})
	predictions := predict(t, m, unseen)
	between := func(p model.Prediction) float64 { return p.BetweenGroups }
	atLeast(t, "the AUROC of BetweenGroups", tells(unseen, predictions, simulate.Split, simulate.Individual, between), 0.95)
	for kind, cause := range map[simulate.Kind]model.Cause{simulate.Split: model.CauseGroups, simulate.Individual: model.CauseIndividuals} {
		var flagged []model.Prediction
		for i, p := range predictions {
			if p.Contested && unseen.Truth[i].Kind == kind {
				flagged = append(flagged, p)
			}
		}
		atLeast(t, "the share rightly put down to "+string(cause), share(flagged, func(p model.Prediction) bool { return p.ContestedBy == cause }), 0.8)
	}
	q := measure(t, m, unseen).Groups
	atLeast(t, "the gain of the group heads", q.Gain.Low, 0.02)
	atLeast(t, "knowing where groups differ", q.Where.Low, 0.1)
	if !slices.ContainsFunc(m.Card().Prompts, func(p model.Prompt) bool { return p.DividesGroups }) {
		t.Error("the card lists no prompt that divides groups")
	}
}

func TestShuffledGroupsAreNotBlamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := altered(simulate.Causes(simulate.Config{Items: 1000}), func(_ int, item *data.Item) {
		r := item.Ratings
		random.Shuffle(len(r), func(a, b int) { r[a].Score, r[b].Score = r[b].Score, r[a].Score })
	})
	m := fit(t, p, train.Options{})
	within(t, "the share blamed on groups", share(predict(t, m, p), func(p model.Prediction) bool {
		return p.DividesGroups || p.ContestedBy == model.CauseGroups
	}), 0, 0.02)
	atLeast(t, "the gain of the group heads", m.Card().HeldOut.Groups.Gain.Value, -0.002)
}

func TestManyRareAndUnlabelledGroups(t *testing.T) {
	seen, unseen := cut(simulate.Cultures(simulate.Config{Items: 1200}, simulate.Society{Groups: 200, Rare: 40, Unlabelled: 0.2}), 800)
	m := fit(t, seen, train.Options{Epochs: 40})
	atLeast(t, "the gain of the group heads", measure(t, m, unseen).Groups.Gain.Low, 0.05)
	common, _ := unseen.HoldOut(seen.Groups[160:]...)
	_, rare := unseen.HoldOut(seen.Groups[160:]...)
	atLeast(t, "the common groups' gain", measure(t, m, common).Groups.Gain.Value, 0.05)
	atLeast(t, "the rare groups' gain", measure(t, m, rare).Groups.Gain.High, 0)
}

func TestBalanceGroupsStopsTheMajoritySettingTheReward(t *testing.T) {
	p := altered(small(), func(_ int, item *data.Item) {
		item.Ratings = append(slices.Repeat([]data.Rating{{Score: 5, Group: "many"}}, 9), data.Rating{Score: 1, Group: "few"})
	})
	for balance, want := range map[bool]float64{false: 4.6, true: 3} {
		got := predict(t, fit(t, p, train.Options{Epochs: 2, BalanceGroups: balance}), p)[0]
		within(t, "the pooled mean", got.Mean, want-0.01, want+0.01)
		within(t, "the minority's mean", got.Groups[0].Mean, 0.95, 1.05)
		within(t, "the majority's mean", got.Groups[1].Mean, 4.95, 5.05)
	}
}

// few keeps the first n of a panel's ratings.
func few(p simulate.Panel, n int) simulate.Panel {
	return altered(p, func(_ int, item *data.Item) {
		item.Ratings = item.Ratings[:min(n, len(item.Ratings))]
		n -= len(item.Ratings)
	})
}

func TestGroupsNeverSeen(t *testing.T) {
	seen, unseen := cut(simulate.Cultures(simulate.Config{Items: 1400}, simulate.Society{Residual: 0.25}), 800)
	strangers := seen.Groups[:4]
	known, _ := seen.HoldOut(strangers...)
	features := model.GroupFeatures{Groups: seen.Groups, Columns: []string{"x", "y", "z"}, Values: seen.Features}
	features.Values[10][1] = math.NaN()
	base := fit(t, known, train.Options{GroupFeatures: &features})
	_, test := unseen.HoldOut(strangers...)

	features.Columns = []string{"X", "y", "Z"} // as a spreadsheet might save them
	atLeast(t, "the gain from features", measure(t, must(base.WithGroupFeatures(features)), test).Groups.Gain.Low, 0.05)

	var adapters []*model.Adapter
	for _, group := range strangers {
		_, own := seen.HoldOut(group)
		adapters = append(adapters, must(train.Adapt(t.Context(), base, must(few(own, 50).Set()), group)))
	}
	adapted := must(base.WithAdapters(adapters...))
	atLeast(t, "the gain from 50 ratings", measure(t, adapted, test).Groups.Gain.Low, 0.1)
	if before, after := predict(t, base, test)[0], predict(t, adapted, test)[0]; before.Mean != after.Mean || before.BetweenGroups != after.BetweenGroups {
		t.Errorf("adapters changed the base from %+v to %+v", before, after)
	}
	_, err := fit(t, known, brief).WithAdapters(adapters[0])
	refused(t, err, "another model")
	_, err = train.Adapt(t.Context(), base, must(known.Set()), seen.Groups[5])
	refused(t, err, "already")
}

func TestAdaptersToOrdinaryRatersClaimNothingAndCostLittle(t *testing.T) {
	const trials = 8
	seen, rest := cut(simulate.Causes(simulate.Config{Items: 1600}), 600)
	rest = altered(rest, func(_ int, item *data.Item) {
		item.Ratings = []data.Rating{{Score: item.Ratings[0].Score, Group: "new"}}
	})
	base := fit(t, seen, train.Options{Epochs: 40})
	var claimed, gained float64
	for range trials {
		var own simulate.Panel
		own, rest = cut(rest, 50)
		adapter := must(train.Adapt(t.Context(), base, must(own.Set()), "new"))
		claimed += adapter.Gain.Value / trials
		gained += measure(t, must(base.WithAdapters(adapter)), rest).Groups.Gain.Value / trials
	}
	atLeast(t, "the adapters' gain", gained, -0.05)
	within(t, "the gain that they claim", claimed, -0.05, 0.02)
}

// endsAfter is a context that is cancelled once it has been asked so many times.
type endsAfter struct {
	context.Context
	asked atomic.Int64
	limit int64
}

func (c *endsAfter) Err() error {
	if c.asked.Add(1) > c.limit {
		return context.Canceled
	}
	return nil
}

func TestAdaptStopsAfterItsLastRow(t *testing.T) {
	seen, own := cut(simulate.Causes(simulate.Config{Items: 130}), 100)
	base, set := fit(t, seen, train.Options{Epochs: 1}), must(own.Set())
	whole := &endsAfter{Context: t.Context(), limit: math.MaxInt64}
	must(train.Adapt(whole, base, set, "new"))
	if _, err := train.Adapt(&endsAfter{Context: t.Context(), limit: whole.asked.Load() / 2}, base, set, "new"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
