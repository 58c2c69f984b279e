package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// sizes returns worlds for the claims that take only items as a sample, under each change.
func sizes(changes ...func(*world)) (worlds []world) {
	for _, items := range []int{20, 60, 200} {
		for _, change := range changes {
			worlds = append(worlds, world{design: "sparse", groups: 4, size: 300, items: items, byItems: true})
			change(&worlds[len(worlds)-1])
		}
	}
	return worlds
}

// taught returns a head that was trained on many people of groups that differ.
func taught(groups int, opts train.Options) *model.Model {
	opts.NoAnnotators = true
	return fit(world{design: "sparse", groups: groups, size: 300, items: 1500, offset: 0.4, side: 0.4}.draw(stream(1), stream(2)).set(), opts)
}

// audit runs that command on some rows, and returns what it prints.
func audit[Result any](kind string, m *model.Model, rows []row) Result {
	return command[Result](m, map[string][]row{"DATA": rows}, "audit", kind, "MODEL", "DATA", "--json")[0]
}

// tryLanguages garbles each prompt in each language, and makes the items of the last one worse.
func tryLanguages(w world) func(*rand.Rand, *tally) {
	type language struct {
		Language           string
		Shift, Spearman, P model.Figure
		Cost               model.Figure `json:"token_cost"`
		Flips              map[string]struct{ Share model.Figure }
	}
	m := taught(w.groups, train.Options{NoGroups: true})
	measure := func(items int, rng *rand.Rand) (worse language, alarm bool) {
		var rows []row
		source := world{items: items}.draw(rng, rng).items
		for _, name := range []string{"en", "a", "b", "c", "worse"} {
			var garbling []float64
			for i, item := range source {
				if i%perPrompt == 0 {
					garbling = normals(rng, 4)
					garbling[0] -= stats.Indicator(name == "worse")
				}
				rows = append(rows, row{
					"language": name, "parallel_id": i, "prompt_id": i / perPrompt, "tokens": int(30 * math.Exp(0.6*float64(item.Embedding[2])+0.2*garbling[3])),
					"embedding": seq.Of(3, func(k int) float64 { return float64(item.Embedding[k]) + 0.3*garbling[k] + 0.1*rng.NormFloat64() }),
				})
			}
		}
		for _, l := range audit[struct{ Languages []language }]("languages", m, rows).Languages {
			if l.Language == "worse" {
				worse = l
			} else {
				alarm = alarm || l.P.Value <= 0.05
			}
		}
		return worse, alarm
	}
	truth, _ := measure(6000, stream(4))
	return func(rng *rand.Rand, t *tally) {
		l, alarm := measure(w.items, rng)
		t.covers("languages: shift", l.Shift, truth.Shift.Value)
		t.covers("languages: spearman", l.Spearman, truth.Spearman.Value)
		t.covers("languages: token_cost", l.Cost, truth.Cost.Value)
		t.covers("languages: flips", l.Flips["contested"].Share, truth.Flips["contested"].Share.Value)
		t.finds("languages: p", alarm, true)
		t.finds("languages: p", l.P.Value <= 0.05, false)
	}
}

// tryOpinions makes each prompt a question of two options, which each country is asked three times in four.
func tryOpinions(w world) func(*rand.Rand, *tally) {
	type figures struct {
		Country    string
		Head, Edge model.Figure
		Over       model.Figure `json:"head_over_uniform"`
		Own        model.Figure `json:"own_head_over_head"`
	}
	type result struct {
		Overall   figures
		Countries []figures
		Closest   struct {
			Country    string
			Contenders []string
		}
	}
	m := taught(w.groups, train.Options{})
	measure := func(items int, rng *rand.Rand) (r result, first figures) {
		var rows []row
		p := world{items: items}.draw(rng, rng)
		for i := 0; i < items; i += perPrompt {
			always := rng.IntN(w.groups)
			asked := seq.Where(w.groups, func(g int) bool { return g == always || rng.IntN(3) > 0 })
			shares := seq.Map(asked, func(g int) float64 {
				return stats.NormalCDF(p.mean[i] - p.mean[i+1] + w.shift(g, p.v[i]-p.v[i+1]) + 0.2*rng.NormFloat64())
			})
			for _, item := range p.items[i : i+perPrompt] {
				rows = append(rows, row{"prompt_id": i, "embedding": item.Embedding, "groups": seq.Pick(names, asked), "scores": shares})
				shares = seq.Map(shares, func(share float64) float64 { return 1 - share })
			}
		}
		r = audit[result]("opinions", m, rows)
		return r, r.Countries[slices.IndexFunc(r.Countries, func(f figures) bool { return f.Country == names[0] })]
	}
	truth, country := measure(12_000, stream(4))
	return func(rng *rand.Rand, t *tally) {
		r, first := measure(w.items, rng)
		t.covers("opinions: head", r.Overall.Head, truth.Overall.Head.Value)
		t.covers("opinions: head_over_uniform", r.Overall.Over, truth.Overall.Over.Value)
		t.covers("opinions: own_head_over_head", r.Overall.Own, truth.Overall.Own.Value)
		t.covers("opinions: a country's head", first.Head, country.Head.Value)
		t.covers("opinions: a country's edge", first.Edge, country.Edge.Value)
		t.count("opinions: contenders", coverage, slices.Contains(r.Closest.Contenders, truth.Closest.Country))
	}
}

// tryAdapt fits an adapter to one rating of each item, by the first group of the
// world. The truth is that adapter's gain on many new items.
func tryAdapt(w world) func(*rand.Rand, *tally) {
	ctx, m := context.Background(), taught(w.groups, train.Options{NoGroups: true})
	rated := func(items int, rng *rand.Rand) panel {
		w := w
		w.design, w.items = "single", items
		return w.draw(stream(5), rng).blind()
	}
	fresh := rated(3000, stream(4)).set()
	return func(rng *rand.Rand, t *tally) {
		adapter := must(train.Adapt(ctx, m, rated(w.items, rng).set(), "new"))
		var gain stats.Moments
		for i, p := range must(eval.Predict(ctx, must(m.WithAdapters(adapter)), fresh)) {
			y, own := stats.Summarise(fresh.Scores(i)), p.Groups[0]
			gain.Add(y.NLL(p.Mean, p.Std*p.Std)-y.NLL(own.Mean, own.Std*own.Std), 1)
		}
		t.covers("adapt: gain", adapter.Gain, gain.Mean)
		t.finds("adapt: gain above zero", adapter.Gain.Low > 0, w.null())
	}
}
