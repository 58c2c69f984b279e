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
		"A pick's worst-served camp is the one that the model expects to like it least. The figures are from the camps' own ratings.",
	},
	model.SidesViewpoints: {
		"average annotator", "viewpoint",
		"A viewpoint is that of people one standard deviation out on an axis, and the worst served is the one that the model expects to like the pick least. The figures are from the ratings.",
	},
	model.SidesGroups: {"largest group", "group", ""},
	model.SidesRaters: {
		"median rater", "rater",
		"The lowest rating is often noise, so a minority may gain more than this shows. Measuring that takes a model with an axis of viewpoint, and annotators who each rated several prompts here.",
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
			Title:  fmt.Sprintf("What each rule trades between %s, against mean", alike[0].Sides),
			Header: []string{"", "costs the " + words.majority, "gains the worst-served " + words.side},
		}
		if words.note != "" {
			s.say("%s", words.note)
		}
		for camp := 1; camp < len(alike[0].CampGains); camp++ {
			s.Header = append(s.Header, fmt.Sprint("gains camp ", camp+1))
		}
		for _, r := range alike {
			figures := append([]model.Figure{r.MajorityCost, r.WorstServedGain}, r.CampGains[min(1, len(r.CampGains)):]...)
			s.row(append([]string{r.Rule}, seq.Map(figures, Figure)...)...)
		}
		sections = append(sections, s)
	}
	return sections
}
