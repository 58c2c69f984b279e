package data

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
)

// placeholder stands for an attribute's name in the options.
const placeholder = "{}"

// maxAttributes is the most attributes of a Set.
const maxAttributes = 64

// For returns the options that read one attribute. Its name takes the place of
// {} in Columns, Ratings, ScoreColumns, ItemColumns, Counts and Where. Where
// none has that, it is the name of the column of scores.
func (o Options) For(attribute string) Options {
	placed := false
	fill := func(texts ...string) (filled []string) {
		for _, text := range texts {
			placed, filled = placed || strings.Contains(text, placeholder), append(filled, strings.ReplaceAll(text, placeholder, attribute))
		}
		return filled
	}
	columns := map[string]string{}
	for name, spec := range o.Columns {
		columns[name] = fill(spec)[0]
	}
	o.Columns, o.Attributes, o.Ratings, o.Where = columns, nil, fill(o.Ratings)[0], fill(o.Where...)
	o.ScoreColumns, o.ItemColumns, o.Counts = fill(o.ScoreColumns...), fill(o.ItemColumns...), fill(o.Counts...)
	if !placed && columns[colScore] == "" && len(o.ScoreColumns)+len(o.ItemColumns)+len(o.Counts) == 0 {
		columns[colScore] = attribute
	}
	return o
}

// Attributes names those that [Options.Attributes] read, in order.
func (s *Set) Attributes() []string { return s.all.attributeNames }

// Attribute returns a view of the same items with one attribute's ratings and
// no votes, or nil if there is no such attribute.
func (s *Set) Attribute(name string) *Set {
	k := slices.Index(s.all.attributeNames, name)
	if k < 0 {
		return nil
	}
	return s.view(s.all.attributes[k], nil)
}

// view returns s's rows of other content. Closing it does nothing.
func (s *Set) view(all *content, votes []Vote) *Set {
	rows := s.rows
	if rows == nil {
		rows = seq.Indices(s.Len())
	}
	return &Set{all: all, rows: rows, votes: votes}
}

// WithAttributes returns a view of s's items and votes that has, as attributes,
// the ratings of other sets, joined by id. It is valid until s is closed.
func (s *Set) WithAttributes(names []string, ratings []*Set) (*Set, error) {
	if len(names) != len(ratings) || len(names) > maxAttributes {
		return nil, fault.Badf("there are %d attributes: give at most %d, each with its ratings", len(names), maxAttributes)
	}
	all := s.all.rerated(s.all, func(int) int { return -1 }, nil)
	for k, name := range names {
		if name == "" || strings.ContainsAny(name, ",=") || slices.Contains(names[:k], name) {
			return nil, fault.Badf("the attribute %q needs a name of its own, without a comma or =", name)
		}
		from, rows := ratings[k], map[string]int{}
		for i := range from.Len() {
			rows[from.ID(i).Key()] = from.row(i) + 1
		}
		all.attributes = append(all.attributes, s.all.rerated(from.all, func(item int) int { return rows[s.all.ids.at(item).Key()] - 1 }, nil))
	}
	all.attributeNames = slices.Clone(names)
	return s.view(all, s.votes), nil
}

// rerated returns c's items with the ratings that from has in the given rows, or
// none for -1. Keep, if set, chooses them by their annotator.
func (c *content) rerated(from *content, row func(item int) int, keep func(annotator string) bool) *content {
	to := *c
	to.starts, to.attributes, to.attributeNames = make([]int, c.ids.n+1), nil, nil
	to.groupNames, to.annotatorNames, to.traits, to.classes = from.groupNames, from.annotatorNames, from.traits, from.classes
	var kept []int
	for item := range c.ids.n {
		if r := row(item); r >= 0 {
			for j := from.starts[r]; j < from.starts[r+1]; j++ {
				if keep == nil || from.annotators != nil && from.annotators[j] >= 0 && keep(from.annotatorNames[from.annotators[j]]) {
					kept = append(kept, j)
				}
			}
		}
		to.starts[item+1] = len(kept)
	}
	to.scores, to.groups, to.annotators = pick(from.scores, kept), pick(from.groups, kept), pick(from.annotators, kept)
	return &to
}

