package scoring

import (
	"fmt"

	"pluralrm/internal/head"
	"pluralrm/model"
)

// Strays counts the rows that lie outside a model's training embeddings.
type Strays struct{ rows, unfamiliar, foreign int }

// Add counts one row.
func (s *Strays) Add(p model.Prediction) {
	s.rows++
	if p.Unfamiliar {
		s.unfamiliar++
	}
	if p.Foreign {
		s.foreign++
	}
}

// Since returns the counts less earlier ones.
func (s Strays) Since(before Strays) Strays {
	return Strays{s.rows - before.rows, s.unfamiliar - before.unfamiliar, s.foreign - before.foreign}
}

// Mismatch says that a fifth of the rows or more were not embedded as m's training
// data was, or returns "". Junk is unfamiliar too, so that alone counts only if
// nothing else can tell: m has no guard, and the rows' recipe is not recorded.
func (s Strays) Mismatch(m *model.Model, recorded bool) string {
	const fewest = 3 // single rows get the floor
	n := s.foreign
	if !recorded && head.Of(m).Guard.Out == 0 && 10*s.unfamiliar >= 3*s.rows && s.unfamiliar >= 10 {
		n = s.unfamiliar
	}
	if n < fewest || 5*n < s.rows {
		return ""
	}
	return fmt.Sprintf("%d of %d embeddings are far from those that the model was trained on, as another embedding model's are, or those normalised otherwise", n, s.rows)
}

// Strays returns the counts of the rows so far.
func (s *Scorer) Strays() Strays {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts.strays
}
