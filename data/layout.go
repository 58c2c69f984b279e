package data

import (
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
)

// layout says which columns of a data file play which part.
type layout struct {
	*file
	ids, promptIDs, prompts, responses field
	languages                          field
	sides                              []field  // the embeddings; nil if absent or apart
	pairTexts                          [2]field // the chosen and the rejected response
	labels                             []field  // parallel to Options.Labels
	kept                               field
	long                               bool           // an item may have many rows
	ratings                            *ratingColumns // nil if none are read
	votes                              *voteColumns   // nil if none are read
}

// findLayout finds the columns of a data file, and marks those to be read.
func findLayout(f *file, withRatings bool) (*layout, error) {
	in := f.in
	l := &layout{file: f, promptIDs: f.read(f.findHere(colPromptID)), prompts: f.findHere(colPrompt), responses: f.findHere(colResponse)}
	if in.Ratings == "" {
		l.ids = f.read(f.findHere(colID))
	} else {
		l.ids = f.read(f.find(colID))
	}
	l.pairTexts = [2]field{f.find(colChosen), f.find(colRejected)}
	l.findEmbeddings()
	if in.NoText {
		if l.responses = nil; l.promptIDs != nil {
			l.prompts = nil
		}
	}
	f.read(slices.Concat(l.prompts, l.responses))

	for _, name := range in.Labels {
		if slices.Contains(in.Optional, name) {
			l.labels = append(l.labels, f.read(f.findHere(name)))
			continue
		}
		columns := f.read(f.described(name))
		if l.labels = append(l.labels, columns); columns == nil {
			f.lacks(name, "name one of them")
		}
	}
	if !withRatings {
		for _, name := range in.Keep {
			columns := f.read(f.matching(name))
			if l.kept = append(l.kept, columns...); columns == nil {
				f.lacks(name, "correct --keep")
			}
		}
	}

	scores, long := findScores(f)
	l.long = long && l.ids != nil && len(in.ScoreColumns) == 0
	switch {
	case withRatings && in.Ratings == "":
		l.ratings = findRatings(f)
	case withRatings && scores != nil && in.Ratings != f.Name:
		in.notef("%s: the column %q is not read, since the ratings come from %s", f.Name, f.columns[scores[0]], in.Ratings)
	}
	if withRatings { // whether the rows are pairs shows only in their embeddings
		l.findLanguages()
		l.votes = &voteColumns{f: f, winner: f.read(f.find(colWinner)), otherwise: 1, raters: findRaters(f, true)}
	}
	if f.err == nil && len(in.Embeddings) == 0 && !slices.ContainsFunc(f.use, func(u cell.Use) bool { return u != cell.Skip }) {
		in.notef("%s: none of its columns is read: %s; add a header, or name them with --column", f.Name, listed(f.columns))
	}
	return l, f.err
}

// findLanguages passes over a column that groups the annotators: that language
// is theirs, and not the item's.
func (l *layout) findLanguages() {
	found := l.findHere(colLanguage)
	isTheirs := func(name string) bool { return slices.Equal(l.described(name), found) }
	if _, named := l.in.Columns[colLanguage]; named || !slices.ContainsFunc(l.in.GroupBy, isTheirs) && !isTheirs(l.in.column(colGroup)) {
		l.languages = l.read(found)
	}
}

func (l *layout) findEmbeddings() {
	in := l.in
	if len(in.Embeddings) == 0 {
		if !in.NoEmbeddings {
			l.findHere(colEmbedding)
		}
		l.findHere(colChosen)
		l.findHere(colRejected)
		if l.sides = findEmbeddings(l.file); l.sides == nil && !in.NoEmbeddings {
			l.lacks(colEmbedding, "name it with --column embedding=NAME, give a file of them with --embeddings, or make them with pluralrm embed")
		}
	}
	l.readVectors(l.sides)
	if l.pairTexts[0] == nil || l.pairTexts[1] == nil || !in.NoEmbeddings && l.textsAreVectors() {
		l.pairTexts = [2]field{}
	}
	l.read(slices.Concat(l.pairTexts[:]...))
}

func (l *layout) textsAreVectors() bool {
	return len(l.sides) == 2 && slices.Equal(l.sides[0], l.pairTexts[0])
}

// dropEmbeddings stops reading the embeddings, once the first rows have shown
// whether there are any.
func (l *layout) dropEmbeddings(found bool) {
	if found && l.textsAreVectors() {
		l.pairTexts = [2]field{}
		for _, c := range slices.Concat(l.sides...) {
			if !slices.Contains(slices.Concat(l.kept, slices.Concat(l.labels...)), c) {
				l.use[c] = cell.Skip
			}
		}
	}
	for c, use := range l.use {
		if use == cell.Vectors {
			l.use[c] = cell.Skip
		}
	}
	l.sides = nil
}

func (l *layout) hasPrompts() bool { return l.promptIDs != nil || l.prompts != nil }

// entry is one item of a batch, with what its row says about it.
type entry struct {
	Item
	position
	labels []string
	vote   *Vote // on the second item of a pair
	repeat bool  // a later row with the same id is the same item
	err    error
}

// entry reads all of a row but its embedding. Number counts rows over all files.
func (l *layout) entry(row, number int) entry {
	e := entry{position: l.position(row), repeat: l.long, labels: make([]string, len(l.labels))}
	keep := func(err error) {
		if e.err == nil {
			e.err = err
		}
	}
	keep(l.rowErr(row))
	var err error
	if e.ID = IntID(int64(number)); l.ids != nil {
		e.ID, err = l.needID(l.ids, row)
		keep(err)
	}
	e.PromptID, err = l.id(l.promptIDs, row)
	keep(err)
	e.Prompt, err = l.text(l.prompts, row)
	keep(err)
	e.Response, err = l.text(l.responses, row)
	keep(err)
	if e.PromptID == (ID{}) {
		if l.promptIDs != nil {
			l.in.notef("%s: some rows have no %s; their prompt, or else their id, stands in", l.Name, l.columns[l.promptIDs[0]])
		}
		e.PromptID = defaultPromptID(e.Prompt, e.ID)
	}
	if l.in.NoText {
		e.Prompt = ""
	}
	// A column that nobody asked for must not get a file refused, whatever it holds.
	if len(l.languages) == 1 {
		if v := l.value(l.languages[0], row); v.Kind == cell.Text {
			e.Language = strings.TrimSpace(v.S)
		}
	}
	for k, columns := range l.labels {
		e.labels[k], err = l.text(columns, row)
		keep(err)
	}
	if l.ratings != nil && e.err == nil {
		e.Ratings, e.err = l.ratings.read(row)
	}
	return e
}

// pair turns a row's entry into its chosen and its rejected item.
func (l *layout) pair(e entry, row int) (chosen, rejected entry) {
	both := [2]entry{e, e}
	for k, side := range []string{colChosen, colRejected} {
		item := &both[k]
		item.ID, item.Ratings, item.repeat = TextID(e.ID.Key()+"/"+side), nil, true
		if l.pairTexts[k] != nil && !l.in.NoText && item.err == nil {
			item.Response, item.err = l.text(l.pairTexts[k], row)
		}
	}
	if e.Ratings != nil {
		l.in.notef("%s: the scores are not read, since each row holds a pair of items", l.Name)
	}
	if l.votes != nil && both[1].err == nil {
		vote, err := l.votes.read(row, both[0].ID, both[1].ID)
		both[1].vote, both[1].err = &vote, err
	}
	return both[0], both[1]
}
