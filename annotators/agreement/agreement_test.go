package agreement

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

func setOf(t testing.TB, items []data.Item) *data.Set {
	t.Helper()
	set, err := data.New(items)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// parse reads items such as "1 2 . 4", in which a dot is a missing rating.
func parse(t *testing.T, rows ...string) *data.Set {
	items := make([]data.Item, len(rows))
	for i, row := range rows {
		for a, word := range strings.Fields(row) {
			if y, err := strconv.ParseFloat(word, 64); err == nil {
				items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprint(a), Group: fmt.Sprint(a / 2)})
			}
		}
	}
	return setOf(t, items)
}

func figures(set *data.Set) map[string]model.Figure {
	f, prompts := map[string]model.Figure{}, Prompts(set)
	f["nominal"], f["ordinal"], f["interval"] = Alpha(set, prompts)
	f["icc"], f["ceiling"], f["noise"] = Reliability(set, prompts)
	random, fixed, _ := NewPanel(set).GroupShares(context.Background())
	f["share"], f["fixed"] = random.Share, fixed.Share
	return f
}

func expect(t *testing.T, set *data.Set, want map[string]float64) {
	t.Helper()
	got := figures(set)
	for name, value := range want {
		if !(math.Abs(got[name].Value-value) < 1e-7) {
			t.Errorf("%s = %+v, want %.7f", name, got[name], value)
		}
	}
}

func TestPublishedAnswers(t *testing.T) {
	krippendorff2011 := parse(t, "1 1 . 1", "2 2 3 2", "3 3 3 3", "3 3 3 3", "2 2 2 2", "1 2 3 4",
		"4 4 4 4", "1 1 2 1", "2 2 2 2", ". 5 5 5", ". . 1 1", ". 3 . .")
	expect(t, krippendorff2011, map[string]float64{"nominal": .7434211, "ordinal": .8153875, "interval": .8491071})
	shroutFleiss1979 := parse(t, "9 2 5 8", "6 1 3 2", "8 4 6 8", "7 1 2 6", "10 5 6 9", "6 2 4 7")
	expect(t, shroutFleiss1979, map[string]float64{"icc": .1657418})
}

type reference struct {
	Scores     [][]*float64
	Groups     []int
	Figures    map[string]float64
	Gaps, P, Q []float64
}

func loadReference(t *testing.T, shift float64) (reference, *data.Set) {
	var ref reference
	text, err := os.ReadFile("testdata/reference.json")
	if err == nil {
		err = json.Unmarshal(text, &ref)
	}
	if err != nil {
		t.Fatal(err)
	}
	items := make([]data.Item, len(ref.Scores))
	for i, row := range ref.Scores {
		items[i].PromptID = data.IntID(int64(i / 2))
		for a, y := range row {
			if y != nil {
				rating := data.Rating{Score: *y + shift, Annotator: fmt.Sprint(a), Group: fmt.Sprint(ref.Groups[a])}
				items[i].Ratings = append(items[i].Ratings, rating)
			}
		}
	}
	return ref, setOf(t, items)
}

func TestFiguresMatchPythonOnAnyOrigin(t *testing.T) {
	for _, shift := range []float64{0, 1e7} {
		ref, set := loadReference(t, shift)
		if len(ref.Figures) != 8 {
			t.Fatalf("the reference has %d figures", len(ref.Figures))
		}
		expect(t, set, ref.Figures)
	}
}

func TestUndefinedFiguresSayWhy(t *testing.T) {
	for _, c := range []struct {
		rows         []string
		figure, want string
	}{
		{[]string{"", ""}, "icc", noPairs},
		{[]string{"1", "2"}, "interval", noPairs},
		{[]string{"1", "2"}, "noise", noPairs},
		{[]string{".1 .1 .1", ".1 .1"}, "nominal", noVariation},
		{[]string{".1 .1 .1", ".1 .1", "7"}, "ordinal", noVariation},
		{[]string{"7", ".1 .1 .1", ".1 .1"}, "interval", noVariation},
		{[]string{".1 .1 .1", ".1 .1"}, "icc", noVariation},
		{[]string{".1 .2 .7"}, "icc", "only one item is rated"},
		{[]string{"1 2", "2 4"}, "share", noGroups},
		{[]string{"1 . 2", "2 . 4"}, "share", noRepeats},
		{[]string{".1 .1 .1", ".7 .7 .7"}, "share", "annotators never disagree"},
	} {
		if got := figures(parse(t, c.rows...))[c.figure]; got.Defined() || got.Reason != c.want {
			t.Errorf("%s of %q = %+v, want %q", c.figure, c.rows, got, c.want)
		}
	}
}

// Items vary by 1, and their ratings by 1 more, so alpha and ICC are 1/2.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials = 60
	truth := map[string]float64{"interval": 0.5, "icc": 0.5, "noise": 1, "ceiling": math.Sqrt(0.8), "share": 0}
	rng := rand.New(rand.NewPCG(1, 1))
	covered := map[string]int{}
	for range trials {
		items := make([]data.Item, 80)
		for i := range items {
			mean := rng.NormFloat64()
			for j := range 4 {
				items[i].Ratings = append(items[i].Ratings, data.Rating{Score: mean + rng.NormFloat64(), Group: fmt.Sprint(j % 2)})
			}
		}
		for name, f := range figures(setOf(t, items)) {
			if f.Low <= truth[name] && truth[name] <= f.High && f.High-f.Low < 0.5 {
				covered[name]++
			}
		}
	}
	for name := range truth {
		if covered[name] < trials*85/100 {
			t.Errorf("%s: %d of %d intervals hold the truth", name, covered[name], trials)
		}
	}
}

