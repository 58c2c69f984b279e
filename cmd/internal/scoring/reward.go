package scoring

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/model"
)

// ParseAudience reads a group's name, or else lists such as "KR=0.7,US=0.3", in
// which a name may hold commas. The result is empty for everybody.
func ParseAudience(group string, mix []string) (map[string]float64, error) {
	if group != "" && len(mix) > 0 {
		return nil, fault.Badf("--group and --mix both name an audience; keep one")
	}
	if group != "" {
		return map[string]float64{group: 1}, nil
	}
	weights := map[string]float64{}
	for _, list := range mix {
		pieces, from := strings.Split(list, ","), 0
		for i, piece := range pieces {
			if !strings.Contains(piece, "=") && i < len(pieces)-1 {
				continue
			}
			pair := strings.Join(pieces[from:i+1], ",")
			at := strings.LastIndex(pair, "=")
			name := strings.TrimSpace(pair[:max(at, 0)])
			weight, err := strconv.ParseFloat(strings.TrimSpace(pair[at+1:]), 64)
			if name == "" || err != nil {
				return nil, fault.Badf("--mix %q: write GROUP=WEIGHT, as in --mix KR=0.7,US=0.3", pair)
			}
			if _, twice := weights[name]; twice {
				return nil, fault.Badf("--mix names %q twice; give it one weight", name)
			}
			weights[name], from = weight, i+1
		}
	}
	return weights, nil
}

// Unfamiliar says what reward an unfamiliar item gets. The zero value gives it the floor.
type Unfamiliar struct {
	keep  bool
	fixed *float64
}

// ParseUnfamiliar reads "last", "keep" or a number.
func ParseUnfamiliar(text string) (Unfamiliar, error) {
	if text == "keep" || text == "last" {
		return Unfamiliar{keep: text == "keep"}, nil
	}
	reward, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
		return Unfamiliar{}, fault.Badf("%q is not keep, last or a number", text)
	}
	return Unfamiliar{fixed: &reward}, nil
}

// Fixed returns what an unfamiliar item gets, or nil if it keeps its own reward.
func (u Unfamiliar) Fixed(floor float64) *float64 {
	if u.keep {
		return nil
	}
	return cmp.Or(u.fixed, &floor)
}

// Floor is the model's for the options' rule and jury. It is the same for each of the jury's people.
func Floor(m *model.Model, opts Options) float64 {
	if opts.Jury != nil {
		return m.Floor(opts.Jury.Audience, opts.Rule)
	}
	return m.Floor(model.Audience{}, opts.Rule)
}

// Floored reports whether a row gets the floor for what it is, and not for a veto.
func (b *Scored) Floored(row int) bool {
	return b.rows.isUnanswered(row) || b.Predictions[row].Unfamiliar && b.scorer.opts.Unfamiliar == Unfamiliar{}
}

// reward returns what a row earns, given its merit.
func (b *Scored) reward(row int) float64 {
	reward, floor := b.merits[row], b.scorer.floor
	if fixed := b.scorer.opts.Unfamiliar.fixed; b.Floored(row) {
		reward = floor
	} else if fixed != nil && b.Predictions[row].Unfamiliar {
		reward = *fixed
	}
	if b.Vetoed != nil && b.Vetoed[row] {
		return min(reward, floor)
	}
	return reward
}
