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
		winners[winnerKey(word)] = noWinner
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

// read returns the current row's votes on the items a and b.
func (c *voteColumns) read(a, b ID) (votes []judgement) {
	f := c.f
	switch f.in.used["winners"] = f.in.used["winners"] || c.winner != nil; {
	case c.winner == nil:
		votes = c.raters.complete([]judgement{once(c.otherwise)}, cells{single: true})
	case len(c.winner) == 1:
		votes = c.readCell(c.winner, "", a, b)
	case c.marksSides():
		votes = c.raters.complete(c.readSides(), cells{single: true})
	default:
		for k, column := range c.winner {
			own := c.readCell(c.winner[k:k+1], joinKey(f.columns[column]), a, b)
			votes = append(votes, slices.DeleteFunc(own, func(v judgement) bool { return !v.counts() })...)
		}
	}
	return slices.DeleteFunc(votes, func(v judgement) bool { return math.IsNaN(v.Score) })
}

// readCell reads the votes in one column. A lone vote is the voter's, unless the row names another.
func (c *voteColumns) readCell(column field, voter string, a, b ID) []judgement {
	f, v := c.f, c.f.value(column[0])
	share := func(v cell.Value) (float64, error) { return c.share(v, a, b) }
	if _, err := share(v); err != nil && v.Kind == cell.Text && (cell.Bracketed(v.S) || strings.ContainsAny(v.S, ",;|")) {
		v = cell.ParseList(v.S, false)
	}
	if v.Kind == cell.List && len(v.Items) == 0 {
		v = cell.Value{}
	}
	cast := f.cellsOf(v, column, colWinner)
	votes := f.judgements(cast, column, share, colWinner)
	for i, v := range cast.values {
		if cast.single {
			votes[i].Annotator = voter
		} else if v.Absent() && len(votes) > 1 { // a gap in a list is not even a vote without a winner
			votes[i].Score = missing
		}
	}
	return c.raters.complete(votes, cast)
}

// marksSides tells columns that mark or count the votes for a, for b and for a tie from a column for each annotator.
func (c *voteColumns) marksSides() bool {
	return len(c.winner) <= 3 && len(c.f.in.WinnerMap) == 0 && !slices.ContainsFunc(c.winner, func(column int) bool {
		_, err := plainScale.lookUp(c.f.value(column), c.f.Header().Style)
		return err != nil || personName.MatchString(c.f.columns[column])
	})
}

// readSides reads such columns.
func (c *voteColumns) readSides() (votes []judgement) {
	f := c.f
	for k, column := range c.winner {
		n, err := amountOf(f.value(column), f.Header().Style)
		if err != nil || isFraction(n) || f.in.spend(n, 10) != nil {
			f.rejectf(c.winner, "%s is neither 0, 1 nor a number of votes within the limit that memory sets", cell.Quote(f.value(column).String()))
			return nil
		}
		votes = append(votes, slices.Repeat([]judgement{once([...]float64{1, 0, 0.5}[k])}, int(n))...)
	}
	if len(votes) == 0 {
		return []judgement{once(noWinner)}
	}
	return votes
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
	case isMapped && (!isID || mapped != noWinner):
		return mapped, nil
	case isSide && isID && bySide != byID && a != b:
		return 0, fmt.Errorf("%s may mean a side or the item with that id; for sides, add --winner-map a=a,b=b", cell.Quote(winner))
	case isID && len(c.f.in.WinnerMap) == 0:
		return byID, nil
	case isSide:
		return bySide, nil
	case cell.IsGap(word):
		return noWinner, nil
	}
	return 0, fmt.Errorf("%s names no winner; write a, b, tie, or one of the ids %s, or say what each value means, as in --winner-map '%s=a,...'", cell.Quote(winner), listed([]string{a, b}), winner)
}
