package train_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/model"
	"pluralrm/train"
)

// contrary gives every fourth vote to a group that wants the opposite.
func contrary(p simulate.Panel) simulate.Panel {
	for i := range p.Votes {
		v := &p.Votes[i]
		if v.Group = "many"; i%4 == 0 {
			v.Group, v.Share = "few", 1-v.Share
		}
	}
	return p
}

func votesOf(p simulate.Panel, group string, most int) simulate.Panel {
	p.Votes = slices.DeleteFunc(slices.Clone(p.Votes), func(v data.Vote) bool { return v.Group != group })
	p.Votes = p.Votes[:min(most, len(p.Votes))]
	return p
}

func TestVotesKeepAFaintDimension(t *testing.T) {
	p, random := simulate.Pairs(simulate.Config{Items: 400, Dim: 12}, 0.1), rand.New(rand.NewPCG(1, 1))
	seen, unseen := cut(altered(p, func(i int, item *data.Item) {
		for d := range item.Embedding {
			item.Embedding[d] = float32(random.NormFloat64())
		}
		item.Embedding[0] = float32(1e-8 * (4 + p.Truth[i].Mean))
	}), 300)
	m := fit(t, seen, train.Options{Epochs: 12})
	atLeast(t, "accuracy", measure(t, m, unseen).Comparisons.Accuracy.Value, 0.85)
	if !m.Card().Recipe.Ensembles[0].Solved {
		t.Error("the first tower was not solved")
	}
	again := fit(t, seen, train.Options{Epochs: 1, InitFrom: m})
	atLeast(t, "accuracy after --init-from", measure(t, again, unseen).Comparisons.Accuracy.Value, 0.85)
}

func TestBalancedGroupsOutvoteNobody(t *testing.T) {
	seen, unseen := cut(contrary(simulate.Pairs(simulate.Config{Items: 500}, 0.1)), 400)
	for balanced, want := range map[bool][2]float64{false: {0.12, 0.3}, true: {-0.03, 0.03}} {
		m := fit(t, seen, train.Options{Epochs: 8, NoGroups: true, BalanceGroups: balanced})
		predictions, lean := predict(t, m, unseen), 0.0
		for _, v := range unseen.Votes {
			lean += math.Copysign(1, unseen.Truth[v.A].Mean-unseen.Truth[v.B].Mean) * (m.Prefer(predictions[v.A], predictions[v.B]) - 0.5)
		}
		within(t, "the lean towards the larger group", lean/float64(len(unseen.Votes)), want[0], want[1])
	}
}

func TestAnAdapterLearnsFromVotes(t *testing.T) {
	seen, unseen := cut(contrary(simulate.Pairs(simulate.Config{Items: 600}, 0.1)), 440)
	m := fit(t, votesOf(seen, "many", math.MaxInt), train.Options{Epochs: 12})
	adapter := must(train.Adapt(t.Context(), m, must(votesOf(seen, "few", 200).Set()), "few"))
	atLeast(t, "the cross-validated gain", adapter.Gain.Low, 0.3)
	groups := measure(t, must(m.WithAdapters(adapter)), unseen).Groups.Groups
	few := groups[slices.IndexFunc(groups, func(g model.GroupFigures) bool { return g.Group == "few" })]
	within(t, "the log loss of the new group", few.NLL, 0, 0.55)

	// Voters like those that the head was trained on need no adapter.
	same := must(train.Adapt(t.Context(), m, must(votesOf(unseen, "many", 300).Set()), "others"))
	within(t, "the low end of their gain", same.Gain.Low, -1, 0)

	_, err := train.Adapt(t.Context(), m, must(simulate.Noise(simulate.Config{Items: 9}).Set()), "few")
	refused(t, err, "--comparisons")
}
