package head

// Hidden holds a value that the module's own packages may read, and no other
// program. A model embeds its heads so, and an audience its juries.
type Hidden[T any] struct{ value T }

// Hide wraps a value.
func Hide[T any](value T) Hidden[T] { return Hidden[T]{value} }

func (h Hidden[T]) reveal() T { return h.value } //nolint:unused // All, Of and Juries call it through the types that embed it

// All returns a model's heads, one for each attribute. They must not be changed.
func All(m interface{ reveal() []*Head }) []*Head { return m.reveal() }

// Of returns a model's only head, or the first. All have the same input, shared layer and training items.
func Of(m interface{ reveal() []*Head }) *Head { return m.reveal()[0] }

// Juries returns an audience's jury for each attribute, or nil if it is no jury.
// An attribute that has no juror has nil.
func Juries(audience interface{ reveal() []*Jury }) []*Jury { return audience.reveal() }
