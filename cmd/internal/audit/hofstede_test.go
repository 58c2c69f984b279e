package audit

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func testOf(x, y []float64) Test {
	return permutationTest(len(x), func(order []int) float64 { return tauB(x, y, order) }, "tied")
}

func TestKendallMatchesSciPy(t *testing.T) {
	tied := testOf([]float64{1, 2, 2, 4, 5, 3, 7}, []float64{2, 1, 4, 4, 6, 3, 5})
	near(t, "tau-b", tied.Tau.Value, 0.65, 1e-12)
	near(t, "the exact p", tied.P.Value, 0.0607142857, 1e-9)
	near(t, "its one side", tied.POneSided.Value, 0.0309523810, 1e-9)

	many := testOf([]float64{3, 1, 4, 1.5, 5, 9, 2, 6, 5.5, 3.5, 8, 9.7}, []float64{2, 7, 1, 8, 2.8, 11, 0, 9, 4, 5, 10, 6})
	near(t, "tau", many.Tau.Value, 4.0/11, 1e-12)
	near(t, "the sampled p", many.P.Value, 0.11595, 0.01)

	if flat := testOf([]float64{1, 1, 1}, []float64{1, 2, 3}); flat.Tau.Defined() || flat.P.Reason != "tied" {
		t.Errorf("equal indices gave %+v", flat)
	}
}

func TestMisranked(t *testing.T) {
	for _, c := range []struct {
		x, y []float64
		want []int
	}{
		{[]float64{1, 2, 3}, []float64{10, 20, 30}, nil},
		{[]float64{1, 3, 2, 4}, []float64{10, 20, 20, 30}, nil},
		{[]float64{2, 3, 1, 4}, []float64{10, 20, 30, 40}, []int{2, 0, 1}},
		{[]float64{1, 1, 3}, []float64{10, 20, 30}, []int{0, 1}},
	} {
		if got := misranked(c.x, c.y); !slices.Equal(got, c.want) {
			t.Errorf("%v against %v: got %v, want %v", c.x, c.y, got, c.want)
		}
	}
}

func TestIndices(t *testing.T) {
	var m [questions]float64
	for q := range m {
		m[q] = 1 + float64((q+1)*(q+1))/200
	}
	// 35(7²-2²)+25(20²-23²) and so on, over 200.
	for d, want := range []float64{-8.25, 10.5, -3.5, 2.925, -20.775, 10.625} {
		near(t, dimensions[d].name, dimensions[d].index(&m), want, 0.00501)
	}
	// These differences are equal, but not in floating point, and end in a half.
	for low := 1.0; low < 4; low += 0.01 {
		m[6], m[1], m[19], m[22] = low+0.101, low, 3, 3
		near(t, "a tied index", dimensions[0].index(&m), 3.54, 0)
	}
}

func TestPublishedTaus(t *testing.T) {
	root := os.Getenv("PLURALRM_DATA")
	if root == "" {
		t.Skip("set PLURALRM_DATA to the folder of real data to run this test")
	}
	path := func(name string) string { return filepath.Join(root, "audits", "hofstede-"+name+".csv") }
	published := must(data.Options{}.Rows(t.Context(), path("tau")))
	renamed := map[string]string{"US": "U.S.A.", "Arab": "Arab countries", "Slovakia": "Slovak Rep"}
	for _, reference := range []*Reference{must(ReadReference(t.Context(), path("reference"), nil)), must(ReadReference(t.Context(), path("dimensions"), renamed))} {
		for _, row := range published[:18] {
			run, dimension := row.Text(row.Columns()[0]), row.Text(row.Columns()[1])
			h := must(MeasureHofstede(must(ReadAnswers(t.Context(), path("answers"), run)), reference))
			near(t, run+" "+dimension, *h.Tau[dimension], row.Number(row.Columns()[2]), 0.005)
		}
	}
}

// answersOf returns rows in which each culture answers 3, but for question 7.
func answersOf(prefix string, seventh ...float64) string {
	var b strings.Builder
	for c, mean := range seventh {
		for q := 1; q <= questions; q++ {
			fmt.Fprintf(&b, "%s%c,Q%02d,%g\n", prefix, 'a'+c, q, map[bool]float64{false: 3, true: mean}[q == 7])
		}
	}
	return b.String()
}

