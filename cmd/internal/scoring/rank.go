package scoring

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// A Ranker orders candidates within their prompts, wherever in the input they
// stand. Prompts come out in the order in which they first appeared.
//
// It sorts twice, so that it never holds a whole prompt or a list of prompts.
// The first sort, by prompt, tier, reward and row number, gives each row its
// rank and its prompt's first row. The second sorts by those two.
type Ranker struct {
	top              int
	byPrompt, byRank sorter
	// layouts are the sets of column types seen; input files may differ in them.
	layouts    [][]table.Column
	rows       uint64
	lastPrompt string
	key, value []byte

	prompts, allVetoed int
}

// A candidate comes after all those of a lower tier, whatever its reward.
const (
	tierMarker     = 0 // not a candidate: the row at which a stretch of one prompt begins
	tierPlain      = 1
	tierUnfamiliar = 2
	tierVetoed     = 3 // and 4 if it is unfamiliar too
	tierBad        = 5
)

const (
	keyTail    = 1 + 8 + 8 // tier, reward and row number follow the prompt in a key
	rankColumn = 2         // after the ids
	emitBytes  = 1 << 19   // of packed rows in a batch of the output
)

// NewRanker returns an empty ranking, which must be closed. If top is positive,
// it keeps that many of each prompt, and none vetoed or bad.
func NewRanker(top int) *Ranker {
	empty := sorter{budget: sortBudget, fanIn: sortFanIn}
	return &Ranker{top: top, byPrompt: empty, byRank: empty}
}

// Add takes the next batch of the input.
func (r *Ranker) Add(b *Scored) error {
	cols := b.WithRewards(table.Ints("rank", make([]int64, len(b.Rewards))).WithNulls(b.bad)) // Emit fills it in
	layout := r.layoutOf(cols)
	for row, reward := range b.Rewards {
		prompt := b.rows.PromptIDs[row].Key()
		if r.rows == 0 || prompt != r.lastPrompt {
			if err := r.byPrompt.add(r.keyOf(prompt, tierMarker, 0), nil); err != nil {
				return err
			}
		}
		tier := tierOf(b, row)
		if tier != tierPlain {
			reward.Value = reward.Own
		}
		r.value = table.Pack(binary.AppendUvarint(r.value[:0], uint64(layout)), cols, row)
		if err := r.byPrompt.add(r.keyOf(prompt, tier, descending(reward.Value)), r.value); err != nil {
			return err
		}
		r.rows, r.lastPrompt = r.rows+1, prompt
	}
	return nil
}

func (r *Ranker) layoutOf(cols []table.Column) int {
	sameType := func(a, b table.Column) bool { return a.TypeName() == b.TypeName() }
	for i, layout := range r.layouts {
		if slices.EqualFunc(layout, cols, sameType) {
			return i
		}
	}
	r.layouts = append(r.layouts, emptied(cols))
	return len(r.layouts) - 1
}

func emptied(cols []table.Column) []table.Column {
	return seq.Of(len(cols), func(i int) table.Column { return cols[i].Empty() })
}

func tierOf(b *Scored, row int) byte {
	if b.rows.isBad(row) {
		return tierBad
	}
	tier := byte(tierPlain)
	if b.Rewards[row].Vetoed {
		tier = tierVetoed
	}
	if b.Rewards[row].Floored {
		tier += tierUnfamiliar - tierPlain
	}
	return tier
}

func (r *Ranker) keyOf(prompt string, tier byte, reward uint64) []byte {
	r.key = append(binary.AppendUvarint(r.key[:0], uint64(len(prompt))), prompt...)
	r.key = binary.BigEndian.AppendUint64(append(r.key, tier), reward)
	r.key = binary.BigEndian.AppendUint64(r.key, r.rows)
	return r.key
}

// descending maps the highest reward to the lowest number, and NaN to the highest.
func descending(reward float64) uint64 {
	switch {
	case math.IsNaN(reward):
		return math.MaxUint64
	case reward < 0:
		return math.Float64bits(reward)
	}
	return math.MaxInt64 - math.Float64bits(math.Abs(reward)) // the two zeros tie
}

// Emit passes the ranking to write, in batches. It may be called once.
func (r *Ranker) Emit(ctx context.Context, write func(...table.Column) error) error {
	if err := r.number(ctx); err != nil || len(r.layouts) == 0 {
		return err
	}
	layout, size := 0, 0
	cols := emptied(r.layouts[layout])
	err := r.byRank.each(ctx, func(key, value []byte) error {
		next, n := binary.Uvarint(value)
		if int(next) != layout || size >= emitBytes {
			if err := write(cols...); err != nil {
				return err
			}
			layout, size, cols = int(next), 0, emptied(r.layouts[next])
		}
		table.Unpack(cols, value[n:])
		ranks := cols[rankColumn].Ints
		ranks[len(ranks)-1] = int64(binary.BigEndian.Uint64(key[8:]))
		size += len(value)
		return nil
	})
	if err != nil {
		return err
	}
	return write(cols...)
}

// number moves the rows from the first sort to the second, where a key is the
// prompt's first row and the rank.
func (r *Ranker) number(ctx context.Context) error {
	defer r.byPrompt.close()
	var prompt []byte
	var firstRow, rank uint64
	return r.byPrompt.each(ctx, func(key, value []byte) error {
		head, tail := key[:len(key)-keyTail], key[len(key)-keyTail:]
		if !bytes.Equal(head, prompt) {
			prompt, firstRow, rank = append(prompt[:0], head...), binary.BigEndian.Uint64(tail[9:]), 0
			r.prompts++
		}
		tier := tail[0]
		if tier == tierMarker {
			return nil
		}
		if rank++; rank == 1 && tierVetoed <= tier && tier < tierBad {
			r.allVetoed++
		}
		if r.top > 0 && (rank > uint64(r.top) || tier >= tierVetoed) {
			return nil
		}
		r.key = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(r.key[:0], firstRow), rank)
		return r.byRank.add(r.key, value)
	})
}

// Warnings says what a user should know of the ranking, after Emit.
func (r *Ranker) Warnings() []string {
	var warnings []string
	if r.rows > 1 && uint64(r.prompts) == r.rows {
		warnings = append(warnings, fmt.Sprintf("each of the %d prompts has one candidate, so there is nothing to order", r.prompts))
	}
	if r.allVetoed > 0 {
		result := "rank 1 is a vetoed candidate there"
		if r.top > 0 {
			result = "they are not in the output"
		}
		warnings = append(warnings, fmt.Sprintf("every candidate is vetoed for %d of %d prompts: %s", r.allVetoed, r.prompts, result))
	}
	return warnings
}

// Close removes the temporary files.
func (r *Ranker) Close() {
	r.byPrompt.close()
	r.byRank.close()
}
