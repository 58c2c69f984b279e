package eval

import (
	"context"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// junk measures the corrupted copies in the set, given the items' predictions. The guard has learned
// those of the training items, so they are left out and, if there are no others, the card's figures stand.
func (t trial) junk(ctx context.Context, predictions []model.Prediction) (*model.JunkQuality, error) {
	if !t.model.HasReward() || seq.Where(t.set.Len(), t.set.HasJunk) == nil {
		return nil, nil
	}
	rows := seq.Where(t.set.Len(), func(i int) bool { return t.folds[i] == head.EveryFold })
	if held := t.model.Card().HeldOut; !slices.ContainsFunc(rows, t.set.HasJunk) && held != nil {
		return held.Junk, nil
	}
	return JunkOf(ctx, t.model, t.set.Subset(rows), seq.Pick(t.folds, rows), seq.Pick(predictions, rows))
}

// copies are the corrupted copies of some items, as model.Items.
type copies struct {
	*data.Set
	all []data.JunkCopy
}

func (c copies) Len() int { return len(c.all) }

func (c copies) Embedding(dst []float32, i int) error {
	copy(dst, c.all[i].Embedding)
	return nil
}

// JunkOf measures how the corrupted copies in set fare against its real responses under m's
// default reward, given each item's fold and prediction. It returns nil if there are none.
func JunkOf(ctx context.Context, m *model.Model, set *data.Set, folds []int8, predictions []model.Prediction) (*model.JunkQuality, error) {
	corrupted := seq.Where(set.Len(), set.HasJunk)
	if corrupted == nil {
		return nil, nil
	}
	prompts := agreement.Prompts(set)
	tally := NewJunkTally(m, prompts, predictions)
	for some := range slices.Chunk(corrupted, 256) {
		junk, items := copies{Set: set}, []int{}
		for _, i := range some {
			own := set.Junk(i)
			junk.all, items = append(junk.all, own...), append(items, slices.Repeat([]int{i}, len(own))...)
		}
		err := m.PredictEach(ctx, junk, seq.Pick(folds, items), func(j int, p model.Prediction) { tally.Add(junk.all[j].Kind, prompts[items[j]], p) })
		if err != nil {
			return nil, err
		}
	}
	return tally.Quality(), nil
}

// A JunkTally counts how often junk beats the median real response to its prompt.
type JunkTally struct {
	model   *model.Model
	medians []float64 // of each prompt
	real    model.Figure

	wins    []float64 // of each copy
	names   []string  // of each copy's kind
	prompts []int
	kinds   map[string]model.JunkKind // with sums in place of shares
}

// NewJunkTally takes the real responses' predictions, and numbers their prompts from zero.
func NewJunkTally(m *model.Model, prompts []int, predictions []model.Prediction) *JunkTally {
	t, rewards := &JunkTally{model: m, kinds: map[string]model.JunkKind{}}, MeanRewards(m, predictions)
	for _, items := range stats.Members(prompts) {
		t.medians = append(t.medians, stats.Quantile(seq.Pick(rewards, items), 0.5))
	}
	floored := seq.Map(predictions, func(p model.Prediction) float64 { return stats.Indicator(p.Unfamiliar) })
	t.real = weightedShare(floored, slices.Repeat([]float64{1}, len(floored)), prompts)
	return t
}

// Beats reports whether a response to the prompt scores above its median real one.
func (t *JunkTally) Beats(prompt int, p model.Prediction) bool {
	return !p.Unfamiliar && t.model.Reward(p, model.Audience{}, model.Rule{}) > t.medians[prompt]
}

// Median returns the median reward of a prompt's real responses.
func (t *JunkTally) Median(prompt int) float64 { return t.medians[prompt] }

// Add counts one copy. A tie is half a win, or a constant reward would resist all junk.
func (t *JunkTally) Add(kind string, prompt int, p model.Prediction) {
	win, k := stats.Indicator(t.Beats(prompt, p)), t.kinds[kind]
	if !p.Unfamiliar && t.model.Reward(p, model.Audience{}, model.Rule{}) == t.medians[prompt] {
		win = 0.5
	}
	t.kinds[kind] = model.JunkKind{Kind: kind, Copies: k.Copies + 1, Floored: k.Floored + stats.Indicator(p.Unfamiliar), Wins: k.Wins + win}
	t.wins, t.names, t.prompts = append(t.wins, win), append(t.names, kind), append(t.prompts, prompt)
}

// Quality returns the figures of the copies so far. Each kind counts alike,
// however many copies it has.
func (t *JunkTally) Quality() *model.JunkQuality {
	q := &model.JunkQuality{Copies: len(t.wins), Floored: t.real, Kinds: []model.JunkKind{}}
	for _, name := range slices.Sorted(maps.Keys(t.kinds)) {
		k := t.kinds[name]
		k.Floored, k.Wins = k.Floored/float64(k.Copies), k.Wins/float64(k.Copies)
		q.Kinds = append(q.Kinds, k)
	}
	weights := seq.Map(t.names, func(kind string) float64 { return 1 / float64(t.kinds[kind].Copies) })
	q.Wins = weightedShare(t.wins, weights, t.prompts)
	return q
}

// weightedShare returns the weighted mean of some shares, with an interval over prompts.
func weightedShare(hits, weights []float64, prompts []int) model.Figure {
	hits = floats.MulTo(make([]float64, len(hits)), hits, weights)
	return agreement.Estimate(stats.Ratio(hits, weights), stats.Clusters(len(prompts), func(i int) int { return prompts[i] }), "nothing was scored")
}
