package scoring

import (
	"context"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// A pair is two rows of a set, in the order of their first vote, with its votes.
type pair struct {
	a, b             int
	forA, forB, ties int
}

func distinctPairs(votes []data.Vote) []pair {
	var pairs []pair
	index := map[[2]int]int{}
	for _, v := range votes {
		key := [2]int{min(v.A, v.B), max(v.A, v.B)}
		i, seen := index[key]
		if !seen {
			i, index[key] = len(pairs), len(pairs)
			pairs = append(pairs, pair{a: v.A, b: v.B})
		}
		p, share := &pairs[i], v.Share
		if v.A != p.a {
			share = 1 - share
		}
		switch {
		case share > 0.5:
			p.forA++
		case share < 0.5:
			p.forB++
		case share == 0.5: // a pair that nobody has voted on is NaN
			p.ties++
		}
	}
	return pairs
}

// Pairs returns a row for each distinct pair among the set's votes: the share
// of voters expected to prefer a, the chance that two voters differ, and the
// votes given. Source names the set in errors.
func (s *Scorer) Pairs(ctx context.Context, set *data.Set, source string) ([]table.Column, error) {
	if !s.model.HasReward() {
		return nil, s.model.CheckReward()
	}
	pairs := distinctPairs(set.Votes())
	var rows []int
	for _, p := range pairs {
		rows = append(rows, p.a, p.b)
	}
	slices.Sort(rows)
	predictions, err := s.predictRows(ctx, set, slices.Compact(rows), source)
	if err != nil {
		return nil, err
	}
	shareOfA := func(p pair) float64 { return s.model.Prefer(predictions[p.a], predictions[p.b]) }
	return []table.Column{
		idColumn("a", seq.Map(pairs, func(p pair) data.ID { return set.ID(p.a) })),
		idColumn("b", seq.Map(pairs, func(p pair) data.ID { return set.ID(p.b) })),
		table.Floats("p_a", seq.Map(pairs, shareOfA)),
		table.Floats("p_split", seq.Map(pairs, func(p pair) float64 { share := shareOfA(p); return 2 * share * (1 - share) })),
		table.Bools("unfamiliar", seq.Map(pairs, func(p pair) bool { return predictions[p.a].Unfamiliar || predictions[p.b].Unfamiliar })),
		table.Ints("votes_a", seq.Map(pairs, func(p pair) int { return p.forA })),
		table.Ints("votes_b", seq.Map(pairs, func(p pair) int { return p.forB })),
		table.Ints("ties", seq.Map(pairs, func(p pair) int { return p.ties })),
	}, nil
}

// predictRows returns a prediction for each item of the set, filled in for rows.
func (s *Scorer) predictRows(ctx context.Context, set *data.Set, rows []int, source string) ([]model.Prediction, error) {
	const batchRows = 512
	dim := set.Dim()
	predictions, buffer := make([]model.Prediction, set.Len()), make([]float32, batchRows*dim)
	for some := range slices.Chunk(rows, batchRows) {
		batch := Rows{Source: source, IDs: make([]data.ID, len(some)), Embeddings: buffer[:len(some)*dim], Dim: dim}
		for i, row := range some {
			if err := set.Embedding(buffer[i*dim:], row); err != nil {
				return nil, err
			}
		}
		scored, err := s.Score(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, row := range some {
			predictions[row] = scored.Predictions[i]
			predictions[row].Groups = nil // a preference does not need them
		}
	}
	return predictions, nil
}
