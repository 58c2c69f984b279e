package report

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func TestVerdictAvoidsTheTrainingData(t *testing.T) {
	same := func(int, *data.Item) {}
	unrated := func(i int, item *data.Item) { unseen(i, item); item.Ratings = nil }
	ungrouped := func(i int, item *data.Item) { unseen(i, item); item.Ratings = []data.Rating{{Score: 3}} }
	half := func(i int, item *data.Item) {
		if i%2 == 0 {
			unseen(i, item)
		}
	}
	nothingHeld := fit(edited(80, same), train.Options{Preset: "reference", Hidden: 8, Epochs: 2})
	for name, c := range map[string]struct {
		model           *model.Model
		edit            func(int, *data.Item)
		source, warning string
	}{
		"new":                   {demoModel(), unseen, "Measured on this data", ""},
		"trained on":            {trainedDemo(), unseen, "trained on 80 items here. Their predictions are cross-validated", ""},
		"without fold models":   {demoModel(), same, "Measured in training", ""},
		"half trained on":       {demoModel(), half, "leave out 40 items", ""},
		"unrated":               {demoModel(), unrated, "Measured in training", ""},
		"without groups":        {demoModel(), ungrouped, "groups were measured in training", ""},
		"nothing held out":      {nothingHeld, same, "", "Nothing was held out"},
		"from another backbone": {demoModel(), func(_ int, item *data.Item) { item.Embedding[0] += 100 }, "Measured on this data", "unlike the training ones"},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOn(t, c.model, edited(80, c.edit), Options{})
			warnings := strings.Join(r.Warnings, " ")
			wantIn(t, r.pages[0].Source, c.source)
			wantIn(t, warnings, c.warning)
			if checked := c.source != "" && c.source != "Measured in training"; checked != (len(r.shown().Calibration) > 0) || checked != (r.view("checks").Details != nil) {
				t.Errorf("%d calibrations, and %v", len(r.shown().Calibration), r.view("checks").Details)
			}
			if c.warning == "" && warnings != "" {
				t.Errorf("warned: %s", warnings)
			}
		})
	}
}

func TestGroupErrorsAreEvals(t *testing.T) {
	p := edited(120, unseen)
	want := must(eval.Model(t.Context(), demoModel(), must(p.Set()))).Groups.Groups
	got := reportOn(t, demoModel(), p, Options{}).shown().Groups
	if len(got) != len(want) {
		t.Fatalf("%d groups, want %d", len(got), len(want))
	}
	for g, f := range want {
		off := max(math.Abs(float64(got[g].RMSE)-f.RMSE), math.Abs(float64(got[g].Bias)-f.Bias), math.Abs(float64(got[g].Gain)-f.PooledNLL+f.NLL))
		if got[g].Name != f.Group || got[g].Ratings != f.Ratings || !(off <= 0.00051) {
			t.Errorf("got %+v, want %+v", got[g], f)
		}
	}
}

// With five ratings a cell, chance alone would put the distances a tenth higher.
func TestObservedDistancesFindTheTruth(t *testing.T) {
	p := simulate.Causes(simulate.Config{Items: 1200, Dim: 24, Ratings: 20})
	for i := range p.Items {
		anonymous(i, &p.Items[i])
	}
	r := reportOn(t, demoModel(), p, Options{NoText: true})
	pairs := r.shown().Distances.Pairs
	if len(pairs) != 6 {
		t.Fatalf("there are %d pairs", len(pairs))
	}
	for _, pair := range pairs {
		var squares stats.Moments
		mean := func(truth simulate.Truth, k int) float64 {
			return truth.GroupMeans[slices.Index(p.Groups, r.shown().Groups[pair.Groups[k]].Name)]
		}
		for _, truth := range p.Truth {
			squares.Add(math.Pow(mean(truth, 0)-mean(truth, 1), 2), 1)
		}
		if want := math.Sqrt(squares.Mean); math.Abs(float64(pair.Gap)-want) > 0.04 {
			t.Errorf("groups %v are %.3f apart, want %.3f", pair.Groups, pair.Gap, want)
		}
	}
}

