package annotators

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/spelling"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// A jury file is a table with a row for each person and attribute. Columns writes it and ReadSeats reads it.

const remake = "make it again with: pluralrm annotators MODEL DATA -o jury.csv"

func axisColumn(k int) string { return fmt.Sprint("axis_", k+1) }

// Columns lays the people of some estimates out as a jury file or, for reading,
// without what only a program needs. Several estimates are of a model's attributes.
func Columns(all []*Estimates, forReading bool) []table.Column {
	var people []Annotator
	var models []string
	axes := 0
	for _, e := range all {
		people, axes = append(people, e.People...), max(axes, len(e.Axes))
		models = append(models, slices.Repeat([]string{e.Model}, len(e.People))...)
	}
	cols := []table.Column{table.Texts("annotator", seq.Map(people, func(p Annotator) string { return p.Annotator }))}
	if len(all) > 1 {
		cols = append(cols, table.Texts("attribute", seq.Map(people, func(p Annotator) string { return p.Attribute })))
	}
	cols = append(cols, table.Ints("n", seq.Map(people, func(p Annotator) int { return p.Items })))
	cols = append(cols, figureColumns(seq.Map(people, func(p Annotator) model.Juror { return p.Juror }), axes, "")...)
	cols = append(cols,
		table.Ints("camp", seq.Map(people, func(p Annotator) int { return p.Camp })).WithNulls(seq.Map(people, func(p Annotator) bool { return p.Camp == 0 })),
		table.OptionalTexts("mark", seq.Map(people, func(p Annotator) string { return p.Mark })))
	if !forReading {
		cols = append(cols, figureColumns(seq.Map(people, func(p Annotator) model.Juror { return p.Errors }), axes, "_se")...)
		cols = append(cols, table.Floats("camp_probability", seq.Map(people, func(p Annotator) float64 { return cmp.Or(p.CampProbability, math.NaN()) })))
		if all[0].Model != "" {
			cols = append(cols, table.Texts("model", models))
		}
	}
	return withTraits(cols, seq.Map(all, func(e *Estimates) []data.Trait { return e.traits })...)
}

// figureColumns has the jurors' parameters. Those of an attribute with fewer axes have gaps.
func figureColumns(jurors []model.Juror, axes int, suffix string) []table.Column {
	cols := []table.Column{
		table.Floats("offset"+suffix, seq.Map(jurors, func(j model.Juror) float64 { return j.Offset })),
		table.Floats("slope"+suffix, seq.Map(jurors, func(j model.Juror) float64 { return j.Slope })),
		table.Floats("noise"+suffix, seq.Map(jurors, func(j model.Juror) float64 { return j.Noise })),
	}
	for k := range axes {
		cols = append(cols, table.Floats(axisColumn(k)+suffix, seq.Map(jurors, func(j model.Juror) float64 {
			if k >= len(j.Axes) {
				return math.NaN()
			}
			return j.Axes[k]
		})))
	}
	return cols
}

// withTraits adds a column for each trait, given those of each attribute's annotators.
func withTraits(cols []table.Column, each ...[]data.Trait) []table.Column {
	for _, trait := range each[0] {
		own := seq.Map(each, func(traits []data.Trait) data.Trait {
			if at := slices.IndexFunc(traits, func(t data.Trait) bool { return t.Name == trait.Name }); at >= 0 {
				return traits[at]
			}
			return data.Trait{}
		})
		// A trait must not pass for a column that ReadSeats reads.
		name := trait.Name
		for spelling.MeansWeight(name) || strings.EqualFold(name, "model") || strings.EqualFold(name, "attribute") || strings.HasPrefix(strings.ToLower(name), "axis_") ||
			slices.ContainsFunc(cols, func(c table.Column) bool { return strings.EqualFold(c.Name, name) }) {
			name = "trait_" + name
		}
		numbers := table.Floats(name, slices.Concat(seq.Map(own, func(t data.Trait) []float64 { return t.Numbers })...))
		texts := table.OptionalTexts(name, slices.Concat(seq.Map(own, func(t data.Trait) []string { return t.Values })...))
		if numbers.Len() == cols[0].Len() {
			cols = append(cols, numbers)
		} else if texts.Len() == cols[0].Len() {
			cols = append(cols, texts)
		}
	}
	return cols
}

// SeatColumns lays out what ReadSeats read.
func SeatColumns(seats []Seat) []table.Column {
	axes := slices.Max(seq.Map(seats, func(s Seat) int { return len(s.Axes) }))
	return slices.Concat([]table.Column{
		table.Texts("annotator", seq.Map(seats, func(s Seat) string { return s.Annotator })),
		table.OptionalTexts("attribute", seq.Map(seats, func(s Seat) string { return s.Attribute })),
		table.Floats("weight", seq.Map(seats, weightOf)),
	}, figureColumns(seq.Map(seats, jurorOf), axes, ""), []table.Column{table.Texts("model", seq.Map(seats, func(s Seat) string { return s.Model }))})
}

