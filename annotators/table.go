// Package annotators models who gave each rating: their response style (an offset,
// for how strict they are, and a slope, for how much of the scale they use), their
// position on axes of viewpoint, their noise, and whether they form camps. head.People
// gives the model. It is fitted from ratings alone, or around what a head expects.
package annotators

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Table holds the judgements that name their annotator, in standard units. A
// subject is an item or, for votes, a pair. A person's repeated judgements of
// one subject count as one, their mean.
type Table struct {
	// A rating is Centre + Unit times its entry.
	Centre, Unit float64
	// Pairs is nil unless the subjects are pairs.
	Pairs               []head.Pair
	bySubject, byPerson lists
	// noise scales the variance of each subject's judgements. It is nil where they are alike.
	noise []float32
	// oneSided marks the people who always voted for one side of a pair as it was given.
	oneSided []bool
}

// An entry is a judgement and whose, or of what, it is.
type entry struct {
	other int32
	y     float32
}

// lists holds a run of entries for each subject, or for each person.
type lists struct {
	start   []int
	entries []entry
}

func (l lists) len() int         { return len(l.start) - 1 }
func (l lists) of(i int) []entry { return l.entries[l.start[i]:l.start[i+1]] }

// add appends a list, in the order of persons, so that no sum depends on a file's order.
func (l *lists) add(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.other, b.other), cmp.Compare(a.y, b.y)) })
	for own := range seq.Runs(entries, func(e entry) int32 { return e.other }) {
		sum := float32(0)
		for _, e := range own {
			sum += e.y
		}
		l.entries = append(l.entries, entry{own[0].other, sum / float32(len(own))})
	}
	l.start = append(l.start, len(l.entries))
}

func (l lists) transposed(others int) lists {
	to := lists{make([]int, others+1), make([]entry, len(l.entries))}
	for _, e := range l.entries {
		to.start[e.other+1]++
	}
	for j := range others {
		to.start[j+1] += to.start[j]
	}
	next := slices.Clone(to.start)
	for i := range l.len() {
		for _, e := range l.of(i) {
			to.entries[next[e.other]] = entry{int32(i), e.y}
			next[e.other]++
		}
	}
	return to
}

// ratingsOf tabulates a set's ratings. Persons are numbered as in set.Annotators.
func ratingsOf(set *data.Set, centre, unit float64) *Table {
	t, total := &Table{Centre: centre, Unit: unit}, 0
	for i := range set.Len() {
		total += len(set.AnnotatorsOf(i))
	}
	t.bySubject = lists{make([]int, 1, set.Len()+1), make([]entry, 0, total)}
	var entries []entry
	for i := range set.Len() {
		entries = entries[:0]
		for j, a := range set.AnnotatorsOf(i) {
			if a >= 0 {
				entries = append(entries, entry{a, float32((set.Scores(i)[j] - centre) / unit)})
			}
		}
		t.bySubject.add(entries)
	}
	t.byPerson = t.bySubject.transposed(len(set.Annotators()))
	return t
}

// votesOf tabulates a set's votes, as 1 for a pair's first item and -1 for its second.
func votesOf(set *data.Set) *Table {
	t := &Table{Unit: 1, Pairs: agreement.Pairs(set), oneSided: oneSided(set), bySubject: lists{start: []int{0}}}
	votes, _ := agreement.NewVotePanel(set)
	for s := range t.Pairs {
		var entries []entry
		for j := votes.Starts[s]; j < votes.Starts[s+1]; j++ {
			if a := votes.Annotator[votes.Person[j]]; a >= 0 {
				entries = append(entries, entry{a, float32(2*votes.Scores[j] - 1)})
			}
		}
		t.bySubject.add(entries)
	}
	t.byPerson = t.bySubject.transposed(len(set.Annotators()))
	return t
}

