package report

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/panel/simulate"
	"pluralrm/model"
	"pluralrm/train"
)

const wide, narrow = 1400, 360

func TestPage(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"explore": testExplore, "narrow": testNarrow, "text": testTextStaysText, "kinds": testEveryKindOfData,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func show(t *testing.T, browser context.Context, r *Report, width int64) tab {
	t.Helper()
	page, _ := written(t, r)
	return openTab(t, browser, page, width)
}

func testExplore(t *testing.T, browser context.Context) {
	r := reportOn(t, demoModel(), demoPanel(), Options{})
	rows, page := rowsOf(t, r), show(t, browser, r, wide)
	// expect checks the count and the first page, and returns the whole selection.
	expect := func(step string, keep func(promptRow) bool) []promptRow {
		t.Helper()
		kept := slices.DeleteFunc(slices.Clone(rows), func(p promptRow) bool { return !keep(p) })
		var want []string
		for _, p := range kept[:min(12, len(kept))] {
			want = append(want, p.Text)
		}
		if got := page.texts("td.prompt"); len(kept) == 0 || !slices.Equal(got, want) {
			t.Fatalf("%s: the list has %q, want %q", step, got, want)
		}
		wantIn(t, page.text("#found"), fmt.Sprintf(" of %d prompt", len(kept)))
		return kept
	}
	contested := expect("at first", func(p promptRow) bool { return p.Cause != "" })
	page.click("#next")
	wantIn(t, page.texts("td.prompt")[0], contested[12].Text)

	page.choose("cause", "individuals")
	expect("by cause", func(p promptRow) bool { return p.Cause == model.CauseIndividuals })
	page.choose("cause", "Any")
	page.choose("group", "cedar")
	cedar := slices.IndexFunc(r.figures.Groups, func(g groupRow) bool { return g.Name == "cedar" })
	chosen := expect("by group", func(p promptRow) bool { return p.Cause != "" && slices.Contains(p.Gap.Groups[:], cedar) })
	saved := page.saveCSV()
	if len(saved) != len(chosen) || saved[0]["prompt_id"] != chosen[0].ID || saved[0]["disagreement"] != fmt.Sprint(chosen[0].Disagreement) {
		t.Errorf("the CSV has %d rows from %v, want %d from %s", len(saved), saved[0], len(chosen), chosen[0].ID)
	}
	page.choose("group", "Any")

	calm := rows[len(rows)-1]
	page.search(strings.ToUpper(calm.Responses[1].ID))
	wantIn(t, page.text("#found"), "No prompt matches")
	page.click("#widen")
	expect("by search", func(p promptRow) bool { return p.ID == calm.ID })
	page.search("")

	for _, direction := range []float64{1, -1} {
		page.click("th.disagreement button")
		var values []float64
		for _, text := range page.texts("td.disagreement") {
			values = append(values, direction*must(strconv.ParseFloat(text, 64)))
		}
		if !slices.IsSorted(values) || values[0] == values[11] {
			t.Errorf("sorted by %v: %v", direction, values)
		}
	}
	expect("sorted back", func(promptRow) bool { return true })

	page.click("tr.row:nth-child(2) button")
	wantIn(t, page.text("#detail"), rows[1].Text, rows[1].Responses[3].Text, "20 ratings", "alder", "cedar")
	page.want(`document.querySelectorAll("#detail polyline").length === 4 && document.querySelectorAll("#detail svg[role=img]").length === 20`)
	page.press(kb.ArrowDown)
	wantIn(t, page.text("#detail h3"), rows[2].Text)

	page.search("no such words")
	point := evaluate[struct {
		X, Y   float64
		Prompt string
	}](page, `{
		const canvas = document.querySelector("canvas"), chart = Chart.getChart(canvas);
		canvas.scrollIntoView();
		const top = chart.getDatasetMeta(0).data.reduce((a, b) => (b.y < a.y ? b : a)), box = canvas.getBoundingClientRect();
		({ X: box.x + top.x, Y: box.y + top.y, Prompt: chart.data.datasets[0].data[chart.getDatasetMeta(0).data.indexOf(top)].prompt.text });
	}`)
	page.do(chromedp.MouseClickXY(point.X, point.Y), chromedp.WaitVisible(chromedp.CSS("tr.open")))
	wantIn(t, page.text("#detail h3"), point.Prompt)

	for range evaluate[int](page, `document.querySelectorAll("figcaption button[aria-pressed=false]").length`) {
		page.click("figcaption button[aria-pressed=false]")
	}
	const ink = `Chart.getChart(document.querySelector("canvas")).options.plugins.legend.labels.color`
	before := evaluate[string](page, ink)
	page.click("#theme")
	page.want(fmt.Sprintf("%s !== %q", ink, before))
}

// saveCSV presses the button and reads the file that the browser saves.
func (t tab) saveCSV() (rows []map[string]string) {
	t.Helper()
	dir := t.TempDir()
	must(chromedp.Call(t.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir}))
	t.click("#save")
	var content []byte
	for len(content) == 0 && t.ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
		content, _ = os.ReadFile(filepath.Join(dir, "prompts.csv"))
	}
	text, marked := strings.CutPrefix(string(content), "\ufeff")
	if !marked {
		t.Fatalf("the CSV starts with %.20q, want a byte order mark", content)
	}
	records := must(csv.NewReader(strings.NewReader(text)).ReadAll())
	for _, record := range records[1:] {
		row := map[string]string{}
		for j, name := range records[0] {
			row[name] = record[j]
		}
		rows = append(rows, row)
	}
	return rows
}

const fitsTheScreen = `document.documentElement.scrollWidth <= document.documentElement.clientWidth`

