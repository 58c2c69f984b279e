package scoring

import (
	"slices"
	"strings"
	"testing"

	"pluralrm/internal/fault"
	"pluralrm/internal/spelling"
	"pluralrm/model"
)

func TestMisspellings(t *testing.T) {
	for _, c := range []struct {
		name, known string
		want        bool
	}{
		{"Singapor", "Singapore", true},
		{"singapore ", "Singapore", true},
		{"Singaproe", "Singapore", true},
		{"south_korea", "South Korea", true},
		{"7", "007", true},
		{"UK", "US", false},
		{"Iran", "Iraq", false},
		{"female", "male", false},
		{"Austria", "Australia", false},
		{"rater 12", "rater 13", false},
	} {
		if got := spelling.Misspells(c.name, c.known); got != c.want {
			t.Errorf("%q for %q: got %v", c.name, c.known, got)
		}
	}
}

func TestRowsOfUnknownGroups(t *testing.T) {
	newcomers := slices.Repeat([]string{"other"}, 9)
	for _, c := range []struct {
		groups  []string
		refusal string
	}{
		{append([]string{"up"}, newcomers...), ""},
		{newcomers[:2], ""},
		{[]string{"up", "Down"}, `looks like "down"`},
		{newcomers, "only 0 of 9 rows"},
	} {
		for _, allow := range []bool{false, true} {
			s, rows := must(New(toy(0, false), Options{AllowUnknown: allow})), rowsOf(make([]float32, 2*len(c.groups))...)
			rows.Audiences = c.groups
			_, err := s.Score(t.Context(), rows)
			if err == nil {
				err = s.CheckMatched()
			}
			if refused := c.refusal != "" && !allow; refused != fault.IsBad(err) || refused && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%q, allowed %v: got %v", c.groups, allow, err)
			}
		}
	}
}

func TestJunkIsNotAMismatch(t *testing.T) {
	junk, foreign := model.Prediction{Unfamiliar: true}, model.Prediction{Unfamiliar: true, Foreign: true}
	for _, c := range []struct {
		stray             model.Prediction
		of100             int
		recorded, refused bool
	}{
		{junk, 100, true, false},
		{junk, 33, false, true}, // the toy has no guard to tell junk by
		{foreign, 33, true, true},
		{foreign, 5, false, false},
	} {
		var strays Strays
		for row := range 100 {
			if row < c.of100 {
				strays.Add(c.stray)
			} else {
				strays.Add(model.Prediction{})
			}
		}
		if got := strays.Mismatch(toy(0, false), c.recorded); (got != "") != c.refused {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
