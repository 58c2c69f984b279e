package agreement

import (
	"context"
	"math"

	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Reliability returns three figures of a one-way analysis of variance by item,
// with variance components t between items and w within them:
//
//	icc     = t / (t + w)                     ICC(1) of Shrout and Fleiss (1979)
//	ceiling = sqrt(t / (t + w * mean(1/n)))   the correlation of true with observed item means
//	noise   = sqrt(w)                         the RMSE of the true means against single ratings
func Reliability(set *data.Set, prompts []int) (icc, ceiling, noise model.Figure) {
	t := newTally(prompts)
	zero := origin(set, 1)
	rated, paired := 0, false
	for i := range set.Len() {
		m := stats.Summarise(set.Scores(i))
		if m.N == 0 {
			continue
		}
		rated, paired = rated+1, paired || m.N > 1
		mean := m.Mean - zero
		t.add(i, 1, m.N, m.N*m.N, m.N*mean, m.N*mean*mean, m.Squares, 1/m.N)
	}
	why := noVariation
	if !paired {
		why = noPairs
	} else if rated == 1 {
		why = "only one item is rated"
	}
	of := func(f func(between, within, inverseCount float64) float64) model.Figure {
		return t.figure(func(s []float64) float64 {
			items, n, countSquares, sum, meanSquares, residual := s[0], s[1], s[2], s[3], s[4], s[5]
			within, between := residual/(n-items), math.NaN()
			if items > 1 {
				// Unequal counts enter through their effective size, n - Σn²/n.
				between = (meanSquares - sum*sum/n - (items-1)*within) / (n - countSquares/n)
			}
			return f(between, within, s[6]/items)
		}, noPairs, why)
	}
	icc = of(func(t, w, _ float64) float64 { return t / (t + w) })
	ceiling = of(func(t, w, inverse float64) float64 { return math.Sqrt(max(t, 0) / (max(t, 0) + w*inverse)) })
	noise = of(func(_, w, _ float64) float64 { return math.Sqrt(w) })
	return icc, ceiling, noise
}

// GroupShares returns the share of the variance within items that lies between
// groups, with sampling noise removed: Σb / Σ(b+w). For an item's N labelled
// ratings in k groups of sizes n, w = SSW/(N-k), and b is SSB-(k-1)w over
//
//	N - Σn²/N   for random: the variance component, the groups being a sample
//	N           for fixed:  the variance among just these groups
//
// Neither is clipped, so they fall on either side of zero when groups agree.
// The fixed share is the one that a model's figures match. Where ratings have
// no ids there are no people to follow, and only prompts are resampled.
func (p *Panel) GroupShares(ctx context.Context) (random, fixed Tested, err error) {
	s := newSplitter(p.Labelled(), nil, nil)
	if !p.Named() {
		return s.overPrompts(randomShare), s.overPrompts(fixedShare), nil
	}
	both, err := s.estimate(ctx, 199, randomShare, fixedShare)
	if err != nil {
		return random, fixed, err
	}
	return both[0], both[1], nil
}

func (s *splitter) overPrompts(f share) Tested {
	t, h := newTally(s.Prompts), s.newHand()
	for i := range s.Items() {
		own := s.split(h, i)
		if weight, top, bottom := f.terms(&own); weight != 0 {
			t.add(i, top, bottom)
		}
	}
	why := s.whyUndefined()
	return Tested{t.figure(func(s []float64) float64 { return s[0] / s[1] }, why, why), math.NaN()}
}

// cells holds moments by group or by annotator. Emptying it costs as much as
// the cells in use, so that thousands of groups do not slow each item.
type cells struct {
	moments []stats.Moments
	used    []int32
}

func newCells(n int) *cells { return &cells{moments: make([]stats.Moments, n)} }

func (c *cells) reset() {
	for _, key := range c.used {
		c.moments[key] = stats.Moments{}
	}
	c.used = c.used[:0]
}

// add counts each score under its key, if it has one.
func (c *cells) add(keys []int32, scores []float64) {
	for j, key := range keys {
		if key < 0 {
			continue
		}
		if c.moments[key].N == 0 {
			c.used = append(c.used, key)
		}
		c.moments[key].Add(scores[j], 1)
	}
}

// ofItem fills the cells with one item's ratings by group. It returns the
// moments of its labelled ratings and their sum of squares within groups.
func (c *cells) ofItem(set *data.Set, i int) (all stats.Moments, within float64) {
	c.reset()
	c.add(set.GroupsOf(i), set.Scores(i))
	for _, g := range c.used {
		all.Add(c.moments[g].Mean, c.moments[g].N)
		within += c.moments[g].Squares
	}
	all.Squares += within
	return all, within
}
