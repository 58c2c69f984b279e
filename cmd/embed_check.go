package cmd

import (
	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/internal/base/fault"
	"pluralrm/model"
)

const allowMismatchFlag = "allow-embedding-mismatch"

// An embeddingCheck holds all the models and files of one command to one way
// of embedding, as far as they say how theirs was made.
type embeddingCheck struct {
	allow, warned bool
	seen          []embed.Origin
	// models will read the data. Undescribed says that one of them, or a file, names no encoder.
	models      []*model.Model
	undescribed bool
}

func (k *embeddingCheck) register(c *cobra.Command) {
	c.Flags().BoolVar(&k.allow, allowMismatchFlag, false, "go on, with a warning, where embeddings were not made as the model's were")
}

// addModel must be called before the data that m will read is opened.
func (k *embeddingCheck) addModel(c *cobra.Command, path string, m *model.Model) error {
	k.models = append(k.models, m)
	return k.add(c, embed.Origin{Name: path, Recipe: embed.FromCard(m.Card().Embedding)})
}

func (k *embeddingCheck) add(c *cobra.Command, next embed.Origin) error {
	known := false
	k.undescribed = k.undescribed || next.Model == ""
	for _, earlier := range k.seen {
		known = known || earlier.Recipe == next.Recipe
		switch mismatch := embed.Mismatch(next, earlier); {
		case mismatch == "" || k.warned:
		case !k.allow:
			return fault.Badf("%s; a head gives confident nonsense on embeddings of another kind: embed both alike (see embed --like), or give --%s",
				mismatch, allowMismatchFlag)
		default:
			warn(c, mismatch)
			k.warned = true
		}
	}
	if !known {
		k.seen = append(k.seen, next)
	}
	return nil
}
