package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A verdict is an overall rating of item a, or the votes on a against b.
type verdict struct {
	a, b, cluster int // b is -1 for a rating
	y, weight     float64
}

// A weighing regresses verdicts on the attributes, each standardised and turned
// so that more is better.
type weighing struct {
	// known has each item's attributes as its ratings and its prediction show them
	// together, and predicted by the prediction alone, as a reward must.
	known, predicted [][]float64
	units            []float64
}

// weigh learns the attributes' weights, and the gate if held-out verdicts bear it out.
func (t trainer) weigh(ctx context.Context, models merged, from side) (*model.Weighing, [][]float64, error) {
	var w weighing
	if err := w.observe(ctx, t, models, from); err != nil {
		return nil, nil, err
	}
	all, byGroup, groups := t.verdicts()
	if len(all) < 5 {
		return nil, nil, fault.Badf("%d overall ratings or pairs are too few to learn weights from: give more, or none and then --weights", len(all))
	}
	x, shown := rowsOf(all, w.known), rowsOf(all, w.predicted)
	fit := crossRidge(all, x)
	names, card := t.set.Attributes(), &model.Weighing{Overall: t.opts.Overall, Judged: len(all), Weights: map[string]model.Figure{}}
	for k, name := range names {
		card.Weights[name] = model.Figure{Value: fit.slopes[k] / w.units[k], Low: (fit.slopes[k] - 1.96*fit.errors[k]) / w.units[k], High: (fit.slopes[k] + 1.96*fit.errors[k]) / w.units[k]}
	}
	for g, own := range byGroup {
		if len(own) < 5 {
			continue
		}
		x := rowsOf(own, w.known)
		apart := crossRidge(less(own, x, func(int) []float64 { return fit.slopes }), x)
		if card.Groups == nil {
			card.Groups = map[string]map[string]float64{}
		}
		card.Groups[groups[g]] = map[string]float64{}
		for k, name := range names {
			card.Groups[groups[g]][name] = (fit.slopes[k] + apart.slopes[k]) / w.units[k]
		}
	}

	// What is left of each verdict, by weights that never saw it and by predictions alone.
	left := less(all, shown, func(j int) []float64 { return fit.without[all[j].cluster%ridgeFolds] })
	var ys, rewards, equal []float64
	var clusters []int
	for j, v := range all {
		ys, rewards, equal, clusters = append(ys, v.y), append(rewards, v.y-left[j].y), append(equal, floats.Sum(shown[j])), append(clusters, v.cluster)
	}
	correlation := func(x []float64) model.Figure {
		return agreement.Estimate(func(weight []float64) float64 { return stat.Correlation(x, ys, weight) }, clusters, "the rewards or the verdicts do not vary")
	}
	card.Correlation, card.EqualCorrelation = correlation(rewards), correlation(equal)
	card.Picks = t.weightedPicks(from, w.predicted, fit.without[:])
	gate, err := t.fitGate(ctx, w, fit.slopes, less(all, x, func(int) []float64 { return fit.slopes }), left, &card.Gate)
	return card, gate, err
}

// observe blends each prediction with the item's mean rating by their precisions.
// Regressing on the ratings alone would shrink the weights of noisy attributes.
func (w *weighing) observe(ctx context.Context, t trainer, models merged, from side) error {
	cards := models.whole().Card().Attributes
	for _, card := range cards {
		w.units = append(w.units, max(card.Scale.Std, 1e-30))
	}
	return models.predict(ctx, from, func(first int, block []model.Prediction) error {
		for j, p := range block {
			known, predicted := make([]float64, len(cards)), make([]float64, len(cards))
			for k, own := range p.Attributes {
				y, blended := stats.Summarise(t.attributes[k].set.Scores(first+j)), own.Mean
				if noise, doubt := own.Disagreement*own.Disagreement, own.Std*own.Std-own.Disagreement*own.Disagreement; y.N > 0 {
					if doubt = max(doubt, noise/10); model.PartsOf(models.whole()).Head.Attributes[k].Blocks[head.DisagreementBlock].Out == 0 {
						noise = 0 // with one rating an item it is not known
					}
					blended += (y.Mean - own.Mean) * doubt / (doubt + noise/y.N)
				}
				unit := w.units[k]
				if cards[k].LowerIsBetter {
					unit = -unit
				}
				if !t.outliers[first+j] && !(p.Unfamiliar && y.N == 0) {
					known[k], predicted[k] = (blended-cards[k].Scale.Mean)/unit, (own.Mean-cards[k].Scale.Mean)/unit
				}
			}
			w.known, w.predicted = append(w.known, known), append(w.predicted, predicted)
		}
		return nil
	})
}

