package report

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/bench/simulate"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

func field(record map[string]string, name string) float64 {
	return must(strconv.ParseFloat(record[name], 64))
}

// testComparing works the saved gaps out anew, from the ratings.
func testComparing(t *testing.T, b *browser) {
	p, page := demoPanel(), b.show(t, demoReport(), wide)
	page.choose("group", "cedar")
	for against, is := range map[string]func(group string) bool{
		"the rest": func(group string) bool { return group != "cedar" }, "birch": func(group string) bool { return group == "birch" },
	} {
		var means, variances [2][]float64
		var n [2]float64
		for _, item := range p.Items {
			var sides [2][]float64
			for _, r := range item.Ratings {
				if r.Group == "cedar" {
					sides[0] = append(sides[0], r.Score)
				} else if is(r.Group) {
					sides[1] = append(sides[1], r.Score)
				}
			}
			for k, side := range sides {
				means[k], variances[k], n[k] = append(means[k], stat.Mean(side, nil)), append(variances[k], stat.Variance(side, nil)), float64(len(side))
			}
		}
		offset, student := stat.Mean(means[0], nil)-stat.Mean(means[1], nil), distuv.StudentsT{Sigma: 1, Nu: n[0] + n[1] - 2}
		errorOf := func(i int) float64 {
			return math.Sqrt(max(variances[0][i], stat.Mean(variances[0], nil))/n[0] + max(variances[1][i], stat.Mean(variances[1], nil))/n[1])
		}
		adjusted := stats.FalseDiscoveries(seq.Of(len(p.Items), func(i int) float64 { return 2 * student.Survival(math.Abs(means[0][i]-means[1][i]-offset)/errorOf(i)) }))
		critical := student.Quantile(1 - 0.025*float64(seq.Count(adjusted, func(q float64) bool { return q <= 0.05 }))/float64(len(p.Items)))
		page.choose("against", against)
		saved, last, marked := records(t, page.saved("prompts.csv")), math.Inf(1), map[bool]int{}
		for _, record := range saved {
			i := slices.IndexFunc(p.Items, func(item data.Item) bool { return item.ID.String() == record["id"] })
			beyond, margin := means[0][i]-means[1][i]-offset, critical*errorOf(i)
			if max(math.Abs(field(record, "offset")-offset), math.Abs(field(record, "beyond_low")-beyond+margin), math.Abs(field(record, "beyond_high")-beyond-margin)) > 0.01 ||
				math.Abs(beyond) > last+0.005 || record["against"] != against {
				t.Fatalf("after a gap of %.3f comes %v; want %.3f ± %.3f beyond %.3f", last, record, beyond, margin, offset)
			}
			if last = math.Abs(beyond); record["beyond_chance"] == "true" {
				marked[p.Truth[i].Kind == simulate.Split]++
			}
		}
		if len(saved) != 320 || marked[true] < 12 || marked[false] > 3 {
			t.Errorf("against %s, of %d prompts %d are marked that split groups, and %d others", against, len(saved), marked[true], marked[false])
		}
		wantIn(t, page.text("#comparison"), fmt.Sprintf("On %d of 320 prompts", marked[true]+marked[false]))
		wantIn(t, page.text("tr.open"), saved[0]["prompt"], saved[0]["response"], "✱")
	}
	page.choose("where", "lower")
	if gaps := page.texts("td.beyond .meter"); slices.ContainsFunc(gaps, func(gap string) bool { return !strings.HasPrefix(gap, "−") }) {
		t.Errorf("where it rates lower, the gaps are %q", gaps)
	}
}

