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
		Title:  "Percent of the variance among an item's annotators that goes with each trait",
		Header: []string{"trait", "people", "constant offset", "depends on the item", "p", "q"},
	}
	s.say("A constant offset means that people with some value of the trait rate everything higher. The next column is for differences in which items they rate higher.")
	s.say("%s The p-value comes from permuting the trait among people, and q corrects it for the number of traits tested.", intervals)
	if len(effects[0].Axes) > 0 {
		s.say("An axis is a direction in which annotators' views differ. Its column has the percent of the variance in their positions on it that goes with the trait.")
	}
	for axis := range effects[0].Axes {
		s.Header = append(s.Header, fmt.Sprint("axis ", axis+1))
	}
	found := Section{Title: "Findings, at a false discovery rate of 5%"}
	for _, e := range effects {
		if math.IsNaN(e.P) {
			found.say("%s cannot be tested: %s.", e.Name, e.Offset.Share.Reason)
			continue
		}
		row := []string{e.Name, Count(e.People, ""), finePercent(e.Offset.Share), finePercent(e.Item.Share), Chance(e.P), Chance(e.Q)}
		var how []string
		if e.Offset.P <= 0.05 {
			how = append(how, cmp.Or(ends(&e), "people with some of its values rate everything higher"))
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
		found.say("No trait separates these annotators' ratings more than a trait assigned at random could.")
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
	return Spell(f, func(x float64) string { return fmt.Sprintf("%.1f", math.Round(1000*x)/10+0) })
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
		return "Intervals about groups allow for chance in which annotators, as well as which prompts, were sampled."
	}
	return "Intervals about groups do not allow for which annotators were sampled, so a few strict or lenient people can look like a difference between groups."
}
