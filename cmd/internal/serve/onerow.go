package serve

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
)

// Package data spends several times as long opening a source as reading one row
// from it. So the commonest request, one embedding with or without an id, is read
// here. Anything else, and anything wrong, is left to package data.

const plainID = `"id"\s*:\s*(0|[1-9]\d{0,14}|"[A-Za-z\d][\w.:/-]*")`

var (
	beforeVector = regexp.MustCompile(`^\[\s*\{\s*(?:` + plainID + `\s*,\s*)?"embedding"\s*:\s*$`)
	afterVector  = regexp.MustCompile(`^\s*(?:,\s*` + plainID + `\s*)?\}\s*\]\s*$`)
)

// renames reports whether a checkpoint's columns could give such a row another meaning.
func renames(columns map[string]string) bool {
	for _, spec := range columns {
		for name := range strings.SplitSeq(spec, "+") {
			if strings.EqualFold(name, "id") || strings.EqualFold(name, "embedding") {
				return true
			}
		}
	}
	return false
}

// oneRow reports whether the call is such a request.
func (c *call) oneRow() (rows scoring.Rows, ok bool) {
	if !c.standardColumns || c.keep != nil || c.audienceColumn != "" || !bytes.HasPrefix(c.rows, []byte("[")) {
		return rows, false
	}
	from, to := 1+bytes.IndexByte(c.rows[1:], '['), bytes.IndexByte(c.rows, ']')
	if from < 1 || to < from || from > 256 || len(c.rows) > min(to+256, 512+64*c.config.Model.Dim()) {
		return rows, false
	}
	before, after := beforeVector.FindSubmatch(c.rows[:from]), afterVector.FindSubmatch(c.rows[to+1:])
	if before == nil || after == nil || before[1] != nil && after[1] != nil {
		return rows, false
	}
	id := data.IntID(0)
	if given := string(before[1]) + string(after[1]); strings.HasPrefix(given, `"`) {
		id = data.TextID(strings.Trim(given, `"`))
	} else if n, err := strconv.ParseInt(given, 10, 64); err == nil {
		id = data.IntID(n)
	}
	dim := c.config.Model.Dim()
	rows = scoring.Rows{IDs: []data.ID{id}, PromptIDs: []data.ID{id}, Embeddings: make([]float32, 0, dim), Dim: dim}
	if c.ranking {
		clear(rows.PromptIDs)
	}
	numbers := string(c.rows[from+1 : to])
	if strings.Contains(numbers, "x") || strings.Contains(numbers, "X") || strings.Contains(numbers, "_") { // ParseFloat reads more than JSON has
		return rows, false
	}
	for word := range strings.SplitSeq(numbers, ",") {
		x, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil || !(-1e30 < x && x < 1e30) || len(rows.Embeddings) == dim {
			return rows, false
		}
		rows.Embeddings = append(rows.Embeddings, float32(x))
	}
	return rows, len(rows.Embeddings) == dim
}
