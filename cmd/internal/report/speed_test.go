package report

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"pluralrm/internal/panel/simulate"
)

// BenchmarkLargePage reports on 100,000 simulated responses of about 1 kB, and
// opens the page. Its time is that of making the page. Opening runs from the
// start of navigation until every chart is drawn and a frame has been painted.
func BenchmarkLargePage(b *testing.B) {
	browser := startBrowser(b)
	p := simulate.Causes(simulate.Config{Items: 100_000, Ratings: 20})
	for i := range p.Items {
		item, words := &p.Items[i], demoPanel().Items[i%len(demoPanel().Items)]
		item.Prompt, item.Response = words.Prompt, strings.Repeat(words.Response+" ", 1+1000/len(words.Response))
	}
	m := fit(simulate.Panel{Items: p.Items[:4000]}, quick)
	var page string
	for b.Loop() {
		page, _ = written(b, reportOn(b, m, p, Options{}))
	}
	tab := openTab(b, browser, page, wide)
	const painted = `new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`
	b.ReportMetric(evaluate[float64](tab, painted)/1000, "s/open")
	must(chromedp.Call(tab.ctx, performance.Enable, performance.EnableParams{}))
	for _, metric := range must(chromedp.Call(tab.ctx, performance.GetMetrics, cdp.Empty{})).Metrics {
		if metric.Name == "ProcessTime" { // of the tab's process, which a busy machine stretches less
			b.ReportMetric(metric.Value, "cpu-s/open")
		}
	}
	b.ReportMetric(float64(len(page))/1e6, "MB")
	b.Log(tab.text("#sample"))
}