func testNarrow(t *testing.T, browser context.Context) {
	page := show(t, browser, reportOn(t, demoModel(), edited(200, unseen), Options{}), narrow)
	page.want(`document.getElementById("detail").hidden`)
	page.do(chromedp.Focus(chromedp.CSS("tr.row button")))
	page.press(kb.Enter)
	page.want(`document.querySelector("tr.open + tr #detail .response").offsetHeight > 0`)
	page.want(fitsTheScreen)
	page.press(kb.Enter)
	page.want(`!document.querySelector("#list #detail")`)
}

func testTextStaysText(t *testing.T, browser context.Context) {
	const markup = `</script><!--<b id="in">"'&amp;{{.}}<img src=x onerror="console.error(1)">`
	texts := []string{markup, "مَا هِيَ عاصمة مصر؟", "भारत की राजधानी क्या है?", "中国的首都是哪里？", `=1+1,"x"` + "\nnext"}
	names := map[string]string{"alder": markup, "birch": "مصر", "cedar": "भारत", "maple": "@中国"}
	p := edited(20, func(i int, item *data.Item) {
		item.Prompt, item.Response, item.Language = texts[i/4], texts[i/4], []string{markup, "ar", "hi", "zh", ""}[i/4]
		item.ID, item.PromptID = data.TextID(fmt.Sprint(markup, i)), data.TextID(fmt.Sprint("+", i/4, markup))
		for j := range item.Ratings {
			item.Ratings[j].Group = names[item.Ratings[j].Group]
		}
	})
	m := fit(p, train.Options{Epochs: 3, About: map[string]string{markup: markup}})
	audit := describe.Section{Title: markup, Sentences: []string{markup}, Header: []string{markup}, Rows: [][]string{{markup, markup}, {}}}
	page := show(t, browser, reportOn(t, m, p, Options{Title: markup, Audits: []describe.Section{audit}}), narrow)
	page.choose("show", "All")
	for _, part := range []string{"title", "h1", "#list", "#group", "#groups", "#audits", "#card"} {
		wantIn(t, page.text(part), markup)
	}
	// The Arabic is sought without its vowel marks.
	for i, words := range []string{"+0</script>", "هي عاصمة", "राजधानी", "首都"} {
		page.search(words)
		page.click("tr.row button")
		if got := page.texts("#detail .text"); !slices.Equal(got, slices.Repeat(texts[i:i+1], 5)) {
			t.Errorf("a search for %q opened %q", words, got)
		}
		page.want(fmt.Sprintf(`[...document.querySelectorAll("#detail .text, td.prompt span")].every((node) => node.matches(":dir(rtl)") === %t)`, i == 1))
		page.want(`!document.querySelector("#in, img") && ` + fitsTheScreen)
	}
	page.search("=1+1")
	if saved := page.saveCSV()[0]; saved["prompt"] != "'"+texts[4] || saved["prompt_id"] != "'+4"+markup {
		t.Errorf("the CSV has %q", saved)
	}
}

func testEveryKindOfData(t *testing.T, browser context.Context) {
	small := simulate.Config{Items: 120, Dim: 4, Ratings: 8}
	votes, cultures := simulate.Pairs(small, 0.1), simulate.Cultures(simulate.Config{Items: 60, Dim: 4, Ratings: 40}, simulate.Society{Groups: 20})
	votesModel := fit(votes, quick)
	ungrouped := edited(60, func(_ int, item *data.Item) { item.Ratings = []data.Rating{{Score: item.Ratings[0].Score}} })
	bare := edited(60, func(_ int, item *data.Item) { *item = data.Item{Embedding: item.Embedding} })
	ungroupedModel := fit(ungrouped, train.Options{Preset: "reference", Hidden: 4, Epochs: 1})
	for name, c := range map[string]struct {
		model *model.Model
		panel simulate.Panel
		says  []string
	}{
		"embeddings alone":      {demoModel(), bare, []string{"predictions alone", "Predicted to lean", "alder"}},
		"one item":              {demoModel(), edited(1, unseen), []string{"1 prompt", "Too few prompts to tell"}},
		"one rating, no groups": {ungroupedModel, ungrouped, []string{"No groups to compare", "no item has two ratings"}},
		"groups new to it":      {ungroupedModel, edited(60, unseen), []string{"How far apart", "Calibration of the mean"}},
		"ordinal":               {fit(edited(60, unseen), train.Options{Epochs: 3, Likelihood: "ordinal"}), edited(60, unseen), []string{"Calibration of shares"}},
		"votes":                 {votesModel, votes, []string{"Split pairs", "of its votes", "Calibration of preferences"}},
		"no votes":              {votesModel, simulate.Causes(small), []string{"predicted worth"}},
		"many groups":           {fit(cultures, quick), cultures, []string{"16 largest of 20", "Show all 20 groups"}},
	} {
		t.Run(name, func(t *testing.T) {
			page := show(t, browser, reportOn(t, c.model, c.panel, Options{}), wide)
			evaluate[chromedp.Void](page, `document.querySelector("details").open = true`)
			text := evaluate[string](page, `document.body.innerText`)
			wantIn(t, text, append(c.says, "Learning curve", "Mean against disagreement")...)
			for _, slip := range []string{"NaN", "null", "false", "Infinity", "[object", "undefined ", "%!"} {
				if at := strings.Index(text, slip); at >= 0 {
					t.Errorf("the page says %q", text[max(0, at-40):min(len(text), at+40)])
				}
			}
			evaluate[chromedp.Void](page, `document.querySelectorAll("figcaption button, button.link").forEach((button) => button.click())`)
		})
	}
}
