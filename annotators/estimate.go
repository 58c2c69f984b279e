package annotators

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Estimates say who gave a set's ratings or votes.
type Estimates struct {
	// People is parallel to the set's Annotators.
	People []Annotator
	// Axes are the axes of viewpoint, the strongest first.
	Axes []Axis
	// Camps is the number of camps, or zero where people form no separate clusters.
	Camps int
	// Panels counts the sets of people that no chain of shared items joins.
	// Between them, harshness cannot be told from the items' quality.
	Panels int
	// Shares is nil where a model was used.
	Shares *WithinItemShares
	// Model is the checksum of the model whose jury they can be, if there is one.
	Model  string
	traits []data.Trait
}

// An Annotator is a person with the uncertainty of their parameters.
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

func sharesOf(f *Fit) *WithinItemShares {
	var s WithinItemShares
	s.Harshness, s.Viewpoint, s.Rest = f.shares()
	return &s
}

// MeasureShares returns nil for a set that names no annotator.
func MeasureShares(ctx context.Context, set *data.Set) (*WithinItemShares, error) {
	if len(set.Annotators()) == 0 {
		return nil, nil
	}
	t := Of(set)
	if reason := t.WhyNeedsModel(); reason != "" {
		none := agreement.Undefined(reason)
		return &WithinItemShares{none, none, none}, nil
	}
	f, err := Find(ctx, t, nil, nil)
	if err != nil {
		return nil, err
	}
	return sharesOf(f), nil
}

// Names returns those of a set's annotators, whatever attributes they rated, in order.
func Names(set *data.Set) []string {
	each := seq.Map(set.Attributes(), func(name string) []string { return set.Attribute(name).Annotators() })
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(each, set.Annotators())...))))
}

// EstimateEach is Estimate for each of m's attributes that knows of annotators.
func EstimateEach(ctx context.Context, m *model.Model, set *data.Set) (all []*Estimates, err error) {
	if m == nil || m.Attributes() == nil {
		one, err := Estimate(ctx, m, set)
		return []*Estimates{one}, err
	}
	for _, own := range m.Heads() {
		if card := own.Card(); card.People != nil {
			one, err := Estimate(ctx, own, cmp.Or(set.Attribute(card.Attribute), set))
			if err != nil {
				return nil, fmt.Errorf("attribute %q: %w", card.Attribute, err)
			}
			all = append(all, one)
		}
	}
	if all == nil {
		return nil, errNoAnnotators
	}
	return all, nil
}

var errNoAnnotators = fault.Badf("this model knows nothing of annotators: train it again on ratings that name theirs, or leave the model out")

// Estimate finds the parameters of each annotator of a set from their ratings or votes.
// With a model of one attribute they are on its axes, and can then be its jury; they need
// not be people that it was trained on. With nil, the axes are found from the set
// alone, which needs no embeddings.
func Estimate(ctx context.Context, m *model.Model, set *data.Set) (*Estimates, error) {
	if len(set.Annotators()) == 0 {
		return nil, fault.Badf("no rating or vote names its annotator: name their column with --column annotator=NAME")
	}
	var f *Fit
	var err error
	if m == nil {
		f, err = findAlone(ctx, set)
	} else {
		f, err = findWith(ctx, m, set)
	}
	if err != nil {
		return nil, err
	}
	all := &Estimates{traits: set.Traits(), People: make([]Annotator, len(f.Persons)), Camps: len(f.Camps), Panels: f.components()}
	attribute := ""
	if m == nil {
		all.Shares = sharesOf(f)
	} else {
		all.Model, attribute = m.Checksum(), m.Card().Attribute
	}
	juror := func(name string, vector []float64, noise float64) model.Juror {
		return model.Juror{
			Annotator: name, Attribute: attribute, Offset: f.Unit * vector[head.Offset], Slope: vector[head.Slope],
			Noise: f.Unit * noise, Axes: slices.Clone(vector[head.FirstAxis:]),
		}
	}
	for a, name := range set.Annotators() {
		errors, noiseError := f.standardErrors(a)
		person := Annotator{Juror: juror(name, f.scored(f.Persons[a].Vector), math.Sqrt(f.Persons[a].Noise)), Errors: juror(name, errors, noiseError), Items: f.count(a), Mark: f.mark(a)}
		if all.Camps > 0 {
			person.Camp, person.CampProbability = f.camp(a)
			person.Camp++
		}
		all.People[a] = person
	}
	for k := range f.Axes {
		all.Axes = append(all.Axes, CompareEnds(set, all.Positions(k), FewestAtEnd))
	}
	return all, nil
}

// Positions returns each annotator's on an axis, counted from 0.
func (e *Estimates) Positions(axis int) []float64 {
	return seq.Map(e.People, func(a Annotator) float64 { return a.Axes[axis] })
}

func findAlone(ctx context.Context, set *data.Set) (*Fit, error) {
	t := Of(set)
	if reason := t.WhyNeedsModel(); reason != "" {
		if t.WhyNoOffsets() == "" {
			reason += ": train a model, which knows the items by their embeddings, and give it before the data"
		}
		return nil, fault.Badf("%s", reason)
	}
	return Find(ctx, t, nil, nil)
}

func findWith(ctx context.Context, m *model.Model, set *data.Set) (*Fit, error) {
	h := head.Of(m)
	if m.Attributes() != nil {
		return nil, fault.Badf("this model has several attributes: call EstimateEach")
	}
	if h.People == nil {
		return nil, errNoAnnotators
	}
	var e Expectation
	if err := m.PredictEach(ctx, set, nil, func(_ int, p model.Prediction) { e.Add(p) }); err != nil {
		return nil, err
	}
	t, expected := e.Table(&h.Constants, set)
	switch {
	case t.Len() == 0 && h.Likelihood().Traits().Votes:
		return nil, fault.Badf("this model was trained on votes: give votes that name their annotator, with --comparisons FILE")
	case t.Len() == 0:
		return nil, fault.Badf("this model was trained on ratings, and no rating names its annotator")
	}
	found, err := overlap.Find(ctx, head.Of(m), set)
	if err != nil {
		return nil, err
	}
	allowForSeen(h.People, expected, found.Share())
	return Infer(ctx, t, *h.People, expected)
}
