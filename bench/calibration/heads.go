package main

import (
	"context"
	"math/rand/v2"
	"slices"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func stream(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 7)) }

// fit trains a small head.
func fit(set *data.Set, opts train.Options) *model.Model {
	opts.Hidden, opts.BatchSize, opts.LearningRate = 16, 32, 0.01
	return must(train.Fit(context.Background(), set, opts))
}

// blind takes the annotators' ids and groups away.
func (p panel) blind() panel {
	for _, item := range p.items {
		for j := range item.Ratings {
			item.Ratings[j].Annotator, item.Ratings[j].Group = "", ""
		}
	}
	return p
}

// voting turns each person's ratings of a prompt's two items into a vote.
func (p panel) voting() *data.Set {
	var votes []data.Vote
	p.items = slices.Clone(p.items)
	for i := 0; i < len(p.items); i += perPrompt {
		for j, r := range p.items[i].Ratings {
			votes = append(votes, data.Vote{A: i, B: i + 1, Annotator: r.Annotator, Group: r.Group, Share: stats.Indicator(r.Score > p.items[i+1].Ratings[j].Score)})
		}
		p.items[i].Ratings, p.items[i+1].Ratings = nil, nil
	}
	return must(data.New(p.items, votes...))
}

func promptWorlds() []world {
	return []world{
		{design: "dense", groups: 2, size: 3, items: 200},
		{design: "dense", groups: 2, size: 10, items: 200, binary: true},
		{design: "sparse", groups: 2, size: 30, items: 400},
		{design: "sparse", groups: 2, size: 300, items: 400, binary: true},
	}
}

// tryFigures tries the intervals that take the annotators as given. The people
// stay, the items are new, and the truth is the figure on 40,000 items.
func tryFigures(w world) func(*rand.Rand, *tally) {
	draw := func(items int, rng *rand.Rand) panel {
		w := w
		w.items = items
		return w.draw(stream(1), rng).blind()
	}
	opts := train.Options{}
	if w.binary {
		opts.Likelihood = "ordinal"
	}
	m, weaker := fit(draw(1500, stream(2)).set(), opts), fit(draw(100, stream(3)).set(), opts)
	figures := func(p panel) map[string]model.Figure {
		ctx, set := context.Background(), p.set()
		a, q, c := must(eval.MeasureAgreement(ctx, set)), must(eval.Model(ctx, m, set)), must(eval.Against(ctx, m, weaker, set))
		f := map[string]model.Figure{
			"alpha_nominal": a.AlphaNominal, "alpha_ordinal": a.AlphaOrdinal, "alpha_interval": a.AlphaInterval,
			"icc1": a.ICC, "noise_ceiling": a.NoiseCeiling, "rmse_floor": a.RMSEFloor,
			"eval: nll": q.NLL, "eval: gain": q.Gain, "eval: rmse": q.RMSE, "eval: spearman": q.Spearman, "eval: variance_ratio": q.VarianceRatio,
			"eval: auroc": q.Flags.AUROC, "eval: precision": q.Flags.Precision,
			"eval: mean_only_auroc": q.Flags.MeanOnlyAUROC, "eval: mean_only_precision": q.Flags.MeanOnlyPrecision,
			"against: rmse": c.RMSE.Difference, "against: spearman": c.Spearman.Difference, "against: contested_auroc": c.AUROC.Difference,
		}
		if o := q.Ordinal; o != nil {
			f["eval: log_loss"], f["eval: wasserstein"] = o.LogLoss, o.Wasserstein
		} else {
			delete(f, "alpha_nominal") // no two ratings are equal
		}
		if w.design == "dense" && !w.binary {
			votes := must(eval.Model(ctx, m, p.voting()))
			f["votes: gain"], f["votes: accuracy"], f["votes: split_auroc"] = votes.Gain, votes.Comparisons.Accuracy, votes.Comparisons.SplitAUROC
		}
		return f
	}
	truth := figures(draw(40_000, stream(4)))
	return func(rng *rand.Rand, t *tally) {
		for name, f := range figures(draw(w.items, rng)) {
			t.covers(name, f, truth[name].Value)
		}
	}
}

func peopleWorlds(changes ...func(*world)) []world {
	var worlds []world
	for _, w := range with(changes...) {
		if w.design == "sparse" || w.design == "dense" && w.size <= 10 {
			worlds = append(worlds, w)
		}
	}
	return worlds
}

// tryHeads measures fixed heads on new people and new items.
func tryHeads(w world) func(*rand.Rand, *tally) {
	m, pooled := taught(w.groups, train.Options{}), taught(w.groups, train.Options{NoGroups: true, Epochs: 3})
	return func(rng *rand.Rand, t *tally) {
		ctx, set := context.Background(), w.draw(rng, rng).set()
		g, c := must(eval.Model(ctx, m, set)).Groups, must(eval.Against(ctx, m, pooled, set))
		t.coversMean("eval: groups' gain", g.Gain)
		t.coversMean("eval: where", g.Where)
		t.coversMean("against: nll", c.NLL.Difference)
		t.coversMean("against: a group's nll", c.Groups[0].NLL.Difference)
	}
}

// tryWorstServed gives a pooled head groups that are alike, or a first that is noisier.
func tryWorstServed(w world) func(*rand.Rand, *tally) {
	m := fit(world{design: "sparse", groups: 2, size: 300, items: 1000}.draw(stream(1), stream(2)).blind().set(), train.Options{})
	return func(rng *rand.Rand, t *tally) {
		worst := must(eval.Model(context.Background(), m, w.draw(rng, rng).set())).Groups.WorstServed
		t.finds("eval: worst_served", worst == names[0] || !w.noisy && worst != "", !w.noisy)
	}
}

// tryTraining trains on each panel, and counts what the card says of its groups.
func tryTraining(w world) func(*rand.Rand, *tally) {
	w.items = max(300, w.items)
	return func(rng *rand.Rand, t *tally) {
		card := fit(w.draw(rng, rng).set(), train.Options{Epochs: 10, NoAnnotators: true}).Card()
		g := card.HeldOut.Groups
		t.finds("card: group heads gain", g.Gain.Low > 0, w.null())
		t.finds("card: knows where groups differ", g.Where.Low > 0, w.null())
		t.finds("card: divides_groups", card.Evidence.DividesGroups.Shown, w.null())
		t.finds("card: contested_by groups", card.Evidence.Groups.Shown, w.null())
	}
}
