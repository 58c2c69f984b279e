package agreement

import (
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// AmongSeveral widens a 95% interval so that several hold at once (Bonferroni).
func AmongSeveral(f model.Figure, n int) model.Figure {
	by := stats.NormalQuantile(0.025/float64(n)) / stats.NormalQuantile(0.025)
	return model.Figure{Value: f.Value, Low: f.Value - by*(f.Value-f.Low), High: f.Value + by*(f.High-f.Value)}
}
