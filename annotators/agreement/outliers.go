package agreement

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

const (
	minShared     = 10 // ratings on items that someone else rated too
	minAnnotators = 5
)

// A FarAnnotator stands far from the other people who rated the same items.
type FarAnnotator struct {
	Annotator   string  `json:"annotator"`
	Items       int     `json:"items"`       // shared with someone else
	Offset      float64 `json:"offset"`      // mean difference from the others' mean
	Scatter     float64 `json:"scatter"`     // standard deviation of that difference
	Correlation float64 `json:"correlation"` // with the others' mean; 0 if either is constant
	Why         string  `json:"why"`         // high, low, erratic, unrelated or constant

	person   int
	distance float64
}

type comparison struct {
	own, others, difference stats.Moments
	// echoed is the log of the chance that others would give this person's answers, while those are all one.
	echoed float64
}

// FarAnnotators returns the annotators whose offset, scatter or correlation is far
// from the median annotator's, farthest first, or the reason why none can be
// told. Far allows for how much annotators vary, for how few ratings this one
// gave, and for the number of annotators examined.
func FarAnnotators(set *data.Set) (far []FarAnnotator, reason string) {
	if len(set.Annotators()) == 0 {
		return nil, "the ratings have no annotator ids"
	}
	comparisons, kurtosis := compare(set)
	var all []FarAnnotator
	var offset, scatter, correlation []estimate
	var scatters []float64
	for a, c := range comparisons {
		if c.own.N < minShared {
			continue
		}
		o := FarAnnotator{Annotator: set.Annotators()[a], person: a, Items: int(c.own.N), Offset: c.difference.Mean}
		o.Scatter = math.Sqrt(c.difference.Variance())
		if c.own.Squares > 0 && c.others.Squares > 0 {
			covariance := (c.own.Squares + c.others.Squares - c.difference.Squares) / 2
			o.Correlation = max(-1, min(1, covariance/math.Sqrt(c.own.Squares*c.others.Squares)))
		}
		all, scatters = append(all, o), append(scatters, o.Scatter/(1-1/(3*(c.own.N-1)))) // a sample's is more often low than high
	}
	if len(all) < minAnnotators {
		return nil, fmt.Sprintf("fewer than %d annotators have %d ratings on items that others rated", minAnnotators, minShared)
	}
	usual := stats.Quantile(scatters, 0.5)
	for j, o := range all {
		n := float64(o.Items)
		offset = append(offset, estimate{o.Offset, usual * usual / n, math.Inf(1)})
		scatter = append(scatter, estimate{scatters[j], usual * usual * max(kurtosis-1, 2) / (4 * (n - 1)), math.Inf(1)})
		correlation = append(correlation, estimate{math.Atanh(0.99 * o.Correlation), 1 / (n - 3), 3*n + 4}) // Fisher's z has a kurtosis of 3 + 2/n
	}

	limit := max(3.5, stats.NormalQuantile(1-0.05/float64(4*len(all))))
	tail := stats.NormalCDF(-limit)
	offsetZ, scatterZ, correlationZ := standardise(offset, tail), standardise(scatter, tail), standardise(correlation, tail)
	names := []string{"high", "low", "erratic", "unrelated"}
	for j, o := range all {
		z := []float64{offsetZ[j], -offsetZ[j], stats.Unskew(scatterZ[j], 1/math.Sqrt(2*float64(o.Items))), -correlationZ[j]}
		if o.distance = slices.Max(z); o.distance > limit {
			o.Why = names[slices.Index(z, o.distance)]
		}
		// On a short scale, ten answers are often the same by chance.
		if c := comparisons[o.person]; OneAnswer(c.own, c.others) && c.echoed < math.Log(tail) {
			o.Why = "constant"
		}
		all[j] = o
	}
	far = slices.DeleteFunc(all, func(o FarAnnotator) bool { return o.Why == "" })
	slices.SortStableFunc(far, func(a, b FarAnnotator) int { return cmp.Compare(b.distance, a.distance) })
	return far, ""
}

