package data

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"unicode/utf8"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/memory"
	"pluralrm/internal/seq"
)

// Load reads the files that paths name (see [Files]) and joins the side files
// of opts. Items need no ratings. The caller must close the Set.
//
// Embeddings are held in memory while they take at most a quarter of what the
// process may use. Beyond that they are read as needed: from the input itself
// if it holds them uncompressed, and else from a temporary file.
func Load(ctx context.Context, paths []string, opts Options) (*Set, error) {
	return load(ctx, paths, opts, memory.Limit()/4)
}

// loader builds a Set. A row takes this way to it:
//
//	paths.go, run.go         which files are read, one after another
//	internal/source          a file's format, whose reader gives chunks of columns
//	file.go, columns.go      columns by name or path, and rows that expand.go divides
//	layout.go, entry.go      which column plays which part, and a row's item
//	ratings.go, votes.go     its judgements, and in raters.go who gave them
//	stream.go                batches of such items, with their embeddings
//	load.go, join.go         each item once, with the side files' judgements
//	doubts.go                the refusal of a reading that is likely wrong
type loader struct {
	*builder
	in      *input
	judged  []*judgements // by attribute; the first has the votes
	origins [][3]int32    // of each item: its file, first row and line
	files   names

	pairs        map[[3]uint64][2]int32 // the items of each pair, by its prompt and its two sides
	rankings     [][]rankedItem
	rankingIndex names
	letters      hashes // of a long table's items
	excluded     bool   // some items were left out

	repeatedPairs                             int
	retyped, strayVotes                       strays
	undecided, againstItself, repeatedAsItems int
}

func load(ctx context.Context, paths []string, opts Options, budget int64) (set *Set, err error) {
	in, err := newInputOfAttributes(ctx, paths, opts)
	if err != nil {
		return nil, err
	}
	l := &loader{builder: newBuilder(budget), in: in, pairs: map[[3]uint64][2]int32{}}
	defer func() {
		if err != nil && l.vectors != nil {
			_ = l.vectors.Close()
		}
	}()
	for _, own := range in.perAttribute() {
		l.judged = append(l.judged, &judgements{})
		own.countable = min(maxCounted, float64(memory.Limit())/bytesPerRating) / float64(len(in.perAttribute()))
	}
	if in.Annotators != "" {
		if err := in.readPeople(); err != nil {
			return nil, err
		}
	}
	stream, err := in.stream(paths, true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	if err := l.readItems(stream); err != nil {
		return nil, err
	}
	if err := l.joinSideFiles(); err != nil {
		return nil, err
	}
	return l.finishSet(stream)
}

// finishSet makes the Set, once every file is read, and checks it.
func (l *loader) finishSet(stream *Stream) (*Set, error) {
	all, err := l.finish()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(stream.Files()), err)
	}
	set := &Set{all: all}
	for k, in := range l.in.perAttribute() {
		own, err := l.finishAttribute(in, all, stream)
		if err != nil {
			return nil, in.about(err)
		}
		if k == 0 {
			set.rated, set.votes = own.rated, own.votes
			l.report(own, stream.first)
		}
		if err := cmp.Or(in.refusal, in.doubts.check(in, own)); err != nil {
			return nil, in.about(err)
		}
		if in.attribute != "" {
			set.attributeNames, set.attributes = append(set.attributeNames, in.attribute), append(set.attributes, own.rated)
		}
	}
	if set.attributes != nil {
		set.rated = set.rated.picked(set.Len(), func(int) []int { return nil })
	}
	return set, nil
}

// finishAttribute returns the items with one attribute's ratings.
func (l *loader) finishAttribute(in *input, all *content, stream *Stream) (*Set, error) {
	j := l.judged[in.index]
	if err := l.checkOptions(in, stream.first.file); err != nil {
		return nil, err
	}
	if err := j.settleRepeats(in, all, stream.first); err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(in.Ratings, describe(stream.Files())), err)
	}
	j.mergeGroups(in)
	rated, err := j.finish(all)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(stream.Files()), err)
	}
	rated.classes = in.scale.classes.sort(rated.scores)
	if rated.traits, err = in.people.join(in, rated.annotatorNames); err != nil {
		return nil, err
	}
	s := &Set{all: all, rated: rated, votes: j.votes}
	if unrated := seq.Count(seq.Indices(s.Len()), func(i int) bool { return len(s.Scores(i)) == 0 }); len(rated.scores) > 0 {
		in.noteCount(unrated, "item", fmt.Sprintf("of %d had no rating", s.Len()))
	}
	in.noteCount(seq.Count(rated.groups, func(g int32) bool { return g < 0 }), "rating", fmt.Sprintf("of %d had no group", len(rated.scores)))
	return s, nil
}

