package cmd

import (
	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

const allowMismatchFlag = "allow-embedding-mismatch"

// An embeddingCheck holds all the models and files of one command to one way
// of embedding, as far as they say how theirs was made.
type embeddingCheck struct {
	allow, warned bool
	seen          []embed.Origin
	models        []*model.Model
	// recorded says that a file of data has told its recipe.
	recorded bool
}

func (k *embeddingCheck) register(c *cobra.Command) {
	c.Flags().BoolVar(&k.allow, allowMismatchFlag, false, "go on, with a warning, where embeddings were not made as the model's were")
}

// addModel must be called before the data that m will read is opened.
func (k *embeddingCheck) addModel(c *cobra.Command, path string, m *model.Model) error {
	k.models = append(k.models, m)
	return k.add(c, embed.Origin{Name: path, Recipe: embed.FromCard(m.Card().Embedding)})
}

// addFile is data.Options.CheckMetadata.
func (k *embeddingCheck) addFile(c *cobra.Command, file string, metadata map[string]string) error {
	recipe := embed.FromMetadata(metadata)
	k.recorded = k.recorded || recipe.Model != ""
	return k.add(c, embed.Origin{Name: file, Recipe: recipe})
}

// addSet judges a sample of the embeddings themselves, which a file's metadata may not describe.
func (k *embeddingCheck) addSet(c *cobra.Command, set *data.Set) error {
	sample := set.Sample(512)
	for _, m := range k.models {
		if m.Dim() != set.Dim() { // its user says so, if it reads embeddings
			continue
		}
		predictions, err := eval.Predict(c.Context(), m, sample)
		if err != nil {
			return err
		}
		var strays scoring.Strays
		for _, p := range predictions {
			strays.Add(p)
		}
		if err := k.refuse(c, strays.Mismatch(m, k.recorded)); err != nil {
			return err
		}
	}
	return nil
}

// refuse makes an error of a mismatch, unless that is empty or allowed.
func (k *embeddingCheck) refuse(c *cobra.Command, mismatch string) error {
	switch {
	case mismatch == "" || k.warned:
	case !k.allow:
		return fault.Badf("%s; a head gives confident nonsense on embeddings of another kind: embed both alike (see embed --like), or give --%s",
			mismatch, allowMismatchFlag)
	default:
		warn(c, mismatch)
		k.warned = true
	}
	return nil
}

func (k *embeddingCheck) add(c *cobra.Command, next embed.Origin) error {
	known := false
	for _, earlier := range k.seen {
		known = known || earlier.Recipe == next.Recipe
		if err := k.refuse(c, embed.Mismatch(next, earlier)); err != nil {
			return err
		}
	}
	if !known {
		k.seen = append(k.seen, next)
	}
	return nil
}
