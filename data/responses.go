package data

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// responses reads a row that holds several responses to one prompt. It gives each
// a row in the standard layout, with its embedding, its score and its rank.
type responses struct {
	f     *file
	texts []ref
	parts []responsePart
}

// A responsePart is something that each response has, from a list or from a column for each.
type responsePart struct {
	name   string
	from   []ref
	column int
}

// findResponses adds the steps for the column responses. Without a flag it needs ranks or best beside it.
func (f *file) findResponses() {
	in := f.in
	if f.named(colRankingID) != nil { // as embed wrote it, for the same flags
		for _, name := range []string{colResponses, colRanks, colBest} {
			in.mapped[in.mapping(name)] = true
		}
		in.used["responses"] = true
		return
	}
	texts, ranks, best := f.find(colResponses), f.find(colRanks), f.find(colBest)
	if texts == nil || f.mappedTo(colResponses) == nil && (ranks == nil && best == nil || f.find(colResponse) != nil || in.locatesRatings()) {
		return
	}
	if in.used["responses"] = true; f.mappedTo(colBest) != nil && f.mappedTo(colRanks) != nil {
		f.fail(fault.Badf("--column ranks= and --column best= each say which response won; keep one"))
	} else if f.mappedTo(colBest) != nil {
		ranks = nil
	} else if ranks != nil {
		best = nil
	}
	embeddings := f.find(colEmbedding, "embeddings")
	if embeddings == nil && !in.NoEmbeddings && len(in.Embeddings) == 0 {
		embeddings = texts // as chosen and rejected may be
	}
	r := &responses{f: f, texts: f.refs(texts)}
	var taken field
	take := func(name string, from *file, columns field) {
		if taken = append(taken, columns...); columns != nil {
			r.parts = append(r.parts, responsePart{name: name, from: r.parallel(from.refs(columns))})
		}
	}
	if !slices.Equal(texts, embeddings) {
		take(colResponse, f, texts)
	}
	take(colEmbedding, f, embeddings)
	for _, view := range f.perAttribute() {
		scores, _ := findScores(view)
		take(view.in.scoresName(), view, scores)
	}
	take(colRank, f, ranks)
	take(colBest, f, best)
	for _, c := range taken {
		if c < f.stored {
			f.columns[c] = "" // its parts take its place
		}
	}
	for k, part := range r.parts {
		r.parts[k].column = f.fill(part.name)
	}
	ranking := -1
	if ranks != nil || best != nil {
		ranking = f.fill(colRankingID)
	}
	f.steps = append(f.steps, func(p piece) ([]piece, error) {
		if in.rankings++; ranking >= 0 {
			p = p.with(ranking, cell.Value{Kind: cell.Int, N: in.rankings})
		}
		return r.split(p)
	})
	f.nameItems(true)
}

// endings returns what tells the columns' names apart: a and b of response_a and response_b.
func endings(refs []ref) []string {
	return levelWords(seq.Map(refs, func(r ref) string { return r.name }), plainScale)
}

var responseWord = regexp.MustCompile(`^(response|output|completion|candidate|generation|reply|summary)`)

// responsesLike returns columns of responses whose names end as those of the scores do, or nil.
func (f *file) responsesLike(scores []string) []string {
	texts := slices.DeleteFunc(slices.Clone(f.storedColumns()), func(name string) bool {
		return !responseWord.MatchString(cell.Fold(name)) || slices.Contains(scores, name)
	})
	if len(texts) < 2 || !slices.Equal(levelWords(texts, plainScale), levelWords(scores, plainScale)) {
		return nil
	}
	return texts
}

// parallel puts columns in the order of the responses' columns, if their names end alike.
func (r *responses) parallel(refs []ref) []ref {
	own := endings(refs)
	order := seq.Map(endings(r.texts), func(ending string) int { return slices.Index(own, ending) })
	if len(refs) < 2 || len(refs) != len(order) || slices.Contains(order, -1) {
		return refs
	}
	return seq.Pick(refs, order)
}

