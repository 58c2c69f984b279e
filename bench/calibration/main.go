// Command calibration counts how often the intervals that pluralrm prints hold
// the truth, and how often its tests reject, on simulated panels. It is seeded.
//
//	go run ./bench/calibration [-runs N] [-seed N] [-only PATTERN] [-each] [-real FOLDER] [-curves] [-thin]
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"

	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A trial puts some claims to each of its worlds. Prepare works out a world's
// truth, and returns what makes one run.
type trial struct {
	name    string
	worlds  []world
	thrift  int // divides the runs of a costly trial
	prepare func(w world) func(rng *rand.Rand, t *tally)
}

func trials() []trial {
	return []trial{
		{name: "shares", worlds: with(alike, binary, offsets, sides, binaryApart), prepare: tryShares},
		{name: "traits", worlds: with(alike, binary, offsets, sides), prepare: tryTraits},
		{name: "numbers", worlds: peopleWorlds(alike, sides), prepare: tryNumbers},
		{name: "prompts", worlds: peopleWorlds(alike, sides, binaryApart), thrift: 10, prepare: tryPrompts},
		{name: "terms", worlds: textWorlds(), thrift: 2, prepare: tryTerms},
		{name: "figures", worlds: promptWorlds(), prepare: tryFigures},
		{name: "heads", worlds: peopleWorlds(func(w *world) { w.offset, w.side = 0.4, 0.4 }), prepare: tryHeads},
		{name: "worst", worlds: peopleWorlds(alike, noisy), thrift: 2, prepare: tryWorstServed},
		{name: "training", worlds: peopleWorlds(alike, farSides), thrift: 8, prepare: tryTraining},
		{name: "people", worlds: peopleWorlds(alike, viewless, farSides), thrift: 2, prepare: tryPeople},
		{name: "individuals", worlds: peopleWorlds(alike), thrift: 2, prepare: tryIndividuals},
		{name: "flags", worlds: peopleWorlds(alike, viewless), thrift: 8, prepare: tryViewpointFlags},
		{name: "far", worlds: with(viewless, func(w *world) { w.viewless, w.binary = true, true }), thrift: 2, prepare: tryFarAnnotators},
		{name: "languages", worlds: sizes(alike), prepare: tryLanguages},
		{name: "opinions", worlds: sizes(sides), prepare: tryOpinions},
		{name: "adapt", worlds: sizes(alike, func(w *world) { w.offset, w.side = 0.4, 0.4 }), prepare: tryAdapt},
		{name: "alike", worlds: slices.DeleteFunc(with(alike, binary, farSides), func(w world) bool { return w.groups < 3 }), thrift: 2, prepare: tryAlike},
		{name: "rulings", worlds: sizes(viewless), prepare: tryRulings},
		{name: "attributes", worlds: sizes(alike), prepare: tryAttributes},
		{name: "verdicts", worlds: rivalWorlds(), prepare: tryVerdicts},
	}
}

// The kinds of count.
const (
	coverage = "covered"
	falsely  = "false"
	power    = "power"
)

type claim struct{ name, kind string }

// A tally counts hits for each claim in one world.
type tally struct {
	hits    map[claim]*stats.Moments
	pending map[string][]model.Figure
}

func (t *tally) count(name, kind string, hit bool) {
	c := claim{name, kind}
	if t.hits[c] == nil {
		t.hits[c] = &stats.Moments{}
	}
	t.hits[c].Add(stats.Indicator(hit), 1)
}

// coversMean counts an interval once the runs are over. The truth is their mean value.
func (t *tally) coversMean(name string, f model.Figure) {
	if f.Defined() {
		t.pending[name] = append(t.pending[name], f)
	}
}

func (t *tally) settle() {
	for name, figures := range t.pending {
		var truth stats.Moments
		for _, f := range figures {
			truth.Add(f.Value, 1)
		}
		for _, f := range figures {
			t.covers(name, f, truth.Mean)
		}
	}
}

// covers counts an interval, if one was given.
func (t *tally) covers(name string, f model.Figure, truth float64) {
	if f.HasInterval() {
		t.count(name, coverage, f.Low <= truth && truth <= f.High)
	}
}

// finds counts a finding, which is false if null is set.
func (t *tally) finds(name string, found, null bool) {
	if null {
		t.count(name, falsely, found)
	} else {
		t.count(name, power, found)
	}
}

// A cell is the share of hits for a claim in a world.
type cell struct {
	claim
	world world
	stats.Moments
}

// misses reports whether the cell is outside 92-98% or above 7%, by more than
// two standard errors of the count.
func (c cell) misses() bool {
	beyond := func(share, bar float64) bool {
		return share > bar && (share-bar)*(share-bar) > 4*bar*(1-bar)/c.N+1e-12
	}
	switch c.kind {
	case coverage:
		return beyond(1-c.Mean, 0.08) || beyond(c.Mean, 0.98)
	case falsely:
		return beyond(c.Mean, 0.07)
	}
	return false
}

