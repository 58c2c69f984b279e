package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"pluralrm/data/internal/tabular"

	"github.com/xuri/excelize/v2"
)

// workbook is a grid that closes its file.
type workbook struct {
	*grid
	io.Closer
}

// OpenWorkbook reads a sheet of an xlsx file: the one that hints name, or else
// the one whose header has most of the sought columns.
func OpenWorkbook(r io.Reader, hints tabular.Hints) (tabular.Reader, error) {
	// Below the second limit, excelize would leave temporary files after a kill.
	book, err := excelize.OpenReader(r, excelize.Options{RawCellValue: true, UnzipSizeLimit: tabular.MaxPiece, UnzipXMLSizeLimit: tabular.MaxPiece})
	if err != nil {
		return nil, fmt.Errorf("the workbook cannot be read (%w); save the sheet as CSV", err)
	}
	g, err := openSheet(book, hints)
	if err != nil {
		return nil, errors.Join(err, book.Close())
	}
	return workbook{g, book}, nil
}

func openSheet(book *excelize.File, hints tabular.Hints) (*grid, error) {
	sheets := book.GetSheetList()
	best, most := []string{hints.Sheet}, -1
	if !slices.Contains(sheets, hints.Sheet) {
		best = nil
		for _, sheet := range sheets {
			next, err := sheetRows(book, sheet)
			if visible, _ := book.GetSheetVisible(sheet); err != nil || !visible {
				continue // a chart, or hidden
			}
			rows, _, _ := sampleRows(next, 2*headerRows)
			if len(rows) < 2 {
				continue
			}
			if hits := rows[findHeader(rows, hints.Known)].sought(hints.Known); hits > most {
				best, most = []string{sheet}, hits
			} else if hits == most {
				best = append(best, sheet)
			}
		}
	}
	switch {
	case len(best) == 0:
		return nil, errors.New("the workbook has no rows")
	case len(best) > 1:
		return nil, fmt.Errorf("the sheets %q could each be meant; pick one with --split NAME", best)
	case len(sheets) > 1 && best[0] != hints.Sheet:
		hints.Note(fmt.Sprintf("reading the sheet %q of %q; --split NAME picks another", best[0], sheets))
	}
	details, err := readDetails(book, best[0])
	if err != nil {
		return nil, err
	}
	next, err := sheetRows(book, best[0])
	if err != nil {
		return nil, err
	}
	g, err := newGrid(func() (row, error) {
		r, err := next()
		details.complete(&r)
		return r, err
	}, hints, false)
	if err == nil {
		g.header.Sheet = best[0]
	}
	return g, err
}

func sheetRows(book *excelize.File, sheet string) (func() (row, error), error) {
	rows, err := book.Rows(sheet)
	line := 0
	return func() (row, error) {
		if line++; !rows.Next() {
			return row{}, cmp.Or(rows.Error(), io.EOF)
		}
		cells, err := rows.Columns(excelize.Options{RawCellValue: true})
		r := row{cells: cells, line: line, gaps: 1} // if it is blank, it is a row of empty cells
		for _, c := range cells {
			r.bytes += len(c)
		}
		return r, err
	}, err
}
