package model

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/internal/base/stats"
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
	// BetweenGroups is always predicted. Low and High are the groups at the ends
	// for the response that divides them most.
	BetweenGroups float64 `json:"between_groups,omitempty"`
	DividesGroups bool    `json:"divides_groups,omitempty"`
	LowGroup      string  `json:"low_group,omitempty"`
	HighGroup     string  `json:"high_group,omitempty"`
}

// A Tally gathers items' predictions by prompt.
type Tally struct {
	model   *Model
	index   map[string]int
	prompts []promptSums
}

// promptSums holds sums of squares in the figures of its Prompt.
type promptSums struct {
	Prompt
	observed float64
	repeated int // items with two ratings or more
	widest   float64
}

// Tally returns an empty tally.
func (m *Model) Tally() *Tally { return &Tally{model: m, index: map[string]int{}} }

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
	if p.BetweenGroups > s.widest {
		names, low, high := t.model.head.Groups, 0, 0
		for g := range names {
			if p.Groups[g].Mean < p.Groups[low].Mean {
				low = g
			}
			if p.Groups[g].Mean > p.Groups[high].Mean {
				high = g
			}
		}
		s.widest, s.LowGroup, s.HighGroup = p.BetweenGroups, names[low], names[high]
	}
}

// Prompts returns every prompt, most contested first; ties keep their order.
func (t *Tally) Prompts() []Prompt {
	card := &t.model.card
	prompts := make([]Prompt, len(t.prompts))
	for i, s := range t.prompts {
		p := s.Prompt
		p.Disagreement, p.Predicted, p.BetweenGroups = math.Sqrt(p.Disagreement), math.Sqrt(p.Predicted), math.Sqrt(p.BetweenGroups)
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
			p.ContestedBy = t.model.cause(p.Predicted, p.BetweenGroups)
		}
		p.DividesGroups = card.Evidence.DividesGroups.Shown && p.BetweenGroups > card.Thresholds.PromptDividesGroups
		prompts[i] = p
	}
	slices.SortStableFunc(prompts, func(a, b Prompt) int { return cmp.Compare(b.Disagreement, a.Disagreement) })
	return prompts
}
