package explain

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Status tells apart the two reasons for which a prompt is flagged. It is divided
// if its ratings disagree, and contested if the model predicts that they would.
// It may be both, and a prompt that the contested command flags is at least one.
// Where the model blends the two, to steady a few ratings, a divided prompt needs that flag too.
func Status(p model.Prompt, t model.Thresholds) (divided, contested bool) {
	divided = p.Observed != nil && *p.Observed > t.RatedPrompt && (p.Contested || p.Basis == model.Predicted)
	return divided, p.Predicted > t.Prompt || p.Contested && !divided
}

// flags tests sets of items for the plain association: people disagree more on their prompts
// than on the rest, and more of them are divided. Where few prompts have a response with two
// ratings, it tests the predictions instead, and counts contested prompts.
type flags struct {
	kind    string
	basis   model.Basis
	prompts []int
	marks   []*mark // by item; nil for a prompt that does not count
	// flagged and ranks sum up all prompts.
	flagged, ranks stats.Moments
	skewness       float64
}

// A mark is what is known of a prompt. Its rank goes by the ratings alone: a prediction has
// a part in a flag, and would otherwise pass its own associations off as the annotators'.
type mark struct{ flagged, rank float64 }

func newFlags(set *data.Set, c *corpus, prompts []model.Prompt, t model.Thresholds) *flags {
	f := &flags{kind: KindContested, basis: model.Predicted, prompts: c.prompts}
	spread := func(p model.Prompt) float64 { return p.Predicted }
	if rated := slices.DeleteFunc(slices.Clone(prompts), func(p model.Prompt) bool { return p.Observed == nil }); len(rated) >= fewestRated {
		f.kind, f.basis, prompts, spread = KindDivided, model.Observed, rated, func(p model.Prompt) float64 { return float64(float32(*p.Observed)) }
	}
	marks, ranks := map[string]*mark{}, stats.Ranks(seq.Map(prompts, spread))
	for k, p := range prompts {
		divided, contested := Status(p, t)
		m := &mark{stats.Indicator(divided || contested && f.kind == KindContested), ranks[k]}
		f.flagged.Add(m.flagged, 1)
		f.ranks.Add(m.rank, 1)
		marks[p.ID] = m
	}
	f.marks, f.skewness = seq.Of(set.Len(), func(i int) *mark { return marks[set.PromptID(i).String()] }), stat.Skew(ranks, nil)
	return f
}

// test is Wilcoxon's rank-sum test, one-sided, with each prompt once. A finding is shown by
// its share of flagged prompts, so that must also pass a binomial test of its own.
func (f *flags) test(items []int32) Finding {
	items = slices.DeleteFunc(slices.Clone(items), func(i int32) bool { return f.marks[i] == nil })
	found := Finding{Kind: f.kind, Basis: f.basis, Items: len(items), P: math.NaN()}
	var n, flagged, ranks, highest float64
	eachPrompt(items, f.prompts, func(run []int32) {
		m := f.marks[run[0]]
		if n, flagged, ranks = n+1, flagged+m.flagged, ranks+m.rank-f.ranks.Mean; m.rank > highest {
			highest, found.Example = m.rank, int(run[0])
		}
	})
	all := f.flagged.N
	if found.Prompts = int(n); n < fewestPrompts || n >= all || f.flagged.Mean == 0 {
		return found
	}
	found.Share, found.Elsewhere = flagged/n, max(0, f.flagged.Mean*all-flagged)/(all-n)
	if found.Effect, found.P = found.Share-found.Elsewhere, 1; (distuv.Binomial{N: n, P: max(0, 1-f.flagged.Mean)}).CDF(n-flagged) <= 0.05 && f.ranks.Squares > 0 {
		found.P = stats.NormalCDF(-stats.Unskew(ranks/math.Sqrt(f.ranks.Variance()*n*(all-n)/all), f.skewness/math.Sqrt(n)))
	}
	return found
}