// verdicts returns everybody's and each group's. Ratings are centred. A share of
// votes is put on Thurstone's scale, as far as that is linear.
func (t trainer) verdicts() (all []verdict, byGroup [][]verdict, groups []string) {
	set, clusters := t.given, agreement.Clusters(t.set)
	if t.opts.Overall == "" {
		of := func(p head.Pair) verdict {
			return verdict{p.A, p.B, clusters[p.A], 2 * math.Sqrt(math.Pi) * (p.ForA/(p.ForA+p.ForB) - 0.5), p.ForA + p.ForB}
		}
		for _, p := range agreement.Pairs(set) {
			all = append(all, of(p))
		}
		byGroup = make([][]verdict, len(set.Groups()))
		for _, cell := range slices.Concat(agreement.GroupPairs(set, set.Groups())...) {
			byGroup[cell.Group] = append(byGroup[cell.Group], of(cell.Pair))
		}
		return all, byGroup, set.Groups()
	}
	set, sign := set.Attribute(t.opts.Overall), 1.0
	if t.opts.LowerIsBetter || slices.Contains(t.opts.LowerIsBetterFor, t.opts.Overall) {
		sign = -1
	}
	of := func(i int, y stats.Moments) verdict {
		return verdict{i, -1, clusters[i], float64(float32(sign * y.Mean)), 1}
	}
	for _, i := range marked(hasEvidence(set)) {
		all = append(all, of(i, stats.Summarise(set.Scores(i))))
	}
	byGroup = make([][]verdict, len(set.Groups()))
	agreement.EachCell(set, func(i, g int, y stats.Moments) { byGroup[g] = append(byGroup[g], of(i, y)) })
	for _, some := range append(slices.Clone(byGroup), all) {
		var y stats.Moments
		for _, v := range some {
			y.Add(v.y, 1)
		}
		for j := range some {
			some[j].y -= y.Mean
		}
	}
	return all, byGroup, set.Groups()
}

// rowsOf returns each verdict's predictors: its item's, centred, or its first item's less its second's.
func rowsOf(verdicts []verdict, byItem [][]float64) (rows [][]float64) {
	centre := make([]float64, len(byItem[verdicts[0].a]))
	for _, v := range verdicts {
		floats.AddScaled(centre, 1/float64(len(verdicts)), byItem[v.a])
	}
	for _, v := range verdicts {
		if v.b >= 0 {
			centre = byItem[v.b]
		}
		rows = append(rows, floats.SubTo(make([]float64, len(centre)), byItem[v.a], centre))
	}
	return rows
}

// less returns the verdicts less what slopes make of their rows.
func less(verdicts []verdict, rows [][]float64, slopes func(j int) []float64) []verdict {
	verdicts = slices.Clone(verdicts)
	for j, row := range rows {
		verdicts[j].y -= floats.Dot(row, slopes(j))
	}
	return verdicts
}

