package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A gate tells the embeddings that lie so far from all others that they would
// flatten the rest when standardised, and swamp any gradient they had a part in.
type gate struct {
	team         *kernel.Team
	median, ones []float32
	limit        float32 // on the squared distance from median
}

// newGate sets the limit at ten times the median distance from the median
// embedding, or three times the 90th percentile if the data has a far-flung part.
func newGate(team *kernel.Team, set *data.Set, rows []int) (gate, error) {
	rows = stats.Spaced(rows, 255)
	x := kernel.NewView(len(rows), set.Dim())
	if err := (feed{}).read(x, set, rows); err != nil {
		return gate{}, err
	}
	g := gate{team: team, median: make([]float32, x.Cols), ones: slices.Repeat([]float32{1}, x.Cols), limit: math.MaxFloat32}
	team.Run(x.Cols, func(d int) {
		column := seq.Of(x.Rows, func(i int) float32 { return x.Row(i)[d] })
		slices.Sort(column)
		g.median[d] = column[x.Rows/2]
	})
	var distances []float64
	for i := range x.Rows {
		if _, squares := kernel.Standardise(x.Row(i), x.Row(i), g.median, g.ones); squares > 0 {
			distances = append(distances, float64(squares))
		}
	}
	if len(distances) > 2 {
		slices.Sort(distances)
		limit := max(100*distances[len(distances)/2], 9*distances[(len(distances)-2)*9/10])
		g.limit = float32(min(limit, math.MaxFloat32))
	}
	return g, nil
}

// scanParts is how many runs of items scan divides among the threads.
const scanParts = 64

// scan passes over a set once. It returns which items are outliers, and calls
// visit with each other embedding and that less the median: in order within a part.
func (g gate) scan(ctx context.Context, set *data.Set, visit func(part, item int, x, centred []float32)) ([]bool, error) {
	outlier, errs := make([]bool, set.Len()), make([]error, scanParts)
	g.team.Run(scanParts, func(part int) {
		centred := make([]float32, 2*set.Dim())
		buffer, centred := centred[:set.Dim()], centred[set.Dim():]
		for i := part * len(outlier) / scanParts; i < (part+1)*len(outlier)/scanParts; i++ {
			x, err := set.EmbeddingView(buffer, i)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				errs[part] = err
				return
			}
			_, squares := kernel.Standardise(centred, x, g.median, g.ones)
			if outlier[i] = !(squares <= g.limit); !outlier[i] {
				visit(part, i, x, centred)
			}
		}
	})
	return outlier, cmp.Or(errs...)
}

// measureEmbeddings returns the centre and scale of each dimension and the
// hash of each embedding, from the wanted items, and marks the outliers.
func measureEmbeddings(ctx context.Context, g gate, set *data.Set, wanted []bool) (input head.Input, hashes []uint32, outlier []bool, err error) {
	dim, hashes := set.Dim(), make([]uint32, set.Len())
	parts := newRows(scanParts, 2*dim)
	outlier, err = g.scan(ctx, set, func(part, item int, x, centred []float32) {
		if !wanted[item] {
			return
		}
		hashes[item] = head.HashEmbedding(x)
		sums, squares := parts[part][:len(centred)], parts[part][dim:][:len(centred)]
		for d, v := range centred {
			sums[d] += float64(v)
			squares[d] += float64(v) * float64(v)
		}
	})
	for _, part := range parts[1:] {
		floats.Add(parts[0], part)
	}
	n, sums, squares := float64(len(marked(without(wanted, outlier)))), parts[0][:dim], parts[0][dim:]

	input = head.Input{Centre: make([]float32, dim), Scale: make([]float32, dim)}
	for d := range dim {
		mean := sums[d] / max(n, 1)
		input.Centre[d] = g.median[d] + float32(mean)
		if std := math.Sqrt(max(0, squares[d]/max(n, 1)-mean*mean)); std > 0 {
			input.Scale[d] = float32(std)
		}
	}
	return input, hashes, outlier, err
}

// dropNearConstant returns the standardisation for training, and the one for the finished head.
//
// A dimension that varies only by rounding, or that an encoder has all but switched
// off, would become noise as loud as the signal, so training does not see it. The head
// watches it closely, since it is the surest sign of another backbone if it comes alive.
// KeepFaint keeps the dimensions that vary, however little. In a normalised
// embedding those can be all that is left of the text's length.
func dropNearConstant(measured head.Input, keepFaint bool) (forTraining, forScoring head.Input) {
	forTraining, forScoring = measured, measured
	forTraining.Scale, forScoring.Scale = slices.Clone(measured.Scale), slices.Clone(measured.Scale)
	typical := stats.Quantile(append(slices.DeleteFunc(widen(measured.Scale), func(std float64) bool { return std == 0 }), 0), 0.5)
	negligible := max(1e-30, 1e-5*typical)
	if keepFaint {
		negligible = 1e-30
	}
	for d, std := range measured.Scale {
		if rounding := 2e-7 * math.Abs(float64(measured.Centre[d])); std > 0 && float64(std) <= max(negligible, rounding) {
			forTraining.Scale[d], forScoring.Scale[d] = 0, float32(max(1e-20, typical/50, 1000*rounding))
		}
	}
	return forTraining, forScoring
}

// marked lists the indices that are marked.
func marked(marks []bool) []int { return seq.Where(len(marks), func(i int) bool { return marks[i] }) }