// list returns what one list, or several columns, hold for the responses.
func (r *responses) list(p piece, refs []ref) (all []cell.Value) {
	for _, from := range refs {
		v := r.f.at(p, from)
		if len(refs) > 1 && !strings.Contains(from.path, "[]") {
			all = append(all, v)
		} else if vectors := r.tensor(p, from, v); vectors != nil {
			all = append(all, vectors...)
		} else if v = opened(v); v.Nested() {
			all = append(all, elementsOf(v)...)
		} else if !v.Absent() {
			all = append(all, v)
		}
	}
	return all
}

// tensor returns the vectors of a cell that holds several end to end, or nil.
func (r *responses) tensor(p piece, from ref, v cell.Value) (vectors []cell.Value) {
	if len(v.Items) == 0 || v.Items[0].Kind != cell.Float || from.path != "" || r.f.changed[from.column] {
		return nil
	}
	if _, parts, _ := r.f.expansion.chunk.Columns[from.column].Vector(nil, p.row); parts > 1 {
		for items := range slices.Chunk(v.Items, max(1, len(v.Items)/parts)) {
			vectors = append(vectors, cell.Value{Kind: cell.List, Items: items})
		}
	}
	return vectors
}

func (r *responses) split(p piece) ([]piece, error) {
	texts := r.list(p, r.texts)
	n, judged := len(texts), make([]bool, len(texts))
	if v := opened(r.f.at(p, r.texts[0])); len(r.texts) == 1 && !v.Nested() && !v.Absent() {
		return nil, fmt.Errorf("--column responses= needs a list or several columns, and %s holds %s", r.texts[0].name, cell.Quote(v.String()))
	}
	all := slices.Repeat([]piece{p}, n)
	for _, part := range r.parts {
		values, err := texts, error(nil)
		switch part.name {
		case colResponse:
		case colRank:
			values, err = r.ranks(r.list(p, part.from), texts)
		case colBest:
			values, err = r.best(p, part.from, texts)
		default:
			values = r.list(p, part.from)
		}
		if len(values) == 0 {
			values = make([]cell.Value, n)
		} else if len(values) != n && part.name == colEmbedding { // which not every command reads
			values = slices.Repeat([]cell.Value{cell.Invalidf("%d responses need a list of as many embeddings", n)}, n)
		}
		if err == nil && len(values) != n {
			err = fmt.Errorf("it has %s for %s; give one for each", count(len(values), "value"), count(n, "response"))
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", part.from[0].name, err)
		}
		for k, v := range values {
			all[k], judged[k] = all[k].with(part.column, v), judged[k] || !v.Absent() && (part.name != colBest || v.N == 1)
			all[k].place = k + 1
		}
	}
	return seq.Pick(all, seq.Where(n, func(k int) bool { return judged[k] })), nil // an empty column is no response
}

// named finds a response by its column's name or how that ends, by its key or its text, or by a letter for its place.
func (r *responses) named(name string, texts []cell.Value) int {
	same := func(other string) bool { return other != "" && cell.Fold(other) == cell.Fold(name) }
	k := slices.IndexFunc(texts, func(v cell.Value) bool { return same(v.Name) || v.S == name })
	if len(r.texts) == len(texts) {
		if c := max(slices.IndexFunc(r.texts, func(column ref) bool { return same(column.name) }), slices.IndexFunc(endings(r.texts), same)); c >= 0 {
			return c
		}
	}
	if letter := strings.ToLower(strings.TrimSpace(name)); k < 0 && len(letter) == 1 && letter[0] >= 'a' && int(letter[0]-'a') < len(texts) {
		return int(letter[0] - 'a')
	}
	return k
}