// fitGate scales each weight by one plus a linear function of the item's
// principal components. It is fitted to the residuals of the known attributes,
// and kept if it lowers those of the predicted ones by two standard errors.
func (t trainer) fitGate(ctx context.Context, w weighing, slopes []float64, residuals, left []verdict, check *model.Check) ([][]float64, error) {
	basis := t.blank.Basis.Rows(0, min(leadingComponents, t.blank.Basis.Out))
	width := len(slopes) * basis.Out
	if check.Figure = agreement.Undefined("there are too few verdicts for a gate"); width == 0 || len(left) < 2*width {
		return nil, nil
	}
	var some, someLeft []verdict
	for _, j := range stats.Spaced(seq.Indices(len(left)), max(2*width, min(20_000, 500_000_000/(width*width)))) {
		some, someLeft = append(some, residuals[j]), append(someLeft, left[j])
	}
	judged := make([]bool, t.set.Len())
	for _, v := range some {
		if judged[v.a] = true; v.b >= 0 {
			judged[v.b] = true
		}
	}
	items := marked(judged)
	coordinates, err := t.standardised().project(ctx, t.set, items, basis)
	if err != nil {
		return nil, err
	}
	known, predicted := make([][]float64, t.set.Len()), make([][]float64, t.set.Len())
	for row, i := range items {
		if t.outliers[i] {
			clear(coordinates.Row(row))
		}
		for k, slope := range slopes {
			for _, c := range coordinates.Row(row) {
				known[i], predicted[i] = append(known[i], slope*w.known[i][k]*float64(c)), append(predicted[i], slope*w.predicted[i][k]*float64(c))
			}
		}
	}
	fit := crossRidge(some, rowsOf(some, known))
	var saved, before []float64
	var clusters []int
	for j, after := range less(someLeft, rowsOf(some, predicted), func(j int) []float64 { return fit.without[some[j].cluster%ridgeFolds] }) {
		v := someLeft[j]
		saved, before, clusters = append(saved, v.weight*(v.y*v.y-after.y*after.y)), append(before, v.weight*v.y*v.y), append(clusters, v.cluster)
	}
	check.Items, check.Figure = len(some), agreement.Estimate(stats.Ratio(saved, before), clusters, "the verdicts do not vary")
	if check.Shown = check.Figure.HasInterval() && check.Figure.Low > 0; !check.Shown {
		return nil, nil
	}
	gate := newRows(len(slopes), t.blank.Basis.Out)
	for k, row := range gate {
		copy(row, fit.slopes[k*basis.Out:][:basis.Out])
	}
	return gate, nil
}

const ridgeFolds = 5

// A ridgeFit has slopes, their standard errors, and the slopes without each fold.
type ridgeFit struct {
	slopes, errors []float64
	without        [ridgeFolds][]float64
}

// crossRidge regresses verdicts on rows, with the penalty that is best on
// held-out prompts. The errors are the sandwich's, over prompts.
func crossRidge(verdicts []verdict, rows [][]float64) (fit ridgeFit) {
	width := len(rows[0])
	whole, folds := stats.NewRidge(width), seq.Of(ridgeFolds, func(int) stats.Ridge { return stats.NewRidge(width) })
	for j, v := range verdicts {
		folds[v.cluster%ridgeFolds].Add(rows[j], v.y, v.weight)
	}
	for _, fold := range folds {
		whole = whole.Plus(1, fold)
	}
	best, most := 0.0, math.Inf(-1)
	for _, share := range []float64{1e3, 3, 1, 0.3, 0.1, 0.03, 0.01, 1e-3} {
		penalty, gain := share*whole.Trace()/float64(width)+1e-12, 0.0
		var without [ridgeFolds][]float64
		for f, fold := range folds {
			without[f] = whole.Plus(-1, fold).Solve(penalty).Slopes
			gain += fold.Gain(without[f])
		}
		if gain > most {
			best, most, fit.without = penalty, gain, without
		}
	}
	solved, clusters := whole.Solve(best), stats.Clusters(len(verdicts), func(j int) int { return verdicts[j].cluster })
	pulls := mat.NewDense(slices.Max(clusters)+1, width, nil)
	for j, v := range less(verdicts, rows, func(int) []float64 { return solved.Slopes }) {
		floats.AddScaled(pulls.RawRowView(clusters[j]), v.weight*v.y, rows[j])
	}
	moves := solved.Divide(pulls.T())
	fit.slopes, fit.errors = solved.Slopes, seq.Of(width, func(k int) float64 { return floats.Norm(moves.RawRowView(k), 2) })
	return fit
}
