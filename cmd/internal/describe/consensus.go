package describe

import (
	"cmp"
	"fmt"
	"slices"

	"pluralrm/eval"
)

// Consensus says on which attribute people disagree most: the one whose spread takes up most of its scale.
func Consensus(names []string, each map[string]*eval.Consensus) Section {
	s := Section{Title: "On which attribute do people disagree most?"}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return each[name] == nil || !each[name].Spread.Defined() })
	if len(names) < 2 {
		s.say("It cannot be told: that takes responses that two people rated on a scale, for two attributes or more.")
		return s
	}
	ofScale := func(name string) float64 { return each[name].Spread.Value / each[name].Range }
	spread := func(name string) string {
		return Spell(each[name].Spread, func(x float64) string { return fmt.Sprintf("%.3g", x) })
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ofScale(b), ofScale(a)) })
	most, next, lowest := each[names[0]], each[names[1]], names[0]
	s.Header = []string{"", "spread", "of its scale", "alpha"}
	for _, name := range names {
		if s.row(name, spread(name), percent(ofScale(name)), brief(each[name].Alpha, number)); each[name].Alpha.Value < each[lowest].Alpha.Value {
			lowest = name
		}
	}
	s.say("People disagree most on %s: its spread, the standard deviation of one response's ratings, is %s, or %s of its scale.", names[0], spread(names[0]), percent(ofScale(names[0])))
	if !next.Spread.HasInterval() || !most.Spread.Above(next.Spread.High*most.Range/next.Range) {
		s.say("It is not clearly above that of %s, so on other data the order may differ.", names[1])
	}
	const alpha = "Its Krippendorff's alpha, which is 1 for perfect agreement and 0 for chance, is"
	if lowest != names[0] {
		s.say("%s %.2f; the lowest is that of %s, %.2f.", alpha, most.Alpha.Value, lowest, each[lowest].Alpha.Value)
	} else if most.Alpha.Defined() {
		s.say("%s %.2f, the lowest of all.", alpha, most.Alpha.Value)
	}
	return s
}
