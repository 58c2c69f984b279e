package data

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

func (l *loader) joinSideFiles() error {
	in := l.in
	for _, s := range in.surveys {
		if err := l.joinSurvey(s); err != nil {
			return err
		}
	}
	if in.surveys != nil && len(l.judged[0].scores) == 0 {
		return fault.Badf("%s holds no ratings%s", in.surveys[0].Name, in.leftOut())
	}
	if in.Ratings != "" {
		if err := l.joinRatingFiles(); err != nil {
			return err
		}
	}
	if in.Comparisons != "" {
		before := len(l.judged[0].votes)
		if err := in.eachFile(in.Comparisons, l.joinVotes); err != nil {
			return err
		}
		if err := l.reportStrays(in, in.Comparisons, "vote", l.strayVotes, len(l.judged[0].votes)-before); err != nil {
			return err
		}
	}
	return nil
}

// joinRatingFiles reads the one table of ratings, or that of each attribute.
func (l *loader) joinRatingFiles() error {
	readers := []*input{l.in}
	if slices.ContainsFunc(l.in.attributes, func(own *input) bool { return own.Ratings != l.in.Ratings }) {
		readers = l.in.attributes
	}
	for _, in := range readers {
		if err := in.eachFile(in.Ratings, l.joinRatings); err != nil {
			return err
		}
	}
	for k, in := range l.in.perAttribute() {
		if err := l.reportStrays(in, in.Ratings, "rating", l.judged[k].strays, len(l.judged[k].scores)); err != nil {
			return in.about(err)
		}
	}
	return nil
}

// joinRatings adds the ratings of Options.Ratings to the items.
func (l *loader) joinRatings(f *file) error {
	if len(l.in.ItemColumns) > 0 {
		return l.joinSurvey(findSurvey(f))
	}
	id := f.read(f.need(colID))
	var columns ratingReaders
	for _, view := range f.perAttribute() {
		if columns = append(columns, findRatings(view)); columns[len(columns)-1] == nil {
			view.lacks(view.in.column(colScore), "name the right one with --column score=NAME, or several with --score-columns; pluralrm inspect "+f.Name+" suggests flags")
		}
	}
	return f.eachRow(func() {
		ratings := slices.DeleteFunc(columns.read(f), func(r judgement) bool { return math.IsNaN(r.Score) })
		if len(ratings) == 0 && f.fault == nil {
			return
		}
		key := f.needID(id)
		if item, _, ok := l.find(key); ok {
			l.addRatings(item, ratings...)
		} else {
			for _, r := range ratings {
				l.judged[r.attribute].strays.add(1+int(r.more), key)
			}
		}
		f.fault = ofItem(f.fault, key)
	})
}

func (l *loader) addRatings(item int, ratings ...judgement) {
	for _, r := range ratings {
		j := l.judged[r.attribute]
		for range 1 + r.more {
			if j.addRating(item, r.Rating); l.in.Repeats == "last" && len(j.ratedAt) < len(j.scores) {
				j.ratedAt = append(j.ratedAt, r.time)
			}
		}
	}
}

// joinVotes adds the votes of Options.Comparisons.
func (l *loader) joinVotes(f *file) error {
	sides := [2]field{f.read(f.need(colA)), f.read(f.need(colB))}
	columns := &voteColumns{f: f, winner: f.read(f.find(colWinner)), raters: findRaters(f, false), otherwise: noWinner}
	pairs := f.read(f.named(colRankingPairs))
	if columns.winner == nil && !l.in.KeepUndecided {
		f.lacks(l.in.column(colWinner), "name the right one with --column winner=NAME, or those that mark each side with --column winner=A+B+TIE")
	}
	return f.eachRow(func() {
		ids := [2]ID{f.needID(sides[0]), f.needID(sides[1])}
		votes := columns.read(ids[0], ids[1])
		var items [2]int
		for k, id := range ids {
			var ok bool
			if items[k], _, ok = l.find(id); !ok {
				l.strayVotes.add(len(votes), id)
				return
			}
		}
		ofRanking := 0.0
		if pairs != nil {
			ofRanking, _ = f.value(pairs[0]).Number(f.Header().Style)
		}
		if !(ofRanking >= 1) {
			ofRanking = 0
		}
		l.addVotes(votes, items, int(min(ofRanking, mostListedPairs)))
	})
}

// addVotes adds votes on two items, which may be among so many pairs of one ranking.
func (l *loader) addVotes(votes []judgement, items [2]int, pairs int) {
	j := l.judged[0]
	for _, v := range votes {
		switch {
		case !v.counts() && !l.in.KeepUndecided:
			l.undecided++
		case items[0] == items[1]:
			l.againstItself++
		default:
			if !v.counts() {
				v.Score = math.NaN()
			}
			j.votes = append(j.votes, Vote{A: items[0], B: items[1], Share: v.Score, Pairs: pairs, Group: j.groupIndex.intern(v.Group), Annotator: j.annotatorIndex.intern(v.Annotator)})
			if l.in.Repeats == "last" {
				j.votedAt = append(j.votedAt, v.time)
			}
		}
	}
}

// strays counts the rows of a side file that name no item.
type strays struct {
	n     int
	first string
}

func (s *strays) add(n int, id ID) {
	if s.n += n; n > 0 {
		s.first = cmp.Or(s.first, id.String())
	}
}

// reportStrays says how much of a side file was left out, or refuses the file
// if all of it was.
func (l *loader) reportStrays(in *input, path, noun string, s strays, kept int) error {
	switch {
	case kept == 0 && s.n == 0:
		return fault.Badf("%s holds no %ss%s", path, noun, in.leftOut())
	case kept == 0:
		return fault.Badf("%s: none of its %ss names an item: it has ids such as %s, the items have ids such as %s; name the ids' column with --column id=NAME",
			path, noun, cell.Quote(s.first), cell.Quote(l.ids.at(0).String()))
	case s.n > 0:
		in.notef("%s: %d of %s found no item%s and were left out, the first for id %s", path, s.n, count(s.n+kept, noun), map[bool]string{true: " that --where admits"}[l.excluded], cell.Quote(s.first))
	}
	return nil
}
