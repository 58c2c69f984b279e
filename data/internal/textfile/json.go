package textfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

const (
	jsonSpace = " \t\r\n\ufeff\x1e"
	fence     = "```"
	// sampleObjects is how many objects show which columns there are.
	sampleObjects = 10_000
)

func looksLikeJSON(start string) bool {
	return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(start, "["), jsonSpace), "{") || strings.TrimSpace(start) == "[]"
}

// isRemark reports whether a line is a comment, or the fence of pasted Markdown.
func isRemark(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") || strings.HasPrefix(line, fence)
}

// member is a name with its value, which is left as text until it is used.
type member struct{ name, raw string }

type object struct {
	members []member
	line    int
	bytes   int
	err     error
}

// objects reads JSON objects: one to a line, or spread over lines, or in an
// array. It implements [tabular.Reader]. The parser is not encoding/json's, which
// refuses the NaN that Python writes.
type objects struct {
	header tabular.Header
	index  map[string]int
	known  func(string) bool
	text   func() (text string, line int, err error)
	keyed  *braces // nil unless the file is an object keyed by id
	ahead  []object
	err    error // what follows ahead
}

func openJSON(r *bufio.Reader, sample string, hints tabular.Hints) (tabular.Reader, error) {
	o := &objects{index: map[string]int{}, known: hints.Known, text: newBraces(r, 1).next}
	if isKeyed(sample, hints.Known) {
		o.keyed = newBraces(r, 1)
		o.keyed.keyed, o.text = true, o.keyed.next
	} else if oneToALine(sample) { // only then can reading go on after a bad object
		l := newLines(r, sample)
		o.text = func() (string, int, error) {
			line, err := l.next()
			return line, l.number, err
		}
	}
	for size := 0; o.err == nil && len(o.ahead) < sampleObjects && size < tabular.MaxLine; {
		var next object
		if next, o.err = o.read(); o.err == nil {
			o.ahead, size = append(o.ahead, next), size+next.bytes+32*len(next.members)
		}
	}
	if len(o.ahead) == 1 && o.keyed == nil && errors.Is(o.err, io.EOF) {
		if err := o.unwrap(); err != nil {
			return nil, err
		}
	}
	for _, next := range o.ahead {
		for _, m := range next.members {
			if _, ok := o.index[m.name]; !ok {
				o.index[m.name], o.header.Columns = len(o.index), append(o.header.Columns, m.name)
			}
		}
	}
	switch {
	case len(o.index) > tabular.MaxColumns:
		return nil, fmt.Errorf("its %d keys are beyond the limit of %d columns", len(o.index), tabular.MaxColumns)
	case len(o.index) > 0:
		return o, nil
	case len(o.ahead) > 0 && o.ahead[0].err != nil:
		return nil, fmt.Errorf("line %d: %w", o.ahead[0].line, o.ahead[0].err)
	case o.err != nil && !errors.Is(o.err, io.EOF):
		return nil, o.err
	}
	return nil, errors.New("the file has no rows")
}

