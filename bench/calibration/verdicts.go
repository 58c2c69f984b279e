package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func rivalWorlds() (worlds []world) {
	for _, prompts := range []int{8, 20, 60, 200} {
		worlds = append(worlds,
			world{prompts: prompts, responses: 2}, world{prompts: prompts, responses: 8},
			world{prompts: prompts, responses: 4, binary: true}, world{prompts: prompts, responses: 4, votes: true})
	}
	return worlds
}

// rivals draws responses to prompts, with four ratings each. The first three of
// an embedding's dimensions show how easy the prompt is, how good the response
// is, and how far people differ on it. The rest are noise, half of it the prompt's.
func (w world) rivals(rng *rand.Rand, dim int) (items []data.Item) {
	for prompt := range w.prompts {
		shared := normals(rng, dim)
		for range w.responses {
			own := normals(rng, dim)
			x := seq.Of(dim, func(d int) float32 { return float32((shared[d] + own[d]) / math.Sqrt2) })
			x[0], x[1], x[2] = float32(shared[0]+0.3*own[0]), float32(own[1]), float32(own[2])
			item, mean := data.Item{PromptID: data.IntID(int64(prompt)), Embedding: x}, shared[0]+0.5*own[1]+0.3*rng.NormFloat64()
			for _, noise := range normals(rng, 4) {
				y := mean + noiseSD*math.Exp(0.4*own[2])*noise
				if w.binary {
					y = stats.Indicator(y > 0)
				}
				item.Ratings = append(item.Ratings, data.Rating{Score: y})
			}
			items = append(items, item)
		}
	}
	return items
}

// judged makes a set of rivals. In a world of votes, their ratings decide a vote on each pair.
func (w world) judged(items []data.Item) *data.Set {
	var votes []data.Vote
	if items = slices.Clone(items); w.votes {
		for a := range items {
			for b := a + 1; b%w.responses > 0; b++ {
				for j, r := range items[a].Ratings {
					votes = append(votes, data.Vote{A: a, B: b, Share: stats.Indicator(r.Score > items[b].Ratings[j].Score)})
				}
			}
			items[a].Ratings = nil
		}
	}
	return must(data.New(items, votes...))
}

// shuffled permutes the items' lists of ratings: within each prompt, which leaves
// only how easy it is, or among all items, which leaves pure noise.
func shuffled(rng *rand.Rand, items []data.Item, withinPrompts bool) []data.Item {
	after := slices.Clone(items)
	for _, rows := range stats.Members(stats.Clusters(len(items), func(i int) data.ID {
		if withinPrompts {
			return items[i].PromptID
		}
		return data.ID{}
	})) {
		for k, from := range rng.Perm(len(rows)) {
			after[rows[k]].Ratings = items[rows[from]].Ratings
		}
	}
	return after
}

// tryVerdicts trains with the default recipe on real signal, on ratings shuffled within prompts, and on pure noise.
func tryVerdicts(w world) func(*rand.Rand, *tally) {
	const dim = 16
	ctx := context.Background()
	return func(rng *rand.Rand, t *tally) {
		fit := func(items []data.Item) *model.Model { return must(train.Fit(ctx, w.judged(items), train.Options{})) }
		items := w.rivals(rng, dim)
		sound := fit(items)
		signal, easy, noise := sound.Card().Verdicts, fit(shuffled(rng, items, true)).Card().Verdicts, fit(shuffled(rng, items, false)).Card().Verdicts
		t.finds("train: picks", easy.Picks.Value == model.Yes, true)
		t.finds("train: picks", signal.Picks.Value == model.Yes, false)
		t.finds("train: predicts", noise.Predicts.Value == model.Yes, true)
		t.finds("train: predicts", signal.Predicts.Value == model.Yes, false)
		if !w.votes {
			t.finds("train: flags", noise.Flags.Value == model.Yes, true)
			t.finds("train: flags", signal.Flags.Value == model.Yes, false)
			t.finds("train: easy prompts give predicts yes and picks no", easy.Predicts.Value == model.Yes && easy.Picks.Value == model.No, false)
		}
		fresh := w.rivals(rng, dim)
		for _, null := range []bool{false, true} {
			if null {
				fresh = shuffled(rng, fresh, true)
			}
			picks := must(eval.Evaluate(ctx, sound, w.judged(fresh), eval.Options{})).Picks
			t.finds("eval: picks", eval.JudgePicks(picks).Value == model.Yes, null)
		}
	}
}

// onShuffledRatings counts the false verdicts of the default recipe on public sets, whole and cut to a few prompts.
func onShuffledRatings(w io.Writer, folder string, only *regexp.Regexp, runs int, seed uint64) {
	ctx := context.Background()
	fmt.Fprintln(w, "\n| Ratings | Prompts | Runs | Within prompts: `picks` | Pure noise: `picks` | `predicts` | `flags` |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, name := range []string{"simpeval", "csc"} {
		if !only.MatchString("verdicts: " + name) {
			continue
		}
		all := panel{items: itemsOf(must(data.Load(ctx, []string{filepath.Join(folder, name+".arrow")}, data.Options{})))}.blind().items
		prompts := stats.Members(stats.Clusters(len(all), func(i int) data.ID { return all[i].PromptID }))
		for _, n := range []int{10, 25, len(prompts)} {
			var yes [4]float64
			for run := range runs {
				rng := rand.New(rand.NewPCG(uint64(run), seed))
				items := seq.Pick(all, slices.Concat(seq.Pick(prompts, rng.Perm(len(prompts))[:n])...))
				judge := func(withinPrompts bool) model.Verdicts {
					return must(train.Fit(ctx, must(data.New(shuffled(rng, items, withinPrompts))), train.Options{})).Card().Verdicts
				}
				easy, noise := judge(true), judge(false)
				for k, v := range []model.Verdict{easy.Picks, noise.Picks, noise.Predicts, noise.Flags} {
					yes[k] += stats.Indicator(v.Value == model.Yes)
				}
			}
			fmt.Fprintf(w, "| `%s` | %d | %d | %.0f | %.0f | %.0f | %.0f |\n", name, n, runs, yes[0], yes[1], yes[2], yes[3])
		}
	}
}
