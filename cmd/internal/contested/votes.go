package contested

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A split sums up the votes on one prompt's pairs, as variances of a vote that
// counts 1 for one side, 0 for the other and 0.5 for a tie.
type split struct {
	votes                        int
	predicted, blended, observed stats.Moments
}

// orderByVotes lists the prompts by how far their voters split, and flags those that split more evenly than
// three to one. A pair counts for the prompt of each of its items. Prompts without votes come last.
func (l *list) orderByVotes(m *model.Model, set *data.Set, predictions []model.Prediction) {
	const priorVotes, threeToOne = 2, 0.75 * 0.25 // the model's prediction is worth so many votes
	panel, pairs := agreement.NewVotePanel(set)
	splits := map[string]split{}
	for k, pair := range pairs {
		votes, p := stats.Summarise(panel.Scores[panel.Starts[k]:panel.Starts[k+1]]), m.Prefer(predictions[pair[0]], predictions[pair[1]])
		for _, id := range slices.Compact([]string{set.PromptID(pair[0]).String(), set.PromptID(pair[1]).String()}) {
			s := splits[id]
			s.votes += int(votes.N)
			s.predicted.Add(p*(1-p), 1)
			if s.blended.Add((priorVotes*p*(1-p)+votes.Squares)/(priorVotes+votes.N-1), votes.N); votes.N > 1 {
				s.observed.Add(votes.Variance(), votes.N-1)
			}
			splits[id] = s
		}
	}
	for k := range l.prompts {
		p := &l.prompts[k]
		s, voted := splits[p.ID]
		if !voted {
			*p = model.Prompt{ID: p.ID, Items: p.Items}
		}
		p.Disagreement, p.Predicted, p.Ratings = math.Sqrt(s.blended.Mean), math.Sqrt(s.predicted.Mean), s.votes
		p.Basis, p.Observed, p.Contested, p.ContestedBy = model.Predicted, nil, s.blended.Mean > threeToOne && s.observed.Mean > 0, ""
		if s.observed.N > 0 {
			p.Basis, p.Observed = model.Blended, new(math.Sqrt(s.observed.Mean))
		}
	}
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int { return cmp.Compare(b.Disagreement, a.Disagreement) })
}
