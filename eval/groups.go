package eval

import (
	"math"
	"slices"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// fewRatings is the number below which a group's NLL is too noisy to call it the worst served.
const fewRatings = 20

// groups measures each rating under its group's head, or under the pooled head
// where the model has none for it. It is nil when no rating has a group.
func (r *rated) groups() *model.GroupQuality {
	names, known := r.set.Groups(), r.model.Groups()
	figures, heads := make([]model.GroupFigures, len(names)), make([]int, len(names))
	for g, name := range names {
		figures[g].Group, heads[g] = name, slices.Index(known, name)
	}
	n := r.set.Len()
	gains, counts := make([]float64, n), make([]float64, n)
	// The moments of the means of the groups that rated each item.
	observed := make([]stats.Moments, n)
	agreement.EachCell(r.set, func(i, g int, y stats.Moments) {
		p := &r.predictions[i]
		own := model.GroupPrediction{Mean: p.Mean, Std: p.Std}
		if heads[g] >= 0 {
			own = p.Groups[heads[g]]
		}
		nll, pooled, f := y.NLL(own.Mean, own.Std*own.Std), y.NLL(p.Mean, p.Std*p.Std), &figures[g]
		f.Ratings, f.NLL, f.PooledNLL = f.Ratings+int(y.N), f.NLL+nll, f.PooledNLL+pooled
		f.RMSE, f.Bias = f.RMSE+y.Error(own.Mean), f.Bias+y.N*(y.Mean-own.Mean)
		gains[i], counts[i] = gains[i]+pooled-nll, counts[i]+y.N
		observed[i].Add(y.Mean, 1)
	})
	q := summariseGroups(r.model, figures, gains, counts, r.prompts)
	if q != nil {
		if q.BetweenShare = agreement.GroupShare(r.set, r.prompts); len(known) > 0 {
			q.Where = r.where(observed)
		}
	}
	return q
}

// summariseGroups turns each group's sums into means, and names the worst served.
func summariseGroups(m *model.Model, sums []model.GroupFigures, gains, counts []float64, prompts []int) *model.GroupQuality {
	figures := slices.DeleteFunc(sums, func(f model.GroupFigures) bool { return f.Ratings == 0 })
	if len(figures) == 0 {
		return nil
	}
	none := agreement.Undefined("the model has no group heads")
	q := &model.GroupQuality{Groups: figures, Gain: none, Where: none}
	if len(m.Groups()) > 0 {
		q.Gain = agreement.Estimate(stats.Ratio(gains, counts), prompts, "it is not finite")
	}
	worst := math.Inf(-1)
	for g := range figures {
		f, n := &figures[g], float64(figures[g].Ratings)
		f.NLL, f.PooledNLL, f.RMSE, f.Bias = f.NLL/n, f.PooledNLL/n, math.Sqrt(f.RMSE/n), f.Bias/n
		if f.Ratings >= fewRatings && f.NLL > worst {
			worst, q.WorstServed = f.NLL, f.Group
		}
	}
	return q
}

// where correlates BetweenGroups with the observed variance between groups.
// Sampling noise is removed where groups rate items more than once; otherwise
// the variance of the groups' values stands in.
func (r *rated) where(groupMeans []stats.Moments) model.Figure {
	observed, _ := agreement.Parts(r.set)
	if !slices.ContainsFunc(observed, func(b float64) bool { return !math.IsNaN(b) }) {
		observed = r.column(func(i int, _ *model.Prediction, _ stats.Moments) float64 { return groupMeans[i].Variance() })
	}
	var x, y []float64
	var prompts []int
	for i, b := range observed {
		if !math.IsNaN(b) {
			x, y, prompts = append(x, float64(float32(r.predictions[i].BetweenGroups))), append(y, b), append(prompts, r.prompts[i])
		}
	}
	if len(x) == 0 {
		return agreement.Undefined("no item is rated by two groups")
	}
	return agreement.Estimate(stats.Spearman(x, y), prompts, "the variation between groups is the same on every item")
}
