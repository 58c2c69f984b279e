package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// A number is null in JSON unless it is finite.
type number float64

var unknown = number(math.NaN())

func (n number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n) + 0) // adding zero turns -0 into 0
}

func rounded(x float64, decimals int) number {
	unit := math.Pow10(decimals)
	return number(math.Round(x*unit) / unit)
}

// share rounds a figure that has no unit.
func share(x float64) number { return rounded(x, 3) }

// A scale is the axis that ratings are drawn on.
type scale struct {
	Likelihood string `json:"likelihood"`
	// Ends names the lowest rating and the highest. They are better or worse only if the user said so.
	Ends [2]string `json:"ends"`
	Min  float64   `json:"min"`
	Max  float64   `json:"max"`
	// Decimals is how many of them a reader needs.
	Decimals int `json:"decimals"`
	// Bins are the centres of a histogram's bars. If Levels, they are the ratings themselves.
	Bins   []float64 `json:"bins"`
	Levels bool      `json:"levels"`
}

// A scale with more levels than this is cut into as many equal bins.
const mostBins = 20

func (s *source) newScale() scale {
	trained := s.card.Scale
	sc := scale{Likelihood: s.card.Likelihood, Ends: s.scaleEnds(), Min: trained.Min, Max: trained.Max, Decimals: 2}
	if s.votesOnly() {
		sc.Min, sc.Max = math.Inf(1), math.Inf(-1)
		for _, p := range s.predictions {
			sc.Min, sc.Max = min(sc.Min, math.Floor(p.Mean-2*p.Std)), max(sc.Max, math.Ceil(p.Mean+2*p.Std))
		}
	} else if trained.Std > 0 {
		sc.Decimals = min(max(0, 2-int(math.Round(math.Log10(trained.Std)))), 18)
	}
	levels := trained.Levels
	if s.ratings > 0 {
		given := agreement.ScaleOf(s.set, 1).Levels
		sc.Min, sc.Max = min(sc.Min, given[0]), max(sc.Max, given[len(given)-1])
		// A few ratings on a continuous scale are distinct, but are not its levels.
		if levels == nil && len(given) <= mostBins && s.ratings >= 3*len(given) {
			levels = slices.Compact(slices.Concat([]float64{sc.Min}, given, []float64{sc.Max}))
		}
	}
	if sc.Bins, sc.Levels = levels, len(levels) > 1; !sc.Levels {
		if sc.Min == sc.Max {
			sc.Min, sc.Max = sc.Min-1, sc.Max+1
		}
		sc.Bins = make([]float64, mostBins)
		for b := range sc.Bins {
			sc.Bins[b] = sc.Min + (sc.Max-sc.Min)*(float64(b)+0.5)/mostBins
		}
	}
	return sc
}

// scaleEnds takes the names that were given to the report, or else the words of --score-map.
func (s *source) scaleEnds() [2]string {
	var words [2]string
	if r := s.card.Reading; r != nil {
		for _, word := range slices.Sorted(maps.Keys(r.ScoreMap)) {
			if end := slices.Index([]float64{s.card.Scale.Min, s.card.Scale.Max}, r.ScoreMap[word]); end >= 0 && strings.ContainsFunc(word, unicode.IsLetter) {
				words[end] = word
			}
		}
	}
	switch given := cmp.Or(s.ScaleEnds[s.Attribute], s.ScaleEnds[""]); {
	case given != [2]string{}:
		return given
	case s.votesOnly():
		return [2]string{"loses votes", "wins votes"}
	case words[0] != "" && words[1] != "":
		return words
	case s.card.LowerIsBetter:
		return [2]string{"better", "worse"}
	}
	return [2]string{"lower", "higher"}
}

// spell writes a figure in the ratings' units.
func (sc scale) spell(x float64) string {
	return fmt.Sprintf("%.*f", sc.Decimals, rounded(x, sc.Decimals)+0)
}

func percent(share float64) string { return describe.Percent(model.Figure{Value: share}) }

// round keeps one decimal more than is shown, of a figure in the ratings' units.
func (sc scale) round(x float64) number { return rounded(x, sc.Decimals+1) }

// histogram returns a [bin, count] for each bin that holds a rating.
func (sc scale) histogram(ratings []float64) [][2]int {
	counts := make([]int, len(sc.Bins))
	for _, y := range ratings {
		counts[head.NearestLevel(sc.Bins, y)]++
	}
	var bars [][2]int
	for bin, n := range counts {
		if n > 0 {
			bars = append(bars, [2]int{bin, n})
		}
	}
	return bars
}
