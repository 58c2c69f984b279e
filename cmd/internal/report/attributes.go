package report

import (
	"math"

	"pluralrm/annotators"
	"pluralrm/cmd/internal/describe"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// An attributesView sets a model's several attributes side by side. All pages share it.
type attributesView struct {
	List         []attributeRow `json:"list"`
	Correlations [][]number     `json:"correlations"`
	// Items has, for each that some page lists, each attribute's predicted mean and its ratings' mean and deviation.
	Items map[int][][3]number `json:"items"`
}

type attributeRow struct {
	Attribute string `json:"attribute"`
	*eval.Consensus
	Scale scale `json:"scale"`
	// Fit and Flags are the answers of its verdict.
	Fit      string                       `json:"fit"`
	Flags    string                       `json:"flags"`
	Spearman *model.Figure                `json:"spearman"`
	Shares   *annotators.WithinItemShares `json:"shares"`
	// Weight is nil unless training learned one.
	Weight *model.Figure `json:"weight"`

	quality *model.Quality
	items   [][3]number
}

func (v *attributesView) add(s *source) {
	row := attributeRow{Attribute: s.Attribute, Consensus: eval.MeasureConsensus(s.model, s.set), Scale: s.scale, Fit: s.Verdict[0].Answer, Flags: s.Verdict[1].Answer}
	if row.quality = s.basis; s.basis != nil {
		row.Spearman = &s.basis.Spearman
	}
	if s.Figures.People != nil {
		row.Shares = s.Figures.People.Shares
	}
	for i, p := range s.predictions {
		y := stats.Summarise(s.scores(i))
		if y.N == 0 {
			y.Mean = math.NaN()
		}
		if row.items = append(row.items, [3]number{s.scale.round(p.Mean), s.scale.round(y.Mean), s.scale.round(math.Sqrt(y.Variance()))}); s.listed[i] {
			v.Items[i] = nil
		}
	}
	v.List = append(v.List, row)
}

// finish takes the card of the whole model.
func (v *attributesView) finish(card model.Card) view {
	for i := range v.Items {
		v.Items[i] = seq.Map(v.List, func(row attributeRow) [3]number { return row.items[i] })
	}
	v.Correlations = seq.Map(card.Correlations, func(row []float64) []number { return seq.Map(row, share) })
	var names []string
	qualities, each := map[string]*model.Quality{}, map[string]*eval.Consensus{}
	for k, row := range v.List {
		names, qualities[row.Attribute], each[row.Attribute] = append(names, row.Attribute), row.quality, row.Consensus
		if card.Weighing != nil {
			v.List[k].Weight = new(card.Weighing.Weights[row.Attribute])
		}
	}
	s := describe.Consensus(names, each)
	drawn := append([]describe.Section{{Title: "Spread and alpha", Header: s.Header, Rows: s.Rows}}, describe.Attributes(names, qualities, nil, nil)...)
	return view{Name: "attributes", Tab: "Attributes", Question: s.Title, Answer: s.Sentences, drawn: drawn}
}
