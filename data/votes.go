package data

import (
	"fmt"
	"math"
	"slices"

	"pluralrm/data/internal/cell"
)

// verdicts is the first item's share of a vote, by what the winner is called.
var verdicts = map[string]float64{
	"a": 1, "model_a": 1, "left": 1, colChosen: 1,
	"b": 0, "model_b": 0, "right": 0, colRejected: 0,
	"tie": 0.5, "tie (bothbad)": 0.5, "draw": 0.5, "equal": 0.5,
}

// voteColumns reads the vote in a row.
type voteColumns struct {
	f         *file
	winner    field
	otherwise float64 // the share in a file without winners
	raters    *raters
}

// read returns a vote without its rows. Its Share is NaN if it has no winner.
func (c *voteColumns) read(row int, a, b ID) (Vote, error) {
	vote := []Rating{{Score: c.otherwise}}
	if c.winner != nil {
		winner, err := c.f.id(c.winner, row)
		if err != nil {
			return Vote{}, err
		}
		if vote[0].Score, err = share(winner.Key(), a.Key(), b.Key()); err != nil {
			return Vote{}, c.f.bad(row, c.winner, err)
		}
	}
	err := c.raters.fill(vote, nil, row, true)
	return Vote{Share: vote[0].Score, Annotator: vote[0].Annotator, Group: vote[0].Group}, err
}

func share(winner, a, b string) (float64, error) {
	word := foldWord(winner)
	bySide, isSide := verdicts[word]
	byID, isID := 0.0, winner == a || winner == b
	if winner == a {
		byID = 1
	}
	switch {
	case isSide && isID && bySide != byID && a != b:
		return 0, fmt.Errorf("%s may mean a side or the item with that id; give the items other ids", cell.Quote(winner))
	case isID:
		return byID, nil
	case isSide:
		return bySide, nil
	case slices.Contains(noScore, word):
		return math.NaN(), nil
	}
	return 0, fmt.Errorf("%s names no winner; write a, b, tie, or one of the ids %s", cell.Quote(winner), listed([]string{a, b}))
}

// joinVotes adds the votes of Options.Comparisons.
func (l *loader) joinVotes(f *file) error {
	sides := [2]field{f.read(f.need(colA)), f.read(f.need(colB))}
	columns := &voteColumns{f: f, winner: f.read(f.find(colWinner)), raters: findRaters(f, false), otherwise: math.NaN()}
	if !l.in.KeepUndecided {
		f.need(colWinner)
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
		vote, err := columns.read(row, ids[0], ids[1])
		if err != nil {
			return err
		}
		var rows [2]int
		for k, id := range ids {
			var ok bool
			if rows[k], _, ok = l.find(id); !ok {
				l.strayVotes.add(1, id)
				return nil
			}
		}
		l.addVote(vote, rows[0], rows[1])
		return nil
	})
}

func (l *loader) addVote(v Vote, a, b int) {
	switch {
	case math.IsNaN(v.Share) && !l.in.KeepUndecided:
		l.undecided++
	case a == b:
		l.againstItself++
	default:
		v.A, v.B = a, b
		v.Group, v.Annotator = l.groupIndex.intern(v.Group), l.annotatorIndex.intern(v.Annotator)
		l.votes = append(l.votes, v)
	}
}
