package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

// pageTests run in each browser, in one process of it.
var pageTests = map[string]func(*testing.T, *browser){
	"list": testList, "address": testAddress, "rows": testRows, "search": testSearch, "in view": testInView,
	"comparing": testComparing, "comparing by chance": testComparingByChance, "group map": testGroupMap, "one answer": testOneAnswer,
	"people": testPeople, "why": testWhy, "attributes": testAttributes, "saving": testSaving, "keyboard": testKeyboard,
	"text": testTextStaysText, "kinds": testEveryKindOfData,
	"ends": testEnds, "words": testWords, "alike": testAlike, "rules": testRules, "checks": testChecks,
	"scale ends": testScaleEnds, "two words": testTwoWords, "coverage": testCoverage,
	"hidden matches": testHiddenMatches, "back": testBack, "links": testLinks, "unfolding": testUnfolding,
	"saved themes": testSavedThemes, "saved comparison": testSavedComparison,
}

func TestPage(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(launchers)) {
		t.Run(name, func(t *testing.T) {
			b := launchers[name](t)
			for _, name := range slices.Sorted(maps.Keys(pageTests)) {
				t.Run(name, func(t *testing.T) { pageTests[name](t, b) })
			}
		})
	}
}

func (b *browser) show(t *testing.T, r *Report, width int) tab {
	t.Helper()
	page, _ := written(t, r)
	return b.open(t, page, width)
}

// once makes a report for the first browser that asks, and keeps it for the others.
func once(t *testing.T, key string, build func() *Report) *Report {
	key = strings.SplitN(t.Name(), "/", 3)[2] + key // less the browser
	r, _ := kept.LoadOrStore(key, sync.OnceValue(build))
	return r.(func() *Report)()
}

var kept sync.Map

const (
	titles        = "td.prompt button > span"
	fitsTheScreen = `document.documentElement.scrollWidth <= document.documentElement.clientWidth`
)

// wantList checks the count and the first page of the list, and returns the whole selection.
func (t tab) wantList(rows []promptRow, keep func(promptRow) bool) []promptRow {
	t.Helper()
	rows = slices.DeleteFunc(slices.Clone(rows), func(p promptRow) bool { return !keep(p) })
	want := seq.Map(rows[:min(12, len(rows))], func(p promptRow) string { return p.Text })
	if got := t.texts(titles); len(rows) == 0 || !slices.Equal(got, want) {
		t.Fatalf("the list has %q, want %q", got, want)
	}
	wantIn(t, t.text("#found"), fmt.Sprintf(" of %d prompt", len(rows)))
	return rows
}

func testList(t *testing.T, b *browser) {
	rows, page := rowsOf(t, demoReport()), b.show(t, demoReport(), wide)
	page.wantInView("#verdict .finding")
	divided := page.wantList(rows, func(p promptRow) bool { return p.Divided })
	page.click("#next")
	wantIn(t, page.texts(titles)[0], divided[12].Text)

	page.choose("cause", "within groups")
	chosen := page.wantList(rows, func(p promptRow) bool { return p.Divided && p.Cause == model.CauseIndividuals })
	saved := records(t, page.saved("prompts.csv"))
	if len(saved) != len(chosen) || saved[0]["prompt_id"] != chosen[0].ID || saved[0]["disagreement"] != fmt.Sprint(chosen[0].Disagreement) {
		t.Errorf("the CSV has %d rows from %v, want %d from %s", len(saved), saved[0], len(chosen), chosen[0].ID)
	}
	page.choose("cause", "Any")

	page.choose("show", "All")
	for _, direction := range []float64{1, -1} {
		page.click("th.disagreement button")
		values := seq.Map(page.texts("td.disagreement"), func(text string) float64 { return direction * must(strconv.ParseFloat(text, 64)) })
		if !slices.IsSorted(values) || values[0] == values[11] {
			t.Errorf("sorted by %v: %v", direction, values)
		}
	}
	page.wantList(rows, func(promptRow) bool { return true })

	page.click("tr.row:nth-child(2) button")
	wantIn(t, page.text("#detail"), rows[1].Text, rows[1].Responses[3].Text, "20 ratings", "alder", "cedar")
	page.press(keyDown)
	wantIn(t, page.text("#detail h3"), rows[2].Text)

	// A point of the scatter opens its prompt, whatever the filters.
	page.search("no such words")
	page.view("checks")
	_, about, _ := strings.Cut(page.texts("#scatter g:last-of-type .acts, #scatter polygon.acts")[0], ": ")
	page.click("#scatter polygon.acts")
	wantIn(t, page.text("#detail h3"), about)

	const ink = `getComputedStyle(document.querySelector("#detail svg")).fill`
	before := evaluate[string](page, ink)
	page.click("#dark")
	page.want("%s !== %q", ink, before)
}

