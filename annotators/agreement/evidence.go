package agreement

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// FewestChecked is the fewest held-out items that can confirm a kind of flag.
const FewestChecked = 20

const unchecked = "no such held-out item has two ratings from one group and one from another"

// Evidence checks what flags at these thresholds would say of groups, given an
// honest prediction for each item.
func (p *Panel) Evidence(ctx context.Context, predictions []model.Prediction, t model.Thresholds) (e model.Evidence, err error) {
	between, _, _ := p.Between()
	// mark returns 1 for the items that can be checked and are of a kind.
	mark := func(is func(p *model.Prediction) bool) []float64 {
		return seq.Of(len(predictions), func(i int) float64 { return stats.Indicator(!math.IsNaN(between[i]) && is(&predictions[i])) })
	}
	for byGroups, c := range map[bool]*model.Check{true: &e.Groups, false: &e.Individuals} {
		marks := mark(func(p *model.Prediction) bool {
			return p.Disagreement > t.Contested && (2*p.BetweenGroups*p.BetweenGroups >= p.Disagreement*p.Disagreement) == byGroups
		})
		_, fixed, err := p.only(func(i int, _ int32) bool { return marks[i] > 0 }).GroupShares(ctx)
		if err != nil {
			return e, err
		}
		if c.Items, c.Figure = int(floats.Sum(marks)), fixed.Share; c.Items == 0 {
			c.Figure = Undefined(unchecked)
		}
		c.Shown = c.Items >= FewestChecked && (byGroups && c.Figure.Low > 0.5 || !byGroups && c.Figure.High < 0.5)
	}
	flagged := mark(func(p *model.Prediction) bool { return p.BetweenGroups > t.DividesGroups })
	rest := mark(func(p *model.Prediction) bool { return p.BetweenGroups <= t.DividesGroups })
	e.DividesGroups, err = p.divides(ctx, between, flagged, rest)
	return e, err
}

// divides compares the variance between groups on the flagged items and the rest.
func (p *Panel) divides(ctx context.Context, between, flagged, rest []float64) (model.Check, error) {
	mean := func(marks []float64) stats.Statistic {
		marked := make([]float64, len(marks))
		for i, mark := range marks {
			if mark > 0 { // rounding keeps the order of a file's ratings out of the card
				marked[i] = float64(float32(between[i]))
			}
		}
		return stats.Ratio(marked, marks)
	}
	inFlagged, inRest, counts := mean(flagged), mean(rest), [2]float64{floats.Sum(flagged), floats.Sum(rest)}
	c := model.Check{Items: int(counts[0])}
	c.Figure = Estimate(func(weight []float64) float64 { return inFlagged(weight) - inRest(weight) }, p.Prompts, unchecked)
	if c.Figure.HasInterval() && p.Sampled() {
		means := [2]float64{inFlagged.Of(len(rest)), inRest.Of(len(rest))}
		c.Figure = p.WidenBetween(c.Figure, func(i int, between float64) float64 {
			return flagged[i]*(between-means[0])/counts[0] - rest[i]*(between-means[1])/counts[1]
		})
	}
	if c.Shown = c.Items >= FewestChecked && c.Figure.Low > 0; !c.Shown || !p.Sampled() {
		return c, nil
	}
	// The head was trained on these people, so it knows where they differ by chance too.
	contrast, err := p.Contrast(ctx, nil, QuickTest)
	c.Shown = contrast.Item.P <= 0.05
	return c, err
}
