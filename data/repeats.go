package data

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// repeatsKept marks the metadata of a file that was written with its repeats on purpose.
const repeatsKept = "pluralrm.repeats"

func (o *Options) checkRepeats() error {
	switch _, timed := o.Columns[colTime]; {
	case !slices.Contains([]string{"", "keep", "mean", "last"}, o.Repeats):
		return fault.Badf("--repeats %q is not keep, mean or last", o.Repeats)
	case o.Repeats == "mean" && o.Nominal:
		return fault.Badf("labels have no mean; give --repeats keep or last")
	case timed && o.Repeats != "last":
		return fault.Badf("--column time=%s serves --repeats last; add that, or leave it out", o.Columns[colTime])
	}
	return nil
}

// timeLayouts leaves out 01/02/2024, which may be in January or in February.
var timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly, time.UnixDate}

// instant reads a time as a number that orders it.
func instant(text string, style cell.Style) (float64, error) {
	if x, err := style.Number(text); err == nil {
		return x, nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return float64(t.UnixMicro()), nil
		}
	}
	return 0, fmt.Errorf("%s is neither a number nor a time such as 2024-01-31 09:30:00", cell.Quote(text))
}

// repeats returns the runs of n judgements that one annotator made of one subject,
// each in the order of time and then of input.
func repeats(n int, annotator func(k int) int32, subject func(k int) int64, times []float64) (runs [][]int, again int) {
	order := seq.Where(n, func(k int) bool { return annotator(k) >= 0 })
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(subject(a), subject(b)) }) // as most files have them
	for all := range seq.Runs(order, subject) {
		slices.SortFunc(all, func(a, b int) int { return cmp.Or(int(annotator(a)-annotator(b)), compareAt(times, a, b), a-b) })
		for run := range seq.Runs(all, annotator) {
			if len(run) > 1 {
				runs, again = append(runs, run), again+len(run)-1
			}
		}
	}
	return runs, again
}

// settleRepeats applies Options.Repeats to what one person said of one item or
// pair several times. Without it, many such ratings are the sign of a wrong layout.
func (j *judgements) settleRepeats(in *input, items *content, first *layout) error {
	rated, again := repeats(len(j.annotators), func(k int) int32 { return j.annotators[k] }, func(k int) int64 { return int64(j.owners[k]) }, j.ratedAt)
	voters := seq.Map(j.votes, func(v Vote) int32 { return j.annotatorIndex.add(v.Annotator) })
	pairs := seq.Map(j.votes, func(v Vote) int64 { return int64(min(v.A, v.B))<<32 | int64(max(v.A, v.B)) })
	voted, votedAgain := repeats(len(j.votes), func(k int) int32 { return voters[k] }, func(k int) int64 { return pairs[k] }, j.votedAt)
	rule := cmp.Or(in.Repeats, items.metadata[repeatsKept])
	if rule == "" && 20*again > len(j.scores) {
		k := rated[0][0]
		return fault.Badf("%d of %s come from an annotator who had rated that item before, as %s rated %s %d times. Likely causes: %s. If people did rate items again, add --repeats keep, mean or last",
			again, count(len(j.scores), "rating"), cell.Quote(j.annotatorIndex.list[j.annotators[k]]), cell.Quote(items.ids.at(int(j.owners[k])).String()), len(rated[0]), causesOfRepeats(first.ratings.first()))
	}
	for noun, n := range []int{again, votedAgain} {
		if n > 0 {
			in.notef("%s came from an annotator who had %s before; %s", count(n, [...]string{"rating", "vote"}[noun]), [...]string{"rated the item", "compared the pair"}[noun],
				cmp.Or(map[string]string{"mean": "each person's mean counts", "last": "each person's last counts"}[rule], "all are kept"))
		}
	}
	if rule == "keep" {
		items.metadata = maps.Collect(maps.All(items.metadata))
		items.metadata[repeatsKept] = rule
	}
	if rule != "mean" && rule != "last" {
		return nil
	}
	kept := lastOfEach(rated, len(j.scores))
	for _, run := range rated {
		if rule == "mean" {
			j.scores[run[len(run)-1]] = floats.Sum(seq.Pick(j.scores, run)) / float64(len(run))
		}
	}
	j.scores, j.owners, j.groups, j.annotators = pick(j.scores, kept), pick(j.owners, kept), pick(j.groups, kept), pick(j.annotators, kept)
	if rule == "mean" && voted != nil {
		return fault.Badf("votes have no mean; give --repeats keep or last")
	}
	j.votes = pick(j.votes, lastOfEach(voted, len(j.votes)))
	return nil
}

// lastOfEach lists the n judgements without the earlier ones of each run.
func lastOfEach(runs [][]int, n int) []int {
	earlier := make([]bool, n)
	for _, run := range runs {
		for _, k := range run[:len(run)-1] {
			earlier[k] = true
		}
	}
	return seq.Where(n, func(k int) bool { return !earlier[k] })
}

func causesOfRepeats(r *ratingColumns) string {
	causes := []string{
		"the id names a prompt and not a response (build one with --column id=A+B)",
		"the rows answer several questions (pick one with --where)",
	}
	if r != nil && (r.wide || !r.long) {
		causes = []string{
			"a row's scores answer several questions (pick one with --column score=NAME)",
			"they rate or rank several responses (name those with --column responses=, beside score= or ranks=)",
		}
	}
	return strings.Join(causes, "; ")
}
