package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// peopleView says who disagrees.
type peopleView struct {
	// Shares is nil where the ratings are too few to estimate them.
	Shares *annotators.WithinItemShares `json:"shares"`
	// Between is the verdict's share of the variance between groups.
	Between *model.Figure `json:"between"`
	// Camps has each camp's people, or zero for one that is too small to show.
	Camps  []int      `json:"camps"`
	Axes   []axisView `json:"axes"`
	Traits []traitRow `json:"traits"`
	// Findings says which traits matter.
	Findings []string   `json:"findings"`
	Map      *peopleMap `json:"map"`
}

// An axisView says what the two ends of an axis differ on.
type axisView struct {
	Sentence string `json:"sentence"`
	// Higher has the items that the low end, and the high end, rated higher than the other.
	Higher [2][]annotators.Difference `json:"higher"`
}

type traitRow struct {
	Name   string       `json:"name"`
	People int          `json:"people"`
	Offset model.Figure `json:"offset"`
	Item   model.Figure `json:"item"`
	Q      number       `json:"q"`
}

// A camp is some annotators who share a view.
type camp struct {
	people int // zero if they are too few to show
	// jury is nil unless they were estimated on the model's axes.
	jury *model.Audience
}

// estimatePeople estimates the annotators' parameters as explain does, and makes a jury of each camp.
func (s *source) estimatePeople(ctx context.Context) (err error) {
	if s.people, err = crowd.Estimate(ctx, s.model, s.set); err != nil {
		return err
	}
	s.camps = make([]camp, s.people.Camps)
	for c := range s.camps {
		var members []model.Juror
		for _, p := range s.people.People {
			if p.Camp == c+1 {
				members = append(members, p.Juror)
			}
		}
		if len(members) < s.fewestPeople() {
			continue
		}
		if s.camps[c].people = len(members); s.people.Model != "" {
			jury, err := s.model.Jury(members, nil)
			if err != nil {
				return err
			}
			s.camps[c].jury = &jury
		}
	}
	return nil
}

// fewestPeople is the least that a camp, or a level of a trait, may stand for.
// A small MinGroupSize is for groups that are aggregates, and annotators are not.
func (s *source) fewestPeople() int { return max(s.MinGroupSize, 3) }

// campOf returns an annotator's camp, or -1 if they have none that is shown.
func (s *source) campOf(annotator int) int {
	if annotator < 0 || len(s.camps) == 0 {
		return -1
	}
	if c := s.people.People[annotator].Camp - 1; s.camps[c].people > 0 {
		return c
	}
	return -1
}

