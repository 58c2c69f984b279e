package data

import (
	"slices"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/spelling"
	"pluralrm/internal/table"
)

// keys are the columns that every reader of DATA has.
type keys struct {
	*file
	ids, promptIDs, prompts field
	labels                  []field // parallel to Options.Labels
	kept                    field
}

// findLabels finds the columns of Options.Labels, and with keep those of Options.Keep.
func (k *keys) findLabels(keep bool) {
	for _, name := range k.in.Labels {
		columns := k.described(name)
		if slices.Contains(k.in.Optional, name) {
			columns = k.findHere(name)
		} else if columns == nil {
			k.lacks(name, "name one of them")
		}
		k.labels = append(k.labels, k.read(columns))
	}
	for _, name := range k.in.Keep {
		if !keep {
			break
		}
		columns := k.read(k.matching(name))
		if k.kept = append(k.kept, columns...); columns == nil {
			k.lacks(name, "correct --keep")
		}
	}
}

// rowID returns the row's id, or else its number, given the rows before the chunk.
func (k *keys) rowID(before int) ID {
	if k.ids == nil {
		return IntID(int64(before + k.row))
	}
	return k.needID(k.ids)
}

// layout says which columns of a data file play which part.
type layout struct {
	keys
	responses, languages, junk field
	sides                      []field       // the embeddings; nil if absent or apart
	pairTexts                  [2]field      // the chosen and the rejected response
	splits                     bool          // some response was a transcript, which held its prompt
	long                       bool          // an item may have many rows
	ranked                     bool          // they are those of rankings
	ratings                    ratingReaders // nil if none are read
	ranks                      *rankColumns  // nil unless the rows are those of rankings
	votes                      *voteColumns  // nil unless a Set is read
}

// findLayout finds the columns of a data file, and marks those to be read.
func findLayout(f *file, forSet bool) *layout {
	in := f.in
	l := &layout{keys: keys{file: f, promptIDs: f.read(f.findHere(colPromptID)), prompts: f.findHere(colPrompt)}, responses: f.findHere(colResponse)}
	if in.Ratings == "" {
		l.ids = f.read(f.findHere(colID))
	} else {
		l.ids = f.read(f.find(colID))
	}
	l.pairTexts = [2]field{f.find(colChosen), f.find(colRejected)}
	l.findEmbeddings()
	if in.NoText && !forSet { // a Set needs the text to tell which items are one
		if l.responses = nil; l.promptIDs != nil {
			l.prompts = nil
		}
	}
	f.read(slices.Concat(l.prompts, l.responses))
	l.findLabels(!forSet)

	scores, long := findScores(f)
	if len(in.ScoreColumns) > 0 { // then a column for each option, in a row for each annotator
		long = f.find(colAnnotator, "annotator_id") != nil
	}
	if forSet {
		l.ranks = findRanks(f)
	}
	l.ranked = f.named(colRankingID) != nil
	l.long = l.ids != nil && (long || l.ranked || len(in.Counts) > 0 && in.Ratings == "")
	switch {
	case in.surveys != nil:
	case forSet && in.Ratings == "":
		l.ratings = seq.Map(f.perAttribute(), findRatings)
	case forSet && scores != nil && in.Ratings != f.Name:
		in.notef("%s: the column %q is not read, since the ratings come from %s", f.Name, f.columns[scores[0]], in.Ratings)
	}
	if forSet { // whether the rows are pairs shows only in their embeddings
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
	return l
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

// missingScores returns an error if a column of scores was meant, and was not found.
func (l *layout) missingScores() error {
	if l.ratings == nil || l.ratings.first() != nil {
		return nil
	}
	for _, name := range []string{colScore, colScores} {
		if spec := l.in.Columns[name]; spec != "" {
			return l.noColumn(spec, "correct --column "+name+"="+spec)
		}
	}
	if c := slices.IndexFunc(l.storedColumns(), func(name string) bool { return spelling.Slip(cell.Fold(name), colScore) }); c >= 0 {
		return l.noColumn(colScore, "name the right one with --column "+table.ShellWord("score="+l.columns[c]))
	}
	return nil
}
