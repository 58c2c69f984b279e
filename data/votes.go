package data

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// verdicts is the first item's share of a vote, by what the winner is called.
var verdicts = map[string]float64{
	"a": 1, "model_a": 1, "left": 1, colChosen: 1,
	"b": 0, "model_b": 0, "right": 0, colRejected: 0,
	"tie": 0.5, "tie (bothbad)": 0.5, "draw": 0.5, "equal": 0.5,
}

// winnerKey spells alike the ways to write one winner: 1, "+1", 1.0 and true.
func winnerKey(text string) string {
	if x, err := (cell.Style{}).Number(text); err == nil {
		return fmt.Sprint(x + 0)
	}
	return foldWord(whereKey(text))
}

func newWinners(opts Options) (map[string]float64, error) {
	winners := map[string]float64{}
	for _, word := range opts.Missing {
		winners[winnerKey(word)] = missing
	}
	for _, word := range slices.Sorted(maps.Keys(opts.WinnerMap)) {
		share, ok := verdicts[foldWord(opts.WinnerMap[word])]
		if !ok {
			return nil, fault.Badf("--winner-map %s=%s: write a, b or tie after the =; list what is no vote in --missing", word, opts.WinnerMap[word])
		}
		if earlier, ok := winners[winnerKey(word)]; ok && earlier != share {
			return nil, fault.Badf("--winner-map and --missing give %q two meanings; keep one", word)
		}
		winners[winnerKey(word)] = share
	}
	return winners, nil
}

// voteColumns reads the votes in a row.
type voteColumns struct {
	f         *file
	winner    field   // one column, or those of a, b and perhaps a tie
	otherwise float64 // the share in a file without winners
	raters    *raters
}

// read returns a row's votes. Score is NaN in one that has no winner.
func (c *voteColumns) read(row int, a, b ID) (votes []judgement, err error) {
	f := c.f
	if c.winner != nil {
		f.in.used["winners"] = true
	}
	if len(c.winner) < 2 || c.marksSides(row) {
		return c.readFrom(c.winner, "", row, a, b)
	}
	for _, column := range c.winner {
		own, err := c.readFrom(field{column}, joinKey(f.columns[column]), row, a, b)
		if err != nil {
			return nil, err
		}
		votes = append(votes, slices.DeleteFunc(own, func(v judgement) bool { return math.IsNaN(v.Score) })...)
	}
	return votes, nil
}

// marksSides tells columns that mark or count the votes for a, for b and for a tie from a column for each annotator.
func (c *voteColumns) marksSides(row int) bool {
	return len(c.winner) <= 3 && len(c.f.in.WinnerMap) == 0 && !slices.ContainsFunc(c.winner, func(column int) bool {
		v := c.f.value(column, row)
		_, err := plainScale.lookUp(v, c.f.Header().Style)
		return err != nil || personName.MatchString(c.f.columns[column])
	})
}

// readFrom reads the votes in some of the winners' columns. A lone vote is the voter's, unless the row names another.
func (c *voteColumns) readFrom(winner field, voter string, row int, a, b ID) ([]judgement, error) {
	cast := cells{values: []cell.Value{{}}, single: true}
	ratings := []judgement{once(c.otherwise)}
	var err error
	switch {
	case len(winner) > 1:
		ratings, err = c.readSides(row)
	case len(winner) == 1:
		if cast, err = c.list(winner[0], row, a, b); err == nil {
			ratings, err = c.shares(cast, a, b)
		}
	}
	if err != nil {
		return nil, c.f.bad(row, winner, err)
	} else if cast.single {
		ratings[0].Annotator = voter
	}
	if err := c.raters.fill(ratings, cast, row); err != nil {
		return nil, err
	}
	kept := slices.Clone(ratings)
	for i := range kept {
		kept[i].Score = 0
	}
	if err := c.raters.mask(kept, row); err != nil {
		return nil, err
	}
	var votes []judgement
	for i, r := range ratings {
		if kept[i].Score == 0 && (len(ratings) == 1 || cast.single || !cast.values[i].Absent()) {
			votes = append(votes, r)
		}
	}
	return votes, nil
}

// list returns the votes in the winner's cell.
func (c *voteColumns) list(column, row int, a, b ID) (cells, error) {
	v := c.f.value(column, row)
	if _, err := c.share(v, a, b); err != nil && v.Kind == cell.Text && (cell.Bracketed(v.S) || strings.ContainsAny(v.S, ",;|")) {
		v = cell.ParseList(v.S, false)
	}
	if v.Absent() || v.Kind == cell.List && len(v.Items) == 0 {
		return cells{values: []cell.Value{{}}, single: true}, nil
	}
	return c.f.cellsOf(v, column, colWinner)
}

