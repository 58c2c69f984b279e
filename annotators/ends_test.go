package annotators_test

import (
	"fmt"
	"testing"

	"pluralrm/annotators"
	"pluralrm/data"
)

func TestEndsDifferByWhatTheySaid(t *testing.T) {
	positions := []float64{-1, -1, 1, 1}
	var items []data.Item
	var votes []data.Vote
	// The first item has one rater at the low end, and all agree on the second.
	for i, scores := range [][]float64{{1, -1, 5, 5}, {5, 5, 5, 5}, {1, 2, 5, 5}, {4, 4, 1, 1}, {3, 2, 3, 3}} {
		items = append(items, data.Item{Embedding: []float32{float32(i)}})
		for a, y := range scores {
			if y > 0 {
				items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprint(a)})
			}
		}
	}
	for a, share := range []float64{0, 0, 1, 1} {
		votes = append(votes, data.Vote{A: 1, B: 0, Share: share, Annotator: fmt.Sprint(a)}, data.Vote{A: 0, B: 2, Share: 1, Annotator: fmt.Sprint(a)})
	}
	for want, votes := range map[string][]data.Vote{"4: 3 [4 1]; 2 [1.5 5]; ": nil, "2: 0 [1 0]; 1 [0 1]; ": votes} {
		set, err := data.New(items, votes...)
		if err != nil {
			t.Fatal(err)
		}
		ends := annotators.CompareEnds(set, positions, 2)
		got := fmt.Sprint(ends.Compared, ": ")
		for _, d := range append(ends.Higher[0], ends.Higher[1]...) {
			got += fmt.Sprint(d.Row, d.Means, "; ")
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
