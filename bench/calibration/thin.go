package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// A thinScale turns an item's true value into its ratings.
type thinScale struct {
	name        string
	likelihoods []string
	rate        func(rng *rand.Rand, value float64) []float64
}

// rare is 1 for 3% of standard normal values.
func rare(value float64) float64 { return stats.Indicator(value > 1.88) }

// opinions returns what so many people make of an item. Each is standard normal, as the value is.
func opinions(rng *rand.Rand, value float64, people int, scale func(float64) float64) []float64 {
	return seq.Map(normals(rng, people), func(noise float64) float64 { return scale(0.8*value + 0.6*noise) })
}

const withValShare = "gaussian with --val-share 0.2"

func thinScales() []thinScale {
	all := []string{"gaussian", withValShare, "ordinal", "categorical"}
	fiveLevels := func(y float64) float64 { return max(1, min(5, math.Round(4+y))) }
	continuous := func(rng *rand.Rand, value float64) []float64 {
		return opinions(rng, value, 3, func(y float64) float64 { return y })
	}
	return []thinScale{
		{"3% ones, one rating", all, func(rng *rand.Rand, value float64) []float64 { return opinions(rng, value, 1, rare) }},
		{"3% ones, five ratings", all, func(rng *rand.Rand, value float64) []float64 { return opinions(rng, value, 5, rare) }},
		{"3% ones, unanimous", all, func(rng *rand.Rand, value float64) []float64 {
			return slices.Repeat(opinions(rng, value, 1, rare), 5)
		}},
		{"1 to 5, three ratings", all, func(rng *rand.Rand, value float64) []float64 { return opinions(rng, value, 3, fiveLevels) }},
		{"1 to 5, unanimous", all, func(rng *rand.Rand, value float64) []float64 {
			return slices.Repeat(opinions(rng, value, 1, fiveLevels), 5)
		}},
		{"continuous, three ratings", []string{"gaussian", "votes"}, continuous},
	}
}

// thinItems draws items whose embeddings explain the given share of the variance of their true
// values. As an encoder's do, the embeddings vary mostly in a few directions, and have heavy tails.
func thinItems(rng *rand.Rand, n int, signal float64, scale thinScale) []data.Item {
	const dim, factors = 48, 6
	return seq.Of(n, func(i int) data.Item {
		z, size := normals(rng, factors), math.Exp(0.2*rng.NormFloat64())
		x := seq.Of(dim, func(d int) float32 { return float32(size * (z[d%factors] + 0.7*rng.NormFloat64())) })
		ratings := scale.rate(rng, math.Sqrt(signal)*z[0]+math.Sqrt(1-signal)*rng.NormFloat64())
		return data.Item{PromptID: data.IntID(int64(i / perPrompt)), Embedding: x, Ratings: seq.Map(ratings, func(y float64) data.Rating { return data.Rating{Score: y} })}
	})
}

// A thinFit is what one head claimed, and what it gained on new items.
type thinFit struct {
	world   string
	items   int
	claimed bool
	// gain is under the head's own likelihood. An ordinal head has a mean and a std
	// too, and least is the lower of its two gains.
	gain, least float64
}

var thinSizes = []int{20, 50, 120, 300, 1000}

// fitThin trains the default recipe in each world. Samples whose ratings are all alike are left out:
// they have no constant baseline to lose to.
func fitThin(only *regexp.Regexp, runs int, seed uint64, each io.Writer) (fits []thinFit) {
	ctx, number := context.Background(), uint64(0)
	for _, scale := range thinScales() {
		for _, likelihood := range scale.likelihoods {
			w, opts := world{responses: perPrompt, votes: likelihood == "votes"}, train.Options{}
			if likelihood == withValShare {
				opts.ValidationShare = new(0.2)
			} else if !w.votes {
				opts.Likelihood = likelihood
			}
			for _, signal := range []float64{0, 0.3, 0.9} {
				for _, n := range thinSizes {
					name := fmt.Sprintf("%s; %s", likelihood, scale.name)
					full := fmt.Sprintf("%s; signal %g; %d items", name, signal, n)
					if number++; !only.MatchString(full) {
						continue
					}
					fresh := w.judged(thinItems(stream(number), 6000, signal, scale))
					for run := range runs {
						rng := rand.New(rand.NewPCG(stats.Hash(number, uint64(run)), seed))
						m, err := train.Fit(ctx, w.judged(thinItems(rng, n, signal, scale)), opts)
						if errors.Is(err, model.ErrBadInput) || must(m, err).Card().Scale.Std == 0 {
							continue
						}
						gains := gainsOn(m, fresh)
						fit := thinFit{name, n, m.Card().HeldOut.MainGain().Above(0), gains[0], slices.Min(gains)}
						fmt.Fprintf(each, "%s\t%v\t%.4f\t%.4f\n", full, fit.claimed, fit.gain, fit.least)
						fits = append(fits, fit)
					}
				}
			}
		}
	}
	return fits
}

// gainsOn returns eval's gains, the main one first, without the time that their intervals take.
func gainsOn(m *model.Model, set *data.Set) []float64 {
	if len(set.Votes()) > 0 {
		return []float64{must(eval.Model(context.Background(), m, set)).Gain.Value}
	}
	scale, predictions := m.Card().Scale, must(eval.Predict(context.Background(), m, set))
	measures := head.Of(m).Likelihood().Measures(head.Scale(scale))
	losses := slices.DeleteFunc([]head.Measure{measures.LogLoss, measures.NLL}, func(loss head.Measure) bool { return loss == nil })
	return seq.Map(losses, func(loss head.Measure) float64 {
		var gain, ratings float64
		for i, p := range predictions {
			gain += loss(head.Forecast{Mean: scale.Mean, Variance: scale.Std * scale.Std, Shares: scale.Shares}, set.Scores(i))
			gain -= loss(head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Shares: p.Shares}, set.Scores(i))
			ratings += float64(len(set.Scores(i)))
		}
		return gain / ratings
	})
}

// mostLoss is what a head may lose to the constant baseline, in nats a rating.
const mostLoss = 0.1

func summariseThin(w io.Writer, fits []thinFit) {
	fmt.Fprintf(w, "| Heads | Fits | Lose over %g | Worst gain | Mean gain | Claim a gain | Claim one falsely |\n|---|--:|--:|--:|--:|--:|--:|\n", mostLoss)
	row := func(name string, holds func(thinFit) bool) {
		some := seq.Pick(fits, seq.Where(len(fits), func(i int) bool { return holds(fits[i]) }))
		if least := seq.Map(some, func(f thinFit) float64 { return f.least }); len(some) > 0 {
			fmt.Fprintf(w, "| %s | %d | %d | %.3f | %.3f | %d | %d |\n", name, len(some), seq.Count(least, func(gain float64) bool { return gain < -mostLoss }),
				slices.Min(least), stats.Summarise(seq.Map(some, func(f thinFit) float64 { return f.gain })).Mean,
				seq.Count(some, func(f thinFit) bool { return f.claimed }), seq.Count(some, func(f thinFit) bool { return f.claimed && f.gain <= 0 }))
		}
	}
	for _, world := range slices.Compact(seq.Map(fits, func(f thinFit) string { return f.world })) {
		row(world, func(f thinFit) bool { return f.world == world })
	}
	for _, n := range thinSizes {
		row(fmt.Sprint(n, " items"), func(f thinFit) bool { return f.items == n })
	}
	row("all", func(thinFit) bool { return true })
}