// testComparingByChance gives groups that differ by a constant alone, or not at all.
func testComparingByChance(t *testing.T, b *browser) {
	for name, rate := range map[string]func(random *rand.Rand, mean float64, group string) float64{
		"yes or no": func(random *rand.Rand, mean float64, _ string) float64 {
			return math.Floor(random.Float64() + mean*mean)
		},
		"an offset": func(random *rand.Rand, mean float64, group string) float64 {
			return math.Round(3*mean + (0.4+mean)*random.NormFloat64() + float64(strings.Count(group, "alder")))
		},
	} {
		page := b.show(t, once(t, name, func() *Report {
			random := rand.New(rand.NewPCG(3, 4))
			return reportOn(t, demoModel(), edited(320, func(i int, item *data.Item) {
				anonymous(i, item)
				for j, mean := 0, random.Float64(); j < len(item.Ratings); j++ {
					item.Ratings[j].Score = rate(random, mean, item.Ratings[j].Group)
				}
			}), Options{NoText: true})
		}), wide)
		alarms := 0
		for k, group := range demoPanel().Groups {
			page.choose("group", group)
			for _, against := range append([]string{"the rest"}, demoPanel().Groups[:k]...) {
				if page.choose("against", against); !strings.Contains(page.text("#comparison"), "No prompt stands out from chance") {
					alarms++
				} else if intervals := page.texts("td.beyond small"); len(intervals) == 0 || slices.ContainsFunc(intervals, func(text string) bool { return strings.Count(text, "+") == 2 || strings.Count(text, "−") == 2 }) {
					t.Errorf("no prompt stands out, above the intervals %q", intervals)
				}
			}
		}
		if alarms > 1 {
			t.Errorf("%s: %d of 10 comparisons find a prompt", name, alarms)
		}
		if page.choose("against", "alder"); name == "an offset" {
			page.want(`/On average maple is (0\.[89]|1\.[01])\d lower/.test(%s.textContent)`, one("#comparison"))
		}
	}
}

// testGroupMap has 40 groups with one value each, as a survey of countries does. Two of them never meet.
func testGroupMap(t *testing.T, b *browser) {
	r := once(t, "", func() *Report {
		p := simulate.Cultures(simulate.Config{Items: 80, Dim: 4, Ratings: 1}, simulate.Society{Groups: 40})
		for i := range p.Items {
			p.Items[i].Ratings = slices.Delete(seq.Of(40, func(g int) data.Rating { return data.Rating{Score: p.Truth[i].GroupMeans[g], Group: p.Groups[g]} }), i%2, i%2+1)
		}
		return reportOn(t, fit(p, quick), p, Options{MinGroupSize: 1})
	})
	page := b.show(t, r, narrow)
	page.click("tr.row button")
	page.click("#detail button.link")
	page.want(`%s.querySelectorAll("polygon").length === 41`, one("#detail svg"))
	page.view("groups")
	const names = "#group-map .stays > text:nth-of-type(n+4)"
	wantIn(t, page.text("#group-map"), "16 of the 40", "alike ← → far apart")

	pairs := r.shown().Distances.Pairs
	nearest := pairs[slices.IndexFunc(pairs, func(p *groupPair) bool { return slices.Contains(p.Groups[:], 7) })].Groups
	page.choose("like", "g007")
	if got := page.texts(names); len(got) != 16 || got[0] != "g007" || got[1] != r.shown().Groups[nearest[0]+nearest[1]-7].Name {
		t.Errorf("the groups like g007 are %q", got)
	}

	page.click(".picker summary")
	page.click(".picker button")
	for _, name := range []string{"g000", "g001", "g002"} {
		page.click(`.picker [value="` + name + `"]`)
	}
	// Two cells and the key have the cross.
	page.want(`document.querySelectorAll("#group-map .told").length === 4 && document.querySelectorAll("#group-map path").length === 3`)
	wantIn(t, page.text("#group-map svg"), "too few")

	evaluate[any](page, `document.querySelectorAll(".picker input:not(:checked)").forEach((box) => { box.checked = true; })`)
	page.click(`.picker [value="g002"]`)
	page.want(`%s.getBoundingClientRect().width > 13.5`, one("#group-map .told"))
	page.want(fitsTheScreen)
	page.want(`((box) => { box.scrollLeft = 200; return %s.getBoundingClientRect().left >= box.getBoundingClientRect().left - 2 && box.scrollLeft > 199; })(%s)`,
		one("#group-map .stays"), one("#group-map .chart"))

	page.choose("like", "g007")
	page.click("#group-map .told")
	wantIn(t, page.text("#comparison"), "g007", "uncertainty cannot be told")
	page.choose("group", "g000")
	page.choose("against", "g001")
	wantIn(t, page.text("#comparison"), "responses show the ratings of both")
}

