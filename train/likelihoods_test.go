package train_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/bench/simulate"
	"pluralrm/model"
	"pluralrm/train"
)

func TestOrdinalTellsTwoCampsFromOneHump(t *testing.T) {
	seen, unseen := cut(simulate.Camps(simulate.Config{Items: 800}), 500)
	m := fit(t, seen, train.Options{Likelihood: "ordinal"})
	predictions := predict(t, m, unseen)
	polarization := func(p model.Prediction) float64 { return p.Polarization }
	atLeast(t, "the AUROC of Polarization", tells(unseen, predictions, simulate.TwoCamps, simulate.OneHump, polarization), 0.95)
	for _, p := range predictions {
		within(t, "the sum of the shares", floats.Sum(p.Shares), 1-1e-9, 1+1e-9)
		within(t, "the mean less that of the shares", p.Mean-floats.Dot(p.Shares, m.Levels()), -1e-9, 1e-9)
	}
	q := measure(t, m, unseen).Ordinal
	atLeast(t, "the gain over the constant", q.Gain.Low, 0.15)
	within(t, "the calibration error", q.CalibrationError.Value, 0, 0.02)
}

func TestOrdinalServesGroupsAndAdapters(t *testing.T) {
	p := rescored(simulate.Cultures(simulate.Config{Items: 1000}, simulate.Society{Groups: 8}), func(_ int, y float64) float64 {
		return min(5, max(1, math.Round(3+y)))
	})
	seen, unseen := cut(p, 600)
	known, own := seen.HoldOut(p.Groups[0])
	m := fit(t, known, train.Options{Likelihood: "ordinal", Epochs: 40})
	m = must(m.WithAdapters(must(train.Adapt(t.Context(), m, must(few(own, 80).Set()), p.Groups[0]))))
	for _, g := range measure(t, m, unseen).Groups.Groups {
		atLeast(t, "the gain of "+g.Group, g.PooledNLL-g.NLL, 0)
	}
	got := predict(t, m, unseen)[0]
	for g, name := range m.Groups() {
		own := m.For(got, must(m.Audience(map[string]float64{name: 1})))
		within(t, "a group's mean less that of its shares", got.Groups[g].Mean-floats.Dot(own.Shares, m.Levels()), -1e-9, 1e-9)
	}
}

func TestOrdinalLevels(t *testing.T) {
	p, opts := small(), train.Options{Likelihood: "ordinal", Epochs: 1, NoGroups: true}
	scale := func(points ...float64) simulate.Panel {
		return rescored(p, func(i int, _ float64) float64 { return points[i%len(points)] })
	}
	for _, c := range []struct {
		points, want []float64
		bins         int
	}{
		{[]float64{0, 1}, []float64{0, 1}, 0},
		{[]float64{0, 0.5, 1}, []float64{0, 0.5, 1}, 0},
		{[]float64{1, 2, 4, 5}, []float64{1, 2, 3, 4, 5}, 0},
		{[]float64{0, 13, 47.5, 100}, []float64{0, 50, 100}, 3},
	} {
		opts.Bins = c.bins
		if got := fit(t, scale(c.points...), opts).Levels(); !slices.Equal(got, c.want) {
			t.Errorf("the ratings %v give the levels %v, want %v", c.points, got, c.want)
		}
	}
}

func TestVotesRecoverMeansAndVariances(t *testing.T) {
	seen, unseen := cut(simulate.Pairs(simulate.Config{Items: 1600}, 0.1), 1200)
	m := fit(t, seen, train.Options{})
	var means, trueMeans, logStds, trueLogStds []float64
	for i, p := range predict(t, m, unseen) {
		means, trueMeans = append(means, p.Mean), append(trueMeans, unseen.Truth[i].Mean)
		logStds, trueLogStds = append(logStds, math.Log(p.Std)), append(trueLogStds, math.Log(unseen.Truth[i].Disagreement))
	}
	atLeast(t, "the correlation with the true mean", stat.Correlation(means, trueMeans, nil), 0.98)
	atLeast(t, "the correlation with the true log std", stat.Correlation(logStds, trueLogStds, nil), 0.9)
	within(t, "the average mean", stat.Mean(means, nil), -0.3, 0.3)
	within(t, "the average log std", stat.Mean(logStds, nil), -0.15, 0.15)
	q := measure(t, m, unseen).Comparisons
	atLeast(t, "accuracy", q.Accuracy.Value, 0.9)
	atLeast(t, "the AUROC for split votes", q.SplitAUROC.Value, 0.9)
}

func TestGroupsThatVoteDifferentlyGetHeadsOfTheirOwn(t *testing.T) {
	for contrary, gain := range map[bool][2]float64{true: {0.15, 1}, false: {-0.002, 0.002}} {
		p := simulate.Pairs(simulate.Config{Items: 700}, 0.1)
		for i := range p.Votes {
			v := &p.Votes[i]
			if v.Group = []string{"many", "many", "few", ""}[i%4]; contrary && v.Group == "few" {
				v.Share = 1 - v.Share
			}
		}
		seen, unseen := cut(p, 500)
		m := fit(t, seen, train.Options{Epochs: 30})
		q := measure(t, m, unseen).Groups
		within(t, "the gain of the group heads", q.Gain.Value, gain[0], gain[1])
		for _, g := range q.Groups {
			within(t, "the log loss of "+g.Group, g.NLL, 0, 0.5)
			within(t, "the bias of "+g.Group, g.Bias, -0.05, 0.05)
		}
	}
}
