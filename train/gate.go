package train

import (
	"context"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// fitGate scales each weight by one plus a linear function of the item's
// principal components. It is fitted to the residuals of the known attributes,
// and kept if it lowers those of the predicted ones by two standard errors.
func (in inputs) fitGate(ctx context.Context, w weighing, slopes []float64, residuals, left []opinion, check *model.Check) ([][]float64, error) {
	basis := in.basis.Rows(0, min(leadingComponents, in.basis.Out))
	width := len(slopes) * basis.Out
	if check.Figure = agreement.Undefined("there are too few overall ratings or votes for a gate"); width == 0 || len(left) < 2*width {
		return nil, nil
	}
	var some, someLeft []opinion
	for _, j := range stats.Spaced(seq.Indices(len(left)), max(2*width, min(20_000, 500_000_000/(width*width)))) {
		some, someLeft = append(some, residuals[j]), append(someLeft, left[j])
	}
	judged := make([]bool, in.training.set.Len())
	for _, v := range some {
		if judged[v.a] = true; v.b >= 0 {
			judged[v.b] = true
		}
	}
	items := marked(judged)
	coordinates, err := in.standardised().project(ctx, in.training.set, items, basis)
	if err != nil {
		return nil, err
	}
	known, predicted := make([][]float64, in.training.set.Len()), make([][]float64, in.training.set.Len())
	for row, i := range items {
		if in.outliers[i] {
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
	check.Items, check.Figure = len(some), agreement.Estimate(stats.Ratio(saved, before), clusters, "the overall ratings or votes do not vary")
	if check.Shown = check.Figure.HasInterval() && check.Figure.Low > 0; !check.Shown {
		return nil, nil
	}
	gate := newRows(len(slopes), in.basis.Out)
	for k, row := range gate {
		copy(row, fit.slopes[k*basis.Out:][:basis.Out])
	}
	return gate, nil
}
