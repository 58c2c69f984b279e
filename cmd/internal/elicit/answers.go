package elicit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/fault"
)

// mostAnswers bounds the time, which grows with the cube of their number.
const mostAnswers = 3000

// Answers reads ratings of the pool's items: those in tables, which are laid out
// as any ratings are, and then those of the form ID=RATING.
func (p *Pool) Answers(ctx context.Context, paths []string, opts data.Options, pairs []string) ([]Answer, error) {
	rows := map[string]int{}
	for row := range p.set.Len() {
		rows[p.set.ID(row).Key()] = row
	}
	// The training ratings may fall a little short of the scale's ends.
	scale := p.model.Card().Scale
	low, high := scale.Min-(scale.Max-scale.Min)/10, scale.Max+(scale.Max-scale.Min)/10
	if opts.Scale[0] < opts.Scale[1] {
		low, high = opts.Scale[0], opts.Scale[1]
	}
	var answers []Answer
	add := func(source string, id data.ID, score float64, person string) error {
		row, ok := rows[id.Key()]
		if !ok { // a CSV sheet guards an id that looks like a formula
			row, ok = rows[strings.TrimPrefix(id.Key(), "'")]
		}
		switch {
		case !ok:
			return fault.Badf("%s: no item has the id %q; use the ids that elicit printed, with the same DATA", source, id)
		case !(score >= low && score <= high):
			return fault.Badf("%s: the rating %g of %q is off the model's scale, %g to %g; rate on that scale, or give its ends with --scale LOW:HIGH", source, score, id, scale.Min, scale.Max)
		case len(answers) == mostAnswers:
			return fault.Badf("%s: there are more than %d answers; with so many, give the group a head of its own with pluralrm adapt", source, mostAnswers)
		}
		answers = append(answers, Answer{row, score, person})
		return nil
	}
	for _, path := range paths {
		if err := eachRating(ctx, path, opts, add); err != nil {
			return nil, err
		}
	}
	// They continue the tables if those are one person's.
	person := ""
	if len(answers) > 0 && !slices.ContainsFunc(answers, func(a Answer) bool { return a.Person != answers[0].Person }) {
		person = answers[0].Person
	}
	for _, pair := range pairs {
		at := strings.LastIndex(pair, "=")
		score, err := strconv.ParseFloat(strings.TrimSpace(pair[at+1:]), 64)
		if at < 1 || err != nil || math.IsNaN(score) {
			return nil, fault.Badf("--answer %q: write ID=RATING, as in --answer p012-3=4", pair)
		}
		if err := add("--answer", data.TextID(pair[:at]), score, person); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

// eachRating reads a table of id, score and optionally annotator. Of opts, only
// the ways to write a score apply to it.
func eachRating(ctx context.Context, path string, opts data.Options, do func(source string, id data.ID, score float64, person string) error) error {
	set, err := data.Load(ctx, []string{path}, data.Options{
		NoEmbeddings: true, NoText: true, Repeats: cmp.Or(opts.Repeats, "keep"), Optional: []string{"id"},
		ScoreMap: opts.ScoreMap, Missing: opts.Missing, Stdin: opts.Stdin, Note: opts.Note, Warn: opts.Warn, Strict: opts.Strict, Encoding: opts.Encoding, Scale: opts.Scale,
	})
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	rated := false
	for i := range set.Len() {
		if set.Label("id", i) == "" { // row numbers would stand in, and might match
			return fault.Badf("%s has no column \"id\"; give it the columns id and score", path)
		}
		for j, score := range set.Scores(i) {
			person := ""
			if annotators := set.AnnotatorsOf(i); annotators != nil && annotators[j] >= 0 {
				person = set.Annotators()[annotators[j]]
			}
			if err := do(path, set.ID(i), score, person); err != nil {
				return err
			}
			rated = true
		}
	}
	if !rated {
		return fault.Badf("%s has no ratings; fill them in under a column \"score\"", path)
	}
	return nil
}
