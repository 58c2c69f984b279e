package eval

import (
	"context"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Annotators says who gave a set's ratings or votes.
type Annotators struct {
	// People is parallel to the set's Annotators.
	People []Annotator
	// Axes are the axes of viewpoint, the strongest first.
	Axes []Axis
	// Camps is the number of camps, or zero where people form one cloud.
	Camps int
	// Panels counts the sets of people that no chain of shared items joins.
	// Between them, harshness cannot be told from the items' quality.
	Panels int
	// Shares is nil where a model placed the people.
	Shares *WithinItemShares
}

// An Annotator is a person with the uncertainty of their place.
type Annotator struct {
	model.Juror
	// Errors holds the standard error of each of Juror's figures.
	Errors model.Juror
	// Items counts the items, or the pairs, that they judged.
	Items int
	// Camp counts from 1, the largest, and is 0 without camps. CampProbability goes with it.
	Camp            int
	CampProbability float64
	// Mark is empty, or "constant" for one answer to everything, "careless", or
	// "minority" for one who departs from the consensus consistently.
	Mark string
}

// An Axis of viewpoint is known by the items at its ends.
type Axis struct {
	// High holds the rows that people high on the axis favour most beside the
	// others, and Low the reverse. For votes without a model, each is the
	// favoured item of such a pair.
	Low, High []int
}

// WithinItemShares splits the variance among the annotators of an item, with
// sampling noise removed. The intervals take people and items as samples.
type WithinItemShares struct {
	// Harshness is that of people's constant offsets.
	Harshness model.Figure `json:"harshness"`
	// Viewpoint is that of the axes which held-out ratings bear out.
	Viewpoint model.Figure `json:"viewpoint"`
	// Rest is noise, use of the scale, and any view too rare to show.
	Rest model.Figure `json:"rest"`
}

func sharesOf(f *annotators.Fit) *WithinItemShares {
	var s WithinItemShares
	s.Harshness, s.Viewpoint, s.Rest = f.Shares()
	return &s
}

// withinItemShares is nil for a set that names no annotator.
func withinItemShares(ctx context.Context, set *data.Set) (*WithinItemShares, error) {
	if len(set.Annotators()) == 0 {
		return nil, nil
	}
	t := annotators.Of(set)
	if reason := t.Lonely(); reason != "" {
		none := agreement.Undefined(reason)
		return &WithinItemShares{none, none, none}, nil
	}
	f, err := annotators.Find(ctx, t, nil, nil)
	if err != nil {
		return nil, err
	}
	return sharesOf(f), nil
}

// PlaceAnnotators places each annotator of a set from their ratings or votes. With
// a model they are placed on its axes, and can then be its jury; they need not
// be people that it was trained on. With nil, the axes are found from the set
// alone, which needs no embeddings.
func PlaceAnnotators(ctx context.Context, m *model.Model, set *data.Set) (*Annotators, error) {
	if len(set.Annotators()) == 0 {
		return nil, fault.Badf("no rating or vote names its annotator: name their column with --column annotator=NAME")
	}
	var f *annotators.Fit
	var places [][]float64 // of each item on each axis
	var err error
	if m == nil {
		f, places, err = findAnnotators(ctx, set)
	} else {
		f, places, err = placeAnnotators(ctx, m, set)
	}
	if err != nil {
		return nil, err
	}
	all := &Annotators{People: make([]Annotator, len(f.Persons)), Camps: len(f.Camps), Panels: f.Panels()}
	if m == nil {
		all.Shares = sharesOf(f)
	}
	juror := func(name string, vector []float64, noise float64) model.Juror {
		return model.Juror{
			Annotator: name, Offset: f.Unit * vector[head.Offset], Slope: vector[head.Slope],
			Noise: f.Unit * noise, Axes: slices.Clone(vector[head.Habits:]),
		}
	}
	for a, name := range set.Annotators() {
		errors, noiseError := f.Errors(a)
		person := Annotator{Juror: juror(name, f.Scored(f.Persons[a].Vector), math.Sqrt(f.Persons[a].Noise)), Errors: juror(name, errors, noiseError), Items: f.Count(a), Mark: f.Mark(a)}
		if all.Camps > 0 {
			person.Camp, person.CampProbability = f.Camp(a)
			person.Camp++
		}
		all.People[a] = person
	}
	for _, place := range places {
		order := stats.Order(place)
		n := min(listedEnds, len(order)/2)
		high := slices.Clone(order[len(order)-n:])
		slices.Reverse(high)
		all.Axes = append(all.Axes, Axis{Low: slices.Clone(order[:n]), High: high})
	}
	return all, nil
}

const listedEnds = 5

func findAnnotators(ctx context.Context, set *data.Set) (*annotators.Fit, [][]float64, error) {
	t := annotators.Of(set)
	if reason := t.Lonely(); reason != "" {
		if t.Blind() == "" {
			reason += ": train a model, which knows the items by their embeddings, and give it before the data"
		}
		return nil, nil, fault.Badf("%s", reason)
	}
	f, err := annotators.Find(ctx, t, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	places := make([][]float64, f.Axes)
	for k := range places {
		places[k] = make([]float64, set.Len())
		for s := range t.Subjects() {
			if v := f.Subject(s)[1+k]; t.Pairs == nil {
				places[k][s] = v
			} else {
				places[k][t.Pairs[s].A] += v
				places[k][t.Pairs[s].B] -= v
			}
		}
	}
	return f, places, nil
}

func placeAnnotators(ctx context.Context, m *model.Model, set *data.Set) (*annotators.Fit, [][]float64, error) {
	h := head.Of(m)
	if h.People == nil {
		return nil, nil, fault.Badf("this model knows nothing of annotators: train it again on ratings that name theirs, or leave the model out")
	}
	var e annotators.Expectation
	if err := m.PredictEach(ctx, set, nil, func(_ int, p model.Prediction) { e.Add(p) }); err != nil {
		return nil, nil, err
	}
	t, expected := e.Table(&h.Constants, set)
	switch {
	case t.Len() == 0 && h.Likelihood().Traits().Votes:
		return nil, nil, fault.Badf("this model places people by their votes: give votes that name their annotator, with --comparisons FILE")
	case t.Len() == 0:
		return nil, nil, fault.Badf("this model places people by their ratings, and no rating names its annotator")
	}
	found, err := overlap.Find(ctx, head.Of(m), set)
	if err != nil {
		return nil, nil, err
	}
	annotators.AllowForSeen(h.People, expected, found.Share())
	f, err := annotators.Place(ctx, t, *h.People, expected)
	return f, e.Axes(), err
}

// individuals measures each judgement under its own annotator: one of the jurors
// if there are any, and else as placed from the rest of the set.
func individuals(ctx context.Context, m *model.Model, set *data.Set, predictions []model.Prediction, jurors []model.Juror) (*model.AnnotatorQuality, error) {
	h := head.Of(m)
	if h.People == nil || m.Attributes() != nil || len(set.Annotators()) == 0 {
		return nil, nil
	}
	var known func(person int) []float64
	if len(jurors) > 0 {
		vectors := map[string][]float64{}
		for _, j := range jurors {
			vectors[j.Annotator] = append([]float64{j.Offset / h.ScoreScale, j.Slope}, j.Axes...)
		}
		known = func(person int) []float64 { return vectors[set.Annotators()[person]] }
	}
	errors, err := annotators.Measure(ctx, h, set, predictions, known)
	if err != nil {
		return nil, err
	}
	return errors.Quality(), nil
}
