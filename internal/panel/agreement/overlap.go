package agreement

import (
	"pluralrm/data"
	"pluralrm/internal/base/seq"
	"pluralrm/model"
)

// Overlap estimates the share of a set's items that m was trained on. An item
// counts too if the set has its text under an embedding that m saw.
func Overlap(m *model.Model, set *data.Set) (model.Figure, error) {
	h, x := model.PartsOf(m).Head, make([]float32, set.Dim())
	seen, asked := map[int]bool{}, []int{}
	for i := range set.Len() {
		if err := set.Embedding(x, i); err != nil {
			return model.Figure{}, err
		}
		if saw, known := h.Saw(x); known {
			if asked = append(asked, set.Original(i)); saw {
				seen[set.Original(i)] = true
			}
		}
	}
	if len(asked) == 0 {
		return Undefined("the model remembers too few of its many training items to tell"), nil
	}
	trainedOn := seq.Count(asked, func(original int) bool { return seen[original] })
	return model.Figure{Value: float64(trainedOn) / float64(len(asked))}, nil
}
