package elicit

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Plan is some questions that are put together, to one person.
type Plan struct {
	belief *Belief
	chain
	// Rows are the items to ask, the most telling first.
	Rows []int
}

func (b *Belief) plan() *Plan {
	return &Plan{belief: b, chain: chain{b.pool, b.spread, slices.Clone(b.links)}}
}

// question starts the link of a row, for the one who has answered so far, or
// after several for somebody new.
func (p *Plan) question(row int) *link {
	person := 0
	if p.belief.People > 1 {
		person = p.belief.People
	}
	return p.link(rating{row, person}, p.pool.items[row].centre)
}

func (p *Plan) ask(l *link) {
	p.add(l)
	p.Rows = append(p.Rows, l.item)
}

// standard returns where the groups' means lie on a link, in its deviations.
func (p *Plan) standard(l *link) []float64 {
	return floats.ScaleTo(make([]float64, len(l.misses)), 1/math.Sqrt(l.variance*p.belief.inflation), l.misses)
}

// open returns the rows that may be asked. An item that is out of distribution may not: there
// the groups' heads differ most, and for no reason.
func (b *Belief) open() []int {
	answered := map[int]bool{}
	for _, l := range b.links {
		answered[l.item] = true
	}
	return seq.Where(len(b.pool.items), func(row int) bool {
		it := &b.pool.items[row]
		return it.inDistribution && it.original == row && !answered[row]
	})
}

// shortlist is how many items are weighed in full for each question.
const shortlist = 256

// Choose plans up to n questions. Each in turn adds most to the information that
// all their answers together are expected to give about the group.
func (b *Belief) Choose(ctx context.Context, n int) (*Plan, error) {
	p, open, links := b.plan(), b.open(), map[int]*link{}
	c := newConfusion(b.Posterior)
	for range min(n, len(open)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		promise := seq.Map(open, func(row int) float64 { return -c.promise(b.pool.items[row].departures) / b.pool.items[row].variance })
		best, least := 0, math.Inf(1)
		for _, j := range stats.Order(promise)[:min(shortlist, len(open))] {
			if links[open[j]] == nil {
				links[open[j]] = p.question(open[j])
			}
			if left := c.after(p.standard(p.condition(links[open[j]]))); left < least {
				best, least = j, left
			}
		}
		p.ask(links[open[best]])
		c.update(p.standard(links[open[best]]))
		open = slices.Delete(open, best, best+1)
	}
	return p, nil
}

// Random plans up to n questions by chance.
func (b *Belief) Random(n int, random *rand.Rand) *Plan {
	p, open := b.plan(), b.open()
	for j := range min(n, len(open)) {
		k := j + random.IntN(len(open)-j)
		open[j], open[k] = open[k], open[j]
		p.ask(p.question(open[j]))
	}
	return p
}

// A confusion estimates the entropy that planned questions leave, from the
// pairwise distances d between the groups' answers (Kolchinsky and Tracey 2017):
//
//	H = sum over g of w[g] log(1 + sum over h != g of w[h]/w[g] exp(-d²/4))
//
// It is exact for faint and for decisive questions, and needs no sampling.
type confusion struct {
	groups  []int // those that are still in question
	weights []float64
	overlap [][]float64 // exp(-d²/4) for each group and the groups before it
}

func newConfusion(posterior []float64) *confusion {
	c := &confusion{}
	for place, g := range likeliest(posterior) {
		if w := posterior[g]; w > 1e-5 || place < 2 && w > 1e-200 {
			c.overlap = append(c.overlap, slices.Repeat([]float64{1}, len(c.groups)))
			c.groups, c.weights = append(c.groups, g), append(c.weights, w)
		}
	}
	return c
}

func likeliest(posterior []float64) []int {
	return stats.Order(floats.ScaleTo(make([]float64, len(posterior)), -1, posterior))
}

// pairs calls f with the squared difference of each pair of groups' means.
func (c *confusion) pairs(means []float64, f func(i, j int, squared float64)) {
	for i, g := range c.groups {
		for j, h := range c.groups[:i] {
			f(i, j, (means[g]-means[h])*(means[g]-means[h]))
		}
	}
}

// promise is a quick guide to how far the means separate the groups that are still confused.
func (c *confusion) promise(means []float64) (sum float64) {
	c.pairs(means, func(i, j int, squared float64) { sum += c.weights[i] * c.weights[j] * c.overlap[i][j] * squared })
	return sum
}

// after is the entropy after one more question, with these standard means.
func (c *confusion) after(means []float64) (entropy float64) {
	rivals := make([]float64, len(c.groups))
	c.pairs(means, func(i, j int, squared float64) {
		overlap := c.overlap[i][j] * math.Exp(-squared/4)
		rivals[i] += c.weights[j] * overlap
		rivals[j] += c.weights[i] * overlap
	})
	for i, w := range c.weights {
		entropy += w * math.Log1p(rivals[i]/w)
	}
	return entropy
}

func (c *confusion) update(means []float64) {
	c.pairs(means, func(i, j int, squared float64) { c.overlap[i][j] *= math.Exp(-squared / 4) })
}

// An Outlook is what is expected of the answers to some questions.
type Outlook struct {
	// Bits is their information about the group.
	Bits float64 `json:"bits"`
	// Right is the chance that the likeliest group after them is the right one.
	Right float64 `json:"chance_right"`
}

// Outlooks simulates so many people, and returns the outlook after each question.
func (p *Plan) Outlooks(people int, random *rand.Rand) []Outlook {
	prior := p.belief.Posterior
	means := seq.Map(p.links[len(p.belief.links):], p.standard)
	outlooks, cumulative := make([]Outlook, len(means)), floats.CumSum(make([]float64, len(prior)), prior)
	logs, posterior := make([]float64, len(prior)), make([]float64, len(prior))
	for person := range people {
		truth, _ := slices.BinarySearch(cumulative, (float64(person)+0.5)/float64(people))
		for g, w := range prior {
			logs[g] = math.Log(w)
		}
		for q, mean := range means {
			score := mean[truth] + random.NormFloat64()
			for g := range logs {
				logs[g] -= (score - mean[g]) * (score - mean[g]) / 2
			}
			copy(posterior, logs)
			normalise(posterior)
			outlooks[q].Bits += max(0, stat.KullbackLeibler(posterior, prior)) / math.Ln2 / float64(people)
			outlooks[q].Right += slices.Max(posterior) / float64(people)
		}
	}
	return outlooks
}
