package eval

import (
	"context"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Agreement is what a data set's ratings show without any model. Its intervals
// are from a bootstrap over prompts; those about groups allow for the sample of
// annotators too.
type Agreement struct {
	Items      int `json:"items"`
	Prompts    int `json:"prompts"`
	Ratings    int `json:"ratings"`
	Votes      int `json:"votes"`
	Annotators int `json:"annotators"` // 0 without annotator ids
	Dim        int `json:"dim"`        // 0 without embeddings

	Scale   RatingScale    `json:"scale"`
	PerItem RatingsPerItem `json:"ratings_per_item"`
	Groups  []GroupRatings `json:"groups"`
	// Unlabelled counts the ratings that have no group.
	Unlabelled int `json:"ratings_without_group"`

	// Krippendorff's alpha under three metrics, and the one-way ICC(1).
	AlphaNominal  model.Figure `json:"alpha_nominal"`
	AlphaOrdinal  model.Figure `json:"alpha_ordinal"`
	AlphaInterval model.Figure `json:"alpha_interval"`
	ICC           model.Figure `json:"icc1"`
	// NoiseCeiling is the correlation with the observed item means that a
	// perfect head would reach, and RMSEFloor its error on single ratings.
	NoiseCeiling model.Figure `json:"noise_ceiling"`
	RMSEFloor    model.Figure `json:"rmse_floor"`
	// BetweenGroupShare is the share of the variance within items that lies
	// between groups, with sampling noise removed, as a variance component.
	// FixedGroupShare takes the groups as the whole population, as a model's
	// between_groups does, and is smaller by about (k-1)/k for k groups.
	BetweenGroupShare model.Figure `json:"between_group_share"`
	FixedGroupShare   model.Figure `json:"fixed_group_share"`
	// GroupSample says what the intervals of these two shares take to be a sample.
	GroupSample string `json:"group_intervals_over,omitempty"`

	// VoteAgreement is nil without votes. Where there are no ratings, AlphaNominal is theirs.
	*VoteAgreement
	// Labels is nil unless the ratings are unordered labels. Means are then NaN.
	Labels []LabelCount `json:"labels,omitempty"`

	// WithinItemShares is nil unless the ratings name their annotators.
	WithinItemShares *annotators.WithinItemShares `json:"within_item_shares,omitempty"`

	// FarAnnotators is nil, with a reason, if annotators cannot be compared.
	FarAnnotators       []FarAnnotator `json:"far_annotators"`
	FarAnnotatorsReason string         `json:"far_annotators_reason,omitempty"`
	// Disputed holds up to ten items, the most disputed first.
	Disputed []DisputedItem `json:"most_disputed"`
}

// RatingScale describes the values that ratings take.
type RatingScale struct {
	Min      model.Figure `json:"min"`
	Max      model.Figure `json:"max"`
	Mean     model.Figure `json:"mean"`
	Std      model.Figure `json:"std"`
	Distinct int          `json:"distinct"`
	// Levels and their Counts are given for up to twenty distinct values.
	Levels []float64 `json:"levels,omitempty"`
	Counts []int     `json:"counts,omitempty"`
}

// RatingsPerItem describes how many ratings the items have.
type RatingsPerItem struct {
	Min     int     `json:"min"`
	Median  float64 `json:"median"`
	Max     int     `json:"max"`
	Unrated int     `json:"items_with_none"`
	Single  int     `json:"items_with_one"`
}

// GroupRatings counts and averages some ratings by one group.
type GroupRatings = agreement.GroupRatings

// A FarAnnotator stands far from the other people who rated the same items.
type FarAnnotator = agreement.FarAnnotator

// A GroupGap says how the groups' ratings of one prompt differ.
type GroupGap = agreement.GroupGap

// A DisputedItem is one whose ratings differ widely.
type DisputedItem struct {
	Row      int     `json:"row"` // counted from 0
	ID       string  `json:"id"`
	PromptID string  `json:"prompt_id"`
	Ratings  int     `json:"ratings"`
	Mean     float64 `json:"mean"`
	Std      float64 `json:"std"`
	// Commonest is the label that most gave, where the ratings are labels.
	Commonest      string  `json:"commonest,omitempty"`
	CommonestShare float64 `json:"commonest_share,omitempty"`
}

const (
	listedLevels   = 20
	listedDisputed = 10
)

// MeasureAgreement describes a set's ratings and votes. It needs no embeddings.
func MeasureAgreement(ctx context.Context, set *data.Set) (*Agreement, error) {
	a := &Agreement{Items: set.Len(), Votes: len(set.Votes()), Annotators: len(set.Annotators()), Dim: set.Dim()}
	prompts := agreement.Prompts(set)
	if len(prompts) > 0 {
		a.Prompts = slices.Max(prompts) + 1
	}
	if a.countRatings(set); len(set.Classes()) > 0 {
		a.describeLabels(set, prompts)
		a.describeVotes(set)
		return a, ctx.Err()
	}
	for _, step := range []func(){
		func() { a.Scale = describeScale(agreement.ScaleOf(set, 1)) },
		func() { a.AlphaNominal, a.AlphaOrdinal, a.AlphaInterval = agreement.Alpha(set, prompts) },
		func() { a.ICC, a.NoiseCeiling, a.RMSEFloor = agreement.Reliability(set, prompts) },
		func() { a.FarAnnotators, a.FarAnnotatorsReason = agreement.FarAnnotators(set) },
		func() { a.listDisputed(set) },
		func() { a.describeVotes(set) },
	} {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step()
	}
	var err error
	if a.WithinItemShares, err = annotators.MeasureShares(ctx, set); err != nil {
		return nil, err
	}
	a.BetweenGroupShare = agreement.Undefined("no item is rated by two groups")
	a.FixedGroupShare = a.BetweenGroupShare
	if len(a.Groups) > 1 {
		panel := agreement.NewPanel(set)
		random, fixed, err := panel.GroupShares(ctx)
		if err != nil {
			return nil, err
		}
		a.BetweenGroupShare, a.FixedGroupShare, a.GroupSample = random.Share, fixed.Share, panel.Sample()
	}
	return a, nil
}

// GroupGaps compares the groups on each prompt, in input order, by a seeded
// permutation test. It needs no embeddings.
func GroupGaps(ctx context.Context, set *data.Set) ([]GroupGap, error) {
	if n := len(set.Groups()); n < 2 {
		return nil, fault.Badf("comparing groups needs ratings from two of them, and the data has %d: "+
			"add a groups column beside scores, or name the column with --group-by", n)
	}
	return agreement.Gaps(ctx, set)
}

func (a *Agreement) countRatings(set *data.Set) {
	counts := make([]float64, set.Len())
	groups := make([]stats.Moments, len(set.Groups()))
	for i := range counts {
		scores := set.Scores(i)
		counts[i] = float64(len(scores))
		a.Ratings += len(scores)
		switch len(scores) {
		case 0:
			a.PerItem.Unrated++
		case 1:
			a.PerItem.Single++
		}
		for j, g := range set.GroupsOf(i) {
			if g >= 0 {
				groups[g].Add(scores[j], 1)
			}
		}
	}
	if len(counts) > 0 {
		a.PerItem.Min, a.PerItem.Max = int(slices.Min(counts)), int(slices.Max(counts))
		a.PerItem.Median = stats.Quantile(counts, 0.5)
	}
	a.Groups, a.Unlabelled = []GroupRatings{}, a.Ratings
	for g, m := range groups {
		if m.N > 0 {
			a.Groups = append(a.Groups, GroupRatings{Group: set.Groups()[g], Ratings: int(m.N), Mean: m.Mean})
			a.Unlabelled -= int(m.N)
		}
	}
}

func describeScale(scale agreement.Scale) RatingScale {
	n := len(scale.Levels)
	if n == 0 {
		none := agreement.Undefined("there are no ratings")
		return RatingScale{Min: none, Max: none, Mean: none, Std: none}
	}
	var m stats.Moments
	for j, level := range scale.Levels {
		m.Add(level, float64(scale.Counts[j]))
	}
	s := RatingScale{Distinct: n}
	s.Min.Value, s.Max.Value = scale.Levels[0], scale.Levels[n-1]
	s.Mean.Value, s.Std.Value = m.Mean, math.Sqrt(m.Squares/m.N)
	if n <= listedLevels {
		s.Levels, s.Counts = scale.Levels, scale.Counts
	}
	return s
}

func (a *Agreement) listDisputed(set *data.Set) {
	a.Disputed = []DisputedItem{}
	for _, i := range agreement.Disputed(set, a.RMSEFloor.Value*a.RMSEFloor.Value, listedDisputed) {
		m := stats.Summarise(set.Scores(i))
		a.Disputed = append(a.Disputed, DisputedItem{
			Row: i, ID: set.ID(i).String(), PromptID: set.PromptID(i).String(),
			Ratings: int(m.N), Mean: m.Mean, Std: math.Sqrt(m.Variance()),
		})
	}
}
