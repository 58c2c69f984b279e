package report

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// An Audit is what audit prints with --json.
type Audit struct {
	Sections []describe.Section `json:"sections"`
	// Junk is nil unless it is an audit of the reward.
	Junk *model.Verdict `json:"resists_junk"`
}

// ReadAudits reads a file that holds one or more, one after another.
func ReadAudits(path string) (audits []Audit, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Badf("cannot read the audit: %w", err)
	}
	defer func() { _ = file.Close() }()
	const fix = "make it with pluralrm audit ... --json > FILE"
	// PowerShell's > writes UTF-16.
	decoder := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	for {
		var audit Audit
		switch err := decoder.Decode(&audit); {
		case errors.Is(err, io.EOF) && audits != nil:
			return audits, nil
		case err != nil && !errors.Is(err, io.EOF):
			return nil, fault.Badf("%s is not an audit's JSON (%w); %s", path, err, fix)
		case len(audit.Sections) == 0:
			return nil, fault.Badf("%s has no \"sections\"; %s", path, fix)
		}
		audits = append(audits, audit)
	}
}

// auditsView leads with the first finding of each.
func (s *source) auditsView(context.Context) error {
	v := view{Name: "audits", Tab: "Audits", Question: "What did the audits find?"}
	for _, a := range s.Audits {
		first := a.Sections[0]
		v.Answer = append(v.Answer, strings.Join(append([]string{first.Title}, first.Sentences[:min(1, len(first.Sentences))]...), ": "))
		v.Blocks = append(v.Blocks, a.Sections...)
	}
	if s.NoText {
		v.Blocks = withoutText(v.Blocks)
	}
	if v.Blocks != nil {
		s.Views = append(s.Views, v)
	}
	return nil
}

// withoutText drops the columns in which audits quote items: those whose
// heading is "text", or starts with that word.
func withoutText(sections []describe.Section) []describe.Section {
	for i, s := range sections {
		strip := func(row []string) (kept []string) {
			for j, cell := range row {
				if j >= len(s.Header) || !strings.HasPrefix(s.Header[j]+" ", "text ") {
					kept = append(kept, cell)
				}
			}
			return kept
		}
		sections[i].Header, sections[i].Rows = strip(s.Header), nil
		for _, row := range s.Rows {
			sections[i].Rows = append(sections[i].Rows, strip(row))
		}
	}
	return sections
}
