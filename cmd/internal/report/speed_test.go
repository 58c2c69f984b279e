package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// BenchmarkLargePage reports on 100,000 simulated prompts, each with a response
// of about 200 characters that 20 people of four groups rated. Its time is that
// of making the page. Each browser then opens it, with the list at its usual
// size and with all of the prompts. Opening runs from the start of navigation,
// and a filter from its event, until a frame has been painted.
func BenchmarkLargePage(b *testing.B) {
	m, p := largePanel()
	for _, size := range []int{DefaultListBytes >> 20, 128} {
		b.Run(fmt.Sprint(size, "MiB"), func(b *testing.B) {
			var r *Report
			var page string
			for b.Loop() {
				r = reportOn(b, m, p, Options{ListBytes: size << 20})
				page, _ = written(b, r)
			}
			b.ReportMetric(float64(len(page))/1e6, "MB")
			b.ReportMetric(float64(len(r.shown().Listing.Rows)), "prompts")
			for _, name := range slices.Sorted(maps.Keys(launchers)) {
				open, filter, compare := timePage(launchers[name](b).open(b, page, wide))
				b.ReportMetric(open, name+"-open-ms")
				b.ReportMetric(filter, name+"-filter-ms")
				b.ReportMetric(compare, name+"-compare-ms")
			}
		})
	}
}

func largePanel() (*model.Model, simulate.Panel) {
	p := simulate.Causes(simulate.Config{Items: 100_000, PerPrompt: 1, Ratings: 20})
	for i := range p.Items {
		item, words := &p.Items[i], demoPanel().Items[i%len(demoPanel().Items)]
		item.Prompt, item.Response = fmt.Sprint(words.Prompt, " ", i), strings.Repeat(words.Response+" ", 1+160/len(words.Response))
	}
	return fit(simulate.Panel{Items: p.Items[:4000]}, quick), p
}

// timePage returns the milliseconds to open a page, of its slowest filter, and to compare two groups.
func timePage(t tab) (open, filter, compare float64) {
	const painted = `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`
	open = evaluate[float64](t, painted)
	t.want(`folded.length === prompts.length`) // the page prepares its search while a reader reads the verdict
	timed := func(change [2]string) float64 {
		return evaluate[float64](t, `(async (control, value, start) => {
			control.value = control.options?.[value].value ?? value;
			control.dispatchEvent(new Event(control.options ? "change" : "input"));
			return await %s - start;
		})(%s, %q, performance.now())`, painted, one(change[0]), change[1])
	}
	all := evaluate[string](t, `String(%s.length - 1)`, one("#show"))
	filters := [][2]string{{"#show", all}, {"#search", "how"}, {"#search", `"old friend" thank`}, {"#search", "absent"}, {"#search", ""}, {"#theme", "1"}, {"#theme", "0"}}
	return open, slices.Max(seq.Map(filters, timed)), timed([2]string{"#group", "1"})
}
