package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// rankColumns reads a row of a ranking: one response's rank, or whether it is the best.
type rankColumns struct {
	id, rank, best field
	raters         *raters
}

// findRanks returns nil unless the rows are those of rankings.
func findRanks(f *file) *rankColumns {
	c := &rankColumns{id: f.named(colRankingID), rank: f.named(colRank), best: f.named(colBest)}
	if c.id == nil || c.rank == nil && c.best == nil {
		return nil
	}
	f.read(slices.Concat(c.id, c.rank, c.best))
	c.raters = findRaters(f, false)
	return c
}

// read returns the current row's rank as the Score, and the key of its ranking. Those
// that were not chosen have an infinite rank, and are not compared with each other.
func (c *rankColumns) read() (rank judgement, ranking string) {
	f, column := c.raters.f, slices.Concat(c.rank, c.best)[:1]
	place, err := plainScale.lookUp(f.value(column[0]), f.Header().Style)
	if f.check(column, err); c.rank == nil && place == 0 {
		place = math.Inf(1)
	}
	id, ranks := f.needID(c.id), []judgement{once(place)}
	c.raters.complete(ranks, cells{single: true})
	return ranks[0], compound([]string{f.Name, id.Key(), ranks[0].Annotator})
}

type rankedItem struct {
	judgement
	item int
}

// placeRanked returns the item of a response in a ranking. People may see a
// prompt's responses in any order, so it is known by its content and not by its id.
func (l *loader) placeRanked(e *entry, at vectors.Place) (item int, err error) {
	content := cmp.Or(e.textHash, e.vectorHash, hashOfNonZero(e.Embedding), xxh3.HashString(e.ID.Key()))
	key := [3]uint64{xxh3.HashString(e.PromptID.Key()), content}
	earlier, seen := l.pairs[key]
	if item = int(earlier[0]); !seen {
		if _, _, taken := l.find(e.ID); taken {
			e.ID = TextID(fmt.Sprint(e.ID, "/", l.ids.n))
		}
		if item, err = l.place(e, at); err != nil {
			return 0, err
		}
		l.pairs[key] = [2]int32{int32(item)}
	}
	if !math.IsNaN(e.rank.Score) {
		k := int(l.rankingIndex.add(e.ranking))
		if k == len(l.rankings) {
			l.rankings = append(l.rankings, nil)
		}
		l.rankings[k] = append(l.rankings[k], rankedItem{e.rank, item})
	}
	return item, nil
}

// joinRankings turns each ranking into the votes on its pairs.
func (l *loader) joinRankings() error {
	for _, ranking := range l.rankings {
		n, first := len(ranking), len(l.judged[0].votes)
		if n*(n-1)/2 > mostListedPairs || l.in.spend(float64(n*(n-1)/2), 10) != nil {
			return fault.Badf("%s: its ranking of %d responses is beyond the limit of %d pairs, or all rankings' pairs are beyond what fits in memory", l.origin(ranking[0].item), n, mostListedPairs)
		}
		for i, a := range ranking {
			for _, b := range ranking[i+1:] {
				if vote := a.judgement; !math.IsInf(min(a.Score, b.Score), 1) {
					vote.Score = float64(1+cmp.Compare(b.Score, a.Score)) / 2
					l.addVotes([]judgement{vote}, [2]int{a.item, b.item}, 0)
				}
			}
		}
		for k := first; k < len(l.judged[0].votes); k++ {
			l.judged[0].votes[k].Pairs = len(l.judged[0].votes) - first
		}
	}
	return nil
}
