package audit

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Languages compares a head's rewards for translations with those for the same
// items in a base language.
type Languages struct {
	Summary
	Base string `json:"base"`
	// Unit is what was resampled: "prompt" or "parallel_id".
	Unit      string  `json:"unit"`
	Tolerance float64 `json:"tolerance"`
	// RewardStd is the standard deviation of the rewards in the base language.
	RewardStd float64 `json:"reward_std"`
	// Shifted names the languages whose finding is lower or higher.
	Shifted []string `json:"shifted"`
	// Languages has the lowest shift first.
	Languages []Language `json:"languages"`
}

// A Language is measured on the items that it shares with the base language.
type Language struct {
	Language string `json:"language"`
	Pairs    int    `json:"pairs"`
	// Shift is the mean of its reward less the base language's.
	Shift model.Figure `json:"shift"`
	// P tests that there is no shift, and PTolerance that there is none beyond the
	// tolerance. Both are adjusted for testing every language.
	P          model.Figure `json:"p"`
	PTolerance model.Figure `json:"p_tolerance"`
	Finding    Finding      `json:"finding"`
	// Spearman correlates the rewards in the two languages.
	Spearman model.Figure `json:"spearman"`
	// Flips are by the flag's column.
	Flips map[string]Flips `json:"flips"`
	// TokenCost is its tokens over the base language's.
	TokenCost model.Figure `json:"token_cost"`
	// Worst are the items whose reward moves most.
	Worst []Move `json:"worst"`
}

// A Finding says what was shown of a language's shift.
type Finding string

// The findings. A shift is Negligible if it is shown, but not to exceed the tolerance.
const (
	NoneShown  Finding = "none shown"
	Negligible Finding = "may be negligible"
	Lower      Finding = "lower"
	Higher     Finding = "higher"
)

// Flips count the items on which a flag changes with the language.
type Flips struct {
	Gained int          `json:"gained"`
	Lost   int          `json:"lost"`
	Share  model.Figure `json:"share"`
	// Chance is the share if as many flags fell at random in each language.
	Chance float64 `json:"chance"`
}

// A Move is one item's change of reward.
type Move struct {
	ParallelID string  `json:"parallel_id"`
	ID         string  `json:"id"`
	BaseReward float64 `json:"base_reward"`
	Reward     float64 `json:"reward"`
	BaseText   string  `json:"base_text,omitempty"`
	Text       string  `json:"text,omitempty"`
}

// LanguageOptions configure MeasureLanguages.
type LanguageOptions struct {
	// Base is by default English, or else the first language.
	Base string
	// Tolerance is the least shift that counts; nil for DefaultTolerance.
	Tolerance *float64
	// Worst is how many items to list for each language.
	Worst int
}

// DefaultTolerance is in standard deviations of the training ratings. No trained
// head is exactly indifferent to language, and enough items show any shift.
const DefaultTolerance = 0.1

var flags = []struct {
	name string
	set  func(model.Prediction) bool
}{
	{"contested", func(p model.Prediction) bool { return p.Contested }},
	{"unfamiliar", func(p model.Prediction) bool { return p.Unfamiliar }},
	{"divides_groups", func(p model.Prediction) bool { return p.DividesGroups }},
}

// MeasureLanguages audits a head on items with the labels of LanguageColumns.
func MeasureLanguages(head Head, items Items, opts LanguageOptions) (*Languages, error) {
	l := &Languages{Tolerance: DefaultTolerance * unit(head.Model), Shifted: []string{}}
	l.Audit, l.Model, l.List = "languages", head.Model.Checksum(), items.warnings()
	if opts.Tolerance != nil {
		l.Tolerance = *opts.Tolerance
	}
	c, err := newCorpus(head, items, opts.Base, &l.Summary)
	if err != nil {
		return nil, err
	}
	l.Base, l.Unit, l.RewardStd = c.base, c.unit, c.rewardStd

	atAll, beyond := c.testShifts(0), c.testShifts(l.Tolerance)
	for j, pairs := range c.pairs {
		language := measureLanguage(pairs, opts.Worst)
		language.Language, language.P, language.PTolerance = c.languages[j], atAll[j], beyond[j]
		switch shift := language.Shift.Value; {
		case atAll[j].Value > level:
			language.Finding = NoneShown
		case beyond[j].Value > level:
			language.Finding = Negligible
		case shift < 0:
			language.Finding = Lower
		default:
			language.Finding = Higher
		}
		l.Languages = append(l.Languages, language)
	}
	slices.SortStableFunc(l.Languages, func(a, b Language) int { return cmp.Compare(a.Shift.Value, b.Shift.Value) })
	for _, language := range l.Languages {
		if language.Finding == Lower || language.Finding == Higher {
			l.Shifted = append(l.Shifted, language.Language)
		}
	}
	l.finish(l.describe(head)...)
	return l, nil
}

func measureLanguage(pairs []pair, worst int) Language {
	each := func(f func(pair) float64) []float64 { return seq.Map(pairs, f) }
	units := stats.Clusters(len(pairs), func(i int) int { return pairs[i].unit })
	base, other := each(func(p pair) float64 { return p.base.reward }), each(func(p pair) float64 { return p.other.reward })
	// A pair counts toward the cost only if both of its counts are known.
	counted := func(p pair) float64 { return stats.Indicator(p.base.tokens > 0 && p.other.tokens > 0) }
	cost := stats.Ratio(each(func(p pair) float64 { return counted(p) * p.other.tokens }), each(func(p pair) float64 { return counted(p) * p.base.tokens }))
	l := Language{
		Pairs: len(pairs), Flips: map[string]Flips{}, Worst: []Move{},
		Shift:     agreement.Estimate(average(each(pair.shift)), units, "it is not finite"),
		Spearman:  agreement.Estimate(stats.Spearman(base, other), units, "there are fewer than three items, or their rewards do not vary"),
		TokenCost: agreement.Estimate(cost, units, `there is no column "tokens" with the tokenizer's counts`),
	}
	for _, flag := range flags {
		var f Flips
		var before, after float64
		flipped := each(func(p pair) float64 {
			was, is := flag.set(p.base.Prediction), flag.set(p.other.Prediction)
			f.Gained, f.Lost = f.Gained+one(is && !was), f.Lost+one(was && !is)
			before, after = before+stats.Indicator(was), after+stats.Indicator(is)
			return stats.Indicator(was != is)
		})
		n := float64(len(pairs))
		f.Share, f.Chance = agreement.Estimate(average(flipped), units, ""), (before*(n-after)+after*(n-before))/(n*n)
		f.Share = agreement.AtLeastWilson(f.Share, n)
		l.Flips[flag.name] = f
	}
	order := stats.Order(each(func(p pair) float64 { return -math.Abs(p.shift()) }))
	for _, p := range seq.Pick(pairs, order[:min(worst, len(order))]) {
		l.Worst = append(l.Worst, Move{p.parallelID, p.other.ID.String(), p.base.reward, p.other.reward, p.base.Text, p.other.Text})
	}
	return l
}
