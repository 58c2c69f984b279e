package report

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// startBrowser returns the context of a headless Chromium, or skips the test.
func startBrowser(tb testing.TB) context.Context {
	tb.Helper()
	path := os.Getenv("PLURALRM_BROWSER")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		found, _ := exec.LookPath(name)
		path = cmp.Or(path, found)
	}
	if path == "" {
		tb.Skip("no browser: put chromium on PATH, or name one in PLURALRM_BROWSER")
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	browser, closeBrowser := chromedp.NewContext(allocator)
	tb.Cleanup(func() { closeBrowser(); stop() })
	if err := chromedp.Do(browser); err != nil {
		tb.Fatal(err)
	}
	return browser
}

// A tab shows a report. It fails its test if the page writes to the console,
// throws, or asks for anything but its own file.
type tab struct {
	testing.TB
	ctx context.Context
}

func openTab(tb testing.TB, browser context.Context, page string, width int64) tab {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		tb.Fatal(err)
	}
	address := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
	ctx, closeTab := chromedp.NewContext(browser)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	var mu sync.Mutex
	var faults, requests []string
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			requests = append(requests, e.Request.URL)
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprintf("%+v", e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			faults = append(faults, fmt.Sprintf("console.%s", e.Type))
		case *log.EventEntryAdded:
			if e.Entry.Level != log.EntryLevelVerbose {
				faults = append(faults, e.Entry.Text)
			}
		}
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		closeTab()
		cancel()
		mu.Lock()
		defer mu.Unlock()
		requests = slices.DeleteFunc(requests, func(url string) bool { return url == "data:," })
		if len(faults) > 0 || !slices.Equal(requests, []string{address}) {
			tb.Errorf("console: %q; requests: %q", faults, requests)
		}
	})
	t := tab{tb, ctx}
	t.do(chromedp.EmulateViewport(width, 900), chromedp.Navigate(address))
	return t
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(t.ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

func evaluate[T any](t tab, format string, args ...any) T {
	t.Helper()
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func (t tab) click(selector string) { t.Helper(); t.do(chromedp.Click(chromedp.CSS(selector))) }

func (t tab) press(keys string) { t.Helper(); t.do(chromedp.KeyEvent(keys)) }

// search types over what is in the search box.
func (t tab) search(words string) {
	t.Helper()
	evaluate[chromedp.Void](t, `document.getElementById("search").focus(); document.getElementById("search").select()`)
	t.press("\b" + words)
}

// choose picks the option of a menu that has the label.
func (t tab) choose(id, label string) {
	t.Helper()
	evaluate[chromedp.Void](t, `{
		const menu = document.getElementById(%q);
		menu.value = [...menu.options].find((option) => option.text.includes(%q)).value;
		menu.dispatchEvent(new Event("change"));
	}`, id, label)
}

// texts returns the text of each element that the selector matches.
func (t tab) texts(selector string) []string {
	t.Helper()
	return evaluate[[]string](t, `[...document.querySelectorAll(%q)].map((node) => node.textContent)`, selector)
}

func (t tab) text(selector string) string { t.Helper(); return strings.Join(t.texts(selector), "\n") }

// want fails unless the expression is true in the page.
func (t tab) want(expression string) {
	t.Helper()
	if !evaluate[bool](t, "Boolean(%s)", expression) {
		t.Errorf("not so: %s", expression)
	}
}