// ReadSeats returns the rows of a jury file that are for m's attributes. With a nil
// model it returns all, each with as many axes as it has.
func ReadSeats(ctx context.Context, m *model.Model, path string, read data.Options) (seats []Seat, err error) {
	names := append([]string{"annotator", "attribute", "model", "weight", "offset", "slope", "noise"}, seq.Of(head.MaxAxes, axisColumn)...)
	rows := map[[2]string]int{}
	err = read.EachRow(ctx, path, names, func(r data.Row) error {
		if c := slices.IndexFunc(r.Columns(), spelling.MeansWeight); c >= 0 && !r.Has("weight") {
			return fault.Badf("%s has a column %q, but weights are read from \"weight\"; rename it so, or to trait_%[2]s if it is no weight", path, r.Columns()[c])
		}
		s, axes, err := modelOf(r, m) // this comes first, since another model's jury may well lack an axis
		if err != nil || axes < 0 {
			return err
		}
		if err := s.read(r, axes); err != nil {
			return err
		}
		if first, twice := rows[[2]string{s.Model, s.Annotator}]; twice {
			return r.Badf("annotator", remake, "%.60q is in row %d too; keep one row for each person, and give a weight column to count some more", s.Annotator, first)
		}
		rows[[2]string{s.Model, s.Annotator}], seats = r.Position(), append(seats, s)
		return nil
	})
	if err == nil && seats == nil {
		return nil, fault.Badf("%s has no rows for this model; a jury needs one person or more, so loosen the filter that made it", path)
	}
	return seats, err
}

// modelOf begins the seat of a row, and returns how many axes it must have, or -1 if it is for another attribute than m's.
func modelOf(r data.Row, m *model.Model) (s Seat, axes int, err error) {
	if s.Model, s.Attribute = r.Text("model"), r.Text("attribute"); s.Model == "" {
		return s, 0, r.Badf("model", "if the file was made without MODEL, "+remake, "the cell is empty, so the row is no person that a model estimated; drop it, or %s", remake)
	}
	if m == nil {
		for r.Text(axisColumn(axes)) != "" && !math.IsNaN(r.Number(axisColumn(axes))) {
			axes++
		}
		return s, axes, nil
	}
	for _, own := range m.Heads() {
		if card := own.Card(); own.Checksum() == s.Model && card.People != nil {
			s.Attribute = card.Attribute
			return s, card.People.Axes, nil
		}
	}
	if s.Attribute != "" && m.Attributes() == nil && s.Attribute != m.Card().Attribute {
		return s, -1, nil
	}
	return s, 0, r.Badf("model", remake, "the jury was made with another model (%.19q, not %.19q); with this one, %s", s.Model, m.Heads()[0].Checksum(), remake)
}

// read completes a seat from its row.
func (s *Seat) read(r data.Row, axes int) error {
	id, err := r.ID("annotator")
	if s.Annotator = strings.Clone(id.Key()); err != nil {
		return err
	} else if s.Annotator == "" {
		return r.Badf("annotator", remake, "the id is empty; a tool may have taken one such as NA for a gap, so have it read the column as text")
	}
	names := append([]string{"offset", "slope", "noise"}, seq.Of(axes, axisColumn)...)
	figures := seq.Map(names, r.Number)
	if k := slices.IndexFunc(figures, math.IsNaN); k >= 0 {
		return r.Badf(names[k], remake, "%.60q is not a number; drop the row, or %s", r.Text(names[k]), remake)
	}
	if s.Offset, s.Slope, s.Noise, s.Axes, s.Weight = figures[0], figures[1], figures[2], figures[3:], 1; r.Has("weight") {
		s.Weight = r.Number("weight")
	}
	if !(s.Weight >= 0) {
		return r.Badf("weight", remake, "%.60q is not a weight; write a number from zero up, or drop the row", r.Text("weight"))
	}
	return nil
}

// LabellerColumns lays out what unordered labels show of each annotator.
func LabellerColumns(set *data.Set) []table.Column {
	people := agreement.Labellers(set)
	return withTraits([]table.Column{
		table.Texts("annotator", set.Annotators()),
		table.Ints("n", seq.Map(people, func(p agreement.Labeller) int { return p.Items })),
		table.Floats("agreement", seq.Map(people, func(p agreement.Labeller) float64 { return p.Agreement })),
		table.Floats("kappa", seq.Map(people, func(p agreement.Labeller) float64 { return p.Kappa })),
		table.Floats("kappa_se", seq.Map(people, func(p agreement.Labeller) float64 { return p.KappaError })),
		table.Texts("commonest", seq.Map(people, func(p agreement.Labeller) string { return set.Classes()[p.Commonest] })),
		table.OptionalTexts("mark", seq.Map(people, func(p agreement.Labeller) string { return p.Mark })),
	}, set.Traits())
}
