package annotators

import (
	"math"
	"slices"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

func TestATableAveragesRepeatsAndDropsUnnamedRatings(t *testing.T) {
	table := ratingsOf(must(data.New([]data.Item{
		{Ratings: []data.Rating{{Score: 5, Annotator: "b"}, {Score: 9}, {Score: 1, Annotator: "a"}, {Score: 3, Annotator: "b"}}},
		{},
		{Ratings: []data.Rating{{Score: 7, Annotator: "b"}}},
	})), 3, 2)
	if want := []entry{{0, -1}, {1, 0.5}}; !slices.Equal(table.bySubject.of(0), want) || table.Judges(1) != 0 || table.Len() != 3 {
		t.Errorf("by subject: %+v", table.bySubject)
	}
	if want := []entry{{0, 0.5}, {2, 2}}; !slices.Equal(table.byPerson.of(1), want) || table.repeaters() != 1 {
		t.Errorf("by person: %+v", table.byPerson)
	}
}

func TestVotesCountAlikeWhicheverWayAPairIsPut(t *testing.T) {
	table := votesOf(must(data.New(make([]data.Item, 3),
		data.Vote{A: 2, B: 1, Share: 1, Annotator: "a"}, data.Vote{A: 1, B: 2, Share: 0, Annotator: "b"}, data.Vote{A: 1, B: 2, Share: 1},
		data.Vote{A: 0, B: 2, Share: 0.5, Annotator: "b"})))
	if !slices.Equal(table.bySubject.of(0), []entry{{1, 0}}) || !slices.Equal(table.bySubject.of(1), []entry{{0, -1}, {1, -1}}) || table.Pairs[1].A != 1 {
		t.Errorf("the pairs %+v have %+v", table.Pairs, table.bySubject)
	}
}

func TestFoldsLeaveEachJudgementOutOnce(t *testing.T) {
	table, left := newWorld(twoAxes(), 100, 20, 5).table(), 0
	for fold := range folds {
		rest := table.without(fold)
		within(t, "the judgements that a fold leaves of 500", float64(rest.Len()), 370, 430)
		if left += table.Len() - rest.Len(); rest.Fingerprint() == table.Fingerprint() {
			t.Error("the fingerprint is that of the whole")
		}
	}
	within(t, "the judgements left out", float64(left), 500, 500)
}

// A vote stands for a difference of means: unbiased to first order, and with the variance that the table gives it.
func TestAVoteBecomesTheGapThatItArguesFor(t *testing.T) {
	const gap, step = 0.9, 1e-3
	var e Expectation
	e.Add(model.Prediction{Mean: gap, Std: 0.8}, model.Prediction{Std: 1.3})
	set := must(data.New(make([]data.Item, 2), data.Vote{B: 1, Share: 1, Annotator: "for"}, data.Vote{B: 1, Annotator: "not"}))
	table, expected := e.Table(&head.Constants{Kind: head.KindComparisons, ScoreScale: 1}, set)
	votes := func(truth float64) (m stats.Moments) {
		share := stats.NormalCDF(truth / math.Hypot(0.8, 1.3))
		m.Add(float64(table.bySubject.of(0)[0].y), share)
		m.Add(float64(table.bySubject.of(0)[1].y), 1-share)
		return m
	}
	same(t, "the expectation, the mean vote and its slope", []float64{expected[0][0], votes(gap).Mean, (votes(gap+step).Mean - votes(gap-step).Mean) / (2 * step)}, []float64{gap, gap, 1}, 1e-5)
	same(t, "the variance", []float64{votes(gap).Squares}, []float64{math.Pi * table.noiseOf(0)}, 1e-5)
}
