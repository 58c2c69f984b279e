// Command calibration counts how often the intervals that pluralrm prints hold
// the truth, and how often its tests reject, on simulated panels. It is seeded.
//
//	go run ./bench/calibration [-runs N] [-only PATTERN] [-each]
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"

	"pluralrm/internal/base/stats"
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
		{name: "prompts", worlds: with(alike, binary, sides), thrift: 20, prepare: tryPrompts},
		{name: "terms", worlds: textWorlds(), thrift: 2, prepare: tryTerms},
	}
}

// The kinds of count.
const (
	coverage = "95% interval covers"
	falsely  = "false positives"
	power    = "power"
)

type claim struct{ name, kind string }

// A tally counts hits for each claim in one world.
type tally struct {
	claims []claim
	hits   map[claim]*stats.Moments
}

func (t *tally) count(name, kind string, hit bool) {
	c := claim{name, kind}
	if t.hits[c] == nil {
		t.claims, t.hits[c] = append(t.claims, c), &stats.Moments{}
	}
	t.hits[c].Add(indicator(hit), 1)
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
// the given number of standard errors of the count.
func (c cell) misses(errors float64) bool {
	beyond := func(share, bar float64) bool {
		return share > bar && (share-bar)*(share-bar) > errors*errors*bar*(1-bar)/c.N+1e-12
	}
	switch c.kind {
	case coverage:
		return beyond(1-c.Mean, 0.08) || beyond(c.Mean, 0.98)
	case falsely:
		return beyond(c.Mean, 0.07)
	}
	return false
}

func study(only *regexp.Regexp, runs int, each io.Writer) (cells []cell) {
	for _, trial := range trials() {
		for number, w := range trial.worlds {
			if !only.MatchString(trial.name + ": " + w.String()) {
				continue
			}
			t, run := &tally{hits: map[claim]*stats.Moments{}}, trial.prepare(w)
			for r := range runs / cmp.Or(trial.thrift, 1) {
				run(rand.New(rand.NewPCG(stats.Hash(uint64(number), uint64(r)), 1)), t)
			}
			for _, c := range t.claims {
				cells = append(cells, cell{c, w, *t.hits[c]})
				fmt.Fprintf(each, "%s\t%s\t%s\t%.1f%%\t%.0f\n", w, c.name, c.kind, 100*t.hits[c].Mean, t.hits[c].N)
			}
		}
	}
	return cells
}

func summarise(w io.Writer, cells []cell) {
	fmt.Fprintln(w, "| Claim | Count | Worlds | Mean | Lowest | Highest | Off target |\n|---|---|--:|--:|--:|--:|--:|")
	var seen []claim
	for _, first := range cells {
		if slices.Contains(seen, first.claim) {
			continue
		}
		seen = append(seen, first.claim)
		var shares []float64
		missed := 0.0
		for _, c := range cells {
			if c.claim == first.claim {
				shares, missed = append(shares, 100*c.Mean), missed+indicator(c.misses(0))
			}
		}
		fmt.Fprintf(w, "| %s | %s | %d | %.1f%% | %.1f%% | %.1f%% | %.0f |\n", first.name, first.kind,
			len(shares), stats.Summarise(shares).Mean, slices.Min(shares), slices.Max(shares), missed)
	}
	fmt.Fprintln(w, "\nOff target by more than two standard errors of the count:")
	for _, c := range cells {
		if c.misses(2) {
			fmt.Fprintf(w, "- %s, %s: %.1f%% of %.0f (%s)\n", c.name, c.kind, 100*c.Mean, c.N, c.world)
		}
	}
}

func main() {
	runs := flag.Int("runs", 400, "panels to draw from each world")
	only := flag.String("only", "", "a regular expression for \"trial: world\"")
	each := flag.Bool("each", false, "print every world's counts too, on stderr")
	flag.Parse()
	detail := io.Discard
	if *each {
		detail = os.Stderr
	}
	summarise(os.Stdout, study(regexp.MustCompile(*only), *runs, detail))
}
