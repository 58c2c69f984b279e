package report

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/model"
)

func TestAnnotatorsAndTinyGroupsAreNotNamed(t *testing.T) {
	// Two people give hundreds of ratings, and are the worst served.
	p := edited(200, func(i int, item *data.Item) {
		for _, who := range []string{"tiny-1", "tiny-2"} {
			item.Ratings = append(item.Ratings, data.Rating{Score: float64(1 + 4*(i%2)), Group: "tiny", Annotator: who})
		}
	})
	m := fit(p, quick)
	r := reportOn(t, m, p, Options{})
	wantAbsent(t, r, append(slices.Clone(must(p.Set()).Annotators()), "tiny")...)
	page, _ := written(t, r)
	wantIn(t, page, "too small to name", "alder")

	page, _ = written(t, reportOn(t, m, p, Options{MinGroupSize: 2}))
	wantIn(t, page, `"name":"tiny"`)
}

func TestGroupsThatArePeopleAreNotNamed(t *testing.T) {
	p := edited(100, func(_ int, item *data.Item) {
		for j := range item.Ratings {
			item.Ratings[j].Group = item.Ratings[j].Annotator
		}
	})
	m, people := fit(p, quick), must(p.Set()).Annotators()
	wantAbsent(t, reportOn(t, m, p, Options{}), people...)
	unrated := edited(100, func(_ int, item *data.Item) { item.Ratings = nil })
	wantAbsent(t, reportOn(t, m, unrated, Options{}), people...)
}

// An item's ratings less its shown cells must leave no small group on its own.
func TestSubtractionLeavesACrowd(t *testing.T) {
	const least = 3
	random := rand.New(rand.NewPCG(1, 2))
	p := edited(400, func(_ int, item *data.Item) {
		item.Ratings = slices.DeleteFunc(item.Ratings, func(data.Rating) bool { return random.IntN(3) == 0 })
		item.Ratings = append(item.Ratings, item.Ratings[0]) // the same person again is no more of a crowd
		item.Ratings[random.IntN(len(item.Ratings))].Group = ""
	})
	r := reportOn(t, demoModel(), p, Options{MinGroupSize: least})
	shown := map[string]map[string]bool{}
	for _, row := range rowsOf(t, r) {
		for _, response := range row.Responses {
			shown[response.ID] = map[string]bool{}
			for _, c := range response.Cells {
				shown[response.ID][r.shown().Groups[*c.Group].Name] = true
			}
		}
	}
	cells, covered := 0, 0
	for _, item := range p.Items {
		people, rest, hides := map[string]map[string]bool{}, map[string]bool{}, false
		for _, rating := range item.Ratings {
			if people[rating.Group] == nil {
				people[rating.Group] = map[string]bool{}
			}
			people[rating.Group][rating.Annotator] = true
			if !shown[item.ID.String()][rating.Group] {
				rest[rating.Annotator], hides = true, hides || rating.Group != ""
			}
		}
		for group, who := range people {
			switch isShown := shown[item.ID.String()][group]; {
			case isShown && len(who) < least:
				t.Errorf("%s: the ratings of %d people of %s are shown", item.ID, len(who), group)
			case isShown:
				cells++
			case len(who) >= least:
				covered++
			}
		}
		if hides && len(rest) < least {
			t.Errorf("%s: subtraction leaves the ratings of %d people", item.ID, len(rest))
		}
	}
	if covered == 0 || cells < 3*covered {
		t.Errorf("%d cells are shown and %d withheld to cover others; want mostly the first, and some of the second", cells, covered)
	}
}

// Whether a lone rater was the one who said 1 or the one who said 5 must not
// show in any figure of a group.
func TestALoneRatingLeavesNoTraceInItsGroup(t *testing.T) {
	groupFigures := func(lone, other float64) []any {
		p := edited(24, func(i int, item *data.Item) {
			if unseen(i, item); i == 0 {
				item.Ratings = item.Ratings[:16] // five of each group but the last, which keeps one
				item.Ratings[15].Score, item.Ratings[0].Score = lone, other
			}
		})
		r := reportOn(t, demoModel(), p, Options{})
		figures := []any{r.shown().Groups, r.shown().Distances, r.view("groups").drawn}
		for _, row := range rowsOf(t, r) {
			for k := range row.Responses { // who is in which camp rests on all of their ratings
				row.Responses[k].Camps, row.Responses[k].CampCells = nil, nil
			}
			figures = append(figures, row.Gap, row.Responses)
		}
		return figures
	}
	if !reflect.DeepEqual(groupFigures(1, 5), groupFigures(5, 1)) {
		t.Error("the figures differ with the lone rating")
	}
}

// Two large groups rate different responses, but for one guest of the first among the second.
func TestADistanceIsNotOnePersons(t *testing.T) {
	for guests, mapped := range map[int]bool{1: false, DefaultMinGroupSize: true} {
		p := edited(80, func(i int, item *data.Item) {
			own := []string{"alder", "birch"}[i%2]
			if item.Ratings = slices.DeleteFunc(item.Ratings, func(r data.Rating) bool { return r.Group != own }); own == "birch" {
				item.Ratings = append(item.Ratings, data.Rating{Score: 5, Group: "alder", Annotator: fmt.Sprint("guest ", i/2%guests)})
			}
		})
		if d := reportOn(t, demoModel(), p, Options{}).shown().Distances; (d != nil) != mapped {
			t.Errorf("with %d guests the map is %v", guests, d)
		}
	}
}

func TestNoTextReachesIDsAndAudits(t *testing.T) {
	p := edited(40, func(i int, item *data.Item) {
		item.Prompt, item.Response = fmt.Sprintf("秘密的问题%d", i/4), fmt.Sprintf("a confidential answer, number %d", i)
		if i < 20 {
			item.PromptID, item.ID = data.TextID(item.Prompt), data.TextID("some other confidential words "+fmt.Sprint(i))
		}
	})
	audit := describe.Section{Header: []string{"text in en", "texture"}, Rows: [][]string{{"a confidential sentence", "a figure"}}}
	r := reportOn(t, demoModel(), p, Options{NoText: true, Audits: []Audit{{Sections: []describe.Section{audit}}}})
	wantAbsent(t, r, "秘密", "confidential")
	page, _ := written(t, r)
	wantIn(t, page, fmt.Sprintf("%q", p.Items[39].ID), "a figure")
	if rows := rowsOf(t, r); len(rows) != 10 {
		t.Errorf("%d prompts, want 10", len(rows))
	}
}

func TestVotersAreNotNamed(t *testing.T) {
	p := simulate.Pairs(simulate.Config{Items: 80, Dim: 4}, 0.1)
	for i := range p.Votes {
		p.Votes[i].Annotator, p.Votes[i].Group = "voter-"+strings.Repeat("x", i%7), "city"
		if i%7 == 0 {
			p.Votes[i].Group = "village"
		}
	}
	for _, m := range []*model.Model{fit(p, quick), fit(simulate.Pairs(simulate.Config{Items: 80, Dim: 4}, 0.1), quick)} {
		r := reportOn(t, m, p, Options{})
		wantAbsent(t, r, "voter-", "village")
		page, _ := written(t, r)
		wantIn(t, page, "city")
	}
}
