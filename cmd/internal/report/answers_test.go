package report

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// posts is simulated in the shape of hs_brexit: six people in two panels say of every post
// whether it is hateful. All agree on the "vile" ones, and only one panel minds "creed".
var posts = sync.OnceValues(func() (simulate.Panel, *model.Model) {
	random, items := rand.New(rand.NewPCG(1, 1)), make([]data.Item, 500)
	for i := range items {
		words := seq.Of(6, func(int) string { return fmt.Sprint("w", random.IntN(60)) })
		kind := []string{"vile", "creed", "calm"}[min(random.IntN(10), 2)]
		words[0] = kind
		noise := func() float64 { return 0.2 * random.NormFloat64() }
		items[i] = data.Item{Response: strings.Join(words, " "), Embedding: []float32{float32(stats.Indicator(kind == "vile") + noise()), float32(stats.Indicator(kind == "creed") + noise()), float32(noise())}}
		for a := range 6 {
			hateful := kind == "vile" || kind == "creed" && a >= 3 && i%4 > 0
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: stats.Indicator(hateful != (random.IntN(40) == 0)), Annotator: fmt.Sprint("ann", a), Group: fmt.Sprint("panel ", a/3)})
		}
	}
	p := simulate.Panel{Items: items}
	return p, fit(p, train.Options{Epochs: 20})
})

func postsReport(t *testing.T, opts Options) *Report {
	p, m := posts()
	return once(t, fmt.Sprint(opts), func() *Report { return reportOn(t, m, p, opts) })
}

// answer returns the stressed sentence that a view starts with.
func (t tab) answer(view string) string {
	t.Helper()
	t.view(view)
	t.wantInView("#" + view + " > h2 + .answer")
	return t.text("#" + view + " .answer > :first-child")
}

func testEnds(t *testing.T, b *browser) {
	page := b.show(t, postsReport(t, Options{}), wide)
	wantIn(t, page.answer("people"), "from their viewpoints")
	wantIn(t, page.text("#ends-1 figcaption"), "the 3 annotators at the high end")
	apart := regexp.MustCompile(`^creed .*high end (1\.00 \(n=3\), low end 0\.00|0\.00 \(n=3\), low end 1\.00) \(n=3\)$`)
	quotes := page.texts("#ends-1 li")
	if seq.Count(quotes, apart.MatchString) != 4 || slices.ContainsFunc(quotes, func(q string) bool { return strings.Count(q, "1.00") == 2 || strings.Count(q, "0.00") == 2 }) {
		t.Errorf("the ends differ on %q, want posts on creed, and none that all rated alike", quotes)
	}
	// A named dot would give those three people's ratings away.
	for _, opts := range []Options{{AnnotatorIDs: true}, {MinGroupSize: 6}} {
		if axis := postsReport(t, opts).shown().People.Axes[0]; len(axis.Higher[0])+len(axis.Higher[1]) > 0 {
			t.Errorf("with %+v the ends show %v", opts, axis.Higher)
		}
	}
}

func testWords(t *testing.T, b *browser) {
	r := postsReport(t, Options{})
	rows, page := rowsOf(t, r), b.show(t, r, wide)
	var with, without stats.Moments
	for _, p := range rows {
		map[bool]*stats.Moments{true: &with, false: &without}[strings.HasPrefix(p.Responses[0].Text, "creed")].Add(stats.Indicator(p.Divided), 1)
	}
	want := fmt.Sprintf("Of the %.0f prompts with the term “creed”, %s are divided, against %s of the rest.", with.N, percent(with.Mean), percent(without.Mean))
	if got := page.answer("why"); got != want || with.Mean < 0.5 || !slices.Equal(page.texts("#terms-flags tbody th"), []string{"creed"}) {
		t.Errorf("the answer is %q, with the terms %q; want %q", got, page.texts("#terms-flags tbody th"), want)
	}
	wantIn(t, page.text("#terms-excess h3"), "than the mean rating explains")
}

// rewrites is simulated in the shape of webnlg: three of many people rate each of a prompt's responses from
// 0 to 100. On "fluency" they always disagree much. On "coverage" they mostly agree, but for a few prompts.
var rewrites = sync.OnceValue(func() *Report {
	random, names := rand.New(rand.NewPCG(2, 2)), []string{"coverage", "fluency", "relevance"}
	panels := seq.Of(3, func(int) []data.Item { return make([]data.Item, 320) })
	for i := range panels[0] {
		quality, hard := random.NormFloat64(), stats.Indicator(i/8%5 == 0)
		embedding := []float32{float32(quality + 0.3*random.NormFloat64()), float32(hard + 0.1*random.NormFloat64())}
		for k, noise := range []float64{4 + 18*hard, 17, 8} {
			item := data.Item{PromptID: data.IntID(int64(i / 8)), Prompt: fmt.Sprint("input ", i/8), Response: fmt.Sprint("text ", i), Embedding: embedding}
			for range 3 {
				item.Ratings = append(item.Ratings, data.Rating{Score: max(0, min(100, math.Round(55+15*quality+noise*random.NormFloat64())))})
			}
			panels[k][i] = item
		}
	}
	sets := seq.Map(panels, func(items []data.Item) *data.Set { return must(data.New(items)) })
	set := must(sets[0].WithAttributes(names, sets))
	m := must(train.Fit(context.Background(), set, train.Options{Epochs: 20}))
	return must(New(context.Background(), m, set, Options{MinGroupSize: DefaultMinGroupSize, ScaleEnds: map[string][2]string{"fluency": {"garbled", "fluent"}}}))
})