func TestGroupShareFindsTheSimulatedShare(t *testing.T) {
	p := simulate.Causes(simulate.Config{Items: 12000, Dim: 1})
	var between, total float64
	for _, truth := range p.Truth {
		between += truth.Between * truth.Between
		total += truth.Disagreement * truth.Disagreement
	}
	// Sixteen ratings do not weigh four groups quite equally, which costs 1/16.
	want := between * 15 / 16 / (total - between/16)
	set := setOf(t, p.Items)
	if got := figures(set)["fixed"]; math.Abs(got.Value-want) > 0.01 || !got.HasInterval() {
		t.Errorf("share = %+v, want %.3f", got, want)
	}
}

func TestOutliersAreThosePlanted(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	items := make([]data.Item, 600)
	for i := range items {
		mean := rng.NormFloat64()
		for _, a := range rng.Perm(100)[:12] {
			y := mean + 0.1*float64(a%5) + 0.5*rng.NormFloat64()
			y = append([]float64{y + 1.5, y - 1.5, 3 * y, 0}, y)[min(a, 4)]
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprint(a)})
		}
	}
	set := setOf(t, items)
	outliers, _ := FarAnnotators(set)
	got := map[string]string{}
	for _, o := range outliers {
		got[o.Annotator] = o.Why
	}
	if want := map[string]string{"0": "high", "1": "low", "2": "erratic", "3": "constant"}; !reflect.DeepEqual(got, want) {
		t.Errorf("outliers = %v, want %v", got, want)
	}
	if outliers, reason := FarAnnotators(setOf(t, simulate.Causes(simulate.Config{}).Items)); len(outliers) > 0 || reason != "" {
		t.Errorf("among like annotators: %+v, %q", outliers, reason)
	}
	if _, reason := FarAnnotators(parse(t, "1 2", "2 3")); reason == "" {
		t.Error("two annotators were compared")
	}
}

func TestDisputedWeighsTheNumberOfRatings(t *testing.T) {
	set := parse(t, "3 3 3", "1 5", "1 5 1 5 1 5 1 5 1 5", "2 3 3", "4", "5 1")
	if got := Disputed(set, 1, 3); !slices.Equal(got, []int{2, 1, 5}) {
		t.Errorf("disputed = %v", got)
	}
	if got := Disputed(set, 1, 10); len(got) != 4 {
		t.Errorf("disputed = %v, want only the four with differing ratings", got)
	}
}

func BenchmarkMillionItems(b *testing.B) {
	set := setOf(b, simulate.Causes(simulate.Config{Items: 1_000_000, Dim: 1, Ratings: 6}).Items)
	b.Run("figures", func(b *testing.B) {
		for b.Loop() {
			figures(set)
			FarAnnotators(set)
		}
	})
	b.Run("gaps", func(b *testing.B) {
		for b.Loop() {
			if _, err := Gaps(b.Context(), set); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestLabellersMarkOnlyThoseWhoIgnoreTheItem(t *testing.T) {
	for seed := range uint64(20) {
		random, text := rand.New(rand.NewPCG(seed, 2)), "id,annotator,score\n"
		for i := range 100 {
			truth := random.IntN(3)
			for a := range 10 {
				label := truth
				if a == 0 {
					label = 0
				} else if a == 1 || random.IntN(5) == 0 {
					label = random.IntN(3)
				}
				text += fmt.Sprintf("%d,w%d,label%d\n", i, a, label)
			}
		}
		set, err := data.Load(t.Context(), []string{"-"}, data.Options{NoEmbeddings: true, Nominal: true, Stdin: strings.NewReader(text)})
		if err != nil {
			t.Fatal(err)
		}
		for a, p := range Labellers(set) {
			if a == 0 && p.Mark != "constant" || a == 1 && math.Abs(p.Kappa) > 4*p.KappaError || a > 1 && p.Mark != "" {
				t.Errorf("seed %d, annotator %d: %+v", seed, a, p)
			}
		}
	}
}

func TestAPreferenceForTheFirstSideIsCovered(t *testing.T) {
	const runs = 100
	for _, bias := range []float64{0, 0.15} {
		random, covered := rand.New(rand.NewPCG(3, 4)), 0
		for range runs {
			var votes []data.Vote
			for a := range 12 {
				leaning := 0.5 + bias + 0.4*(random.Float64()-0.5)
				for pair := range 40 {
					first := random.IntN(2)
					votes = append(votes, data.Vote{A: 2*pair + first, B: 2*pair + 1 - first, Share: stats.Indicator(random.Float64() < leaning), Annotator: fmt.Sprint(a)})
				}
			}
			set, _ := data.New(make([]data.Item, 80), votes...)
			if _, f := VoteShares(set); f.Low <= 0.5+bias && 0.5+bias <= f.High {
				covered++
			}
		}
		if t.Logf("with a bias of %g, %d of %d intervals cover", bias, covered, runs); covered < 88 {
			t.Fail()
		}
	}
}
