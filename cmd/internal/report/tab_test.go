package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A tab shows a report. It fails its test if the page writes to the console,
// throws, or asks for anything but its own file.
type tab struct {
	testing.TB
	*browser
	file string // the page's address
}

const wide, narrow, height = 1200, 390, 720

func (b *browser) open(tb testing.TB, page string, width int) tab {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		tb.Fatal(err)
	}
	t := tab{tb, b, (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()}
	b.faults = nil
	tb.Cleanup(func() {
		if len(b.faults) > 0 {
			tb.Errorf("the page said %q", b.faults)
		}
	})
	t.do("browsingContext.activate", object{})
	t.resize(width)
	t.do("browsingContext.navigate", object{"url": t.file, "wait": "complete"})
	return t
}

func (t tab) do(method string, params object) {
	t.Helper()
	params["context"] = t.context
	t.call(t.TB, method, params, nil)
}

func (t tab) resize(width int) {
	t.Helper()
	t.do("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}})
}

// evaluate returns the value of an expression in the page, as its JSON decodes.
func evaluate[T any](t tab, format string, args ...any) (value T) {
	t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	expression := fmt.Sprintf(format, args...)
	t.call(t.TB, "script.evaluate", object{"expression": "(async () => JSON.stringify((await (" + expression + ")) ?? null))()", "target": object{"context": t.context}, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, reply.ExceptionDetails.Text)
	}
	if err := json.Unmarshal([]byte(reply.Result.Value), &value); err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// literal writes a value for the page's language.
func literal(value any) string { return string(must(json.Marshal(value))) }

// one is the expression for the first element that a selector matches.
func one(selector string) string { return "document.querySelector(" + literal(selector) + ")" }

// want fails unless the expression is true in the page, or becomes so as the browser catches up.
func (t tab) want(format string, args ...any) {
	t.Helper()
	for range 200 {
		if evaluate[bool](t, "Boolean("+format+")", args...) {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Errorf("not so: "+format, args...)
}

// wait is want, for a page that is being loaded anew.
func (t tab) wait(expression string) {
	t.Helper()
	for range 600 {
		var reply struct{ Result struct{ Value bool } }
		if t.try("script.evaluate", object{"expression": "Boolean(" + expression + ")", "target": object{"context": t.context}, "awaitPromise": false}, &reply) == nil && reply.Result.Value {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatalf("not so: %s", expression)
}

// visit opens an address as a link from elsewhere does.
func (t tab) visit(address string) {
	t.Helper()
	t.do("browsingContext.navigate", object{"url": "about:blank", "wait": "complete"})
	t.do("browsingContext.navigate", object{"url": address, "wait": "complete"})
}

// wantInView fails unless the top of an element is what a reader sees at that place, with room below it.
func (t tab) wantInView(selector string) {
	t.Helper()
	t.want(`((node, { left, top } = node.getBoundingClientRect()) => top < innerHeight - 40 && node.contains(document.elementFromPoint(left + 9, top + 4)))(%s)`, one(selector))
}

// click scrolls as little as brings an element into view, and clicks it with the mouse.
func (t tab) click(selector string) {
	t.Helper()
	at := evaluate[[2]int](t, `((node) => {
		node.scrollIntoView({ block: "nearest", inline: "nearest" });
		const box = node.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
	})(%s)`, one(selector))
	t.do("input.performActions", object{"actions": []object{{"type": "pointer", "id": "mouse", "actions": []object{
		{"type": "pointerMove", "x": at[0], "y": at[1]}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0},
	}}}})
}

// WebDriver's codes for keys.
const keyBackspace, keyTab, keyEnter, keyRight, keyDown = "\ue003", "\ue004", "\ue007", "\ue014", "\ue015"

func (t tab) press(keys string) {
	t.Helper()
	var actions []object
	for _, key := range strings.Split(keys, "") {
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	t.do("input.performActions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}

func (t tab) focus(selector string) { t.Helper(); evaluate[any](t, "%s.focus()", one(selector)) }

// search pastes words over what is in the search box.
func (t tab) search(words string) {
	t.Helper()
	evaluate[any](t, `Object.assign(%s, { value: %s }).dispatchEvent(new Event("input"))`, one("#search"), literal(words))
}

// choose picks the option of a menu that has the label.
func (t tab) choose(id, label string) {
	t.Helper()
	evaluate[any](t, `((menu) => {
		menu.value = [...menu.options].find((option) => option.text.includes(%s)).value;
		menu.dispatchEvent(new Event("change"));
	})(%s)`, literal(label), one("select#"+id))
}

func (t tab) view(name string) { t.Helper(); t.click(`nav a[href="#` + name + `"]`) }

// texts returns the text of each element that the selector matches.
func (t tab) texts(selector string) []string {
	t.Helper()
	return evaluate[[]string](t, `[...document.querySelectorAll(%s)].map((node) => node.textContent)`, literal(selector))
}

func (t tab) text(selector string) string { t.Helper(); return strings.Join(t.texts(selector), "\n") }

// download clicks a button, and reads the file that the browser saves, whose name must fit a pattern.
func (t tab) download(selector, name string) string {
	t.Helper()
	dir := t.TempDir()
	t.call(t.TB, "browser.setDownloadBehavior", object{"downloadBehavior": object{"type": "allowed", "destinationFolder": dir}}, nil)
	time.Sleep(120 * time.Millisecond) // Chromium drops a page's eleventh download within a second
	t.click(selector)
	for range 3000 {
		if found := must(filepath.Glob(filepath.Join(dir, name))); len(found) == 1 && len(must(os.ReadDir(dir))) == 1 {
			if content, _ := os.ReadFile(found[0]); strings.HasSuffix(string(content), "\n") {
				return string(content)
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	t.Fatalf("%s saved no %s", selector, name)
	return ""
}

// saved downloads the file of a chart.
func (t tab) saved(name string) string {
	t.Helper()
	return t.download(`[data-save="`+name+`"]`, strings.Replace(name, ".", "*.", 1))
}

func records(tb testing.TB, content string) (rows []map[string]string) {
	tb.Helper()
	text, marked := strings.CutPrefix(content, "\ufeff")
	if !marked {
		tb.Fatalf("the CSV starts with %.20q, want a byte order mark", content)
	}
	lines := must(csv.NewReader(strings.NewReader(text)).ReadAll())
	for _, line := range lines[1:] {
		row := map[string]string{}
		for j, name := range lines[0] {
			row[name] = line[j]
		}
		rows = append(rows, row)
	}
	return rows
}
