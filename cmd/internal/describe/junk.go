package describe

import (
	"fmt"

	"pluralrm/model"
)

func Junk(q *model.JunkQuality) []Section {
	if q == nil {
		return nil
	}
	s := Section{Title: "Junk: corrupted copies of the responses", Header: []string{"", "copies", "get the floor", "beat the median real response"}}
	s.say("Of the real responses, %s are taken for junk and get the floor.", spell(q.Floored, tenths))
	for _, k := range q.Kinds {
		s.row(k.Kind, Count(k.Copies, ""), tenths(k.Floored), tenths(k.Wins))
	}
	s.row("all", Count(q.Copies, ""), "", spell(q.Wins, tenths))
	return []Section{s}
}

// tenths is for a share that is judged against a bar of a few percent.
func tenths(x float64) string { return fmt.Sprintf("%.1f%%", 100*x) }
