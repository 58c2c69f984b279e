package data

import (
	"cmp"
	"slices"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
)

// layout says which columns of a data file play which part.
type layout struct {
	*file
	ids, promptIDs, prompts, responses field
	languages, junk                    field
	sides                              []field  // the embeddings; nil if absent or apart
	pairTexts                          [2]field // the chosen and the rejected response
	labels                             []field  // parallel to Options.Labels
	kept                               field
	splits                             bool          // some response was a transcript, which held its prompt
	long                               bool          // an item may have many rows
	ranked                             bool          // they are those of rankings
	ratings                            ratingReaders // nil if none are read
	ranks                              *rankColumns  // nil unless the rows are those of rankings
	votes                              *voteColumns  // nil if none are read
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
	if in.NoText && !withRatings { // a Set needs the text to tell which items are one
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
		l.kept = f.findKept()
	}

	scores, long := findScores(f)
	if len(in.ScoreColumns) > 0 { // then a column for each option, in a row for each annotator
		long = f.find(colAnnotator, "annotator_id") != nil
	}
	if withRatings {
		l.ranks = findRanks(f)
	}
	l.ranked = f.named(colRankingID) != nil
	l.long = l.ids != nil && (long || l.ranked || len(in.Counts) > 0 && in.Ratings == "")
	switch {
	case in.surveys != nil:
	case withRatings && in.Ratings == "":
		l.ratings = seq.Map(f.perAttribute(), findRatings)
	case withRatings && scores != nil && in.Ratings != f.Name:
		in.notef("%s: the column %q is not read, since the ratings come from %s", f.Name, f.columns[scores[0]], in.Ratings)
	}
	if withRatings { // whether the rows are pairs shows only in their embeddings
		l.findLanguages()
		if !in.NoEmbeddings && len(in.Embeddings) == 0 && in.Columns[colEmbedding] == "" { // they go with the standard column
			l.junk = f.read(f.named(JunkColumn))
		}
		l.votes = &voteColumns{f: f, winner: f.read(f.find(colWinner)), otherwise: 1, raters: findRaters(f, true)}
	}
	// A row of empty cells is an unrated item, unless it would need an id or an embedding of its own.
	if l.ids == nil && f.steps == nil && l.sides == nil && l.pairTexts[0] == nil {
		if f.Header().EmptyRows = tabular.InnerEmptyRows; len(in.Embeddings) > 0 {
			f.Header().EmptyRows = tabular.AllEmptyRows
		}
	}
	if f.err == nil && len(in.Embeddings) == 0 && !slices.ContainsFunc(f.use, func(u tabular.Use) bool { return u != tabular.Skip }) {
		in.notef("%s: none of its columns is read: %s; name them with --column", f.Name, listed(f.storedColumns()))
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
// whether there are any. For a Set it reads on to find repeats: a sample of so
// many values, and all of pairs without text.
func (l *layout) dropEmbeddings(s shape, rows int) {
	const sample = 1 << 21
	found := s.dim > 0
	if found && l.votes != nil && (rows*s.width() < sample || s.parts == 2 && (l.pairTexts[0] == nil || l.textsAreVectors())) {
		if l.textsAreVectors() {
			l.pairTexts = [2]field{}
		}
		return
	}
	if found && l.textsAreVectors() {
		l.pairTexts = [2]field{}
		for _, c := range slices.Concat(l.sides...) {
			if !slices.Contains(slices.Concat(l.kept, slices.Concat(l.labels...)), c) {
				l.use[c] = tabular.Skip
			}
		}
	}
	for c, use := range l.use {
		if use == tabular.Vectors {
			l.use[c] = tabular.Skip
		}
	}
	l.sides = nil
}

func (l *layout) hasPrompts() bool { return l.promptIDs != nil || l.prompts != nil }

// identity is what a long table's rows of one item share beside their embedding.
// A ranked response's id is its place, which may differ from person to person.
func (l *layout) identity(e entry) ID {
	if l.ranked {
		return e.PromptID
	}
	return e.ID
}

// entry is one item of a batch, with what its row says about it.
type entry struct {
	Item
	position
	labels  []string
	junk    string
	ratings []judgement
	rank    judgement
	ranking string      // the key of the ranking that it is part of, if any
	paired  bool        // it is the first item of a pair, or the second
	votes   []judgement // on the second
	repeat  bool        // a later row with the same id is the same item
	err     error

	// What tells whether it repeats another, also where its text is dropped.
	namesPrompt              bool // the row gave its prompt id
	promptText, responseText string
	textHash, vectorHash     uint64
}

// entry reads all of a row but its embedding. Number counts rows over all files.
func (l *layout) entry(row, number int) entry {
	e := entry{position: l.position(row), repeat: l.long, labels: make([]string, len(l.labels))}
	keep := func(err error) { e.err = cmp.Or(e.err, err) }
	keep(l.rowErr(row))
	var err error
	if e.ID = IntID(int64(number)); l.ids != nil {
		e.ID, err = l.needID(l.ids, row)
		keep(err)
	}
	e.PromptID, err = l.id(l.promptIDs, row)
	keep(err)
	e.namesPrompt = e.PromptID != (ID{})
	e.Prompt, err = l.text(l.prompts, row)
	if !l.in.NoText || !e.namesPrompt {
		keep(err)
	}
	if e.Response, err = l.text(l.responses, row); !l.in.NoText {
		keep(err)
	}
	if x, ok := chat.Transcripts(e.Response); ok && e.Prompt == "" && l.votes != nil {
		e.Prompt, e.Response, l.splits = x[0].Prompt, x[0].Response, true
	}
	if !e.namesPrompt && l.promptIDs != nil {
		l.in.notef("%s: some rows have no %s; their prompt, or else their id, stands in", l.Name, l.columns[l.promptIDs[0]])
	}
	// A column that nobody asked for must not get a file refused, whatever it holds.
	if len(l.languages) == 1 {
		if v := l.value(l.languages[0], row); v.Kind == cell.Text {
			e.Language = strings.TrimSpace(v.S)
		}
	}
	e.junk, err = l.text(l.junk, row)
	keep(err)
	for k, columns := range l.labels {
		e.labels[k], err = l.text(columns, row)
		keep(err)
	}
	if l.ranks != nil && e.err == nil {
		e.rank, e.ranking, e.err = l.ranks.read(row)
	}
	if l.ratings != nil && e.err == nil {
		e.ratings, err = l.ratings.read(l.file, row)
		keep(ofItem(err, e.ID))
	}
	return e
}

// settle gives an entry its prompt id and its hashes, and drops text that is not wanted.
func (l *layout) settle(e *entry, rowID ID) {
	if l.votes != nil { // for a Set
		named := e.PromptID.Key()
		if e.paired {
			named = "" // a pair's rows may well be numbered as prompts
		}
		e.textHash, e.promptText, e.responseText = textHash(e.Prompt, named, e.Response), e.Prompt, e.Response
	}
	if !e.namesPrompt {
		e.PromptID = defaultPromptID(e.Prompt, rowID)
	}
	if l.in.NoText {
		e.Prompt, e.Response = "", ""
	}
}

// pair turns a row's entry into its chosen and its rejected item.
func (l *layout) pair(e entry, row int) (chosen, rejected entry) {
	both := [2]entry{e, e}
	var sides [2]chat.Exchange
	if l.pairTexts[0] != nil && e.err == nil {
		var err error
		if sides, err = l.pairExchanges(e.Prompt, row); !l.in.NoText {
			both[0].err, both[1].err = err, err
		}
	}
	for k, side := range []string{colChosen, colRejected} {
		item := &both[k]
		item.ID, item.ratings, item.repeat, item.paired = TextID(e.ID.Key()+"/"+side), nil, true, true
		if l.pairTexts[0] != nil {
			item.Prompt, item.Response = cmp.Or(e.Prompt, sides[0].Prompt), sides[k].Response
		}
		l.settle(item, e.ID)
	}
	if both[1].junk = ""; e.ratings != nil && l.in.locatesRatings() && l.in.Fallback == nil {
		l.in.refusef("%s: each row holds a pair of items, so its scores cannot be read; for votes, use --column winner=; for a score of each response, --column responses=A+B --column score=X+Y", l.Name)
	} else if e.ratings != nil {
		l.in.notef("%s: the scores are not read, since each row holds a pair of items", l.Name)
	}
	if l.votes != nil && both[1].err == nil {
		both[1].votes, both[1].err = l.votes.read(row, both[0].ID, both[1].ID)
	}
	return both[0], both[1]
}

// pairExchanges reads the two texts of a pair. Without a prompt of their own,
// they may be whole conversations that hold it.
func (l *layout) pairExchanges(prompt string, row int) (sides [2]chat.Exchange, err error) {
	for k, columns := range l.pairTexts {
		if x, err := l.exchange(nil, columns, false, row); err == nil && prompt == "" {
			sides[k] = x
		} else if sides[k].Response, err = l.text(columns, row); err != nil {
			return sides, err
		}
	}
	if x, ok := chat.Transcripts(sides[0].Response, sides[1].Response); ok && prompt == "" && sides[0].Prompt == "" {
		return [2]chat.Exchange(x), nil
	}
	return sides, nil
}
