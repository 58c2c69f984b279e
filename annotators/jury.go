package annotators

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/spelling"
	"pluralrm/model"
)

// A Jury is the people of a jury file: together one audience, and each an
// audience of their own. It never changes.
type Jury struct {
	Audience model.Audience

	model *model.Model
	seats []Seat
	// index has each person's seats, and folded each name by its spelling.Fold.
	index  map[string][]int
	folded map[string]string
}

// A Seat is one row of a jury file: a person, on one attribute of a model.
type Seat struct {
	model.Juror
	Weight float64
	// Model is the checksum of the model, or of its attribute.
	Model string
}

// LoadJury reads a file that the command annotators wrote for m. Of read it takes
// the encoding, the standard input and the ways to warn.
func LoadJury(ctx context.Context, m *model.Model, path string, read data.Options) (*Jury, error) {
	if !slices.ContainsFunc(m.Card().Heads(), func(c model.Card) bool { return c.People != nil }) {
		return nil, fault.Badf("--jury needs a model that knows of annotators, and this one does not: train it on ratings or votes that name theirs")
	}
	seats, err := ReadSeats(ctx, m, path, read)
	if err != nil {
		return nil, err
	}
	for _, card := range m.Card().Heads() {
		if card.People != nil && !slices.ContainsFunc(seats, func(s Seat) bool { return s.Attribute == card.Attribute }) {
			return nil, fault.Badf("%s has nobody for the attribute %q: keep some of its rows, or take another attribute alone with --attribute", path, card.Attribute)
		}
	}
	j := &Jury{model: m, seats: seats, index: map[string][]int{}, folded: map[string]string{}}
	for i, s := range seats {
		j.index[s.Annotator], j.folded[spelling.Fold(s.Annotator)] = append(j.index[s.Annotator], i), s.Annotator
	}
	if j.Audience, err = m.Jury(seq.Map(seats, jurorOf), seq.Map(seats, weightOf)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return j, nil
}

func jurorOf(s Seat) model.Juror { return s.Juror }
func weightOf(s Seat) float64    { return s.Weight }

// Len is the number of people.
func (j *Jury) Len() int { return len(j.index) }

// First names the person of the first row.
func (j *Jury) First() string { return j.seats[0].Annotator }

// Digest changes with anything in the file that a score depends on.
func (j *Jury) Digest() string {
	sum := sha256.New()
	for _, s := range j.seats {
		fmt.Fprintf(sum, "%#v\n", s)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// find returns the seats of a person, as the ratings spell them. On one side only,
// a name such as =x may have the apostrophe that guards it in a CSV file.
func (j *Jury) find(name string) []int {
	name = data.TextID(name).Key()
	other, guarded := strings.CutPrefix(name, "'")
	if j.index[name] != nil || strings.IndexAny(strings.TrimSpace(other), "=+-@＝＋－＠") != 0 {
		return j.index[name]
	}
	if !guarded {
		other = "'" + name
	}
	return j.index[other]
}

// Person returns one member as an audience, whatever their weight.
func (j *Jury) Person(name string) (audience model.Audience, known bool) {
	audience, err := j.model.Jury(seq.Map(seq.Pick(j.seats, j.find(name)), jurorOf), nil)
	return audience, err == nil // the whole jury passed, so only having no seat can fail
}

// Resembling returns the member whose name differs from this one only as tools and typists change it, or "".
func (j *Jury) Resembling(name string) string { return j.folded[spelling.Fold(name)] }

// Members returns those who have a weight, under the names that some ratings give
// their annotators, and counts the annotators who are not among them.
func (j *Jury) Members(names []string) (jurors []model.Juror, weights []float64, outsiders int) {
	seats := slices.Clone(j.seats)
	for _, name := range names {
		own := j.find(name)
		for _, i := range own {
			seats[i].Annotator = name
		}
		if !slices.ContainsFunc(own, func(i int) bool { return seats[i].Weight > 0 }) {
			outsiders++
		}
	}
	seats = slices.DeleteFunc(seats, func(s Seat) bool { return s.Weight == 0 })
	return seq.Map(seats, jurorOf), seq.Map(seats, weightOf), outsiders
}
