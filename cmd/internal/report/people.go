package report

import (
	"context"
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
	// Shares is nil where the ratings alone cannot place people.
	Shares *annotators.WithinItemShares `json:"shares"`
	// Between is the verdict's share of the variance between groups.
	Between *model.Figure `json:"between"`
	// Camps has each camp's people, or zero for one that is too small to show.
	Camps []int `json:"camps"`
	// Ends has, for each axis, the items that its low and its high end favour.
	Ends   [][2][]int `json:"ends"`
	Traits []traitRow `json:"traits"`
	Map    *peopleMap `json:"map"`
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
	// jury is nil unless the model placed them.
	jury *model.Audience
}

// placePeople places the annotators as explain does, and seats their camps.
func (s *source) placePeople(ctx context.Context) (err error) {
	placer := crowd.Placer(s.model)
	if s.people, err = crowd.Place(ctx, placer, s.set); err != nil {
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
		if s.camps[c].people = len(members); placer != nil {
			jury, err := placer.Jury(members, nil)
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

// withinShares splits the variance within items as inspect does: by the ratings alone.
func (s *source) withinShares(ctx context.Context) (*annotators.WithinItemShares, error) {
	if s.people != nil && crowd.Placer(s.model) == nil {
		return s.people.Shares, nil
	}
	alone, err := crowd.Place(ctx, nil, s.set)
	if err != nil {
		return nil, err
	}
	return alone.Shares, nil
}

// describePeople adds the People view, if the data names its annotators.
func (s *source) describePeople(ctx context.Context, r *Report) (err error) {
	if len(s.set.Annotators()) == 0 {
		return nil
	}
	view := &peopleView{Camps: seq.Map(s.camps, func(c camp) int { return c.people }), Ends: [][2][]int{}}
	if view.Shares, err = s.withinShares(ctx); err != nil {
		return err
	}
	if s.basis != nil && s.basis.Groups != nil && len(s.set.Groups()) > 1 {
		view.Between = &s.basis.Groups.BetweenShare
	}
	for _, axis := range s.people.Axes {
		view.Ends = append(view.Ends, [2][]int{axis.Low, axis.High})
	}
	effects, err := s.traitEffects(ctx)
	if err != nil {
		return err
	}
	view.Traits = seq.Map(effects, func(e agreement.TraitEffect) traitRow {
		return traitRow{Name: cut(e.Name, longestName), People: e.People, Offset: e.Offset.Share, Item: e.Item.Share, Q: number(e.Q)}
	})
	view.Map = s.mapPeople(effects)
	r.figures.People, r.People = view, s.peopleInWords()
	if len(effects) > 0 {
		// The map says how a trait goes with its axes, which need not be those of inspect.
		for k := range effects {
			effects[k].Axes = nil
		}
		r.Traits = describe.Traits(effects)
		slices.Reverse(r.Traits) // the findings first
	}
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

// peopleInWords is the summary that annotators prints, less the marks, which name people.
func (s *source) peopleInWords() describe.Section {
	if len(s.people.People) == 0 {
		return describe.Section{Title: "Who disagrees", Sentences: []string{
			"It cannot be told: placing people takes several judgements by each, of responses that others judged too.",
		}}
	}
	all := *s.people
	all.Axes, all.People = slices.Repeat([]annotators.Axis{{}}, len(all.Axes)), slices.Clone(all.People)
	for a := range all.People {
		if !s.AnnotatorIDs {
			all.People[a].Mark = ""
		}
	}
	sections := describe.Annotators(&all, crowd.Placer(s.model), nil)
	words := sections[len(sections)-1]
	if small := seq.Count(s.camps, func(c camp) bool { return c.people == 0 }); small > 0 {
		words.Sentences = append(words.Sentences, "Not shown, for want of "+describe.Count(s.fewestPeople(), "annotator")+": "+describe.Count(small, "camp")+".")
	}
	return words
}
