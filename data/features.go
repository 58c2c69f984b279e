package data

import (
	"context"
	"math"
	"slices"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// LoadFeatures reads a table with a row of numbers for each group. A gap is
// NaN. The groups are named by the column "group"; without one, by the text
// column that holds most of the wanted names, or else by the first. Other text
// columns are left out.
func (o Options) LoadFeatures(path string, wanted ...string) (groups, columns []string, values [][]float64, err error) {
	rows, err := o.Rows(context.Background(), path)
	if err != nil {
		return nil, nil, nil, err
	}
	key, most := "", -1
	for _, name := range rows[0].Columns() {
		texts := seq.Map(rows, func(r Row) string { return r.Text(name) })
		numbers := seq.Count(rows, func(r Row) bool { return !math.IsNaN(r.Number(name)) })
		words := seq.Count(rows, func(r Row) bool { _, err := r.Parse(name); return err != nil })
		switch hits := seq.Count(wanted, func(group string) bool { return slices.Contains(texts, group) }); {
		case cell.Fold(name) == colGroup:
			key, groups, most = name, texts, math.MaxInt
		case numbers > words && !isRowNumber(name):
			columns = append(columns, name)
		case numbers <= words && words > 0 && hits > most:
			key, groups, most = name, texts, hits
		}
	}
	switch {
	case slices.ContainsFunc(columns, func(name string) bool {
		return seq.Count(columns, func(other string) bool { return other == name }) > 1
	}):
		return nil, nil, nil, rows[0].file.err // which says that they have one name
	case groups == nil:
		return nil, nil, nil, fault.Badf("%s has no column of group names; add one called \"group\"", path)
	case columns == nil:
		return nil, nil, nil, fault.Badf("%s has no column of numbers", path)
	}
	for i, r := range rows {
		if groups[i] == "" || slices.Contains(groups[:i], groups[i]) {
			return nil, nil, nil, r.Badf(key, "", "the group %q is empty or listed before; give each group one row", groups[i])
		}
		values = append(values, make([]float64, len(columns)))
		for c, name := range columns {
			if values[i][c], err = r.Parse(name); err != nil {
				return nil, nil, nil, err
			}
		}
	}
	return groups, columns, values, nil
}
