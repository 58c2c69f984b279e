package agreement

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Contrast says how people's groups, or a number that each has, go with their
// ratings of the same items. Both shares are of the sum of squares within items.
type Contrast struct {
	// Offset is the same on every item, and Item is what depends on the item.
	Offset, Item Tested
	// P tests that both are zero. It is NaN if neither can be tested.
	P float64
	// Offsets holds each group's, or the slope on the numbers.
	Offsets []float64
}

// QuickTest is enough permutations to decide at 5%.
const QuickTest = 99

// Contrast compares the panel's groups, by up to most permutations of its people.
// With numbers, one for each person, it fits a line to them, and groups only
// say who takes part.
func (p *Panel) Contrast(ctx context.Context, numbers []float64, most int) (c Contrast, err error) {
	p = p.Labelled()
	fit := p.fitOffsets(numbers, &c)
	item, err := newANOVA(p, numbers, p.residuals(fit)).estimate(ctx, most, wholeShare)
	if err != nil {
		return c, err
	}
	// What depends on the item does not quite cancel over a sample of prompts.
	c.Item = item[wholeShare]
	ratings, leak := make([]float64, slices.Max(p.Prompts)+1), 0.0
	for i, prompt := range p.Prompts {
		ratings[prompt] += float64(p.Starts[i+1] - p.Starts[i])
	}
	if c.Item.Share.Value > 0 {
		leak = c.Item.Share.Value / stats.EffectiveSize(ratings)
	}
	if c.Offset, err = p.offsetShare(ctx, numbers, fit, leak, 10*(most+1)-1); err != nil {
		return c, err
	}
	switch {
	case math.IsNaN(c.Item.P):
		c.P = c.Offset.P
	case math.IsNaN(c.Offset.P):
		c.P = c.Item.P
	default:
		c.P = min(1, 2*min(c.Offset.P, c.Item.P))
	}
	return c, nil
}

// fitOffsets sets c.Offsets, and returns each person's share of them.
func (p *Panel) fitOffsets(numbers []float64, c *Contrast) []float64 {
	fit := make([]float64, len(p.Group))
	if numbers != nil {
		x := p.With(seq.Map(p.Person, func(person int32) float64 { return numbers[person] })).Centred()
		c.Offsets = []float64{floats.Dot(x, p.Centred()) / (floats.Dot(x, x) + unshrunk)}
		return floats.ScaleTo(fit, c.Offsets[0], numbers)
	}
	groups := seq.Map(p.Person, func(person int32) int32 { return p.Group[person] })
	c.Offsets = p.offsets(groups, p.Groups, unshrunk)
	for _, person := range p.Person {
		fit[person] = c.Offsets[p.Group[person]]
	}
	return fit
}

// mostColumns bounds the groups whose offsets are tested apart. The smaller ones count as one.
const mostColumns = 48

// columns gives each person a column of a regression and a value in it.
func (p *Panel) columns(numbers []float64) (k int, of func(person int32) (column int, x float64)) {
	if numbers != nil {
		return 1, func(person int32) (int, float64) { return 0, numbers[person] }
	}
	sizes, order, column := p.Sizes(), seq.Indices(p.Groups), make([]int, p.Groups)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	for at, g := range order {
		column[g] = min(at, mostColumns-1)
	}
	return min(p.Groups, mostColumns), func(person int32) (int, float64) { return column[p.Group[person]], 1 }
}