func (s *source) peopleView(ctx context.Context) (err error) {
	if len(s.set.Annotators()) == 0 {
		return nil
	}
	// The variance is split as inspect does it: by the ratings alone.
	shares := s.people.Shares
	if s.people.Model != "" {
		if shares, err = annotators.MeasureShares(ctx, s.set); err != nil {
			return err
		}
	}
	people := &peopleView{Shares: shares, Camps: seq.Map(s.camps, func(c camp) int { return c.people }), Axes: []axisView{}}
	if s.basis != nil && s.basis.Groups != nil && len(s.set.Groups()) > 1 {
		people.Between = &s.basis.Groups.BetweenShare
	}
	v := view{Name: "people", Tab: "People", Question: "How do annotators differ?", Answer: s.peopleInWords(shares), Method: []string{
		"An annotator's offset is how much higher than others they rate everything. Their viewpoint is which responses they rate higher than others do. " +
			"Viewpoints are positions on axes, which are found from the ratings and kept only if confirmed on held-out data. A camp is a separate cluster of annotators on those axes.",
		"The ends of an axis are the annotators on either side of zero. A difference between the ends is called clear at two standard errors; it picks examples, and some pass by luck.",
	}}
	const examples = 4
	for k, e := range s.people.Axes {
		// Nobody can tell who is at an end, so its mean may be of a few, unless the page names people or was asked for more privacy.
		if s.AnnotatorIDs || s.MinGroupSize > DefaultMinGroupSize {
			e = annotators.CompareEnds(s.set, s.people.Positions(k), s.fewestPeople())
		}
		section := crowd.DescribeEnds(k, e, s.set, examples, func(i int) string {
			return cmp.Or(s.text(cmp.Or(s.set.Response(i), s.set.Prompt(i)), limits{characters: 160}), s.label(s.set.ID(i).String(), i))
		})
		axis := axisView{Sentence: section.Sentences[0]}
		for end, higher := range e.Higher {
			axis.Higher[end] = higher[:min(len(higher), examples)]
			s.quote(seq.Map(axis.Higher[end], func(d annotators.Difference) int { return d.Row })...)
		}
		people.Axes, v.drawn = append(people.Axes, axis), append(v.drawn, section)
	}
	effects, err := s.traitEffects(ctx)
	if err != nil {
		return err
	}
	people.Traits = seq.Map(effects, func(e agreement.TraitEffect) traitRow {
		return traitRow{Name: cut(e.Name, longestName), People: e.People, Offset: e.Offset.Share, Item: e.Item.Share, Q: number(e.Q)}
	})
	people.Map = s.mapPeople(effects)
	if s.NamesPeople = s.AnnotatorIDs; s.NamesPeople {
		s.Omissions = append(s.Omissions, "The map names its annotators, so it is not coloured by their groups or traits.")
	}
	if len(effects) > 0 {
		// The map says how a trait goes with its axes, which need not be those of inspect.
		for k := range effects {
			effects[k].Axes = nil
		}
		traits := describe.Traits(effects)
		people.Findings, v.Details, v.drawn = traits[1].Sentences, traits[:1], append(v.drawn, traits[1])
	}
	s.Figures.People, s.Views = people, append(s.Views, v)
	return nil
}

func (s *source) traitEffects(ctx context.Context) ([]agreement.TraitEffect, error) {
	if len(s.set.Traits()) == 0 || s.ratings == 0 {
		return nil, nil
	}
	effects, err := crowd.Traits(ctx, s.set, s.people, s.fewestPeople())
	for k, e := range effects {
		if s.roster.withheld[e.Highest] || s.roster.withheld[e.Lowest] {
			effects[k].Highest, effects[k].Lowest = "", ""
		}
	}
	return effects, err
}

// peopleInWords splits the variance, and goes on as annotators does, less the marks, which name people.
func (s *source) peopleInWords(shares *annotators.WithinItemShares) (sentences []string) {
	if len(s.people.People) == 0 {
		return []string{"It cannot be told from this data.", "That takes several judgements by each annotator, of responses that others judged too."}
	}
	all, m := *s.people, s.model
	if all.People = slices.Clone(all.People); all.Shares != nil {
		m, all.Shares = nil, &annotators.WithinItemShares{Harshness: agreement.Undefined(""), Viewpoint: all.Shares.Viewpoint}
	}
	for a := 0; a < len(all.People) && !s.AnnotatorIDs; a++ {
		all.People[a].Mark = ""
	}
	if shares != nil && shares.Harshness.Defined() && shares.Viewpoint.Defined() {
		sentences = []string{fmt.Sprintf("Of the variance in a response's ratings, %s comes from how strict each annotator is, %s from their viewpoints (which responses they rate higher), and %s is unexplained.",
			percent(shares.Harshness.Value), percent(shares.Viewpoint.Value), percent(shares.Rest.Value))}
	}
	sentences = append(sentences, describe.Annotators(&all, m).Sentences...)
	if small := seq.Count(s.camps, func(c camp) bool { return c.people == 0 }); small > 0 {
		sentences = append(sentences, fmt.Sprintf("Camps of fewer than %d annotators are not shown, which leaves out %s.", s.fewestPeople(), describe.Count(small, "camp")))
	}
	return sentences
}
