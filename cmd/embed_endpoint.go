package cmd

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/embed"
	"pluralrm/internal/base/fault"
)

// endpointFlags say how embed and serve turn text into embeddings.
type endpointFlags struct {
	config embed.Config
	recipe embed.Recipe
}

const defaultKeyName = "PLURALRM_EMBED_KEY"

func (f *endpointFlags) register(c *cobra.Command, concurrency, retries int) {
	flags := c.Flags()
	flags.StringVar(&f.config.Endpoint, "endpoint", "", "`URL` of an OpenAI-compatible embedding server, such as http://localhost:8080/v1")
	flags.StringVar(&f.recipe.Model, "embedding-model", "", "`NAME` of the embedding model at that server")
	flags.StringVar(&f.config.KeyName, "api-key-env", defaultKeyName, "environment `VARIABLE` that holds the server's key")
	flags.StringVar(&f.recipe.Template, "template", "", "`TEXT` to embed, with {prompt}, {response}, \\n, and {+} between parts to embed apart; or the word apart (default \"{prompt}\\n\\n{response}\")")
	flags.StringVar(&f.recipe.Pooling, "pooling", "", "record the `POOLING` that the server was set to: mean, last-token or cls")
	flags.IntVar(&f.recipe.MaxChars, "max-chars", 0, "cut the start of a prompt until the text has `N` characters; never the response")
	flags.BoolVar(&f.config.AllowTruncation, "allow-truncation", false, "accept text that the server cuts short, though the response is lost")
	flags.IntVar(&f.recipe.Dimensions, "dimensions", 0, "ask the server for vectors of `N` values, from a model that can shorten them")
	flags.IntVar(&f.config.BatchSize, "batch-size", 32, "send up to `N` texts in a request; with 1, embed adds each row's tokens")
	flags.IntVar(&f.config.Concurrency, "concurrency", concurrency, "keep up to `N` requests to the embedding server under way")
	flags.IntVar(&f.config.Retries, "retries", retries, "repeat a failed request to the embedding server up to `N` times")
	flags.DurationVar(&f.config.Timeout, "timeout", 2*time.Minute, "longest `TIME` for one request")
	completeWith(c, "pooling", "mean", "last-token", "cls")
}

// embedder follows the flags, and where they are silent the recipe of a model.
func (f *endpointFlags) embedder(c *cobra.Command, check *embeddingCheck, trained embed.Recipe) (embed.Embedder, error) {
	if f.recipe.Template == "apart" {
		f.recipe.Template = embed.ApartTemplate
	}
	r := embed.Recipe{
		Model: cmp.Or(f.recipe.Model, trained.Model), Pooling: cmp.Or(f.recipe.Pooling, trained.Pooling),
		Template:   cmp.Or(strings.ReplaceAll(f.recipe.Template, `\n`, "\n"), trained.Template, embed.DefaultTemplate),
		Normalized: cmp.Or(f.recipe.Normalized, trained.Normalized), MaxChars: cmp.Or(f.recipe.MaxChars, trained.MaxChars),
		Dimensions: cmp.Or(f.recipe.Dimensions, trained.Dimensions),
	}
	if check.allow && r.Normalized == "false" {
		r.Normalized = "" // take what the server gives
	}
	config := f.config
	config.Model, config.Dimensions, config.Key = r.Model, r.Dimensions, os.Getenv(config.KeyName)
	config.Note = func(text string) { note(c, "%s", text) }
	switch pooling := f.recipe.Pooling; {
	case r.Model == "":
		return embed.Embedder{}, fault.Badf("name the server's model with --embedding-model")
	case pooling != "" && pooling != "mean" && pooling != "last-token" && pooling != "cls":
		return embed.Embedder{}, fault.Badf("--pooling %q is not mean, last-token or cls", pooling)
	case r.LocalOnly() != "" && !check.allow:
		return embed.Embedder{}, fault.Badf("the model was trained on %s, which a server does not give: embed with pluralrm-embed --like, "+
			"or give --%s if yours does", r.LocalOnly(), allowMismatchFlag)
	case config.Key == "" && config.KeyName != defaultKeyName: // the value is not shown: it may be the key itself
		return embed.Embedder{}, fault.Badf("the variable that --api-key-env names is not set; give its name, without a $")
	}
	if err := cmp.Or(r.Check(), check.add(c, embed.Origin{Name: "this command", Recipe: r})); err != nil {
		return embed.Embedder{}, err
	}
	client, err := embed.NewClient(config)
	return embed.Embedder{Client: client, Recipe: r}, err
}
