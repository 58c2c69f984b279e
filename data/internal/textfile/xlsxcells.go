package textfile

import (
	"bytes"
	"encoding/xml"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
)

// sheetDetails is what a sheet says beyond its cells' text. The library gives it
// cell by cell, in time that grows with the number of merged ranges.
type sheetDetails struct {
	marks  map[int]map[int]mark // by line and column
	merges map[int][]merge      // by their first line
	open   []merge              // those that reach the current line
}

// merge is a range of cells that show one text.
type merge struct {
	left, right, bottom int
	text                string
}

var formulaOrMerge = regexp.MustCompile(`[<:](f[ >]|mergeCell )`)

func readDetails(book *excelize.File, sheet string) (*sheetDetails, error) {
	d := &sheetDetails{marks: map[int]map[int]mark{}, merges: map[int][]merge{}}
	content, dates := sheetXML(book, sheet), dateStyles(book)
	if !slices.Contains(dates, true) && !formulaOrMerge.Match(content) {
		return d, nil
	}
	calc, _ := book.GetCalcProps()
	stale := calc.FullCalcOnLoad != nil && *calc.FullCalcOnLoad // its writer computed nothing, and may store 0
	var parsed struct {
		Cells []struct {
			Ref     string    `xml:"r,attr"`
			Style   int       `xml:"s,attr"`
			Type    string    `xml:"t,attr"`
			Formula *struct{} `xml:"f"`
			Value   string    `xml:"v"`
		} `xml:"sheetData>row>c"`
		Merges []struct {
			Ref string `xml:"ref,attr"`
		} `xml:"mergeCells>mergeCell"`
	}
	if err := xml.NewDecoder(bytes.NewReader(content)).Decode(&parsed); err != nil && content != nil {
		return nil, tabular.Damagedf("%v", err)
	}
	for _, c := range parsed.Cells {
		var m mark
		number, notNumber := cell.Style{}.Number(c.Value)
		switch {
		case c.Formula != nil && (c.Value == "" && c.Type != "str" || c.Value == "0" && stale):
			m = uncomputed
		case notNumber == nil && number > 366 && (c.Type == "" || c.Type == "n") && uint(c.Style) < uint(len(dates)) && dates[c.Style]:
			m = date // a small number in a date's format is still what was typed
		default:
			continue
		}
		if column, line, err := excelize.CellNameToCoordinates(c.Ref); err == nil {
			if d.marks[line] == nil {
				d.marks[line] = map[int]mark{}
			}
			d.marks[line][column-1] = m
		}
	}
	for _, m := range parsed.Merges {
		from, to, _ := strings.Cut(m.Ref, ":")
		left, top, errFrom := excelize.CellNameToCoordinates(from)
		right, bottom, errTo := excelize.CellNameToCoordinates(to)
		if errors.Join(errFrom, errTo) == nil {
			d.merges[top] = append(d.merges[top], merge{left: left - 1, right: right - 1, bottom: bottom})
		}
	}
	return d, nil
}

func sheetXML(book *excelize.File, name string) []byte {
	part := func(name string) []byte {
		stored, _ := book.Pkg.Load(name)
		content, _ := stored.([]byte)
		return content
	}
	var links struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	_ = xml.Unmarshal(part("xl/_rels/workbook.xml.rels"), &links) // the library has read it
	for _, sheet := range book.WorkBook.Sheets.Sheet {
		for _, link := range links.Relationship {
			if sheet.Name == name && link.ID == sheet.ID {
				return part(path.Join("xl", strings.TrimPrefix(link.Target, "/xl/")))
			}
		}
	}
	return nil
}

var (
	dateCode = regexp.MustCompile(`(?i)[dy]|mmm`)
	literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|\\.`)
)

// dateStyles marks the styles that show a number as a date.
func dateStyles(book *excelize.File) (dates []bool) {
	for {
		style, err := book.GetStyle(len(dates))
		if err != nil {
			return dates
		}
		n := style.NumFmt
		dates = append(dates, n >= 14 && n <= 22 || n >= 27 && n <= 36 || n >= 50 && n <= 58 ||
			style.CustomNumFmt != nil && dateCode.MatchString(literals.ReplaceAllString(*style.CustomNumFmt, "")))
	}
}

// complete marks a row's cells and fills those that a merged range covers. Text
// goes down and not across, since a title is merged over the whole table.
func (d *sheetDetails) complete(r *row) {
	r.marks = d.marks[r.line]
	for _, m := range d.merges[r.line] {
		if m.left < len(r.cells) {
			if _, err := (cell.Style{}).Number(r.cells[m.left]); err != nil {
				m.right = m.left
			}
			m.text = r.cells[m.left]
			d.open = append(d.open, m)
		}
	}
	d.open = slices.DeleteFunc(d.open, func(m merge) bool { return m.bottom < r.line })
	if r.blank() {
		return
	}
	for _, m := range d.open {
		r.cells = append(r.cells, make([]string, max(0, m.right+1-len(r.cells)))...)
		for c := m.left; c <= m.right; c++ {
			r.cells[c] = m.text
		}
	}
}