func TestOnlyPromptsThatSplitGroupsAreMarked(t *testing.T) {
	p, split := demoPanel(), map[string]bool{}
	for i, truth := range p.Truth {
		id := p.Items[i].PromptID.String()
		split[id] = split[id] || truth.Kind == simulate.Split
	}
	marked := map[bool]int{}
	for _, row := range rowsOf(t, demoReport()) {
		if row.Differ {
			marked[split[row.ID]]++
		}
	}
	if marked[true] < 44 || marked[false] > 6 {
		t.Errorf("%d of the 48 prompts that split groups are marked, and %d others", marked[true], marked[false])
	}
}

func TestCalibrationNamesEachFault(t *testing.T) {
	for want, distort := range map[string]func(y, mean float64) float64{
		"No miscalibration":        func(y, _ float64) float64 { return y },
		"means are too high, by 0": func(y, _ float64) float64 { return y - 0.5 },
		"disagreement is too low":  func(y, mean float64) float64 { return mean + 1.5*(y-mean) },
		"less than predicted":      func(y, mean float64) float64 { return y - (mean-demoModel().Card().Scale.Mean)/2 },
	} {
		r := reportOn(t, demoModel(), edited(400, func(i int, item *data.Item) {
			unseen(i, item)
			anonymous(i, item)
			mean := stats.Summarise(seq.Map(item.Ratings, func(r data.Rating) float64 { return r.Score })).Mean
			for j, rating := range item.Ratings {
				item.Ratings[j].Score = distort(rating.Score, mean)
			}
		}), Options{NoText: true})
		wantIn(t, strings.Join(r.view("checks").Answer, " "), want)
		if faults := seq.Count(r.shown().Calibration, func(c calibration) bool { return c.faulty && c.Of != "intervals" }); faults > 1 {
			t.Errorf("%s: %d charts have a fault", want, faults)
		}
	}
}

// Two camps at the same distance from the mean give the right variance, and no bell curve.
func TestIntervalsAreJudgedToo(t *testing.T) {
	p := edited(1280, func(i int, item *data.Item) { unseen(i, item); anonymous(i, item) })
	for i, prediction := range must(eval.Predict(t.Context(), demoModel(), must(p.Set()))) {
		for j := range p.Items[i].Ratings {
			p.Items[i].Ratings[j].Score = prediction.Mean + prediction.Disagreement*float64(1-2*(j%2))
		}
	}
	wantIn(t, strings.Join(reportOn(t, demoModel(), p, Options{NoText: true}).view("checks").Answer, " "), "but its intervals do", "intervals hold 0% of the ratings")
}

func TestAFullPageKeepsTheFlaggedAndSaysSo(t *testing.T) {
	p := edited(1280, func(_ int, item *data.Item) {
		item.Response, item.Ratings = strings.Repeat("कि", 700), item.Ratings[:2]
		anonymous(0, item)
	})
	full := rowsOf(t, reportOn(t, demoModel(), p, Options{}))
	flagged := slices.DeleteFunc(slices.Clone(full), func(p promptRow) bool { return p.Cause == "" && !p.Divides })
	if len(full) != 320 || full[0].Responses[0].Text != p.Items[0].Response {
		t.Fatalf("with room to spare, %d prompts are listed, or their text is cut", len(full))
	}
	for room, says := range map[int]string{2 << 20: "prompts: all ", 300 << 10: "prompts: the top "} {
		r := reportOn(t, demoModel(), p, Options{ListBytes: room})
		rows, size := rowsOf(t, r), 0
		for _, raw := range r.shown().Listing.Rows {
			size += len(raw)
		}
		kept := slices.DeleteFunc(slices.Clone(rows), func(p promptRow) bool { return p.Cause == "" && !p.Divides })
		if size > room || rows[0].ID != full[0].ID || len(kept) == len(rows) || (len(kept) == len(flagged)) != (room == 2<<20) {
			t.Errorf("in %d bytes of %d: %d prompts, of which %d of the %d flagged", size, room, len(rows), len(kept), len(flagged))
		}
		page, _ := written(t, r)
		wantIn(t, page, says, "a random sample of", strings.Repeat("कि", 300)+" […] कि")
	}
}

