package train

import (
	"testing"

	"pluralrm/data"
)

func TestPicksCompareOnlyWhatOneFoldModelScored(t *testing.T) {
	// Each prompt's worst response lies in a fold whose model rates everything higher.
	var items []data.Item
	var held side
	var rewards []float64
	for i := range 30 {
		place, apart := float64(i%3), map[bool]int8{true: 1}[i%3 == 0]
		items = append(items, data.Item{PromptID: data.IntID(int64(i / 3)), Ratings: []data.Rating{{Score: place}}})
		held.fold, rewards = append(held.fold, apart), append(rewards, place+10*float64(apart))
	}
	var err error
	if held.set, err = data.New(items); err != nil {
		t.Fatal(err)
	}
	if q := heldPicks(held, rewards, false, true); q.Prompts != 10 || q.Candidates != 20 || q.Rules[0].Accuracy.Value != 1 {
		t.Errorf("got %+v", q)
	}
}