func testAttributes(t *testing.T, b *browser) {
	r := rewrites()
	page := b.show(t, r, wide)
	wantIn(t, page.text("#verdict h2"), "coverage: ")
	wantIn(t, page.text("#detail .response:first-child table"), "coverage", "fluency", "relevance")
	if got := page.answer("attributes"); !regexp.MustCompile(`^People disagree most on fluency: .* is 1[5-8]\.?\d? \(`).MatchString(got) {
		t.Errorf("the answer is %q, want fluency with a spread near 17", got)
	}
	wantIn(t, page.text("#attributes .answer"), "Krippendorff's alpha", "the lowest of all")
	wantIn(t, page.text("#attribute-correlations svg"), "coverage and fluency")

	// Each attribute has every view, and its files say whose they are.
	page.click("#each-attribute tbody button")
	page.wait(`document.querySelector("#verdict h2")?.textContent.startsWith("fluency: ") && document.querySelector("#detail svg")`)
	wantIn(t, page.text("#detail svg"), "← garbled", "fluent →")
	page.view("picks")
	saved := records(t, page.download(`[data-save="best-of-n.csv"]`, "fluency-best-of-n.csv"))
	for k, want := range r.pages[1].Figures.Picks.Rules[0].BestOf {
		if got := saved[k+1]; got["attribute"] != "fluency" || field(got, "n") != float64(want.N) || field(got, "worth") != want.Rating.Value {
			t.Errorf("the curve has %v, want %+v", got, want)
		}
	}
	wantIn(t, wantPaper(t, page.download(`[data-save="best-of-n.svg"]`, "fluency-best-of-n.svg")), "\nfluency · How good is the best of n?\n")
	evaluate[any](page, `void setTimeout(() => history.go(-2))`)
	page.wait(`document.querySelector("#verdict h2")?.textContent.startsWith("coverage: ")`)

	_, markdown := written(t, r)
	wantIn(t, markdown, "## On which attribute do people disagree most?", "## relevance: Is it calibrated")
}

// survey is simulated in the shape of opinions: each question is put to a few of many countries, and
// a country's shares of its options sum to one. Countries 0 and 1 are twins, and 2 is their opposite.
func survey(shuffled bool) simulate.Panel {
	random := rand.New(rand.NewPCG(3, 3))
	tastes := seq.Of(24, func(int) []float64 { return seq.Of(6, func(int) float64 { return random.NormFloat64() }) })
	floats.Scale(4/floats.Norm(tastes[0], 2), tastes[0])
	tastes[1], tastes[2] = tastes[0], floats.ScaleTo(make([]float64, 6), -1, tastes[0])
	var p simulate.Panel
	for question := range 160 {
		asked, topic := random.Perm(24)[:9], seq.Of(6, func(int) float64 { return random.NormFloat64() })
		yes := seq.Map(asked, func(g int) float64 {
			return stats.NormalCDF(0.2*floats.Dot(tastes[g], topic) + 0.05*random.NormFloat64())
		})
		if shuffled {
			random.Shuffle(len(yes), func(a, b int) { yes[a], yes[b] = yes[b], yes[a] })
		}
		for option := range 2 {
			item := data.Item{PromptID: data.IntID(int64(question)), Embedding: []float32{float32(option), float32(random.NormFloat64())}}
			for k, g := range asked {
				item.Ratings = append(item.Ratings, data.Rating{Score: math.Abs(float64(option) - yes[k]), Group: fmt.Sprintf("c%02d", g)})
			}
			p.Items = append(p.Items, item)
		}
	}
	return p
}

