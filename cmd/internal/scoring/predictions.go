package scoring

import (
	"pluralrm/data"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// ColumnsOf lays out predictions that are already made, one for each item of
// set, as the score command does.
func ColumnsOf(m *model.Model, set *data.Set, predictions []model.Prediction) []table.Column {
	b := Scored{scorer: &Scorer{model: m}, Predictions: predictions}
	for i := range set.Len() {
		b.rows.IDs, b.rows.PromptIDs = append(b.rows.IDs, set.ID(i)), append(b.rows.PromptIDs, set.PromptID(i))
	}
	return b.Columns()
}
