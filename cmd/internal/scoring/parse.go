package scoring

import (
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

// ParseUnfamiliar reads "last", "keep" or a number.
func ParseUnfamiliar(text string) (model.Unfamiliar, error) {
	if text == "keep" || text == "last" {
		return model.Unfamiliar{Keep: text == "keep"}, nil
	}
	reward, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(reward) || math.IsInf(reward, 0) {
		return model.Unfamiliar{}, fault.Badf("%q is not keep, last or a number", text)
	}
	return model.Unfamiliar{Reward: &reward}, nil
}

// ParseWeights reads lists such as "helpful=1,toxic=0.5". It returns nil for none.
func ParseWeights(lists []string) (weights map[string]float64, err error) {
	if len(lists) == 0 {
		return nil, nil
	}
	weights = map[string]float64{}
	for pair := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		name, text, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, twice := weights[name]; twice {
			return nil, fault.Badf("--weights names %q twice; give it one weight", name)
		}
		if weights[name], err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
			return nil, fault.Badf("--weights %q: write ATTRIBUTE=WEIGHT, as in --weights helpful=1,toxic=0.5", pair)
		}
	}
	return weights, nil
}
