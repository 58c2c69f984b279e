package agreement

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A GroupGap says how the groups' ratings of one prompt differ.
type GroupGap struct {
	PromptID data.ID
	Prompt   string
	// Groups holds the groups that rated the prompt, over all of its responses.
	Groups []GroupRatings

	// Gap is the largest difference between two groups' means on one response:
	// that of Highest over Lowest on item ID. Its interval allows for the pair
	// having been chosen as the widest.
	Gap             model.Figure
	ID              data.ID
	Highest, Lowest string

	// P tests whether groups differ on any of the prompt's responses, and Q is P
	// adjusted for the false discovery rate over all prompts. Both are NaN when
	// Reason says why there is no test.
	P, Q   float64
	Reason string
	// ByAnnotator reports that group labels were permuted across annotators.
	// Where ids are missing, they are permuted within each response.
	ByAnnotator bool
}

// GroupRatings counts and averages some ratings by one group.
type GroupRatings struct {
	Group   string  `json:"group"`
	Ratings int     `json:"ratings"`
	Mean    float64 `json:"mean"` // NaN for labels
}

// MarshalJSON leaves out the mean of labels.
func (g GroupRatings) MarshalJSON() ([]byte, error) {
	type plain GroupRatings
	if !math.IsNaN(g.Mean) {
		return json.Marshal(plain(g))
	}
	return json.Marshal(struct {
		plain
		Mean *float64 `json:"mean,omitempty"`
	}{plain: plain(g)})
}

// Gaps describes and tests each prompt, in order of first appearance.
func Gaps(ctx context.Context, set *data.Set) ([]GroupGap, error) {
	prompts, d := stats.Members(Prompts(set)), newDescriber(set)
	gaps := make([]GroupGap, len(prompts))
	for p, items := range prompts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		gaps[p] = d.describe(items)
	}
	if err := testPrompts(ctx, newANOVA(NewPanel(set).Labelled(), nil, nil), prompts, gaps); err != nil {
		return nil, err
	}
	for j, q := range stats.FalseDiscoveries(seq.Map(gaps, func(g GroupGap) float64 { return g.P })) {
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

// describe fills in all but the test.
func (d *describer) describe(items []int) GroupGap {
	names := d.set.Groups()
	g := GroupGap{PromptID: d.set.PromptID(items[0]), Prompt: d.set.Prompt(items[0]), Gap: Undefined(noGroups), P: math.NaN()}
	var pairs, standardError, df float64
	for _, i := range items {
		all, within := d.cells.ofItem(d.set, i)
		k := float64(len(d.cells.used))
		if k < 2 {
			continue
		}
		high, low := d.cells.ends()
		top, bottom := d.cells.moments[high], d.cells.moments[low]
		if gap := top.Mean - bottom.Mean; pairs == 0 || gap > g.Gap.Value+d.span*stats.Tie {
			g.Gap.Value, g.Gap.Reason, g.ID, g.Highest, g.Lowest = gap, "", d.set.ID(i), names[high], names[low]
			// Groups of a few are often unanimous by chance, so the item's own
			// variance is joined by the pooled one.
			df = all.N - k + d.prior
			standardError = math.Sqrt((within + d.prior*d.pooled) / df * (1/top.N + 1/bottom.N))
		}
		pairs += k * (k - 1) / 2
	}
	if pairs > 0 && d.pooledDF > 0 {
		// Choosing the widest pair can only overstate its gap, so only the low end allows for the choice.
		df = min(df, d.pooledDF)
		g.Gap.Low, g.Gap.High = max(g.Gap.Value-d.critical(pairs, df)*standardError, -d.span), min(g.Gap.Value+d.critical(1, df)*standardError, d.span)
	}

	d.cells.reset()
	for _, i := range items {
		d.cells.add(d.set.GroupsOf(i), d.set.Scores(i))
	}
	slices.Sort(d.cells.used)
	g.Groups = seq.Map(d.cells.used, func(group int32) GroupRatings {
		return GroupRatings{names[group], int(d.cells.moments[group].N), d.cells.moments[group].Mean}
	})
	return g
}

// critical is Student's t for 95% intervals that hold for so many pairs at once (Bonferroni).
func (d *describer) critical(pairs, df float64) float64 {
	key := [2]float64{pairs, df}
	if _, ok := d.quantiles[key]; !ok {
		d.quantiles[key] = stats.StudentQuantile(1-0.025/pairs, df)
	}
	return d.quantiles[key]
}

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