// readItems places each batch while the next is read.
func (l *loader) readItems(s *Stream) error {
	l.metadata, l.labels = s.Metadata(), map[string][]string{}
	b, err := s.Next()
	for err == nil {
		var reading sync.WaitGroup
		current := b
		reading.Go(func() { b, err = s.Next() })
		refusal := l.placeBatch(current)
		if reading.Wait(); refusal != nil {
			// Without its scores, a long table seems to repeat its items.
			return cmp.Or(s.first.missingScores(), refusal)
		}
	}
	if err := unlessEOF(err); err != nil {
		return err
	}
	l.dim, l.hasPrompts, l.excluded = s.decoder.shape.dim, s.HasPrompts(), s.admitted < s.data.rows
	return l.joinRankings()
}

func (l *loader) placeBatch(b *Batch) error {
	defer b.Release()
	for i := range b.entries {
		e, place := &b.entries[i], l.place
		if e.Embedding = b.embedding(i); e.ranking != "" {
			place = l.placeRanked
		}
		if !e.paired {
			item, err := place(e, b.places[i])
			if err != nil {
				return err
			}
			l.addRatings(item, e.ratings...)
		} else if i%2 == 1 {
			items, err := l.placePair(b.entries[i-1:i+1], b.places[i-1:i+1])
			if err != nil {
				return err
			}
			l.addVotes(e.votes, items, 0)
		}
	}
	return nil
}

// place returns the item that an entry stands for, adding it if it is new.
func (l *loader) place(e *entry, at vectors.Place) (int, error) {
	in := l.in
	if first, _, seen := l.find(e.ID); seen {
		switch {
		case e.repeat:
			return first, l.checkRepeat(e, first)
		case !in.NoEmbeddings && e.ratings == nil && in.Ratings+in.Comparisons == "" && e.textHash == l.textHashes.at(first) && e.responseText != "":
			return 0, fault.Badf("%s repeats the item %s of %s, and no column of ratings was found; if each row is one rating, name its column with --column score=NAME (pluralrm inspect lists the likely ones), and otherwise give each row its own id",
				e.position, cell.Quote(e.ID.String()), l.origin(first))
		case !in.NoEmbeddings || in.Ratings != "" || in.Comparisons != "" || e.ratings != nil:
			return 0, fault.Badf("%s: the id %s is a duplicate of %s; give each item its own, or build one with --column id=A+B; for one rating a row, use --column score=NAME; if each row is one person's, name them with --column annotator=NAME",
				e.position, cell.Quote(e.ID.String()), l.origin(first))
		}
		l.repeatedAsItems++
	}
	item := l.ids.n
	l.origins = append(l.origins, [3]int32{l.files.add(e.file), int32(e.row), int32(e.line)})
	for k, name := range in.Labels {
		if len(l.labels[name]) <= item { // unless it is named twice
			l.labels[name] = appendText(l.labels[name], item, e.labels[k])
		}
	}
	if in.NoText {
		l.lengths = append(l.lengths, int32(utf8.RuneCountInString(e.responseText)))
	}
	if e.repeat && !e.paired && in.NoText { // else the text itself is at hand
		l.letters.set(item, e.letters())
	}
	if l.textHashes.set(item, e.textHash); in.NoEmbeddings {
		l.vectorHashes.set(item, e.vectorHash)
	}
	if err := l.addItem(&e.Item, at); err != nil {
		return 0, err
	}
	if err := l.addJunk(item, e.junk); err != nil {
		return 0, fault.Badf("%s, column %q: %w", e.position, JunkColumn, err)
	}
	return item, nil
}

func (l *loader) origin(item int) position {
	o := l.origins[item]
	return position{l.files.list[o[0]], int(o[1]), int(o[2])}
}

// report says what a reader of the Set could not tell, or might overlook.
func (l *loader) report(s *Set, first *layout) {
	in := l.in
	in.noteCount(l.repeatedPairs, "row", "repeated an earlier pair, and counted as further votes on it")
	in.noteCount(l.retyped.n, "row", fmt.Sprintf("had other text than their item's first: the text differs between the rows of %s, and the first is kept", cell.Quote(l.retyped.first)))
	l.reportDuplicates(s, first)
	in.noteCount(l.undecided, "vote", "had no winner and did not count")
	in.noteCount(l.againstItself, "vote", "compared an item with itself and did not count")
	in.noteCount(l.repeatedAsItems, "row", "had the id of an earlier one, which training refuses; if they are different items, build a key with --column id=A+B")
	if r := first.ratings.first(); r != nil && r.long && r.counts == nil && first.ids == nil && len(s.rated.scores) <= s.Len() {
		in.notef("%s has one score a row and no id, so each row is an item; if rows rate the same item, name its key with --column id=NAME", first.Name)
	}
}
