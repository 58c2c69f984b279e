package elicit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/internal/stats"
)

// A chain conditions ratings on one another, a row of the Cholesky factor of
// their covariance at a time.
type chain struct {
	pool   *Pool
	spread Spread
	links  []*link
}

// A link is a rating less what the first len(factor) links of a chain predict of it.
type link struct {
	rating
	factor   []float64
	variance float64
	// misses holds each group's mean less the score.
	misses []float64
}

// link starts a link. The groups' differences do not depend on the score, so
// any will do for a rating that is yet to be asked.
func (c *chain) link(r rating, score float64) *link {
	it := &c.pool.items[r.item]
	l := &link{rating: r, variance: c.pool.covariance(c.spread, r, r), misses: slices.Clone(it.departures)}
	floats.AddConst(it.centre-score, l.misses)
	return l
}

// condition brings l up to date with the chain.
func (c *chain) condition(l *link) *link {
	for _, earlier := range c.links[len(l.factor):] {
		std := math.Sqrt(earlier.variance)
		f := (c.pool.covariance(c.spread, l.rating, earlier.rating) - floats.Dot(l.factor, earlier.factor)) / std
		l.factor, l.variance = append(l.factor, f), l.variance-f*f
		floats.AddScaled(l.misses, -f/std, earlier.misses)
	}
	return l
}

func (c *chain) add(l *link) { c.links = append(c.links, c.condition(l)) }

// distances returns the squared Mahalanobis distance of the scores from each group.
func (c *chain) distances() []float64 {
	distances := make([]float64, len(c.pool.groups))
	for _, l := range c.links {
		for g, miss := range l.misses {
			distances[g] += miss * miss / l.variance
		}
	}
	return distances
}

// An Answer is a rating of the item in a row of the pool's set.
type Answer struct {
	Row    int
	Score  float64
	Person string
}

// A Belief is what some answers say of the group of those who gave them.
type Belief struct {
	chain
	// Posterior is parallel to the model's groups.
	Posterior []float64
	// Fit is the chance that somebody of the nearest group would answer as far
	// from it. It is NaN without answers.
	Fit    float64
	People int
	// inflation widens every variance where the answers stray more than expected.
	inflation float64
}

// Believe weighs the answers. A nil prior is uniform. One person's answers to
// one item are averaged and count once.
func (p *Pool) Believe(prior []float64, spread Spread, answers []Answer) *Belief {
	b := &Belief{chain: chain{pool: p, spread: spread}, Fit: math.NaN()}
	people := stats.Clusters(len(answers), func(i int) string { return answers[i].Person })
	var ratings []rating
	scores := map[rating][]float64{}
	for i, a := range answers {
		r := rating{p.items[a.Row].original, people[i]}
		if scores[r] == nil {
			ratings = append(ratings, r)
		}
		scores[r], b.People = append(scores[r], a.Score), max(b.People, people[i]+1)
	}
	for _, r := range ratings {
		b.add(b.link(r, stats.Summarise(scores[r]).Mean))
	}

	if prior == nil {
		prior = slices.Repeat([]float64{1}, len(p.groups))
	}
	distances, nearest, n := b.distances(), math.Inf(1), float64(len(ratings))
	for g, d := range distances {
		if prior[g] > 0 {
			nearest = min(nearest, d)
		}
	}
	if n > 0 {
		b.Fit = distuv.ChiSquared{K: n}.Survival(nearest)
	}
	// The model's own variances count as so many answers.
	const trust = 10
	b.inflation = max(1, (trust+nearest)/(trust+n))
	for g, d := range distances {
		b.Posterior = append(b.Posterior, math.Log(prior[g])-d/(2*b.inflation))
	}
	normalise(b.Posterior)
	return b
}

// normalise turns logarithms of weights into shares.
func normalise(logs []float64) {
	total := floats.LogSumExp(logs)
	for g := range logs {
		logs[g] = math.Exp(logs[g] - total)
	}
}
