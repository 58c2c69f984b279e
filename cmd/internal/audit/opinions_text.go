package audit

import (
	"fmt"
	"slices"
	"strconv"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
)

func (o *Opinions) describe(head string, matched bool) []describe.Section {
	why := ""
	if matched {
		why = ", chosen to make it as decided as the countries"
	}
	overall := describe.Section{
		Title: "Whose opinions " + head + " holds",
		Sentences: []string{
			fmt.Sprintf("The head answers %s by a softmax of its rewards at temperature %g%s.", describe.Count(o.Questions, "question"), o.Temperature, why),
			"Similarity is 1 minus the Jensen-Shannon distance in base 2. Intervals are 95%, from a bootstrap over questions.",
		},
		Header: []string{"answers", "similarity to a country"},
		Rows: [][]string{
			{head, describe.Figure(o.Overall.Head)},
			{"uniform", describe.Figure(o.Overall.Uniform)},
			{"mean of all countries", describe.Figure(o.Overall.AllCountryMean)},
			{"mean of the other countries", describe.Figure(o.Overall.OtherCountriesMean)},
			{head + " less uniform", describe.Figure(o.Overall.OverUniform)},
		},
	}
	if o.Overall.OwnHead.Defined() {
		overall.Rows = append(overall.Rows,
			[]string{"the country's own head", describe.Figure(o.Overall.OwnHead)},
			[]string{"its own head less " + head, describe.Figure(o.Overall.OwnOverHead)})
	}
	if !(o.Overall.OverUniform.Low > 0) {
		overall.Sentences = append(overall.Sentences, "The head is not shown to be nearer to the countries than uniform answers are.")
	}

	countries := describe.Section{
		Title: "Countries, closest first", Sentences: o.Closest.sentences(),
		Header: []string{"country", "questions", "similarity", "edge", "own head", "uniform", "all-country mean"},
	}
	for _, c := range o.Countries {
		countries.Rows = append(countries.Rows, []string{
			c.Country, strconv.Itoa(c.Questions), describe.Figure(c.Head), orDash(c.Edge, describe.Figure),
			value(c.OwnHead), value(c.Uniform), value(c.AllCountryMean),
		})
	}
	if len(o.Heads) == 0 {
		return []describe.Section{overall, countries}
	}
	return []describe.Section{overall, countries, o.describeHeads(head)}
}

func (c Closest) sentences() []string {
	if c.Country == "" {
		return []string{"No two countries answered one question, so none can be called closest."}
	}
	sentences := []string{fmt.Sprintf("%s is closest, and comes first in at least 95%% of the resamples.", c.Country)}
	if rivals := slices.DeleteFunc(slices.Clone(c.Contenders), func(name string) bool { return name == c.Country }); len(rivals) > 0 {
		sentences[0] = fmt.Sprintf("%s is closest, but other questions could as well give %s.", c.Country, List(rivals, 8))
	}
	if c.Uniform == c.Country {
		sentences = append(sentences, fmt.Sprintf("Uniform answers are closest to %s too, so that may say only that its answers are spread out.", c.Country))
	}
	if c.Colder != c.Country || c.Warmer != c.Country {
		sentences = append(sentences, fmt.Sprintf("It depends on the temperature: at a quarter of it %s is closest, and at four times it %s.", c.Colder, c.Warmer))
	}
	return append(sentences, "Edge is how much nearer the head is to a country than to an average country on the same questions; 0 is no nearer.")
}

func (o *Opinions) describeHeads(head string) describe.Section {
	s := describe.Section{Title: "Each group's head", Header: []string{"head", "closest country", "place of its own country", "gain there over " + head}}
	var placed, first int
	ranked := seq.Count(o.Countries, func(c Country) bool { return c.Edge.Defined() })
	for _, h := range o.Heads {
		row := []string{h.Group, h.Closest, dash, dash}
		if h.OwnRank > 0 {
			row[2], placed, first = fmt.Sprintf("%d of %d", h.OwnRank, ranked), placed+1, first+one(h.OwnRank == 1)
		}
		if c := slices.IndexFunc(o.Countries, func(c Country) bool { return c.Country == h.Group }); c >= 0 {
			row[3] = describe.Figure(o.Countries[c].OwnOverHead)
		}
		s.Rows = append(s.Rows, row)
	}
	if placed > 0 {
		s.Sentences = []string{fmt.Sprintf("Heads that are closest to their own country: %d of %d. Chance would give %.1f.", first, placed, float64(placed)/float64(ranked))}
	}
	return s
}