func testAlike(t *testing.T, b *browser) {
	show := func(shuffled bool) tab {
		return b.show(t, once(t, fmt.Sprint(shuffled), func() *Report {
			return reportOn(t, fit(survey(shuffled), quick), survey(shuffled), Options{MinGroupSize: 1})
		}), wide)
	}
	wantIn(t, show(true).answer("groups"), "No two groups are shown to be more alike")

	var squares stats.Moments
	for _, item := range survey(false).Items {
		own := slices.DeleteFunc(item.Ratings, func(r data.Rating) bool { return r.Group != "c00" && r.Group != "c02" })
		if len(own) == 2 {
			gap := own[0].Score - own[1].Score
			squares.Add(gap*gap, 1)
		}
	}
	page := show(false)
	wantIn(t, page.answer("groups"), "c00 and c01 are the most alike: they typically differ by 0.0", "prompts that both rated")
	wantIn(t, page.text("#groups .answer"), "and c02 are furthest apart", "Among 24 groups")
	wantIn(t, page.text("#group-map .stays"), "c00", "c01", "c02")
	page.want(`!document.querySelector("#groups select#distances")`)

	// Shares sum to one, so the mean gap of even the furthest pair is zero.
	page.view("prompts")
	page.choose("group", "c00")
	page.choose("against", "c02")
	want := regexp.MustCompile(fmt.Sprintf(`^c00 and c02 typically differ by %s\d* on a response, over the %.0f prompts .* cancel on average`, fmt.Sprintf("%.4f", math.Sqrt(squares.Mean))[:3], squares.N/2))
	if got := page.text("#comparison"); !want.MatchString(got) || strings.Contains(got, "the same") {
		t.Errorf("the comparison reads %q, want %s", got, want)
	}
}

func testRules(t *testing.T, b *browser) {
	show := func(name string, crowd simulate.Crowd) tab {
		return b.show(t, once(t, name, func() *Report {
			p, _ := simulate.People(simulate.Config{Items: 1200, PerPrompt: 6, Dim: 6, Ratings: 10}, crowd)
			return reportOn(t, fit(p, train.Options{Epochs: 15}), p, Options{NoText: true})
		}), wide)
	}
	page := show("a minority", simulate.Crowd{People: 30, Habits: 1, Camp: 0.2, OneSided: true, Fifths: 2})
	if got := page.answer("picks"); !regexp.MustCompile(`^Use (bridging|quantile=0.1), which goes by`).MatchString(got) {
		t.Errorf("with a minority to serve, the answer is %q", got)
	}
	wantIn(t, page.text("#picks .answer"), "the camp that favours a pick least gains", "the largest camp loses")

	page = show("one mind", simulate.Crowd{People: 30, Habits: 1})
	wantIn(t, page.answer("picks"), "Use mean")
	wantIn(t, page.text("#picks > .blocks"), "the predicted mean rating", "one annotator in ten", "the viewpoint", "makes the same picks")
	wantIn(t, page.text("#best-of-n svg"), "mean = bridging")
}

func testChecks(t *testing.T, b *browser) {
	show := func(name string, shift float64, audit model.Answer) tab {
		return b.show(t, once(t, name, func() *Report {
			return reportOn(t, demoModel(), edited(400, func(i int, item *data.Item) {
				unseen(i, item)
				anonymous(i, item)
				for j := range item.Ratings {
					item.Ratings[j].Score += shift
				}
			}), Options{NoText: true, Audits: []Audit{{[]describe.Section{{Title: "Junk", Sentences: []string{"It was tried."}}}, &model.Verdict{Value: audit, Reason: "Of flattery, 9% wins."}}}})
		}), wide)
	}
	page := show("as trained", 0, model.Yes)
	if got := page.answer("checks"); got != "No miscalibration is found on this data. It passes every check for use as a reward." {
		t.Errorf("the answer is %q", got)
	}
	wantIn(t, page.answer("audits"), "Junk: It was tried.")
	wantIn(t, page.answer("card"), "it predicts")

	page = show("a point too low", 1, model.No)
	wantIn(t, page.answer("checks"), "It is not calibrated", "Do not ship it", "rank junk (corrupted text) low")
	page.want(`/means are too low, by (0\.9|1\.0)\d \(\S+ to \S+\) on average/.test(%s.textContent)`, one("#checks .answer"))
	wantIn(t, page.text("#checks > .blocks, #verdict"), "Does it pick the better response?", "Of flattery, 9% wins.")
	for _, bin := range records(t, page.saved("calibration-mean.csv")) {
		if !(field(bin, "low") < field(bin, "observed") && field(bin, "observed") < field(bin, "high") && field(bin, "low") > field(bin, "predicted")) {
			t.Errorf("a bin is %v, want an interval above its prediction", bin)
		}
	}
	// The mean and the disagreement each keep an epoch, and the last of those is near the lowest held-out loss.
	curve := slices.DeleteFunc(slices.Clone(demoModel().Card().Curve), func(e model.Epoch) bool { return e.Stage != "pooled" || e.Ensemble != 1 })
	losses := seq.Map(curve, func(e model.Epoch) float64 { return *e.HeldOutLoss })
	all := seq.Where(len(curve), func(k int) bool { return curve[k].Kept })
	if len(all) == 0 || len(all) > 3 || losses[slices.Max(all)] > slices.Min(losses)+0.01 {
		t.Fatalf("the epochs at %v were kept of %v", all, losses)
	}
	kept := slices.Max(all)
	wantIn(t, page.text("#learning-pooled svg"), fmt.Sprintf("kept, epoch %d:", curve[kept].Epoch))
}