func study(only *regexp.Regexp, runs int, seed uint64, each io.Writer) (cells []cell) {
	for _, trial := range trials() {
		for number, w := range trial.worlds {
			if !only.MatchString(trial.name + ": " + w.String()) {
				continue
			}
			t, run := &tally{hits: map[claim]*stats.Moments{}, pending: map[string][]model.Figure{}}, trial.prepare(w)
			for r := range runs / cmp.Or(trial.thrift, 1) {
				run(rand.New(rand.NewPCG(stats.Hash(uint64(number), uint64(r)), seed)), t)
			}
			t.settle()
			for _, c := range slices.SortedFunc(maps.Keys(t.hits), func(a, b claim) int { return cmp.Compare(a.name+a.kind, b.name+b.kind) }) {
				cells = append(cells, cell{c, w, *t.hits[c]})
				fmt.Fprintf(each, "%s\t%s\t%s\t%.1f%%\t%.0f\n", w, c.name, c.kind, 100*t.hits[c].Mean, t.hits[c].N)
			}
		}
	}
	return cells
}

// columns pool the worlds by the people in a group. Six people in all stand
// apart, since they can be grouped in only ten ways.
var columns = []struct {
	name  string
	holds func(world) bool
}{
	{"2 groups of 3", func(w world) bool { return w.groups*w.size == 6 }},
	{"4 of 3", func(w world) bool { return w.size == 3 && w.groups > 2 }},
	{"10 each", func(w world) bool { return w.size == 10 }},
	{"30 to 60", func(w world) bool { return w.size >= 30 && w.size <= 60 }},
	{"300", func(w world) bool { return w.size == 300 && !w.byItems }},
	{"20 items", func(w world) bool { return w.byItems && w.items == 20 }},
	{"60", func(w world) bool { return w.byItems && w.items == 60 }},
	{"200", func(w world) bool { return w.byItems && w.items == 200 }},
	{"8 prompts", func(w world) bool { return w.prompts == 8 }},
	{"20", func(w world) bool { return w.prompts == 20 }},
	{"60", func(w world) bool { return w.prompts == 60 }},
	{"200", func(w world) bool { return w.prompts == 200 }},
}

func summarise(w io.Writer, cells []cell) {
	fmt.Fprint(w, "| Claim | Percent |")
	for _, column := range columns {
		fmt.Fprintf(w, " %s |", column.name)
	}
	fmt.Fprintln(w, "\n|---|---|"+strings.Repeat("--:|", len(columns)))
	var seen []claim
	for _, first := range cells {
		if slices.Contains(seen, first.claim) {
			continue
		}
		seen = append(seen, first.claim)
		fmt.Fprintf(w, "| %s | %s |", first.name, first.kind)
		for _, column := range columns {
			var pooled stats.Moments
			for _, c := range cells {
				if c.claim == first.claim && column.holds(c.world) {
					pooled.Add(c.Mean, c.N)
				}
			}
			if pooled.N > 0 {
				fmt.Fprintf(w, " %.1f", 100*pooled.Mean)
			}
			fmt.Fprint(w, " |")
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, "\nWorlds that cover outside 92-98% or reject over 7% of true nulls, by more than two standard errors:")
	for _, c := range cells {
		if c.misses() {
			fmt.Fprintf(w, "- %s, %s: %.1f%% of %.0f (%s)\n", c.name, c.kind, 100*c.Mean, c.N, c.world)
		}
	}
}

func main() {
	runs := flag.Int("runs", 200, "panels to draw from each world")
	seed := flag.Uint64("seed", 1, "draw other panels")
	only := flag.String("only", "", "a regular expression for \"trial: world\", or for a public set's name")
	each := flag.Bool("each", false, "print every world's counts too, on stderr")
	public := flag.String("real", "", "make false claims of the public ratings in this `FOLDER` instead")
	curves := flag.Bool("curves", false, "check the learning curve's forecasts instead, on simulated ratings or with -real on public ones")
	thin := flag.Bool("thin", false, "set heads from thin data beside the constant baseline instead; try -runs 4")
	flag.Parse()
	if *curves {
		checkCurves(os.Stdout, *public, regexp.MustCompile(*only), *runs, *seed)
		return
	}
	if *public != "" {
		onRealRatings(os.Stdout, *public, regexp.MustCompile(*only), *runs, *seed)
		onRealGroups(os.Stdout, *public, regexp.MustCompile(*only), *runs, *seed)
		onShuffledRatings(os.Stdout, *public, regexp.MustCompile(*only), *runs, *seed)
		return
	}
	detail := io.Discard
	if *each {
		detail = os.Stderr
	}
	if *thin {
		summariseThin(os.Stdout, fitThin(regexp.MustCompile(*only), *runs, *seed, detail))
		return
	}
	summarise(os.Stdout, study(regexp.MustCompile(*only), *runs, *seed, detail))
}
