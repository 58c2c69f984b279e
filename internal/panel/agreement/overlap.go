package agreement

import (
	"pluralrm/data"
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
	answers := map[bool]float64{}
	for _, original := range asked {
		answers[seen[original]]++
	}
	if len(answers) == 0 {
		return Undefined("the model remembers too few of its many training items to tell"), nil
	}
	return model.Figure{Value: answers[true] / (answers[true] + answers[false])}, nil
}
