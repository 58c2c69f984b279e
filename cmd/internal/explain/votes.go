package explain

import (
	"math"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Record counts the votes that an item won, tied and lost.
type Record struct {
	Won  int `json:"won"`
	Tied int `json:"tied"`
	Lost int `json:"lost"`
}

// Total counts them all.
func (r Record) Total() int { return r.Won + r.Tied + r.Lost }

// Records returns each item's.
func Records(set *data.Set) []Record {
	records := make([]Record, set.Len())
	for _, v := range set.Votes() {
		switch a, b := &records[v.A], &records[v.B]; {
		case v.Share > 0.5:
			a.Won, b.Lost = a.Won+1, b.Lost+1
		case v.Share < 0.5:
			a.Lost, b.Won = a.Lost+1, b.Won+1
		default:
			a.Tied, b.Tied = a.Tied+1, b.Tied+1
		}
	}
	return records
}

// Judgements lays out a set's votes, if it has any, and otherwise its ratings. A vote
// stands at both of its items, as how far it favours that one beyond the pair's
// other votes. So a pair with one vote shows nothing, and is left out.
func Judgements(set *data.Set) *agreement.Panel {
	if len(set.Votes()) == 0 {
		return agreement.NewPanel(set)
	}
	votes, pairs := agreement.NewVotePanel(set)
	centred, scores, people := votes.Centred(), make([][]float64, set.Len()), make([][]int32, set.Len())
	for k, pair := range pairs {
		n := float64(votes.Starts[k+1] - votes.Starts[k])
		for j := votes.Starts[k]; j < votes.Starts[k+1] && n > 1; j++ {
			for side, i := range pair {
				scores[i], people[i] = append(scores[i], float64(1-2*side)*centred[j]*math.Sqrt(n/(n-1))), append(people[i], votes.Person[j])
			}
		}
	}
	p := &agreement.Panel{Starts: []int{0}, Prompts: agreement.Clusters(set), Group: votes.Group, Annotator: votes.Annotator, Groups: votes.Groups}
	for i := range scores {
		p.Scores, p.Person = append(p.Scores, scores[i]...), append(p.Person, people[i]...)
		p.Starts = append(p.Starts, len(p.Scores))
	}
	return p
}

// closeness returns the variance of each item's votes, were its pairs split only
// by how close their predicted means lie. It is to votes what a mean is to ratings.
func closeness(set *data.Set, forecasts []Forecast) []float64 {
	own := make([]stats.Moments, set.Len())
	typical := math.Sqrt2 * stats.Quantile(seq.Map(forecasts, func(f Forecast) float64 { return f.std }), 0.5)
	for _, p := range agreement.Pairs(set) {
		if share, n := stats.NormalCDF((forecasts[p.A].Mean-forecasts[p.B].Mean)/typical), p.ForA+p.ForB; p.Votes > 1 {
			own[p.A].Add(share*(1-share), n)
			own[p.B].Add(share*(1-share), n)
		}
	}
	return seq.Map(own, func(m stats.Moments) float64 { return m.Mean })
}