// OneAnswer reports whether a person gave one answer to everything, while the
// others' answers to the same items varied.
func OneAnswer(own, others stats.Moments) bool { return own.Squares == 0 && others.Squares > 0 }

// compare sets each annotator beside the others, and returns the kurtosis of
// all differences too.
func compare(set *data.Set) (comparisons []comparison, kurtosis float64) {
	comparisons = make([]comparison, len(set.Annotators()))
	own := newCells(len(comparisons))
	var squares stats.Moments
	for i := range set.Len() {
		all := stats.Summarise(set.Scores(i))
		var sorted []float64
		own.reset()
		own.add(set.AnnotatorsOf(i), set.Scores(i))
		for _, a := range own.used {
			m := own.moments[a]
			if m.N == all.N {
				continue
			}
			difference := (m.Mean - all.Mean) * all.N / (all.N - m.N)
			c := &comparisons[a]
			c.own.Add(m.Mean, 1)
			c.others.Add(m.Mean-difference, 1)
			c.difference.Add(difference, 1)
			squares.Add(difference*difference, 1)
			if c.own.Squares == 0 {
				if sorted == nil {
					sorted = slices.Sorted(slices.Values(set.Scores(i)))
				}
				from, _ := slices.BinarySearch(sorted, m.Mean)
				to, _ := slices.BinarySearch(sorted, math.Nextafter(m.Mean, math.Inf(1)))
				c.echoed += math.Log((max(0, float64(to-from)-m.N) + 1) / (all.N - m.N + 1))
			}
		}
	}
	if squares.Mean > 0 {
		kurtosis = 1 + squares.Variance()/(squares.Mean*squares.Mean)
	}
	return comparisons, kurtosis
}

// An estimate is one annotator's figure with its sampling variance, and the
// degrees of freedom of the t whose tails its error has.
type estimate struct{ value, variance, freedom float64 }

// standardise returns each estimate's distance from the median, in standard
// deviations of its own sampling noise plus the true variation among annotators.
// That variation is what the median absolute deviation shows beyond noise. Few
// annotators leave it in doubt, so distances shrink as Student's t is wider at that tail.
func standardise(estimates []estimate, tail float64) []float64 {
	const efficiency = 0.3675 // of a median absolute deviation, beside a standard deviation
	median := func(f func(estimate) float64) float64 {
		return stats.Quantile(seq.Map(estimates, f), 0.5)
	}
	centre := median(func(e estimate) float64 { return e.value })
	spread := median(func(e estimate) float64 { return math.Abs(e.value - centre) }) / stats.NormalQuantile(0.75)
	variation := max(0, spread*spread-median(func(e estimate) float64 { return e.variance }))
	z := make([]float64, len(estimates))
	for j, e := range estimates {
		if e.value != centre {
			total := variation + e.variance
			freedom := total * total / (variation*variation/(efficiency*float64(len(estimates))) + e.variance*e.variance/e.freedom)
			z[j] = (e.value - centre) / math.Sqrt(total) * stats.NormalQuantile(tail) / stats.StudentQuantile(tail, freedom)
		}
	}
	return z
}

// Disputed returns up to n items whose ratings differ, most disputed first.
// Each variance is first averaged with two degrees of freedom of the pooled
// variance, so that two ratings far apart do not outrank twenty.
func Disputed(set *data.Set, pooled float64, n int) []int {
	const prior = 2
	var items []int
	var negated []float64
	for i := range set.Len() {
		m := stats.Summarise(set.Scores(i))
		if m.Squares == 0 {
			continue
		}
		// Rounding lets equal variances tie, whatever the order of their ratings.
		key := -math.Round(1e9 * (m.Squares/pooled + prior) / (m.N - 1 + prior))
		at, _ := slices.BinarySearch(negated, key+0.5)
		if at < n {
			items, negated = slices.Insert(items, at, i), slices.Insert(negated, at, key)
			items, negated = items[:min(n, len(items))], negated[:min(n, len(items))]
		}
	}
	return items
}
