package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pluralrm/data"
)

func testHiddenMatches(t *testing.T, b *browser) {
	rows, page := rowsOf(t, demoReport()), b.show(t, demoReport(), wide)
	calm := rows[len(rows)-1]
	only := func(p promptRow) bool { return p.ID == calm.ID }
	page.search(strings.ToUpper(calm.Responses[1].ID))
	page.wantList(rows, only)
	for _, filter := range [][2]string{{"show", "Divided"}, {"cause", "between groups"}} {
		page.choose(filter[0], filter[1])
		wantIn(t, page.text("#found, #widen"), "The filters hide every match", "hide 1 match")
		page.click("#widen")
		page.wantList(rows, only)
	}
	page.search("no such words")
	wantIn(t, page.text("#found"), "No prompt matches")
}

func (t tab) back() {
	t.Helper()
	evaluate[any](t, `new Promise((done) => { addEventListener("popstate", () => done()); history.back(); })`)
}

func testBack(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	page.focus("#search")
	page.press("how" + strings.Repeat(keyBackspace, 3) + "friend")
	page.back()
	page.want(`%s.value === "how"`, one("#search"))
	page.search("thank") // pasted over it
	page.back()
	page.want(`%s.value === "how"`, one("#search"))

	page.click("tr.row:nth-child(2) button")
	for range 2 { // the second time, from a step that Back led to
		before := page.text("tr.open")
		page.focus("tr.open button")
		page.press(keyDown + keyDown)
		if page.back(); page.text("tr.open") != before {
			t.Errorf("after Down and Back %q is open, want %q", page.text("tr.open"), before)
		}
	}
}

func testLinks(t *testing.T, b *browser) {
	rows, page := rowsOf(t, demoReport()), b.show(t, demoReport(), wide)
	calm := rows[len(rows)-1]
	for _, filters := range []string{"", "&show=contested&cause=groups&q=zzz"} {
		page.visit(page.file + "#open=" + calm.ID + filters)
		wantIn(t, page.text("#detail"), "Prompt "+calm.ID)
		page.wantInView("tr.open")
	}
	page.visit(page.file + "#open=gone")
	page.want(`detail.hidden && !%s.hidden`, one("#missing"))
}

func testUnfolding(t *testing.T, b *browser) {
	r := once(t, "", func() *Report {
		return reportOn(t, demoModel(), edited(8, func(i int, item *data.Item) {
			anonymous(i, item)
			item.Response = strings.Repeat("A line of a long response.\n", 200)
		}), Options{})
	})
	for _, width := range []int{wide, narrow} {
		page := b.show(t, r, width)
		page.click("tr.row button")
		page.focus("#detail .response button.link")
		page.press(keyEnter)
		page.want(`%s.clientHeight > 2000`, one("#detail .response .text"))
		page.wantInView("#detail .response .text")
		page.press(keyTab)
		page.want(`document.activeElement.textContent === "Show less"`)
	}
}

// testSavedThemes checks that each chart has one quantity, every row of its table, and a falling order.
func testSavedThemes(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	page.view("why")
	longest := 0
	for _, table := range demoReport().shown().Themes {
		if len(table.Themes) == 0 {
			continue
		}
		content := page.saved(fmt.Sprintf("%ss-%s.svg", table.Thing, table.Name))
		wantIn(t, wantPaper(t, content), table.Quantity, table.Title, "need not cause it")
		values := evaluate[[]string](page, `[...new DOMParser().parseFromString(%s, "image/svg+xml").querySelectorAll('text[x="623"]')].map((node) => node.textContent)`, literal(content))
		falling := slices.IsSortedFunc(values, func(a, b string) int {
			number := func(text string) float64 { return must(strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)) }
			return int(1e6 * (number(b) - number(a)))
		})
		if longest = max(longest, len(values)); len(values) != len(table.Rows) || !falling {
			t.Errorf("the chart of %q has %q, for %d rows", table.Title, values, len(table.Rows))
		}
	}
	if longest <= 25 {
		t.Errorf("the longest chart has %d rows, which is too few to show that none is dropped", longest)
	}
}

func testSavedComparison(t *testing.T, b *browser) {
	page := b.show(t, demoReport(), wide)
	page.choose("group", "cedar")
	page.choose("against", "birch")
	chart := strings.ReplaceAll(wantPaper(t, page.download(`[data-save="prompts.svg"]`, "prompts-cedar-against-birch.svg")), "\n", "")
	note := records(t, page.download(`[data-save="prompts.csv"]`, "prompts-cedar-against-birch.csv"))[0]["note"]
	for _, text := range []string{chart, note} {
		wantIn(t, text, page.text("#comparison"), "5% false discoveries", "the 12 rows in view, and the CSV all 320")
	}
	// The caption is drawn, and not only in the file's description.
	if strings.Count(chart, "typically differ") != 2 {
		t.Errorf("the chart reads %q", chart)
	}
	far := once(t, "", func() *Report {
		return reportOn(t, demoModel(), edited(8, func(_ int, item *data.Item) { item.Embedding[0] += 100 }), Options{})
	})
	page = b.show(t, far, wide)
	page.choose("show", "All")
	wantIn(t, records(t, page.saved("prompts.csv"))[0]["note"], "unlike the training ones")
}
