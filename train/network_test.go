package train

import (
	"math"
	"testing"

	"pluralrm/internal/head"
)

func TestRectifiedFoldModelsGiveWhatLinearOnesDid(t *testing.T) {
	apply := func(l head.Linear, x []float32, least float32) (y []float32) {
		for o, sum := range l.Bias {
			for i, w := range l.Row(o) {
				sum += w * x[i]
			}
			y = append(y, max(least, sum))
		}
		return y
	}
	w, none := newWeights(3, 2, 5, 2), float32(math.Inf(-1))
	w.randomise(1, 1)
	for m := range w.foldModels() {
		linear, rectified := w.foldModel(m), w.rectified().foldModel(m)
		for _, x := range [][]float32{{3, -2, 1}, {-3, 2, -1}} {
			near(t, "outputs", apply(rectified.heads, apply(rectified.trunk, x, 0), none), apply(linear.heads, apply(linear.trunk, x, none), none), 1e-6)
		}
	}
}
