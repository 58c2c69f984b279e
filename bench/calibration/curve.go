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

// A forecast sets what learning curves said that a doubling would gain beside what it did.
type forecast struct {
	truth stats.Moments
	said  []model.Figure
}

// forecasts has those of twice the items and of twice the ratings, each for R² and for pairs.
type forecasts [2][2]forecast

const twiceItems, twiceRatings = 0, 1

// double records what a doubling gains on a test set.
func (f *forecasts) double(what int, before, after, test *data.Set) {
	from, to := accuracies(before, test), accuracies(after, test)
	for k := range from {
		if gain := to[k] - from[k]; !math.IsNaN(gain) {
			f[what][k].truth.Add(gain, 1)
		}
	}
}

// foretell records what a set's learning curve says of some doublings.
func (f *forecasts) foretell(set *data.Set, doublings ...int) {
	curve := must(eval.Learning(context.Background(), set, fitPooled))
	for k, g := range []*eval.Growth{curve.R2, curve.Pairs} {
		for _, what := range doublings {
			if g != nil {
				f[what][k].said = append(f[what][k].said, [2]model.Figure{g.TwiceItems, g.TwiceRatings}[what])
			}
		}
	}
}

func (f *forecasts) print(w io.Writer, name string) {
	for what, doubled := range []string{"items", "ratings"} {
		for k, figure := range []string{"R²", "pairs"} {
			truth, said := f[what][k].truth.Mean, f[what][k].said
			if len(said) == 0 {
				continue
			}
			values := stats.Summarise(seq.Map(said, func(s model.Figure) float64 { return s.Value }))
			covered := seq.Count(said, func(s model.Figure) bool { return s.Low <= max(0, truth) && truth <= s.High })
			fmt.Fprintf(w, "| %s | %s | %s | %.3f | %.3f ± %.3f | %d of %d |\n", name, doubled, figure, truth, values.Mean, math.Sqrt(values.Variance()), covered, len(said))
		}
	}
}

// checkCurves tries simulated worlds or, given their folder, public sets.
func checkCurves(w io.Writer, folder string, only *regexp.Regexp, runs int, seed uint64) {
	fmt.Fprintln(w, "| Ratings | Twice the | Figure | True gain | Forecast | Covered |\n|---|---|---|--:|--:|--:|")
	for _, size := range [][2]int{{30, 16}, {300, 16}, {60, 128}, {300, 128}} {
		if name := fmt.Sprintf("simulated, %d prompts, %d dimensions", size[0], size[1]); folder == "" && only.MatchString(name) {
			simulatedForecasts(stream(seed), size[0], size[1], runs).print(w, name)
		}
	}
	for _, name := range []string{"simpeval", "dices990", "crehate", "csc"} {
		if folder != "" && only.MatchString(name) {
			set := must(data.Load(context.Background(), []string{filepath.Join(folder, name+".arrow")}, data.Options{}))
			halvedForecasts(stream(seed), set, runs).print(w, "`"+name+"`")
		}
	}
}

// simulatedForecasts draws a set, the same with twice the items, and with twice the ratings.
func simulatedForecasts(rng *rand.Rand, prompts, dim, runs int) *forecasts {
	draw := func(prompts int) *data.Set {
		return must(data.New(world{prompts: prompts, responses: 4}.rivals(rng, dim)))
	}
	f, test := &forecasts{}, draw(1000).Halve(0)
	for range runs {
		most := draw(2 * prompts)
		rows, longer := seq.Indices(most.Len()/2), most.Halve(0)
		f.double(twiceItems, longer.Subset(rows), longer, test)
		f.double(twiceRatings, longer.Subset(rows), most.Subset(rows), test)
		f.foretell(longer.Subset(rows), twiceItems, twiceRatings)
	}
	return f
}

// halvedForecasts foretells from half of a set's prompts, or of its ratings, what
// the whole gains. Each seventh of the prompts is the test set in turn.
func halvedForecasts(rng *rand.Rand, set *data.Set, runs int) *forecasts {
	f := &forecasts{}
	for range runs {
		parts := splitPrompts(rng, set, 7)
		for k := range parts {
			rest := slices.Concat(parts[k+1:], parts[:k])
			test, whole, half := set.Subset(parts[k]), set.Subset(slices.Concat(rest...)), set.Subset(slices.Concat(rest[:3]...))
			sparse := whole.Halve(rng.Uint64())
			f.double(twiceItems, half, whole, test)
			f.double(twiceRatings, sparse, whole, test)
			if k == 0 {
				f.foretell(half, twiceItems)
				f.foretell(sparse, twiceRatings)
			}
		}
	}
	return f
}

func fitPooled(ctx context.Context, set *data.Set) (*model.Model, error) {
	return train.Fit(ctx, set, train.Options{NoGroups: true, NoAnnotators: true})
}

// accuracies trains on one set, and returns the R² and the accuracy on pairs of another.
func accuracies(training, test *data.Set) [2]float64 {
	ctx := context.Background()
	m := must(fitPooled(ctx, training))
	predictions := must(eval.Predict(ctx, m, test))
	var means, misses stats.Moments
	for i, p := range predictions {
		y := stats.Summarise(test.Scores(i)).Mean
		means.Add(y, 1)
		misses.Add((y-p.Mean)*(y-p.Mean), 1)
	}
	figures := [2]float64{1 - misses.Mean*misses.N/means.Squares, math.NaN()}
	if picks := eval.Picks(test, eval.MeanRewards(m, predictions), false, false); picks != nil {
		figures[1] = picks.Rules[0].Accuracy.Value
	}
	return figures
}

// splitPrompts divides a set's prompts at random into n lists of rows.
func splitPrompts(rng *rand.Rand, set *data.Set, n int) [][]int {
	prompts := stats.Members(stats.Clusters(set.Len(), set.Cluster))
	prompts = seq.Pick(prompts, rng.Perm(len(prompts)))
	return seq.Of(n, func(k int) []int { return slices.Concat(prompts[k*len(prompts)/n : (k+1)*len(prompts)/n]...) })
}
