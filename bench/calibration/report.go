package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

// reported returns a report's Markdown.
func reported(m *model.Model, set *data.Set, minGroupSize int) string {
	tables, args := tablesOf(set)
	return printed(m, tables, append([]string{"report", "MODEL", "--format=markdown", "--no-text", fmt.Sprint("--min-group-size=", minGroupSize)}, args...)...)
}

func namesAPair(report string) bool {
	return strings.Contains(report, "are the most alike") || strings.Contains(report, "are furthest apart")
}

// shuffleWithinItems leaves each item its ratings and its raters, but not who gave which.
func shuffleWithinItems(rng *rand.Rand, items []data.Item) {
	for _, item := range items {
		rng.Shuffle(len(item.Ratings), func(a, b int) {
			item.Ratings[a].Score, item.Ratings[b].Score = item.Ratings[b].Score, item.Ratings[a].Score
		})
	}
}

// tryAlike asks the report which groups are alike. Where groups differ, each is nearest its neighbours.
func tryAlike(w world) func(*rand.Rand, *tally) {
	m := taught(w.groups, train.Options{NoGroups: true})
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng)
		t.finds("report: groups alike or apart", namesAPair(reported(m, p.set(), 2)), w.null())
		if !w.null() {
			shuffleWithinItems(rng, p.items)
			t.finds("report: groups alike or apart, shuffled", namesAPair(reported(m, p.set(), 2)), true)
		}
	}
}

var otherRule = regexp.MustCompile(`[Uu]se (quantile|worst-group|bridging)`)

// tryRulings gives the report responses that all have one spread, so that no rule beats mean. It then draws
// ratings from the model's own predictions, which makes it calibrated, and again half a point higher.
func tryRulings(w world) func(*rand.Rand, *tally) {
	m := taught(w.groups, train.Options{})
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng).blind()
		t.finds("report: a rule other than mean", otherRule.MatchString(reported(m, p.set(), 2)), true)
		predictions := must(eval.Predict(context.Background(), m, p.set()))
		for _, shift := range []float64{0, 0.5} {
			for i, prediction := range predictions {
				own := prediction.Mean + shift + math.Sqrt(max(0, prediction.Std*prediction.Std-prediction.Disagreement*prediction.Disagreement))*rng.NormFloat64()
				p.items[i].Ratings = seq.Of(4, func(int) data.Rating { return data.Rating{Score: own + prediction.Disagreement*rng.NormFloat64()} })
			}
			t.finds("report: not calibrated", !strings.Contains(reported(m, p.set(), 2), "No miscalibration is found"), shift == 0)
		}
	}
}

// tryAttributes gives three attributes the same noise, and then one of them a third more.
func tryAttributes(w world) func(*rand.Rand, *tally) {
	names := []string{"a", "b", "c"}
	sets := slices.Repeat([]*data.Set{w.draw(stream(1), stream(2)).blind().set()}, 3)
	m := fit(must(sets[0].WithAttributes(names, sets)), train.Options{Epochs: 2})
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng)
		for _, noise := range []float64{1, 4.0 / 3} {
			rows := seq.Of(w.items, func(i int) row {
				r := row{"prompt_id": i / perPrompt, "embedding": p.items[i].Embedding}
				for k, spread := range []float64{noise, 1, 1} {
					r[names[k]] = seq.Of(3, func(int) float64 { return p.mean[i] + spread*rng.NormFloat64() })
				}
				return r
			})
			text := printed(m, map[string][]row{"DATA": rows}, "eval", "MODEL", "DATA")
			t.finds("eval: one attribute has clearly the most spread", !strings.Contains(text, "It is not clearly above"), noise == 1)
		}
	}
}