// oneToALine reports whether the first line is an object, or else the start of
// one that the second line does not continue.
func oneToALine(sample string) bool {
	first, rest, _ := strings.Cut(sample, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	_, firstErr := splitObject(first)
	_, secondErr := splitObject(second)
	return firstErr == nil || secondErr == nil && strings.HasPrefix(first, `{"`) && strings.HasPrefix(second, `{"`) && !strings.Contains(first, "[{") && !strings.HasSuffix(strings.TrimSpace(first), "[")
}

// unwrap looks into a file that is one object, such as {"items": [{...}]}.
func (o *objects) unwrap() error {
	whole := o.ahead[0]
	var arrays []string
	records := 0
	for _, m := range whole.members {
		if strings.HasPrefix(m.raw, "{") {
			records++
		} else if o.known(m.name) {
			return nil // it is a row
		} else if looksLikeJSON(m.raw) {
			arrays = append(arrays, m.raw)
		}
	}
	if len(arrays) == 1 {
		o.ahead, o.err = nil, nil
		o.text = newBraces(strings.NewReader(arrays[0]), whole.line).next
		for o.err == nil {
			var next object
			if next, o.err = o.read(); o.err == nil {
				next.line, o.ahead = 0, append(o.ahead, next)
			}
		}
	} else if records > 1 && records == len(whole.members) && (!o.known(whole.members[0].name) || strings.Contains(whole.members[0].raw, `"0"`)) {
		return errors.New(`the JSON holds columns or an index, not rows; in pandas, use to_json(orient="records", lines=True)`)
	}
	return nil
}

func (o *objects) read() (object, error) {
	for {
		text, line, err := o.text()
		if err != nil {
			return object{}, err
		}
		if start := strings.TrimLeft(text, jsonSpace); start == "" || isRemark(start) {
			continue
		}
		next := object{line: line, bytes: len(text)}
		if o.keyed != nil {
			next.members, next.err = keyedRow(o.keyed.key, text)
		} else {
			next.members, next.err = splitObject(text)
		}
		if next.err != nil {
			next.members = nil
		} else if !utf8.ValidString(text) {
			next.err = errEncoding
		}
		return next, nil
	}
}

func (o *objects) Header() *tabular.Header { return &o.header }

func (o *objects) object() (next object, err error) {
	if len(o.ahead) > 0 {
		next, o.ahead[0], o.ahead = o.ahead[0], object{}, o.ahead[1:]
		return next, nil
	}
	if o.err == nil {
		next, o.err = o.read()
	}
	return next, o.err
}

func (o *objects) Next(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	chunk := &tabular.Chunk{Columns: make([]tabular.Column, len(use))}
	columns := make([]rawValues, len(use))
	for size := 0; chunk.Rows < limit && size < tabular.ChunkBytes; chunk.Rows++ {
		next, err := o.object()
		if err != nil && chunk.Rows == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		for c := range columns {
			if use[c] != tabular.Skip {
				columns[c] = append(columns[c], "")
			}
		}
		for _, m := range next.members {
			switch c, ok := o.index[m.name]; {
			case !ok && o.known(m.name):
				return nil, fmt.Errorf("line %d: the key %q appears here for the first time, too late to be read; add it to the first line, if only as null", next.line, m.name)
			case !ok || use[c] == tabular.Skip:
			case columns[c][chunk.Rows] != "" && columns[c][chunk.Rows] != m.raw:
				next.err = fmt.Errorf("the key %q has two values; keep one", m.name)
			default:
				if columns[c][chunk.Rows] = m.raw; use[c] == tabular.Cells {
					chunk.Bytes += len(m.raw)
				}
			}
		}
		chunk.Lines, chunk.Errs, size = append(chunk.Lines, next.line), append(chunk.Errs, next.err), size+next.bytes+16*len(use)
	}
	for c := range columns {
		chunk.Columns[c] = tabular.Column{Value: columns[c].value, Numbers: columns[c].vector, Copy: columns[c].keep}
	}
	return chunk, nil
}

// rawValues is a column of JSON values, with "" for an absent one.
type rawValues []string

func (r rawValues) value(row int) cell.Value {
	if r[row] == "" {
		return cell.Value{}
	}
	v := cell.Parse(r[row])
	v.S = strings.Clone(v.S) // a bare word would keep its whole line alive
	return v
}

func (r rawValues) vector(dst []float32, row int) ([]float32, int, error) {
	if strings.HasPrefix(r[row], "[") {
		return cell.TextVector(dst, r[row])
	}
	return r.value(row).Vector(dst)
}

// keep leaves valid JSON as it is spelled, and spells the rest anew: Python writes NaN.
func (r rawValues) keep(name string) table.Column {
	var buf bytes.Buffer
	return table.JSONs(name, seq.Of(len(r), func(row int) string {
		if buf.Reset(); json.Compact(&buf, []byte(r[row])) != nil {
			return string(r.value(row).AppendJSON(nil))
		}
		return strings.ToValidUTF8(buf.String(), "\ufffd")
	}))
}
