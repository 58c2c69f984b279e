package data

import (
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// openSide opens a table that is read apart from any data.
// The sought names help to find a header that stands under a title.
func openSide(ctx context.Context, path string, opts Options, sought []string) (*file, error) {
	in, err := newInput(ctx, Options{Encoding: opts.Encoding, Stdin: opts.Stdin, Note: opts.Note, Warn: opts.Warn, Strict: opts.Strict})
	if err != nil {
		return nil, err
	}
	clear(in.known) // the standard names mean nothing here
	for _, name := range sought {
		in.known[cell.Fold(name)] = true
	}
	return in.open(path, "")
}

// readWhole calls do for each row of such a table, which must have some.
func readWhole(ctx context.Context, path string, opts Options, sought []string, do func(f *file, row int) error) error {
	f, err := openSide(ctx, path, opts, sought)
	if err != nil {
		return err
	}
	defer f.Close()
	for c := range f.use {
		f.use[c] = tabular.Cells
	}
	if err := f.eachRow(func(row int) error { return do(f, row) }); err != nil {
		return err
	}
	if f.before == 0 {
		return fault.Badf("%s has no rows", f.Name)
	}
	return f.in.refusal
}

// featureColumn is a column of a table of features, read both ways.
type featureColumn struct {
	name    string
	texts   []string
	numbers []float64
	words   int   // cells that are not numbers
	err     error // about the first of them
}

// numeric reports whether most of the filled cells are numbers.
func (c *featureColumn) numeric() bool {
	return len(c.numbers)-seq.Count(c.numbers, math.IsNaN) > c.words
}

// LoadFeatures reads a table with a row of numbers for each group. A gap is
// NaN. The groups are named by the column "group"; without one, by the text
// column that holds most of the wanted names, or else by the first. Other text
// columns are left out.
func LoadFeatures(path string, wanted ...string) (groups, columns []string, values [][]float64, err error) {
	return Options{}.LoadFeatures(path, wanted...)
}

// LoadFeatures is the function of that name, with o's encoding and its way to warn.
func (o Options) LoadFeatures(path string, wanted ...string) (groups, columns []string, values [][]float64, err error) {
	table, err := readFeatures(path, o)
	if err != nil {
		return nil, nil, nil, err
	}
	key := keyColumn(table, wanted)
	if key == nil {
		return nil, nil, nil, fault.Badf("%s has no column of group names; add one called \"group\"", path)
	}
	groups, values = key.texts, make([][]float64, len(key.texts))
	seen := map[string]bool{}
	for i, group := range groups {
		if group == "" || seen[group] {
			return nil, nil, nil, fault.Badf("%s, row %d, column %q: the group %q is empty or listed before; give each group one row", path, i+1, key.name, group)
		}
		seen[group] = true
	}
	for _, c := range table {
		// The nameless column is the row number that pandas and R add.
		if c == key || !c.numeric() || c.name == "" || c.name == "Unnamed: 0" {
			continue
		}
		if c.err != nil {
			return nil, nil, nil, c.err
		}
		columns = append(columns, c.name)
		for i, x := range c.numbers {
			values[i] = append(values[i], x)
		}
	}
	if columns == nil {
		return nil, nil, nil, fault.Badf("%s has no column of numbers", path)
	}
	return groups, columns, values, nil
}

func readFeatures(path string, opts Options) (table []*featureColumn, err error) {
	err = readWhole(context.Background(), path, opts, nil, func(f *file, row int) error {
		for i, name := range f.columns {
			if len(table) == i {
				table = append(table, &featureColumn{name: name})
			}
			c, v := table[i], f.value(i, row)
			x, err := f.in.scale.lookUp(v, f.Header().Style)
			if err != nil {
				if x, c.words = math.NaN(), c.words+1; c.err == nil {
					c.err = f.bad(row, field{i}, fmt.Errorf("%s cannot be read as a number; write it plainly, or leave a gap empty", cell.Quote(v.String())))
				}
			}
			c.texts, c.numbers = append(c.texts, joinKey(v.String())), append(c.numbers, x)
		}
		return nil
	})
	return table, err
}

func keyColumn(table []*featureColumn, wanted []string) (key *featureColumn) {
	most := -1
	for _, c := range table {
		if cell.Fold(c.name) == colGroup {
			return c
		}
		hits := seq.Count(wanted, func(name string) bool { return slices.Contains(c.texts, name) })
		if !c.numeric() && c.words > 0 && hits > most {
			key, most = c, hits
		}
	}
	return key
}