// ranks reads each response's rank, or else the responses' names from the best down, as in "B>A=C".
func (r *responses) ranks(given, texts []cell.Value) ([]cell.Value, error) {
	if len(given) == 1 && given[0].Kind == cell.Text && strings.ContainsAny(given[0].S, ">=") {
		given = seq.Map(strings.Split(given[0].S, ">"), cell.TextValue)
	} else if len(given) == 1 && given[0].Kind == cell.Text {
		given = cell.ParseList(given[0].S, true).Items
	}
	ranks := make([]cell.Value, len(texts))
	for place, v := range given {
		rank, err := r.f.in.scale.lookUp(v, cell.Style{})
		names := []string{v.Name}
		switch {
		case v.Nested():
			return nil, errors.New("it holds lists or records, and not ranks; for several people's rankings in a row, add --explode")
		case err != nil:
			names, rank = strings.Split(v.String(), "="), float64(place+1)
		case v.Name == "" && len(given) != len(texts):
			return given, nil // whose length is refused
		}
		for _, name := range names {
			k := place
			if name != "" {
				k = r.named(name, texts)
			}
			if k < 0 || k >= len(ranks) {
				return nil, fmt.Errorf("%s is neither a rank nor the name of a response", cell.Quote(name))
			}
			if !math.IsNaN(rank) {
				ranks[k] = cell.Value{Kind: cell.Float, F: rank}
			}
		}
	}
	return ranks, nil
}

// best marks the chosen response, or all of them for a tie.
func (r *responses) best(p piece, from []ref, texts []cell.Value) ([]cell.Value, error) {
	v, marks := r.f.at(p, from[0]), slices.Repeat([]cell.Value{{Kind: cell.Bool}}, len(texts))
	place, err := r.f.in.scale.lookUp(v, cell.Style{})
	k := r.named(joinKey(v.String()), texts)
	switch {
	case len(from) > 1 || opened(v).Kind == cell.List:
		return nil, errors.New("it holds several choices; for several people's choices in a list, add --explode")
	case err == nil && math.IsNaN(place):
		return nil, nil
	case err != nil && k < 0 && verdicts[foldWord(v.S)] == 0.5:
		return seq.Map(texts, func(text cell.Value) cell.Value {
			return cell.Value{Kind: cell.Bool, N: int64(min(1, len(text.String())))}
		}), nil
	case err == nil && !isFraction(place) && place >= 0 && place <= float64(len(texts)):
		first, err := r.firstPosition()
		if err != nil {
			return nil, err
		}
		k = int(place) - first
	}
	if k < 0 || k >= len(texts) {
		return nil, fmt.Errorf("%s is neither the position nor the name of one of the %d responses; list what is no choice in --missing", cell.Quote(v.String()), len(texts))
	}
	marks[k].N = 1
	return marks, nil
}

// firstPosition says whether best counts from 0 or from 1. The first rows must show it, or else the columns' names or the scale.
func (r *responses) firstPosition() (int, error) {
	f, in := r.f, r.f.in
	if in.positionsFrom == nil && in.Scale != [2]float64{} {
		in.positionsFrom, in.used["ratings"] = new(int(in.Scale[0])), true
	}
	for row := 0; in.positionsFrom == nil && row < f.expansion.chunk.Rows; row++ {
		for _, p := range f.expand(row, f.steps[:len(f.steps)-2]) { // all but this one's own
			if place, err := in.scale.lookUp(f.at(p, r.parts[len(r.parts)-1].from[0]), cell.Style{}); p.err == nil && err == nil && (place == 0 || place == float64(len(r.list(p, r.texts)))) {
				in.positionsFrom = new(int(min(place, 1)))
			}
		}
	}
	if first := slices.Index([]string{"0", "1"}, endings(r.texts)[0]); in.positionsFrom == nil && first >= 0 {
		in.positionsFrom = &first
	}
	if in.positionsFrom == nil {
		return 0, errors.New("its positions may count from 0 or from 1; say which, as in --scale 0:3 or --scale 1:4 for four responses")
	}
	return *in.positionsFrom, nil
}
