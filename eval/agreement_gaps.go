package eval

import (
	"context"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// A GroupGap says how the groups' ratings of one prompt differ.
type GroupGap struct {
	PromptID data.ID
	Prompt   string
	// Groups holds the groups that rated the prompt, over all of its responses.
	Groups []GroupRatings

	// Gap is the largest difference between two groups' means on one response:
	// that of Highest over Lowest on item ID. Its interval allows for the pair
	// having been chosen as the widest.
	Gap             model.Figure
	ID              data.ID
	Highest, Lowest string

	// P tests whether groups differ on any of the prompt's responses, and Q is P
	// adjusted for the false discovery rate over all prompts. Both are NaN when
	// Reason says why there is no test.
	P, Q   float64
	Reason string
	// ByAnnotator reports that group labels were permuted across annotators.
	// Where ids are missing, they are permuted within each response.
	ByAnnotator bool
}

// GroupGaps compares the groups on each prompt, in input order, by a seeded
// permutation test. It needs no embeddings.
func GroupGaps(ctx context.Context, set *data.Set) ([]GroupGap, error) {
	names := set.Groups()
	if len(names) < 2 {
		return nil, fault.Badf("comparing groups needs ratings from two of them, and the data has %d: "+
			"add a groups column beside scores, or name the column with --group-by", len(names))
	}
	gaps, err := agreement.Gaps(ctx, set)
	if err != nil {
		return nil, err
	}
	result := make([]GroupGap, len(gaps))
	for p, g := range gaps {
		r := GroupGap{
			PromptID: set.PromptID(g.Items[0]), Prompt: set.Prompt(g.Items[0]),
			Groups: make([]GroupRatings, len(g.Groups)),
			Gap:    g.Largest, P: g.P, Q: g.Q, Reason: g.Reason, ByAnnotator: g.Annotators,
		}
		for j, m := range g.Ratings {
			r.Groups[j] = GroupRatings{names[g.Groups[j]], int(m.N), m.Mean}
		}
		if g.Item >= 0 {
			r.ID, r.Highest, r.Lowest = set.ID(g.Item), names[g.High], names[g.Low]
		}
		result[p] = r
	}
	return result, nil
}
