package explain

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTokens(t *testing.T) {
	for text, want := range map[string]string{
		"Don’t stop, 'ＯＫ'? well-known":   "don't|stop|||ok||well|known|",
		"我爱Go语言。ラーメン":                    "我|爱|go|语|言||ラ|ー|メ|ン|",
		"ที่นี่ ok👍":                     "ที่|นี่|ok|👍|",
		"नमस्ते दुनिया\nCafe\u0301 \xff": "नमस्ते|दुनिया||café||",
	} {
		var tokens []string
		eachToken(text, func(token string) { tokens = append(tokens, token) })
		if got := strings.Join(tokens, "|"); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

// A script has filler for texts, and three terms to plant: one that adds noise,
// one that parts two groups, and one that only moves the mean.
type script struct {
	filler  []string
	space   string
	planted [3]string
}

var scripts = []script{
	{strings.Fields("the a of and to in it is was for on are as with they at be this have from or one had by but not what all"), " ", [3]string{"zorblax", "quiet part", "lovely"}},
	{strings.Split("的一是不了人我在有他这中大来上国个到说们为子和你地出道也时年", ""), "", [3]string{"争议词", "豆腐脑", "好吃"}},
	{strings.Split("กขคงจฉชซดตถทธนบปผพฟ", ""), "", [3]string{"เสื้อ", "รัฐ", "อวย"}},
}

// items has 40 people in two groups, on a scale of 1 to 7. An item's embedding tells its kind.
func (s script) items(seed uint64, n int) []data.Item {
	rng := rand.New(rand.NewPCG(seed, 1))
	items := make([]data.Item, n)
	for i := range items {
		words, kind, mean := make([]string, 10), min(rng.IntN(16), 3), 0.8*rng.NormFloat64()
		for k := range words {
			words[k] = s.filler[rng.IntN(len(s.filler))]
		}
		if kind < 3 {
			words[rng.IntN(len(words))] = s.planted[kind]
		}
		item := &items[i]
		item.Response, item.Embedding = strings.Join(words, s.space), make([]float32, 4)
		for d := range item.Embedding {
			item.Embedding[d] = float32(0.05 * rng.NormFloat64())
		}
		item.Embedding[kind]++
		for _, a := range rng.Perm(40)[:10] {
			y := 4 + mean + 0.1*float64(a%7) + 0.7*rng.NormFloat64() + []float64{1.2 * rng.NormFloat64(), float64(a%2) - 0.5, 2, 0}[kind]
			item.Ratings = append(item.Ratings, data.Rating{Score: max(1, min(7, math.Round(y))), Annotator: fmt.Sprint(a), Group: []string{"even", "odd"}[a%2]})
		}
	}
	return items
}

var trained = sync.OnceValue(func() *model.Model {
	return must(train.Fit(context.Background(), must(data.New(scripts[0].items(9, 600))), train.Options{Epochs: 20, NoGroups: true, NoAnnotators: true}))
})

func glossary(t *testing.T, items []data.Item, leastPeople int) *Glossary {
	return must(NewGlossary(t.Context(), trained(), must(data.New(items)), Options{MinGroupSize: leastPeople}))
}

func discoveries(findings []Finding, err error) (found []string) {
	for _, f := range must(findings, err) {
		if f.Found() {
			found = append(found, fmt.Sprint(f.Term, "/", f.Kind, "/", f.Highest))
		}
	}
	return found
}

// The model still expects disagreement where "zorblax" stands, and its flags lean on that.
func TestAPredictionIsNoFindingAboutRatings(t *testing.T) {
	items, rng := scripts[0].items(7, 600), rand.New(rand.NewPCG(7, 7))
	rng.Shuffle(len(items), func(a, b int) { items[a].Ratings, items[b].Ratings = items[b].Ratings, items[a].Ratings })
	if found := discoveries(glossary(t, items, 5).Terms(t.Context())); found != nil {
		t.Errorf("with shuffled ratings, found %q", found)
	}
	for i := range items {
		items[i].Ratings = nil
	}
	findings := must(glossary(t, items, 5).Terms(t.Context()))
	if f := findings[slices.IndexFunc(findings, Finding.Plain)]; f.Term != "zorblax" || f.Kind != KindContested || f.Basis != model.Predicted || !f.Found() {
		t.Errorf("without ratings, the first plain finding is %q, of the kind %s, %s", f.Term, f.Kind, f.Basis)
	}
}

// Every item has the same ratings but for a sliver, which a test sees and nobody would.
func TestASliverIsNoFinding(t *testing.T) {
	items := scripts[0].items(8, 600)
	for i, item := range items {
		sliver := 0.004 * stats.Indicator(strings.Contains(item.Response, "zorblax"))
		items[i].Ratings = []data.Rating{{Score: 3 - sliver}, {Score: 4}, {Score: 5 + sliver}}
	}
	for _, f := range must(glossary(t, items, 5).Topics(t.Context(), 4)) {
		if f.Found() && !f.Plain() {
			t.Errorf("%q stands out with an effect of %g", f.Term, f.Effect)
		}
	}
}

func TestTopicsOfOneNameCanBeToldApart(t *testing.T) {
	items := scripts[0].items(4, 600)
	for i := range items { // the words now tell only whether an item is of the commonest kind
		items[i].Response = map[bool]string{true: "usual", false: "rare"}[largest(items[i].Embedding) == 3]
	}
	var names []string
	for _, f := range must(glossary(t, items, 5).Topics(t.Context(), 4)) {
		if f.Plain() {
			names = append(names, f.Term)
		}
	}
	if slices.Sort(names); len(slices.Compact(names)) != 4 || strings.Count(fmt.Sprint(names), "rare") != 3 {
		t.Errorf("the topics are called %q", names)
	}
}

func TestPlantedTermsAreFoundInAnyScript(t *testing.T) {
	for _, s := range scripts {
		found := discoveries(glossary(t, s.items(1, 600), 5).Terms(t.Context()))
		has := func(start string) bool {
			return slices.ContainsFunc(found, func(f string) bool { return strings.HasPrefix(f, start) })
		}
		parting, _, _ := strings.Cut(s.planted[1], " ")
		if len(found) > 6 || !has(s.planted[0]+"/divided/") || !has(s.planted[0]+"/disagreement/") || !has(parting+"/groups/odd") || has(s.planted[2]) {
			t.Errorf("found %q", found)
		}
	}
	if found := discoveries(glossary(t, scripts[0].items(1, 600), 21).Terms(t.Context())); strings.Contains(fmt.Sprint(found), "odd") {
		t.Errorf("a group of 20 is named in %q", found)
	}
}

func TestShuffledTextYieldsNothing(t *testing.T) {
	items, rng, mistaken := scripts[0].items(2, 400), rand.New(rand.NewPCG(2, 2)), 0
	for range 40 {
		rng.Shuffle(len(items), func(a, b int) { items[a].Response, items[b].Response = items[b].Response, items[a].Response })
		mistaken += min(1, len(discoveries(glossary(t, items, 5).Terms(t.Context()))))
	}
	if mistaken > 2 {
		t.Errorf("%d of 40 shuffles yield a term", mistaken)
	}
}

func TestAPromptCountsOnce(t *testing.T) {
	items := scripts[0].items(3, 600)
	for i := range items {
		if strings.Contains(items[i].Response, "zorblax") {
			items[i].PromptID = data.IntID(int64(-1 - i%3))
		}
	}
	if found := fmt.Sprint(discoveries(glossary(t, items, 5).Terms(t.Context()))); strings.Contains(found, "zorblax") || !strings.Contains(found, "quiet") {
		t.Errorf("found %s", found)
	}
}

func TestTopicsAreNamedByTheirTerms(t *testing.T) {
	found := discoveries(glossary(t, scripts[0].items(4, 600), 5).Topics(t.Context(), 4))
	if all := fmt.Sprint(found); !strings.Contains(all, "zorblax/disagreement") || !strings.Contains(all, "quiet, part/groups/odd") || strings.Contains(all, "lovely") {
		t.Errorf("found %q", found)
	}
}

// One dimension is a thousand times as wide as the rest, and says nothing.
func TestNeighboursAreOfOneKind(t *testing.T) {
	items, rng := scripts[0].items(5, 2*blockRows+50), rand.New(rand.NewPCG(5, 5))
	var rows []int
	for i := range items {
		if items[i].Embedding = append(items[i].Embedding, float32(1000*rng.NormFloat64())); i%3 > 0 {
			rows = append(rows, i)
		}
	}
	set := must(data.New(items))
	for q, nearest := range must(Nearest(t.Context(), set, set, rows, 3, func(query, row int) bool { return query == row })) {
		for k, n := range nearest {
			if len(nearest) != 3 || n.Row == q || n.Row%3 == 0 || n.Similarity > nearest[max(0, k-1)].Similarity ||
				largest(items[q].Embedding[:4]) != largest(items[n.Row].Embedding[:4]) {
				t.Fatalf("item %d has the neighbours %v", q, nearest)
			}
		}
	}
}

func TestSpreadsAddUpAndNameTheCause(t *testing.T) {
	items := scripts[0].items(6, 1200)
	set := must(data.New(items))
	forecasts := slices.Repeat([]Forecast{{groups: math.NaN(), viewpoints: math.NaN()}}, len(items))
	var groups, rest, counts [4]float64
	for i, s := range must(Spreads(t.Context(), set, forecasts)) {
		if sum := s.Implied + s.Offsets + orZero(s.Viewpoints) + orZero(s.Groups) + s.Rest; !(math.Abs(sum-s.Variance) < 1e-9) {
			t.Fatalf("item %d: %+v", i, s)
		}
		kind := largest(items[i].Embedding)
		groups[kind], rest[kind], counts[kind] = groups[kind]+orZero(s.Groups), rest[kind]+s.Rest, counts[kind]+1
	}
	if rest[0]/counts[0] < 0.7 || rest[3]/counts[3] > 0.2 || groups[1]/counts[1] < 3*groups[3]/counts[3] {
		t.Errorf("by kind, groups sum to %.1f and the rest to %.1f, of %v items", groups, rest, counts)
	}
}

func TestViewpointsAreToldFromNoise(t *testing.T) {
	p, _ := simulate.People(simulate.Config{Items: 600, Dim: 1}, simulate.Crowd{People: 60, Habits: 1, Camp: 0.3})
	shares := map[simulate.Kind]*[3]float64{simulate.Divided: {}, simulate.Individual: {}, simulate.Calm: {}}
	for i, s := range must(Spreads(t.Context(), must(p.Set()), slices.Repeat([]Forecast{{groups: math.NaN(), viewpoints: math.NaN()}}, 600))) {
		floats.Add(shares[p.Truth[i].Kind][:], []float64{s.Variance, s.Viewpoints, s.Offsets})
	}
	divided, noisy, calm := shares[simulate.Divided], shares[simulate.Individual], shares[simulate.Calm]
	if divided[1] < 0.4*divided[0] || noisy[1] > 0.15*noisy[0] || calm[2] < 0.3*calm[0] {
		t.Errorf("variance, viewpoints and offsets sum to %.0f if divided, %.0f if noisy and %.0f if calm", *divided, *noisy, *calm)
	}
}