// leverage returns a row for each person, such that the sum of squares that the
// columns explain within items is |Σ row·offset|². Score is that sum of rows for
// the real ratings. Both are nil if no item tells the columns apart.
func (p *Panel) leverage(numbers []float64) (rows *mat.Dense, score *mat.VecDense) {
	k, of := p.columns(numbers)
	if k == 0 || len(p.Scores) == 0 {
		return nil, nil
	}
	design, sums := mat.NewDense(len(p.Group), k, nil), make([]float64, k)
	means, centred := make([]float64, k), p.Centred()
	var used []int
	for i := range p.Items() {
		_, people := p.item(i)
		for _, person := range people {
			column, x := of(person)
			if means[column] += x / float64(len(people)); !slices.Contains(used, column) {
				used = append(used, column)
			}
		}
		for j, person := range people {
			column, x := of(person)
			row := design.RawRowView(int(person))
			row[column], sums[column] = row[column]+x, sums[column]+x*centred[p.Starts[i]+j]
			for _, c := range used {
				row[c] -= means[c]
			}
		}
		clear(means)
		used = used[:0]
	}
	information := make([]float64, k*k)
	for person, load := range p.Loads() {
		if load > 0 {
			column, x := of(int32(person))
			floats.AddScaled(information[column*k:][:k], x, design.RawRowView(person))
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(k, information), true) {
		return nil, nil
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	values := eigen.Values(nil)
	first := slices.IndexFunc(values, func(v float64) bool { return v > 1e-9*float64(len(p.Scores)) })
	if first < 0 {
		return nil, nil
	}
	vectors.Apply(func(_, c int, v float64) float64 { return v / math.Sqrt(values[max(c, first)]) }, &vectors)
	whiten := vectors.Slice(0, k, first, k)
	rows, score = &mat.Dense{}, &mat.VecDense{}
	rows.Mul(design, whiten)
	score.MulVec(whiten.T(), mat.NewVecDense(k, sums))
	return rows, score
}

// offsetShare measures the constant offsets. Who rated what stays as it is, and
// people's own offsets, standardised, are permuted among them. So the test holds
// when groups fill quotas or mostly rate different items. Leak is a further share
// that chance gives.
func (p *Panel) offsetShare(ctx context.Context, numbers, fit []float64, leak float64, most int) (Tested, error) {
	rows, score := p.leverage(numbers)
	centred := p.Centred()
	whole := floats.Dot(centred, centred)
	if rows == nil {
		return untested(noGroups), nil
	} else if whole == 0 {
		return untested(noDisagreement), nil
	}
	own, components := p.offsets(p.Person, len(p.Group), unshrunk), p.components()
	ratio, worth := p.offsetRatio()
	deviation, standard, weights := make([]float64, len(own)), make([]float64, len(own)), make([]float64, len(own))
	var total, unexplained, freedom float64
	for _, component := range components {
		var raw, rest stats.Moments
		for _, person := range component {
			deviation[person] = math.Sqrt(1/ratio + 1/worth[person])
			precision := 1 / (deviation[person] * deviation[person])
			raw.Add(own[person], precision)
			rest.Add(own[person]-fit[person], precision)
		}
		for _, person := range component {
			row := rows.RawRowView(int(person))
			floats.Scale(deviation[person], row)
			standard[person], weights[person] = (own[person]-raw.Mean)/deviation[person], floats.Dot(row, row)
		}
		total, unexplained, freedom = total+raw.Squares, unexplained+rest.Squares, freedom+float64(len(component)-1)
	}
	contrasts := float64(score.Len())
	if freedom <= contrasts {
		return untested("no two people who can be compared are in one group"), nil
	}

	explained := func(standard []float64) float64 {
		sum := make([]float64, score.Len())
		for person, z := range standard {
			for c, x := range rows.RawRowView(person) {
				sum[c] += x * z
			}
		}
		return floats.Dot(sum, sum)
	}
	observed, seen := mat.Dot(score, score), explained(standard)
	draws, err := stats.PermutationTest[float64, float64]{
		Labels: standard, Blocks: components, Draws: drawsFor(len(own)*(8+score.Len())/2, most), Task: "permuting annotators",
		NewStatistic: func() func([]float64) float64 { return explained },
		Extreme:      func(draw float64) bool { return draw >= seen }, Enough: 50, Every: 200,
	}.Run(ctx)
	if err != nil {
		return Tested{}, err
	}
	mean, variance := stat.MeanVariance(draws, nil)
	floats.Scale(1+leak*whole/(mean+1e-300), draws)
	pValue, bar := stats.PValue(seen, draws), stats.Critical(seen, draws)

	// Chance is what the permutations give, for as much of people's variance as the groups leave.
	chance := leak*whole + mean*min(1, unexplained/(total+1e-300))*freedom/(freedom-contrasts)
	nu := max(1, min(contrasts, 2*mean*mean/(variance+1e-300)))
	value := (observed - chance) / whole
	unit := (1 + odds(value)) / whole
	c := unit * chance / nu
	spread := stats.Spread{Value: odds(value), Chance: unit * chance, Bar: odds(value) + unit*(bar-seen), Sources: []stats.Source{
		{Floor: (2*nu + 2) * c * c, Slope: 4 * c, Freedom: stats.EffectiveSize(weights) * (freedom - contrasts) / (freedom + 1)},
		// The whole is itself a mean square, known as well as the ratings and the people allow.
		{Floor: 2 * odds(value) * odds(value) / floats.Sum(worth), Freedom: math.Inf(1)},
	}}
	return Tested{fromOdds(value, spread), pValue}, nil
}