func (c *voteColumns) shares(cast cells, a, b ID) ([]judgement, error) {
	ratings := make([]judgement, len(cast.values))
	for i, v := range cast.values {
		if cast.named {
			ratings[i].Annotator = joinKey(v.Name)
		}
		if v.Kind == cell.Record {
			winner, ok := c.f.in.member(v, colWinner)
			if !ok {
				return nil, fmt.Errorf("a vote has no field \"winner\"; its fields are %s; name the right one with --column 'winner=%s[].NAME'", listed(itemNames(v.Items)), c.f.columns[c.winner[0]])
			}
			v = winner
		}
		var err error
		if ratings[i].Score, err = c.share(v, a, b); err != nil {
			return nil, err
		}
	}
	return ratings, nil
}

// readSides reads columns that mark, or count, the votes for a, for b and for a tie.
func (c *voteColumns) readSides(row int) (ratings []judgement, err error) {
	for k, column := range c.winner {
		n, err := amountOf(c.f.value(column, row), c.f.Header().Style)
		if err != nil || isFraction(n) || c.f.in.spend(n, 10) != nil {
			return nil, fmt.Errorf("%s is neither 0, 1 nor a number of votes within the limit that memory sets", cell.Quote(c.f.value(column, row).String()))
		}
		ratings = append(ratings, slices.Repeat([]judgement{once([...]float64{1, 0, 0.5}[k])}, int(n))...)
	}
	if len(ratings) == 0 {
		return []judgement{once(missing)}, nil
	}
	return ratings, nil
}

func (c *voteColumns) share(v cell.Value, idA, idB ID) (float64, error) {
	id, err := idOf(v)
	if err != nil {
		return 0, err
	}
	winner, a, b := id.Key(), idA.Key(), idB.Key()
	word := foldWord(winner)
	bySide, isSide := verdicts[word]
	byID, isID := 0.0, winner == a || winner == b
	if winner == a {
		byID = 1
	}
	mapped, isMapped := c.f.in.winners[winnerKey(winner)]
	switch {
	case isMapped && (!isID || !math.IsNaN(mapped)):
		return mapped, nil
	case isSide && isID && bySide != byID && a != b:
		return 0, fmt.Errorf("%s may mean a side or the item with that id; for sides, add --winner-map a=a,b=b", cell.Quote(winner))
	case isID && len(c.f.in.WinnerMap) == 0:
		return byID, nil
	case isSide:
		return bySide, nil
	case slices.Contains(cell.Gaps, word):
		return missing, nil
	}
	return 0, fmt.Errorf("%s names no winner; write a, b, tie, or one of the ids %s, or say what each value means, as in --winner-map '%s=a,...'", cell.Quote(winner), listed([]string{a, b}), winner)
}

// joinVotes adds the votes of Options.Comparisons.
func (l *loader) joinVotes(f *file) error {
	sides := [2]field{f.read(f.need(colA)), f.read(f.need(colB))}
	columns := &voteColumns{f: f, winner: f.read(f.find(colWinner)), raters: findRaters(f, false), otherwise: missing}
	pairs := f.read(f.named(colRankingPairs))
	if columns.winner == nil && !l.in.KeepUndecided {
		f.lacks(l.in.column(colWinner), "name the right one with --column winner=NAME, or those that mark each side with --column winner=A+B+TIE")
	}
	if f.err != nil {
		return f.err
	}
	return f.eachRow(func(row int) error {
		var ids [2]ID
		for k, side := range sides {
			var err error
			if ids[k], err = f.needID(side, row); err != nil {
				return err
			}
		}
		votes, err := columns.read(row, ids[0], ids[1])
		if err != nil {
			return err
		}
		var items [2]int
		for k, id := range ids {
			var ok bool
			if items[k], _, ok = l.find(id); !ok {
				l.strayVotes.add(len(votes), id)
				return nil
			}
		}
		first := len(l.judged[0].votes)
		l.addVotes(votes, items)
		for k := first; pairs != nil && k < len(l.judged[0].votes); k++ {
			if n := f.number(pairs, row); n >= 1 {
				l.judged[0].votes[k].Pairs = int(min(n, mostListedPairs))
			}
		}
		return nil
	})
}

func (l *loader) addVotes(votes []judgement, items [2]int) {
	j := l.judged[0]
	for _, v := range votes {
		switch {
		case math.IsNaN(v.Score) && !l.in.KeepUndecided:
			l.undecided++
		case items[0] == items[1]:
			l.againstItself++
		default:
			j.votes = append(j.votes, Vote{A: items[0], B: items[1], Share: v.Score, Group: j.groupIndex.intern(v.Group), Annotator: j.annotatorIndex.intern(v.Annotator)})
			if l.in.Repeats == "last" {
				j.votedAt = append(j.votedAt, v.time)
			}
		}
	}
}