// Of tabulates a set's votes if it has any, and otherwise its ratings in their own standard units.
func Of(set *data.Set) *Table {
	if len(set.Votes()) > 0 {
		return votesOf(set)
	}
	var all stats.Moments
	for i := range set.Len() {
		if y := stats.Summarise(set.Scores(i)); y.N > 0 {
			all.Add(y.Mean, y.N)
			all.Squares += y.Squares
		}
	}
	return ratingsOf(set, all.Mean, cmp.Or(math.Sqrt(all.Squares/max(1, all.N)), 1))
}

// panel lays out, for intervals, a number for each judgement that has one. The
// score function is called subject by subject.
func (t *Table) panel(prompts []int, score func(subject int, e entry) (y float64, counts bool)) *agreement.Panel {
	p := &agreement.Panel{Starts: []int{0}, Prompts: prompts, Group: make([]int32, t.byPerson.len()), Groups: 1}
	for i := range t.Subjects() {
		for _, e := range t.bySubject.of(i) {
			if y, counts := score(i, e); counts {
				p.Scores, p.Person = append(p.Scores, y), append(p.Person, e.other)
			}
		}
		p.Starts = append(p.Starts, len(p.Scores))
	}
	return p
}

// Fingerprint is a hash of who gave which judgement.
func (t *Table) Fingerprint() string {
	var sum uint64
	for i := range t.Subjects() {
		for _, e := range t.bySubject.of(i) {
			sum += stats.Hash(uint64(i), uint64(e.other), uint64(math.Float32bits(e.y)))
		}
	}
	return strconv.FormatUint(sum, 16)
}

// Len is the number of judgements.
func (t *Table) Len() int { return len(t.bySubject.entries) }

// Subjects is the number of items or pairs.
func (t *Table) Subjects() int { return t.bySubject.len() }

// count is the number of subjects that a person judged.
func (t *Table) count(person int) int { return len(t.byPerson.of(person)) }

// Judges is the number of people who judged a subject.
func (t *Table) Judges(subject int) int { return len(t.bySubject.of(subject)) }

// repeaters counts the people who judged more than one subject. Only they can show an offset.
func (t *Table) repeaters() (n int) {
	for a := range t.byPerson.len() {
		n += min(1, t.count(a)/2)
	}
	return n
}

func (t *Table) noiseOf(subject int) float64 {
	if t.noise == nil {
		return 1
	}
	return float64(t.noise[subject])
}

// The judgements fall into folds, which are held out to choose the number of axes.
const folds = 5

func foldOf(subject int, person int32) int {
	return int(stats.Hash(uint64(subject), uint64(person)) % folds)
}

// without returns the table less a fold, unless that is all of it.
func (t *Table) without(fold int) *Table {
	return t.only(func(subject int, person int32) bool { return foldOf(subject, person) != fold })
}

// Enough is the share of so many judgements by so many people that is enough to
// choose axes and fit a prior: two million of them, or twenty a person.
func Enough(judgements, people int) float64 {
	return min(1, float64(max(2_000_000, 20*people))/float64(judgements))
}

// enough returns the table of that share of the subjects.
func (t *Table) enough() *Table {
	share := Enough(t.Len(), t.byPerson.len())
	if share > 0.9 {
		return t
	}
	return t.only(func(subject int, _ int32) bool { return float64(stats.Hash(uint64(subject))%1000) < 1000*share })
}

// only returns the table of some judgements, or of all if there are none such.
func (t *Table) only(keep func(subject int, person int32) bool) *Table {
	some := *t
	some.bySubject = lists{start: make([]int, 1, t.Subjects()+1)}
	for i := range t.Subjects() {
		for _, e := range t.bySubject.of(i) {
			if keep(i, e.other) {
				some.bySubject.entries = append(some.bySubject.entries, e)
			}
		}
		some.bySubject.start = append(some.bySubject.start, len(some.bySubject.entries))
	}
	if some.Len() == 0 {
		return t
	}
	some.byPerson = some.bySubject.transposed(t.byPerson.len())
	return &some
}
