package data

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// columnName, as the column of annotators, says that the scores' columns or keys are people's names.
const columnName = "@column"

// doubts gathers the signs that ratings were read as something they are not.
type doubts struct {
	source string   // the scores' columns, as a flag would name them
	names  []string // of the first scores that stood side by side, if they are taken for annotators'
	varied bool     // other rows have other names

	commas     map[string]float64 // scores with a decimal comma, such as 2,4
	firstComma position
	fractions  int // those ratings

	// Rows of several scores, whose sums would be alike if they were counts, shares or ranks.
	rows, empty, wholes, sameSum int
	first                        []float64
	differ, fractional           bool
}

// seeScore looks at a cell that was read as x.
func (d *doubts) seeScore(f *file, v cell.Value, x float64) {
	if v.Kind != cell.Text || !strings.Contains(v.S, ",") || x == math.Trunc(x) || f.in.scale.given[foldWord(v.S)] {
		return
	}
	if d.commas == nil {
		d.commas, d.firstComma = map[string]float64{}, f.position(f.row)
	}
	if d.fractions++; len(d.commas) < 100 {
		d.commas[strings.TrimSpace(v.S)] = x
	}
}

// seeNames looks at the names of scores that stand side by side.
func (d *doubts) seeNames(names []string) {
	if d.names == nil {
		d.names = names
	}
	d.varied = d.varied || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(d.names, name) })
}

// seeRow looks at the scores that stand side by side in a row.
func (d *doubts) seeRow(ratings []judgement) {
	if len(ratings) < 2 || ratings[0].Group != ratings[1].Group || d.rows > max(d.wholes, d.sameSum) {
		return
	}
	scores := make([]float64, len(ratings))
	for i, r := range ratings {
		if !math.IsNaN(r.Score) {
			scores[i] = r.Score
		}
	}
	total := floats.Sum(scores)
	if total == 0 {
		d.empty++
		return
	}
	if d.rows++; d.first == nil {
		d.first = scores
	}
	d.differ, d.fractional = d.differ || !slices.Equal(scores, d.first), d.fractional || slices.ContainsFunc(scores, isFraction)
	if math.Abs(total-1) < 0.025 || math.Abs(total-100) < 2.5 {
		d.wholes++
	}
	if total == floats.Sum(d.first) && slices.Min(scores) >= 0 && len(scores) == len(d.first) {
		d.sameSum++
	}
}

func isFraction(x float64) bool { return x != math.Trunc(x) }

// check refuses the first doubtful reading, and names the flags that settle it either way.
func (d *doubts) check(in *input, s *Set) error {
	if in.Nominal {
		return d.checkNames(in, nil)
	}
	return cmp.Or(d.checkSums(in), d.checkNames(in, s.rated.scores), d.checkCommas(s.rated.scores), in.checkFarRatings(s))
}

// checkSums passes over ratings that are mostly 0, where the few others may well come one to a row.
func (d *doubts) checkSums(in *input) error {
	const ratings = "if they are annotators' ratings, state their scale with --scale MIN:MAX"
	switch {
	case in.Scale != [2]float64{} || in.Columns[colAnnotator] == columnName || !d.differ || 4*d.empty > d.rows:
	case d.wholes == d.rows && d.rows >= 3 && d.fractional:
		return fault.Badf("the scores of every row add up to a whole; if they are shares of levels, use --counts '%s' --column total=N%s, where N is how many rated, or its column; %s", d.source, in.instead(), ratings)
	case d.sameSum == d.rows && d.rows >= 5:
		return fault.Badf("the scores of every row add up to %g; if they count how many chose each level, use --counts '%s'%s; if they rank responses, --column ranks=%[2]s with --column responses=; %[4]s", floats.Sum(d.first), d.source, in.instead(), ratings)
	}
	return nil
}

var (
	countWord    = regexp.MustCompile(`(?i)(^|[^\pL])(counts?|n|num|freq|votes|share|pct|percent|prob|p)([^\pL]|$)`)
	serialNumber = regexp.MustCompile(`\d+|(^|[^\pL\d])\pL$`)
	// A worker's id or address, or a word for a person.
	personName = regexp.MustCompile(`(?i)rater|annotator|worker|judge|coder|labell?er|reviewer|participant|(^|[^\pL])user|@|\d.*\pL.*\d|^[A-Z0-9]*\d[A-Z0-9]{6,}$`)
)

