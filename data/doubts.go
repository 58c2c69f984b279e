package data

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/base/stats"
)

// doubts gathers the signs that ratings were read as something they are not.
// The reading stays, and a warning names the flag that settles it.
type doubts struct {
	nones int // scores that say None, among words

	commas     map[string]float64 // scores with a decimal comma, such as 2,4
	firstComma position
	fractions  int // those ratings

	// Rows of several scores, whose sums would all be alike if they were counts or shares.
	rows, ones, sameSum, varied int
	first                       []float64
	sum                         float64
	source                      string // the columns, as a flag would name them
}

// seeScore looks at a cell that was read as x.
func (d *doubts) seeScore(f *file, row int, v cell.Value, x float64) {
	if v.Kind != cell.Text {
		return
	}
	switch s := f.in.scale; {
	case math.IsNaN(x):
		if word := foldWord(v.S); word == "none" && s.hasWords && !s.given[word] {
			d.nones++
		}
	case strings.Contains(v.S, ",") && x != math.Trunc(x) && !s.given[foldWord(v.S)]:
		if d.commas == nil {
			d.commas, d.firstComma = map[string]float64{}, f.position(row)
		}
		if d.fractions++; len(d.commas) < 100 {
			d.commas[strings.TrimSpace(v.S)] = x
		}
	}
}

// seeRow looks at the scores that stand side by side in a row.
func (d *doubts) seeRow(ratings []Rating) {
	if len(ratings) < 2 || ratings[0].Group != ratings[1].Group || d.rows > 10 && max(d.ones, d.sameSum) < d.rows {
		return
	}
	scores, sum, fractional := make([]float64, len(ratings)), 0.0, false
	for i, r := range ratings {
		if !math.IsNaN(r.Score) {
			scores[i], sum, fractional = r.Score, sum+r.Score, fractional || r.Score != math.Trunc(r.Score)
		}
	}
	if sum == 0 {
		return
	}
	if d.rows++; d.rows == 1 {
		d.first, d.sum = scores, sum
	}
	if math.Abs(sum-1) < 0.025 || fractional && math.Abs(sum-100) < 2.5 {
		d.ones++
	}
	if sum == d.sum && slices.Min(scores) >= 0 && len(scores) == len(d.first) {
		d.sameSum++
	}
	if !slices.Equal(scores, d.first) {
		d.varied++
	}
	if fractional {
		d.sum = math.NaN()
	}
}

var countWord = regexp.MustCompile(`(?i)(^|[^\pL])(counts?|n|num|freq|votes|share|pct|percent|prob|p)([^\pL]|$)`)

// areLevels reports whether names are those of a scale's levels, and not of people.
func areLevels(names []string, s *scale) bool {
	return len(names) > 1 && !slices.ContainsFunc(names, func(name string) bool {
		x, err := s.lookUp(cell.TextValue(name), cell.Style{})
		return err != nil || math.Abs(x) > 10 && !s.given[foldWord(name)]
	})
}

func (d *doubts) report(l *loader) {
	in := l.in
	if d.nones > 0 {
		in.warnf(`%s said "None" and counted as missing; if None is a level, give it a number in --score-map, and else add --missing None`, count(d.nones, "rating"))
	}
	switch instead := in.instead(); {
	case d.rows < 3 || d.varied == 0:
	case d.ones == d.rows && math.IsNaN(d.sum):
		in.warnf("the scores of every row add up to a whole, but are read as annotators' ratings; if they are shares of levels, use --counts '%s' --column total=N%s, where N is how many rated, or its column", d.source, instead)
	case d.sameSum == d.rows && d.rows >= 5:
		in.warnf("the scores of every row add up to %g, but are read as annotators' ratings; if they count how many chose each level, use --counts '%s'%s", d.sum, d.source, instead)
	}
	if d.fractions > 0 && 2*d.fractions < len(l.scores) {
		d.reportCommas(l)
	}
}

