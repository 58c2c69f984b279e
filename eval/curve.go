package eval

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A LearningCurve says how a recipe's accuracy on new prompts grows with its data.
type LearningCurve struct {
	// Items counts those that were judged, and Ratings their ratings or votes.
	Items   int  `json:"items"`
	Ratings int  `json:"ratings"`
	Votes   bool `json:"votes"`
	// R2 is the share of the variance of the items' mean ratings, or of their shares
	// of labels, that is explained. It is nil for votes.
	R2 *Growth `json:"r2,omitempty"`
	// Pairs is the accuracy on pairs within a prompt, as in [model.RulePicks].
	// It is nil unless some prompts have several judged responses.
	Pairs *Growth `json:"pair_accuracy,omitempty"`
	// Next says in words which data would help.
	Next string `json:"next"`
}

// Growth is the learning curve of one figure.
type Growth struct {
	// Points has one for each amount of items, rising.
	Points []CurvePoint `json:"points"`
	// HalfRatings is the figure for the last of them with half their ratings or votes.
	HalfRatings model.Figure `json:"half_ratings"`
	// TwiceItems and TwiceRatings are extrapolated: what the figure would gain from
	// twice as many items as the data has, or from twice the ratings of each.
	TwiceItems   model.Figure `json:"twice_items"`
	TwiceRatings model.Figure `json:"twice_ratings"`
	// Ceiling is what a model that knew each item's true mean would get.
	Ceiling model.Figure `json:"noise_ceiling"`
}

// A CurvePoint measures the models that were trained on so many items.
type CurvePoint struct {
	Items int `json:"items"`
	// Figure is measured on the same held-out prompts at every point.
	Figure model.Figure `json:"figure"`
}

// Learning fits models to parts of set, by calling fit, and extrapolates from how
// they do on the prompts that they never saw. It calls fit up to twenty times.
func Learning(ctx context.Context, set *data.Set, fit func(context.Context, *data.Set) (*model.Model, error)) (*LearningCurve, error) {
	r, err := refit(ctx, set, fit)
	if err != nil {
		return nil, err
	}
	curve := &LearningCurve{Items: r.judged.Len(), Ratings: len(r.judged.Votes()), Votes: len(set.Votes()) > 0, Pairs: r.pairGrowth()}
	switch {
	case !curve.Votes:
		curve.Ratings = len(agreement.NewPanel(r.judged).Scores)
		curve.R2 = r.growth(r.r2, agreement.Clusters(r.tested), 0, r.ceiling())
		curve.Next = curve.R2.advise(0, "ratings")
	case curve.Pairs != nil:
		curve.Next = curve.Pairs.advise(coin, "votes")
	default:
		return nil, fault.Badf("a learning curve of votes needs %d prompts whose responses were compared with each other: give the items a prompt_id", fewestCurvePrompts)
	}
	return curve, nil
}

func (r *refits) pairGrowth() *Growth {
	c := newContest(r.tested, r.model.Card().LowerIsBetter)
	shares, _ := c.pairsRight(make([]float64, r.tested.Len()))
	decided := seq.Where(len(shares), func(f int) bool { return !math.IsNaN(shares[f]) })
	if len(decided) < fewestCurvePrompts || !r.model.HasReward() {
		return nil
	}
	accuracy := func(predictions []model.Prediction) stats.Statistic {
		shares, _ := c.pairsRight(MeanRewards(r.model, predictions))
		shares = seq.Pick(shares, decided)
		return func(weight []float64) float64 { return stat.Mean(shares, weight) }
	}
	return r.growth(accuracy, seq.Indices(len(decided)), coin, agreement.Undefined("it is estimated only for R²"))
}

// r2 is one less the squared error over that of the tested items' own mean.
func (r *refits) r2(predictions []model.Prediction) stats.Statistic {
	levels := r.model.Card().Scale.Levels
	observed := seq.Of(r.tested.Len(), func(i int) []float64 {
		scores := r.tested.Scores(i)
		if r.model.Labels() == nil {
			return []float64{stats.Summarise(scores).Mean}
		}
		counts := head.LevelCounts(levels, scores)
		return floats.ScaleTo(counts, 1/float64(len(scores)), counts)
	})
	centre := make([]float64, len(observed[0]))
	for _, y := range observed {
		floats.AddScaled(centre, 1/float64(len(observed)), y)
	}
	saved, whole := make([]float64, len(observed)), make([]float64, len(observed))
	for i, y := range observed {
		predicted := []float64{predictions[i].Mean}
		if r.model.Labels() != nil {
			predicted = predictions[i].Shares
		}
		whole[i] = math.Pow(floats.Distance(y, centre, 2), 2)
		saved[i] = whole[i] - math.Pow(floats.Distance(y, predicted, 2), 2)
	}
	return stats.Ratio(saved, whole)
}