// checkNames refuses names of annotators that look like those of levels or of attributes.
func (d *doubts) checkNames(in *input, scores []float64) error {
	if len(d.names) < 2 || in.Columns[colAnnotator] == columnName || in.Annotators != "" {
		return nil
	}
	const people = "if they are annotators, add --column annotator=" + columnName
	stems := map[string]bool{}
	for _, name := range d.names {
		stems[cell.Fold(serialNumber.ReplaceAllString(name, ""))] = true
	}
	switch {
	case seq.Count(d.names, personName.MatchString) == len(d.names):
	case areLevels(d.names, in.scale) || len(stems) == 1 && countWord.MatchString(d.names[0]):
		// Many counts are not all from 1 to 10, nor all 0 or 1.
		if len(scores) < 30 || slices.Max(scores) > 1 && (slices.Min(scores) == 0 || slices.Max(scores) > 10) {
			return fault.Badf("%s look like levels; if their values say how many chose each level, use --counts '%s'%s; %s", listed(d.names), d.source, in.instead(), people)
		}
	case seq.Count(slices.Collect(maps.Keys(stems)), func(stem string) bool { return len(stem) > 2 }) > 1 && !d.varied:
		return fault.Badf("%s may be different attributes, or annotators of one; if they are attributes, pick one with --column score=NAME%s, or train them all with --attributes; %s", listed(d.names), in.instead(), people)
	}
	return nil
}

// areLevels reports whether names are those of a scale's levels, and not of people.
func areLevels(names []string, s *scale) bool {
	return len(names) > 1 && !slices.ContainsFunc(names, func(name string) bool {
		x, err := s.lookUp(cell.TextValue(name), cell.Style{})
		return err != nil || math.Abs(x) > 10 && !s.given[foldWord(name)]
	})
}

// checkCommas refuses the only fractions if they are few, or each spell two levels.
func (d *doubts) checkCommas(scores []float64) error {
	if d.fractions == 0 || 2*d.fractions >= len(scores) || seq.Count(scores, isFraction) != d.fractions {
		return nil
	}
	texts := slices.Sorted(maps.Keys(d.commas))
	isLevel := func(text string) bool {
		x, err := (cell.Style{}).Number(text)
		return err == nil && x <= 10 && slices.Contains(scores, x)
	}
	halves := !slices.ContainsFunc(texts, func(text string) bool { return !strings.HasSuffix(text, ",5") })
	ticks := !slices.ContainsFunc(texts, func(text string) bool {
		a, b, _ := strings.Cut(text, ",")
		return !isLevel(a) || !isLevel(b)
	})
	if 20*d.fractions >= len(scores) && (halves || !ticks && d.fractions > 1) {
		return nil
	}
	return fault.Badf(`%s: %s may be a decimal number or two ticked boxes, since all other ratings are whole; to leave it out, add --missing '"%s"', and else --score-map '%s'`,
		d.firstComma, listed(texts), strings.Join(texts, `","`), strings.Join(seq.Map(texts, func(text string) string { return fmt.Sprintf("%s=%g", text, d.commas[text]) }), ","))
}

// instead ends the advice to use another layout's flag.
func (in *input) instead() string {
	if len(in.ScoreColumns) > 0 {
		return " in place of --score-columns"
	}
	return ""
}

// checkFarRatings refuses ratings that a gap wider than the whole scale separates from all others.
func (in *input) checkFarRatings(s *Set) error {
	if in.Scale != [2]float64{} || len(s.rated.scores) < 5 || len(in.Counts) > 0 {
		return nil
	}
	low, high := usualRange(s.rated.scores)
	if in.Usual != [2]float64{} {
		low, high = min(low, in.Usual[0]), max(high, in.Usual[1])
	}
	var named, codes []string
	far := 0
	for i := range s.Len() {
		for _, x := range s.Scores(i) {
			if x >= low && x <= high || slices.Contains(slices.Collect(maps.Values(in.ScoreMap)), x) {
				continue
			}
			if far++; len(codes) < 10 && !slices.Contains(codes, fmt.Sprint(x)) {
				named, codes = append(named, fmt.Sprintf("%g for item %s", x, cell.Quote(s.ID(i).String()))), append(codes, fmt.Sprint(x))
			}
		}
	}
	if far == 0 {
		return nil
	}
	return fault.Badf("the ratings run from %g to %g, but for %d far off that scale, which can ruin a head: %s; correct the data, or leave them out with --missing %s, or allow them with --scale %g:%g",
		low, high, far, strings.Join(named, ", "), strings.Join(codes, ","), slices.Min(s.rated.scores), slices.Max(s.rated.scores))
}

// usualRange returns the ends of the run of scores that holds most of them and
// has no wide gap. It starts from the middle three fifths and takes in each next
// value that is within its own width, or a few times that while it has seen few levels.
func usualRange(scores []float64) (low, high float64) {
	values := slices.Sorted(slices.Values(scores))
	low, high = values[len(values)/5], values[len(values)-1-len(values)/5]
	values = slices.Compact(values)
	first, last := slices.Index(values, low), slices.Index(values, high)
	for first > 0 || last < len(values)-1 {
		down, up := math.Inf(1), math.Inf(1)
		if first > 0 {
			down = values[first] - values[first-1]
		}
		if last < len(values)-1 {
			up = values[last+1] - values[last]
		}
		levels := float64(last - first + 1)
		if last > first && min(down, up) > (values[last]-values[first])*max(1, 16/(levels*levels)) {
			break
		} else if down < up {
			first--
		} else {
			last++
		}
	}
	return values[first], values[last]
}
