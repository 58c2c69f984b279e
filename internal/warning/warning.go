// Package warning gives each warning that JSON carries a code. A warning's words
// may change from release to release, and its code does not.
package warning

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Code names a kind of warning. docs/reference/verdicts.md lists them all.
type Code string

// The codes of a model's card.
const (
	NothingHeldOut       Code = "nothing_held_out"
	TooFewPrompts        Code = "too_few_prompts"
	NoBetterThanConstant Code = "no_better_than_constant"
	PicksAtChance        Code = "picks_at_chance"
	NoBetterThanLength   Code = "no_better_than_length"
	FlagsAtChance        Code = "flags_at_chance"
	FlagsUnreliable      Code = "flags_unreliable"
	GroupsAtChance       Code = "groups_at_chance"
	Unfamiliar           Code = "unfamiliar"
	DisagreementIsStd    Code = "disagreement_is_std"
	OutliersLeftOut      Code = "outliers_left_out"
	RatingsThinned       Code = "ratings_thinned"
	ValidationRepeats    Code = "validation_repeats_training"
	NoAnnotatorModel     Code = "no_annotator_model"
	PromptsNotHeldOut    Code = "prompts_not_held_out"
	WeightsUnconfirmed   Code = "weights_unconfirmed"
)

// The further codes of eval, audit and elicit.
const (
	TrainedOn             Code = "trained_on"
	ItemsLeftOut          Code = "items_left_out"
	TooFewItems           Code = "too_few_items"
	AnswersLeftOut        Code = "answers_left_out"
	AnswersRescaled       Code = "answers_rescaled"
	ReferenceIncomplete   Code = "reference_incomplete"
	UnusedMatch           Code = "unused_match"
	GroupHeadsUnconfirmed Code = "group_heads_unconfirmed"
	CircularAudit         Code = "circular_audit"
	NoGroupFits           Code = "no_group_fits"
)

// A List holds warnings and, in the same order, their codes. A result embeds it.
type List struct {
	Warnings texts `json:"warnings"`
	Codes    texts `json:"warning_codes"`
}

// Add appends a warning, unless the list has it already.
func (l *List) Add(code Code, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(l.Warnings, text) {
		l.Warnings, l.Codes = append(l.Warnings, text), append(l.Codes, string(code))
	}
}

// Extend adds the warnings of other lists.
func (l *List) Extend(others ...List) {
	for _, other := range others {
		for k, text := range other.Warnings {
			l.Add(Code(other.Codes[k]), "%s", text)
		}
	}
}

// texts is a list in JSON even when it is nil.
type texts []string

func (t texts) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }
