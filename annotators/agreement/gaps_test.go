package agreement

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

func gapsOf(t *testing.T, set *data.Set) []GroupGap {
	t.Helper()
	gaps, err := Gaps(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	return gaps
}

func TestGapsMatchFullEnumeration(t *testing.T) {
	ref, set := loadReference(t, 0)
	gaps, q := gapsOf(t, set), stats.FalseDiscoveries(ref.P)
	for j, want := range ref.P {
		g := gaps[j]
		if !(math.Abs(math.Log(g.P/want)) < 4*math.Sqrt((1-want)/min(200, 2000*want))+1e-9) {
			t.Errorf("prompt %d: p = %.4f, want %.4f", j, g.P, want)
		}
		if math.Abs(g.Gap.Value-ref.Gaps[j]) > 1e-9 || math.Abs(q[j]-ref.Q[j]) > 1e-12 {
			t.Errorf("prompt %d: gap %v and q %v, want %v and %v", j, g.Gap.Value, q[j], ref.Gaps[j], ref.Q[j])
		}
	}
}

// nullPanel has groups that do not differ, and annotators who each feel the
// same about all of a prompt's responses. raters says who rates which response.
func nullPanel(rng *rand.Rand, named bool, raters func(response int) []int) []data.Item {
	var items []data.Item
	for p := range 200 {
		feeling := make([]float64, 12)
		for a := range feeling {
			feeling[a] = rng.NormFloat64()
		}
		for response := range 4 {
			item := data.Item{PromptID: data.IntID(int64(p))}
			for _, a := range raters(response) {
				r := data.Rating{Score: float64(response) + feeling[a] + 0.3*rng.NormFloat64(), Group: fmt.Sprint(a % 3)}
				if named {
					r.Annotator = fmt.Sprint(a)
				}
				item.Ratings = append(item.Ratings, r)
			}
			items = append(items, item)
		}
	}
	return items
}

func TestLevelsHoldUnderTheNull(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	designs := map[string]func(int) []int{
		"everyone rates everything": func(int) []int { return rng.Perm(12) },
		"random raters":             func(int) []int { return rng.Perm(12)[:6] },
		"a quota for each group":    func(r int) []int { return []int{3 * r, 3*r + 1, 3*r + 2, (3*r + 3) % 12} },
		"groups rate other items":   func(r int) []int { return []int{r % 3, r%3 + 3, r%3 + 6, (r + 1) % 3} },
	}
	var runsWithDiscoveries int
	for name, raters := range designs {
		for _, named := range []bool{true, false} {
			var small, missed int
			least := 1.0
			for _, g := range gapsOf(t, setOf(t, nullPanel(rng, named, raters))) {
				if !(g.P > 0.05) {
					small++
				}
				if !(g.Gap.Low <= 0) {
					missed++
				}
				least = min(least, g.Q)
			}
			if small > 19 || missed > 19 {
				t.Errorf("%s, ids %v: of 200 prompts, %d have p ≤ 0.05 and %d intervals miss 0", name, named, small, missed)
			}
			if least <= 0.05 {
				runsWithDiscoveries++
			}
		}
	}
	if runsWithDiscoveries > 1 {
		t.Errorf("%d of 8 null panels have a q ≤ 0.05", runsWithDiscoveries)
	}
}

// The demo's groups take opposite sides on two responses, so their means over
// a whole prompt are equal.
func TestSplitPromptsAreDiscovered(t *testing.T) {
	p := simulate.Demo()
	var found, mistaken int
	set := setOf(t, p.Items[:600])
	prompts := stats.Members(Prompts(set))
	for at, g := range gapsOf(t, set) {
		split := slices.ContainsFunc(prompts[at], func(i int) bool { return p.Truth[i].Kind == simulate.Split })
		widest := prompts[at][slices.IndexFunc(prompts[at], func(i int) bool { return set.ID(i) == g.ID })]
		switch {
		case split && (g.Q > 0.05 || p.Truth[widest].Kind != simulate.Split || g.Gap.Value < 1 || g.Gap.Low <= 0):
			t.Errorf("missed %+v", g)
		case split:
			found++
		case g.Q <= 0.05:
			mistaken++
		}
	}
	if found < 15 || mistaken > found/6 {
		t.Errorf("%d true and %d false discoveries", found, mistaken)
	}
}

func TestUntestablePromptsSayWhy(t *testing.T) {
	gaps := gapsOf(t, parse(t, "1 2", "1 . 5", "", "3 3 3 3"))
	for j, want := range []string{noGroups, noRepeats, noGroups, ""} {
		if g := gaps[j]; g.Reason != want || math.IsNaN(g.Q) != (want != "") {
			t.Errorf("prompt %d: %+v, want %q", j, g, want)
		}
	}
	if g := gaps[3]; g.P != 1 || g.Gap.Value != 0 || g.Highest == g.Lowest {
		t.Errorf("unanimous prompt: %+v", g)
	}
}

func TestGapsIgnoreThreadsAndHeedCancellation(t *testing.T) {
	_, set := loadReference(t, 0)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := fmt.Sprint(gapsOf(t, set))
	runtime.GOMAXPROCS(3)
	if one != fmt.Sprint(gapsOf(t, set)) {
		t.Error("the result depends on the number of threads")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Gaps(ctx, set); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

// Many prompts that differ a little must not use up the draws that a clear one needs.
func TestOneClearPromptAmongManyWeakOnesIsDiscovered(t *testing.T) {
	items := crowd(5, 2500, 200, 24, func(a int, v float64) float64 { return 0.35 * v * float64(a%2) })
	for j, r := range items[0].Ratings {
		items[0].Ratings[j].Score += 6 * stats.Indicator(r.Group == "1")
	}
	if g := gapsOf(t, setOf(t, items))[0]; g.Q > 0.05 {
		t.Errorf("p = %v and q = %v", g.P, g.Q)
	}
}

// Every labelling of this prompt gives the same statistic but for its rounding.
func TestAPromptWhosePermutationsAllTieHasAPOfOne(t *testing.T) {
	rate := func(a int, y float64) data.Rating {
		return data.Rating{Score: y, Annotator: fmt.Sprint(a), Group: fmt.Sprint(a % 3)}
	}
	items := []data.Item{
		{PromptID: data.IntID(1), Ratings: []data.Rating{rate(0, 0.1), rate(1, 0.7)}},
		{PromptID: data.IntID(1), Ratings: seq.Of(9, func(a int) data.Rating { return rate(a, 0.3) })},
	}
	if g := gapsOf(t, setOf(t, items))[0]; g.P != 1 {
		t.Errorf("p = %v", g.P)
	}
}
