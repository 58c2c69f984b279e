package model

import (
	"math"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Basis says what a figure rests on.
type Basis string

// The bases.
const (
	Predicted Basis = "predicted"
	Observed  Basis = "observed"
	Blended   Basis = "blended"
)

// A Prompt sums up the disagreement over the responses to one prompt. Each
// figure is a root mean square over them.
type Prompt struct {
	ID      string `json:"id"`
	Items   int    `json:"items"`
	Ratings int    `json:"ratings"`
	// Disagreement weighs each response's ratings against its prediction by
	// their number. Basis says which of the two had a part.
	Disagreement float64 `json:"disagreement"`
	Basis        Basis   `json:"basis"`
	Predicted    float64 `json:"predicted"`
	// Observed is nil unless a response has two ratings.
	Observed    *float64 `json:"observed"`
	Contested   bool     `json:"contested"`
	ContestedBy Cause    `json:"contested_by,omitempty"`
	// BetweenGroups is always predicted, and holds the groups' constant offsets.
	BetweenGroups float64 `json:"between_groups,omitempty"`
	DividesGroups bool    `json:"divides_groups,omitempty"`
	// BeyondOffsets is the same with Card.GroupOffsets taken out: what depends on
	// these responses. Low and High are the groups at its ends, for the response
	// that divides them most. They are empty where there is only an offset.
	BeyondOffsets float64 `json:"between_groups_item,omitempty"`
	LowGroup      string  `json:"low_group,omitempty"`
	HighGroup     string  `json:"high_group,omitempty"`
	// Viewpoint is always predicted too.
	Viewpoint         float64 `json:"viewpoint,omitempty"`
	DividesViewpoints bool    `json:"divides_viewpoints,omitempty"`
}

// DefaultMinGroupSize is the fewest people whom the commands name as a group.
const DefaultMinGroupSize = 5

// A Tally gathers items' predictions by prompt.
type Tally struct {
	model   *Model
	index   map[string]int
	prompts []promptSums
	// compared holds the groups of BeyondOffsets, and offsets all groups'.
	compared []int
	offsets  []float64
}

// promptSums holds sums of squares in the figures of its Prompt.
type promptSums struct {
	Prompt
	observed float64
	repeated int // items with two ratings or more
	widest   float64
}

// Tally returns an empty tally, for a model of one attribute.
func (m *Model) Tally() *Tally {
	t := &Tally{model: m, index: map[string]int{}}
	for g, name := range head.Of(m).Groups {
		t.compared, t.offsets = append(t.compared, g), append(t.offsets, m.card.GroupOffsets[name])
	}
	return t
}

// NamingGroupsOf leaves groups that fewer people trained out of BeyondOffsets and
// its ends, for the items added later, and returns t.
func (t *Tally) NamingGroupsOf(people int) *Tally {
	t.compared = slices.DeleteFunc(t.compared, func(g int) bool { return t.model.card.Data.People(head.Of(t.model).Groups[g]) < people })
	return t
}

// Add counts an item of a prompt, with its ratings if it has any.
func (t *Tally) Add(promptID string, p Prediction, ratings []float64) {
	at, ok := t.index[promptID]
	if !ok {
		at = len(t.prompts)
		t.index[promptID] = at
		t.prompts = append(t.prompts, promptSums{Prompt: Prompt{ID: promptID}})
	}
	s := &t.prompts[at]
	predicted := p.Disagreement * p.Disagreement
	blended := predicted
	if len(ratings) > 1 {
		observed := stats.Summarise(ratings)
		if head.Of(t.model).Labels != nil {
			discord := head.Discord(ratings)
			observed.Squares = discord * discord * (observed.N - 1)
		}
		s.observed += observed.Variance()
		s.repeated++
		if prior := t.model.card.Thresholds.PriorRatings; prior != nil {
			blended = (*prior*predicted + observed.Squares) / (*prior + observed.N - 1)
		}
	}
	s.Items++
	s.Ratings += len(ratings)
	// Running means, unlike sums, leave equal figures exactly equal.
	s.Predicted += (predicted - s.Predicted) / float64(s.Items)
	s.Disagreement += (blended - s.Disagreement) / float64(s.Items)
	s.BetweenGroups += (p.BetweenGroups*p.BetweenGroups - s.BetweenGroups) / float64(s.Items)
	s.Viewpoint += (p.Viewpoint*p.Viewpoint - s.Viewpoint) / float64(s.Items)
	beyond, low, high := t.beyondOffsets(&p)
	s.BeyondOffsets += (beyond - s.BeyondOffsets) / float64(s.Items)
	if names := head.Of(t.model).Groups; beyond > s.widest {
		s.widest, s.LowGroup, s.HighGroup = beyond, names[low], names[high]
	}
}

// beyondOffsets returns the variance of the groups' means less their offsets, and the groups at the ends.
func (t *Tally) beyondOffsets(p *Prediction) (variance float64, low, high int) {
	if len(t.compared) < 2 || len(p.Groups) < len(t.offsets) {
		return 0, 0, 0
	}
	var m stats.Moments
	own := func(g int) float64 { return p.Groups[g].Mean - t.offsets[g] }
	low, high = t.compared[0], t.compared[0]
	for _, g := range t.compared {
		if m.Add(own(g), 1); own(g) < own(low) {
			low = g
		} else if own(g) > own(high) {
			high = g
		}
	}
	if own(high)-own(low) < 1e-4*p.Std+1e-6*math.Abs(p.Mean) { // rounding
		return 0, 0, 0
	}
	return m.Squares / m.N, low, high
}

// Prompts returns every prompt, most contested first; ties keep their order.
func (t *Tally) Prompts() []Prompt {
	card := &t.model.card
	prompts := make([]Prompt, len(t.prompts))
	for i, s := range t.prompts {
		p := s.Prompt
		p.Disagreement, p.Predicted, p.BetweenGroups = math.Sqrt(p.Disagreement), math.Sqrt(p.Predicted), math.Sqrt(p.BetweenGroups)
		p.BeyondOffsets = math.Sqrt(p.BeyondOffsets)
		threshold := card.Thresholds.Prompt
		p.Basis = Predicted
		if s.repeated > 0 {
			p.Observed = new(math.Sqrt(s.observed / float64(s.repeated)))
			if prior := card.Thresholds.PriorRatings; prior != nil {
				p.Basis, threshold = Blended, card.Thresholds.RatedPrompt
				if *prior == 0 && s.repeated == s.Items {
					p.Basis = Observed
				}
			}
		}
		if p.Contested = p.Disagreement > threshold; p.Contested {
			p.ContestedBy = card.cause(p.Predicted, p.BetweenGroups)
		}
		p.DividesGroups = card.Evidence.DividesGroups.Shown && p.BetweenGroups > card.Thresholds.PromptDividesGroups
		p.Viewpoint = math.Sqrt(p.Viewpoint)
		p.DividesViewpoints = card.Evidence.DividesViewpoints.Shown && p.Viewpoint > card.Thresholds.PromptDividesViewpoints
		prompts[i] = p
	}
	return seq.Pick(prompts, stats.Order(seq.Map(prompts, func(p Prompt) float64 { return -p.Disagreement })))
}
