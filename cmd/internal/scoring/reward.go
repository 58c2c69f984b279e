package scoring

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/fault"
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

// Unfamiliar says what reward an unfamiliar item gets. The zero value keeps
// the head's own, which can be arbitrarily high.
type Unfamiliar struct {
	last  bool
	fixed *float64
}

// ParseUnfamiliar reads "keep", "last" or a number.
func ParseUnfamiliar(text string) (Unfamiliar, error) {
	if text == "keep" || text == "last" {
		return Unfamiliar{last: text == "last"}, nil
	}
	reward, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
		return Unfamiliar{}, fault.Badf("%q is not keep, last or a number", text)
	}
	return Unfamiliar{fixed: &reward}, nil
}

// Fixed returns what an unfamiliar item gets, or nil if it keeps its own reward.
func (u Unfamiliar) Fixed(floor *float64) *float64 {
	if u.last {
		return floor
	}
	return u.fixed
}

// Floor returns a reward below any that the rule gives on the model's scale:
// that of an item one whole scale beyond the bad end, and as uncertain as the
// scale is wide. For a jury or for bridging it is lower still, by as much as a
// juror or a side departs on an item whose viewpoint is half the scale.
func Floor(m *model.Model, opts Options) float64 {
	if m.Attributes() != nil {
		return weightedFloor(m, opts)
	}
	low, high := scaleOf(m)
	width, floor := high-low, math.Inf(1)
	for _, mean := range []float64{low - width, high + width} {
		for _, std := range []float64{0, width} {
			floor = min(floor, m.Reward(model.Prediction{Mean: mean, Std: std}, model.Audience{}, opts.Rule))
		}
	}
	furthest := 0.0
	if opts.Jury != nil {
		furthest = opts.Jury.furthest
	}
	if opts.Rule.NeedsPeople() && m.Card().People != nil {
		for _, side := range model.PartsOf(m).Head.People.Sides() {
			furthest = max(furthest, width*floats.Norm(side, 2)/2)
		}
	}
	return floor - furthest
}

func scaleOf(m *model.Model) (low, high float64) {
	low, high = m.Card().Scale.Min, m.Card().Scale.Max
	if low == high { // votes have no scale, and their means are in standard deviations
		return low - 5, high + 5
	}
	return low, high
}

// reward returns what a row earns, given what the rule alone would give it.
func (s *Scorer) reward(merit float64, unfamiliar, vetoed bool) float64 {
	reward := merit
	if fixed := s.opts.Unfamiliar.Fixed(&s.floor); unfamiliar && fixed != nil {
		reward = *fixed
	}
	if vetoed {
		return min(reward, s.floor)
	}
	return reward
}