func testScaleEnds(t *testing.T, b *browser) {
	p := edited(40, anonymous)
	words := &model.Reading{ScoreMap: map[string]float64{"Awful": 1, "Fair": 3, "Great": 5}}
	for want, c := range map[string]struct {
		train train.Options
		ends  map[string][2]string
	}{
		"12345← lowerhigher →": {}, "12345← betterworse →": {train: train.Options{LowerIsBetter: true}},
		"← AwfulGreat →": {train: train.Options{Reading: words}}, "← kindhateful →": {train.Options{Reading: words}, map[string][2]string{"": {"kind", "hateful"}}},
	} {
		c.train.Epochs = 1
		page := b.show(t, once(t, want, func() *Report { return reportOn(t, fit(p, c.train), p, Options{ScaleEnds: c.ends}) }), wide)
		wantIn(t, page.text("#detail .response:first-child svg"), want)
		evaluate[any](page, `dispatchEvent(new Event("beforeprint"))`)
		if judged := regexp.MustCompile(`(?i)[^;] (higher|lower) is better|← worse|better →`).FindString(page.text("main")); judged != "" && !c.train.LowerIsBetter {
			t.Errorf("with no direction given, the page says %q", judged)
		}
	}
}

// testTwoWords opens each prompt. Its ratings are another prompt's in half of them, so what is rated and what is predicted differ.
func testTwoWords(t *testing.T, b *browser) {
	r := once(t, "", func() *Report {
		p, m := posts()
		items := slices.Clone(p.Items[:200])
		for i := 0; i < len(items); i += 2 {
			items[i].Ratings = p.Items[i+200].Ratings
		}
		return reportOn(t, m, simulate.Panel{Items: items}, Options{MinGroupSize: 3})
	})
	page, kinds := b.show(t, r, wide), map[[2]bool]int{}
	panels := evaluate[[]string](page, `prompts.map((p) => promptView(p, []).textContent)`)
	page.choose("show", "All")
	saved := records(t, page.saved("prompts.csv"))
	for k, p := range rowsOf(t, r) {
		kinds[[2]bool{p.Divided, p.Contested}]++
		says := func(words string) bool { return strings.Contains(panels[k], words) }
		if says("Not contested") == p.Contested || says("contested (predicted)") != p.Contested || says("Not divided") == p.Divided ||
			saved[k]["divided"] != fmt.Sprint(p.Divided) || saved[k]["contested"] != fmt.Sprint(p.Contested) || p.Divided && *p.Observed < 0.4 {
			t.Errorf("%+v opens as %q, and is saved as %v", p, panels[k], saved[k])
		}
		if gap := p.Gap.Means; gap == [2]number{0, 1} && (says("within") || !says("rated it 1.00 and")) {
			t.Errorf("above groups at 0.00 and 1.00 stands %q", panels[k])
		}
	}
	if len(kinds) != 4 {
		t.Errorf("the prompts are divided and contested as %v, want all four kinds", kinds)
	}
	page.view("checks")
	opened := evaluate[[]string](page, `[...document.querySelectorAll("#scatter polygon.acts")].map((mark) => (mark.dispatchEvent(new Event("click")), detail.textContent))`)
	if len(opened) < 5 || slices.ContainsFunc(opened, func(text string) bool { return !strings.Contains(text, "Contested: ") }) {
		t.Errorf("the points marked contested open as %q", opened)
	}
}

func testCoverage(t *testing.T, b *browser) {
	p, m := posts()
	page := b.show(t, postsReport(t, Options{}), wide)
	page.view("checks")
	var inside stats.Moments
	for _, row := range rowsOf(t, postsReport(t, Options{})) {
		for _, rating := range p.Items[row.Responses[0].Item].Ratings {
			inside.Add(stats.Indicator(math.Abs(rating.Score-float64(row.Responses[0].Mean)) <= 0.6745*float64(row.Responses[0].Std)), 1)
		}
	}
	half := records(t, page.saved("calibration-intervals.csv"))[4]
	if math.Abs(field(half, "observed")-inside.Mean) > 0.01 || math.Abs(field(half, "adjusted")-inside.Mean) < 0.1 || m.Card().Likelihood != "gaussian" {
		t.Errorf("the 50%% intervals hold %.3f of the ratings, and the chart has %v", inside.Mean, half)
	}
	wantIn(t, page.text("#calibration-intervals svg"), "inside the interval", "adjusted for the scale's steps")
}
