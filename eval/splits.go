package eval

import (
	"context"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Split says how far voters differ on the pairs of one prompt, as the standard
// deviation of a vote that counts 1 for one side, 0 for the other and 0.5 for a tie.
type Split struct {
	PromptID           string
	Votes              int
	Predicted, Blended float64
	Observed           *float64 // nil unless some pair has two votes
	// Contested says that votes were observed, and that they split more evenly than three to one.
	Contested bool
}

// Splits returns the prompts that have votes, the most evenly split first. A pair
// counts for the prompt of each of its items, and the model's prediction is worth two votes.
func Splits(ctx context.Context, m *model.Model, set *data.Set) ([]Split, error) {
	const priorVotes, threeToOne = 2, 0.75 * 0.25
	predictions := make([]model.Prediction, set.Len())
	if err := CrossValidate(ctx, m, set, func(i int, p model.Prediction) { predictions[i] = p }); err != nil {
		return nil, err
	}
	panel, pairs := agreement.NewVotePanel(set)
	prompts := agreement.Prompts(set)
	splits := make([]Split, slices.Max(prompts)+1)
	variances := make([][3]stats.Moments, len(splits)) // predicted, blended and observed
	for k, pair := range pairs {
		votes, p := stats.Summarise(panel.Scores[panel.Starts[k]:panel.Starts[k+1]]), m.Prefer(predictions[pair[0]], predictions[pair[1]])
		for _, item := range slices.CompactFunc(pair[:], func(a, b int) bool { return prompts[a] == prompts[b] }) {
			s, v := &splits[prompts[item]], &variances[prompts[item]]
			s.PromptID, s.Votes = set.PromptID(item).String(), s.Votes+int(votes.N)
			v[0].Add(p*(1-p), 1)
			if v[1].Add((priorVotes*p*(1-p)+votes.Squares)/(priorVotes+votes.N-1), votes.N); votes.N > 1 {
				v[2].Add(votes.Variance(), votes.N-1)
			}
		}
	}
	for at, v := range variances {
		s := &splits[at]
		if s.Predicted, s.Blended = math.Sqrt(v[0].Mean), math.Sqrt(v[1].Mean); v[2].N > 0 {
			s.Observed, s.Contested = new(math.Sqrt(v[2].Mean)), v[1].Mean > threeToOne && v[2].Mean > 0
		}
	}
	splits = slices.DeleteFunc(splits, func(s Split) bool { return s.Votes == 0 })
	return seq.Pick(splits, stats.Order(seq.Map(splits, func(s Split) float64 { return -s.Blended }))), nil
}
