package simulate

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

// Cut returns the panel's first n items and the rest, without votes.
func (p Panel) Cut(n int) (first, rest Panel) {
	first = Panel{Items: p.Items[:n:n], Truth: p.Truth[:n:n], Groups: p.Groups, Features: p.Features}
	rest = Panel{Items: p.Items[n:], Truth: p.Truth[n:], Groups: p.Groups, Features: p.Features}
	return first, rest
}

// Survey returns the panel as a survey: a prompt is a question, its items are
// the options, and a score is the share of a group's 200 respondents who chose
// one. Each group is asked a share of the questions.
func (p Panel) Survey(seed uint64, asked float64) Panel {
	const respondents = 200
	rng := rand.New(rand.NewPCG(seed, 1))
	p.Items = slices.Clone(p.Items)
	for first, end := 0, 0; first < len(p.Items); first = end {
		for ; end < len(p.Items) && p.Items[end].PromptID == p.Items[first].PromptID; end++ {
			p.Items[end].Ratings = nil
		}
		for g, group := range p.Groups {
			if rng.Float64() >= asked {
				continue
			}
			shares, values := make([]float64, end-first), make([]float64, end-first)
			for range respondents {
				for o := range values {
					values[o] = p.Truth[first+o].GroupMeans[g] + rng.NormFloat64()
				}
				shares[floats.MaxIdx(values)] += 1.0 / respondents
			}
			for o, share := range shares {
				p.Items[first+o].Ratings = append(p.Items[first+o].Ratings, data.Rating{Score: share, Group: group})
			}
		}
	}
	return p
}

// Translations returns each of c.Items items in every language, with an id
// that they share and the language in the embedding. Annotators add a
// language's bias to ratings that are otherwise the same in all.
func Translations(c Config, languages []string, bias map[string]float64) Panel {
	const garbling, within = 0.2, 0.7
	b := newBuilder(c)
	for n := range b.Items {
		quality, topic := b.rng.NormFloat64(), b.normals(3)
		for l, language := range languages {
			marks := make([]float64, len(languages))
			marks[l] = 1
			seen := quality + garbling*b.rng.NormFloat64()
			truth := Truth{Kind: Calm, Mean: quality + bias[language], Disagreement: within}
			item := b.add(truth, slices.Concat([]float64{seen}, topic, marks)...)
			item.PromptID, item.Language = data.IntID(int64(n)), language
			for range b.Ratings {
				item.Ratings = append(item.Ratings, data.Rating{Score: truth.Mean + within*b.rng.NormFloat64()})
			}
		}
	}
	return b.panel
}

// Quirks are the lasting ways in which people differ from their group.
type Quirks struct {
	// Leniency is the standard deviation of what a person adds to every rating.
	Leniency float64
	// Pull is how far a person is drawn toward one other group, at most: 1 is all the way.
	Pull float64
}

// Person returns a member of a group, as a function from an item of the panel
// to their rating, which is the same whenever they are asked.
func (p Panel) Person(seed uint64, group int, q Quirks) func(item int) float64 {
	rng := rand.New(rand.NewPCG(seed, 2))
	leniency, pull, other := q.Leniency*rng.NormFloat64(), q.Pull*rng.Float64(), rng.IntN(len(p.Groups))
	return func(item int) float64 {
		t := p.Truth[item]
		noise := rand.New(rand.NewPCG(seed, stats.Hash(uint64(item)))).NormFloat64()
		within := math.Sqrt(t.Disagreement*t.Disagreement - t.Between*t.Between)
		return (1-pull)*t.GroupMeans[group] + pull*t.GroupMeans[other] + leniency + within*noise
	}
}

// RatedBy returns the panel with each rating given again, by an annotator who
// is one Person throughout.
func (p Panel) RatedBy(seed uint64, q Quirks) Panel {
	people := map[string]func(int) float64{}
	p.Items = slices.Clone(p.Items)
	for i := range p.Items {
		ratings := slices.Clone(p.Items[i].Ratings)
		for j, r := range ratings {
			if people[r.Annotator] == nil {
				people[r.Annotator] = p.Person(stats.Hash(seed, uint64(len(people))), slices.Index(p.Groups, r.Group), q)
			}
			ratings[j].Score = people[r.Annotator](i)
		}
		p.Items[i].Ratings = ratings
	}
	return p
}
