package agreement

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

// offsets fits score = item + offset, with an offset for each of n holders, by
// least squares with a ridge on the offsets. Items are eliminated, and conjugate
// gradients solve the rest in a bounded number of passes over the ratings.
func (p *Panel) offsets(holder []int32, n int, ridge float64) []float64 {
	residual, diagonal := make([]float64, n), slices.Repeat([]float64{ridge}, n)
	for j, y := range p.Centred() {
		residual[holder[j]] += y
		diagonal[holder[j]]++
	}
	x, product, scaled := make([]float64, n), make([]float64, n), floats.DivTo(make([]float64, n), residual, diagonal)
	direction, size := slices.Clone(scaled), floats.Dot(residual, scaled)
	for pass, start := 0, size; pass < 40 && size > 1e-8*start; pass++ {
		floats.ScaleTo(product, ridge, direction)
		for i := range p.Items() {
			holders, sum := holder[p.Starts[i]:p.Starts[i+1]], 0.0
			for _, a := range holders {
				sum += direction[a]
			}
			mean := sum / float64(len(holders))
			for _, a := range holders {
				product[a] += direction[a] - mean
			}
		}
		step := size / floats.Dot(direction, product)
		floats.AddScaled(x, step, direction)
		floats.AddScaled(residual, -step, product)
		next := floats.Dot(residual, floats.DivTo(scaled, residual, diagonal))
		floats.AddScaledTo(direction, scaled, next/size, direction)
		size = next
	}
	return x
}

// unshrunk is a ridge that only keeps offsets defined.
const unshrunk = 1e-3

// offsetRatio returns how many ratings it takes to show a person's offset as
// clearly as noise: the variance of the noise over that of the offsets, from the
// products of each person's residuals. Worth is each person's ratings, less what
// went into their items' means.
func (p *Panel) offsetRatio() (ratio float64, worth []float64) {
	sums, worth, centred := make([]float64, len(p.Group)), make([]float64, len(p.Group)), p.Centred()
	squares, ownPairs := floats.Dot(centred, centred), 0.0
	for i := range p.Items() {
		_, people := p.item(i)
		weight := 1 - 1/float64(len(people))
		for j, person := range people {
			sums[person], worth[person], ownPairs = sums[person]+centred[p.Starts[i]+j], worth[person]+weight, ownPairs+weight*weight
		}
	}
	const none = 1e9
	offset, all := (floats.Dot(sums, sums)-squares)/(floats.Dot(worth, worth)-ownPairs), squares/floats.Sum(worth)
	if !(offset > all/none) || floats.Dot(worth, worth) < ownPairs*(1+1e-9) {
		return none, worth
	}
	return max(0.05, all/offset-1), worth
}

// PersonOffsets returns, for each rating, its person's offset as their other ratings
// show it, shrunk as far as those are few. Leaving the rating out keeps what
// belongs to its item from passing for an offset.
func (p *Panel) PersonOffsets() []float64 {
	ratio, _ := p.offsetRatio()
	offsets := p.offsets(p.Person, len(p.Group), ratio)
	own, sums, loads := p.With(p.less(offsets)).Centred(), make([]float64, len(p.Group)), p.Loads()
	for j, person := range p.Person {
		sums[person] += own[j]
	}
	for j, person := range p.Person {
		others := loads[person] - 1
		own[j] = (sums[person] - own[j] + others*offsets[person]) / (others + ratio)
	}
	return own
}

// LessOffsets returns each score less its group's offset and its person's. Everyone must have a group.
func (p *Panel) LessOffsets() []float64 { return p.residuals(p.fitOffsets(nil, &Contrast{})) }

func (p *Panel) residuals(fit []float64) []float64 {
	residuals := p.less(fit)
	floats.Sub(residuals, p.With(residuals).PersonOffsets())
	return residuals
}

// less returns each score less its person's value.
func (p *Panel) less(values []float64) []float64 {
	return seq.Of(len(p.Scores), func(j int) float64 { return p.Scores[j] - values[p.Person[j]] })
}
