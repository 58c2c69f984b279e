package eval_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
)

func agreementOf(t *testing.T, items ...data.Item) (*data.Set, string) {
	t.Helper()
	set, err := data.New(items)
	if err != nil {
		t.Fatal(err)
	}
	a, err := eval.MeasureAgreement(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(a)
	if err != nil {
		t.Fatal(err)
	}
	return set, string(text)
}

func TestAgreementCountsRaggedRatings(t *testing.T) {
	set, text := agreementOf(t,
		data.Item{Prompt: "x", Ratings: []data.Rating{{Score: 1, Group: "a"}, {Score: 2, Group: "a"}, {Score: 5, Group: "b"}, {Score: 2}}},
		data.Item{Prompt: "x", Ratings: []data.Rating{{Score: 3, Group: "a"}, {Score: math.NaN(), Group: "b"}}},
		data.Item{Prompt: "y"})
	for _, want := range []string{
		`"items":3,"prompts":2,"ratings":5`,
		`"levels":[1,2,3,5],"counts":[1,2,1,1]`,
		`{"min":0,"median":1,"max":4,"items_with_none":1,"items_with_one":1}`,
		`[{"group":"a","ratings":3,"mean":2},{"group":"b","ratings":1,"mean":5}],"ratings_without_group":1`,
		`"far_annotators":null,"far_annotators_reason":"the ratings have no annotator ids"`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
	gaps, err := eval.GroupGaps(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	if g := gaps[0]; g.Prompt != "x" || g.Gap.Value != 3.5 || g.Highest != "b" || g.Lowest != "a" || g.ByAnnotator {
		t.Errorf("first prompt: %+v", g)
	}
	if g := gaps[1]; g.Gap.Defined() || !math.IsNaN(g.Q) || g.Reason == "" {
		t.Errorf("unrated prompt: %+v", g)
	}
}

func TestAgreementWithoutRatingsIsNullWithReasons(t *testing.T) {
	set, text := agreementOf(t, data.Item{Prompt: "x"})
	if values := strings.Count(text, `"value":`); values != 12 || strings.Count(text, `"value":null,"reason":"`) != values {
		t.Error(text)
	}
	if _, err := eval.GroupGaps(t.Context(), set); !fault.IsBad(err) {
		t.Errorf("gaps without groups: %v", err)
	}
}

func TestAgreementOnCREHate(t *testing.T) {
	folder := os.Getenv("PLURALRM_DATA")
	if folder == "" {
		t.Skip("set PLURALRM_DATA to the folder of the public data sets")
	}
	set, err := data.Load(t.Context(), []string{filepath.Join(folder, "crehate.arrow")}, data.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	a, err := eval.MeasureAgreement(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	if a.Ratings != 39486 || math.Abs(a.BetweenGroupShare.Value-0.05) > 0.002 {
		t.Errorf("%d ratings, share between countries %+v", a.Ratings, a.BetweenGroupShare)
	}
}
