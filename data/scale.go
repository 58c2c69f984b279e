package data

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// scale turns a cell into a score, or NaN if it holds none.
type scale struct {
	words    map[string]float64
	numbers  map[float64]float64
	given    map[string]bool // the words that the options name
	hasWords bool            // some are levels
	bounds   [2]float64      // zero for none
	classes  *classes        // nil unless the ratings are labels
}

// missing is the score of no rating.
var missing = math.NaN()

func foldWord(s string) string {
	return strings.Join(strings.Fields(strings.ToLower(tidy(s))), " ")
}

func newScale(opts Options) (*scale, error) {
	scoreMap := opts.ScoreMap
	s := &scale{words: map[string]float64{}, numbers: map[float64]float64{}, given: map[string]bool{}, bounds: opts.Scale}
	if s.bounds != [2]float64{} && !(s.bounds[0] < s.bounds[1]) {
		return nil, fault.Badf("--scale %g:%g: write the least rating and then the greatest, as in --scale 1:5", s.bounds[0], s.bounds[1])
	}
	var err error
	if s.classes, err = newClasses(opts); err != nil {
		return nil, err
	}
	add := func(word string, score float64) {
		s.words[foldWord(word)], s.given[foldWord(word)] = score, true
		if x, err := (cell.Style{}).Number(word); err == nil {
			s.numbers[x] = score
			s.numbers[float64(float32(x))] = score // as a float32 column holds it
		} else if !math.IsNaN(score) {
			s.hasWords = true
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
	for _, word := range opts.Missing {
		if score, ok := s.words[foldWord(word)]; ok && !math.IsNaN(score) {
			return nil, fault.Badf("%q is in both --score-map and --missing; take it out of one", word)
		}
		add(word, math.NaN())
	}
	defaults := map[string]float64{"true": 1, "false": 0}
	for _, word := range cell.Gaps {
		defaults[word] = math.NaN()
	}
	if s.hasWords {
		delete(defaults, "none") // among words it may well be a level
	}
	maps.Copy(defaults, s.words)
	s.words = defaults
	return s, nil
}

// isMissing reports whether Options.Missing lists a name.
func (s *scale) isMissing(name string) bool {
	return len(s.given) > 0 && s.given[foldWord(name)] && math.IsNaN(s.words[foldWord(name)])
}

var errOffScale = errors.New("correct it, or list it in --missing")

// holds refuses a score outside Options.Scale, give or take float32's rounding.
func (s *scale) holds(x float64) error {
	if slack := 1e-7 * math.Abs(x); s.bounds != [2]float64{} && (x+slack < s.bounds[0] || x-slack > s.bounds[1]) {
		return fmt.Errorf("the rating %g is outside --scale %g:%g; %w", x, s.bounds[0], s.bounds[1], errOffScale)
	}
	return nil
}

// spelledDate is how a spreadsheet shows what it made of 3/5, 2-4 or 4.5.
var spelledDate = regexp.MustCompile(`^\s*(\d{1,2}[-. ]+\pL{3}\.?([-. ]+\d{2,4})?|\pL{3}[-. ]+\d{1,2}|\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T][\d:]+)?)\s*$`)

// lookUp returns a cell's score, on or off the scale.
func (s *scale) lookUp(v cell.Value, style cell.Style) (float64, error) {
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
		if x, err = style.Number(v.S); err == nil && !v.Date {
			break
		}
		if score, ok := s.words[foldWord(v.S)]; ok {
			return score, nil
		}
		if v.Date || spelledDate.MatchString(v.S) && len(v.S) > 4 {
			err = fmt.Errorf("%s is a date, which a spreadsheet may have made of a rating such as 3/5 or 4.5; type the rating again, or give it with --score-map '%s=NUMBER'", cell.Quote(v.S), v.S)
		} else if errors.Is(err, cell.ErrNotNumber) {
			err = fmt.Errorf("%s is not a number; give it one with --score-map 'WORD=NUMBER,...', or list it in --missing; for labels without an order, add --likelihood categorical", cell.Quote(v.S))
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
	if v.Kind != cell.Text || v.Date || spelledDate.MatchString(v.S) {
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