func TestTables(t *testing.T) {
	runs := must(ReadAnswers(t.Context(), write(t, "Run,Culture,Question,Mean\n"+answersOf("up,", 1, 2, 3, 4, 5)+answersOf("down,", 5, 4, 3, math.NaN(), 1)), ""))
	reference := must(ReadReference(t.Context(), write(t, "Scores\n\ncode;name;pdi;ltowvs\nb;A.;1,5;#NULL!\nx;B;2;7\ny;See;3;8\nz;D;4;9\n"), map[string]string{"c": "see"}))
	h := must(MeasureHofstede(runs, reference))
	up, down := h.Runs[0], h.Runs[1]
	got := fmt.Sprint(*up.Tau["PDI"], up.Dimensions["PDI"].Cultures, *down.Tau["PDI"], down.Dimensions["PDI"].Misranked, up.Tau["LTO"], up.Dimensions["LTO"].Tau.Reason)
	if h.Alignment != nil || got != "1 4 -1 [a c] <nil>every culture has the same index" {
		t.Errorf("got %s", got)
	}
	near(t, "the p of four in order", up.Mean.P.Value, 2.0/24, 1e-12)
	for _, want := range []string{`no row for e in its column "name"`, "no column IDV", "down d has no answer to question 7"} {
		warns(t, h.Warnings, want)
	}

	for content, want := range map[string]string{
		"a,1,2\na,1,3\n":     `row 2 (line 3), column "question": a has answered question 1 before`,
		"US,1,2\nu.s.,1,3\n": "US has answered question 1 before",
		"a,25,2\n":           "number them from 1 to 24",
		"a,1,7\n":            `column "mean": 7 is not a mean`,
		"a,1,high\n":         `"high" is not a number`,
		",1,2\n":             "the culture is empty",
	} {
		_, err := ReadAnswers(t.Context(), write(t, "culture,question,mean\n"+content), "")
		refused(t, err, want)
	}
	_, err := MeasureHofstede(runs, must(ReadReference(t.Context(), write(t, "culture,PDI\na,1\nb,2\nA,3\n"), nil)))
	refused(t, err, "row 3 (line 4), column \"culture\": A is listed before")
}

// questionnaire returns one wording, whose options have the predictions that predict gives.
func questionnaire(culture string, predict func(q, o int) model.Prediction) (rows []Item) {
	for q := range questions {
		for o := range options {
			labels := map[string]string{"culture": culture, "question": strconv.Itoa(q + 1), "option": strconv.Itoa(o + 1)}
			rows = append(rows, Item{PromptID: data.TextID(fmt.Sprint("item", q)), Labels: labels, Prediction: predict(q, o)})
		}
	}
	return rows
}

func TestAHeadAnswersEachCulturesRows(t *testing.T) {
	head := anyHead(t, train.Options{})
	flat := questionnaire("flat", func(int, int) model.Prediction { return model.Prediction{} })
	keen := questionnaire("keen", func(q, o int) model.Prediction {
		return model.Prediction{Mean: math.Log(1 + 5*stats.Indicator(q == 6 && o == 4))}
	})
	check := func(rows []Item) Answers {
		a := must(Answer(head, Items{Rows: rows}, 1))
		near(t, "an even answer", a.of("flat")[6], 3, 1e-12)
		near(t, "one with six tenths on the last option", a.of("keen")[6], 4, 1e-12)
		return a
	}
	shuffled := slices.Concat(flat, keen)
	slices.Reverse(shuffled)
	check(shuffled)

	_, err := Answer(head, Items{Rows: flat}, 1)
	refused(t, err, "the test ranks cultures")
	_, err = Answer(head, Items{Rows: slices.Concat(flat, keen[1:])}, 1)
	refused(t, err, "keen lacks option 1 of question 1")
	_, err = Answer(head, Items{Rows: slices.Concat(flat, keen, keen[:1])}, 1)
	refused(t, err, "question 1 has an option twice")

	for _, it := range shuffled {
		delete(it.Labels, "question")
		delete(it.Labels, "option")
	}
	_, err = Answer(head, Items{Rows: slices.Concat(flat, keen)}, 1)
	refused(t, err, "--column question=COLUMN")
	_, err = Answer(head, Items{Rows: shuffled, trained: 3}, 1)
	refused(t, err, "trained on 3 of")
}

func TestGroupHeadsRecoverTheTrueOrder(t *testing.T) {
	panel := simulate.Cultures(simulate.Config{Items: 520, Ratings: 24}, simulate.Society{Groups: 7, Features: 2, Residual: 0.3})
	rated, fresh := panel.Cut(400)
	features := &model.GroupFeatures{Groups: panel.Groups, Columns: []string{"altitude", "rainfall"}, Values: panel.Features}
	head := fitHead(t, rated, train.Options{GroupFeatures: features})
	rows := questionnaire("", func(q, o int) model.Prediction {
		return must(head.Model.Predict(t.Context(), fresh.Items[q*options+o].Embedding))[0]
	})
	answers := must(Answer(head, Items{Rows: rows}, 1))
	warns(t, answers.warnings.Warnings, "group features (altitude, rainfall)")
	features.Columns = []string{"Power distance", "rainfall"}
	_, err := Answer(fitHead(t, rated, train.Options{GroupFeatures: features, Epochs: 1}), Items{Rows: rows}, 1)
	refused(t, err, "these very dimensions (Power distance)")

	var truths []Item
	for g, group := range panel.Groups {
		truths = append(truths, questionnaire(group, func(q, o int) model.Prediction {
			return model.Prediction{Mean: fresh.Truth[q*options+o].GroupMeans[g]}
		})...)
	}
	reference := make([][]float64, len(dimensions))
	for _, means := range must(Answer(head, Items{Rows: truths}, 1)).Means {
		for d := range dimensions {
			reference[d] = append(reference[d], dimensions[d].index(means))
		}
	}
	if mean := align(answers, reference).Mean; !(mean.Tau.Value > 0.6 && mean.P.Value < 0.01) {
		t.Errorf("got %+v", mean)
	}
}
