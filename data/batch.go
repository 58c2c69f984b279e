package data

import (
	"slices"
	"sync"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/table"
)

// The most that a batch holds.
const (
	batchRows   = 4096
	batchValues = 1 << 20 // of embeddings
	batchBytes  = 8 << 20 // of everything else
)

// Batch is a run of items from one file of a [Stream]. It stays valid until
// Release, whatever is read after it.
type Batch struct {
	entries []entry
	values  []float32
	places  []vectors.Place // parallel to entries
	dim     int
	labels  []string
	kept    []table.Column
	bytes   int
}

// batches recycles the memory of released batches.
var batches = sync.Pool{New: func() any { return new(Batch) }}

// Len returns the number of items.
func (b *Batch) Len() int { return len(b.entries) }

// Dim returns the length of an embedding. It is 0 with [Options.NoEmbeddings],
// and while every row so far is bad.
func (b *Batch) Dim() int { return b.dim }

// Embeddings returns the items' embeddings, one after another.
func (b *Batch) Embeddings() []float32 { return b.values }

// ID returns item i's id; by default its row number over all files, from 0.
func (b *Batch) ID(i int) ID { return b.entries[i].ID }

// PromptID returns item i's prompt id; by default a hash of its prompt, or
// else its id.
func (b *Batch) PromptID(i int) ID { return b.entries[i].PromptID }

// Prompt returns the text of item i's prompt, or "".
func (b *Batch) Prompt(i int) string { return b.entries[i].Prompt }

// Response returns the text of item i, or "".
func (b *Batch) Response(i int) string { return b.entries[i].Response }

// Label returns item i's value in a column that [Options.Labels] named.
func (b *Batch) Label(column string, i int) string {
	if k := slices.Index(b.labels, column); k >= 0 {
		return b.entries[i].labels[k]
	}
	return ""
}

// Err says why item i is bad, with [Options.KeepBadRows]. A bad item's
// embedding is zeros.
func (b *Batch) Err(i int) error { return b.entries[i].err }

// File returns the name of the file that the items came from.
func (b *Batch) File() string { return b.entries[0].file }

// Row returns item i's row in that file, counted from 1.
func (b *Batch) Row(i int) int { return b.entries[i].row }

// Kept returns the columns that [Options.Keep] named. They outlive Release.
func (b *Batch) Kept() []table.Column { return b.kept }

// Release gives the batch's memory to later batches. Neither the batch nor its
// embeddings may be used after it.
func (b *Batch) Release() {
	if len(b.entries) == 0 {
		return
	}
	clear(b.entries)
	*b = Batch{entries: b.entries[:0], values: b.values[:0], places: b.places[:0]}
	batches.Put(b)
}

func (b *Batch) embedding(i int) []float32 { return b.values[i*b.dim : (i+1)*b.dim] }
