package report

import (
	"context"
	"encoding/json"

	"pluralrm/cmd/internal/explain"
	"pluralrm/internal/seq"
)

// A quote stands for an item that a view refers to and the listing lacks.
type quote struct {
	ID      string   `json:"id"`
	Prompt  string   `json:"prompt,omitempty"`
	Text    string   `json:"text,omitempty"`
	Ratings *ratings `json:"ratings,omitempty"`
}

// quote adds to the figures those of some items that they lack, and returns the bytes that this takes.
func (s *source) quote(items ...int) (size int) {
	short := limits{characters: 160}
	for _, i := range items {
		if _, quoted := s.Figures.Quotes[i]; !quoted && !s.listed[i] {
			s.Figures.Quotes[i] = quote{s.label(s.set.ID(i).String(), i), s.text(s.set.Prompt(i), short), s.text(s.set.Response(i), short), s.pooled(i)}
			encoded, _ := json.Marshal(s.Figures.Quotes[i]) // it holds nothing that cannot be
			size += len(encoded)
		}
	}
	return size
}

const (
	nearest = 3
	// The search is exact, so its cost is the items explained, times those rated,
	// times the dimensions. This much is a second or two.
	neighbourWork, mostExplained = 6e10, 20_000
)

// findNeighbours gives listed items, in the order given, their nearest rated ones
// as [item, similarity], until the work or a seventh of the listing's room is spent.
func (s *source) findNeighbours(ctx context.Context, items []int) error {
	rated := seq.Where(s.set.Len(), func(i int) bool { return len(s.scores(i)) > 0 })
	if len(rated) < 2 || len(items) == 0 {
		return nil
	}
	affordable := int(neighbourWork / float64(len(rated)) / float64(s.set.Dim()+64))
	items = items[:min(len(items), mostExplained, max(100, affordable))]
	found, err := explain.Nearest(ctx, s.set.Subset(items), s.set, rated, nearest, func(query, row int) bool { return items[query] == row })
	if err != nil {
		return err
	}
	s.Figures.Neighbours = map[int][][2]number{}
	for k, room := 0, s.ListBytes/7; k < len(items) && room > 0; k++ {
		for _, n := range found[k] {
			s.Figures.Neighbours[items[k]] = append(s.Figures.Neighbours[items[k]], [2]number{number(n.Row), rounded(n.Similarity, 2)})
			room -= s.quote(n.Row) + len("[123456,0.12],")
		}
	}
	return nil
}
