package agreement

import (
	"context"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Gap says how groups differ on one prompt.
type Gap struct {
	Items   []int           // the prompt's rows
	Groups  []int32         // the groups that rated it, in rising order
	Ratings []stats.Moments // parallel to Groups, over all of Items

	// Largest is the largest difference between two groups' means on one item:
	// that of High over Low on Item. These are -1 if it is undefined.
	Largest   model.Figure
	Item      int
	High, Low int32

	P, Q       float64 // NaN if the prompt cannot be tested
	Reason     string  // why it cannot
	Annotators bool    // whether every labelled rating names its annotator

	ratings int
}

// Gaps describes and tests each prompt, in order of first appearance.
func Gaps(ctx context.Context, set *data.Set) ([]Gap, error) {
	gaps := seq.Map(stats.Members(Prompts(set)), func(items []int) Gap { return Gap{Items: items} })
	d := newDescriber(set)
	for p := range gaps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		d.describe(&gaps[p])
	}
	if err := testPrompts(ctx, set, gaps); err != nil {
		return nil, err
	}
	for j, q := range stats.FalseDiscoveries(seq.Map(gaps, func(g Gap) float64 { return g.P })) {
		gaps[j].Q = q
	}
	return gaps, nil
}

type describer struct {
	set       *data.Set
	cells     *cells
	pooled    float64 // variance within an item and group
	pooledDF  float64
	prior     float64 // how many degrees of freedom pooled is worth on one item
	span      float64 // from the lowest rating to the highest
	quantiles map[[2]float64]float64
}

func newDescriber(set *data.Set) *describer {
	d := &describer{set: set, cells: newCells(len(set.Groups())), quantiles: map[[2]float64]float64{}}
	low, high := math.Inf(1), math.Inf(-1)
	var fourths, alike float64
	for i := range set.Len() {
		all, within := d.cells.ofItem(set, i)
		df := all.N - float64(len(d.cells.used))
		d.pooled, d.pooledDF, fourths, alike = d.pooled+within, d.pooledDF+df, fourths+within*within, alike+df*(df+2)
		for _, y := range set.Scores(i) {
			low, high = min(low, y), max(high, y)
		}
	}
	d.pooled /= d.pooledDF
	d.span = high - low
	// The more alike items' variances are, the more it is worth (Smyth 2004, by moments).
	if d.prior = 2; fourths > 0 {
		d.prior += 2 / max(fourths/(alike*d.pooled*d.pooled)-1, math.Sqrt(2/d.pooledDF))
	}
	return d
}

func (d *describer) describe(g *Gap) {
	g.Largest, g.Item, g.High, g.Low = Undefined(noGroups), -1, -1, -1
	g.P, g.Reason, g.Annotators = math.NaN(), noGroups, true
	var pairs, standardError, df float64
	testable := false
	for _, i := range g.Items {
		annotators := d.set.AnnotatorsOf(i)
		for j, group := range d.set.GroupsOf(i) {
			if group >= 0 && Label(annotators, j) < 0 {
				g.Annotators = false
			}
		}
		all, within := d.cells.ofItem(d.set, i)
		k := float64(len(d.cells.used))
		if k < 2 {
			continue
		}
		pairs += k * (k - 1) / 2
		testable, g.Reason = testable || all.N > k, noRepeats
		high, low := d.cells.ends()
		top, bottom := d.cells.moments[high], d.cells.moments[low]
		if gap := top.Mean - bottom.Mean; g.Item < 0 || gap > g.Largest.Value+d.span*tie {
			g.Largest.Value, g.Largest.Reason, g.Item, g.High, g.Low = gap, "", i, high, low
			// Groups of a few are often unanimous by chance, so the item's own
			// variance is joined by the pooled one.
			df = all.N - k + d.prior
			standardError = math.Sqrt((within + d.prior*d.pooled) / df * (1/top.N + 1/bottom.N))
		}
	}
	if testable {
		g.Reason = ""
	}
	if g.Item >= 0 && d.pooledDF > 0 {
		// Choosing the widest pair can only overstate its gap, so only the low end allows for the choice.
		df = min(df, d.pooledDF)
		g.Largest.Low, g.Largest.High = max(g.Largest.Value-d.critical(pairs, df)*standardError, -d.span), min(g.Largest.Value+d.critical(1, df)*standardError, d.span)
	}

	d.cells.reset()
	for _, i := range g.Items {
		d.cells.add(d.set.GroupsOf(i), d.set.Scores(i))
	}
	g.Groups = slices.Sorted(slices.Values(d.cells.used))
	g.Ratings = make([]stats.Moments, len(g.Groups))
	for j, group := range g.Groups {
		g.Ratings[j] = d.cells.moments[group]
		g.ratings += int(g.Ratings[j].N)
	}
}

// critical is Student's t for 95% intervals that hold for so many pairs at once (Bonferroni).
func (d *describer) critical(pairs, df float64) float64 {
	key := [2]float64{pairs, df}
	if _, ok := d.quantiles[key]; !ok {
		d.quantiles[key] = stats.StudentQuantile(1-0.025/pairs, df)
	}
	return d.quantiles[key]
}

// tie is the relative difference below which two sums are taken as equal.
const tie = 1e-9

// ends returns two different groups, with the highest and the lowest mean.
func (c *cells) ends() (high, low int32) {
	slices.Sort(c.used)
	high, low = c.used[0], c.used[len(c.used)-1]
	for _, g := range c.used {
		if c.moments[g].Mean > c.moments[high].Mean {
			high = g
		}
		if c.moments[g].Mean < c.moments[low].Mean {
			low = g
		}
	}
	return high, low
}
