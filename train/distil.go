package train

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// distil narrows a merged head, given enough items to tell which hidden units it needs.
func (t task) distil(d draft, h *head.Head) (*head.Head, error) {
	const fewest, most = 256, 1024
	typical := stats.Spaced(t.inputs.ordinary, most)
	if !t.plan.preset.refined || len(typical) < fewest {
		return h, nil
	}
	// A rare kind of item may have units of its own, which a typical sample would take for idle.
	var rare []int
	if len(t.inputs.ordinary) > most {
		rare = extremes(d.raw, d.pooled, most/16)
	}
	f, sample := feed{t.trainer.feed.team, h.Input, h.Inverse()}, kernel.NewView(len(typical)+len(rare), t.set.Dim())
	if err := cmp.Or(f.read(sample, t.plan.set, typical), f.read(sample.Band(len(typical), sample.Rows), t.split.held.set, rare)); err != nil {
		return nil, err
	}
	variance := t.setting.Unit * t.setting.Unit
	if logVar := d.Blocks[head.LogVarBlock]; logVar != nil {
		precisions := seq.Map(logVar[0].Over(d.raw), func(v float64) float64 { return math.Exp(-v) })
		variance /= max(1, stat.Mean(precisions, nil))
	}
	return h.Distilled(f.team, sample, variance), nil
}

// extremes lists about n rows in which one of the first columns lies the most standard deviations from its mean.
func extremes(rows [][]float64, columns, n int) []int {
	furthest, column := make([]float64, len(rows)), make([]float64, len(rows))
	for k := range columns {
		for i, row := range rows {
			column[i] = row[k]
		}
		if mean, std := stat.PopMeanStdDev(column, nil); std > 0 {
			for i, v := range column {
				furthest[i] = max(furthest[i], math.Abs(v-mean)/std)
			}
		}
	}
	bar := stats.Quantile(furthest, max(0, 1-float64(n)/float64(len(rows))))
	return stats.Spaced(seq.Where(len(rows), func(i int) bool { return furthest[i] >= bar }), n)
}