// RatedBy returns a view with the ratings and votes of some annotators alone.
// It is valid until s is closed.
func (s *Set) RatedBy(keep func(annotator string) bool) *Set {
	same := func(item int) int { return item }
	all := s.all.rerated(s.all, same, keep)
	all.attributeNames = s.all.attributeNames
	for _, attribute := range s.all.attributes {
		all.attributes = append(all.attributes, attribute.rerated(attribute, same, keep))
	}
	return s.view(all, slices.DeleteFunc(slices.Clone(s.votes), func(v Vote) bool { return v.Annotator == "" || !keep(v.Annotator) }))
}

// loadAttributes reads the input once for each attribute, and its embeddings
// and votes once. So each layout that serves one attribute serves several.
func loadAttributes(ctx context.Context, paths []string, opts Options, budget int64) (set *Set, err error) {
	stdin := func() io.Reader { return opts.Stdin }
	if slices.Contains(append([]string{opts.Ratings, opts.Annotators}, paths...), "-") {
		piped, err := io.ReadAll(cmp.Or(opts.Stdin, io.Reader(os.Stdin)))
		if err != nil {
			return nil, err
		}
		stdin = func() io.Reader { return Buffer("stdin", piped) }
	}
	names, err := findAttributes(ctx, paths, opts, stdin)
	if err != nil {
		return nil, err
	}
	var sets []*Set
	defer func() {
		if err != nil && sets != nil {
			_ = sets[0].Close()
		}
	}()
	said := progress.Said{}
	once := func(say func(string), name string) func(string) {
		if say == nil {
			return nil
		}
		return said.Once(func(text string) { say(name + ": " + text) })
	}
	for k, name := range names {
		own := opts.For(name)
		own.Stdin, own.Note, own.Warn = stdin(), once(opts.Note, name), once(opts.Warn, name)
		if own.shares = len(names); k > 0 {
			own.NoEmbeddings, own.NoText, own.Embeddings, own.Comparisons, own.Shared = true, true, nil, "", true
		}
		ratings, err := load(ctx, paths, own, budget)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", name, err)
		}
		if sets = append(sets, ratings); ratings.Len() > sets[0].Len() && own.Note != nil {
			own.Note(fmt.Sprintf("%s that %q lacks are left out; put the attribute with the most items first", count(ratings.Len()-sets[0].Len(), "item"), names[0]))
		}
	}
	if set, err = sets[0].WithAttributes(names, sets); err == nil {
		set.rows = nil // it owns the embeddings
	}
	return set, err
}

// findAttributes expands the patterns among the attributes.
func findAttributes(ctx context.Context, paths []string, opts Options, stdin func() io.Reader) (names []string, err error) {
	one, other := opts.For("a"), opts.For("b")
	if maps.Equal(one.Columns, other.Columns) && one.Ratings == other.Ratings &&
		slices.Equal(slices.Concat(one.Where, one.ScoreColumns, one.ItemColumns, one.Counts), slices.Concat(other.Where, other.ScoreColumns, other.ItemColumns, other.Counts)) {
		return nil, fault.Badf("every attribute would have the same ratings: write {} for its name, as in --score-columns '{}_*' or --column score=labels.{}")
	}
	for _, name := range opts.Attributes {
		matched := []string{strings.TrimSpace(name)}
		if strings.ContainsAny(name, "*?") {
			if matched, err = matchColumns(ctx, paths, opts, stdin(), name); err != nil {
				return nil, err
			}
		}
		for _, name := range matched {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) > maxAttributes {
		return nil, fault.Badf("%d attributes are beyond the limit of %d; narrow --attributes", len(names), maxAttributes)
	}
	return names, nil
}

// matchColumns returns the names that a pattern matches in the file of the ratings.
func matchColumns(ctx context.Context, paths []string, opts Options, stdin io.Reader, pattern string) ([]string, error) {
	opts.Stdin, opts.ScoreColumns, opts.Counts, opts.ItemColumns = stdin, []string{pattern}, nil, nil
	in, err := newInput(ctx, opts)
	if err != nil {
		return nil, err
	}
	if opts.Ratings != "" {
		paths = []string{opts.Ratings}
	}
	if paths, err = in.files(paths...); err != nil {
		return nil, err
	}
	f, err := in.open(paths[0], in.Split)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	found := f.matchingAll([]string{pattern}, "--attributes")
	others := slices.Concat(f.find(colAnnotators), f.find(colGroups), f.find(colLanguage))
	return f.names(slices.DeleteFunc(found, func(c int) bool { return slices.Contains(others, c) })), f.err
}
