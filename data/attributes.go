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
func (s *Set) Attributes() []string { return s.attributeNames }

// Attribute returns a view of the same items with one attribute's ratings and
// no votes, or nil if there is no such attribute.
func (s *Set) Attribute(name string) *Set {
	k := slices.Index(s.attributeNames, name)
	if k < 0 {
		return nil
	}
	view := s.view()
	view.rated, view.votes, view.attributes, view.attributeNames = s.attributes[k], nil, nil, nil
	return view
}

// WithAttributes returns a view of s's items and votes that has, as attributes,
// the ratings of other sets, joined by id. It is valid until s is closed.
func (s *Set) WithAttributes(names []string, sets []*Set) (*Set, error) {
	if len(names) != len(sets) {
		return nil, fault.Badf("there are %d attributes and %d sets of ratings", len(names), len(sets))
	} else if err := checkAttributes(names); err != nil {
		return nil, err
	}
	view := s.view()
	view.rated, view.attributeNames = s.rated.picked(s.all.ids.n, func(int) []int { return nil }), slices.Clone(names)
	view.attributes = seq.Map(sets, func(from *Set) *ratings {
		rows := map[string]int{}
		for i := range from.Len() {
			rows[from.ID(i).Key()] = from.row(i)
		}
		return from.rated.picked(s.all.ids.n, func(item int) []int {
			if row, ok := rows[s.all.ids.at(item).Key()]; ok {
				return from.rated.of(row)
			}
			return nil
		})
	})
	return view, nil
}

func checkAttributes(names []string) error {
	if len(names) > maxAttributes {
		return fault.Badf("%d attributes are beyond the limit of %d; narrow --attributes", len(names), maxAttributes)
	}
	for k, name := range names {
		if name == "" || strings.ContainsAny(name, ",=") || slices.Contains(names[:k], name) {
			return fault.Badf("the attribute %q needs a name of its own, without a comma or =", name)
		}
	}
	return nil
}

// newInputOfAttributes is newInput for options that may have attributes. The input
// that it returns reads the items and the votes, as the first attribute's options
// say. Each attribute has another, which reads its ratings from the same rows.
func newInputOfAttributes(ctx context.Context, paths []string, opts Options) (*input, error) {
	if len(opts.Attributes) == 0 {
		return newInput(ctx, opts)
	}
	names, err := findAttributes(ctx, paths, &opts)
	if err != nil {
		return nil, err
	}
	optionsFor := func(name string) Options {
		own := opts.For(name)
		if opts.Adjust != nil {
			opts.Adjust(name, &own)
		}
		return own
	}
	common := optionsFor(names[0])
	common.Where = slices.DeleteFunc(slices.Clone(opts.Where), func(text string) bool { return strings.Contains(text, placeholder) })
	in, err := newInput(ctx, common)
	if err != nil {
		return nil, err
	}
	for k, name := range names {
		own, err := newInput(ctx, optionsFor(name))
		if err != nil {
			return nil, err
		}
		own.attribute, own.index, own.findings = name, k, in.findings
		for _, c := range in.conditions {
			own.conditions[slices.Index(own.Where, c.text)] = c
		}
		in.attributes = append(in.attributes, own)
	}
	return in, nil
}

// perAttribute returns what reads each attribute's ratings, which without attributes is the input itself.
func (in *input) perAttribute() []*input {
	if in.attributes == nil {
		return []*input{in}
	}
	return in.attributes
}

// perAttribute returns the file as each of [input.perAttribute] sees it.
func (f *file) perAttribute() []*file {
	if f.views == nil {
		return []*file{f}
	}
	return f.views
}

// about names the attribute in an error.
func (in *input) about(err error) error {
	if err == nil || in.attribute == "" {
		return err
	}
	return fmt.Errorf("attribute %q: %w", in.attribute, err)
}

// scoresName names the column in which an expansion puts the attribute's scores.
func (in *input) scoresName() string {
	if in.index == 0 {
		return colScore
	}
	return fmt.Sprint(colScore, " of attribute ", in.index+1)
}

// findRoutes finds the columns of conditions such as question={}.
func (f *file) findRoutes() {
	f.routes = map[string][]int{}
	for _, view := range f.views {
		view.findFilters()
		for _, c := range view.filters {
			if !slices.Contains(f.in.conditions, c.condition) && !slices.Contains(f.keys, c.column) {
				f.keys = append(f.keys, c.column)
			}
		}
	}
}

// rated lists those of [file.perAttribute] whose own conditions admit the row.
// It asks them once for each value, or the time would grow with their number squared.
func (f *file) rated() []int {
	key := ""
	for _, c := range f.keys {
		key += f.value(c).String() + "\n"
	}
	found, ok := f.routes[key]
	if !ok {
		found = seq.Where(len(f.perAttribute()), func(k int) bool { return f.keys == nil || f.views[k].passes() })
		if len(f.routes) < 1000 {
			f.routes[key] = found
		}
	}
	return found
}

// findAttributes expands the patterns among the attributes.
func findAttributes(ctx context.Context, paths []string, opts *Options) (names []string, err error) {
	one, other := opts.For("a"), opts.For("b")
	if maps.Equal(one.Columns, other.Columns) && one.Ratings == other.Ratings &&
		slices.Equal(slices.Concat(one.Where, one.ScoreColumns, one.ItemColumns, one.Counts), slices.Concat(other.Where, other.ScoreColumns, other.ItemColumns, other.Counts)) {
		return nil, fault.Badf("every attribute would have the same ratings: write {} for its name, as in --score-columns '{}_*' or --column score=labels.{}")
	}
	if opts.Ratings != "" {
		paths = []string{opts.Ratings}
	}
	for _, name := range opts.Attributes {
		matched := []string{strings.TrimSpace(name)}
		if strings.ContainsAny(name, "*?") {
			if matched, err = matchColumns(ctx, paths, opts, name); err != nil {
				return nil, err
			}
		}
		for _, name := range matched {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, checkAttributes(names)
}

// matchColumns returns the names that a pattern matches in the file of the ratings.
func matchColumns(ctx context.Context, paths []string, opts *Options, pattern string) ([]string, error) {
	own := *opts
	own.ScoreColumns, own.Counts, own.ItemColumns = []string{pattern}, nil, nil
	if slices.Contains(paths, "-") { // its header is read twice
		piped, err := io.ReadAll(cmp.Or(opts.Stdin, io.Reader(os.Stdin)))
		if err != nil {
			return nil, err
		}
		own.Stdin, opts.Stdin = Buffer("stdin", piped), Buffer("stdin", piped)
	}
	in, err := newInput(ctx, own)
	if err != nil {
		return nil, err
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
