package data

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/base/fault"
)

// scale turns a cell into a score, or NaN if it holds none.
type scale struct {
	words   map[string]float64
	numbers map[float64]float64
}

// noScore lists how tools and people write that a score is missing. None of it
// applies to other columns, where None is a religion and NA a country.
var noScore = []string{
	"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "#null!", "none", "nil", `\n`,
	"-", "--", "\u2013", "\u2014", ".", "?",
}

func foldWord(s string) string {
	return strings.Join(strings.Fields(strings.ToLower(tidy(s))), " ")
}

func newScale(scoreMap map[string]float64, missing []string) (*scale, error) {
	s := &scale{words: map[string]float64{}, numbers: map[float64]float64{}}
	add := func(word string, score float64) {
		s.words[foldWord(word)] = score
		if x, err := (cell.Style{}).Number(word); err == nil {
			s.numbers[x] = score
			s.numbers[float64(float32(x))] = score // as a float32 column holds it
		}
	}
	for _, word := range slices.Sorted(maps.Keys(scoreMap)) {
		score := scoreMap[word]
		if earlier, ok := s.words[foldWord(word)]; ok && earlier != score {
			return nil, fault.Badf("--score-map gives %q two scores; letter case does not count", word)
		}
		if !(math.Abs(score) <= maxScore) {
			return nil, fault.Badf("--score-map %s=%v: a score must lie within ±%g", word, score, maxScore)
		}
		add(word, score)
	}
	for _, word := range missing {
		if score, ok := s.words[foldWord(word)]; ok && !math.IsNaN(score) {
			return nil, fault.Badf("%q is in both --score-map and --missing; take it out of one", word)
		}
		add(word, math.NaN())
	}
	defaults := map[string]float64{"true": 1, "false": 0}
	for _, word := range noScore {
		defaults[word] = math.NaN()
	}
	maps.Copy(defaults, s.words)
	s.words = defaults
	return s, nil
}

func (s *scale) score(v cell.Value, style cell.Style) (float64, error) {
	var x float64
	switch v.Kind {
	case cell.Null:
		return math.NaN(), nil
	case cell.Int:
		x = float64(v.N)
	case cell.Float:
		x = v.F
	case cell.Bool:
		if _, mapped := s.numbers[float64(v.N)]; !mapped {
			return s.words[v.String()], nil
		}
		x = float64(v.N)
	case cell.Text:
		var err error
		if x, err = style.Number(v.S); err == nil {
			break
		}
		if score, ok := s.words[foldWord(v.S)]; ok {
			return score, nil
		}
		if errors.Is(err, cell.ErrNotNumber) {
			err = fmt.Errorf("%s is not a number; give it one with --score-map 'WORD=NUMBER,...', or list it in --missing", cell.Quote(v.S))
		}
		return 0, err
	case cell.Invalid:
		return 0, errors.New(v.S)
	default:
		return 0, fmt.Errorf("%s is not one score", cell.Quote(v.String()))
	}
	if score, ok := s.numbers[x]; ok {
		return score, nil
	}
	if math.Abs(x) > maxScore {
		return 0, fmt.Errorf("the score %g is beyond the limit of ±%g; if it stands for no rating, list it in --missing", x, maxScore)
	}
	return x, nil
}

var accounting = regexp.MustCompile(`^\s*\([\d.,]*\d\)\s*$`)

// split reads text that may hold several scores. Any other value stays as it is.
func (s *scale) split(v cell.Value, style cell.Style, plural bool) cell.Value {
	if v.Kind != cell.Text {
		return v
	}
	if _, ok := s.words[foldWord(v.S)]; ok {
		return v
	}
	if accounting.MatchString(v.S) && (!plural || !strings.Contains(v.S, ",")) {
		return cell.Invalidf("%s may be a negative score or a list of one; write it with a minus sign or in square brackets", cell.Quote(v.S))
	}
	if cell.Bracketed(v.S) {
		return cell.Parse(v.S)
	}
	if !plural {
		return v
	}
	_, err := style.Number(v.S)
	commas := strings.Contains(v.S, ",")
	switch {
	case err == nil && commas && !style.CommaLists:
		return cell.Invalidf("%s may be one score or two; write a list as [3, 5], or read single scores with --column score=NAME", cell.Quote(v.S))
	case err == nil && !commas && !strings.Contains(strings.TrimSpace(v.S), " "):
		return v
	}
	// Spaces separate numbers, but not the words of "strongly agree".
	return cell.ParseList(v.S, strings.ContainsAny(v.S, "0123456789"))
}