func TestAHugePromptKeepsItsMostDisputedResponses(t *testing.T) {
	p := simulate.Causes(simulate.Config{Items: 1200, PerPrompt: 1200, Dim: 24, Ratings: 4})
	r := reportOn(t, demoModel(), p, Options{ListBytes: 200 << 10})
	rows := rowsOf(t, r)
	if len(rows) != 1 || len(rows[0].Responses) >= 1200 || len(rows[0].Responses) < 20 {
		t.Fatalf("got %d prompts: %s", len(rows), r.shown().Listing.Sample)
	}
	wantIn(t, r.shown().Listing.Sample, "responses with the most disagreement")
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	first, _ := written(t, reportOn(t, demoModel(), edited(200, unseen), Options{}))
	second, _ := written(t, reportOn(t, demoModel(), edited(200, unseen), Options{}))
	if first != second {
		t.Error("two pages differ")
	}
}

func TestIsolate(t *testing.T) {
	for text, want := range map[string]string{
		"a <b> & c":             "a &lt;b&gt; &amp; c",
		"مصر (200), India (30)": "<bdi>مصر</bdi> (200), India (30)",
		"see دول الخليج, too":   "see <bdi>دول الخليج</bdi>, too",
		"نموذج ACME للاختبار.":  "<bdi>نموذج ACME للاختبار.</bdi>",
		"a\u202eb":              "ab",
	} {
		if got := string(isolate(text)); got != want {
			t.Errorf("isolate(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestReadAudit(t *testing.T) {
	const one = `{"other": 1, "sections": [{"title": "T", "rows": [["a", "b"], []]}]}`
	utf16 := "\xff\xfe" + strings.Join(strings.Split(one, ""), "\x00") + "\x00"
	for content, want := range map[string]int{
		one: 1, one + "\n" + one: 2, "\ufeff" + one: 1, utf16: 1,
		"": 0, "{}": 0, "[]": 0, "a table": 0, one[:30]: 0, `{"sections": [{"rows": [[1]]}]}`: 0,
	} {
		path := filepath.Join(t.TempDir(), "audit.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		sections, err := ReadAudits(path)
		if len(sections) != want || (want == 0) != fault.IsBad(err) || slices.ContainsFunc(sections, func(a Audit) bool { return a.Sections[0].Title != "T" }) {
			t.Errorf("%q gave %v, %v; want %d sections", content, sections, err, want)
		}
	}
}

func TestPromptsEndAsContestedListsThem(t *testing.T) {
	set := must(edited(120, unseen).Set())
	tally := demoModel().Tally().NamingGroupsOf(3)
	for i, p := range must(eval.Predict(t.Context(), demoModel(), set)) {
		tally.Add(set.PromptID(i).String(), p, set.Scores(i))
	}
	r := must(New(t.Context(), demoModel(), set, Options{MinGroupSize: 3}))
	for k, want := range tally.Prompts() {
		var row promptRow
		if err := json.Unmarshal(r.shown().Listing.Rows[k], &row); err != nil {
			t.Fatal(err)
		}
		if ends := row.Ends.Groups; r.shown().Groups[ends[0]].Name != want.LowGroup || r.shown().Groups[ends[1]].Name != want.HighGroup || row.Gap.Basis != model.Observed {
			t.Errorf("prompt %s ends in %v, want %s and %s", row.ID, ends, want.LowGroup, want.HighGroup)
		}
	}
	anew := must(New(t.Context(), demoModel(), set, Options{MinGroupSize: 3, cells: 1}))
	if string(must(json.Marshal(anew.shown()))) != string(must(json.Marshal(r.shown()))) {
		t.Error("the page differs when the groups' predictions are not kept")
	}
}
