// Package elicit learns from a few ratings which of a model's groups somebody
// resembles, and chooses the items whose ratings would say most.
//
// Given the group, ratings are jointly normal around that group's means. They
// are not independent: a person is lenient or harsh on every item, has a taste
// of their own where groups differ, and meets the same error of the head as
// anyone who rates the same item.
package elicit

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Pool holds the items that can be asked, as a model sees them.
type Pool struct {
	model  *model.Model
	set    *data.Set
	groups []string
	items  []item
}

type item struct {
	// original is the first row with the same embedding. A copy of an item is no new question.
	original, prompt int
	inDistribution   bool
	// fitted says that the prediction was fitted to the item's own ratings.
	fitted bool
	// A group's mean is centre plus its departure.
	centre     float64
	departures []float64
	// variance is that of a rating within a group, and headError the head's part of it.
	variance, headError float64
}

// between is the variance of the groups' means.
func (it *item) between() float64 {
	return floats.Dot(it.departures, it.departures) / float64(len(it.departures))
}

// NewPool takes m's prediction for each item of set.
func NewPool(m *model.Model, set *data.Set, predictions []model.Prediction) (*Pool, error) {
	p := &Pool{model: m, set: set, groups: m.Groups()}
	if len(p.groups) < 2 {
		return nil, fault.Badf("the model has fewer than two groups to tell apart: train it on ratings with a groups column or --group-by, or add groups with --adapter")
	}
	prompts, first, embedding := agreement.Prompts(set), map[[2]float64]int{}, make([]float32, set.Dim())
	for i, prediction := range predictions {
		if err := set.Embedding(embedding, i); err != nil {
			return nil, err
		}
		key := [2]float64{float64(head.HashEmbedding(embedding)), prediction.Mean} // the hash alone is short
		if _, seen := first[key]; !seen {
			first[key] = i
		}
		it := item{original: first[key], prompt: prompts[i], inDistribution: !prediction.Unfamiliar}
		// One variance serves all groups, or a single stray answer would speak for
		// whichever group varies most.
		for _, g := range prediction.Groups {
			it.departures = append(it.departures, g.Mean)
			it.variance += g.Std * g.Std / float64(len(p.groups))
		}
		it.centre = stats.Summarise(it.departures).Mean
		floats.AddConst(-it.centre, it.departures)
		it.headError = min(it.variance, max(0, prediction.Std*prediction.Std-prediction.Disagreement*prediction.Disagreement))
		p.items = append(p.items, it)
	}
	return p, nil
}

// IgnoreRatings keeps some items from measuring the spread, because their predictions were fitted to their ratings.
func (p *Pool) IgnoreRatings(fitted func(item int) bool) {
	for i := range p.items {
		p.items[i].fitted = fitted(i)
	}
}

// Spread says how the people of one group differ from it in ways that last.
type Spread struct {
	// Leniency is the share of a rating's variance that is the person's on every item.
	Leniency float64 `json:"leniency"`
	// Taste is how far a person lies from their group along the lines on which
	// groups differ. At 1 it is as far as a group lies from the average.
	Taste float64 `json:"taste"`
}

// A rating is one person's rating of one item, given or yet to be asked.
type rating struct{ item, person int }

// The head's error is taken to be half shared by the responses to one prompt,
// and a taste half shared by people who answer together.
const shared = 0.5

// leastNoise is the share of an item's variance that is always a rating's own.
const leastNoise = 0.2

// covariance is that of two ratings by people of one group.
func (p *Pool) covariance(s Spread, a, b rating) float64 {
	x, y := &p.items[a.item], &p.items[b.item]
	c := s.Taste * s.Taste * floats.Dot(x.departures, y.departures) / float64(len(p.groups))
	if a.person == b.person {
		c += s.Leniency * math.Sqrt(x.variance*y.variance)
	} else {
		c *= shared
	}
	if a.item == b.item {
		c += x.headError
	} else if x.prompt == y.prompt {
		c += shared * math.Sqrt(x.headError*y.headError)
	}
	if a == b {
		c += max(x.variance-c, leastNoise*x.variance)
	}
	return c
}
