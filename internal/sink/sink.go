// Package sink writes columns in each output format. The bytes that a sink
// writes depend on the rows alone, not on how they were batched.
package sink

import "pluralrm/internal/table"

// A Sink takes batches of columns. Every batch has the same names in the same
// order, and columns of one length. A batch of no rows declares the columns.
type Sink interface {
	// Write adds rows. The caller may reuse the columns' slices afterwards.
	Write(cols []table.Column) error
	// Close writes what is still held back. It leaves the writer beneath open.
	Close() error
}

// flushAt is the size in bytes at which the text formats pass their buffer on.
const flushAt = 1 << 16
