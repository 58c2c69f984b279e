package train

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A block is a run of dimensions that an embedding's recipe names, such as one layer's mean.
type block struct {
	name   string
	lo, hi int
}

// mostBlocks bounds the memory for weighing them, which holds a Gram matrix for each.
const mostBlocks = 64

// blocksOf reads a recipe's "NAME:WIDTH,...". It returns nil for embeddings without one.
func blocksOf(set *data.Set) (blocks []block, err error) {
	listed, end := embeddingNotes(set.Metadata())["blocks"], 0
	if listed == "" {
		return nil, nil
	}
	for entry := range strings.SplitSeq(listed, ",") {
		name, digits, _ := strings.Cut(entry, ":")
		width, err := strconv.Atoi(digits)
		if err != nil || width < 1 || width > set.Dim() || len(blocks) == mostBlocks {
			end = -1
			break
		}
		blocks, end = append(blocks, block{name, end, end + width}), end+width
	}
	if end != set.Dim() {
		return nil, fault.Badf("the file's metadata pluralrm.embedding.blocks does not describe its embeddings of %d dimensions: "+
			"embed the text again or, if you changed the embeddings, remove the keys pluralrm.embedding.*", set.Dim())
	}
	return blocks, nil
}

// level raises each dimension's scale to a quarter of its block's median. A
// block's numbers share a unit, and one that hardly varies in training, such as
// the share of a prompt that is copied, would otherwise put a new item far out.
func level(forTraining, forScoring head.Input, blocks []block) {
	for _, b := range blocks {
		least := float32(stats.Quantile(widen(forTraining.Scale[b.lo:b.hi]), 0.5) / 4)
		for d := b.lo; d < b.hi; d++ {
			if forTraining.Scale[d] > 0 && forTraining.Scale[d] < least {
				forTraining.Scale[d], forScoring.Scale[d] = least, least
			}
		}
	}
}

// weighBlocks returns each block's share of the variance that the embeddings can
// explain, and a feed that scales the blocks by it. Standardised alike, ten
// informative numbers would count for a hundredth of a thousand idle ones.
func weighBlocks(ctx context.Context, f feed, blocks []block, from side, seed uint64) (feed, map[string]float64, error) {
	const sampled = 1280 // items; time grows with their square
	rows := slices.DeleteFunc(marked(from.usable), func(i int) bool { return from.fold[i] == everyFold })
	if len(rows) > sampled {
		rows = sample(rows, places(from.set, seed+3), sampled)
	}
	set := from.set.Subset(rows)
	x := kernel.NewView(len(rows), set.Dim())
	if err := f.read(x, set, seq.Indices(len(rows))); err != nil {
		return f, nil, err
	}
	var varying []block
	var grams []kernel.View
	for _, b := range blocks {
		if size := seq.Count(f.inverse[b.lo:b.hi], func(v float32) bool { return v > 0 }); size > 0 {
			varying = append(varying, b)
			grams = append(grams, gram(f.team, x.Columns(b.lo, b.hi), 1/float32(size)))
		}
	}
	targets := targetsOf(from.set, rows)
	if len(varying) < 2 || len(targets) == 0 {
		return f, nil, nil
	}
	variances, err := varianceComponents(ctx, f.team, grams, agreement.Clusters(set), targets)
	if err != nil {
		return f, nil, err
	}
	byBlock, byName := map[block]float64{}, map[string]float64{}
	for k, b := range varying {
		// Adam moves every weight alike, so an input's scale does less than in ridge regression, and must differ more.
		const sharper = 4.0 / 3
		width := float64(b.hi - b.lo)
		byBlock[b], byName[b.name] = width*math.Pow(variances[k]/width, sharper), variances[k]/floats.Sum(variances)
	}
	f, _ = f.weighed(byBlock)
	return f, byName, nil
}

// weighed returns a standardised feed in which each block has its share of the
// variance, and a dimension still has 1 on average. It also returns what a share of 1 comes to.
func (f feed) weighed(shares map[block]float64) (feed, float64) {
	input, total := head.Input{Centre: f.input.Centre, Scale: slices.Clone(f.input.Scale)}, 0.0
	for _, share := range slices.Sorted(maps.Values(shares)) {
		total += share
	}
	unit := float64(len(input.Scale)) / total
	for b, share := range shares {
		gain := float32(math.Sqrt(share * unit / float64(b.hi-b.lo)))
		for d := b.lo; d < b.hi; d++ {
			if input.Scale[d] /= gain; gain == 0 {
				input.Scale[d] = 0
			}
		}
	}
	return feed{f.team, input, input.Inverse()}, unit
}

// gram returns factor times the inner products of x's rows.
func gram(team *kernel.Team, x kernel.View, factor float32) kernel.View {
	l := head.NewLinear(x.Rows, x.Cols)
	for i := range x.Rows {
		for d, v := range x.Row(i) {
			l.Weight[i*x.Cols+d] = factor * v
		}
	}
	products := kernel.NewView(x.Rows, x.Rows)
	team.Forward(products, x, l.Pack(), nil, false)
	return products
}

// targetsOf returns, standardised, what a head is to predict of the rows: the
// mean rating on each attribute, each label's share, or the share of votes won.
func targetsOf(set *data.Set, rows []int) (targets [][]float64) {
	add := func(rated *data.Set, of func(i int) float64) {
		judged := hasEvidence(rated)
		own := slices.DeleteFunc(slices.Clone(rows), func(i int) bool { return !judged[i] })
		if mean, std := stat.PopMeanStdDev(seq.Map(own, of), nil); std > 1e-9*math.Abs(mean) {
			targets = append(targets, seq.Map(rows, func(i int) float64 {
				if !judged[i] {
					return 0
				}
				return (of(i) - mean) / std
			}))
		}
	}
	addMean := func(rated *data.Set) {
		means := standings(rated)
		add(rated, func(i int) float64 { return means[i] })
	}
	for _, name := range set.Attributes() {
		addMean(set.Attribute(name))
	}
	for class := range set.Classes() {
		add(set, func(i int) float64 {
			return stat.Mean(seq.Map(set.Scores(i), func(y float64) float64 { return stats.Indicator(y == float64(class)) }), nil)
		})
	}
	if set.Attributes() == nil && set.Classes() == nil {
		addMean(set)
	}
	return targets
}

// standings returns each item's share of its votes or, without votes, its mean rating.
func standings(set *data.Set) []float64 {
	moments := make([]stats.Moments, set.Len())
	for _, v := range set.Votes() {
		moments[v.A].Add(v.Share, 1)
		moments[v.B].Add(1-v.Share, 1)
	}
	means := make([]float64, len(moments))
	for i, m := range moments {
		if means[i] = m.Mean; len(set.Votes()) == 0 {
			means[i] = stats.Summarise(set.Scores(i)).Mean
		}
	}
	return means
}