// testOneAnswer shows models data that their cards would rule otherwise on.
func testOneAnswer(t *testing.T, b *browser) {
	erratic := func(group string) simulate.Panel {
		return edited(400, func(i int, item *data.Item) {
			anonymous(i, item)
			item.Embedding[0] += 1e-3 * float32(len(group)+int(group[0]-'a'))
			for j, r := range item.Ratings {
				if r.Group == group {
					item.Ratings[j].Score = float64(1 + 4*((i+j)%2))
				}
			}
		})
	}
	page := b.show(t, once(t, "worst", func() *Report {
		m := fit(erratic("alder"), quick)
		if worst := m.Card().HeldOut.Groups.WorstServed; worst != "alder" {
			t.Fatalf("the card's worst served is %q", worst)
		}
		return reportOn(t, m, erratic("maple"), Options{NoText: true})
	}), wide)
	page.view("groups")
	answers := evaluate[[]string](page, `[...document.querySelectorAll("figcaption strong, tr")].map((node) => node.textContent).filter((text) => /predicted least well/.test(text))`)
	if len(answers) == 0 || slices.ContainsFunc(answers, func(answer string) bool { return !strings.Contains(answer, "maple") }) {
		t.Errorf("the page says %q, want maple throughout", answers)
	}

	// With no group shown the list has only predictions to go by. Dealt at random, the groups do not bear those out.
	for _, dealt := range []bool{false, true} {
		page := b.show(t, once(t, fmt.Sprint(dealt), func() *Report {
			random := rand.New(rand.NewPCG(5, 6))
			p := edited(1280, func(i int, item *data.Item) {
				unseen(i, item)
				anonymous(i, item)
				if dealt {
					random.Shuffle(len(item.Ratings), func(a, b int) {
						item.Ratings[a].Score, item.Ratings[b].Score = item.Ratings[b].Score, item.Ratings[a].Score
					})
				}
			})
			p.Items = seq.Pick(p.Items, seq.Where(1280, func(i int) bool { return demoPanel().Truth[i].Kind == simulate.Split || i%8 == 0 }))
			return reportOn(t, demoModel(), p, Options{MinGroupSize: 6, NoText: true})
		}), wide)
		key, says := page.text("#key"), "knows something of where groups differ"
		page.choose("group", "cedar")
		ranked := len(page.texts("tr.row")) > 0
		if verdict := strings.Contains(page.text("#verdict"), says); verdict == dealt || verdict != strings.Contains(key, says) || verdict != ranked {
			t.Errorf("the verdict says %q, the key %q, and a comparison %q", page.text("#verdict"), key, page.text("#comparison"))
		}
	}
}

func testPeople(t *testing.T, b *browser) {
	r := societyReport()
	page := b.show(t, r, wide)
	wantIn(t, page.text("#detail svg"), "camp 1: predicted", "camp 2: predicted")
	page.want(`/camp 1: \d+ of \d+ rated/.test(%s.textContent)`, one("#detail"))
	page.view("people")
	wantIn(t, page.text("#people"), "2 camps, of 45 and 15", "creed: ", "email cannot be tested")
	wantIn(t, page.text("#variance svg"), "viewpoint: "+describe.Percent(r.shown().People.Shares.Viewpoint), "offset", "unexplained")
	wantIn(t, page.text("#trait-shares svg"), "✱ creed")
	wantIn(t, page.text("#annotators svg"), "camp 1 (45)", "camp 2 (15)", "axis 1")
	if dots := records(t, page.saved("annotators.csv")); len(dots) != 60 || len(dots[0]) != 4 {
		t.Errorf("the CSV has %d dots such as %v, want 60 with a place, a camp and a note", len(dots), dots[0])
	}
	for trait, says := range map[string]string{"creed": "goes with axis 1", "hand": "may be chance", "age": "or more (15)"} {
		page.choose("colour", trait)
		wantIn(t, page.text("#annotators"), says)
		for _, mark := range records(t, page.saved("annotators.csv")) {
			if field(mark, "people") < DefaultMinGroupSize || mark["trait"] != trait || strings.HasPrefix(mark["level"], "=") {
				t.Errorf("the CSV has %v", mark)
			}
		}
	}
	page.click("#ends-1 li button")
	wantIn(t, page.text("#detail .response:first-child"), "that you chose", smallSociety().panel.Items[r.shown().People.Axes[0].Higher[1][0].Row].ID.String())
}

