package head

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// levelCounts holds each item's number of ratings at each level of a scale.
type levelCounts struct {
	// shares are those of the constant baseline.
	shares []float64
	counts []float32
}

func newLevelCounts(j Judgements, s Scale) levelCounts {
	c := levelCounts{s.Shares, make([]float32, j.Len()*len(s.Levels))}
	for i := range j.Len() {
		j.EachRating(i, func(y, weight float64) { c.countsOf(i)[NearestLevel(s.Levels, y)] += float32(weight) })
	}
	return c
}

func (c levelCounts) countsOf(item int) []float32 {
	return c.counts[item*len(c.shares):][:len(c.shares)]
}

// A side is a further predictor of the logits. Ridge is the weight of the prior on its slopes, in items.
type side struct {
	calibrate.Affine
	ridge float64
}

// calibrateLogits refits the logits on each ensemble's, which start at output first, and on the sides:
//
//	logit[l] = constant[l] + a[l] + sum of b[l]*side + sum of t*(raw[l] - constant[l])
//
// It returns their departures from the constant baseline's logits.
func (c levelCounts) calibrateLogits(held calibrate.Held, first int, sides ...side) []calibrate.Affine {
	const ridge = 2
	raw, levels, constant := held.Raw, len(c.shares), seq.Map(c.shares, math.Log)
	sides = append(sides, side{calibrate.Affine{Bias: 1}, ridge})
	columns := seq.Map(sides, func(s side) []float64 { return s.Over(raw) })
	ratings := 0.0
	for _, n := range c.counts {
		ratings += float64(n)
	}
	logits, slope, t := make([]float64, levels), make([]float64, levels), len(sides)*levels
	best := calibrate.Minimise(make([]float64, t+held.Ensembles.Count), func(p, grad []float64) (loss float64) {
		clear(grad)
		for i, row := range raw {
			rawLogits := func(ensemble int) []float64 { return row[held.Ensembles.Index(ensemble, first):][:levels] }
			floats.ScaleTo(logits, 1-floats.Sum(p[t:]), constant)
			for j, column := range columns {
				floats.AddScaled(logits, column[i], p[j*levels:][:levels])
			}
			for ensemble, weight := range p[t:] {
				floats.AddScaled(logits, weight, rawLogits(ensemble))
			}
			loss += crossEntropy(c.countsOf(i), logits, slope, 1/ratings)
			for j, column := range columns {
				floats.AddScaled(grad[j*levels:][:levels], column[i], slope)
			}
			for ensemble := range p[t:] {
				grad[t+ensemble] += floats.Dot(slope, rawLogits(ensemble)) - floats.Dot(slope, constant)
			}
		}
		for k, v := range p {
			penalty := sides[min(k/levels, len(sides)-1)].ridge / float64(len(raw))
			loss, grad[k] = loss+penalty*v*v/2, grad[k]+penalty*v
		}
		return loss
	})
	return seq.Of(levels, func(l int) calibrate.Affine {
		bySides := calibrate.Combine(0, seq.Of(len(sides), func(j int) float64 { return best[j*levels+l] }), seq.Map(sides, func(s side) calibrate.Affine { return s.Affine })...)
		return calibrate.Combine(-floats.Sum(best[t:])*constant[l], append(slices.Clone(best[t:]), 1), append(held.Ensembles.Pick(first+l), bySides)...)
	})
}

// trust returns how much of the departures the held-out ratings support. They took so many slopes to fit.
func (c levelCounts) trust(held calibrate.Held, departures [][]float64, slopes int) float64 {
	constant, levels := seq.Map(c.shares, math.Log), len(c.shares)
	logits, slope, shares := make([]float64, levels), make([]float64, levels), make([]float64, levels)
	scores, squares := make([]float64, slices.Max(held.Prompts)+1), make([]float64, len(departures))
	var gain, information, misses, expectedMisses float64
	for i, departure := range departures {
		counts := c.countsOf(i)
		gain += crossEntropy(counts, constant, slope, 1)
		squares[i] = floats.Dot(slope, slope)
		gain -= crossEntropy(counts, floats.AddTo(logits, constant, departure), slope, 1)
		scores[held.Prompts[i]] += floats.Dot(slope, departure)
		misses += floats.Dot(slope, slope)
		softmax(shares, logits)
		for _, n := range counts {
			information += float64(n) * stat.PopVariance(departure, shares)
			expectedMisses += float64(n) * impurity(shares)
		}
	}
	// The ratings of an item, and the items of a prompt, are worth less than as many independent ones.
	dispersion := max(1, misses/expectedMisses, floats.Dot(scores, scores)/information)
	// They count for no more than normal errors would.
	return stats.Trust(2*gain/dispersion-float64(slopes), min(stats.EffectiveSize(squares), float64(len(squares))/3))
}

// over returns the rows' values for each item.
func over(rows []calibrate.Affine, raw [][]float64) [][]float64 {
	columns := seq.Map(rows, func(a calibrate.Affine) []float64 { return a.Over(raw) })
	return seq.Of(len(raw), func(i int) []float64 { return seq.Map(columns, func(column []float64) float64 { return column[i] }) })
}

// logits returns the constant baseline's logits plus a part of the departures.
func (c levelCounts) logits(departures []calibrate.Affine, part float64) []calibrate.Affine {
	return seq.Of(len(departures), func(l int) calibrate.Affine {
		return calibrate.Combine(math.Log(c.shares[l]), []float64{part}, departures[l])
	})
}
