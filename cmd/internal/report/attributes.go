package report

import (
	"context"
	"math"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// An Attribute is what a report shows of each of a checkpoint's several.
type Attribute struct {
	row       attributeRow
	quality   *model.Quality
	responses map[string][3]number // by id: the predicted mean, and the ratings' mean and deviation
	contested map[string]bool      // by prompt id
}

type attributeRow struct {
	Name  string `json:"name"`
	Scale scale  `json:"scale"`
	// Fit and Flags are the answers of its verdict, and Source what they were measured on.
	Fit       string                       `json:"fit"`
	Flags     string                       `json:"flags"`
	Source    string                       `json:"source"`
	Contested int                          `json:"contested"`
	Spearman  *model.Figure                `json:"spearman"`
	Shares    *annotators.WithinItemShares `json:"shares"`
	Picks     *model.PickQuality           `json:"picks"`
	// Weight is nil unless training learned one.
	Weight *model.Figure `json:"weight"`
}

type attributesView struct {
	List         []attributeRow `json:"list"`
	Correlations [][]number     `json:"correlations"`
}

// NewAttribute sums up m, one attribute of a checkpoint, on that attribute's ratings.
func NewAttribute(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Attribute, error) {
	s, r, err := measured(ctx, m, set, opts)
	if err != nil {
		return nil, err
	}
	a := &Attribute{quality: s.basis, responses: map[string][3]number{}, contested: map[string]bool{}}
	for i, p := range s.predictions {
		y := stats.Summarise(s.scores(i))
		if y.N == 0 {
			y.Mean = math.NaN()
		}
		a.responses[set.ID(i).String()] = [3]number{s.scale.round(p.Mean), s.scale.round(y.Mean), s.scale.round(math.Sqrt(y.Variance()))}
	}
	for _, p := range s.prompts {
		if p.Contested {
			a.contested[p.ID] = true
		}
	}
	a.row = attributeRow{
		Name: s.card.Attribute, Scale: s.scale, Fit: r.Verdict[0].Answer, Flags: r.Verdict[1].Answer, Source: r.Source,
		Contested: len(a.contested), Picks: r.figures.Picks,
	}
	if s.basis != nil {
		a.row.Spearman = &s.basis.Spearman
	}
	a.row.Shares, err = s.withinShares(ctx)
	return a, err
}

// compareAttributes adds the Attributes view.
func (s *source) compareAttributes(r *Report) {
	if s.Attributes == nil {
		return
	}
	view, names, qualities := &attributesView{}, []string{}, map[string]*model.Quality{}
	for _, a := range s.Attributes {
		row := a.row
		if w := s.Whole.Weighing; w != nil {
			row.Weight = new(w.Weights[row.Name])
		}
		view.List, names, qualities[row.Name] = append(view.List, row), append(names, row.Name), a.quality
	}
	view.Correlations = seq.Map(s.Whole.Correlations, func(row []float64) []number { return seq.Map(row, share) })
	r.figures.Attributes, r.Attributes = view, describe.Attributes(names, qualities, nil, nil)
}