// ceiling is the square of inspect's noise ceiling, which is a correlation.
func (r *refits) ceiling() model.Figure {
	if r.model.Labels() != nil {
		return agreement.Undefined("labels have no mean")
	}
	_, c, _ := agreement.Reliability(r.judged, agreement.Clusters(r.judged))
	c.Value, c.Low, c.High = c.Value*c.Value, c.Low*c.Low, c.High*c.High
	return c
}

// growth measures the refits and extrapolates. Floor is the figure of a model that
// knows nothing: a rise that stays below it is no sign of learning.
//
// The factors were chosen on simulated ratings and on folds 0 to 2 of the public
// sets; docs/benchmarks/calibration.md has their errors.
func (r *refits) growth(measure func([]model.Prediction) stats.Statistic, prompts []int, floor float64, ceiling model.Figure) *Growth {
	const reason = "the judgements do not vary"
	g, at := &Growth{Ceiling: ceiling}, seq.Map(r.byItems, measure)
	for k, s := range at {
		g.Points = append(g.Points, CurvePoint{r.items[k], agreement.Estimate(s, prompts, reason)})
	}
	rise := func(from, to stats.Statistic, weight []float64) float64 {
		return max(floor, to(weight)) - max(floor, from(weight))
	}
	// below keeps a gain from 0 up to what a ceiling, if there is one, leaves room for.
	below := func(ceiling, gain float64) float64 {
		if g.Ceiling.HasInterval() {
			gain = min(gain, ceiling-g.whole().Value)
		}
		return max(0, gain)
	}
	// extrapolate scales a measured rise, and its interval by the least and the most that the factor may be.
	extrapolate := func(rise stats.Statistic, least, likely, most float64) model.Figure {
		f := agreement.Estimate(rise, prompts, reason)
		f.Low, f.Value, f.High = below(ceiling.Low, least*f.Low), below(ceiling.Value, likely*f.Value), below(ceiling.High, most*f.High)
		return f
	}
	// Each doubling of the items gains less than those before it, of which the last counts twice.
	quarter, half, whole := at[0], at[1], at[2]
	g.TwiceItems = extrapolate(func(w []float64) float64 { return (rise(quarter, half, w) + 2*rise(half, whole, w)) / 3 }, 0.2, 0.6, 1.2)
	g.HalfRatings = agreement.Undefined("most items were judged only once")
	g.TwiceRatings = g.HalfRatings
	if r.halved != nil {
		halved := measure(r.halved)
		g.HalfRatings = agreement.Estimate(halved, prompts, reason)
		g.TwiceRatings = extrapolate(func(w []float64) float64 { return r.noiseSaved * rise(halved, whole, w) }, 0.5, 1, 2)
	}
	return g
}

// whole is the figure of the fits on the most data.
func (g *Growth) whole() model.Figure { return g.Points[len(g.Points)-1].Figure }

// advise says what to collect. Twice the items and twice the judgements of each cost alike.
func (g *Growth) advise(floor float64, judgements string) string {
	const little = 0.01
	items, gap := g.TwiceItems.Value, g.Ceiling.Value-g.whole().Value
	best, advice := items, "Collect more items, from new prompts."
	if each := g.TwiceRatings.Value; each > items {
		best, advice = each, fmt.Sprintf("Collect more %s of each item, which seems to gain more than as many %[1]s of new items.", judgements)
	} else if g.TwiceRatings.Defined() {
		advice = fmt.Sprintf("Collect more items, from new prompts. That seems to gain more than as many further %s of these items.", judgements)
	}
	switch {
	case !g.whole().Above(floor):
		return "None of these models is shown to have learned anything. Embed with a stronger model first; with these embeddings it would take far more data, if any amount will do."
	case gap < 0.05*g.Ceiling.Value:
		return "The model is near the noise ceiling, so neither more data nor better embeddings would gain much."
	case best < little:
		return "More data of this kind would gain little. Embed with a stronger model instead."
	case best < gap/4:
		return advice + " Most of the gap to the noise ceiling would remain, so try a stronger embedding model too."
	}
	return advice
}
