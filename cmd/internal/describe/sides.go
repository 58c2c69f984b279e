package describe

import (
	"fmt"

	"pluralrm/internal/seq"
	"pluralrm/model"
)

// sideWords has, for each kind of sides, its majority, one side, and what a reader must know of them.
var sideWords = map[string]struct{ majority, side, note string }{
	model.SidesCamps: {
		"largest camp", "camp",
		"A camp is a cluster of annotators with like views. The worst-served camp is the one that the model expects to favour a pick least. The figures come from the camps' own ratings.",
	},
	model.SidesViewpoints: {
		"average annotator", "viewpoint",
		"A viewpoint stands for people one standard deviation from the average, in a direction in which annotators' views differ. The worst served is the one that the model expects to favour a pick least. The figures come from the ratings.",
	},
	model.SidesGroups: {"largest group", "group", ""},
	model.SidesRaters: {
		"median annotator", "annotator",
		"The worst-served annotator is the one who favours a pick least. That is often noise, so a real minority may gain more than this shows. To measure that, the model must have found differing viewpoints, and each annotator must have rated several of these prompts.",
	},
}

// trades lays out what rules cost and gain against mean, in a table for each kind of sides.
func trades(rules []model.RulePicks) (sections []Section) {
	for alike := range seq.Runs(rules, func(r model.RulePicks) string { return r.Sides }) {
		words, known := sideWords[alike[0].Sides]
		if !known {
			continue
		}
		s := Section{
			Title:  fmt.Sprintf("Which %ss lose and gain if a rule replaces mean, in the units of the ratings", words.side),
			Header: []string{"", "loss for the " + words.majority, "gain for the worst-served " + words.side},
		}
		if words.note != "" {
			s.say("%s", words.note)
		}
		for camp := 1; camp < len(alike[0].CampGains); camp++ {
			s.Header = append(s.Header, fmt.Sprint("gain for camp ", camp+1))
		}
		for _, r := range alike {
			figures := append([]model.Figure{r.MajorityCost, r.WorstServedGain}, r.CampGains[min(1, len(r.CampGains)):]...)
			s.row(append([]string{r.Rule}, seq.Map(figures, Figure)...)...)
		}
		sections = append(sections, s)
	}
	return sections
}
