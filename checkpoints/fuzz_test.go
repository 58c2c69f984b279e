package checkpoints

import (
	"os"
	"testing"

	"pluralrm/internal/fault"
	"pluralrm/model"
)

// FuzzMetadata goes past the checksum, which anybody can recompute: a model that
// loads must predict without a panic.
func FuzzMetadata(f *testing.F) {
	var seeds []*container
	for i, name := range []string{"gaussian", "ordinal", "comparisons"} {
		file, err := os.ReadFile("../testdata/formats/v1/" + name + ".safetensors")
		if err != nil {
			f.Fatal(err)
		}
		c, err := decode(file, formatModel)
		if err != nil {
			f.Fatal(err)
		}
		seeds = append(seeds, c)
		f.Add(uint8(i), c.metadata["head"], c.metadata["card"], uint8(255))
	}
	f.Fuzz(func(t *testing.T, seed uint8, head, card string, dropped uint8) {
		c := &container{metadata: map[string]string{"head": head, "card": card}}
		for i, tensor := range seeds[int(seed)%len(seeds)].tensors {
			if i/2 != int(dropped) {
				c.tensors = append(c.tensors, tensor)
			}
		}
		m, err := parseModel(c)
		if err != nil {
			if !fault.IsBad(err) {
				t.Fatalf("%v is not bad input", err)
			}
			return
		}
		predictions, err := m.Predict(t.Context(), make([]float32, m.Dim()))
		if err != nil {
			t.Fatal(err)
		}
		for _, group := range m.Groups() {
			audience, _ := m.Audience(map[string]float64{group: 1})
			m.Reward(predictions[0], audience, model.Rule{})
		}
		tally := m.Tally()
		tally.Add("p", predictions[0], []float64{1, 2})
		tally.Prompts()
	})
}