func testAddress(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	seen := func() string {
		return page.text("nav [aria-current], th[aria-sort], tr.row, tr.open, #found, #detail h3") +
			evaluate[string](page, `[...document.querySelectorAll("#filters select, #search")].map((control) => control.value).join()`)
	}
	var steps []string
	for _, step := range []func(){
		func() {},
		func() { page.focus("#search"); page.press("how") },
		func() { page.choose("group", "cedar") },
		func() { page.click("th.prompt button") },
		func() { page.click("#next") },
		func() { page.click("tr.row:nth-child(11) button") },
	} {
		if step(); slices.Contains(steps, seen()) {
			t.Fatalf("step %d changes nothing", len(steps))
		}
		steps = append(steps, seen())
	}
	address := evaluate[string](page, "location.href")
	page.do("browsingContext.reload", object{"wait": "complete"})
	for k, want := range slices.Backward(steps) {
		if got := seen(); got != want {
			t.Fatalf("back at step %d the page shows %q, want %q", k, got, want)
		}
		if k > 0 {
			page.back()
		}
	}
	if page.visit(address); seen() != steps[len(steps)-1] {
		t.Errorf("%s shows %q, want %q", address, seen(), steps[len(steps)-1])
	}
	page.wantInView("tr.open")
	page.visit(page.file + "#view=people&colour=group")
	wantIn(t, page.text("#annotators svg"), "cedar (25)")
	// An address from another report leaves what this one lacks at its default.
	if page.visit(page.file + "#view=gone&show=x&theme=y&group=z&sort=-&page=-3&open=%E0"); !strings.Contains(page.text("#found"), "1–12 of") {
		t.Errorf("a stale address shows %q", page.text("#found"))
	}
}

// conversations begin alike, and some quote with curly marks.
func conversations(t *testing.T) *Report {
	return once(t, "", func() *Report {
		endings := []string{"I don’t know.", "I don't care.", "She said “know thy\nself”.", "Thy self, I know.", "Nothing.", "Nothing at all."}
		return reportOn(t, demoModel(), edited(24, func(i int, item *data.Item) {
			item.Prompt = "USER: " + strings.Repeat("Let us talk about the weather. ", 8) + endings[i/4] + strings.Repeat(" And so on.", 20)
			item.Response = fmt.Sprint("reply ", i)
			anonymous(i, item)
		}), Options{})
	})
}

func testRows(t *testing.T, b *browser) {
	r := conversations(t)
	page := b.show(t, r, narrow)
	page.choose("show", "All")
	for _, width := range []int{narrow, wide} {
		page.resize(width)
		// Nothing of these is clipped, so what differs is seen.
		page.want(`[...document.querySelectorAll(%q)].every((node) => node.scrollHeight <= node.clientHeight + 2 && node.clientHeight < 150)`, titles)
		if shown := page.texts(titles); len(slices.Compact(slices.Sorted(slices.Values(shown)))) != 6 || !strings.HasPrefix(shown[0], "USER: Let us") {
			t.Errorf("the rows read %q", shown)
		}
	}
	page.want(`!document.getElementById("detail").hidden`)
	for k, row := range rowsOf(t, r) {
		widest := slices.MaxFunc(row.Responses, func(a, b responseRow) int { return int(1000 * (cellRange(a) - cellRange(b))) })
		marked := row.Responses[slices.IndexFunc(row.Responses, func(r responseRow) bool { return r.Item == row.Gap.Item })]
		if got := page.texts("td.prompt .reply")[k]; got != "↳ 1 of 4: "+marked.Text || cellRange(widest)-cellRange(marked) > 1e-9 {
			t.Errorf("row %d is marked %q, and its groups are furthest apart on %q", k, got, widest.Text)
		}
		if ties := seq.Count(marked.Cells, func(c ratings) bool { return c.Mean == row.Gap.Means[1] }) - 1; ties > 0 {
			wantIn(t, page.texts("td.gap")[k], fmt.Sprint("+", ties))
		}
		if k == 0 {
			wantIn(t, page.text("#detail .response:first-child"), "The response in the list's row"+marked.Text)
		}
	}
}

func cellRange(r responseRow) number {
	means := seq.Map(r.Cells, func(c ratings) number { return c.Mean })
	return slices.Max(means) - slices.Min(means)
}

