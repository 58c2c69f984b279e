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

// An opinion is an overall rating of item a, or the votes on a against b.
type opinion struct {
	a, b, cluster int // b is -1 for a rating
	y, weight     float64
}

// A weighing regresses opinions on the attributes, each standardised and turned
// so that more is better.
type weighing struct {
	// known has each item's attributes as its ratings and its prediction show them
	// together, and predicted by the prediction alone, as a reward must.
	known, predicted [][]float64
	units            []float64
}

// weigh learns the attributes' weights, and the gate if held-out opinions confirm it.
func weigh(ctx context.Context, p plan, in inputs, m *model.Model, from side) (*model.Weighing, [][]float64, error) {
	var w weighing
	if err := w.observe(ctx, p, m, from, in.outliers); err != nil {
		return nil, nil, err
	}
	all, byGroup, groups := p.opinions()
	if len(all) < 5 {
		return nil, nil, fault.Badf("%d overall ratings or pairs are too few to learn weights from: give more, or none and then --weights", len(all))
	}
	x, shown := rowsOf(all, w.known), rowsOf(all, w.predicted)
	fit := crossRidge(all, x)
	names, card := p.set.Attributes(), &model.Weighing{Overall: p.opts.Overall, Judged: len(all), Weights: map[string]model.Figure{}}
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

	// What is left of each opinion, by weights that never saw it and by predictions alone.
	left := less(all, shown, func(j int) []float64 { return fit.without[all[j].cluster%ridgeFolds] })
	var ys, rewards, equal []float64
	var clusters []int
	for j, v := range all {
		ys, rewards, equal, clusters = append(ys, v.y), append(rewards, v.y-left[j].y), append(equal, floats.Sum(shown[j])), append(clusters, v.cluster)
	}
	correlation := func(x []float64) model.Figure {
		return agreement.Estimate(func(weight []float64) float64 { return stat.Correlation(x, ys, weight) }, clusters, "the rewards, or the overall ratings or votes, do not vary")
	}
	card.Correlation, card.EqualCorrelation = correlation(rewards), correlation(equal)
	card.Picks = weightedPicks(p, from, w.predicted, fit.without[:])
	gate, err := in.fitGate(ctx, w, fit.slopes, less(all, x, func(int) []float64 { return fit.slopes }), left, &card.Gate)
	return card, gate, err
}

// observe blends each prediction with the item's mean rating by their precisions.
// Regressing on the ratings alone would shrink the weights of noisy attributes.
func (w *weighing) observe(ctx context.Context, p plan, m *model.Model, from side, outliers []bool) error {
	cards := m.Card().Attributes
	for _, card := range cards {
		w.units = append(w.units, max(card.Scale.Std, 1e-30))
	}
	return m.PredictEach(ctx, from.set, from.fold, func(i int, predictions model.Prediction) {
		known, predicted := make([]float64, len(cards)), make([]float64, len(cards))
		for k, own := range predictions.Attributes {
			y, blended := stats.Summarise(p.attributes[k].set.Scores(i)), own.Mean
			if noise, doubt := own.Disagreement*own.Disagreement, own.Std*own.Std-own.Disagreement*own.Disagreement; y.N > 0 {
				if doubt = max(doubt, noise/10); head.All(m)[k].Blocks[head.DisagreementBlock].Out == 0 {
					noise = 0 // with one rating an item it is not known
				}
				blended += (y.Mean - own.Mean) * doubt / (doubt + noise/y.N)
			}
			unit := w.units[k]
			if cards[k].LowerIsBetter {
				unit = -unit
			}
			if !outliers[i] && !(predictions.Unfamiliar && y.N == 0) {
				known[k], predicted[k] = (blended-cards[k].Scale.Mean)/unit, (own.Mean-cards[k].Scale.Mean)/unit
			}
		}
		w.known, w.predicted = append(w.known, known), append(w.predicted, predicted)
	})
}

// opinions returns everybody's and each group's. Ratings are centred. A share of
// votes is put on Thurstone's scale, as far as that is linear.
func (p plan) opinions() (all []opinion, byGroup [][]opinion, groups []string) {
	set, clusters := p.given, agreement.Clusters(p.set)
	if p.opts.Overall == "" {
		of := func(v head.Pair) opinion {
			return opinion{v.A, v.B, clusters[v.A], 2 * math.Sqrt(math.Pi) * (v.ForA/(v.ForA+v.ForB) - 0.5), v.ForA + v.ForB}
		}
		all = seq.Map(agreement.Pairs(set), of)
		byGroup = make([][]opinion, len(set.Groups()))
		for _, cell := range slices.Concat(agreement.GroupPairs(set, set.Groups())...) {
			byGroup[cell.Group] = append(byGroup[cell.Group], of(cell.Pair))
		}
		return all, byGroup, set.Groups()
	}
	set, sign := set.Attribute(p.opts.Overall), 1.0
	if p.opts.lowerIsBetter(p.opts.Overall) {
		sign = -1
	}
	of := func(i int, y stats.Moments) opinion {
		return opinion{i, -1, clusters[i], float64(float32(sign * y.Mean)), 1}
	}
	for _, i := range marked(hasEvidence(set)) {
		all = append(all, of(i, stats.Summarise(set.Scores(i))))
	}
	byGroup = make([][]opinion, len(set.Groups()))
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

// rowsOf returns each opinion's predictors: its item's, centred, or its first item's less its second's.
func rowsOf(opinions []opinion, byItem [][]float64) (rows [][]float64) {
	centre := make([]float64, len(byItem[opinions[0].a]))
	for _, v := range opinions {
		floats.AddScaled(centre, 1/float64(len(opinions)), byItem[v.a])
	}
	for _, v := range opinions {
		if v.b >= 0 {
			centre = byItem[v.b]
		}
		rows = append(rows, floats.SubTo(make([]float64, len(centre)), byItem[v.a], centre))
	}
	return rows
}

// less returns the opinions less what slopes make of their rows.
func less(opinions []opinion, rows [][]float64, slopes func(j int) []float64) []opinion {
	opinions = slices.Clone(opinions)
	for j, row := range rows {
		opinions[j].y -= floats.Dot(row, slopes(j))
	}
	return opinions
}

const ridgeFolds = 5

// A ridgeFit has slopes, their standard errors, and the slopes without each fold.
type ridgeFit struct {
	slopes, errors []float64
	without        [ridgeFolds][]float64
}

// crossRidge regresses opinions on rows, with the penalty that is best on
// held-out prompts. The errors are the sandwich's, over prompts.
func crossRidge(opinions []opinion, rows [][]float64) (fit ridgeFit) {
	width := len(rows[0])
	whole, folds := stats.NewRidge(width), seq.Of(ridgeFolds, func(int) stats.Ridge { return stats.NewRidge(width) })
	for j, v := range opinions {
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
	solved, clusters := whole.Solve(best), stats.Clusters(len(opinions), func(j int) int { return opinions[j].cluster })
	pulls := mat.NewDense(slices.Max(clusters)+1, width, nil)
	for j, v := range less(opinions, rows, func(int) []float64 { return solved.Slopes }) {
		floats.AddScaled(pulls.RawRowView(clusters[j]), v.weight*v.y, rows[j])
	}
	moves := solved.Divide(pulls.T())
	fit.slopes, fit.errors = solved.Slopes, seq.Of(width, func(k int) float64 { return floats.Norm(moves.RawRowView(k), 2) })
	return fit
}
