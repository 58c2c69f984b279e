package data

import (
	"math"
	"slices"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// Rating is one person's score for an item.
type Rating struct {
	Score            float64 // NaN is missing
	Annotator, Group string  // "" if unknown
}

// Item is one response to one prompt.
type Item struct {
	// ID defaults to the item's index, and PromptID to a hash of Prompt, or
	// else to ID.
	ID, PromptID     ID
	Prompt, Response string
	Language         string // "" if unknown
	Embedding        []float32
	Ratings          []Rating
	// Junk holds corrupted copies of the response, which teach a head to floor such text.
	Junk []JunkCopy
}

// New returns a Set that holds a copy of items and of any votes among them.
// The items' ids must differ, and their embeddings must be finite and of one
// length.
func New(items []Item, votes ...Vote) (*Set, error) {
	if len(items) == 0 {
		return nil, fault.Badf("there are no items")
	}
	dim := len(items[0].Embedding)
	if dim > maxDim {
		return nil, fault.Badf("item 0: an embedding of %d values is beyond the limit of %d", dim, maxDim)
	}
	b, judged := newBuilder(math.MaxInt64), &judgements{votes: slices.Clone(votes)}
	for i, item := range items {
		if len(item.Embedding) != dim {
			return nil, fault.Badf("item %d: the embedding has %d values, but item 0's has %d", i, len(item.Embedding), dim)
		}
		if k := vectors.NonFinite(item.Embedding); k >= 0 {
			return nil, fault.Badf("item %d: value %d of the embedding is %v; embeddings must be finite", i, k, item.Embedding[k])
		}
		if item.ID == (ID{}) {
			item.ID = IntID(int64(i))
		}
		if first, _, ok := b.find(item.ID); ok {
			return nil, fault.Badf("items %d and %d have the same id %q; give each item its own", first, i, item.ID)
		}
		b.hasPrompts = b.hasPrompts || item.PromptID != (ID{}) || item.Prompt != ""
		b.textHashes.set(i, textHash(item.Prompt, item.PromptID.Key(), item.Response))
		if item.PromptID == (ID{}) {
			item.PromptID = defaultPromptID(item.Prompt, item.ID)
		}
		if err := b.addItem(&item, vectors.Place{}); err != nil {
			return nil, err
		}
		if err := b.addJunk(i, EncodeJunk(item.Junk)); err != nil {
			return nil, fault.Badf("item %d: Junk must have embeddings of %d finite values, and kinds without spaces or colons", i, dim)
		}
		for _, r := range item.Ratings {
			if math.Abs(r.Score) > maxScore {
				return nil, fault.Badf("item %d: the score %v is beyond the limit of ±%g; use NaN for a missing one", i, r.Score, maxScore)
			}
			judged.addRating(i, r)
		}
	}
	for k, v := range votes {
		if min(v.A, v.B) < 0 || max(v.A, v.B) >= len(items) || v.A == v.B || !(v.Share >= 0 && v.Share <= 1) {
			return nil, fault.Badf("vote %d: A and B must be two of the %d items, and Share between 0 and 1", k, len(items))
		}
	}
	all, err := b.finish()
	if err != nil {
		return nil, err
	}
	rated, err := judged.finish(all)
	if err != nil {
		return nil, err
	}
	return &Set{all: all, rated: rated, votes: judged.votes}, nil
}