func testSearch(t *testing.T, b *browser) {
	page := b.show(t, conversations(t), wide)
	page.choose("show", "All")
	for query, want := range map[string]int{
		"don't": 2, "DON’T": 2, "know thy self": 2, `"know thy self"`: 1, "“know thy self”": 1, `"don't know" weather`: 1, `"thy self, i`: 1, `"know don't"`: 0,
	} {
		if page.search(query); len(page.texts(titles)) != want {
			t.Errorf("a search for %s finds %q, want %d", query, page.texts(titles), want)
		}
	}
}

func testInView(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	evaluate[any](page, `document.getElementById("detail").scrollTop = 500`)
	page.click("tr.row:nth-child(12) button")
	page.wantInView("#detail h3")
	page.wantInView("tr.open")

	page = b.show(t, demoReport(), narrow)
	page.want(`document.getElementById("detail").hidden`)
	page.click("tr.row:nth-child(12) button")
	page.wantInView("tr.open + tr #detail h3")
	page.want(fitsTheScreen)
	page.press(keyEnter)
	page.want(`!document.querySelector("#list #detail")`)
	page.click("#next")
	wantIn(t, page.text("#found"), "13–24")
	page.wantInView("tr.row")

	page.view("groups")
	page.want(`((box) => { box.scrollIntoView({ block: "center" }); box.scrollLeft = 999; return box.scrollLeft > 50; })(%s)`, one("#each-group .scroll"))
	page.wantInView("#each-group tbody th")
}

// testKeyboard walks each view with the Tab key.
func testKeyboard(t *testing.T, b *browser) {
	page := b.show(t, societyReport(), wide)
	page.search(rowsOf(t, societyReport())[0].Responses[0].ID)
	evaluate[any](page, `addEventListener("focusin", ({ target }) => { target.reached = true; })`)
	const controls = `[...document.querySelectorAll("main :is(a, button, input, select, summary, .scroll)")].filter((node) => !node.disabled && node.checkVisibility())`
	for _, view := range []string{"prompts", "people", "why", "picks"} {
		page.focus(`nav a[href="#` + view + `"]`)
		page.press(keyEnter)
		page.focus("#dark")
		// A browser may stop at a scrolling box too.
		page.press(strings.Repeat(keyTab, evaluate[int](page, `%s.length + (%t ? 1 : 0)`, controls, view == "prompts")))
		if missed := evaluate[[]string](page, `%s.filter((node) => !node.reached).map((node) => node.outerHTML.slice(0, 80))`, controls); len(missed) > 0 {
			t.Errorf("in %s, Tab does not reach %q", view, missed)
		}
	}
	// What the pointer gets of a chart's marks, the arrows and Enter get too.
	page.view("checks")
	page.focus("#scatter .chart")
	page.press(keyRight + keyRight)
	want := page.texts("#scatter .told")[1]
	wantIn(t, page.text("#scatter .readout"), want)
	page.press(keyEnter)
	page.want(`document.activeElement.matches("tr.open button") && %s.endsWith(document.activeElement.firstChild.textContent)`, literal(want))
}

func testTextStaysText(t *testing.T, b *browser) {
	const markup = `</script><!--<b id="in">"'&amp;{{.}}<img src=x onerror="console.error(1)">`
	texts := []string{markup, "مَا هِيَ عاصمة مصر؟", "भारत की राजधानी क्या है?", "中国的首都是哪里？", `=1+1,"x";=2` + "\n@next(1)"}
	r := once(t, "", func() *Report {
		names := map[string]string{"alder": markup, "birch": "مصر", "cedar": "भारत\x02", "maple": "@中国"}
		p := edited(20, func(i int, item *data.Item) {
			item.Prompt, item.Response, item.Language = texts[i/4], texts[i/4], []string{markup, "ar", "hi", "zh", ""}[i/4]
			item.ID, item.PromptID = data.TextID(fmt.Sprint(markup, i)), data.TextID(fmt.Sprint("+", i/4, markup))
			for j := range item.Ratings {
				item.Ratings[j].Group = names[item.Ratings[j].Group]
			}
		})
		audit := describe.Section{Title: markup, Sentences: []string{markup}, Header: []string{markup}, Rows: [][]string{{markup, markup}, {}}}
		return reportOn(t, fit(p, train.Options{Epochs: 3, About: map[string]string{markup: markup}}), p, Options{Title: markup, Audits: []Audit{{Sections: []describe.Section{audit}}}})
	})
	page := b.show(t, r, narrow)
	page.choose("show", "All")
	for _, part := range []string{"head title", "h1", "#list", "#group", "#audits", "#card"} {
		wantIn(t, page.text(part), markup)
	}
	// The Arabic is sought without its vowel marks.
	for i, words := range []string{"+0</script>", "هي عاصمة", "राजधानी", "首都"} {
		page.search(words)
		page.click("tr.row button")
		if got := page.texts("#detail .text"); !slices.Equal(got, slices.Repeat(texts[i:i+1], 5)) {
			t.Errorf("a search for %q opened %q", words, got)
		}
		page.want(`[...document.querySelectorAll("#detail .text, %s")].every((node) => node.matches(":dir(rtl)") === %t)`, titles, i == 1)
		page.want(`!document.querySelector("#in, img") && ` + fitsTheScreen)
	}
	page.search("=1+1")
	const guarded = `'=1+1,"x";'=2` + "\n'@next(1)"
	if saved := records(t, page.saved("prompts.csv"))[0]; saved["prompt"] != guarded || saved["prompt_id"] != "'+4"+markup {
		t.Errorf("the CSV has %q", saved)
	}
	page.choose("group", "@中国")
	if saved := records(t, page.saved("prompts.csv"))[0]; saved["response"] != guarded || saved["group"] != "'@中国" {
		t.Errorf("the CSV has %q", saved)
	}
	page.view("groups")
	wantIn(t, page.text("#groups"), markup)
	wantIn(t, wantPaper(t, page.saved("group-map.svg")), "</script>", "مصر")
	page.want(`!document.querySelector("#in, img") && ` + fitsTheScreen)
}

