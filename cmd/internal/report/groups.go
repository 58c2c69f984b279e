package report

import (
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A groupRow says where a group stands and how well the model serves it.
// Elsewhere in the page's figures a group is its row's number.
type groupRow struct {
	Name string `json:"name"`
	// Offset is how far its ratings lie above a response's mean, on average.
	Offset          number `json:"offset"`
	PredictedOffset number `json:"predictedOffset"`
	Ratings         int    `json:"ratings"`
	NLL             number `json:"nll"`
	RMSE            number `json:"rmse"`
	Bias            number `json:"bias"`
	// Gain is the NLL per rating that its own head saves over the pooled one.
	Gain number `json:"gain"`
}

func (s *source) groupsView(context.Context) error {
	q := &model.GroupQuality{}
	if s.basis != nil && s.basis.Groups != nil {
		q = s.basis.Groups
	}
	if s.Figures.Groups = s.groupRows(q); len(s.roster.groups) == 0 {
		return nil
	}
	s.Figures.Distances = s.distances(q)
	v := view{Name: "groups", Tab: "Groups", Question: "Which groups are alike?", Answer: s.alike(q), Method: []string{
		"The typical gap between two groups is the root mean square difference between their mean ratings of one response, less what chance gives to a few raters. It comes from ratings alone.",
		"On each prompt, the pairs of groups that rated it are ranked by their gap. A pair is called alike, or far apart, if over its prompts it ranks low, or high, beyond chance, at 5% false discoveries.",
	}}
	if len(q.Groups) > 0 {
		s.Figures.Served = "No group that is named here is predicted worse than the rest, beyond chance."
		if s.roster.find(q.WorstServed) >= 0 {
			s.Figures.Served = fmt.Sprintf("%s is predicted least well, beyond chance.", q.WorstServed)
		}
		sections := describe.Groups(q)
		v.Details, v.drawn = sections[:1], sections[1:]
	}
	s.Views = append(s.Views, v)
	return nil
}

// predicted returns the group's mean in a prediction, or NaN if it has no head.
func (g group) predicted(p model.Prediction) float64 {
	if g.head < 0 {
		return math.NaN()
	}
	return p.Groups[g.head].Mean
}

// groupErrors measures each group as eval does, but on the counted cells alone.
func (s *source) groupErrors() []model.GroupFigures {
	figures := make([]model.GroupFigures, len(s.roster.groups))
	for _, i := range s.trained.HeldOut() {
		p := s.withGroups(i)
		for _, c := range s.counted(i) {
			own, f := model.GroupPrediction{Mean: p.Mean, Std: p.Std}, &figures[c.group]
			if head := s.roster.groups[c.group].head; head >= 0 {
				own = p.Groups[head]
			}
			f.Ratings += len(c.ratings)
			f.NLL += c.NLL(own.Mean, own.Std*own.Std)
			f.PooledNLL += c.NLL(p.Mean, p.Std*p.Std)
			f.RMSE += c.Error(own.Mean)
			f.Bias += c.N * (c.Mean - own.Mean)
		}
	}
	for g, f := range figures {
		n := float64(f.Ratings)
		figures[g] = model.GroupFigures{
			Group: s.roster.groups[g].name, Ratings: f.Ratings,
			NLL: f.NLL / n, PooledNLL: f.PooledNLL / n, RMSE: math.Sqrt(f.RMSE / n), Bias: f.Bias / n,
		}
	}
	return slices.DeleteFunc(figures, func(f model.GroupFigures) bool { return f.Ratings == 0 })
}

func (s *source) groupRows(q *model.GroupQuality) []groupRow {
	offsets := make([]stats.Moments, len(s.roster.groups))
	for i := range s.predictions {
		if cells := s.counted(i); len(cells) > 1 {
			var all stats.Moments
			for _, c := range cells {
				all.Add(c.Mean, c.N)
			}
			for _, c := range cells {
				offsets[c.group].Add(c.Mean-all.Mean, c.N)
			}
		}
	}
	rows := make([]groupRow, len(offsets))
	for g, group := range s.roster.groups {
		rows[g] = groupRow{cut(group.name, longestName), unknown, unknown, 0, unknown, unknown, unknown, unknown}
		if offsets[g].N >= float64(s.MinGroupSize) {
			rows[g].Offset = s.scale.round(offsets[g].Mean)
		}
		if offset, known := s.card.GroupOffsets[group.name]; known {
			rows[g].PredictedOffset = s.scale.round(offset)
		}
	}
	for _, f := range q.Groups {
		if g := s.roster.find(f.Group); g >= 0 && f.Ratings >= s.MinGroupSize {
			row := &rows[g]
			row.Ratings, row.RMSE, row.Bias = f.Ratings, s.scale.round(f.RMSE), s.scale.round(f.Bias)
			if row.NLL = share(f.NLL); s.roster.groups[g].head >= 0 {
				row.Gain = share(f.PooledNLL - f.NLL)
			}
		}
	}
	return rows
}
