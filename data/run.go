package data

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A run reads files one after another, a chunk at a time.
type run struct {
	in    *input
	paths []string
	// prepare finds the columns of each file.
	prepare   func(*file) error
	ofSurveys bool // the files are one table of items, which are their columns

	opened      int
	first, file *file // the latter is nil between files
	rows        int   // over all files, with the current chunk's
}

// openData starts the run of DATA. Unless sides says that side files will be read, its options must all serve DATA.
func (in *input) openData(paths []string, sides bool, prepare func(*file) error) (*run, error) {
	paths, err := in.files(paths...)
	if err != nil {
		return nil, err
	}
	if seq.Count(slices.Concat(paths, in.Embeddings, []string{in.Ratings, in.Annotators, in.Comparisons}), func(path string) bool { return path == "-" }) > 1 {
		return nil, fault.Badf("standard input is named twice; only one input can come from it")
	}
	r := &run{in: in, paths: paths, ofSurveys: len(in.ItemColumns) > 0 && in.Ratings == ""}
	r.prepare = func(f *file) error {
		switch err := prepare(f); {
		case err != nil:
			return err
		case !slices.Equal(r.first.applies(), f.applies()):
			return fault.Badf("only one of %s and %s has the column that --where names; files that are read together need the same columns", r.first.Name, f.Name)
		case sides || f != r.first:
			return nil
		case in.Ratings+in.Annotators != "": // --split may be meant for one of those
			return in.checkConditions(f, true)
		}
		return cmp.Or(in.checkConditions(f, true), in.checkSplit(f))
	}
	return r, nil
}

// open opens the next file, unless one is open. After the last it returns io.EOF.
func (r *run) open() (err error) {
	switch {
	case r.file != nil:
		return nil
	case r.opened == len(r.paths):
		return io.EOF
	case r.ofSurveys:
		r.file, err = r.in.openSurveys(r.paths)
		r.opened = len(r.paths)
	default:
		r.file, err = r.in.open(r.paths[r.opened], r.in.Split)
		r.opened++
	}
	if err != nil {
		return err
	}
	r.first = cmp.Or(r.first, r.file)
	return r.prepare(r.file)
}

// nextInFile moves to the open file's next chunk, of at most limit rows. At its end it closes the file.
func (r *run) nextInFile(limit int) error {
	err := r.file.next(limit)
	if err == nil {
		r.rows += r.file.chunk.Rows
	} else if errors.Is(err, io.EOF) {
		r.file.Close()
		r.file = nil
	}
	return err
}

// next moves to the next chunk of any file.
func (r *run) next(limit int) error {
	for {
		if err := r.open(); err != nil {
			return err
		} else if err := r.nextInFile(limit); !errors.Is(err, io.EOF) {
			return err
		}
	}
}

// skipToEnd reads on, so that all rows are counted.
func (r *run) skipToEnd() (err error) {
	for err == nil {
		err = r.next(batchRows)
	}
	return unlessEOF(err)
}

// before counts the rows before the current chunk.
func (r *run) before() int { return r.rows - r.file.chunk.Rows }

func (r *run) noRows() error {
	return fault.Badf("%s has no rows%s", describe(append([]string{r.first.Name}, r.paths[1:]...)), r.in.leftOut())
}

func (r *run) close() {
	if r.file != nil {
		r.file.Close()
	}
	for _, s := range r.in.surveys {
		s.Close()
	}
}

// eachFile has read do all the reading of each file that a side table's path names.
func (in *input) eachFile(path string, read func(*file) error) error {
	paths, err := in.files(path)
	r := &run{in: in, paths: paths, prepare: func(f *file) error { defer f.Close(); return read(f) }}
	for ; err == nil; r.file = nil {
		err = r.open()
	}
	return unlessEOF(err)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