func testEveryKindOfData(t *testing.T, b *browser) {
	small := simulate.Config{Items: 120, Dim: 4, Ratings: 8}
	alone := func(_ int, item *data.Item) { item.Ratings = []data.Rating{{Score: item.Ratings[0].Score}} }
	ungrouped := edited(60, alone)
	bare := edited(60, func(_ int, item *data.Item) { *item = data.Item{Embedding: item.Embedding} })
	votes, _ := simulate.People(small, simulate.Crowd{People: 20, Habits: 1, Votes: true})
	votesModel := sync.OnceValue(func() *model.Model { return fit(votes, quick) })
	ungroupedModel := sync.OnceValue(func() *model.Model {
		return byHashAlone(fit(ungrouped, train.Options{Preset: "reference", Hidden: 4, Epochs: 1}))
	})
	for name, c := range map[string]struct {
		model func() *model.Model
		panel simulate.Panel
		says  []string
	}{
		"embeddings alone":      {demoModel, bare, []string{"predictions alone", "alder", "describes the model's predictions"}},
		"one item":              {demoModel, edited(1, unseen), []string{"1 prompt", "Too few prompts to tell", "cannot be told from fewer"}},
		"one rating, no groups": {ungroupedModel, edited(60, func(i int, item *data.Item) { unseen(i, item); alone(i, item) }), []string{"No groups to compare", "no item has two ratings"}},
		"groups new to it":      {ungroupedModel, edited(60, unseen), []string{"How far apart", "Are the predicted means right?"}},
		"ordinal": {
			func() *model.Model {
				return fit(edited(60, anonymous), train.Options{Epochs: 3, Likelihood: "ordinal"})
			}, edited(60, unseen), []string{"predicted shares right"},
		},
		"votes":    {votesModel, votes, []string{"Split pairs", "of its votes", "predicted preferences right", "A map of the annotators", "share of votes won", "Which words go"}},
		"no votes": {votesModel, simulate.Causes(small), []string{"predicted worth"}},
	} {
		t.Run(name, func(t *testing.T) {
			page := b.show(t, once(t, "", func() *Report { return reportOn(t, c.model(), c.panel, Options{}) }), narrow)
			page.click("tr.row button")
			// A printed page has every view.
			text := evaluate[string](page, `(dispatchEvent(new Event("beforeprint")), document.querySelectorAll("details").forEach((node) => { node.open = true; }), document.body.innerText)`)
			wantIn(t, text, append(c.says, "Learning curve", "depend on the mean")...)
			text = strings.ReplaceAll(text, "false discoveries", "") + page.text("svg title") + evaluate[string](page, `[...document.querySelectorAll("svg, svg *")].flatMap((node) => [...node.attributes].map(({ value }) => value)).join()`)
			for _, slip := range []string{"NaN", "null", "false", "Infinity", "[object", "undefined ", "%!"} {
				if at := strings.Index(text, slip); at >= 0 {
					t.Errorf("the page says %q", text[max(0, at-40):min(len(text), at+40)])
				}
			}
			page.want(fitsTheScreen)
			// The last choice of each menu must draw too.
			evaluate[any](page, `document.querySelectorAll("select").forEach((menu) => address.set(menu.id, menu.lastChild?.value)) ?? dispatchEvent(new Event("beforeprint"))`)
		})
	}
}