// reportCommas warns where the only fractions are few, or each spell two levels.
func (d *doubts) reportCommas(l *loader) {
	levels, fractions := map[string]bool{}, 0
	for _, x := range l.scores {
		if x != math.Trunc(x) {
			fractions++
		} else if x >= 0 && x <= 10 {
			levels[fmt.Sprint(int(x))] = true
		}
	}
	texts := slices.Sorted(maps.Keys(d.commas))
	ticks := !slices.ContainsFunc(texts, func(text string) bool {
		a, b, _ := strings.Cut(text, ",")
		return !levels[a] || !levels[b]
	}) && slices.ContainsFunc(texts, func(text string) bool { return !strings.HasSuffix(text, ",5") })
	if fractions == d.fractions && (ticks || fractions == 1 || 20*fractions < len(l.scores)) {
		l.in.warnf(`%s: %s is read as a decimal number, but all other ratings are whole; if two boxes were ticked, add --missing '"%s"', and else --score-map '%s=%g'`,
			d.firstComma, listed(texts), strings.Join(texts, `","`), texts[0], d.commas[texts[0]])
	}
}

// instead ends the advice to use another layout's flag.
func (in *input) instead() string {
	if len(in.ScoreColumns) > 0 {
		return " in place of --score-columns"
	}
	return ""
}

// warnOfFarRatings names the ratings that a gap wider than the whole scale
// parts from all others.
func (in *input) warnOfFarRatings(s *Set) {
	if in.Scale != [2]float64{} {
		return
	}
	low, high := usualRange(s.all.scores)
	var named []string
	far := map[float64]int{}
	for i := range s.Len() {
		for _, x := range s.Scores(i) {
			if x >= low && x <= high {
				continue
			}
			if far[x]++; len(named) < 5 {
				named = append(named, fmt.Sprintf("%g for item %s", x, cell.Quote(s.ID(i).String())))
			}
		}
	}
	if len(far) == 0 {
		return
	}
	n, codes := 0, []string{}
	for _, x := range slices.Sorted(maps.Keys(far)) {
		if n += far[x]; len(codes) < 10 {
			codes = append(codes, fmt.Sprint(x))
		}
	}
	if n > len(named) {
		named = append(named, "and more")
	}
	in.warnf("%s far off the scale of %g to %g, which can ruin a head: %s; correct the data or add --missing %s, or state the scale with --scale MIN:MAX",
		count(n, "rating")+map[bool]string{true: " is", false: " are"}[n == 1], low, high, strings.Join(named, ", "), strings.Join(codes, ","))
}

// usualRange returns the ends of the run of scores that holds most of them and
// has no wide gap. It starts from the middle three fifths and takes in each next
// value that is within its own width, or a few times that while it has seen few levels.
func usualRange(scores []float64) (low, high float64) {
	const sample = 1 << 14
	if len(scores) < 5 {
		return math.Inf(-1), math.Inf(1)
	}
	// The sample gives the middle, and what lies beyond the sample's run is looked at whole.
	sorted := slices.Sorted(slices.Values(stats.Spaced(scores, sample)))
	middle := slices.Compact(slices.Clone(sorted[len(sorted)/5 : len(sorted)-len(sorted)/5]))
	low, high, levels := grow(middle[0], middle[len(middle)-1], len(middle), sorted)
	beyond := map[float64]bool{}
	for _, x := range scores {
		if x < low || x > high {
			beyond[x] = true
		}
	}
	low, high, _ = grow(low, high, levels, slices.Collect(maps.Keys(beyond)))
	return low, high
}

func grow(low, high float64, levels int, values []float64) (float64, float64, int) {
	var below, above []float64
	for _, x := range slices.Compact(slices.Sorted(slices.Values(values))) {
		if x < low {
			below = append(below, x)
		} else if x > high {
			above = append(above, x)
		}
	}
	for ; len(below)+len(above) > 0; levels++ {
		down, up := math.Inf(1), math.Inf(1)
		if len(below) > 0 {
			down = low - below[len(below)-1]
		}
		if len(above) > 0 {
			up = above[0] - high
		}
		switch reach := cmp.Or((high-low)*max(1, 16/float64(levels*levels)), math.Inf(1)); {
		case min(down, up) > reach:
			return low, high, levels
		case down < up:
			low, below = below[len(below)-1], below[:len(below)-1]
		default:
			high, above = above[0], above[1:]
		}
	}
	return low, high, levels
}
