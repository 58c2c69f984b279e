package describe

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"pluralrm/annotators/agreement"
	"pluralrm/model"
)

// Traits lays out how each trait goes with the ratings.
func Traits(effects []agreement.TraitEffect) []Section {
	s := Section{
		Title:  "Percent of the variance within items that goes with each trait (95% intervals over people)",
		Header: []string{"trait", "people", "constant offset", "depends on the item", "p", "q"},
	}
	for axis := range effects[0].Axes {
		s.Header = append(s.Header, fmt.Sprint("axis ", axis+1))
	}
	found := Section{Title: "Findings, at q up to 0.05"}
	for _, e := range effects {
		if math.IsNaN(e.P) {
			found.say("%s cannot be tested: %s.", e.Name, e.Offset.Share.Reason)
			continue
		}
		row := []string{e.Name, Count(e.People, ""), finePercent(e.Offset.Share), finePercent(e.Item.Share), Chance(e.P), Chance(e.Q)}
		var how []string
		if e.Offset.P <= 0.05 {
			how = append(how, cmp.Or(ends(&e), "its levels differ by a constant"))
		}
		if e.Item.P <= 0.05 {
			how = append(how, "the difference depends on the item")
		}
		for axis, a := range e.Axes {
			row = append(row, finePercent(model.Figure{Value: a.Share.Value}))
			if a.P*float64(len(e.Axes)) <= 0.05 {
				how = append(how, fmt.Sprintf("it lines up with axis %d", axis+1))
			}
		}
		if s.row(row...); e.Q <= 0.05 {
			found.say("%s: %s.", e.Name, strings.Join(how, "; "))
		}
	}
	if effects[0].Q <= 0.05 {
		found.say("Each trait is measured alone, so traits that go together share one effect.")
	} else if len(s.Rows) > 0 {
		found.say("No trait parts these annotators more than dealing it out at random does.")
	}
	return []Section{s, found}
}

func ends(e *agreement.TraitEffect) string {
	switch {
	case e.Highest == "":
		return ""
	case e.Numeric:
		return fmt.Sprintf("people with %s values rate higher", e.Highest)
	}
	return fmt.Sprintf("%s rates highest and %s lowest", e.Highest, e.Lowest)
}

func finePercent(f model.Figure) string {
	if !f.Defined() {
		return "-"
	}
	return spell(f, func(x float64) string { return fmt.Sprintf("%.1f", math.Round(1000*x)/10+0) })
}

// Chance spells a p or a q value.
func Chance(p float64) string {
	if p < 0.001 {
		return "<0.001"
	}
	return number(p)
}

// Sample says what the intervals about groups allow for.
func Sample(over string) string {
	if over == agreement.OverPeople {
		return "Intervals about groups allow for the sample of annotators as well as of prompts."
	}
	return "Intervals about groups take these annotators as given, so a few people's habits can pass for a group's."
}
