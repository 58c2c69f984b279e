package train_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cut returns a panel's first n items and the rest, each with the votes among them.
func cut(p simulate.Panel, n int) (first, rest simulate.Panel) {
	first, rest = p, p
	first.Items, first.Truth, first.Votes = p.Items[:n], p.Truth[:n], nil
	rest.Items, rest.Truth, rest.Votes = p.Items[n:], p.Truth[n:], nil
	for _, v := range p.Votes {
		if v.A < n {
			first.Votes = append(first.Votes, v)
		} else {
			v.A, v.B = v.A-n, v.B-n
			rest.Votes = append(rest.Votes, v)
		}
	}
	return first, rest
}

// altered returns a copy of a panel whose items f has changed.
func altered(p simulate.Panel, f func(i int, item *data.Item)) simulate.Panel {
	p.Items = slices.Clone(p.Items)
	for i := range p.Items {
		item := &p.Items[i]
		item.Embedding, item.Ratings = slices.Clone(item.Embedding), slices.Clone(item.Ratings)
		f(i, item)
	}
	return p
}

func rescored(p simulate.Panel, f func(item int, score float64) float64) simulate.Panel {
	return altered(p, func(i int, item *data.Item) {
		for j := range item.Ratings {
			item.Ratings[j].Score = f(i, item.Ratings[j].Score)
		}
	})
}

func fit(t *testing.T, p simulate.Panel, opts train.Options) *model.Model {
	t.Helper()
	m, err := train.Fit(t.Context(), must(p.Set()), opts)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func predict(t *testing.T, m *model.Model, p simulate.Panel) []model.Prediction {
	return must(eval.Predict(t.Context(), m, must(p.Set())))
}

func measure(t *testing.T, m *model.Model, p simulate.Panel) *model.Quality {
	return must(eval.Model(t.Context(), m, must(p.Set())))
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s is %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

func atLeast(t *testing.T, what string, got, low float64) {
	t.Helper()
	within(t, what, got, low, math.Inf(1))
}

func warns(m *model.Model, text string) bool {
	return slices.ContainsFunc(m.Card().Warnings, func(w string) bool { return strings.Contains(w, text) })
}

func refused(t *testing.T, err error, text string) {
	t.Helper()
	if !fault.IsBad(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want bad input that mentions %q", err, text)
	}
}

// tells is the AUROC of a figure for telling the items of one kind from those of another.
func tells(p simulate.Panel, predictions []model.Prediction, kind, other simulate.Kind, figure func(model.Prediction) float64) float64 {
	var figures []float64
	var positive []bool
	for i, truth := range p.Truth {
		if truth.Kind == kind || truth.Kind == other {
			figures, positive = append(figures, figure(predictions[i])), append(positive, truth.Kind == kind)
		}
	}
	return stats.AUROC(figures, positive).Of(len(figures))
}

func share(predictions []model.Prediction, is func(model.Prediction) bool) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(predictions), func(p model.Prediction) bool { return !is(p) }))) / float64(len(predictions))
}

func contested(p model.Prediction) bool  { return p.Contested }
func unfamiliar(p model.Prediction) bool { return p.Unfamiliar }

// small is a panel for tests of mechanics, and brief a run to go with it.
func small() simulate.Panel { return simulate.Causes(simulate.Config{Items: 240, Dim: 20, Ratings: 8}) }

var brief = train.Options{Epochs: 4}