func testWhy(t *testing.T, b *browser) {
	r, items := demoReport(), demoPanel().Items
	rows, page := rowsOf(t, r), b.show(t, r, wide)
	lead := rows[0].Gap.Item
	neighbour := items[int(r.shown().Neighbours[lead][0][0])]
	wantIn(t, page.text("#detail .response:first-child .quotes"), neighbour.Response, "20 ratings: mean")
	page.click("#detail .quotes button")
	wantIn(t, page.text("#detail h3, #detail .response:first-child"), neighbour.Prompt, neighbour.ID.String())

	page.view("why")
	terms := page.texts("#terms-gaps tbody button")
	k := slices.IndexFunc(terms, func(term string) bool { return len(term) > 6 && !strings.Contains(term, " ") })
	page.click(fmt.Sprintf("#terms-gaps tbody tr:nth-child(%d) button", k+1))
	page.wantList(rows, func(p promptRow) bool {
		return slices.ContainsFunc(p.Responses, func(r responseRow) bool { return strings.Contains(strings.ToLower(p.Text+" "+r.Text), terms[k]) })
	})
	page.view("why")
	page.click("#topics-flags tbody button")
	wantIn(t, page.text("#found"), fmt.Sprintf("of %d prompts", r.shown().Themes[3].Themes[0].Prompts))
}

// wantPaper checks that a saved chart stands by itself, and returns its text.
func wantPaper(tb testing.TB, content string) (text string) {
	tb.Helper()
	elements := map[string]int{}
	for decoder := xml.NewDecoder(strings.NewReader(content)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			tb.Fatalf("%v in %.300q", err, content)
		}
		switch token := token.(type) {
		case xml.CharData:
			text += string(token) + "\n"
		case xml.StartElement:
			elements[token.Name.Local]++
			for _, a := range token.Attr {
				if strings.Contains(a.Value, "var(") || strings.Contains(a.Value, "NaN") || a.Value == "" || token.Name.Space != "http://www.w3.org/2000/svg" {
					tb.Errorf("<%s> has %s=%q", token.Name.Local, a.Name.Local, a.Value)
				}
			}
		}
	}
	if elements["title"] != 1 || elements["text"] < 5 || !strings.Contains(content, `fill="#1b1e23"`) {
		tb.Errorf("a chart has the elements %v, or no dark ink: %.300q", elements, content)
	}
	return text
}

// testSaving saves one chart of each kind in the dark theme, which paper must not take over.
func testSaving(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	evaluate[any](page, `document.documentElement.classList.add("dark")`)
	wantIn(t, wantPaper(t, page.saved("prompts.svg")), "disagreement")
	for view, c := range map[string]struct {
		name, says string
		records    int
	}{
		"prompts": {"ratings", "share of the ratings", 10}, "people": {"variance", "viewpoint", 4}, "groups": {"group-map", "far apart", 6},
		"why": {"terms-gaps", "gap between", 20}, "checks": {"scatter", "contested (predicted)", 1280},
	} {
		page.view(view)
		wantIn(t, wantPaper(t, page.saved(c.name+".svg")), c.says)
		if n := len(records(t, page.saved(c.name+".csv"))); n < c.records {
			t.Errorf("%s.csv has %d rows, want %d or more", c.name, n, c.records)
		}
	}
	// The others go the same way but for the download, which takes the time.
	evaluate[any](page, `dispatchEvent(new Event("beforeprint"))`)
	page.want(`[...document.querySelectorAll(".chart")].every((node) => node.closest("figure, article").querySelectorAll(".save:not([hidden]) button").length === 2)`)
	for name, content := range evaluate[map[string]string](page, `((files) => {
		download = (name, type, parts) => { files[name] = parts.join(""); };
		document.querySelectorAll(".save:not([hidden]) button").forEach((button) => button.click());
		return files;
	})({})`) {
		if strings.HasSuffix(name, ".svg") {
			wantPaper(t, content)
		} else if len(records(t, content)) == 0 {
			t.Errorf("%s is empty", name)
		}
	}
}
