package annotators

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Errors are a model's misses on single judgements whose annotator is known.
type Errors struct {
	table *Table
	// misses is parallel to table.byPerson.entries.
	misses  []miss
	prompts []int // of each subject
}

// A miss is a judgement less its prediction: by the pooled head, by that and a
// constant for the person, by their response style, and by all of the person.
type miss struct {
	pooled, offsets, style, own float32
	counts                      bool
}

// Measure predicts each judgement for its annotator, given each item's pooled
// prediction. Known, if not nil, gives the person's vector, or nil for a stranger.
// Otherwise people are estimated from the set itself, without the fifth of the
// prompts that the judgement lies in.
func Measure(ctx context.Context, h *head.Head, set *data.Set, predictions []model.Prediction, known func(person int) []float64) (*Errors, error) {
	var all Expectation
	all.Add(predictions...)
	t, expected := all.Table(&h.Constants, set)
	e := &Errors{table: t, misses: make([]miss, t.Len()), prompts: agreement.Clusters(set)}
	if t.Pairs != nil {
		byItem := e.prompts
		e.table, e.prompts = votesOf(set), make([]int, len(t.Pairs))
		for s, p := range t.Pairs {
			e.prompts[s] = byItem[p.A]
		}
	}
	// The constant for a person is what their vector makes of the average subject.
	average := make([]float64, head.FirstAxis+h.People.Axes)
	for s := 0; s < t.Subjects() && t.Pairs == nil; s++ {
		x := []float64{1, expected[0][s]}
		for k, axis := range expected[1:] {
			x = append(x, axis[s]-h.People.Lean[k]*expected[0][s])
		}
		floats.AddScaled(average, 1/float64(t.Subjects()), x)
	}
	record := func(person int, vector []float64, entries []int) {
		jury := func(vector []float64) *head.Jury {
			return h.People.NewJury([][]float64{vector}, []float64{h.People.Noise}, []float64{1})
		}
		constant, style := make([]float64, len(vector)), make([]float64, len(vector))
		constant[head.Offset] = floats.Dot(vector, average)
		copy(style, vector[:head.FirstAxis])
		juries := []*head.Jury{nil, jury(constant), jury(style), jury(vector)}
		for _, at := range entries {
			judgement := e.table.byPerson.entries[at]
			var by [4]float32
			for k, j := range juries {
				by[k] = float32(e.table.missed(h, predictions, j, judgement))
			}
			e.misses[at] = miss{by[0], by[1], by[2], by[3], true}
		}
	}
	if known != nil {
		for a := range t.byPerson.len() {
			for at, vector := t.byPerson.start[a], known(a); at < t.byPerson.start[a+1] && vector != nil; at++ {
				record(a, vector, []int{at})
			}
		}
		return e, nil
	}
	f, err := Infer(ctx, t, *h.People, expected)
	if err == nil {
		f.apart(promptFold(e.prompts), func(person int, p Person, entries []int) { record(person, f.scored(p.Vector), entries) })
	}
	return e, err
}

// promptFold returns a subject's fold, given each subject's prompt.
func promptFold(prompts []int) func(subject int) int {
	return func(subject int) int { return int(stats.Hash(uint64(prompts[subject])) % folds) }
}

// missed returns a rating, or the share of a vote, less what a jury is expected to give.
func (t *Table) missed(h *head.Head, predictions []model.Prediction, jury *head.Jury, e entry) float64 {
	of := func(item int) head.Forecast {
		p := &predictions[item]
		f := head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Disagreement: p.Disagreement * p.Disagreement, Shares: p.Shares}
		if jury == nil {
			return f
		}
		return h.ForJury(f, p.Axes, jury)
	}
	if t.Pairs == nil {
		return t.Centre + t.Unit*float64(e.y) - of(int(e.other)).Mean
	}
	pair := t.Pairs[e.other]
	return float64(e.y+1)/2 - stats.NormalCDF(head.Lead(of(pair.A), of(pair.B)))
}

// ratio estimates the sum of top over the sum of bottom, with an interval over prompts and people.
func (e *Errors) ratio(terms func(subject int, m miss) (top, bottom float64)) model.Figure {
	var bottoms []float64
	next := slices.Clone(e.table.byPerson.start) // each person's judgements are in the subjects' order
	tops := e.table.panel(e.prompts, func(s int, judgement entry) (float64, bool) {
		m := e.misses[next[judgement.other]]
		next[judgement.other]++
		top, bottom := terms(s, m)
		if !m.counts || top == 0 && bottom == 0 {
			return 0, false
		}
		bottoms = append(bottoms, bottom)
		return top, true
	})
	total := floats.Sum(bottoms)
	if !(total > 0) {
		return agreement.Undefined("there is nothing to measure it on")
	}
	value := floats.Sum(tops.Scores) / total
	margin := tops.With(floats.AddScaledTo(bottoms, tops.Scores, -value, bottoms)).Margin() / total
	return model.Figure{Value: value, Low: value - margin, High: value + margin}
}

// gain is a ratio whose top is the error that modelling people removes, and so a variance among them.
func (e *Errors) gain(terms func(subject int, m miss) (top, bottom float64)) model.Figure {
	f := e.ratio(terms)
	f.High = f.Value + skewedMargin(f.Value, f.High-f.Value)
	return f
}

func squared(x float32) float64 { return float64(x) * float64(x) }

// Quality sums the errors up. It is nil if there are none.
func (e *Errors) Quality() *model.AnnotatorQuality {
	var q model.AnnotatorQuality
	for a := range e.table.byPerson.len() {
		if n := e.table.count(a); n > 0 && e.misses[e.table.byPerson.start[a]].counts {
			q.Annotators, q.Ratings = q.Annotators+1, q.Ratings+n
		}
	}
	if q.Ratings == 0 {
		return nil
	}
	q.MSE = e.ratio(func(_ int, m miss) (float64, float64) { return squared(m.own), 1 })
	q.OffsetsMSE = e.ratio(func(_ int, m miss) (float64, float64) { return squared(m.offsets), 1 })
	q.PooledMSE = e.ratio(func(_ int, m miss) (float64, float64) { return squared(m.pooled), 1 })
	q.Gain = e.gain(func(_ int, m miss) (float64, float64) { return squared(m.pooled) - squared(m.own), squared(m.pooled) })
	q.GainOverOffsets = e.gain(func(_ int, m miss) (float64, float64) { return squared(m.offsets) - squared(m.own), squared(m.offsets) })
	return &q
}

// Explained is the share of the variance that response styles leave within the marked items
// which the axes then explain. Where an item has one judge, the pooled head's error counts too.
func (e *Errors) Explained(marked func(item int) bool) model.Figure {
	type common struct{ style, own float32 }
	t, commons := e.table, make([]common, e.table.Subjects())
	for at, judgement := range t.byPerson.entries {
		if n := float32(t.Judges(int(judgement.other))); n > 1 {
			c := &commons[judgement.other]
			c.style, c.own = c.style+e.misses[at].style/n, c.own+e.misses[at].own/n
		}
	}
	return e.gain(func(s int, m miss) (float64, float64) {
		if t.Pairs == nil && !marked(s) || t.Pairs != nil && !marked(t.Pairs[s].A) && !marked(t.Pairs[s].B) {
			return 0, 0
		}
		before := squared(m.style - commons[s].style)
		return before - squared(m.own-commons[s].own), before
	})
}
