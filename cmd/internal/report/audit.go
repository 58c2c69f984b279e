package report

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/fault"
)

// ReadAudit returns the sections in a file that an audit printed with --json.
// The file may hold several audits, one after another.
func ReadAudit(path string) ([]describe.Section, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Badf("cannot read the audit: %w", err)
	}
	defer func() { _ = file.Close() }()
	const mend = "make it with pluralrm audit ... --json > FILE"
	// PowerShell's > writes UTF-16.
	decoder := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	var sections []describe.Section
	for {
		var audit struct {
			Sections []describe.Section `json:"sections"`
		}
		switch err := decoder.Decode(&audit); {
		case errors.Is(err, io.EOF) && sections != nil:
			return sections, nil
		case err != nil && !errors.Is(err, io.EOF):
			return nil, fault.Badf("%s is not an audit's JSON (%w); %s", path, err, mend)
		case len(audit.Sections) == 0:
			return nil, fault.Badf("%s has no \"sections\"; %s", path, mend)
		}
		sections = append(sections, audit.Sections...)
	}
}

// withoutText drops the columns in which audits quote items: those whose
// heading is "text", or starts with that word.
func withoutText(sections []describe.Section) []describe.Section {
	sections = slices.Clone(sections)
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
