package describe

import (
	"fmt"

	"pluralrm/model"
)

// Junk lays out how the reward treats each kind of corrupted response.
func Junk(q *model.JunkQuality) []Section {
	if q == nil {
		return nil
	}
	s := Section{Title: "Junk: corrupted copies of the responses", Header: []string{"", "copies", "get the floor", "beat the median real response"}}
	s.say("A response that the model takes for junk gets the floor, a reward below the whole scale. That happens to %s of the real responses.", Spell(q.Floored, tenths))
	for _, k := range q.Kinds {
		s.row(k.Kind, Count(k.Copies, ""), tenths(k.Floored), tenths(k.Wins))
	}
	s.row("all", Count(q.Copies, ""), "", Spell(q.Wins, tenths))
	return []Section{s}
}

// tenths is for a share that is judged against a bar of a few percent.
func tenths(x float64) string { return fmt.Sprintf("%.1f%%", 100*x) }
