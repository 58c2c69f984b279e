package eval

import (
	"encoding/json"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// VoteAgreement is what pairwise votes show. A ranking counts as its pairs.
type VoteAgreement struct {
	Pairs int `json:"pairs"`
	ForA  int `json:"votes_for_a"`
	ForB  int `json:"votes_for_b"`
	Ties  int `json:"ties"`
	// VoteAlpha is Krippendorff's nominal alpha, with each pair's sides in one order.
	VoteAlpha model.Figure `json:"vote_alpha_nominal"`
	TieShare  model.Figure `json:"tie_share"`
	// FirstSideShare is the share of the other votes that went to the side that came first.
	FirstSideShare model.Figure `json:"first_side_share"`
}

func (a *Agreement) describeVotes(set *data.Set) {
	if a.Votes == 0 {
		return
	}
	count := func(share float64) int {
		return seq.Count(set.Votes(), func(v data.Vote) bool { return v.Share == share })
	}
	a.VoteAgreement = &VoteAgreement{Pairs: len(agreement.Pairs(set)), ForA: count(1), ForB: count(0), Ties: count(0.5), VoteAlpha: agreement.VoteAlpha(set)}
	if a.TieShare, a.FirstSideShare = agreement.VoteShares(set); a.Ratings == 0 {
		a.AlphaNominal = a.VoteAlpha
	}
}

// A LabelCount says how often one of a set's unordered labels was given.
type LabelCount struct {
	Label   string `json:"label"`
	Ratings int    `json:"ratings"`
}

// describeLabels leaves undefined every figure that assumes an order.
func (a *Agreement) describeLabels(set *data.Set, prompts []int) {
	const reason = "labels have no order"
	none := agreement.Undefined(reason)
	a.Scale = RatingScale{Min: none, Max: none, Mean: none, Std: none, Distinct: len(set.Classes())}
	a.AlphaNominal, _, _ = agreement.Alpha(set, prompts)
	a.AlphaOrdinal, a.AlphaInterval, a.ICC, a.NoiseCeiling, a.RMSEFloor, a.BetweenGroupShare, a.FixedGroupShare = none, none, none, none, none, none, none
	a.FarAnnotatorsReason, a.Disputed = reason+"; see pluralrm annotators", []DisputedItem{}
	for g := range a.Groups {
		a.Groups[g].Mean = math.NaN()
	}
	totals, matches := make([]float64, len(set.Classes())), make([]float64, set.Len())
	for i := range matches {
		counts, n := agreement.LabelCounts(set, i), float64(len(set.Scores(i)))
		floats.Add(totals, counts)
		matches[i] = (floats.Dot(counts, counts) - n + 2) / (n*(n-1) + 2) // as if one more pair had agreed
	}
	a.Labels = seq.Of(len(totals), func(k int) LabelCount { return LabelCount{set.Classes()[k], int(totals[k])} })
	for _, i := range stats.Order(matches)[:min(len(matches), listedDisputed)] {
		if counts, n := agreement.LabelCounts(set, i), len(set.Scores(i)); matches[i] < 1 {
			a.Disputed = append(a.Disputed, DisputedItem{
				Row: i, ID: set.ID(i).String(), PromptID: set.PromptID(i).String(), Ratings: n, Mean: math.NaN(), Std: math.NaN(),
				Commonest: set.Classes()[floats.MaxIdx(counts)], CommonestShare: slices.Max(counts) / float64(n),
			})
		}
	}
}

// MarshalJSON leaves out the mean and the standard deviation of labels.
func (d DisputedItem) MarshalJSON() ([]byte, error) {
	type plain DisputedItem
	if !math.IsNaN(d.Mean) {
		return json.Marshal(plain(d))
	}
	return json.Marshal(struct {
		plain
		Mean *float64 `json:"mean,omitempty"`
		Std  *float64 `json:"std,omitempty"`
	}{plain: plain(d)})
}
