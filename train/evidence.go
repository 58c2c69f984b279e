package train

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// fewestChecked is the fewest held-out items that can bear a kind of flag out.
const fewestChecked = 20

// evidence checks on held-out ratings what the flags would say of groups.
func evidence(p plan, held *data.Set, predictions []model.Prediction, t model.Thresholds) model.Evidence {
	if len(p.groups.Names) == 0 || p.recipe.Holdout == holdNone || p.votes() {
		none := model.Check{Figure: agreement.Undefined("it takes group heads and held-out ratings")}
		return model.Evidence{Groups: none, Individuals: none, DividesGroups: none}
	}
	between, within := agreement.Parts(held)
	prompts := agreement.Prompts(held)
	total := make([]float64, len(between))
	for i := range between {
		between[i] = float64(float32(between[i]))
		total[i] = between[i] + float64(float32(within[i]))
	}
	// mask marks the items that can be checked and are of a kind.
	mask := func(is func(p *model.Prediction) bool) []float64 {
		marks := make([]float64, len(predictions))
		for i := range marks {
			if !math.IsNaN(total[i]) && is(&predictions[i]) {
				marks[i] = 1
			}
		}
		return marks
	}
	masked := func(marks, x []float64) []float64 {
		product := make([]float64, len(x))
		for i, mark := range marks {
			if mark != 0 {
				product[i] = x[i]
			}
		}
		return product
	}
	const unchecked = "no such held-out item has two ratings from one group and one from another"
	cause := func(byGroups bool) model.Check {
		marks := mask(func(p *model.Prediction) bool {
			return p.Disagreement > t.Contested && (2*p.BetweenGroups*p.BetweenGroups >= p.Disagreement*p.Disagreement) == byGroups
		})
		c := model.Check{Items: int(floats.Sum(marks))}
		c.Figure = agreement.Estimate(stats.Ratio(masked(marks, between), masked(marks, total)), prompts, unchecked)
		onItsSide := (byGroups && c.Figure.Low > 0.5) || (!byGroups && c.Figure.High < 0.5)
		c.Shown = c.Items >= fewestChecked && onItsSide
		return c
	}

	flagged := mask(func(p *model.Prediction) bool { return p.BetweenGroups > t.DividesGroups })
	rest := mask(func(p *model.Prediction) bool { return p.BetweenGroups <= t.DividesGroups })
	inFlagged, inRest := stats.Ratio(masked(flagged, between), flagged), stats.Ratio(masked(rest, between), rest)
	divides := model.Check{Items: int(floats.Sum(flagged))}
	divides.Figure = agreement.Estimate(func(weight []float64) float64 { return inFlagged(weight) - inRest(weight) }, prompts, unchecked)
	if divides.Items >= fewestChecked && divides.Figure.Low > 0 {
		contrast := make([]float64, len(flagged))
		floats.AddScaled(contrast, 1/floats.Sum(flagged), flagged)
		floats.AddScaled(contrast, -1/floats.Sum(rest), rest)
		divides.Shown = agreement.BeyondChance(held, contrast)
	}
	return model.Evidence{Groups: cause(true), Individuals: cause(false), DividesGroups: divides}
}
