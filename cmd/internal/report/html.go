package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"pluralrm/cmd/internal/describe"
)

//go:embed web
var web embed.FS

// The page's own scripts, which share one scope in this order.
var scripts = []string{
	"common.js", "save.js", "charts.js", "figure.js", "compare.js", "response.js", "explorer.js",
	"people.js", "groups.js", "why.js", "picks.js", "attributes.js", "checks.js", "views.js",
}

// asset joins embedded files, whose names are constants. A browser hashes them
// with Unix line ends, whatever a checkout has made of those.
func asset(names ...string) (content string) {
	for _, name := range names {
		file, _ := web.ReadFile("web/" + name)
		content += string(file)
	}
	return strings.ReplaceAll(content, "\r\n", "\n")
}

func hashOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// HTML writes the report as one page. Its policy lets the page run the scripts
// that it came with and nothing else, and fetch nothing.
func (r *Report) HTML(w io.Writer) error {
	// Marshal escapes <, > and &, so no text can end a script element.
	encode := func(value any) (template.JS, error) {
		encoded, err := json.Marshal(value)
		return template.JS(encoded), err
	}
	style, script := asset("style.css"), asset(scripts...)
	page, err := template.New("").Funcs(template.FuncMap{"text": isolate, "rows": paddedRows, "json": encode}).Parse(asset("page.html"))
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{
		"Title": r.Title, "Pages": r.pages, "Attributes": r.attributes, "Style": template.CSS(style), "Script": template.JS(script),
		"Policy": fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'", hashOf(script), hashOf(style)),
	})
}

// paddedRows returns a section's rows, all as long as the longest.
func paddedRows(s describe.Section) (rows [][]string) {
	n := len(s.Header)
	for _, row := range s.Rows {
		n = max(n, len(row))
	}
	for _, row := range s.Rows {
		rows = append(rows, slices.Concat(row, make([]string, n-len(row))))
	}
	return rows
}

const rightToLeft = `[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}\p{Nko}]`

var (
	// A run may hold anything but the letters of other scripts, and the brackets of our counts.
	rightToLeftRun   = regexp.MustCompile(rightToLeft + `(?:[^\p{L}()]*` + rightToLeft + `)*\p{M}*`)
	directionControl = regexp.MustCompile(`[\x{202A}-\x{202E}\x{2066}-\x{2069}]`)
)

// isolate escapes one of our sentences, in which a user's names may stand. Each
// right-to-left name is set apart, or it would draw the numbers beside it into its order.
func isolate(text string) template.HTML {
	text = directionControl.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	runs := rightToLeftRun.FindAllStringIndex(text, -1)
	inRuns := 0
	for _, run := range runs {
		inRuns += run[1] - run[0]
	}
	if 2*inRuns > len(text) && !strings.ContainsFunc(text[:runs[0][0]], unicode.IsLetter) {
		runs = [][]int{{0, len(text)}} // it is the user's own sentence, and all of it runs that way
	}
	var b strings.Builder
	at := 0
	for _, run := range runs {
		fmt.Fprintf(&b, "%s<bdi>%s</bdi>", template.HTMLEscapeString(text[at:run[0]]), template.HTMLEscapeString(text[run[0]:run[1]]))
		at = run[1]
	}
	return template.HTML(b.String() + template.HTMLEscapeString(text[at:]))
}
