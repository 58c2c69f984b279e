package data

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/spelling"
)

// ReadJury calls add for each person of a table that the annotators command
// wrote for the model of that checksum and so many axes. The name is an
// [ID.Key], and place is the offset, the slope, the noise and then the axes.
// Of o it takes the encoding, the standard input and the ways to warn.
func (o Options) ReadJury(ctx context.Context, path, checksum string, axes int, add func(name string, place []float64, weight float64)) error {
	const again = "make it again with: pluralrm annotators MODEL DATA -o jury.csv"
	names := []string{colAnnotator, "model", "offset", "slope", "noise"}
	for k := range axes {
		names = append(names, "axis_"+strconv.Itoa(k+1))
	}
	f, err := openSide(ctx, path, o, append(names, "weight"))
	if err != nil {
		return err
	}
	defer f.Close()
	columns, weights := make([]field, len(names)), f.read(f.named("weight"))
	for k, name := range names {
		columns[k] = f.read(f.named(name))
	}
	annotator, model := columns[0], columns[1]
	if model == nil && len(f.columns) > 0 {
		f.lacks("model", "keep that column, or if the file was made without MODEL, "+again)
	}
	if c := slices.IndexFunc(f.columns, spelling.MeansWeight); c >= 0 && weights == nil {
		f.fail(fault.Badf("%s has a column %q, but weights are read from \"weight\"; rename it so, or to trait_%[2]s if it is no weight", f.Name, f.columns[c]))
	}
	if f.err != nil {
		return f.err
	}
	rows := map[string]int{}
	err = f.eachRow(func(row int) error {
		// This comes first, since another model's jury may well lack an axis.
		if made := strings.TrimSpace(f.value(model[0], row).String()); made == "" {
			return f.bad(row, model, errors.New("the cell is empty, so the row is no person that a model placed; drop it, or "+again))
		} else if made != checksum {
			return f.bad(row, model, fmt.Errorf("the jury was placed by another model (%.19q, not %.19q); with this one, %s", made, checksum, again))
		}
		for k, name := range names {
			if columns[k] == nil {
				f.lacks(name, "keep that column, or "+again)
				return f.err
			}
		}
		id, err := f.id(annotator, row)
		if err != nil {
			return err
		}
		name := strings.Clone(id.Key())
		if name == "" {
			return f.bad(row, annotator, errors.New("the id is empty; a tool may have taken one such as NA for a gap, so have it read the column as text"))
		}
		if first, twice := rows[name]; twice {
			return f.bad(row, annotator, fmt.Errorf("%s is in row %d too; keep one row for each person, and give a weight column to count some more", cell.Quote(name), first))
		}
		rows[name] = f.position(row).row
		place, weight := make([]float64, len(names)-2), 1.0
		for k := range place {
			if place[k] = f.number(columns[2+k], row); math.IsNaN(place[k]) {
				return f.bad(row, columns[2+k], fmt.Errorf("%s is not a number; drop the row, or %s", cell.Quote(f.value(columns[2+k][0], row).String()), again))
			}
		}
		if weights != nil {
			if weight = f.number(weights, row); !(weight >= 0) {
				return f.bad(row, weights, fmt.Errorf("%s is not a weight; write a number from zero up, or drop the row", cell.Quote(f.value(weights[0], row).String())))
			}
		}
		add(name, place, weight)
		return nil
	})
	if err == nil && len(rows) == 0 {
		return fault.Badf("%s has no rows; a jury needs one person or more, so loosen the filter that made it", f.Name)
	}
	if err != nil {
		return err
	}
	return f.in.refusal
}

// number returns NaN for a cell that holds no finite number.
func (f *file) number(column field, row int) float64 {
	x, err := f.in.scale.lookUp(f.value(column[0], row), f.Header().Style)
	if err != nil || math.IsInf(x, 0) {
		return math.NaN()
	}
	return x
}
